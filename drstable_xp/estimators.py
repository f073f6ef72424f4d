"""scikit-learn estimators over the embedding functions, and a scorer for model selection."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from drstable_xp import inputs
from drstable_xp.backend import Array, dense_rows, on_input_device, require, to_host
from drstable_xp.embeddings.classical import classical_mds
from drstable_xp.embeddings.host_copies import moved_to, place_of, with_host_fallback
from drstable_xp.embeddings.spectral import laplacian_eigenmaps
from drstable_xp.execution.settings import Execution
from drstable_xp.quality.evaluation import evaluate
from drstable_xp.spaces.metrics import Metric, MetricLike

require("sklearn", extra="sklearn")

from sklearn import base, get_config, pipeline  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["ClassicalMDS", "LaplacianEigenmaps", "NeighbourhoodScorer"]


class _Estimator(base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, base.BaseEstimator):
    """Its parameters are the keywords of `_function`."""

    _function: Any
    metric: MetricLike

    def fit(self, X: Any, y: Any = None) -> Self:
        """Embed X. `y` is ignored."""
        self.result_ = self._function(self._validated(X, True), **self.get_params(deep=False))
        self.embedding_, self.eigenvalues_ = self.result_.embedding, self.result_.eigenvalues
        n, self._n_features_out = self.embedding_.shape
        if self._is_pairwise():
            self.n_features_in_ = n
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Embed X and return `embedding_`. `y` is ignored."""
        return self._output(self.fit(X).embedding_)

    def _output(self, points: Array) -> Array:
        """On the host if `set_output` or the global setting will make a data frame of them."""
        chosen = getattr(self, "_sklearn_output_config", {})
        container = chosen.get("transform", get_config()["transform_output"])
        return points if container == "default" else to_host(points)

    def _is_pairwise(self) -> bool:
        return str(self.metric).lower() in ("precomputed", "affinity")

    def _validated(self, X: Any, reset: bool) -> Array:
        """scikit-learn's checks would refuse condensed distances, and move other arrays."""
        is_foreign = not place_of(X).is_numpy
        if is_foreign or (reset and self._is_pairwise() and np.ndim(X) == 1):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        least = 2 if reset else 1
        return validate_data(self, X, reset=reset, accept_sparse="csr", ensure_min_samples=least)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._is_pairwise()
        tags.input_tags.sparse = self.metric != "precomputed"
        return tags


class ClassicalMDS(_Estimator):
    """`classical_mds` as a transformer. Fitting sets `embedding_`, `eigenvalues_` and `result_`."""

    _function = staticmethod(classical_mds)

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: MetricLike = "euclidean",
        p: float = 2.0,
        execution: Execution | None = None,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.p = p
        self.execution = execution

    def transform(self, X: Any) -> Array:
        """Place new samples, from their features or, if precomputed, their distances to the old."""
        check_is_fitted(self)
        return self._output(self.result_.transform(self._validated(X, False)))


class LaplacianEigenmaps(_Estimator):
    """`laplacian_eigenmaps` as an estimator, fitted as ClassicalMDS. It places no new samples."""

    _function = staticmethod(laplacian_eigenmaps)

    def __init__(
        self,
        n_components: int = 2,
        *,
        n_neighbors: int | None = None,
        radius: float | None = None,
        weights: str = "heat",
        t: float | None = None,
        metric: MetricLike = "euclidean",
        p: float = 2.0,
        disconnected: str = "join",
        execution: Execution | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.weights = weights
        self.t = t
        self.metric = metric
        self.p = p
        self.disconnected = disconnected
        self.execution = execution


@dataclass(frozen=True, kw_only=True)
class NeighbourhoodScorer:
    """For `scoring=` in GridSearchCV: "trustworthiness", "continuity" or their "mean", at k.

    It compares the held-out rows, as the estimator receives them and under `metric`, with their
    embedding. An estimator or last pipeline step without `transform` is refitted to those rows.
    """

    measure: str = "trustworthiness"
    k: int = 5
    metric: MetricLike = "euclidean"
    p: float = 2.0
    execution: Execution | None = None

    def __post_init__(self) -> None:
        inputs.one_of(self.measure, "measure", ("trustworthiness", "continuity", "mean"))
        inputs.whole_number(self.k, "k", 1)
        Metric.parse(self.metric, self.p)

    @on_input_device
    def __call__(self, estimator: Any, X: Any, y: Any = None) -> float:
        if self.metric == "precomputed" and len(set(np.shape(X))) > 1:
            raise ValueError(
                "held-out rows of a distance matrix lack their distances to each other; "
                "score on the training rows, with cv=[(rows, rows)]"
            )
        points = with_host_fallback(partial(_placed, estimator), X)
        if place_of(points) != (place := place_of(X)):  # a data frame, or a host estimator's
            points = inputs.as_features(inputs.as_array(points, "embedding"), "embedding")
            points = moved_to(place, dense_rows(points, slice(0, points.shape[0])))
        scores = evaluate(
            X, points, k=self.k, metric=self.metric, p=self.p, execution=self.execution
        )
        if self.measure == "mean":
            return float(scores.trustworthiness[0] + scores.continuity[0]) / 2
        return float(getattr(scores, self.measure)[0])


def _placed(estimator: Any, X: Any) -> Array:
    if hasattr(estimator, "transform"):
        return estimator.transform(X)
    if isinstance(estimator, pipeline.Pipeline):
        return _placed(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    return base.clone(estimator).fit_transform(X)
