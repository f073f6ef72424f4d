"""The findings about groups and regions, with each fault named once."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from drstable_xp.diagnosis import folds, mixing, tears
from drstable_xp.diagnosis.groups import FEWEST_ROWS, Groups, islands
from drstable_xp.diagnosis.misplaced import far_rank
from drstable_xp.diagnosis.neighbourhoods import Neighbourhoods
from drstable_xp.diagnosis.results import Finding
from drstable_xp.spaces.base import Space

SAME_FAULT = {
    "merged": ("merged", "folded"),
    "folded": ("merged",),
    "torn": ("torn", "separated"),
}
REPEATED = 2 / 3  # of a finding's rows, or of its links


def findings(
    embedding: Space, near: Neighbourhoods, groups: Groups, tables: mixing.Mixing, order: np.ndarray
) -> tuple[list[Finding], list[Finding]]:
    """Those about the groups, and the others. Labels replace only what they repeat."""
    if groups.islands is not None:
        of_islands, bundles = _unlabelled(embedding, near, groups, tables, order)
        return of_islands, [attributed(x, groups) for x in bundles]
    found = [
        *mixing.merged(near, groups, tables),
        *tears.torn(embedding, near, groups),
        *mixing.separated(near, groups, tables),
    ]
    drawn = islands(embedding, near)
    of_islands, bundles = _unlabelled(embedding, near, drawn, mixing.Mixing.of(near, drawn), order)
    named = {name for x in found for name in x.groups}
    others = [attributed(_without_islands(x), groups) for x in of_islands + bundles]
    return found, [x for x in others if not named.issuperset(x.groups) or _new([x], found)]


def _unlabelled(
    embedding: Space, near: Neighbourhoods, drawn: Groups, tables: mixing.Mixing, order: np.ndarray
) -> tuple[list[Finding], list[Finding]]:
    """Those about the islands, and the other folds and seams. One fold may span many merges."""
    merges = [x for x in mixing.merged(near, drawn, tables) if _reaches_far(x, near, drawn)]
    torn = [x for x in tears.torn_islands(embedding, near, drawn) if _reaches_far(x, near, drawn)]
    bundles = _new([*folds.folds(near, order), *folds.seams(embedding, near, order)], merges + torn)
    return _new(merges, bundles) + torn, bundles


def _reaches_far(finding: Finding, near: Neighbourhoods, drawn: Groups) -> bool:
    """Clumps of replicates make many small islands, and a stretch changes which ones border."""
    is_torn = finding.kind == "torn"
    lists, ranks = (near.true, near.true_ranks) if is_torn else (near.embedded, near.embedded_ranks)
    one, other = map(drawn.names.index, finding.groups)
    rows = finding.rows
    opposite = np.where(drawn.codes[rows] == one, other, one)
    is_across = drawn.codes[lists[rows]] == opposite[:, None]
    reach = np.quantile(ranks[rows][is_across], 0.75)
    return bool(reach > min(4 * near.k, far_rank(near.n, near.k)))


def _new(found: list[Finding], earlier: list[Finding]) -> list[Finding]:
    return [x for x in found if not any(_repeats(x, other) for other in earlier)]


def _repeats(finding: Finding, other: Finding) -> bool:
    if other.kind not in SAME_FAULT[finding.kind]:
        return False
    if finding.links is None:
        return bool(np.isin(finding.rows, other.rows).mean() > REPEATED)
    is_named = np.isin(finding.links, other.rows).all(axis=1)
    for side in other.sides:
        is_named &= ~np.isin(finding.links, side).all(axis=1)
    return bool(is_named.mean() > REPEATED)


def _without_islands(finding: Finding) -> Finding:
    """A map with labels does not show the parts of an island by which a merge is worded."""
    if finding.kind != "merged":
        return finding
    text = (
        f"Two clusters of the data are merged: {finding.rows.size:,} of their points are drawn "
        "beside points of the other."
    )
    return replace(finding, text=text)


def attributed(finding: Finding, groups: Groups) -> Finding:
    """With the groups that have more than a few of its rows, those with the most first."""
    counts = np.bincount(groups.codes[finding.rows])
    most = np.argsort(-counts, stable=True)
    most = most[counts[most] >= min(FEWEST_ROWS, counts.max())].tolist()
    where = f" These points belong to {groups.listed(most)}." if len(groups.names) > 1 else ""
    return replace(finding, groups=tuple(groups.names[g] for g in most), text=finding.text + where)
