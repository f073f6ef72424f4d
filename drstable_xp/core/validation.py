"""Checks on what callers pass in. Nothing here modifies an array, or copies one of a usual type."""

from __future__ import annotations

import math
import numbers
import operator
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import is_dataclass
from typing import TYPE_CHECKING, Any

import array_api_compat as compat
import numpy as np

from drstable_xp.core.frames import as_pandas, frame_values, kind_of
from drstable_xp.errors import Argument, DrStableWarning, Message, Part, Phrase
from drstable_xp.runtime.arrays import Array, Device, dense_rows, is_sparse, spans, to_host
from drstable_xp.runtime.interchange import library_of, taken_in, unwrapped

if TYPE_CHECKING:
    import pandas as pd


USER_DEFINED = 2  # `isbuiltin` of a type that another package has added to NumPy

_screens: ContextVar[tuple[Callable[[str], bool], ...]] = ContextVar("screens", default=())


@contextmanager
def screening(passes: Callable[[str], bool]) -> Iterator[None]:
    """Give only those of this call's warnings that pass. Python's filters hold for every thread."""
    token = _screens.set((passes, *_screens.get()))
    try:
        yield
    finally:
        _screens.reset(token)


def warn(message: str) -> None:
    """Warn at the caller's own line, however deep in the package the cause was found."""
    if not all(passes(message) for passes in _screens.get()):
        return
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frame = sys._getframe()
    level = 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DrStableWarning, stacklevel=level)


def _about(name: str, *parts: Part) -> Message:
    return Message(Argument(name), *parts)


def as_array(value: Any, name: str) -> Array:
    """A real-valued array. Lists and data frames become NumPy; sparse input becomes CSR."""
    if is_dataclass(value) and hasattr(value, "embedding"):  # the result of an embedding method
        value = value.embedding
    value = unwrapped(value)
    refuse_unreadable(value, name)
    value = as_pandas(value)
    refuse_masked(value, name)
    value = taken_in(value, name)
    if hasattr(value, "to_memory"):  # a sparse matrix in a backed AnnData
        value = value.to_memory()
    if is_sparse(value):
        value = value.tocsr()
        if not value.has_canonical_format:
            value = value.copy()
            value.sum_duplicates()
    elif isinstance(value, np.ndarray) or not compat.is_array_api_obj(value):
        value = _as_numpy(value, name)
    if isinstance(value.dtype, np.dtype) and value.dtype.isbuiltin == USER_DEFINED:
        value = value.astype(np.float32)  # which holds bfloat16 and its kin exactly
    if getattr(value.dtype, "names", None):
        advice = "pass a pandas.DataFrame of it, with any ids as the index"
        raise TypeError(_about(name, f" is an array of records; {advice}"))
    if not Device.of(value).xp.isdtype(value.dtype, ("bool", "integral", "real floating")):
        raise TypeError(_about(name, f" must hold real numbers, not {value.dtype}"))
    return value


def refuse_masked(value: Any, name: str) -> None:
    """NumPy would drop the mask, and use whatever lies under it."""
    if "numpy.ma" in sys.modules and (row := _first_masked_row(value)) is not None:
        raise ValueError(_about(name, f" has a masked cell in row {row}; fill it, or drop its row"))


def _first_masked_row(value: Any) -> int | None:
    if isinstance(value, np.ma.MaskedArray):
        masked = np.argwhere(np.atleast_1d(np.ma.getmask(value)))
        return int(masked[0, 0]) if masked.size else None
    if hasattr(value, "iloc") and object in np.atleast_1d(value.dtypes).tolist():
        value = value.to_numpy()
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if not isinstance(value, Sequence) or isinstance(value, str | bytes):
        return None
    if all(issubclass(kind, numbers.Number | str) for kind in set(map(type, value))):
        return None
    return next((row for row, x in enumerate(value) if _first_masked_row(x) is not None), None)


def refuse_unreadable(value: Any, name: str) -> None:
    """NumPy would walk through some of these for ever, and fail obscurely on the others."""
    if hasattr(value, "obs_names") or hasattr(value, "var_names"):
        advice = 'pass a matrix such as adata.X or adata.obsm["X_pca"], or use drstable_xp.tl'
    elif hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None:
        advice = "pass the result of its .compute(); Execution(client=) shares work on a cluster"
    elif hasattr(type(value), "collect_schema") and hasattr(type(value), "collect"):
        advice = "pass the result of its .collect()"
    elif compat.is_pydata_sparse_array(value):
        advice = "pass its .to_scipy_sparse()"
    elif isinstance(value, str | os.PathLike):
        advice = "pass the values: take the column, read the file, or use the drstable-xp command"
    elif isinstance(value, Mapping | Iterator | Set) and not is_sparse(value):
        advice = "pass an array or a data frame"
    else:
        return
    kind = type(value)
    package = kind.__module__.partition(".")[0]
    called = kind.__name__ if package == "builtins" else f"{package} {kind.__name__}"
    raise TypeError(_about(name, f" cannot be this {called}; {advice}"))


