"""Fit blocks, threads and prepared copies of the data into a memory budget."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from drstable_xp.execution.settings import Resources
from drstable_xp.kernels.search import Cost, Searcher
from drstable_xp.kernels.spaces import Space

NARROWEST_TILE = 256
# Below this many rows a block spends more on reading the columns than on using them, so
# tiles are narrowed before blocks are shortened further.
SHORTEST_GOOD_BLOCK = 32


@dataclass(frozen=True)
class Plan:
    """The shape of the work: rows per block, columns per tile of each cost, and threads."""

    rows: int
    columns: tuple[int, ...]
    threads: int
    accelerator: str = "off"


def fit(costs: Sequence[Cost], n_rows: int, resources: Resources, held: int = 0) -> Plan:
    """The largest useful block for steps that run one after another, with `held` bytes taken."""
    rows = min(-(-n_rows // resources.threads), *(cost.best_rows for cost in costs))
    rows = max(rows, min(n_rows, SHORTEST_GOOD_BLOCK, *(cost.best_rows for cost in costs)))
    width = max(cost.best_columns for cost in costs)
    threads = min(resources.threads, -(-n_rows // rows))

    def needed(rows: int, width: int) -> int:
        return max(cost.of(rows, min(width, cost.best_columns)) for cost in costs)

    resources.demand(held + needed(1, NARROWEST_TILE), "a block of one row")
    while held + threads * needed(rows, width) > resources.memory:
        if rows > SHORTEST_GOOD_BLOCK:
            rows = max(rows * 3 // 4, SHORTEST_GOOD_BLOCK)
        elif width > NARROWEST_TILE:
            width = max(-(-width // 2), NARROWEST_TILE)
        elif threads > 1:
            threads -= 1
        else:
            rows //= 2
    return Plan(rows, tuple(min(width, cost.best_columns) for cost in costs), threads)


def plan_search(
    spaces: Sequence[Space], listed: Sequence[int], n_rows: int, resources: Resources
) -> tuple[Plan, list[Searcher]]:
    """Searchers for several spaces that take turns on each block.

    `listed` gives each space's neighbours and targets per row. Prepared copies of the data
    may take half of the budget; a space that gets none is read anew for each tile.
    """
    held, resident = 0, []
    for space in spaces:
        size = Searcher.resident_bytes(space)
        resident.append(held + size <= resources.memory // 2)
        held += size * resident[-1]
    costs = [Searcher.cost(space, count) for space, count in zip(spaces, listed, strict=True)]
    if (
        held + max(cost.of(1, min(NARROWEST_TILE, cost.best_columns)) for cost in costs)
        > resources.memory
    ):
        held, resident = 0, [False] * len(spaces)
    plan = fit(costs, n_rows, resources, held)
    searchers = [Searcher(*each) for each in zip(spaces, resident, plan.columns, strict=True)]
    return replace(plan, accelerator="off"), searchers
