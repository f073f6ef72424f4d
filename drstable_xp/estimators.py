"""scikit-learn estimators over the embedding functions, and a scorer for model selection."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from drstable_xp.core import validation
from drstable_xp.core.frames import as_pandas, frame_values
from drstable_xp.core.typing import ArrayLike, Seed
from drstable_xp.embeddings.external.host_copies import moved_to, with_host_fallback
from drstable_xp.embeddings.graph.spectral import laplacian_eigenmaps
from drstable_xp.embeddings.mds.classical import classical_mds
from drstable_xp.embeddings.softrank.softrank import softrank
from drstable_xp.execution.settings import Execution
from drstable_xp.quality.comparison import compare
from drstable_xp.quality.measures import (
    MEASURES,
    RANKING,
)
from drstable_xp.runtime.arrays import Array, dense_rows, require, to_host
from drstable_xp.runtime.interchange import device_of, library_of, on_input_device, taken_in
from drstable_xp.search.ties import checked_rule
from drstable_xp.spaces.domains import check_headings
from drstable_xp.spaces.metrics import Metric, MetricLike

require("sklearn", extra="sklearn")

from sklearn import base, get_config, pipeline  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["ClassicalMDS", "LaplacianEigenmaps", "NeighbourhoodScorer", "SoftRank"]


class _Estimator(base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, base.BaseEstimator):
    """Its parameters are the keywords of `_function`."""

    _function: Any
    metric: MetricLike
    execution: Execution | None

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Embed X.

        Parameters
        ----------
        X : array-like of shape (N, features)
            The data, or the matrix that `metric` calls for.
        y : object, optional
            Ignored.

        Returns
        -------
        self
            With `embedding_`, `eigenvalues_` and `result_` set.

        Examples
        --------
        >>> from drstable_xp.estimators import ClassicalMDS
        >>> ClassicalMDS(1).fit([[0.0], [1.0], [5.0]]).eigenvalues_.round(6)
        array([14.])
        """
        self.result_ = self._function(self._validated(X, True), **self.get_params(deep=False))
        self.embedding_, self.eigenvalues_ = self.result_.embedding, self.result_.eigenvalues
        n, self._n_features_out = self.embedding_.shape
        if self._is_pairwise():
            self.n_features_in_ = n
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> Array:
        """Embed X, and return the coordinates.

        Parameters
        ----------
        X : array-like of shape (N, features)
            The data, or the matrix that `metric` calls for.
        y : object, optional
            Ignored.

        Returns
        -------
        array of shape (N, components)
            `embedding_`, or a data frame of it after `set_output`.

        Examples
        --------
        >>> from drstable_xp.estimators import ClassicalMDS
        >>> ClassicalMDS(1).fit_transform([[0.0], [1.0], [5.0]]).round(6).T
        array([[-2., -1.,  3.]])
        """
        return self._output(self.fit(X).embedding_)

    def transform(self, X: ArrayLike) -> Array:
        """Place new samples, as `drstable_xp.Embedding.transform` does.

        Parameters
        ----------
        X : array-like of shape (M, features)
            Their features or, after a matrix over the pairs, their entries for the N old samples.

        Returns
        -------
        array of shape (M, components)
            Their coordinates.

        Examples
        --------
        >>> from drstable_xp.estimators import ClassicalMDS
        >>> ClassicalMDS(1).fit([[0.0], [1.0], [5.0]]).transform([[4.0]]).round(6)
        array([[2.]])
        """
        check_is_fitted(self)
        X = self._validated(X, False)
        return self._output(self.result_.transform(X, execution=self.execution))

    def _output(self, points: Array) -> Array:
        """On the host if `set_output` or the global setting will make a data frame of them."""
        chosen = getattr(self, "_sklearn_output_config", {})
        container = chosen.get("transform", get_config()["transform_output"])
        return points if container == "default" else to_host(points)

    def _is_pairwise(self) -> bool:
        return str(self.metric).lower() in ("precomputed", "affinity")

    def _validated(self, X: Any, reset: bool) -> Array:
        """scikit-learn's checks would refuse condensed distances, and move other arrays."""
        validation.refuse_unreadable(X, "X")
        X = as_pandas(X)
        validation.refuse_masked(X, "X")
        if isinstance(X, pd.DataFrame):  # they would also take digits in text for features
            values = frame_values(X.infer_objects(), "X")
            X = values if validation.columns_of(X) is None else X
        if not self._is_pairwise():
            check_headings(validation.columns_of(X), Metric.parse(self.metric), "X")
        is_foreign = library_of(X) or not device_of(X).is_numpy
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
    """`drstable_xp.classical_mds` as a scikit-learn transformer.

    Parameters
    ----------
    n_components : int, default 2
        Dimensions of the embedding.
    metric : str or callable, default "euclidean"
        The distance in the data: a name such as "cosine" or "manhattan", "precomputed", or a
        function of two rows.
    p : float, default 2.0
        The order of the "minkowski" metric.
    correction : {"cailliez", "lingoes"}, optional
        First make the distances d Euclidean, as d + c or as √(d² + 2c), with the least such c.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Attributes
    ----------
    embedding_ : array of shape (N, components)
        The coordinates of the fitted samples.
    eigenvalues_ : array of shape (components,)
        Their eigenvalues.
    result_ : drstable_xp.ClassicalMDSResult
        All that the function returned.
    n_features_in_ : int
        The number of features, or N for a matrix over the pairs.

    Examples
    --------
    >>> import numpy as np
    >>> from drstable_xp.estimators import ClassicalMDS
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> ClassicalMDS(metric="manhattan").fit(X[:80]).transform(X[80:]).shape
    (20, 2)
    """

    _function = staticmethod(classical_mds)

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: MetricLike = "euclidean",
        p: float = 2.0,
        correction: str | None = None,
        execution: Execution | None = None,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.p = p
        self.correction = correction
        self.execution = execution


