"""`drstable-xp rank`."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import drstable_xp as dx
from drstable_xp.cli.flags.embedding import Seed
from drstable_xp.cli.flags.plotting import Plot, plotting
from drstable_xp.cli.flags.reading import Reading, row_names
from drstable_xp.cli.flags.running import Running
from drstable_xp.cli.flags.scoring import AsJson
from drstable_xp.cli.printing import plain, print_json, print_table
from drstable_xp.core.validation import one_of
from drstable_xp.workflows.ranking.indicators import IndicatorTable
from drstable_xp.workflows.ranking.items import MISSING
from drstable_xp.workflows.ranking.lines import METHODS, Line

if TYPE_CHECKING:
    import pandas as pd

    from drstable_xp.io import Table

_LOADINGS = 30
_EXACT_IN_A_SHEET = 1e15
_PAIR = re.compile(r"\s*(.+?)\s*=([^,=]*)(?:,|$)")  # a heading may hold commas
_SIGNS = {"+": "1", "-": "-1"}
_PerIndicator = list[float] | dict[str, float] | None


def rank(
    data: Annotated[str, Argument(metavar="DATA", help="One item a row, one indicator a column.")],
    *,
    output: Annotated[
        str | None,
        Option("-o", "--output", metavar="FILE", help="An .xlsx, .csv, .tsv (or .gz) or .npy."),
    ] = None,
    directions: Annotated[
        str | None,
        Option(metavar="A=+,B=-", help="+ where higher is better, - where lower is; or +,-."),
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="A=2,B=1", help="Of every indicator; or 2,1 in their order.")
    ] = None,
    missing: Annotated[
        str, Option(metavar="WAY", help="refuse gaps, or fill them by regression.")
    ] = "refuse",
    orient: Annotated[
        str | None, Option(metavar="COLUMN", help="Without --directions: it rises towards rank 1.")
    ] = None,
    reverse: Annotated[
        bool, Option("--reverse", help="Turn the direction round: less is better.")
    ] = False,
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help=f"{', '.join(METHODS)}. Default: mean or, with no --directions, pca.",
        ),
    ] = None,
    by_method: Annotated[
        bool, Option("--by-method", help="Add the ranks by each method, and their consensus.")
    ] = False,
    sensitivity: Annotated[
        bool,
        Option("--sensitivity", help="Add how far other choices move each rank; --plot draws it."),
    ] = False,
    standardize: Annotated[
        bool | None,
        Option(help="Give each indicator mean 0 and variance 1. Default: by the metric."),
    ] = None,
    metric: Annotated[
        str, Option(metavar="NAME", help="Distance between items, for mds and eigenmaps.")
    ] = "euclidean",
    neighbors: Annotated[int | None, Option(metavar="N", help="For eigenmaps.")] = None,
    confidence: Annotated[float, Option(metavar="SHARE", help="Of each interval.")] = 0.95,
    resamples: Annotated[
        int | None, Option(min=0, metavar="N", help="Draws of the indicators. Default: by method.")
    ] = None,
    seed: Seed = 0,
    top: Annotated[int, Option(min=1, metavar="N", help="Items to print and to draw.")] = 30,
    plot: Plot = None,
    as_json: AsJson = False,
    running: Running,
    reading: Reading,
) -> None:
    """Rank the items by many indicators, with an interval for each rank.

    The interval shows how far a rank depends on which indicators were chosen.

    \b
    Examples:
      drstable-xp rank states.csv --directions income=+,crime=-,health=+ -o ranks.xlsx
      drstable-xp rank states.csv --directions +,-,+ --weights 2,1,1 --sensitivity
      drstable-xp rank states.xlsx --orient mortality --reverse --plot ranks.png
    """
    from drstable_xp.io import writing_array

    # Bad settings are refused before the file is read.
    Line.of(method, metric, 2.0, neighbors, directions is not None)
    one_of(missing, "missing", MISSING)
    signs = _parse(directions, "--directions")
    importance = _parse(weights, "--weights")
    features = [name for given in (signs, importance) if isinstance(given, dict) for name in given]
    sources = [data, *reading.inputs()]
    with ExitStack() as outputs:
        if output:
            save = outputs.enter_context(writing_array(output, inputs=sources, xlsx=True))
        if plot:
            draw = outputs.enter_context(plotting(plot, sources, height=6.4))
        wanted = [orient] if orient else []
        (table,) = reading.read([data], wanted=wanted, features=features, gaps=missing != "refuse")
        guide = table.extra[orient] if orient else None
        if guide is not None and guide.dtype.kind != "f":
            raise ValueError(f"--orient needs numbers, and column {orient!r} has words")
        found = dx.rank_items(
            _named(table, running),
            directions=_by_name(signs, table),
            weights=_by_name(importance, table),
            missing=missing,
            orient=guide,
            reverse=reverse,
            method=method,
            standardize=standardize,
            metric=metric,
            n_neighbors=neighbors,
            confidence=confidence,
            n_resamples=resamples,
            rng=seed,
            execution=running.execution(),
        )
        asked = {"by_method": by_method, "sensitivity": sensitivity}
        extras = {name: getattr(found, name) for name in asked if asked[name]}
        if output:
            _write(save, output.lower(), [found, *extras.values()], table)
        if plot:
            draw("sensitivity" if sensitivity else "ranking", found, top=top)
    if as_json:
        print_json(_body(found, table, extras) | {"output": output})
        return
    for result in found, *extras.values():
        _print_items(result, top)
    _print_loadings(found, top)


def _parse(text: str | None, flag: str) -> _PerIndicator:
    """A list of numbers, or NAME=NUMBER for each."""

    def number(value: str) -> float:
        try:
            return float(_SIGNS.get(value.strip(), value))
        except ValueError:
            raise ValueError(
                f"{flag} takes a number for each indicator, as in A=1,B=0.5 or 1,1; got {value!r}"
            ) from None

    if text is None:
        return None
    pairs = _PAIR.findall(text)
    if not pairs:
        return [number(value) for value in text.split(",")]
    if rest := _PAIR.sub("", text):
        raise ValueError(f"{flag} has no value for {rest!r}")
    if len(dict(pairs)) < len(pairs):
        raise ValueError(f"{flag} names an indicator twice")
    return {name: number(value) for name, value in pairs}


def _by_name(given: _PerIndicator, table: "Table") -> Any:
    """A column's number in the file stands for it, unless that is another's heading."""
    if not isinstance(given, dict):
        return given
    import pandas as pd

    names = table.column_names()
    meant = dict(zip(table.column_numbers(), names, strict=True)) | {x: x for x in names}
    return pd.Series(list(given.values()), [meant.get(key, key) for key in given])


def _named(table: "Table", running: Running) -> IndicatorTable:
    """Items without names are counted from 1, as the flags count them if they are columns."""
    import pandas as pd

    if table.distances:
        raise ValueError(f"a ranking needs indicators, and {table.path} holds distances")
    n, width = table.values.shape
    return IndicatorTable(
        running.placed(table.values),
        pd.Index(table.ids or [i + 1 for i in table.row_positions or range(n)]),
        pd.Index(table.column_names()),
        table.types or [table.values.dtype] * width,
    )


def _write(save: Callable[..., None], name: str, results: list[Any], table: "Table") -> None:
    """A workbook also gets the file's other columns, and says how the ranking was made."""
    import pandas as pd

    items = pd.concat([x.to_frame().reset_index(drop=True) for x in results], axis=1)
    items = items.loc[:, ~items.columns.duplicated()]
    sheets = {}
    if name.endswith(".npy"):
        items = items.select_dtypes("number")
    if "disputed" in items:  # the readers would take True and False for a feature
        items["disputed"] = items["disputed"].map({True: "yes", False: "no"})
    if name.endswith(".xlsx"):
        items = pd.concat([_other_columns(table, list(items)), items], axis=1)
        sheets["indicators"] = results[0].loadings_frame().reset_index(names="indicator")
        lines = [line for x in results for line in x._title().splitlines()]
        sheets["about"] = pd.DataFrame({"about": lines})
    save(items.astype(object).to_numpy(), columns=list(items), sheets=sheets, **row_names([table]))


