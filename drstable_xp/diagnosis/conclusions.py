"""What may be concluded: the checks that a map passed, and no more than those show."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from drstable_xp.diagnosis import mixing, tears
from drstable_xp.diagnosis.groups import FEWEST_ROWS, Groups
from drstable_xp.diagnosis.neighbourhoods import Neighbourhoods
from drstable_xp.diagnosis.results import Finding, share
from drstable_xp.spaces.base import Space

FEW_MISPLACED = 0.02
MOST_LOST = 0.15  # of a sound group's own neighbours, and of its points
MOST_CUT = 100  # the largest groups stand for the rest


def sound(
    groups: Groups, tables: mixing.Mixing, findings: list[Finding], flagged: np.ndarray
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
    if total == 1:
        text = f"No tear, seam or fold was found in the one group, {groups.listed(passed)}."
    else:
        text = "No merge, false gap, tear, seam or fold was found in "
        if len(passed) == total:
            text += f"the {total:,} groups."
        else:
            text += f"{len(passed):,} of the {total:,} groups: {groups.listed(passed)}."
        text += " That compares the map with the data, and does not show that the groups are real."
    if scattered:
        text += f" Too scattered to count among them: {groups.listed(scattered)}."
    if small := int((~groups.judged).sum()):
        text += f" Groups under {FEWEST_ROWS} rows ({small:,}) are not judged."
    yield text


def joined(
    original: Space, near: Neighbourhoods, groups: Groups, tables: mixing.Mixing
) -> Iterator[str]:
    """A group does not stand apart if its border is crossed about as often as a cut through it."""
    inside = tables.in_data.diagonal()
    border = np.minimum(tables.in_data.sum(axis=0), tables.in_data.sum(axis=1)) - inside
    cut = groups.largest(MOST_CUT)
    found = [
        g
        for g in sorted(cut)
        if border[g] >= tears.FEWEST_LINKS
        and border[g] >= BORDER * tears.across_a_cut(original, near, groups.members[g])
    ]
    if not found:
        return
    among = f"the {len(cut):,} {'largest ' if len(cut) < groups.judged.sum() else ''}groups"
    if len(found) == len(cut):
        text = f"{among.capitalize()} do not stand apart in the data."
    else:
        verb = "does" if len(found) == 1 else "do"
        text = f"{len(found):,} of {among} {verb} not stand apart in the data: "
        text += f"{groups.listed(found)}."
    yield f"{text} Neighbours cross such a group's border about as often as a cut through it."


def placed(near: Neighbourhoods, flagged: np.ndarray) -> Iterator[str]:
    if flagged.mean() < FEW_MISPLACED:
        yield (
            f"{'Few points are' if flagged.any() else 'No point is'} drawn alone among strangers. "
            f"On average {share(near.kept)} of a point's {near.k} nearest in the "
            "map are true neighbours."
        )


BORDER = 0.6
