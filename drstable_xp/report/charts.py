"""The report's charts, laid out for charts.html to draw as SVG.

Matplotlib takes longer over twenty figures than all the scores of a small data set take.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from drstable_xp.core import palette
from drstable_xp.quality.coranking.curves import Coranking
from drstable_xp.quality.distances.fidelity import Fidelity
from drstable_xp.report import images
from drstable_xp.report.study import Examination
from drstable_xp.runtime.arrays import to_host

LEFT, RIGHT, TOP, BOTTOM = 56, 390, 10, 250
MOST_POINTS, PIXELS = 200, 192
COLOURS = (*palette.LINES[:-1], "currentColor")  # black, or white in the dark theme
CELL_COLOUR = (20, 115, 210)
DASHES = ("", "7 3", "8 3 2 3", "3 2")


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    is_log: bool = False

    def share(self, values: np.ndarray) -> np.ndarray:
        """How far along the axis."""
        scale = np.log if self.is_log else np.asarray
        start, end = scale([self.low, self.high])
        return ((scale(values) - start) / ((end - start) or 1.0)).clip(0, 1)

    def ticks(self) -> list[tuple[float, str]]:
        """Round values: each one's share, and its text."""
        if self.is_log:
            values = np.outer(10.0 ** np.arange(10), [1, 3] if self.high < 500 else [1]).ravel()
        else:
            rough = (self.high - self.low) / 6 or 1.0
            steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
            step = steps[steps >= rough][0]
            values = (np.floor(self.low / step) + np.arange(8)) * step
        values = values[(values >= self.low) & (values <= self.high)]
        form = ",.0f" if self.is_log else "z.4g"
        return [(at, f"{x:{form}}") for at, x in zip(self.share(values), values, strict=True)]


@dataclass(frozen=True)
class Line:
    name: str
    colour: str
    dashes: str
    points: str
    band: str = ""


@dataclass(frozen=True)
class Chart:
    caption: str
    x: Axis
    y: Axis
    lines: list[Line] = field(default_factory=list)
    image: str = ""

    def path(self, x: np.ndarray, y: np.ndarray) -> str:
        across = LEFT + (RIGHT - LEFT) * self.x.share(x)
        down = BOTTOM - (BOTTOM - TOP) * self.y.share(y)
        return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(across, down, strict=True))


def overview(found: Examination) -> list[Chart]:
    """The charts of all the embeddings together."""
    charts = []
    if found.curves:
        charts = [
            _curves(found.curves, "r_nx", "R_NX", "R_NX over k: 1 is perfect and 0 is chance"),
            _curves(found.curves, "trustworthiness", "Trustworthiness", "Trustworthiness over k"),
            _curves(found.curves, "continuity", "Continuity", "Continuity over k"),
        ]
    if found.spectrum and np.isfinite(values := to_host(found.spectrum.eigenvalues)).all():
        chart = Chart(
            "Variance along the original's leading principal components",
            Axis("Component", 1, max(values.size, 7)),
            Axis("Variance, as a share of the first", 0, 1),
        )
        points = chart.path(np.arange(1, values.size + 1), values / (values[0] or 1.0))
        chart.lines.append(Line("", COLOURS[0], "", points))
        charts.append(chart)
    return charts


def details(found: Examination, name: str) -> list[Chart]:
    """The charts of one embedding."""
    charts = [_coranking(found.curves[name])] if name in found.curves else []
    return charts + ([_shepard(found.fidelity[name])] if name in found.fidelity else [])


def _curves(curves: dict[str, Coranking], measure: str, title: str, caption: str) -> Chart:
    """T and C stop at N/2, since their fall beyond it would flatten the rest."""
    first = next(iter(curves.values()))
    last = first.n_samples - 2 if measure == "r_nx" else (first.n_samples - 1) // 2
    k = np.unique(np.geomspace(1, last, MOST_POINTS).round().astype(int))
    values = {name: to_host(getattr(x, measure))[k - 1] for name, x in curves.items()}
    level = first.chance_continuity if measure == "continuity" else first.chance
    chance = np.zeros(k.size) if measure == "r_nx" else to_host(level)[k - 1]
    low = min(x.min() for x in (chance, *values.values()))
    chart = Chart(caption, Axis("Neighbourhood size k", 1, last, True), Axis(title, low - 0.02, 1))
    for at, (name, result) in enumerate(curves.items()):
        look = (COLOURS[at % len(COLOURS)], DASHES[at % len(DASHES)])
        band = ""
        if result.interval:
            below, above = to_host(getattr(result.interval, measure))[:, k - 1]
            band = chart.path(np.r_[k, k[::-1]], np.r_[below, above[::-1]])
        chart.lines.append(Line(name, *look, chart.path(k, values[name]), band))
    chart.lines.append(Line("chance", "gray", "1 3", chart.path(k, chance)))
    return chart


def _coranking(result: Coranking) -> Chart:
    counts, edges = to_host(result.matrix), to_host(result.bin_edges)
    ratios = counts / np.outer(np.diff(edges), np.diff(edges))
    bins = np.searchsorted(edges, np.geomspace(1, edges[-1], 2 * PIXELS + 1)[1::2], "right") - 1
    chart = Chart(
        "Co-ranking matrix, bluer for more pairs: those brought together lie below the diagonal",
        Axis("Rank in the original", 1, edges[-1], True),
        Axis("Rank in the embedding", 1, edges[-1], True),
        image=_cells(ratios[np.ix_(bins, bins)]),
    )
    chart.lines.append(Line("", "currentColor", "1 3", chart.path(edges[[0, -1]], edges[[0, -1]])))
    return chart


def _shepard(result: Fidelity) -> Chart:
    return Chart(
        "Shepard diagram, bluer for more pairs: a narrow rising band keeps the distances",
        Axis("Distance in the original", 0, to_host(result.original_edges)[-1]),
        Axis("Distance in the embedding", 0, to_host(result.embedding_edges)[-1]),
        image=_cells(to_host(result.shepard_counts)),
    )


def _cells(values: np.ndarray) -> str:
    """values[a, b] at a across and b up, over at most four decades, and blank for none."""
    logs = np.log10(np.maximum(values / values.max(), 1e-4))
    shares = 1 - logs / (logs[values > 0].min() or -1.0)
    pixels = np.full((*values.T.shape, 4), (*CELL_COLOUR, 0), np.uint8)
    pixels[..., 3] = np.where(values > 0, 15 + 240 * shares, 0).T[::-1]
    return images.png(pixels)
