"""The product filters for CSR features, which stay sparse throughout."""

from __future__ import annotations

from typing import Any

import numpy as np

from drstable_xp.backend import Array, namespace, packed_rows, spans, to_host
from drstable_xp.search.filters import Filter, ProductFilter, Query, Rounding, grid_step
from drstable_xp.search.host_filters import leaves_much_in_doubt
from drstable_xp.search.schedule import Tile
from drstable_xp.spaces.features import Features
from drstable_xp.spaces.sparse import SparseFeatures, renumbered, row_of_each_value, stored_size
from drstable_xp.spaces.sparse_tiles import aligned

# Values of dense queries for each key that a block asks for, well within `Searcher.cost`.
DENSE_PER_KEY = 4


class _HostTile:
    """Inner products with a run of samples, as SciPy's sparse × sparse."""

    def __init__(self, points: Any) -> None:
        self.features = None
        if points.shape[1] > 16 * points.nnz:  # too many for a pointer each
            self.features = np.append(np.unique(points.indices), points.shape[1])
            points = renumbered(points, self.features)
        self.transposed = points.T.tocsr()

    def products(self, queries: Any) -> Array:
        if self.features is not None:
            queries = renumbered(queries, self.features)
        return (queries @ self.transposed).toarray(order="C")


class _DeviceTile:
    """The same as sparse × dense: on large input cuSPARSE's sparse × sparse returns zeros.

    Only the features that these samples use are kept, so one dense query is no larger than the
    tile, however wide the data. A last, empty feature takes the queries' other values.
    """

    def __init__(self, points: Any) -> None:
        xp = namespace(points)
        spare = xp.full(1, points.shape[1], dtype=points.indices.dtype)
        self.features = xp.unique(xp.concat([points.indices, spare]), equal_nan=False)
        self.points = renumbered(points, self.features)

    def products(self, queries: Any) -> Array:
        xp, count, (height, width) = namespace(queries), queries.shape[0], self.points.shape
        at = renumbered(queries, self.features).indices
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

    def __init__(self, space: Features, resident: bool) -> None:
        Filter.__init__(self, space)
        xp = self.place.xp
        self.rounding = Rounding.of(space.row_size, 64)
        self.tiles: dict[int, _HostTile | _DeviceTile] | None = {} if resident else None
        blocks = list(spans(space.n, self.place.chunk // space.row_size))
        values = (packed_rows(self.stored(rows)) for rows in blocks)
        self.norms = xp.concat([xp.sum(x * x, axis=1) for x in values])
        self.largest_norm = float(xp.max(self.norms))
        self.index_step = grid_step(space, (self.stored(rows).data for rows in blocks))
        tags = xp.astype(self.place.arange(0, space.n), xp.float64) * self.index_step
        self.tagged = self.norms + tags

    def stored(self, rows: slice | Array) -> Any:
        assert isinstance(self.space, SparseFeatures)
        return self.space.sparse_points(rows)

    def offsets(self, query: Query, tile: Tile) -> Array:
        """What the keys have besides the product of the stored values."""
        return query.norms + self.tagged[tile.index]

    def query(self, rows: Array) -> Query:
        return Query(rows, -2 * self.stored(rows), self.norms[rows][:, None])

    def _prepared(self, tile: Tile) -> _HostTile | _DeviceTile:
        return (_HostTile if self.place.is_numpy else _DeviceTile)(self.stored(tile.index))

    def fresh_keys(self, query: Query, tile: Tile) -> Array:
        """`keys`, of a tile that is not worth keeping."""
        return self._prepared(tile).products(query.lifted) + self.offsets(query, tile)

    def keys(self, query: Query, tile: Tile) -> Array:
        if self.tiles is None:
            return self.fresh_keys(query, tile)
        if tile.positions.start not in self.tiles:
            self.tiles[tile.positions.start] = self._prepared(tile)
        return self.tiles[tile.positions.start].products(query.lifted) + self.offsets(query, tile)

    def keys_at(self, query: Query, samples: Array, entries: int) -> Array:
        """The reference's own squares are within the bound too."""
        xp = self.place.xp
        distances = self.space.listed(query.rows, samples, entries)
        squares = distances * distances if self.space.rooted else distances
        if not self.index_step:
            return squares
        grid = self.index_step * 2.0 ** self.space.n.bit_length()
        return xp.round(squares / grid) * grid + xp.astype(samples, xp.float64) * self.index_step


class CentredFilter(SparseFilter):
    """Correlation. A unit row is one number b in every feature, plus a sparse row s.

    So x·y = s·t + b·Σy + c·Σs, for y = c + t. Errors grow with (|s| + |b|·√d)², which stands for
    the squared norm, and the reference adds a term for every one of the d features.
    """

    def __init__(self, space: Features, resident: bool) -> None:
        Filter.__init__(self, space)
        xp, width = self.place.xp, space.width
        size, self.index_step = stored_size(space.data), 0.0
        self.rounding = Rounding(1.01 * (2 * width + 4 * size + 64) * 2.0**-53, 2.0**-900)
        self.tiles = {} if resident else None
        assert space.units is not None
        self.units = space.units
        self.level = -self.units[:, 1] / self.units[:, 2]
        blocks = spans(space.n, self.place.chunk // size)
        values = (packed_rows(self.stored(rows)) for rows in blocks)
        sums = xp.concat(
            [xp.stack([xp.sum(x, axis=1), xp.sum(x * x, axis=1)]) for x in values], axis=1
        )
        totals = sums[0] + width * self.level
        squares, ones = sums[1] + self.level * (sums[0] + totals), xp.ones_like(totals)
        self.left = xp.stack([-2 * self.level, -2 * sums[0], squares, ones], axis=1)
        self.right = xp.stack([totals, self.level, ones, squares], axis=1)
        self.norms = (xp.sqrt(sums[1]) + xp.abs(self.level) * width**0.5) ** 2
        self.largest_norm = float(xp.max(self.norms))

    def stored(self, rows: slice | Array) -> Any:
        block = self.space.data[rows]
        units = self.units[rows][row_of_each_value(block)]
        values = block.data * units[:, 0] / units[:, 2]
        return type(block)((values, block.indices, block.indptr), shape=block.shape)

    def offsets(self, query: Query, tile: Tile) -> Array:
        return self.left[query.rows] @ self.right[tile.index].T

    def keys_at(self, query: Query, samples: Array, entries: int) -> Array:
        """Reference distances would read every feature."""
        xp, (height, count), parts = self.place.xp, samples.shape, []
        for part in spans(count, entries // (height * stored_size(query.lifted))):
            others = xp.reshape(samples[:, part], (-1,))
            own = self.place.arange(0, others.shape[0]) // (part.stop - part.start)
            a, b = aligned(query.lifted[own], self.stored(others))
            keys = xp.sum(packed_rows(a) * packed_rows(b), axis=1)
            keys += xp.sum(self.left[query.rows[own]] * self.right[others], axis=1)
            parts.append(xp.reshape(keys, (height, -1)))
        return xp.concat(parts, axis=1)

    def margin(self, query: Query, keys: Array) -> Array:
        rounding = self.rounding
        return 3 * (rounding.factor * (query.norms + self.largest_norm) + rounding.underflow)


def sparse_filter(space: Features, resident: bool) -> Filter:
    """The best filter for CSR features."""
    if not space.is_euclidean:
        return Filter(space)
    is_centred = not isinstance(space, SparseFeatures)
    found = (CentredFilter if is_centred else SparseFilter)(space, resident)
    # A GPU takes a tile's reference distances pair by pair, which is how it settles doubts too.
    can_gain = not found.index_step and (space.place.is_numpy or is_centred)
    return Filter(space) if can_gain and leaves_much_in_doubt(found, found.fresh_keys) else found
