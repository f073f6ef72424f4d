"""Folds and seams: two regions that are one place in the map but not in the data, or the reverse.

A fold is a bundle of the map's links, and a seam is one of the data's. Noise and stretching make
far links too, but theirs are only just far, and few of a point's links.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from drstable_xp.diagnosis.bundles import bundles
from drstable_xp.diagnosis.groups import FEWEST_ROWS
from drstable_xp.diagnosis.misplaced import far_rank
from drstable_xp.diagnosis.neighbourhoods import Neighbourhoods
from drstable_xp.diagnosis.results import Finding
from drstable_xp.diagnosis.tears import links_across
from drstable_xp.spaces.base import Space

OVER_NOISE = 4  # a far rank is at least so many times the median rank of a true neighbour
# The least median rank of the links across, as a multiple of the far rank.
FOLD_BEYOND, SEAM_BEYOND = 1.5, 2.0
# The least share of a side's neighbours that are on the other, as the mean of the two sides.
# It is 1/2 where two layers lie on each other, and 1/4 along a clean cut.
FOLD_ACROSS, SEAM_ACROSS = 0.225, 0.15
CLOSEST = 3  # a fold's are counted among so few, or regions that only border would pass
ABRUPT, OF_THE_REST = 6.5, 0.97  # a seam's median rank, over that quantile of its sides' others


def folds(near: Neighbourhoods, order: np.ndarray) -> Iterator[Finding]:
    far = _far(near)
    for sides in bundles(near.embedded, near.embedded_ranks > far, near.true, order):
        if min(x.size for x in sides) < FEWEST_ROWS:
            continue
        rows, is_across = _across(near.embedded, sides)
        across = _mean_share(is_across[:, :CLOSEST], sides)
        if across < FOLD_ACROSS:
            continue
        if (rank := np.median(near.embedded_ranks[rows][is_across])) < FOLD_BEYOND * far:
            continue
        sides = _larger_first(sides)
        yield Finding(
            kind="folded",
            groups=(),
            text=f"The map is folded: a region of {sides[1].size:,} points is drawn on top of one "
            f"of {sides[0].size:,} that is far from it in the data.",
            figures={"across": across, "rank": float(rank)},
            rows=np.sort(rows),
            sides=sides,
        )


def seams(embedding: Space, near: Neighbourhoods, order: np.ndarray) -> Iterator[Finding]:
    far = _far(near)
    for sides in bundles(near.true, near.true_ranks > far, near.embedded, order):
        if min(x.size for x in sides) < FEWEST_ROWS:
            continue
        rows, is_across = _across(near.true, sides)
        across = _mean_share(is_across, sides)
        if across < SEAM_ACROSS:
            continue
        ranks = near.true_ranks[rows]
        rest = ranks[~is_across & (ranks < SEAM_BEYOND * far)]  # not those of another seam
        usual = np.quantile(np.append(rest, near.k), OF_THE_REST)
        if (rank := np.median(ranks[is_across])) < max(SEAM_BEYOND * far, ABRUPT * usual):
            continue
        sides = _larger_first(sides)
        yield Finding(
            kind="torn",
            groups=(),
            text=f"The map is cut along a seam: {sides[0].size:,} points on one side and "
            f"{sides[1].size:,} on the other are neighbours in the data, but are drawn apart.",
            figures={"across": across, "rank": float(rank)},
            rows=np.sort(rows),
            sides=sides,
            links=links_across(embedding, near, sides),
        )


def _far(near: Neighbourhoods) -> float:
    return max(far_rank(near.n, near.k), OVER_NOISE * float(np.median(near.true_ranks)))


def _across(
    lists: np.ndarray, sides: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of both sides in turn, and which of their neighbours are on the other side."""
    one, other = sides
    return np.r_[one, other], np.r_[np.isin(lists[one], other), np.isin(lists[other], one)]


def _mean_share(is_across: np.ndarray, sides: tuple[np.ndarray, np.ndarray]) -> float:
    return float(np.mean([x.mean() for x in np.split(is_across, [sides[0].size])]))


def _larger_first(sides: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    one, other = sides
    return (one, other) if one.size >= other.size else (other, one)
