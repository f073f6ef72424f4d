"""Pick columns of a matrix that holds nothing but features."""

from dataclasses import replace
from typing import Any

import numpy as np

from drstable_xp.io.cells import listed, shown
from drstable_xp.io.columns.doubts import other_than_coordinates
from drstable_xp.io.source import Source
from drstable_xp.io.table import Table
from drstable_xp.runtime.arrays import dense_rows

# Wider embeddings are not looked through for columns that are no coordinates.
_WIDEST_MAP, _FIRST_ROWS = 10, 10_000


def matrix_table(
    source: Source,
    values: Any,
    notes: list[str],
    names: tuple[str, ...] | None = None,
    **fields: Any,
) -> Table:
    """The table of `values`, less the dropped columns. `names` are the columns' headings."""
    options = source.options
    for flag, name in ("id", options.id_column), ("label", options.label_column):
        if name and name not in options.optional:
            raise ValueError(f"--{flag}-column does not apply to a file of numbers alone")
    if values.ndim == 1:
        values = values[:, None]
    table = source.table(values, notes, columns=names, **fields)
    rows, width = values.shape
    if not (options.drop or options.keep or options.wanted or width <= _WIDEST_MAP):
        return table
    headings = dict(enumerate(names or [""] * width))
    for name in options.optional.intersection(options.drop).difference(names or ()):
        if source.find(headings, [name]):
            raise ValueError(
                f"--drop {name} would take a column from this file too; "
                f"name each file that it is meant for, as in --drop FILE={name}"
            )
    kept, dropped = source.find(headings, options.keep), source.find(headings, options.drop)
    left = np.delete(np.arange(width), dropped)
    is_map = options.coordinates and isinstance(values, np.ndarray)
    if is_map and 2 < len(left) <= _WIDEST_MAP < rows:
        columns = {j: values[:_FIRST_ROWS, j].astype(np.float64) for j in left}
        for j, reason in other_than_coordinates(columns, headings):
            if j not in kept:
                name = headings[j] or str(j + 1)
                raise ValueError(
                    f"column {shown(name)} {reason}; pass {source.flag('drop', name)} or, if it "
                    f"is a coordinate, {source.flag('keep', name)}"
                )
    if dropped:
        notes = [note for note in notes if note != "memory-mapped"]
        notes.append("left out " + listed([f"column {headings[j] or j + 1}" for j in dropped]))
        names = names and tuple(names[j] for j in left)
        table = source.table(
            values[:, left], notes, columns=names, positions=left.tolist(), **fields
        )
    extra = {
        name: dense_rows(values[:, [j]], slice(0, rows))[:, 0]
        for name in options.wanted
        for j in source.find(headings, [name])[:1]
    }
    known = [name for name in (*options.keep, *options.drop) if source.find(headings, [name])]
    return replace(table, extra=extra, known=frozenset(known))
