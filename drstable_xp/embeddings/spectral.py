"""Laplacian eigenmaps and diffusion maps: eigenvectors of a random walk on a weighted graph."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drstable_xp import inputs
from drstable_xp.backend import (
    Array,
    Place,
    on_input_device,
    sparse_on_host,
    sparse_product,
    to_host,
)
from drstable_xp.embeddings import graphs
from drstable_xp.embeddings.base import Embedding, checked, component_count
from drstable_xp.execution.running import progress_bar
from drstable_xp.execution.settings import Execution, Resources, as_execution
from drstable_xp.kernels.davidson import ConvergenceError
from drstable_xp.kernels.eigen import signs, solve, solver_bytes
from drstable_xp.kernels.metrics import Metric, MetricLike

TOLERANCE = 1e-10
ROW_TOLERANCE = 1e-6  # of each row's own equation, relative to the column's largest entry
SMALLEST_GAP = 1e-12
NEGLIGIBLE = 1e-6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Spectral(Embedding):
    """`t` is the heat kernel's width, if one was used. `residuals` are those of the worst row."""

    t: float | None


@dataclass(frozen=True, eq=False)
class _Weighted:
    """A host CSR array of weights, and what to say when they are too uneven to solve."""

    weights: Any
    place: Place
    t: float | None
    advice: str
    may_join: bool = False


class _FallsApartError(ValueError):
    """To rounding, the graph has several connected components."""


@on_input_device
def laplacian_eigenmaps(
    X: Any,
    *,
    n_components: int = 2,
    n_neighbors: int | None = None,
    radius: float | None = None,
    weights: str = "heat",
    t: float | None = None,
    metric: MetricLike = "euclidean",
    p: float = 2.0,
    disconnected: str = "join",
    execution: Execution | None = None,
) -> Spectral:
    """Solve Lf = λDf on a graph of the n_neighbors nearest (15), or of all within `radius`.

    Edges weigh exp(−d²/t), or 1 with weights="binary"; t is by default the median positive d².
    With metric="affinity", X is the matrix of weights itself, dense or sparse. A graph in
    several pieces is joined with a warning, or refused with disconnected="raise".
    """
    execution = as_execution(execution)
    graph, count = _weighted(
        X, n_components, n_neighbors, radius, weights, t, metric, p, disconnected, execution
    )
    values, vectors, residuals, _ = _solved(graph, 0.0, count, execution)
    return Spectral(
        embedding=vectors,
        method="laplacian_eigenmaps",
        eigenvalues=1 - values,
        residuals=residuals,
        t=graph.t,
    )


@on_input_device
def diffusion_map(
    X: Any,
    *,
    n_components: int = 2,
    alpha: float = 0.5,
    steps: int = 1,
    n_neighbors: int | None = None,
    radius: float | None = None,
    t: float | None = None,
    metric: MetricLike = "euclidean",
    p: float = 2.0,
    disconnected: str = "join",
    execution: Execution | None = None,
) -> Spectral:
    """Coordinates μ^steps·ψ of the random walk on the heat graph of `laplacian_eigenmaps`.

    Each weight is first divided by its two degrees to the power `alpha`: 0 keeps the effect of
    the sampling density, and 1 removes it.
    """
    execution, steps = as_execution(execution), inputs.whole_number(steps, "steps", 0)
    if not isinstance(alpha, numbers.Real) or not 0 <= float(alpha) <= 1:
        raise ValueError(f"alpha must be from 0 to 1, not {alpha!r}")
    graph, count = _weighted(
        X, n_components, n_neighbors, radius, "heat", t, metric, p, disconnected, execution
    )
    values, vectors, residuals, volume = _solved(graph, alpha, count, execution)
    embedding = vectors * values**steps * math.sqrt(volume)
    return Spectral(
        embedding=embedding * signs(embedding),
        method="diffusion_map",
        eigenvalues=values,
        residuals=residuals,
        t=graph.t,
    )


