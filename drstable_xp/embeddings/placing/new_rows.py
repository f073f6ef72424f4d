"""What all the ways of placing share: the check of the new rows, and their blocks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from drstable_xp.core import validation
from drstable_xp.core.results import FINGERPRINT_ROWS, fingerprint
from drstable_xp.execution.jobs import Accumulator
from drstable_xp.execution.planning import Plan, fit
from drstable_xp.execution.running import run, with_distance_kernels
from drstable_xp.execution.settings import Execution, Resources
from drstable_xp.runtime.arrays import Array, Device, spans, to_host
from drstable_xp.search.protocol import Cost
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.factory import seen_from
from drstable_xp.spaces.kinds.precomputed import Precomputed

BLOCK_BYTES = 128  # for each entry of the device's chunk; a larger block is no quicker
WHOLE_ROW_BYTES = 64  # for each old sample: a new row's values, and their temporaries
TILE_BYTES = 32  # for each value of the old samples that a tile reads


@dataclass(frozen=True, eq=False)
class OldRows:
    """What a result keeps of its data: the caller's own array, and a digest to see it change."""

    space: Space
    digest: bytes | None

    @classmethod
    def of(cls, space: Space) -> OldRows:
        if isinstance(space, Precomputed):  # new rows bring their own distances
            space = replace(space, data=space.device.full((space.n, 1), 0.0))
        return cls(space, _digest(space))

    def seen_from(self, X: Any) -> Space:
        """Their space, with the argument of a `transform` as its queries."""
        space = self.space
        if _digest(space) != self.digest:
            raise ValueError(
                "the data of this embedding has been changed in place, so new rows cannot be "
                "placed among it; embed a copy of data that is to change"
            )
        is_given = isinstance(space, Precomputed)
        columns = (space.n, "distances") if is_given else (space.given_width,)
        X = validation.as_new_rows(X, space.data, *columns)
        return seen_from(X, "X", space, space.metric, "X")


def _digest(space: Space) -> bytes | None:
    rows = space.data[:: space.n // FINGERPRINT_ROWS + 1, :]
    return fingerprint(to_host(rows.data[None, :] if space.is_sparse else rows))


def in_blocks(
    place: Callable[[slice], Array],
    n_rows: int,
    row_bytes: int,
    device: Device,
    execution: Execution,
    block_bytes: int = 0,
) -> Array:
    """`place` for every block of rows, in this process and within the budget."""
    best_rows = max(BLOCK_BYTES * device.chunk // row_bytes, 1)
    cost = Cost(0, row_bytes, 0, best_rows, 1, per_block=block_bytes)
    job = _PlacingJob(place, cost, device, n_rows)
    return run(job, replace(execution, client=None), "placing").points


def from_distances(place: Callable[[Array], Array], seen: Space, execution: Execution) -> Array:
    """`place` for the reported distances from each block of queries to all the samples."""
    device = seen.device
    n_rows = seen.viewer.n
    room = Resources.of(execution, device).memory // 8
    width = max(min(room // TILE_BYTES, device.chunk) // seen.row_size, 1)

    def in_tiles(seen: Space) -> Array:
        def block(rows: slice) -> Array:
            tiles = [seen.tile(seen.ids(rows), columns) for columns in spans(seen.n, width)]
            return place(seen.reported(device.xp.concat(tiles, axis=1)))

        row_bytes = WHOLE_ROW_BYTES * seen.n + TILE_BYTES * seen.row_size
        tile_bytes = TILE_BYTES * min(width, seen.n) * seen.row_size
        return in_blocks(block, n_rows, row_bytes, device, execution, tile_bytes)

    return with_distance_kernels(in_tiles, [seen], n_rows, execution)


@dataclass(frozen=True)
class _Points(Accumulator):
    points: Array


@dataclass(frozen=True)
class _PlacingJob:
    place: Callable[[slice], Array]
    cost: Cost
    device: Device
    n_rows: int

    def bind(self, resources: Resources) -> tuple[Plan, Callable[[slice], _Points]]:
        return fit([self.cost], self.n_rows, resources), lambda rows: _Points(self.place(rows))
