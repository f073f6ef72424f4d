"""The CPU twin: a k-d tree for few dimensions, and else a float32 product in cached tiles."""

from __future__ import annotations

import functools
import threading
from typing import Any

import numpy as np

from drstable_xp.accelerators.numba.ordering import order_listed
from drstable_xp.accelerators.numba.product import TILE_COLUMNS, TILE_ROWS, scan_product
from drstable_xp.accelerators.numba.records import FAR, WORD, Block, Bound, Points, Windows
from drstable_xp.accelerators.numba.tree import build_tree, scan_tree
from drstable_xp.accelerators.numba.whole_rows import order_rows
from drstable_xp.accelerators.twin import Scanned, Targets, Twin, padded
from drstable_xp.backend import Array
from drstable_xp.search.filters import Rounding
from drstable_xp.search.schedule import Schedule
from drstable_xp.search.searcher import Cost, Found
from drstable_xp.spaces.base import Space

WIDEST_FOR_TREE = 4
# A tree's keys are the reference's sums of squares: only its root can merge two of them.
TREE_BOUND = Bound(2.0**-49, 1e-300, FAR)


class NumbaSearcher(Twin):
    def __init__(
        self, space: Space, resident: bool, columns: int, schedule: Schedule | None = None
    ) -> None:
        super().__init__(space, resident, columns, schedule)
        self.reference = Points(self.points, self.space.rooted)
        self.tree = build_tree(self.points) if space.width <= WIDEST_FOR_TREE else None
        if self.tree is None:
            self.visits = np.concatenate(
                [self.schedule.samples, np.zeros(-space.n % WORD, np.int64)]
            )
            self.lifted = self._lifted(self.visits, np.float32, tagged=False)
        self.whole: np.ndarray | None = None  # made by the first call of `order`
        self.lock = threading.Lock()

    @staticmethod
    def resident_bytes(space: Space) -> int:
        return space.n * (20 * (space.width + 2) + 16)

    @staticmethod
    def cost(space: Space, listed: int) -> Cost:
        tile = 8 * TILE_COLUMNS + 100 * (listed + WORD)  # taken by each of the first TILE_ROWS rows
        rows = min(max(2**28 // (space.n * (1 + space.width // 200)), TILE_ROWS), 1024)
        return Cost(0, tile + 120 * listed + 48 * (space.width + 2), 0, rows, 1)

    def _lifted(self, samples: np.ndarray, dtype: type, tagged: bool) -> np.ndarray:
        """[y, |y|², 1] in the order given. Any entries past the samples are out of reach."""
        lifted: np.ndarray = np.zeros((samples.size, self.space.width + 2), dtype)
        lifted[self.space.n :, -2] = np.inf
        for rows in self.space.chunks():
            lifted[rows] = self.filter.lift(samples[rows], tagged)
        return lifted

    def ordered(self, rows: Array, samples: Array) -> tuple[Array, Array]:
        return order_listed(self.reference, rows, np.array(samples, order="C"))

    def search(self, rows: Array, k: int = 0, targets: Array | None = None) -> Found:
        rows = np.array(rows)  # contiguous and writable, the one type that the loops compile for
        if self.tree is not None:
            scan = functools.partial(
                self._scan, rows, k, np.float64, np.zeros(rows.size), TREE_BOUND
            )
            tree = functools.partial(scan_tree, self.tree)
            return self.found(rows, targets, _tree_window, functools.partial(scan, tree))

        lifted, query = self.lifted, self.filter.query(rows)
        rounding = Rounding.of(self.space.width, 8 * lifted.itemsize)
        step = self.filter.index_step if lifted.dtype == np.float64 else 0.0
        bound = Bound(
            0.0 if step else rounding.factor, rounding.underflow, self.filter.largest_norm
        )

        def window(samples: Array, squares: Array) -> tuple[Array, Array]:
            if step:  # exact keys, each tagged with its sample
                grid = step * 2.0 ** self.space.n.bit_length()
                keys = np.rint(squares / grid) * grid + samples * step
                return keys - step / 2, keys + step / 2
            error = rounding.error(query.norms, self.filter.largest_norm, squares)
            return squares - error, squares + error

        def product(block: Block) -> None:
            doubts = scan_product(query.lifted.astype(lifted.dtype), lifted, self.visits, block)
            expected = rows.size * (k + (0 if targets is None else targets.shape[1]))
            if 100 * (doubts - expected) > rows.size * self.space.n:
                self._use_float64()

        scan = functools.partial(self._scan, rows, k, lifted.dtype, query.norms.ravel(), bound)
        return self.found(rows, targets, window, functools.partial(scan, product))

    def order(self, rows: Array) -> Array:
        with self.lock:
            if self.whole is None:
                self.whole = self._lifted(np.arange(self.space.n), np.float64, tagged=False)
        rows = np.array(rows)
        query, rounding = self.filter.query(rows), Rounding.of(self.space.width, 64)
        bound = Bound(rounding.factor, rounding.underflow, self.filter.largest_norm)
        given = self.reference, rows, query.norms.ravel(), bound
        return order_rows(query.lifted @ self.whole.T, *given)

    def _use_float64(self) -> None:
        """From one key in a hundred in doubt, float64 keys cost less than the settling."""
        with self.lock:
            if self.lifted.dtype == np.float32:
                self.lifted = self._lifted(self.visits, np.float64, tagged=True)

    def _scan(
        self,
        rows: Array,
        k: int,
        dtype: Any,
        norms: Array,
        bound: Bound,
        loop: Any,
        targets: Targets,
    ) -> Scanned:
        count = targets.samples.shape[1]
        # The loops need both ends of the windows in order; rounding can upset that by one place.
        low = np.minimum.accumulate(targets.low[:, ::-1], axis=1)[:, ::-1]
        width = (count + 32) // WORD * WORD + WORD  # 32 windows can be read from any target on
        low, high = (padded(x, width, dtype) for x in (low, targets.high))
        tops = padded(high[:, 31:count:32], -(-(count // 32) // 32) * 32, dtype)
        slots = np.zeros((rows.size, count + 1), np.int64)
        nearest = np.zeros((rows.size, k), np.int64), np.zeros((rows.size, k))
        listed = np.ascontiguousarray(targets.samples), np.ascontiguousarray(targets.distances)
        windows = Windows(low, high, tops, slots)
        loop(Block(self.reference, bound, rows, norms, *listed, windows, *nearest))
        return Scanned(*nearest, slots)


def _tree_window(samples: Array, squares: Array) -> tuple[Array, Array]:
    error = squares * TREE_BOUND.factor + TREE_BOUND.underflow
    return squares - error, squares + error
