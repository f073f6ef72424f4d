"""What `rank_items` returns."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from drstable_xp.core.results import frame
from drstable_xp.runtime.arrays import Array, to_host
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.workflows.ranking.by_method import ByMethod, compare_methods
from drstable_xp.workflows.ranking.indicators import listed
from drstable_xp.workflows.ranking.sensitivity import Sensitivity, vary
from drstable_xp.workflows.ranking.study import Study
from drstable_xp.workflows.ranking.tables import InRankOrder

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ranking(InRankOrder):
    """Items in one order, as `rank_items` returns it. Arrays follow the table's rows and columns.

    Its `to_frame` has the columns `rank`, `score`, `low` and `high` if there are intervals, and
    `filled` if there were gaps, with the given table's index and order. It prints in rank order.

    Attributes
    ----------
    rank : array of shape (items,)
        1 for the highest score. Ties share the best of their places, as in 1, 2, 2, 4.
    score : array of shape (items,)
        Each item's position on the line.
    interval : array of shape (2, items), or None
        The best and the worst rank that each item could well have under other such indicators.
        None where no interval could keep its level.
    filled : array of shape (items,), or None
        How many of each item's values were estimated; None if there were no gaps.
    directions : array of shape (indicators,)
        +1 where higher counts as better and −1 where lower does; 0 for one that is left out.
    weights : array of shape (indicators,)
        Each indicator's share of the given weight; 0 for one that is left out.
    backwards : tuple
        The names of the indicators in which lower counts as better.
    loadings : array of shape (indicators,)
        Each indicator's Pearson correlation with the score; 0 for one that is left out.
    explained_ratio : float
        The share of the table's variance, after any standardising, that the score explains.
    method : str
        "mean", "pca", "mds", "eigenmaps" or "consensus".
    confidence : float
        The level of the intervals.
    n_resamples : int
        How many times the indicators were drawn.
    by_method : ByMethod
        The ranks by the mean, PCA and eigenmaps, and their consensus. Computed on first use.
    sensitivity : Sensitivity
        How far the ranks move with the indicators, weights and scaling. Computed on first use.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> table = np.outer([1, 5, 5, 2], np.arange(1, 9))
    >>> found = dx.rank_items(table)
    >>> found.rank, found.interval[1]
    (array([4, 1, 1, 3]), array([4, 2, 2, 3]))
    """

    rank: Array
    score: Array
    interval: Array | None
    filled: Array | None
    directions: Array
    weights: Array
    loadings: Array
    explained_ratio: float
    method: str
    confidence: float
    n_resamples: int
    _study: Study

    @property
    def backwards(self) -> tuple[Hashable, ...]:
        return tuple(self._study.indicators[to_host(self.directions) < 0].tolist())

    @property
    def by_method(self) -> ByMethod:
        return self._once(compare_methods)

    @property
    def sensitivity(self) -> Sensitivity:
        return self._once(vary)

    @on_input_device
    def _once(self, work: Callable[[Study], Any]) -> Any:
        finished = self._study.finished
        if work.__name__ not in finished:
            finished[work.__name__] = work(self._study)
        return finished[work.__name__]

    def _table(self) -> pd.DataFrame:
        columns = {"rank": self.rank, "score": self.score}
        if self.interval is not None:
            columns |= {"low": self.interval[0, :], "high": self.interval[1, :]}
        return frame(columns | {"filled": self.filled}).set_axis(self._study.items)

    def loadings_frame(self) -> pd.DataFrame:
        """The indicators as a table on the host.

        Returns
        -------
        pandas.DataFrame
            The columns `loading`, `direction` and `weight`, indexed by the table's column names.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> import drstable_xp as dx
        >>> table = pd.DataFrame(np.outer([1, 5, 2], np.arange(1, 9))).assign(debt=[5, 1, 4])
        >>> dx.rank_items(table, orient=0).loadings_frame().loading.idxmin()
        'debt'
        """
        columns = {"loading": self.loadings, "direction": self.directions, "weight": self.weights}
        return frame(columns).set_axis(self._study.indicators)

    def _title(self) -> str:
        level = "no" if self.interval is None else f"{100 * self.confidence:g}%"
        sense = "Higher counts as better in every indicator"
        if self.backwards:
            sense = f"Lower counts as better in {listed(self.backwards)}"
        return (
            f"Ranking of {self.rank.shape[0]:,} items by {self.method}, with {level} intervals; "
            f"one line holds {self.explained_ratio:.0%} of the variance.\n{sense}."
        )
