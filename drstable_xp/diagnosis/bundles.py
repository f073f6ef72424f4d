"""Bundles: the links of one space that join the same two regions, far apart in the other space."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from drstable_xp.diagnosis import pieces
from drstable_xp.diagnosis.groups import FEWEST_ROWS
from drstable_xp.diagnosis.tears import FEWEST_LINKS

MOST_CELLS = 150
FEWEST_CELLS, FEWEST_NEIGHBOURS = 15, 3  # with fewer, even a plain fold is missed
MOST_SLACK = 2  # the steps from cell to cell that part two links of a bundle, at either end
NEAREST_PAIR = 2  # the steps between two cells that just do not touch

Sides = tuple[np.ndarray, np.ndarray]


def can_be_found(n: int, k: int) -> bool:
    return n // k >= FEWEST_CELLS and k >= FEWEST_NEIGHBOURS


def bundles(
    lists: np.ndarray, is_far: np.ndarray, other_lists: np.ndarray, order: np.ndarray
) -> Iterator[Sides]:
    """The two sides of each bundle among the far links of `lists`, the larger first.

    The other space is divided into cells, around rows that are drawn from `order`, which lists
    them alike however the data is sorted. Links between cells that touch are left out.
    """
    if not is_far.any():
        return
    cell, touch = _cells(other_lists, order)
    is_far = is_far & ~touch[cell[:, None], cell[lists]]
    starts, ends = np.nonzero(is_far)[0].astype(np.int32), lists[is_far]
    is_linked = np.zeros_like(touch)
    is_linked[cell[starts], cell[ends]] = True
    hops = _hops(touch)
    bundle_of = _parallel(is_linked & is_linked.T, hops)
    there = bundle_of[cell[starts], cell[ends]]
    reverse = np.zeros(bundle_of.max() + 1, np.int64)
    reverse[bundle_of] = bundle_of.T
    is_large = np.bincount(there, minlength=reverse.size) >= FEWEST_LINKS
    is_large[0] = False
    is_first = np.arange(reverse.size) <= reverse
    for bundle in np.flatnonzero(is_first & is_large & is_large[reverse]):
        forward, backward = there == bundle, there == reverse[bundle]
        if bundle == reverse[bundle]:  # as where the layers lead round a loop, or meet at a corner
            half = _halves(cell[starts[forward]], cell[ends[forward]], hops)[cell]
            backward = forward & (half[starts] < 0) & (half[ends] > 0)
            forward = forward & (half[starts] > 0) & (half[ends] < 0)
        one = np.union1d(starts[forward], ends[backward]).astype(np.int64)
        other = np.union1d(ends[forward], starts[backward]).astype(np.int64)
        one, other = np.setdiff1d(one, other), np.setdiff1d(other, one)
        if min(one.size, other.size) >= FEWEST_ROWS:
            yield (one, other) if one.size >= other.size else (other, one)


def _cells(lists: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cell, and which cells touch. The last, of rows that none reached, touches all."""
    n, k = lists.shape
    count = min(MOST_CELLS, n // k)
    cell = np.full(n, -1, np.int32)
    cell[order[np.random.default_rng(0).permutation(n)[:count]]] = np.arange(count)
    cell = pieces.spread(cell, lists)
    cell[cell < 0] = count
    links = np.eye(count + 1, dtype=np.int64)
    for column in lists.T:
        np.add.at(links, (cell, cell[column]), 1)
    touch = links + links.T > 1
    touch[-1] = touch[:, -1] = True
    return cell, touch


def _hops(touch: np.ndarray) -> np.ndarray:
    """The fewest steps between each two cells, never through the last, which touches all."""
    from scipy.sparse import csgraph

    hops = csgraph.shortest_path(touch[:-1, :-1].astype(float), unweighted=True)
    return hops.clip(max=MOST_CELLS).astype(np.int16)


def _halves(first: np.ndarray, second: np.ndarray, hops: np.ndarray) -> np.ndarray:
    """For each cell, +1 or −1 by the nearer of the two cells that most links join; 0 for a tie."""
    one, other = divmod(np.bincount(first * len(hops) + second).argmax(), len(hops))
    return np.append(np.sign(hops[other] - hops[one]), 0)


def _parallel(is_linked: np.ndarray, hops: np.ndarray) -> np.ndarray:
    """The bundle of each ordered pair of cells, from 1; 0 if the two are not linked.

    Take a row of cells, 1 to 9, folded at 5. The pairs (1, 9) and (1, 8) are in one bundle, as
    they share one cell and their others touch. So is (2, 7), as both ends may differ by the slack.
    Near the crease there is no slack, or (4, 6) would lead to its own reverse, (6, 4).
    """
    from scipy.sparse import coo_array, csgraph

    first, second = np.nonzero(is_linked)
    slack = np.minimum(hops[first, second] - NEAREST_PAIR, MOST_SLACK)
    bundle = np.arange(first.size)
    for cell in np.unique(first):  # one at a time, since all the steps can take much memory
        own = np.flatnonzero(first == cell)[:, None]
        beside = np.flatnonzero(hops[cell, first] <= MOST_SLACK)
        at_first, at_second = hops[cell, first[beside]], hops[second[own], second[beside]]
        is_step = np.maximum(at_first, at_second) <= np.minimum(slack[own], slack[beside])
        i, j = np.nonzero(is_step | (at_first + at_second <= 1))
        ends = bundle[own[i, 0]], bundle[beside[j]]
        steps = coo_array((np.ones(i.size, bool), ends), shape=(first.size, first.size))
        bundle = csgraph.connected_components(steps, directed=False)[1][bundle]
    found = np.zeros(is_linked.shape, np.int32)
    found[first, second] = bundle + 1
    return found
