"""`rank_items`: fit a line, give it a direction, and say how sure each place is."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.typing import ArrayLike, Seed
from drstable_xp.errors import Message, Phrase
from drstable_xp.execution.settings import Execution, Resources, as_execution, reduced
from drstable_xp.runtime.arrays import Array, Device, namespace, to_host
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.spaces.domains import OF_PRESENCE, RESTRICTED
from drstable_xp.spaces.metrics import Metric, MetricLike
from drstable_xp.workflows.ranking import resampling
from drstable_xp.workflows.ranking.directions import (
    DIRECTIONS,
    given_signs,
    implied_signs,
    loadings_of,
    oriented,
)
from drstable_xp.workflows.ranking.gaps import Filling
from drstable_xp.workflows.ranking.indicators import (
    FILL,
    ORIENT,
    IndicatorTable,
    listed,
    standardized,
)
from drstable_xp.workflows.ranking.lines import Fitter, Line
from drstable_xp.workflows.ranking.places import places, turned
from drstable_xp.workflows.ranking.result import Ranking
from drstable_xp.workflows.ranking.study import Study

if TYPE_CHECKING:
    import pandas as pd

WEIGHTS = Phrase("weights", "--weights")
MISSING = ("refuse", "regression")


@on_input_device
def rank_items(
    table: ArrayLike,
    *,
    directions: Mapping[Hashable, int] | ArrayLike | None = None,
    weights: Mapping[Hashable, float] | ArrayLike | None = None,
    missing: str = "refuse",
    orient: Hashable | ArrayLike | None = None,
    reverse: bool = False,
    method: str | None = None,
    standardize: bool | None = None,
    metric: MetricLike = "euclidean",
    p: float = 2.0,
    n_neighbors: int | None = None,
    confidence: float = 0.95,
    n_resamples: int | None = None,
    rng: Seed | None = None,
    execution: Execution | None = None,
) -> Ranking:
    """Turn many indicators into one ranking, with an interval for each rank.

    The interval shows how far a rank depends on the choice of indicators: they are drawn again
    with replacement, and the line is fitted anew. It says nothing of a bias that they all share.

    Parameters
    ----------
    table : array-like of shape (items, indicators)
        Numbers. Constant indicators are left out, with a warning.
    directions : mapping or array-like of shape (indicators,), optional
        +1 where higher is better and −1 where lower is, for every indicator, in order or by name.
        No method then ranks an item below one that it equals or beats on every indicator.
    weights : mapping or array-like of shape (indicators,), optional
        For every indicator, likewise. One of weight 2 counts as two of weight 1; 0 leaves it out.
    missing : {"refuse", "regression"}, default "refuse"
        "regression" estimates each NaN from the item's other indicators, through one common
        factor. Every resample draws the estimates anew, which widens the intervals.
    orient : column name, column position or array-like of shape (items,), optional
        In place of `directions`: what rises towards rank 1. The data then set the directions.
        With neither, all the indicators must rise together, and higher is better.
    reverse : bool, default False
        Turn the direction round, for an `orient` in which less is better.
    method : {"mean", "pca", "mds", "eigenmaps", "consensus"}, optional
        The weighted mean; the first principal component; the first axis of classical MDS, which
        differs from it under another metric; the first Laplacian eigenmap, which can follow a
        curve; or the average of the ranks by the mean, PCA and eigenmaps. By default "mean" with
        `directions`, and "pca" without.
    standardize : bool, optional
        Give each indicator mean 0 and variance 1, or else the one with the widest spread decides.
        That is the default, but for the metrics of counts or presence, such as "bray".
    metric : str or callable, default "euclidean"
        The distance between items, for "mds" and "eigenmaps".
    p : float, default 2.0
        The order of the "minkowski" metric.
    n_neighbors : int, optional
        For "eigenmaps", as in `laplacian_eigenmaps`.
    confidence : float, default 0.95
        The level of each interval on its own.
    n_resamples : int, optional
        By default 1,000, or 200 for eigenmaps, the consensus and metrics that are not Euclidean.
        Fewer than 20 give no intervals.
    rng : int or numpy.random.Generator, optional
        Draws the indicators. Only the intervals depend on it. By default the seed is 0.
    execution : Execution, optional
        Memory, threads and accelerator.

    Returns
    -------
    Ranking
        Ranks, scores, intervals and loadings, and the share of the table that one line holds.

    Examples
    --------
    >>> import pandas as pd
    >>> import drstable_xp as dx
    >>> table = pd.DataFrame({"income": [31, 52, 44, 38], "crime": [9, 2, 1, 6]}, index=[*"ABCD"])
    >>> found = dx.rank_items(table, directions={"income": +1, "crime": -1}, weights=[2, 1])
    >>> found.rank, found.backwards
    (array([4, 1, 2, 3]), ('crime',))
    """
    line = Line.of(method, metric, p, n_neighbors, directions is not None)
    execution = as_execution(execution)
    validation.one_of(missing, "missing", MISSING)
    if directions is not None and (orient is not None or reverse):
        others = Message(ORIENT, " nor ", Phrase("reverse", "--reverse"))
        raise ValueError(Message(DIRECTIONS, " says which way is up, so give neither ", others))
    metric_name = Metric.parse(metric, p).name
    if missing != "refuse" and metric_name in (*OF_PRESENCE, "hamming", "packed_hamming"):
        raise ValueError(Message(FILL, f" gives fractions, which mean nothing to {metric_name}"))
    if standardize is None:
        standardize = metric_name not in RESTRICTED
    if not isinstance(confidence, numbers.Real) or not 0 < float(confidence) < 1:
        name = Phrase("confidence", "--confidence")
        raise ValueError(Message(name, f" must lie between 0 and 1, not {confidence!r}"))
    if n_resamples is None:
        n_resamples = 1000 if line.is_linear else 200
    n_resamples = validation.whole_number(n_resamples, "n_resamples", 0)
    generator = np.random.default_rng(0 if rng is None else rng)
    named = IndicatorTable.of(table)
    signs = given_signs(directions, named)
    importance = _importance(weights, named, line)
    device = Device.of(named.values)
    xp = device.xp
    n, width = named.values.shape
    count = resampling.tail_count(n_resamples, confidence)
    needed = resampling.needed_bytes(n, width, count, missing != "refuse")
    Resources.of(execution, device).demand(needed, f"a ranking of {n} items by {width} indicators")
    inner = reduced(execution, 8 * n * width)

    values = named.dense(missing != "refuse")
    kept = named.counting(values, importance)
    importance = importance[kept] / importance[kept].max()
    guide = None if orient is None else named.guide(orient, values, table)
    values = xp.take(values, device.asarray(kept), axis=1)
    gaps = _gaps(values, named.items, named.indicators[kept])
    filling = None if gaps is None else Filling(values, inner)

    def scaled(values: Array) -> Array:
        return standardized(values) if standardize else values

    values = scaled(filling.expected() if filling else values)
    fitter = Fitter(values, None if signs is None else signs[kept], line)
    score = _unless_flat(fitter.scores(line.method, importance, inner))
    if fitter.signs is None:
        is_led_by_pca = line.method in ("mean", "consensus")
        lead = fitter.scores("pca", importance, inner) if is_led_by_pca else score
        lead = oriented(lead, values, guide, named.indicators[kept]) * (-1 if reverse else 1)
        score = turned(score, lead)
        used_signs = implied_signs(lead, values)
    else:
        used_signs = fitter.signs
    correlations, shares = loadings_of(values, score)
    study = Study(
        fitter=fitter,
        weights=importance,
        gaps=gaps,
        is_standardized=standardize,
        score=score,
        items=named.items,
        indicators=named.indicators,
        kept=kept,
        execution=replace(execution, client=None),  # a result outlives its cluster
    )
    has_pca = line.method == "consensus" or (line.is_linear and line.method != "mean")
    is_mean_instead = has_pca and study.checked_pca() == "mean" and line.is_linear
    if line.is_linear:
        influence = np.abs(fitter.coefficients(line.method, importance, inner))
        influence *= np.sqrt(shares)
    else:
        influence = importance * shares if line.power else importance

    interval = None
    effective = _effective_number(influence)
    if n_resamples >= resampling.FEWEST_RESAMPLES and effective >= resampling.FEWEST_INDICATORS:
        refilled = (lambda seed: scaled(filling.drawn(seed))) if filling else None
        interval = resampling.intervals(
            study, refilled, effective, n_resamples, float(confidence), generator
        )
    elif n_resamples >= resampling.FEWEST_RESAMPLES:
        validation.warn("there are no intervals, as one indicator all but makes the score")

    def by_column(found: np.ndarray) -> Array:
        every = np.zeros(width, found.dtype)
        every[kept] = found
        return device.asarray(every)

    return Ranking(
        rank=places(score)[0],
        score=score,
        interval=interval,
        filled=None if gaps is None else xp.count_nonzero(gaps, axis=1),
        directions=by_column(used_signs),
        weights=by_column(importance / importance.sum()),
        loadings=by_column(correlations),
        explained_ratio=min(float(shares @ correlations**2), 1.0),
        method="mean" if is_mean_instead else line.method,
        confidence=float(confidence),
        n_resamples=n_resamples,
        _study=study,
    )


def _importance(weights: Any, named: IndicatorTable, line: Line) -> np.ndarray:
    if weights is None:
        return np.ones(len(named.indicators))
    if line.power is None:
        raise ValueError(Message(WEIGHTS, " needs a Euclidean, Manhattan or Minkowski metric"))
    found = named.per_indicator(weights, WEIGHTS)
    if wrong := listed(named.indicators[~np.isfinite(found) | (found < 0)]):
        raise ValueError(Message(WEIGHTS, f" must be finite and 0 or more, and is not for {wrong}"))
    if not found.any():
        raise ValueError(Message(WEIGHTS, " must be above 0 for some indicator"))
    return found


def _gaps(values: Array, items: pd.Index, indicators: pd.Index) -> Array | None:
    """The mask of the missing values, if there are any."""
    xp = namespace(values)
    gaps = xp.isnan(values)
    if empty := listed(items[to_host(xp.all(gaps, axis=1))]):
        raise ValueError(f"no indicator that counts has a value for {empty}; drop those items")
    if sparse := listed(indicators[2 * to_host(xp.count_nonzero(gaps, axis=0)) > len(items)]):
        validation.warn(f"over half of the values are estimates in {sparse}")
    return gaps if xp.any(gaps) else None


def _unless_flat(score: Array) -> Array:
    xp = namespace(score)
    if not xp.max(score) > xp.min(score):
        raise ValueError("all the items have the same score, so they cannot be ranked")
    return score


def _effective_number(sizes: np.ndarray) -> float:
    """Kish's: that of equal weights whose mean is as precise as the mean under these."""
    return float(sizes.sum() ** 2 / (sizes @ sizes))
