"""Neighbour graphs. The search runs on the data's device; the list of edges is on the host."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.errors import Advice, Argument, Message
from drstable_xp.execution.neighbours import neighbours
from drstable_xp.execution.running import progress_bar
from drstable_xp.execution.settings import Execution, Resources
from drstable_xp.runtime.arrays import Device, spans, to_host
from drstable_xp.spaces.base import Space

DEFAULT_NEIGHBOURS = 15
BYTES_PER_EDGE = 120
SCOUTS = 16  # one row in so many looks for another component first
EDGES_AT_ONCE = 2**24  # to follow in one call, which takes a fraction of a second


@dataclass(frozen=True, eq=False)
class Graph:
    """Each edge once, with i < j. The last `bridges` of them join what was not connected."""

    n: int
    i: np.ndarray
    j: np.ndarray
    lengths: np.ndarray
    bridges: int = 0

    @classmethod
    def of(cls, n: int, i: np.ndarray, j: np.ndarray, lengths: np.ndarray) -> Graph:
        pairs, first = np.unique(np.minimum(i, j) * n + np.maximum(i, j), return_index=True)
        return cls(n, pairs // n, pairs % n, lengths[first])

    def matrix(self, values: np.ndarray) -> Any:
        """A symmetric CSR array with a value for each edge. Zeros are stored."""
        from scipy.sparse import csr_array

        ends = np.concatenate([self.i, self.j]), np.concatenate([self.j, self.i])
        return csr_array((np.tile(values, 2), ends), shape=(self.n, self.n))


def components(matrix: Any) -> tuple[int, np.ndarray]:
    from scipy.sparse.csgraph import connected_components

    return connected_components(matrix, directed=False)


def shortest_paths(graph: Graph, execution: Execution) -> np.ndarray:
    """Between all samples, from a few at a time: SciPy does not stop for Ctrl-C."""
    from scipy.sparse.csgraph import dijkstra

    matrix = graph.matrix(graph.lengths)
    paths = np.empty((graph.n, graph.n))
    with progress_bar(execution, "shortest paths", graph.n) as bar:
        for rows in spans(graph.n, min(EDGES_AT_ONCE // matrix.nnz, graph.n // 4)):
            paths[rows] = dijkstra(matrix, indices=np.arange(rows.start, rows.stop))
            bar.update(rows.stop - rows.start)
    return paths


def neighbour_graph(
    space: Space, n_neighbors: Any, radius: Any, disconnected: str, execution: Execution
) -> Graph:
    """Join two samples when either is among the other's nearest, or they are within the radius."""
    validation.one_of(disconnected, "disconnected", ("join", "raise"))
    n = space.n
    if radius is None:
        k = _neighbour_count(n_neighbors, n)
        graph = Graph.of(n, *(x.ravel() for x in _search(space, np.arange(n), k, execution)))
    elif n_neighbors is None:
        graph = Graph.of(n, *_within(space, validation.positive(radius, "radius"), execution))
    else:
        raise ValueError(Message("give ", Argument("n_neighbors"), " or radius, not both"))
    count, groups = components(graph.matrix(graph.lengths))
    if count == 1:
        return graph
    problem = f"the neighbour graph has {count} connected components"
    advice = Message(
        "raise ", Argument("n_neighbors" if radius is None else "radius"), " to connect it"
    )
    if disconnected == "raise":
        raise ValueError(Message(f"{problem}; ", advice))
    validation.warn(
        Message(f"{problem}, which were joined by their shortest edges", Advice("; ", advice))
    )
    return _joined(graph, groups, space, execution)


def edges_of_queries(seen: Space, n_neighbors: Any, radius: Any, execution: Execution) -> Any:
    """By the same rule, as a CSR array of lengths in which each row has its shortest first.

    A query with no sample within the radius is joined to its nearest.
    """
    from scipy.sparse import csr_array

    count = seen.viewer.n
    if radius is None:
        k = _neighbour_count(n_neighbors, seen.n)
        i, j, lengths = (x.ravel() for x in _search(seen, np.arange(count), k, execution))
    else:
        i, j, lengths = _within(seen, radius, execution, least=1)
    order = np.argsort(i, stable=True)
    starts = np.searchsorted(i[order], np.arange(count + 1))
    return csr_array((lengths[order], j[order], starts), shape=(count, seen.n))


