"""The job behind every score at fixed k: each space's neighbours, ranked in the other."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from drstable_xp import inputs
from drstable_xp.backend import Array, Place, bincount, namespace, to_host
from drstable_xp.execution.jobs import Tally
from drstable_xp.execution.planning import Plan, plan_search
from drstable_xp.execution.settings import Resources
from drstable_xp.quality.formulas import relative_error_unit
from drstable_xp.search.searcher import Found
from drstable_xp.spaces.base import Space

# The share of tied neighbourhoods from which a warning is given.
MANY_TIES = 0.05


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
class PenaltyJob:
    """With `one_way`, only the embeddings' neighbours are ranked, which trustworthiness needs."""

    original: Space
    embeddings: tuple[Space, ...]
    k: tuple[int, ...]
    rows: Array
    labels: Array = None
    one_way: bool = False

    @property
    def place(self) -> Place:
        return self.original.place

    @property
    def n_rows(self) -> int:
        return self.rows.shape[0]

    def bind(self, resources: Resources) -> tuple[Plan, Callable[[slice], Penalties]]:
        place = self.place
        xp = place.xp
        top, count = max(self.k), len(self.embeddings)
        k = place.asarray(self.k)
        listed = [(count + 1) * (top + 1), *[top + 1] * count]
        plan, (original, *embeddings) = plan_search(
            [self.original, *self.embeddings], listed, self.n_rows, resources
        )

        def tied(found: Found) -> Array:
            return xp.take(found.tied, k - 1, axis=1)

        def at_each_k(terms: Array) -> Array:
            return xp.take(xp.cumulative_sum(terms, axis=1), k - 1, axis=1)

        def errors(ranks: Array) -> Array:
            own = place.arange(1, top + 1)
            return at_each_k(xp.abs(ranks - own) * relative_error_unit(self.original.n) // own)

        def work(block: slice) -> Penalties:
            # The original is the costly side: one pass over it serves every embedding.
            rows = self.rows[block]
            shown = [embedding.search(rows, top + 1) for embedding in embeddings]
            targets = xp.concat([found.nearest[:, :top] for found in shown], axis=1)
            true = original.search(rows, top + 1, targets)
            each = []
            for e, (embedding, found) in enumerate(zip(embeddings, shown, strict=True)):
                rho = true.ranks[:, e * top : (e + 1) * top]
                false, kept = _penalties(rho, k)
                own = EmbeddingPenalties(tied(found), kept, false)
                if not self.one_way:
                    r = embedding.search(rows, 0, true.nearest[:, :top]).ranks
                    own = replace(own, missing=_penalties(r, k)[0])
                    own = replace(own, false_error=errors(rho), missing_error=errors(r))
                if self.labels is not None:
                    same = self.labels[found.nearest[:, :top]] == self.labels[rows][:, None]
                    own = replace(own, hits=at_each_k(xp.astype(same, xp.int64)))
                each.append(own)
            return Penalties(tied(true), tuple(each))

        return plan, work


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
