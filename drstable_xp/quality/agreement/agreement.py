"""`agreement`: one pass over the original, and what is read off its ranks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.typing import ArrayLike, Name, Seed
from drstable_xp.execution.settings import Execution, Resources, as_execution, reduced
from drstable_xp.quality.agreement.cka import linear_cka
from drstable_xp.quality.agreement.recall import RecallCurve
from drstable_xp.quality.agreement.results import (
    Agreement,
    AgreementByGroup,
    AgreementByRow,
    AgreementInterval,
    Agreements,
)
from drstable_xp.quality.agreement.spaces import agreeing_spaces, query_arguments, with_queries
from drstable_xp.quality.chance import chance_of
from drstable_xp.quality.labels import Labels
from drstable_xp.quality.neighbourhood.cross_ranks import (
    EmbeddingRanks,
    ListJob,
    Lists,
    run_cross_ranks,
)
from drstable_xp.quality.pairing import matched_index, metric_names
from drstable_xp.quality.sampling import Sample, share_interval, students_interval
from drstable_xp.runtime.arrays import Array, Device, to_host
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.search.ties import checked_rule
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.metrics import MetricLike

LIST_BYTES = 40  # for each neighbour and other space: five lists of 32 bits, joined from blocks


@on_input_device
def agreement(
    original: ArrayLike,
    other: ArrayLike | Mapping[Name, ArrayLike],
    *,
    k: int = 10,
    metric: MetricLike = "euclidean",
    embedding_metric: MetricLike | Mapping[Name, MetricLike | None] | None = None,
    p: float = 2.0,
    queries: tuple[ArrayLike, ArrayLike | Mapping[Name, ArrayLike]] | None = None,
    labels: ArrayLike | None = None,
    sample: int | None = None,
    rng: Seed | None = None,
    ties: str = "fair",
    cka: bool = True,
    execution: Execution | None = None,
) -> Agreement | Agreements[Name]:
    """What quantising, truncating or another model changes in each row's nearest neighbours.

    It measures agreement with the original, and not relevance: a better model disagrees too.

    Parameters
    ----------
    original : array-like of shape (N, features)
        The vectors whose neighbours count as true, or their distances with metric="precomputed".
    other : array-like of shape (N, any), or a mapping of names to several
        The same samples in another space. Data frames are matched by index.
    k : int, default 10
        The number of true neighbours.
    metric : str or callable, default "euclidean"
        The distance in the original, such as "cosine" or "inner_product".
    embedding_metric : str, callable or mapping, optional
        That in the other space, such as "hamming" or "packed_hamming" for bits; by default
        `metric`. A mapping gives some of the names their own metrics.
    p : float, default 2.0
        The order of the "minkowski" metric.
    queries : pair of array-like, optional
        Held-out rows, in the original and in the other space; the second is a mapping if `other`
        is. They search the N samples. By default each sample searches the rest.
    labels : array-like, optional
        A group for each sample, or with `queries` for each of those. Adds the recall by group.
    sample : int, optional
        Use only this many random query rows, each against all N, and give 95% intervals.
    rng : int or numpy.random.Generator, optional
        Draws the sampled rows.
    ties : {"fair", "first"}, default "fair"
        How equal distances are ordered: so that no row order is favoured, or by the lower row.
    cka : bool, default True
        Whether to take the CKA. It reads all the rows, so for a few queries among wide vectors it
        takes longer than the rest.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Returns
    -------
    Agreement or Agreements
        The measures; for a mapping, a table of them, and each name's own result.

    References
    ----------
    - Glielmo, Zeni, Cheng, Csányi and Laio (2022). Ranking the information content of distance
      measures. PNAS Nexus 1, pgac039.
    - Radovanović, Nanopoulos and Ivanović (2010). Hubs in space: popular nearest neighbors in
      high-dimensional data. Journal of Machine Learning Research 11, 2487-2531.
    - Kornblith, Norouzi, Lee and Hinton (2019). Similarity of neural network representations
      revisited. PMLR 97, 3519-3529.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(300, 16))
    >>> found = dx.agreement(X, X > 0, metric="cosine", embedding_metric="hamming")
    >>> round(found.recall, 2), found.candidates_for(0.95)
    (0.31, 135)
    """
    execution = as_execution(execution)
    spaces, arguments = agreeing_spaces(original, other, metric, embedding_metric, p)
    if queries is not None:
        asking = query_arguments(queries, other, arguments)
        spaces, arguments = with_queries(spaces, arguments, asking), asking
    first, *others = spaces
    device, n, n_queries = first.device, first.n, first.viewer.n
    k = validation.whole_number(k, "k", 1, first.n_others - 1, f" for {n} samples")
    groups = Labels.if_given(labels, arguments, n_queries)
    drawn = Sample.draw(n_queries, sample, rng, groups)
    rows, index = device.asarray(drawn.rows), matched_index(arguments, n_queries)
    is_sampled = sample is not None
    has_every_row = drawn.rows.size == n_queries

    lists = _lists(first, others, k, rows, checked_rule(ties), execution)
    own_hubness = _hubness(lists.nearest, n)
    ckas = linear_cka(first, others, execution) if cka else [None] * len(others)
    results = []
    for space, ranked, alignment, route in zip(
        others, lists.embeddings, ckas, lists.routes[1:], strict=True
    ):
        curve = RecallCurve(to_host(ranked.r), drawn, first.n_others)
        recalls = curve.each(k)
        imbalances = _imbalances(ranked, n)
        result = Agreement(
            k=k,
            recall=curve.at(k),
            imbalance=tuple(drawn.mean(imbalances).tolist()),
            hubness=(own_hubness, _hubness(ranked.embedded, n)) if has_every_row else None,
            cka=alignment,
            most_changed=device.asarray(drawn.rows[np.lexsort((-curve.ranks.sum(1), recalls))]),
            pointwise=AgreementByRow(
                rows=rows, recall=device.asarray(recalls), ranks=ranked.r, _index=index
            ),
            by_group=_by_group(curve, groups, is_sampled, device) if groups else None,
            interval=_interval(curve, imbalances, n) if is_sampled else None,
            n_samples=n,
            route={"original": lists.routes[0], "other": route},
            **metric_names(first, space),
            _curve=curve,
        )
        results.append(result)
    if isinstance(other, Mapping):
        return Agreements(_results=dict(zip(other, results, strict=True)))
    return results[0]


def _lists(
    original: Space, others: list[Space], k: int, rows: Array, ties: str, execution: Execution
) -> Lists:
    held = rows.shape[0] * k * LIST_BYTES * len(others)
    purpose = f"The agreement of {rows.shape[0]} rows at k = {k}"
    Resources.of(execution, original.device).demand(held, purpose, ", or take a sample")
    spare = chance_of(
        replace(original, queries=None), ties, execution, min(k, original.n - 2)
    ).spare
    job = ListJob(
        original, tuple(others), (k,), rows=rows, ties=ties, spare=spare, ranks_first=True
    )
    return run_cross_ranks(job, reduced(execution, held), "agreement")


def _imbalances(ranked: EmbeddingRanks, n: int) -> np.ndarray:
    """Of shape (rows, 2): each space's nearest, ranked in the other, over the rank of chance."""
    return np.c_[to_host(ranked.first_r), to_host(ranked.rho[:, :1])] / (n / 2)


