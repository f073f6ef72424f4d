"""Put an embedding's rows in the order of the original's."""

import warnings
from dataclasses import replace

from drstable_xp.errors import DrStableWarning
from drstable_xp.io.table import Table
from drstable_xp.matching import Ids, Matched, Missing, Reason, Repeated, match_ids

_BY_POSITION = "pass --by-position if the rows are in the same order"


def match_rows(
    original: Table, other: Table, *, by_position: bool = False, distances: bool = False
) -> Table:
    """`other`, with its rows in the order of `original` and its description saying how.

    Rows are matched by id when both tables have ids, and otherwise by position. The columns of a
    distance table follow its rows; `distances` declares one that its labels do not show.
    """
    if original.ids is None or other.ids is None or by_position:
        return _by_position(original, other)
    found = match_ids(_ids(original), _ids(other), trust_counts=True)
    if not isinstance(found, Matched):
        raise ValueError(
            f"{_explained(found[0])}; choose other ids with --id-column, or {_BY_POSITION}"
        )
    if not found.by_id:
        return _by_position(original, other)
    if (order := found.order) is None:
        return replace(other, description=f"{other.description}; rows matched by id")
    if other.numbered:
        warnings.warn(
            f"{other.path} was reordered by ids that only count its rows; {_BY_POSITION}",
            DrStableWarning,
            stacklevel=2,
        )
    square = (distances or other.distances) and other.values.shape[1] == len(order)
    return replace(
        other,
        values=other.values[order][:, order] if square else other.values[order],
        ids=original.ids,
        labels=other.labels and tuple(other.labels[i] for i in order),
        extra={name: column[order] for name, column in other.extra.items()},
        columns=original.ids if square else other.columns,
        numbered=original.numbered,
        description=f"{other.description}; rows matched by id and reordered",
    )


def _ids(table: Table) -> Ids:
    return Ids(str(table.path), table.ids or (), table.numbered)


def _explained(reason: Reason) -> str:
    if isinstance(reason, Repeated):
        return f"{reason.table}: {reason.count} rows have the id {reason.id!r}"
    assert isinstance(reason, Missing)
    return (
        f"{reason.table} lacks {reason.count:,} of the ids in {reason.source}, "
        f"first {reason.first!r}"
    )


def _by_position(original: Table, other: Table) -> Table:
    if (n := original.values.shape[0]) != (m := other.values.shape[0]):
        hint = "; if a header was misjudged, pass --header FILE=yes or --header FILE=no"
        raise ValueError(
            f"{original.path} has {n:,} rows but {other.path} has {m:,}" + hint * (abs(n - m) == 1)
        )
    return replace(other, description=f"{other.description}; rows matched by position")
