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


def standardized(table: "Table", metric: str | None, new: Any = None) -> Any:
    """The values with unit variance, centred unless sparse. Constant columns become zero.

    Any `new` rows follow them, scaled alike. Their departures from a constant keep their units.
    """
    if table.distances or metric in ("precomputed", "affinity"):
        raise ValueError(f"--standardize is for features, and {table.path} has a value per pair")
    if metric == "haversine":
        raise ValueError("--standardize would turn latitudes and longitudes into other places")
    values = validation.as_features(validation.as_array(table.values, "X"), "X").astype(np.float64)
    sparse = is_sparse(values)
    n = values.shape[0]
    if new is not None:
        values = _stacked(values, new)
    constant = _scale_sparse(values, n) if sparse else _scale_dense(values, n)
    note = "scaled to variance 1, but not centred, to stay sparse" if sparse else "standardized"
    if count := int(constant.sum()):
        first = int(constant.argmax())
        name = repr(table.columns[first]) if table.columns else table.column_numbers()[first]
        note += f"; {count:,} constant column{'s' if count > 1 else ''} set to zero, first {name}"
    say(f"{table.path}: {note}")
    return values


def _stacked(values: Any, new: Any) -> Any:
    from scipy import sparse

    if is_sparse(values):
        return sparse.vstack([values, sparse.csr_array(new)], format="csr")
    return np.vstack([values, new.toarray() if is_sparse(new) else new])


def _scale_dense(values: np.ndarray, n: int) -> np.ndarray:
    """In place, by the first n rows; gives the mask of constant columns."""
    fitted = values[:n]
    low = fitted.min(axis=0)
    high = fitted.max(axis=0)
    constant = low == high
    values /= np.where(constant, 1.0, _magnitude(low, high))
    values -= np.where(constant, low, 0.0)
    values -= fitted.mean(axis=0)
    values /= np.where(constant, 1.0, fitted.std(axis=0))
    return constant


def _scale_sparse(values: Any, n: int) -> np.ndarray:
    """In place, by the first n rows; gives the mask of constant columns."""
    width = values.shape[1]
    low, high = (x.toarray().ravel() for x in (values[:n].min(axis=0), values[:n].max(axis=0)))
    constant = low == high
    values.data /= np.where(constant, 1.0, _magnitude(low, high))[values.indices]
    values.data -= np.where(constant, low, 0.0)[values.indices]
    column, fitted = (x[: values.indptr[n]] for x in (values.indices, values.data))
    mean = np.bincount(column, fitted, width) / n
    zeros = n - np.bincount(column, minlength=width)
    squares = np.bincount(column, (fitted - mean[column]) ** 2, width) + zeros * mean**2
    values.data /= np.where(constant, 1.0, np.sqrt(squares / n))[values.indices]
    return constant


def _magnitude(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A power of two to divide by, which is exact and keeps the squares in range."""
    return np.ldexp(0.5, np.frexp(np.maximum(-low, high))[1])
