"""The search that skips far cells.

One radius serves a row: the distance of its farthest target, or of its k-th nearest. Keys are taken
only to the cells that may reach within it, and only the keys within it are counted.
"""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass, replace

from drstable_xp.backend import Array, spans
from drstable_xp.search.cells import Bounds, fill_panels, first_cells, near_cells, panels_shape
from drstable_xp.search.filters import (
    WIDEST_FOR_FLOAT64,
    ProductFilter,
    Query,
    Rounding,
    has_true_float32,
)
from drstable_xp.search.hits import Hits, TooManyDoubtsError
from drstable_xp.search.items import Items, lines_by_pair
from drstable_xp.search.narrow import count_narrow
from drstable_xp.search.ordering import with_rows
from drstable_xp.search.schedule import Schedule, inverse
from drstable_xp.search.searcher import Cost, Found, Searcher, self_first
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.features import Features

WIDENING = 16  # a block that cannot be pruned is searched in tiles this much wider, and shorter
MOST_HITS = 0.3  # the share of its samples from which a row is searched quicker whole
PROBES = 256  # samples that estimate that share
# Doubts may cost this many terms of a reference distance for each pair, by the keys' bits.
DOUBT_TERMS = {32: 0.25, 64: 1.0}


@dataclass(frozen=True, eq=False)
class Cells:
    """The samples in one precision, with a panel for each cell, and some of them as `probes`."""

    panels: Array
    probes: Array
    bounds: Bounds
    rounding: Rounding
    bits: int


