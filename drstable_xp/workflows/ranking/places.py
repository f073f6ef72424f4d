"""Ranks from scores."""

from __future__ import annotations

from drstable_xp.runtime.arrays import Array, Device, namespace, unsort

# Scores differ only by rounding within these shares of their range, or of the largest of them.
OF_RANGE = 2.0**-41
OF_LARGEST = 2.0**-50


def places(scores: Array) -> tuple[Array, Array]:
    """The first and the last place that each item shares with its ties; 1 is the highest score."""
    device = Device.of(scores)
    n = scores.shape[0]
    xp = device.xp
    order = device.xp.argsort(-scores, stable=False)
    ordered = xp.take(scores, order)
    largest = xp.maximum(ordered[0], -ordered[-1])
    rounding = xp.maximum(OF_RANGE * ordered[0] - OF_RANGE * ordered[-1], OF_LARGEST * largest)
    steps = ordered[:-1] - ordered[1:] > rounding
    if xp.all(steps):
        first = unsort(device.arange(1, n + 1)[None, :], order[None, :])[0, :]
        return first, first
    runs = xp.cumulative_sum(xp.astype(steps, xp.int64), include_initial=True)
    ends = xp.stack([xp.searchsorted(runs, runs) + 1, xp.searchsorted(runs, runs, side="right")])
    ends = unsort(ends, xp.stack([order, order]))
    return ends[0, :], ends[1, :]


def wins(scores: Array) -> Array:
    """How many more items each one stands above than below."""
    xp = namespace(scores)
    first, last = places(scores)
    return xp.astype(scores.shape[0] + 1 - first - last, xp.float64)


def turned(scores: Array, towards: Array) -> Array:
    """The scores or their negatives, whichever rises with `towards`."""
    xp = namespace(scores)
    towards = towards / (float(xp.max(xp.abs(towards))) or 1.0)
    agreement = xp.mean((scores - scores[0]) * (towards - xp.mean(towards)))
    return scores if agreement >= 0 else -scores
