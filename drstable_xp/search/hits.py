"""Ranks and nearest samples from hits: the keys that lie within their row's limit.

A hit is one integer that holds its row, its key on a grid of the row's own, and its sample's
position. One flat sort then puts every row's hits in order, with no padding and no loop.
"""

from __future__ import annotations

from dataclasses import dataclass

from drstable_xp.backend import Array, Place, bincount
from drstable_xp.search.filters import either_end
from drstable_xp.search.schedule import Schedule
from drstable_xp.spaces.base import Space

MOST_KEY_BITS = 30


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
        self.k, self.targets = 0, None

    def keep_nearest(self, k: int, margins: Array) -> None:
        """Keys of a row that differ by more than its margin, in grid steps, are in order."""
        self.k, self.margins = k, (margins + 1) << self.packing.position_bits
        self.candidates = self.place.full(0, 0)

    def count_before(self, targets: Array, distances: Array, low: Array, high: Array) -> None:
        """A key below `low` precedes its target, and one above `high` follows it."""
        xp, shift = self.place.xp, self.packing.position_bits
        self.targets, self.distances = xp.reshape(targets, (-1,)), xp.reshape(distances, (-1,))
        starts = self.row_starts[:-1][:, None]
        self.edges = [xp.reshape(starts + (x << shift), (-1,)) for x in (low, high + 1)]
        self.before = self.place.full(targets.shape, 0)

    def add(self, hits: Array) -> None:
        xp = self.place.xp
        if not hits.shape[0]:
            return
        hits = xp.sort(hits, stable=False)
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
