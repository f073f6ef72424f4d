"""What a map of a diagnosis marks, and where: the same in a plot and in the report."""

from __future__ import annotations

from dataclasses import dataclass
from string import ascii_uppercase as LETTERS

import numpy as np

from drstable_xp.backend import to_host
from drstable_xp.diagnosis.results import Diagnosis

MOST_NAMES, MOST_LETTERS, MOST_RINGS = 25, 6, 300


@dataclass(frozen=True)
class Tag:
    text: str
    x: float
    y: float


def planar(points: np.ndarray) -> np.ndarray:
    """A single component is spread into a band."""
    if points.shape[1] > 1:
        return points
    return np.c_[points, np.random.default_rng(0).uniform(0, 0.3, len(points)) * np.ptp(points)]


def names(found: Diagnosis, points: np.ndarray) -> list[Tag]:
    """Those of the largest groups, if there are several."""
    codes = to_host(found.group)
    largest = np.argsort(-np.bincount(codes), stable=True)[:MOST_NAMES]
    return [_tag(str(found.labels[g]), points[codes == g]) for g in largest if largest.size > 1]


def letters(found: Diagnosis, points: np.ndarray) -> list[Tag]:
    """The first findings about groups, lettered by their places: labels are often numbers."""
    return [
        _tag(letter, points[to_host(x.rows)])
        for letter, x in zip(LETTERS, found.findings[:MOST_LETTERS], strict=False)
        if x.kind not in ("misplaced", "distances")
    ][::-1]  # the worst is drawn last


def ringed(found: Diagnosis) -> np.ndarray:
    """The misplaced rows; of many, some spread evenly over them, or rings would hide the map."""
    rows = np.flatnonzero(to_host(found.misplaced))
    return rows[:: 1 + max(rows.size - 1, 0) // MOST_RINGS]


def _tag(text: str, points: np.ndarray) -> Tag:
    """On the point nearest the median, since the median of two pieces may lie in the gap."""
    return Tag(text, *points[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()])
