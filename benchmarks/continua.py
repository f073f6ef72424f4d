"""Continuous data, with maps that are sound, stretched, folded or cut in a known place."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

ROWS, WIDTHS = (500, 1000, 2000, 5000), (3, 10, 50, 200)
NOISES = (0, 0.005, 0.01, 0.02)  # in every feature; a shape is about 1 across


@dataclass(frozen=True)
class Drawing:
    """A map. A fault has a `kind`, and `side`: 0 or 1 for a row on either side of it, else −1."""

    points: np.ndarray
    kind: str | None = None
    side: np.ndarray | None = None


Shape = tuple[np.ndarray, dict[str, Drawing]]


def _polar(radius: np.ndarray | float, angle: np.ndarray) -> np.ndarray:
    return np.c_[radius * np.cos(angle), radius * np.sin(angle)]


def _sides(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where(first, 0, np.where(second, 1, -1))


def _stretched(points: np.ndarray, rng: np.random.Generator) -> dict[str, Drawing]:
    """The sound map; 2 to 10 times as wide; and with one end magnified 5 to 20 times the other."""
    unit = (points - points.min(axis=0)) / np.ptp(points, axis=0).max()
    wide, warped = unit.copy(), unit.copy()
    wide[:, 0] *= rng.uniform(2, 10)
    rate = np.log(rng.uniform(5, 20))
    warped[:, 0] = np.exp(rate * (unit[:, 0] - 0.5)) / rate
    return {"sound": Drawing(points), "stretched": Drawing(wide), "warped": Drawing(warped)}


def sheet(n: int, rng: np.random.Generator) -> Shape:
    u, v = rng.uniform(size=(2, n))
    crease, tip, line = rng.uniform(0.5, 0.75), rng.uniform(0.1, 0.5), rng.uniform(0.3, 0.7)
    opening = rng.uniform(0.5, 1) * np.sign(v - line) * np.maximum(u - tip, 0)
    return np.c_[u, v, 0.3 * (u - 0.5) ** 2], {
        **_stretched(np.c_[u, v], rng),
        "bent": Drawing(_polar(1 + v, 2.5 * u)),
        "folded over": Drawing(np.c_[-abs(u - crease), v], "folded", 1 * (u > crease)),
        "slit": Drawing(np.c_[u, v + opening], "torn", 1 * (v > line)),
    }


def tube(n: int, rng: np.random.Generator) -> Shape:
    angle, height = rng.uniform(0, 2 * np.pi, n), rng.uniform(0, rng.uniform(0.5, 1.5), n)
    points = np.c_[_polar(0.3, angle), height]
    halves = 1 * (angle > np.pi)
    return points, {
        **_stretched(_polar(0.5 + height, angle), rng),
        "flattened": Drawing(points[:, [0, 2]], "folded", halves),
        "cut flat": Drawing(np.c_[0.3 * angle, height], "torn", halves),
    }


def ring(n: int, rng: np.random.Generator) -> Shape:
    angle = rng.uniform(0, 2 * np.pi, n)
    radius = 0.5 + rng.uniform(0.005, 0.04) * rng.normal(size=n)
    lap = rng.uniform(1.1, 1.3)
    halves = 1 * (angle > np.pi)
    return _polar(radius, angle), {
        **_stretched(_polar(radius, angle), rng),
        "ends overlaid": Drawing(_polar(radius, lap * angle), "folded", halves),
        "flattened": Drawing(np.c_[np.cos(angle) / 2, radius], "folded", halves),
        "opened": Drawing(_polar(radius, rng.uniform(0.5, 0.85) * angle), "torn", halves),
        "cut flat": Drawing(np.c_[angle / 2, radius], "torn", halves),
    }


def sphere(n: int, rng: np.random.Generator) -> Shape:
    """No flat map of it is sound, so those that are have three components."""
    height, angle = rng.uniform(-1, 1, n), rng.uniform(0, 2 * np.pi, n)
    radius = np.sqrt(1 - height**2)
    points = np.c_[_polar(radius, angle), height] / 2
    halves = 1 * (angle > np.pi)
    return points, {
        **_stretched(points, rng),
        "flattened": Drawing(points[:, :2], "folded", 1 * (height > 0)),
        "cut flat": Drawing(np.c_[angle, np.arcsin(height)], "torn", halves),
        "peeled": Drawing(np.c_[(angle - np.pi) * radius, np.arcsin(height)], "torn", halves),
    }


def tree(n: int, rng: np.random.Generator) -> Shape:
    """Three to five branches from one point."""
    count = rng.integers(3, 6)
    branch, along = rng.integers(count, size=n), rng.uniform(0, 0.7, n)
    width = rng.uniform(0.005, 0.03) * rng.normal(size=(n, 2))
    angle = 2 * np.pi * branch / count
    points = _polar(along, angle) + width
    is_moved = (branch == 0) & (along > rng.uniform(0.2, 0.4))
    overlaid = _polar(along, np.where(branch == 1, 0, angle)) + width
    grafted = points.copy()  # the end of one branch continues another, tip first
    grafted[is_moved] = (_polar(1.4 - along, np.full(n, 2 * np.pi / count)) + width)[is_moved]
    return points, {
        **_stretched(points, rng),
        "branches overlaid": Drawing(overlaid, "folded", _sides(branch == 0, branch == 1)),
        "branch grafted": Drawing(grafted, "torn", _sides(is_moved, branch == 0)),
    }


SHAPES: dict[str, Callable[[int, np.random.Generator], Shape]] = {
    x.__name__: x for x in (sheet, tube, ring, sphere, tree)
}


def lifted(points: np.ndarray, width: int, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Turned at random among `width` features, each of which gets noise."""
    axes = np.linalg.qr(rng.normal(size=(width, points.shape[1])))[0]
    return points @ axes.T + noise * rng.normal(size=(len(points), width))


def is_named(findings: tuple, drawing: Drawing) -> bool:
    """Whether a finding of its kind has 80% of each of two sides on its own side of the fault."""
    assert drawing.side is not None
    for finding in findings:
        if finding.kind == drawing.kind and len(finding.sides) == 2:
            one, other = (drawing.side[x] for x in finding.sides)
            if any(min(np.mean(one == x), np.mean(other == 1 - x)) >= 0.8 for x in (0, 1)):
                return True
    return False
