"""The penalties' job with labels, which also needs the original's own neighbours."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from drstable_xp.backend import Array
from drstable_xp.quality.penalties import PenaltyJob, _Crossed
from drstable_xp.search.searcher import Found, Searcher

Crossing = tuple[Array, list[_Crossed]]


@dataclass(frozen=True)
class LabelJob(PenaltyJob):
    """Its tally has one more embedding at the end: the original itself, whose hits are a baseline.

    With `class_aware`, a false neighbour with a row's label costs nothing, nor does a missing one
    with another. Only the `false` and `missing` sums and the hits then mean anything.
    """

    class_aware: bool = False

    def _by_searching(self, searchers: list[Searcher], rows: Array, k: Array) -> Crossing:
        return self._labelled(super()._by_searching, searchers, rows, k)

    def _by_sorting(self, searchers: list[Searcher], rows: Array, k: Array) -> Crossing:
        return self._labelled(super()._by_sorting, searchers, rows, k)

    def _labelled(
        self, cross: Callable[..., Crossing], searchers: list[Searcher], rows: Array, k: Array
    ) -> Crossing:
        xp, top, original = self.place.xp, max(self.k), _Remembering(searchers[0])
        tied, each = cross([original, *searchers[1:]], rows, k)
        true = original.nearest[:, :top]
        ranks = xp.broadcast_to(self.place.arange(1, top + 1), true.shape)
        if self.class_aware:
            own = self.labels[rows][:, None]
            each = [
                replace(
                    x,
                    rho=xp.where(self.labels[x.nearest] == own, ranks, x.rho),
                    r=xp.where(self.labels[true] == own, x.r, ranks),
                )
                for x in each
            ]
        return tied, [*each, _Crossed(true, tied, ranks, None)]


class _Remembering:
    """A searcher for one block, which keeps the neighbours that it finds."""

    def __init__(self, searcher: Searcher) -> None:
        self.searcher = searcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self.searcher, name)

    def search(self, rows: Array, k: int, targets: Array) -> Found:
        found = self.searcher.search(rows, k, targets)
        self.nearest = found.nearest
        return found

    def order(self, rows: Array) -> Array:
        order = self.searcher.order(rows)
        self.nearest = order[:, 1:]
        return order
