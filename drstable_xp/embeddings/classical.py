"""Classical MDS, and the two methods that differ from it only in their matrix."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from drstable_xp import inputs
from drstable_xp.backend import Array, Place, dense_rows, on_input_device, spans
from drstable_xp.embeddings import graphs
from drstable_xp.embeddings.base import Embedding, checked, component_count
from drstable_xp.embeddings.gram import Coordinates, Tile, coordinates, quick_tiles
from drstable_xp.embeddings.principal import principal
from drstable_xp.errors import Argument, Message
from drstable_xp.execution.running import with_rulers
from drstable_xp.execution.settings import Execution, Resources, as_execution, reduced
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.factory import make_space
from drstable_xp.spaces.features import Features
from drstable_xp.spaces.metrics import Metric, MetricLike
from drstable_xp.spaces.precomputed import Precomputed


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassicalMDS(Embedding):
    """`goodness_of_fit` is R's pair, and `strain` the share of B's norm that is left out.

    Either is None where it would cost more than the embedding: see docs/embeddings.md.
    """

    goodness_of_fit: tuple[float, float] | None
    strain: float | None
    _place_new: Callable[[Any], Array]

    @on_input_device
    def transform(self, X: Any) -> Array:
        """Place new samples, from their features or, if precomputed, their distances to the old."""
        return self._place_new(X)


@dataclass(frozen=True, eq=False)
class _Interpolation:
    """Gower's formula for adding a point."""

    space: Space
    found: Coordinates
    unit: float

    def __call__(self, X: Any) -> Array:
        space, xp = self.space, self.space.place.xp
        columns = (space.n, "distances") if isinstance(space, Precomputed) else (space.width,)
        X = inputs.as_new_rows(X, self.found.weights, *columns)
        parts = []
        for rows in spans(X.shape[0], 8 * space.place.chunk // space.n):
            row = _halved_squares(space.from_new(dense_rows(X, rows)), self.unit)
            row = row - self.found.row_means
            parts.append((row - xp.mean(row, axis=1, keepdims=True)) @ self.found.weights)
        return xp.concat(parts) * self.unit


def _halved_squares(distances: Array, unit: float) -> Array:
    squares = distances / unit
    squares *= squares
    squares *= -0.5
    return squares


def typical_distance(space: Space) -> float:
    """A unit in which squared distances stay in range."""
    first = space.place.arange(0, 1)
    blocks = spans(space.n, space.place.chunk // space.width)
    largest = (space.place.xp.max(space.reported(space.tile(first, part))) for part in blocks)
    return max(map(float, largest)) or 1.0


@on_input_device
def classical_mds(
    X: Any,
    *,
    n_components: int = 2,
    metric: MetricLike = "euclidean",
    p: float = 2.0,
    execution: Execution | None = None,
) -> ClassicalMDS:
    """Classical (Torgerson) scaling of features, or of square or condensed distances."""
    return scaled(*checked(X, Metric.parse(metric, p), n_components), as_execution(execution))


def scaled(space: Space, count: int, execution: Execution, with_fit: bool = True) -> ClassicalMDS:
    if isinstance(space, Features) and space.metric.name == "euclidean":
        axes = principal(space, count, execution)
        share = min(float(space.place.xp.sum(axes.shares)), 1.0) or 1.0
        return ClassicalMDS(
            embedding=axes.embedding,
            method="classical_mds",
            eigenvalues=axes.eigenvalues,
            residuals=axes.residuals,
            goodness_of_fit=(share, share),
            strain=axes.strain,
            _place_new=axes.projection,
        )

    def solved(space: Space) -> tuple[Coordinates, float]:
        distances, unit = quick_tiles(space), typical_distance(space)

        def tile(rows: slice, columns: slice) -> Array:
            return _halved_squares(distances(rows, columns), unit)

        n, width = space.n, space.width
        return coordinates(tile, n, width, space.place, count, execution, with_fit), unit

    found, unit = with_rulers(solved, [space], space.n, execution)
    with np.errstate(over="ignore"):
        return ClassicalMDS(
            embedding=found.embedding * unit,
            method="classical_mds",
            eigenvalues=found.eigenvalues * unit * unit,
            residuals=found.residuals * unit * unit,
            goodness_of_fit=found.goodness_of_fit,
            strain=found.strain,
            _place_new=_Interpolation(space, found, unit),
        )


@on_input_device
def kernel_pca(
    X: Any,
    *,
    n_components: int = 2,
    kernel: str = "rbf",
    gamma: float | None = None,
    degree: int = 3,
    coef0: float = 1.0,
    execution: Execution | None = None,
) -> Embedding:
    """Kernel PCA with scikit-learn's "rbf", "poly", "linear" or "precomputed" kernel.

    `gamma` is 1 / features by default.
    """
    inputs.one_of(kernel, "kernel", ("rbf", "poly", "linear", "precomputed"))
    given = kernel == "precomputed"
    X = inputs.as_symmetric(X, "X") if given else inputs.as_features(inputs.as_array(X, "X"), "X")
    (n, width), place = X.shape, Place.of(X)
    count = component_count(n_components, n)
    gamma = 1 / width if gamma is None else inputs.positive(gamma, "gamma")
    tile = _kernel_tile(X, kernel, gamma, inputs.whole_number(degree, "degree", 1), float(coef0))
    found = coordinates(tile, n, 1 if given else width, place, count, as_execution(execution))
    return Embedding(
        embedding=found.embedding,
        method="kernel_pca",
        eigenvalues=found.eigenvalues,
        residuals=found.residuals,
    )


def _kernel_tile(X: Array, kernel: str, gamma: float, degree: int, coef0: float) -> Tile:
    xp = Place.of(X).xp
    if kernel == "rbf":  # less 1, which centring removes anyway, to keep a wide kernel's digits
        squares = quick_tiles(make_space(X, Metric("sqeuclidean"), "X"))
        return lambda rows, columns: xp.expm1(-gamma * squares(rows, columns))

    # Centring also removes the first sample's part. Left in, a large offset drowns the products.
    first = slice(0, 1)
    if kernel == "linear":
        origin = dense_rows(X, first)
        return lambda i, j: (dense_rows(X, i) - origin) @ (dense_rows(X, j) - origin).T

    def plain(rows: slice, columns: slice) -> Array:
        if kernel == "precomputed":
            return dense_rows(X[rows, columns], slice(None))
        with np.errstate(over="ignore"):
            block = (gamma * (dense_rows(X, rows) @ dense_rows(X, columns).T) + coef0) ** degree
        if not xp.all(xp.isfinite(block)):
            problem = "the kernel is not finite; lower gamma, coef0 or degree, or scale "
            raise ValueError(Message(problem, Argument("X")))
        return block

    def tile(rows: slice, columns: slice) -> Array:
        return (plain(rows, columns) - shifts[rows, :]) - (shifts[columns, 0] - shifts[0, 0])

    blocks = spans(X.shape[0], Place.of(X).chunk // (1 if kernel == "precomputed" else X.shape[1]))
    shifts = xp.concat([plain(rows, first) for rows in blocks])
    return tile


@on_input_device
def isomap(
    X: Any,
    *,
    n_components: int = 2,
    n_neighbors: int | None = None,
    radius: float | None = None,
    metric: MetricLike = "euclidean",
    p: float = 2.0,
    disconnected: str = "join",
    execution: Execution | None = None,
) -> Embedding:
    """Classical MDS of shortest paths through the graph that `laplacian_eigenmaps` uses.

    SciPy finds the paths on the host, as an N × N matrix.
    """
    from scipy.sparse.csgraph import dijkstra

    space, count = checked(X, Metric.parse(metric, p), n_components)
    execution, n = as_execution(execution), space.n
    resources = Resources.of(execution, Place.of(np.empty(0)))
    resources.demand(12 * n * n, f"Isomap of {n} samples", ", or try laplacian_eigenmaps")
    graph = graphs.neighbour_graph(space, n_neighbors, radius, disconnected, execution)
    paths = dijkstra(graph.matrix(graph.lengths))
    unit = float(paths.max()) or 1.0

    def tile(rows: slice, columns: slice) -> Array:
        return _halved_squares(space.place.asarray(paths[rows, columns]), unit)

    found = coordinates(tile, n, 1, space.place, count, reduced(execution, paths.nbytes))
    return Embedding(
        embedding=found.embedding * unit,
        method="isomap",
        eigenvalues=found.eigenvalues * unit * unit,
        residuals=found.residuals * unit * unit,
    )
