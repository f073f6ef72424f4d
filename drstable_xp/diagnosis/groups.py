"""The groups to judge: the caller's labels, or else the map's islands."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from drstable_xp.diagnosis import pieces
from drstable_xp.diagnosis.neighbourhoods import Neighbourhoods
from drstable_xp.diagnosis.results import in_words
from drstable_xp.errors import Argument, Message
from drstable_xp.quality.labels import Labels
from drstable_xp.spaces.base import Space

FEWEST_ROWS = 5  # a smaller group is in the tables, but in no finding
MOST_GROUPS = 2000
ISLAND_SAMPLE, ISLAND_REACH = 5000, 1.0
LEAST_ISLAND, LEAST_PART = 0.005, 0.02  # as shares of all rows, and of the island
LONGEST_NAME, MOST_LISTED = 60, 5


@dataclass(frozen=True)
class Groups:
    """`islands` has each group's island, if they were found in the map."""

    names: tuple[Hashable, ...]
    codes: np.ndarray
    islands: np.ndarray | None = None

    @cached_property
    def members(self) -> list[np.ndarray]:
        return np.split(np.argsort(self.codes, stable=True), np.cumsum(self.sizes)[:-1])

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.names))

    @property
    def judged(self) -> np.ndarray:
        return self.sizes >= FEWEST_ROWS

    def called(self, group: int) -> str:
        """For use within a sentence."""
        name = "".join(c if c.isprintable() else " " for c in str(self.names[group]))
        name = name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…"
        return f'"{name}"' if self.islands is None else name

    def listed(self, some: list[int]) -> str:
        more = [f"{len(some) - MOST_LISTED:,} more"] if len(some) > MOST_LISTED else []
        return in_words([*map(self.called, some[:MOST_LISTED]), *more])

    def largest(self, most: int) -> list[int]:
        """Of those that are judged."""
        return [g for g in np.argsort(-self.sizes, stable=True)[:most].tolist() if self.judged[g]]


def pair_counts(first: np.ndarray, second: np.ndarray, count: int) -> Any:
    """How often each pair of groups occurs, as a CSR array: of many groups, few pairs do."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(first.size, np.int64), (first, second)), shape=(count, count))


def labelled(labels: Labels) -> Groups:
    groups = Groups(labels.names, labels.codes)
    count = len(labels.names)
    n = labels.codes.size
    if count > MOST_GROUPS:
        cause = f"and the limit is {MOST_GROUPS:,}"
    elif not groups.judged.any():
        cause = f"and none has the {FEWEST_ROWS} rows that it takes to judge a group"
    else:
        return groups
    raise ValueError(
        Message(
            Argument("labels"),
            f" puts {n:,} rows in {count:,} groups, {cause}; give coarser labels, or none",
        )
    )


def islands(embedding: Space, near: Neighbourhoods) -> Groups:
    """The map's islands, largest first, each divided where the data falls apart within it."""
    rows = np.arange(near.n)
    found = pieces.drawn(embedding, near, rows, ISLAND_SAMPLE, LEAST_ISLAND, ISLAND_REACH)
    found = pieces.filled(found, near.embedded, embedding, rows, near.execution)
    in_data = pieces.connected(near.true[:, : pieces.LINKS])
    names: list[Hashable] = []
    codes = np.zeros(near.n, np.int64)
    owners = []
    for island in range(found.max() + 1):
        own = np.flatnonzero(found == island)
        parts = pieces.large(in_data[own], max(pieces.FEWEST_ROWS, LEAST_PART * own.size))
        parts = pieces.spread(parts, pieces.within(near.true, own)).clip(0)
        codes[own], count = parts + len(names), int(parts.max()) + 1
        names += [
            f"island {island + 1}" + (f".{part + 1}" if count > 1 else "") for part in range(count)
        ]
        owners += [island] * count
    return Groups(tuple(names), codes, np.array(owners))
