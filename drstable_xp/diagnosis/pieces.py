"""Divide rows into the pieces that hang together, by their neighbours.

Pieces are numbered from the largest, and −1 is a row in none.
"""

from __future__ import annotations

import numpy as np

from drstable_xp.diagnosis.neighbourhoods import Neighbourhoods, nearest_of
from drstable_xp.execution.neighbours import neighbours
from drstable_xp.execution.settings import Execution
from drstable_xp.runtime.arrays import to_host
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.subset import subset

LINKS = 10
LINKS_ON_A_LINE = 25  # where a gap as wide as ten spacings comes by chance once in 500
FEWEST_ROWS = 8


def drawn(
    embedding: Space,
    near: Neighbourhoods,
    rows: np.ndarray,
    most: int,
    least_share: float,
    reach: float,
) -> np.ndarray:
    """The pieces in which `rows` are drawn, whatever else lies among them.

    They are found on at most `most` of the rows. That sets the scale: a gap must be seen among so
    few points, which the hairline cracks of a large t-SNE map are not. A link holds if it is at
    most `reach` times as long as the longest at its other end.
    """
    found = np.full(rows.size, -1)
    if rows.size < 2 * FEWEST_ROWS:
        return found + 1
    chosen = np.sort(np.random.default_rng(0).permutation(rows.size)[:most])
    nearest, lengths = _links(
        embedding, rows[chosen], min(LINKS_ON_A_LINE, chosen.size // 4), near.execution
    )
    if nearest.shape[1] > LINKS and not _is_a_line(lengths):
        nearest, lengths = nearest[:, :LINKS], lengths[:, :LINKS]
    parts = components(nearest, lengths / reach <= lengths.max(axis=1)[nearest])
    parts = large(parts, max(FEWEST_ROWS, least_share * chosen.size))
    if parts.max() < 1:
        return found + 1
    found[chosen] = parts + 1  # the strays spread too, as piece 0
    return filled(found, within(near.embedded, rows), embedding, rows, near.execution) - 1


def _is_a_line(lengths: np.ndarray) -> bool:
    """Twice the neighbours lie twice as far away on a line, and √2 times in a plane."""
    return bool(np.mean(lengths[:, LINKS - 1] > 1.7 * lengths[:, LINKS // 2 - 1]) > 0.5)


def _links(
    embedding: Space, rows: np.ndarray, count: int, execution: Execution
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest among the `rows`, in order, and how far."""
    some = subset(embedding, embedding.device.asarray(rows))
    found = neighbours(some, embedding.device.arange(0, rows.size), count, execution, ties="fair")
    return to_host(found.samples), to_host(found.distances)


def connected(nearest: np.ndarray) -> np.ndarray:
    """The components of the graph that links rows which list each other, in no order."""
    own = np.arange(nearest.shape[0])[:, None]
    mutual = np.zeros(nearest.shape, bool)
    for column in nearest.T:
        mutual |= column[nearest] == own
    return components(nearest, mutual)


def components(nearest: np.ndarray, holds: np.ndarray) -> np.ndarray:
    """Those of the graph of the links that hold, in no order."""
    from scipy.sparse import coo_array, csgraph

    ends = (np.nonzero(holds)[0], nearest[holds])
    n = nearest.shape[0]
    graph = coo_array((np.ones(ends[0].size, bool), ends), shape=(n, n))
    return csgraph.connected_components(graph, directed=False)[1]


def large(parts: np.ndarray, least: float) -> np.ndarray:
    """Numbered as pieces; a part of fewer than `least` rows is none."""
    _, parts, sizes = np.unique(parts, return_inverse=True, return_counts=True)
    places = np.argsort(np.argsort(-sizes, stable=True))
    return np.where(sizes >= least, places, -1)[parts]


def within(nearest: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The lists of some `rows`, as positions among them; a row itself for an outsider."""
    own = np.arange(rows.size)
    position = np.full(nearest.shape[0], -1)
    position[rows] = own
    at = position[nearest[rows]]
    return np.where(at >= 0, at, own[:, None])


def spread(parts: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """Rows in no piece join that of their nearest neighbour which has one, and so on outwards."""
    parts, waiting = parts.copy(), np.flatnonzero(parts < 0)
    while waiting.size:
        offered = parts[nearest[waiting]]
        parts[waiting] = taken = offered[np.arange(waiting.size), (offered >= 0).argmax(axis=1)]
        if taken.max() < 0:
            break
        waiting = waiting[taken < 0]
    return parts


def filled(
    parts: np.ndarray, nearest: np.ndarray, embedding: Space, rows: np.ndarray, execution: Execution
) -> np.ndarray:
    """As `spread`, and a row that it does not reach joins the piece that is drawn nearest."""
    placed = np.flatnonzero(parts >= 0)
    parts = spread(parts, nearest)
    placed = placed[:: 1 + placed.size // 2048]
    left = np.flatnonzero(parts < 0)
    parts[left] = parts[placed[nearest_of(embedding, rows[left], rows[placed], execution)]]
    return parts
