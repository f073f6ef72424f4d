"""A file that gives each sample its group: one column, or a table of ids and facts."""

import os
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from unicodedata import normalize

import numpy as np

from drstable_xp.io import limits
from drstable_xp.io.cells import (
    as_text,
    is_index_heading,
    is_label_heading,
    is_number,
    listed,
    number,
    shown,
    unescape,
)
from drstable_xp.io.forms import form_of, reading
from drstable_xp.io.grid import rows_in_use
from drstable_xp.io.layout import HEAD_ROWS, Row
from drstable_xp.io.lines import open_lines, split_rows
from drstable_xp.io.names import comparable, with_tidy_names
from drstable_xp.io.options import ReadOptions, Source
from drstable_xp.io.table import Table
from drstable_xp.matching import counts_rows

_Columns = tuple[list[str], list[list[str]]]
"""Headings, which may be empty, and the cells below each."""


def read_labels(file: str | os.PathLike[str], options: ReadOptions, data: Table) -> Table:
    """A table of labels and no values, for the samples of `data`; it may list others too."""
    with reading(file, options) as source:
        headings, columns = _columns(source, data)
        if not columns or not columns[0]:
            raise ValueError("no rows to read")
        names = [heading or str(j + 1) for j, heading in enumerate(headings)]
        id_at, label_at = _choose(headings, columns, source, data)
        rows = list(range(len(columns[0])))
        ids = None if id_at is None else tuple(normalize("NFC", x) for x in columns[id_at])
        numbered = id_at is not None and is_index_heading(headings[id_at]) and counts_rows(ids)
        if ids and data.ids and not (numbered or data.numbered):
            wanted = set(comparable(data.ids))
            rows = [i for i, name in enumerate(comparable(ids)) if name in wanted] or rows
        labels = [columns[label_at][i] for i in rows]
        if "" in labels:
            row = rows[labels.index("")]
            raise ValueError(f"sample {shown(ids[row]) if ids else row + 1} has no label")
        if all("." in x and number(x).is_integer() for x in labels):  # as numpy.savetxt writes
            labels = [as_text(number(x)) for x in labels]
        called = [f"column {shown(x) if x else j + 1}" for j, x in enumerate(headings)]
        notes = [f"{source}: {len(rows):,} labels from {called[label_at]}"]
        notes += [] if id_at is None else [f"ids from {called[id_at]}"]
        if extra := len(columns[0]) - len(rows):
            notes.append(f"{extra:,} other sample{'s' * (extra > 1)} left out")
        table = Table(
            name=source.path.stem,
            path=source.path,
            values=np.empty((len(rows), 0)),
            ids=ids and tuple(ids[i] for i in rows),
            labels=tuple(labels),
            known=frozenset([*names, *map(str, range(1, len(names) + 1))]),
            text={
                heading: [cells[i] for i in rows]
                for j, (heading, cells) in enumerate(zip(headings, columns, strict=True))
                if heading and (j != label_at or len(columns) > 1)
            },
            numbered=numbered,
            description="; ".join(notes),
        )
        return with_tidy_names(table)


def _choose(
    headings: list[str], columns: list[list[str]], source: Source, data: Table
) -> tuple[int | None, int]:
    """The positions of the ids, if there are any, and of the labels."""
    options = source.options

    def find(name: str | None) -> int | None:
        if name in headings and name:
            return headings.index(name)
        if name and name.isdecimal() and 1 <= int(name) <= len(columns):
            return int(name) - 1
        if name and name not in options.optional:
            raise ValueError(f"no column {shown(name)}; the columns begin {listed(headings)}")
        return None

    entry = None if form_of(source.path) == "excel" else source.entry  # a column, or a sheet
    id_at, label_at = find(options.id_column), find(entry or options.label_column)
    others = [j for j in range(len(columns)) if j not in (id_at, label_at)]
    if id_at is None and len(columns) > 1:
        known = set() if data.numbered else set(data.ids or ())
        distinct = [j for j in others if len(set(columns[j])) == len(columns[j])]
        # Of those that the data do not single out the first, but row numbers last.
        id_at = min(
            distinct,
            key=lambda j: (-len(known.intersection(columns[j])), counts_rows(tuple(columns[j]))),
            default=None,
        )
    if label_at is None:
        others = [j for j in others if j != id_at]
        others = [j for j in others if len(set(columns[j])) < len(columns[j])] or others
        others = [j for j in others if is_label_heading(headings[j])] or others
        if len(others) != 1:
            names = [headings[j] or str(j + 1) for j in others]
            raise ValueError(
                f"name the labels with {source.flag('label-column', 'COLUMN')}; "
                f"there {f'are {listed(names)}' if names else 'is only a column of ids'}"
            )
        label_at = others[0]
    return id_at, label_at


