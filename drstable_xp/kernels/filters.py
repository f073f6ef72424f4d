"""Filters give cheap keys that order samples as the reference distance does, up to a margin.

A key that is further than the margin from a threshold needs no second look. The rest are
settled by the reference distance. docs/exactness.md derives the margin.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from drstable_xp.backend import Array
from drstable_xp.kernels.spaces import Features, Space

# One reference distance from gathered rows costs about this many in a whole tile.
GATHER_COST = 4


@dataclass(frozen=True)
class Query:
    """The samples that a block looks from, and what their filter needs of them."""

    rows: Array
    lifted: Array = None
    norms: Array = None


class Filter:
    """The filter of last resort: its keys are the reference distances themselves."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.place = space.place
        self.exact = True

    def query(self, rows: Array) -> Query:
        return Query(rows)

    def keys(self, query: Query, columns: slice) -> Array:
        return self.space.tile(query.rows, columns)

    def key_of(self, distances: Array) -> Array:
        """The key that each distance would have without rounding."""
        return distances

    def distance_of(self, keys: Array) -> Array:
        """The reference distances of exact keys."""
        return keys

    def margin(self, query: Query, keys: Array) -> Array:
        """How far a computed key can lie from these ideal ones, of shape (rows, any)."""
        return self.place.xp.zeros_like(keys)

    def settle(self, query: Query, columns: slice, keys: Array, positions: Array) -> Array:
        """Reference distances at flat positions of a tile of keys."""
        xp = self.place.xp
        entries, width = keys.shape[0] * keys.shape[1], keys.shape[1]
        if self.exact:
            return self.distance_of(xp.take(xp.reshape(keys, (-1,)), positions))
        if positions.shape[0] * GATHER_COST > entries:
            return xp.take(xp.reshape(self.space.tile(query.rows, columns), (-1,)), positions)
        row = positions // width
        return self.space.pairs(
            xp.take(query.rows, row), positions - row * width + columns.start, entries
        )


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


class ProductFilter(Filter):
    """Squared Euclidean distances as one matrix product: [−2x, 1, |x|²] · [y, |y|², 1]."""

    space: Features

    def __init__(self, space: Features, resident: bool) -> None:
        super().__init__(space)
        xp = self.place.xp
        self.centre = centre(space)
        self.rounding = Rounding.of(space.width, 64)
        self.exact = on_grid(space, 64)
        self._lifted = self.place.full((space.n, space.width + 2), 0.0) if resident else None
        self.largest_norm = 0.0
        for rows in space.chunks():
            lifted = self._lift(rows)
            self.largest_norm = max(self.largest_norm, float(xp.max(lifted[:, -2])))
            if self._lifted is not None:
                self._lifted[rows, :] = lifted

    @staticmethod
    def resident_bytes(space: Space) -> int:
        return 8 * space.n * (space.width + 2)

    def _lift(self, rows: slice | Array) -> Array:
        xp = self.place.xp
        points = self.space.points(rows) - self.centre
        norms = xp.sum(points * points, axis=1, keepdims=True)
        return xp.concat([points, norms, xp.ones_like(norms)], axis=1)

    def query(self, rows: Array) -> Query:
        lifted = self._lift(rows)
        norms = lifted[:, -2:-1]
        left = self.place.xp.concat([-2 * lifted[:, :-2], lifted[:, -1:], norms], axis=1)
        return Query(rows, left, norms)

    def keys(self, query: Query, columns: slice) -> Array:
        right = self._lift(columns) if self._lifted is None else self._lifted[columns, :]
        return query.lifted @ right.T

    def key_of(self, distances: Array) -> Array:
        # An exact key's root is rounded, so its square need not be the key again: the
        # margin stays, and only the settling becomes free.
        return distances * distances if self.space.rooted else distances

    def distance_of(self, keys: Array) -> Array:
        return self.place.xp.sqrt(keys) if self.space.rooted else keys

    def margin(self, query: Query, keys: Array) -> Array:
        return product_margin(self.rounding, query.norms, self.largest_norm, keys, self.place.xp)


def product_margin(rounding: Rounding, norms: Array, largest: float, keys: Array, xp: Any) -> Array:
    """The rounding bound with |y|² ≤ 2·(|x|² + distance²), so one far point harms no other."""
    other = 2 * (norms + xp.abs(keys))
    return (
        rounding.factor * (norms + xp.where(other < largest, other, largest)) + rounding.underflow
    )


def centre(space: Features) -> Array:
    """Column medians of evenly spaced rows: outliers do not move it, and it is on any grid."""
    place = space.place
    count = max(1, min(127, place.chunk // space.width))
    sample = space.points(place.arange(0, space.n, math.ceil(space.n / count)))
    return place.xp.sort(sample, axis=0, stable=False)[sample.shape[0] // 2, :]


def on_grid(space: Features, bits: int) -> bool:
    """Whether the points are such small multiples of a power of two that no product rounds."""
    if space.units is not None:
        return False
    xp = space.place.xp
    digits = {32: 24, 64: 53}[bits]
    steps = 2.0 ** ((digits - 2 - space.width.bit_length()) // 2)
    for rows in space.chunks():
        points = space.points(rows) * steps
        if not xp.all(points == xp.round(points)):
            return False
    return True


def make_filter(space: Space, resident: bool) -> Filter:
    """The best filter for a space; `resident` allows it a prepared copy of the data."""
    if isinstance(space, Features) and space.is_euclidean:
        return ProductFilter(space, resident)
    return Filter(space)
