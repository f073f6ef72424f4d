"""A job is work on independent rows; its blocks' tallies combine into one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

from drstable_xp.backend import Array, Place, namespace
from drstable_xp.execution.planning import Plan
from drstable_xp.execution.settings import Resources


@dataclass(frozen=True)
class Tally:
    """`rows` has an entry for each row. `sums` are integers, so their order cannot matter.

    `items` are for rows whose outcomes do not fit in arrays.
    """

    rows: dict[str, Array] = field(default_factory=dict)
    sums: dict[str, Array] = field(default_factory=dict)
    items: list[Any] = field(default_factory=list)
    accelerator: str = "off"


class Job(Protocol):
    """Holds data and settings only; `bind` makes whatever is large or tied to a device.

    A job is a frozen dataclass, so that a cluster can move its arrays. It may set `rows_per_task`,
    when its rows are costly, and `needs_host`, to stay off a GPU.
    """

    @property
    def place(self) -> Place: ...

    @property
    def n_rows(self) -> int: ...

    def bind(self, resources: Resources) -> tuple[Plan, Callable[[slice], Tally]]: ...


def combine(tallies: Iterable[Tally]) -> Tally:
    """One tally from those of consecutive blocks, reduced as they come."""
    rows: dict[str, list[Array]] = {}
    sums: dict[str, Array] = {}
    items: list[Any] = []
    accelerator = "off"
    for tally in tallies:
        accelerator = accelerator if tally.accelerator == "off" else tally.accelerator
        items += tally.items
        for name, part in tally.rows.items():
            rows.setdefault(name, []).append(part)
        for name, part in tally.sums.items():
            sums[name] = sums[name] + part if name in sums else part
    joined = {name: namespace(rows[name][0]).concat(rows.pop(name)) for name in list(rows)}
    return Tally(joined, sums, items, accelerator)
