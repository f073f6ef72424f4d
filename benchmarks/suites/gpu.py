"""T and C at k = 20 on a GPU, 50 → 2 dimensions. The time limits are set for an H100.

The data is on the device before the clock starts. Peak memory is the library's pool there.
"""

from collections.abc import Iterator
from functools import partial

from benchmarks import floor, scores
from benchmarks.rows import Row, Size, differs, faster, seconds, slower

GPU = "cuda:0"


def torch_peak() -> int:
    import torch

    return torch.cuda.max_memory_reserved()


def unknown_peak() -> None:
    return None


def rows(size: Size) -> Iterator[Row]:
    twin, off = (partial(scores.ours, accelerator=name) for name in ("cuda", "off"))
    for label, n, limit in (("100k", 100_000, 0.3), ("1M", 1_000_000, 10)):
        is_large = label == "1M"
        yield (product := floor.row(f"{label} floor", size(n), GPU))
        for kind in ("clustered", "noise"):
            name, row = f"{label} {kind}", partial(Row, data=kind, n=size(n), device=GPU, repeats=1)
            yield (cpu := row(f"{name} cpu", scores.ours, device="cpu", long=is_large))
            targets = [seconds(limit), slower(product), faster(cpu), differs(cpu, 0)]
            if is_large:
                yield row(f"{name} cuda", twin, targets=targets)
                continue
            peers = [
                row(f"{name} torch", scores.torch_sort, needs="torch", peak=torch_peak),
                row(f"{name} cuml", scores.cuml, needs="cuml", peak=unknown_peak),
            ]
            yield from peers
            targets += [*map(faster, peers), *map(differs, peers)]
            yield row(f"{name} cuda", twin, targets=targets, repeats=5)
            yield row(f"{name} off", off, targets=[*map(faster, peers), differs(cpu, 0)])