def _hubness(neighbours: Array, n: int) -> float:
    counts = np.bincount(to_host(neighbours).ravel(), minlength=n)
    gaps = counts - counts.mean()
    variance = float(np.mean(gaps**2))
    return float(np.mean(gaps**3)) / variance**1.5 if variance else 0.0


def _interval(curve: RecallCurve, imbalances: np.ndarray, n: int) -> AgreementInterval:
    """Where no drawn row's nearest moved, one that was not drawn still may have, by a rank."""
    drawn, count = curve.sample, len(imbalances)
    variance, freedom = drawn.error(imbalances)
    least = (2 / n / count) ** 2 * (1 - count / drawn.sizes.sum())
    freedom = np.where(variance < least, count - 1, freedom)
    variance = np.maximum(variance, least)
    ends = students_interval(drawn.mean(imbalances), variance, freedom, "imbalance")
    return AgreementInterval(
        recall=tuple(curve.ends(curve.ranks.shape[1]).tolist()),
        imbalance=tuple(map(tuple, ends.T.tolist())),
        _curve=curve,
    )


def _by_group(
    curve: RecallCurve, groups: Labels, is_sampled: bool, device: Device
) -> AgreementByGroup:
    k, counts = curve.ranks.shape[1], curve.sample.counts
    recall, variance = (x[:, 0] for x in curve.sample.by_group(curve.each(k)[:, None]))
    ends = share_interval(recall, variance, counts - 1, counts * k, counts / curve.sample.sizes)
    return AgreementByGroup(
        labels=groups.names,
        count=device.asarray(counts),
        recall=device.asarray(recall),
        interval=device.asarray(ends) if is_sampled else None,
    )