def _as_numpy(value: Any, name: str) -> np.ndarray:
    if hasattr(value, "iloc"):
        value = frame_values(value, name)
    if isinstance(value, list | tuple) and value and library_of(value[0]):
        value = [to_host(taken_in(row, name)) for row in value]
    try:
        array = np.asarray(value)
        return array.astype(np.float64) if array.dtype == object else array
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(
            _about(name, f" must be a rectangular table of numbers: {error}")
        ) from error


def common_device(arrays: Mapping[str, Array]) -> Device:
    """The one namespace and device of several arrays."""
    (first, device), *others = ((name, Device.of(array)) for name, array in arrays.items())
    for name, other in others:
        if other != device:
            how = ""
            if device.is_gpu and (other.is_gpu or other.is_numpy):
                how = " with cupy.asarray or torch.as_tensor, for that device"
            elif device.is_numpy and other.is_gpu:
                how = " with cupy.asnumpy, or a tensor's .cpu()"
            raise TypeError(
                f"{first} is {device} but {name} is {other}; move {name} beside {first}{how}"
            )
    return device


def as_features(array: Array, name: str) -> Array:
    """A finite matrix of one row per sample. A vector is one feature."""
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or 0 in array.shape:
        raise ValueError(
            _about(
                name, f" must have shape (samples, features), neither 0, not {tuple(array.shape)}"
            )
        )
    device = Device.of(array)
    xp = device.xp
    if not xp.isdtype(array.dtype, "real floating"):
        return array
    first = 0
    if is_sparse(array):
        stored = xp.isfinite(array.data)
        if xp.all(stored):
            return array
        first = int(xp.count_nonzero(array.indptr <= first_true(~stored)[0])) - 1
    for rows in spans(array.shape[0], device.chunk // array.shape[1], first):
        finite = xp.isfinite(dense_rows(array, rows))
        if not xp.all(finite):
            row, column = first_true(~finite)
            raise ValueError(
                _about(
                    name,
                    f" contains NaN or infinity, first in row {rows.start + row} (column {column})",
                )
            )
    return array


def first_true(mask: Array) -> tuple[int, ...]:
    """The index of the first true entry."""
    return tuple(int(i) for i in np.argwhere(to_host(mask))[0])


def condensed_size(length: int) -> int:
    """The number of samples that have `length` pairs, rounded down."""
    return (1 + math.isqrt(1 + 8 * length)) // 2


def as_distances(array: Array, name: str) -> Array:
    """A square or condensed distance matrix, valid up to rounding."""
    if is_sparse(array):
        raise TypeError(_about(name, " is sparse, but precomputed distances must list every pair"))
    shape = tuple(array.shape)
    if array.ndim == 1:
        n = condensed_size(shape[0])
        if n * (n - 1) // 2 != shape[0] or n < 2:
            raise ValueError(
                _about(name, f" has {shape[0]} entries, but condensed distances have N(N − 1)/2")
            )
    elif array.ndim != 2 or shape[0] != shape[1]:
        raise ValueError(
            _about(name, f" must be square to hold precomputed distances, not {shape}")
        )
    if problem := distance_problem(as_features(array, name)):
        raise ValueError(_about(name, f" is not a distance matrix: {problem}"))
    return array


def distance_problem(matrix: Array) -> str | None:
    """Why a finite square matrix, or one column of pairs, does not hold distances."""
    device = Device.of(matrix)
    xp = device.xp
    n, width = matrix.shape
    side = math.isqrt(device.chunk) if n == width else device.chunk
    tiles = [(i, j) for i in spans(n, side) for j in spans(width, side)]

    def tile(i: slice, j: slice) -> Array:
        return xp.astype(matrix[i, j], xp.float64, copy=False)

    tolerance = _rounding(matrix) * max(float(xp.max(tile(*at))) for at in tiles)
    for i, j in tiles:
        block = tile(i, j)
        if i == j and n == width:
            wrong = xp.abs(xp.linalg.diagonal(block)) > 100 * abs(tolerance)  # a root's error
            if xp.any(wrong):
                (row,) = first_true(wrong)
                return (
                    f"its diagonal is not zero ({float(block[row, row]):g} in row "
                    f"{i.start + row}); if these are similarities, turn them into distances"
                )
        if float(xp.min(block)) < -abs(tolerance):
            row, column = first_true(block < -abs(tolerance))
            return f"it has a negative entry ({float(block[row, column]):g} in row {i.start + row})"
        if n == width and i.start <= j.start:
            wrong = xp.abs(block - tile(j, i).T) > abs(tolerance)
            if xp.any(wrong):
                row, column = first_true(wrong)
                row, column = i.start + row, j.start + column
                return (
                    f"it is not symmetric ([{row}, {column}] is {float(matrix[row, column])!r} "
                    f"but [{column}, {row}] is {float(matrix[column, row])!r})"
                )
    return None


def as_symmetric(value: Any, name: str) -> Array:
    """A finite square matrix, dense or sparse, symmetric up to rounding."""
    matrix = as_array(value, name)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            _about(name, f" must be a square matrix, not of shape {tuple(matrix.shape)}")
        )
    device = Device.of(as_features(matrix, name))
    n = matrix.shape[0]
    xp = device.xp
    if is_sparse(matrix):
        exact = matrix.astype(np.float64)
        parts: Any = [(exact.data, (exact - exact.T).data)]
    else:
        blocks = spans(n, max(device.chunk // n, 64))
        parts = (
            (block := dense_rows(matrix, rows), block - xp.astype(matrix[:, rows].T, xp.float64))
            for rows in blocks
        )
    sizes = [[float(xp.max(xp.abs(x))) if x.shape[0] else 0.0 for x in part] for part in parts]
    largest, gap = np.max(sizes, axis=0)
    if gap > _rounding(matrix) * largest:
        raise ValueError(
            _about(name, f" is not symmetric: it differs from its transpose by up to {gap:g}")
        )
    return matrix


def _rounding(matrix: Array) -> float:
    """The share of a matrix's largest entry that is put down to rounding."""
    xp = Device.of(matrix).xp
    coarse = xp.isdtype(matrix.dtype, "real floating") and xp.finfo(matrix.dtype).bits < 64
    return 1e-5 if coarse else 1e-7


def columns_of(value: Any) -> pd.Index | None:
    """The names of a data frame's features. The entries of its vectors have none."""
    table = as_pandas(value)
    if not hasattr(table, "iloc") or table.ndim != 2:
        return None
    holds_vectors = table.shape[1] == 1 and kind_of(table.iloc[:, 0]) == "vectors"
    return None if holds_vectors else table.columns


def in_column_order(value: Any, columns: pd.Index | None, name: str, whose: str) -> Any:
    """A data frame with its columns matched to `columns` by name; anything else as it is."""
    given = columns_of(value)
    order = None if columns is None or given is None else column_order(given, columns, name, whose)
    return value if order is None else as_pandas(value).iloc[:, order]


def column_order(given: pd.Index, columns: pd.Index, name: str, whose: str) -> np.ndarray | None:
    """Where each of `columns` stands among those `given`; None if they go by position.

    Default names, 0, 1, 2 and so on, do so unless the other side has them rearranged.
    """
    if given.equals(columns):
        return None
    if given.is_unique and columns.is_unique and set(given) == set(columns):
        return given.get_indexer(columns)
    if any(list(x) == list(range(len(x))) for x in (given, columns)):
        return None
    missing, extra = (a[~a.isin(b)] for a, b in ((columns, given), (given, columns)))
    cause = "repeats a column's name, in another order than"
    if len(missing):
        cause = f"lacks the column {missing[0]!r} of"
    elif len(extra):
        cause = f"has a column {extra[0]!r} that is not in"
    or_else = Phrase(", or pass its .to_numpy() to go by position", "")
    raise ValueError(_about(name, f" {cause} {whose}; give it the same columns", or_else))


def as_new_rows(value: Any, fitted: Array, width: int, what: str = "features") -> Array:
    """New samples for an embedding, on the device of its array `fitted`."""
    X = as_features(as_array(value, "X"), "X")
    common_device({"the embedding": fitted, "X": X})
    if X.shape[1] != width:
        raise ValueError(_about("X", f" must have {width} {what} in each row, not {X.shape[1]}"))
    return X


def positive(value: Any, name: str) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Real)
        or not 0 < float(value) < math.inf
    ):
        raise ValueError(_about(name, f" must be a positive number, not {value!r}"))
    return float(value)


