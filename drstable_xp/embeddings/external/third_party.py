"""The methods that scikit-learn and umap-learn provide, on host copies of the data."""

from __future__ import annotations

import inspect
import re
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from drstable_xp.core import validation
from drstable_xp.embeddings.collapse import COLLAPSED, IN_ONE_SPOT, bulk_span
from drstable_xp.embeddings.mds.classical import classical_mds
from drstable_xp.embeddings.pca.pca import pca
from drstable_xp.embeddings.refusals import called
from drstable_xp.errors import Argument, Message
from drstable_xp.execution.settings import Execution, Resources
from drstable_xp.runtime.arrays import (
    Device,
    dense_rows,
    is_sparse,
    spans,
    sparse_on_host,
    to_host,
)
from drstable_xp.runtime.interrupts import LONG_DENSE, interruptible
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.kinds.features import Features

Params: TypeAlias = dict[str, Any]

# Metrics that scikit-learn and umap-learn define as we do, and so need no N × N matrix.
SHARED_SPARSE = ("cosine", "euclidean", "manhattan")
SHARED = (*SHARED_SPARSE, "braycurtis", "canberra", "chebyshev", "correlation", "hamming")
LLE_DOUBLINGS = 4  # of the default number of neighbours, while the embedding is collapsed


def _features(space: Space) -> np.ndarray:
    return np.array(to_host(dense_rows(space.data, slice(0, space.n))))


def _distances(space: Space, execution: Execution) -> np.ndarray:
    """All distances on the host, for a method that holds three arrays of that size."""
    n, device = space.n, space.device
    resources = Resources.of(execution, Device.of(np.empty(0)))
    resources.demand(24 * n * n, f"a method on all the distances of {n} samples")
    matrix = np.empty((n, n))
    for rows in spans(n, max(device.chunk // n, 64)):
        tile = space.tile(device.arange(rows.start, rows.stop), slice(0, n))
        matrix[rows] = to_host(space.reported(tile))
    return (matrix + matrix.T) / 2


def _with_metric(space: Space, execution: Execution) -> tuple[Any, str]:
    """Host data and the name of its metric, for a method that finds neighbours itself."""
    name = space.metric.name
    if name == "hellinger" and isinstance(space, Features) and not space.is_sparse:
        return to_host(space.points(slice(0, space.n))), "euclidean"
    if name not in SHARED:
        return _distances(space, execution), "precomputed"
    if space.is_sparse and name in SHARED_SPARSE:
        from scipy.sparse import csr_matrix

        return csr_matrix(sparse_on_host(space.data), copy=True), name
    return _features(space), name


def _classical_start(distances: np.ndarray, execution: Execution, params: Params) -> np.ndarray:
    count = params["n_components"]
    found = classical_mds(distances, n_components=count, metric="precomputed", execution=execution)
    return found.embedding


def _ica(space: Space, execution: Execution, params: Params) -> np.ndarray:
    from sklearn.decomposition import FastICA

    why = f" for ica of {space.width} features"
    validation.whole_number(params["n_components"], "n_components", 1, space.width, why)
    X = _features(space)
    varies = np.ptp(X, axis=0) > 0
    if not varies[0] and varies.sum() >= params["n_components"]:
        X = X[:, varies]  # FastICA multiplies each axis by its first entry's sign, which would be 0
    fit = partial(called(FastICA, **params).fit_transform, X)
    return interruptible(fit, min(X.shape) * X.size > 10**9)


def _lle(space: Space, execution: Execution, params: Params) -> np.ndarray:
    from sklearn.manifold import LocallyLinearEmbedding

    X = _features(space)
    least = max(5, params["n_components"] + 1)
    usual = sorted({min(least << doublings, space.n - 1) for doublings in range(LLE_DOUBLINGS + 1)})
    for k in [params["n_neighbors"]] if "n_neighbors" in params else usual:
        model = called(LocallyLinearEmbedding, **params | {"n_neighbors": k})
        points = interruptible(partial(model.fit_transform, X), space.n > LONG_DENSE)
        if bulk_span(points) >= COLLAPSED:
            return points
    advice = Argument("n_neighbors"), f" from {k}, standardise the features, or drop the outliers"
    problem = Message(f"{IN_ONE_SPOT}; raise ", *advice)
    if "n_neighbors" not in params:
        raise ValueError(problem)
    validation.warn(problem)
    return points


def _shrunk(start: np.ndarray) -> np.ndarray | str:
    """A start at the scale that t-SNE expects, or a random one if a component is empty."""
    return 1e-4 * start / start[:, 0].std() if start.any(axis=0).all() else "random"


def _sklearn_version() -> tuple[int, ...]:
    import sklearn

    return tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2]))


def _tsne(space: Space, execution: Execution, params: Params) -> np.ndarray:
    from sklearn.manifold import TSNE

    data, metric = _with_metric(space, execution)
    count = params["n_components"]
    defaults: Params = {"metric": metric, "perplexity": min(30, max((space.n - 1) / 3, 1))}
    if count > 3:
        defaults["method"] = "exact"
    if metric == "precomputed" and "init" not in params:
        start = _classical_start(data, execution, params)
        defaults["init"] = _shrunk(start)
    elif min(data.shape) <= count:  # too few principal components to start from
        defaults["init"] = "random"
    elif is_sparse(data) and "init" not in params and _sklearn_version() < (1, 8):
        start = pca(data, n_components=count, execution=execution).embedding  # its own refuses
        defaults["init"] = _shrunk(start)
    return called(TSNE, **defaults | params).fit_transform(data)


def _umap(space: Space, execution: Execution, params: Params) -> np.ndarray:
    from umap import UMAP

    if space.n < 3:
        raise ValueError(
            Message("umap needs at least 3 samples, and ", Argument("X"), f" has {space.n}")
        )
    data, metric = _with_metric(space, execution)
    defaults = {"metric": metric, "n_neighbors": min(15, space.n - 1), "n_jobs": 1}
    if space.n <= params["n_components"] + 1:  # too few eigenvectors to start from
        defaults["init"] = "random"
    if "compatibility_layout" in inspect.signature(UMAP).parameters and "optimizer" not in params:
        defaults["compatibility_layout"] = True  # so that a seed keeps its map in later versions
    return called(UMAP, **defaults | params).fit_transform(data)


# Each with its package, which is also the name of the extra.
THIRD_PARTY = {
    "ica": (_ica, "sklearn"),
    "lle": (_lle, "sklearn"),
    "tsne": (_tsne, "sklearn"),
    "umap": (_umap, "umap"),
}
