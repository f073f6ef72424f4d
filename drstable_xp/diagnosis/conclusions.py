"""What may be concluded: the checks that a map passed, and no more than those show."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from drstable_xp.diagnosis import bundles, mixing, tears
from drstable_xp.diagnosis.groups import FEWEST_ROWS, Groups
from drstable_xp.diagnosis.neighbourhoods import Neighbourhoods
from drstable_xp.diagnosis.results import Finding, share
from drstable_xp.spaces.base import Space

FEW_MISPLACED = 0.02
MOST_LOST = 0.15  # of a sound group's own neighbours, and of its points
MOST_CUT = 100  # only the largest groups are cut
BORDER = 0.6  # the links across a group's border, over those across a cut through it


def copies(near: Neighbourhoods, reaches: np.ndarray) -> Iterator[str]:
    """`reaches` has the length in the data from each row to its last true neighbour."""
    if (repeated := float(np.mean(reaches <= 0))) > 0.5:
        yield (
            f"For {share(repeated)} of the rows, the {near.k} nearest are all copies. What follows "
            "shows only that copies are drawn together: diagnose the distinct rows for more."
        )


def sound(
    near: Neighbourhoods,
    groups: Groups,
    tables: mixing.Mixing,
    findings: list[Finding],
    flagged: np.ndarray,
) -> Iterator[str]:
    """No finding names a sound group, nor is it scattered thinly over many others."""
    named = {name for finding in findings for name in finding.groups}
    lost = mixing.own_shares(tables.in_data) - mixing.own_shares(tables.in_picture)
    holds = np.maximum(lost, np.bincount(groups.codes, flagged) / groups.sizes) < MOST_LOST
    unnamed = [g for g in np.flatnonzero(groups.judged).tolist() if groups.names[g] not in named]
    passed = [g for g in unnamed if holds[g]]
    scattered = [g for g in unnamed if not holds[g]]
    if not passed:
        return
    total = int(groups.judged.sum())
    has_bundles = bundles.can_be_found(near.n, near.k)
    faults = [*(["merge", "false gap"] if total > 1 else []), "tear"]
    *first, last = [*faults, "seam", "fold"] if has_bundles else faults
    text = f"No {', '.join(first)}{' or ' if first else ''}{last} was found in "
    if total == 1:
        text += f"the one group, {groups.listed(passed)}."
    elif len(passed) == total:
        text += f"the {total:,} groups."
    else:
        text += f"{len(passed):,} of the {total:,} groups: {groups.listed(passed)}."
    if total > 1:
        text += " That compares the map with the data, and does not show that the groups are real."
    if not has_bundles:
        text += f" Seams and folds can be missed among {near.n:,} rows at k = {near.k}."
    if scattered:
        text += f" Too scattered to count among them: {groups.listed(scattered)}."
    if small := int((~groups.judged).sum()):
        text += f" Groups under {FEWEST_ROWS} rows ({small:,}) are not judged."
    yield text


def joined(original: Space, near: Neighbourhoods, groups: Groups) -> Iterator[str]:
    """A group does not stand apart if its border is crossed about as often as a cut through it.

    Only rows that have most of their neighbours in their own group count: a stray in another
    group's midst has many links to it, even where a valley lies between the two.
    """
    is_own = groups.codes[near.true] == groups.codes[:, None]
    is_core = is_own.mean(axis=1) > 0.5
    crosses = ~is_own & is_core[:, None] & is_core[near.true]
    leaving = np.bincount(groups.codes, crosses.sum(axis=1))
    entering = np.bincount(groups.codes[near.true[crosses]], minlength=leaving.size)

    def is_joined(g: int) -> bool:
        rows = groups.members[g]
        core = rows[is_core[rows]]
        if 2 * core.size <= rows.size:
            return True
        border = min(leaving[g], entering[g])
        return border > 0 and border >= BORDER * tears.across_a_cut(original, near, core)

    cut = [g for g in groups.largest(MOST_CUT) if groups.sizes[g] > near.k]
    found = [g for g in sorted(cut) if is_joined(g)]
    if not found:
        return
    if len(found) == len(groups.names):
        text = f"The {len(found):,} groups do"
    else:
        text = f"{groups.listed(found)} {'does' if len(found) == 1 else 'do'}"
    yield (
        f"{text[0].upper()}{text[1:]} not stand apart in the data: neighbours cross the border "
        "about as often as a cut through the group, or more."
    )


def placed(near: Neighbourhoods, flagged: np.ndarray, findings: list[Finding]) -> Iterator[str]:
    """Only single points are flagged, which does not clear a map that has regions out of place."""
    if flagged.mean() >= FEW_MISPLACED:
        return
    text = (
        f"On average {share(near.kept)} of a point's {near.k} nearest in the map are true "
        "neighbours."
    )
    if not findings:
        text = f"{'Few points are' if flagged.any() else 'No point is'} misplaced. {text}"
    yield text
