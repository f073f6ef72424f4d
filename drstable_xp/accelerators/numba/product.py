"""Scan the keys of a matrix product, in tiles that stay in the cache."""

from __future__ import annotations

import numpy as np
import scipy.linalg.cython_blas  # noqa: F401  (load Numba's BLAS before its threads are limited)

from drstable_xp.accelerators.numba.compiling import entry, inner
from drstable_xp.accelerators.numba.counting import Notes, count_keys, new_notes
from drstable_xp.accelerators.numba.nearest import Candidates, capacity, collect, finish
from drstable_xp.accelerators.numba.ordering import (
    Room,
    new_room,
)
from drstable_xp.accelerators.numba.records import (
    FAR,
    WORD,
    Block,
    row_of,
    windows_of,
)
from drstable_xp.backend import Array

TILE_ROWS, TILE_COLUMNS = 128, 1024  # of float32 keys, which fit a core's second-level cache


@entry
def scan_product(queries: Array, lifted: Array, samples: Array, block: Block) -> int:
    """Returns the reference distances taken."""
    size, n, doubts = capacity(block.nearest.shape[1]), lifted.shape[0], 0
    tallest = min(TILE_ROWS, queries.shape[0])
    tile = np.empty(tallest * TILE_COLUMNS + WORD, queries.dtype)
    tile = tile[(-tile.ctypes.data % 64) // tile.itemsize :]  # whole cache lines
    every = Candidates(
        np.empty((tallest, size), queries.dtype),
        np.empty((tallest, size), np.int64),
        np.empty((tallest, 1), np.int64),
        np.empty((tallest, 1)),
    )
    room, notes = new_room(size), new_notes()
    for first in range(0, queries.shape[0], TILE_ROWS):
        left = queries[first : first + TILE_ROWS]
        every.count.fill(0)
        every.limit.fill(FAR)
        for start in range(0, n, TILE_COLUMNS):
            stop = min(start + TILE_COLUMNS, n)
            keys = tile[: left.shape[0] * (stop - start)].reshape((left.shape[0], stop - start))
            np.dot(left, lifted[start:stop].T, keys)
            doubts += _scan_tile(
                keys, samples[start:stop], stop == n, first, block, every, room, notes
            )
    return doubts


@inner
def _scan_tile(
    keys: Array,
    samples: Array,
    last: bool,
    first: int,
    block: Block,
    every: Candidates,
    room: Room,
    notes: Notes,
) -> int:
    k, n_targets, doubts = block.nearest.shape[1], block.targets.shape[1], 0
    for s in range(keys.shape[0]):
        row, windows = row_of(block, first + s), windows_of(block, first + s)
        if n_targets:
            doubts += count_keys(keys[s], samples, row, windows, 0, n_targets, notes)[1]
        if k:
            best = Candidates(every.keys[s], every.samples[s], every.count[s], every.limit[s])
            doubts += collect(keys[s], samples, row, best, k, room)
            if last:
                doubts += finish(best, block, first + s, room)
    return doubts