def _columns(source: Source, data: Table) -> _Columns:
    form, options = form_of(source.path), source.options
    if form == "npy":
        values = np.lib.format.open_memmap(source.path, mode="r")
        if values.ndim == 0 or values.size != len(values):
            raise ValueError(f"expected one label for each sample, found shape {values.shape}")
        limits.check_size(values.size, limits.MAX_VALUES, "labels")
        cells = (values.astype(str) if values.dtype.kind == "S" else values).ravel().tolist()
        return [""], [["" if x != x else as_text(x) for x in cells]]
    if form in ("parquet", "h5ad", "zarr"):
        from drstable_xp.io import annotated, parquet

        if form == "parquet":
            frame = parquet.read_frame(source)[0]
        else:
            frame = annotated.read_obs(source).reset_index(names="", allow_duplicates=True)
        return list(map(as_text, frame.columns)), [parquet.texts(x) for _, x in frame.items()]
    if form == "excel":
        from drstable_xp.io.excel import sheet_rows

        with sheet_rows(source) as rows:
            return _of_rows(rows, source, data, is_sheet=True)
    if form != "text":
        raise ValueError("labels come from text, xlsx, Parquet, NPY, h5ad or zarr")
    with open_lines(source) as lines:
        head = list(islice(lines, options.skip_rows + HEAD_ROWS))
        delimiter = options.delimiter or _delimiter(head[options.skip_rows :])
        return _of_rows(split_rows(chain(head, lines), delimiter), source, data, is_sheet=False)


def _delimiter(head: list[str]) -> str:
    """One that splits every row. Spaces do so only after distinct ids: labels have them too."""
    for mark in "\t,;| ":
        try:
            rows = [cells for _, cells in split_rows(head, mark) if any(cells)][1:]
        except ValueError:
            continue
        is_even = len(set(map(len, rows))) == 1 and len({cells[0] for cells in rows}) == len(rows)
        if rows and min(map(len, rows)) > 1 and (mark != " " or is_even):
            return mark
    return "\t"


def _of_rows(numbered: Iterator[Row], source: Source, data: Table, *, is_sheet: bool) -> _Columns:
    rows, numbers, size = [], [], 0
    for row, cells in rows_in_use(numbered, source):
        numbers.append(row)
        size += len(cells)
        limits.check_size(size, limits.MAX_VALUES, "cells")
        if not cells[0].startswith("#q2:"):  # QIIME 2's row of types
            rows.append(list(map(unescape, cells)))
    width = max(map(len, rows), default=0)
    gaps = [a + 1 for a, b in pairwise(numbers) if b > a + 1]
    if gaps and width == 1 and len(rows) <= data.values.shape[0] <= numbers[-1] - numbers[0] + 1:
        raise ValueError(f"row {gaps[0]} is blank; give its sample a label, or delete the row")
    limits.check_size(width * len(rows), limits.MAX_VALUES, "cells")
    if rows and len(rows[0]) == width - 1 and not is_sheet:
        rows[0].insert(0, "")  # R's write.table gives the row names no heading
    columns = [[cells[j] if j < len(cells) else "" for cells in rows] for j in range(width)]
    header = source.options.header
    if header or (header is None and columns and _has_header(columns, source, data)):
        return [cells[0] for cells in columns], [cells[1:] for cells in columns]
    return [""] * width, columns


def _has_header(columns: list[list[str]], source: Source, data: Table) -> bool:
    """Words head words too, so the samples' ids and number help to tell."""
    top, spare = [cells[0] for cells in columns], len(columns[0]) - data.values.shape[0]
    if top in (["0"], ["", "0"]) and (spare == 1 or len(top) == 2):  # a pandas Series with no name
        return True
    if any(cells[0] and not is_number(cells[0]) and _are_numbers(cells[1:]) for cells in columns):
        return True
    is_sample = not data.numbered and top[0] in (data.ids or ())
    if is_sample or _are_numbers(top) or top[-1] in columns[-1][1:]:
        return "" in top[:1]
    if spare == 0 and len(columns) == 1:
        raise ValueError(
            f"{shown(top[0])} may be a heading or a label; pass {source.flag('header', 'no')} "
            "if it is the first sample's label"
        )
    return True


def _are_numbers(cells: list[str]) -> bool:
    return all(map(is_number, cells))
