"""Filters give cheap keys that order samples as the reference distance does, up to a margin.

Two keys further apart than the margin need no second look. The rest are settled by the
reference distance. docs/exactness.md derives the margin.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from drstable_xp.backend import Array, namespace, spans, sqrt
from drstable_xp.search.schedule import Schedule, Tile
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.features import Features


@dataclass(frozen=True)
class Query:
    """The samples that a block looks from, and what their filter needs of them."""

    rows: Array
    lifted: Array = None
    norms: Array = None


class Filter:
    """The filter of last resort: its keys are the reference distances themselves."""

    room = 0  # values that the plan allows in temporaries, however few rows a block has

    def __init__(self, space: Space) -> None:
        self.space = space
        self.place = space.place

    def query(self, rows: Array) -> Query:
        return Query(rows)

    def keys(self, query: Query, tile: Tile) -> Array:
        """Keys from each row of the query to the samples of a tile."""
        return self.space.tile(query.rows, tile.index)

    def keys_at(self, query: Query, samples: Array, entries: int) -> Array:
        """Keys from each row to its own row of samples, in temporaries of `entries` values."""
        return self.space.listed(query.rows, samples, entries)

    def margin(self, query: Query, keys: Array) -> Array | float:
        """A sample whose key is further than this from one of `keys` lies on that side of it."""
        return 0.0

    def settled(self, query: Query, samples: Array, keys: Array, doubtful: Array) -> Array:
        """Values in the reference distance's order, and equal to it where `doubtful`."""
        return keys

    def tied(self, query: Query, samples: Array, keys: Array) -> Array:
        """For samples in rank order, whether each is as far as the next."""
        return keys[:, 1:] == keys[:, :-1]


@dataclass(frozen=True)
class Rounding:
    """|key − distance²| ≤ factor · (|x|² + |y|²) + underflow, for centred points x and y."""

    factor: float
    underflow: float

    @classmethod
    def of(cls, width: int, bits: int) -> Rounding:
        if bits == 64:
            return cls(1.01 * (5 * width + 32) * 2.0**-53, (width + 2) * 2.0**-1016)
        return cls(1.01 * (2 * width + 16) * 2.0**-24, (width + 2) * 2.0**-120)

    def error(self, norms: Array, largest: float, keys: Array) -> Array:
        """The bound with |y|² ≤ 2·(|x|² + distance²), so that one far point harms no other."""
        xp = namespace(keys)
        other = 2 * (norms + xp.abs(keys))
        return self.factor * (norms + xp.where(other < largest, other, largest)) + self.underflow


