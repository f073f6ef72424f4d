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
    spans,
    sqrt,
    to_host,
)
from drstable_xp.kernels.filters import Filter, ProductFilter, Query, Rounding, grid_step
from drstable_xp.kernels.spaces import Features

# Values of dense queries for each key that a block asks for, well within `Searcher.cost`.
DENSE_PER_KEY = 4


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
            units = self.units[rows][_owners(block)].T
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

    def tile(self, rows: Array, columns: slice) -> Array:
        """Each row is scaled once, in a space of only these samples."""
        place, height = self.place, rows.shape[0]
        used = place.xp.concat([rows, place.arange(columns.start, columns.stop)])
        scaled = SparseFeatures(self.sparse_points(used), self.metric)
        others = place.arange(height, used.shape[0])
        samples = place.xp.broadcast_to(others, (height, others.shape[0]))
        return scaled.listed(place.arange(0, height), samples, place.chunk)


def _owners(matrix: Any) -> Array:
    """The row of each stored value of a CSR matrix."""
    xp = namespace(matrix)
    return xp.searchsorted(matrix.indptr[1:], xp.arange(matrix.nnz), side="right")


class _HostTile:
    """Inner products with a run of samples, as SciPy's sparse × sparse."""

    def __init__(self, points: Any) -> None:
        self.transposed = points.T.tocsr()

    def products(self, queries: Any) -> Array:
        return (queries @ self.transposed).toarray(order="C")


class _DeviceTile:
    """The same as sparse × dense: on large input cuSPARSE's sparse × sparse returns zeros.

    Only the features that these samples use are kept, so one dense query is no larger than the
    tile, however wide the data. A last, empty feature takes the queries' other values.
    """

    def __init__(self, points: Any) -> None:
        xp, (height, width) = namespace(points), points.shape
        spare = xp.full(1, width, dtype=points.indices.dtype)
        self.features = xp.unique(xp.concat([points.indices, spare]), equal_nan=False)
        indices = xp.astype(xp.searchsorted(self.features, points.indices), points.indices.dtype)
        shape = (height, self.features.shape[0])
        self.points = type(points)((points.data, indices, points.indptr), shape=shape)

    def products(self, queries: Any) -> Array:
        xp, count, (height, width) = namespace(queries), queries.shape[0], self.points.shape
        at = xp.searchsorted(self.features, queries.indices)
        at = xp.where(self.features[at] == queries.indices, at, width - 1)
        owners, starts = _owners(queries), to_host(queries.indptr).tolist()
        result = xp.empty((count, height))
        for part in spans(count, DENSE_PER_KEY * count * height // width):
            stored = slice(starts[part.start], starts[part.stop])
            dense = xp.zeros((part.stop - part.start, width))
            dense[owners[stored] - part.start, at[stored]] = queries.data[stored]
            result[part] = (self.points @ dense.T).T
            del dense  # or it would be held beside the next
        return result


class SparseFilter(ProductFilter):
    """|x|² + |y|² − 2x·y without centring, so the bound counts stored values only."""

    space: SparseFeatures

    def __init__(self, space: SparseFeatures, resident: bool) -> None:
        Filter.__init__(self, space)
        xp = self.place.xp
        self.rounding = Rounding.of(space.row_size, 64)
        self.tiles: dict[int, _HostTile | _DeviceTile] | None = {} if resident else None
        blocks = list(spans(space.n, self.place.chunk // space.row_size))
        values = (packed_rows(space.sparse_points(rows)) for rows in blocks)
        self.norms = xp.concat([xp.sum(x * x, axis=1) for x in values])
        self.largest_norm = float(xp.max(self.norms))
        self.index_step = grid_step(space, (space.sparse_points(rows).data for rows in blocks))
        tags = xp.astype(self.place.arange(0, space.n), xp.float64) * self.index_step
        self.tagged = self.norms + tags

    def query(self, rows: Array) -> Query:
        return Query(rows, -2 * self.space.sparse_points(rows), self.norms[rows][:, None])

    def keys(self, query: Query, columns: slice) -> Array:
        tile = None if self.tiles is None else self.tiles.get(columns.start)
        if tile is None:
            kind = _HostTile if self.place.is_numpy else _DeviceTile
            tile = kind(self.space.sparse_points(columns))
            if self.tiles is not None:
                self.tiles[columns.start] = tile
        return tile.products(query.lifted) + query.norms + self.tagged[columns]

    def keys_at(self, query: Query, samples: Array, entries: int) -> Array:
        """The reference's own squares are within the bound too."""
        xp = self.place.xp
        distances = self.space.listed(query.rows, samples, entries)
        squares = distances * distances if self.space.rooted else distances
        if not self.index_step:
            return squares
        grid = self.index_step * 2.0 ** self.space.n.bit_length()
        return xp.round(squares / grid) * grid + xp.astype(samples, xp.float64) * self.index_step
