"""The job behind every score at fixed k: the crossed ranks, summed into integers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from drstable_xp import inputs
from drstable_xp.backend import Array, Place, bincount, namespace, to_host
from drstable_xp.execution.jobs import Tally
from drstable_xp.execution.planning import Plan
from drstable_xp.execution.settings import Resources
from drstable_xp.quality.crossing import Crossed, CrossingJob
from drstable_xp.quality.formulas import relative_error_unit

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
    """`tied` and `hits` are for the original."""

    tied: Array
    hits: Array
    embeddings: tuple[EmbeddingPenalties, ...]


@dataclass(frozen=True)
class PenaltyJob(CrossingJob):
    """`labels` holds each sample's group, and adds the hits.

    With `class_aware`, a false neighbour with a row's label costs nothing, nor does a missing one
    with another. Only the `false` and `missing` sums and the hits then mean anything.
    """

    labels: Array = None
    class_aware: bool = False

    def bind(self, resources: Resources) -> tuple[Plan, Callable[[slice], Penalties]]:
        place, n, (plan, cross) = self.place, self.original.n, self.crosser(resources)
        xp, k, own = place.xp, place.asarray(self.k), place.arange(1, max(self.k) + 1)

        def at_each_k(terms: Array) -> Array:
            return xp.take(xp.cumulative_sum(terms, axis=1), k - 1, axis=1)

        def errors(ranks: Array) -> Array:
            return at_each_k(xp.abs(ranks - own) * relative_error_unit(n) // own)

        def alike(rows: Array, nearest: Array) -> Array:
            if self.labels is None:
                return None
            return self.labels[nearest] == self.labels[rows][:, None]

        def hits(same: Array) -> Array:
            return None if same is None else at_each_k(xp.astype(same, xp.int64))

        def counted(crossed: Crossed, shown_alike: Array, true_alike: Array) -> EmbeddingPenalties:
            rho, r = crossed.rho, crossed.r
            if self.class_aware:
                rho, r = xp.where(shown_alike, own, rho), xp.where(true_alike, r, own)
            false, kept = _penalties(rho, k)
            found = EmbeddingPenalties(crossed.tied, kept, false, hits=hits(shown_alike))
            if r is None:
                return found
            missing = _penalties(r, k)[0]
            return replace(found, missing=missing, false_error=errors(rho), missing_error=errors(r))

        def work(block: slice) -> Penalties:
            true = cross(rows := self.rows[block])
            same = alike(rows, true.nearest)
            each = tuple(counted(x, alike(rows, x.nearest), same) for x in true.embeddings)
            return Penalties(true.tied, hits(same), each)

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
