"""The k nearest samples to each row of a block, gathered one tile of columns at a time."""

from __future__ import annotations

import math

from drstable_xp.backend import Array
from drstable_xp.kernels.filters import Filter, Query


class Nearest:
    """Holds the best k so far, nearest first, ties to the lower index, self excluded."""

    def __init__(self, filter: Filter, query: Query, k: int) -> None:
        self.filter, self.query, self.k = filter, query, k
        rows = query.rows.shape[0]
        self.indices = filter.place.full((rows, 0), 0)
        self.distances = filter.place.full((rows, 0), 0.0)

    def add(self, columns: slice, keys: Array) -> None:
        """Take in the next tile. Tiles come in column order, which settles ties."""
        place = self.filter.place
        xp = place.xp
        rows, width = keys.shape
        (positions,) = xp.nonzero(xp.reshape(keys <= self._limit(keys), (-1,)))
        if positions.shape[0] == 0:
            return
        distances = self.filter.settle(self.query, columns, keys, positions)

        # Lay the candidates out by row, padded with infinity.
        row_starts = place.arange(0, rows + 1) * width
        bounds = xp.searchsorted(positions, row_starts)
        slots = bounds[:-1][:, None] + place.arange(0, int(xp.max(xp.diff(bounds))))
        filled = slots < bounds[1:][:, None]
        slots = xp.where(filled, slots, 0)
        indices = positions[slots] - (row_starts[:-1][:, None] - columns.start)
        filled &= indices != self.query.rows[:, None]
        distances = xp.where(filled, distances[slots], math.inf)

        indices = xp.concat([self.indices, indices], axis=1)
        distances = xp.concat([self.distances, distances], axis=1)
        best = xp.argsort(distances, axis=1, stable=True)[:, : min(self.k, indices.shape[1])]
        self.indices = xp.take_along_axis(indices, best, axis=1)
        self.distances = xp.take_along_axis(distances, best, axis=1)

    def _limit(self, keys: Array) -> Array:
        """For each row, a key that none of its k nearest exceeds."""
        xp = self.filter.place.xp
        rows, width = keys.shape
        limit = self.filter.place.full((rows, 1), math.inf)
        if width > self.k:
            # The minima of k + 1 groups of columns are k + 1 samples, at most one of them self.
            depth = max(1, width // max(4 * self.k, 128))
            groups = width // depth
            minima = xp.min(xp.reshape(keys[:, : depth * groups], (rows, depth, groups)), axis=1)
            kth = xp.sort(minima, axis=1, stable=False)[:, self.k : self.k + 1]
            limit = kth + 3 * self.filter.margin(self.query, kth)
        if self.distances.shape[1] == self.k:
            kth = self.filter.key_of(self.distances[:, -1:])
            limit = xp.minimum(limit, kth + self.filter.margin(self.query, kth))
        return limit
