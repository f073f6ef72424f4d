import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import drstable_xp as dx
from drstable_xp.io import read_table

X = np.random.default_rng(0).standard_normal((40, 4))
IDS = tuple(f"s{i}" for i in range(40))
PARTS = {"a": X[:, :2], "b": X[:, 1:]}


@pytest.fixture(autouse=True)
def files(run):
    pd.DataFrame(X, IDS).to_csv("x.csv")
    pd.DataFrame(PARTS["a"], IDS).to_csv("a.csv")
    pd.DataFrame(PARTS["b"], IDS)[::-1].to_csv("b.csv")


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("", {}),
        ("--original x.csv --metric cosine", {"original": X, "metric": "cosine"}),
        (
            "--weights equal --method isomap --param n_neighbors=9 --components 3",
            {"weights": "equal", "method": "isomap", "n_neighbors": 9, "n_components": 3},
        ),
    ],
)
def test_outputs_are_the_librarys(run, flags, settings):
    result = run(f"consensus a.csv b.csv -o c.csv --weights-output w.csv {flags} --json")
    found, blend = dx.consensus(PARTS, **settings), read_table("c.csv")
    assert_allclose(blend.values, found.embedding, atol=1e-8)
    assert_allclose(read_table("w.csv").values, found.weights)
    assert (blend.ids, read_table("w.csv").columns) == (IDS, ("weight_a", "weight_b"))
    body = json.loads(result.stdout)
    assert body["weights"] == found.weighting
    assert body["mean_weight"]["b"] == pytest.approx(found.weights[:, 1].mean())


def test_files_with_one_stem_stay_apart(run):
    np.save("a.npy", PARTS["b"])
    lines = run("consensus a.csv a.npy -o c.npy --weights equal").stdout.splitlines()
    assert [line.split() for line in lines[2:]] == [["a.csv", "0.5000"], ["a.npy", "0.5000"]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--weights fidelity", "--weights fidelity needs the original data; pass --original"),
        ("--standardize", "pass --original"),
        ("--weights-output ./c.csv", "both outputs"),
        ("--original x.csv --weights-output x.csv", "is an input"),
    ],
)
def test_errors_leave_no_output(run, flags, message):
    result = run(f"consensus a.csv b.csv -o c.csv {flags}")
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr.splitlines()[-1]
    assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "b.csv", "x.csv"]


def test_weights_with_numbered_labels_read_back(run):
    pd.DataFrame(X, IDS).assign(kind=[1, 2] * 20).to_csv("x.csv")
    flags = "--original x.csv --label-column kind -o blend.csv --weights-output w.csv"
    assert run(f"consensus a.csv b.csv {flags}").exit_code == 0
    assert read_table("w.csv").labels == ("1", "2") * 20


def test_a_parameter_that_has_its_own_flag(run):
    result = run("consensus a.csv b.csv -o blend.csv --param weights=equal")
    assert result.exit_code == 1
    assert "use --weights" in result.stderr
