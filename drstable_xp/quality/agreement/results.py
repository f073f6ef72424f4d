"""What `agreement` gives."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from drstable_xp.core.results import Judgement, Named, Result, distances_used, frame
from drstable_xp.core.typing import Name
from drstable_xp.execution.planning import Route
from drstable_xp.quality.agreement.recall import RecallCurve
from drstable_xp.quality.measures import IntervalOf, Measured
from drstable_xp.runtime.arrays import Array, to_host
from drstable_xp.runtime.interchange import on_input_device

if TYPE_CHECKING:
    import pandas as pd

TARGETS = (0.95, 0.99)  # the recalls whose candidates a table gives


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AgreementByRow(Result):
    """What changed for each query row.

    Its `to_frame` has the input's index, and the columns `recall` and `candidates`.

    Attributes
    ----------
    rows : array of shape (rows,)
        The positions of the query rows: all, or those sampled.
    recall : array of shape (rows,)
        The share of each one's k nearest that the other space keeps.
    ranks : array of shape (rows, k)
        The ranks of those k in the other space. The largest is the `candidates` that finds all.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(300, 16))
    >>> dx.agreement(X, X.round(), k=3).pointwise.ranks[:2].tolist()
    [[13, 1, 2], [13, 18, 21]]
    """

    rows: Array
    recall: Array
    ranks: Array
    _index: pd.Index | None

    def _table(self) -> pd.DataFrame:
        rows = to_host(self.rows)
        table = frame({"recall": self.recall, "candidates": to_host(self.ranks).max(axis=1)})
        return table.set_axis(rows if self._index is None else self._index[rows])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AgreementByGroup(Result):
    """The recall of the query rows with each label.

    Its `to_frame` has a row for each label, those that changed most first.

    Attributes
    ----------
    labels : tuple
        The groups, in order.
    count, recall : array of shape (groups,)
        The number of query rows in each, and their mean recall.
    interval : array of shape (2, groups) or None
        The low and the high ends of the recalls' 95% intervals, with `sample`.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(300, 16))
    >>> groups = dx.agreement(X, X.clip(max=1), labels=X.max(axis=1) > 2).by_group
    >>> groups.labels, groups.recall.round(2)
    ((False, True), array([0.71, 0.63]))
    """

    labels: tuple[Hashable, ...]
    count: Array
    recall: Array
    interval: Array | None

    def _table(self) -> pd.DataFrame:
        import pandas as pd

        columns = {"count": self.count, "recall": self.recall}
        if self.interval is not None:
            columns["recall_low"], columns["recall_high"] = to_host(self.interval)
        names = pd.Index(list(self.labels), name="label", tupleize_cols=False)
        return frame(columns).set_axis(names).sort_values("recall", kind="stable")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AgreementInterval(IntervalOf):
    """95% intervals of a sampled agreement, each as its low and its high end.

    Its `to_frame` has a row for each measure.

    Attributes
    ----------
    recall : tuple of float
        That of the recall at k.
    imbalance : tuple of tuple
        That from the original to the other, and that of the way back.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(300, 16))
    >>> np.round(dx.agreement(X, X.round(), sample=100, rng=0).interval.recall, 2)
    array([0.58, 0.63])
    """

    recall: tuple[float, float]
    imbalance: tuple[tuple[float, float], ...]
    _curve: RecallCurve

    @on_input_device
    def recall_at(self, m: int | Sequence[int]) -> np.ndarray:
        """The interval of the recall from m candidates.

        Parameters
        ----------
        m : int or sequence of int
            The number of candidates.

        Returns
        -------
        numpy.ndarray of shape (2,) or (2, len(m))
            The low and the high end.

        Examples
        --------
        >>> import numpy as np
        >>> import drstable_xp as dx
        >>> X = np.random.default_rng(0).normal(size=(300, 16))
        >>> dx.agreement(X, X.round(), sample=100, rng=0).interval.recall_at(20).round(2)
        array([0.83, 0.87])
        """
        return self._curve.over(m, self._curve.ends)

    @on_input_device
    def candidates_for(self, recall: float) -> tuple[int, int]:
        """The interval of the number of candidates that a recall needs. Plan for its high end.

        Parameters
        ----------
        recall : float
            The target, above 0 and at most 1.

        Returns
        -------
        tuple of int
            The fewest that may reach it, and the fewest that surely do.

        Examples
        --------
        >>> import numpy as np
        >>> import drstable_xp as dx
        >>> X = np.random.default_rng(0).normal(size=(300, 16))
        >>> dx.agreement(X, X.round(), sample=100, rng=0).interval.candidates_for(0.95)
        (32, 38)
        """
        curve = self._curve
        low = curve.fewest(recall, lambda m: curve.ends(m)[1])
        return low, curve.fewest(recall, lambda m: curve.ends(m)[0])

    def _measures(self) -> dict[str, Any]:
        return _one_to_a_name(self)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Agreement(Measured, Judgement):
    """How far another space keeps the original's neighbours, from `agreement`.

    Its `to_frame` has a row for each measure, with any intervals.

    Attributes
    ----------
    k : int
        The number of true neighbours.
    recall : float
        The mean share of them that are among the other space's k nearest.
    imbalance : tuple of float
        The information imbalance from the original to the other, and back. Near 0, the first
        space's nearest neighbour is near in the second too; 1 is chance.
    hubness : tuple of float, or None
        For the original and the other: the skewness of how often each row is among the k nearest.
        It needs every row's neighbours, so it is None with `sample`.
    cka : float or None
        The linear centred kernel alignment of all the rows' features, from 0 to 1. None for
        distances, or if it was not asked for.
    conclusion : str
        The result in a sentence.
    most_changed : array of shape (rows,)
        The positions of the query rows, from the lowest recall up, and then by the furthest
        neighbours.
    pointwise : AgreementByRow
        What changed for each query row.
    by_group : AgreementByGroup or None
        The recall of each group, with `labels`.
    interval : AgreementInterval or None
        95% intervals, with `sample`.
    n_samples : int
        N, the number of rows that were searched.
    route : dict of str to Route
        For "original" and for "other", which search ran and why.
    metric, embedding_metric : str
        The distances that were used in the original and in the other space.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(300, 16))
    >>> print(dx.agreement(X, X.round()).conclusion)
    The other space keeps 59.9% of the 10 nearest; rescoring 35 candidates finds 95%.
    """

    k: int
    recall: float
    imbalance: tuple[float, ...]
    hubness: tuple[float, ...] | None
    cka: float | None
    most_changed: Array
    pointwise: AgreementByRow
    by_group: AgreementByGroup | None
    interval: AgreementInterval | None
    n_samples: int
    route: dict[str, Route]
    _curve: RecallCurve

    @on_input_device
    def recall_at(self, m: int | Sequence[int]) -> float | np.ndarray:
        """The recall of fetching m candidates in the other space, and rescoring them exactly.

        Parameters
        ----------
        m : int or sequence of int
            The number of candidates.

        Returns
        -------
        float, or numpy.ndarray for a sequence
            The mean share of a row's k true nearest that are among them.

        Examples
        --------
        >>> import numpy as np
        >>> import drstable_xp as dx
        >>> X = np.random.default_rng(0).normal(size=(300, 16))
        >>> dx.agreement(X, X.round()).recall_at([10, 20, 40]).round(3)
        array([0.599, 0.835, 0.967])
        """
        values = self._curve.over(m, self._curve.at)
        return values if values.ndim else float(values)

    @on_input_device
    def candidates_for(self, recall: float) -> int:
        """The fewest candidates that reach a recall, once they are rescored exactly.

        Parameters
        ----------
        recall : float
            The target, above 0 and at most 1.

        Returns
        -------
        int
            The least m whose `recall_at` is that high.

        Examples
        --------
        >>> import numpy as np
        >>> import drstable_xp as dx
        >>> X = np.random.default_rng(0).normal(size=(300, 16))
        >>> dx.agreement(X, X.round()).candidates_for(0.99)
        56
        """
        return self._curve.fewest(recall, self._curve.at)

    @property
    def conclusion(self) -> str:
        """The result in a sentence."""
        return self._conclusion("The other space")

    def _conclusion(self, subject: str, targets: Sequence[float] = TARGETS) -> str:
        about = "about " if self.interval else ""
        text = f"{subject} keeps {about}{_percent(self.recall)} of the {self.k} nearest"
        if self.by_group is not None and len(self.by_group.labels) > 1 and self.recall < 1:
            recalls = to_host(self.by_group.recall)
            worst = self.by_group.labels[recalls.argmin()]
            text += f", and least for {worst!r} ({_percent(recalls.min())})"
        if target := next((x for x in targets if x > self.recall), None):
            fetched = self.candidates_for(target)
            text += f"; rescoring {about}{fetched:,} candidates finds {100 * target:g}%"
        return f"{text}."

    def _measures(self) -> dict[str, Any]:
        values = _one_to_a_name(self)
        if self.hubness is not None:
            values["hubness"], values["hubness_other"] = self.hubness
        return values if self.cka is None else values | {"cka": self.cka}

    def _ends(self) -> dict[str, Any]:
        ends = super()._ends()
        return ends and {name: ends.get(name, (math.nan, math.nan)) for name in self._measures()}

    def _title(self) -> str:
        return f"Agreement at k = {self.k}, {self._searched()}"

    def _heading(self) -> str:
        return f"{self._title()}; {distances_used({'the other space': self})}"

    def _searched(self) -> str:
        return f"{self.n_samples:,} samples searched from {self.pointwise.rows.shape[0]:,}"

    def _sentences(self) -> list[str]:
        return [self.conclusion]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Agreements(Named[Name, Agreement]):
    """The result of `agreement` for several spaces: a mapping of each name to its `Agreement`.

    Its `to_frame` has a row for each space, in the order of `ranking`.

    Attributes
    ----------
    ranking : tuple
        The names, from the highest recall down.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(300, 16))
    >>> found = dx.agreement(X, {"half": X[:, :8], "rounded": X.round()})
    >>> found.to_frame()["recall"].round(2).to_dict()
    {'rounded': 0.6, 'half': 0.3}
    """

    @property
    def ranking(self) -> tuple[Name, ...]:
        return tuple(sorted(self, key=lambda name: -self[name].recall))

    def _table(self) -> pd.DataFrame:
        import pandas as pd

        rows = []
        for found in (self[name] for name in self.ranking):
            rows.append(row := found._measures())
            for name, ends in found.interval._measures().items() if found.interval else ():
                row[f"{name}_low"], row[f"{name}_high"] = ends
        return pd.DataFrame(rows, pd.Index(list(self.ranking), name="other", tupleize_cols=False))

    def _title(self) -> str:
        first = next(iter(self.values()))
        return f"Agreement at k = {first.k}, {first._searched()}"

    def _sentences(self) -> list[str]:
        return [self[name]._conclusion(repr(name)) for name in self.ranking]


def _one_to_a_name(found: Agreement | AgreementInterval) -> dict[str, Any]:
    """The measures that have intervals, as the rows of a table."""
    candidates = {f"candidates_{100 * x:.0f}": found.candidates_for(x) for x in TARGETS}
    there, back = found.imbalance
    return {"recall": found.recall, **candidates, "imbalance": there, "imbalance_back": back}


def _percent(share: float) -> str:
    """It reads 100% only if nothing is lost."""
    return "100%" if share == 1 else f"{min(share, 0.999):.1%}"
