"""Turn the rows of a text file or a sheet into a table, a block of rows at a time."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile

import numpy as np

from drstable_xp.io import limits
from drstable_xp.io.cells import is_number, number, unescape
from drstable_xp.io.columns import Columns
from drstable_xp.io.layout import HEAD_ROWS, Row, find_decimal, find_layout
from drstable_xp.io.options import Source
from drstable_xp.io.table import Table

_BLOCK_CELLS = 100_000
_SUMMARY = re.compile(r"(?i)((grand )?totals?|sum|mean|average):?")


def read_grid(rows: Iterator[Row], source: Source, *, delimiter: str | None = None) -> Table:
    """Read rows of stripped cells, split at `delimiter` or else taken from a sheet."""
    rows = takewhile(lambda row: row[0] <= (source.options.last_row or math.inf), rows)
    rows = (row for row in rows if row[0] > source.options.skip_rows and any(row[1]))
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        raise ValueError("no rows to read")
    if delimiter is None:  # a sheet does not store the empty cells that end a row
        longest = max(len(cells) for _, cells in head)
        head = [(row, cells + [""] * (longest - len(cells))) for row, cells in head]
    layout = find_layout(head, source)
    columns = Columns(layout.headings, layout.numeric, source, header=layout.header_row is not None)
    data = head[layout.start :]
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
    if source.options.last_row is None and _ends_with_summary(values, text):
        last = row_numbers[-1]
        raise ValueError(
            f"row {last} looks like a total; pass {source.flag('last-row', last - 1)} to stop "
            f"above it or, if it is a sample, {source.flag('last-row', last)}"
        )

    notes = [f"header in row {layout.header_row}" if layout.header_row else "no header"]
    if layout.start > bool(layout.header_row):
        notes.append(f"title above row {layout.header_row or first_row} skipped")
    if blank := row_numbers[-1] - first_row + 1 - len(row_numbers):
        notes.append(f"{blank:,} blank row{'s' * (blank > 1)} skipped")
    if decimal == ",":
        notes.append("decimal commas")
    return columns.table(values, text, row_numbers, notes, decimal)


def _ends_with_summary(values: np.ndarray, text: dict[int, list[str]]) -> bool:
    """Whether the last row is named like a total, or holds the sums of the rows above."""
    if any(
        _SUMMARY.fullmatch(cells[-1]) and cells.count(cells[-1]) == 1 for cells in text.values()
    ):
        return True
    above, last = values[:-1], values[-1]
    with np.errstate(all="ignore"):
        sums = np.allclose(above.sum(axis=0), last, rtol=1e-6, atol=0)
    return sums and len(above) >= 10 and bool(last.size and last.all())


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
            hint = _title_hint(row, first_row, source) or below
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
