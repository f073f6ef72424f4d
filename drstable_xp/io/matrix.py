"""Pick columns of a matrix that holds nothing but features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from drstable_xp.backend import dense_rows
from drstable_xp.io.cells import listed, shown
from drstable_xp.io.doubts import other_than_coordinates
from drstable_xp.io.options import Source
from drstable_xp.io.table import Table

# Wider embeddings are not looked through for columns that are no coordinates.
_WIDEST_MAP, _FIRST_ROWS = 10, 10_000


def numbers_alone(
    source: Source,
    values: Any,
    notes: list[str],
    names: tuple[str, ...] | None = None,
    **fields: Any,
) -> Table:
    """As `matrix_table`, for a file that has no columns of ids or labels to choose from."""
    options = source.options
    for flag, name in ("id", options.id_column), ("label", options.label_column):
        if name and name not in options.optional:
            raise ValueError(f"--{flag}-column does not apply to a file of numbers alone")
    return matrix_table(source, values, notes, names, **fields)


def matrix_table(
    source: Source,
    values: Any,
    notes: list[str],
    names: tuple[str, ...] | None = None,
    **fields: Any,
) -> Table:
    """The table of `values`, less the dropped columns. `names` are the columns' headings."""
    options, values = source.options, values[:, None] if values.ndim == 1 else values
    table = source.table(values, notes, columns=names, **fields)
    rows, width = values.shape

    def find(flag: str, asked: Sequence[str]) -> dict[str, int]:
        found = {}
        for name in asked:
            if names and name in names:
                found[name] = names.index(name)
            elif name.isdecimal() and 1 <= int(name) <= width:
                if flag == "drop" and name in options.optional:
                    raise ValueError(
                        f"--drop {name} would take a column from this file too; "
                        f"name each file that it is meant for, as in --drop FILE={name}"
                    )
                found[name] = int(name) - 1
            elif name not in options.optional:
                known = f"begin {listed(names)}" if names else f"are numbered 1 to {width}"
                raise ValueError(f"no column {name!r}; the columns {known}")
        return found

    named = find("keep", options.keep)
    wanted, dropped = find("wanted", options.wanted), find("drop", options.drop)
    kept = np.delete(np.arange(width), list(dropped.values()))
    is_map = options.coordinates and isinstance(values, np.ndarray)
    if is_map and 2 < len(kept) <= _WIDEST_MAP < rows:
        headings = [names[j] if names else "" for j in kept]
        for at, reason in other_than_coordinates(values[:_FIRST_ROWS, kept], headings):
            if kept[at] not in named.values():
                name = headings[at] or str(kept[at] + 1)
                raise ValueError(
                    f"column {shown(name)} {reason}; pass {source.flag('drop', name)} or, if it "
                    f"is a coordinate, {source.flag('keep', name)}"
                )
    if dropped:
        notes = [note for note in notes if note != "memory-mapped"]
        notes.append("left out " + listed([f"column {name}" for name in dropped]))
        columns = names and tuple(names[j] for j in kept)
        table = source.table(values[:, kept], notes, columns=columns, **fields)
    extra = {name: dense_rows(values[:, [j]], slice(0, rows))[:, 0] for name, j in wanted.items()}
    return replace(table, extra=extra, known=frozenset(named | dropped))
