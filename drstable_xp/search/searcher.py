"""The seam between the kernels and their callers: the hot steps on one block of rows.

`Searcher` is the definition. A fused twin subclasses it and gives identical output.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar

from drstable_xp.backend import Array, namespace
from drstable_xp.search import cross_ranks
from drstable_xp.search.counting import RankCounter
from drstable_xp.search.exact import search_exactly
from drstable_xp.search.filters import Filter, ProductFilter, make_filter
from drstable_xp.search.host_filters import host_filter
from drstable_xp.search.nearest import Nearest
from drstable_xp.search.ordering import whole_order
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

    def of_rows(self, rows: slice | Array) -> Found:
        def some(x: Array) -> Array:
            return x[rows, :] if isinstance(rows, slice) else namespace(x).take(x, rows, axis=0)

        return Found(*(None if x is None else some(x) for x in vars(self).values()))

    @staticmethod
    def joined(parts: list[Found]) -> Found:
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return Found(*(None if x[0] is None else namespace(x[0]).concat(x) for x in fields))


def self_first(
    before: Array, schedule: Schedule, space: Space, rows: Array, targets: Array, distances: Array
) -> Array:
    """Ranks, from the numbers of visited samples that precede the targets by distance and id.

    A row itself was counted like any sample at distance 0, but comes first whatever its id.
    """
    xp = namespace(before)
    ranks = before + xp.astype((distances == 0) & (targets < rows[:, None]), xp.int64)
    copies = schedule.copies
    return ranks + copies.ahead(space, rows, targets, distances) if copies else ranks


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
    ranks_in = staticmethod(cross_ranks.ranks_in)
    count_ranks = staticmethod(cross_ranks.count_ranks)

    def __init__(
        self,
        space: Space,
        resident: bool,
        columns: int,
        schedule: Schedule | None = None,
        threads: int = 1,
    ) -> None:
        self.schedule = schedule or Schedule.plain(space.place, space.n)
        if isinstance(space, Features) and space.is_sparse:
            self.filter = sparse_filter(space, resident)
        else:
            self.filter = host_filter(space) or make_filter(space, self.schedule, resident)
        self.columns, self.filter.room = columns, columns * space.row_size

    @staticmethod
    def takes_cells(space: Space) -> bool:
        """Whether a schedule with cells is worth making for it, or for a subclass in its place."""
        return True

    @staticmethod
    def resident_bytes(space: Space, schedule: Schedule) -> int:
        """The size of the prepared copy that makes the search fastest."""
        if space.is_sparse:
            return 32 * space.data.nnz + 96 * space.n
        euclidean = isinstance(space, Features) and space.is_euclidean
        return ProductFilter.resident_bytes(space) if euclidean else 0

    @staticmethod
    def cost(space: Space, listed: int, schedule: Schedule) -> Cost:
        """`listed` is the number of neighbours and targets of each row."""
        entries, widest = (2**27, 2**17) if space.place.is_gpu else (2**20, 2**14)
        size = stored_size(space.data) if space.is_sparse else space.row_size
        widest = max(widest // max(1, size // 512), 4 * listed)
        columns = -(-space.n // -(-space.n // widest))  # equal tiles
        if not (isinstance(space, Features) and space.is_euclidean):
            entries //= 1 + size // 200  # direct distances are slow, and Ctrl-C waits
            entries //= 8 if space.metric.function else 1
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
        ranks = counter.ranks() if counter else None
        if counter and (copies := self.schedule.copies):
            space = self.filter.space
            ranks += copies.ahead(
                space, rows, targets, space.listed(rows, targets, self.filter.room)
            )
        return Found(nearest.samples, tied, None, ranks)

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
        query, xp = self.filter.query(rows), self.filter.place.xp
        tiles = [self.filter.keys(query, tile) for tile in self.schedule.tiles(self.columns)]
        keys = tiles.pop() if len(tiles) == 1 else xp.concat(tiles, axis=1)
        return whole_order(self.filter, query, keys, self.schedule)