def whole_number(value: Any, name: str, low: int, high: int | None = None, why: str = "") -> int:
    """An integer in low..high; `why` says where the range comes from."""
    try:
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or number < low or (high is not None and number > high):
        shown = repr(value) if isinstance(value, str) else value
        valid = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(_about(name, f" must be an integer {valid}", why, f", not {shown}"))
    return number


def whole_numbers(values: Any, name: str, low: int, high: int, why: str = "") -> tuple[int, ...]:
    """One integer or several, each in low..high, in the order given."""
    if compat.is_array_api_obj(values):
        values = to_host(values).tolist()
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    checked = tuple(whole_number(value, name, low, high, why) for value in values)
    if not checked:
        raise ValueError(_about(name, f" is empty; give integers from {low} to {high}", why))
    return checked


def one_of(value: Any, name: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise ValueError(
            _about(name, f" must be one of {', '.join(map(repr, choices))}, not {value!r}")
        )
    return value


def as_rows(rows: Any, n: int, device: Device) -> Array:
    """Sample numbers as an int64 array at `device`; None means all n."""
    if rows is None:
        return device.arange(0, n)
    refuse_masked(rows, "rows")
    host = to_host(taken_in(rows, "rows"))
    if host.ndim != 1 or host.dtype.kind not in "iu" or not host.size:
        raise ValueError("rows must be a non-empty list of integers")
    if host.min() < 0 or host.max() >= n:
        raise ValueError(f"rows must lie from 0 to {n - 1}, not {host.min()} to {host.max()}")
    return device.asarray(host.astype(np.int64))
