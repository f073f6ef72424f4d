"""Feature rows under a metric that runs only on the host."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.runtime.arrays import (
    Array,
    dense_rows,
)
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.metrics import BOOLEAN
from drstable_xp.spaces.tiles.dense_tiles import presence_counts
from drstable_xp.spaces.tiles.terms import ratio


@dataclass(frozen=True, eq=False)
class SciPyFeatures(Space):
    """NumPy rows under a callable, or under a metric that only SciPy has."""

    needs_host = True

    @cached_property
    def parameters(self) -> dict[str, Any]:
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
            return _from_counts(self.metric.name, a.shape[1], *presence_counts(a, b))
        return cdist(a, b, self.metric.function or self.metric.name, **self.parameters)

    def _between(self, rows: Array, columns: Array) -> Array:
        distances = self._cdist(dense_rows(self.viewer.data, rows), dense_rows(self.data, columns))
        distances[self.own(rows)[:, None] == columns] = 0
        if distances.size and distances.min() >= 0 and distances.max() < np.inf:
            return distances
        distances[(distances < 0) & (distances > -1e-12)] = 0
        valid = np.isfinite(distances) & (distances >= 0)
        if not valid.all():
            i, j = validation.first_true(~valid)
            raise ValueError(
                f"the {self.metric.name} metric gives {distances[i, j]} between rows {rows[i]} "
                f"and {columns[j]}; distances must be finite and not negative"
            )
        return distances

    def tile(self, rows: Array, columns: slice | Array) -> Array:
        return self._between(rows, self.ids(columns))

    def pairs(self, i: Array, j: Array, entries: int) -> Array:
        runs = np.flatnonzero(np.diff(i)) + 1
        groups = zip(np.split(i, runs), np.split(j, runs), strict=True)
        return np.concatenate([self._between(own[:1], others).ravel() for own, others in groups])


@np.errstate(invalid="ignore")
def _from_counts(name: str, width: int, left: Array, right: Array, both: Array) -> Array:
    """SciPy's boolean metrics. Each is one division of whole numbers, so it has SciPy's bits."""
    if name == "russellrao":
        return (width - both) / width
    if name == "yule":
        ranked = (left - both) * (right - both)
        return ratio(2 * ranked, both * (width - left - right + both) + ranked)
    unequal = left + right - 2 * both
    if name == "dice":
        return unequal / (left + right)
    return 2 * unequal / (width + unequal if name == "rogerstanimoto" else 2 * unequal + both)
