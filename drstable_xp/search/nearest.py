"""The k nearest samples to each row of a block, gathered one tile of columns at a time."""

from __future__ import annotations

import math
import sys

from drstable_xp.backend import Array
from drstable_xp.search.filters import Filter, Query
from drstable_xp.search.ordering import along_rows, candidates, rank_order
from drstable_xp.search.schedule import Tile


class Nearest:
    """Holds the best k so far, nearest first, ties to the lower index, self excluded."""

    def __init__(self, filter: Filter, query: Query, k: int) -> None:
        self.filter, self.query, self.k = filter, query, k
        rows = query.rows.shape[0]
        self.samples = filter.place.full((rows, 0), 0)
        self.keys = filter.place.full((rows, 0), 0.0)

    def add(self, tile: Tile, keys: Array) -> None:
        xp = self.filter.place.xp
        (positions,) = xp.nonzero(xp.reshape(keys <= self._limit(keys), (-1,)))
        samples, keys = candidates(keys, positions, tile)
        keys = xp.where(samples == self.query.rows[:, None], math.inf, keys)
        samples = xp.concat([self.samples, samples], axis=1)
        keys = xp.concat([self.keys, keys], axis=1)
        best = rank_order(self.filter, self.query, samples, keys)[:, : min(self.k, keys.shape[1])]
        self.samples, self.keys = along_rows(samples, best), along_rows(keys, best)

    def _limit(self, keys: Array) -> Array:
        """For each row, a key that none of its k nearest exceeds."""
        xp = self.filter.place.xp
        rows, width = keys.shape
        kth = self.filter.place.full((rows, 1), math.inf)
        if width > self.k:
            # The minima of k + 1 groups of columns are k + 1 samples, at most one of them self.
            depth = max(1, width // max(3 * self.k, 512))
            groups = width // depth
            minima = xp.min(xp.reshape(keys[:, : depth * groups], (rows, depth, groups)), axis=1)
            kth = xp.sort(minima, axis=1, stable=False)[:, self.k : self.k + 1]
        if self.keys.shape[1] == self.k:
            kth = xp.minimum(kth, self.keys[:, -1:])
        limit = kth + self.filter.margin(self.query, kth)
        return xp.where(limit < math.inf, limit, sys.float_info.max)  # infinite keys are masked out
