"""Match two tables' rows by their ids, whether they come from data frames or from files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Ids:
    """A table's ids. `counting` ones only number its rows, and so may say nothing about them."""

    name: str
    values: pd.Index | tuple[str, ...]
    counting: bool

    @cached_property
    def index(self) -> pd.Index:
        import pandas as pd  # only now: it is slow to import, and most files are in order

        values = self.values
        return pd.Index(values, dtype=object) if isinstance(values, tuple) else values


@dataclass(frozen=True, eq=False)
class Matched:
    """`order` has the positions of the model's rows in the other table; None if as they are."""

    order: np.ndarray | None = None
    by_id: bool = True


@dataclass(frozen=True)
class Repeated:
    """The commonest id of a table, which `count` rows have."""

    table: str
    id: Hashable
    count: int


@dataclass(frozen=True)
class Missing:
    """A table lacks `count` of the ids in `source`."""

    table: str
    source: str
    first: Hashable
    count: int


@dataclass(frozen=True)
class OnlyCounts:
    """A table would be reordered by ids that only count its rows."""

    table: str


Reason: TypeAlias = Repeated | Missing | OnlyCounts


def match_ids(model: Ids, other: Ids, *, trust_counts: bool) -> Matched | list[Reason]:
    """How to put the other's rows in the model's order, or the reasons why that cannot be done.

    `trust_counts` says what to make of ids that only count their rows, where the two differ:

    - False, for data frames: they are ids like any others, but their table is never reordered.
    - True, for files: the rows are matched by position unless the other ids could be those
      numbers shuffled, and then by id.
    """
    ours, theirs = model.values, other.values
    same = theirs == ours if isinstance(theirs, tuple) else theirs.equals(ours)
    if same:
        return Matched()
    named = theirs if model.counting else ours
    if trust_counts and (model.counting or other.counting) and not _could_be_shuffled(named):
        return Matched(by_id=False)
    reasons = [*_repeated(model), *_missing(other, model), *_repeated(other)]
    if not reasons and len(theirs) > len(ours):
        reasons = _missing(model, other)
    if not reasons and other.counting and not trust_counts:
        reasons = [OnlyCounts(other.name)]
    return reasons or Matched(other.index.get_indexer(model.index))


def _could_be_shuffled(ids: pd.Index | tuple[str, ...]) -> bool:
    """Whether the ids are row numbers out of order."""
    if not all(str(x).removeprefix("-").isdecimal() for x in ids):
        return False
    numbers = list(map(int, ids))
    return numbers != sorted(numbers) and max(numbers) <= len(numbers)


def _repeated(ids: Ids) -> list[Reason]:
    if ids.index.is_unique:
        return []
    return [Repeated(ids.name, *Counter(ids.values).most_common(1)[0])]


def _missing(ids: Ids, source: Ids) -> list[Reason]:
    wanted = source.index.drop_duplicates()
    absent = wanted[ids.index.drop_duplicates().get_indexer(wanted) < 0].tolist()
    return [Missing(ids.name, source.name, absent[0], len(absent))] if absent else []
