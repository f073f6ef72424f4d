"""Each space's neighbours, ranked in the other: what every measure at fixed k starts from.

Below, R is the number of rows in a block, K that of the sizes, and `top` the largest size.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from drstable_xp.execution import dispatch
from drstable_xp.execution.jobs import Accumulator, Job, combine, in_order
from drstable_xp.execution.planning import Plan
from drstable_xp.execution.running import run
from drstable_xp.execution.searching import SearchJob, run_search
from drstable_xp.execution.settings import Execution, Resources, unnamed
from drstable_xp.runtime.arrays import Array, Device, namespace, unsort
from drstable_xp.runtime.interchange import moved
from drstable_xp.search.protocol import Found, Order, Searcher, Sorter
from drstable_xp.search.rows import along_rows, count_below, levels
from drstable_xp.search.sorting import true_order
from drstable_xp.spaces.base import Space

WIDE = 64  # features, from which a pass over an embedding costs much more than a longer list
SPARE_IF_WIDE = 4  # beyond twice the list
LONGER = 8  # times, each time that a list is too short for its last tie
MOSTLY = 0.6  # the share of the rows from which all are searched, as that may take each pair once


@dataclass(frozen=True)
class EmbeddingRanks:
    """One embedding against the original. Each field has the shape (R, top), but two.

    embedded, rho: its neighbours, and their ranks in the original.
    true, r: the original's neighbours, and their ranks in the embedding. None if `one_way`.
    tied: (R, K), whether its k-th neighbour is as far as the next.
    first_r: (R, 1), the rank in it of the original's own nearest, with `ranks_first`.
    """

    embedded: Array
    rho: Array
    tied: Array
    true: Array = None
    r: Array = None
    first_r: Array = None


@dataclass(frozen=True)
class CrossRanks:
    """nearest, tied: the original's own, whose ties follow no embedding.

    has_long_tie: (R,), the rows whose true neighbours end in a tie that was too long to list.
    """

    nearest: Array
    tied: Array
    embeddings: list[EmbeddingRanks]
    has_long_tie: Array


@dataclass(frozen=True, kw_only=True)
class CrossRankAccumulator(Accumulator):
    has_long_tie: Array


T = TypeVar("T", bound=CrossRankAccumulator)


@dataclass(frozen=True)
class CrossRankJob(SearchJob):
    """The base of jobs that reduce a `CrossRanks`. `run_cross_ranks` runs one.

    one_way: only the embeddings' neighbours are ranked, which is all that trustworthiness needs.
    spare: how many of the original's neighbours to list beyond the last, to see where its tie ends.
    ranks_first: the original's nearest, chosen blindly among ties, is ranked in each embedding too.
    why_sorted: if it is given, whole rows are sorted in place of a search.
    """

    original: Space
    embeddings: tuple[Space, ...]
    k: tuple[int, ...]
    one_way: bool = field(default=False, kw_only=True)
    spare: int = field(default=1, kw_only=True)
    ranks_first: bool = field(default=False, kw_only=True)
    why_sorted: str | None = field(default=None, kw_only=True)

    @property
    def spaces(self) -> tuple[Space, ...]:
        return self.original, *self.embeddings

    @property
    def top(self) -> int:
        return max(self.k)

    @property
    def n_true(self) -> int:
        return 0 if self.one_way else min(self.top + self.spare, self.original.n_others)

    @property
    def listed(self) -> list[int]:
        targets = len(self.embeddings) * self.top
        return [self.n_true + targets, *map(self._n_near, self.embeddings)]

    def _n_near(self, embedding: Space) -> int:
        """A wide one lists more, which may hold the true neighbours and so spare a second pass."""
        is_wide = embedding.width >= WIDE and not self.one_way
        return min(2 * self.top + SPARE_IF_WIDE if is_wide else self.top + 1, embedding.n_others)

    def cross_ranker(self, resources: Resources) -> tuple[Plan, Callable[[Array], CrossRanks]]:
        """The plan, and what a subclass's `bind` calls on the rows of each block."""
        if self.why_sorted:
            plan, sorters = dispatch.sorters(
                self.spaces, self.n_rows, resources, self.ties, self.why_sorted
            )
            return plan, lambda rows: self._by_sorting(sorters, rows)
        plan, searchers = dispatch.searchers(
            self.spaces, self.listed, self.n_rows, resources, self.ties, self.indexes
        )
        return plan, lambda rows: self._by_searching(searchers, rows)

    def _by_searching(self, searchers: list[Searcher], rows: Array) -> CrossRanks:
        """The original is the costly side: one pass over it serves every embedding."""
        xp, top, is_fair = self.device.xp, self.top, self.ties == "fair"
        original, *embeddings = searchers
        near = [x.search(rows, count) for x, count in zip(embeddings, self.listed[1:], strict=True)]
        targets = xp.concat([found.nearest[:, :top] for found in near], axis=1)
        true = original.search(rows, self.n_true, targets, strict=is_fair)

        each, has_long_tie = [], rows < 0
        for number, (embedding, found) in enumerate(zip(embeddings, near, strict=True)):
            embedded = found.nearest[:, :top]
            ranks = true.ranks[:, number * top : (number + 1) * top]
            rho = _in_turn(ranks) if is_fair else ranks
            ranked = EmbeddingRanks(embedded, rho, self._at_each_k(found.tied))
            if not self.one_way:
                neighbours = true.nearest[:, :top]
                if is_fair and xp.any(true.tied[:, :top]):
                    neighbours, is_open = self._following(true, embedding, rows, embedded, ranks)
                    has_long_tie |= is_open
                r, first_r = self._ranks_with_first(embedding, rows, neighbours, true, found)
                ranked = replace(ranked, true=neighbours, r=r, first_r=first_r)
            each.append(ranked)
        if self.one_way:
            return CrossRanks(None, None, each, has_long_tie)
        return CrossRanks(true.nearest[:, :top], self._at_each_k(true.tied), each, has_long_tie)

    def _ranks_with_first(
        self, embedding: Searcher, rows: Array, neighbours: Array, true: Found, near: Found
    ) -> tuple[Array, Array]:
        xp, first = self.device.xp, true.nearest[:, :1]
        if not self.ranks_first or xp.all(first == neighbours[:, :1]):
            r = _ranks(embedding, rows, neighbours, near.nearest)
            return r, r[:, :1] if self.ranks_first else None
        r = _ranks(embedding, rows, xp.concat([neighbours, first], axis=1), near.nearest)
        return r[:, :-1], r[:, -1:]

    def _at_each_k(self, tied: Array) -> Array:
        return self.device.xp.take(tied, self.device.asarray(self.k) - 1, axis=1)

    def _following(
        self, true: Found, embedding: Searcher, rows: Array, embedded: Array, embedded_ranks: Array
    ) -> tuple[Array, Array]:
        """The true neighbours with their ties in the embedding's order, and the unsettled rows.

        The last tie may run beyond the list. Its first members are then known only if they are
        `embedded`, since those come before all others in the embedding. Ranks here are strict ones.
        """
        xp, top, n = self.device.xp, self.top, self.original.n
        level = levels(true.tied)
        ranks = 1 + count_below(level, level)
        last_rank = ranks[:, top - 1 : top]
        ends_in_list = (ranks[:, -1:] > last_rank) | (self.n_true == self.original.n_others)
        n_embedded = xp.count_nonzero(embedded_ranks == last_rank, axis=1, keepdims=True)
        is_settled = ends_in_list | (last_rank + n_embedded > top)

        as_embedded, _ = embedding.ordered(rows, true.nearest)
        listed, ranks = along_rows(true.nearest, as_embedded), along_rows(ranks, as_embedded)
        ranks = xp.where(_places_in(embedded, listed) >= 0, n, ranks)  # so that none stands twice
        ranks = xp.concat([embedded_ranks, ranks], axis=1)
        best = _stable_order(ranks)[:, :top]
        return along_rows(xp.concat([embedded, listed], axis=1), best), ~is_settled[:, 0]

    def _by_sorting(self, sorters: list[Sorter], rows: Array) -> CrossRanks:
        neighbours = slice(1, self.top + 1)
        original, *embeddings = sorters
        true = original.order(rows)
        each = []
        for embedding in embeddings:
            order = embedding.order(rows)
            in_original = true_order(original, true, order.samples, self.ties)
            embedded = order.samples[:, neighbours] + 0  # a copy, which lets the whole order go
            ranked = EmbeddingRanks(
                embedded, original.ranks_in(in_original, embedded), self._tied_in(order)
            )
            if not self.one_way:
                nearest = in_original[:, neighbours] + 0
                ranked = replace(ranked, true=nearest, r=embedding.ranks_in(order.samples, nearest))
            if self.ranks_first:
                first_r = embedding.ranks_in(order.samples, true.samples[:, 1:2])
                ranked = replace(ranked, first_r=first_r)
            each.append(ranked)
        if self.one_way:
            return CrossRanks(None, None, each, rows < 0)
        return CrossRanks(true.samples[:, neighbours] + 0, self._tied_in(true), each, rows < 0)

    def _tied_in(self, order: Order) -> Array:
        if order.tied is None:
            return self.device.full((order.samples.shape[0], len(self.k)), 0) > 0
        return self._at_each_k(order.tied[:, 1:])


