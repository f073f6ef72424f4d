"""Check a table of indicators, keep its names, and scale its columns."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.alignment import row_order
from drstable_xp.core.frames import as_pandas
from drstable_xp.errors import Message, Phrase
from drstable_xp.runtime.arrays import Array, Device, dense_rows, namespace, to_host

if TYPE_CHECKING:
    import pandas as pd

ORIENT = Phrase("orient", "--orient")
FILL = Phrase('missing="regression"', "--missing regression")
MOST_LISTED = 10
# A column of each type is constant if its range is within this share of its largest value.
ROUNDING = {"bfloat16": 2.0**-7, "float16": 2.0**-10, "float32": 2.0**-21, "int": 0.0}
ROUNDING_OF_DOUBLES = 2.0**-50


@dataclass(frozen=True)
class IndicatorTable:
    """A table on any device, with the names of its rows and columns, and the columns' types."""

    values: Array
    items: pd.Index
    indicators: pd.Index
    types: Sequence[Any]

    @classmethod
    def of(cls, table: Any) -> IndicatorTable:
        import pandas as pd

        if isinstance(table, IndicatorTable):
            return table
        table = as_pandas(table)
        table = table.to_frame() if isinstance(table, pd.Series) else table
        values = validation.as_array(table, "table")
        values = values[:, None] if values.ndim == 1 else values
        if values.ndim != 2 or 0 in values.shape:
            raise ValueError(
                f"table must have shape (items, indicators), neither 0, not {tuple(values.shape)}"
            )
        n, width = values.shape
        names = validation.columns_of(table)
        items = table.index if isinstance(table, pd.DataFrame) else pd.RangeIndex(n)
        if names is not None:
            return cls(values, items, names, table.dtypes.tolist())
        kind = getattr(table, "dtype", values.dtype)
        return cls(values, items, pd.RangeIndex(width), [kind] * width)

    def dense(self, allows_gaps: bool) -> Array:
        """The values in float64, with NaN for a gap."""
        n = self.values.shape[0]
        if n < 2:
            raise ValueError("at least 2 items are needed for a ranking, and the table has 1")
        values = dense_rows(self.values, slice(0, n))
        xp = namespace(values)
        self._refuse(xp.isinf(values), "infinite", "mend them")
        if not allows_gaps:
            remedy = Message("drop their rows or columns, or estimate them with ", FILL)
            self._refuse(xp.isnan(values), "missing", remedy)
        return values

    def _refuse(self, faults: Array, kind: str, remedy: str) -> None:
        if count := int(namespace(faults).count_nonzero(faults)):
            row, column = validation.first_true(faults)
            said = (
                f"the table has {count:,} {kind} value{'s' if count > 1 else ''}, first for item "
                f"{self.items.tolist()[row]!r} in indicator {self.indicators.tolist()[column]!r}; "
            )
            raise ValueError(Message(said, remedy))

    def counting(self, values: Array, weights: np.ndarray) -> np.ndarray:
        """The numbers of the columns that have weight and tell items apart. Warns of constants."""
        varies = _varies(values, self.types)
        kept = np.flatnonzero(varies & (weights > 0))
        if not kept.size:
            which = "every indicator that has a weight" if varies.any() else "every indicator"
            raise ValueError(f"{which} is constant, so the items cannot be ranked")
        if constant := listed(self.indicators[~varies & (weights > 0)]):
            said = "empty or constant indicators are left out, and have the loading 0"
            validation.warn(f"{said}: {constant}")
        return kept

    def guide(self, orient: Any, values: Array, table: Any) -> Array:
        """The column that `orient` stands for, standardised. Its gaps take its mean."""
        device = Device.of(values)
        n = values.shape[0]
        if isinstance(orient, str | tuple | numbers.Number):
            j = self.position(orient, ORIENT)
            column = to_host(values[:, j])
            kind = self.types[j]
        else:
            column = to_host(validation.as_array(orient, "orient"))
            kind = column.dtype
            if column.shape != (n,) or np.isinf(column).any():
                raise ValueError(Message(ORIENT, f" must give a number for each of the {n} items"))
            order = row_order(orient, "orient", table, "table")
            column = (column if order is None else column[order]).astype(np.float64)
        if not _varies(column[:, None], [kind])[0]:
            raise ValueError(Message(ORIENT, " is the same for every item, so gives no direction"))
        known = ~np.isnan(column)
        guide = np.zeros(n)
        guide[known] = standardized(column[known, None])[:, 0] / math.sqrt(known.mean())
        return device.asarray(guide)

    def per_indicator(self, given: Any, argument: Phrase) -> np.ndarray:
        """A number for each column, from a list of them or by the columns' names."""
        names = self.indicators.tolist()
        if hasattr(given, "items"):
            pairs = [(self.position(key, argument), value) for key, value in given.items()]
            by_position = dict(pairs)
            if len(by_position) < len(pairs):
                raise ValueError(Message(argument, " names an indicator twice"))
            if absent := [name for j, name in enumerate(names) if j not in by_position]:
                said = f" has no value for {listed(absent)}; give each one, or leave it out "
                raise ValueError(Message(argument, said, Phrase("of the table", "with --drop")))
            given = [by_position[j] for j in range(len(names))]
        found = to_host(validation.as_array(given, str(argument))).astype(np.float64)
        if found.shape != (len(names),):
            said = f" must give a number for each of the {len(names)} indicators: {listed(names)}"
            raise ValueError(Message(argument, said))
        return found

    def position(self, key: Any, argument: Phrase) -> int:
        """A column's name, or else its position from 0."""
        names = self.indicators.tolist()
        found = [j for j, name in enumerate(names) if name == key]
        if isinstance(key, bool) or not (found or isinstance(key, numbers.Integral)):
            said = f": {key!r} is not among the indicators {listed(names)}"
            raise ValueError(Message(argument, said))
        if len(found) > 1:
            said = f": {key!r} names {len(found)} columns; go by position"
            raise ValueError(Message(argument, said))
        return found[0] if found else validation.whole_number(key, str(argument), 0, len(names) - 1)


