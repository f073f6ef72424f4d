"""Flattened: a direction of the data is dropped, so what lies along it is drawn together."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from drstable_xp.diagnosis.neighbourhoods import Neighbourhoods, lengths
from drstable_xp.diagnosis.results import Finding, share
from drstable_xp.spaces.base import Space

FACTOR = 2.5  # a plain stretch reaches it only at about 20 times as wide
LEAST_SHARE = 0.15  # of the rows


def flattened(
    original: Space, near: Neighbourhoods, reaches: np.ndarray, others: list[Finding]
) -> Iterator[Finding]:
    """It goes by distances, as the ranks stray as much in any noisy cluster.

    `reaches` has the length in the data from each row to its last true neighbour. Rows that one
    of the `others` names are left out, since merges and folds bring distant rows together too.
    """
    is_open = reaches > 0
    for finding in others:
        if finding.kind in ("merged", "folded", "misplaced"):
            is_open[finding.rows] = False
    rows = np.flatnonzero(is_open)
    column = near.embedded_ranks[rows].argsort(axis=1)[:, 2 * near.k // 3]
    shown = near.embedded[rows, column]
    rows = rows[lengths(original, rows, shown) > FACTOR * np.maximum(reaches[rows], reaches[shown])]
    if rows.size < max(LEAST_SHARE * near.n, near.k):
        return
    yield Finding(
        kind="flattened",
        groups=(),
        text=f"The map is flattened around {rows.size:,} points ({share(rows.size / near.n)}): in "
        f"the data, a third or more of the neighbours that it shows them are over {FACTOR} times "
        "as far away as any true one.",
        figures={"share": rows.size / near.n},
        rows=rows,
    )
