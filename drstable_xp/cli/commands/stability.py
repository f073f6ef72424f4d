"""`drstable-xp stability`."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import drstable_xp as dx
from drstable_xp.cli.command import say
from drstable_xp.cli.flags.embedding import Embedding, quiet_stdout
from drstable_xp.cli.flags.reading import Reading
from drstable_xp.cli.flags.running import Running
from drstable_xp.cli.flags.scoring import AsJson, Scoring
from drstable_xp.cli.printing import plain, print_json, print_table
from drstable_xp.embeddings.embed import resolve
from drstable_xp.runtime.arrays import dense_rows, to_host

if TYPE_CHECKING:
    from drstable_xp.io import Table


def stability(
    data: Annotated[str, Argument(metavar="DATA", help="One sample a row.")],
    *,
    embedding: Embedding,
    subsets: Annotated[int, Option(metavar="N", help="How many subsets to embed.")] = 10,
    size: Annotated[float, Option(metavar="SHARE", help="Of the rows, in each subset.")] = 0.8,
    threshold: Annotated[
        str, Option(metavar="R,R", help="Correlations to exceed, with commas between.")
    ] = "0.9",
    procrustes: Annotated[
        bool, Option("--procrustes", help="Rotate the subsets onto each other first.")
    ] = False,
    covariates: Annotated[
        list[str] | None, Option(metavar="A,B", help="Columns of DATA to regress out of the rest.")
    ] = None,
    covariates_file: Annotated[
        str | None, Option(metavar="FILE", help="Regress out every column of this file.")
    ] = None,
    k: Annotated[
        str | None,
        Option("-k", "--k", metavar="K,K", help="For scoring. Default: 1% to 5% of a subset."),
    ] = None,
    sample: Annotated[
        int | None, Option(metavar="N", help="Score each subset from this many random rows.")
    ] = None,
    as_json: AsJson = False,
    running: Running,
    reading: Reading,
) -> None:
    """Find which components come back in random subsets of the rows.

    A component's stability is the share of pairs of subsets in which its absolute Spearman
    correlation exceeds the threshold.

    \b
    Examples:
      drstable-xp stability data.csv --method isomap --components 5
      drstable-xp stability data.csv --method pca --threshold 0.8,0.95 --covariates age,batch
    """
    thresholds = _thresholds(threshold)
    sizes = None if k is None else Scoring(k=k).sizes()
    names = [name for text in covariates or () for name in text.split(",")]
    files = [data, covariates_file] if covariates_file else [data]
    table, *others = reading.read(
        files,
        wanted=names,
        dropped=names,
        covariates=covariates_file,
        metric=embedding.named_metric(),
    )
    arguments = embedding.arguments(table)
    method: Any = embedding.method
    if "method" in arguments:  # the method's own argument of that name, as lle has
        method = partial(resolve(method), method=arguments.pop("method"))
    with quiet_stdout():
        found = dx.stability(
            running.placed(embedding.values(table)),
            method,
            n_subsets=subsets,
            size=size,
            threshold=thresholds,
            procrustes=procrustes,
            covariates=_covariates(table, others),
            k=sizes,
            sample=sample,
            execution=running.execution(),
            **arguments,
        )
    keys = ("threshold", "n_stable", "stability", "median_correlation", "k")
    body = {"subsets": len(found.subsets)} | {key: getattr(found, key) for key in keys}
    for key in "trustworthiness", "continuity":
        body[key] = None if found.k is None else to_host(getattr(found, key)).mean(axis=0)
    (print_json if as_json else _print_tables)(plain(body))


def _thresholds(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"--threshold takes numbers such as 0.8,0.9; got {text!r}") from None


def _covariates(data: "Table", files: Sequence["Table"]) -> Any:
    """A data frame of the columns to regress out, if there are any."""
    import pandas as pd

    columns = list(data.extra.items())
    for table in files:
        rows = table.values.shape[0]
        names = table.columns or [f"column {j}" for j in table.column_numbers()]
        columns += zip(names, dense_rows(table.values, slice(0, rows)).T, strict=True)
        columns += table.extra.items()
    if not columns:
        return None
    kinds = (f"{name} ({'numbers' if x.dtype.kind == 'f' else 'groups'})" for name, x in columns)
    say(f"regressing out {', '.join(kinds)}")
    return pd.DataFrame({f"{j}": column for j, (_, column) in enumerate(columns)})


def _print_tables(body: dict[str, Any]) -> None:
    medians = body["median_correlation"]
    print_table(
        ["component", *(f"stability at {x:g}" for x in body["threshold"]), "median correlation"],
        list(zip(range(1, len(medians) + 1), *body["stability"], medians, strict=True)),
    )
    counts = zip(body["n_stable"], body["threshold"], strict=True)
    typer.echo(f"\nStable leading components: {', '.join(f'{n} at {x:g}' for n, x in counts)}")
    if body["k"]:
        typer.echo(f"\nMean scores of the {body['subsets']} subsets")
        headings = ["k", "trustworthiness", "continuity"]
        print_table(headings, sorted(set(zip(*(body[key] for key in headings), strict=True))))
