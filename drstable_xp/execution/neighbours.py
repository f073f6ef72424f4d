"""The exact neighbour search under an `Execution`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from drstable_xp.backend import Array
from drstable_xp.execution.jobs import Tally
from drstable_xp.execution.planning import Plan, plan_search
from drstable_xp.execution.running import run
from drstable_xp.execution.searching import SearchJob, run_search
from drstable_xp.execution.settings import Execution, Resources
from drstable_xp.search.schedule import Schedule
from drstable_xp.spaces.base import Space


@dataclass(frozen=True)
class Nearby(Tally):
    """Each row's k nearest samples in order, and their reported distances."""

    samples: Array
    distances: Array


def neighbours(
    space: Space, rows: Array, k: int, execution: Execution, groups: Array = None
) -> Nearby:
    """With `groups`, a number for each sample, only the samples of other groups count."""
    if groups is None:
        return run_search(NeighbourJob(space, k, rows=rows), execution, "neighbours")
    plain = {0: Schedule.plain(space.place, space.n)}
    return run(NeighbourJob(space, k, groups, rows=rows, schedules=plain), execution, "neighbours")


@dataclass(frozen=True)
class NeighbourJob(SearchJob):
    space: Space
    k: int
    groups: Array = None

    @property
    def spaces(self) -> tuple[Space, ...]:
        return (self.space,)

    @property
    def listed(self) -> list[int]:
        return [self.k]

    def bind(self, resources: Resources) -> tuple[Plan, Callable[[slice], Nearby]]:
        if self.groups is not None:
            resources = replace(resources, accelerator="off")
        plan, (searcher,) = plan_search(
            self.spaces, self.listed, self.n_rows, resources, schedules=self.schedules
        )

        def work(block: slice) -> Nearby:
            rows = self.rows[block]
            if self.groups is None:
                found = searcher.search(rows, self.k)
                samples, distances = found.nearest, found.distances
            else:
                samples, distances = searcher.nearest_outside(rows, self.k, self.groups), None
            if distances is None:
                distances = searcher.filter.space.listed(rows, samples, plan.entries)
            return Nearby(samples, self.space.reported(distances))

        return plan, work
