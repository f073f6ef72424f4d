"""Everything that a report shows, computed before any of it is drawn."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import drstable_xp as dx
from drstable_xp.embeddings.base import Embedding
from drstable_xp.errors import DrStableWarning, Message
from drstable_xp.execution.settings import unnamed
from drstable_xp.quality.comparison import Comparison
from drstable_xp.quality.curves import Coranking
from drstable_xp.quality.fidelity import Fidelity

MOST_ROWS_IN_FULL = 3000
SAMPLED_PAIRS = 20_000_000
FEWEST_SAMPLED_ROWS, MOST_SAMPLED_ROWS = 200, 500
EIGENVALUES = 10


@dataclass(frozen=True, kw_only=True)
class Study:
    """What to report on. `embedding_metrics` has an entry for each embedding."""

    name: str
    original: Any
    embeddings: Mapping[str, Any]
    metric: str
    embedding_metrics: Mapping[str, str]
    k: Sequence[int] | None = None
    convention: str = "standard"
    ids: Sequence[str] | None = None
    labels: Sequence[Any] | None = None
    sample: int | None = None
    seed: int = 0
    sources: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Findings:
    """`curve_rows` is the number of query rows behind `curves` and `fidelity`; None for all."""

    study: Study
    comparison: Comparison
    curves: dict[str, Coranking]
    fidelity: dict[str, Fidelity]
    spectrum: Embedding | None
    curve_rows: int | None


def default_sizes(n: int) -> list[int]:
    """A small and a large k: 10 and 100 from 400 samples up."""
    return sorted({min(10, max(n // 10, 1)), min(100, max(n // 4, 1))})


def examine(study: Study, execution: dx.Execution) -> Findings:
    """Score the embeddings. An extra that cannot be computed is left out with a warning."""
    n = study.original.shape[0]
    comparison = dx.compare(
        study.original,
        study.embeddings,
        k=sorted(set(study.k)) if study.k else default_sizes(n),
        metric=study.metric,
        embedding_metric=study.embedding_metrics,
        convention=study.convention,
        labels=study.labels,
        sample=study.sample,
        rng=study.seed,
        execution=execution,
    )
    rows = study.sample
    if n > MOST_ROWS_IN_FULL:
        rows = min(rows or n, MOST_SAMPLED_ROWS, max(SAMPLED_PAIRS // n, FEWEST_SAMPLED_ROWS))
    execution = unnamed(execution)  # not every twin has whole rows of ranks

    def of_each(function: Callable[..., Any], what: str) -> dict[str, Any]:
        results = {}
        for name, embedding in study.embeddings.items():
            with _optional(f"{what} for {name}"):
                results[name] = function(
                    study.original,
                    embedding,
                    metric=study.metric,
                    embedding_metric=study.embedding_metrics[name],
                    sample=rows,
                    rng=study.seed,
                    execution=execution,
                )
        return results

    return Findings(
        study=study,
        comparison=comparison,
        curves=of_each(dx.coranking, "curves over k"),
        fidelity=of_each(dx.distance_fidelity, "distance measures"),
        spectrum=_spectrum(study, execution),
        curve_rows=rows,
    )


def _spectrum(study: Study, execution: dx.Execution) -> Embedding | None:
    """The original's principal components, which describe it only under Euclidean distance."""
    count = min(EIGENVALUES, study.original.shape[0] - 1, study.original.shape[1])
    if study.metric == "euclidean" and count > 1:
        with _optional("eigenvalue spectrum"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "only .* positive eigenvalue")
            return dx.pca(study.original, n_components=count, execution=execution)
    return None


@contextmanager
def _optional(what: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        warnings.warn(
            Message(f"the report has no {what}: ", Message.of(error)), DrStableWarning, stacklevel=3
        )
