"""PHYLIP's and mothur's distances: a count, then each sample's name with its distances."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from drstable_xp.io import limits
from drstable_xp.io.cells import is_value, number, shown
from drstable_xp.io.lines import open_lines
from drstable_xp.io.options import Source
from drstable_xp.io.table import Table

_Shape = Callable[[int, int], range]
# The columns that row i of n lists.
_SHAPES: dict[str, _Shape] = {
    "square": lambda i, n: range(n),
    "lower triangle": lambda i, n: range(i),
    "lower triangle and diagonal": lambda i, n: range(i + 1),
    "upper triangle": lambda i, n: range(i + 1, n),
}
_NAME_WIDTH = 10


def read_phylip(source: Source, n: int) -> Table | None:
    """The distances, or None if the rows below the count `n` have none of the shapes."""
    shape = next((name for name in _SHAPES if _begins_as(source, n, _SHAPES[name])), None)
    if shape is None:
        return None
    limits.check_size(n * n, limits.MAX_VALUES, "distances")
    square, ids = np.zeros((n, n)), []
    with open_lines(source) as lines:
        filled = _unwrapped(lines)
        for i, (name, columns, values) in enumerate(_records(filled, n, _SHAPES[shape])):
            ids.append(name)
            square[i, columns.start : columns.stop] = values
            if shape != "square":
                square[columns.start : columns.stop, i] = values
        if any(filled):
            raise ValueError(f"the file goes on after the {n:,} samples that its first row counts")
    return source.table(square, [f"PHYLIP, {shape}"], ids=tuple(ids), distances=True)


def _begins_as(source: Source, n: int, shape: _Shape) -> bool:
    with open_lines(source) as lines:
        try:
            first = list(islice(_records(_unwrapped(lines), n, shape), 3))
        except ValueError:
            return False
    return not any(i in at and values[i - at.start] for i, (_, at, values) in enumerate(first))


def _records(
    filled: Iterator[str], n: int, shape: _Shape
) -> Iterator[tuple[str, range, np.ndarray]]:
    """Each sample's name, columns and distances, which may run over several lines."""
    next(filled)
    for i in range(n):
        if not (line := next(filled, "")):
            raise ValueError(f"the first row counts {n:,} samples, but only {i:,} follow")
        columns, words = shape(i, n), line.split()
        named = next((j for j in range(1, len(words)) if is_value(words[j])), len(words))
        while named + 1 < len(words) < named + len(columns):
            more = next(filled, "").split()
            if not more or not is_value(more[0]):
                break
            words += more
        # A name may end in a number, as "Strain 2" does, if a tab or its width sets it off.
        cut = max(len(words) - len(columns), named)
        name, cells = words[:cut], words[cut:]
        field = line.split("\t")[0] if "\t" in line else re.sub(r" \d+\..*", "", line[:_NAME_WIDTH])
        if len(cells) != len(columns) or name not in (words[:named], field.split()):
            raise ValueError(
                f"sample {shown(' '.join(words[:named]))} has {len(words) - named:,} distances, "
                f"not {len(columns):,}"
            )
        yield " ".join(name), columns, _numbers(cells, name[0])


def _unwrapped(lines: Iterator[str]) -> Iterator[str]:
    """The count, then each line that is not blank with the indented fractions below it."""
    filled = filter(str.strip, lines)
    yield next(filled)
    parts: list[str] = []
    for line in filled:
        if parts and not re.match(r"\s+\d+\.\d", line):
            yield "".join(parts)
            parts = []
        parts.append(line)
    yield "".join(parts)


def _numbers(cells: list[str], name: str) -> np.ndarray:
    try:
        values = np.array(cells, dtype=np.float64)
    except ValueError:
        values = np.array(list(map(number, cells)))
    if not np.isfinite(values).all():
        cell = cells[np.isfinite(values).argmin()]
        raise ValueError(f"sample {shown(name)}: {shown(cell)} is not a finite number")
    return values
