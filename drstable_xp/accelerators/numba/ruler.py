"""Reference distances in one compiled loop."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from drstable_xp.accelerators.numba.tiles import distance_tile
from drstable_xp.backend import Array
from drstable_xp.spaces.metrics import Metric


@dataclass(frozen=True)
class NumbaRuler:
    metric: Metric

    def between(self, a: Array, b: Array) -> Array:
        left, right = np.ascontiguousarray(a), np.ascontiguousarray(b.T)
        return distance_tile(left, right, self.metric.name != "sqeuclidean")

    def paired(self, a: Array, b: Array) -> Array:
        return self.metric.paired(a, b)
