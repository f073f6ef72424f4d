"""The search on NumPy when keys are the reference distances: ties cost one more sort, at most."""

from __future__ import annotations

import numpy as np

from drstable_xp.backend import Array, spans
from drstable_xp.search.counting import count_below
from drstable_xp.search.filters import Filter
from drstable_xp.search.ordering import along_rows
from drstable_xp.search.schedule import Schedule

MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so a product's high bits depend on all of a key's
CACHED = 2**17  # keys that are passed over together


def search_exactly(
    filter: Filter, schedule: Schedule, columns: int, rows: Array, k: int, targets: Array | None
) -> tuple[Array, Array, Array, Array]:
    """The fields of `Found`."""
    query, n = filter.query(rows), filter.space.n
    own, wanted = schedule.positions_of(rows), None
    is_copy = (own >= schedule.visited)[:, None]  # no tile holds such a row itself
    nearest, distances = rows[:, None], np.where(is_copy, -1.0, np.inf)
    ranks = None if targets is None else np.zeros(targets.shape, np.int64)
    for tile in schedule.tiles(columns):
        keys, at = filter.keys(query, tile), own - tile.positions.start
        if targets is not None and wanted is None:
            if keys.shape[1] == n:
                wanted = along_rows(keys, schedule.positions_of(targets))
            else:
                wanted = filter.keys_at(query, targets, keys.size)
        inside = (at >= 0) & (at < keys.shape[1])
        keys[inside, at[inside]] = -1  # self comes before its duplicates
        count, best = min(k + 1, keys.shape[1]), []
        for part in spans(rows.size, CACHED // keys.shape[1]):
            if ranks is None or targets is None or wanted is None:
                ordered = np.partition(keys[part], count - 1, axis=1)
            else:
                ordered = np.sort(keys[part], axis=1)
                here = schedule.positions_of(targets[part]) - tile.positions.start
                listed = wanted[part], targets[part], (here >= 0) & (here < keys.shape[1])
                ranks[part] += _count_ahead(keys[part], ordered, tile.samples, n, *listed)
            if k:
                best.append(_first(keys[part], tile.samples, count, ordered[:, count - 1 : count]))
        if k:
            chosen = np.concatenate(best)
            nearest = np.hstack([nearest, tile.samples[chosen]])
            distances = np.hstack([distances, along_rows(keys, chosen)])
            order = _in_order(nearest, distances)[:, : k + 1]
            nearest, distances = along_rows(nearest, order), along_rows(distances, order)
    if ranks is not None and schedule.copies:
        ranks += is_copy & (wanted == 0) & (targets < rows[:, None])
        ranks += schedule.copies.ahead(filter.space, rows, targets, wanted)
    tied = distances[:, 2:] == distances[:, 1:-1] if k else None
    return nearest[:, 1:], tied, distances[:, 1:], ranks


def _in_order(samples: Array, keys: Array) -> Array:
    order = np.argsort(keys, axis=1)
    keys = along_rows(keys, order)
    steps = keys[:, 1:] != keys[:, :-1]
    if steps.all():
        return order
    levels = np.cumulative_sum(steps, axis=1, include_initial=True)
    return along_rows(order, np.argsort(levels << 32 | along_rows(samples, order), axis=1))


def _first(keys: Array, samples: Array, count: int, last: Array) -> Array:
    """The columns of each row's `count` first samples, the last of which has the key `last`."""
    within = keys <= last
    if np.count_nonzero(within) > count * keys.shape[0]:
        turns = (samples + 1).astype(np.uint32) * (keys >= last)
        turns |= ~within * np.uint32(2**32 - 1)
        within = turns <= np.partition(turns, count - 1, axis=1)[:, count - 1 : count]
    return np.flatnonzero(within).reshape(-1, count) % keys.shape[1]


def _count_ahead(
    keys: Array, ordered: Array, samples: Array, n: int, wanted: Array, targets: Array, own: Array
) -> Array:
    """The samples that come before each target. Its key is `wanted`, and among `keys` if `own`."""
    ahead, width = count_below(ordered, wanted), keys.shape[1]
    following = ahead + own
    crowded = (following < width) & (along_rows(ordered, following % width) == wanted)
    if not crowded.any():
        return ahead
    tied = crowded.any(axis=1)
    with np.errstate(over="ignore"):
        equal = (count_below(ordered, np.nextafter(wanted, np.inf)) - ahead)[tied]
    # A hash of the key above the sample's id sorts into a run for each key, in order of id.
    wanted, targets, low = wanted[tied], targets[tied], np.uint64(2 ** n.bit_length() - 1)
    tagged, runs = _hashed(keys if tied.all() else keys[tied], low), _hashed(wanted, low)
    tagged |= samples.astype(np.uint64)
    tagged.sort(axis=1)
    edges = np.hstack([runs, runs | targets.astype(np.uint64), runs | low])
    start, at, stop = np.hsplit(count_below(tagged, edges), 3)
    before, rows = at - start, np.flatnonzero(tied)
    for r, t in np.argwhere(stop - start != equal):  # two keys have one hash
        before[r, t] = np.count_nonzero((keys[rows[r]] == wanted[r, t]) & (samples < targets[r, t]))
    ahead[tied] += before
    return ahead


def _hashed(keys: Array, low: np.uint64) -> Array:
    bits = (keys + 0.0).view(np.uint64)  # −0 becomes 0
    bits *= MIXER
    bits &= ~low
    return bits
