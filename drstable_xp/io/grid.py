"""Turn the rows of a text file or a sheet into a table, a block of rows at a time."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile

import numpy as np

from drstable_xp.io import limits
from drstable_xp.io.cells import Text, all_integers, are_codes, is_number, number, unescape
from drstable_xp.io.columns import Columns
from drstable_xp.io.layout import HEAD_ROWS, Layout, Row, find_decimal, find_layout
from drstable_xp.io.options import Declared, Source
from drstable_xp.io.table import Table
from drstable_xp.io.triangles import read_triangle

_BLOCK_CELLS = 100_000


def rows_in_use(rows: Iterator[Row], source: Source) -> Iterator[Row]:
    """Those that are not blank, and lie within the options' range."""
    rows = takewhile(lambda row: row[0] <= (source.options.last_row or math.inf), rows)
    return (row for row in rows if row[0] > source.options.skip_rows and any(row[1]))


def read_grid(
    rows: Iterator[Row],
    source: Source,
    *,
    delimiter: str | None = None,
    declared: Declared | None = None,
) -> Table:
    """Read rows of stripped cells, split at `delimiter` or else taken from a sheet."""
    rows = rows_in_use(rows, source)
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        raise ValueError("no rows to read")
    if triangle := read_triangle(head, rows, source):
        return triangle
    if delimiter is None:  # a sheet does not store the empty cells that end a row
        longest = max(len(cells) for _, cells in head)
        head = [(row, cells + [""] * (longest - len(cells))) for row, cells in head]
    layout = find_layout(head, source)
    data = head[layout.start :]
    declared = declared or _declared(layout, data, source)
    columns = Columns(
        layout.headings, layout.numeric, source, declared, header=layout.header_row is not None
    )
    decimal = source.options.decimal or find_decimal(
        data, [*columns.numeric, *columns.wanted.values()], source, points=delimiter != ";"
    )

    width, first_row = max(layout.headings) + 1, data[0][0]
    unused = [j for j in range(width) if j not in layout.headings]
    blocks, row_numbers = [], []
    text: dict[int, list[str]] = {j: [] for j in columns.text}
    rows = chain(data, rows)
    while block := list(islice(rows, 1 + _BLOCK_CELLS // width)):
        for row, cells in block:
            cells += [""] * (width - len(cells))
            if any(cells[width:]) or any(cells[j] for j in unused):
                raise ValueError(
                    f"row {row} has cells outside the table's {len(layout.headings)} columns"
                    + _title_hint(row, first_row, source)
                )
            row_numbers.append(row)
        limits.check_size(len(row_numbers) * width, limits.MAX_VALUES, "cells")
        blocks.append(_numbers(block, columns, decimal, first_row))
        for j, column in text.items():
            column.extend(unescape(cells[j]) for _, cells in block)

    values = np.concatenate(blocks)
    notes = [f"header in row {layout.header_row}" if layout.header_row else "no header"]
    if layout.start > bool(layout.header_row):
        notes.append(f"title above row {layout.header_row or first_row} skipped")
    if blank := row_numbers[-1] - first_row + 1 - len(row_numbers):
        notes.append(f"{blank:,} blank row{'s' * (blank > 1)} skipped")
    if source.options.last_row:
        notes.append(f"read to row {row_numbers[-1]}")
    if decimal == ",":
        notes.append("decimal commas")
    return columns.table(values, text, row_numbers, notes, decimal)


def is_plink(source: Source) -> bool:
    return ".eigenvec" in source.path.suffixes


def _declared(layout: Layout, data: list[Row], source: Source) -> Declared:
    """The columns that mothur, featureCounts and PLINK put first, or else those marked as text."""

    def column(j: int) -> list[str]:
        return [cells[j] for _, cells in data if j < len(cells) and cells[j]]

    headings = [name.lower() for name in layout.headings.values()]
    if headings[:3] == ["label", "group", "numotus"]:
        return Declared(key=[1], unused=[0, 2], section=0, exact=True)
    if headings[:6] == ["geneid", "chr", "start", "end", "strand", "length"]:
        return Declared(key=[0], unused=range(1, 6), exact=True)
    if headings[:2] == ["#fid", "iid"] or is_plink(source):
        names = [j for j in (0, 1) if j not in layout.numeric or all_integers(column(j))]
        return Declared(key=names)
    marked = [j for j in layout.numeric if all(isinstance(cell, Text) for cell in column(j))]
    if len(marked) == len(layout.numeric):  # a file that marks every cell says nothing by it
        return Declared()
    return Declared(text=[j for j in marked if column(j) and are_codes(column(j))])


def _numbers(block: list[Row], columns: Columns, decimal: str, first_row: int) -> np.ndarray:
    """The numeric columns of `block`, in one call unless some cell needs a closer look."""
    lines = ["\t".join([cells[j] for j in columns.numeric]) for _, cells in block]
    if decimal == ",":
        lines = [line.replace(".", "?").replace(",", ".") for line in lines]
    with suppress(ValueError):
        if all(lines):
            values = np.loadtxt(lines, delimiter="\t", comments=None, ndmin=2)
            if values.shape == (len(block), len(columns.numeric)) and np.isfinite(values).all():
                return values

    def value(row: int, j: int, cells: list[str]) -> float:
        if math.isfinite(result := number(cell := cells[j], decimal)):
            return result
        source, hint = columns.source, ""
        if is_number(cell):
            other = source.flag("decimal", "comma" if decimal == "." else "point")
            hint = f"; if it has the file's decimal mark, pass {other}"
        elif not any(is_number(cells[j]) for j in columns.numeric):
            below = f"; if the data end above it, pass {source.flag('last-row', row - 1)}"
            goes_on = any(
                at > row and all(is_number(later[j]) for j in columns.numeric)
                for at, later in block
            )
            hint = _title_hint(row, first_row, source) or ("; mend the row" if goes_on else below)
        elif not columns.header:
            hint = _title_hint(row, first_row, source)
        raise columns.bad_cell(row, j, cell, hint)

    return np.array([[value(row, j, cells) for j in columns.numeric] for row, cells in block])


def _title_hint(row: int, first_row: int, source: Source) -> str:
    if row != first_row:
        return ""
    return (
        f"; if the row is a title, pass {source.flag('skip-rows', row)}; if it is the header, "
        f"{source.flag('skip-rows', row - 1)} {source.flag('header', 'yes')}"
    )
