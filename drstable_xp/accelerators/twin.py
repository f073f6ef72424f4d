"""What the twins share: their copy of the data, and the bookkeeping around targets.

A twin scans keys against each row's targets in rank order. It reports, for each row, how
many samples fall into each slot: before the first target, between two, or after the last.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from drstable_xp.backend import Array, namespace, unsort
from drstable_xp.search.filters import ProductFilter
from drstable_xp.search.ordering import along_rows
from drstable_xp.search.schedule import Schedule
from drstable_xp.search.searcher import Found, Searcher, self_first
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.features import Features
from drstable_xp.threads import for_each


@dataclass(frozen=True)
class Targets:
    """Each row's targets in rank order. A key ≤ low precedes one; a key ≥ high follows it."""

    samples: Array
    distances: Array
    low: Array
    high: Array


@dataclass(frozen=True)
class Scanned:
    """Each row's nearest samples, their distances, and the counts in its slots."""

    nearest: Array
    distances: Array
    slots: Array


class Twin(Searcher):
    filter: ProductFilter
    must_be_resident = True

    def __init__(
        self,
        space: Space,
        resident: bool,
        columns: int,
        schedule: Schedule | None = None,
        threads: int = 1,
    ) -> None:
        assert isinstance(space, Features)
        self.space, self.place = space, space.place
        self.filter = ProductFilter(space)
        schedule = schedule or Schedule.plain(space.place, space.n)
        self.schedule, self.threads = schedule if schedule.cell else schedule.shuffled(), threads
        xp = self.place.xp
        self.points = xp.empty((space.n, space.width), dtype=xp.float64)

        def fill(rows: slice) -> None:
            self.points[rows, :] = space.points(rows)

        for_each(fill, space.chunks(), threads, own_cores=False)

    def ordered(self, rows: Array, samples: Array) -> tuple[Array, Array]:
        """The permutation that puts each row's samples in rank order, and their distances."""
        raise NotImplementedError

    def found(
        self,
        rows: Array,
        targets: Array | None,
        window: Callable[[Array, Array], tuple[Array, Array]],
        scan: Callable[[Targets], Scanned],
    ) -> Found:
        """Order the targets, give each its window of keys, scan, and turn slots into ranks."""
        xp = self.place.xp
        given = self.place.full((rows.shape[0], 0), 0) if targets is None else targets
        order, samples, distances = given, given, xp.astype(given, xp.float64)
        if targets is not None:
            order, distances = self.ordered(rows, given)
            samples = along_rows(given, order)
        low, high = window(samples, distances * distances if self.space.rooted else distances)
        scanned = scan(Targets(samples, distances, low, high))
        tied = scanned.distances[:, 1:] == scanned.distances[:, :-1]
        if targets is None:
            return Found(scanned.nearest, tied, scanned.distances)
        before = xp.cumulative_sum(scanned.slots[:, : order.shape[1]], axis=1, dtype=xp.int64)
        ranks = self_first(before, self.schedule, self.space, rows, samples, distances)
        return Found(scanned.nearest, tied, scanned.distances, unsort(ranks, order))


def padded(values: Array, width: int, dtype: object, filler: float = np.inf) -> Array:
    """Each row filled up to `width`."""
    result = namespace(values).full((values.shape[0], width), filler, dtype=dtype)
    result[:, : values.shape[1]] = values
    return result
