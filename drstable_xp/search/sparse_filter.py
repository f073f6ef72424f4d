"""The product filter for CSR features, which stay sparse throughout."""

from __future__ import annotations

from typing import Any

from drstable_xp.backend import Array, namespace, packed_rows, spans, to_host
from drstable_xp.search.filters import Filter, ProductFilter, Query, Rounding, grid_step
from drstable_xp.search.schedule import Tile
from drstable_xp.spaces.sparse import SparseFeatures, row_of_each_value

# Values of dense queries for each key that a block asks for, well within `Searcher.cost`.
DENSE_PER_KEY = 4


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
        owners, starts = row_of_each_value(queries), to_host(queries.indptr).tolist()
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

    def keys(self, query: Query, tile: Tile) -> Array:
        prepared = None if self.tiles is None else self.tiles.get(tile.positions.start)
        if prepared is None:
            kind = _HostTile if self.place.is_numpy else _DeviceTile
            prepared = kind(self.space.sparse_points(tile.index))
            if self.tiles is not None:
                self.tiles[tile.positions.start] = prepared
        return prepared.products(query.lifted) + query.norms + self.tagged[tile.index]

    def keys_at(self, query: Query, samples: Array, entries: int) -> Array:
        """The reference's own squares are within the bound too."""
        xp = self.place.xp
        distances = self.space.listed(query.rows, samples, entries)
        squares = distances * distances if self.space.rooted else distances
        if not self.index_step:
            return squares
        grid = self.index_step * 2.0 ** self.space.n.bit_length()
        return xp.round(squares / grid) * grid + xp.astype(samples, xp.float64) * self.index_step
