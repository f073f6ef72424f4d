import base64
import gzip
import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import drstable_xp as dx
from drstable_xp.report import study
from tests.data import blobs_and_map

pytest.importorskip("drstable_xp.report.page", exc_type=ImportError)

X = np.random.default_rng(0).normal(size=(40, 3)) * [4, 2, 1]
NAMES = ["<script>alert(1)</script>", "\"q\" & 'r'", "$x$", "=1+1", "{{ 7 * 7 }}", "細胞"]
IDS = [f"{NAMES[i % 6]} {i}" for i in range(40)]
ODD = "_$x$ & 細胞"


@pytest.fixture
def report(run):
    """Run the command on a labelled file; give its result and its page."""
    table = pd.DataFrame(X, pd.Index(IDS, name="id"), list("abc"))
    table.assign(kind=[NAMES[i % 6] for i in range(40)]).to_csv("data.csv")
    table[["a", "b"]][::-1].to_csv(f"{ODD}.csv")

    def report(rest):
        result = run(f"report data.csv {rest} -o out.html --label-column kind")
        assert result.exit_code == 0, result.stderr
        return result, Path("out.html").read_text(encoding="utf-8")

    return report


def script_data(page):
    packed = re.search(r'<script id="data" type="text/plain">([\w+/=]*)</script>', page)[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def test_scores_and_names_reach_the_page_as_text(report):
    result, page = report(f"'{ODD}.csv' --json")
    scores = dx.evaluate(X, X[:, :2], k=[4, 10])
    printed = json.loads(result.stdout)["embeddings"][ODD]
    assert printed["trustworthiness"] == scores.trustworthiness.tolist()
    assert all(f"<td>{x:.4f}</td>" in page for x in scores.continuity)
    assert page.count("<script") == 2
    assert script_data(page)["ids"] == IDS
    cells = [html.unescape(x) for x in re.findall(r'<td class="name">(.*?)</td>', page)]
    assert set(NAMES) & set(cells)
    lower = np.minimum(scores.pointwise.trustworthiness, scores.pointwise.continuity)[:, 0]
    assert next(x for x in cells if x in IDS) == IDS[lower.argmin()]
    assert f"</svg>{html.escape(ODD)}</li>" in page  # in a chart's legend


def test_the_terminal_and_the_page_list_the_same_worst_groups(report):
    result, page = report(f"'{ODD}.csv'")
    printed = result.stdout.split("Worst groups")[1].split("\n\n")[0].splitlines()[2:]
    table = re.search(r'<table class="worst">.*?</table>', page, re.DOTALL)[0]
    rows = [re.findall(r"<td[^>]*>(.*?)</td>", row) for row in table.split("<tr>")[3:]]
    lines = [f"{ODD} {html.unescape(name)} {n} {t} {c} {r_nx}" for name, r_nx, t, c, n in rows]
    assert [x.split() for x in lines] == [x.split() for x in printed]
    groups = dx.evaluate(X, X[:, :2], k=4, labels=[NAMES[i % 6] for i in range(40)]).by_group
    assert html.unescape(rows[0][0]) == groups.labels[groups.r_nx.argmin()]


def test_python_writes_the_page_that_the_command_does(report):
    _, page = report(f"'{ODD}.csv'")
    table = pd.DataFrame(X, IDS)
    labels = pd.Series([NAMES[i % 6] for i in range(40)], IDS).sample(frac=1, random_state=0)
    path = dx.write_report(
        table, {ODD: table[[0, 1]][::-1]}, "own.html", labels=labels, name="data"
    )
    sources = re.compile(r'<ul class="note">.*?</ul>', re.DOTALL)
    assert sources.sub("", path.read_text(encoding="utf-8")) == sources.sub("", page)


def test_findings_lead_and_the_script_has_the_true_neighbours(xp, tmp_path):
    data, embedding, labels = blobs_and_map()
    embedding[labels == 1] += embedding[labels == 0].mean(axis=0) - embedding[labels == 1].mean(
        axis=0
    )
    given = xp(data), {"map": xp(embedding)}
    page = dx.write_report(*given, tmp_path / "a.html", labels=labels).read_text(encoding="utf-8")
    found = dx.diagnose(data, embedding, labels=labels)
    places = [html.unescape(page).index(x) for x in ("<img", found.findings[0].text, "<polyline")]
    assert places == sorted(places)
    kept = dx.evaluate(data, embedding, k=[10, 75]).q_nx
    assert f"keeps {kept[0]:.0%}, and {kept[1]:.0%} of the 75 nearest." in " ".join(page.split())
    stored = script_data(page)
    order = np.argsort(np.linalg.norm(data[:, None] - data, axis=2))
    assert stored["neighbours"] == order[:, 1:16].ravel().tolist()
    sides = [np.cumsum(steps) for steps in stored["maps"][0]["findings"][0]]
    assert np.unique(np.concatenate(sides)).tolist() == found.findings[0].rows.tolist()


def test_every_row_is_judged_though_few_are_drawn(tmp_path, monkeypatch):
    monkeypatch.setattr("drstable_xp.report.maps.MOST_POINTS", 100)
    rng = np.random.default_rng(0)
    data = rng.uniform(size=(1200, 2))
    embedding = data + 0.03 * rng.normal(size=data.shape)
    labels = np.repeat([0, 1], [8, 1192])
    data[:8] += 9  # a rare group, which the map merges with the rest
    found = dx.diagnose(data, embedding, labels=labels)
    path = dx.write_report(data, {"map": embedding}, tmp_path / "a.html", labels=labels, sample=50)
    page = html.unescape(path.read_text(encoding="utf-8"))
    assert all(str(x) in page for x in (*found.findings, *found.conclusions))
    assert "are merged" in page
    assert "of all 1,200 points, and the maps draw 100 of them" in page
    stored = script_data(page)
    rows = np.array(stored["ids"], int) - 1
    assert rows.size == 100 and rows[:8].tolist() == list(range(8))
    assert stored["maps"][0]["group"] == labels[rows].tolist()
    scores = np.array(stored["maps"][0]["continuity"]) / 1000
    np.testing.assert_allclose(scores, found.continuity[rows], atol=5e-4)
    true = np.argsort(np.linalg.norm(data[rows, None] - data, axis=2))[:, 1:16].ravel()
    listed = np.r_[rows, -1][stored["neighbours"]]
    assert listed.tolist() == np.where(np.isin(true, rows), true, -1).tolist()


def test_a_label_for_every_row_leaves_islands_and_a_fitted_embedding_is_named(tmp_path):
    with pytest.warns(dx.DrStableWarning, match="no findings by label"):
        path = dx.write_report(X, {1: dx.refine(X, X[:, 1:])}, tmp_path / "a.html", labels=IDS)
    page = path.read_text(encoding="utf-8")
    assert all(x in page for x in ("own islands", "no findings by label", "1 (fitted)"))
    assert "<span>island 1</span></button>" in page


def test_awkward_embeddings(report):
    for name, values in {"line": X[:, 0], "wide": X, "flat": np.ones((40, 2))}.items():
        np.save(name, values)
    names = [f"p{i}" for i in range(40)]
    pd.DataFrame(np.linalg.norm(X[:, None] - X, axis=2), names, names).to_csv("table.csv")
    result, page = report("line.npy wide.npy flat.npy table.csv --by-position")
    assert "no distance measures for flat" in result.stderr
    assert "no distance measures for flat" in page
    assert "no coordinates to draw" in page
    assert "The map shows only the first 2 of 3 components" in page
    assert "May be concluded in all 3 components" in page
    assert "<strong>wide and table</strong>" in page


def test_sampling_is_stated_and_repeatable(report, monkeypatch):
    monkeypatch.setattr(study, "MOST_ROWS_IN_FULL", 30)
    np.save("other", X[:, 1:])
    _, page = report("other.npy")
    assert "exact, from every row" in page
    assert "estimates from 40 sampled rows, each set against" in page
    line = f"other.npy '{ODD}.csv' --sample 20 --seed 3 -k 9,2 --standardize"
    _, page = report(line)
    assert "20 rows drawn without replacement (seed 3)" in page
    assert "Worst sampled points at k = 2" in page
    assert "scaled to variance 1" in page
    assert report(line)[1] == page


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("missing.csv -o nowhere/out.html", "no such folder"),
        ("missing.csv -o data.csv", "ends in .html"),
        ("old.html -o old.html", "is an input"),
        ("data.csv -k 99 -o old.html --drop kind", "99"),
    ],
)
@pytest.mark.usefixtures("report")
def test_a_failure_writes_nothing(run, rest, cause):
    Path("old.html").write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(f"report data.csv {rest}")
    assert result.exit_code == 1
    assert cause in result.stderr.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_demo(run):
    digits = pytest.importorskip("sklearn.datasets").load_digits()
    result = run("demo digits -o out.html --json")
    page = Path("out.html").read_text(encoding="utf-8")
    assert all(x in page for x in ("<summary>isomap", "Worst groups", "are merged"))
    printed = json.loads(result.stdout)["embeddings"]["pca"]
    assert printed["findings"][0]["kind"] == "merged"
    embedding = dx.pca(digits.data).embedding
    assert printed["trustworthiness"][0] == dx.trustworthiness(digits.data, embedding)


def test_shared_measures_are_those_of_each_alone():
    embeddings = {"a": X[:, :2], "b": X[:, 2:]}
    metrics = {"a": "euclidean", "b": "manhattan"}
    asked = study.Study(
        name="", original=X, embeddings=embeddings, metric="cosine", embedding_metrics=metrics
    )
    examined = study.examine(asked, dx.Execution())
    for name, found in examined.fidelity.items():
        curves = dx.coranking(X, embeddings[name], metric="cosine", embedding_metric=metrics[name])
        assert examined.curves[name].to_frame().equals(curves.to_frame())
        alone = dx.distance_fidelity(
            X, embeddings[name], metric="cosine", embedding_metric=metrics[name]
        )
        for measure in "stress", "pearson", "spearman", "shepard_counts", "embedding_edges":
            np.testing.assert_array_equal(getattr(found, measure), getattr(alone, measure))
