"""The public eigensolver."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from drstable_xp import inputs
from drstable_xp.backend import Array, Place, dense_rows, is_sparse, on_input_device, spans

if TYPE_CHECKING:
    pass
from drstable_xp.linalg.eigen import (
    MAX_PRODUCTS,
    TOLERANCE,
    Eigenpairs,
    solve,
)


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
