"""Misplaced: a point that is drawn away from its true neighbours, among strangers."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from drstable_xp.diagnosis import pieces
from drstable_xp.diagnosis.groups import Groups
from drstable_xp.diagnosis.neighbourhoods import Neighbourhoods
from drstable_xp.diagnosis.results import Finding, share

BEST = 2  # one good neighbour may be luck, or may have been carried along
NAMED_GROUPS = 3
# A map is near chance if it keeps at most so many times the neighbours, and has this R_NX.
OVER_CHANCE, R_NX_OF_CHANCE = 1.5, 0.25


def far_rank(n: int, k: int) -> int:
    """Within a noisy cluster no map can keep ranks, and they stray further as N grows."""
    return max(min(max(4 * k, n // 30), n // 8), k)


def flags(near: Neighbourhoods) -> np.ndarray:
    """By the geometric mean of the best ranks that each side's neighbours have on the other."""
    best = np.hstack([np.sort(x, axis=1)[:, :BEST] for x in (near.true_ranks, near.embedded_ranks)])
    return best.prod(axis=1, dtype=float) > float(far_rank(near.n, near.k)) ** best.shape[1]


def by_chance(near: Neighbourhoods) -> Iterator[Finding]:
    """Among a few hundred points no rank is far, so noise is told by the map as a whole."""
    kept, chance = near.kept, near.chance
    if kept > min(OVER_CHANCE * chance, chance + R_NX_OF_CHANCE * (1 - chance)):
        return
    yield Finding(
        kind="misplaced",
        groups=(),
        text=f"Nothing can be read off the map: it keeps {share(kept)} of the true "
        f"neighbours, and chance would keep {share(chance)}.",
        figures={"kept": kept, "chance": chance},
        rows=np.arange(near.n),
    )


def on_spots(near: Neighbourhoods, reaches: np.ndarray) -> Iterator[Finding]:
    """Points that coincide have no order, so their neighbours in the map say nothing.

    `reaches` has the distance in the map from each row to its last neighbour.
    """
    if not (is_piled := reaches <= 0).any():
        return
    spots = pieces.components(
        near.embedded, np.broadcast_to(is_piled[:, None], near.embedded.shape)
    )
    differs = is_piled & (near.embedded_ranks.max(axis=1) > near.k)
    is_spot = np.bincount(spots) > far_rank(near.n, near.k)
    is_spot &= np.bincount(spots, differs) > near.k
    rows = np.flatnonzero(is_spot[spots]) if spots.any() else np.arange(near.n)
    if not rows.size:
        return
    count = np.unique(spots[rows]).size
    yield Finding(
        kind="misplaced",
        groups=(),
        text=f"{'All ' if rows.size == near.n else ''}{rows.size:,} points are drawn on "
        f"{'one spot' if count == 1 else f'{count} spots'}, though they differ in the data.",
        figures={"share": rows.size / near.n, "spots": count},
        rows=rows,
    )


def misplaced(near: Neighbourhoods, groups: Groups, flagged: np.ndarray) -> Iterator[Finding]:
    if not (rows := np.flatnonzero(flagged)).size:
        return
    counts = np.bincount(groups.codes[rows], minlength=len(groups.names))
    most = [g for g in np.argsort(-counts, stable=True)[:NAMED_GROUPS].tolist() if counts[g]]
    one = rows.size == 1
    text = (
        f"{rows.size:,} {'point is' if one else 'points are'} misplaced "
        f"({share(rows.size / near.n)}): drawn far from {'its' if one else 'their'} true neighbours"
    )
    if len(groups.names) > 1:
        text += ", with " + ", ".join(f"{counts[g]:,} in {groups.called(g)}" for g in most)
    yield Finding(
        kind="misplaced",
        groups=tuple(groups.names[g] for g in most),
        text=f"{text}.",
        figures={"share": rows.size / near.n, "far_rank": far_rank(near.n, near.k)},
        rows=rows,
    )
