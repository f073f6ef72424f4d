import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import drstable_xp as dx
from drstable_xp.bench import comparing, machine
from drstable_xp.bench.cases import CASES


@pytest.fixture
def in_process(monkeypatch):
    """Measure without new processes, and as in the plain install."""
    monkeypatch.setattr(comparing, "in_fresh_process", lambda function, *rest: function(*rest))
    monkeypatch.setattr(machine, "gpu_problem", lambda: "no GPU")
    for name in ("numba", "sklearn"):
        monkeypatch.setitem(sys.modules, name, None)


def test_table_and_file(run, in_process):
    result = run("bench --size 60 --repeats 2 -o out.json")
    report = json.loads(Path("out.json").read_text())
    assert result.exit_code == 0
    assert list(report) == ["machine", "size", "repeats", "results"]
    assert [row["case"] for row in report["results"]] == list(CASES)
    assert {*dx.kernels.__all__, "evaluate"} <= set(CASES)
    assert all(name in result.stdout for name in CASES)


def test_json_from_a_fresh_process(run):
    line = "bench --size 60 --repeats 1 --device cpu --case rank_rows --json"
    (row,) = json.loads(run(line).stdout)["results"]
    assert row.pop("seconds") >= 0
    assert row.pop("peak_bytes") > 0
    expected = {"case": "rank_rows", "device": "cpu", "accelerator": "off"}
    assert row == {**expected, "difference": 0, "agrees": True}


@pytest.mark.not_emulated("it measures in new processes")
def test_cpu_and_cupy_agree(run, cupy):
    result = run("bench --size 300 --repeats 1 --case evaluate --json")
    assert result.exit_code == 0
    assert json.loads(result.stdout)["results"][-1]["accelerator"] == "cuda"


@pytest.mark.parametrize(
    ("twin", "tolerance", "difference", "agrees"),
    [
        ([1.0], 0, 0, True),
        ([1 + 2**-52], 0, 2**-52, False),
        ([1.25], 0.5, 0.25, True),
        ([np.nan], 0.5, None, False),
        ([1.0, 1.0], 0.5, None, False),
    ],
)
def test_agreement(run, in_process, monkeypatch, twin, tolerance, difference, agrees):
    def prepare(X, Y, execution):
        return lambda: [np.array([1.0] if execution.accelerator == "off" else twin)]

    case = replace(CASES["evaluate"], prepare=prepare, tolerance=tolerance)
    monkeypatch.setitem(CASES, "evaluate", case)
    numba = replace(comparing.ACCELERATORS["numba"], problem=lambda: None)
    monkeypatch.setitem(comparing.ACCELERATORS, "numba", numba)
    result = run("bench --size 60 --case evaluate -o out.json")
    row = json.loads(Path("out.json").read_text())["results"][1]
    assert (row["accelerator"], row["difference"], row["agrees"]) == ("numba", difference, agrees)
    assert result.exit_code == (not agrees)
    assert ("DIFFERS" in result.stdout) == ("disagrees" in result.stderr) == (not agrees)


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--case nope", "rank_rows"), ("--device cuda", "no GPU"), ("-o no/out.json", "folder")],
)
def test_refusals_come_before_any_work(run, in_process, flags, message):
    result = run(f"bench {flags}")
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
