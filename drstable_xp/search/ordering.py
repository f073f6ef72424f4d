"""Put each row's candidate samples in exact rank order, from their approximate keys."""

from __future__ import annotations

import math

from drstable_xp.backend import Array, Place, namespace
from drstable_xp.search.filters import Filter, Query, either_end
from drstable_xp.search.schedule import Schedule, Tile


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


def whole_order(filter: Filter, query: Query, keys: Array, schedule: Schedule) -> Array:
    """From keys to all the samples, their ids in rank order, each row's own first.

    Integers that hold a key above its sample's id sort in a third of the time of an argsort.
    """
    place, n = filter.place, keys.shape[1]
    xp, bits = place.xp, n.bit_length()
    if filter.index_step:
        order = xp.sort(xp.astype(keys / filter.index_step, xp.int64), axis=1, stable=False)
        order &= 2**bits - 1
        return _self_first(order, query.rows)
    ceiling = filter.ceiling(query)
    ceiling = xp.max(keys, axis=1, keepdims=True) + 1e-280 if ceiling is None else ceiling
    scale, gaps = least_gaps(filter, query, ceiling, bits)
    order = xp.astype(keys * scale, xp.int64)
    order *= 2**bits  # not a shift: a key may be just below 0
    order += schedule.samples
    order = xp.sort(order, axis=1, stable=False)
    doubtful = xp.min(order[:, 1:] - order[:, :-1], axis=1) < gaps[:, 0]
    order &= 2**bits - 1
    if xp.any(doubtful):
        keys = keys[doubtful]
        samples = xp.broadcast_to(schedule.samples, keys.shape)
        exact = rank_order(filter, filter.query(query.rows[doubtful]), samples, keys)
        order = with_rows(order, doubtful, schedule.samples[exact])
    return _self_first(order, query.rows)


def least_gaps(filter: Filter, query: Query, ceiling: Array, bits: int) -> tuple[Array, Array]:
    """Each row's scale for its keys, and how far apart packed keys must be to be in order."""
    xp, scale = filter.place.xp, 2.0 ** (min(61 - bits, 50)) / ceiling
    steps = xp.minimum(filter.margin(query, ceiling) * scale, ceiling * scale)
    return scale, (xp.astype(steps, xp.int64) + 4) << bits


def _self_first(order: Array, rows: Array) -> Array:
    place = Place.of(order)
    xp, ranks = place.xp, place.arange(0, order.shape[1])
    if xp.all(order[:, 0] == rows):
        return order
    own = xp.argmax(xp.astype(order == rows[:, None], xp.int8), axis=1, keepdims=True)
    return along_rows(order, xp.where(ranks == 0, own, ranks - xp.astype(ranks <= own, xp.int64)))


def with_rows(values: Array, chosen: Array, rows: Array) -> Array:
    """`values` with its chosen rows replaced. The standard assigns only through a whole mask."""
    xp = namespace(values)
    values[xp.broadcast_to(chosen[:, None], values.shape)] = xp.reshape(rows, (-1,))
    return values


def along_rows(values: Array, columns: Array) -> Array:
    """result[i, j] = values[i, columns[i, j]]; a flat gather, much quicker than take_along_axis."""
    place = Place.of(values)
    rows, width = values.shape
    flat = place.xp.reshape(values, (-1,))
    return flat[columns + (place.arange(0, rows) * width)[:, None]]
