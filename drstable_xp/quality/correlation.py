"""Spearman's correlation, from ranks taken on the device."""

from __future__ import annotations

from drstable_xp.backend import Array, namespace, unsort


def unit_ranks(values: Array) -> Array:
    """A vector's mean ranks, centred and of length 1, or zeros if it is constant.

    The dot product of two of these is Spearman's correlation.
    """
    xp, n = namespace(values), values.shape[0]
    order = xp.argsort(values, stable=False)
    values = xp.take(values, order)
    ranks = xp.searchsorted(values, values) + xp.searchsorted(values, values, side="right") - n
    ranks = xp.astype(ranks, xp.float64)
    length = float(xp.sum(ranks * ranks)) ** 0.5
    return unsort(ranks[None, :] / (length or 1.0), order[None, :])[0, :]
