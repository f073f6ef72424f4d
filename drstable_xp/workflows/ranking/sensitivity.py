"""How far each rank moves under other choices of indicators, weights and scaling."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.results import frame
from drstable_xp.execution.running import progress_bar
from drstable_xp.execution.settings import Execution, Resources
from drstable_xp.runtime.arrays import Array, Device, namespace, to_host
from drstable_xp.workflows.ranking.gaps import Filling
from drstable_xp.workflows.ranking.indicators import extremes, standardized
from drstable_xp.workflows.ranking.places import places, wins
from drstable_xp.workflows.ranking.study import Study
from drstable_xp.workflows.ranking.tables import InRankOrder

if TYPE_CHECKING:
    import pandas as pd

CHANGES = {
    "left_out": "an indicator left out",
    "weights": "a weight halved or doubled",
    "scaling": "another scaling",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Sensitivity(InRankOrder):
    """Each item's best and worst rank under other choices, as `Ranking.sensitivity` gives them.

    Its `to_frame` has the columns `rank`, then `left_out_low`, `left_out_high` and so on, and
    `hinges_on`: the indicator without which the item moves furthest, if it moves at all.

    Attributes
    ----------
    rank : array of shape (items,)
        The ranks as they are. Each range below includes them.
    without : array of shape (items, indicators)
        The ranks when each indicator in turn is left out.
    left_out : array of shape (2, items)
        The best and the worst of those. An item with only one known value could stand anywhere.
    weights : array of shape (2, items), or None
        The same, when each weight in turn is halved and doubled.
    scaling : array of shape (2, items), or None
        The same, when the indicators become z-scores, shares of their range, or ranks. This and
        `weights` are None under a metric that takes no weights.

    Examples
    --------
    >>> import drstable_xp as dx
    >>> table = [[9, 1, 2], [3, 3, 3], [1, 2, 1], [5, 7, 6]]
    >>> moves = dx.rank_items(table, directions=[1, 1, 1]).sensitivity
    >>> moves.rank, moves.without[:, 0]
    (array([2, 3, 4, 1]), array([3, 2, 4, 1]))
    """

    rank: Array
    without: Array
    left_out: Array
    weights: Array | None
    scaling: Array | None
    _items: pd.Index
    _indicators: pd.Index

    def _table(self) -> pd.DataFrame:
        columns = {"rank": self.rank}
        for name in CHANGES:
            if (ends := getattr(self, name)) is not None:
                columns |= {f"{name}_low": ends[0, :], f"{name}_high": ends[1, :]}
        moves = np.abs(to_host(self.without) - to_host(self.rank)[:, None])
        names = self._indicators.to_numpy(object)[moves.argmax(axis=1)]
        columns["hinges_on"] = np.where(moves.any(axis=1), names, np.array(None))
        return frame(columns).set_axis(self._items)

    def _title(self) -> str:
        changes = (words for name, words in CHANGES.items() if getattr(self, name) is not None)
        return f"The best and the worst rank with {'; '.join(changes)}"


def vary(study: Study) -> Sensitivity:
    values = study.fitter.values
    device = Device.of(values)
    xp = device.xp
    n, width = values.shape
    rank = places(study.score)[0]
    takes_weights = study.fitter.line.power is not None
    scalings = (standardized, _shares_of_range, _ranks)
    inner = Resources.of(study.execution, device).as_execution()
    fits = 3 * width + len(scalings) if takes_weights else width

    def ranked(**change: Any) -> Array:
        score = study.rescored(inner, **change)
        bar.update()
        return places(score)[0]

    def with_weight(j: int, factor: float) -> Array:
        refilled = None if factor or study.gaps is None else _filled_without(study, j, inner)
        return ranked(factors=np.where(np.arange(width) == j, factor, 1.0), values=refilled)

    def ends(rankings: Iterable[Array]) -> Array:
        best = worst = rank
        for ranks in rankings:
            best = xp.minimum(best, ranks)
            worst = xp.maximum(worst, ranks)
        return xp.stack([best, worst])

    weights = scaling = None
    with (
        progress_bar(study.execution, "sensitivity", fits, "fits") as bar,
        validation.screening(lambda _: False),
    ):
        without = {column: with_weight(j, 0.0) for j, column in enumerate(study.kept.tolist())}
        if takes_weights:
            weights = ends(with_weight(j, factor) for j in range(width) for factor in (0.5, 2.0))
            scaling = ends(ranked(values=scaled(values)) for scaled in scalings)
    left_out = ends(without.values())
    if study.gaps is not None:
        has_one_value = xp.count_nonzero(~study.gaps, axis=1) == 1
        left_out = xp.where(has_one_value, device.asarray(np.array([[1], [n]])), left_out)
    return Sensitivity(
        rank=rank,
        without=xp.stack([without.get(j, rank) for j in range(len(study.indicators))], axis=1),
        left_out=left_out,
        weights=weights,
        scaling=scaling,
        _items=study.items,
        _indicators=study.indicators,
    )


def _filled_without(study: Study, j: int, execution: Execution) -> Array:
    """The table with its gaps filled anew, or column j would still count through the estimates."""
    values = study.fitter.values
    xp = namespace(values)
    known = xp.where(study.gaps, math.nan, values)
    others = Filling(xp.concat([known[:, :j], known[:, j + 1 :]], axis=1), execution).expected()
    if study.is_standardized:
        others = standardized(others)
    return xp.concat([others[:, :j], values[:, j : j + 1], others[:, j:]], axis=1)


def _shares_of_range(values: Array) -> Array:
    low, high = extremes(values)
    return (values - low) / (high - low)


def _ranks(values: Array) -> Array:
    return namespace(values).stack([wins(values[:, j]) for j in range(values.shape[1])], axis=1)
