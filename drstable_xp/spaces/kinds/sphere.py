"""Places on a sphere. The chord between two rises with their arc, so any quick search serves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from drstable_xp.runtime.arrays import Array, Device, dense_rows, to_host
from drstable_xp.spaces.kinds.features import Features
from drstable_xp.spaces.metrics import Metric


@dataclass(frozen=True, eq=False)
class Sphere(Features):
    """`data` holds points in three dimensions, on a sphere of diameter 1."""

    @classmethod
    def of(cls, angles: Array, metric: Metric) -> Sphere:
        return cls(_points(angles), metric)

    @property
    def given_width(self) -> int:
        return 2

    def reported(self, distances: Array) -> Array:
        xp = self.device.xp
        return 2 * xp.asin(xp.where(distances < 1, distances, 1.0))


def _points(angles: Array) -> Array:
    """Made on the host, since each backend rounds sines in its own way."""
    latitude, longitude = to_host(dense_rows(angles, slice(0, angles.shape[0]))).T.copy()
    radius = np.cos(latitude)
    columns = radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)
    return Device.of(angles).asarray(np.column_stack(columns) / 2)
