"""Distances that the caller has already taken."""

from __future__ import annotations

from dataclasses import dataclass

from drstable_xp.core import validation
from drstable_xp.runtime.arrays import (
    Array,
    dense_rows,
)
from drstable_xp.spaces.base import Space


@dataclass(frozen=True, eq=False)
class Precomputed(Space):
    """A square matrix, each row taken as it stands, or a condensed vector of pairs i < j.

    Outside queries have a row each, of their distances to the samples.
    """

    @property
    def n(self) -> int:
        length = self.data.shape[0]
        return validation.condensed_size(length) if self.data.ndim == 1 else length

    @property
    def width(self) -> int:
        return 1

    def tile(self, rows: Array, columns: slice | Array) -> Array:
        others = self.ids(columns)
        if self.viewer.data.ndim == 1 or not isinstance(columns, slice):
            return self._lookup(rows[:, None], others[None, :])
        return self._cleaned(
            dense_rows(self.viewer.data[:, columns], rows), self.own(rows)[:, None] == others
        )

    def pairs(self, i: Array, j: Array, entries: int) -> Array:
        return self._lookup(i, j)

    def _lookup(self, i: Array, j: Array) -> Array:
        xp = self.device.xp
        if self.viewer.data.ndim == 2:
            return self._cleaned(self.viewer.data[i, j], self.own(i) == j)
        low = xp.minimum(i, j)
        high = xp.maximum(i, j)
        index = xp.where(i == j, 0, low * (2 * self.n - low - 3) // 2 + high - 1)
        return self._cleaned(self.data[index], i == j)

    def _cleaned(self, distances: Array, diagonal: Array) -> Array:
        """Rounding may have left a negative entry or a non-zero diagonal."""
        xp = self.device.xp
        distances = xp.astype(distances, xp.float64, copy=False)
        return xp.where(diagonal | (distances < 0), 0.0, distances)
