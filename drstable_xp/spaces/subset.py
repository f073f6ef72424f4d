"""Some of a space's samples, at the same distances from each other."""

from __future__ import annotations

from dataclasses import dataclass, replace

from drstable_xp.runtime.arrays import Array, dense_rows
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.kinds.features import Features


def subset(space: Space, ids: Array) -> Space:
    """Features are copied, which keeps their quick searches. Any other space is read in place."""
    if not isinstance(space, Features):
        return view(space, ids)
    is_indexable = space.is_sparse or space.device.is_numpy
    data = space.data[ids] if is_indexable else space.device.xp.take(space.data, ids, axis=0)
    return replace(
        space, data=data, units=None if space.units is None else dense_rows(space.units, ids)
    )


def view(space: Space, ids: Array) -> Space:
    """With no copy, and so with no quick estimates for a search."""
    return _View(ids, space.metric, space)


def copied_bytes(space: Space, count: int) -> int:
    """About what a `subset` of so many samples takes."""
    if not isinstance(space, Features):
        return 0
    if space.is_sparse:
        return 16 * space.data.nnz * count // space.n
    return count * space.data.shape[1] * getattr(space.data, "itemsize", 8)


def in_own_units(space: Space) -> Space:
    """The distances that are ranked. Those that are reported may round two of them to one."""
    return _InOwnUnits(space.device.arange(0, space.n), space.metric, space)


@dataclass(frozen=True, eq=False)
class _View(Space):
    """`data` holds the ids in the `whole`."""

    whole: Space

    @property
    def width(self) -> int:
        return self.whole.width

    def tile(self, rows: Array, columns: slice | Array) -> Array:
        return self.whole.tile(self.data[rows], self.data[columns])

    def pairs(self, i: Array, j: Array, entries: int) -> Array:
        return self.whole.pairs(self.data[i], self.data[j], entries)

    def reported(self, distances: Array) -> Array:
        return self.whole.reported(distances)


class _InOwnUnits(_View):
    def reported(self, distances: Array) -> Array:
        return distances