def run_cross_ranks(job: Job[T], execution: Execution, label: str) -> T:
    """By a search where the lists are short, and by whole rows for what that leaves unsettled.

    No sorter takes outside queries, so those are searched again with longer lists.
    """
    assert isinstance(job, CrossRankJob)
    device, xp = job.device, job.device.xp
    may_sort = job.original.queries is None
    resources = Resources.of(execution, device)
    if may_sort and dispatch.sorts_whole_rows(job.original, job.top, resources):
        return run(replace(job, why_sorted="the lists are long"), execution, label)
    accumulator: T = run_search(job, execution, label)
    rest = job.rows[accumulator.has_long_tie]
    if not rest.shape[0]:
        return accumulator
    why = f"{rest.shape[0]:,} rows with long ties were "
    if may_sort:
        why += "sorted whole"
        redone = run(replace(job, rows=rest, why_sorted=why), unnamed(execution), label)
    else:
        why += "searched again"
        longer = replace(job, rows=rest, spare=LONGER * job.n_true)
        redone = run_cross_ranks(longer, unnamed(execution), label)
    later = job.n_rows - 1 + xp.cumulative_sum(xp.astype(accumulator.has_long_tie, xp.int64))
    chosen = xp.where(accumulator.has_long_tie, later, device.arange(0, job.n_rows))
    routes = tuple(replace(route, reason=f"{route.reason}; {why}") for route in accumulator.routes)
    whole = in_order(combine([accumulator, redone]), chosen)
    return replace(whole, accelerator=accumulator.accelerator, routes=routes)


