"""Several embeddings of one original, side by side."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from drstable_xp import inputs
from drstable_xp.backend import Array, on_input_device, to_host
from drstable_xp.errors import Argument, Message
from drstable_xp.execution.settings import Execution
from drstable_xp.quality import sampling
from drstable_xp.quality.evaluation import evaluate_spaces, intervals, sizes
from drstable_xp.quality.labels import Labels
from drstable_xp.quality.pairing import matched_spaces, named_embeddings
from drstable_xp.quality.scores import MEASURES, Evaluation, Means
from drstable_xp.results import Result
from drstable_xp.spaces.metrics import Metric, MetricLike

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Difference(Means):
    """One embedding's scores less another's, paired on the same query rows."""

    names: tuple[Any, Any]

    def _title(self) -> str:
        return f"{self.names[0]} − {self.names[1]}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result, Mapping[Any, Evaluation]):
    """Maps each name to its `evaluate` result. For each k, `ranking` lists the names best first."""

    k: Array
    rank_by: str
    ranking: tuple[tuple[Any, ...], ...]
    _evaluations: dict[Any, Evaluation]

    __eq__, __hash__ = object.__eq__, object.__hash__  # as for the other results

    def __getitem__(self, name: Any) -> Evaluation:
        if name not in self._evaluations:
            raise KeyError(f"no embedding {name!r}; there are {', '.join(map(repr, self))}")
        return self._evaluations[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._evaluations)

    def __len__(self) -> int:
        return len(self._evaluations)

    @property
    def best(self) -> tuple[Any, ...]:
        """The name of the best embedding at each k."""
        return tuple(names[0] for names in self.ranking)

    @on_input_device
    def difference(self, first: Any, second: Any) -> Difference:
        """The first's scores less the second's. When sampled, with intervals of the paired rows."""
        a, b = self[first], self[second]
        means = {name: x - getattr(b, name) for name, x in a._measures().items()}
        each = {name: x - getattr(b.pointwise, name) for name, x in a.pointwise._measures().items()}
        centres = {name: to_host(x) for name, x in means.items()}
        interval = a.interval and intervals(centres, each, self.k, a.n_samples, bounded=False)
        return Difference(k=self.k, names=(first, second), interval=interval, **means)

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        tables = [
            scores.to_frame().assign(
                embedding=[name] * len(self.ranking),
                rank=[names.index(name) + 1 for names in self.ranking],
            )
            for name, scores in self.items()
        ]
        table = pd.concat(tables).sort_values(["k", "rank"]).set_index("embedding", append=True)
        return table[["rank", *table.columns[:-1]]]

    def _title(self) -> str:
        return f"Comparison of {len(self)} embeddings, ranked by {self.rank_by}"


@on_input_device
def compare(
    original: Any,
    embeddings: Mapping[Any, Any],
    *,
    k: Any = 5,
    metric: MetricLike = "euclidean",
    embedding_metric: MetricLike | Mapping[Any, MetricLike] = "euclidean",
    p: float = 2.0,
    convention: str = "standard",
    labels: Any = None,
    sample: int | None = None,
    rng: Any = None,
    rank_by: str = "r_nx",
    execution: Execution | None = None,
) -> Comparison:
    """`evaluate` for named embeddings of any widths, in one pass over the original.

    `embedding_metric` may map some of the names to their own metrics. `rank_by` names the
    measure that orders the embeddings at each k.
    """
    inputs.one_of(rank_by, "rank_by", MEASURES if labels is not None else MEASURES[:-1])
    called = named_embeddings(embeddings)
    metrics = embedding_metric
    metrics = metrics if isinstance(metrics, Mapping) else dict.fromkeys(called, metrics)
    if unknown := [name for name in metrics if name not in called]:
        raise ValueError(
            Message(
                Argument("embedding_metric"), f" names {unknown[0]!r}, which is not an embedding"
            )
        )
    arguments = {"original": (original, Metric.parse(metric, p))} | {
        text: (embeddings[name], Metric.parse(metrics.get(name, "euclidean"), p))
        for name, text in called.items()
    }
    high, *lows = matched_spaces(arguments)
    checked = sizes(k, "k", high.n, convention)
    groups = None if labels is None else Labels.of(labels, arguments, high.n)
    rows = None if sample is None else sampling.query_rows(high.n, sample, rng, high.place)
    spaces = dict(zip(called.values(), lows, strict=True))
    results = evaluate_spaces(high, spaces, checked, convention, execution, groups, rows)
    scores, names = np.stack([to_host(getattr(x, rank_by)) for x in results]), list(called)
    orders = np.argsort(-scores.T, axis=1, stable=True)
    return Comparison(
        k=results[0].k,
        rank_by=rank_by,
        ranking=tuple(tuple(names[e] for e in order) for order in orders),
        _evaluations=dict(zip(names, results, strict=True)),
    )
