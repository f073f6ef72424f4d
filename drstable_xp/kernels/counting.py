"""The ranks of given samples from each row of a block, counted one tile at a time.

A rank is the number of samples that come first. Where targets are few, a histogram counts
the keys that lie well apart from all of them. The remaining keys are sorted as bare values.
Only a row with a key inside a target's margin is put in exact order.
"""

from __future__ import annotations

import math

import numpy as np

from drstable_xp.backend import Array, Place, bincount, unsort
from drstable_xp.kernels.filters import Filter, Query
from drstable_xp.kernels.ordering import along_rows, candidates, rank_order

# With fewer samples than this for each target, a CPU sorts a row faster than it bins it.
SAMPLES_PER_TARGET = 16


class RankCounter:
    def __init__(self, filter: Filter, query: Query, targets: Array, tile_width: int) -> None:
        self.filter, self.query, self.targets = filter, query, targets
        rows, count = targets.shape
        self.entries = rows * tile_width
        self.keys = filter.keys_at(query, targets, self.entries)
        margin = filter.margin(query, self.keys)
        self.low, self.high = self.keys - margin, self.keys + margin
        self.before = filter.place.full((rows, count), 0)
        self.histogram = None
        if filter.place.is_gpu or filter.space.n > SAMPLES_PER_TARGET * count:
            # The number of bins balances the cost of the tables against that of shared bins.
            bins = min(tile_width, math.isqrt(8 * filter.space.n * count))
            self.histogram = Histogram(self.low, self.high, bins)

    def add(self, columns: slice, keys: Array) -> None:
        place = self.filter.place
        xp = place.xp
        if self.histogram:
            samples, keys = candidates(keys, self.histogram.add(keys), columns)
        else:
            samples = xp.broadcast_to(place.arange(columns.start, columns.stop), keys.shape)
        ordered = xp.sort(keys, axis=1, stable=False)
        before = _count_below(ordered, self.low)

        # A target's own key is in its margin. Any other key there leaves the row in doubt.
        own = (self.targets >= columns.start) & (self.targets < columns.stop)
        following = before + xp.astype(own, xp.int64)
        exists = following < keys.shape[1]
        crowded = exists & (along_rows(ordered, xp.where(exists, following, 0)) <= self.high)
        doubtful = xp.any(crowded, axis=1)
        if xp.any(doubtful):
            exact = self._count_exactly(doubtful, samples[doubtful], keys[doubtful])
            before = xp.reshape(before, (-1,))
            before[xp.reshape(xp.broadcast_to(doubtful[:, None], own.shape), (-1,))] = exact
            before = xp.reshape(before, own.shape)
        self.before += before

    def _count_exactly(self, chosen: Array, samples: Array, keys: Array) -> Array:
        """Order the chosen rows' targets in among their samples, and count the samples ahead."""
        xp = self.filter.place.xp
        targets = self.targets[chosen]
        count = targets.shape[1]
        samples = xp.concat([targets, samples], axis=1)
        keys = xp.concat([self.keys[chosen], keys], axis=1)
        order = rank_order(self.filter, self.filter.query(self.query.rows[chosen]), samples, keys)
        # A target, its repeats and its own entry tie. Each takes the count at the first of them.
        samples, counted = along_rows(samples, order), xp.astype(order >= count, xp.int64)
        ahead = xp.cumulative_sum(counted, axis=1) - counted
        changed = xp.astype(samples[:, 1:] != samples[:, :-1], xp.int64)
        runs = xp.cumulative_sum(changed, axis=1, include_initial=True)
        first = _count_below(runs, unsort(runs, order)[:, :count])
        return xp.reshape(along_rows(ahead, first), (-1,))

    def ranks(self) -> Array:
        xp = self.filter.place.xp
        ranks = self.before + self.histogram.below() if self.histogram else self.before
        # Self was counted like any sample at distance 0, but comes first whatever its index.
        own = xp.broadcast_to(self.query.rows[:, None], ranks.shape)
        own_key = self.filter.keys_at(self.query, self.query.rows[:, None], self.entries)
        suspect = (self.targets < own) & (self.low <= own_key)
        if xp.any(suspect):
            distances = self.filter.space.pairs(own[suspect], self.targets[suspect], self.entries)
            ranks[suspect] += xp.astype(distances == 0, xp.int64)
        return ranks


class Histogram:
    """Each row has its own run of bins, from key 0 to its furthest target, in one flat table."""

    def __init__(self, low: Array, high: Array, bins: int) -> None:
        place = Place.of(low)
        xp = self.xp = place.xp
        self.shape = rows, bins = low.shape[0], bins + 4
        self.top = xp.max(high, axis=1, keepdims=True)
        lowest = xp.max(high - low, axis=1, keepdims=True)  # no key is below minus this
        span = self.top + lowest
        self.scale = (bins - 4) / xp.where(span > 1e-300, span, 1e-300)
        first = xp.astype(place.arange(0, rows) * bins, xp.float64)[:, None]
        self.offset, self.overflow = first + 1 + lowest * self.scale, first + (bins - 1)
        self.low_bins, high_bins = (xp.astype(self._position(x), xp.int64) for x in (low, high))
        opened = bincount(xp.reshape(self.low_bins, (-1,)), rows * bins)
        closed = bincount(xp.reshape(high_bins + 1, (-1,)), rows * bins)
        self.shared = xp.cumulative_sum(opened - closed) > 0
        self.counts = xp.zeros_like(opened)

    def _position(self, keys: Array) -> Array:
        """Never decreases as the key grows, however it rounds."""
        with np.errstate(over="ignore"):  # only far beyond the last bin
            position = keys * self.scale
        position += self.offset
        return position

    def add(self, keys: Array) -> Array:
        """Count a tile. Returns the flat positions of the keys that share a bin with a target."""
        xp = self.xp
        within = xp.reshape(keys <= self.top, (-1,))
        position, kept = self._position(keys), None
        if 2 * int(xp.count_nonzero(within)) > within.shape[0]:
            position = xp.reshape(xp.minimum(position, self.overflow), (-1,))
        else:
            (kept,) = xp.nonzero(within)
            position = xp.take(xp.reshape(position, (-1,)), kept)
        bins = xp.astype(position, xp.int64)
        self.counts += bincount(bins, self.counts.shape[0])
        (shared,) = xp.nonzero(xp.take(self.shared, bins))
        return shared if kept is None else xp.take(kept, shared)

    def below(self) -> Array:
        """For each target, the keys ahead of it in bins that no target shares."""
        xp = self.xp
        counts = xp.reshape(xp.where(self.shared, 0, self.counts), self.shape)
        return xp.reshape(xp.cumulative_sum(counts, axis=1), (-1,))[self.low_bins]


def _count_below(ordered: Array, values: Array) -> Array:
    """How many entries of each sorted row are less than each of its values, by bisection."""
    place = Place.of(ordered)
    xp = place.xp
    rows, size = ordered.shape
    flat, first = xp.reshape(ordered, (-1,)), (place.arange(0, rows) * size)[:, None]
    at = xp.broadcast_to(first, values.shape)
    while size > 1:
        half = size // 2
        at = at + xp.astype(flat[half:][at] < values, xp.int64) * half
        size -= half
    return at - first + xp.astype(flat[at] < values, xp.int64)
