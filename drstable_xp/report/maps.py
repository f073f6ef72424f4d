"""The maps: a still image of each, for print and with scripts off, and the script's data."""

from __future__ import annotations

import base64
import gzip
import json
from dataclasses import dataclass

import numpy as np

from drstable_xp.core import palette
from drstable_xp.diagnosis import marks
from drstable_xp.diagnosis.results import Diagnosis
from drstable_xp.report import images
from drstable_xp.report.study import Maps, Study
from drstable_xp.runtime.arrays import to_host

MOST_POINTS, POINTS_OF_ALL_MAPS = 100_000, 1_000_000
POINTS_OF_A_PART = 50  # of each group and each side of a finding, drawn whatever the sample
GRID = 2**18  # the script's coordinates are whole parts of this
LONGEST_ID = 120


@dataclass(frozen=True)
class Map:
    """Places are in shares of the side, from the top left. `strokes` are the findings' paths."""

    points: np.ndarray
    extent: np.ndarray
    image: str
    names: list[marks.Tag]
    letters: list[marks.Tag]
    rings: np.ndarray
    strokes: list[str]

    @classmethod
    def of(cls, coordinates: np.ndarray, found: Diagnosis, rows: np.ndarray) -> Map:
        """The dots and rings are of `rows`, and the other marks of every row."""
        points = 0.5 + marks.framed(marks.planar(coordinates.astype(np.float64))) * [1, -1]
        colours = palette.groups(len(found.labels))[to_host(found.group)]
        names, letters = marks.tags(found, points)
        return cls(
            points=points[rows],
            extent=marks.extent(points),
            image=images.dots(points[rows], colours[rows], dot_radius(rows.size)),
            names=names,
            letters=letters,
            rings=points[marks.ringed(found, rows)],
            strokes=[_path(marks.strokes(x, points)) for x in found.findings],
        )


def drawn_rows(maps: Maps, seed: int) -> np.ndarray:
    """All the rows, or a random sample in which no group or finding goes unseen."""
    most = min(MOST_POINTS, POINTS_OF_ALL_MAPS // len(maps.diagnoses))
    rng = np.random.default_rng(seed)
    turns = rng.random(len(maps.neighbours))
    parts = []
    for found in maps.diagnoses.values():
        codes = to_host(found.group)
        parts += [np.flatnonzero(codes == g) for g in range(len(found.labels))]
        parts += [side for x in found.findings for side in marks.sides(x)]
    each = min(POINTS_OF_A_PART, most // 2 // len(parts))
    for rows in parts:
        turns[rng.permutation(rows)[:each]] = -1
    return np.sort(np.argsort(turns)[:most])


def dot_radius(n: int) -> float:
    """As a share of the map's side."""
    return float(np.clip(0.2 / n**0.5, 0.0012, 0.01))


def colours(found: Diagnosis) -> list[str]:
    return [f"#{x.tobytes().hex()}" for x in palette.groups(len(found.labels))]


def script_data(study: Study, maps: Maps, drawn: dict[str, Map], rows: np.ndarray) -> str:
    """JSON, compressed and in base 64, in which no id or label can be taken for markup.

    It counts rows by their position in `rows`. A neighbour that is not drawn is −1.
    """
    ids = rows + 1 if study.ids is None else np.fromiter(study.ids, object)[rows]
    positions = np.full(len(maps.neighbours), -1)
    positions[rows] = np.arange(rows.size)

    def steps(some: np.ndarray) -> list[int]:
        return np.diff(np.sort(positions[some][positions[some] >= 0]), prepend=0).tolist()

    def whole(values: np.ndarray, parts: int) -> list[int]:
        return (values * parts).round().astype(int).tolist()

    def one(name: str, found: Diagnosis) -> dict[str, object]:
        return {
            "name": name,
            "places": whole(drawn[name].points.T, GRID) if name in drawn else None,
            "labels": [str(label) for label in found.labels],
            "colours": colours(found),
            "group": to_host(found.group)[rows].tolist(),
            "trustworthiness": whole(to_host(found.trustworthiness)[rows], 1000),
            "continuity": whole(to_host(found.continuity)[rows], 1000),
            "misplaced": np.flatnonzero(to_host(found.misplaced)[rows]).tolist(),
            "findings": [[steps(side) for side in marks.sides(x)] for x in found.findings],
        }

    body = {
        "ids": [str(x)[:LONGEST_ID] for x in ids.tolist()],
        "longestId": LONGEST_ID,
        "neighbours": positions[maps.neighbours[rows]].ravel().tolist(),
        "maps": [one(*entry) for entry in maps.diagnoses.items()],
        "grid": GRID,
        "radius": dot_radius(rows.size),
    }
    text = json.dumps(body, separators=(",", ":")).encode()
    return base64.b64encode(gzip.compress(text, compresslevel=4, mtime=0)).decode()


def _path(lines: np.ndarray) -> str:
    return "".join(f"M{a:.5f},{b:.5f} {c:.5f},{d:.5f}" for a, b, c, d in lines.reshape(-1, 4))
