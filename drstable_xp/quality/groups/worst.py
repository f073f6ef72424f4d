"""The groups that each embedding draws worst, for the terminal and the report alike."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from drstable_xp.quality.comparison import Comparison
from drstable_xp.quality.neighbourhood.scores import Scores
from drstable_xp.runtime.arrays import to_host

WORST_GROUPS = 3


def shown(scores: Scores) -> tuple[str, ...]:
    """The measures that a short table has."""
    usual = ("trustworthiness", "continuity", "r_nx")
    return usual if scores.mixing is None else (*usual, "mixing")


@dataclass(frozen=True)
class WorstGroup:
    embedding: Hashable
    label: Hashable
    rows: int
    scores: tuple[float, ...]  # of those `shown`


def worst_groups(comparison: Comparison[Any]) -> list[WorstGroup]:
    """By R_NX at the smallest k, where a group's own neighbourhoods count most."""
    at = int(to_host(comparison.k).argmin())
    found = []
    for name in comparison.ranking[at]:
        if (groups := comparison[name].by_group) is None:
            continue
        table = np.column_stack([to_host(getattr(groups, x))[:, at] for x in shown(groups)])
        counts = to_host(groups.count).tolist()
        for g in np.argsort(to_host(groups.r_nx)[:, at], stable=True)[:WORST_GROUPS]:
            found.append(WorstGroup(name, groups.labels[g], counts[g], tuple(table[g].tolist())))
    return found
