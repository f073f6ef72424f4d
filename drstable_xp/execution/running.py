"""Run a job's blocks, in this process or on a cluster, with a progress bar."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

from drstable_xp.backend import spans
from drstable_xp.execution.allocator import keep_temporaries
from drstable_xp.execution.jobs import Job, Tally, combine
from drstable_xp.execution.recovery import Halving
from drstable_xp.execution.settings import Execution, Resources
from drstable_xp.execution.threads import in_threads

QUIET_SECONDS = 2.0


def run(job: Job, execution: Execution, label: str, unit: str = "rows") -> Tally:
    with progress_bar(execution, label, job.n_rows, unit) as bar:
        if execution.client is None:
            return _run_here(job, Resources.of(execution, job.place), bar.update)
        from drstable_xp.execution.cluster import run_on_cluster

        return run_on_cluster(job, execution, bar.update)


def _run_here(job: Job, resources: Resources, advance: Callable[[int], Any]) -> Tally:
    plan, work = job.bind(resources)
    blocks = list(spans(job.n_rows, plan.rows))
    if job.place.is_numpy and resources.memory >= 2**26:
        keep_temporaries()
    own_cores = job.place.is_numpy and len(blocks) > 1
    with closing(in_threads(Halving(work, plan.rows), blocks, plan.threads, own_cores)) as tallies:

        def counted() -> Iterator[Tally]:
            for block, tally in zip(blocks, tallies, strict=True):
                advance(block.stop - block.start)
                yield tally

        return replace(combine(counted()), accelerator=plan.accelerator)


def progress_bar(execution: Execution, label: str, total: int | None, unit: str = "rows") -> Any:
    from tqdm import tqdm

    notebook = "ipykernel" in sys.modules
    watched = notebook or (sys.stderr is not None and sys.stderr.isatty())
    asked = execution.progress
    return tqdm(
        total=total,
        desc=label,
        unit=f" {unit}",
        disable=not (watched if asked is None else asked),
        delay=0 if asked else QUIET_SECONDS,
        leave=False,
    )
