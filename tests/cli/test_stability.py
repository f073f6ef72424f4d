import json

import numpy as np
import pandas as pd
import pytest

import drstable_xp as dx

RNG = np.random.default_rng(0)
X = RNG.standard_normal((50, 4)) * [5, 1, 1, 1]
FRAME = pd.DataFrame(X, [f"s{i}" for i in range(50)], list("abcd"))
KNOWN = pd.DataFrame({"age": X[:, 0] + RNG.random(50), "site": list("pqrst") * 10}, FRAME.index)


@pytest.fixture
def stability(run):
    FRAME.to_csv("x.csv")

    def stability(line):
        result = run(f"stability {line} --subsets 3 --json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return stability


def medians(covariates):
    found = dx.stability(X, n_subsets=3, covariates=covariates, rng=0)
    return pytest.approx(found.median_correlation.tolist())


def test_settings_reach_the_library(stability):
    flags = "--components 3 --size 0.7 --threshold 0.5,0.99 --procrustes -k 4 --sample 9 --seed 2"
    settings = {"n_components": 3, "size": 0.7, "threshold": [0.5, 0.99], "procrustes": True}
    found = dx.stability(X, "isomap", n_subsets=3, k=4, sample=9, rng=2, n_neighbors=9, **settings)
    assert stability(f"x.csv --method isomap --neighbors 9 {flags}") == {
        **{"subsets": 3, "threshold": [0.5, 0.99], "k": [4], "n_stable": list(found.n_stable)},
        "stability": found.stability.tolist(),
        "median_correlation": pytest.approx(found.median_correlation.tolist()),
        "trustworthiness": found.trustworthiness.mean(axis=0).tolist(),
        "continuity": found.continuity.mean(axis=0).tolist(),
    }


def test_a_parameter_called_method(stability):
    pytest.importorskip("sklearn")
    found = stability("x.csv --method lle --param method=modified")
    assert found["median_correlation"] != stability("x.csv --method lle")["median_correlation"]


def test_table(stability, run):
    lines = run("stability x.csv --subsets 3").stdout.splitlines()
    assert lines[1].split()[:2] == ["1", "1.0000"]
    assert f"Stable leading components: {stability('x.csv')['n_stable'][0]} at 0.9" in lines


def test_covariates_by_name(stability):
    FRAME.join(KNOWN).to_csv("all.csv", sep=";", decimal=",")
    assert stability("all.csv --covariates age,site")["median_correlation"] == medians(KNOWN)


@pytest.mark.parametrize("columns", [["age", "site"], ["age"], ["site"]])
@pytest.mark.parametrize("sep", [",", "\t"])
def test_covariates_from_a_file(stability, columns, sep):
    KNOWN[columns][::-1].to_csv("known.csv", sep=sep)
    found = stability("x.csv --covariates-file known.csv")
    assert found["median_correlation"] == medians(KNOWN[columns])


@pytest.mark.parametrize(
    "line", ["all.csv --covariates batch", "x.csv --covariates-file known.csv"]
)
def test_numbered_groups_are_named_as_labels(stability, line):
    batch = KNOWN[[]].assign(batch=[1, 2, 3, 4, 5] * 10)
    FRAME.join(batch).to_csv("all.csv")
    batch.to_csv("known.csv")
    assert stability(f"{line} --label-column batch")["median_correlation"] == medians(KNOWN["site"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x.csv --subsets 1", "--subsets must be"),
        ("x.csv --size 80", "--size must be"),
        ("x.csv --threshold high", "--threshold takes"),
        ("x.csv --covariates-file x.csv", "leave nothing to embed"),
        ("gap.csv --covariates age", "row 2, column 'age': the cell is empty"),
    ],
)
def test_errors(stability, run, line, message):
    FRAME.assign(age=KNOWN["age"][1:]).to_csv("gap.csv")
    result = run(f"stability {line}")
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr.splitlines()[-1]
