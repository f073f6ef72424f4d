"""Thrust, cuBLAS and cuSOLVER, by NumPy: the routines that this project reaches."""

import functools

import cupy
import numpy as np

from .counts import counts
from .libraries import replace_bindings, replace_module, view

DTYPES = {0: np.float32, 1: np.float64}  # by cudaDataType


def replace_libraries():
    # CUB is compiled into the wheel, for GPUs only. Without it CuPy generates its own kernels.
    cupy._core.set_routine_accelerators([])
    cupy._core.set_reduction_accelerators([])
    thrust = cupy.cuda.thrust
    thrust.sort, thrust.argsort, thrust.lexsort = _sort, _argsort, _lexsort
    replace_bindings(
        "cublas",
        gemmEx=_gemm,
        gemmStridedBatchedEx=_batched_gemm,
        sgeam=functools.partial(_transpose, np.float32),
        dgeam=functools.partial(_transpose, np.float64),
    )
    for name in ("svd", "qr", "solve"):
        setattr(cupy.linalg, name, _on_host(getattr(np.linalg, name)))
    cupy.linalg._eigenvalue._syevd = _eigh
    replace_module("cupyx.cusolver", syevj=_jacobi_eigh)


def _sort(dtype, data, keys, shape, descending=False):
    assert not descending, "the GPU emulator sorts only upwards"
    counts.sorts += 1
    view(data, dtype, shape).sort(kind="stable")


def _argsort(dtype, order, data, keys, shape, descending=False):
    assert not descending, "the GPU emulator sorts only upwards"
    counts.sorts += 1
    view(order, np.int64, shape)[...] = view(data, dtype, shape).argsort(kind="stable")


def _lexsort(dtype, order, keys, key_count, length):
    counts.sorts += 1
    view(order, np.int64, length)[...] = np.lexsort(view(keys, dtype, (key_count, length)))


def _matrices(address, dtype, shape, leading, step=0, transposed=False):
    """A batch of cuBLAS's column-major matrices, `step` entries apart."""
    _, rows, columns = shape
    if leading < max(1, columns if transposed else rows):
        raise RuntimeError("CUBLAS_STATUS_INVALID_VALUE: a leading dimension is too small")
    strides = (step, leading, 1) if transposed else (step, 1, leading)
    return view(address, dtype, shape, [np.dtype(dtype).itemsize * n for n in strides])


# The parameters are cuBLAS's. CuPy's products always have alpha = 1 and beta = 0.
def _batched_gemm(
    handle, transa, transb, m, n, k,
    alpha, a, a_type, lda, a_step, b, b_type, ldb, b_step,
    beta, c, c_type, ldc, c_step, batch, *algorithm,
):  # fmt: skip
    counts.products += 1
    left = _matrices(a, DTYPES[a_type], (batch, m, k), lda, a_step, transa)
    right = _matrices(b, DTYPES[b_type], (batch, k, n), ldb, b_step, transb)
    with np.errstate(all="ignore"):  # a GPU overflows in silence
        _matrices(c, DTYPES[c_type], (batch, m, n), ldc, c_step)[...] = left @ right


def _gemm(
    handle, transa, transb, m, n, k,
    alpha, a, a_type, lda, b, b_type, ldb,
    beta, c, c_type, ldc, *algorithm,
):  # fmt: skip
    left, right, result = (a, a_type, lda, 0), (b, b_type, ldb, 0), (c, c_type, ldc, 0)
    _batched_gemm(handle, transa, transb, m, n, k, alpha, *left, *right, beta, *result, 1)


def _transpose(dtype, handle, transa, transb, m, n, alpha, a, lda, beta, b, ldb, c, ldc):
    """geam, which CuPy calls only to change a matrix from row order to column order."""
    source = _matrices(a, dtype, (1, m, n), lda, transposed=True)
    _matrices(c, dtype, (1, m, n), ldc)[...] = source


def _on_host(function):
    def call(*arrays, **options):
        result = function(*map(_fetch, arrays), **options)
        if isinstance(result, tuple):
            return tuple(map(cupy.asarray, result))
        return cupy.asarray(result)

    return call


def _fetch(array):
    """cuSOLVER takes only CuPy arrays, and only those of the current device."""
    if array.device != cupy.cuda.Device():
        raise ValueError(f"the array is on {array.device}, and {cupy.cuda.Device()} is current")
    return array.get()


def _eigh(matrix, UPLO, with_eigen_vector, overwrite_a=False):
    values, vectors = np.linalg.eigh(_fetch(matrix), UPLO)
    return cupy.asarray(values), cupy.asarray(vectors, order="F")


def _jacobi_eigh(matrix, UPLO="L", with_eigen_vector=True):
    values, vectors = _eigh(matrix, UPLO, with_eigen_vector)
    return (values, vectors) if with_eigen_vector else values
