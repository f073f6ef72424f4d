"""The exact neighbours in the data and in maps, with each one's rank on the other side."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from drstable_xp.execution.neighbours import neighbours
from drstable_xp.execution.settings import Execution, Resources, reduced, unnamed
from drstable_xp.quality.chance import chance_of
from drstable_xp.quality.groups.centres import has_means
from drstable_xp.quality.neighbourhood.cross_ranks import ListJob, run_cross_ranks
from drstable_xp.runtime.arrays import to_host
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.subset import subset

# Bytes for each neighbour of each row: a map's lists while they are joined, and the rules.
LIST_BYTES, RULE_BYTES = 32, 40


@dataclass(frozen=True)
class Neighbourhoods:
    """Host arrays of shape (N, k), nearest first.

    true, embedded: the neighbours in the data and in the map.
    true_ranks: the ranks of `true` in the map. embedded_ranks: those of `embedded` in the data.
    chance: the share of the true neighbours that an unrelated map would keep.
    execution: for the small searches that the rules make.
    """

    true: np.ndarray
    embedded: np.ndarray
    true_ranks: np.ndarray
    embedded_ranks: np.ndarray
    chance: float
    execution: Execution

    @property
    def n(self) -> int:
        return self.true.shape[0]

    @property
    def k(self) -> int:
        return self.true.shape[1]

    @property
    def kept(self) -> float:
        """The share of the true neighbours that are shown."""
        return float((self.true_ranks <= self.k).mean())


def neighbourhoods(
    original: Space, embeddings: Mapping[str, Space], k: int, ties: str, execution: Execution
) -> list[Neighbourhoods]:
    """One pass over the original serves every map."""
    device, n = original.device, original.n
    held = n * k * (LIST_BYTES * len(embeddings) + RULE_BYTES)
    Resources.of(execution, device).demand(held, f"A diagnosis of {n} samples at k = {k}")
    chance = chance_of(original, ties, execution, k)
    spaces = tuple(embeddings.values())
    job = ListJob(original, spaces, (k,), rows=device.arange(0, n), ties=ties, spare=chance.spare)
    found = run_cross_ranks(
        job, reduced(execution, n * k * LIST_BYTES * len(embeddings)), "diagnose"
    )
    by_chance = float(chance.levels(n, [k])["chance_q_nx"][0])
    later = replace(unnamed(execution), client=None, progress=False)
    return [
        Neighbourhoods(
            to_host(x.true), to_host(x.embedded), to_host(x.r), to_host(x.rho), by_chance, later
        )
        for x in found.embeddings
    ]


def forgiving_ties(near: Neighbourhoods, original: Space) -> Neighbourhoods:
    """Where a row's shown neighbours are as near in the data as its true ones, they are true.

    The fair rule sees to exact ties. This forgives those that only rounding parts, as in decimals.
    """
    k = near.k
    rows = np.flatnonzero(near.embedded_ranks.max(axis=1) > k)
    farthest = near.embedded[rows, near.embedded_ranks[rows].argmax(axis=1)]
    embedded, true = (distances(original, rows, x) for x in (farthest, near.true[rows, -1]))
    if not (rows := rows[embedded <= true * (1 + 2**-40)]).size:
        return near
    lists, true_ranks, embedded_ranks = (
        x.copy() for x in (near.true, near.true_ranks, near.embedded_ranks)
    )
    lists[rows] = near.embedded[rows]
    true_ranks[rows] = embedded_ranks[rows] = np.arange(1, k + 1)
    return replace(near, true=lists, true_ranks=true_ranks, embedded_ranks=embedded_ranks)


def distances(space: Space, i: np.ndarray, j: np.ndarray | int) -> np.ndarray:
    """From i[t] to j[t], or to the one sample j, on the host and in the space's own units."""
    device = space.device
    one, other = (device.asarray(x.astype(np.int64)) for x in np.broadcast_arrays(i, j))
    return to_host(space.pairs(one, other, device.chunk)) if i.size else np.zeros(0)


def lengths(space: Space, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """As `distances`, but in proportion to a length: not squared, as cosine distances are."""
    own_units = distances(space, i, j)
    if has_means(space) and space.metric.name != "packed_hamming":  # which is as "hamming"
        return own_units ** (1 if space.rooted else 0.5)
    return to_host(space.reported(space.device.asarray(own_units)))


def nearest_of(
    space: Space, rows: np.ndarray, others: np.ndarray, execution: Execution
) -> np.ndarray:
    """For each of `rows`, the position in `others` of the nearest."""
    if not rows.size:
        return rows
    device = space.device
    both = subset(space, device.asarray(np.concatenate([others, rows])))
    is_row = device.asarray(np.repeat([0, 1], [others.size, rows.size]))
    found = neighbours(both, device.arange(others.size, both.n), 1, execution, groups=is_row)
    return to_host(found.samples)[:, 0]
