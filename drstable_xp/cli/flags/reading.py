"""The flags that say how to read files, each for every file or for one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from drstable_xp.cli.command import say

if TYPE_CHECKING:
    from drstable_xp.io import ReadOptions, Table

_MARKS = {"comma": ",", "point": ".", "semicolon": ";", "space": " ", "tab": "\t", "\\t": "\t"}
_COLUMN_FLAGS = ("id_column", "label_column", "drop", "keep")
_Values = list[str] | None


def _flag(value: str, text: str) -> Any:
    return Option(metavar=f"[FILE=]{value}", help=text)


@dataclass(frozen=True)
class Reading:
    """Each value is `VALUE` for every file, or `FILE=VALUE` for one, which takes precedence."""

    id_column: Annotated[_Values, _flag("COLUMN", "Names the rows; a heading or a number.")] = None
    label_column: Annotated[_Values, _flag("COLUMN", "Puts the rows in groups.")] = None
    drop: Annotated[_Values, _flag("A,B", "Columns to leave out.")] = None
    keep: Annotated[_Values, _flag("A,B", "Features that look like ids or labels.")] = None
    header: Annotated[_Values, _flag("yes|no", "Whether the first row names the columns.")] = None
    skip_rows: Annotated[_Values, _flag("N", "Rows to pass over at the top.")] = None
    last_row: Annotated[_Values, _flag("N", "The row at which the data end.")] = None
    delimiter: Annotated[_Values, _flag("MARK", "A character, tab or space.")] = None
    decimal: Annotated[_Values, _flag("MARK", "point or comma.")] = None
    encoding: Annotated[_Values, _flag("NAME", "Such as cp1252. Default: UTF-8.")] = None
    by_position: Annotated[
        bool, Option("--by-position", help="Match rows by their order, whatever their ids.")
    ] = False

    def read(
        self,
        files: Sequence[str],
        *,
        distances: bool = False,
        original: bool = True,
        wanted: Sequence[str] = (),
        dropped: Sequence[str] = (),
        covariates: str | None = None,
    ) -> list["Table"]:
        """Read `files`, say what was read, and match every file's rows to the first's.

        The tables after the `original`, if there is one, have distinct names. `distances` says
        that they are distance matrices, whose columns follow their rows. `wanted` and `dropped`
        name columns of the first file, and `covariates` one of the files; see `ReadOptions`.
        """
        from drstable_xp.io import match_rows, read_table

        start = int(original)
        if repeated := [file for file, count in Counter(files[start:]).items() if count > 1]:
            raise ValueError(f"{repeated[0]} is given twice")
        first, *rest = (self._options(file, files) for file in files)
        options = [replace(first, wanted=tuple(wanted), drop=(*first.drop, *dropped))] + [
            replace(x, covariates=file == covariates)
            for file, x in zip(files[1:], rest, strict=True)
        ]
        tables: list[Table] = []
        for file, settings in zip(files, options, strict=True):
            table = read_table(file, settings)
            try:
                if tables:
                    table = match_rows(
                        tables[0], table, by_position=self.by_position, distances=distances
                    )
            finally:
                say(table.description)
            tables.append(table)

        seen = {name for table in tables for name in (*table.known, *(table.columns or ()))}
        if unknown := options[0].optional - seen:
            raise ValueError(f"no file has a column {min(unknown)!r}")
        if not self.by_position:
            _refuse_two_orders(tables)
        names = [*files[start:], *(table.name for table in tables[start:])]
        return tables[:start] + [
            replace(table, name=file) if names.count(table.name) > 1 else table
            for file, table in zip(files[start:], tables[start:], strict=True)
        ]

    def _options(self, file: str, files: Sequence[str]) -> "ReadOptions":
        from drstable_xp.io import ReadOptions

        settings: dict[str, Any] = {}
        optional: set[str] = set()
        for flag in (field.name for field in fields(self) if field.name != "by_position"):
            given = [_split_scope(text, files) for text in getattr(self, flag) or ()]
            shared = [value for scope, value in given if scope is None]
            values = shared + [value for scope, value in given if scope in _spellings(file)]
            if flag in ("drop", "keep"):
                shared = [name for value in shared for name in value.split(",")]
                settings[flag] = tuple(name for value in values for name in value.split(","))
            elif values:
                settings[flag] = _parse(flag, values[-1])
            if flag in _COLUMN_FLAGS and len(files) > 1:
                optional.update(shared)
        return ReadOptions(**settings, optional=frozenset(optional))


def row_names(tables: Sequence["Table"]) -> dict[str, Any]:
    """The `ids` and `labels` of matched tables, each from the first that has them."""
    named = sorted(tables, key=lambda table: table.numbered)
    return {
        "ids": next((table.ids for table in named if table.ids), None),
        "labels": next((table.labels for table in tables if table.labels), None),
    }


def _refuse_two_orders(tables: Sequence["Table"]) -> None:
    """Files matched by position to the first must not contradict each other by their ids."""
    for a, b in combinations([table for table in tables if table.ids], 2):
        if a.ids != b.ids and set(a.ids or ()) == set(b.ids or ()):
            raise ValueError(
                f"{a.path} and {b.path} list the same ids in different orders, and "
                f"{tables[0].path} has none to match; give it ids, or pass --by-position"
            )


def _spellings(file: str) -> set[str]:
    path = Path(file)
    return {file, str(path), path.name, path.stem}


def _split_scope(text: str, files: Sequence[str]) -> tuple[str | None, str]:
    """FILE and VALUE. Either may hold an equals sign, so FILE must be one of `files`."""
    scopes = [name for file in files for name in _spellings(file) if text.startswith(f"{name}=")]
    scope = max(scopes, key=len, default=None)
    return scope, text if scope is None else text.removeprefix(f"{scope}=")


def _parse(flag: str, value: str) -> object:
    if flag == "header":
        if value not in ("yes", "no"):
            raise ValueError(f"--header is yes or no, after FILE= for one file; got {value!r}")
        return value == "yes"
    if flag in ("skip_rows", "last_row"):
        if not value.isdecimal():
            name = flag.replace("_", "-")
            raise ValueError(f"--{name} is a number, after FILE= for one file; got {value!r}")
        return int(value)
    return _MARKS.get(value, value) if flag in ("delimiter", "decimal") else value
