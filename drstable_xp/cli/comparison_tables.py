"""A comparison of embeddings, as JSON or as ranked tables."""

from typing import Any

import typer

from drstable_xp.cli.printing import plain, print_json, print_table
from drstable_xp.quality.comparison import Comparison

_MEASURES = ("trustworthiness", "continuity", "r_nx")
_WORST_GROUPS = 3


def print_comparison(comparison: Comparison, *, as_json: bool) -> None:
    body = {name: plain(_entry(comparison, name)) for name in comparison}
    if as_json:
        print_json({"embeddings": body})
        return
    _print_ranking(body)
    if "interval" in next(iter(body.values())):
        rows = next(iter(comparison.values())).pointwise.rows.shape[0]
        typer.echo(f"\nFrom {rows:,} sampled rows, with 95% intervals.")
    if "groups" in next(iter(body.values())):
        _print_worst_groups(body)


def _entry(comparison: Comparison, name: str) -> dict[str, Any]:
    scores = comparison[name]
    entry = {"k": scores.k, **_measures(scores), "chance": scores.chance}
    entry["rank"] = [names.index(name) + 1 for names in comparison.ranking]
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
    return {key: plain(getattr(scores, key)) for key in _MEASURES}


def _print_ranking(body: dict[str, Any]) -> None:
    def cell(entry: dict[str, Any], key: str, at: int) -> float | str:
        if "interval" not in entry:
            return entry[key][at]
        low, high = (ends[at] for ends in entry["interval"][key].values())
        return f"{entry[key][at]:.4f} [{low:.4f}, {high:.4f}]"

    rows = [
        [name, k, *(cell(x, key, at) for key in _MEASURES), x["chance"][at], x["rank"][at]]
        for name, x in body.items()
        for at, k in enumerate(x["k"])
    ]
    rows.sort(key=lambda row: (row[1], row[-1]))
    print_table(["embedding", "k", *_MEASURES, "chance", "rank"], rows)


def _print_worst_groups(body: dict[str, Any]) -> None:
    """At the smallest k, where a group's own neighbourhoods count most."""
    sizes = next(iter(body.values()))["k"]
    at, rows = sizes.index(min(sizes)), []
    for name in sorted(body, key=lambda name: body[name]["rank"][at]):
        groups = sorted(body[name]["groups"].items(), key=lambda item: item[1]["r_nx"][at])
        rows += [
            [name, label or "(empty)", x["rows"], *(x[key][at] for key in _MEASURES)]
            for label, x in groups[:_WORST_GROUPS]
        ]
    typer.echo(f"\nWorst groups by r_nx at k = {sizes[at]}")
    print_table(["embedding", "group", "rows", *_MEASURES], rows)
