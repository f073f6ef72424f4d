"""The Numba twin's compiled loops. None uses fast-math, so none reorders or fuses arithmetic.

Keys are handled a word of 64 at a time: one vector compare gives a bit for each.
They share a file because Numba's disk cache notices changes to a function's own file only.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.linalg.cython_blas  # noqa: F401  (load Numba's BLAS before its threads are limited)
from numba import njit

from drstable_xp.kernels.fused.simd import at_most_32, at_most_64, count_bits, lowest_bit

WORD = 64
TILE_ROWS, TILE_COLUMNS = 128, 1024  # of float32 keys, which fit a core's second-level cache

entry = njit(nogil=True, cache=True)
# Without reference counts, which would cost an atomic operation for every array passed.
inner = njit(nogil=True, cache=True, _nrt=False, forceinline=True, error_model="numpy")


@inner
def distance(points: Any, rooted: bool, i: int, j: int) -> float:
    total = 0.0
    for column in range(points.shape[1]):
        gap = points[i, column] - points[j, column]
        total += gap * gap
    return np.sqrt(total) if rooted else total


@entry
def listed_distances(points: Any, rooted: bool, rows: Any, samples: Any) -> Any:
    result = np.empty(samples.shape)
    for r in range(samples.shape[0]):
        for t in range(samples.shape[1]):
            result[r, t] = distance(points, rooted, rows[r], samples[r, t])
    return result


@inner
def precedes(a: float, i: int, b: float, j: int) -> bool:
    return (a < b) | ((a == b) & (i < j))


@inner
def replace_top(values: Any, samples: Any, size: int, value: float, sample: int) -> None:
    """In a heap with the furthest sample on top."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        other = min(child + 1, size - 1)
        child += precedes(values[child], samples[child], values[other], samples[other])
        if not precedes(value, sample, values[child], samples[child]):
            break
        values[at], samples[at] = values[child], samples[child]
        at = child
    values[at], samples[at] = value, sample


@inner
def offer(values: Any, samples: Any, value: float, sample: int) -> None:
    if precedes(value, sample, values[0], samples[0]):
        replace_top(values, samples, values.size, value, sample)


@inner
def sort_heap(values: Any, samples: Any) -> None:
    for size in range(values.size - 1, 0, -1):
        value, sample = values[size], samples[size]
        values[size], samples[size] = values[0], samples[0]
        replace_top(values, samples, size, value, sample)


@inner
def position(limits: Any, key: float) -> int:
    """How many sorted limits, padded with infinity to a multiple of 32, are at most the key."""
    group, groups = 0, limits.size >> 5
    while groups > 1:
        half = groups >> 1
        group += half * (limits[np.uintp(32 * (group + half) - 1)] <= key)
        groups -= half
    return 32 * group + count_bits(at_most_32(limits, 32 * group, key))


@inner
def exact_slot(row: Any, slot: int, sample: int) -> int:
    """The number of targets that a sample does not precede, known to be at least `slot`."""
    points, rooted, own, samples, distances = row
    known = samples[slot] == sample
    value = distances[slot] if known else distance(points, rooted, own, sample)
    stop = samples.size
    while slot < stop:
        middle = (slot + stop) >> 1
        if precedes(value, sample, distances[middle], samples[middle]):
            stop = middle
        else:
            slot = middle + 1
    return slot


@inner
def count_word(
    keys: Any, at: int, order: Any, row: Any, low: Any, high: Any, first: int, stop: int, slots: Any
) -> int:
    """Add a word of keys to the slots. Only targets first..stop − 1 can fall among them.

    The keys beyond the last of those targets are left to the caller. Returns the number of
    keys in doubt.
    """
    live = at_most_64(keys, at, high[stop - 1])
    doubts = 0
    if count_bits(live) <= stop - first:  # few keys: find each one's slot
        while live:
            j = np.uintp(at + lowest_bit(live))
            live &= live - 1
            slot = position(high, keys[j])
            if low[np.uintp(slot)] <= keys[j]:
                slot = exact_slot(row, slot, order[j])
                doubts += 1
            slots[np.uintp(slot)] += 1
        return doubts
    doubtful = counted = 0  # few targets: count the keys ahead of each
    for t in range(np.uintp(first), np.uintp(stop)):
        ahead = at_most_64(keys, at, low[t])
        doubtful |= ahead ^ at_most_64(keys, at, high[t])
        slots[t] += count_bits(ahead) - counted
        counted = count_bits(ahead)
    slots[stop] += count_bits(live) - counted
    while doubtful:
        j = np.uintp(at + lowest_bit(doubtful))
        doubtful &= doubtful - 1
        slot = first
        while high[slot] < keys[j]:
            slot += 1
        slots[exact_slot(row, slot, order[j])] += 1
        while slot < stop and low[slot] < keys[j]:
            slot += 1
        slots[slot] -= 1  # where the count above put it
        doubts += 1
    return doubts


