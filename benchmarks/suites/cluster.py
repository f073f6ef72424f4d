"""T and C at k = 20 on single-thread Dask workers on loopback, beside local threads.

The times include sending the data, but not starting the workers.
"""

from collections.abc import Iterator
from functools import cache, partial
from multiprocessing.util import Finalize
from typing import Any

import drstable_xp as dx
from benchmarks.rows import Row, Size, Target, differs, slower
from drstable_xp.cli.flags.running import LOOPBACK


@cache
def client(workers: int) -> Any:
    from distributed import Client

    started = Client(n_workers=workers, threads_per_worker=1, **LOOPBACK)
    Finalize(None, started.close, exitpriority=100)  # a child process runs no atexit hooks
    return started


def score(X: Any, Y: Any, workers: int = 0) -> list[Any]:
    execution = dx.Execution(client=client(workers)) if workers else dx.Execution(threads=2)
    found = dx.evaluate(X, Y, k=20, execution=execution)
    return [found.trustworthiness, found.continuity, found.pointwise.mrre_false]


def rows(size: Size) -> Iterator[Row]:
    n = size(50_000)
    yield (local := Row("two threads", score, "clustered", n, needs="numba"))
    rate = Target("billion pairs a second", lambda found, _: n * n / found.seconds / 1e9)
    work = partial(score, workers=1)
    yield (one := Row("one worker", work, "clustered", n, [rate], needs="distributed"))
    targets = [slower(local, 1.25), slower(one, 0.65), differs(local, 0)]
    yield Row(
        "two workers", partial(score, workers=2), "clustered", n, targets, needs="distributed"
    )
