"""The algebraically largest eigenpairs of a symmetric matrix or operator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from drstable_xp import inputs
from drstable_xp.backend import Array, Place, dense_rows, is_sparse, on_input_device, spans
from drstable_xp.kernels.davidson import (
    ConvergenceError,
    Operator,
    Shortcut,
    basis_size,
    block_size,
    davidson,
)
from drstable_xp.results import Result, frame

if TYPE_CHECKING:
    import pandas as pd

TOLERANCE = 1e-11
MAX_PRODUCTS = 50_000
LARGEST_DENSE = 400


@dataclass(frozen=True, eq=False, repr=False)
class Eigenpairs(Result):
    """Falling `eigenvalues`, unit `eigenvectors` in columns, and `residuals` |Av − λv|."""

    eigenvalues: Array
    eigenvectors: Array
    residuals: Array

    def to_frame(self) -> pd.DataFrame:
        return frame({"eigenvalue": self.eigenvalues, "residual": self.residuals})


@on_input_device
def top_eigenpairs(
    A: Any, *, k: int, like: Any = None, tol: float = TOLERANCE, max_iter: int = MAX_PRODUCTS
) -> Eigenpairs:
    """The k algebraically largest eigenpairs of a symmetric A, the same on every call.

    A is a dense or sparse matrix, a SciPy LinearOperator, or a function from an (N, b) array V
    to A @ V. A function needs `like`, an array of N rows on the device to work on.
    Raises a RuntimeError unless every residual is within `tol` times the norm of A after
    `max_iter` products with a block of vectors.
    """
    if not callable(A):
        like = matrix = inputs.as_symmetric(A, "A")
        xp = Place.of(matrix).xp
        matrix = matrix.astype(np.float64) if is_sparse(matrix) else matrix
        matrix = matrix if is_sparse(matrix) else xp.astype(matrix, xp.float64, copy=False)
        A = (matrix if _is_exactly_symmetric(matrix) else matrix / 2 + matrix.T / 2).__matmul__
    elif like is None:
        if not hasattr(A, "shape"):
            raise TypeError("A is a function, so give like=, an array of as many rows as it takes")
        like = np.empty(A.shape[0])
    like = inputs.as_array(like, "like")
    n = like.shape[0]
    k = inputs.whole_number(k, "k", 1, n, f" for a matrix of size {n}")
    tol, max_iter = inputs.positive(tol, "tol"), inputs.whole_number(max_iter, "max_iter", 1)
    return solve(A, n, Place.of(like), k, tol, max_iter, is_sparse(like))


def _is_exactly_symmetric(matrix: Array) -> bool:
    place, n = Place.of(matrix), matrix.shape[0]
    if is_sparse(matrix):
        return bool(place.xp.all((matrix - matrix.T).data == 0))
    blocks = spans(n, max(place.chunk // n, 64))
    return all(place.xp.all(dense_rows(matrix, rows) == matrix[:, rows].T) for rows in blocks)


def _is_small(n: int, k: int) -> bool:
    return n <= max(LARGEST_DENSE, 2 * basis_size(k))


def solver_bytes(n: int, k: int, sparse: bool = False) -> int:
    return 8 * n * (5 * n if _is_small(n, k) else 2 * basis_size(k, sparse) + 10 * block_size(k))


def solve(
    apply: Operator,
    n: int,
    place: Place,
    k: int,
    tol: float = TOLERANCE,
    max_products: int = MAX_PRODUCTS,
    sparse: bool = False,
    shortcut: Shortcut | None = None,
) -> Eigenpairs:
    """`top_eigenpairs` for checked arguments."""
    xp = place.xp
    if _is_small(n, k):
        matrix = apply(xp.eye(n, dtype=xp.float64, device=place.device))
        if not xp.all(xp.isfinite(matrix)):
            raise ConvergenceError("the operator gave NaN or infinity")
        values, vectors = xp.linalg.eigh(matrix / 2 + matrix.T / 2)
        norm, apply = float(xp.max(xp.abs(values))), matrix.__matmul__
        values, vectors = xp.flip(values[n - k :]), xp.flip(vectors[:, n - k :], axis=1)
    else:
        values, vectors, norm = davidson(apply, n, place, k, tol, max_products, sparse, shortcut)
    vectors = vectors * signs(vectors)
    # Checked apart from the solver: a failed one on a GPU returns garbage without a word.
    unit = norm or 1.0
    relative = xp.linalg.vector_norm((apply(vectors) - vectors * values) / unit, axis=0)
    lengths = xp.linalg.vector_norm(vectors, axis=0)
    if not xp.all((relative <= 2 * tol + 1e-13) & (xp.abs(lengths - 1) < 1e-6)):
        raise ConvergenceError(
            f"the eigensolver failed: the residual is {float(xp.max(relative)):.2g} of the norm, "
            f"and tol is {tol:g}; check that the operator is symmetric, raise tol, or try the CPU"
        )
    return Eigenpairs(values, vectors, relative * unit)


def signs(columns: Array) -> Array:
    """For each column, the sign that makes its entry of largest magnitude positive."""
    xp = Place.of(columns).xp
    highest = xp.max(columns, axis=0)
    return xp.where(highest >= -xp.min(columns, axis=0), xp.ones_like(highest), -1.0)
