"""CSR features and their product filter, which stay sparse throughout."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from drstable_xp.backend import (
    Array,
    namespace,
    ordered_sum,
    packed_rows,
    sqrt,
)
from drstable_xp.spaces.features import Features


@dataclass(frozen=True, eq=False)
class SparseFeatures(Features):
    """CSR rows under a Euclidean metric that needs no centring.

    Columns that are zero in both rows add nothing, so the distances have the dense form's bits.
    """

    @cached_property
    def row_size(self) -> int:
        xp = self.place.xp
        return min(2 * int(xp.max(xp.diff(self.data.indptr))) + 1, self.width)

    def sparse_points(self, rows: slice | Array) -> Any:
        """What `points` gives, as a CSR matrix."""
        xp, block = self.place.xp, self.data[rows]
        if block.dtype != np.float64:  # CuPy's astype takes `copy` only from 14.2
            block = block.astype(np.float64)
        if self.units is None and self.scale == 1:
            return block
        if isinstance(rows, slice):  # which may share the caller's values
            block = block.copy()
        if self.units is None:
            block.data *= self.scale
            return block
        if self.place.is_numpy:
            units = xp.repeat(self.units[rows].T, xp.diff(block.indptr), axis=1)
        else:
            units = self.units[rows][row_of_each_value(block)].T
        block.data = block.data * units[0] / units[2]
        return block

    def pairs(self, i: Array, j: Array, entries: int) -> Array:
        """On the host the parts are cut by stored values, so one long row slows no other."""
        if not self.place.is_numpy or i.shape[0] == 0:
            return super().pairs(i, j, entries)
        starts = self.data.indptr
        stored = np.cumsum(starts[i + 1] - starts[i] + (starts[j + 1] - starts[j]) + 4)
        cuts = np.flatnonzero(np.diff(stored // max(min(entries, self.place.chunk), 1))) + 1
        parts = zip(np.split(i, cuts), np.split(j, cuts), strict=True)
        return np.concatenate([self._paired(*part) for part in parts])

    def _paired(self, i: Array, j: Array) -> Array:
        gaps = self.sparse_points(i) - self.sparse_points(j)
        if self.place.is_numpy:  # SciPy's product adds along each row in order
            gaps.sort_indices()
            squares = (gaps.data * gaps.data, np.zeros_like(gaps.indices), gaps.indptr)
            total = type(gaps)(squares, shape=(i.shape[0], 1)) @ np.ones(1)
        else:
            packed = packed_rows(gaps)
            total = ordered_sum(packed * packed)
        return sqrt(total) if self.rooted else total

    def tile(self, rows: Array, columns: slice | Array) -> Array:
        """Each row is scaled once, in a space of only these samples."""
        place, height = self.place, rows.shape[0]
        used = place.xp.concat([rows, self.ids(columns)])
        scaled = SparseFeatures(self.sparse_points(used), self.metric)
        others = place.arange(height, used.shape[0])
        samples = place.xp.broadcast_to(others, (height, others.shape[0]))
        return scaled.listed(place.arange(0, height), samples, place.chunk)


def row_of_each_value(matrix: Any) -> Array:
    """The row of each stored value of a CSR matrix."""
    xp = namespace(matrix)
    return xp.searchsorted(matrix.indptr[1:], xp.arange(matrix.nnz), side="right")
