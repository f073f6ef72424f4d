"""Find rows at the end of a table that sum up the others."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

_NAMED = re.compile(r"(?i)((grand )?totals?|sum|mean|average):?")
_MOST_ROWS = 10
_MOST_COLUMNS = 30
_FEWEST_ABOVE = 10
# A row is taken for a summary only if a sample would match one less often than this.
_CHANCE = 1e-5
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
            found += _computed(values[:, :_MOST_COLUMNS], last)
    return min(found, default=None)


def _computed(values: np.ndarray, last: range) -> list[int]:
    @cache
    def statistic(kind: int, end: int, j: int) -> float:
        return float(_STATISTICS[kind](values[:end, j]))

    def sums_up(row: np.ndarray, end: int, slack: np.ndarray) -> bool:
        return any(
            all(abs(statistic(kind, end, j) - x) <= slack[j] for j, x in enumerate(row))
            for kind in range(len(_STATISTICS))
        ) and _is_no_chance(row, values[:end], slack)

    found = []
    for i in last:
        slack = _rounding(values[i])
        ends = range(i, max(last.start, _FEWEST_ABOVE) - 1, -1)
        found += [end for end in ends if sums_up(values[i], end, slack)][:1]
    return found


def _rounding(row: np.ndarray) -> np.ndarray:
    """How far each number may lie from the one that it was rounded from."""
    places = _places(row)
    return (0.5 * 10.0**-places if places else 0.0) + 1e-6 * abs(row)


def _places(numbers: np.ndarray) -> int:
    return next((d for d in range(12) if (numbers.round(d) == numbers).all()), 12)


def _is_no_chance(row: np.ndarray, above: np.ndarray, slack: np.ndarray) -> bool:
    """Whether the row is too unlike those above, or too precise, to match by accident."""
    if (abs(above - row) <= 2 * slack).all(axis=1).any():
        return False
    if (abs(row) > 2 * abs(above).max(axis=0)).all():
        return True
    if (above == above.round()).all() and (row == row.round()).all():
        return False
    spread = np.minimum(above.std(axis=0), np.mean(abs(above - np.median(above, axis=0)), axis=0))
    step = 10.0 ** -_places(np.append(row, above[:10]))
    return bool(np.prod(np.fmin(np.maximum(2 * slack, step) / spread, 1)) < _CHANCE)