def _neighbour_count(n_neighbors: Any, n: int) -> int:
    k = min(DEFAULT_NEIGHBOURS, n - 1) if n_neighbors is None else n_neighbors
    return validation.whole_number(k, "n_neighbors", 1, n - 1, f" for {n} samples")


def _search(
    space: Space, rows: np.ndarray, k: int, execution: Execution, groups: Any = None, held: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both ends and the length of each row's k edges. `held` edges are already in memory."""
    edges, device = held + rows.size * k, space.device
    resources = Resources.of(execution, Device.of(rows))
    resources.demand(BYTES_PER_EDGE * edges, f"a graph of {edges} edges", ", or use fewer edges")
    groups = None if groups is None else device.asarray(groups.astype(np.int64))
    found = neighbours(space, device.asarray(rows), k, execution, groups)
    own = np.broadcast_to(rows[:, None], (rows.size, k))
    return own, to_host(found.samples), to_host(found.distances)


def _within(space: Space, radius: float, execution: Execution, least: int = 0) -> list[np.ndarray]:
    """Both ends and the length of each edge within the radius, and of a row's `least` shortest.

    It asks for more neighbours of each row until the last of them is out of reach.
    """
    rows = np.arange(space.viewer.n)
    k = 8
    held = 0
    parts = []
    while rows.size:
        k = min(4 * k, space.n_others)
        i, j, lengths = _search(space, rows, k, execution, held=held)
        complete = (lengths[:, -1] > radius) | (k == space.n_others)
        kept = ((lengths <= radius) | (np.arange(k) < least)) & complete[:, None]
        parts.append((i[kept], j[kept], lengths[kept]))
        rows = rows[~complete]
        held = held + int(kept.sum())
    return list(map(np.concatenate, zip(*parts, strict=True)))


def _joined(graph: Graph, groups: np.ndarray, space: Space, execution: Execution) -> Graph:
    """Borůvka's rounds: each component but the largest takes its shortest edge to another."""
    outsiders = np.arange(graph.n)
    lengths = np.zeros(graph.n)
    while groups.max() > 0:
        is_asked = groups != np.bincount(groups).argmax()
        _update_outsiders(outsiders, lengths, groups, is_asked, space, execution)
        i = np.flatnonzero(is_asked & (groups[outsiders] != groups))
        j = outsiders[i]
        order = np.lexsort((np.maximum(i, j), np.minimum(i, j), lengths[i]))
        best = i[order[np.unique(groups[i[order]], return_index=True)[1]]]
        new = Graph.of(graph.n, best, outsiders[best], lengths[best])
        ends = np.concatenate([graph.i, new.i]), np.concatenate([graph.j, new.j])
        graph = Graph(
            graph.n, *ends, np.concatenate([graph.lengths, new.lengths]), graph.bridges + new.i.size
        )
        _, groups = components(graph.matrix(graph.lengths))
    return graph


def _update_outsiders(
    outsiders: np.ndarray,
    lengths: np.ndarray,
    groups: np.ndarray,
    is_asked: np.ndarray,
    space: Space,
    execution: Execution,
) -> None:
    """Find each row's nearest sample of another group, wherever that may be its group's nearest.

    Once a row's outsider has joined its group, the length to it still bounds the next from below.
    So a few rows of each group go first, and the others only if they could match the best of those.
    """

    def search(rows: np.ndarray) -> None:
        rows = rows[np.argsort(groups[rows], stable=True)]
        if rows.size:
            _, j, found = _search(space, rows, 1, execution, groups)
            outsiders[rows], lengths[rows] = j.ravel(), found.ravel()

    stale = np.flatnonzero(is_asked & (groups[outsiders] == groups))
    search(stale[np.argsort(groups[stale], stable=True)][::SCOUTS])
    is_known = groups[outsiders] != groups
    best = np.full(groups.max() + 1, np.inf)
    np.minimum.at(best, groups[is_known], lengths[is_known])
    search(np.flatnonzero(is_asked & ~is_known & (lengths <= best[groups])))
