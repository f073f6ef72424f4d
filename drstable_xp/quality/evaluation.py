"""Neighbourhood scores of one embedding at chosen k."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from drstable_xp import inputs
from drstable_xp.backend import Array, on_input_device, to_host
from drstable_xp.execution.running import run
from drstable_xp.execution.settings import Execution, as_execution
from drstable_xp.kernels.metrics import Metric, MetricLike
from drstable_xp.kernels.spaces import Space
from drstable_xp.quality import formulas
from drstable_xp.quality.pairing import matched_spaces
from drstable_xp.quality.penalties import PenaltyJob, tied_share
from drstable_xp.results import Result, frame, long_frame

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Pointwise(Result):
    """Scores of shape (rows, k), whose means over the rows are the overall scores."""

    rows: Array
    k: Array
    trustworthiness: Array
    continuity: Array

    def to_frame(self) -> pd.DataFrame:
        tables = {"trustworthiness": self.trustworthiness, "continuity": self.continuity}
        return long_frame(tables, self.rows, self.k)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result):
    """Scores with one entry for each k, on the input's device."""

    k: Array
    trustworthiness: Array
    continuity: Array
    chance: Array
    tied: Array
    pointwise: Pointwise
    n_samples: int
    convention: str
    accelerator: str

    def to_frame(self) -> pd.DataFrame:
        names = ("k", "trustworthiness", "continuity", "chance")
        return frame({name: getattr(self, name) for name in names}, "k")

    def _title(self) -> str:
        return f"Evaluation of {self.n_samples} samples, {self.convention} convention"


@on_input_device
def evaluate(
    original: Any,
    embedding: Any,
    *,
    k: Any = 5,
    metric: MetricLike = "euclidean",
    embedding_metric: MetricLike = "euclidean",
    p: float = 2.0,
    convention: str = "standard",
    execution: Execution | None = None,
) -> Evaluation:
    """Exact trustworthiness and continuity, overall and per point, for one k or many.

    `metric` and `embedding_metric` take a name, a callable or "precomputed"; `p` is the
    order of "minkowski". convention="drstable" gives the R package's values.
    """
    inputs.one_of(convention, "convention", ("standard", "drstable"))
    high, low = matched_spaces(
        {
            "original": (original, Metric.parse(metric, p)),
            "embedding": (embedding, Metric.parse(embedding_metric, p)),
        }
    )
    return evaluate_spaces(high, low, sizes(k, "k", high.n, convention), convention, execution)


def sizes(k: Any, name: str, n: int, convention: str) -> tuple[int, ...]:
    """Neighbourhood sizes, checked against the convention's range."""
    if convention == "drstable":
        why = f" (below half of the {n} samples, in drStable's convention)"
        return inputs.whole_numbers(k, name, 1, (n - 1) // 2, why)
    return inputs.whole_numbers(k, name, 1, n - 2, f" for {n} samples")


def evaluate_spaces(
    original: Space,
    embedding: Space,
    k: tuple[int, ...],
    convention: str,
    execution: Execution | None,
) -> Evaluation:
    place, n = original.place, original.n
    xp = place.xp
    tally = run(PenaltyJob(original, (embedding,), k), as_execution(execution), "evaluate")
    extra = place.asarray(k) - tally.rows["kept/0"] if convention == "drstable" else 0
    penalties = [tally.rows[name] + extra for name in ("false/0", "missing/0")]
    worst = place.asarray(formulas.twice_worst_penalty(n, k).astype(np.float64))
    each = [1 - xp.astype(2 * penalty, xp.float64) / worst for penalty in penalties]
    means = [formulas.rank_score(to_host(xp.sum(x, axis=0)), n, n, k) for x in penalties]
    tied = tied_share({"original": tally.rows["tied"], "embedding": tally.rows["tied/0"]}, k)
    return Evaluation(
        k=place.asarray(k),
        trustworthiness=place.asarray(means[0]),
        continuity=place.asarray(means[1]),
        chance=place.asarray(formulas.chance(n, k, convention)),
        tied=place.asarray(tied),
        pointwise=Pointwise(place.arange(0, n), place.asarray(k), *each),
        n_samples=n,
        convention=convention,
        accelerator=tally.accelerator,
    )
