"""Distance tables in which a triangle or the diagonal is left empty."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from drstable_xp.io import limits
from drstable_xp.io.cells import is_missing, is_number, number, shown, unescape
from drstable_xp.io.layout import Row, find_decimal
from drstable_xp.io.options import Source
from drstable_xp.io.table import Table

_MOST_TITLES = 5
_FEWEST_BARE = 4


def read_triangle(head: list[Row], rest: Iterator[Row], source: Source) -> Table | None:
    """The distances, or None with `rest` untouched if the first rows show another kind of table."""
    for at in range(min(_MOST_TITLES + 1, len(head) - 2)):
        if names := _names(head[at][1], head[at + 1 :]):
            break
    else:
        return _read_bare(head, rest, source)
    data, width = head[at + 1 :], len(names)
    limits.check_size(width * width, limits.MAX_VALUES, "distances")
    decimal = source.options.decimal or find_decimal(
        data, list(range(1, min(width, 200) + 1)), source, points=True
    )
    position = {name: i for i, name in enumerate(names)}
    square = np.full((width + 1, width + 1), np.nan)  # the last sample may have no column
    seen = set()
    for row, cells in chain(data, rest):
        name = unescape(cells[0])
        i = position.setdefault(name, len(position))
        if i > width or i in seen or any(cells[width + 1 :]) or not name:
            raise ValueError(f"row {row} is no part of the distance table above it")
        seen.add(i)
        for j, cell in enumerate(cells[1 : width + 1]):
            if cell and math.isfinite(value := number(cell, decimal)):
                square[i, j] = value
            elif not is_missing(cell):
                raise ValueError(f"row {row}, column {shown(names[j])}: {shown(cell)} is no number")
    ids = tuple(position)
    square = square[: len(ids), : len(ids)]
    np.fill_diagonal(square, np.nan_to_num(square.diagonal()))
    np.copyto(square, square.T, where=np.isnan(square))
    if np.isnan(square).any():
        i, j = np.argwhere(np.isnan(square))[0]
        raise ValueError(f"the distance between {shown(ids[i])} and {shown(ids[j])} is missing")
    notes = [f"header in row {head[at][0]}", "ids from column 1", "empty cells filled by symmetry"]
    return source.table(square, notes, ids=ids, columns=ids, distances=True)


def _read_bare(head: list[Row], rest: Iterator[Row], source: Source) -> Table | None:
    """A lower triangle with no ids, as PLINK writes it: each row is one longer than the last."""

    def is_step(length: int, cells: list[str]) -> bool:
        is_long_enough = len(cells) >= length and not is_missing(cells[length - 1])
        return is_long_enough and all(map(is_missing, cells[length:])) and is_number(cells[0])

    if len(head) < _FEWEST_BARE or not all(is_step(i, x) for i, (_, x) in enumerate(head, 1)):
        return None
    everywhere = list(range(len(head)))
    decimal = source.options.decimal or find_decimal(head, everywhere, source, points=True)
    rows = []
    for length, (row, cells) in enumerate(chain(head, rest), 1):
        limits.check_size(length * length, limits.MAX_VALUES, "distances")
        rows.append(np.array([number(cell, decimal) for cell in cells[:length]]))
        if not (is_step(length, cells) and np.isfinite(rows[-1]).all()):
            raise ValueError(f"row {row} should hold {length:,} distances, as a lower triangle's")
    start = int(2 * sum(x[-1] != 0 for x in rows) > len(rows))  # with no diagonal
    square = np.zeros((start + len(rows),) * 2)
    for i, values in enumerate(rows, start):
        square[i, : len(values)] = square[: len(values), i] = values
    return source.table(square, ["a lower triangle"], distances=True)


def _names(top: list[str], below: list[Row]) -> list[str]:
    """The headings, if the rows below repeat them in order and leave out what symmetry implies."""
    side = [unescape(cells[0]) for _, cells in below]
    for headings in top[1:], top:  # with a corner, and without
        if side[0] not in headings[:2]:
            continue
        names = [unescape(name) for name in headings if name]
        start = int(side[:1] != names[:1])  # the first sample may have no row
        common = min(len(side), len(names) - start)
        if common < 2 or side[:common] != names[start : start + common]:
            continue
        rows = [(i, cells[1:]) for i, (_, cells) in enumerate(below[:common], start)]
        diagonal = {x for i, cells in rows for x in cells[i : i + 1] if number(x) > 0}
        if len(diagonal) > 1 - start:  # these are distances, so the headings stand elsewhere
            continue
        parts = (
            (cell for i, cells in rows for cell in cells[i + 1 :]),
            (cell for i, cells in rows for cell in cells[:i]),
            (cell for i, cells in rows for cell in cells[i : i + 1]),
        )
        has_numbers = any(is_number(cell) for _, cells in rows for cell in cells)
        is_short = any(is_missing(x) for _, cells in rows for x in [*cells, ""][: len(names)])
        is_square = len(side) <= common + 1 and len(set(names)) == len(names)
        if has_numbers and is_short and is_square and any(all(map(is_missing, x)) for x in parts):
            return names
    return []
