"""Findings as one self-contained HTML page."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

import drstable_xp as dx
from drstable_xp.backend import to_host
from drstable_xp.quality.scores import Evaluation
from drstable_xp.report import figures
from drstable_xp.report.findings import Findings

WORST = 10
_COLUMNS = ("r_nx", "trustworthiness", "continuity", "neighbourhood_hit")


def render(findings: Findings, warnings: Sequence[str]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["score"] = lambda x: f"{x:z.4f}" if np.isfinite(x) else "–"
    environment.filters["whole"] = "{:,}".format
    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    study, comparison = findings.study, findings.comparison
    first = next(iter(comparison.values()))
    sizes = to_host(comparison.k).tolist()
    return environment.from_string(source).render(
        findings=findings,
        study=study,
        version=dx.__version__,
        n=first.n_samples,
        sizes=sizes,
        warnings=warnings,
        rankings=[_ranking(findings, at) for at in range(len(sizes))],
        chance=to_host(first.chance).tolist(),
        overview=figures.overview(findings),
        embeddings=[
            {
                "name": name,
                "pictures": figures.details(findings, name),
                "groups": _worst_groups(comparison[name]),
                "points": _worst_points(findings, comparison[name]),
            }
            for name in comparison.ranking[0]
        ],
    )


def _ranking(findings: Findings, at: int) -> list[dict[str, Any]]:
    """The embeddings at one k, best first. Equal scores share a place."""
    comparison, rows = findings.comparison, []
    overlaps = [to_host(result.r_nx)[at] for result in comparison.values()]
    for name in comparison.ranking[at]:
        result = comparison[name]
        place = 1 + sum(other > to_host(result.r_nx)[at] for other in overlaps)
        cells = [
            (
                to_host(values)[at],
                result.interval and to_host(getattr(result.interval, measure))[:, at].tolist(),
            )
            for measure in _COLUMNS
            if (values := getattr(result, measure)) is not None
        ]
        rows.append({"name": name, "place": place, "cells": cells, "close": False})
    if len(rows) > 1:
        lead = comparison.difference(rows[0]["name"], rows[1]["name"])
        rows[1]["close"] = bool(lead.interval and to_host(lead.interval.r_nx)[0, at] <= 0)
    return rows


def _lowest(scores: Any) -> list[tuple[int, float, float]]:
    """Position, T and C of the rows whose lower score is lowest, at the smallest k."""
    t, c = to_host(scores.trustworthiness)[:, 0], to_host(scores.continuity)[:, 0]
    return [(at, t[at], c[at]) for at in np.argsort(np.minimum(t, c), stable=True)[:WORST].tolist()]


def _worst_groups(result: Evaluation) -> list[tuple[Any, ...]]:
    if (groups := result.by_group) is None:
        return []
    counts = to_host(groups.count).tolist()
    return [(groups.labels[at], counts[at], t, c) for at, t, c in _lowest(groups)]


def _worst_points(findings: Findings, result: Evaluation) -> list[tuple[Any, ...]]:
    ids, labels, rows = findings.study.ids, findings.study.labels, to_host(result.pointwise.rows)
    return [
        (rows[at] + 1 if ids is None else ids[rows[at]], labels and labels[rows[at]], t, c)
        for at, t, c in _lowest(result.pointwise)
    ]