def _other_columns(table: "Table", taken: list[str]) -> "pd.DataFrame":
    """Those that are no indicators, ids or labels. Numbers are numbers again, but 007 stays."""
    import pandas as pd

    others = {}
    for name, cells in table.text.items():
        if tuple(cells) in (table.ids, table.labels):
            continue
        column = pd.Series(list(cells), dtype=object)
        numbers = pd.to_numeric(column, errors="coerce")
        is_number = numbers.abs() < _EXACT_IN_A_SHEET
        is_numeric = (is_number | (column == "")).all() and not column.str.match(r"0\d").any()
        others[f"{name} (given)" if name in taken else name] = numbers if is_numeric else column
    return pd.DataFrame(others)


def _body(found: dx.Ranking, table: "Table", extras: dict[str, Any]) -> dict[str, Any]:
    keys = (
        "method",
        "explained_ratio",
        "confidence",
        "rank",
        "score",
        "filled",
        "loadings",
        "directions",
        "weights",
        "backwards",
    )
    body = {key: getattr(found, key) for key in keys}
    body["interval"] = None
    if found.interval is not None:
        body["interval"] = dict(zip(("low", "high"), plain(found.interval), strict=True))
    body |= {name: result.to_frame().to_dict("list") for name, result in extras.items()}
    if "by_method" in extras:
        body["disputed"] = found.by_method.disputed
    return body | {
        "resamples": found.n_resamples,
        "ids": table.ids,
        "indicators": table.column_names(),
    }


def _print_items(result: Any, top: int) -> None:
    items = result._printed()
    first = items.head(top).astype(object)
    typer.echo(f"{result._title()}\n")
    print_table(["item", *items], list(first.where(first.notna(), None).itertuples()))
    if len(items) > top:
        typer.echo(f"and {len(items) - top:,} more; -o and --json give them all")
    typer.echo()


def _print_loadings(found: dx.Ranking, top: int) -> None:
    loadings = found.loadings_frame().sort_values("loading", ascending=False, kind="stable")
    largest = loadings["loading"].abs().rank(ascending=False, method="first") <= max(top, _LOADINGS)
    print_table(["indicator", "loading"], list(loadings.loc[largest, ["loading"]].itertuples()))
    if not largest.all():
        typer.echo(f"and {(~largest).sum():,} smaller ones; --json gives them all")
