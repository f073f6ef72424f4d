"""The ranks of given samples from each row of a block, counted one tile at a time.

A rank is the number of samples that come first. Three steps count them, each dearer than the
last and each taking only the rows that the last left in doubt:

1. Keys are cut down to 32 bits and sorted. A GPU, where sorting is slow, skips this.
2. A histogram counts the keys that lie well apart from every target, and the rest are sorted.
3. A row with a key inside a target's margin is put in exact order.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from drstable_xp.backend import Array, Place, bincount, namespace, unsort
from drstable_xp.search.filters import Filter, Query
from drstable_xp.search.ordering import along_rows, candidates, rank_order, with_rows
from drstable_xp.search.schedule import Schedule, Tile

# With fewer samples than this for each target, a CPU sorts a row faster than it bins it.
SAMPLES_PER_TARGET = 16


@dataclass(frozen=True)
class Windows:
    """Each row's targets and their keys. A key below `low` is ahead, one above `high` behind."""

    rows: Array
    targets: Array
    positions: Array
    keys: Array
    low: Array
    high: Array

    def only(self, chosen: Array) -> Windows:
        return Windows(*(values[chosen] for values in vars(self).values()))

    def in_tile(self, tile: Tile) -> Array:
        return (self.positions >= tile.positions.start) & (self.positions < tile.positions.stop)

    def extent(self) -> tuple[Array, Array]:
        """For each row, a value that no key is below, and how far above it the windows end."""
        xp = namespace(self.keys)
        bottom = -xp.max(self.high - self.low, axis=1, keepdims=True)
        span = xp.max(self.high, axis=1, keepdims=True) - bottom
        return bottom, xp.where(span > 1e-290, span, 1e-290)


class RankCounter:
    def __init__(
        self, filter: Filter, query: Query, targets: Array, schedule: Schedule, tile_width: int
    ) -> None:
        self.positions = schedule.positions_of(targets)
        self.filter, self.query, self.targets = filter, query, targets
        self.entries = targets.shape[0] * tile_width
        self.before = filter.place.full(targets.shape, 0)

    def add(self, tile: Tile, keys: Array) -> None:
        """Count a tile. They come in order."""
        if tile.positions.start == 0:
            if tile.positions.stop == self.filter.space.n:
                centres = along_rows(keys, self.positions)
            else:
                centres = self.filter.keys_at(self.query, self.targets, self.entries)
            margin = self.filter.margin(self.query, centres)
            low, high = centres - margin, centres + margin
            self.windows = Windows(
                self.query.rows, self.targets, self.positions, centres, low, high
            )
        count = self._count_finely if self.filter.place.is_gpu else self._count_coarsely
        self.before += count(self.windows, tile, keys)

    def _count_coarsely(self, windows: Windows, tile: Tile, keys: Array) -> Array:
        xp = self.filter.place.xp
        ceiling = self.filter.ceiling(self.query)
        # Integers have more digits, unless far samples leave few of them for the windows.
        is_even = ceiling is not None and xp.all(ceiling < 64 * windows.extent()[1])
        scale = 2**30 / xp.maximum(ceiling, windows.extent()[1]) if is_even else None

        def cut(values: Array) -> Array:
            """Never decreases as the key grows, however it rounds."""
            if scale is not None:
                return xp.astype(values * scale, xp.int32)
            with np.errstate(over="ignore"):
                return xp.astype(values, xp.float32)

        own = windows.in_tile(tile)
        before, doubtful = count_sorted(cut(keys), cut(windows.low), cut(windows.high), own)
        if not xp.any(doubtful):
            return before
        finer = self._count_finely(windows.only(doubtful), tile, keys[doubtful])
        return with_rows(before, doubtful, finer)

    def _count_finely(self, windows: Windows, tile: Tile, keys: Array) -> Array:
        place = self.filter.place
        xp = place.xp
        if place.is_gpu or keys.shape[1] > SAMPLES_PER_TARGET * windows.targets.shape[1]:
            apart, near = _count_binned(windows, keys)
            samples, keys = candidates(keys, near, tile)
        else:
            apart = 0
            samples = xp.broadcast_to(tile.samples, keys.shape)
        before, doubtful = count_sorted(keys, windows.low, windows.high, windows.in_tile(tile))
        if xp.any(doubtful):
            exact = self._count_exactly(windows.only(doubtful), samples[doubtful], keys[doubtful])
            before = with_rows(before, doubtful, exact)
        return before + apart

    def _count_exactly(self, windows: Windows, samples: Array, keys: Array) -> Array:
        """Order each row's targets in among its samples, and count the samples ahead."""
        xp = self.filter.place.xp
        count = windows.targets.shape[1]
        samples = xp.concat([windows.targets, samples], axis=1)
        keys = xp.concat([windows.keys, keys], axis=1)
        order = rank_order(self.filter, self.filter.query(windows.rows), samples, keys)
        # A target, its repeats and its own entry tie. Each takes the count at the first of them.
        samples, counted = along_rows(samples, order), xp.astype(order >= count, xp.int64)
        ahead = xp.cumulative_sum(counted, axis=1) - counted
        changed = xp.astype(samples[:, 1:] != samples[:, :-1], xp.int64)
        runs = xp.cumulative_sum(changed, axis=1, include_initial=True)
        return along_rows(ahead, count_below(runs, unsort(runs, order)[:, :count]))

    def ranks(self) -> Array:
        xp, ranks = self.filter.place.xp, self.before
        # Self was counted like any sample at distance 0, but comes first whatever its index.
        own = xp.broadcast_to(self.query.rows[:, None], ranks.shape)
        own_key = self.filter.keys_at(self.query, self.query.rows[:, None], self.entries)
        suspect = (self.targets < own) & (self.windows.low <= own_key)
        if xp.any(suspect):
            distances = self.filter.space.pairs(own[suspect], self.targets[suspect], self.entries)
            ranks[suspect] += xp.astype(distances == 0, xp.int64)
        return ranks


