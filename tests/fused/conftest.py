import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from drstable_xp.kernels.fused import cuda


@pytest.fixture(scope="session")
def cuda_on_cpu(tmp_path_factory):
    """The CUDA twin on NumPy arrays, its source built for the CPU with 32 threads a block."""
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    built = tmp_path_factory.mktemp("cuda") / "search.so"
    flags = "-std=c++20 -O1 -ffp-contract=off -fno-strict-aliasing -pthread -shared -fPIC"
    shim = Path(__file__).with_name("cuda_on_cpu.cpp")
    include = f"-I{Path(cuda.__file__).parent}"
    subprocess.run(["g++", *flags.split(), "-DTHREADS=32", include, shim, "-o", built], check=True)
    library = ctypes.CDLL(str(built))

    def value(argument):
        if isinstance(argument, np.ndarray):
            assert argument.flags.c_contiguous
            return ctypes.c_void_p(argument.ctypes.data)
        return {int: ctypes.c_int64, float: ctypes.c_double}[type(argument)](argument)

    class OnCpu(cuda.CudaSearcher):
        threads = 32

        def launch(self, kernel, blocks, *arguments):
            values = [value(argument) for argument in arguments]
            addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            getattr(library, f"launch_{kernel}")(blocks, addresses)

    return OnCpu


@pytest.fixture(params=["numba", "cuda on the cpu", "cupy"])
def twin(request):
    """A twin's class, and the function that puts an array where it needs it."""
    if request.param == "numba":
        pytest.importorskip("numba")
        from drstable_xp.kernels.fused.numba import NumbaSearcher

        return NumbaSearcher, np.asarray
    if request.param == "cupy":
        return cuda.CudaSearcher, request.getfixturevalue("cupy").asarray
    return request.getfixturevalue("cuda_on_cpu"), np.asarray
