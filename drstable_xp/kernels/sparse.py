"""The product filter for CSR features, which stay sparse throughout."""

from __future__ import annotations

from drstable_xp.backend import Array, packed_rows, spans
from drstable_xp.kernels.filters import Filter, ProductFilter, Query, Rounding, grid_step
from drstable_xp.kernels.spaces import SparseFeatures


class SparseFilter(ProductFilter):
    """|x|² + |y|² − 2x·y without centring, so the bound counts stored values only."""

    space: SparseFeatures

    def __init__(self, space: SparseFeatures, resident: bool) -> None:
        Filter.__init__(self, space)
        xp = self.place.xp
        self.rounding = Rounding.of(space.row_size, 64)
        self.tiles: dict[int, Array] | None = {} if resident else None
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
        right = None if self.tiles is None else self.tiles.get(columns.start)
        if right is None:
            right = self.space.sparse_points(columns).T.tocsr()
            if self.tiles is not None:
                self.tiles[columns.start] = right
        return (query.lifted @ right).toarray(order="C") + query.norms + self.tagged[columns]

    def keys_at(self, query: Query, samples: Array, entries: int) -> Array:
        """The reference's own squares are within the bound too."""
        xp = self.place.xp
        distances = self.space.listed(query.rows, samples, entries)
        squares = distances * distances if self.space.rooted else distances
        if not self.index_step:
            return squares
        grid = self.index_step * 2.0 ** self.space.n.bit_length()
        return xp.round(squares / grid) * grid + xp.astype(samples, xp.float64) * self.index_step
