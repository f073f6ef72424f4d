import json
import re
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import drstable_xp as dx
from drstable_xp.io import read_table

X = np.random.default_rng(0).standard_normal((40, 4)) * [1, 10, 100, 3]
Z = (X - X.mean(axis=0)) / X.std(axis=0)
IDS = tuple(f"=s{i}" for i in range(40))
FRAME = pd.DataFrame(X, IDS, list("abcd"))


@pytest.fixture
def embed(run):
    FRAME.to_csv("x.csv")

    def embed(line):
        result = run(f"embed {line} -o out.csv")
        assert result.exit_code == 0, result.stderr
        embed.said = result.stderr
        return read_table("out.csv").values

    return embed


def test_settings_reach_the_library(embed):
    flags = "--components 3 --metric manhattan --neighbors 8 --param steps=2 --param t=none"
    expected = dx.diffusion_map(X, n_components=3, metric="manhattan", n_neighbors=8, steps=2)
    assert_allclose(embed(f"x.csv --method diffusion_map {flags}"), expected.embedding)


def test_seed_and_chatter(embed, run):
    pytest.importorskip("sklearn")
    flags = "--method nmds --seed 4 --param n_init=2 --param max_iter=5 --param verbose=1"
    assert json.loads(run(f"embed x.csv -o out.npy {flags} --json").stdout)["method"] == "nmds"
    assert_allclose(np.load("out.npy"), dx.embed(X, "nmds", rng=4, n_init=2, max_iter=5).embedding)


@pytest.mark.parametrize("labels", [("+a", "b") * 20, ("1", "2") * 20])
def test_score_reads_the_output_back(embed, run, labels):
    FRAME.assign(cluster=labels).to_csv("labelled.csv")
    FRAME[::-1].to_csv("reversed.csv")
    points = embed("labelled.csv --label-column cluster")
    assert (read_table("out.csv").ids, read_table("out.csv").labels) == (IDS, labels)
    assert not re.search("^=|,[+]", Path("out.csv").read_text(), re.MULTILINE)
    found = json.loads(run("score reversed.csv out.csv -k 5 --json").stdout)["embeddings"]["out"]
    assert found["trustworthiness"] == [dx.trustworthiness(X, points)]
    assert set(found["groups"]) == set(labels)


@pytest.mark.parametrize("form", ["csv", "npy", "npz"])
def test_standardize(embed, form):
    data = np.column_stack([np.maximum(X, 0), np.full(40, 0.1)])
    np.savetxt("c.csv", data)
    np.save("c.npy", data * 1e200)
    sparse.save_npz("c.npz", sparse.csr_array(data))
    expected = dx.pca(data[:, :4] / data[:, :4].std(axis=0)).embedding
    assert_allclose(embed(f"c.{form} --standardize"), expected, atol=1e-7)
    assert "1 constant column" in embed.said
    assert ("not centred" in embed.said) == (form == "npz")


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("source", ["o.csv --drop g --orient g", "o.npy --drop 5 --orient 5"])
def test_orient(embed, sign, source):
    guide = sign * X[:, 0]
    FRAME.assign(g=guide).to_csv("o.csv")
    np.save("o.npy", np.column_stack([X, guide]))
    points = embed(f"{source} --standardize")
    assert_allclose(abs(points), abs(dx.pca(Z).embedding), atol=1e-9)
    assert (guide @ points > 0).all()


def test_json(embed, run):
    found = json.loads(run("embed x.csv -o out.tsv --components 1 --orient c --json").stdout)
    pca = dx.pca(X, n_components=1)
    assert found == {
        **{"output": "out.tsv", "method": "pca", "rows": 40, "components": 1},
        "eigenvalues": pytest.approx(pca.eigenvalues.tolist()),
        "correlation": pytest.approx([abs(np.corrcoef(X[:, 2], pca.embedding[:, 0])[0, 1])]),
    }


def test_a_distance_table(embed, run):
    pd.DataFrame(cdist(X, X), IDS, IDS).to_csv("d.csv")
    expected = dx.classical_mds(cdist(X, X), metric="precomputed").embedding
    assert_array_equal(embed("d.csv --method classical_mds"), expected)
    assert "is for features" in run("embed d.csv -o o.csv --standardize").stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-o ./x.csv", "is an input"),
        ("-o out.xlsx", "ends in .csv"),
        ("-o absent/out.csv", "no such folder"),
        ("-o out.csv --method typo", "choose from .*isomap"),
        ("-o out.csv --param oops", "KEY=VALUE"),
        ("-o out.csv --param rng=1", "use --seed"),
    ],
)
def test_refused_before_reading(embed, run, line, message):
    result = run(f"embed x.csv {line}")
    assert (result.exit_code, result.stdout) == (1, "")
    assert re.fullmatch(f"error: .*{message}.*\n", result.stderr)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--components 99", "--components must be"),
        ("--neighbors 5", "pca does not take --neighbors"),
        ("--metric cosine", "cannot take --metric cosine"),
        ("--method isomap --memory-limit 1KiB", "raise --memory-limit"),
        ("--orient typo", "no column 'typo'"),
        ("--orient 1", "numbers that vary"),
    ],
)
def test_errors_speak_of_flags(embed, run, line, message):
    result = run(f"embed x.csv -o out.csv {line}")
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr.splitlines()[-1]
    assert [path.name for path in Path().iterdir()] == ["x.csv"]


def test_ctrl_c(embed, run, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(dx, "embed", interrupted)
    result = run("embed x.csv -o out.csv")
    assert (result.exit_code, result.stderr.splitlines()[-1]) == (130, "error: interrupted")
    assert [path.name for path in Path().iterdir()] == ["x.csv"]


def test_sigterm(embed, run, monkeypatch):
    before = signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(dx, "embed", lambda *_, **__: signal.raise_signal(signal.SIGTERM))
    result = run("embed x.csv -o out.csv")
    assert (result.exit_code, result.stderr.splitlines()[-1]) == (143, "error: terminated")
    assert [path.name for path in Path().iterdir()] == ["x.csv"]
    assert signal.getsignal(signal.SIGTERM) == before