def _ranks(searcher: Searcher, rows: Array, targets: Array, nearest: Array) -> Array:
    """Of each row's targets, read off its list of `nearest` if that holds them all."""
    xp = namespace(rows)
    if nearest.shape[1] <= targets.shape[1] + 1:
        return searcher.search(rows, 0, targets).ranks
    ranks = 1 + _places_in(nearest, targets)
    is_open = xp.any(ranks == 0, axis=1)
    (rest,) = xp.nonzero(is_open)
    if rest.shape[0] > MOSTLY * rows.shape[0]:
        return searcher.search(rows, 0, targets).ranks
    if rest.shape[0]:
        ranks[is_open] = searcher.search(rows[rest], 0, xp.take(targets, rest, axis=0)).ranks
    return ranks


def _stable_order(ranks: Array) -> Array:
    """The permutation that sorts each row of whole numbers, equal ones staying in their order."""
    device = Device.of(ranks)
    width = ranks.shape[1]
    return device.xp.sort(ranks * width + device.arange(0, width), axis=1, stable=False) % width


def _in_turn(strict_ranks: Array) -> Array:
    """The fair ranks of an embedding's neighbours: those that tie take their places in turn."""
    device = Device.of(strict_ranks)
    order = _stable_order(strict_ranks)
    ranks = along_rows(strict_ranks, order)
    if not device.xp.any(ranks[:, 1:] == ranks[:, :-1]):
        return strict_ranks
    earlier = device.arange(0, ranks.shape[1]) - count_below(ranks, ranks)
    return unsort(ranks + earlier, order)


def _places_in(lists: Array, samples: Array) -> Array:
    """Where each sample stands in its row of `lists`, or −1."""
    xp = namespace(samples)
    order = xp.argsort(lists, axis=1, stable=False)
    ordered = along_rows(lists, order)
    at = count_below(ordered, samples) % ordered.shape[1]
    return xp.where(along_rows(ordered, at) == samples, along_rows(order, at), -1)


@dataclass(frozen=True)
class Lists(CrossRankAccumulator):
    """In 32 bits: each embedding's ranks, and with `ranks_first` the original's own `nearest`."""

    nearest: Array
    embeddings: tuple[EmbeddingRanks, ...]


@dataclass(frozen=True)
class ListJob(CrossRankJob):
    def bind(self, resources: Resources) -> tuple[Plan, Callable[[slice], Lists]]:
        xp = self.device.xp
        plan, cross = self.cross_ranker(resources)

        def work(block: slice) -> Lists:
            found = cross(self.rows[block])
            each = tuple(replace(ranked, tied=None) for ranked in found.embeddings)
            nearest = found.nearest if self.ranks_first else None
            narrowed = moved((nearest, each), lambda x: xp.astype(x, xp.int32))
            return Lists(*narrowed, has_long_tie=found.has_long_tie)

        return plan, work
