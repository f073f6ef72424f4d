"""A space is a set of samples under a metric: it gives their reference distances.

Spaces hold the caller's array as it is, plus at most a few numbers per row. Rows are cast
and scaled when asked for, so the data may be memory-mapped and larger than memory.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from drstable_xp import inputs
from drstable_xp.backend import (
    Array,
    Place,
    dense_rows,
    is_sparse,
    spans,
)
from drstable_xp.kernels.metrics import ANGULAR, BOOLEAN, EUCLIDEAN, RESCALED, Metric, Ruler
from drstable_xp.kernels.scaling import row_units


@dataclass(frozen=True, eq=False)
class Space:
    """Distances are in the space's own units, which `reported` converts to the metric's."""

    data: Array
    metric: Metric

    @property
    def place(self) -> Place:
        return Place.of(self.data)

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
    def row_size(self) -> int:
        """Values that a search handles for each sample: fewer than `width` in a sparse one."""
        return self.width

    @property
    def ruled_metric(self) -> Metric | None:
        """The metric of the ruler that `with_ruler` takes; None if the space has no use for one."""
        return None

    def with_ruler(self, ruler: Ruler) -> Space:
        raise NotImplementedError

    def tile(self, rows: Array, columns: slice) -> Array:
        """Distances from the samples `rows` to a run of samples."""
        raise NotImplementedError

    def pairs(self, i: Array, j: Array, entries: int) -> Array:
        """Distances from i[t] to j[t], using temporaries of about `entries` values."""
        raise NotImplementedError

    def listed(self, rows: Array, samples: Array, entries: int) -> Array:
        """Distances from each of `rows` to its own row of `samples`."""
        xp = self.place.xp
        own = xp.reshape(xp.broadcast_to(rows[:, None], samples.shape), (-1,))
        entries = max(entries, rows.shape[0] * self.row_size)
        return xp.reshape(self.pairs(own, xp.reshape(samples, (-1,)), entries), samples.shape)

    def reported(self, distances: Array) -> Array:
        return distances

    def from_new(self, new: Array) -> Array:
        """Reported distances from new samples, given as float64 rows, to all of these."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Features(Space):
    """Feature rows under a portable metric.

    `scale` is the power of two that brings the widest column's range to at most `extent`. For
    angular metrics `units` holds each row's own power of two, mean and length. A `ruler`
    stands in for the metric's own code.
    """

    scale: float = 1.0
    extent: float = 1.0
    units: Array | None = None
    ruler: Ruler | None = None

    @property
    def ruled_metric(self) -> Metric | None:
        return None if self.is_sparse and self.is_euclidean else self.metric

    def with_ruler(self, ruler: Ruler) -> Features:
        return replace(self, ruler=ruler)

    @property
    def is_euclidean(self) -> bool:
        """Whether a matrix product can stand in for the distances."""
        return self.metric.name in EUCLIDEAN and self.extent == 1

    @property
    def rooted(self) -> bool:
        """Whether a Euclidean space's distance is the root of the sum of squares."""
        return self.metric.name != "sqeuclidean"

    def points(self, rows: slice | Array) -> Array:
        """The float64 rows that the reference distance is taken between."""
        block = dense_rows(self.data, rows)
        if self.units is None:
            return block * self.scale
        units = dense_rows(self.units, rows)
        return (block * units[:, 0:1] - units[:, 1:2]) / units[:, 2:3]

    def chunks(self) -> list[slice]:
        return list(spans(self.n, self.place.chunk // self.width))

    def tile(self, rows: Array, columns: slice) -> Array:
        return (self.ruler or self.metric).between(self.points(rows), self.points(columns))

    def pairs(self, i: Array, j: Array, entries: int) -> Array:
        place = self.place
        step = min(entries, place.chunk * (8 if place.is_gpu else 1) // 2) // self.row_size
        parts = [self._paired(i[part], j[part]) for part in spans(i.shape[0], step)]
        return place.xp.concat(parts) if parts else place.full(0, 0.0)

    def _paired(self, i: Array, j: Array) -> Array:
        return (self.ruler or self.metric).paired(self.points(i), self.points(j))

    def reported(self, distances: Array) -> Array:
        if self.metric.name in ANGULAR:
            return distances * distances / 2
        if self.metric.name not in RESCALED:
            return distances
        if self.metric.name == "minkowski":
            distances = distances ** (1 / self.metric.p)
        return distances / self.scale if self.rooted else distances / self.scale / self.scale

    def from_new(self, new: Array) -> Array:
        units = None if self.units is None else row_units(new, self.metric, "X")
        points = replace(self, data=new, units=units).points(slice(0, new.shape[0]))
        tiles = [self.metric.between(points, self.points(columns)) for columns in self.chunks()]
        return self.reported(self.place.xp.concat(tiles, axis=1))


@dataclass(frozen=True, eq=False)
class Precomputed(Space):
    """A square matrix, each row taken as it stands, or a condensed vector of pairs i < j."""

    @property
    def n(self) -> int:
        length = self.data.shape[0]
        return inputs.condensed_size(length) if self.data.ndim == 1 else length

    @property
    def width(self) -> int:
        return 1

    def tile(self, rows: Array, columns: slice) -> Array:
        others = self.place.arange(columns.start, columns.stop)
        if self.data.ndim == 1:
            return self._lookup(rows[:, None], others[None, :])
        return self._cleaned(dense_rows(self.data[:, columns], rows), rows[:, None] == others)

    def pairs(self, i: Array, j: Array, entries: int) -> Array:
        return self._lookup(i, j)

    def from_new(self, new: Array) -> Array:
        if self.place.xp.any(new < 0):
            raise ValueError("X has a negative distance")
        return new

    def _lookup(self, i: Array, j: Array) -> Array:
        xp = self.place.xp
        if self.data.ndim == 2:
            return self._cleaned(self.data[i, j], i == j)
        low, high = xp.minimum(i, j), xp.maximum(i, j)
        index = xp.where(i == j, 0, low * (2 * self.n - low - 3) // 2 + high - 1)
        return self._cleaned(self.data[index], i == j)

    def _cleaned(self, distances: Array, diagonal: Array) -> Array:
        """Rounding may have left a negative entry or a non-zero diagonal."""
        xp = self.place.xp
        distances = xp.astype(distances, xp.float64, copy=False)
        return xp.where(diagonal | (distances < 0), 0.0, distances)


@dataclass(frozen=True, eq=False)
class SciPyFeatures(Space):
    """NumPy rows under a callable, or under a metric that only SciPy has."""

    needs_host = True

    @cached_property
    def _parameters(self) -> dict[str, Any]:
        """Taken from all the rows: SciPy would estimate them anew from each block."""
        if self.metric.name == "seuclidean":
            return {"V": np.var(self.data, axis=0, ddof=1, dtype=np.float64)}
        if self.metric.name == "mahalanobis":
            try:
                return {"VI": np.linalg.inv(np.atleast_2d(np.cov(self.data, rowvar=False)))}
            except np.linalg.LinAlgError:
                raise ValueError(
                    "the mahalanobis metric needs columns that are neither constant nor dependent"
                ) from None
        return {}

    def _cdist(self, a: Array, b: Array) -> Array:
        from scipy.spatial.distance import cdist

        if self.metric.name in BOOLEAN:
            a, b = a != 0, b != 0
        return cdist(a, b, self.metric.function or self.metric.name, **self._parameters)

    def from_new(self, new: Array) -> Array:
        return self._cdist(new, dense_rows(self.data, slice(0, self.n)))

    def _between(self, rows: Array, columns: Array) -> Array:
        distances = self._cdist(dense_rows(self.data, rows), dense_rows(self.data, columns))
        distances[(rows[:, None] == columns) | ((distances < 0) & (distances > -1e-12))] = 0
        valid = np.isfinite(distances) & (distances >= 0)
        if not valid.all():
            i, j = inputs.first_true(~valid)
            raise ValueError(
                f"the {self.metric.name} metric gives {distances[i, j]} between rows {rows[i]} "
                f"and {columns[j]}; distances must be finite and not negative"
            )
        return distances

    def tile(self, rows: Array, columns: slice) -> Array:
        return self._between(rows, np.arange(columns.start, columns.stop))

    def pairs(self, i: Array, j: Array, entries: int) -> Array:
        runs = np.flatnonzero(np.diff(i)) + 1
        groups = zip(np.split(i, runs), np.split(j, runs), strict=True)
        return np.concatenate([self._between(own[:1], others).ravel() for own, others in groups])
