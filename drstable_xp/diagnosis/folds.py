"""Folds and seams: two regions that are one place in the map but not in the data, or the reverse.

A fold is a bundle of the map's links, and a seam is one of the data's. Noise and stretching make
far links too, but theirs are only just far, and are few among a point's links.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from drstable_xp.diagnosis.bundles import Sides, bundles
from drstable_xp.diagnosis.misplaced import far_rank
from drstable_xp.diagnosis.neighbourhoods import Neighbourhoods
from drstable_xp.diagnosis.results import Finding
from drstable_xp.diagnosis.tears import links_across
from drstable_xp.spaces.base import Space

OVER_NOISE = 7  # a far rank is also so many times the median rank of a true neighbour
FOLD_BEYOND = 1.3  # the least median rank of a fold's links, over the rank that is far
# The least share of neighbours on the other side: 1/2 for two layers, and 1/4 along a clean cut.
FOLD_ACROSS, SEAM_ACROSS = 0.225, 0.15
FOLD_ROWS = 15  # on each side
CLOSEST = 3  # a fold's share is of so few, or two regions that only border would have it
ABRUPT, QUANTILE = 5.5, 0.97  # a seam's median rank, over that quantile of its sides' other ranks


@dataclass(frozen=True)
class Crossing:
    """The links of the rows of two sides, in turn: their ranks, and which end on the other side."""

    sides: Sides
    ranks: np.ndarray
    is_across: np.ndarray

    @classmethod
    def of(cls, lists: np.ndarray, ranks: np.ndarray, sides: Sides) -> Crossing:
        one, other = sides
        is_across = np.vstack([np.isin(lists[one], other), np.isin(lists[other], one)])
        return cls(sides, ranks[np.concatenate(sides)], is_across)

    def share(self, closest: int) -> float:
        """The mean of the two sides' shares."""
        halves = np.split(self.is_across[:, :closest], [self.sides[0].size])
        return float(np.mean([x.mean() for x in halves]))

    @property
    def rank(self) -> float:
        return float(np.median(self.ranks[self.is_across]))


def folds(near: Neighbourhoods, order: np.ndarray) -> Iterator[Finding]:
    far = _far(near)
    for sides in bundles(near.embedded, near.embedded_ranks > far, near.true, order):
        if sides[1].size < FOLD_ROWS:
            continue
        crossing = Crossing.of(near.embedded, near.embedded_ranks, sides)
        across = crossing.share(CLOSEST)
        if across < FOLD_ACROSS or crossing.rank < FOLD_BEYOND * far:
            continue
        yield Finding(
            kind="folded",
            groups=(),
            text=f"The map is folded: a region of {sides[1].size:,} points is drawn on top of one "
            f"of {sides[0].size:,}, and the points that meet there are far apart in the data.",
            figures={"across": across, "rank": crossing.rank},
            rows=np.union1d(*sides),
            sides=sides,
        )


def seams(embedding: Space, near: Neighbourhoods, order: np.ndarray) -> Iterator[Finding]:
    far = _far(near)
    for sides in bundles(near.true, near.true_ranks > far, near.embedded, order):
        crossing = Crossing.of(near.true, near.true_ranks, sides)
        across = crossing.share(near.k)
        others = crossing.ranks[~crossing.is_across]
        others = others[others < max(far, 2 * far_rank(near.n, near.k))]  # not another seam's
        abrupt = ABRUPT * np.quantile(np.append(others, near.k), QUANTILE)
        if across < SEAM_ACROSS or crossing.rank < abrupt:
            continue
        yield Finding(
            kind="torn",
            groups=(),
            text=f"The map is cut along a seam: {sides[0].size:,} points on one side and "
            f"{sides[1].size:,} on the other are neighbours in the data, but are drawn apart.",
            figures={"across": across, "rank": crossing.rank},
            rows=np.union1d(*sides),
            sides=sides,
            links=links_across(embedding, near, sides),
        )


def _far(near: Neighbourhoods) -> float:
    return max(far_rank(near.n, near.k), OVER_NOISE * float(np.median(near.true_ranks)))
