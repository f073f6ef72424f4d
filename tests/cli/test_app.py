import json
import subprocess
import sys

import pytest

from drstable_xp.cli.app import app


@pytest.mark.parametrize("name", ["", *(c.callback.__name__ for c in app.registered_commands)])
def test_help_has_an_example(run, name):
    assert f"drstable-xp {name}" in run(f"{name} --help").stdout.partition("Example")[2]


def test_version(run):
    assert run("--version").stdout.startswith("drstable-xp 0.")


def test_starting_imports_nothing_heavy():
    code = "import sys, drstable_xp.cli; print({'pandas', 'scipy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_only_digits_need_scikit_learn(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    monkeypatch.setitem(sys.modules, "sklearn.datasets", None)
    scores = json.loads(run("demo -k 10 --json").stdout)["embeddings"]
    assert scores["unrolled"]["trustworthiness"][0] > 0.9999 > scores["pca"]["trustworthiness"][0]
    result = run("demo digits")
    assert result.exit_code == 1
    assert "[sklearn]" in result.stderr


def test_digits(run):
    pytest.importorskip("sklearn")
    name, _, trustworthiness, *_ = run("demo digits -k 5").stdout.splitlines()[1].split()
    assert (name, float(trustworthiness)) == ("pca", pytest.approx(0.830, abs=1e-3))


def test_cuda_without_cupy(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    result = run("demo --device cuda")
    assert (result.exit_code, result.stdout) == (1, "")
    assert len(result.stderr.splitlines()) == 1
