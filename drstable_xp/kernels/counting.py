"""The ranks of given samples from each row of a block, counted one tile at a time.

A rank is the number of samples that come first, so no row is sorted. Keys are counted in a
histogram. Only those that share a bin with a target are compared with it, and only those
within the filter's margin of it need their reference distance.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from drstable_xp.backend import Array, bincount, namespace, unsort
from drstable_xp.kernels.filters import Filter, Query


class RankCounter:
    """Arrays over targets are flat: row by row, each row's targets in rank order."""

    def __init__(self, filter: Filter, query: Query, targets: Array, tile_width: int) -> None:
        self.filter, self.query = filter, query
        place = filter.place
        xp = place.xp
        rows, count = targets.shape
        own = xp.reshape(xp.broadcast_to(query.rows[:, None], targets.shape), (-1,))
        distances = filter.space.pairs(own, xp.reshape(targets, (-1,)), rows * tile_width)
        self.order, targets, distances = in_rank_order(
            targets, xp.reshape(distances, (rows, count))
        )

        ideal = filter.key_of(distances)
        margin = filter.margin(query, ideal)
        low, high = ideal - margin, ideal + margin
        self.top = high[:, -1:]
        self.targets, self.distances, self.low, self.high = (
            xp.reshape(x, (-1,)) for x in (targets, distances, low, high)
        )

        # Each row has its own run of bins, from the lowest possible key to its last target.
        # Their number balances the cost of the tables against that of the keys in shared bins.
        self.bins = 4 + min(tile_width, math.isqrt(8 * filter.space.n * count))
        lowest = margin[:, 0]  # no key, and no window, reaches below minus this
        span = self.top[:, 0] + lowest
        self.scale = (self.bins - 3) / xp.where(span > 1e-300, span, 1e-300)
        first_bins = xp.astype(place.arange(0, rows) * self.bins + 1, xp.float64)
        self.offset = first_bins + lowest * self.scale
        row = place.arange(0, rows * count) // count
        self.low_bins = self._bin(self.low, row)
        size = rows * self.bins
        # A key in bin b follows the targets before passed[b] and precedes those from reached[b].
        self.reached = xp.cumulative_sum(bincount(self.low_bins, size))
        self.passed = xp.cumulative_sum(bincount(self._bin(self.high, row) + 1, size))
        self.shared = self.reached > self.passed
        self.rounds = int(xp.max(self.reached - self.passed)).bit_length()
        self.in_bin = place.full(size, 0)
        self.in_slot = place.full(rows * (count + 1), 0)

    def _bin(self, keys: Array, row: Array) -> Array:
        """Never decreases as the key grows, however it rounds."""
        xp = self.filter.place.xp
        position = keys * xp.take(self.scale, row)
        position += xp.take(self.offset, row)
        return xp.astype(position, xp.int64)

    def add(self, columns: slice, keys: Array) -> None:
        xp = self.filter.place.xp
        width = keys.shape[1]
        (positions,) = xp.nonzero(xp.reshape(keys <= self.top, (-1,)))
        values = xp.take(xp.reshape(keys, (-1,)), positions)
        bins = self._bin(values, positions // width)
        self.in_bin += bincount(bins, self.in_bin.shape[0])

        # For a key in a shared bin, find the first target that it may precede.
        (close,) = xp.nonzero(xp.take(self.shared, bins))
        positions, values, bins = (xp.take(x, close) for x in (positions, values, bins))
        stop = xp.take(self.reached, bins)
        slot = self._bisect(xp.take(self.passed, bins), stop, lambda t: self.high[t] < values)
        doubtful = (slot < stop) & (self.low[xp.minimum(slot, stop - 1)] <= values)
        self._count((slot + positions // width)[~doubtful])

        (close,) = xp.nonzero(doubtful)
        positions, slot, stop = (xp.take(x, close) for x in (positions, slot, stop))
        samples = positions % width + columns.start
        distances = self.distances[slot]  # right for the target itself, the commonest case
        others = samples != self.targets[slot]
        distances[others] = self.filter.settle(self.query, columns, keys, positions[others])

        def follows(t: Array) -> Array:
            mark = self.distances[t]
            return (mark < distances) | ((mark == distances) & (self.targets[t] <= samples))

        self._count(self._bisect(slot, stop, follows) + positions // width)

    def _count(self, slots: Array) -> None:
        """A row has one slot before each target and one after the last."""
        self.in_slot += bincount(slots, self.in_slot.shape[0])

    def _bisect(self, start: Array, stop: Array, follows: Callable[[Array], Array]) -> Array:
        """The first target in start..stop − 1 that a key does not follow, else stop."""
        xp = self.filter.place.xp
        for power in reversed(range(self.rounds)):
            probe = xp.minimum(start + (2**power - 1), stop - 1)
            start = xp.where(follows(probe), probe + 1, start)
        return start

    def ranks(self) -> Array:
        """The ranks, laid out as the targets were given."""
        xp = self.filter.place.xp
        shape = self.order.shape
        unshared = xp.where(self.shared, 0, self.in_bin)
        below = xp.cumulative_sum(xp.reshape(unshared, (shape[0], self.bins)), axis=1)
        before = xp.reshape(xp.take(xp.reshape(below, (-1,)), self.low_bins), shape)
        before += xp.cumulative_sum(xp.reshape(self.in_slot, (shape[0], -1)), axis=1)[:, :-1]
        # Self was counted like any sample at distance 0, but comes first whatever its index.
        duplicate = xp.reshape(self.distances, shape) == 0
        missed_self = duplicate & (xp.reshape(self.targets, shape) < self.query.rows[:, None])
        return unsort(before + xp.astype(missed_self, xp.int64), self.order)


def in_rank_order(indices: Array, distances: Array) -> tuple[Array, Array, Array]:
    """Sort each row by distance, then index. Returns the permutation and both sorted arrays."""
    xp = namespace(indices)
    by_index = xp.argsort(indices, axis=1, stable=False)
    by_distance = xp.argsort(xp.take_along_axis(distances, by_index, axis=1), axis=1, stable=True)
    order = xp.take_along_axis(by_index, by_distance, axis=1)
    return order, *(xp.take_along_axis(x, order, axis=1) for x in (indices, distances))