@inner
def key_limit(bound: Any, norm: float, kth: float) -> float:
    """No key of the k nearest exceeds this: `Rounding.error` three times over. Always finite."""
    factor, underflow, largest = bound
    error = factor * (norm + min(largest, 2 * (norm + abs(kth)))) + underflow
    return min(kth + 3 * error, 1e30)


@inner
def settle_waiting(row: Any, waiting: Any, limit: float, best: Any) -> int:
    """Offer the candidates that are still within the limit, by their reference distance."""
    points, rooted, own = row[:3]
    keys, samples, count = waiting
    settled = 0
    for c in range(count[0]):
        if keys[c] <= limit:
            offer(best[0], best[1], distance(points, rooted, own, samples[c]), samples[c])
            settled += 1
    count[0] = 0
    return settled


@inner
def collect(
    keys: Any, order: Any, row: Any, bound: Any, norm: float, least: Any, waiting: Any, best: Any
) -> int:
    """Gather candidates for a row's nearest. They wait, since most are outdone before the end.

    `least` is a heap of the k least keys, which sets the limit.
    """
    waiting_keys, waiting_samples, count = waiting
    limit, settled = key_limit(bound, norm, least[0][0]), 0
    for at in range(0, keys.size, WORD):
        bits = at_most_64(keys, at, limit)
        while bits:
            j = np.uintp(at + lowest_bit(bits))
            bits &= bits - 1
            if order[j] == row[2] or keys[j] > limit:
                continue
            offer(least[0], least[1], keys[j], 0)
            limit = key_limit(bound, norm, least[0][0])
            if count[0] == waiting_keys.size:
                settled += settle_waiting(row, waiting, limit, best)
            waiting_keys[count[0]], waiting_samples[count[0]] = keys[j], order[j]
            count[0] += 1
    return settled


@inner
def scan_tile(keys: Any, order: Any, last: bool, first: int, job: Any, state: Any) -> int:
    """Both steps on a tile whose top row is the block's row `first`."""
    points, rooted, rows, norms, bound, samples, distances, low, high, slots, nearest = job
    least_keys, least_samples, waiting_keys, waiting_samples, counts, best_distances = state
    n_targets, doubts = samples.shape[1], 0
    for s in range(keys.shape[0]):
        r, line = first + s, keys[s]
        row = points, rooted, rows[r], samples[r], distances[r]
        if n_targets:
            lows, highs, tally = low[r], high[r], slots[r]
            for at in range(0, line.size, WORD):
                doubts += count_word(line, at, order, row, lows, highs, 0, n_targets, tally)
        if nearest.shape[1]:
            least, best = (least_keys[s], least_samples[s]), (best_distances[s], nearest[r])
            waiting = waiting_keys[s], waiting_samples[s], counts[s]
            doubts += collect(line, order, row, bound, norms[r], least, waiting, best)
            if last:
                doubts += settle_waiting(
                    row, waiting, key_limit(bound, norms[r], least[0][0]), best
                )
                sort_heap(best[0], best[1])
    return doubts


