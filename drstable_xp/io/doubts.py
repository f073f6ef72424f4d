"""Tell, from their values, the columns of numbers that may be no features."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from drstable_xp.io.cells import is_label_heading, series_of
from drstable_xp.spaces.domains import NOT_NEGATIVE
from drstable_xp.spaces.metrics import ALIASES, ANGULAR

# More columns of distinct integers than this, or than half, are counts unless one stands out.
_MOST_ID_COLUMNS = 3
_MOST_CLASSES = 30
_FEWEST_ROWS = 5
_AXIS = re.compile(r"(?i)(.*[\W_]|)([xyz])")
_DIFFERENT = "holds a different integer in every row, as ids do"


def bookkeeping(values: np.ndarray, headings: list[str], *, coordinates: bool) -> list[int]:
    """The constant columns that describe the whole table, such as a year or a version.

    One of a numbered series is a feature, as are zeros and, among counts, ones.
    """
    constant = values.min(axis=0) == values.max(axis=0)
    if len(values) < _FEWEST_ROWS or not constant.any() or (~constant).sum() < 2:
        return []
    stems = list(map(series_of, headings))
    varying = {stem for stem, flat in zip(stems, constant, strict=True) if not flat}
    if coordinates:
        return [j for j in _where(constant) if values[0, j] or stems[j] not in varying]
    usual = (0, 1) if all(map(_is_whole, values.T)) else (0,)
    return [j for j in _where(constant) if stems[j] not in varying and values[0, j] not in usual]


def doubts(
    values: np.ndarray, headings: list[str], *, has_ids: bool, coordinates: bool, transposed: bool
) -> Iterator[tuple[int, str]]:
    """Each column that may hold ids or labels, with the reason to think so."""
    whole = list(map(_is_whole, values.T))
    yield from _ids(values, headings, whole, has_ids)
    if transposed:
        return
    yield from ((j, "is named like labels") for j in _where(whole) if is_label_heading(headings[j]))
    if coordinates:
        yield from other_than_coordinates(values, headings)
    elif not any(map(series_of, headings)):
        for j in 0, len(whole) - 1:
            column = values[:, j]
            if whole[j] and (_are_in_blocks(column) or (sum(whole) == 1 and _are_codes(column))):
                yield j, "has no heading, and holds a few integers, as classes do"


def other_than_coordinates(values: np.ndarray, headings: list[str]) -> Iterator[tuple[int, str]]:
    """Each column of an embedding that may be none of its axes, with the reason to think so."""
    stems, whole = list(map(series_of, headings)), list(map(_is_whole, values.T))
    axes = [_AXIS.fullmatch(heading) for heading in headings]
    if {"x", "y"} <= {axis[2].lower() for axis in axes if axis}:
        stems = [f"{axis[1]}xyz" if axis else stem for axis, stem in zip(axes, stems, strict=True)]
    series, length = Counter(stems).most_common(1)[0]
    for j in _where(whole):
        is_axis = length > 1 and series and series_of(headings[j]) == series  # as UMAP_2 is
        if not (is_axis or all(whole)) and np.ptp(values[:, j]):
            yield j, "holds integers, beside coordinates with fractions"
    odd = [j for j, stem in enumerate(stems) if stem != series and length > 1]
    yield from ((j, "is named unlike the coordinates beside it") for j in odd)


def may_end_in_classes(values: np.ndarray, headings: list[str]) -> bool:
    """Whether a table with no headings ends in small codes, unlike most of its columns."""
    last = values[:, -1]
    if any(map(series_of, headings)) or not (_is_whole(last) and _are_codes(last)):
        return False
    some = values.T[-100:]
    return 2 * sum(_is_whole(x) and x.max() <= 2 * _MOST_CLASSES for x in some) <= len(some)


def counts_constants(metric: str | None) -> bool:
    """Whether a constant column changes the order of the distances."""
    name = str(metric).lower()
    return ALIASES.get(name, name) in (*ANGULAR, *NOT_NEGATIVE)


def _ids(
    values: np.ndarray, headings: list[str], whole: list[bool], has_ids: bool
) -> Iterator[tuple[int, str]]:
    n, width = values.shape
    distinct = [j for j in _where(whole) if _FEWEST_ROWS <= n == len(np.unique(values[:, j]))]
    are_few = len(distinct) <= min(_MOST_ID_COLUMNS, width // 2)
    rising = [j for j in distinct if (values[1:, j] > values[:-1, j]).all()]
    stems = Counter(map(series_of, headings))
    medians = np.array([np.median(values[:200, j]) for j in distinct])
    # No other column's median lies in the range of these.
    apart = [
        j
        for j in distinct
        if n >= 20 and np.count_nonzero(medians == medians.clip(*_range(values[:, j]))) == 1
    ]
    traits = (
        rising * (n >= 10),
        [j for j in distinct if len(stems) == 2 < width and stems[series_of(headings[j])] == 1],
        [j for j in apart if _has_fixed_width(values[:, j]) or not (j or has_ids or headings[j])],
    )
    for j in distinct:
        leads = j == 0 and not has_ids and (not all(whole) or j in rising)
        if np.ptp(values[:, j]) == n - 1:
            yield j, "numbers the rows"
        elif are_few or leads or [j] in traits:
            yield j, _DIFFERENT


def _range(column: np.ndarray) -> tuple[int, int]:
    return int(column.min()), int(column.max())


def _has_fixed_width(column: np.ndarray) -> bool:
    low, high = _range(column)
    return low >= 10_000 and len(str(low)) == len(str(high))


def _are_in_blocks(column: np.ndarray) -> bool:
    sizes = np.unique(column, return_counts=True)[1]
    is_grouped = np.count_nonzero(np.diff(column)) == len(sizes) - 1
    return 1 < len(sizes) <= _MOST_CLASSES and is_grouped and sizes.min() >= 4


def _are_codes(column: np.ndarray) -> bool:
    classes = np.unique(column)
    are_few = 1 < len(classes) <= min(_MOST_CLASSES, len(column) // 4)
    return are_few and classes[0] >= -1 and classes[-1] <= 2 * len(classes)


def _is_whole(column: np.ndarray) -> bool:
    return bool((column == np.rint(column)).all() and abs(column).max() < 2.0**64)


def _where(marks: Iterable[bool]) -> list[int]:
    return [j for j, mark in enumerate(marks) if mark]
