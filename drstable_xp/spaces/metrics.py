"""Metric names, and the reference distance of each metric.

A reference distance uses only operations that IEEE 754 rounds correctly, in a fixed
order, so it has the same bits on every backend. Ranks are defined by it.
"""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from drstable_xp.backend import Array, Place, namespace, ordered_sum, spans, sqrt, transposed
from drstable_xp.errors import Message, Phrase

MetricLike: TypeAlias = str | Callable[[Array, Array], float]

EUCLIDEAN = ("euclidean", "sqeuclidean", "cosine", "correlation")
ANGULAR = ("cosine", "correlation")
RESCALED = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski")
PORTABLE = {*EUCLIDEAN, *RESCALED, "canberra", "braycurtis", "hamming", "jaccard", "precomputed"}
BOOLEAN = ("dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
SCIPY_ONLY = {*BOOLEAN, "jensenshannon", "mahalanobis", "seuclidean"}
ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "maximum": "chebyshev",
    "chebychev": "chebyshev",
    "binary": "jaccard",
    "matching": "hamming",
}


class Ruler(Protocol):
    """Takes reference distances between float64 rows: a `Metric`, or a fused twin of one."""

    def between(self, a: Array, b: Array) -> Array: ...

    def paired(self, a: Array, b: Array) -> Array: ...


@dataclass(frozen=True)
class Metric:
    """A metric under its canonical name; a callable is named "callable"."""

    name: str
    p: float = 2.0
    function: Callable[[Array, Array], float] | None = None

    @classmethod
    def parse(cls, metric: MetricLike, p: float = 2.0) -> Metric:
        if callable(metric):
            return cls("callable", function=metric)
        name = str(metric).lower()
        name = ALIASES.get(name, name)
        if name not in PORTABLE | SCIPY_ONLY:
            known = ", ".join(sorted({*PORTABLE, *SCIPY_ONLY, *ALIASES}))
            choose = Phrase("give a callable or one of", "choose from")
            raise ValueError(Message(f"unknown metric {metric!r}; ", choose, f" {known}"))
        if name != "minkowski":
            return cls(name)
        if not isinstance(p, numbers.Real) or not p > 0:
            raise ValueError(f"p must be a positive number for the Minkowski metric, not {p!r}")
        special = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}
        return cls(special.get(float(p), name), float(p))

    def between(self, a: Array, b: Array) -> Array:
        """Reference distances from every row of a to every row of b."""
        place = Place.of(a)
        left, right = transposed(a)[:, :, None], transposed(b)[:, None, :]
        # Taking the terms of several features at once leaves little more than a sum for each.
        at_once = max(2**16 // max(a.shape[0] * b.shape[0], 1), 4 if place.is_gpu else 1)
        groups = list(spans(a.shape[1], at_once))

        def fold(term: Term, largest: bool) -> Array:
            combine, total = place.xp.maximum if largest else operator.iadd, None
            for group in groups:
                terms = term(left[group, ...], right[group, ...])
                for column in range(terms.shape[0]):
                    part = terms[column, ...]
                    total = part if total is None else combine(total, part)
            return total

        return self._distance(fold, place.xp, a.shape[1])

    def paired(self, a: Array, b: Array) -> Array:
        """Reference distances from each row of a to the same row of b."""
        xp = namespace(a)

        def fold(term: Term, largest: bool) -> Array:
            return xp.max(term(a, b), axis=1) if largest else ordered_sum(term(a, b))

        return self._distance(fold, xp, a.shape[1])

    def _distance(self, fold: Callable[[Term, bool], Array], xp: Any, width: int) -> Array:
        """The formulas. Cosine and correlation are Euclidean on rows already made unit."""

        def total(term: Term) -> Array:
            return fold(term, False)

        def count(test: Term) -> Array:
            return total(lambda a, b: xp.astype(test(a, b), xp.float64))

        def ratio(top: Array, bottom: Array) -> Array:
            return top / xp.where(bottom == 0, 1.0, bottom)

        def gap(a: Array, b: Array) -> Array:
            return xp.abs(a - b)

        match self.name:
            case "sqeuclidean":
                return total(_squared_gap)
            case "manhattan":
                return total(gap)
            case "chebyshev":
                return fold(gap, True)
            case "minkowski":  # the root is taken only for display: backends round it apart
                return total(lambda a, b: _power(gap(a, b), self.p, xp))
            case "canberra":
                return total(lambda a, b: ratio(gap(a, b), xp.abs(a) + xp.abs(b)))
            case "braycurtis":
                top, bottom = total(gap), total(lambda a, b: xp.abs(a + b))
                return xp.where((bottom == 0) & (top > 0), 1e300, ratio(top, bottom))  # a = −b
            case "hamming":
                unequal = count(operator.ne)
                return unequal / xp.full_like(unequal, width)
            case "jaccard":
                unequal = count(lambda a, b: (a != 0) != (b != 0))
                return ratio(unequal, count(lambda a, b: (a != 0) | (b != 0)))
            case _:
                return sqrt(total(_squared_gap))


Term: TypeAlias = Callable[[Array, Array], Array]


def _squared_gap(a: Array, b: Array) -> Array:
    gap = a - b
    gap *= gap
    return gap


def _power(x: Array, p: float, xp: Any) -> Array:
    """x**p from the binary digits of p, by products and square roots; `pow` is not portable."""
    fraction, whole = math.modf(p)
    result = xp.ones_like(x)
    for digit in f"{int(whole):b}":
        result = result * result * x if digit == "1" else result * result
    factor = x
    while fraction:
        fraction, digit_set = math.modf(2 * fraction)
        factor = sqrt(factor)
        result = result * factor if digit_set else result
    return result