class LaplacianEigenmaps(_Estimator):
    """`drstable_xp.laplacian_eigenmaps` as a scikit-learn transformer.

    Parameters
    ----------
    n_components : int, default 2
        Dimensions of the embedding.
    n_neighbors : int, optional
        Join two samples when either is among this many nearest of the other. Without a `radius`,
        the default is 15, or N − 1 if that is less.
    radius : float, optional
        Join the samples within this distance instead.
    weights : {"heat", "binary"}, default "heat"
        An edge of length d weighs exp(−d²/t), or 1.
    t : float, optional
        The width in the weights exp(−d²/t). By default the median positive d² of the edges or,
        where that fails or crowds the samples into one spot, a quarter of the largest d².
    metric : str or callable, default "euclidean"
        The distance in the data: a name such as "cosine" or "manhattan", "precomputed", "affinity",
        or a function of two rows.
    p : float, default 2.0
        The order of the "minkowski" metric.
    disconnected : {"join", "raise"}, default "join"
        Join a graph in several pieces by its shortest edges, with a warning, or refuse it.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Attributes
    ----------
    embedding_ : array of shape (N, components)
        The coordinates of the fitted samples.
    eigenvalues_ : array of shape (components,)
        Their eigenvalues.
    result_ : drstable_xp.SpectralResult
        All that the function returned.
    n_features_in_ : int
        The number of features, or N for a matrix over the pairs.

    Examples
    --------
    >>> import numpy as np
    >>> from drstable_xp.estimators import LaplacianEigenmaps
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> LaplacianEigenmaps(n_neighbors=10).fit_transform(X).shape
    (100, 2)
    """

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


def _seeded_softrank(X: Array, *, random_state: Seed | None, **settings: Any) -> Any:
    return softrank(X, rng=random_state, **settings)


class SoftRank(_Estimator):
    """`drstable_xp.embed(X, "softrank")` as a scikit-learn transformer.

    The embedding is fitted to the rank scores, which so flatter it.

    Parameters
    ----------
    n_components : int, default 2
        Dimensions of the embedding.
    metric : str or callable, default "euclidean"
        The distance in the data: a name such as "cosine" or "manhattan", "precomputed", or a
        function of two rows.
    p : float, default 2.0
        The order of the "minkowski" metric.
    random_state : int or numpy.random.Generator, optional
        None is seed 0.
    execution : Execution, optional
        Memory, threads, accelerator and progress.

    Attributes
    ----------
    embedding_ : array of shape (N, components)
        The coordinates of the fitted samples.
    result_ : drstable_xp.Embedding
        All that the function returned.
    n_features_in_ : int
        The number of features, or N for precomputed distances.

    Examples
    --------
    >>> import numpy as np
    >>> from drstable_xp.estimators import SoftRank
    >>> X = np.random.default_rng(0).normal(size=(60, 4))
    >>> SoftRank(random_state=1).fit_transform(X).shape
    (60, 2)
    """

    _function = staticmethod(_seeded_softrank)

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: MetricLike = "euclidean",
        p: float = 2.0,
        random_state: Seed | None = None,
        execution: Execution | None = None,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.p = p
        self.random_state = random_state
        self.execution = execution


