"""The Numba twin's compiled loops. None uses fast-math, so none reorders or fuses arithmetic.

Keys are handled a word of 64 at a time: one vector compare gives a bit for each.
They share a file because Numba's disk cache notices changes to a function's own file only.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.linalg.cython_blas  # noqa: F401  (load Numba's BLAS before its threads are limited)
from numba import njit

from drstable_xp.accelerators.numba.simd import (
    LOOKED_UP,
    at_most_32,
    at_most_64,
    can_look_up,
    count_at_most,
    count_bits,
    look_up_64,
    lowest_bit,
)

WORD = 64
TILE_ROWS, TILE_COLUMNS = 128, 1024  # of float32 keys, which fit a core's second-level cache
RUN = 512  # a tree's node of this many samples is counted quicker whole than by its children
FEW_TARGETS = 6  # up to this many are compared quicker than they are looked up
FAR = 1e30  # above every sample's key, and below the padding's

entry: Any = njit(nogil=True, cache=True)
# Without reference counts, which would cost an atomic operation for every array passed.
UNCOUNTED: Any = {"_nrt": False, "forceinline": True, "error_model": "numpy"}
inner: Any = njit(nogil=True, cache=True, **UNCOUNTED)


# Reference distances, and their order.


@inner
def distance(points: Any, rooted: bool, i: int, j: int) -> float:
    total = 0.0
    for column in range(points.shape[1]):
        gap = points[i, column] - points[j, column]
        total += gap * gap
    return np.sqrt(total) if rooted else total


@inner
def precedes(a: float, i: int, b: float, j: int) -> bool:
    return (a < b) | ((a == b) & (i < j))


@inner
def sort_pairs(values: Any, tags: Any, size: int) -> int:
    """Sort row 0 of both arrays by value, then by distinct tag. Returns the row of the result.

    Short runs are placed by counting and then merged, neither of which needs a branch.
    """
    for start in range(0, size, 32):
        run, run_tags = values[0][start : min(start + 32, size)], tags[0][start:]
        for i in range(run.size):
            place = start
            for j in range(run.size):
                place += precedes(run[j], run_tags[j], run[i], run_tags[i])
            values[1, place], tags[1, place] = run[i], run_tags[i]
    side, length, one = 1, 32, np.uintp(1)
    while length < size:
        old, old_tags, new, new_tags = values[side], tags[side], values[1 - side], tags[1 - side]
        for start in range(0, size, 2 * length):
            middle, stop = np.uintp(min(start + length, size)), min(start + 2 * length, size)
            left, right, last = np.uintp(start), middle, np.uintp(stop - 1)
            for out in range(np.uintp(start), np.uintp(stop)):
                b = min(right, last)
                ahead = precedes(old[b], old_tags[b], old[left], old_tags[left])
                second = np.uintp((left == middle) | ((right <= last) & ahead))
                taken = left + second * (right - left)
                new[out], new_tags[out] = old[taken], old_tags[taken]
                left, right = left + (one - second), right + second
        side, length = 1 - side, 2 * length
    return side


@inner
def in_rank_order(row: Any, samples: Any, room: Any) -> int:
    """Sort some samples' distances, and their places in `samples`, into a row of `room`."""
    points, rooted, own = row[:3]
    values, tags = room
    size = samples.size
    for c in range(size):
        values[0, c], tags[0, c] = distance(points, rooted, own, samples[c]), samples[c] * size + c
    side = sort_pairs(values, tags, size)
    for c in range(size):
        tags[side, c] %= size
    return side


@entry
def order_listed(points: Any, rooted: bool, rows: Any, samples: Any) -> tuple[Any, Any]:
    size = samples.shape[1]
    order, distances = np.empty(samples.shape, np.int64), np.empty(samples.shape)
    room = np.empty((2, size)), np.empty((2, size), np.int64)
    for r in range(rows.size):
        side = in_rank_order((points, rooted, rows[r]), samples[r], room)
        values, places = room[0][side], room[1][side]
        for c in range(size):
            distances[r, c], order[r, c] = values[c], places[c]
    return order, distances


# Rank counts.


