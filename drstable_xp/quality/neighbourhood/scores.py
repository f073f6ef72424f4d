"""The results of scoring at chosen k. All hold the same measures, in different shapes."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from drstable_xp.core.results import Judgement, frame, long_frame
from drstable_xp.execution.planning import Route
from drstable_xp.quality.measures import (
    IntervalOf,
    MeasuredAtK,
)
from drstable_xp.quality.sampling import Sample
from drstable_xp.runtime.arrays import Array, to_host

if TYPE_CHECKING:
    import pandas as pd

BASELINE = "original_neighbourhood_hit"  # the data's own, so it neither ranks nor differs


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scores(MeasuredAtK):
    """The hits are None without labels, and the mixing without batches."""

    k: Array
    trustworthiness: Array
    continuity: Array
    q_nx: Array
    r_nx: Array
    lcmc: Array
    mrre_false: Array
    mrre_missing: Array
    neighbourhood_hit: Array = None
    original_neighbourhood_hit: Array = None
    mixing: Array = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Interval(IntervalOf, Scores):
    """95% intervals of sampled scores, for each k apart.

    Its `to_frame` has a row for each k, and the columns `<measure>_low` and `<measure>_high`.

    Attributes
    ----------
    k : array of shape (K,)
        The neighbourhood sizes.
    trustworthiness, continuity, q_nx, r_nx, lcmc : array of shape (2, K)
        The low and the high end of each measure of `Evaluation`.
    mrre_false, mrre_missing : array of shape (2, K)
        Likewise.
    neighbourhood_hit, original_neighbourhood_hit, mixing : array of shape (2, K) or None
        Likewise; None without labels, or the last without `within`.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> scores = dx.evaluate(X, X[:, :2], k=[5, 20], sample=50, rng=0)
    >>> low, high = scores.interval.trustworthiness
    >>> low.round(3), high.round(3)
    (array([0.956, 0.981]), array([0.975, 0.988]))
    """


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupInterval(Interval):
    """95% intervals of sampled scores, for each group and k.

    Its `to_frame` has a row for each (label, k), and the columns `<measure>_low` and
    `<measure>_high`.

    Attributes
    ----------
    k : array of shape (K,)
        The neighbourhood sizes.
    labels : tuple
        The groups, in order.
    trustworthiness, continuity, q_nx, r_nx, lcmc : array of shape (2, groups, K)
        The low and the high end of each measure of `Evaluation`.
    mrre_false, mrre_missing : array of shape (2, groups, K)
        Likewise.
    neighbourhood_hit, original_neighbourhood_hit, mixing : array of shape (2, groups, K) or None
        Likewise; None without labels, or the last without `within`.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> scores = dx.evaluate(X, X[:, :2], k=[5, 20], labels=X[:, 0] > 0, sample=50, rng=0)
    >>> scores.by_group.interval.trustworthiness.shape
    (2, 2, 2)
    """

    labels: tuple[Hashable, ...]

    def _table(self) -> pd.DataFrame:
        return _label_frame(self._by_column(), self.labels, self.k)


def _label_frame(tables: dict[str, Array], labels: tuple[Hashable, ...], k: Array) -> pd.DataFrame:
    return long_frame(tables, np.fromiter(labels, object), k, "label")  # tuples stay whole


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pointwise(Scores):
    """The scores of each query row, whose means are the overall scores.

    With both `sample` and `labels`, those means weigh each group by its size in the data.

    Attributes
    ----------
    k : array of shape (K,)
        The neighbourhood sizes.
    rows : array of shape (rows,)
        The positions of the query rows: all N, or those sampled.
    trustworthiness, continuity, q_nx, r_nx, lcmc : array of shape (rows, K)
        Each row's own value of each measure of `Evaluation`.
    mrre_false, mrre_missing : array of shape (rows, K)
        Likewise.
    neighbourhood_hit, original_neighbourhood_hit, mixing : array of shape (rows, K) or None
        Likewise; None without labels, or the last without `within`.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> scores = dx.evaluate(X, X[:, :2], k=[5, 20])
    >>> each = scores.pointwise
    >>> int(each.rows[each.trustworthiness[:, 0].argmin()])  # the worst row at k = 5
    11
    """

    rows: Array
    _index: pd.Index | None = None

    def to_frame(self, k: int | None = None) -> pd.DataFrame:
        """The result as a table on the host.

        Parameters
        ----------
        k : int, optional
            One of the sizes, where there are several.

        Returns
        -------
        pandas.DataFrame
            A column for each measure. At one size it has the input's index, so that it can be
            joined or assigned to the input. At several it has a row for each (row, k).

        Examples
        --------
        >>> import numpy as np
        >>> import drstable_xp as dx
        >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
        >>> scores = dx.evaluate(X, X[:, :2], k=[5, 20])
        >>> float(scores.pointwise.to_frame().loc[(0, 5), "q_nx"])
        0.8
        """
        sizes = to_host(self.k).tolist()
        if k is None and len(sizes) > 1:
            return long_frame(self._measures(), self.rows, self.k, names=self._index)
        if k not in (None, *sizes):
            raise ValueError(f"k must be one of {sizes}, not {k!r}")
        rows = to_host(self.rows)
        at = 0 if k is None else sizes.index(k)
        table = frame({name: x[:, at] for name, x in self._measures().items()})
        return table.set_axis(rows if self._index is None else self._index[rows])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ByGroup(Scores):
    """The mean scores of the query rows with each label.

    Its `to_frame` has a row for each (label, k), with the count, the measures and any intervals.

    Attributes
    ----------
    k : array of shape (K,)
        The neighbourhood sizes.
    labels : tuple
        The groups, in order.
    count : array of shape (groups,)
        The number of query rows in each group.
    trustworthiness, continuity, q_nx, r_nx, lcmc : array of shape (groups, K)
        Each group's mean of each measure of `Evaluation`.
    mrre_false, mrre_missing : array of shape (groups, K)
        Likewise.
    neighbourhood_hit, original_neighbourhood_hit, mixing : array of shape (groups, K) or None
        Likewise; None without labels, or the last without `within`.
    interval : GroupInterval or None
        95% intervals, with `sample`.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> scores = dx.evaluate(X, X[:, :2], k=[5, 20], labels=X[:, 0] > 0)
    >>> scores.by_group.labels, scores.by_group.count
    ((False, True), array([54, 46]))
    """

    labels: tuple[Hashable, ...]
    count: Array
    interval: GroupInterval | None

    def _table(self) -> pd.DataFrame:
        counts = np.repeat(to_host(self.count), self.k.shape[0])
        return _label_frame({"count": counts, **self._by_column()}, self.labels, self.k)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Scores, Judgement):
    """The scores of one embedding, from `evaluate`. Arrays are on the input's device.

    Its `to_frame` has a row for each k, with the measures, the chance level and any intervals.

    Attributes
    ----------
    k : array of shape (K,)
        The neighbourhood sizes.
    trustworthiness, continuity : array of shape (K,)
        1 with no false neighbours, and with no missing ones.
    q_nx, r_nx, lcmc : array of shape (K,)
        The share of neighbours kept; the same rescaled, and shifted, so that chance is 0.
    mrre_false, mrre_missing : array of shape (K,)
        1 less the mean relative rank error of the embedded, and of the original, neighbours.
    neighbourhood_hit : array of shape (K,) or None
        The share of embedded neighbours with a point's own label; None without labels.
    original_neighbourhood_hit : array of shape (K,) or None
        The same share in the data. A hit above it shows the groups cleaner than they are.
    mixing : array of shape (K,) or None
        With `within`, the effective number of batches around a point in the embedding (LISI),
        which is the same at every k. 1 is batches that stay apart.
    chance_mixing : array of shape (K,) or None
        With `within`, the mixing after the batches' names are shuffled: what even mixing scores.
    chance, chance_continuity, chance_q_nx : array of shape (K,)
        The trustworthiness, the continuity and the Q_NX to expect of an unrelated embedding. The
        first two are equal unless the data has ties.
    tied : array of shape (K,)
        The share of neighbourhoods whose k-th and next neighbour are equally far.
    pointwise : Pointwise
        The scores of each query row.
    by_group : ByGroup or None
        The scores of each group, with `labels`.
    interval : Interval or None
        95% intervals, with `sample`.
    convention : str
        "standard" or "drstable".
    n_samples : int
        N, the number of samples.
    ties : str
        "fair" or "first".
    route : dict of str to Route
        For "original" and for "embedding", which search ran and why; of batches, for the largest.
    accelerator : str
        What ran on the data itself: "numba", "cuda", or "off" for the array-API kernels.
    metric, embedding_metric : str
        The distances that were used in the data and in the embedding.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> scores = dx.evaluate(X, X[:, :2], k=[5, 20])
    >>> scores.r_nx.round(3)
    array([0.642, 0.831])
    >>> scores.chance.round(3)
    array([0.51 , 0.541])
    """

    interval: Interval | None
    chance: Array
    chance_continuity: Array
    chance_q_nx: Array
    chance_mixing: Array = None
    tied: Array
    pointwise: Pointwise
    by_group: ByGroup | None
    n_samples: int
    convention: str
    ties: str
    route: dict[str, Route]
    accelerator: str
    _sample: Sample | None

    def _values(self) -> dict[str, Array]:
        of_batches = {} if self.mixing is None else {"chance_mixing": self.chance_mixing}
        return {**self._measures(), **of_batches, "chance": self.chance}

    def _title(self) -> str:
        rows = f", from {self.pointwise.rows.shape[0]} query rows" if self.interval else ""
        rows += "" if self.mixing is None else ", within batches"
        return f"Evaluation of {self.n_samples} samples{rows}, {self.convention} convention"
