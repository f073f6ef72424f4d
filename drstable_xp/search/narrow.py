"""Ranks in few dimensions, on a CPU.

There half of the keys to a row's cells lie within its radius, so it is quicker to sort them all, in
32 bits, than to pick those out.
"""

from __future__ import annotations

import numpy as np

from drstable_xp.backend import Array, Place, to_host
from drstable_xp.search.counting import count_sorted
from drstable_xp.search.items import lines_by_pair
from drstable_xp.search.schedule import inverse

KEYS_PER_ENTRY = 6  # of the plan, held at a time
SLACK = 1.5  # rows are sorted together if their numbers of cells are within this factor


def count_narrow(
    lifted: Array, panels: Array, needed: Array, low: Array, high: Array, own: Array, entries: int
) -> tuple[Array, Array]:
    """`count_sorted` over the cells that each row needs, of which it has one at least."""
    place, cell = Place.of(lifted), panels.shape[2]
    xp, counts = place.xp, to_host(place.xp.count_nonzero(needed, axis=1))
    order, parts = np.argsort(counts, kind="stable"), []
    # Rounding never reverses an order.
    low, high = xp.astype(low, xp.float32), xp.astype(high, xp.float32)
    for group in _split(order, np.cumsum(counts[order]) * cell // (KEYS_PER_ENTRY * entries)):
        rows = place.asarray(group)
        owners, cells = xp.nonzero(xp.take(needed, rows, axis=0))
        lines, slots = lines_by_pair(
            xp.take(lifted, rows, axis=0), panels, owners, cells, xp.float32, entries
        )
        sizes = counts[group]
        starts, kinds = np.cumsum(sizes) - sizes, np.log(sizes) // np.log(SLACK)
        for some in _split(np.arange(group.size), kinds):
            steps = np.arange(sizes[some[-1]])
            beyond = steps >= sizes[some, None]
            at = place.asarray(np.where(beyond, 0, starts[some, None] + steps).ravel())
            keys = xp.take(lines, xp.take(slots, at), axis=0)
            keys[place.asarray(beyond.ravel())] = xp.inf
            windows = (xp.take(x, place.asarray(group[some]), axis=0) for x in (low, high, own))
            parts.append(count_sorted(xp.reshape(keys, (some.size, -1)), *windows))
    back = inverse(place.asarray(order))
    before, doubtful = (xp.take(xp.concat(x), back, axis=0) for x in zip(*parts, strict=True))
    return before, doubtful


def _split(values: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Into the runs that have one label."""
    return np.split(values, np.flatnonzero(np.diff(labels)) + 1)
