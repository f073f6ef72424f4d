"""Neighbourhood scores at chosen k."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.typing import ArrayLike, Seed
from drstable_xp.execution.settings import Execution, as_execution
from drstable_xp.quality.batches.within import batches_of, within_batches
from drstable_xp.quality.labels import Labels
from drstable_xp.quality.neighbourhood.row_scores import Scoring
from drstable_xp.quality.neighbourhood.scores import (
    ByGroup,
    Evaluation,
    GroupInterval,
    Interval,
    Pointwise,
)
from drstable_xp.quality.pairing import matched_index, matched_spaces, metric_names, pair
from drstable_xp.quality.sampling import Sample, students_interval
from drstable_xp.runtime.arrays import Array, Device, to_host
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.search.ties import checked_rule
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.metrics import MetricLike


@on_input_device
def evaluate(
    original: ArrayLike,
    embedding: ArrayLike,
    *,
    k: int | Iterable[int] = 5,
    metric: MetricLike = "euclidean",
    embedding_metric: MetricLike | None = None,
    p: float = 2.0,
    convention: str = "standard",
    labels: ArrayLike | None = None,
    within: ArrayLike | None = None,
    sample: int | None = None,
    rng: Seed | None = None,
    ties: str | None = None,
    execution: Execution | None = None,
) -> Evaluation:
    """Exact trustworthiness, continuity and their kin, overall and per point, at one k or many.

    Parameters
    ----------
    original : array-like of shape (N, features)
        The data, or its square or condensed distances with metric="precomputed".
    embedding : array-like of shape (N, components)
        Coordinates of the same samples. Two data frames are matched by index.
    k : int or sequence of int, default 5
        Neighbourhood sizes, from 1 to N − 2.
    metric : str or callable, default "euclidean"
        The distance in the data: a name such as "cosine" or "manhattan", "precomputed", or a
        function of two rows.
    embedding_metric : str or callable, optional
        The same for the embedding. By default "euclidean", but `metric` for one that is as wide
        as the data and wider than three, such as a quantised copy.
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
    ties : {"fair", "first"}, optional
        How equal distances are ordered: so that no row order is favoured, or by the lower row
        index, as in R and ZADU. By default "fair", but "first" in drStable's convention.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Returns
    -------
    Evaluation
        Each measure over `k`, and its values by point and by group.

    References
    ----------
    - Kaski, Nikkilä, Oja, Venna, Törönen and Castrén (2003). Trustworthiness and metrics in
      visualizing similarity of gene expression. BMC Bioinformatics 4, 48.
    - Lee and Verleysen (2008). Quality assessment of nonlinear dimensionality reduction based on
      K-ary neighborhoods. PMLR 4, 21-35.
    - Chen and Buja (2009). Local multidimensional scaling for nonlinear dimension reduction, graph
      drawing, and proximity analysis. Journal of the American Statistical Association 104, 209-219.
    - Paulovich, Nonato, Minghim and Levkowitz (2008). Least square projection: a fast
      high-precision multidimensional projection technique and its application to document mapping.
      IEEE Transactions on Visualization and Computer Graphics 14, 564-575.
    - Korsunsky and others (2019). Fast, sensitive and accurate integration of single-cell data
      with Harmony. Nature Methods 16, 1289-1296.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> scores = dx.evaluate(X, X[:, :2], k=[5, 20])
    >>> scores.trustworthiness.round(3)
    array([0.967, 0.986])
    """
    arguments = pair(original, embedding, metric, embedding_metric, p, for_ranks=True)
    original_space, embedding_space = matched_spaces(arguments)
    checked = sizes(k, "k", original_space.n, convention)
    groups = Labels.if_given(labels, arguments, original_space.n)
    rows = None if sample is None else Sample.draw(original_space.n, sample, rng, groups)
    return evaluate_spaces(
        original_space,
        [embedding_space],
        checked,
        convention,
        tie_rule(ties, convention),
        execution,
        groups,
        rows,
        matched_index(arguments, original_space.n),
        batches_of(within, labels, arguments, original_space.n),
    )[0]


def sizes(k: Any, name: str, n: int, convention: str) -> tuple[int, ...]:
    """Neighbourhood sizes, checked against the convention's range."""
    if validation.one_of(convention, "convention", ("standard", "drstable")) == "drstable":
        why = f" (below half of the {n} samples, in drStable's convention)"
        return validation.whole_numbers(k, name, 1, (n - 1) // 2, why)
    return validation.whole_numbers(k, name, 1, n - 2, f" for {n} samples")


def tie_rule(ties: str | None, convention: str) -> str:
    if ties is None:
        return "first" if convention == "drstable" else "fair"
    return checked_rule(ties)


def evaluate_spaces(
    original: Space,
    embeddings: Iterable[Space],
    k: tuple[int, ...],
    convention: str,
    ties: str,
    execution: Execution | None,
    labels: Labels | None = None,
    sampled: Sample | None = None,
    index: Any = None,
    batches: Labels | None = None,
) -> list[Evaluation]:
    """Score several embeddings in one pass over the original."""
    device = original.device
    drawn = sampled or Sample.draw(original.n, None, None, labels)
    codes = None if labels is None else labels.codes
    scoring = Scoring(original, tuple(embeddings), k, convention, ties, drawn.rows, codes)
    execution = as_execution(execution)
    if batches:
        found = within_batches(scoring, batches, drawn.weights, execution)
    else:
        found = scoring.run(execution)
    sizes, rows = device.asarray(k), device.asarray(drawn.rows)
    results = []
    for embedding, scores in zip(scoring.embeddings, found, strict=True):
        means, each = scores.means, scores.each
        if not drawn.is_even:
            means |= {name: drawn.mean(to_host(x)) for name, x in each.items()}
        pointwise = Pointwise(k=sizes, rows=rows, _index=index, **each)
        result = Evaluation(
            k=sizes,
            **{name: device.asarray(x) for name, x in means.items()},
            interval=None if sampled is None else intervals(means, each, sizes, sampled),
            ties=ties,
            route=scores.route,
            pointwise=pointwise,
            by_group=_by_group(pointwise, labels, drawn, sampled is not None) if labels else None,
            n_samples=original.n,
            convention=convention,
            accelerator=scores.accelerator,
            **metric_names(original, embedding),
            _sample=sampled,
        )
        results.append(result)
    return results


def intervals(
    means: dict[str, np.ndarray],
    each: dict[str, Array],
    k: Array,
    sample: Sample,
    bounded: bool = True,
) -> Interval:
    """Around the means of the sampled rows' scores."""
    ends = {
        name: students_interval(means[name], *sample.error(to_host(x)), name if bounded else "")
        for name, x in each.items()
    }
    return Interval(k=k, **{name: Device.of(k).asarray(x) for name, x in ends.items()})


def _by_group(pointwise: Pointwise, labels: Labels, drawn: Sample, is_sampled: bool) -> ByGroup:
    device = Device.of(pointwise.rows)
    means = {}
    ends = {}
    for name, scores in pointwise._measures().items():
        mean, variance = drawn.by_group(to_host(scores))
        means[name] = device.asarray(mean)
        if is_sampled:
            freedom = drawn.counts[:, None] - 1
            ends[name] = device.asarray(students_interval(mean, variance, freedom, name))
    return ByGroup(
        k=pointwise.k,
        labels=labels.names,
        count=device.asarray(drawn.counts),
        interval=GroupInterval(k=pointwise.k, labels=labels.names, **ends) if is_sampled else None,
        **means,
    )
