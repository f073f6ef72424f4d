"""A comparison of embeddings, as JSON or as ranked tables."""

from collections.abc import Mapping
from typing import Any

import typer

from drstable_xp.cli.findings import findings_as_json, print_list
from drstable_xp.cli.printing import plain, print_json, print_table
from drstable_xp.core.results import distances_used
from drstable_xp.diagnosis.results import Diagnosis
from drstable_xp.quality.comparison import Comparison
from drstable_xp.quality.groups.worst import shown, worst_groups

_FINDINGS = 3


def print_comparison(
    comparison: Comparison, *, as_json: bool, diagnoses: Mapping[str, Diagnosis] | None = None
) -> None:
    body = {name: plain(_entry(comparison, name)) for name in comparison}
    if as_json:
        for name, found in (diagnoses or {}).items():
            body[name]["findings"] = findings_as_json(found.findings)
        print_json({"embeddings": body})
        return
    first = next(iter(comparison.values()))
    _print_ranking(body, shown(first))
    if any({x.metric, x.embedding_metric} != {"euclidean"} for x in comparison.values()):
        typer.echo(f"\nBy {distances_used(comparison)}.")
    if comparison.fitted:
        typer.echo(
            f"\nFitted to the rank scores, which so flatter them: {', '.join(comparison.fitted)}"
        )
    for sentence in comparison._sentences():
        typer.echo(f"\n{sentence}")
    if first.interval:
        rows = first.pointwise.rows.shape[0]
        typer.echo(f"\nFrom {rows:,} sampled rows, with 95% intervals.")
    if groups := worst_groups(comparison):
        typer.echo(f"\nWorst groups by r_nx at k = {min(plain(comparison.k))}")
        cells = [[x.embedding, str(x.label) or "(empty)", x.rows, *x.scores] for x in groups]
        print_table(["embedding", "group", "rows", *shown(first)], cells)
    for name in comparison.ranking[0]:
        if diagnoses:
            sentences = [x.text for x in diagnoses[name].findings]
            print_list(f"\nWhere {name} misleads, worst first", sentences, _FINDINGS)


def _entry(comparison: Comparison, name: str) -> dict[str, Any]:
    scores = comparison[name]
    entry = {"k": scores.k, **_measures(scores), "chance": scores.chance}
    entry["rank"] = [names.index(name) + 1 for names in comparison.ranking]
    entry |= {"chance_continuity": scores.chance_continuity, "ties": scores.ties}
    entry |= {"metric": scores.metric, "embedding_metric": scores.embedding_metric}
    entry["fitted"] = name in comparison.fitted
    if scores.mixing is not None:
        entry["chance_mixing"] = scores.chance_mixing
    if scores.interval:
        ends = _measures(scores.interval).items()
        entry["interval"] = {key: {"low": low, "high": high} for key, (low, high) in ends}
    if groups := scores.by_group:
        columns = {"rows": plain(groups.count), **_measures(groups)}
        entry["groups"] = {
            str(label): {key: column[g] for key, column in columns.items()}
            for g, label in enumerate(groups.labels)
        }
    return entry


def _measures(scores: Any) -> dict[str, Any]:
    return {key: plain(getattr(scores, key)) for key in shown(scores)}


def _print_ranking(body: dict[str, Any], keys: tuple[str, ...]) -> None:
    def cell(entry: dict[str, Any], key: str, at: int) -> float | str:
        if "interval" not in entry:
            return entry[key][at]
        low, high = (ends[at] for ends in entry["interval"][key].values())
        return f"{entry[key][at]:.4f} [{low:.4f}, {high:.4f}]"

    rows = [
        [name, k, *(cell(x, key, at) for key in keys), x["chance"][at], x["rank"][at]]
        for name, x in body.items()
        for at, k in enumerate(x["k"])
    ]
    rows.sort(key=lambda row: (row[1], row[-1]))
    print_table(["embedding", "k", *keys, "chance", "rank"], rows)
