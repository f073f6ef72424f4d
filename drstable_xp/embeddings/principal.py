"""Principal components. Euclidean classical MDS is the same computation."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drstable_xp import inputs
from drstable_xp.backend import Array, Place, dense_rows, on_input_device, spans
from drstable_xp.embeddings.base import Embedding, checked, positive_part, widened
from drstable_xp.execution.settings import Execution, Resources, as_execution
from drstable_xp.hints import ArrayLike
from drstable_xp.linalg.eigen import signs, solve, solver_bytes
from drstable_xp.spaces.features import Features
from drstable_xp.spaces.metrics import Metric

WIDEST_SCATTER = 2048  # beyond this, products with the data cost less than its scatter matrix


@dataclass(frozen=True, eq=False)
class Projection:
    """Axes in columns, through the mean."""

    mean: Array
    axes: Array

    def __call__(self, X: Any) -> Array:
        X = inputs.as_new_rows(X, self.axes, self.axes.shape[0], "features")
        place = Place.of(X)
        blocks = spans(X.shape[0], max(place.chunk // X.shape[1], 64))
        return place.xp.concat([(dense_rows(X, rows) - self.mean) @ self.axes for rows in blocks])


@dataclass(frozen=True, eq=False)
class Principal:
    """Eigenpairs of the scatter matrix. `shares` are of its trace; `strain` needs all of it."""

    embedding: Array
    eigenvalues: Array
    residuals: Array
    shares: Array
    strain: float | None
    projection: Projection


def principal(space: Features, count: int, execution: Execution | None) -> Principal:
    space = replace(space, scale=space.scale / space.extent, extent=1.0)
    place, n, width = space.place, space.n, space.width
    xp, solved = place.xp, min(count, width)
    resources = Resources.of(as_execution(execution), place)
    resources.demand(solver_bytes(width, solved), f"an eigenproblem in {width} features")
    blocks = list(spans(n, max(min(4 * place.chunk, resources.memory // 64) // width, 1)))
    origin = space.points(slice(0, 1))  # taken off first, so that a large offset costs no digits
    mean: Array = sum(xp.sum(space.points(rows) - origin, axis=0) for rows in blocks) / n

    def centred(rows: slice) -> Array:
        block = space.points(rows)
        block -= origin
        block -= mean
        return block

    def product(vectors: Array) -> Array:
        if stays_sparse:
            scores = space.data @ (vectors * space.scale)
            scores = scores - xp.mean(scores, axis=0)
            return space.data.T @ (scores * space.scale) - centre[:, None] * xp.sum(scores, axis=0)
        return sum(block.T @ (block @ vectors) for block in map(centred, blocks))

    scatter: Array = None
    if width <= WIDEST_SCATTER and 24 * width**2 <= resources.memory:
        scatter = sum(block.T @ block for block in map(centred, blocks))
        trace = float(xp.linalg.trace(scatter))
    else:
        trace = float(sum(xp.sum(block * block) for block in map(centred, blocks)))
    centre = origin[0, :] + mean  # a sparse product takes it off last, which costs digits if large
    stays_sparse = space.is_sparse and float(xp.max(xp.abs(centre))) <= 100 * (trace / n) ** 0.5
    pairs = solve(product if scatter is None else scatter.__matmul__, width, place, solved)
    values = positive_part(pairs.eigenvalues, count, width)
    axes = widened(xp.where(values > 0, pairs.eigenvectors, 0.0), count)
    embedding = xp.concat([centred(rows) @ axes for rows in blocks]) / space.scale
    flips, strain = signs(embedding), None
    if scatter is not None:
        strain = strain_of(values, float(xp.sum(scatter * scatter)))
    with np.errstate(over="ignore"):  # coordinates near 1e200 are fine, but have no squares
        eigenvalues, residuals = (x / space.scale / space.scale for x in (values, pairs.residuals))
    return Principal(
        embedding * flips,
        widened(eigenvalues, count),
        widened(residuals, count),
        widened(values / (trace or 1.0), count),
        strain,
        Projection(centre / space.scale, axes * flips),
    )


def strain_of(eigenvalues: Array, squared_norm: float) -> float:
    """The part of a matrix's Frobenius norm that some of its eigenpairs leave out."""
    kept = float(eigenvalues @ eigenvalues)
    return max(1 - kept / squared_norm, 0.0) ** 0.5 if squared_norm > 0 else 0.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PCA(Embedding):
    """`eigenvalues` are variances; `components` has one axis in each row."""

    explained_variance_ratio: Array
    components: Array
    _projection: Projection

    @on_input_device
    def transform(self, X: ArrayLike) -> Array:
        """Place new samples."""
        return self._projection(X)


@on_input_device
def pca(X: ArrayLike, *, n_components: int = 2, execution: Execution | None = None) -> PCA:
    """Principal components of dense, memory-mapped or sparse features, centred but not scaled."""
    space, count = checked(X, Metric("euclidean"), n_components)
    assert isinstance(space, Features)
    found = principal(space, count, execution)
    return PCA(
        embedding=found.embedding,
        method="pca",
        eigenvalues=found.eigenvalues / (space.n - 1),
        residuals=found.residuals / (space.n - 1),
        explained_variance_ratio=found.shares,
        components=found.projection.axes.T,
        _projection=found.projection,
    )