@entry
def scan_product(queries: Any, lifted: Any, order: Any, job: Any) -> int:
    """Scan keys from a matrix product, tile by tile. Returns the reference distances taken."""
    k, n, doubts = job[-1].shape[1], lifted.shape[0], 0
    room = np.empty(TILE_ROWS * TILE_COLUMNS + WORD, queries.dtype)
    room = room[(-room.ctypes.data % 64) // room.itemsize :]  # whole cache lines
    for first in range(0, queries.shape[0], TILE_ROWS):
        left = queries[first : first + TILE_ROWS]
        height = left.shape[0]
        state = (
            np.full((height, k), np.inf),
            np.zeros((height, k), np.int64),
            np.empty((height, 8 * k + WORD), queries.dtype),
            np.empty((height, 8 * k + WORD), np.int64),
            np.zeros((height, 1), np.int64),
            np.full((height, k), np.inf),
        )
        for start in range(0, n, TILE_COLUMNS):
            stop = min(start + TILE_COLUMNS, n)
            keys = room[: height * (stop - start)].reshape((height, stop - start))
            np.dot(left, lifted[start:stop].T, keys)
            doubts += scan_tile(keys, order[start:stop], stop == n, first, job, state)
    return doubts


@inner
def box_range(point: Any, box: Any) -> tuple[float, float]:
    """The least and greatest key in a box: rounding is monotonic, so these bound it exactly."""
    near = far = 0.0
    for column in range(point.size):
        below, above = box[0, column] - point[column], point[column] - box[1, column]
        gap, reach = max(below, above, 0.0), min(below, above)
        near += gap * gap
        far += reach * reach
    return near, far


@inner
def leaf_keys(point: Any, leaf: Any, keys: Any) -> None:
    for j in range(WORD):
        keys[j] = 0.0
    for column in range(point.size):
        value, line = point[column], leaf[column]
        for j in range(WORD):
            gap = value - line[j]
            keys[j] += gap * gap


@inner
def tree_nearest(tree: Any, row: Any, best: Any, nearest: Any, keys: Any, stack: Any) -> None:
    boxes, extents, leaves, order = tree
    points, rooted, own = row[:3]
    point, limit = points[own], 1e30
    stack[0], depth = 1, 1
    while depth:
        depth -= 1
        node = stack[depth]
        start, stop = extents[node, 0], extents[node, 1]
        if box_range(point, boxes[node])[0] > limit:
            continue
        if stop - start > WORD:
            nearer = box_range(point, boxes[2 * node + 1])[0] < box_range(point, boxes[2 * node])[0]
            stack[depth], stack[depth + 1] = 2 * node + 1 - nearer, 2 * node + nearer
            depth += 2
            continue
        leaf_keys(point, leaves[start // WORD], keys)
        bits = at_most_64(keys, 0, limit)
        while bits:
            j = lowest_bit(bits)
            bits &= bits - 1
            if order[start + j] != own:
                offer(best, nearest, np.sqrt(keys[j]) if rooted else keys[j], order[start + j])
        limit = min((best[0] * best[0] if rooted else best[0]) * (1 + 2.0**-49) + 1e-300, 1e30)
    sort_heap(best, nearest)


@inner
def tree_count(tree: Any, row: Any, low: Any, high: Any, slots: Any, keys: Any, stack: Any) -> None:
    """A box that lies wholly between two targets is counted without being opened."""
    boxes, extents, leaves, order = tree
    point = row[0][row[2]]
    stack[0], depth = 1, 1
    while depth:
        depth -= 1
        node = stack[depth]
        start, end = extents[node, 0], extents[node, 1]
        near, far = box_range(point, boxes[node])
        first, stop = position(high, near), position(low, far)
        if first >= stop:
            slots[first] += end - start
        elif end - start > WORD:
            stack[depth], stack[depth + 1] = 2 * node + 1, 2 * node
            depth += 2
        else:
            leaf_keys(point, leaves[start // WORD], keys)
            count_word(keys, 0, order[start:end], row, low, high, first, stop, slots)
            slots[stop] += end - start - count_bits(at_most_64(keys, 0, high[stop - 1]))


@entry
def scan_tree(tree: Any, job: Any) -> None:
    """Both steps through a k-d tree, whose keys are the reference's own sums of squares."""
    points, rooted, rows, _, _, samples, distances, low, high, slots, nearest = job
    keys, stack, best = np.empty(WORD), np.empty(128, np.int64), np.empty(nearest.shape[1])
    for r in range(rows.size):
        row = points, rooted, rows[r], samples[r], distances[r]
        if best.size:
            best[:] = np.inf
            tree_nearest(tree, row, best, nearest[r], keys, stack)
        if samples.shape[1]:
            tree_count(tree, row, low[r], high[r], slots[r], keys, stack)
