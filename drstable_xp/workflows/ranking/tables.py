"""What the results of a ranking share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from drstable_xp.core.results import Result

if TYPE_CHECKING:
    import pandas as pd


class InRankOrder(Result):
    """A table of the items in their given order, which is printed by its first column, a rank."""

    def _printed(self) -> pd.DataFrame:
        table = self.to_frame()
        return table.iloc[table.iloc[:, 0].to_numpy().argsort(stable=True)]
