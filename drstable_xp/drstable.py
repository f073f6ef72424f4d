"""The R package drStable's calls, under its names and in its convention."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.typing import ArrayLike, Seed
from drstable_xp.execution.settings import Execution
from drstable_xp.quality import formulas
from drstable_xp.quality.neighbourhood.evaluation import evaluate_spaces, sizes
from drstable_xp.quality.pairing import matched_spaces
from drstable_xp.runtime.arrays import Array
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.spaces.metrics import Metric

__all__ = ["TandC"]


@on_input_device
def TandC(
    reduced: ArrayLike,
    original: ArrayLike,
    neighbours: int | Iterable[int],
    random: bool = False,
    *,
    rng: Seed | None = None,
    execution: Execution | None = None,
) -> Array:
    """Trustworthiness and continuity as the R package drStable gives them.

    Parameters
    ----------
    reduced, original : array-like
        The embedding and the data. Each is a matrix of features, or a vector of condensed distances
        as from R's `dist` or SciPy's `pdist`.
    neighbours : int or sequence of int
        Neighbourhood sizes, below N/2.
    random : bool, default False
        Score random neighbourhoods instead, and ignore the embedding.
    rng : int or numpy.random.Generator, optional
        Draws those neighbourhoods.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Returns
    -------
    array of shape (2, len(neighbours))
        Trustworthiness above, continuity below.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> dx.drstable.TandC(X[:, :2], X, [5, 20]).round(3)
    array([[0.963, 0.984],
           [0.983, 0.99 ]])
    """

    def with_metric(value: Any, name: str) -> tuple[Any, Metric]:
        condensed = validation.as_array(value, name).ndim == 1
        return value, Metric("precomputed" if condensed else "euclidean")

    arguments = {"original": original, "reduced": reduced}
    original_space, embedding_space = matched_spaces(
        {name: with_metric(x, name) for name, x in arguments.items()}
    )
    k = sizes(neighbours, "neighbours", original_space.n, "drstable")
    if random:
        generator = np.random.default_rng(rng)
        penalties = np.array([_random_penalties(original_space.n, size, generator) for size in k]).T
        return original_space.device.asarray(
            formulas.rank_score(original_space.n, k).mean(penalties, original_space.n)
        )
    (result,) = evaluate_spaces(
        original_space, [embedding_space], k, "drstable", "first", execution
    )
    return original_space.device.xp.stack([result.trustworthiness, result.continuity])


def _random_penalties(n: int, k: int, generator: np.random.Generator) -> np.ndarray:
    """Totals of rank − k over what each of two random k-subsets has and the other lacks.

    A row's ranks are a permutation of 1..n, so those of a uniform subset of the samples are
    a uniform subset of 1..n whatever the data: the ranks are drawn directly.
    """
    totals = np.zeros(2, dtype=np.int64)
    for unshared in k - generator.hypergeometric(k, n - k, k, size=n):
        ranks = 1 + generator.choice(n, size=(2, unshared), replace=False)
        totals += (ranks - k).sum(axis=1)
    return totals
