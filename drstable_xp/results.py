"""What all results share: a table form, shown as text or as HTML in a notebook."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from drstable_xp.backend import to_host

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """Subclasses are frozen dataclasses, declared with repr=False and eq=False."""

    def to_frame(self) -> pd.DataFrame:
        raise NotImplementedError

    def _is_fitted(self) -> bool:
        """Whether it is a picture that was optimised for the rank scores, which so flatter it."""
        return False

    def _title(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        table = self.to_frame().to_string(
            max_rows=20, min_rows=10, line_width=110, float_format="{:.6g}".format
        )
        return f"{self._title()}\n{table}"

    def _repr_html_(self) -> str:
        import html

        table = self.to_frame().to_html(max_rows=20, float_format="{:.6g}".format)
        return f"<p>{html.escape(self._title())}</p>{table}"


def frame(columns: dict[str, Any], index: str | list[str] | None = None) -> pd.DataFrame:
    """A host data frame from 1-D arrays on any device. Columns that are None are left out."""
    import pandas as pd

    table = pd.DataFrame({name: to_host(x) for name, x in columns.items() if x is not None})
    return table.set_index(index) if index else table


def long_frame(tables: dict[str, Any], rows: Any, k: Any, first: str = "row") -> pd.DataFrame:
    """A data frame indexed by (row, k) from arrays of shape (rows, k)."""
    rows, k = to_host(rows), to_host(k)
    columns = {name: to_host(x).ravel() for name, x in tables.items() if x is not None}
    index = {first: np.repeat(rows, k.size), "k": np.tile(k, rows.size)}
    return frame(index | columns, [first, "k"])
