"""The one table of measures, and the base of the results that hold them."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from drstable_xp.core import validation
from drstable_xp.core.results import Result, frame
from drstable_xp.errors import Argument, Message
from drstable_xp.runtime.arrays import Array

if TYPE_CHECKING:
    import pandas as pd

SHARE = (0, 1)


@dataclass(frozen=True)
class Measure:
    """call: the public function that gives it.

    direction: 1 where more is better, −1 where less is, and 0 if `rank_by` does not take it.
    at_k: whether it depends on the size of the neighbourhoods.
    bounds: the range to which its intervals are held.
    """

    title: str
    call: str
    direction: int = 1
    needs_labels: bool = False
    at_k: bool = False
    bounds: tuple[float, float] = (-math.inf, 1)


MEASURES = {
    "trustworthiness": Measure("Trustworthiness", "evaluate", at_k=True, bounds=SHARE),
    "continuity": Measure("Continuity", "evaluate", at_k=True, bounds=SHARE),
    "q_nx": Measure("Q_NX", "evaluate", at_k=True, bounds=SHARE),
    "r_nx": Measure("R_NX", "evaluate", at_k=True),
    "lcmc": Measure("LCMC", "evaluate", at_k=True),
    "mrre_false": Measure("MRRE, false neighbours", "evaluate", at_k=True),
    "mrre_missing": Measure("MRRE, missing neighbours", "evaluate", at_k=True),
    "neighbourhood_hit": Measure(
        "Neighbourhood hit", "evaluate", needs_labels=True, at_k=True, bounds=SHARE
    ),
    "original_neighbourhood_hit": Measure(
        "Neighbourhood hit in the data",
        "evaluate",
        direction=0,
        needs_labels=True,
        at_k=True,
        bounds=SHARE,
    ),
    "mixing": Measure("Mixing", "evaluate", direction=0, at_k=True, bounds=(1, math.inf)),
    "b_nx": Measure("B_NX", "coranking", direction=0, at_k=True),
    "auc": Measure("AUC", "coranking"),
    "q_local": Measure("Q local", "coranking"),
    "q_global": Measure("Q global", "coranking"),
    "stress": Measure("Stress", "distance_fidelity", direction=-1),
    "scale_free_stress": Measure("Scale free stress", "distance_fidelity", direction=-1),
    "pearson": Measure("Pearson", "distance_fidelity"),
    "spearman": Measure("Spearman", "distance_fidelity"),
    "non_metric_stress": Measure("Non metric stress", "distance_fidelity", direction=-1),
    "label_trustworthiness": Measure("Label trustworthiness", "group_fidelity", needs_labels=True),
    "label_continuity": Measure("Label continuity", "group_fidelity", needs_labels=True),
    "class_aware_trustworthiness": Measure(
        "Class aware trustworthiness", "group_fidelity", needs_labels=True, at_k=True
    ),
    "class_aware_continuity": Measure(
        "Class aware continuity", "group_fidelity", needs_labels=True, at_k=True
    ),
    "distance_consistency": Measure("Distance consistency", "group_fidelity", needs_labels=True),
    "centroid_spearman": Measure("Centroid spearman", "group_fidelity", needs_labels=True),
    "recall": Measure("Recall", "agreement", direction=0, bounds=SHARE),
    "imbalance": Measure("Information imbalance", "agreement", direction=0, bounds=(0, 2)),
    "hubness": Measure("Hubness", "agreement", direction=0),
    "cka": Measure("Linear CKA", "agreement", direction=0),
    "steadiness": Measure("Steadiness", "cluster_reliability"),
    "cohesiveness": Measure("Cohesiveness", "cluster_reliability"),
}
RANKING = tuple(name for name, measure in MEASURES.items() if measure.direction)


def given_by(call: str) -> tuple[str, ...]:
    return tuple(name for name, measure in MEASURES.items() if measure.call == call)


def checked_measure(name: Any, argument: str, has_labels: bool) -> Measure:
    """One to rank embeddings by."""
    measure = MEASURES[validation.one_of(name, argument, RANKING)]
    if measure.needs_labels and not has_labels:
        raise ValueError(Message(Argument(argument), f" {name!r} needs labels"))
    return measure


class Measured(Result):
    """A result with a field for each of some measures, and perhaps an `interval` of them.

    Its table has a row for each measure.
    """

    def _measures(self) -> dict[str, Any]:
        this: Any = self
        values = {x.name: getattr(self, x.name) for x in fields(this) if x.name in MEASURES}
        return {name: value for name, value in values.items() if value is not None}

    def _values(self) -> dict[str, Any]:
        return self._measures()

    def _ends(self) -> dict[str, Any]:
        """For each measure, the low and the high end of its interval."""
        interval = getattr(self, "interval", None)
        return interval._measures() if interval else {}

    def _table(self) -> pd.DataFrame:
        values = self._values()
        ends = self._ends()
        columns = {
            "measure": [*self._measures()],
            "value": [*values.values()],
            "low": [low for low, _ in ends.values()],
            "high": [high for _, high in ends.values()],
        }
        return frame({name: x for name, x in columns.items() if x}, "measure")


class MeasuredAtK(Measured):
    """The last axis of each measure runs over `k`. Its table has a row for each k."""

    k: Array

    def _measures(self) -> dict[str, Array]:
        return {name: x for name, x in super()._measures().items() if MEASURES[name].at_k}

    def _by_column(self) -> dict[str, Array]:
        columns = self._values()
        for name, ends in self._ends().items():
            columns[f"{name}_low"] = ends[0, ...]
            columns[f"{name}_high"] = ends[1, ...]
        return columns

    def _table(self) -> pd.DataFrame:
        return frame({"k": self.k, **self._by_column()}, "k")


class IntervalOf(Measured):
    """Every `.interval`: it has the fields of its result, each as a low and a high end."""

    def _values(self) -> dict[str, Any]:
        return {}

    def _ends(self) -> dict[str, Any]:
        return self._measures()
