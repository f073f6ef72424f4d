"""Rows that occur very many times. They all tie, so they are counted together, not one by one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from drstable_xp.backend import Array, spans, to_host
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.features import Features

PROBES = 1024
FEWEST_SIGHTINGS = 4
MOST_KINDS = 64


@dataclass(frozen=True, eq=False)
class Copies:
    """For each kind of row, the ids of all but its first few, rising.

    Those few come before them from any row, so a copy is never among the k nearest.
    """

    kinds: tuple[Array, ...]

    @property
    def count(self) -> int:
        return sum(ids.shape[0] for ids in self.kinds)

    def ahead(self, space: Space, rows: Array, targets: Array, distances: Array) -> Array:
        """How many copies precede each of the rows' targets, which lie at `distances`."""
        xp, total = space.place.xp, 0
        to_kinds = space.tile(rows, xp.concat([ids[:1] for ids in self.kinds]))
        for kind, ids in enumerate(self.kinds):
            to_kind = to_kinds[:, kind : kind + 1]
            earlier = xp.reshape(xp.searchsorted(ids, xp.reshape(targets, (-1,))), targets.shape)
            tied = xp.where(to_kind == distances, earlier, 0)
            total = total + xp.where(to_kind < distances, ids.shape[0], tied)
        return total


def find_copies(space: Features, spared: int) -> Copies | None:
    """`spared` rows of each kind are left to the search. Rare kinds cost it little, and stay."""
    place = space.place
    xp, generator = place.xp, np.random.default_rng(0)
    weights = place.asarray(generator.normal(size=space.width))

    def marks(samples: Array) -> Array:
        parts = spans(samples.shape[0], place.chunk // space.width)
        return xp.concat([xp.sum(space.points(samples[at]) * weights, axis=1) for at in parts])

    probes = generator.choice(space.n, min(PROBES, space.n), replace=False)
    values, sightings = np.unique(to_host(marks(place.asarray(probes))), return_counts=True)
    least = max(FEWEST_SIGHTINGS, 2 * spared * probes.size / space.n)
    commonest = np.argsort(-sightings)[: min(MOST_KINDS, np.count_nonzero(sightings >= least))]
    if not commonest.size:
        return None
    every, kinds = marks(place.arange(0, space.n)), []
    for value in values[commonest]:
        (ids,) = xp.nonzero(every == float(value))
        if ids.shape[0] > spared:  # equal marks are only a hint
            model, parts = space.points(ids[:1]), spans(ids.shape[0], place.chunk // space.width)
            ids = ids[xp.concat([xp.all(space.points(ids[at]) == model, axis=1) for at in parts])]
        kinds += [ids[spared:]] if ids.shape[0] > spared else []
    return Copies(tuple(kinds)) if kinds else None
