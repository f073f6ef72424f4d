"""The order in which a search visits the samples. A sample's id is apart from its position."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drstable_xp.backend import Array, Place, spans, unsort
from drstable_xp.search.copies import Copies
from drstable_xp.threads import stop_if_abandoned


@dataclass(frozen=True, eq=False)
class Tile:
    """A run of positions, the samples at them, and the quickest index for those in the data."""

    positions: slice
    samples: Array
    index: slice | Array


@dataclass(frozen=True, eq=False)
class Schedule:
    """`samples` holds the id at each position. Ties go by id, so no order changes a result.

    cell: if not 0, each run of this many positions holds samples that lie close together.
    copies: the samples at the last positions, which are counted without a visit.
    """

    samples: Array
    is_plain: bool = False
    cell: int = 0
    copies: Copies | None = None

    @classmethod
    def plain(cls, place: Place, n: int) -> Schedule:
        return cls(place.arange(0, n), is_plain=True)

    def shuffled(self) -> Schedule:
        """For a search that keeps the best so far, on which sorted data would keep improving."""
        place, order = Place.of(self.samples), np.arange(self.samples.shape[0])
        np.random.default_rng(0).shuffle(order[: self.visited])
        samples = place.xp.take(self.samples, place.asarray(order))
        return replace(self, samples=samples, is_plain=False, cell=0)

    @property
    def visited(self) -> int:
        return self.samples.shape[0] - (self.copies.count if self.copies else 0)

    @property
    def n_cells(self) -> int:
        return -(-self.visited // self.cell) if self.cell else 0

    @cached_property
    def _positions(self) -> Array:
        return inverse(self.samples)

    def positions_of(self, samples: Array) -> Array:
        return samples if self.is_plain else self._positions[samples]

    def tile(self, positions: slice) -> Tile:
        samples = self.samples[positions]
        return Tile(positions, samples, positions if self.is_plain else samples)

    def tiles(self, width: int) -> Iterator[Tile]:
        for positions in spans(self.visited, width):
            stop_if_abandoned()
            yield self.tile(positions)

    def filled(self, positions: slice) -> Array:
        """The samples at some positions, the last visited one standing for any beyond it."""
        place = Place.of(self.samples)
        at = place.arange(positions.start, positions.stop)
        return place.xp.take(self.samples, place.xp.where(at < self.visited, at, self.visited - 1))


def inverse(permutation: Array) -> Array:
    everywhere = Place.of(permutation).arange(0, permutation.shape[0])
    return unsort(everywhere[None, :], permutation[None, :])[0, :]