class ProductFilter(Filter):
    """Squared Euclidean distances as one matrix product: [−2x, 1, |x|²] · [y, |y|², 1].

    On small integers nothing rounds. The sample's index then goes into the spare low bits
    of |y|², which leaves no ties and no doubt.
    """

    space: Features

    def __init__(self, space: Features, resident: Schedule | None = None) -> None:
        """With `resident`, it keeps a prepared copy of the data in that order."""
        super().__init__(space)
        self.resident = resident
        self.centre = centre(space)
        self.rounding = Rounding.of(space.width, 64)
        self.index_step = grid_step(space, map(space.points, space.chunks()))
        self._lifted = self.place.full((space.n, space.width + 2), 0.0) if resident else None
        self.largest_norm = 0.0
        for rows in space.chunks():
            lifted = self.lift(resident.samples[rows] if resident else space.ids(rows))
            self.largest_norm = max(self.largest_norm, float(self.place.xp.max(lifted[:, -2])))
            if self._lifted is not None:
                self._lifted[rows, :] = lifted

    @staticmethod
    def resident_bytes(space: Space) -> int:
        return 8 * space.n * (space.width + 2)

    def centred(self, rows: Array) -> tuple[Array, Array]:
        points = self.space.points(rows) - self.centre
        return points, self.place.xp.sum(points * points, axis=1, keepdims=True)

    def lift(self, rows: Array, tagged: bool = True) -> Array:
        xp = self.place.xp
        points, norms = self.centred(rows)
        if tagged and self.index_step:
            norms = norms + xp.astype(rows, xp.float64)[:, None] * self.index_step
        return xp.concat([points, norms, xp.ones_like(norms)], axis=1)

    def query(self, rows: Array) -> Query:
        xp = self.place.xp
        points, norms = self.centred(rows)
        return Query(rows, xp.concat([-2 * points, xp.ones_like(norms), norms], axis=1), norms)

    def keys(self, query: Query, tile: Tile) -> Array:
        if self._lifted is None:
            return query.lifted @ self.lift(tile.samples).T
        return query.lifted @ self._lifted[tile.positions, :].T

    def keys_at(self, query: Query, samples: Array, entries: int) -> Array:
        xp = self.place.xp
        rows, count = samples.shape
        parts = []
        for part in spans(count, entries // (rows * self.space.width)):
            flat = xp.reshape(samples[:, part], (-1,))
            if self.resident:
                right = xp.take(self._lifted, self.resident.positions_of(flat), axis=0)
            else:
                right = self.lift(flat)
            right = xp.reshape(right, (rows, -1, right.shape[1]))
            parts.append((right @ query.lifted[:, :, None])[:, :, 0])
        return xp.concat(parts, axis=1)

    def margin(self, query: Query, keys: Array) -> Array | float:
        if self.index_step:
            return 0.0
        return 3 * self.rounding.error(query.norms, self.largest_norm, keys)

    def settled(self, query: Query, samples: Array, keys: Array, doubtful: Array) -> Array:
        if self.index_step:
            return keys
        xp = self.place.xp
        values = xp.where(keys > 0, keys, 0.0)
        values = sqrt(values) if self.space.rooted else values
        own = xp.broadcast_to(query.rows[:, None], samples.shape)[doubtful]
        entries = max(math.prod(keys.shape), self.room)
        values[doubtful] = self.space.pairs(own, samples[doubtful], entries)
        return values

    def tied(self, query: Query, samples: Array, keys: Array) -> Array:
        xp = self.place.xp
        if self.index_step:
            untagged = keys - xp.astype(samples, xp.float64) * self.index_step
            return super().tied(query, samples, untagged)
        close = keys[:, 1:] <= keys[:, :-1] + self.margin(query, keys[:, :-1])
        if not xp.any(close):
            return close
        distances = self.settled(query, samples, keys, either_end(close))
        return close & super().tied(query, samples, distances)

    def mostly_in_doubt(self) -> bool:
        """Judged on a few hundred samples: would direct distances be the quicker way?"""
        xp, n = self.place.xp, self.space.n
        count = max(2, min(256, self.place.chunk // self.space.width))
        sample = self.place.arange(0, n, math.ceil(n / count))
        query = self.query(sample[:: max(1, count // 16)])
        keys = xp.sort(query.lifted @ self.lift(sample).T, axis=1, stable=False)
        close = xp.diff(keys, axis=1) <= self.margin(query, keys[:, 1:])
        return 4 * int(xp.count_nonzero(close)) > math.prod(close.shape)


def either_end(links: Array) -> Array:
    """From a flag for each two entries side by side in a row, one for each entry."""
    xp = namespace(links)
    edge = xp.zeros_like(links[..., :1])
    return xp.concat([edge, links], axis=-1) | xp.concat([links, edge], axis=-1)


def centre(space: Features) -> Array:
    """Column medians of evenly spaced rows: outliers do not move it, and it is on any grid."""
    place = space.place
    count = max(1, min(127, place.chunk // space.width))
    sample = space.points(place.arange(0, space.n, math.ceil(space.n / count)))
    return place.xp.sort(sample, axis=0, stable=False)[sample.shape[0] // 2, :]


def grid_step(space: Features, blocks: Iterable[Array]) -> float:
    """The place value for indices, or 0 unless all the points lie on a grid coarse enough."""
    grid_bits = (50 - space.row_size.bit_length() - space.n.bit_length()) // 2
    if space.units is not None or grid_bits < 1:
        return 0.0
    xp = space.place.xp
    for points in blocks:
        steps = points * 2.0**grid_bits
        if not xp.all(steps == xp.round(steps)):
            return 0.0
    return 2.0 ** (-2 * grid_bits - space.n.bit_length())


def make_filter(space: Space, resident: Schedule | None) -> Filter:
    """The best filter for a space; `resident` allows it a prepared copy of the data."""
    if isinstance(space, Features) and space.is_euclidean:
        product = ProductFilter(space, resident)
        if not product.mostly_in_doubt():
            return product
    return Filter(space)
