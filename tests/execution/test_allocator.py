"""A worker reuses the memory of its temporaries during a job, and not after it."""

import json
import os
import platform
import subprocess
import sys

import pytest

import drstable_xp as dx
from drstable_xp.cli.flags.running import LOOPBACK
from drstable_xp.execution import allocator
from tests import data

PROGRAM = """
import resource
import numpy as np
from drstable_xp.execution import allocator

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(100):
        np.ones(3 * 2**17)  # 3 MiB: from 4 MiB, NumPy asks for huge pages
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

counts = [faults()]
for step in (allocator.keep_on_worker, allocator.restore_worker):
    step()
    counts.append(faults())
print(counts)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_page_faults_under_the_threshold_that_dask_sets():
    environment = {**os.environ, "MALLOC_TRIM_THRESHOLD_": "65536"}
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment)
    before, during, after = json.loads(output)
    assert 10 * during < min(before, after)


def test_a_worker_in_the_callers_process_leaves_the_thresholds_alone(monkeypatch):
    """Starting any cluster of processes leaves Dask's variable in the caller's environment."""
    distributed = pytest.importorskip("distributed")
    changes = []
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    monkeypatch.setattr(allocator, "_set", changes.append)
    settings = {"n_workers": 1, "processes": False, "protocol": "tcp", **LOOPBACK}
    with distributed.Client(set_as_default=False, **settings) as client:
        dx.evaluate(*data.pair(60, 4), execution=dx.Execution(client=client))
    assert not changes
