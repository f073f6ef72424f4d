"""NumPy's and SciPy's own files. Pickles are never loaded."""

import numpy as np

from drstable_xp.io import limits
from drstable_xp.io.matrix import numbers_alone
from drstable_xp.io.options import Source
from drstable_xp.io.table import Table


def read_npy(source: Source) -> Table:
    try:
        values = np.lib.format.open_memmap(source.path, mode="r")
    except ValueError as error:
        raise ValueError(f"not a complete NPY file of numbers ({error})") from error
    return numbers_alone(source, values, ["memory-mapped"])


def read_npz(source: Source) -> Table:
    from scipy import sparse

    limits.check_unpacked_size(source.path, limits.MAX_NPZ_BYTES)
    with np.load(source.path, allow_pickle=False) as archive:
        if "format" not in archive:
            raise ValueError("not from scipy.sparse.save_npz; save a dense array with numpy.save")
        limits.check_size(int(archive["shape"].max()), limits.MAX_VALUES, "rows or columns")
    values = sparse.load_npz(source.path)
    if hasattr(values, "check_format"):
        values.check_format(full_check=True)
    return numbers_alone(source, sparse.csr_array(values), ["sparse"])