@inner
def position(limits: Any, tops: Any, key: float) -> int:
    """How many sorted limits are at most the key. `tops` lists the last of each 32."""
    group = 0
    for at in range(0, tops.size, 32):
        group += count_bits(at_most_32(tops, at, key))
    return 32 * group + count_bits(at_most_32(limits, 32 * group, key))


@inner
def exact_slot(row: Any, slot: int, sample: int) -> int:
    """The number of targets that a sample does not precede, known to be at least `slot`."""
    points, rooted, own, samples, distances = row
    known = samples[slot] == sample
    value = distances[slot] if known else distance(points, rooted, own, sample)
    stop = min(slot + 2, samples.size)  # most often it is the next slot or none
    if not precedes(value, sample, distances[stop - 1], samples[stop - 1]):
        slot, stop = stop, samples.size
    while slot < stop:
        middle = (slot + stop) >> 1
        if precedes(value, sample, distances[middle], samples[middle]):
            stop = middle
        else:
            slot = middle + 1
    return slot


@entry
def new_notes() -> tuple[Any, Any, Any, Any]:
    """Room for `count_keys`: a bit for each key in doubt, some keys' places and slots, codes."""
    chosen, found = np.empty(TILE_COLUMNS, np.uint32), np.empty(TILE_COLUMNS, np.uint32)
    return np.zeros(TILE_COLUMNS // WORD, np.int64), chosen, found, np.empty(TILE_COLUMNS, np.int8)


@inner
def count_by_compares(keys: Any, windows: Any, first: int, stop: int, notes: Any) -> None:
    """Add each key to the first window that does not end below it, and mark it if it is inside."""
    low, high, _, slots = windows
    marks, counted = notes[0], 0
    for t in range(np.uintp(first), np.uintp(stop)):
        within = count_at_most(keys, high[t])
        slots[t] += within - counted
        counted = within
        if count_at_most(keys, low[t]) < within:
            for at in range(0, keys.size, WORD):
                marks[at >> 6] |= at_most_64(keys, at, low[t]) ^ at_most_64(keys, at, high[t])


@inner
def count_by_codes(keys: Any, windows: Any, first: int, stop: int, notes: Any) -> None:
    """The same in fewer instructions: bisect in registers, then count one byte for each key."""
    low, high, _, slots = windows
    marks, codes, counted = notes[0], notes[3], 0
    for group in range(first, stop, LOOKED_UP):
        lows, highs = low[group:], high[group:]
        for at in range(0, keys.size, WORD):
            marks[at >> 6] |= look_up_64(keys, at, lows, highs, codes)
        for code in range(min(LOOKED_UP, stop - group)):
            within = 0
            for at in range(0, keys.size, WORD):
                within += count_bits(at_most_64(codes, at, np.int8(code)))
            slots[np.uintp(group + code)] += within - counted
            counted = within


@inner
def count_keys(
    keys: Any, order: Any, row: Any, windows: Any, first: int, stop: int, notes: Any
) -> tuple[int, int]:
    """Add keys to the slots. Only targets first..stop − 1 can fall among them.

    Keys beyond the last of those are left out. Returns the numbers added and in doubt.
    """
    low, high, tops, slots = windows
    marks, chosen, found, _ = notes
    top = high[stop - 1]
    live, doubts = count_at_most(keys, top), 0
    by_codes = can_look_up(keys) and stop - first > FEW_TARGETS
    if (1024 if by_codes else 512) * live <= (stop - first) * keys.size * keys.itemsize:
        # Few keys: find each one's slot. Three loops, so that no load waits for a store
        # whose address is slow to find.
        size = 0
        for at in range(0, keys.size if live else 0, WORD):
            bits = at_most_64(keys, at, top)
            while bits:
                chosen[np.uintp(size)] = at + lowest_bit(bits)
                bits &= bits - 1
                size += 1
        for c in range(size):
            found[c] = position(high, tops, keys[chosen[c]])
        for c in range(size):
            slot = found[c]
            if low[slot] <= keys[chosen[c]]:
                slot = np.uint32(exact_slot(row, np.int64(slot), order[chosen[c]]))
                doubts += 1
            slots[slot] += 1
        return live, doubts
    if by_codes:
        count_by_codes(keys, windows, first, stop, notes)
    else:
        count_by_compares(keys, windows, first, stop, notes)
    for word in range(keys.size >> 6):
        while marks[word]:
            j = np.uintp(WORD * word + lowest_bit(marks[word]))
            marks[word] &= marks[word] - 1
            slot = first
            while high[slot] < keys[j]:
                slot += 1
            slots[slot] -= 1
            slots[exact_slot(row, slot, order[j])] += 1
            doubts += 1
    return live, doubts


# The k nearest. A row's candidates are (keys, samples, [their number], [the limit for more]).


@inner
def capacity(k: int) -> int:
    return (2 * k + 16) // WORD * WORD + 2 * WORD


@inner
def key_limit(bound: Any, norm: float, kth: float) -> float:
    """No key of the k nearest exceeds this: `Rounding.error` three times over."""
    factor, underflow, largest = bound
    error = factor * (norm + min(largest, 2 * (norm + abs(kth)))) + underflow
    return min(kth + 3 * error, FAR)


@inner
def tighten(candidates: Any, k: int, bound: Any, norm: float) -> None:
    """Bisect for a key that few more than k candidates are within, and drop those far past it."""
    keys, samples, count, limit = candidates
    size = count[0]
    whole = keys[: (size + WORD - 1) // WORD * WORD]
    below = kth = keys[0]
    for c in range(size):
        below, kth = min(below, keys[c]), max(kth, keys[c])
    for c in range(size, whole.size):
        whole[c] = np.inf
    for _ in range(16):
        middle = keys.dtype.type(0.5) * (below + kth)
        within = count_at_most(whole, middle)
        below, kth = (middle, kth) if within < k else (below, middle)
        if k <= within <= k + (k >> 4):
            break
    kept, bar = np.uintp(0), min(limit[0], key_limit(bound, norm, kth))
    for c in range(size):
        key = keys[c]
        keys[kept], samples[kept] = key, samples[c]
        kept += np.uintp(key <= bar)
    count[0], limit[0] = kept, bar


@inner
def settle(candidates: Any, k: int, row: Any, room: Any) -> int:
    """Keep the k nearest by reference distance, in order. Returns the distances taken.

    Theirs are left in the first row of `room`.
    """
    keys, samples, count, _ = candidates
    size = count[0]
    side = in_rank_order(row, samples[:size], room)
    values, spare, places = room[0][side], room[0][1 - side], room[1][side]
    for c in range(k):
        spare[c], places[c] = keys[places[c]], samples[places[c]]
    for c in range(k):
        keys[c], samples[c], room[0][0, c] = spare[c], places[c], values[c]
    count[0] = k
    return size


@inner
def collect(
    keys: Any, order: Any, row: Any, candidates: Any, k: int, bound: Any, norm: float, room: Any
) -> int:
    """Take in the keys within a row's limit. Returns the reference distances taken."""
    kept_keys, kept_samples, count, limit = candidates
    own, bar, settled = row[2], limit[0], 0
    for at in range(0, keys.size, WORD):
        bits = at_most_64(keys, at, bar)
        if not bits:
            continue
        size = np.uintp(count[0])
        while bits:
            j = np.uintp(at + lowest_bit(bits))
            bits &= bits - 1
            kept_keys[size], kept_samples[size] = keys[j], order[j]
            size += np.uintp(order[j] != own)
        count[0] = size
        if count[0] > 2 * k + 16:
            tighten(candidates, k, bound, norm)
            if count[0] > k + (k >> 1) + 8:  # ties, or keys too coarse to tell them apart
                settled += settle(candidates, k, row, room)
            bar = limit[0]
    return settled


@inner
def finish(candidates: Any, row: Any, bound: Any, norm: float, room: Any, nearest: Any) -> int:
    samples, distances = nearest
    tighten(candidates, samples.size, bound, norm)
    settled = settle(candidates, samples.size, row, room)
    for c in range(samples.size):
        samples[c], distances[c] = candidates[1][c], room[0][0, c]
    return settled


# Whole rows.


@entry
def distance_tile(left: Any, right: Any, rooted: bool) -> Any:
    """Reference distances from the rows of `left` to the columns of `right`."""
    tile = np.empty((left.shape[0], right.shape[1]))
    for r in range(left.shape[0]):
        line = tile[r]
        run_keys(left[r], right, 0, line)
        for j in range(line.size if rooted else 0):
            line[j] = np.sqrt(line[j])
    return tile


@inner
def radix_sort(keys: Any, packed: Any, counts: Any) -> None:
    """Leave in packed[1] the float32 bits of each key above its index, in rising order."""
    counts.fill(0)
    for j in range(keys.size):
        bits = np.int64(np.float32(abs(keys[j])).view(np.int32))
        packed[0, j] = bits << 32 | j
        for digit in range(3):
            counts[digit, np.uintp(bits >> 11 * digit & 2047)] += 1
    for digit in range(3):
        starts, old, new, total = counts[digit], packed[digit & 1], packed[1 - (digit & 1)], 0
        for value in range(2048):
            starts[value], total = total, total + starts[value]
        for j in range(keys.size):
            at = np.uintp(old[j] >> 32 + 11 * digit & 2047)
            new[starts[at]] = old[j]
            starts[at] += 1


@entry
def order_rows(keys: Any, points: Any, rooted: bool, rows: Any, norms: Any, bound: Any) -> Any:
    """Sort each row's keys as float32, then each run of close ones by reference distance."""
    n = keys.shape[1]
    order = np.empty(keys.shape, np.int64)
    packed, counts = np.empty((2, n), np.int64), np.empty((3, 2048), np.uint32)
    room = np.empty((2, n)), np.empty((2, n), np.int64)
    for r in range(rows.size):
        radix_sort(keys[r], packed, counts)
        line, start, reach = order[r], 0, 0.0
        for j in range(n + 1):
            key = np.int32(packed[1, j] >> 32).view(np.float32) if j < n else np.inf
            if key > reach:
                if j - start > 1:
                    side = in_rank_order((points, rooted, rows[r]), line[start:j], room)
                    for c in range(j - start):
                        line[start + c] = packed[1, start + room[1][side, c]] & 0xFFFFFFFF
                start = j
            if j < n:
                line[j] = packed[1, j] & 0xFFFFFFFF
                reach = key_limit(bound, norms[r], np.float64(key)) * (1 + 2.0**-22) + 1e-37
        moved, j = rows[r], 0
        while True:  # self comes before its duplicates
            line[j], moved = moved, line[j]
            if moved == rows[r]:
                break
            j += 1
    return order


# The two ways to scan.


@inner
def scan_tile(keys: Any, order: Any, last: bool, first: int, job: Any, state: Any) -> int:
    """Both steps on a tile whose top row is the block's row `first`."""
    points, rooted, rows, norms, bound, samples, distances, low, high, tops, slots, nearest = job
    kept_keys, kept_samples, counts, limits, room, notes = state
    k, n_targets, doubts = nearest[0].shape[1], samples.shape[1], 0
    for s in range(keys.shape[0]):
        r = first + s
        row = points, rooted, rows[r], samples[r], distances[r]
        if n_targets:
            windows = low[r], high[r], tops[r], slots[r]
            doubts += count_keys(keys[s], order, row, windows, 0, n_targets, notes)[1]
        if k:
            candidates = kept_keys[s], kept_samples[s], counts[s], limits[s]
            doubts += collect(keys[s], order, row, candidates, k, bound, norms[r], room)
            if last:
                doubts += finish(
                    candidates, row, bound, norms[r], room, (nearest[0][r], nearest[1][r])
                )
    return doubts


@entry
def scan_product(queries: Any, lifted: Any, order: Any, job: Any) -> int:
    """Scan keys from a matrix product, tile by tile. Returns the reference distances taken."""
    size, n, doubts = capacity(job[-1][0].shape[1]), lifted.shape[0], 0
    tallest = min(TILE_ROWS, queries.shape[0])
    tile = np.empty(tallest * TILE_COLUMNS + WORD, queries.dtype)
    tile = tile[(-tile.ctypes.data % 64) // tile.itemsize :]  # whole cache lines
    state = (
        np.empty((tallest, size), queries.dtype),
        np.empty((tallest, size), np.int64),
        np.empty((tallest, 1), np.int64),
        np.empty((tallest, 1)),
        (np.empty((2, size)), np.empty((2, size), np.int64)),
        new_notes(),
    )
    for first in range(0, queries.shape[0], TILE_ROWS):
        left = queries[first : first + TILE_ROWS]
        height = left.shape[0]
        state[2].fill(0)
        state[3].fill(FAR)
        for start in range(0, n, TILE_COLUMNS):
            stop = min(start + TILE_COLUMNS, n)
            keys = tile[: height * (stop - start)].reshape((height, stop - start))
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
def run_keys(point: Any, columns: Any, start: int, keys: Any) -> None:
    for column in range(point.size):
        value, line = point[column], columns[column][start:]
        for j in range(keys.size):
            gap = value - line[j]
            keys[j] = keys[j] + gap * gap if column else gap * gap


@inner
def tree_nearest(tree: Any, row: Any, bound: Any, nearest: Any, state: Any) -> None:
    boxes, extents, columns, order = tree
    candidates, room, _, key_room, stack = state
    point, count, limit = row[0][row[2]], candidates[2], candidates[3]
    stack[0], depth, count[0], limit[0] = 1, 1, 0, FAR
    while depth:
        depth -= 1
        node = stack[depth]
        start, stop = extents[node, 0], extents[node, 1]
        if box_range(point, boxes[node])[0] > limit[0]:
            continue
        if stop - start > WORD:
            nearer = box_range(point, boxes[2 * node + 1])[0] < box_range(point, boxes[2 * node])[0]
            stack[depth], stack[depth + 1] = 2 * node + 1 - nearer, 2 * node + nearer
            depth += 2
        else:
            keys = key_room[:WORD]
            run_keys(point, columns, start, keys)
            collect(keys, order[start:], row, candidates, nearest[0].size, bound, 0.0, room)
    finish(candidates, row, bound, 0.0, room, nearest)


@inner
def tree_count(tree: Any, row: Any, windows: Any, state: Any) -> None:
    """A box that lies wholly between two targets is counted without being opened."""
    boxes, extents, columns, order = tree
    low, high, tops, slots = windows
    _, _, notes, key_room, stack = state
    point = row[0][row[2]]
    stack[0], depth = 1, 1
    while depth:
        depth -= 1
        node = stack[depth]
        start, end = extents[node, 0], extents[node, 1]
        near, far = box_range(point, boxes[node])
        first = position(high, tops, near)
        if far < low[first]:
            slots[first] += end - start
        elif end - start > RUN:
            stack[depth], stack[depth + 1] = 2 * node + 1, 2 * node
            depth += 2
        else:
            stop = count_at_most(low, far)
            keys = key_room[: (end - start + WORD - 1) // WORD * WORD]
            run_keys(point, columns, start, keys)
            added, _ = count_keys(keys, order[start:], row, windows, first, stop, notes)
            slots[stop] += end - start - added


@entry
def scan_tree(tree: Any, job: Any) -> None:
    """Both steps through a k-d tree, whose keys are the reference's own sums of squares."""
    points, rooted, rows, _, bound, samples, distances, low, high, tops, slots, nearest = job
    size = capacity(nearest[0].shape[1])
    state = (
        (np.empty(size), np.empty(size, np.int64), np.empty(1, np.int64), np.empty(1)),
        (np.empty((2, size)), np.empty((2, size), np.int64)),
        new_notes(),
        np.empty(RUN),
        np.empty(128, np.int64),
    )
    for r in range(rows.size):
        row = points, rooted, rows[r], samples[r], distances[r]
        if nearest[0].shape[1]:
            tree_nearest(tree, row, bound, (nearest[0][r], nearest[1][r]), state)
        if samples.shape[1]:
            tree_count(tree, row, (low[r], high[r], tops[r], slots[r]), state)
