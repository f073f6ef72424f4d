"""Try a method's settings over several seeds, and find the best and those that tie with it."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.typing import ArrayLike, Method, Seed
from drstable_xp.embeddings.embed import resolve
from drstable_xp.errors import Argument, Message
from drstable_xp.execution.running import progress_bar
from drstable_xp.execution.settings import Execution, Resources, as_execution, reduced
from drstable_xp.quality.labels import Labels
from drstable_xp.quality.measures import (
    checked_measure,
)
from drstable_xp.quality.pairing import chosen_metric, matched_spaces
from drstable_xp.quality.scorer import Scorer
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.search.ties import checked_rule
from drstable_xp.spaces.metrics import MetricLike
from drstable_xp.workflows.tuning import fitting
from drstable_xp.workflows.tuning.grid import Settings, described, expanded
from drstable_xp.workflows.tuning.result import BESIDE, Tuning
from drstable_xp.workflows.tuning.trials import Trials

MOST_ROWS_IN_FULL = 5000
SAMPLED_ROWS = 2000
NEIGHBOURS = 15
SCORE_BYTES = 256  # for each embedding and query row


@on_input_device
def tune(
    X: ArrayLike,
    method: Method,
    grid: Mapping[str, object] | Sequence[Mapping[str, object]],
    *,
    n_seeds: int = 3,
    rank_by: str = "auc",
    target: float | None = None,
    k: int | None = None,
    metric: MetricLike | None = None,
    embedding_metric: MetricLike | None = None,
    p: float | None = None,
    labels: ArrayLike | None = None,
    sample: int | Literal["auto"] | None = "auto",
    rng: Seed | None = None,
    ties: str = "fair",
    execution: Execution | None = None,
    **params: object,
) -> Tuning:
    """Embed X at every setting of a grid, and find the best and those that tie with it.

    A setting ties unless Welch's one-sided test, over the seeds and any sampled rows, puts it
    behind the best. The tests share a 5% risk of ruling out the setting that is truly best. A
    setting that fails is named in a warning, and the others are used.

    Parameters
    ----------
    X : array-like of shape (N, features)
        The data, or its square or condensed distances with metric="precomputed".
    method : str, callable or estimator
        As for `embed`. A function is given the seed if it takes `rng` or `random_state`.
    grid : mapping of names to lists, or a list of such mappings
        The values to try of each argument of the method, in every combination.
    n_seeds : int, default 3
        Fits for each setting. A method that is known to be deterministic is fitted once, and any
        other no further if its first two embeddings are equal.
    rank_by : str, default "auc"
        Any measure that `compare` takes. The lowest stress is the best.
    target : float, optional
        A score that is good enough. The best setting then has the fewest dimensions that reach it.
    k : int, optional
        The neighbourhood size of the measures that have one: 15, or less for under 32 samples.
    metric : str or callable, optional
        The distance in the data, by default the method's own. Every setting is scored by it. A
        method that takes a metric is given it, unless the grid varies that.
    embedding_metric : str or callable, optional
        The distance in the embeddings, with the default of `evaluate`; but "euclidean" for a
        method that is given by name.
    p : float, optional
        The order of the "minkowski" metric, likewise.
    labels : array-like of shape (N,), optional
        A group for each sample, for the measures that need one.
    sample : int, "auto" or None, default "auto"
        Score this many random rows, each ranked against all N; None for every row. "auto" takes
        2,000 when there are over 5,000. The method always embeds every row.
    rng : int or numpy.random.Generator, optional
        Draws the seeds and the sampled rows. None is seed 0.
    ties : {"fair", "first"}, default "fair"
        How equal distances are ordered: so that no row order is favoured, or by the lower row
        index, as in R and ZADU.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.
    **params : object
        Passed to the method at every setting.

    Returns
    -------
    Tuning
        Each setting's score and spread, the best and its embedding, and those that tie with it.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> found = dx.tune(X, "isomap", {"n_neighbors": [5, 10, 30]})
    >>> found.best, found.embedding.shape
    ({'n_neighbors': 30}, (100, 2))
    """
    embedder = resolve(method)
    settings = expanded(grid, params)
    execution = as_execution(execution)
    n_seeds = validation.whole_number(n_seeds, "n_seeds", 1)
    checked_measure(rank_by, "rank_by", labels is not None)
    is_number = isinstance(target, numbers.Real) and not isinstance(target, bool)
    if target is not None and not (is_number and math.isfinite(target)):
        raise ValueError(Message(Argument("target"), f" must be a score, not {target!r}"))
    arguments = {"X": (X, fitting.scoring_metric(method, params, metric, p))}
    (space,) = matched_spaces(arguments)
    n = space.n
    generator = np.random.default_rng(0 if rng is None else rng)
    k = min(NEIGHBOURS, (n - 1) // 2) if k is None else k
    k = validation.whole_number(k, "k", 1, n - 2, f" for {n} samples")
    if sample == "auto":
        sample = SAMPLED_ROWS if n > MOST_ROWS_IN_FULL else None
    groups = Labels.if_given(labels, arguments, n)
    scorer = Scorer.of(space, groups, sample, generator.integers(2**63), checked_rule(ties))
    seeds = generator.integers(2**31, size=n_seeds).tolist()

    fixed = fitting.metric_for_method(method, metric, p) | params
    plans = [
        (fixed | x, seeds[:1] if fitting.is_deterministic(method, x) else seeds) for x in settings
    ]
    rows = n if scorer.drawn is None else scorer.drawn.rows.size
    sizes = [
        len(own) * (8 * n * fitting.expected_width(method, x) + SCORE_BYTES * rows)
        for x, own in plans
    ]
    if embedding_metric is None and isinstance(method, str):  # it draws a map, at any width
        embedding_metric = "euclidean"
    trials = Trials(
        scorer,
        rank_by,
        k,
        target,
        chosen_metric(embedding_metric, 2.0 if p is None else p, for_ranks=True),
    )
    room = Resources.of(execution, space.device).memory // 4
    with progress_bar(execution, "tune", sum(len(own) for _, own in plans), "fits") as bar:
        for batch in fitting.batches(sizes, room):
            rest = reduced(execution, min(sum(sizes[at] for at in batch), room))
            job = fitting.FitJob(X, embedder, [plans[at] for at in batch])
            trials.add(dict(zip(batch, job.outcomes(rest, bar.update), strict=True)), rest)
    may_vary = [n_seeds == 1 and not fitting.is_deterministic(method, x) for x in settings]
    return _result(trials, settings, seeds, may_vary, rows)


def _result(
    trials: Trials, settings: list[Settings], seeds: list[int], may_vary: list[bool], rows: int
) -> Tuning:
    """`may_vary` marks the settings whose one fit says nothing of their spread."""
    failed = _failures(trials, settings)
    order = trials.order()
    space = trials.scorer.original
    if trials.target is not None and not trials.reaches(order[0]):
        validation.warn(
            f"no setting reaches the target of {trials.target:g}; the best {trials.measure} is "
            f"{trials.done[order[0]].scored.mean:.4g}"
        )
    scores = np.full((len(settings), len(seeds)), np.nan)
    columns = np.full((2 + len(BESIDE), len(settings)), np.nan)
    for at, trial in trials.done.items():
        values = trial.scored.values
        spread = values.std(ddof=1) if values.size > 1 else np.nan if may_vary[at] else 0.0
        scores[at, : values.size], columns[:, at] = values, [values.mean(), spread, *trial.beside]
    assert trials.leader is not None
    return Tuning(
        result=trials.leader[0],
        seed=seeds[trials.leader[1]],
        settings=tuple(settings),
        failed=failed,
        rank_by=trials.measure,
        scores=space.device.asarray(scores),
        **dict(zip(("score", "spread", *BESIDE), map(space.device.asarray, columns), strict=True)),
        k=trials.k,
        target=trials.target,
        n_samples=space.n,
        judged_rows=rows,
        metric=space.metric.label,
        embedding_metric=trials.done[order[0]].embedding_metric,
        _order=tuple(order),
        _tied=tuple(trials.tied()),
        _widths={at: trial.width for at, trial in trials.done.items()},
    )


def _failures(trials: Trials, settings: list[Settings]) -> dict[int, str]:
    errors = dict(sorted(trials.errors.items()))
    if not trials.done:
        errors[0].add_note(f"with {described(settings[0])}; every setting failed")
        raise errors[0]
    failed = {at: Message(f"{type(x).__name__}: ", Message.of(x)) for at, x in errors.items()}
    for at, why in failed.items():
        validation.warn(Message(f"{described(settings[at])} failed and is left out (", why, ")"))
    return {at: str(why) for at, why in failed.items()}
