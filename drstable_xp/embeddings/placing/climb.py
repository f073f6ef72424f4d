"""Find the spot on a map at which a new row keeps most of its true neighbours.

A row starts on one of its true neighbours, and takes ever shorter steps towards or away from
others. Spots are judged among a *pool*: the old samples around the start. Merits are integers and
no sum is left to the backend, so a row's spot has the same bits in any block and on any device.

In the shapes, R is the number of new rows, k that of their true neighbours, and d the map's width.
"""

from __future__ import annotations

from drstable_xp.runtime.arrays import Array, Device, namespace
from drstable_xp.search.rows import along_rows, count_below

STEPS = (0.5, 0.35, 0.25, 0.125)  # in units of the distance from the start to its k-th nearest
GUIDES = 4  # true neighbours in each round, each of which gives two opposite steps
FARTHEST = 16  # in the same units; samples beyond it are not told apart
KEPT = 2**30  # the merit of keeping a neighbour


def row_bytes(ranked: int, pool: int, width: int) -> int:
    """For a row with so many samples `ranked` around its starts: eight arrays of each stage."""
    return 64 * (ranked + 2 * GUIDES * (pool + width)) + 8 * pool * width


def true_ranks(true: Array, samples: Array) -> Array:
    """Each of `samples` (R, any) in its row of `true` (R, k): from 1 to k, or else k + 1."""
    xp = namespace(true)
    k = true.shape[1]
    order = xp.argsort(true, axis=1, stable=False)
    rising = along_rows(true, order)
    at = count_below(rising, samples) % k
    return xp.where(along_rows(rising, at) == samples, along_rows(order, at) + 1, k + 1)


def merits(ranks: Array) -> Array:
    """Of some spots, from the true ranks (R, spots, k) of the k nearest to each, in order.

    A kept neighbour counts 1 + 2 / the worse of its two ranks, which favours the very nearest.
    """
    device = Device.of(ranks)
    xp = device.xp
    k = ranks.shape[2]
    on_map = device.arange(1, k + 1)
    worth = xp.concat([KEPT + 2 * KEPT // on_map, device.full(1, 0)])
    return xp.sum(worth[xp.maximum(ranks, on_map) - 1], axis=2)


def climbed(points: Array, true: Array, pools: Array, starts: Array) -> Array:
    """The spots (R, d) among the old `points`.

    true: (R, k), the true neighbours in order.
    pools: (any, pool), the nearest samples to some of the points, in order.
    starts: (R, any), the row of `pools` for each of the first few true neighbours.
    """
    device = Device.of(points)
    xp = device.xp
    count, k = true.shape
    around = pools[starts[:, :, None], device.arange(0, k)]
    ranks = true_ranks(true, xp.reshape(around, (count, -1)))
    scores = merits(xp.reshape(ranks, around.shape))
    best = xp.argmax(scores, axis=1, keepdims=True)
    merit = along_rows(scores, best)
    pool = xp.take(pools, along_rows(starts, best)[:, 0], axis=0)
    pool_ranks = true_ranks(true, pool)

    axes = xp.unstack(points, axis=1)
    spot = [axis[along_rows(true, best)] for axis in axes]  # each (R, 1)
    others = [axis[pool] for axis in axes]
    radius = xp.sqrt(_squares([x[:, k - 1 : k] for x in others], spot))
    limit = FARTHEST * FARTHEST * radius * radius
    limit = xp.where(limit > 0, limit, 1.0)[:, :, None]
    for number, step in enumerate(STEPS):
        turn = device.arange(number * GUIDES, (number + 1) * GUIDES) % k
        guides = [axis[xp.take(true, turn, axis=1)] for axis in axes]
        tried = _steps(spot, guides, step * radius)
        squares = _squares([x[:, :, None] for x in tried], [x[:, None, :] for x in others])
        scores = merits(_nearest_first(pool_ranks, xp.minimum(squares, limit) / limit, k))
        best = xp.argmax(scores, axis=1, keepdims=True)
        is_better = along_rows(scores, best) > merit
        merit = xp.maximum(merit, along_rows(scores, best))
        spot = [
            xp.where(is_better, along_rows(new, best), old)
            for new, old in zip(tried, spot, strict=True)
        ]
    return xp.concat(spot, axis=1)


def _nearest_first(ranks: Array, squares: Array, k: int) -> Array:
    """The `ranks` (R, pool) of the k nearest to each spot, by their `squares` (R, spots, pool).

    Those are from 0 to 1. A rank is packed below each, as integers sort quickly and in one order.
    """
    xp = namespace(ranks)
    bits = (k + 1).bit_length()
    rounded = xp.astype(squares * 2.0**32, xp.int64)
    packed = rounded << bits | ranks[:, None, :]
    return xp.sort(packed, axis=2, stable=False)[:, :, :k] & 2**bits - 1


def _steps(spot: list[Array], guides: list[Array], length: Array) -> list[Array]:
    """Axis by axis, the spots at that length towards each guide, and then away from each."""
    xp = namespace(length)
    distances = xp.sqrt(_squares(guides, spot))
    distances = xp.where(distances > 0, distances, 1.0)
    moves = [(guide - own) / distances * length for guide, own in zip(guides, spot, strict=True)]
    return [own + xp.concat([move, -move], axis=1) for own, move in zip(spot, moves, strict=True)]


def _squares(first: list[Array], second: list[Array]) -> Array:
    """The squared distances between points that are given axis by axis."""
    gaps = (a - b for a, b in zip(first, second, strict=True))
    return sum(gap * gap for gap in gaps)
