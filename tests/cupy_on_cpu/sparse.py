"""cuSPARSE, by SciPy: the routines that this project reaches."""

import cupy
import numpy as np

from .counts import counts
from .hooks import do_nothing
from .libraries import replace_bindings, view

CUSPARSE_VERSION = 12500


def replace_cusparse():
    replace_bindings(
        "cusparse",
        getVersion=lambda handle: CUSPARSE_VERSION,
        get_build_version=lambda: CUSPARSE_VERSION,
        is_cuda_python_build=lambda: False,
        createMatDescr=lambda: 1,
        destroyMatDescr=do_nothing,
        createIdentityPermutation=_identity_permutation,
        xcoo2csr=_rows_to_pointers,
        xcsr2coo=_pointers_to_rows,
    )
    # The rest take opaque descriptors, so it is CuPy's wrappers of them that are replaced.
    from cupyx import cusparse
    from cupyx.scipy.sparse import csc_matrix, csr_matrix

    def fetch(matrix, transposed=False):
        return matrix.get().T if transposed else matrix.get()

    def sorted_csr(matrix):
        matrix.sort_indices()
        return csr_matrix(matrix)

    def spmm(a, b, c=None, alpha=1, beta=0, transa=False, transb=False):
        assert a.has_canonical_format and b.flags.f_contiguous  # as CuPy's own asserts
        return cupy.asarray(alpha * (fetch(a, transa) @ fetch(b, transb)), order="F")

    def spmv(a, x, y=None, alpha=1, beta=0, transa=False):
        return cupy.asarray(alpha * (fetch(a, transa) @ x.get()))

    wrappers = {
        "csrsort": _sort_compressed,
        "cscsort": _sort_compressed,
        "coosort": _sort_coordinates,
        "spmm": spmm,
        "spmv": spmv,
        "spgemm": lambda a, b, alpha=1: sorted_csr(alpha * (a.get() @ b.get())),
        "csrgeam2": lambda a, b, alpha=1, beta=1: sorted_csr(alpha * a.get() + beta * b.get()),
        "csr2cscEx2": lambda x: csc_matrix(x.get().tocsc()),
        "csc2csrEx2": lambda x: csr_matrix(x.get().tocsr()),
        "sparseToDense": lambda x, out=None: cupy.asarray(x.get().toarray(), order="F"),
    }
    for name, function in wrappers.items():
        setattr(cusparse, name, _counted(function))


def _counted(function):
    def call(*arguments, **options):
        counts.sparse_calls += 1
        return function(*arguments, **options)

    return call


def _identity_permutation(handle, length, order):
    view(order, np.int32, length)[...] = np.arange(length)


def _rows_to_pointers(handle, rows, entries, height, pointers, base):
    starts = np.searchsorted(view(rows, np.int32, entries), np.arange(height + 1))
    view(pointers, np.int32, height + 1)[...] = starts


def _pointers_to_rows(handle, pointers, entries, height, rows, base):
    lengths = np.diff(view(pointers, np.int32, height + 1))
    view(rows, np.int32, entries)[...] = np.repeat(np.arange(height), lengths)


def _sort_compressed(matrix):
    host = matrix.get()
    host.has_sorted_indices = False
    host.sort_indices()
    matrix.data.set(host.data)
    matrix.indices.set(host.indices.astype(matrix.indices.dtype))


def _sort_coordinates(matrix, sort_by="r"):
    rows, columns = matrix.row.get(), matrix.col.get()
    order = np.lexsort((columns, rows) if sort_by == "r" else (rows, columns))
    for array in (matrix.data, matrix.row, matrix.col):
        array.set(array.get()[order])
