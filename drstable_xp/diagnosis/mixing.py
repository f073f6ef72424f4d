"""Merged and separated: two groups that mix far more, or far less, than in the data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from drstable_xp.diagnosis.groups import Groups, pair_counts
from drstable_xp.diagnosis.neighbourhoods import Neighbourhoods
from drstable_xp.diagnosis.results import Finding, share
from drstable_xp.runtime.arrays import Array, Device

# The least change in a group's share of neighbours, with the least ratio of the two groups' links.
MERGED, SEPARATED = ((0.1, 1.5), (0.05, 3.0)), ((0.1, 4.0),)
STANDARD_ERRORS = 4

_Sides = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Mixing:
    """[g, h] counts the neighbours in group h of the rows of group g. Both are CSR arrays."""

    in_data: Any
    in_picture: Any

    @classmethod
    def of(cls, near: Neighbourhoods, groups: Groups) -> Mixing:
        count = len(groups.names)
        codes = groups.codes.astype(np.int32)
        used = np.arange(near.k) < _depths(groups)[codes, None]
        own = np.repeat(codes, used.sum(axis=1))
        return cls(*(pair_counts(own, codes[x[used]], count) for x in (near.true, near.embedded)))


def shares(table: Any, device: Device) -> Array:
    """Dense, and with no second copy on the host."""
    dense = table.astype(np.float64).toarray()
    dense /= table.sum(axis=1)[:, None]
    return device.xp.asarray(dense, device=device.handle)


def own_shares(table: Any) -> np.ndarray:
    """The diagonal of `shares`."""
    return table.diagonal() / table.sum(axis=1)


def _depths(groups: Groups) -> np.ndarray:
    """A group of m rows is asked for m − 1 neighbours at most: any more must be strangers."""
    return np.maximum(groups.sizes - 1, 1)


def merged(near: Neighbourhoods, groups: Groups, mixing: Mixing) -> Iterator[Finding]:
    for g, h in _changed(mixing.in_picture, mixing.in_data, MERGED, groups, is_mutual=False):
        if groups.islands is None or groups.islands[g] == groups.islands[h]:
            sides = _sides(near.embedded, near.true, groups, g, h)
            yield _finding("merged", "are merged", groups, mixing, g, h, sides)


def separated(near: Neighbourhoods, groups: Groups, mixing: Mixing) -> Iterator[Finding]:
    for g, h in _changed(mixing.in_data, mixing.in_picture, SEPARATED, groups, is_mutual=True):
        sides = _sides(near.true, near.embedded, groups, g, h)
        yield _finding(
            "separated", "are drawn apart, but mix in the data", groups, mixing, g, h, sides
        )


def _changed(
    more: Any, less: Any, rules: Sequence[tuple[float, float]], groups: Groups, is_mutual: bool
) -> list[list[int]]:
    """Each pair once, led by the group whose share changed more.

    With `is_mutual`, links count only as far as they are returned: many rows can point at a few
    hubs of another group, which do not point back.
    """
    totals = more.sum(axis=1)  # those of `less` too

    def judged(g: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        a, b = more[g, h], less[g, h]
        if is_mutual:
            a = np.minimum(a, more[h, g])
        change = a / totals[g] - b / totals[g]
        met = [(change >= x) & (a + more[h, g] >= ratio * (b + less[h, g])) for x, ratio in rules]
        passes = np.logical_or.reduce(met) & groups.judged[g] & groups.judged[h] & (g != h)
        return change, passes & (a - b >= STANDARD_ERRORS * np.sqrt(a + b))

    g, h = (more >= STANDARD_ERRORS**2).nonzero()  # no fewer links can pass
    if not g.size:
        return []
    change, passes = judged(g, h)
    back, passes_back = judged(h, g)
    leads = (change > back) | ((change == back) & (g < h))
    return np.c_[g, h][passes & (leads | ~passes_back)].tolist()


def _sides(more: np.ndarray, less: np.ndarray, groups: Groups, g: int, h: int) -> _Sides:
    """The rows of each group that have more of the other in the one list than in the other."""
    found = []
    for own, other in (g, h), (h, g):
        rows = groups.members[own]
        depth = _depths(groups)[own]
        a, b = ((groups.codes[x[rows, :depth]] == other).sum(axis=1) for x in (more, less))
        found.append(rows[a > b])
    return tuple(found)


def _finding(
    kind: str, verdict: str, groups: Groups, mixing: Mixing, g: int, h: int, sides: _Sides
) -> Finding:
    in_data, in_picture = (
        float(x[g, h] / x[[g]].sum()) for x in (mixing.in_data, mixing.in_picture)
    )
    first, second = groups.called(g), groups.called(h)
    return Finding(
        kind=kind,
        groups=(groups.names[g], groups.names[h]),
        text=f"{first[0].upper()}{first[1:]} and {second} {verdict}: {share(in_picture)} of the "
        f"neighbours of {first} belong to {second} in the map, "
        f"and {share(in_data)} in the data.",
        figures={"in_data": in_data, "in_picture": in_picture},
        rows=np.union1d(*sides),
        sides=sides,
    )