class PrunedSearcher(Searcher):
    """Starts in float32. With too much in doubt it takes float64, and then stops pruning."""

    def __init__(
        self,
        space: Space,
        resident: bool,
        columns: int,
        schedule: Schedule | None = None,
        threads: int = 1,
    ) -> None:
        assert schedule
        widest = Searcher.cost(space, 0, schedule).best_columns
        super().__init__(space, resident, min(WIDENING * columns, widest), schedule, threads)
        self.entries_per_row, self.threads, self.lock = columns, threads, threading.Lock()
        self.cells: Cells | None = None
        if schedule.cell and isinstance(self.filter, ProductFilter):
            is_coarse = space.width > WIDEST_FOR_FLOAT64 and has_true_float32(space.place)
            self.cells = self._cells(32 if is_coarse else 64)

    @staticmethod
    def applies(space: Space) -> bool:
        """A space with no cells gains nothing, but can then take the others' tall blocks."""
        return isinstance(space, Features) and space.is_euclidean and not space.is_sparse

    @staticmethod
    def resident_bytes(space: Space, schedule: Schedule) -> int:
        own = ProductFilter.resident_bytes(space) + Bounds.bytes(schedule.n_cells, space.width)
        return Searcher.resident_bytes(space, schedule) + (own if schedule.cell else 0)

    @staticmethod
    def cost(space: Space, listed: int, schedule: Schedule) -> Cost:
        whole = Searcher.cost(space, listed, schedule)
        columns = -(-whole.best_columns // WIDENING)
        rows = min(whole.best_rows * WIDENING, 2**15 if space.place.is_gpu else 2**11)
        own = (
            1200 * listed
            + 48 * schedule.n_cells
            + 24 * schedule.cell * first_cells(listed, schedule)
            if schedule.cell
            else 0
        )
        per_column = WIDENING * (whole.per_column + whole.per_entry)
        return Cost(whole.per_entry, whole.per_row + own, per_column, rows, columns)

    def _cells(self, bits: int) -> Cells:
        assert isinstance(self.filter, ProductFilter)
        place, schedule = self.filter.place, self.schedule
        dtype = place.xp.float32 if bits == 32 else place.xp.float64
        shape = panels_shape(self.filter.space, schedule, schedule.cell)
        panels = place.xp.empty(shape, dtype=dtype, device=place.device)
        fill_panels(panels, self.filter, schedule, self.threads)
        some = schedule.samples[: schedule.visited : -(-schedule.visited // PROBES)]
        probes = place.xp.astype(self.filter.lift(some, tagged=False), dtype).T
        bounds = Bounds.of(panels, schedule, self.threads)
        return Cells(panels, probes, bounds, Rounding.of(self.filter.space.width, bits), bits)

    def search(self, rows: Array, k: int = 0, targets: Array | None = None) -> Found:
        while cells := self.cells:
            try:
                return self._routed(cells, rows, k, targets)
            except TooManyDoubtsError:
                with self.lock:
                    if self.cells is cells:
                        self.cells = self._cells(64) if cells.bits == 32 else None
        return self._whole(rows, k, targets, rows.shape[0] * self.entries_per_row)

    def _whole(self, rows: Array, k: int, targets: Array | None, entries: int) -> Found:
        def part(at: slice) -> Found:
            return Searcher.search(self, rows[at], k, None if targets is None else targets[at, :])

        return Found.joined(list(map(part, spans(rows.shape[0], entries // self.columns))))

    def _routed(self, cells: Cells, rows: Array, k: int, targets: Array | None) -> Found:
        assert isinstance(self.filter, ProductFilter)
        space, xp = self.filter.space, self.filter.place.xp
        query, entries = self.filter.query(rows), rows.shape[0] * self.entries_per_row
        if targets is None:
            return _Block(self, cells, query, entries).search(k)
        distances = space.listed(rows, targets, entries)
        if not k and space.width <= WIDEST_FOR_FLOAT64 and not space.place.is_gpu:
            ranks, doubtful = _Block(self, cells, query, entries).ranks_by_sorting(
                targets, distances
            )
            if xp.any(doubtful):
                some = rows[doubtful], k, targets[doubtful], distances[doubtful]
                ranks = with_rows(ranks, doubtful, self._by_reach(cells, *some, entries).ranks)
            return Found(rows[:, None][:, :0], None, None, ranks)
        return self._by_reach(cells, rows, k, targets, distances, entries)

    def _by_reach(
        self, cells: Cells, rows: Array, k: int, targets: Array, distances: Array, entries: int
    ) -> Found:
        """Rows with a far target have most of the samples within their radius."""
        space, xp, query = self.filter.space, self.filter.place.xp, self.filter.query(rows)
        assert isinstance(space, Features)
        farthest = xp.max(distances, axis=1, keepdims=True) ** (2 if space.rooted else 1)
        keys = xp.astype(query.lifted, cells.probes.dtype) @ cells.probes
        within = xp.count_nonzero(keys < xp.astype(farthest, keys.dtype), axis=1)
        is_far = within > int(MOST_HITS * keys.shape[1])
        (near,), (far,) = xp.nonzero(~is_far), xp.nonzero(is_far)
        if not far.shape[0]:
            return _Block(self, cells, query, entries).search(k, targets, distances)
        parts = []
        if near.shape[0]:
            block = _Block(self, cells, self.filter.query(xp.take(rows, near)), entries)
            parts = [block.search(k, *(xp.take(x, near, axis=0) for x in (targets, distances)))]
        parts.append(self._whole(xp.take(rows, far), k, xp.take(targets, far, axis=0), entries))
        return Found.joined(parts).of_rows(inverse(xp.concat([near, far])))


class _Block:
    """One pruned search."""

    def __init__(self, searcher: PrunedSearcher, cells: Cells, query: Query, entries: int) -> None:
        assert isinstance(searcher.filter, ProductFilter)
        self.filter, self.schedule, self.cells = searcher.filter, searcher.schedule, cells
        self.space, self.place, self.query = self.filter.space, self.filter.place, query
        self.entries = entries

    def _error(self, squares: Array) -> Array:
        return self.cells.rounding.error(self.query.norms, self.filter.largest_norm, squares)

    def search(self, k: int, targets: Array | None = None, distances: Array = None) -> Found:
        xp, rows, space = self.place.xp, self.query.rows, self.space
        count, listed = rows.shape[0], k + (0 if targets is None else targets.shape[1])
        terms = DOUBT_TERMS[self.cells.bits] * self.schedule.visited
        allowance = count * (4 * listed + int(terms / (space.width + 16)))
        hits = Hits(space, self.schedule, rows, allowance, self.entries)
        to_centres = self.cells.bounds.keys(self.query)
        first = limits = self._first_limits(to_centres, k) if k else xp.zeros_like(self.query.norms)
        if targets is not None:
            squares = distances * distances if space.rooted else distances
            errors = self._error(squares)
            limits = xp.maximum(limits, xp.max(squares + errors, axis=1, keepdims=True))
        needed = self.cells.bounds.needed(self.query, to_centres, limits)
        del to_centres

        # The queries are shifted and stretched, so that keys come out on their row's grid.
        offsets = 2 * self._error(limits)
        top, shortest = 2**hits.packing.key_bits, 2.0 ** (-60 if self.cells.bits == 32 else -900)
        scales = (top * (1 - 2**-10)) / (limits + offsets + shortest)
        if k:
            margins = xp.astype(1.5 * offsets * scales, xp.int64)[:, 0] + 2
            hits.keep_nearest(k, xp.astype((first + offsets) * scales, xp.int64) + 1, margins)
        if targets is not None:
            ends = ((squares + offsets + x) * scales for x in (-errors, errors))
            hits.count_before(targets, distances, *(xp.astype(x, xp.int64) for x in ends))
        lifted = self.query.lifted
        self._scan(
            xp.concat([lifted[:, :-1], lifted[:, -1:] + offsets], axis=1) * scales, needed, hits
        )

        found = Found(*hits.nearest()) if k else Found(self.place.full((count, 0), 0), None)
        if targets is None:
            return found
        return replace(
            found, ranks=self_first(hits.before, self.schedule, space, rows, targets, distances)
        )

    def ranks_by_sorting(self, targets: Array, distances: Array) -> tuple[Array, Array]:
        """Also the rows whose ranks this leaves in doubt."""
        xp, bounds, schedule = self.place.xp, self.cells.bounds, self.schedule
        squares = distances * distances if self.space.rooted else distances
        low, high = squares - (errors := self._error(squares)), squares + errors
        limits = xp.max(high, axis=1, keepdims=True)
        needed = bounds.needed(self.query, bounds.keys(self.query), limits)
        own = schedule.positions_of(targets) < schedule.visited
        given = self.query.lifted, self.cells.panels, needed, low, high, own, self.entries
        before, doubtful = count_narrow(*given)
        return self_first(
            before, schedule, self.space, self.query.rows, targets, distances
        ), doubtful

    def _first_limits(self, to_centres: Array, k: int) -> Array:
        """For each row, a key that none of its k nearest exceeds, from a few cells near it."""
        xp, count = self.place.xp, to_centres.shape[0]
        near = near_cells(to_centres, first_cells(k, self.schedule))
        rows = self.place.arange(0, math.prod(near.shape)) // near.shape[1]
        panels, pairs = self.cells.panels, (rows, xp.reshape(near, (-1,)))
        lines, slots = lines_by_pair(self.query.lifted, panels, *pairs, panels.dtype, self.entries)
        keys = xp.reshape(xp.take(lines, slots, axis=0), (count, -1))
        kth = xp.astype(xp.sort(keys, axis=1, stable=False)[:, k : k + 1], xp.float64)
        return xp.abs(kth) + 3 * self._error(kth)

    def _scan(self, lifted: Array, needed: Array, hits: Hits) -> None:
        xp, cell = self.place.xp, self.schedule.cell
        items, idle = Items.of(needed), 2.0 ** (hits.packing.key_bits + 1)
        starts = xp.zeros_like(items.rows) + (items.cells * cell)[:, None]
        for at, keys in items.products(lifted, self.cells.panels, idle, self.entries):
            lines = (xp.reshape(x[at, :], (-1,)) for x in (items.rows, starts))
            hits.add(keys, *lines)
        hits.finish()
