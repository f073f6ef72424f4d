"""The searches behind a neighbour graph, as jobs."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from drstable_xp.backend import Array, Place, spans
from drstable_xp.execution.jobs import Tally
from drstable_xp.execution.planning import Plan, plan_search
from drstable_xp.execution.settings import Resources
from drstable_xp.kernels.nearest import Nearest
from drstable_xp.kernels.spaces import Space


@dataclass(frozen=True)
class NeighbourJob:
    """Tallies the `samples` and `distances` of the k nearest to each of `rows`.

    With `groups`, a number for each sample, only the samples of other groups count.
    """

    space: Space
    rows: Array
    k: int
    groups: Array = None

    @property
    def place(self) -> Place:
        return self.space.place

    @property
    def n_rows(self) -> int:
        return self.rows.shape[0]

    def bind(self, resources: Resources) -> tuple[Plan, Callable[[slice], Tally]]:
        space, groups, xp = self.space, self.groups, self.place.xp
        if groups is not None:
            resources = replace(resources, accelerator="off")
        plan, (searcher,) = plan_search([space], [self.k], self.n_rows, resources)

        def outside(rows: Array) -> Array:
            query, own = searcher.filter.query(rows), xp.take(groups, rows)[:, None]
            nearest = Nearest(searcher.filter, query, self.k)
            for columns in spans(space.n, searcher.columns):
                keys = searcher.filter.keys(query, columns)
                nearest.add(columns, xp.where(own == groups[columns], math.inf, keys))
            return nearest.samples

        def work(block: slice) -> Tally:
            rows = self.rows[block]
            samples = searcher.search(rows, self.k).nearest if groups is None else outside(rows)
            distances = space.listed(rows, samples, plan.entries)
            return Tally({"samples": samples, "distances": space.reported(distances)})

        return plan, work
