"""Linear centred kernel alignment: ‖XᵀY‖² / (‖XᵀX‖·‖YᵀY‖), on centred columns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from drstable_xp.errors import Message, Phrase
from drstable_xp.execution.running import progress_bar
from drstable_xp.execution.settings import Execution, Resources
from drstable_xp.runtime.arrays import Array, dense_rows, spans, sparse_on_host, to_host
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.kinds.bits import PackedBits

SMALLEST_BLOCK, LARGEST_BLOCK = 2**8, 2**22  # values
BYTES_PER_VALUE = 64  # of a block, with its copies and its products
BYTES_PER_STORED = 96  # of sparse rows, whose copies are scaled, shifted and transposed
WITHOUT_CKA = Phrase("cka=False", "--no-cka")


def linear_cka(
    original: Space, others: Sequence[Space], execution: Execution
) -> list[float | None]:
    """With each of the others. None for distances, and 0 where every row is the same."""
    if original.metric.name == "precomputed":
        return [None] * len(others)
    resources = Resources.of(execution, original.device)
    held = BYTES_PER_STORED * max(x.data.nnz if x.is_sparse else 0 for x in (original, *others))
    resources.demand(held, "The CKA of sparse rows", Message(", or pass ", WITHOUT_CKA))
    block = max(min((resources.memory - held) // BYTES_PER_VALUE, LARGEST_BLOCK), SMALLEST_BLOCK)
    x = _Table.of(original, block)
    own = _squared_norm(x, x, execution)

    def cka(other: Space) -> float:
        y = _Table.of(other, block)
        norms = own * _squared_norm(y, y, execution)
        if norms <= 0:
            return 0.0
        return min(max(_squared_norm(x, y, execution) / math.sqrt(norms), 0.0), 1.0)

    return [None if other.metric.name == "precomputed" else cka(other) for other in others]


@dataclass(frozen=True)
class _Table:
    """A space's features as they were given, but for packed bits, which are unpacked.

    scale: a factor that keeps their fourth powers within range.
    means: those of the scaled columns.
    block: how many values to hold at a time.
    """

    space: Space
    scale: float
    means: Array
    block: int

    @classmethod
    def of(cls, space: Space, block: int) -> _Table:
        xp = space.device.xp
        values = space.data.data if space.is_sparse else space.data
        is_float = xp.isdtype(values.dtype, "real floating") and values.shape[0]
        largest = max(float(xp.max(values)), -float(xp.min(values))) if is_float else 1.0
        scale = math.ldexp(1.0, min(-math.frexp(largest)[1], 1000))
        if space.is_sparse:
            sums = space.device.asarray((sparse_on_host(space.data) * scale).sum(axis=0))
        else:
            plain, columns = cls(space, scale, None, block), slice(0, space.width)
            chunks = spans(space.n, min(block, space.device.chunk) // space.width)
            sums = sum(xp.sum(plain.scaled(rows, columns), axis=0) for rows in chunks)
        return cls(space, scale, sums / space.n, block)

    def scaled(self, rows: slice, columns: slice) -> Array:
        if isinstance(self.space, PackedBits):
            return self.space.points(rows)[:, columns]
        return dense_rows(self.space.data[:, columns], rows) * self.scale

    def centred(self, rows: slice, columns: slice) -> Array:
        values = self.scaled(rows, columns)
        values -= self.means[columns]
        return values


def _squared_norm(x: _Table, y: _Table, execution: Execution) -> float:
    """‖XᵀY‖², by the cheapest of three equal forms."""
    if x.space.is_sparse or y.space.is_sparse:
        return _of_sparse(x, y) if x.space.is_sparse else _of_sparse(y, x)
    side = math.isqrt(x.block)
    n, widths = x.space.n, (x.space.width, y.space.width)
    by_rows = n < min(widths)
    tiles = list(product(*(spans(size, side) for size in ((n, n) if by_rows else widths))))
    total = 0.0
    with progress_bar(execution, "CKA", len(tiles) * n) as bar:
        for left, right in tiles:
            if by_rows:  # Σ (XXᵀ)·(YYᵀ), entry by entry
                first, second = (_gram(table, left, right, side) for table in (x, y))
                bar.update(n)
            else:
                first = 0
                for rows in spans(n, side):
                    part = x.centred(rows, left)
                    first += part.T @ (part if x is y and left == right else y.centred(rows, right))
                    bar.update(rows.stop - rows.start)
                second = first
            total += float(x.space.device.xp.sum(first * second))
    return total


def _gram(table: _Table, left: slice, right: slice, side: int) -> Array:
    runs = spans(table.space.width, side)
    return sum(table.centred(left, columns) @ table.centred(right, columns).T for columns in runs)


def _of_sparse(x: _Table, y: _Table) -> float:
    """On the host. X stays sparse: centring one side centres the product."""
    n, everyone = x.space.n, slice(0, x.space.n)
    left, a = _nearly_centred(x)
    left = left.T.tocsr()
    if not y.space.is_sparse:
        runs = spans(y.space.width, x.block // max(left.shape))
        return sum(np.square(left @ to_host(y.centred(everyone, run))).sum() for run in runs)
    right, b = _nearly_centred(y)
    used = np.flatnonzero(np.diff(left.indptr))
    runs = spans(used.size, x.block // max(np.unique(right.indices).size, 1))
    uncentred = sum(np.square((left[used[run]] @ right).data).sum() for run in runs)
    return float(uncentred - 2 * n * (a @ left) @ (right @ b) + n**2 * (a @ a) * (b @ b))


def _nearly_centred(table: _Table) -> tuple[Any, np.ndarray]:
    """Sparse rows with their mostly full columns centred, and the means that are left.

    Those are less than their columns' spread, so little cancels when they are taken off later.
    """
    from scipy.sparse import csr_array

    values, means = sparse_on_host(table.space.data) * table.scale, to_host(table.means)
    n, width = values.shape
    is_full = 2 * np.bincount(values.indices, minlength=width) > n
    shift = csr_array(np.ones((n, 1))) @ csr_array((means * is_full)[None, :])
    return values - shift, means * ~is_full
