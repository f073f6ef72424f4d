"""The ranks by the mean, PCA and eigenmaps, side by side."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from drstable_xp.core.results import frame
from drstable_xp.runtime.arrays import Array, namespace
from drstable_xp.workflows.ranking.indicators import listed
from drstable_xp.workflows.ranking.lines import COMBINED, consensus
from drstable_xp.workflows.ranking.places import places
from drstable_xp.workflows.ranking.study import Study
from drstable_xp.workflows.ranking.tables import InRankOrder

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ByMethod(InRankOrder):
    """Each item's rank by three methods and by their consensus, as `Ranking.by_method` gives it.

    Its `to_frame` has the columns `consensus`, `mean`, `pca`, `eigenmaps`, `spread` and `disputed`.

    Attributes
    ----------
    mean, pca, eigenmaps, consensus : array of shape (items,)
        The ranks by each method.
    spread : array of shape (items,)
        The places between an item's best and worst rank by the first three.
    disputed : tuple
        The names of the items whose spread exceeds one place and a tenth of the list, widest first.

    Examples
    --------
    >>> import drstable_xp as dx
    >>> table = [[1, 2, 1], [4, 3, 5], [2, 2, 3], [6, 7, 5]]
    >>> methods = dx.rank_items(table).by_method
    >>> methods.consensus, methods.disputed
    (array([4, 2, 3, 1]), ())
    """

    mean: Array
    pca: Array
    eigenmaps: Array
    consensus: Array
    spread: Array
    _items: pd.Index

    @property
    def disputed(self) -> tuple[Hashable, ...]:
        table = self._table()
        widest_first = table[table["disputed"]].sort_values(
            "spread", ascending=False, kind="stable"
        )
        return tuple(widest_first.index.tolist())

    def _table(self) -> pd.DataFrame:
        names = ("consensus", *COMBINED, "spread")
        table = frame({name: getattr(self, name) for name in names}).set_axis(self._items)
        return table.assign(disputed=table["spread"] > max(len(table) / 10, 1))

    def _title(self) -> str:
        return f"Ranks by method; they disagree on {listed(self.disputed) or 'no item'}"


def compare_methods(study: Study) -> ByMethod:
    xp = namespace(study.score)
    scores = [study.rescored(study.execution, method=method) for method in COMBINED]
    ranks = xp.stack([places(score)[0] for score in scores])
    study.checked_pca()
    return ByMethod(
        mean=ranks[0, :],
        pca=ranks[1, :],
        eigenmaps=ranks[2, :],
        consensus=places(consensus(scores, study.fitter.signs))[0],
        spread=xp.max(ranks, axis=0) - xp.min(ranks, axis=0),
        _items=study.items,
    )
