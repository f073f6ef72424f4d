"""Put an embedding's rows in the order of the original's."""

import warnings
from collections import Counter
from dataclasses import replace

from drstable_xp.io.cells import all_integers
from drstable_xp.io.table import Table

_BY_POSITION = "pass --by-position if the rows are in the same order"


def match_rows(
    original: Table, other: Table, *, by_position: bool = False, distances: bool = False
) -> Table:
    """`other`, with its rows in the order of `original` and its description saying how.

    Rows are matched by id when both tables have ids, and otherwise by position. The columns of a
    distance table follow its rows; `distances` declares one that its labels do not show.
    """
    ours, theirs = original.ids, other.ids
    if ours is None or theirs is None or by_position or _only_counted(original, other):
        if (n := original.values.shape[0]) != (m := other.values.shape[0]):
            hint = "; if a header was misjudged, pass --header FILE=yes or --header FILE=no"
            raise ValueError(
                f"{original.path} has {n:,} rows but {other.path} has {m:,}"
                + hint * (abs(n - m) == 1)
            )
        return replace(other, description=f"{other.description}; rows matched by position")
    if ours == theirs:
        return replace(other, description=f"{other.description}; rows matched by id")

    for table, partner in (original, other), (other, original):
        counts, known = Counter(table.ids or ()), set(partner.ids or ())
        name, count = counts.most_common(1)[0]
        if count > 1:
            raise ValueError(
                f"{table.path}: {count} rows have the id {name!r}; "
                f"choose other ids with --id-column, or {_BY_POSITION}"
            )
        if missing := [name for name in counts if name not in known]:
            raise ValueError(
                f"{partner.path} lacks {len(missing):,} of the ids in {table.path}, first "
                f"{missing[0]!r}; choose other ids with --id-column, or {_BY_POSITION}"
            )
    if other.numbered:
        warnings.warn(
            f"{other.path} was reordered by ids that only count its rows; {_BY_POSITION}",
            stacklevel=2,
        )
    position = {name: i for i, name in enumerate(theirs)}
    order = [position[name] for name in ours]
    square = (distances or other.distances) and other.values.shape[1] == len(order)
    return replace(
        other,
        values=other.values[order][:, order] if square else other.values[order],
        ids=ours,
        labels=other.labels and tuple(other.labels[i] for i in order),
        extra={name: column[order] for name, column in other.extra.items()},
        columns=ours if square else other.columns,
        numbered=original.numbered,
        description=f"{other.description}; rows matched by id and reordered",
    )


def _only_counted(original: Table, other: Table) -> bool:
    """Whether one table's ids are row numbers that can have nothing to do with the other's."""
    if original.ids == other.ids or not (original.numbered or other.numbered):
        return False
    ids = (other.ids if original.numbered else original.ids) or ()
    if not all_integers(ids):
        return True
    numbers = list(map(int, ids))
    return numbers == sorted(numbers) or max(numbers) > len(numbers)
