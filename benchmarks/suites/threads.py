"""T and C at k = 20 on one thread and on two."""

from collections.abc import Iterator
from functools import partial

from benchmarks import scores
from benchmarks.rows import Row, Size, differs, faster


def rows(size: Size) -> Iterator[Row]:
    for kind in ("clustered", "noise"):
        for accelerator, n in (("off", 10_000), ("numba", 100_000)):
            name, work = f"{kind} {accelerator}", partial(scores.ours, accelerator=accelerator)
            needs = "numba" if accelerator == "numba" else None
            row = partial(Row, data=kind, n=size(n), needs=needs, repeats=1 if needs else 3)
            yield (one := row(f"{name} 1 thread", partial(work, threads=1)))
            targets = [faster(one, 1.7) if accelerator == "numba" else faster(one), differs(one, 0)]
            yield row(f"{name} 2 threads", partial(work, threads=2), targets=targets)
