"""The intervals of ranks, from resampling the indicators and drawing the gaps anew."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import closing

import numpy as np

from drstable_xp.core import validation
from drstable_xp.errors import ConvergenceError, MemoryBudgetError, Message
from drstable_xp.execution.running import progress_bar
from drstable_xp.execution.settings import Resources
from drstable_xp.runtime.arrays import Array, Device
from drstable_xp.runtime.threads import in_threads
from drstable_xp.workflows.ranking.lines import WIDEST_SCATTER
from drstable_xp.workflows.ranking.places import places
from drstable_xp.workflows.ranking.study import Study

FEWEST_RESAMPLES = 20
FEWEST_INDICATORS = 1.5  # in effect; two of which one weighs four times the other are fewer
FEWEST_FOR_THREADS = 4096  # items
BYTES_PER_ITEM = 128  # that one thread needs for a resample, and for those of its that wait


def tail_count(n_resamples: int, confidence: float) -> int:
    """Which of the ordered resamples, counted from either end, is the percentile."""
    return max(int((1 - confidence) / 2 * (n_resamples + 1)), 1)


def needed_bytes(n: int, width: int, count: int, has_gaps: bool) -> int:
    """For the copies of the table, and both tails of `count` with room to sort one."""
    return n * ((80 if has_gaps else 32) * width + 24 * count + BYTES_PER_ITEM)


class _Least:
    """The `count` least values that each item has had, without holding them all."""

    def __init__(self, device: Device, n: int, count: int) -> None:
        self.xp, self.count, self.filled = device.xp, count, 0
        self.values = self.xp.empty((2 * count, n), dtype=self.xp.int32, device=device.handle)

    def add(self, values: Array) -> None:
        if self.filled == 2 * self.count:
            self._trim()
        self.values[self.filled, :] = self.xp.astype(values, self.xp.int32)
        self.filled += 1

    def greatest(self) -> Array:
        self._trim()
        return self.xp.astype(self.values[self.filled - 1, :], self.xp.int64)

    def _trim(self) -> None:
        ordered = self.xp.sort(self.values[: self.filled, :], axis=0, stable=False)
        self.filled = min(self.count, self.filled)
        self.values[: self.filled, :] = ordered[: self.filled, :]


class _Pooled:
    """An interval from the error of all items together, on the scale of normal scores.

    A few indicators say little of one item's error: two lie on one side of the truth half the time.
    """

    def __init__(self, first: Array, last: Array) -> None:
        from scipy.special import ndtri

        self.device = Device.of(first)
        self.first = first
        self.last = last
        n = first.shape[0]
        self.normal = ndtri(np.arange(1, 2 * n + 2) / (2 * n + 2))  # of the ranks ½, 1, 1½...
        self.table = self.device.asarray(self.normal)
        self.own = self._unit_scores(first, last)

    def correlation(self, first: Array, last: Array) -> float:
        """Of another ranking with this one."""
        return float(self.device.xp.sum(self.own * self._unit_scores(first, last)))

    def ends(self, correlation: float, indicators: float, confidence: float) -> tuple[Array, Array]:
        """From the resamples' mean correlation, and the effective number of indicators."""
        from scipy.special import ndtr, stdtrit

        xp = self.device.xp
        n = self.first.shape[0]
        added_variance = max(1 / max(correlation, 0.1) ** 2 - 1, 0)
        error_share = min(added_variance * indicators / (indicators - 1), 1)
        error = math.sqrt(2 - 2 * math.sqrt(1 - error_share))  # of a normal score, from the true
        margin = error * stdtrit((n - 1) * (indicators - 1), (1 + confidence) / 2)

        def moved(ranks: Array, step: float) -> Array:
            targets = np.rint((n + 1) * ndtr(self.normal[1::2] + step)).clip(1, n)
            return xp.take(self.device.asarray(targets.astype(np.int64)), ranks - 1)

        return moved(self.first, -margin), moved(self.last, margin)

    def _unit_scores(self, first: Array, last: Array) -> Array:
        xp = self.device.xp
        scores = xp.take(self.table, first + last - 1)
        scores -= xp.mean(scores)
        return scores / xp.sqrt(xp.sum(scores * scores) + 1e-300)


def intervals(
    study: Study,
    refilled: Callable[[int], Array] | None,
    indicators: float,
    n_resamples: int,
    confidence: float,
    generator: np.random.Generator,
) -> Array | None:
    """The wider, at each end, of an item's own percentiles and the pooled interval.

    `refilled` gives the table with other values in its gaps, from a seed.
    """
    device = Device.of(study.score)
    xp = device.xp
    n, width = study.fitter.values.shape
    count = tail_count(n_resamples, confidence)
    resources = Resources.of(study.execution, device)
    spare = max(resources.memory - needed_bytes(n, width, count, bool(refilled)), 0)
    inner = Resources(spare + 8 * n * width, resources.threads, resources.accelerator)
    execution = inner.as_execution()
    threads = 1
    if study.fitter.line.is_linear and width <= WIDEST_SCATTER and n >= FEWEST_FOR_THREADS:
        threads = min(resources.threads, 1 + spare // needed_bytes(n, width, 0, bool(refilled)))
    pooled = _Pooled(*places(study.score))

    def resampled(draw: tuple[np.ndarray, int]) -> tuple[Array, Array, float] | Exception:
        columns, seed = draw
        try:
            counts = np.bincount(columns, minlength=width)
            values = refilled(seed) if refilled else None
            first, last = places(study.rescored(execution, factors=counts, values=values))
        except MemoryBudgetError:
            raise
        except (ValueError, ConvergenceError) as error:
            return error.with_traceback(None)
        return first, last, pooled.correlation(first, last)

    seeds = generator.integers(2**63, size=n_resamples).tolist()
    draws = ((generator.integers(width, size=width), seed) for seed in seeds)
    low = _Least(device, n, count)
    high = _Least(device, n, count)
    correlations = []
    with (
        progress_bar(study.execution, "rank_items", n_resamples, "resamples") as bar,
        validation.screening(lambda _: False),
        closing(in_threads(resampled, draws, threads, threads > 1)) as outcomes,
    ):
        failures = []
        for outcome in outcomes:
            if isinstance(outcome, Exception):  # any item might have stood anywhere
                failures.append(outcome)
                if len(failures) == count:
                    break
                outcome = device.full(n, 1), device.full(n, n), 0.0
            low.add(outcome[0])
            high.add(-outcome[1])
            correlations.append(outcome[2])
            bar.update()
    if len(failures) == count:
        said = "there are no intervals, as too many resamples of the indicators cannot be ranked: "
        validation.warn(Message(said, Message.of(failures[0])))
        return None
    best, worst = pooled.ends(float(np.mean(correlations)), indicators, confidence)
    return xp.stack([xp.minimum(low.greatest(), best), xp.maximum(-high.greatest(), worst)])
