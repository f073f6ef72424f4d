"""The job behind every score at fixed k: each space's neighbours, ranked in the other."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from drstable_xp import inputs
from drstable_xp.accelerators.choice import Task
from drstable_xp.backend import Array, Place, bincount, namespace, to_host
from drstable_xp.execution.jobs import Tally
from drstable_xp.execution.planning import Plan, plan_search
from drstable_xp.execution.searching import SearchJob
from drstable_xp.execution.settings import Resources
from drstable_xp.quality.formulas import relative_error_unit
from drstable_xp.search.searcher import Searcher
from drstable_xp.spaces.base import Space

# The share of tied neighbourhoods from which a warning is given.
MANY_TIES = 0.05
# With fewer samples than this for each neighbour, a CPU sorts whole rows quicker than it searches.
SAMPLES_PER_K = 80
SHORT_LIST = 24
ROW_BYTES = 4096  # for each sample, that sorting a few rows at a time needs


@dataclass(frozen=True)
class EmbeddingPenalties:
    """One embedding's integers, each of shape (rows, k).

    tied: whether its k-th and its next neighbour are equally far.
    kept: the number of neighbours in both spaces.
    false, missing: the sums of rank − k that trustworthiness and continuity take off.
    false_error, missing_error: the sums of relative rank errors, for MRRE.
    hits: the number of embedded neighbours with the row's own label.
    """

    tied: Array
    kept: Array
    false: Array
    missing: Array = None
    false_error: Array = None
    missing_error: Array = None
    hits: Array = None


@dataclass(frozen=True)
class Penalties(Tally):
    """`tied` is for the original."""

    tied: Array
    embeddings: tuple[EmbeddingPenalties, ...]


@dataclass(frozen=True)
class PenaltyJob(SearchJob):
    """With `one_way`, only the embeddings' neighbours are ranked, which trustworthiness needs."""

    original: Space
    embeddings: tuple[Space, ...]
    k: tuple[int, ...]
    labels: Array = None
    one_way: bool = False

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

    def bind(self, resources: Resources) -> tuple[Plan, Callable[[slice], Penalties]]:
        place, n, top = self.place, self.original.n, max(self.k)
        xp, k, sorts = place.xp, place.asarray(self.k), self.sorts(resources)
        if sorts:
            spaces, most = self.spaces, max(4 * place.chunk // n, 8)
            plan, searchers = plan_search(
                spaces, [n] * len(spaces), self.n_rows, resources, most, task=Task.ORDER
            )
        else:
            plan, searchers = plan_search(
                self.spaces, self.listed, self.n_rows, resources, schedules=self.schedules
            )

        def at_each_k(terms: Array) -> Array:
            return xp.take(xp.cumulative_sum(terms, axis=1), k - 1, axis=1)

        def errors(ranks: Array) -> Array:
            own = place.arange(1, top + 1)
            return at_each_k(xp.abs(ranks - own) * relative_error_unit(n) // own)

        def counted(rows: Array, crossed: _Crossed) -> EmbeddingPenalties:
            false, kept = _penalties(crossed.rho, k)
            own = EmbeddingPenalties(crossed.tied, kept, false)
            if crossed.r is not None:
                own = replace(own, missing=_penalties(crossed.r, k)[0])
                own = replace(own, false_error=errors(crossed.rho), missing_error=errors(crossed.r))
            if self.labels is None:
                return own
            same = self.labels[crossed.nearest] == self.labels[rows][:, None]
            return replace(own, hits=at_each_k(xp.astype(same, xp.int64)))

        def work(block: slice) -> Penalties:
            rows, cross = self.rows[block], self._by_sorting if sorts else self._by_searching
            tied, each = cross(searchers, rows, k)
            return Penalties(tied, tuple(counted(rows, crossed) for crossed in each))

        return plan, work

    def _by_searching(
        self, searchers: list[Searcher], rows: Array, k: Array
    ) -> tuple[Array, list[_Crossed]]:
        """The original is the costly side: one pass over it serves every embedding."""
        xp, top, (original, *embeddings) = self.place.xp, max(self.k), searchers
        shown = [embedding.search(rows, top + 1) for embedding in embeddings]
        targets = xp.concat([found.nearest[:, :top] for found in shown], axis=1)
        true, each = original.search(rows, top + 1, targets), []
        for e, (embedding, found) in enumerate(zip(embeddings, shown, strict=True)):
            rho = true.ranks[:, e * top : (e + 1) * top]
            r = None if self.one_way else embedding.search(rows, 0, true.nearest[:, :top]).ranks
            each.append(
                _Crossed(found.nearest[:, :top], xp.take(found.tied, k - 1, axis=1), rho, r)
            )
        return xp.take(true.tied, k - 1, axis=1), each

    def _by_sorting(
        self, searchers: list[Searcher], rows: Array, k: Array
    ) -> tuple[Array, list[_Crossed]]:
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
            each.append(_Crossed(nearest, tied(embedding, shown), rho, r))
        return tied(original, true), each


@dataclass(frozen=True)
class _Crossed:
    """An embedding's neighbours, their ranks ρ in the original, and its ranks r of the true."""

    nearest: Array
    tied: Array
    rho: Array
    r: Array


def _penalties(ranks: Array, k: Array) -> tuple[Array, Array]:
    """From the other space's ranks of each row's neighbours: its penalty and number kept.

    These are the masked rank sums at every k at once. A neighbour is kept from the larger of its
    two ranks on. One more k brings in a neighbour, and takes 1 off the penalty of each false one.
    """
    place, (rows, top) = Place.of(ranks), ranks.shape
    xp, own = place.xp, place.arange(1, top + 1)
    larger = xp.maximum(ranks, own)
    cells = xp.where(larger > top, 0, larger) + (place.arange(0, rows) * (top + 1))[:, None]
    counts = xp.reshape(bincount(xp.reshape(cells, (-1,)), rows * (top + 1)), (rows, top + 1))
    kept = xp.cumulative_sum(counts[:, 1:], axis=1)
    false = own - kept
    penalties = xp.cumulative_sum(larger - own - false, axis=1) + false
    return xp.take(penalties, k - 1, axis=1), xp.take(kept, k - 1, axis=1)


def tied_share(tied: dict[str, Array], k: tuple[int, ...]) -> np.ndarray:
    """For each space after the first and each k, the share of rows tied in it or in the first.

    Warns once when any is large.
    """
    first, *others = tied.values()
    xp = namespace(first)
    counts = xp.stack([xp.count_nonzero(first | other, axis=0) for other in others])
    shares = to_host(counts) / first.shape[0]
    if (worst := shares.max()) >= MANY_TIES:
        at = int(shares.max(axis=0).argmax())
        where = " and ".join(name for name, flags in tied.items() if xp.any(flags[:, at]))
        inputs.warn(
            f"{worst:.1%} of neighbourhoods at k={k[at]} end in tied distances (in {where}); "
            "ties go to the lower row index, so the scores depend on the order of the rows"
        )
    return shares
