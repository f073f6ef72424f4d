"""What a map of a diagnosis marks, and where: the same in a plot and in the report."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np

from drstable_xp.diagnosis.results import Diagnosis, Finding
from drstable_xp.runtime.arrays import to_host

FIRST_FINDINGS = 6
MOST_NAMES, MOST_LETTERS = 40, 100
MOST_RINGS, MOST_LINKS = 300, 25
# In characters: a name that may always stand on the map, one that may at most, and all together.
SHORT_NAME, LONG_NAME, ALL_NAMES = 4, 20, 120
EM = 0.027  # the largest size of a tag's text, as a share of the map's longer side
# In ems: a character's width, the space around a tag's text, and a tag's height.
CHARACTER, PADDING, HEIGHT = 0.72, 0.95, 1.65
# Where a tag may stand, in ems from its point.
SHIFTS = np.mgrid[-8:8.1:0.5, -8:8.1:0.5].reshape(2, -1).T
# The ems that it would move to uncover all its own rows, and all the map's.
OWN_DETOUR, DETOUR = 12, 250
HATCHES = 45  # across the map
MARGIN = 0.04


@dataclass(frozen=True)
class Tag:
    """The text for a group or a finding of that `number`, `shift` ems from its `point`."""

    number: int
    text: str
    point: np.ndarray
    shift: np.ndarray

    @property
    def is_far(self) -> bool:
        """Whether it needs a line back to its point."""
        return bool(np.hypot(*self.shift) > 3)


def planar(points: np.ndarray) -> np.ndarray:
    """A single component is spread into a band."""
    if points.shape[1] > 1:
        return points
    heights = np.random.default_rng(0).permutation(len(points)) / len(points)
    return np.c_[points, 0.3 * heights * np.ptp(points)]


def framed(points: np.ndarray) -> np.ndarray:
    """About the origin, with one scale, in a square of side 1."""
    points = points / (np.abs(points).max() or 1.0)
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    return points / (np.ptp(points, axis=0).max() or 1.0) * (1 - 2 * MARGIN)


def extent(points: np.ndarray) -> np.ndarray:
    """The width and height that framed points need, with room for tags beside a thin map."""
    return (np.ptp(points, axis=0) + 2 * MARGIN).clip(min=0.5)


def letter(number: int) -> str:
    """A to Z, then AA, AB and so on."""
    before, last = divmod(number, len(ascii_uppercase))
    return (letter(before - 1) if before else "") + ascii_uppercase[last]


def keys(labels: Sequence[Hashable]) -> list[str]:
    """What stands for each group on the map: its name, the end of its name, or else a number."""
    names = [str(x) for x in labels]
    stem = names[0][: names[0].rfind(" ") + 1]  # as in "island 1", "island 2"
    shared = len(stem) if all(x.startswith(stem) for x in names) else 0
    for texts in names, [x[shared:] for x in names]:
        lengths = [len(x) for x in texts]
        if max(lengths) <= (LONG_NAME if sum(lengths) <= ALL_NAMES else SHORT_NAME):
            return texts
    return [str(1 + number) for number in range(len(names))]


def is_in(key: str, label: Hashable) -> bool:
    """Whether the name ends in its key, so that a legend need not give both."""
    return f" {label}".endswith(f" {key}")


def tags(found: Diagnosis, points: np.ndarray) -> tuple[list[Tag], list[Tag]]:
    """The groups' keys and the findings' letters, less any that find no room near their rows."""
    places = framed(points)
    edges = extent(places) / EM / 2
    places = places / EM
    taken: list[tuple[np.ndarray, np.ndarray]] = []  # the centre and the half size of each

    def placed(number: int, text: str, rows: np.ndarray) -> Tag | None:
        row = _middle(points, rows)
        centres = places[row] + SHIFTS
        half = np.array([PADDING + CHARACTER * len(text), HEIGHT]) / 2
        is_free = (abs(centres) + half <= edges).all(axis=1)
        for centre, other_half in taken:
            is_free &= (abs(centres - centre) >= half + other_half).any(axis=1)
        if not is_free.any():
            return None
        cost = np.hypot(*SHIFTS.T)
        cost += OWN_DETOUR * _covered(places[rows], centres, half)
        cost += DETOUR * _covered(places, centres, half)
        best = np.where(is_free, cost, np.inf).argmin()
        taken.append((centres[best], half))
        return Tag(number, text, points[row], SHIFTS[best])

    codes = to_host(found.group)
    texts = keys(found.labels)
    largest = np.argsort(-np.bincount(codes), stable=True)[:MOST_NAMES].tolist()
    names = [placed(g, texts[g], np.flatnonzero(codes == g)) for g in largest if len(texts) > 1]
    letters = [
        placed(number, letter(number), min(sides(x), key=len))
        for number, x in enumerate(found.findings[:MOST_LETTERS])
        if x.rows.shape[0] and x.kind != "misplaced"  # those have rings
    ]
    return [x for x in names if x], [x for x in letters if x]


def sides(finding: Finding) -> list[np.ndarray]:
    """On the host. A finding with no sides is all on one."""
    return [to_host(x) for x in finding.sides or [finding.rows] if x.shape[0]]


def strokes(finding: Finding, points: np.ndarray) -> np.ndarray:
    """Lines of shape (lines, 2 ends, 2): across a seam, over a fold, or between a tear's pieces."""
    if finding.links is not None:
        return points[_at_most(MOST_LINKS, to_host(finding.links))]
    if finding.kind == "folded":
        return _hatching(points[to_host(finding.rows)], np.ptp(points, axis=0).max() / HATCHES)
    if finding.kind == "torn" and len(finding.sides) > 1:
        main, *others = (_middle(points, x) for x in sorted(sides(finding), key=len, reverse=True))
        return points[[[main, other] for other in others]]
    return np.zeros((0, 2, 2))


def ringed(found: Diagnosis, drawn: np.ndarray) -> np.ndarray:
    """The misplaced rows; of many, some spread evenly over them, or rings would hide the map."""
    return _at_most(MOST_RINGS, drawn[to_host(found.misplaced)[drawn]])


def _at_most(count: int, rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + max(len(rows) - 1, 0) // count]


def _middle(points: np.ndarray, rows: np.ndarray) -> int:
    """The row nearest the median, since the median of two pieces may lie in the gap."""
    own = points[rows]
    return rows[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]


def _covered(points: np.ndarray, centres: np.ndarray, half: np.ndarray) -> np.ndarray:
    """About what share of the points lies under a box at each of the centres."""
    x, y = _at_most(500, points).T
    under = (abs(centres[:, :1] - x) < half[0]) & (abs(centres[:, 1:] - y) < half[1])
    return under.mean(axis=1)


def _hatching(points: np.ndarray, step: float) -> np.ndarray:
    """The diagonal of each cell of a grid that holds a point, or lies between such cells."""
    from scipy.ndimage import binary_closing

    corner = points.min(axis=0) - 1.5 * step
    held = np.zeros((HATCHES + 4, HATCHES + 4), bool)
    held[*((points - corner) / (step or 1.0)).astype(int).T] = True
    cells = np.argwhere(held | binary_closing(held, np.ones((3, 3))))
    return corner + step * np.stack([cells, cells + 1], axis=1)
