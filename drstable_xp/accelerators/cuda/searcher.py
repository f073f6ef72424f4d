"""The GPU twin of the search: lays out the data for search.cu and launches it."""

from __future__ import annotations

from typing import Any

import numpy as np

from drstable_xp.accelerators.cuda.launching import THREADS, kernel, launch
from drstable_xp.accelerators.twin import Scanned, Targets, Twin, padded
from drstable_xp.backend import Array
from drstable_xp.search.filters import Rounding
from drstable_xp.search.ordering import along_rows
from drstable_xp.search.schedule import Schedule
from drstable_xp.search.searcher import Cost, Found
from drstable_xp.spaces.base import Space

ROWS, TILE, STAGED_SLOTS = 16, 4 * THREADS, 128  # as in the source
BLOCKS_PER_PROCESSOR = 4  # two at a time, and two more so that the last to end is short


def list_bytes(k: int) -> int:
    """For one row's candidates in one part of the columns, and for merging the parts."""
    return 16 * TILE + 160 * k


class CudaSearcher(Twin):
    """Few rows would leave the card idle, so they share out the columns among more thread blocks.

    Each share keeps its own lists. `columns` is the number of lists that there is room for.
    """

    def __init__(
        self, space: Space, resident: bool, columns: int, schedule: Schedule | None = None
    ) -> None:
        super().__init__(space, resident, columns, schedule)
        xp = self.place.xp
        self.lists, self.visits = columns, self.schedule.samples
        self.by_column = xp.zeros((space.width + 1, space.n + -space.n % 32), dtype=xp.float32)
        self.by_column[-1, space.n :] = np.inf  # the padding is out of reach
        for rows in self.space.chunks():
            self.by_column[:, rows] = self.filter.lift(self.visits[rows], tagged=False)[:, :-1].T

    @staticmethod
    def resident_bytes(space: Space) -> int:
        return space.n * (12 * space.width + 12)

    @staticmethod
    def cost(space: Space, listed: int) -> Cost:
        # Blocks of a few tenths of a second keep Ctrl-C and the progress bar prompt.
        rows = min(max(2**36 // (space.n * (1 + space.width // 100)), 2**12), 2**16)
        per_row = list_bytes(listed) + 100 * listed + 64 * (space.width + 2)
        blocks = BLOCKS_PER_PROCESSOR * space.place.device.attributes["MultiProcessorCount"]
        return Cost(0, per_row, list_bytes(listed), rows, ROWS * blocks)

    def _launch(self, name: str, grid: tuple[int, ...], *arguments: Any) -> None:
        launch(kernel("search.cu", name, self.place.device.id), grid, *arguments)

    def ordered(self, rows: Array, samples: Array) -> tuple[Array, Array]:
        xp = self.place.xp
        distances = xp.empty(samples.shape, dtype=xp.float64)
        self._launch(
            "listed_distances",
            (-(-distances.size // THREADS),),
            *(self.points, self.space.width, int(self.space.rooted)),
            *(xp.ascontiguousarray(rows), xp.ascontiguousarray(samples)),
            *(samples.shape[1], distances.size, distances),
        )
        order = _rank_order(samples, distances)
        return order, along_rows(distances, order)

    def search(self, rows: Array, k: int = 0, targets: Array | None = None) -> Found:
        xp, width, count = self.place.xp, self.space.width, rows.shape[0]
        whole = self.place.arange(0, count + -count % ROWS) % count  # fill up with repeats
        rows, targets = rows[whole], None if targets is None else targets[whole]
        height = rows.shape[0]
        points, norms = self.filter.centred(rows)
        queries = xp.reshape(xp.concat([-2 * points, norms], axis=1), (-1, ROWS, width + 1))
        queries = xp.ascontiguousarray(xp.matrix_transpose(queries), dtype=xp.float32)
        rounding, largest = Rounding.of(width, 32), self.filter.largest_norm
        # A share spends its first columns on finding a limit, so it needs many more than k.
        shares = max(min(self.lists // height, self.space.n // max(TILE, 8 * k)), 1)
        share = -(-self.space.n // (32 * shares)) * 32

        def window(samples: Array, squares: Array) -> tuple[Array, Array]:
            error = rounding.error(norms, largest, squares)
            return squares - error, squares + error

        def scan(listed: Targets) -> Scanned:
            n_targets = listed.samples.shape[1]
            n_slots = 2 ** n_targets.bit_length()
            slots = xp.zeros((height, n_slots), dtype=xp.uint32)
            best = [xp.empty((height, shares * k), dtype=x) for x in (xp.int64, xp.float64)]
            room = (height * shares, 2 * k + TILE if k else 0)
            self._launch(
                "scan_staged" if n_slots <= STAGED_SLOTS else "scan_unstaged",
                (height // ROWS, shares),
                *(self.points, width, int(self.space.rooted), self.by_column, self.visits),
                *(self.space.n, self.by_column.shape[1], share, queries, rows, norms),
                *(rounding.factor, rounding.underflow, largest, n_targets, n_slots),
                *(xp.ascontiguousarray(x) for x in (listed.samples, listed.distances)),
                *(padded(x, n_slots, xp.float32) for x in (listed.low, listed.high)),
                *(slots, k, xp.empty(room, dtype=xp.float64), xp.empty(room, dtype=xp.int64)),
                *best,
            )
            if shares > 1 and k:
                order = _rank_order(*best)[:, :k]
                best = [along_rows(x, order) for x in best]
            return Scanned(best[0], best[1], slots)

        return self.found(rows, targets, window, scan).of_rows(slice(0, count))


def _rank_order(samples: Array, distances: Array) -> Array:
    """The permutation of each row by distance, then by sample."""
    by_sample = samples.argsort(axis=1)
    return along_rows(by_sample, along_rows(distances, by_sample).argsort(axis=1))  # it is stable
