"""Parquet files."""

from dataclasses import replace

import numpy as np
import pandas as pd

from drstable_xp.backend import require
from drstable_xp.io import limits
from drstable_xp.io.cells import as_text, is_value
from drstable_xp.io.columns import Columns
from drstable_xp.io.options import Source
from drstable_xp.io.table import Table


def read_parquet(source: Source) -> Table:
    with require("pyarrow.parquet", extra="files").ParquetFile(source.path) as file:
        size = file.metadata.num_rows * file.metadata.num_columns
        limits.check_size(size, limits.MAX_VALUES, "cells")
        frame = file.read().to_pandas()
        has_index = bool((file.schema_arrow.pandas_metadata or {}).get("index_columns"))
    if frame.empty:
        raise ValueError("no rows to read")
    is_default = not any(frame.index.names) and frame.index.equals(pd.RangeIndex(len(frame)))
    if not is_default:
        names = [name or "" for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)

    series = [column for _, column in frame.items()]
    headings = dict(enumerate(map(as_text, frame.columns)))
    numeric = [j for j, column in enumerate(series) if _holds_numbers(column)]
    columns = Columns(headings, numeric, source, header=True)
    values = np.empty((len(frame), len(columns.numeric)))
    for at, j in enumerate(columns.numeric):
        try:
            values[:, at] = series[j].to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError):
            values[:, at] = pd.to_numeric(series[j].astype(str), errors="coerce")
        if bad := np.flatnonzero(~np.isfinite(values[:, at]))[:1].tolist():
            raise columns.bad_cell(bad[0] + 1, j, texts(series[j])[bad[0]])
    text = {j: texts(series[j]) for j in columns.text}
    table = columns.table(values, text, range(1, len(frame) + 1), [])
    if has_index and is_default and table.ids is None:
        return replace(table, ids=tuple(map(str, range(len(frame)))), numbered=True)
    return table


def texts(column: pd.Series) -> list[str]:
    """The column as text, empty where a value is missing."""
    pairs = zip(column.tolist(), column.isna(), strict=True)
    return ["" if missing else as_text(value) for value, missing in pairs]


def _holds_numbers(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    head = texts(column.head(100))
    return column.dtype.kind in "biuf" or 2 * sum(map(is_value, head)) > len(head)
