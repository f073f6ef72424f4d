"""Run a job that searches, with its rows in an order that keeps neighbours in one block."""

from __future__ import annotations

from dataclasses import dataclass, replace

from drstable_xp.backend import Array, Place
from drstable_xp.execution.jobs import Job, T, in_order
from drstable_xp.execution.running import run
from drstable_xp.execution.settings import Execution, Resources
from drstable_xp.search.arranging import arrange
from drstable_xp.search.schedule import Schedule, inverse
from drstable_xp.spaces.base import Space


@dataclass(frozen=True, kw_only=True)
class SearchJob:
    """The base of jobs that search some `spaces` from `rows`.

    `schedules` has those that are already made, by the number of their space.
    """

    rows: Array
    schedules: dict[int, Schedule] | None = None

    @property
    def spaces(self) -> tuple[Space, ...]:
        raise NotImplementedError

    @property
    def listed(self) -> list[int]:
        """For each space, the most neighbours and targets that a row has."""
        raise NotImplementedError

    @property
    def place(self) -> Place:
        return self.spaces[0].place

    @property
    def n_rows(self) -> int:
        return self.rows.shape[0]

    def sorts(self, resources: Resources) -> bool:
        """Whether it would sort whole rows instead, which needs no schedule."""
        return False


def run_search(job: Job[T], execution: Execution, label: str) -> T:
    """The widest space is arranged here: a cluster's workers must agree on the rows' order."""
    assert isinstance(job, SearchJob)
    xp, resources = job.place.xp, Resources.of(execution, job.place)
    if job.sorts(resources):
        return run(job, execution, label)
    widest = max(range(len(job.spaces)), key=lambda s: job.spaces[s].width)
    limits = resources.memory, resources.threads
    schedule = arrange(job.spaces[widest], job.n_rows, job.listed[widest], *limits)
    if not schedule.cell:
        return run(replace(job, schedules={widest: schedule}), execution, label)
    order = xp.argsort(schedule.positions_of(job.rows), stable=False)
    arranged = replace(job, rows=xp.take(job.rows, order), schedules={widest: schedule})
    return in_order(run(arranged, execution, label), inverse(order))
