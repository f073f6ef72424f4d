"""The flags that say how to read files, each for every file or for one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from drstable_xp.cli.command import say
from drstable_xp.core.validation import column_order
from drstable_xp.spaces.domains import check_headings
from drstable_xp.spaces.metrics import Metric
from drstable_xp.tl.provenance import Origin

if TYPE_CHECKING:
    from drstable_xp.io import ReadOptions, Table

_MARKS = {"comma": ",", "point": ".", "semicolon": ";", "space": " ", "tab": "\t", "\\t": "\t"}
_COLUMN_FLAGS = ("id_column", "label_column", "drop", "keep")
_TEXT_FLAGS = ("header", "skip_rows", "last_row", "delimiter", "decimal", "encoding")
_MOST_KEPT = 1000  # columns, each of which is looked for among all the headings
_Values = list[str] | None


def _flag(value: str, text: str) -> Any:
    return Option(metavar=f"[FILE=]{value}", help=text)


@dataclass(frozen=True)
class Batches:
    """Where each sample's batch stands."""

    within: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Each sample's batch: score within them, and add mixing."),
    ] = None
    within_file: Annotated[
        str | None,
        Option(metavar="FILE", help="Holds that column, or only the batches. Default: the data."),
    ] = None


_NO_BATCHES = Batches()


