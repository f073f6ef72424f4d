"""Find rows at the end of a table that sum up the others."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import takewhile
from typing import Any

import numpy as np

_NAMED = re.compile(r"(?i)((grand )?totals?|sum|mean|average):?")
_MOST_ROWS = 10
_MOST_COLUMNS = 30
_FEWEST_ABOVE = 10
# A row is taken for a summary only if a sample would match one less often than this.
_CHANCE = 1e-5
_SUSPECT = 1e-2  # the same for each of several rows
_STATISTICS: list[Callable[[np.ndarray], Any]] = [
    len,
    np.sum,
    np.mean,
    np.median,
    np.min,
    np.max,
    np.std,
    lambda x: np.std(x, ddof=1),
    lambda x: np.var(x, ddof=1),
    lambda x: np.std(x, ddof=1) / np.sqrt(len(x)),
]


def first_summary(values: np.ndarray, text: Iterable[Sequence[str]]) -> int | None:
    """Where the rows begin that hold the sums, means or the like of those above."""
    n = len(values)
    last = range(max(n - _MOST_ROWS, 1), n)
    found = [
        i
        for cells in text
        for i in last[-4:]
        if _NAMED.fullmatch(cells[i]) and cells.count(cells[i]) == 1
    ]
    if values.size:
        with np.errstate(all="ignore"):
            found += _computed(values[:, :_MOST_COLUMNS], last, named=found)
    return min(found, default=None)


def _computed(values: np.ndarray, last: range, named: list[int]) -> list[int]:
    """Several rows of different statistics are together less likely than each alone."""

    @cache
    def statistic(kind: int, end: int, j: int) -> float:
        return float(_STATISTICS[kind](values[:end, j]))

    @cache
    def chance(i: int, end: int) -> float:
        """That a sample would match a statistic of the rows above `end` as row i does."""
        row, slack = values[i], _rounding(values[i])
        matches = any(
            all(abs(statistic(kind, end, j) - x) <= slack[j] for j, x in enumerate(row))
            for kind in range(len(_STATISTICS))
        )
        return _chance(row, values[:end], slack) if matches else 1.0

    def begins_several(end: int) -> bool:
        rows = list(takewhile(lambda i: chance(i, end) < _SUSPECT, range(end, last.stop)))
        distinct = {values[i].tobytes(): chance(i, end) for i in rows}
        return bool(rows) and (math.prod(distinct.values()) < _CHANCE or end + 1 in named)

    first = max(last.start, _FEWEST_ABOVE)
    found = list(filter(begins_several, range(first, last.stop)))
    for i in last:
        found += [end for end in range(i, first - 1, -1) if chance(i, end) < _CHANCE][:1]
    return found


def _rounding(row: np.ndarray) -> np.ndarray:
    """How far each number may lie from the one that it was rounded from."""
    places = _places(row)
    return (0.5 * 10.0**-places if places else 0.0) + 1e-6 * abs(row)


def _places(numbers: np.ndarray) -> int:
    return next((d for d in range(12) if (numbers.round(d) == numbers).all()), 12)


def _chance(row: np.ndarray, above: np.ndarray, slack: np.ndarray) -> float:
    """Of a match by accident: none if the row is far beyond those above, little if precise."""
    if (abs(above - row) <= 2 * slack).all(axis=1).any():
        return 1.0
    if (abs(row) > 2 * abs(above).max(axis=0)).all():
        return 0.0
    if (above == above.round()).all() and (row == row.round()).all():
        return 1.0
    spread = np.minimum(above.std(axis=0), np.mean(abs(above - np.median(above, axis=0)), axis=0))
    step = 10.0 ** -_places(np.append(row, above[:10]))
    return float(np.prod(np.fmin(np.maximum(2 * slack, step) / spread, 1)))
