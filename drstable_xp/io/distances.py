"""Tell a table of distances from one of features."""

from dataclasses import replace

import numpy as np

from drstable_xp.inputs import warn
from drstable_xp.io import limits
from drstable_xp.io.cells import shown
from drstable_xp.io.options import Source
from drstable_xp.io.table import Table

# Without ids on both sides, a smaller table may look like distances by chance.
_FEWEST_UNNAMED = 5
# A larger NPY file is looked through only if it may be a triangle.
_MOST_MAPPED = 2000


def with_distances(table: Table, source: Source) -> Table:
    """The table, marked and completed if it holds distances. A cell that spoils them is named."""
    values, ids, n = table.values, table.ids, table.values.shape[0]
    if not isinstance(values, np.ndarray) or values.shape != (n, n) or n * n > limits.MAX_VALUES:
        return table
    if completed := _without_diagonal(table):
        return completed
    named = bool(ids and table.columns and len(set(ids) & set(table.columns)) == n)
    if ids and table.columns and named:
        position = {name: j for j, name in enumerate(table.columns)}
        values = values[:, [position[name] for name in ids]]
    elif not (table.distances or _may_be_distances(values)):
        return table
    if not np.isfinite(values).all():
        return table

    def marked(square: np.ndarray, note: str) -> Table:
        said = f"{table.description}; {note}"
        return replace(table, values=square, columns=ids, distances=True, description=said)

    values = values if values.dtype.kind == "f" else values.astype(np.float64)
    rounding = 1e-6 * max(values.max(), -values.min())  # 1 - cosine leaves some on the diagonal
    slack = rounding if named else 1000 * rounding  # the kernels judge an array's own rounding
    off_diagonal, off_mirror = abs(values.diagonal()) > slack, _differs(values, slack)
    faults = int(off_diagonal.sum() + off_mirror.sum() // 2)
    if not faults:
        return marked(values, "a distance table") if named or table.distances else table
    if source.options.keep and not table.distances:
        return table
    given = values > rounding
    either = given | given.T
    is_full = either.sum() > 0.8 * n * (n - 1) and values.max() > values[given].min()
    if not (is_full or table.distances):
        return table
    if not (given & given.T).any() and values.min() >= -rounding:
        return marked(values + values.T, "a distance table, from one triangle")

    def cell(i: int, j: int) -> str:
        row, column = (shown(ids[at]) if ids else at + 1 for at in (i, j))
        return f"row {row}, column {column} is {values[i, j]:.10g}"

    feature = source.flag("keep", table.columns[0] if table.columns else 1)
    remedy = "mend it" + f" or, if the columns are features, pass {feature}" * (not table.distances)
    strays = min(np.triu(given), np.tril(given), key=np.count_nonzero)
    if 0 < strays.sum() <= n // 10 and not table.distances:
        i, j = np.argwhere(strays)[0]
        raise ValueError(f"a triangle of distances, but {cell(i, j)}, not 0; {remedy}")
    if table.distances or (faults <= 1 + n // 10 and n > 2):
        i, j = np.argwhere(off_mirror)[0] if off_mirror.any() else [off_diagonal.argmax()] * 2
        fault = "not 0" if i == j else f"but {cell(j, i)}"
        raise ValueError(f"a distance table, but {cell(i, j)}, {fault}; {remedy}")
    if named and not off_diagonal.any():
        warn(f"{source} is laid out as distances but is not symmetric, and is used as features")
    return table


def _without_diagonal(table: Table) -> Table | None:
    """A triangle beside zeros, saved without the row and the column that hold no distance."""
    rows, columns = table.ids or (), table.columns or ()
    for first, last, lower in (columns, rows, table.values), (rows, columns, table.values.T):
        ids = (*first[:1], *last)
        if len(ids) > 3 and ids[:-1] == first and not np.triu(lower, 1).any():
            square = np.pad(lower, [(1, 0), (0, 1)]).astype(np.float64)
            said = f"{table.description}; a distance table of {len(ids):,}, from one triangle"
            return Table(
                name=table.name,
                path=table.path,
                values=square + square.T,
                ids=ids,
                columns=ids,
                distances=True,
                description=said,
            )
    return None


def _may_be_distances(square: np.ndarray) -> bool:
    if len(square) < _FEWEST_UNNAMED or np.count_nonzero(square.diagonal()) > 1:
        return False
    is_large = isinstance(square, np.memmap) and len(square) > _MOST_MAPPED
    return not (is_large and square[0].any() and square[-1].any())


def _differs(square: np.ndarray, rounding: float) -> np.ndarray:
    """Where a square differs from its mirror image, found without a second square of floats."""
    blocks = [slice(start, start + 256) for start in range(0, len(square), 256)]
    return np.vstack([~np.isclose(square[at], square[:, at].T, atol=rounding) for at in blocks])