def _weighted(
    X: Any,
    n_components: Any,
    n_neighbors: Any,
    radius: Any,
    weights: str,
    t: Any,
    metric: MetricLike,
    p: float,
    disconnected: str,
    execution: Execution,
) -> tuple[_Weighted, int]:
    inputs.one_of(weights, "weights", ("heat", "binary"))
    if metric == "affinity":
        if (n_neighbors, radius, t, weights) != (None, None, None, "heat"):
            raise ValueError('n_neighbors, radius, weights and t do not apply to metric="affinity"')
        given = _given(X)
        return given, component_count(n_components, given.weights.shape[0], spare=1)
    if t is not None and weights == "binary":
        raise ValueError('t does not apply to weights="binary"')
    t = None if t is None else inputs.positive(t, "t")
    space, count = checked(X, Metric.parse(metric, p), n_components, spare=1)
    graph = graphs.neighbour_graph(space, n_neighbors, radius, disconnected, execution)
    may_join = t is None and weights == "heat" and disconnected == "join"
    values, advice = np.ones(graph.lengths.size), "raise n_neighbors"
    if weights == "heat":
        values, t = _heat(graph, t)
        longest = float(graph.lengths[: -graph.bridges or None].max(initial=0))
        enough = f" (at {longest * longest:.3g} no weight is below 1/e)"
        advice = f"raise t from {t:.3g}{enough if longest * longest > t else ''}"
        advice += ", standardise the features, or drop the outliers"
    matrix = graph.matrix(values)
    if values.min() < np.finfo(float).tiny:
        matrix.data[matrix.data < np.finfo(float).tiny] = 0
        matrix.eliminate_zeros()
        if graphs.components(matrix)[0] > 1:
            raise ValueError(f"the heat weights that hold the graph together underflow; {advice}")
    return _Weighted(matrix, space.place, t, advice, may_join), count


def _heat(graph: graphs.Graph, t: float | None) -> tuple[np.ndarray, float]:
    """A bridge counts as an edge of median length: its own weight might well underflow."""
    natural = graph.lengths.size - graph.bridges
    lengths = graph.lengths[: natural or None]
    positive = lengths[lengths > 0]
    unit = float(np.median(positive)) if positive.size else 1.0
    with np.errstate(over="ignore"):
        if t is None:
            width = unit * math.sqrt(np.median((positive / unit) ** 2)) if positive.size else unit
        else:
            width = math.sqrt(t)
        lengths = np.concatenate(
            [graph.lengths[:natural], np.minimum(graph.lengths[natural:], unit)]
        )
        return np.exp(-((lengths / width) ** 2)), width * width if t is None else t


def _given(X: Any) -> _Weighted:
    """An affinity matrix, without its diagonal."""
    from scipy.sparse import triu

    X = inputs.as_symmetric(X, "X")
    upper = triu(sparse_on_host(X), 1, format="csr")
    matrix = upper + upper.T
    matrix.eliminate_zeros()
    if matrix.nnz and matrix.data.min() < 0:
        raise ValueError(f"X has a negative affinity ({matrix.data.min():g})")
    if (count := graphs.components(matrix)[0]) > 1:
        raise ValueError(
            f"the affinities form {count} connected components, with no distances to join them "
            "by; embed each apart, or add edges"
        )
    return _Weighted(matrix, Place.of(X), None, "strengthen the weakest affinities")


def _rescaled(matrix: Any, left: np.ndarray, right: np.ndarray) -> Any:
    result = matrix.copy()
    result.data = matrix.data * np.repeat(left, np.diff(matrix.indptr)) * right[matrix.indices]
    return result


def _solved(
    graph: _Weighted, alpha: float, count: int, execution: Execution
) -> tuple[Array, Array, Array, float]:
    """`_walk` on the weights over their two degrees to the power alpha, and the sum of those."""
    factors = graph.weights.sum(axis=1) ** -alpha
    weights = _rescaled(graph.weights, factors, factors)
    try:
        return *_walk(weights, graph, count, execution), weights.sum()
    except _FallsApartError:
        if not graph.may_join:
            raise
    inputs.warn(
        "parts of the graph are linked only by negligible weights, and were joined by their "
        f"shortest edges; {graph.advice}"
    )
    return _solved(
        replace(graph, weights=_bridged(graph.weights), may_join=False), alpha, count, execution
    )


