"""The order in which a search visits the samples. A sample's id is apart from its position."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drstable_xp.backend import Array, Place, spans, unsort


@dataclass(frozen=True, eq=False)
class Tile:
    """A run of positions, the samples at them, and the quickest index for those in the data."""

    positions: slice
    samples: Array
    index: slice | Array


@dataclass(frozen=True, eq=False)
class Schedule:
    """`samples` holds the id at each position. Ties go by id, so no order changes a result."""

    samples: Array
    is_plain: bool = False

    @classmethod
    def plain(cls, place: Place, n: int) -> Schedule:
        return cls(place.arange(0, n), is_plain=True)

    def shuffled(self) -> Schedule:
        """For a search that keeps the best so far, on which sorted data would keep improving."""
        place = Place.of(self.samples)
        order = place.asarray(np.random.default_rng(0).permutation(self.visited))
        return Schedule(place.xp.take(self.samples, order))

    @property
    def visited(self) -> int:
        return self.samples.shape[0]

    @cached_property
    def _positions(self) -> Array:
        everywhere = Place.of(self.samples).arange(0, self.samples.shape[0])
        return unsort(everywhere[None, :], self.samples[None, :])[0, :]

    def positions_of(self, samples: Array) -> Array:
        return samples if self.is_plain else self._positions[samples]

    def tile(self, positions: slice) -> Tile:
        samples = self.samples[positions]
        return Tile(positions, samples, positions if self.is_plain else samples)

    def tiles(self, width: int) -> Iterator[Tile]:
        return map(self.tile, spans(self.visited, width))
