"""The report's pictures, as addresses that hold an SVG file."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from drstable_xp import plot
from drstable_xp.backend import to_host
from drstable_xp.report.findings import Findings

# Text stays text, so the browser can draw scripts that Matplotlib's font lacks.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "drstable-xp", "font.size": 10}
MAPPED = ("trustworthiness", "continuity")


def overview(findings: Findings) -> dict[str, str]:
    """The pictures of all the embeddings together, by their captions."""
    curves = findings.curves or findings.comparison
    pictures = {
        f"{name.capitalize()} over k": _picture(plot.scores, curves, measure=name)
        for name in MAPPED
    }
    if findings.curves:
        pictures["R_NX over k: 1 is perfect and 0 is chance"] = _picture(plot.r_nx, findings.curves)
    if findings.spectrum:
        caption = "Variance along the original's leading principal components"
        pictures[caption] = _picture(plot.spectrum, findings.spectrum)
    return pictures


def details(findings: Findings, name: str) -> dict[str, str]:
    """The pictures of one embedding, by their captions."""
    study, pictures = findings.study, {}
    if study.embedding_metrics[name] != "precomputed":
        captions = "Dark points have false neighbours", "Dark points have lost true neighbours"
        for measure, caption in zip(MAPPED, captions, strict=True):
            pictures[caption] = _picture(
                plot.pointwise,
                findings.comparison[name],
                study.embeddings[name],
                measure=measure,
                limits=_shared_limits(findings, measure),
            )
    if name in findings.curves:
        caption = "Co-ranking matrix: pairs brought together lie below the diagonal"
        pictures[caption] = _picture(plot.coranking, findings.curves[name])
    if name in findings.fidelity:
        caption = "Shepard diagram: a narrow rising band keeps the distances"
        pictures[caption] = _picture(plot.shepard, findings.fidelity[name])
    return pictures


def _shared_limits(findings: Findings, measure: str) -> tuple[float, float]:
    """One colour scale for every map of a measure, so that they can be compared."""
    results = findings.comparison.values()
    values = [to_host(getattr(x.pointwise, measure))[:, 0] for x in results]
    return min(float(np.quantile(values, 0.01)), 0.99), 1.0


def _picture(draw: Callable[..., Any], *results: Any, **settings: Any) -> str:
    stream = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(5.2, 3.8), layout="constrained")
        draw(*results, ax=figure.add_subplot(), **settings)
        figure.savefig(stream, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
