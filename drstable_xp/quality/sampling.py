"""Query rows drawn without replacement, and 95% intervals for means over them."""

from __future__ import annotations

from typing import Any

import numpy as np

from drstable_xp import inputs
from drstable_xp.backend import Array, Place

NOT_NEGATIVE = (
    *("trustworthiness", "continuity", "q_nx"),
    *("neighbourhood_hit", "original_neighbourhood_hit"),
)


def query_rows(n: int, sample: Any, rng: Any, place: Place) -> Array:
    """Drawn on the host, so that one seed gives the same rows on every device."""
    if sample is None:
        return place.arange(0, n)
    count = inputs.whole_number(sample, "sample", 2, n, f" for {n} samples")
    return place.asarray(np.sort(np.random.default_rng(rng).choice(n, count, replace=False)))


def interval(mean: Any, variance: Any, count: Any, population: Any, score: str = "") -> np.ndarray:
    """Student's interval for a finite population, low above high, within the range of a `score`.

    `variance` is that of the sampled values, with count − 1 degrees of freedom.
    """
    from scipy.special import stdtrit

    half = stdtrit(count - 1, 0.975) * np.sqrt(variance * (1 / count - 1 / population))
    half = np.where(count == population, 0.0, half)
    lowest = np.minimum(mean, 0) if score in NOT_NEGATIVE else -np.inf
    return np.clip(np.stack([mean - half, mean + half]), lowest, 1 if score else np.inf)


def ratio_interval(totals: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """Σ totals / Σ weights over independent draws, a share from 0 to 1, and its 95% interval.

    The error is the jackknife's, on the logit scale. A few draws may carry most of it, so the
    degrees of freedom are Satterthwaite's, from each draw's part in it. With no weight it is 0.
    """
    from scipy.special import expit, logit, stdtrit

    count, used = weights.size, np.count_nonzero(weights)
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
