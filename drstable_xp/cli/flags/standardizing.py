"""`--standardize`."""

from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Option

from drstable_xp.cli.command import say
from drstable_xp.core import validation
from drstable_xp.runtime.arrays import is_sparse

if TYPE_CHECKING:
    from drstable_xp.io import Table

Standardize = Annotated[
    bool, Option("--standardize", help="Give each column of the data mean 0 and variance 1.")
]


def standardized(table: "Table", metric: str | None) -> Any:
    """The values with unit variance, centred unless sparse. Constant columns become zero."""
    if table.distances or metric in ("precomputed", "affinity"):
        raise ValueError(f"--standardize is for features, and {table.path} has a value per pair")
    if metric == "haversine":
        raise ValueError("--standardize would turn latitudes and longitudes into other places")
    values = validation.as_features(validation.as_array(table.values, "X"), "X").astype(np.float64)
    sparse = is_sparse(values)
    constant = _scale_sparse(values) if sparse else _scale_dense(values)
    note = "scaled to variance 1, but not centred, to stay sparse" if sparse else "standardized"
    if count := int(constant.sum()):
        first = int(constant.argmax())
        name = repr(table.columns[first]) if table.columns else table.column_numbers()[first]
        note += f"; {count:,} constant column{'s' if count > 1 else ''} set to zero, first {name}"
    say(f"{table.path}: {note}")
    return values


def _scale_dense(values: np.ndarray) -> np.ndarray:
    """In place; gives the mask of constant columns."""
    low = values.min(axis=0)
    high = values.max(axis=0)
    constant = low == high
    values /= np.where(constant, np.inf, _magnitude(low, high))
    values -= values.mean(axis=0)
    values /= np.where(constant, 1.0, values.std(axis=0))
    return constant


def _scale_sparse(values: Any) -> np.ndarray:
    """In place; gives the mask of constant columns."""
    (n, width), column = values.shape, values.indices
    low, high = (x.toarray().ravel() for x in (values.min(axis=0), values.max(axis=0)))
    constant = low == high
    values.data /= np.where(constant, np.inf, _magnitude(low, high))[column]
    mean = np.bincount(column, values.data, width) / n
    zeros = n - np.bincount(column, minlength=width)
    squares = np.bincount(column, (values.data - mean[column]) ** 2, width) + zeros * mean**2
    values.data /= np.where(constant, 1.0, np.sqrt(squares / n))[column]
    return constant


def _magnitude(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A power of two to divide by, which is exact and keeps the squares in range."""
    return np.ldexp(0.5, np.frexp(np.maximum(-low, high))[1])
