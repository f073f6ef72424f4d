"""Everything that a report shows, computed before any of it is drawn."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.alignment import ids_of
from drstable_xp.diagnosis.diagnose import diagnosis, usual_size
from drstable_xp.diagnosis.groups import labelled
from drstable_xp.diagnosis.neighbourhoods import neighbourhoods
from drstable_xp.diagnosis.results import Diagnosis
from drstable_xp.embeddings.base import Embedding
from drstable_xp.embeddings.pca.pca import pca
from drstable_xp.errors import Message
from drstable_xp.execution.settings import Execution, unnamed
from drstable_xp.quality.comparison import Comparison, compare
from drstable_xp.quality.coranking.curves import Coranking, corankings
from drstable_xp.quality.distances.fidelity import Fidelity, distance_fidelity, exact_fidelities
from drstable_xp.quality.labels import Labels
from drstable_xp.quality.neighbourhood.evaluation import tie_rule
from drstable_xp.quality.pairing import chosen_metric, first_framed, matched_index, matched_spaces
from drstable_xp.runtime.arrays import dense_rows, to_host
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.metrics import Metric, MetricLike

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
    metric: MetricLike
    embedding_metrics: Mapping[str, MetricLike | None]
    p: float = 2.0
    k: Any = None
    convention: str = "standard"
    ties: str | None = None
    ids: Any = None
    labels: Any = None
    sample: int | None = None
    seed: int = 0
    sources: Sequence[str] = ()


@dataclass(frozen=True)
class Maps:
    """What is known of every row, however few are drawn. The best embedding comes first.

    neighbours: the true ones of each row.
    coordinates: at most two columns, of the embeddings that have any.
    """

    neighbours: np.ndarray
    diagnoses: dict[str, Diagnosis]
    coordinates: dict[str, np.ndarray]
    is_labelled: bool


@dataclass(frozen=True, kw_only=True)
class Examination:
    """`curve_rows` is the number of query rows behind `curves` and `fidelity`; None for all."""

    study: Study
    labels: Labels | None
    widths: dict[str, int]
    comparison: Comparison[str]
    maps: Maps | None
    curves: dict[str, Coranking]
    fidelity: dict[str, Fidelity]
    spectrum: Embedding | None
    curve_rows: int | None


def default_sizes(n: int) -> list[int]:
    """A small and a large k: 10 and 100 from 400 samples up."""
    return sorted({min(10, max(n // 10, 1)), min(100, max(n // 4, 1))})


def examine(study: Study, execution: Execution) -> Examination:
    """Score the embeddings. An extra that cannot be computed is left out with a warning."""
    arguments = {"original": (study.original, Metric.parse(study.metric, study.p))} | {
        f"embedding {name!r}": (x, chosen_metric(study.embedding_metrics[name], study.p))
        for name, x in study.embeddings.items()
    }
    original, *others = matched_spaces(arguments)
    n = original.n
    embeddings = dict(zip(study.embeddings, others, strict=True))
    metrics = {name: x.metric.function or x.metric.name for name, x in embeddings.items()}
    ties = tie_rule(study.ties, study.convention)
    study = replace(study, embedding_metrics=metrics, ties=ties)
    if study.ids is None and ids_of(arguments[first_framed(arguments)][0], "").are_names:
        study = replace(study, ids=matched_index(arguments, n))
    labels = None if study.labels is None else Labels.of(study.labels, arguments, n)
    sizes = (
        default_sizes(n) if study.k is None else validation.whole_numbers(study.k, "k", 1, n - 2)
    )
    comparison = compare(
        study.original,
        study.embeddings,
        k=sorted(set(sizes)),
        metric=study.metric,
        embedding_metric=study.embedding_metrics,
        p=study.p,
        convention=study.convention,
        ties=ties,
        labels=study.labels,
        sample=study.sample,
        rng=study.seed,
        execution=execution,
    )
    rows, maps = study.sample, None
    if n > MOST_ROWS_IN_FULL:
        rows = min(rows or n, MOST_SAMPLED_ROWS, max(SAMPLED_PAIRS // n, FEWEST_SAMPLED_ROWS))
    execution = unnamed(execution)  # not every accelerated kernel has whole rows of ranks
    with _optional("maps or findings"):
        ranked = {name: embeddings[name] for name in comparison.ranking[0]}
        maps = _maps(original, ranked, labels, ties, execution)
    curves = {}
    with _optional("curves over k"):
        found = corankings(original, others, rows, study.seed, ties, execution)
        curves = dict(zip(embeddings, found, strict=True))
    return Examination(
        study=study,
        labels=labels,
        widths={name: x.width for name, x in embeddings.items()},
        comparison=comparison,
        maps=maps,
        curves=curves,
        fidelity=_fidelity(study, original, embeddings, rows, execution),
        spectrum=_spectrum(original, execution),
        curve_rows=rows,
    )


def _fidelity(
    study: Study,
    original: Space,
    embeddings: dict[str, Space],
    rows: int | None,
    execution: Execution,
) -> dict[str, Fidelity]:
    if rows is None:
        with suppress(ValueError):  # a constant map or a small budget: one at a time, then
            return exact_fidelities(original, embeddings, execution)
    found = {}
    for name, embedding in study.embeddings.items():
        with _optional(f"distance measures for {name}"):
            found[name] = distance_fidelity(
                study.original,
                embedding,
                metric=study.metric,
                embedding_metric=study.embedding_metrics[name],
                p=study.p,
                sample=rows,
                rng=study.seed,
                execution=execution,
            )
    return found


def _maps(
    original: Space,
    embeddings: dict[str, Space],
    labels: Labels | None,
    ties: str,
    execution: Execution,
) -> Maps:
    rows = original.device.arange(0, original.n)
    groups = None
    coordinates = {
        name: to_host(dense_rows(x.data[:, : min(x.width, 2)], rows))
        for name, x in embeddings.items()
        if x.metric.name != "precomputed"
    }
    if labels:
        with _optional("findings by label"):
            groups = labelled(labels)
    lists = neighbourhoods(original, embeddings, usual_size(original.n), ties, execution)
    diagnoses = {
        name: diagnosis(original, embedding, near, groups, execution)
        for (name, embedding), near in zip(embeddings.items(), lists, strict=True)
    }
    return Maps(lists[0].true, diagnoses, coordinates, groups is not None)


def _spectrum(original: Space, execution: Execution) -> Embedding | None:
    """The original's principal components, which describe it only under Euclidean distance."""
    count = min(EIGENVALUES, original.n - 1, original.width)
    if original.metric.name == "euclidean" and count > 1:
        with _optional("eigenvalue spectrum"), validation.screening(lambda _: False):  # of zeros
            return pca(original.data, n_components=count, execution=execution)
    return None


@contextmanager
def _optional(what: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        validation.warn(Message(f"the report has no {what}: ", Message.of(error)))
