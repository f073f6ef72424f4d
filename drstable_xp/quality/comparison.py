"""Several embeddings of one original, side by side."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from drstable_xp.core.results import Named, Result
from drstable_xp.core.typing import ArrayLike, Name, Seed
from drstable_xp.errors import Argument, Message
from drstable_xp.execution.settings import Execution, as_execution
from drstable_xp.quality.batches.within import batches_of
from drstable_xp.quality.labels import Labels
from drstable_xp.quality.measures import (
    MEASURES,
    checked_measure,
)
from drstable_xp.quality.neighbourhood.evaluation import evaluate_spaces, intervals, sizes, tie_rule
from drstable_xp.quality.neighbourhood.scores import BASELINE, Evaluation, Interval, Scores
from drstable_xp.quality.pairing import (
    chosen_metric,
    matched_index,
    matched_spaces,
    metric_of_each,
    named_embeddings,
)
from drstable_xp.quality.scorer import Scorer
from drstable_xp.runtime.arrays import Array, to_host
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.metrics import Metric, MetricLike

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Difference(Scores):
    """One embedding's scores less another's, paired on the same query rows.

    Its `to_frame` has a row for each k, with the differences and any intervals.

    Attributes
    ----------
    names : tuple
        The first embedding and the second.
    k : array of shape (K,)
        The neighbourhood sizes.
    trustworthiness, continuity, q_nx, r_nx, lcmc : array of shape (K,)
        The difference in each measure of `Evaluation`.
    mrre_false, mrre_missing : array of shape (K,)
        Likewise.
    neighbourhood_hit : array of shape (K,) or None
        Likewise; None without labels.
    mixing : array of shape (K,) or None
        Likewise; None without `within`.
    original_neighbourhood_hit : None
        The data's own hit is the same for both, so it has no difference.
    interval : Interval or None
        95% intervals of the differences, with `sample`.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> found = dx.compare(X, {"wide": X[:, :2], "narrow": X[:, 2:]})
    >>> gap = found.difference("wide", "narrow")
    >>> gap.names, gap.r_nx.round(3)
    (('wide', 'narrow'), array([0.562]))
    """

    interval: Interval | None
    names: tuple[Hashable, Hashable]

    def _title(self) -> str:
        return f"{self.names[0]} − {self.names[1]}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Named[Name, Evaluation]):
    """The result of `compare`: a mapping of each name to its `Evaluation`.

    Its `to_frame` has a row for each (k, embedding), best first, with its rank and its measures.

    Attributes
    ----------
    k : array of shape (K,)
        The neighbourhood sizes.
    rank_by : str
        The measure that orders the embeddings.
    score : dict
        Each name's value of that measure, as an array of shape (K,).
    ranking : tuple of tuple
        For each k, the names from best to worst.
    best : tuple
        For each k, the name of the best.
    fitted : tuple
        The names of those given as results of `refine`, `softrank` or `consensus`. They were
        fitted to the rank scores, which so flatter them.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> found = dx.compare(X, {"wide": X[:, :2], "narrow": X[:, 2:]})
    >>> found.ranking
    (('wide', 'narrow'),)
    >>> found["narrow"].r_nx.round(3)
    array([0.08])
    """

    k: Array
    rank_by: str
    ranking: tuple[tuple[Name, ...], ...]
    fitted: tuple[Name, ...]
    score: dict[Name, Array]

    @property
    def best(self) -> tuple[Name, ...]:
        """The name of the best embedding at each k."""
        return tuple(names[0] for names in self.ranking)

    @on_input_device
    def difference(self, first: Name, second: Name) -> Difference:
        """One embedding's scores less another's.

        Parameters
        ----------
        first, second : hashable
            The names of the two embeddings.

        Returns
        -------
        Difference
            First less second. When sampled, with intervals from the paired rows.

        Examples
        --------
        >>> import numpy as np
        >>> import drstable_xp as dx
        >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
        >>> found = dx.compare(X, {"wide": X[:, :2], "narrow": X[:, 2:]})
        >>> found.difference("wide", "narrow").trustworthiness.round(3)
        array([0.437])
        """
        a, b = self[first], self[second]
        names = [name for name in a._measures() if name != BASELINE]
        means = {name: getattr(a, name) - getattr(b, name) for name in names}
        each = {name: getattr(a.pointwise, name) - getattr(b.pointwise, name) for name in names}
        centres = {name: to_host(x) for name, x in means.items()}
        interval = intervals(centres, each, self.k, a._sample, bounded=False) if a._sample else None
        return Difference(k=self.k, names=(first, second), interval=interval, **means)

    def _table(self) -> pd.DataFrame:
        import pandas as pd

        tables = []
        for name, scores in self.items():
            own = scores.to_frame()
            own[self.rank_by] = to_host(self.score[name])
            own["embedding"] = [name] * len(self.ranking)
            own["rank"] = [names.index(name) + 1 for names in self.ranking]
            tables.append(own)
        table = pd.concat(tables).sort_values(["k", "rank"]).set_index("embedding", append=True)
        return table[["rank", *table.columns[:-1]]]

    def _sentences(self) -> list[str]:
        first = next(iter(self.values()))
        if first.mixing is None:
            return []
        return [
            "Scored within each batch, where doing nothing ranks first. Mixing is 1 if the batches "
            f"stay apart, and about {float(first.chance_mixing[0]):.2f} if they mix evenly."
        ]

    def _title(self) -> str:
        title = f"Comparison of {len(self)} embeddings, ranked by {self.rank_by}"
        if not self.fitted:
            return title
        return f"{title}; fitted to the rank scores: {', '.join(map(str, self.fitted))}"


@on_input_device
def compare(
    original: ArrayLike,
    embeddings: Mapping[Name, ArrayLike],
    *,
    k: int | Iterable[int] = 5,
    metric: MetricLike = "euclidean",
    embedding_metric: MetricLike | Mapping[Name, MetricLike | None] | None = None,
    p: float = 2.0,
    convention: str = "standard",
    labels: ArrayLike | None = None,
    within: ArrayLike | None = None,
    sample: int | None = None,
    rng: Seed | None = None,
    rank_by: str = "r_nx",
    ties: str | None = None,
    execution: Execution | None = None,
) -> Comparison[Name]:
    """`evaluate` for named embeddings of any widths, in one pass over the original.

    Parameters
    ----------
    original : array-like of shape (N, features)
        The data, or its square or condensed distances with metric="precomputed".
    embeddings : mapping of names to array-like of shape (N, components)
        Coordinates of the same samples. Data frames are matched by index.
    k : int or sequence of int, default 5
        Neighbourhood sizes, from 1 to N − 2.
    metric : str or callable, default "euclidean"
        The distance in the data: a name such as "cosine" or "manhattan", "precomputed", or a
        function of two rows.
    embedding_metric : str, callable or mapping, optional
        The same for the embeddings, with the default of `evaluate`. A mapping gives some of the
        names their own metrics.
    p : float, default 2.0
        The order of the "minkowski" metric.
    convention : {"standard", "drstable"}, default "standard"
        scikit-learn's values, or the R package's, which need k < N/2.
    labels : array-like of shape (N,), optional
        A group for each sample. Adds the neighbourhood hit, its baseline in the data, and every
        score by group.
    within : array-like of shape (N,), optional
        A batch for each sample. Each row is then ranked among its own batch alone, so that a
        batch correction loses nothing by bringing batches together. Adds `mixing`.
    sample : int, optional
        Rank only this many random rows, each against all N, and give 95% intervals. With
        labels they are drawn within the groups, at least two from each.
    rng : int or numpy.random.Generator, optional
        Draws the sampled rows.
    rank_by : str, default "r_nx"
        The measure that orders the embeddings: one of `Evaluation`; "auc", "q_local" or
        "q_global"; or one of `Fidelity`, `GroupFidelity` or `Reliability`. The lowest stress
        comes first.
    ties : {"fair", "first"}, optional
        How equal distances are ordered: so that no row order is favoured, or by the lower row
        index, as in R and ZADU. By default "fair", but "first" in drStable's convention.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Returns
    -------
    Comparison
        Each name's `Evaluation`, and the ranking.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> found = dx.compare(X, {"wide": X[:, :2], "narrow": X[:, 2:]})
    >>> found.best
    ('wide',)
    >>> found["wide"].trustworthiness.round(3)
    array([0.967])
    """
    measure = checked_measure(rank_by, "rank_by", labels is not None)
    called = named_embeddings(embeddings)
    metrics = metric_of_each(called, embedding_metric)
    arguments = {"original": (original, Metric.parse(metric, p, for_ranks=True))} | {
        text: (embeddings[name], chosen_metric(metrics[name], p, for_ranks=True))
        for name, text in called.items()
    }
    original_space, *embedding_spaces = matched_spaces(arguments)
    checked = sizes(k, "k", original_space.n, convention)
    groups = Labels.if_given(labels, arguments, original_space.n)
    batches = batches_of(within, labels, arguments, original_space.n)
    if batches and measure.call != "evaluate":
        cause = f" {rank_by!r} is not taken within batches; rank by one at k, such as 'r_nx'"
        raise ValueError(Message(Argument("rank_by"), cause))
    ties = tie_rule(ties, convention)
    scorer = Scorer.of(original_space, groups, sample, rng, ties)
    rows = scorer.drawn
    index = matched_index(arguments, original_space.n)
    results = evaluate_spaces(
        original_space,
        embedding_spaces,
        checked,
        convention,
        ties,
        execution,
        groups,
        rows,
        index,
        batches,
    )
    if measure.call == "evaluate":
        scores = np.stack([to_host(getattr(x, rank_by)) for x in results])
    else:
        scores = _other_measure(scorer, rank_by, embedding_spaces, checked, as_execution(execution))
    if np.isnan(scores).all(axis=0).any():
        raise ValueError(f"{rank_by} is not defined for any of the embeddings; rank by another")
    orders = np.argsort(-measure.direction * scores.T, axis=1, stable=True)
    names = list(called)
    return Comparison(
        k=results[0].k,
        rank_by=rank_by,
        score=dict(zip(names, map(original_space.device.asarray, scores), strict=True)),
        ranking=tuple(tuple(names[e] for e in order) for order in orders),
        _results=dict(zip(names, results, strict=True)),
        fitted=tuple(
            name for name, x in embeddings.items() if isinstance(x, Result) and x._is_fitted()
        ),
    )


def _other_measure(
    scorer: Scorer, name: str, lows: list[Space], k: tuple[int, ...], execution: Execution
) -> np.ndarray:
    """Of shape (embeddings, K), though most of these measures are the same at every k."""
    if name == "auc":
        values = [[x.value] for x in scorer.aucs(lows, execution)]
    else:
        sizes = k if MEASURES[name].at_k else k[:1]
        values = [[scorer.one(name, low, size, execution).value for size in sizes] for low in lows]
    return np.broadcast_to(values, (len(lows), len(k)))
