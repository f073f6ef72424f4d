"""Principal components. Euclidean classical MDS is the same computation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.results import keeps_names
from drstable_xp.core.typing import ArrayLike
from drstable_xp.embeddings.base import Embedding, checked, warn_of_zeros, widened
from drstable_xp.embeddings.pca.deflation import with_small_axes
from drstable_xp.embeddings.pca.sparse_pca import Centred, less_in_columns, stored_spans
from drstable_xp.execution.settings import Execution, Resources, as_execution
from drstable_xp.linalg.davidson import Operator
from drstable_xp.linalg.eigen import Eigenpairs, signs, solve, solver_bytes
from drstable_xp.runtime.arrays import Array, Device, dense_rows, is_sparse, spans
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.spaces.kinds.features import Features
from drstable_xp.spaces.kinds.sparse import SparseFeatures
from drstable_xp.spaces.metrics import Metric

WIDEST_SCATTER = 2048  # beyond this, products with the data cost less than its scatter matrix
FULL = 0.15  # the share of stored values from which BLAS makes a scatter matrix the quicker


@dataclass(frozen=True, eq=False)
class Projection:
    """Axes in columns, through the mean. `spread` is the samples' typical distance from it."""

    mean: Array
    axes: Array
    spread: float = 0.0

    def __call__(self, X: Any, execution: Execution | None = None) -> Array:
        X = validation.as_new_rows(X, self.axes, self.axes.shape[0], "features")
        device = Device.of(X)
        xp = device.xp
        if not is_sparse(X):
            blocks = spans(X.shape[0], max(device.chunk // X.shape[1], 64))
            return xp.concat([(dense_rows(X, rows) - self.mean) @ self.axes for rows in blocks])
        is_far = xp.abs(self.mean) > self.spread  # taken off last, these would cost digits
        (far,), axes = xp.nonzero(is_far), xp.ascontiguousarray(self.axes)
        parts = (
            less_in_columns(X[rows].astype(xp.float64), far, self.mean[far]) @ axes
            for rows in stored_spans(X, 8 * device.chunk, far.shape[0])
        )
        return xp.concat(list(parts)) - xp.where(is_far, 0.0, self.mean) @ axes


@dataclass(frozen=True, eq=False)
class Principal:
    """Eigenpairs of the scatter matrix. `shares` are of its trace; `strain` needs all of it."""

    embedding: Array
    eigenvalues: Array
    residuals: Array
    shares: Array
    strain: float | None
    projection: Projection


class _Solution(NamedTuple):
    """In a space's own units. All but `widen`'s result are in the features that `pairs` has."""

    pairs: Eigenpairs
    mean: Array
    trace: float
    scatter: Array
    product: Operator
    scores: Callable[[Array], Array]
    widen: Callable[[Array], Array] = lambda axes: axes


def principal(
    space: Features, count: int, execution: Execution | None, with_strain: bool = True
) -> Principal:
    space = replace(space, scale=space.scale / space.extent, extent=1.0)
    xp, n, width = space.device.xp, space.n, space.width
    resources = Resources.of(as_execution(execution), space.device)
    is_narrow = width <= WIDEST_SCATTER and 24 * width**2 <= resources.memory
    if isinstance(space, SparseFeatures) and not (is_narrow and space.data.nnz > FULL * n * width):
        found = _from_sparse(space, count, resources, is_narrow and with_strain)
    else:
        found = _from_dense(space, count, resources, is_narrow)
    is_float = xp.isdtype(space.data.dtype, "real floating")
    precision = float(xp.finfo(space.data.dtype).eps) if is_float else 0.0
    offsets = n * xp.clip(found.mean, -1e100, 1e100) ** 2
    pairs = with_small_axes(found.pairs, found.product, offsets, precision, resources)
    values = pairs.eigenvalues
    warn_of_zeros(values, count)
    axes = widened(xp.where(values > 0, pairs.eigenvectors, 0.0), count)
    embedding = found.scores(axes) / space.scale
    flips = signs(embedding)
    strain = None
    if found.scatter is not None:
        strain = strain_of(values, float(xp.sum(found.scatter * found.scatter)))
    with np.errstate(over="ignore"):  # coordinates near 1e200 are fine, but have no squares
        eigenvalues, residuals = (x / space.scale / space.scale for x in (values, pairs.residuals))
    spread = (found.trace / n) ** 0.5 / space.scale
    return Principal(
        embedding * flips,
        widened(eigenvalues, count),
        widened(residuals, count),
        widened(values / (found.trace or 1.0), count),
        strain,
        Projection(found.widen(found.mean) / space.scale, found.widen(axes * flips), spread),
    )


def _from_dense(space: Features, count: int, resources: Resources, by_scatter: bool) -> _Solution:
    device, n, width = space.device, space.n, space.width
    xp = device.xp
    solved = min(count, width)
    resources.demand(solver_bytes(width, solved), f"an eigenproblem in {width} features")
    blocks = list(spans(n, max(min(4 * device.chunk, resources.memory // 64) // width, 1)))
    origin = space.points(slice(0, 1))  # taken off first, so that a large offset costs no digits
    mean: Array = sum(xp.sum(space.points(rows) - origin, axis=0) for rows in blocks) / n

    def centred(rows: slice) -> Array:
        block = space.points(rows)
        block -= origin
        block -= mean
        return block

    def product(vectors: Array) -> Array:
        return sum(block.T @ (block @ vectors) for block in map(centred, blocks))

    def scores(axes: Array) -> Array:
        return xp.concat([centred(rows) @ axes for rows in blocks])

    scatter: Array = None
    if by_scatter:
        scatter = sum(block.T @ block for block in map(centred, blocks))
        trace = float(xp.linalg.trace(scatter))
    else:
        trace = float(sum(xp.sum(block * block) for block in map(centred, blocks)))
    pairs = solve(product if scatter is None else scatter.__matmul__, width, device, solved)
    return _Solution(pairs, origin[0, :] + mean, trace, scatter, product, scores)


def _from_sparse(
    space: SparseFeatures, count: int, resources: Resources, by_scatter: bool
) -> _Solution:
    data = Centred(space, count, resources)
    scatter = data.scatter() if by_scatter else None
    pairs = data.eigenpairs(count, scatter)
    widen = data.of_all_features
    return _Solution(pairs, data.mean, data.trace, scatter, data.scatter_times, data.times, widen)


def strain_of(eigenvalues: Array, squared_norm: float) -> float:
    """The part of a matrix's Frobenius norm that some of its eigenpairs leave out."""
    kept = float(eigenvalues @ eigenvalues)
    return max(1 - kept / squared_norm, 0.0) ** 0.5 if squared_norm > 0 else 0.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PCAResult(Embedding):
    """Principal components, as `pca` returns them.

    Attributes
    ----------
    embedding : array of shape (N, n_components)
        The coordinates, on the input's device.
    method : str
        Always "pca".
    eigenvalues : array of shape (n_components,)
        The variance along each component.
    residuals : array of shape (n_components,)
        The length of Cv − λv for each axis v, where C is the covariance matrix.
    explained_variance_ratio : array of shape (n_components,)
        Each component's share of the total variance.
    components : array of shape (n_components, features)
        A unit axis in each row.

    Examples
    --------
    >>> import drstable_xp as dx
    >>> result = dx.pca([[0, 0], [3, 4], [12, 16]], n_components=1)
    >>> result.components.round(6)
    array([[0.6, 0.8]])
    """

    explained_variance_ratio: Array
    components: Array
    _projection: Projection

    def _placed(self, X: Any, execution: Execution) -> Array:
        return self._projection(X)


@on_input_device
@keeps_names
def pca(X: ArrayLike, *, n_components: int = 2, execution: Execution | None = None) -> PCAResult:
    """Principal components of dense, memory-mapped or sparse features, centred but not scaled.

    Sparse input costs time and memory in proportion to its stored values.

    Parameters
    ----------
    X : array-like of shape (N, features)
        The data.
    n_components : int, default 2
        Dimensions of the embedding. Any beyond the data's own are zero, with a warning.
    execution : Execution, optional
        The memory budget.

    Returns
    -------
    PCAResult
        The coordinates, axes and variances. It can place new samples.

    References
    ----------
    - Jolliffe and Cadima (2016). Principal component analysis: a review and recent developments.
      Philosophical Transactions A 374, 20150202.

    Examples
    --------
    >>> import drstable_xp as dx
    >>> dx.pca([[0, 0], [3, 4], [15, 20]], n_components=1).embedding.round(6).T
    array([[-10.,  -5.,  15.]])
    """
    space, count = checked(X, Metric("euclidean"), n_components)
    assert isinstance(space, Features)
    found = principal(space, count, execution, with_strain=False)
    return PCAResult(
        embedding=found.embedding,
        method="pca",
        eigenvalues=found.eigenvalues / (space.n - 1),
        residuals=found.residuals / (space.n - 1),
        explained_variance_ratio=found.shares,
        components=found.projection.axes.T,
        _projection=found.projection,
    )
