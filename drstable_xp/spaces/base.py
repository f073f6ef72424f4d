"""A space is a set of samples under a metric: it gives their reference distances.

Spaces hold the caller's array as it is, plus at most a few numbers per row. Rows are cast
and scaled when asked for, so the data may be memory-mapped and larger than memory.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Self

from drstable_xp.runtime.arrays import Array, Device, is_sparse, spans
from drstable_xp.spaces.metrics import DistanceKernel, Metric


@dataclass(frozen=True, eq=False)
class Space:
    """Distances are in the space's own units, which `reported` converts to the metric's.

    A distance runs from a row to a sample. The rows are the samples too, unless there are outside
    `queries`: a space of the same kind and units, whose rows are then the ones that are numbered.
    """

    data: Array
    metric: Metric
    queries: Self | None = field(default=None, kw_only=True)

    @property
    def viewer(self) -> Self:
        """The space that holds the rows."""
        return self if self.queries is None else self.queries

    @property
    def n_others(self) -> int:
        """How many samples can be a row's neighbours."""
        return self.n - 1 if self.queries is None else self.n

    def own(self, rows: Array) -> Array:
        """The sample that each row is, or −1 for an outside query."""
        return rows if self.queries is None else self.device.xp.full_like(rows, -1)

    def to_itself(self, rows: Array) -> Array:
        """The distances of some samples from themselves."""
        if self.metric.is_distance:
            return self.device.full(rows.shape[0], 0.0)
        return self.pairs(rows, rows, rows.shape[0] * self.row_size)

    @property
    def has_product(self) -> bool:
        """Whether a matrix product can estimate the distances."""
        return False

    @property
    def device(self) -> Device:
        return Device.of(self.data)

    @property
    def n(self) -> int:
        return self.data.shape[0]

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self.data)

    @property
    def width(self) -> int:
        """Values to be read for each sample."""
        return self.data.shape[1]

    @property
    def given_width(self) -> int:
        """The columns of the caller's features."""
        return self.width

    @property
    def row_size(self) -> int:
        """Values that a search handles for each sample: fewer than `width` in a sparse one."""
        return self.width

    @property
    def kernel_metric(self) -> Metric | None:
        """The metric that `with_distance_kernel` needs a kernel for, if the space can use one."""
        return None

    def with_distance_kernel(self, distance_kernel: DistanceKernel) -> Space:
        raise NotImplementedError

    def tile(self, rows: Array, columns: slice | Array) -> Array:
        """Distances from the samples `rows` to others, given as a run or by their ids."""
        raise NotImplementedError

    def ids(self, samples: slice | Array) -> Array:
        is_run = isinstance(samples, slice)
        return self.device.arange(samples.start, samples.stop) if is_run else samples

    def pairs(self, i: Array, j: Array, entries: int) -> Array:
        """Distances from i[t] to j[t], using temporaries of about `entries` values."""
        raise NotImplementedError

    def listed(self, rows: Array, samples: Array, entries: int) -> Array:
        """Distances from each of `rows` to its own row of `samples`."""
        xp = self.device.xp
        own = xp.reshape(xp.broadcast_to(rows[:, None], samples.shape), (-1,))
        entries = max(entries, rows.shape[0] * self.row_size)
        return xp.reshape(self.pairs(own, xp.reshape(samples, (-1,)), entries), samples.shape)

    def reported(self, distances: Array) -> Array:
        return distances


def all_distances(space: Space, count: int, first: int) -> Array:
    """Reported distances from the first `count` samples to those from `first` on."""
    device = space.device
    result = device.full((count, space.n - first), 0.0)
    width = min(space.n - first, max(device.chunk // space.row_size, 256))
    for rows in spans(count, device.chunk // width):
        for columns in spans(space.n, width, first):
            tile = space.tile(device.arange(rows.start, rows.stop), columns)
            result[rows, columns.start - first : columns.stop - first] = space.reported(tile)
    return result
