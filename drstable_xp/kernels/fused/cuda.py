"""The GPU twin: lays out the data for search.cu and launches it through CuPy."""

from __future__ import annotations

import functools
from importlib import resources
from typing import Any

import numpy as np

from drstable_xp.backend import Array
from drstable_xp.kernels.filters import Rounding
from drstable_xp.kernels.fused.twin import Targets, Twin, padded
from drstable_xp.kernels.ordering import along_rows
from drstable_xp.kernels.search import Cost, Found
from drstable_xp.kernels.spaces import Space

SOURCE = resources.files(__package__) / "search.cu"
OPTIONS = ("--std=c++17", "--fmad=false")
ROWS, THREADS, STAGED_SLOTS = 16, 256, 128  # as in the source


@functools.cache
def _module() -> Any:
    import cupy

    return cupy.RawModule(code=SOURCE.read_text(encoding="utf-8"), options=OPTIONS)


class CudaSearcher(Twin):
    name = "cuda"
    threads = THREADS

    def __init__(self, space: Space, resident: bool, columns: int) -> None:
        super().__init__(space, resident, columns)
        xp = self.place.xp
        self.visits = self.shuffled()
        self.by_column = xp.zeros((space.width + 1, space.n + -space.n % 32), dtype=xp.float32)
        self.by_column[-1, space.n :] = np.inf  # the padding is out of reach
        for rows in self.space.chunks():
            self.by_column[:, rows] = self.filter.lift(self.visits[rows], tagged=False)[:, :-1].T

    @staticmethod
    def resident_bytes(space: Space) -> int:
        return space.n * (12 * space.width + 12)

    @staticmethod
    def cost(space: Space, listed: int) -> Cost:
        # Blocks of a few tenths of a second keep Ctrl-C and the progress bar prompt.
        rows = min(max(2**36 // (space.n * (1 + space.width // 100)), 2**12), 2**16)
        return Cost(0, 64 * THREADS + 200 * listed + 64 * (space.width + 2), 0, rows, 1)

    def launch(self, kernel: str, blocks: int, *arguments: Any) -> None:
        """Python ints are passed as 64-bit integers, and floats as doubles."""
        _module().get_function(kernel)((blocks,), (self.threads,), arguments)

    def ordered(self, rows: Array, samples: Array) -> tuple[Array, Array]:
        xp = self.place.xp
        by_sample = xp.argsort(samples, axis=1, stable=False)
        distances = xp.empty(samples.shape, dtype=xp.float64)
        self.launch(
            "listed_distances",
            -(-distances.size // self.threads),
            *(self.points, self.space.width, int(self.space.rooted)),
            *(xp.ascontiguousarray(rows), xp.ascontiguousarray(along_rows(samples, by_sample))),
            *(samples.shape[1], distances.size, distances),
        )
        by_distance = xp.argsort(distances, axis=1, stable=True)
        return along_rows(by_sample, by_distance), along_rows(distances, by_distance)

    def search(self, rows: Array, k: int = 0, targets: Array | None = None) -> Found:
        xp, width, count = self.place.xp, self.space.width, rows.shape[0]
        whole = self.place.arange(0, count + -count % ROWS) % count  # fill up with repeats
        rows, targets = rows[whole], None if targets is None else targets[whole]
        height = rows.shape[0]
        points, norms = self.filter.centred(rows)
        queries = xp.reshape(xp.concat([-2 * points, norms], axis=1), (-1, ROWS, width + 1))
        queries = xp.ascontiguousarray(xp.matrix_transpose(queries), dtype=xp.float32)
        rounding, largest = Rounding.of(width, 32), self.filter.largest_norm

        def window(samples: Array, squares: Array) -> tuple[Array, Array]:
            error = rounding.error(norms, largest, squares)
            return squares - error, squares + error

        def scan(listed: Targets) -> tuple[Array, Array]:
            n_targets = listed.samples.shape[1]
            n_slots = 2 ** n_targets.bit_length()
            slots = xp.zeros((height, n_slots), dtype=xp.uint32)
            nearest = xp.empty((height, k), dtype=xp.int64)
            room = (height, 2 * k + 4 * self.threads if k else 0)
            self.launch(
                "scan_staged" if n_slots <= STAGED_SLOTS else "scan_unstaged",
                height // ROWS,
                *(self.points, width, int(self.space.rooted), self.by_column, self.visits),
                *(self.space.n, self.by_column.shape[1], queries, rows, norms),
                *(rounding.factor, rounding.underflow, largest, n_targets, n_slots),
                *(xp.ascontiguousarray(x) for x in (listed.samples, listed.distances)),
                *(padded(x, n_slots, xp.float32) for x in (listed.low, listed.high)),
                *(slots, k, xp.empty(room, dtype=xp.float64), xp.empty(room, dtype=xp.int64)),
                nearest,
            )
            return nearest, slots

        found = self.found(rows, targets, window, scan)
        return Found(found.nearest[:count], None if targets is None else found.ranks[:count])
