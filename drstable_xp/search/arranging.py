"""Choose a search's schedule: set copies aside, and make cells where they can pay."""

from __future__ import annotations

import math

import numpy as np

from drstable_xp.backend import Array, Place, spans, to_host
from drstable_xp.search import partition
from drstable_xp.search.cells import Bounds
from drstable_xp.search.copies import find_copies
from drstable_xp.search.filters import WIDEST_FOR_FLOAT32, WIDEST_FOR_FLOAT64, centre
from drstable_xp.search.schedule import Schedule
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.features import Features

SMALLEST_CELL = 64
FEWEST_SAMPLES = 1024  # below this a search is over before it could be arranged
FEWEST_FOR_CELLS = 4096
FEWEST_ROWS = 1024  # making cells costs about as much as searching from this many
SAMPLES_PER_LISTED = 32
# Cells rule little out when even a row's nearest is this share of its median squared distance.
FLATTEST = 0.35


def arrange(
    space: Space, n_rows: int, listed: int, memory: int, threads: int = 1, cells: bool = True
) -> Schedule:
    """For searches from `n_rows` rows, each with up to `listed` neighbours and targets."""
    place, n = space.place, space.n
    plain = Schedule.plain(place, n)
    if not isinstance(space, Features) or space.is_sparse or n < FEWEST_SAMPLES or memory < 64 * n:
        return plain
    xp, visited, rest = place.xp, plain.samples, []
    if copies := find_copies(space, listed + 1):
        rest = [xp.sort(xp.concat(copies.kinds), stable=False)]
        after = xp.searchsorted(rest[0], visited, side="right")
        visited = visited[after == xp.searchsorted(rest[0], visited)]
    cell = _cell_size(space, visited.shape[0], n_rows, listed, memory) if cells else 0
    if cell and _contrast(space, visited) < FLATTEST:
        threads = preparing_threads(place, threads, memory)
        visited = partition.in_cells(space, visited, cell, threads, memory)
        return Schedule(xp.concat([visited, *rest]), cell=cell, copies=copies)
    return Schedule(xp.concat([visited, *rest]), copies=copies) if copies else plain


def preparing_threads(place: Place, threads: int, memory: int) -> int:
    """How many may pass over the data at once. Each holds a few chunks of it."""
    return max(min(threads, memory // (96 * place.chunk)), 1)


def _cell_size(space: Features, n: int, n_rows: int, listed: int, memory: int) -> int:
    """A power of two that grows as √N, so that a table of pairs of cells is O(N); or 0."""
    if not space.is_euclidean or space.width > WIDEST_FOR_FLOAT32:
        return 0
    if n < max(FEWEST_FOR_CELLS, SAMPLES_PER_LISTED * listed):
        return 0
    cell = max(2 ** round(math.log2(n) / 2 - 2), SMALLEST_CELL)
    if space.width <= WIDEST_FOR_FLOAT64:  # a key then costs less than a bound
        cell *= 2 if n < 2**14 else 4
    while Bounds.bytes(-(-n // cell), space.width) > memory // 8 and 32 * cell < n:
        cell *= 2
    is_worth = n_rows >= FEWEST_ROWS + 2 * n // cell
    return cell if is_worth and partition.BYTES_PER_SAMPLE * n <= memory else 0


def _contrast(space: Features, samples: Array) -> float:
    """For a typical row, its least squared distance to some samples over its median one."""
    place, origin = space.place, centre(space)
    xp, size = place.xp, samples.shape[0]
    drawn = np.random.default_rng(0).choice(size, min(size, 2048), replace=False)
    own, others = (
        xp.take(samples, place.asarray(x)) for x in np.split(drawn, [min(32, size // 2)])
    )
    rows, squares = space.points(own) - origin, []
    for at in spans(others.shape[0], place.chunk // space.width):
        points = space.points(others[at]) - origin
        squares.append(xp.sum(points * points, axis=1) - 2 * (rows @ points.T))
    host = to_host(xp.concat(squares, axis=1) + xp.sum(rows * rows, axis=1, keepdims=True))
    return float(np.median(host.min(axis=1) / np.maximum(np.median(host, axis=1), 1e-300)))
