"""Say which cells of the features hold no number, and what may be the cause."""

import math

import numpy as np

from drstable_xp.io.cells import MARK_NAMES, Marks, counted, is_grouped, is_number, shown
from drstable_xp.io.frame import Frame

_MOST_DROPPED = 8


def refuse_gaps(frame: Frame, columns: list[int], values: np.ndarray) -> None:
    """Name the first such cell, and count them all."""
    gaps = frame.are_faults(values)
    if not gaps.any():
        return
    rows = np.flatnonzero(gaps.any(axis=1))
    faulty = [columns[at] for at in np.flatnonzero(gaps.any(axis=0))]
    i = int(rows[0])
    j = columns[gaps[i].argmax()]
    cell = frame.faults[j] if j in frame.faults else frame.cells(j)[i]
    said = f"{shown(cell)} is not a finite number" if cell else "the cell is empty"
    if gaps.sum() > 1:
        said += (
            f"; in all, {gaps.sum():,} cells in {counted(len(rows), 'row')} and "
            f"{counted(len(faulty), 'column')} hold no number"
        )
    remedy = "mend them" if len(rows) > 1 else "mend the row"
    if 1 < len(rows) < len(values):
        remedy += " or delete those rows"
    if len(faulty) < len(columns) and len(faulty) <= _MOST_DROPPED:
        remedy += f", or leave out columns with {frame.flag('drop', *faulty)}"
    if frame.source.options.gaps is False and np.isnan(values).any():
        remedy += ", or estimate the missing values with --missing regression"
    remedy = _other_spelling(frame, cell) or _other_layout(frame, gaps, i) or remedy
    raise ValueError(f"{frame.place(i, j)}: {said}; {remedy}")


def _other_spelling(frame: Frame, cell: str) -> str:
    """The other decimal mark is offered only if no cell has spoken for this one."""
    flag, decimal = frame.source.flag, frame.marks.decimal or "."
    if is_grouped(cell, decimal):
        return f"if it has a thousands separator, pass {flag('decimal', MARK_NAMES[decimal])}"
    if not frame.marks.decimal and math.isfinite(Marks(",", thousands=True).number(cell)):
        return f"if it has a decimal comma, pass {flag('decimal', 'comma')}"
    if is_number(cell):
        return f"the file is read with a decimal {MARK_NAMES[decimal]}, so mend the others"
    return ""


def _other_layout(frame: Frame, gaps: np.ndarray, i: int) -> str:
    """The flag under which row i, the first with a gap, would be no sample."""
    flag, row = frame.source.flag, frame.rows[i]
    if i and gaps[i].all() and gaps[i:].any(axis=1).all():
        return f"if the data end above it, pass {flag('last-row', row - 1)}"
    if i or frame.is_typed or gaps[1:].any(axis=1).all():
        return ""
    if not frame.header_row:
        return (
            f"if the row is a title, pass {flag('skip-rows', row)}; "
            f"if it is the header, {flag('header', 'yes')}"
        )
    if not gaps[0].all():
        return ""
    rows = (frame.source.options.header or 1) + 1
    said = f"if the row belongs to the header, as units do, pass {flag('header', rows)}"
    words = list(frame.faults.values())
    if all(words) and len(set(words)) == len(words):  # which types are not
        said += f"; if it is the header, {flag('skip-rows', row - 1)}"
    return said
