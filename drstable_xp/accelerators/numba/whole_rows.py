"""Put all the samples in rank order from each row."""

from __future__ import annotations

import numpy as np

from drstable_xp.accelerators.numba.compiling import entry, inner
from drstable_xp.accelerators.numba.ordering import (
    in_rank_order,
    new_room,
)
from drstable_xp.accelerators.numba.records import (
    Bound,
    Points,
    key_limit,
)
from drstable_xp.backend import Array


@inner
def radix_sort(keys: Array, packed: Array, counts: Array) -> None:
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
def order_rows(keys: Array, points: Points, rows: Array, norms: Array, bound: Bound) -> Array:
    """Sort each row's keys as float32, then each run of close ones by reference distance."""
    n = keys.shape[1]
    order = np.empty(keys.shape, np.int64)
    packed, counts = np.empty((2, n), np.int64), np.empty((3, 2048), np.uint32)
    room = new_room(n)
    for r in range(rows.size):
        radix_sort(keys[r], packed, counts)
        line, start, reach = order[r], 0, 0.0
        for j in range(n + 1):
            key = np.int32(packed[1, j] >> 32).view(np.float32) if j < n else np.inf
            if key > reach:
                if j - start > 1:
                    side = in_rank_order(points, rows[r], line[start:j], room)
                    for c in range(j - start):
                        line[start + c] = packed[1, start + room.tags[side, c]] & 0xFFFFFFFF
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
