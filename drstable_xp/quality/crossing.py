"""Each space's neighbours, ranked in the other: what every measure at fixed k starts from."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from drstable_xp.accelerators.choice import Task
from drstable_xp.backend import Array
from drstable_xp.execution.planning import Plan, plan_search
from drstable_xp.execution.searching import SearchJob
from drstable_xp.execution.settings import Resources
from drstable_xp.search.searcher import Searcher
from drstable_xp.spaces.base import Space

# With fewer samples than this for each neighbour, a CPU sorts whole rows quicker than it searches.
SAMPLES_PER_K = 80
SHORT_LIST = 24
ROW_BYTES = 4096  # for each sample, that sorting a few rows at a time needs


@dataclass(frozen=True)
class Crossed:
    """An embedding's neighbours, their ranks ρ in the original, and its ranks r of the true."""

    nearest: Array
    tied: Array
    rho: Array
    r: Array


@dataclass(frozen=True)
class Crossing:
    """The original's neighbours and its ties at each k; then each embedding."""

    nearest: Array
    tied: Array
    embeddings: list[Crossed]


@dataclass(frozen=True)
class CrossingJob(SearchJob):
    """With `one_way`, only the embeddings' neighbours are ranked, which trustworthiness needs."""

    original: Space
    embeddings: tuple[Space, ...]
    k: tuple[int, ...]
    one_way: bool = field(default=False, kw_only=True)

    @property
    def spaces(self) -> tuple[Space, ...]:
        return self.original, *self.embeddings

    @property
    def listed(self) -> list[int]:
        count, size = len(self.embeddings), max(self.k) + 1
        return [(count + 1) * size, *[size] * count]

    def sorts(self, resources: Resources) -> bool:
        n = self.original.n
        is_long = max(self.k) > max(n // SAMPLES_PER_K, SHORT_LIST)
        return is_long and not self.place.is_gpu and ROW_BYTES * n < resources.memory

    def crosser(self, resources: Resources) -> tuple[Plan, Callable[[Array], Crossing]]:
        """The plan, and what a subclass's `bind` calls on the rows of each block."""
        n, k, spaces = self.original.n, self.place.asarray(self.k), self.spaces
        if self.sorts(resources):
            most = max(4 * self.place.chunk // n, 8)
            plan, searchers = plan_search(
                spaces, [n] * len(spaces), self.n_rows, resources, most, task=Task.ORDER
            )
            return plan, lambda rows: self._by_sorting(searchers, rows, k)
        plan, searchers = plan_search(
            spaces, self.listed, self.n_rows, resources, schedules=self.schedules
        )
        return plan, lambda rows: self._by_searching(searchers, rows, k)

    def _by_searching(self, searchers: list[Searcher], rows: Array, k: Array) -> Crossing:
        """The original is the costly side: one pass over it serves every embedding."""
        xp, top, (original, *embeddings) = self.place.xp, max(self.k), searchers
        shown = [embedding.search(rows, top + 1) for embedding in embeddings]
        targets = xp.concat([found.nearest[:, :top] for found in shown], axis=1)
        true, each = original.search(rows, top + 1, targets), []
        for e, (embedding, found) in enumerate(zip(embeddings, shown, strict=True)):
            rho = true.ranks[:, e * top : (e + 1) * top]
            r = None if self.one_way else embedding.search(rows, 0, true.nearest[:, :top]).ranks
            each.append(Crossed(found.nearest[:, :top], xp.take(found.tied, k - 1, axis=1), rho, r))
        return Crossing(true.nearest[:, :top], xp.take(true.tied, k - 1, axis=1), each)

    def _by_sorting(self, searchers: list[Searcher], rows: Array, k: Array) -> Crossing:
        xp, top, (original, *embeddings) = self.place.xp, max(self.k), searchers

        def tied(searcher: Searcher, order: Array) -> Array:
            edges, room = xp.take(order, xp.concat([k, k + 1]), axis=1), math.prod(order.shape)
            distances = searcher.filter.space.listed(rows, edges, room)
            return distances[:, : len(self.k)] == distances[:, len(self.k) :]

        true, each = original.order(rows), []
        for embedding in embeddings:
            shown = embedding.order(rows)
            nearest = shown[:, 1 : top + 1] + 0  # a copy, which lets the whole order go
            r = None if self.one_way else embedding.ranks_in(shown, true[:, 1 : top + 1])
            rho = original.ranks_in(true, nearest)
            each.append(Crossed(nearest, tied(embedding, shown), rho, r))
        return Crossing(true[:, 1 : top + 1], tied(original, true), each)
