"""What the compiled loops pass to each other."""

from __future__ import annotations

from typing import NamedTuple

from drstable_xp.accelerators.numba.compiling import inner
from drstable_xp.backend import Array

WORD = 64  # keys are handled this many at a time: one vector compare gives a bit for each
FAR = 1e30  # above every sample's key, and below the padding's


class Points(NamedTuple):
    """The float64 rows by id, and whether a distance is the root of their sum of squares."""

    values: Array
    rooted: bool


class Bound(NamedTuple):
    """A `Rounding`, and the largest squared norm."""

    factor: float
    underflow: float
    largest: float


class Windows(NamedTuple):
    """The keys that are in doubt around each target, in rank order, and the counts between.

    `tops` lists the last `high` of each 32. The arrays are one row's, or have a row for each.
    """

    low: Array
    high: Array
    tops: Array
    slots: Array


class Block(NamedTuple):
    """Rows to search from, with their squared norms, their targets, and room for the answers."""

    points: Points
    bound: Bound
    rows: Array
    norms: Array
    targets: Array
    target_distances: Array
    windows: Windows
    nearest: Array
    nearest_distances: Array


class Row(NamedTuple):
    """One row of a block. `own` is its id."""

    points: Points
    bound: Bound
    own: int
    norm: float
    targets: Array
    target_distances: Array


@inner
def row_of(block: Block, r: int) -> Row:
    targets, distances = block.targets[r], block.target_distances[r]
    return Row(block.points, block.bound, block.rows[r], block.norms[r], targets, distances)


@inner
def windows_of(block: Block, r: int) -> Windows:
    every = block.windows
    return Windows(every.low[r], every.high[r], every.tops[r], every.slots[r])


@inner
def key_limit(bound: Bound, norm: float, kth: float) -> float:
    """No key of the k nearest exceeds this: `Rounding.error` three times over."""
    error = bound.factor * (norm + min(bound.largest, 2 * (norm + abs(kth)))) + bound.underflow
    return min(kth + 3 * error, FAR)
