"""A diagnosis, as JSON or as sentences."""

import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import typer

from drstable_xp.diagnosis.results import Diagnosis, Finding
from drstable_xp.runtime.arrays import to_host

_WIDTH = 100


def findings_as_json(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    return [
        {
            "kind": x.kind,
            "groups": [str(label) for label in x.groups],
            "rows": x.rows.shape[0],
            "sides": [side.shape[0] for side in x.sides],
            "text": x.text,
            "figures": x.figures,
        }
        for x in findings
    ]


def as_json_entry(found: Diagnosis, ids: Sequence[str] | None) -> dict[str, Any]:
    misplaced = np.flatnonzero(to_host(found.misplaced)).tolist()
    return {
        "k": found.k,
        "metric": found.metric,
        "embedding_metric": found.embedding_metric,
        "findings": findings_as_json(found.findings),
        "conclusions": found.conclusions,
        "misplaced": {"rows": misplaced, "ids": ids and [ids[row] for row in misplaced]},
        "labels": [str(label) for label in found.labels],
        "neighbours_in_data": found.neighbours_in_data,
        "neighbours_in_picture": found.neighbours_in_picture,
        "readings": {name: asdict(x) for name, x in found.readings.items()},
    }


def print_findings(found: Diagnosis) -> None:
    print_list("Where it misleads, worst first", [x.text for x in found.findings])
    print_list("\nWhat may be concluded", found.conclusions)


def print_list(heading: str, sentences: Sequence[str], most: int | None = None) -> None:
    typer.echo(heading)
    shown = list(sentences[:most])
    rest = len(sentences) - len(sentences[:most])
    for text in shown + [f"and {rest:,} more"] * bool(rest) or ["nothing"]:
        typer.echo(textwrap.fill(text, _WIDTH, initial_indent="- ", subsequent_indent="  "))
