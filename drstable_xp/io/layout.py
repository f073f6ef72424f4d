"""Find the table in the first rows of a text file or a sheet."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from statistics import mode
from typing import TypeAlias

from drstable_xp.io.cells import (
    Text,
    all_integers,
    is_id_heading,
    is_number,
    is_value,
    listed,
    number,
    shown,
    unescape,
)
from drstable_xp.io.options import Source

Row: TypeAlias = tuple[int, list[str]]
"""A row's number in the file, counted from 1, and its cells."""

HEAD_ROWS = 200
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Layout:
    """Where the data lie; columns are counted from 0."""

    start: int  # how many of the first rows lie above the data
    header_row: int | None
    headings: dict[int, str]  # every column in use; the text is empty where there is none
    numeric: list[int]


def find_layout(head: list[Row], source: Source) -> Layout:
    """Tell titles, the header and the data apart. `head` holds no blank rows."""
    later = [cells for _, cells in head[len(head) // 2 :]]
    width = mode(map(len, later))
    body = [_fit(cells, width) for cells in later]
    numeric = [j for j, column in enumerate(zip(*body, strict=True)) if _mostly_values(column)]
    if not any(cells[j] for cells in body for j in numeric):
        if source.options.covariates and len(head) > 1:
            return _layout_of_words(head, width, source)
        hint = f"; if that is several cells, pass {source.flag('delimiter', 'CHARACTER')}"
        raise ValueError(
            f"no column of numbers; the last row read, {head[-1][0]}, begins with "
            f"{shown(head[-1][1][0])}" + hint * (width == 1 and len(head) > 1)
        )

    start, header = _find_header(head, width, numeric, source)
    if start == len(head):
        raise ValueError("no rows below the header")
    names = [] if header is None else list(head[header][1])
    data = [_fit(cells, width) for _, cells in head[start:]]
    is_quoted = all(isinstance(x[0], Text) and not isinstance(x[-1], Text) for x in data)
    if len(names) == width - 1 and names and (is_quoted or _may_be_ids([x[0] for x in data])):
        names.insert(0, "")  # R's write.table gives the row names no heading
    elif names and (len(names) < width or any(names[width:])) and names[-1]:
        raise ValueError(
            f"row {head[start - 1][0]} has {len(names)} headings for {width} columns; "
            f"if it is a title, pass {source.flag('skip-rows', head[start - 1][0])}"
        )
    headings = {
        j: unescape(name)
        for j, name in enumerate(_fit(names, width))
        if name or any(cells[j] for cells in data)
    }
    header_row = None if header is None else head[header][0]
    return Layout(start, header_row, headings, [j for j in numeric if j in headings])


def find_decimal(rows: list[Row], columns: list[int], source: Source, *, points: bool) -> str:
    """The decimal mark. With `points`, 1.234 is known not to mean 1234."""
    marked = [
        (row, cells[j], mark)
        for row, cells in rows
        for j in columns
        for mark in ".,"
        if j < len(cells) and mark in cells[j] and is_number(cells[j])
    ]
    plain = Counter(mark for _, cell, mark in marked if not _GROUPED.fullmatch(cell))
    if plain:
        return plain.most_common(1)[0][0]
    for row, cell, mark in marked:
        if mark == "," or not points:
            raise ValueError(
                f"{shown(cell)} in row {row} may have a decimal mark or a thousands separator; "
                f"pass {source.flag('decimal', 'comma' if mark == ',' else 'point')}, "
                "or save the numbers without thousands separators"
            )
    return "."


def _layout_of_words(head: list[Row], width: int, source: Source) -> Layout:
    """With no numbers to go by, the first row is the header unless the options say otherwise."""
    if source.options.header is False:
        return Layout(0, None, dict.fromkeys(range(width), ""), [])
    return Layout(1, head[0][0], dict(enumerate(map(unescape, _fit(head[0][1], width)))), [])


def _find_header(
    head: list[Row], width: int, numeric: list[int], source: Source
) -> tuple[int, int | None]:
    """The positions in `head` of the first row of data and of the header."""
    rows = [_fit(cells, width) for _, cells in head]
    first = next(i for i, cells in enumerate(rows) if any(is_value(cells[j]) for j in numeric))
    used = sum(map(any, zip(*rows[first:], strict=True)))

    def fullness(i: int) -> tuple[bool, int, int]:
        # Of rows equally full the first is the header, so that a faulty row of data below it
        # is reported. Rows of one cell are titles down to the last.
        cells = head[i][1]
        filled = sum(map(bool, cells))
        return not any(cells[width:]) and len(cells) >= width, filled, i if filled == 1 else -i

    def could_be_header(i: int) -> bool:
        cells = head[i][1]
        if sum(map(bool, cells)) > 1 or used == 1:
            return sum(map(bool, cells)) >= used - 1 or len(cells) >= width
        if len(cells) == 1:
            return width == 2 and _may_be_ids([row[0] for row in rows[first:]])
        return used == 2 and not cells[0]

    header = max(filter(could_be_header, range(first)), key=fullness, default=None)
    if source.options.header is False:
        return first if header is None else header, None
    if header is None or (source.options.header and fullness(header)[1] < used - 1):
        if source.options.header or _is_numeric_header(head[first:], width, numeric, source):
            return first + 1, first
        return first, None
    return header + 1, header


def _is_numeric_header(rows: list[Row], width: int, numeric: list[int], source: Source) -> bool:
    """Whether the first row is a header although it has numbers above columns of numbers."""
    row, top = rows[0]
    below = [_fit(cells, width) for _, cells in rows[1:]]
    if not below:
        return False
    side = [cells[0] for cells in below]
    top = _fit(["", *top] if len(top) == width - 1 else top, width)
    numbers = [top[j] for j in numeric if is_value(top[j])]
    words = [top[j] for j in numeric if top[j] and not is_value(top[j])]
    corner = not top[0] and _may_be_ids(side)
    if len(words) > len(numbers):
        return True
    if width > 2 and not is_value(top[0]) and set(side) <= set(top[1:]) and _may_be_ids(side):
        return True  # a distance table whose labels are numbers

    are_distinct = len(set(numbers)) == len(numbers)
    integers = list(map(int, numbers)) if all_integers(numbers) and are_distinct else []
    steps = {b - a for a, b in pairwise(integers)}
    rising = bool(integers) and all(step > 0 for step in steps)
    are_default = bool(integers) and integers == list(range(len(integers)))  # pandas' headings
    fractions = not all_integers(cells[j] for cells in below for j in numeric if cells[j])
    unlike_data = (fractions and steps) or (are_distinct and _stands_apart(top, below, numeric))
    heads_ids = corner or (is_id_heading(top[0]) and not any(map(is_id_heading, side)))
    if are_default and (words or fractions or len(integers) >= 5):
        return True
    if (corner and rising) or (heads_ids and unlike_data):
        return True
    if not (
        heads_ids
        or unlike_data
        or are_default
        or (steps == {1} and len(integers) >= 3)
        or (rising and all(1900 <= year <= 2100 for year in integers))
    ):
        return False
    raise ValueError(
        f"row {row} ({listed(top)}) may be a header or data; "
        f"pass {source.flag('header', 'yes')}, {source.flag('header', 'no')} "
        f"or, if it is a title, {source.flag('skip-rows', row)}"
    )


def _stands_apart(top: list[str], below: list[list[str]], numeric: list[int]) -> bool:
    """Whether most of a row lies far outside its columns' ranges, as wavelengths or gene ids do."""

    def is_far(j: int) -> bool:
        first, *rest = (number(cells[j].replace(",", ".")) for cells in [top, *below])
        low, high = min(rest), max(rest)
        return first < 2 * low - high or first > 2 * high - low

    columns = numeric[:50]
    return len(below) >= 10 and sum(map(is_far, columns)) > max(len(columns) // 2, 1)


def _fit(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def _mostly_values(cells: tuple[str, ...]) -> bool:
    filled = [cell for cell in cells if cell]
    return 2 * sum(map(is_value, filled)) >= len(filled)


def _may_be_ids(cells: list[str]) -> bool:
    if not all(cells):
        return False
    return not all(map(is_value, cells)) or (all_integers(cells) and len(set(cells)) == len(cells))