@dataclass(frozen=True, kw_only=True)
class NeighbourhoodScorer:
    """A scorer for `scoring=` in GridSearchCV.

    It compares the held-out rows, as the estimator receives them, with their embedding. An
    estimator or last pipeline step without `transform` is refitted to those rows.

    Parameters
    ----------
    measure : str, default "trustworthiness"
        Any measure that `compare` ranks by, such as "r_nx" or "auc", or "mean" for the mean of
        trustworthiness and continuity. A stress is negated, since the search takes the largest.
    k : int, default 5
        The neighbourhood size.
    metric : str or callable, default "euclidean"
        The distance in the data: a name such as "cosine" or "manhattan", "precomputed", or a
        function of two rows.
    p : float, default 2.0
        The order of the "minkowski" metric.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.
    ties : {"fair", "first"}, default "fair"
        How equal distances are ordered: so that no row order is favoured, or by the lower row
        index, as in R and ZADU.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.model_selection import GridSearchCV
    >>> from drstable_xp.estimators import ClassicalMDS, NeighbourhoodScorer
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> grid = {"n_components": [1, 3]}
    >>> GridSearchCV(ClassicalMDS(), grid, scoring=NeighbourhoodScorer()).fit(X).best_params_
    {'n_components': 3}
    """

    measure: str = "trustworthiness"
    k: int = 5
    metric: MetricLike = "euclidean"
    p: float = 2.0
    execution: Execution | None = None
    ties: str = "fair"

    def __post_init__(self) -> None:
        validation.one_of(self.measure, "measure", (*RANKING, "mean"))
        validation.whole_number(self.k, "k", 1)
        Metric.parse(self.metric, self.p, for_ranks=True)
        checked_rule(self.ties)

    @on_input_device
    def __call__(self, estimator: base.BaseEstimator, X: ArrayLike, y: object = None) -> float:
        """Score an estimator on some rows.

        Parameters
        ----------
        estimator : sklearn.base.BaseEstimator
            A fitted estimator or pipeline.
        X : array-like of shape (M, features)
            The rows to embed and score.
        y : object, optional
            The rows' labels, for the measures that need them. The others ignore it.

        Returns
        -------
        float
            The measure, or minus a stress; larger is better.

        Examples
        --------
        >>> import numpy as np
        >>> from drstable_xp.estimators import ClassicalMDS, NeighbourhoodScorer
        >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
        >>> round(NeighbourhoodScorer()(ClassicalMDS().fit(X), X), 3)
        0.967
        """
        if self.metric == "precomputed" and len(set(np.shape(X))) > 1:
            raise ValueError(
                "held-out rows of a distance matrix lack their distances to each other; "
                "score on the training rows, with cv=[(rows, rows)]"
            )
        needs_labels = self.measure != "mean" and MEASURES[self.measure].needs_labels
        if needs_labels and y is None:
            raise ValueError(f"the measure {self.measure!r} needs labels; pass them as y")
        points = with_host_fallback(partial(_placed, estimator), X)
        if device_of(points) != (device := device_of(X)):  # a data frame, or a host estimator's
            points = validation.as_features(validation.as_array(points, "embedding"), "embedding")
            points = moved_to(device, dense_rows(points, slice(0, points.shape[0])))
        measure = self.measure
        name = type(estimator).__name__
        found = compare(
            taken_in(X, "X"),
            {name: points},
            k=self.k,
            metric=self.metric,
            p=self.p,
            labels=y if needs_labels else None,
            rank_by="continuity" if measure == "mean" else measure,
            ties=self.ties,
            execution=self.execution,
        )
        if measure == "mean":
            return float(found[name].trustworthiness[0] + found[name].continuity[0]) / 2
        return MEASURES[measure].direction * float(found.score[name][0])


def _placed(estimator: Any, X: Any) -> Array:
    if hasattr(estimator, "transform"):
        return estimator.transform(X)
    if isinstance(estimator, pipeline.Pipeline):
        return _placed(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    return base.clone(estimator).fit_transform(X)
