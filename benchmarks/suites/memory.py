"""T and C at k = 20 with `memory_limit="256MiB"`. The peak is the whole process's."""

from collections.abc import Iterator
from functools import partial

from benchmarks import scores
from benchmarks.rows import Row, Size, differs, mebibytes


def rows(size: Size) -> Iterator[Row]:
    n, limited = size(100_000), partial(scores.ours, memory_limit="256MiB")
    for kind in ("clustered", "noise"):
        work = partial(limited, accelerator="off")
        yield (off := Row(f"{kind} off", work, kind, n, [mebibytes(600)], repeats=1))
        work, targets = partial(limited, accelerator="numba"), [mebibytes(600), differs(off, 0)]
        yield Row(f"{kind} numba", work, kind, n, targets, repeats=1, needs="numba")
