"""Place new rows on any embedding, by the ranks of their true neighbours."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from drstable_xp.embeddings.placing import climb
from drstable_xp.embeddings.placing.new_rows import OldRows, in_blocks
from drstable_xp.execution.jobs import Accumulator, combine
from drstable_xp.execution.neighbours import Nearby, neighbours
from drstable_xp.execution.settings import Execution, Resources, reduced, unnamed
from drstable_xp.runtime.arrays import Array, Device, bincount, ordered_sum, spans
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.factory import seen_from
from drstable_xp.spaces.metrics import AS_DRAWN
from drstable_xp.spaces.scaling import scales

NEIGHBOURS = 15
MOST_STARTS = 10  # of a row's true neighbours
POOL = 3  # samples for each neighbour
LISTS = 3  # of k samples for each row: its true neighbours, those on the map, and their ranks
COPY = 1e-4  # a row is a copy if its nearest is at this share of the distance of its k-th
LISTED_BYTES = 32  # for a neighbour and its distance, while a search joins its blocks


@dataclass(frozen=True)
class Placed(Accumulator):
    """For each new row: its spot, how many neighbours it keeps, and its `remoteness`."""

    points: Array
    kept: Array
    remoteness: Array


@dataclass(frozen=True, eq=False)
class ByRanks:
    """The `transform` of a method that has no formula of its own."""

    old: OldRows
    points: Array

    @classmethod
    def of(cls, space: Space, points: Array) -> ByRanks:
        return cls(OldRows.of(space), points)

    def __call__(self, X: Any, execution: Execution) -> Array:
        k = max(min(NEIGHBOURS, self.old.space.n // 4), 1)
        return place_by_ranks(self.old.seen_from(X), self.points, k, execution).points


def remoteness(found: Nearby) -> Array:
    """The sum of each row's distances to its nearest."""
    return ordered_sum(found.distances)


def runs_within_budget(
    n_rows: int, listed: int, device: Device, execution: Execution
) -> tuple[list[slice], Execution]:
    """Runs of rows whose lists fit in a third of the budget, and the settings for the rest."""
    row_bytes = LISTED_BYTES * listed
    rows = max(min(Resources.of(execution, device).memory // 3 // row_bytes, n_rows), 1)
    return list(spans(n_rows, rows)), reduced(execution, rows * row_bytes)


def place_by_ranks(seen: Space, points: Array, k: int, execution: Execution) -> Placed:
    """The queries of a space, on the embedding of its samples at `points`."""
    scale, _ = scales([points], AS_DRAWN, "embedding")  # so that squares stay in range
    scaled = points * scale
    parts, execution = runs_within_budget(seen.viewer.n, LISTS * k, seen.device, execution)

    def run(rows: slice) -> Placed:
        xp = seen.device.xp
        true = neighbours(seen, seen.ids(rows), k, execution)
        is_copy = true.distances[:, :1] <= COPY * true.distances[:, -1:]
        originals = xp.take(scaled, true.samples[:, 0], axis=0)
        spots = xp.where(is_copy, originals, _best_spots(scaled, true.samples, execution))
        ranks = climb.true_ranks(true.samples, _nearest_on_map(scaled, spots, k, execution))
        return Placed(spots / scale, xp.count_nonzero(ranks <= k, axis=1), remoteness(true))

    return combine(map(run, parts))


def _best_spots(points: Array, true: Array, execution: Execution) -> Array:
    """In runs of rows, unless there is room for a pool around every old point."""
    device = Device.of(points)
    count, k = true.shape
    n_starts = min(k, MOST_STARTS)
    size = min(POOL * k, points.shape[0])
    parts, execution = runs_within_budget(count, n_starts * size, device, execution)
    if parts[0].stop * n_starts >= points.shape[0]:
        parts = [slice(0, count)]
    spots = [_climbed(points, true[rows, :], n_starts, size, execution) for rows in parts]
    return device.xp.concat(spots)


def _climbed(points: Array, true: Array, n_starts: int, size: int, execution: Execution) -> Array:
    """New rows share their starts, so each old point is searched from once at most."""
    device = Device.of(points)
    xp = device.xp
    n, width = points.shape
    count, k = true.shape
    starts = xp.reshape(true[:, :n_starts], (-1,))
    (distinct,) = xp.nonzero(bincount(starts, n))
    starts = xp.reshape(xp.searchsorted(distinct, starts), (count, n_starts))
    pools = _nearest_on_map(points, xp.take(points, distinct, axis=0), size, execution)

    def block(rows: slice) -> Array:
        return climb.climbed(points, true[rows, :], pools, starts[rows, :])

    return in_blocks(block, count, climb.row_bytes(n_starts * k, size, width), device, execution)


def _nearest_on_map(points: Array, spots: Array, k: int, execution: Execution) -> Array:
    seen = seen_from(spots, "new", points, AS_DRAWN, "embedding")
    return neighbours(seen, seen.device.arange(0, spots.shape[0]), k, unnamed(execution)).samples
