"""Mend any score, so that no item stands below one that it equals or beats on every indicator."""

from __future__ import annotations

from drstable_xp.execution.running import progress_bar
from drstable_xp.execution.settings import Execution
from drstable_xp.runtime.arrays import Array, Device, namespace, spans, unsort

BLOCK_ROWS = 256
TIE_BREAK = 2.0**-20  # the share of the mended score that comes from the mean


def monotone(score: Array, merits: Array, mean: Array, execution: Execution) -> Array:
    """Halfway between the best score that each item dominates and the worst that dominates it.

    An item dominates itself, so one that is in no conflict keeps its score. Higher is better in
    every column of `merits`, and `mean` rises with each. It parts the items that come out equal.
    """
    xp = namespace(score)
    floor = _best_dominated(score, merits, mean, execution)
    ceiling = -_best_dominated(-score, -merits, -mean, execution)
    mean = mean - xp.mean(mean)
    mean = mean / (float(xp.max(xp.abs(mean))) or 1.0)
    return floor / 2 + ceiling / 2 + TIE_BREAK * xp.max(xp.abs(score)) * mean


def _best_dominated(score: Array, merits: Array, mean: Array, execution: Execution) -> Array:
    """Only an item with a higher score and no higher a mean can matter, and those are few."""
    device = Device.of(score)
    xp = device.xp
    n, width = merits.shape
    order = xp.argsort(-score, stable=False)
    score = xp.take(score, order)
    mean = xp.take(mean, order)
    parts = []
    with progress_bar(execution, "dominance", n) as bar:
        for rows in spans(n, BLOCK_ROWS):
            own = xp.take(merits, order[rows], axis=0)
            best = score[rows]
            (rivals,) = xp.nonzero(mean[: rows.stop] <= xp.max(mean[rows]))
            for part in spans(rivals.shape[0], device.chunk // BLOCK_ROWS):
                others = xp.take(merits, xp.take(order, rivals[part]), axis=0)
                dominates = own[:, :1] >= others[:, 0]
                for j in range(1, width):
                    dominates &= own[:, j : j + 1] >= others[:, j]
                scores = xp.where(dominates, xp.take(score, rivals[part]), best[:, None])
                best = xp.maximum(best, xp.max(scores, axis=1))
            parts.append(best)
            bar.update(rows.stop - rows.start)
    return unsort(xp.concat(parts)[None, :], order[None, :])[0, :]