def listed(names: Iterable[Any]) -> str:
    names = list(names)
    more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return ", ".join(map(repr, names[:MOST_LISTED])) + more


def extremes(values: Array) -> tuple[Array, Array]:
    """The least and the greatest value of each column, whatever its gaps."""
    xp = namespace(values)
    gaps = xp.isnan(values)
    low = xp.min(xp.where(gaps, math.inf, values), axis=0)
    high = xp.max(xp.where(gaps, -math.inf, values), axis=0)
    return low, high


def _varies(values: Array, types: Sequence[Any]) -> np.ndarray:
    """Differences in the last bits, as of 0.1 + 0.2 from 0.3, must not become an indicator."""
    low, high = map(to_host, extremes(values))
    rounding = np.array([_rounding(kind) for kind in types])
    size = np.nan_to_num(np.maximum(high, -low))
    return (low < high) & (high / 2 - low / 2 > rounding / 2 * size)


def _rounding(kind: Any) -> float:
    name = str(getattr(kind, "numpy_dtype", kind))  # NumPy's name is within every library's
    return next((x for key, x in ROUNDING.items() if key in name), ROUNDING_OF_DOUBLES)


def centred(values: Array) -> tuple[Array, Array]:
    """Centred columns whose squares stay in range, and the power of two that each is divided by."""
    device = Device.of(values)
    xp = device.xp
    units = device.asarray(np.ldexp(0.5, np.frexp(to_host(xp.max(xp.abs(values), axis=0)))[1]))
    values = values / units
    values -= values[0, :] + 0  # taken off first, so that a large offset costs no digits
    values -= xp.mean(values, axis=0)
    return values, units


def standardized(values: Array) -> Array:
    """Columns of mean 0 and variance 1. None may be constant."""
    values = centred(values)[0]
    values /= namespace(values).std(values, axis=0)
    return values
