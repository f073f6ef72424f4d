"""The job behind the curves over every k: whole rows of ranks, reduced to counts by rank."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from drstable_xp.accelerators.choice import Task
from drstable_xp.backend import Array, Place, bincount, namespace, spans, unsort
from drstable_xp.execution.jobs import SUMMED, Tally
from drstable_xp.execution.planning import Plan, plan_search
from drstable_xp.execution.settings import Resources
from drstable_xp.quality import formulas
from drstable_xp.search.ordering import along_rows
from drstable_xp.spaces.base import Space

BINS = 64
# Sampled rows' scores are rounded to whole parts of this many, so that their moments are integers.
PARTS = 2**31
K_AT_ONCE = 4096
# The curves whose moments are summed. R_NX and LCMC are Q_NX shifted and stretched.
MOMENTS = ("trustworthiness", "continuity", "q_nx", "b_nx")


def bin_edges(n: int) -> np.ndarray:
    """Bin b holds the ranks from edges[b] up to, but not including, edges[b + 1]."""
    return np.unique(np.rint(np.geomspace(1, n, BINS + 1)).astype(np.int64))


@dataclass(frozen=True)
class RankCounts:
    """Pairs by rank. ρ is the rank in the original, and r that in the embedding.

    level: by either rank, those with ρ = r.
    false_count, false_excess: by r, those with ρ > r, and their sum of ρ − r.
    missing_count, missing_excess: by ρ, those with r > ρ, and their sum of r − ρ.
    """

    level: Array
    false_count: Array
    false_excess: Array
    missing_count: Array
    missing_excess: Array

    def mapped(self, change: Callable[[Array], Array]) -> RankCounts:
        return RankCounts(*map(change, vars(self).values()))


@dataclass(frozen=True)
class Moments:
    """The sum of rows' scores in whole `PARTS`, and of their squares' high and low 31 bits."""

    total: Array
    high: Array
    low: Array


@dataclass(frozen=True)
class CorankTally(Tally):
    """`moments` has an entry for each of `MOMENTS`, and `auc` one for each row, if asked for."""

    counts: RankCounts = field(metadata=SUMMED)
    matrix: Array = field(metadata=SUMMED)
    moments: tuple[Moments, ...] = field(metadata=SUMMED)
    auc: Array = None


def curve_tallies(counts: RankCounts, rows: int, running: Callable[[Any], Any]) -> dict[str, Any]:
    """Tallies for k = 0..N − 1 from counts by rank, over some rows or for each row apart.

    `running` gives running sums along the last axis.
    """
    behind = rows - counts.level - counts.missing_count  # by ρ: pairs with r < ρ
    ahead = rows - counts.level - counts.false_count  # by r: pairs with ρ < r
    intruders = running(counts.false_count - behind)  # pairs with r ≤ k < ρ
    # One more k takes 1 off the penalty of each intruder, and brings in the pairs with r = k.
    return {
        "trustworthiness": running(counts.false_excess - intruders) + intruders,
        "continuity": running(counts.missing_excess - intruders) + intruders,
        "intruders": intruders,
        "b_nx": running(ahead - behind),
    }


def over_every_k(
    n: int, function: Callable[[np.ndarray], dict[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """Join a function's arrays over k = 1..N − 2, taken in runs: Python integers are large."""
    parts = [function(np.arange(run.start, run.stop)) for run in spans(n - 1, K_AT_ONCE, 1)]
    return {name: np.concatenate([x.pop(name) for x in parts], axis=-1) for name in list(parts[0])}


def curve_formulas(n: int, k: np.ndarray) -> dict[str, tuple[formulas.Formula, str]]:
    """Each curve's formula at some k, and the tally that it applies to."""
    k = formulas.exact(k)
    rank_score = formulas.rank_score(n, k)
    overlap = {  # neighbours kept = k − intruders
        name: (
            formulas.Formula(formula.offset + formula.slope * k, -formula.slope, formula.divisor),
            "intruders",
        )
        for name, formula in formulas.overlap_scores(n, k).items()
    }
    return {
        "trustworthiness": (rank_score, "trustworthiness"),
        "continuity": (rank_score, "continuity"),
        **overlap,
        "b_nx": (formulas.share(k), "b_nx"),
    }


