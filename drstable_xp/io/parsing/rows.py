"""Turn the rows of a text or a sheet into typed columns, a block of rows at a time."""

import math
from collections.abc import Iterator
from itertools import chain, compress, islice

import numpy as np

from drstable_xp.io import limits
from drstable_xp.io.cells import (
    HEAD_ROWS,
    Text,
    all_integers,
    are_codes,
    counted,
    is_grouped,
    unescape,
)
from drstable_xp.io.columns.roles import may_be_names
from drstable_xp.io.frame import Declared, Frame
from drstable_xp.io.parsing.layout import Layout, Row, find_layout, find_marks
from drstable_xp.io.source import Source

_BLOCK_CELLS = 20_000
_COLUMN_BYTES = 256  # what Python keeps for a column, however short


def rows_in_use(rows: Iterator[Row], source: Source) -> Iterator[Row]:
    """Those that are not blank, and lie within the options' range."""
    first, last = source.options.skip_rows + 1, source.options.last_row or math.inf
    most_cells = limits.most_cells(source.path)
    size = filled = 0
    for row, cells in rows:
        if row > last:
            return
        size += len(cells)
        if size > most_cells:
            limits.check_size(size, most_cells, "cells")
        if not any(map(str.strip, cells)):
            limits.check_size(row - filled, limits.MAX_BLANK_ROWS, "blank rows in a run")
            continue
        filled = row
        if row >= first and not cells[0].startswith("#q2:"):  # QIIME 2's row of types
            yield row, cells


def read_rows(
    rows: Iterator[Row],
    source: Source,
    *,
    delimiter: str | None = None,
    declared: Declared | None = None,
) -> Frame:
    """Read the rows in use, which were split at `delimiter` or else taken from a sheet."""
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        raise ValueError("no rows to read")
    longest = max(len(cells) for _, cells in head)
    limits.check_unpacked(source.path, longest * (_COLUMN_BYTES + 8 * len(head)))
    if delimiter is None:  # a sheet does not store the empty cells that end a row
        head = [(row, cells + [""] * (longest - len(cells))) for row, cells in head]
    layout = find_layout(head, source)
    data = head[layout.start :]
    declared = declared or _declared(layout, data, source)

    names = {*may_be_names(layout.headings, source), *declared.key, *declared.unused}
    measured = [j for j in layout.numeric if j not in names]
    marked = [j for j in measured if _is_marked(_column(data, j))]
    # A file that marks every number as text says nothing by it.
    codes = {j for j in marked if len(marked) < len(measured) and are_codes(list(_column(data, j)))}
    numeric = [j for j in layout.numeric if j not in codes]
    measured += source.find(layout.headings, [*source.options.wanted, *source.options.keep])
    marks = find_marks(data, measured, source, points=delimiter != ";")
    frame = Frame(
        source=source,
        headings=layout.headings,
        rows=[],
        header_row=layout.header_row,
        text={j: [] for j in sorted(names | (layout.headings.keys() - set(numeric)))},
        marks=marks,
        declared=declared,
    )
    if marks.thousands:
        decimal = marks.decimal or "."
        frame.grouped = [
            j for j in measured if any(is_grouped(x, decimal) for x in _column(data, j))
        ]
    _fill(frame, chain(data, rows), numeric)
    frame.notes = _notes(frame, layout, first_row=head[0][0])
    return frame


def _fill(frame: Frame, rows: Iterator[Row], numeric: list[int]) -> None:
    width = max(frame.headings) + 1
    most_cells = limits.most_cells(frame.source.path)
    unused = [j for j in range(width) if j not in frame.headings]
    is_numeric = np.isin(range(width), numeric).tolist()
    is_clean = np.ones(len(numeric), bool)
    blocks: list[np.ndarray] = []
    while block := list(islice(rows, 1 + _BLOCK_CELLS // width)):
        for row, cells in block:
            if len(cells) != width or unused:
                cells += [""] * (width - len(cells))
                _refuse_strays(frame, row, [*cells[width:], *(cells[j] for j in unused)])
            frame.rows.append(row)
        limits.check_size(len(frame.rows) * width, most_cells, "cells")
        flat = list(chain.from_iterable(compress(cells, is_numeric) for _, cells in block))
        blocks.append(frame.marks.numbers(flat).reshape(len(block), len(numeric)))
        faulty = frame.are_faults(blocks[-1])
        for at in np.flatnonzero(is_clean & faulty.any(axis=0)):
            frame.faults[numeric[at]] = block[faulty[:, at].argmax()][1][numeric[at]].strip()
            is_clean[at] = False
        for j, column in frame.text.items():
            column += [_name(cells[j]) for _, cells in block]
    frame.numbers = dict(zip(numeric, np.concatenate(blocks).T, strict=True))


def _refuse_strays(frame: Frame, row: int, strays: list[str]) -> None:
    if "".join(strays).strip():
        as_title = f"if it is a title, pass {frame.source.flag('skip-rows', row)}"
        raise ValueError(
            f"row {row} has cells outside the table's {len(frame.headings)} columns; "
            + ("mend the row" if frame.rows or frame.header_row else as_title)
        )


def _name(cell: str) -> str:
    return unescape(cell if isinstance(cell, Text) else cell.strip())


def _declared(layout: Layout, data: list[Row], source: Source) -> Declared:
    """The columns that mothur, featureCounts and PLINK put first, or a square's names."""
    headings = [name.lower() for name in layout.headings.values()]
    if headings[:3] == ["label", "group", "numotus"]:
        return Declared(key=[1], unused=[0, 2], exact=True)
    if headings[:6] == ["geneid", "chr", "start", "end", "strand", "length"]:
        return Declared(key=[0], unused=range(1, 6), exact=True)
    if headings[:2] == ["#fid", "iid"] or ".eigenvec" in source.path.suffixes:
        first = list(layout.headings)[:2]
        names = [j for j in first if j not in layout.numeric or all_integers(_column(data, j))]
        return Declared(key=names)
    return Declared(key=[0] if layout.is_square else [])


def _notes(frame: Frame, layout: Layout, first_row: int) -> list[str]:
    rows, top = frame.rows, layout.header_row or frame.rows[0]
    notes = [f"header in row {top}" if frame.header_row else "no header"]
    if first_row < top:
        notes.append(f"title above row {top} skipped")
    if blank := rows[-1] - rows[0] + 1 - len(rows):
        notes.append(f"{counted(blank, 'blank row')} skipped")
    if frame.source.options.last_row:
        notes.append(f"read to row {rows[-1]}")
    if frame.marks.decimal == ",":
        notes.append("decimal commas")
    if frame.grouped:
        notes.append("thousands separators")
    return notes


def _column(rows: list[Row], j: int) -> Iterator[str]:
    """The cells that are not empty."""
    return (cells[j] for _, cells in rows if j < len(cells) and cells[j])


def _is_marked(cells: Iterator[str]) -> bool:
    return isinstance(next(cells, ""), Text) and all(isinstance(cell, Text) for cell in cells)
