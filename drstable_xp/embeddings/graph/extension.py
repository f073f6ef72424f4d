"""Join new rows to the graph of an embedding, on the host, and place them by their edges."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.embeddings.graph.neighbour_graph import Graph, edges_of_queries
from drstable_xp.embeddings.graph.random_walk import Spectrum
from drstable_xp.embeddings.mds.classical import halved_squares
from drstable_xp.embeddings.mds.gram import Coordinates
from drstable_xp.embeddings.placing.by_ranks import ByRanks
from drstable_xp.embeddings.placing.new_rows import WHOLE_ROW_BYTES, OldRows, in_blocks
from drstable_xp.errors import Argument, Message
from drstable_xp.execution.settings import Execution
from drstable_xp.runtime.arrays import Array, Device, sparse_on_host, to_host
from drstable_xp.runtime.interchange import moved

# Eigenvalues of the walk. Below the first, dividing by one moves a row that is beside an old sample
# by over half the map's spread. Below the second, it magnifies noise even for given affinities.
LEAST_STABLE = 0.25
FAINTEST = 1e-3


@dataclass(frozen=True, eq=False)
class Reach:
    """Which samples a new row is joined to: its nearest, or those within the radius."""

    old: OldRows
    n_neighbors: int | None
    radius: float | None

    def lengths(self, X: Any, execution: Execution) -> Any:
        """A CSR array (M, N). Each row has an edge, and its shortest first. Zeros are stored."""
        seen = self.old.seen_from(X)
        return edges_of_queries(seen, self.n_neighbors, self.radius, execution)


@dataclass(frozen=True, eq=False)
class ByPaths:
    """Isomap's: Gower's formula on the shortest paths from a new row through the old graph."""

    reach: Reach
    graph: Graph
    found: Coordinates
    unit: float

    def __call__(self, X: Any, execution: Execution) -> Array:
        from scipy.sparse import vstack
        from scipy.sparse.csgraph import dijkstra

        device = self.reach.old.space.device
        graph = moved(self.graph, to_host)
        n = graph.n
        old = graph.matrix(graph.lengths)
        new = self.reach.lengths(X, execution)

        def block(rows: slice) -> Array:
            edges = vstack([old, new[rows]], format="csr")  # none leads into a new row
            size = edges.shape[0]
            edges.resize((size, size))
            paths = dijkstra(edges, indices=np.arange(n, size))[:, :n]
            return self.found.placed(halved_squares(device.asarray(paths), self.unit))

        points = in_blocks(
            block, new.shape[0], WHOLE_ROW_BYTES * n, device, execution, 32 * old.nnz
        )
        return points * self.unit


@dataclass(frozen=True, eq=False)
class ByWalk:
    """Nyström's formula: the mean of the points after one step of the walk, over its eigenvalue.

    reach: None if the weights were given. width: that of the heat kernel, √t.
    factors: what the weights of each sample's edges are multiplied by.
    """

    reach: Reach | None
    width: float
    factors: Array
    values: Array
    points: Array

    @classmethod
    def of(
        cls, found: Spectrum, reach: Reach | None, alpha: float, points: Array
    ) -> ByWalk | ByRanks:
        """A nearly complete graph has small eigenvalues, which would throw a row off the map."""
        if reach is not None and to_host(found.values).min() < LEAST_STABLE:
            return ByRanks(reach.old, points)
        factors = found.graph.device.asarray(found.graph.weights.sum(axis=1) ** -alpha)
        return cls(reach, found.graph.width, factors, found.values, points)

    def __call__(self, X: Any, execution: Execution) -> Array:
        device = Device.of(self.points)
        if self.reach is None:
            return device.asarray(self._stepped(self._affinities(X)))
        lengths = self.reach.lengths(X, execution)
        firsts = lengths.indptr[:-1]
        shortest = np.repeat(lengths.data[firsts], np.diff(lengths.indptr))
        weights = lengths.copy()  # relative to each row's heaviest, so that none has only zeros
        with np.errstate(over="ignore"):
            excess = (lengths.data - shortest) / self.width * (lengths.data + shortest) / self.width
        weights.data = np.exp(-excess)
        points = self._stepped(weights)
        is_copy = lengths.data[firsts] == 0
        points[is_copy] = to_host(self.points)[lengths.indices[firsts[is_copy]]]
        return device.asarray(points)

    def _affinities(self, X: Any) -> Any:
        X = validation.as_new_rows(X, self.points, self.points.shape[0], "affinities")
        weights = sparse_on_host(X).copy()
        is_wrong = (weights.min(axis=1).toarray() < 0) | (weights.max(axis=1).toarray() <= 0)
        if is_wrong.any():
            problem = " must have a positive affinity to some old sample, and no negative one"
            raise ValueError(Message(f"row {is_wrong.argmax()} of ", Argument("X"), problem))
        return weights

    def _stepped(self, weights: Any) -> np.ndarray:
        weights.data *= to_host(self.factors)[weights.indices]
        weights.data /= np.repeat(weights.sum(axis=1), np.diff(weights.indptr))
        values = to_host(self.values)
        return weights @ to_host(self.points) / np.where(abs(values) > FAINTEST, values, 1.0)
