"""The results of scoring at chosen k. All hold the same measures, in different shapes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from drstable_xp.backend import Array, to_host
from drstable_xp.results import Result, frame, long_frame

if TYPE_CHECKING:
    import pandas as pd

MEASURES = (
    *("trustworthiness", "continuity", "q_nx", "r_nx", "lcmc"),
    *("mrre_false", "mrre_missing", "neighbourhood_hit"),
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scores(Result):
    """The last axis of each measure runs over `k`. `neighbourhood_hit` is None without labels."""

    k: Array
    trustworthiness: Array
    continuity: Array
    q_nx: Array
    r_nx: Array
    lcmc: Array
    mrre_false: Array
    mrre_missing: Array
    neighbourhood_hit: Array = None

    def _measures(self) -> dict[str, Array]:
        return {name: x for name in MEASURES if (x := getattr(self, name)) is not None}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Interval(Scores):
    """95% intervals. The first axis holds the low and the high end."""

    def to_frame(self) -> pd.DataFrame:
        return frame({"k": self.k, **interval_columns(self._measures())}, "k")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupInterval(Interval):
    """Of shape (2, labels, k). NaN for a group of several rows of which one was sampled."""

    labels: tuple[Any, ...]

    def to_frame(self) -> pd.DataFrame:
        return _label_frame(interval_columns(self._measures()), self.labels, self.k)


def _label_frame(tables: dict[str, Array], labels: tuple[Any, ...], k: Array) -> pd.DataFrame:
    return long_frame(tables, np.fromiter(labels, object), k, "label")  # tuples stay whole


def interval_columns(intervals: dict[str, Array]) -> dict[str, Array]:
    ends = ((0, "low"), (1, "high"))
    return {f"{name}_{end}": x[at, ...] for name, x in intervals.items() for at, end in ends}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pointwise(Scores):
    """Scores of shape (rows, k), whose means over the rows are the overall scores."""

    rows: Array

    def to_frame(self) -> pd.DataFrame:
        return long_frame(self._measures(), self.rows, self.k)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ByGroup(Scores):
    """Mean scores of shape (labels, k), over the `count` query rows with each label."""

    labels: tuple[Any, ...]
    count: Array
    interval: GroupInterval | None

    def to_frame(self) -> pd.DataFrame:
        counts = np.repeat(to_host(self.count), self.k.shape[0])
        ends = interval_columns(self.interval._measures()) if self.interval else {}
        tables = {"count": counts, **self._measures(), **ends}
        return _label_frame(tables, self.labels, self.k)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Means(Scores):
    """One value for each k, with an `interval` when the rows were sampled."""

    interval: Interval | None

    def _columns(self) -> dict[str, Array]:
        return self._measures()

    def to_frame(self) -> pd.DataFrame:
        ends = interval_columns(self.interval._measures()) if self.interval else {}
        return frame({"k": self.k, **self._columns(), **ends}, "k")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Means):
    """The scores of one embedding, on the input's device."""

    chance: Array
    tied: Array
    pointwise: Pointwise
    by_group: ByGroup | None
    n_samples: int
    convention: str
    accelerator: str

    def _columns(self) -> dict[str, Array]:
        return {**self._measures(), "chance": self.chance}

    def _title(self) -> str:
        rows = f", from {self.pointwise.rows.shape[0]} query rows" if self.interval else ""
        return f"Evaluation of {self.n_samples} samples{rows}, {self.convention} convention"