def count_sorted(keys: Array, low: Array, high: Array, own: Array) -> tuple[Array, Array]:
    """The keys below each window, and the rows where a window holds more than its `own` key."""
    xp = namespace(keys)
    ordered = xp.sort(keys, axis=1, stable=False)
    before = count_below(ordered, low)
    following = before + xp.astype(own, xp.int64)
    exists = following < keys.shape[1]
    crowded = exists & (along_rows(ordered, xp.where(exists, following, 0)) <= high)
    return before, xp.any(crowded, axis=1)


def _count_binned(windows: Windows, keys: Array) -> tuple[Array, Array]:
    """The keys ahead of each window in bins that no window touches, and the flat positions of
    the keys in the other bins. Each row has its own run of bins in one flat table.
    """
    place = Place.of(keys)
    xp, (rows, width) = place.xp, keys.shape
    # The number of bins balances the cost of the tables against that of shared bins.
    bins = min(width, math.isqrt(8 * width * windows.targets.shape[1])) + 4
    bottom, span = windows.extent()
    scale = (bins - 4) / span
    first = xp.astype(place.arange(0, rows) * bins, xp.float64)[:, None]
    offset = first + 1 - bottom * scale

    def position(values: Array) -> Array:
        """Never decreases as the key grows, however it rounds."""
        with np.errstate(over="ignore"):  # only far beyond the last bin
            scaled = values * scale
        scaled += offset
        return scaled

    low, high = (xp.astype(position(edge), xp.int64) for edge in (windows.low, windows.high))
    opened = bincount(xp.reshape(low, (-1,)), rows * bins)
    shared = xp.cumulative_sum(opened - bincount(xp.reshape(high + 1, (-1,)), rows * bins)) > 0

    within = xp.reshape(keys <= xp.max(windows.high, axis=1, keepdims=True), (-1,))
    if 2 * int(xp.count_nonzero(within)) > within.shape[0]:
        kept, binned = None, xp.reshape(xp.minimum(position(keys), first + (bins - 1)), (-1,))
    else:
        (kept,) = xp.nonzero(within)
        binned = xp.take(xp.reshape(position(keys), (-1,)), kept)
    binned = xp.astype(binned, xp.int64)
    counts = xp.reshape(xp.where(shared, 0, bincount(binned, rows * bins)), (rows, bins))
    apart = xp.reshape(xp.cumulative_sum(counts, axis=1), (-1,))[low]
    (near,) = xp.nonzero(xp.take(shared, binned))
    return apart, near if kept is None else xp.take(kept, near)


def count_below(ordered: Array, values: Array) -> Array:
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
