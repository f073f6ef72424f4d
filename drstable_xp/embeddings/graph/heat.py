"""Heat weights exp(−d²/t) on a graph's edges, and the choice of t."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.embeddings.collapse import COLLAPSED, CRAMPED, IN_ONE_SPOT, bulk_span
from drstable_xp.embeddings.graph.neighbour_graph import Graph, components
from drstable_xp.embeddings.graph.random_walk import FallsApartError, Spectrum, Weighted
from drstable_xp.errors import ConvergenceError, Message
from drstable_xp.runtime.arrays import Device

TRAPPING = 1e-6  # the chance of a step along an edge, from either end


def heat_spectrum(
    graph: Graph,
    t: float | None,
    may_join: bool,
    device: Device,
    solved: Callable[[Weighted], Spectrum],
) -> Spectrum:
    """By default t is the median d². If that does badly, one that keeps each weight over e⁻⁴."""
    lengths = graph.lengths[: graph.lengths.size - graph.bridges or None]
    positive = lengths[lengths > 0] if lengths.any() else np.ones(1)
    unit, longest = float(np.median(positive)), float(positive.max())

    def at(width: float) -> Weighted:
        return _weighted(graph, width, t, unit, longest, device, may_join and t is None)

    with np.errstate(over="ignore"):
        usual = unit * math.sqrt(np.median((positive / unit) ** 2)) if t is None else math.sqrt(t)
    if t is not None or longest <= 2 * usual:
        found = solved(at(usual))
    elif (first := _attempt(lambda: at(usual), solved)) is None:
        found = solved(at(longest / 2))
    elif bulk_span(first.vectors) < CRAMPED:
        found = max(first, solved(at(longest / 2)), key=lambda x: bulk_span(x.vectors))
    else:
        found = first
    if found.is_bridged:
        validation.warn(
            found.graph.advised(
                "parts of the graph are linked only by negligible weights, and were joined by "
                "their shortest edges"
            )
        )
    if bulk_span(found.vectors) < COLLAPSED:
        validation.warn(found.graph.advised(IN_ONE_SPOT))
    return found


def _attempt(
    weighted: Callable[[], Weighted], solved: Callable[[Weighted], Spectrum]
) -> Spectrum | None:
    try:
        graph = weighted()
        return None if _has_trap(graph.weights) else solved(graph)
    except (FallsApartError, ConvergenceError):
        return None


def _has_trap(weights: Any) -> bool:
    """Whether a walk would hardly ever leave some few samples.

    They would take up a component, and the eigensolver might need minutes to show it.
    """
    degrees = weights.sum(axis=1)
    strong = weights.copy()
    least = np.minimum(np.repeat(degrees, np.diff(weights.indptr)), degrees[weights.indices])
    strong.data[weights.data < TRAPPING * least] = 0
    strong.eliminate_zeros()
    sizes = np.bincount(components(strong)[1])
    return bool(sizes.min() < 0.01 * degrees.size)


def _weighted(
    graph: Graph,
    width: float,
    t: float | None,
    unit: float,
    longest: float,
    device: Device,
    may_join: bool,
) -> Weighted:
    """A bridge counts as an edge of the median length `unit`: its own weight might underflow."""
    natural, t = graph.lengths.size - graph.bridges, t or width * width
    lengths = np.concatenate([graph.lengths[:natural], np.minimum(graph.lengths[natural:], unit)])
    with np.errstate(over="ignore"):
        values = np.exp(-((lengths / width) ** 2))
    enough = f" (at {longest * longest:.3g} no weight is below 1/e)" if longest > width else ""
    advice = f"raise t from {t:.3g}{enough}, standardise the features, or drop the outliers"
    matrix = graph.matrix(values)
    if values.min() < np.finfo(float).tiny:
        matrix.data[matrix.data < np.finfo(float).tiny] = 0
        matrix.eliminate_zeros()
        if components(matrix)[0] > 1:
            raise FallsApartError(
                Message("the heat weights that hold the graph together underflow; ", advice)
            )
    return Weighted(matrix, device, t, advice, may_join, width)
