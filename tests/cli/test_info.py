import json
import subprocess
import sys
from types import SimpleNamespace

import drstable_xp as dx


def test_json(run):
    machine = json.loads(run("info --json").stdout)
    sections = ["platform", "versions", "backends", "devices", "accelerators", "defaults"]
    assert list(machine) == sections
    assert machine["versions"]["drstable-xp"] == dx.__version__
    assert machine["backends"]["numpy"] == {"problem": None}
    assert list(machine["devices"]["cpu"]) == ["name", "cores", "memory_bytes"]
    assert all(machine["devices"]["cpu"].values())


def test_says_why_something_is_unusable(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setitem(sys.modules, "numba", None)
    numba, cuda = run("info").stdout.partition("\naccelerators\n")[2].splitlines()
    assert "unusable" in numba and "[fast]" in numba
    assert "unusable" in cuda and "[cuda13]" in cuda


def test_lists_each_gpu(run, monkeypatch):
    runtime = SimpleNamespace(
        getDeviceCount=lambda: 2,
        getDeviceProperties=lambda i: {"name": b"Card %d" % i, "totalGlobalMem": 2**33},
    )
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(runtime=runtime)))
    assert "cuda:1 Card 1, 8.0 GiB" in " ".join(run("info").stdout.split())


def test_names_the_real_gpu_through_cupy(run, cupy):
    assert json.loads(run("info --json").stdout)["devices"]["cuda:0"]["name"]


def test_runs_as_a_module():
    command = [sys.executable, "-m", "drstable_xp", "--help"]
    assert subprocess.check_output(command, text=True).startswith("Usage: drstable-xp")
