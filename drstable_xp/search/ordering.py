"""Put each row's candidate samples in exact rank order, from their approximate keys."""

from __future__ import annotations

import math

from drstable_xp.backend import Array, Place
from drstable_xp.search.filters import Filter, Query, either_end
from drstable_xp.search.schedule import Tile


def candidates(keys: Array, positions: Array, tile: Tile) -> tuple[Array, Array]:
    """The samples and keys at some flat positions of a tile, by row, padded with key infinity."""
    place = Place.of(keys)
    xp = place.xp
    rows, width = keys.shape
    if positions.shape[0] == 0:
        return place.full((rows, 1), 0), place.full((rows, 1), math.inf)
    row_starts = place.arange(0, rows + 1) * width
    bounds = xp.searchsorted(positions, row_starts)
    slots = bounds[:-1][:, None] + place.arange(0, int(xp.max(xp.diff(bounds))))
    filled = slots < bounds[1:][:, None]
    chosen = positions[xp.where(filled, slots, 0)]
    samples = tile.samples[chosen % width]
    return samples, xp.where(filled, xp.reshape(keys, (-1,))[chosen], math.inf)


def rank_order(filter: Filter, query: Query, samples: Array, keys: Array) -> Array:
    """The permutation of each row by reference distance, then by sample. Infinite keys go last."""
    xp = filter.place.xp
    order = xp.argsort(keys, axis=1, stable=False)
    keys = along_rows(keys, order)
    close = keys[:, 1:] <= keys[:, :-1] + filter.margin(query, keys[:, :-1])
    close &= keys[:, 1:] < math.inf
    if not xp.any(close):
        return order
    samples = along_rows(samples, order)
    distances = filter.settled(query, samples, keys, either_end(close))
    # Number the distinct distances, so that one integer sort also breaks their ties.
    by_distance = xp.argsort(distances, axis=1, stable=False)
    distances, samples = along_rows(distances, by_distance), along_rows(samples, by_distance)
    steps = xp.astype(distances[:, 1:] > distances[:, :-1], xp.int64)
    levels = xp.cumulative_sum(steps, axis=1, include_initial=True)
    samples = xp.where(distances < math.inf, samples, 0)
    by_sample = xp.argsort(levels * filter.space.n + samples, axis=1, stable=False)
    return along_rows(order, along_rows(by_distance, by_sample))


def along_rows(values: Array, columns: Array) -> Array:
    """result[i, j] = values[i, columns[i, j]]; a flat gather, much quicker than take_along_axis."""
    place = Place.of(values)
    rows, width = values.shape
    flat = place.xp.reshape(values, (-1,))
    return flat[columns + (place.arange(0, rows) * width)[:, None]]
