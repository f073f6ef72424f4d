"""Ranks and nearest samples from hits: the keys that lie within their row's limit.

Each row's keys lie on a grid of its own. A histogram counts the hits in bins where nothing is to be
decided. Each of the rest becomes one integer that holds its row, its key and its sample's position,
so that one flat sort puts every row's hits in order, with no padding and no loop.
"""

from __future__ import annotations

from dataclasses import dataclass

from drstable_xp.backend import Array, Place, bincount
from drstable_xp.search.filters import either_end
from drstable_xp.search.schedule import Schedule
from drstable_xp.spaces.base import Space

MOST_KEY_BITS = 30
BINS_PER_TARGET = 12


class TooManyDoubtsError(Exception):
    """These keys are too coarse for the data: settling them would cost more than finer ones."""


@dataclass(frozen=True)
class Packing:
    """From the top: the row's number in its block, `key_bits`, and `position_bits`."""

    key_bits: int
    position_bits: int

    @classmethod
    def of(cls, rows: int, positions: int) -> Packing:
        bits = positions.bit_length()
        return cls(min(62 - rows.bit_length() - bits, MOST_KEY_BITS), bits)

    @property
    def row_shift(self) -> int:
        return self.key_bits + self.position_bits


class Hits:
    """Takes a block's hits in any order and any number of parts.

    allowance: how many reference distances the doubts may cost; entries: how many at a time.
    """

    def __init__(
        self, space: Space, schedule: Schedule, rows: Array, allowance: int, entries: int
    ) -> None:
        self.space, self.schedule, self.rows, self.place = space, schedule, rows, space.place
        self.allowance, self.entries = allowance, entries
        self.packing = Packing.of(rows.shape[0], schedule.n_cells * schedule.cell)
        self.row_starts = self.place.arange(0, rows.shape[0] + 1) << self.packing.row_shift
        self.k, self.targets, self.n_waiting, self.n_unsorted = 0, None, 0, 0
        self.waiting: list[Array] = []
        self.waiting_bins: list[Array] = []

    def keep_nearest(self, k: int, limits: Array, margins: Array) -> None:
        """On the grid: a bound on each row's k-th key, and how far apart keys are in order."""
        self.k, self.limits = k, limits
        self.margins = (margins + 1) << self.packing.position_bits
        self.candidates = self.place.full(0, 0)

    def count_before(self, targets: Array, distances: Array, low: Array, high: Array) -> None:
        """A key below `low` precedes its target, and one above `high` follows it.

        It comes after any `keep_nearest`.
        """
        xp, packing, (rows, count) = self.place.xp, self.packing, targets.shape
        self.targets, self.distances = xp.reshape(targets, (-1,)), xp.reshape(distances, (-1,))
        starts = self.row_starts[:-1][:, None]
        self.edges = [
            xp.reshape(starts + (x << packing.position_bits), (-1,)) for x in (low, high + 1)
        ]
        self.before = self.place.full(targets.shape, 0)

        self.bin_bits = min((BINS_PER_TARGET * count).bit_length(), packing.key_bits)
        self.shift, size = packing.key_bits - self.bin_bits, rows << self.bin_bits
        first = (self.place.arange(0, rows) << self.bin_bits)[:, None]
        self.own_bins = first + (low >> self.shift)
        if self.k:
            low = xp.concat([low, xp.zeros_like(self.limits)], axis=1)
            high = xp.concat([high, self.limits], axis=1)
        opened, closed = (
            bincount(xp.reshape(first + (x >> self.shift) + past, (-1,)), size + 1)
            for x, past in ((low, 0), (high, 1))
        )
        self.is_sorted = xp.cumulative_sum(opened - closed)[:size] > 0
        self.binned = self.place.full(size, 0)

    def add(self, keys: Array, rows: Array, starts: Array) -> None:
        """Each line of `keys` runs from one of `rows` to the positions from one of `starts` on."""
        xp, packing, width = self.place.xp, self.packing, keys.shape[1]
        keys = xp.reshape(keys, (-1,))
        (at,) = xp.nonzero(keys < 2.0**packing.key_bits)
        found, line_bits = xp.astype(keys[at], xp.int64), width.bit_length() - 1
        self.n_waiting += at.shape[0]
        if self.targets is not None:
            bins = found >> self.shift
            bins += (rows << self.bin_bits)[at >> line_bits]
            self.waiting_bins.append(bins)
            (kept,) = xp.nonzero(self.is_sorted[bins])
            found, at = found[kept], at[kept]
        found <<= packing.position_bits
        found += ((rows << packing.row_shift) + starts)[at >> line_bits]
        found += at & width - 1
        self.waiting.append(found)
        self.n_unsorted += found.shape[0]
        if self.n_waiting > self.entries:
            self._bin()
        if self.n_unsorted > self.entries // 2:
            self._sort()

    def finish(self) -> None:
        """After the last `add`. Then `before` holds the samples that precede each target."""
        self._bin()
        self._sort()
        if self.targets is not None:
            xp = self.place.xp
            apart = xp.reshape(xp.where(self.is_sorted, 0, self.binned), (self.rows.shape[0], -1))
            self.before += xp.reshape(xp.cumulative_sum(apart, axis=1), (-1,))[self.own_bins]

    def _bin(self) -> None:
        if self.waiting_bins:
            self.binned += bincount(self.place.xp.concat(self.waiting_bins), self.binned.shape[0])
        self.waiting_bins, self.n_waiting = [], 0

    def _sort(self) -> None:
        xp = self.place.xp
        if not self.n_unsorted:
            return
        hits = xp.sort(xp.concat(self.waiting), stable=False)
        self.waiting, self.n_unsorted = [], 0
        bounds = xp.searchsorted(hits, self.row_starts)
        if self.targets is not None:
            self._count(hits, bounds)
        if self.k:
            kept = self._leading(hits, bounds)
            if self.candidates.shape[0]:
                kept = xp.sort(xp.concat([self.candidates, kept]), stable=False)
                kept = self._leading(kept, xp.searchsorted(kept, self.row_starts))
            self.candidates = kept

    def _samples(self, hits: Array) -> Array:
        return self.place.xp.take(self.schedule.samples, hits & 2**self.packing.position_bits - 1)

    def _distances(self, hits: Array, samples: Array) -> Array:
        self.allowance -= hits.shape[0]
        if self.allowance < 0:
            raise TooManyDoubtsError
        own = self.place.xp.take(self.rows, hits >> self.packing.row_shift)
        return self.space.pairs(own, samples, self.entries)

    def _count(self, hits: Array, bounds: Array) -> None:
        xp, shape = self.place.xp, self.before.shape
        first, stop = (xp.searchsorted(hits, edge) for edge in self.edges)
        self.before += xp.reshape(first, shape) - bounds[:-1][:, None]
        windows, at = _runs(first, stop, first.shape[0] + self.entries)
        inside = xp.take(hits, at)
        samples, targets = self._samples(inside), xp.take(self.targets, windows)
        (others,) = xp.nonzero(samples != targets)
        windows, inside, samples, targets = (
            xp.take(x, others) for x in (windows, inside, samples, targets)
        )
        distances, bars = self._distances(inside, samples), xp.take(self.distances, windows)
        ahead = (distances < bars) | ((distances == bars) & (samples < targets))
        self.before += xp.reshape(bincount(windows[ahead], first.shape[0]), shape)

    def _leading(self, hits: Array, bounds: Array) -> Array:
        """Each row's first k + 1, since one may be itself, and those too close to tell apart."""
        xp, first, stop = self.place.xp, bounds[:-1], bounds[1:]
        is_full = first + self.k < stop
        last = xp.take(hits, xp.where(is_full, first + self.k, 0))
        stop = xp.where(is_full, xp.minimum(xp.searchsorted(hits, last + self.margins), stop), stop)
        return xp.take(hits, _runs(first, stop, first.shape[0] * (self.k + 1) + self.entries)[1])

    def nearest(self) -> tuple[Array, Array]:
        """Each row's k nearest in order, and whether each is as far as the next."""
        xp, hits = self.place.xp, self.candidates
        hits = hits[self._samples(hits) != xp.take(self.rows, hits >> self.packing.row_shift)]
        samples, rows = self._samples(hits), hits >> self.packing.row_shift
        close = (rows[1:] == rows[:-1]) & (xp.diff(hits) < xp.take(self.margins, rows[1:]))
        if xp.any(close):
            doubtful = either_end(close)
            unsure, owners = samples[doubtful], rows[doubtful]
            distances = self._distances(hits[doubtful], unsure)
            order = xp.argsort(unsure, stable=False)
            for key in (distances, owners):
                order = xp.take(order, xp.argsort(xp.take(key, order), stable=True))
            samples[doubtful] = xp.take(unsure, order)
            known = self.place.full(hits.shape[0], 0.0)
            known[doubtful] = xp.take(distances, order)
            close &= known[1:] == known[:-1]
        at = xp.searchsorted(hits, self.row_starts[:-1])[:, None] + self.place.arange(0, self.k)
        return samples[at], close[at[:, :-1]]


def _runs(first: Array, stop: Array, most: int) -> tuple[Array, Array]:
    """The integers of each range first..stop − 1, after the number of the range that each is in."""
    place = Place.of(first)
    xp = place.xp
    ends = xp.cumulative_sum(stop - first)
    if (total := int(ends[-1])) > most:
        raise TooManyDoubtsError
    owners = xp.cumulative_sum(bincount(ends, total + 1))[:total]
    return owners, place.arange(0, total) + xp.take(stop - ends, owners)
