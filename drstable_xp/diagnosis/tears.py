"""Torn: drawn in pieces that the data does not have."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from drstable_xp.diagnosis import pieces
from drstable_xp.diagnosis.groups import Groups, pair_counts
from drstable_xp.diagnosis.neighbourhoods import Neighbourhoods, distances
from drstable_xp.diagnosis.results import Finding, in_words
from drstable_xp.spaces.base import Space

GROUP_SAMPLE, LEAST_PIECE, REACH = 500, 0.02, 1.5
LEAST_JOIN = 0.45  # the links across the gap, over those across a cut through a piece
LEAST_WIDTH = 3.7  # their length in the map, over that of the same rows' links within a piece
CUTS = (1 / 3, 1 / 2, 2 / 3)
FEWEST_LINKS = 8
SHOWN_LINKS = 50


@dataclass(frozen=True)
class Gap:
    """It lies between two pieces.

    edge: the rows of the larger that lie along it. parted: how many rows lose a true neighbour.
    """

    larger: int
    smaller: int
    edge: np.ndarray
    parted: int
    join: float


def torn(embedding: Space, near: Neighbourhoods, groups: Groups) -> Iterator[Finding]:
    parted = (groups.codes[near.true] == groups.codes[:, None]) & (near.true_ranks > near.k)
    losses = np.bincount(groups.codes, parted.sum(axis=1))
    for group in np.flatnonzero(losses >= 2 * FEWEST_LINKS).tolist():
        rows = groups.members[group]
        parts = pieces.drawn(embedding, near, rows, GROUP_SAMPLE, LEAST_PIECE, REACH)
        if not (found := _gaps(embedding, near, rows, parts)):
            continue
        sizes = np.bincount(parts + 1)
        joined = sizes[1:][np.unique([(x.larger, x.smaller) for x in found])]
        text = f"{groups.called(group)} is torn: its {rows.size:,} points are drawn in pieces of "
        text += _counts(sizes[1:])
        if sizes[0]:
            text += f", with {sizes[0]:,} astray"
        which = "The pieces" if joined.size == sizes.size - 1 else f"Those of {_counts(joined)}"
        parted = sum(x.parted for x in found)
        yield Finding(
            kind="torn",
            groups=(groups.names[group],),
            text=f"{text}. {which} are joined in the data, and the gap parts {parted:,} points "
            "from a true neighbour.",
            figures={
                "pieces": sizes.size - 1,
                "parted": parted,
                "join": max(x.join for x in found),
            },
            rows=rows[parts >= 0],
            sides=tuple(rows[parts == piece] for piece in range(sizes.size - 1)),
        )


def _counts(sizes: np.ndarray) -> str:
    return in_words([f"{x:,}" for x in sizes.tolist()])


def torn_islands(embedding: Space, near: Neighbourhoods, groups: Groups) -> Iterator[Finding]:
    """The groups of each two islands stand for the pieces.

    One side is the smaller group, and the other is the edge that it was torn from.
    """
    assert groups.islands is not None
    by_size = np.argsort(-groups.sizes, stable=True)
    parts = np.argsort(by_size)[groups.codes]
    for gap in _gaps(embedding, near, np.arange(near.n), parts):
        a, b = by_size[gap.larger], by_size[gap.smaller]
        if groups.islands[a] == groups.islands[b]:
            continue
        sides = gap.edge, groups.members[b]
        yield Finding(
            kind="torn",
            groups=(groups.names[a], groups.names[b]),
            text=f"{groups.called(b).capitalize()} is torn from {groups.called(a)}: its "
            f"{groups.sizes[b]:,} points are drawn apart, but the two are joined in the data. "
            f"The gap parts {gap.parted:,} points from a true neighbour.",
            figures={"pieces": 2, "parted": gap.parted, "join": gap.join},
            rows=np.union1d(*sides),
            sides=sides,
            links=links_across(embedding, near, sides),
        )


def links_across(
    embedding: Space, near: Neighbourhoods, sides: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """Some rows of the first side, spread along it, each with a lost neighbour on the second."""
    rows = np.concatenate(sides)
    at, column = np.nonzero(near.true_ranks[rows] > near.k)
    links = np.column_stack([rows[at], near.true[rows[at], column]])
    links = np.vstack([links, links[:, ::-1]])
    links = links[np.isin(links[:, 0], sides[0]) & np.isin(links[:, 1], sides[1])]
    links = links[np.unique(links[:, 0], return_index=True)[1]]
    links = links[_in_line(embedding, links[:, 0])]
    return links[:: 1 + (len(links) - 1) // SHOWN_LINKS]


def _gaps(embedding: Space, near: Neighbourhoods, rows: np.ndarray, parts: np.ndarray) -> list[Gap]:
    """The gaps across which the data is about as well joined as it is within the pieces.

    The yardstick is a cut through the smaller piece. It is crossed by many links in
    noisy data and by few on a thin sheet, so no fixed share of the links could serve. Links are
    counted in the direction that has fewer: a small, distinct clump must point at something, but
    little points back. Stretching opens gaps too, but no wider than the links beside them are long.
    """
    count = parts.max() + 1
    if count < 2:
        return []
    lists = pieces.within(near.true, rows)
    lost = near.true_ranks[rows] > near.k
    sizes = np.bincount(parts + 1)[1:]
    own = parts[:, None]
    theirs = parts[lists]
    crosses = lost & (own != theirs) & (np.minimum(own, theirs) >= 0)
    crosses &= np.arange(near.k) < np.minimum(sizes[own], sizes[theirs]) // 2
    is_inside = (own == theirs) & (lists != np.arange(rows.size)[:, None])
    cells = pair_counts(np.repeat(parts, crosses.sum(axis=1)), theirs[crosses], count)
    linked = np.column_stack((cells.minimum(cells.T) >= FEWEST_LINKS).nonzero())
    found, middles = [], {}
    for larger, smaller in sorted(linked[linked[:, 0] < linked[:, 1]].tolist()):
        if smaller not in middles:
            middles[smaller] = across_a_cut(embedding, near, rows[parts == smaller])
        both = cells[larger, smaller], cells[smaller, larger]
        join = float(min(both) / max(middles[smaller], 1))
        if join < LEAST_JOIN:
            continue
        is_across = crosses & (own + theirs == larger + smaller)
        is_across &= np.minimum(own, theirs) == larger
        is_parted = is_across.any(axis=1)
        lengths = _lengths(embedding, near, rows, is_across)
        inside = _lengths(embedding, near, rows, is_inside & is_parted[:, None])
        if inside.size and np.median(lengths) < LEAST_WIDTH * np.median(inside):
            continue
        links = np.column_stack([np.nonzero(is_across)[0], lists[is_across]])
        ends = np.unique(links[lengths >= np.median(lengths) / 2])  # the two may also all but touch
        edge = rows[ends[parts[ends] == larger]]
        found.append(Gap(larger, smaller, edge, int(is_parted.sum()), join))
    return found


def _lengths(
    embedding: Space, near: Neighbourhoods, rows: np.ndarray, is_taken: np.ndarray
) -> np.ndarray:
    """In the map, of some links of `rows` to their true neighbours."""
    at, column = np.nonzero(is_taken)
    return distances(embedding, rows[at], near.true[rows[at], column])


def _in_line(space: Space, rows: np.ndarray) -> np.ndarray:
    """The order of `rows` from one of their far ends to the other."""
    from_one = distances(space, rows, rows[distances(space, rows, rows[0]).argmax()])
    from_other = distances(space, rows, rows[from_one.argmax()])
    return np.argsort(from_one - from_other, stable=True)


def across_a_cut(space: Space, near: Neighbourhoods, rows: np.ndarray) -> int:
    """The most links of the data that cross one of a few cuts through `rows` in `space`."""
    along = np.argsort(_in_line(space, rows)) / rows.size
    ends = along[pieces.within(near.true[:, : rows.size // 2], rows)]
    own = along[:, None]
    return max(
        int(min(((own < cut) & (ends >= cut)).sum(), ((own >= cut) & (ends < cut)).sum()))
        for cut in CUTS
    )
