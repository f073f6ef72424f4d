"""Feature rows under a metric that runs on any backend."""

from __future__ import annotations

from dataclasses import dataclass, replace

from drstable_xp.runtime.arrays import (
    Array,
    dense_rows,
    spans,
)
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.metrics import ANGULAR, EUCLIDEAN, MAPPED, RESCALED, DistanceKernel, Metric


@dataclass(frozen=True, eq=False)
class Features(Space):
    """Feature rows under a portable metric.

    `scale` is the power of two that brings the widest column's range to at most `extent`. For
    angular metrics `units` holds each row's own power of two, mean and length, and for
    Hellinger's its total in place of the length. A `distance_kernel` stands in for the metric's own
    code.
    """

    scale: float = 1.0
    extent: float = 1.0
    units: Array | None = None
    distance_kernel: DistanceKernel | None = None

    @property
    def kernel_metric(self) -> Metric | None:
        return Metric("euclidean") if self.metric.name in MAPPED else self.metric

    def with_distance_kernel(self, distance_kernel: DistanceKernel) -> Features:
        return replace(self, distance_kernel=distance_kernel)

    @property
    def is_euclidean(self) -> bool:
        """Whether the distances are Euclidean, or their squares, between the `points`."""
        return self.metric.name in EUCLIDEAN and self.extent == 1

    @property
    def has_product(self) -> bool:
        return self.is_euclidean or (not self.metric.is_distance and not self.is_sparse)

    @property
    def is_scaled(self) -> bool:
        """Whether its metric has any use for a `scale`."""
        return self.metric.name in (*RESCALED, "canberra", "braycurtis", "inner_product")

    @property
    def rooted(self) -> bool:
        """Whether a Euclidean space's distance is the root of the sum of squares."""
        return self.metric.name not in ("sqeuclidean", "packed_hamming", "inner_product")

    def points(self, rows: slice | Array) -> Array:
        """The float64 rows that the reference distance is taken between."""
        block = dense_rows(self.data, rows)
        if self.units is None:
            return block * self.scale
        units = dense_rows(self.units, rows)
        block = (block * units[:, 0:1] - units[:, 1:2]) / units[:, 2:3]
        return self.device.xp.sqrt(block) if self.metric.name == "hellinger" else block

    def with_points(self, points: Array) -> Features:
        """The same space over its own `points`, which then need no more arithmetic."""
        return _OfPoints(points, self.metric, extent=self.extent, queries=self.queries)

    def chunks(self) -> list[slice]:
        return list(spans(self.n, self.device.chunk // self.width))

    def tile(self, rows: Array, columns: slice | Array) -> Array:
        distance_kernel = self.distance_kernel or self.metric
        points = self.viewer.points(rows)
        if not self.is_sparse:
            return distance_kernel.between(points, self.points(columns))
        others, height = self.ids(columns), rows.shape[0]  # made dense a few at a time
        parts = spans(others.shape[0], max(height, 4 * height * others.shape[0] // self.width, 8))
        tiles = [distance_kernel.between(points, self.points(others[part])) for part in parts]
        return self.device.xp.concat(tiles, axis=1)

    def pairs(self, i: Array, j: Array, entries: int) -> Array:
        device = self.device
        step = min(entries, device.chunk * (8 if device.is_gpu else 1) // 2) // self.row_size
        parts = [self._paired(i[part], j[part]) for part in spans(i.shape[0], step)]
        return device.xp.concat(parts) if parts else device.full(0, 0.0)

    def _paired(self, i: Array, j: Array) -> Array:
        return (self.distance_kernel or self.metric).paired(self.viewer.points(i), self.points(j))

    def reported(self, distances: Array) -> Array:
        if self.metric.name in ANGULAR:
            return distances * distances / 2
        if self.metric.name not in (*RESCALED, "inner_product"):
            return distances
        if self.metric.name == "minkowski":
            distances = distances ** (1 / self.metric.p)
        return distances / self.scale if self.rooted else distances / self.scale / self.scale


class _OfPoints(Features):
    def points(self, rows: slice | Array) -> Array:
        return dense_rows(self.data, rows)
