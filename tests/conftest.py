"""The `xp` fixture: one test runs on every array library that is present."""

import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from drstable_xp.backend import Place, gpu_problem, to_host

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("DRSTABLE_XP_EXAMPLES", 30)),
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already take a core each
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    threadpool_limits(1)


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, not skip, without a GPU")


class Library:
    """Call it to move NumPy data in. `back` checks that a result stayed there, and fetches it."""

    def __init__(self, name, convert):
        self.name, self.convert = name, convert
        self.place = Place.of(self(np.zeros(1)))

    def __call__(self, values):
        return self.convert(np.array(values))

    def back(self, array):
        assert Place.of(array) == self.place
        return to_host(array)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.fixture
def cupy(request):
    if problem := gpu_problem():
        (pytest.fail if request.config.getoption("--require-gpu") else pytest.skip)(problem)
    import cupy

    return cupy


@pytest.fixture(params=["numpy", "strict", "torch", "cupy"])
def xp(request):
    if request.param == "numpy":
        return Library("numpy", read_only)
    if request.param == "strict":
        strict = pytest.importorskip("array_api_strict")
        return Library("strict", lambda x: strict.asarray(x, device=strict.Device("device1")))
    if request.param == "torch":
        torch = pytest.importorskip("torch")
        torch.set_num_threads(1)
        return Library("torch", torch.asarray)
    return Library("cupy", request.getfixturevalue("cupy").asarray)
