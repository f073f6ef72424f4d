"""Parquet files."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from drstable_xp.backend import require
from drstable_xp.io import limits
from drstable_xp.io.cells import are_codes, as_text, is_id_heading, is_value, listed, shown
from drstable_xp.io.columns import Columns
from drstable_xp.io.options import Declared, Source
from drstable_xp.io.table import Table


def read_parquet(source: Source) -> Table:
    frame, levels, is_counted = read_frame(source)
    frame = _with_zeros_beside_a_triangle(frame) if levels == 1 else frame
    series = [column for _, column in frame.items()]
    headings = dict(enumerate(map(as_text, frame.columns)))
    rows = range(1, len(frame) + 1)
    vectors = [j for j, column in enumerate(series) if _holds_vectors(column)]
    numeric = [j for j, x in enumerate(series) if j not in vectors and _holds_numbers(x)]
    features = [j for j in numeric if j >= levels and not is_id_heading(headings[j])]
    chosen = _choose_vectors(vectors, features, series, headings, source)
    if chosen is None:
        words = [j for j in features if series[j].dtype.kind not in "biuf"]
        codes = [j for j in words if words != features and are_codes(texts(series[j]))]
        codes += [j for j, x in enumerate(series) if isinstance(x.dtype, pd.CategoricalDtype)]
        declared = Declared(key=range(levels), text=codes, unused=vectors)
    else:
        unused = [j for j in [*features, *vectors] if j != chosen]
        declared = Declared(key=range(levels), unused=unused, exact=True)
        numeric.append(chosen)
    columns = Columns(headings, numeric, source, declared, header=True)

    parts = [_numbers(series[j], j, columns) for j in columns.numeric]
    values = np.column_stack(parts) if parts else np.empty((len(frame), 0))
    text = {j: [""] * len(frame) if j in vectors else texts(series[j]) for j in columns.text}
    notes = [] if chosen is None else [f"vectors from column {shown(headings[chosen])}"]
    table = columns.table(values, text, rows, notes)
    if is_counted and table.ids is None:
        table = replace(table, ids=tuple(map(str, range(len(frame)))), numbered=True)
    return replace(table, name=source.entry or table.name)


def read_frame(source: Source) -> tuple[pd.DataFrame, int, bool]:
    """The columns, how many of the first are pandas' index, and whether it has the default one."""
    with require("pyarrow.parquet", extra="files").ParquetFile(source.path) as file:
        groups = list(map(file.metadata.row_group, range(file.metadata.num_row_groups)))
        size = sum(x.column(j).num_values for x in groups for j in range(x.num_columns))
        limits.check_size(max(size, file.metadata.num_rows), limits.MAX_VALUES, "values")
        has_index = bool((file.schema_arrow.pandas_metadata or {}).get("index_columns"))
    frame = pd.read_parquet(source.path, partitioning=None).iloc[: source.options.last_row]
    if frame.empty:
        raise ValueError("no rows to read")
    if not any(frame.index.names) and frame.index.equals(pd.RangeIndex(len(frame))):
        return frame, 0, has_index
    names = [name or "" for name in frame.index.names]
    return frame.reset_index(names=names, allow_duplicates=True), len(names), False


def texts(column: pd.Series) -> list[str]:
    """The column as text, empty where a value is missing."""
    if column.dtype == np.float32:  # with the digits that a CSV file would have
        column = column.astype(str).astype(np.float64)
    pairs = zip(column.tolist(), column.isna(), strict=True)
    return ["" if missing else as_text(value) for value, missing in pairs]


def _with_zeros_beside_a_triangle(frame: pd.DataFrame) -> pd.DataFrame:
    """A distance table's empty half, as the zeros that are later filled by symmetry."""
    ids, square = frame.iloc[:, 0], frame.iloc[:, 1:]
    if len(ids) == square.shape[1] > 2 and texts(ids) == list(map(as_text, square.columns)):
        empty, lower = square.isna().to_numpy(), np.tri(len(ids), dtype=bool)
        for half in lower, lower.T:
            if empty[~half].all():
                return pd.concat([ids, square.mask(empty & half.T, 0)], axis=1)
    return frame


def _choose_vectors(
    vectors: list[int],
    scalars: list[int],
    series: list[pd.Series],
    headings: dict[int, str],
    source: Source,
) -> int | None:
    """The column of vectors that is the data, if there is one."""
    drop = source.options.drop
    named = {headings[j]: j for j in vectors if not {headings[j], str(j + 1)}.intersection(drop)}
    if source.entry in named:
        return named[source.entry]
    if not named and not source.entry:
        return None
    if not named:
        raise ValueError(f"no column of vectors named {shown(source.entry)}")
    first = next(iter(named))
    if source.entry or len(named) > 1:
        raise ValueError(f"name one of the vectors {listed([*named])}, as in {source.path}:{first}")
    floats = sum(series[j].dtype.kind == "f" for j in scalars)
    length, is_map = len(series[named[first]].dropna().iloc[0]), source.options.coordinates
    if floats > 1 and (is_map or floats >= length):
        what = "coordinates" if is_map else "data"
        raise ValueError(
            f"the {what} may be the vectors in {shown(first)} or the numbers beside them; "
            f"name {source.path}:{first}, or pass {source.flag('drop', first)}"
        )
    return named[first]


def _numbers(column: pd.Series, j: int, columns: Columns) -> np.ndarray:
    if _holds_vectors(column):
        return _stacked(column.tolist(), columns.name(j))
    try:
        values = column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        values = pd.to_numeric(column.astype(str), errors="coerce").to_numpy(np.float64)
    if bad := np.flatnonzero(~np.isfinite(values))[:1].tolist():
        raise columns.bad_cell(bad[0] + 1, j, texts(column)[bad[0]])
    return values


def _stacked(vectors: list[Any], name: str) -> np.ndarray:
    lengths = [len(x) if isinstance(x, np.ndarray) else 0 for x in vectors]
    usual = int(np.bincount(lengths)[1:].argmax()) + 1
    for row, length in enumerate(lengths, 1):
        if length != usual:
            raise ValueError(f"row {row}, {name}: a vector of {length:,} numbers, not {usual:,}")
    values = np.stack(vectors)
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise ValueError(f"row {finite.argmin() + 1}, {name}: a number is missing or not finite")
    return values


def _holds_vectors(column: pd.Series) -> bool:
    """Lists of numbers count, except for integers of varying length, such as tokens."""
    head = column.head(100).dropna().tolist() if column.dtype == object else []
    if not head or not all(isinstance(x, np.ndarray) and x.dtype.kind in "biuf" for x in head):
        return False
    lengths = set(map(len, head))
    return max(lengths) > 0 and (len(lengths) == 1 or head[0].dtype.kind == "f")


def _holds_numbers(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    head = texts(column.head(100))
    return column.dtype.kind in "biuf" or 2 * sum(map(is_value, head)) > len(head)
