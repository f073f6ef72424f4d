"""Bundles: the links of one space that join the same two regions, far apart in the other space."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from drstable_xp.diagnosis import pieces
from drstable_xp.diagnosis.groups import FEWEST_ROWS
from drstable_xp.diagnosis.tears import FEWEST_LINKS

MOST_CELLS = 150
MOST_SLACK = 2  # the steps from cell to cell that part two links of a bundle, at either end

Sides = tuple[np.ndarray, np.ndarray]


def bundles(
    lists: np.ndarray, is_far: np.ndarray, other_lists: np.ndarray, order: np.ndarray
) -> Iterator[Sides]:
    """The two sides of each bundle among the far links of `lists`, the larger first.

    The other space is divided into cells, around rows that are drawn from `order`. Links between
    cells that touch are left out.
    """
    if not is_far.any():
        return
    cell, touch = _cells(other_lists, order)
    is_far = is_far & ~touch[cell[:, None], cell[lists]]
    starts, ends = np.nonzero(is_far)[0].astype(np.int32), lists[is_far]
    is_linked = np.zeros_like(touch)
    is_linked[cell[starts], cell[ends]] = True
    bundle_of = _parallel(is_linked & is_linked.T, touch)
    there = bundle_of[cell[starts], cell[ends]]
    reverse = np.zeros(bundle_of.max() + 1, np.int64)
    reverse[bundle_of] = bundle_of.T
    is_large = np.bincount(there, minlength=reverse.size) >= FEWEST_LINKS
    # Noise makes a bundle that is its own reverse, and so has no two sides.
    is_first = np.arange(reverse.size) < reverse
    for bundle in np.flatnonzero(is_first & is_large & is_large[reverse]):
        forward, backward = there == bundle, there == reverse[bundle]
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


def _parallel(is_linked: np.ndarray, touch: np.ndarray) -> np.ndarray:
    """The bundle of each ordered pair of cells, from 1; 0 if the two are not linked.

    Two pairs are in one bundle if they share one cell and their others touch. The further apart
    their own two cells lie, the more both ends may differ. Near a crease, that would lead from a
    pair to its own reverse.
    """
    from scipy.sparse import coo_array, csgraph

    first, second = np.nonzero(is_linked)
    hops = csgraph.shortest_path(touch[:-1, :-1].astype(float), unweighted=True)
    hops = hops.clip(max=MOST_SLACK + 2).astype(np.int8)
    slack = hops[first, second] - 2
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
    found = np.zeros(touch.shape, np.int32)
    found[first, second] = bundle + 1
    return found
