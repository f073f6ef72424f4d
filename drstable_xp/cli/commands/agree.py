"""`drstable-xp agree`."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer
from typer import Argument, Option

import drstable_xp as dx
from drstable_xp.cli.command import say
from drstable_xp.cli.flags.embedding import Seed
from drstable_xp.cli.flags.plotting import Plot, plotting
from drstable_xp.cli.flags.reading import Reading, for_file, in_columns_of, row_names
from drstable_xp.cli.flags.running import Running
from drstable_xp.cli.flags.scoring import (
    AsJson,
    DataMetric,
    Sample,
    Ties,
    implied_embedding_metric,
    implied_metric,
)
from drstable_xp.cli.printing import plain, print_json, print_table
from drstable_xp.core.results import distances_used
from drstable_xp.runtime.arrays import to_host

if TYPE_CHECKING:
    from drstable_xp.io import Table

_MOST_CHANGED = 5


def agree(
    original: Annotated[
        str, Argument(metavar="ORIGINAL", help="The vectors whose neighbours count as true.")
    ],
    others: Annotated[list[str], Argument(metavar="OTHER", help="The same rows in another space.")],
    *,
    k: Annotated[int, Option("-k", "--k", metavar="K", help="True neighbours.")] = 10,
    metric: DataMetric = None,
    embedding_metric: Annotated[
        list[str] | None,
        Option(metavar="[FILE=]NAME", help="Distance in the other spaces. Default: --metric."),
    ] = None,
    queries: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Held-out rows: once for ORIGINAL, then for each OTHER."),
    ] = None,
    target: Annotated[
        float, Option(min=0, max=1, metavar="RECALL", help="Count the candidates that this needs.")
    ] = 0.95,
    cka: Annotated[bool, Option(help="Take the CKA, which reads all the rows.")] = True,
    ties: Ties = None,
    sample: Sample = None,
    seed: Seed = 0,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write each query row's recall.")
    ] = None,
    plot: Plot = None,
    as_json: AsJson = False,
    running: Running,
    reading: Reading,
) -> None:
    """Say what quantising, truncating or another model changes.

    The recall is the share of each row's k nearest that another space keeps. Fetching more
    candidates there, and rescoring them with the original vectors, raises it. This is agreement
    with the original, and not relevance. Files are read as by score.

    \b
    Examples:
      drstable-xp agree full.npy int8.npy model2.npy --metric cosine --plot recall.png
      drstable-xp agree full.npy bits.npy --metric cosine --embedding-metric packed_hamming
      drstable-xp agree full.npy int8.npy --queries q_full.npy --queries q_int8.npy --target 0.99
    """
    from drstable_xp.io import writing_array

    files, outside = [original, *others], queries or []
    if outside and len(outside) != len(files):
        raise ValueError(f"give --queries {len(files)} times: for {', then for '.join(files)}")
    if not target:
        raise ValueError("--target must be above 0")
    sources = [*files, *outside, *reading.inputs()]
    metrics = [for_file(embedding_metric, file, others) for file in others]
    with ExitStack() as opened:
        save = opened.enter_context(writing_array(output, inputs=sources)) if output else None
        draw = opened.enter_context(plotting(plot, sources)) if plot else None
        read = reading.read(
            files, outside=outside, metric=metric, distances="precomputed" in metrics
        )
        (data, *tables), asking = read[: len(files)], read[len(files) :]
        names = row_names(asking or read)
        found: Any = dx.agreement(
            running.placed(data.values),
            {x.name: running.placed(x.values) for x in tables},
            k=k,
            metric=metric or implied_metric(data),
            p=data.p,
            embedding_metric={
                x.name: own or implied_embedding_metric(x)
                for x, own in zip(tables, metrics, strict=True)
            },
            queries=_queries([data, *tables], asking, running) if asking else None,
            labels=names["labels"],
            sample=sample,
            rng=seed,
            ties=ties or "fair",
            cka=cka,
            execution=running.execution(),
        )
        ids = names["ids"] or [str(row) for row in range((asking or read)[0].values.shape[0])]
        if save:
            rows = to_host(found[tables[0].name].pointwise.rows)
            save(
                np.column_stack([to_host(x.pointwise.recall) for x in found.values()]),
                ids=[ids[row] for row in rows],
                labels=names["labels"] and [names["labels"][row] for row in rows],
                columns=[f"recall_{name}" for name in found],
            )
        if draw:
            draw("agreement", found, target=target)
    if output:
        say(f"wrote {output}")
    body = {name: plain(_entry(name, found[name], target, ids)) for name in found.ranking}
    if as_json:
        print_json({"k": k, "target": target, "output": output, "others": body})
    else:
        _print(found, body, target)


def _queries(spaces: list["Table"], asking: list["Table"], running: Running) -> tuple[Any, Any]:
    first, *rest = (running.placed(in_columns_of(*x)) for x in zip(spaces, asking, strict=True))
    return first, {space.name: values for space, values in zip(spaces[1:], rest, strict=True)}


def _entry(name: str, found: dx.Agreement, target: float, ids: Any) -> dict[str, Any]:
    keys = ("recall", "imbalance", "hubness", "cka", "metric", "embedding_metric")
    entry = {key: getattr(found, key) for key in keys}
    entry["conclusion"] = found._conclusion(repr(name), [target])
    entry["candidates"] = found.candidates_for(target)
    changed = min(_MOST_CHANGED, np.count_nonzero(to_host(found.pointwise.recall) < 1))
    entry["most_changed"] = [ids[row] for row in to_host(found.most_changed[:changed])]
    if interval := found.interval:
        ends: dict[str, Any] = {
            "recall": interval.recall,
            "candidates": interval.candidates_for(target),
            "imbalance": np.transpose(interval.imbalance),
        }
        entry["interval"] = {key: {"low": low, "high": high} for key, (low, high) in ends.items()}
    if found.by_group:
        table = found.by_group.to_frame().rename(columns={"count": "rows"})
        entry["groups"] = table.to_dict("index")
    return entry


def _print(found: dx.Agreements[str], body: dict[str, Any], target: float) -> None:
    def with_interval(entry: dict[str, Any], key: str, form: str) -> Any:
        if "interval" not in entry:
            return entry[key]
        low, high = entry["interval"][key].values()
        return f"{entry[key]:{form}} [{low:{form}}, {high:{form}}]"

    rows = [
        [
            name,
            with_interval(x, "recall", ".4f"),
            with_interval(x, "candidates", "d"),
            *x["imbalance"],
            *(x["hubness"] or [None, None]),
            x["cka"],
        ]
        for name, x in body.items()
    ]
    headings = ["other", "recall", f"candidates for {target:g}", "imbalance", "back"]
    print_table([*headings, "original's hubness", "hubness", "cka"], rows)
    typer.echo(f"\nBy {distances_used(found)}.\n")
    for entry in body.values():
        typer.echo(entry["conclusion"])
        if entry["most_changed"]:
            typer.echo(f"  Changed most: {', '.join(map(repr, entry['most_changed']))}")
