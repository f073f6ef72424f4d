"""The GPU twin of the search: lays out the data for search.cu and launches it."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from drstable_xp.accelerators.cuda.launching import THREADS, kernel, launch
from drstable_xp.accelerators.twin import Scanned, Targets, Twin, padded
from drstable_xp.backend import Array
from drstable_xp.search.cells import Bounds, fill_panels, first_cells, near_cells, panels_shape
from drstable_xp.search.filters import Query, Rounding, has_true_float32
from drstable_xp.search.ordering import along_rows
from drstable_xp.search.schedule import Schedule, inverse
from drstable_xp.search.searcher import Cost, Found
from drstable_xp.spaces.base import Space

ROWS, TILE, STAGED_SLOTS, FAR = 16, 4 * THREADS, 128, 1e30  # as in the source
BLOCKS_PER_PROCESSOR = 4  # two at a time, and two more so that the last to end is short
CELLS_TOGETHER = 4  # the rows anchored in this many are grouped by how much they need


def list_bytes(k: int) -> int:
    """For one row's candidates in one part of the columns, and for merging the parts."""
    return 16 * TILE + 160 * k


class CudaSearcher(Twin):
    """Few rows would leave the card idle, so they share out the columns among more thread blocks.

    Each share keeps its own lists. `columns` is the number of lists that there is room for.
    """

    def __init__(
        self,
        space: Space,
        resident: bool,
        columns: int,
        schedule: Schedule | None = None,
        threads: int = 1,
    ) -> None:
        super().__init__(space, resident, columns, schedule, threads)
        xp, schedule = self.place.xp, self.schedule
        panels = xp.empty(panels_shape(space, schedule, schedule.cell or 32), dtype=xp.float32)
        fill_panels(panels, self.filter, schedule, threads)
        self.lists, self.bounds = columns, None
        if schedule.cell:
            dtype = xp.float32 if has_true_float32(self.place) else xp.float64
            self.bounds = Bounds.of(panels, schedule, threads, dtype)
        self.by_column = xp.ascontiguousarray(panels[:, :-1].transpose(1, 0, 2))
        self.by_column = self.by_column.reshape(space.width + 1, -1)
        self.by_column[-1, schedule.visited :] = np.inf  # beyond even a row with no limit yet

    @staticmethod
    def resident_bytes(space: Space, schedule: Schedule) -> int:
        return space.n * (16 * space.width + 40) + Bounds.bytes(schedule.n_cells, space.width)

    @staticmethod
    def cost(space: Space, listed: int, schedule: Schedule) -> Cost:
        # Blocks of a few tenths of a second keep Ctrl-C and the progress bar prompt.
        rows = min(max(2**36 // (space.n * (1 + space.width // 100)), 2**12), 2**16)
        per_row = list_bytes(listed) + 100 * listed + 64 * (space.width + 2) + 32 * schedule.n_cells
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
        count = rows.shape[0]
        whole = self.place.arange(0, count + -count % ROWS) % count  # fill up with repeats
        rows, targets = rows[whole], None if targets is None else targets[whole]
        query = self.filter.query(rows)

        def window(samples: Array, squares: Array) -> tuple[Array, Array]:
            error = self._error(query, squares)
            return squares - error, squares + error

        scan = self._scan_all if self.bounds is None else self._scan_pruned
        return self.found(rows, targets, window, partial(scan, query, k)).of_rows(slice(0, count))

    def _error(self, query: Query, squares: Array) -> Array:
        rounding = Rounding.of(self.space.width, 32)
        return rounding.error(query.norms, self.filter.largest_norm, squares)

    def _scan_pruned(self, query: Query, k: int, listed: Targets) -> Scanned:
        """A first scan of a few near cells bounds the k nearest."""
        assert self.bounds is not None
        xp, keys = self.place.xp, self.bounds.keys(query)
        first = limits = xp.zeros_like(query.norms)
        if k:
            near = xp.zeros(keys.shape, dtype=bool)
            near[
                self.place.arange(0, keys.shape[0])[:, None],
                near_cells(keys, first_cells(k, self.schedule)),
            ] = True
            none = Targets(*(x[:, :0] for x in vars(listed).values()))
            kth = self._scan_all(query, k, none, near).distances[:, -1:]
            kth = kth * kth if self.space.rooted else kth
            first = limits = kth + self._error(query, kth)
        if listed.samples.shape[1]:
            limits = xp.maximum(limits, listed.high[:, -1:])
        needed = self.bounds.needed(query, keys, limits)
        # A thread block visits every cell that one of its rows needs, so like rows go together.
        size = xp.count_nonzero(needed, axis=1)
        order = xp.argsort(xp.argmin(keys, axis=1) // CELLS_TOGETHER * (keys.shape[1] + 1) + size)
        query = Query(*(x[order] for x in vars(query).values()))
        listed = Targets(*(x[order] for x in vars(listed).values()))
        scanned, back = (
            self._scan_all(query, k, listed, needed[order], first[order]),
            inverse(order),
        )
        return Scanned(*(x[back] for x in vars(scanned).values()))

    def _scan_all(
        self, query: Query, k: int, listed: Targets, needed: Array = None, limits: Array = None
    ) -> Scanned:
        """Through the cells that are `needed`, or else through all the samples."""
        xp, width, height = self.place.xp, self.space.width, query.rows.shape[0]
        queries = xp.concat([query.lifted[:, :-2], query.norms], axis=1).reshape(
            -1, ROWS, width + 1
        )
        queries = xp.ascontiguousarray(queries.transpose(0, 2, 1), dtype=xp.float32)
        cells = starts = query.rows  # not read
        length = self.by_column.shape[1]
        if needed is not None:
            blocks, cells = xp.nonzero(needed.reshape(-1, ROWS, needed.shape[1]).any(axis=1))
            starts = xp.searchsorted(blocks, self.place.arange(0, height // ROWS + 1))
            length = cells.shape[0] * self.schedule.cell * ROWS // height
        # A share spends its first columns on finding a limit, so it needs many more than k.
        shares = max(min(self.lists // height, length // max(TILE, 8 * k)), 1)
        limits = xp.full(height, FAR) if limits is None else limits
        n_targets, rounding = listed.samples.shape[1], Rounding.of(width, 32)
        n_slots = 2 ** n_targets.bit_length()
        slots = xp.zeros((height, n_slots), dtype=xp.uint32)
        best = [xp.empty((height, shares * k), dtype=x) for x in (xp.int64, xp.float64)]
        room = (height * shares, 2 * k + TILE if k else 0)
        self._launch(
            "scan_staged" if n_slots <= STAGED_SLOTS else "scan_unstaged",
            (height // ROWS, shares),
            *(self.points, width, int(self.space.rooted), self.by_column, self.schedule.samples),
            *(self.by_column.shape[1], xp.ascontiguousarray(cells), starts),
            0 if needed is None else self.schedule.cell.bit_length() - 1,
            *(limits.astype(xp.float32), queries, query.rows, query.norms),
            *(rounding.factor, rounding.underflow, self.filter.largest_norm, n_targets, n_slots),
            *(xp.ascontiguousarray(x) for x in (listed.samples, listed.distances)),
            *(padded(x, n_slots, xp.float32) for x in (listed.low, listed.high)),
            *(slots, k, xp.empty(room, dtype=xp.float64), xp.empty(room, dtype=xp.int64)),
            *best,
        )
        if shares > 1 and k:
            order = _rank_order(*best)[:, :k]
            best = [along_rows(x, order) for x in best]
        return Scanned(best[0], best[1], slots)


def _rank_order(samples: Array, distances: Array) -> Array:
    """The permutation of each row by distance, then by sample."""
    by_sample = samples.argsort(axis=1)
    return along_rows(by_sample, along_rows(distances, by_sample).argsort(axis=1))  # it is stable
