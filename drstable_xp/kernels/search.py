"""The seam between the kernels and their callers: the two hot steps on one block of rows.

`Searcher` is the definition. A fused twin subclasses it and gives identical output.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from drstable_xp.backend import Array, spans
from drstable_xp.kernels.counting import RankCounter
from drstable_xp.kernels.filters import ProductFilter, make_filter
from drstable_xp.kernels.nearest import Nearest
from drstable_xp.kernels.spaces import Features, Space


@dataclass(frozen=True)
class Found:
    """The k nearest of each row in order, and the ranks of its targets."""

    nearest: Array = None
    ranks: Array = None


@dataclass(frozen=True)
class Cost:
    """Worst-case bytes that a block needs, and the largest block worth having."""

    per_entry: int
    per_row: int
    per_column: int
    best_rows: int
    best_columns: int

    def of(self, rows: int, columns: int) -> int:
        return rows * (columns * self.per_entry + self.per_row) + columns * self.per_column


class Searcher:
    """Array-API search of one space. Safe to share between threads."""

    name: ClassVar[str] = "off"
    must_be_resident: ClassVar[bool] = False

    def __init__(self, space: Space, resident: bool, columns: int) -> None:
        self.filter = make_filter(space, resident)
        self.columns = columns

    @staticmethod
    def resident_bytes(space: Space) -> int:
        """The size of the prepared copy that makes the search fastest."""
        euclidean = isinstance(space, Features) and space.is_euclidean
        return ProductFilter.resident_bytes(space) if euclidean else 0

    @staticmethod
    def cost(space: Space, listed: int) -> Cost:
        """`listed` is the number of neighbours and targets of each row."""
        entries, widest = (2**27, 2**17) if space.place.is_gpu else (2**20, 2**14)
        widest = max(widest // max(1, space.width // 512), 4 * listed)
        columns = -(-space.n // -(-space.n // widest))  # equal tiles
        if not (isinstance(space, Features) and space.is_euclidean):
            entries //= 1 + space.width // 50  # direct distances are slow, and Ctrl-C waits
        per_point = 32 * (space.width + 2)
        return Cost(200, 160 * listed + per_point, per_point, max(entries // columns, 8), columns)

    def search(self, rows: Array, k: int = 0, targets: Array | None = None) -> Found:
        """For each of `rows`: its k nearest, and the ranks of its `targets`, all other samples."""
        query = self.filter.query(rows)
        nearest = Nearest(self.filter, query, k)
        counter = (
            None if targets is None else RankCounter(self.filter, query, targets, self.columns)
        )
        for columns in spans(self.filter.space.n, self.columns):
            keys = self.filter.keys(query, columns)
            if k:
                nearest.add(columns, keys)
            if counter:
                counter.add(columns, keys)
        return Found(nearest.samples, counter.ranks() if counter else None)
