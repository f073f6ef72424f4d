"""A file's columns, typed but with no roles yet."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from drstable_xp.core.frames import kind_of, vectors_of
from drstable_xp.io.cells import Marks, as_text, shown, vector
from drstable_xp.io.source import Source

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Declared:
    """What a file's form says of its columns, by position from 0."""

    key: Sequence[int] = ()  # they name the rows, alone or together
    words: Collection[int] = ()  # no features, though they may hold digits
    unused: Collection[int] = ()  # neither features nor names
    exact: bool = False  # all other columns are features, and all rows are samples


@dataclass(kw_only=True)
class Frame:
    """Columns by position from 0. One of numbers that may name the rows is in `text` too.

    Attributes:
        headings: Of every column in use; empty where there is none.
        rows: Each row's number in the file.
        header_row: That of the header; 0 if there is none.
        numbers: Columns of numbers, which are not finite where a cell holds none.
        faults: What the first such cell of a column holds.
        text: Columns as they are spelled.
        vectors: Columns with a list of numbers in each row.
        grouped: Columns with thousands separators, which ids do not have.
        is_typed: The form records the headings and the types, so none was inferred.
        numbered: The file records a default index, which is no column.
        notes: How the file was read, for its description.
    """

    source: Source
    headings: dict[int, str]
    rows: list[int]
    header_row: int = 1
    numbers: dict[int, np.ndarray] = field(default_factory=dict)
    faults: dict[int, str] = field(default_factory=dict)
    text: dict[int, list[str]] = field(default_factory=dict)
    vectors: dict[int, Any] = field(default_factory=dict)
    marks: Marks = field(default_factory=Marks)
    grouped: Collection[int] = ()
    declared: Declared = field(default_factory=Declared)
    is_typed: bool = False
    numbered: bool = False
    notes: list[str] = field(default_factory=list)

    def find(self, *names: str | None) -> list[int]:
        return self.source.find(self.headings, names)

    def are_faults(self, values: np.ndarray) -> np.ndarray:
        """Where cells that should hold a number do not. Other text than a gap's is infinite."""
        return np.isinf(values) if self.source.options.gaps else ~np.isfinite(values)

    def cells(self, j: int) -> list[str]:
        """A column as text."""
        if j in self.numbers and j not in self.text:
            self.text[j] = texts(self.numbers[j])
        return self.text.get(j) or [""] * len(self.rows)

    def filled_cells(self, j: int) -> list[str]:
        """A column as text, which must have no gap."""
        cells = self.cells(j)
        if "" in cells:
            is_wanted = j in self.find(*self.source.options.wanted)
            other = "" if is_wanted else f", or leave the column out with {self.flag('drop', j)}"
            raise ValueError(f"{self.place(cells.index(''), j)}: the cell is empty; mend it{other}")
        return cells

    def vectors_in(self, j: int) -> Any:
        """A column of vectors, whether it is typed or text."""
        if j not in self.vectors:
            self.vectors[j] = [vector(cell) for cell in self.text.pop(j)]
        return self.vectors[j]

    def values(self, columns: Sequence[int]) -> np.ndarray:
        """Some columns as a matrix."""
        parts = [
            self.numbers[j] if j in self.numbers else self.marks.numbers(self.cells(j))
            for j in columns
        ]
        if not parts:
            return np.empty((len(self.rows), 0))
        is_single = all(part.dtype == np.float32 for part in parts)
        return np.stack(parts, axis=1, dtype=np.float32 if is_single else np.float64)

    def name(self, *columns: int) -> str:
        """The first few columns, for a message."""
        names = [shown(self.headings[j]) if self.headings[j] else j + 1 for j in columns[:8]]
        more = f" and {len(columns) - 8:,} more" if len(columns) > 8 else ""
        return ", ".join(f"column {name}" for name in names) + more

    def place(self, i: int, j: int) -> str:
        """A cell, for a message."""
        return f"row {self.rows[i]}, {self.name(j)}"

    def flag(self, name: str, *columns: int) -> str:
        """A flag that names the columns, by heading where that is plain."""
        headings = list(self.headings.values())

        def spelled(j: int) -> str:
            heading = self.headings[j]
            position = str(j + 1)
            is_plain = re.fullmatch("[^,]{1,40}", heading) and heading.isprintable()
            if is_plain and headings.count(heading) == 1:
                return heading
            return f"0{position}" if position in headings else position  # no heading is 01

        return self.source.flag(name, ",".join(map(spelled, columns)))


def typed_frame(table: pd.DataFrame, source: Source, *, index: bool = False) -> Frame:
    """The columns of a form that records their types. With `index`, its levels come first."""
    levels = table.index.nlevels if index else 0
    if index:
        names = [name or "" for name in table.index.names]
        table = table.reset_index(names=names, allow_duplicates=True)
    table = table.iloc[: source.options.last_row]
    if table.empty:
        raise ValueError("no rows to read")
    columns = [column for _, column in table.items()]
    kinds = [kind_of(column) for column in columns]
    categories = [j for j, column in enumerate(columns) if column.dtype == "category"]
    nested = [j for j, column in enumerate(columns) if kinds[j] == "other" and _is_nested(column)]
    frame = Frame(
        source=source,
        headings=dict(enumerate(map(as_text, table.columns))),
        rows=list(range(1, len(table) + 1)),
        declared=Declared(key=range(levels), words=categories, unused=nested),
        is_typed=True,
    )
    for j, column in enumerate(columns):
        if kinds[j] == "vectors":
            frame.vectors[j] = vectors_of(column)
        elif j in nested:
            continue
        elif kinds[j] == "other":
            frame.text[j] = texts(column)
        elif isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
            frame.numbers[j] = column.to_numpy()
        else:
            frame.numbers[j] = column.to_numpy(np.float64, na_value=np.nan)
            frame.text[j] = texts(column)  # floats cannot hold every long id
    return frame


def _is_nested(column: pd.Series) -> bool:
    """Whether it holds tokens, records or images, which neither name nor group the rows."""
    return any(isinstance(x, list | dict | np.ndarray) for x in column.head(100))


def texts(column: Any) -> list[str]:
    """A Series or an array as text, empty where a value is missing."""
    if column.dtype == np.float32:  # with the digits that a CSV file would have
        column = column.astype(str).astype(np.float64)
    if hasattr(column, "isna"):
        column = column.astype(object).where(column.notna(), None)
    return [as_text(value) for value in column.tolist()]
