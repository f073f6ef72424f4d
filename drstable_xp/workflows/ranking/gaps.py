"""Fill the gaps of a table by regression on one common factor, and draw other likely values."""

from __future__ import annotations

import numpy as np

from drstable_xp.embeddings.pca.pca import pca
from drstable_xp.execution.settings import Execution
from drstable_xp.runtime.arrays import Array, Device
from drstable_xp.workflows.ranking.indicators import extremes, standardized

ROUNDS = 30
LEAST_NOISE = 0.01  # of a column's variance, so that no one column becomes the factor


class Filling:
    """Each column is intercept + slope × factor + normal noise, fitted by EM to its known cells.

    Columns are held in units of their known values' standard deviation. Each must vary.
    """

    def __init__(self, values: Array, execution: Execution) -> None:
        self.device = Device.of(values)
        xp = self.device.xp
        self.values = values
        self.low, self.high = extremes(values)
        known = xp.astype(~xp.isnan(values), xp.float64)
        count = xp.sum(known, axis=0)
        span = self.high - self.low
        z = xp.where(xp.isnan(values), 0.0, (values - self.low) / span)
        centre = xp.sum(z, axis=0) / count
        z -= centre * known
        spread = xp.sqrt(xp.sum(z * z, axis=0) / count)
        z /= spread
        self.centre = self.low + centre * span
        self.spread = spread * span

        factor = standardized(pca(z, n_components=1, execution=execution).embedding)[:, 0]
        variance = xp.ones_like(factor) / 2
        for _ in range(ROUNDS):
            level = factor @ known / count
            covariance = factor @ z / count
            slope = covariance / ((factor**2 + variance) @ known / count - level**2)
            intercept = -slope * level
            noise = (1 - slope * covariance) * count / xp.maximum(count - 2, 1.0)
            noise = xp.maximum(noise, LEAST_NOISE)
            variance = 1 / (1 + known @ (slope**2 / noise))
            factor = variance * (z @ (slope / noise) - known @ (intercept * slope / noise))
        self.factor = factor[:, None]
        self.factor_error = xp.sqrt(variance)[:, None]
        self.intercept = intercept
        self.slope = slope
        self.noise = xp.sqrt(noise)

    def expected(self) -> Array:
        return self._filled(self.slope * self.factor)

    def drawn(self, seed: int) -> Array:
        """An item's gaps share the error of its factor, and each has noise of its own."""
        n, width = self.values.shape
        errors = self.device.asarray(np.random.default_rng(seed).standard_normal((n, width + 1)))
        factor = self.factor + self.factor_error * errors[:, :1]
        return self._filled(self.slope * factor + self.noise * errors[:, 1:])

    def _filled(self, z: Array) -> Array:
        """No filled value lies beyond the known ones."""
        xp = self.device.xp
        guesses = self.centre + self.spread * (self.intercept + z)
        guesses = xp.minimum(xp.maximum(guesses, self.low), self.high)
        return xp.where(xp.isnan(self.values), guesses, self.values)
