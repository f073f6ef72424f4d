"""Query rows drawn without replacement, and 95% intervals for means over them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.quality.labels import Labels
from drstable_xp.quality.measures import (
    MEASURES,
)
from drstable_xp.runtime.arrays import Array, Device

FEWEST_IN_GROUP = 2  # rows, which a variance needs
ENOUGH_IN_GROUP = 30  # rows; beyond this a group is drawn in proportion to its size


@dataclass(frozen=True)
class Sample:
    """Query rows, drawn apart within each labelled group, and estimates from their values.

    All on the host, so that one seed gives the same rows on every device.

    rows, groups: the rows in rising order, and the group of each. With no labels there is one.
    sizes: each group's number of rows in the data.
    """

    rows: np.ndarray
    groups: np.ndarray
    sizes: np.ndarray

    @classmethod
    def draw(cls, n: int, sample: Any, rng: Any, labels: Labels | None = None) -> Sample:
        """Without a `sample`, every row."""
        groups = np.zeros(n, np.int64) if labels is None else labels.codes
        sizes = np.bincount(groups)
        rows = np.arange(n)
        if sample is not None:
            count = validation.whole_number(sample, "sample", 2, n, f" for {n} samples")
            generator = np.random.default_rng(rng)
            members = np.split(np.argsort(groups, stable=True), np.cumsum(sizes)[:-1])
            quotas = zip(members, _quotas(sizes, count), strict=True)
            rows = np.sort(np.concatenate([generator.choice(*x, replace=False) for x in quotas]))
        return cls(rows, groups[rows], sizes)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.groups)

    @property
    def weights(self) -> np.ndarray:
        """How many rows each drawn row stands for."""
        return (self.sizes / self.counts)[self.groups]

    @property
    def is_even(self) -> bool:
        """Whether every drawn row stands for equally many, so that a plain mean is unbiased."""
        return bool((self.counts * self.sizes.sum() == self.sizes * self.rows.size).all())

    def by_group(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From values of shape (rows, K): each group's mean, and that mean's variance."""
        import pandas as pd

        grouped = pd.DataFrame(values).groupby(self.groups)
        unseen = (1 / self.counts - 1 / self.sizes)[:, None]
        return grouped.mean().to_numpy(), grouped.var().fillna(0).to_numpy() * unseen

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Of all the data's rows, estimated."""
        if self.is_even:
            return values.mean(axis=0)
        totals = self.by_group(values)[0] * self.sizes[:, None]
        return (totals.sum(axis=0) / self.sizes.sum()).reshape(values.shape[1:])

    def error(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The variance of `mean`, and its degrees of freedom, which are Satterthwaite's."""
        parts = self.by_group(values)[1] * (self.sizes[:, None] / self.sizes.sum()) ** 2
        variance = parts.sum(axis=0)
        shares = parts / np.where(variance > 0, variance, 1)
        inverse = (shares**2 / np.maximum(self.counts - 1, 1)[:, None]).sum(axis=0)
        return variance, 1 / np.where(inverse > 0, inverse, 1)


def _quotas(sizes: np.ndarray, count: int) -> np.ndarray:
    """Up to half of the `count` is shared out equally, and the rest in proportion to what is left.

    The total is above `count` only if that is too few to give every group its fewest, and half of
    its proportional share: many small groups must not leave the bulk of the data to two rows.
    """
    equal = np.clip(count // (2 * sizes.size), FEWEST_IN_GROUP, ENOUGH_IN_GROUP)
    first = np.minimum(sizes, equal)
    left = sizes - first
    spare = max(count - int(first.sum()), 0)
    running = np.cumsum(left) * spare // max(left.sum(), 1)
    return np.maximum(first + np.diff(running, prepend=0), count * sizes // (2 * sizes.sum()))


def query_rows(n: int, sample: Any, rng: Any, device: Device) -> Array:
    """Where there are no labels."""
    return device.asarray(Sample.draw(n, sample, rng).rows)


def interval(mean: Any, variance: Any, count: Any, population: Any, score: str = "") -> np.ndarray:
    """For a plain sample of a finite population. `variance` is that of the sampled values."""
    return students_interval(mean, variance * (1 / count - 1 / population), count - 1, score)


def students_interval(mean: Any, variance: Any, freedom: Any, score: str = "") -> np.ndarray:
    """Low above high, within the range of a `score`. `variance` is that of the mean."""
    from scipy.special import stdtrit

    half = stdtrit(np.maximum(freedom, 1), 0.975) * np.sqrt(variance)
    lowest, highest = MEASURES[score].bounds if score else (-np.inf, np.inf)
    return np.clip(np.stack([mean - half, mean + half]), np.minimum(mean, lowest), highest)


def share_interval(share: Any, variance: Any, freedom: Any, trials: Any, drawn: Any) -> np.ndarray:
    """Wilson's, which stays honest near 0 and 1, for as many trials as the `variance` is worth.

    That is at most the `trials` that were made, which are a share `drawn` of all.
    """
    from scipy.special import stdtrit

    spread = share * (1 - share)
    per_trial = np.maximum(variance / np.where(spread > 0, spread, 1), (1 - drawn) / trials)
    weight = stdtrit(np.maximum(freedom, 1), 0.975) ** 2 * per_trial
    half = np.sqrt(weight * spread + weight**2 / 4)
    low, high = ((share + weight / 2 + x) / (1 + weight) for x in (-half, half))
    return np.stack([np.clip(low, 0, share), np.where(share < 1, np.clip(high, share, 1), 1)])


def ratio_interval(totals: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """Σ totals / Σ weights over independent draws, a share from 0 to 1, and its 95% interval.

    The error is the jackknife's, on the logit scale. A few draws may carry most of it, so the
    degrees of freedom are Satterthwaite's, from each draw's part in it. With no weight it is 0.
    """
    from scipy.special import expit, logit, stdtrit

    count = weights.size
    used = np.count_nonzero(weights)
    ratio = float(totals.sum() / weights.sum()) if used else 0.0
    if used < 2:
        return ratio, 0.0, 1.0
    without = (totals.sum() - totals) / (weights.sum() - weights)
    squares = (without - without.mean()) ** 2
    if not (squares.any() and 0 < ratio < 1):
        return ratio, ratio, ratio
    freedom = min(squares.sum() ** 2 / (squares**2).sum(), used - 1)
    half = float(stdtrit(freedom, 0.975) * np.sqrt(squares.sum() * (count - 1) / count))
    low, high = expit(logit(ratio) + np.array([-half, half]) / (ratio * (1 - ratio))).tolist()
    return ratio, low, high