@dataclass(frozen=True)
class Reading:
    """Each value is `VALUE` for every file, or `FILE=VALUE` for one, which takes precedence."""

    id_column: Annotated[_Values, _flag("COLUMN", "Names the rows; or A,B together.")] = None
    label_column: Annotated[_Values, _flag("COLUMN", "Puts the rows in groups.")] = None
    drop: Annotated[_Values, _flag("A,B", "Columns to leave out.")] = None
    keep: Annotated[_Values, _flag("A,B", "Features that look like ids or labels.")] = None
    header: Annotated[_Values, _flag("yes|no|N", "Row 1 is a header, or N rows are.")] = None
    skip_rows: Annotated[_Values, _flag("N", "Rows to pass over at the top.")] = None
    last_row: Annotated[_Values, _flag("N", "The row at which the data end.")] = None
    delimiter: Annotated[_Values, _flag("MARK", "A character, tab or space.")] = None
    decimal: Annotated[_Values, _flag("MARK", "point or comma.")] = None
    encoding: Annotated[_Values, _flag("NAME", "Such as cp1252. Default: UTF-8.")] = None
    by_position: Annotated[
        bool, Option("--by-position", help="Match rows by their order, whatever their ids.")
    ] = False
    by_id: Annotated[
        bool, Option("--by-id", help="Take row numbers for ids, even in a file that has none.")
    ] = False
    transpose: Annotated[
        bool, Option("--transpose", help="The data have a sample in each column.")
    ] = False
    transpose_file: Annotated[
        _Values, Option(metavar="FILE", help="Another file with a sample in each column.")
    ] = None
    labels: Annotated[
        str | None, Option(metavar="FILE", help="Each sample's group: one column, or with ids.")
    ] = None
    n_pcs: Annotated[
        int | None,
        Option(
            min=1, metavar="N", help="Leading columns of an AnnData's data. Default: as recorded."
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.by_position and self.by_id:
            raise ValueError("--by-position and --by-id contradict each other")

    def inputs(self) -> list[str]:
        """The files that these flags themselves name."""
        return [self.labels] if self.labels else []

    def read(
        self,
        files: Sequence[str],
        *,
        original: bool = True,
        batches: Batches = _NO_BATCHES,
        outside: Sequence[str] = (),
        **roles: Any,
    ) -> list["Table"]:
        """Read `files`, say what was read, and match every file's rows to the first's.

        The tables after the `original`, if there is one, have distinct names. The files `outside`
        hold other rows, such as queries; they are matched to each other, and their tables come
        last. The labels of `--labels` are for those rows, or else for the first table. That also
        gets the `batches`, as `extra["batches"]`. `roles` are those of `_matched`.
        """
        from drstable_xp.io import refuse_two_orders

        start = int(original)
        if repeated := [file for file, count in Counter(files[start:]).items() if count > 1]:
            raise ValueError(f"{repeated[0]} is given twice")
        every = [*files, *outside, *self.inputs(), *filter(None, [batches.within_file])]
        spellings = map(_spellings, [*files, *outside])
        if strays := set(self.transpose_file or ()).difference(*spellings):
            raise ValueError(f"--transpose-file {min(strays)} names none of the files to be read")
        column = None if batches.within_file else batches.within
        if column:
            roles |= {"wanted": [column], "dropped": [column]}
        has_batches = batches != _NO_BATCHES
        tables = self._matched(files, every, original, has_batches=has_batches, **roles)
        others = self._matched(outside, every, original, tables, **roles) if outside else []

        labelled = others or tables
        groups = []
        if self.labels:
            groups.append(self._groups(self.labels, self._options(self.labels, every), labelled[0]))
            said = f"{labelled[0].description}; labels from {self.labels}"
            labelled[0] = replace(labelled[0], labels=groups[-1].labels, description=said)
        if file := batches.within_file:
            if file == self.labels and not batches.within:
                raise ValueError(f"{file} has the labels too; name its batches with --within")
            options = replace(self._options(file, every), label_column=batches.within)
            groups.append(self._groups(file, options, tables[0]))
        if has_batches:
            values = tables[0].extra[column] if column else groups[-1].labels
            tables[0] = replace(tables[0], extra={"batches": values})
        options = self._options(files[0], every)
        seen = {
            name for x in (*tables, *others, *groups) for name in (*x.known, *(x.columns or ()))
        }
        if unknown := {x for x in options.optional - seen if not seen.issuperset(x.split(","))}:
            raise ValueError(f"no file has a column {min(unknown)!r}")
        if not self.by_position:
            refuse_two_orders([*labelled, *groups])
            refuse_two_orders(tables)
        names = [*files[start:], *(table.name for table in tables[start:])]
        renamed = [
            replace(table, name=file) if names.count(table.name) > 1 else table
            for file, table in zip(files[start:], tables[start:], strict=True)
        ]
        return [*tables[:start], *renamed, *others]

    def _matched(
        self,
        files: Sequence[str],
        every: Sequence[str],
        original: bool,
        models: Sequence["Table"] = (),
        *,
        distances: bool = False,
        wanted: Sequence[str] = (),
        dropped: Sequence[str] = (),
        features: Sequence[str] = (),
        gaps: bool | None = None,
        covariates: str | None = None,
        metric: str | None = None,
        has_batches: bool = False,
    ) -> list["Table"]:
        """Files of the same rows, the first of which is measured by `metric`.

        `distances` says that the later ones are distance matrices, whose columns follow their rows.
        `wanted`, `dropped` and `features` name columns of the first file, and `covariates` one of
        the files; see `ReadOptions`. Each of the `models` names the features of its file, whose few
        rows might make them look like ids.
        """
        from drstable_xp.io import read_table

        maps = [file for file in files[1:] if file != covariates and not distances]
        origins = self._origins(files[0] if original else None, maps, metric)
        origins = {file: replace(x, has_batches=has_batches) for file, x in origins.items()}
        copied = [name for name in dropped if has_batches and not name.isdecimal()]
        tables: list[Table] = []
        for at, file in enumerate(files):
            options = self._options(file, every)
            is_map = (at > 0 or not original) and file != covariates and not distances
            is_named = bool(_spellings(file).intersection(self.transpose_file or ()))
            is_turned = is_named or (self.transpose and (at == 0 or not original))
            options = replace(
                options,
                wanted=() if at else tuple(wanted),
                drop=(*options.drop, *(copied if at else dropped)),
                optional=options.optional.union(copied if at else ()),
                keep=options.keep if at or is_turned else (*options.keep, *features),
                gaps=gaps,
                covariates=at > 0 and file == covariates,
                coordinates=is_map,
                metric=None if at or not original else metric,
                origin=origins.get(file),
                transpose=is_turned,
            )
            if models and not is_anndata(file):
                options = _like(models[at], options)
            table = read_table(file, options)
            try:
                if tables:
                    table = self._match(tables[0], table, distances=distances, coordinates=is_map)
            finally:
                say(table.description)
            tables.append(table)
        if original and metric is not None and metric.lower() == "haversine":
            check_headings(tables[0].columns, Metric("haversine"), files[0])
        return tables

    def _match(self, model: "Table", table: "Table", **kinds: bool) -> "Table":
        from drstable_xp.io import match_rows

        return match_rows(model, table, by_position=self.by_position, by_id=self.by_id, **kinds)

    def _groups(self, file: str, options: "ReadOptions", data: "Table") -> "Table":
        from drstable_xp.io import read_labels

        table = self._match(data, read_labels(file, options, data))
        say(table.description)
        return table

    def _origins(self, data: str | None, maps: list[str], metric: str | None) -> dict[str, Origin]:
        """What an AnnData records of its embeddings, as `dx.tl` follows it."""
        origins: dict[str, Origin] = {}
        is_turned = self.transpose or _spellings(data or "") & set(self.transpose_file or ())
        if data and is_anndata(data) and not is_turned and (maps or self.n_pcs):
            from drstable_xp.io.formats.anndata import read_origins

            origins = read_origins(data, maps, Origin(n_pcs=self.n_pcs, metric=metric or ""))
        if self.n_pcs and not origins:
            raise ValueError("--n-pcs is for the data of an AnnData; use --drop for other files")
        return origins

    def _options(self, file: str, files: Sequence[str]) -> "ReadOptions":
        from drstable_xp.io import ReadOptions

        settings: dict[str, Any] = {}
        optional: set[str] = set()
        for flag in (*_COLUMN_FLAGS, *_TEXT_FLAGS):
            given = [_split_scope(text, files) for text in getattr(self, flag) or ()]
            shared = [value for scope, value in given if scope is None]
            if flag == "label_column" and self.labels not in (None, file):
                shared = [value for value in shared if not value.isdecimal()]  # meant for that file
            values = shared + [value for scope, value in given if scope in _spellings(file)]
            if flag in ("drop", "keep"):
                shared = [name for value in shared for name in value.split(",")]
                settings[flag] = tuple(name for value in values for name in value.split(","))
            elif values:
                settings[flag] = _parse(flag, values[-1])
            if flag in _COLUMN_FLAGS and len(files) > 1:
                optional.update(shared, *(value.split(",") for value in shared))
        return ReadOptions(**settings, optional=frozenset(optional))


def row_names(tables: Sequence["Table"]) -> dict[str, Any]:
    """The `ids` and `labels` of matched tables, each from the first that has them."""
    named = sorted(tables, key=lambda table: table.numbered)
    return {
        "ids": next((table.ids for table in named if table.ids), None),
        "labels": next((table.labels for table in tables if table.labels), None),
    }


def in_columns_of(model: "Table", table: "Table") -> Any:
    """The values of a table of other rows, with its columns matched to the model's by heading."""
    import pandas as pd

    if not (model.columns and table.columns) or model.columns == table.columns:
        return table.values
    given, wanted = pd.Index(table.columns), pd.Index(model.columns)
    order = column_order(given, wanted, str(table.path), str(model.path))
    return table.values if order is None else table.values[:, order]


def for_file(given: Sequence[str] | None, file: str, files: Sequence[str]) -> str | None:
    """The value of a flag that is marked [FILE=], for one of the `files`."""
    scoped = [_split_scope(text, files) for text in given or ()]
    values = [value for scope, value in scoped if scope is None]
    if stray := next((value for value in values if "=" in value), None):
        raise ValueError(f"{stray} names none of these files: {', '.join(files)}")
    values += [value for scope, value in scoped if scope in _spellings(file)]
    return values[-1] if values else None


def is_anndata(file: str) -> bool:
    from drstable_xp.io.source import form_of, split_entry

    return form_of(split_entry(file)[0]) == "anndata"


def _like(model: "Table", options: "ReadOptions") -> "ReadOptions":
    """With the model's features as features, and without the constants that it left out."""
    columns = model.columns or ()
    kept = columns if len(columns) <= _MOST_KEPT else ()
    return replace(
        options,
        keep=(*options.keep, *kept),
        drop=(*options.drop, *model.constant),
        optional=options.optional.union(kept, model.constant),
    )


def _spellings(file: str) -> set[str]:
    path = Path(file)
    return {file, str(path), path.name, path.stem, path.name.rpartition(":")[2]}


def _split_scope(text: str, files: Sequence[str]) -> tuple[str | None, str]:
    """FILE and VALUE. Either may hold an equals sign, so FILE must be one of `files`."""
    scopes = [name for file in files for name in _spellings(file) if text.startswith(f"{name}=")]
    scope = max(scopes, key=len, default=None)
    return scope, text if scope is None else text.removeprefix(f"{scope}=")


def _parse(flag: str, value: str) -> object:
    if flag == "header":
        if value not in ("yes", "no") and not value.isdecimal():
            raise ValueError(
                f"--header is yes, no or a number, after FILE= for one file; got {value!r}"
            )
        return int(value) if value.isdecimal() else int(value == "yes")
    if flag in ("skip_rows", "last_row"):
        if not value.isdecimal():
            name = flag.replace("_", "-")
            raise ValueError(f"--{name} is a number, after FILE= for one file; got {value!r}")
        return int(value)
    return _MARKS.get(value, value) if flag in ("delimiter", "decimal") else value
