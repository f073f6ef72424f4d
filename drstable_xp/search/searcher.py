"""The seam between the kernels and their callers: the hot steps on one block of rows.

`Searcher` is the definition. A fused twin subclasses it and gives identical output.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar

from drstable_xp.backend import Array
from drstable_xp.search.counting import RankCounter
from drstable_xp.search.exact import search_exactly
from drstable_xp.search.filters import Filter, ProductFilter, make_filter
from drstable_xp.search.host_filters import host_filter
from drstable_xp.search.nearest import Nearest
from drstable_xp.search.ordering import along_rows, rank_order
from drstable_xp.search.schedule import Schedule
from drstable_xp.search.sparse_filter import sparse_filter
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.features import Features
from drstable_xp.spaces.sparse import stored_size


@dataclass(frozen=True)
class Found:
    """What a search gives for each row.

    nearest: its k nearest samples, in order.
    tied: whether each of those is as far as the next.
    distances: theirs, if the search had to take them.
    ranks: those of its targets.
    """

    nearest: Array
    tied: Array
    distances: Array = None
    ranks: Array = None

    def of_rows(self, rows: slice) -> Found:
        return Found(*(None if x is None else x[rows, :] for x in vars(self).values()))


@dataclass(frozen=True)
class Cost:
    """Worst-case bytes that a block needs, and the largest block worth having."""

    per_entry: int
    per_row: int
    per_column: int
    best_rows: int
    best_columns: int
    per_block: int = 0

    def of(self, rows: int, columns: int) -> int:
        by_row = rows * (columns * self.per_entry + self.per_row)
        return by_row + columns * self.per_column + self.per_block


class Searcher:
    """Array-API search of one space. Safe to share between threads."""

    must_be_resident: ClassVar[bool] = False

    def __init__(
        self, space: Space, resident: bool, columns: int, schedule: Schedule | None = None
    ) -> None:
        self.schedule = schedule or Schedule.plain(space.place, space.n)
        if isinstance(space, Features) and space.is_sparse:
            self.filter = sparse_filter(space, resident)
        else:
            self.filter = host_filter(space) or make_filter(
                space, self.schedule if resident else None
            )
        self.columns, self.filter.room = columns, columns * space.row_size

    @staticmethod
    def resident_bytes(space: Space) -> int:
        """The size of the prepared copy that makes the search fastest."""
        if space.is_sparse:
            return 32 * space.data.nnz + 96 * space.n
        euclidean = isinstance(space, Features) and space.is_euclidean
        return ProductFilter.resident_bytes(space) if euclidean else 0

    @staticmethod
    def cost(space: Space, listed: int) -> Cost:
        """`listed` is the number of neighbours and targets of each row."""
        entries, widest = (2**27, 2**17) if space.place.is_gpu else (2**20, 2**14)
        size = stored_size(space.data) if space.is_sparse else space.row_size
        widest = max(widest // max(1, size // 512), 4 * listed)
        columns = -(-space.n // -(-space.n // widest))  # equal tiles
        if not (isinstance(space, Features) and space.is_euclidean):
            entries //= 1 + size // 200  # direct distances are slow, and Ctrl-C waits
        per_point = 32 * (size + 2)
        per_row = 160 * listed + per_point + 64 * (space.row_size - size)  # if rows are made dense
        return Cost(200, per_row, per_point, max(entries // columns, 8), columns)

    def search(self, rows: Array, k: int = 0, targets: Array | None = None) -> Found:
        """For each of `rows`: its k nearest, and the ranks of its `targets`, all other samples."""
        if type(self.filter) is Filter and self.filter.place.is_numpy:
            return Found(
                *search_exactly(self.filter, self.schedule, self.columns, rows, k, targets)
            )
        query = self.filter.query(rows)
        nearest = Nearest(self.filter, query, k)
        counter = None
        if targets is not None:
            counter = RankCounter(self.filter, query, targets, self.schedule, self.columns)
        for tile in self.schedule.tiles(self.columns):
            keys = self.filter.keys(query, tile)
            if k:
                nearest.add(tile, keys)
            if counter:
                counter.add(tile, keys)
        tied = self.filter.tied(query, nearest.samples, nearest.keys) if k else None
        return Found(nearest.samples, tied, None, counter.ranks() if counter else None)

    def nearest_outside(self, rows: Array, k: int, groups: Array) -> Array:
        """Each row's k nearest among the samples whose entry in `groups` is not its own."""
        xp, query = self.filter.place.xp, self.filter.query(rows)
        nearest, own = Nearest(self.filter, query, k), xp.take(groups, rows)[:, None]
        for tile in self.schedule.tiles(self.columns):
            inside = own == xp.take(groups, tile.samples)
            nearest.add(tile, xp.where(inside, math.inf, self.filter.keys(query, tile)))
        return nearest.samples

    def order(self, rows: Array) -> Array:
        """For each of `rows`, all the samples in rank order, itself first."""
        place, n, query = self.filter.place, self.filter.space.n, self.filter.query(rows)
        xp, samples = place.xp, place.arange(0, n)
        keys = xp.concat(
            [self.filter.keys(query, part) for part in self.schedule.tiles(self.columns)], axis=1
        )
        visits = xp.broadcast_to(self.schedule.samples, keys.shape)
        order = self.schedule.samples[rank_order(self.filter, query, visits, keys)]
        if xp.all(order[:, 0] == rows):
            return order
        own = xp.argmax(xp.astype(order == rows[:, None], xp.int8), axis=1, keepdims=True)
        return along_rows(
            order, xp.where(samples == 0, own, samples - xp.astype(samples <= own, xp.int64))
        )