def auc_weights(n: int) -> np.ndarray:
    weights = 1 / np.arange(1, n - 1)
    return weights / math.fsum(weights)


@dataclass(frozen=True)
class CorankJob:
    """Sums by rank for `curve_tallies`, and the binned `matrix`.

    With `moments`, also each row's `auc`, and sums of the rows' scores and of their squares.
    """

    original: Space
    embedding: Space
    rows: Array
    moments: bool

    @property
    def place(self) -> Place:
        return self.original.place

    @property
    def n_rows(self) -> int:
        return self.rows.shape[0]

    def bind(self, resources: Resources) -> tuple[Plan, Callable[[slice], CorankTally]]:
        place, n = self.place, self.original.n
        xp = place.xp
        spaces, most = [self.original, self.embedding], max(2 * place.chunk // n, 8)
        tally = 8 * n * (17 if self.moments else 5)  # each thread has two waiting
        held = 8 * n * (16 if self.moments else 3) + 2 * tally
        plan, (high, low) = plan_search(
            spaces, [n, n], self.n_rows, resources, most, held, 2 * tally, Task.ORDER
        )
        ranks, edges = place.arange(0, n)[None, :], bin_edges(n)
        bins = place.asarray(np.searchsorted(edges, np.arange(n), side="right"))  # self in bin 0
        moments = _MomentTaker(n, place) if self.moments else None

        def work(block: slice) -> CorankTally:
            rows = self.rows[block]
            rho = along_rows(unsort(ranks, high.order(rows)), low.order(rows))  # by r
            cells = xp.take(bins * edges.size, xp.reshape(rho, (-1,)))
            cells = xp.reshape(xp.reshape(cells, rho.shape) + bins, (-1,))
            matrix = bincount(cells, edges.size**2)
            del cells
            r = unsort(ranks, rho)  # by ρ
            each = RankCounts(
                level=rho == ranks,
                false_count=rho > ranks,
                false_excess=xp.maximum(rho, ranks) - ranks,
                missing_count=r > ranks,
                missing_excess=xp.maximum(r, ranks) - ranks,
            )
            counts = each.mapped(
                lambda x: (xp.count_nonzero if x.dtype == xp.bool else xp.sum)(x, axis=0)
            )
            if moments is None:
                return CorankTally(counts, matrix, ())
            each = each.mapped(lambda x: xp.astype(x, xp.int64, copy=False))
            return CorankTally(counts, matrix, *moments(each))

        return plan, work


class _MomentTaker:
    def __init__(self, n: int, place: Place) -> None:
        def coefficients(k: np.ndarray) -> dict[str, np.ndarray]:
            curves = curve_formulas(n, k)
            return {name: curves[name][0].floats(k.size) for name in MOMENTS}

        tallies = {name: tally for name, (_, tally) in curve_formulas(n, np.array([1])).items()}
        self.curves = {
            name: (formulas.Formula(*map(place.asarray, parts)), tallies[name])
            for name, parts in over_every_k(n, coefficients).items()
        }
        k = np.arange(1, n - 1)
        self.weights = place.asarray(auc_weights(n) * (n - 1) / (n - 1 - k) * 2**52)

    def __call__(self, counts: RankCounts) -> tuple[tuple[Moments, ...], Array]:
        xp = namespace(self.weights)
        tallies = curve_tallies(counts, 1, lambda x: xp.cumulative_sum(x, axis=1))
        moments, auc = [], None
        for name, (formula, tally) in self.curves.items():
            scores = formula.each(tallies[tally][:, 1:-1])
            if name == "q_nx":  # the AUC, less a constant
                auc = xp.sum(xp.astype(scores * self.weights, xp.int64), axis=1)
            parts = xp.astype(scores * PARTS, xp.int64)
            squares = parts * parts
            terms = (parts, squares >> 31, squares & 2**31 - 1)
            moments.append(Moments(*(xp.sum(x, axis=0) for x in terms)))
        return tuple(moments), auc
