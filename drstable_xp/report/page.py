"""An examination as one self-contained HTML page."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from drstable_xp.diagnosis import marks
from drstable_xp.diagnosis.results import share
from drstable_xp.quality.groups.worst import worst_groups
from drstable_xp.quality.neighbourhood.scores import Evaluation
from drstable_xp.report import charts, maps
from drstable_xp.report.study import Examination
from drstable_xp.runtime.arrays import to_host

WORST_POINTS = 10
_COLUMNS = ("r_nx", "trustworthiness", "continuity", "neighbourhood_hit")
_STYLES = ("page.css", "maps.css", "print.css")
# They make one module, in which each uses the names of those before it.
_SCRIPTS = ("data.js", "painting.js", "gestures.js", "view.js", "details.js", "choosing.js")


def render(found: Examination, warnings: Sequence[str]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_source),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["score"] = lambda x: f"{x:z.4f}" if np.isfinite(x) else "–"
    environment.filters["whole"] = "{:,}".format
    environment.filters["metric"] = lambda x: x if isinstance(x, str) else "a given function"
    environment.filters["share"] = share
    environment.globals.update(charts=charts, maps=maps, marks=marks)
    study, comparison, shown = found.study, found.comparison, found.maps
    first = next(iter(comparison.values()))
    names = comparison.ranking[0]
    sizes = to_host(comparison.k).tolist()
    script = "\n".join(map(_source, _SCRIPTS))
    drawn: dict[str, maps.Map] = {}
    rows = np.arange(first.n_samples)
    if shown:
        rows = maps.drawn_rows(shown, study.seed)
        for name, coordinates in shown.coordinates.items():
            drawn[name] = maps.Map.of(coordinates, shown.diagnoses[name], rows)
    return environment.get_template("page.html").render(
        found=found,
        study=study,
        version=version("drstable-xp"),
        n=first.n_samples,
        sizes=sizes,
        names=names,
        warnings=warnings,
        rankings=[_ranking(found, at) for at in range(len(sizes))],
        chance=[to_host(x).tolist() for x in (first.chance, first.chance_continuity)],
        baseline=None if first.by_group is None else to_host(first.original_neighbourhood_hit),
        groups=worst_groups(comparison),
        points={name: _worst_points(found, comparison[name]) for name in names},
        drawn=drawn,
        n_drawn=rows.size,
        data=maps.script_data(study, shown, drawn, rows) if shown and drawn else "",
        style="\n".join(map(_source, _STYLES)),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _source(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")


def _ranking(found: Examination, at: int) -> list[dict[str, Any]]:
    """The embeddings at one k, best first. Equal scores share a place."""
    comparison = found.comparison
    rows: list[dict[str, Any]] = []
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
        kept = float(to_host(result.q_nx)[at])
        rows.append({"name": name, "place": place, "kept": kept, "cells": cells, "close": False})
    if len(rows) > 1:
        lead = comparison.difference(rows[0]["name"], rows[1]["name"])
        rows[1]["close"] = bool(lead.interval and to_host(lead.interval.r_nx)[0, at] <= 0)
    return rows


def _worst_points(found: Examination, result: Evaluation) -> list[tuple[Any, ...]]:
    """Id, label, T and C of the rows whose lower score is lowest, at the smallest k."""
    ids, labels, each = found.study.ids, found.labels, result.pointwise
    t, c = to_host(each.trustworthiness)[:, 0], to_host(each.continuity)[:, 0]
    worst = np.argsort(np.minimum(t, c), stable=True)[:WORST_POINTS]
    return [
        (row + 1 if ids is None else ids[row], labels and labels.names[labels.codes[row]], *scores)
        for row, *scores in zip(to_host(each.rows)[worst].tolist(), t[worst], c[worst], strict=True)
    ]
