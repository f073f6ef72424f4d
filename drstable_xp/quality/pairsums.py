"""The job behind distance fidelity: sums over pairs, row by row."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from drstable_xp.backend import Array, Place, bincount, spans
from drstable_xp.execution.jobs import SUMMED, Tally
from drstable_xp.execution.planning import Plan, plan_tiles
from drstable_xp.execution.settings import Resources
from drstable_xp.spaces.base import Space
from drstable_xp.threads import stop_if_abandoned

BINS = 64


@dataclass(frozen=True)
class Extent:
    """A space's mean distance and a little more than its largest, judged from a few rows."""

    mean: float
    top: float

    @classmethod
    def of(cls, space: Space, name: str) -> Extent:
        place, n = space.place, space.n
        xp = place.xp

        def distances(rows: Array) -> Array:
            columns = spans(n, place.chunk // space.row_size)
            return xp.concat([space.reported(space.tile(rows, part)) for part in columns], axis=1)

        some = distances(place.arange(0, n, math.ceil(n / 4)))
        largest = float(xp.max(distances(xp.argmax(some, axis=1))))
        if largest == 0:
            raise ValueError(f"every distance in {name} is zero, so there are none to compare")
        mean = float(xp.mean(some / largest)) * largest
        return cls(2.0 ** (round(8 * math.log2(mean)) / 8), 1.05 * largest)  # alike on any backend


@dataclass(frozen=True)
class PairSums(Tally):
    """For each row, `sums` of x, y, x², y² and (x − y)² over its pairs; and `shepard` counts.

    x and y are the distances in the two spaces over their rough means, less 1, which keeps the
    sums from cancelling. `distances` lists the pairs' own, in each space, if they were kept.
    """

    sums: Array
    shepard: Array = field(metadata=SUMMED)
    distances: tuple[Array, ...] = ()


@dataclass(frozen=True)
class PairSumJob:
    """With `every_row`, a row takes only the pairs with later rows."""

    spaces: tuple[Space, Space]
    extents: tuple[Extent, Extent]
    rows: Array
    every_row: bool
    keep: bool

    @property
    def place(self) -> Place:
        return self.spaces[0].place

    @property
    def n_rows(self) -> int:
        return self.rows.shape[0]

    def bind(self, resources: Resources) -> tuple[Plan, Callable[[slice], PairSums]]:
        place, n = self.place, self.spaces[0].n
        xp = place.xp
        plan, spaces = plan_tiles(self.spaces, self.n_rows, resources, 32 * n * self.keep)
        (width,) = plan.columns

        def work(block: slice) -> PairSums:
            rows = self.rows[block]
            sums, shepard = place.full((rows.shape[0], 5), 0.0), place.full(BINS**2 + 1, 0)
            kept = []
            for columns in spans(n, width, block.start // width * width * self.every_row):
                stop_if_abandoned()
                others = place.arange(columns.start, columns.stop)
                paired = others > rows[:, None] if self.every_row else others != rows[:, None]
                d, e = (space.tile(rows, columns) for space in spaces)
                kept += [(d, e, paired)] * self.keep
                x, y, cells = self._reduced(d, e, paired)
                terms = (x, y, x * x, y * y, (x - y) ** 2)
                sums += xp.stack([xp.sum(term, axis=1) for term in terms], axis=1)
                shepard += bincount(xp.reshape(cells, (-1,)), BINS**2 + 1)
            if not self.keep:
                return PairSums(sums, shepard)
            d, e, paired = (xp.concat(parts, axis=1) for parts in zip(*kept, strict=True))
            return PairSums(sums, shepard, (d[paired], e[paired]))

        return plan, work

    def _reduced(self, d: Array, e: Array, paired: Array) -> tuple[Array, Array, Array]:
        """x, y and the Shepard cell of each pair; 0, 0 and a spare cell for what is not one."""
        xp = self.place.xp
        shifted, bins = [], []
        for space, extent, distances in zip(self.spaces, self.extents, (d, e), strict=True):
            distances = space.reported(distances)
            shifted.append(xp.where(paired, distances / extent.mean - 1, 0.0))
            position = distances * (BINS / extent.top)
            bins.append(xp.astype(xp.where(position < BINS, position, BINS - 1.0), xp.int64))
        return shifted[0], shifted[1], xp.where(paired, bins[0] * BINS + bins[1], BINS**2)
