"""Scores from integer totals, on the host.

Totals are taken as Python integers, so nothing overflows and each score is the correctly
rounded value of its fraction. `rows` is the number of query rows behind a total.
"""

from __future__ import annotations

from typing import Any

import numpy as np


def exact(values: Any) -> np.ndarray:
    return np.asarray(values).astype(object)


def _ratio(top: Any, bottom: Any) -> np.ndarray:
    return np.asarray(top / bottom, dtype=np.float64)


def twice_worst_penalty(n: int, k: Any) -> np.ndarray:
    """G / N: twice the largest penalty that one row can have."""
    k = exact(k)
    return np.where(2 * k < n, k * (2 * n - 3 * k - 1), (n - k) * (n - k - 1))


def rank_score(penalty: Any, rows: Any, n: int, k: Any) -> np.ndarray:
    """Trustworthiness or continuity."""
    worst = exact(rows) * twice_worst_penalty(n, k)
    return _ratio(worst - 2 * exact(penalty), worst)


def chance(n: int, k: Any, convention: str = "standard") -> np.ndarray:
    """The mean trustworthiness and continuity of a random embedding."""
    k = exact(k)
    excess = n - k + (2 if convention == "drstable" else 0)
    worst = (n - 1) * twice_worst_penalty(n, k)
    return _ratio(worst - k * (n - k - 1) * excess, worst)