def _bridged(weights: Any) -> Any:
    """Negligible edges of the heaviest spanning tree take the weight of a median edge, 1/e."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    costs = weights.copy()
    costs.data = 1 - np.log(costs.data)
    tree = minimum_spanning_tree(costs)
    tree.data = np.where(tree.data > 1 - math.log(NEGLIGIBLE), math.exp(-1), 0.0)
    return weights.maximum(tree + tree.T)


def _walk(
    weights: Any, graph: _Weighted, count: int, execution: Execution
) -> tuple[Array, Array, Array]:
    """The top μ and f of Wf = μDf with fᵀDf = 1, without the constant f, and the residuals."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    place, n = graph.place, weights.shape[0]
    xp = place.xp
    resources = Resources.of(execution, place)
    resources.demand(solver_bytes(n, count + 1, sparse=True), f"embedding {n} samples")
    order = reverse_cuthill_mckee(weights, symmetric_mode=True)  # neighbours close in memory
    weights = weights[order][:, order]
    degrees = weights.sum(axis=1)
    roots = np.sqrt(degrees)
    symmetric = sparse_product(_rescaled(weights, 1 / roots, 1 / roots), place)
    with progress_bar(execution, "eigenvectors", None, "products") as bar:

        def product(vectors: Array) -> Array:
            bar.update()
            return symmetric(vectors)

        try:
            pairs = solve(product, n, place, count + 1, TOLERANCE, sparse=True)
        except ConvergenceError as error:
            raise ConvergenceError(f"{str(error).partition(', and')[0]}; {graph.advice}") from error

    # The constant solution is known. Moving it to the bottom parts it from any close neighbour.
    overlap = to_host(place.asarray(roots / np.linalg.norm(roots)) @ pairs.eigenvectors)
    small = np.diag(to_host(pairs.eigenvalues)) - 3 * np.outer(overlap, overlap)
    values, mixes = (x[..., :0:-1] for x in np.linalg.eigh(small))
    if 1 - values[0] < SMALLEST_GAP:
        raise _FallsApartError(
            f"the graph is held together only by negligible weights; {graph.advice}"
        )
    vectors = (pairs.eigenvectors @ place.asarray(mixes)) / place.asarray(roots[:, None])
    values = place.asarray(values)

    # Dividing by a tiny degree magnifies an outlier's error. Its own equation restores it.
    walk = sparse_product(_rescaled(weights, 1 / degrees, np.ones(n)), place)
    light = place.asarray(degrees[:, None] < 1e-6 * np.median(degrees))
    solvable = xp.abs(values) > 1e-3
    for _ in range(200):
        image = walk(vectors)
        residuals = xp.max(xp.abs(image - vectors * values), axis=0)
        residuals = residuals / xp.max(xp.abs(vectors), axis=0)
        if xp.all(residuals <= TOLERANCE) or not xp.any(light):
            break
        vectors = xp.where(light & solvable, image / xp.where(solvable, values, 1.0), vectors)
    if not xp.all(residuals <= ROW_TOLERANCE):
        raise ConvergenceError(
            f"some samples are too weakly connected to be placed (a row's residual is "
            f"{float(xp.max(residuals)):.2g}); {graph.advice}"
        )
    if graph.t is not None and _is_collapsed(to_host(vectors[:, : min(count, 2)])):
        inputs.warn(
            "a leading component only sets a few weakly connected samples apart, and puts the "
            f"rest in one spot; {graph.advice}"
        )
    vectors = xp.take(vectors, place.asarray(np.argsort(order)), axis=0)
    return values, vectors * signs(vectors), residuals


def _is_collapsed(columns: np.ndarray) -> bool:
    """Whether the middle 90% of some column takes up under 1% of its range."""
    least, low, high, most = np.quantile(columns, [0, 0.05, 0.95, 1], axis=0)
    return bool(np.any(high - low < 0.01 * (most - least)))
