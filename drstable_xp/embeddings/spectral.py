"""Laplacian eigenmaps and diffusion maps: eigenvectors of a random walk on a weighted graph."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from drstable_xp import inputs
from drstable_xp.backend import (
    Place,
    on_input_device,
    sparse_on_host,
)
from drstable_xp.embeddings import graphs
from drstable_xp.embeddings.base import Embedding, checked, component_count
from drstable_xp.embeddings.walks import Weighted, walk_eigenpairs
from drstable_xp.errors import Argument, Message, Setting
from drstable_xp.execution.settings import Execution, as_execution
from drstable_xp.linalg.eigen import signs
from drstable_xp.spaces.metrics import Metric, MetricLike


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Spectral(Embedding):
    """`t` is the heat kernel's width, if one was used. `residuals` are those of the worst row."""

    t: float | None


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
    values, vectors, residuals, _ = walk_eigenpairs(graph, 0.0, count, execution)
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
    values, vectors, residuals, volume = walk_eigenpairs(graph, alpha, count, execution)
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
) -> tuple[Weighted, int]:
    inputs.one_of(weights, "weights", ("heat", "binary"))
    if metric == "affinity":
        if (n_neighbors, radius, t, weights) != (None, None, None, "heat"):
            raise ValueError(
                Message(
                    Argument("n_neighbors"),
                    ", radius, weights and t do not apply to ",
                    Setting("metric", "affinity"),
                )
            )
        given = _given(X)
        return given, component_count(n_components, given.weights.shape[0], spare=1)
    if t is not None and weights == "binary":
        raise ValueError(Message("t does not apply to ", Setting("weights", "binary")))
    t = None if t is None else inputs.positive(t, "t")
    space, count = checked(X, Metric.parse(metric, p), n_components, spare=1)
    graph = graphs.neighbour_graph(space, n_neighbors, radius, disconnected, execution)
    may_join = t is None and weights == "heat" and disconnected == "join"
    values = np.ones(graph.lengths.size)
    advice: str = Message("raise ", Argument("n_neighbors"))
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
            raise ValueError(
                Message("the heat weights that hold the graph together underflow; ", advice)
            )
    return Weighted(matrix, space.place, t, advice, may_join), count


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


def _given(X: Any) -> Weighted:
    """An affinity matrix, without its diagonal."""
    from scipy.sparse import triu

    X = inputs.as_symmetric(X, "X")
    upper = triu(sparse_on_host(X), 1, format="csr")
    matrix = upper + upper.T
    matrix.eliminate_zeros()
    if matrix.nnz and matrix.data.min() < 0:
        raise ValueError(
            Message(Argument("X"), f" has a negative affinity ({matrix.data.min():g})")
        )
    if (count := graphs.components(matrix)[0]) > 1:
        raise ValueError(
            f"the affinities form {count} connected components, with no distances to join them "
            "by; embed each apart, or add edges"
        )
    return Weighted(matrix, Place.of(X), None, "strengthen the weakest affinities")
