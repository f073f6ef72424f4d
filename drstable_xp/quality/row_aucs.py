"""Each query row's R_NX AUC, for several pictures in one pass over the original."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from drstable_xp.accelerators.choice import Task
from drstable_xp.backend import Array, Place
from drstable_xp.execution.jobs import Tally
from drstable_xp.execution.planning import Plan, plan_search
from drstable_xp.execution.settings import Resources
from drstable_xp.quality.rank_counts import auc_weights
from drstable_xp.spaces.base import Space

UNIT = 2**52  # worths are whole parts of this many, so that their sums are alike everywhere


@dataclass(frozen=True)
class RowAucs(Tally):
    """Of shape (rows, pictures). Over all the rows, a column's mean is `coranking`'s AUC."""

    values: Array


@dataclass(frozen=True)
class RowAucJob:
    """A pair counts at every k from the larger of its two ranks on, so that gives its worth."""

    original: Space
    pictures: tuple[Space, ...]
    rows: Array

    @property
    def place(self) -> Place:
        return self.original.place

    @property
    def n_rows(self) -> int:
        return self.rows.shape[0]

    def bind(self, resources: Resources) -> tuple[Plan, Callable[[slice], RowAucs]]:
        place, n, spaces = self.place, self.original.n, (self.original, *self.pictures)
        xp, most = place.xp, max(4 * place.chunk // n, 8)
        plan, (original, *pictures) = plan_search(
            spaces, [n] * len(spaces), self.n_rows, resources, most, 64 * n, task=Task.ORDER
        )
        k, ranks = np.arange(1, n - 1), place.arange(0, n)
        shares = auc_weights(n) / (n - 1 - k)
        worths = np.pad(np.cumsum((shares * (n - 1) / k)[::-1])[::-1], 1)
        worths, chance = place.asarray(np.rint(worths * UNIT).astype(np.int64)), float(shares @ k)

        def work(block: slice) -> RowAucs:
            true, totals = original.order(self.rows[block]), []
            for picture in pictures:
                rho = picture.ranks_in(true, picture.order(self.rows[block]))
                totals.append(xp.sum(worths[xp.maximum(rho, ranks)], axis=1))
            return RowAucs(xp.astype(xp.stack(totals, axis=1), xp.float64) / UNIT - chance)

        return plan, work
