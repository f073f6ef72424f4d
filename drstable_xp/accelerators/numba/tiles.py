"""Tiles of reference distances."""

from __future__ import annotations

import numpy as np

from drstable_xp.accelerators.numba.compiling import entry, inner
from drstable_xp.backend import Array


@inner
def run_keys(point: Array, columns: Array, start: int, keys: Array) -> None:
    for column in range(point.size):
        value, line = point[column], columns[column][start:]
        for j in range(keys.size):
            gap = value - line[j]
            keys[j] = keys[j] + gap * gap if column else gap * gap


@entry
def distance_tile(left: Array, right: Array, rooted: bool) -> Array:
    """Reference distances from the rows of `left` to the columns of `right`."""
    tile = np.empty((left.shape[0], right.shape[1]))
    for r in range(left.shape[0]):
        line = tile[r]
        run_keys(left[r], right, 0, line)
        for j in range(line.size if rooted else 0):
            line[j] = np.sqrt(line[j])
    return tile
