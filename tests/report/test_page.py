import base64
import html
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import drstable_xp as dx

findings = pytest.importorskip("drstable_xp.report.findings", exc_type=ImportError)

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


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr("drstable_xp.report.figures._picture", lambda *_, **__: "data:,")


def test_scores_and_names_reach_the_page_as_text(report):
    result, page = report(f"'{ODD}.csv' --json")
    scores = dx.evaluate(X, X[:, :2], k=[4, 10])
    printed = json.loads(result.stdout)["embeddings"][ODD]
    assert printed["trustworthiness"] == scores.trustworthiness.tolist()
    assert all(f"<td>{x:.4f}</td>" in page for x in scores.continuity)
    assert "<script" not in page
    cells = [html.unescape(x) for x in re.findall(r'<td class="name">(.*?)</td>', page)]
    assert set(NAMES) < set(cells)
    lower = np.minimum(scores.pointwise.trustworthiness, scores.pointwise.continuity)[:, 0]
    assert next(x for x in cells if x in IDS) == IDS[lower.argmin()]
    pictures = [base64.b64decode(x) for x in re.findall(r'base64,(.*?)"', page)]
    assert len(pictures) == 8
    assert ODD in ElementTree.fromstring(pictures[0]).itertext()


def test_awkward_embeddings(report):
    for name, values in {"line": X[:, 0], "wide": X, "flat": np.ones((40, 2))}.items():
        np.save(name, values)
    names = [f"p{i}" for i in range(40)]
    pd.DataFrame(np.linalg.norm(X[:, None] - X, axis=2), names, names).to_csv("table.csv")
    result, page = report("line.npy wide.npy flat.npy table.csv --by-position")
    assert "no distance measures for flat" in result.stderr
    assert "no distance measures for flat" in page
    assert "no coordinates to draw" in page
    assert "<strong>wide and table</strong>" in page


@pytest.mark.usefixtures("no_pictures")
def test_sampling_is_stated_and_repeatable(report, monkeypatch):
    monkeypatch.setattr(findings, "MOST_ROWS_IN_FULL", 30)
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


@pytest.mark.usefixtures("no_pictures")
def test_demo(run, monkeypatch):
    datasets = pytest.importorskip("sklearn.datasets")
    digits = datasets.load_digits()
    digits.update(data=digits.data[:300], target=digits.target[:300])
    monkeypatch.setattr(datasets, "load_digits", lambda: digits)
    assert run("demo digits -o out.html").exit_code == 0
    page = Path("out.html").read_text(encoding="utf-8")
    assert "Embedding: isomap" in page
    assert "Worst groups" in page


def test_a_browser_shows_the_page_with_no_error_or_request(report):
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    report(f"'{ODD}.csv'")
    address, events = Path("out.html").resolve().as_uri(), []
    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        for event in "console", "pageerror", "dialog":
            page.on(event, lambda found: events.append(found))
        page.on("request", lambda request: events.append(request.url))
        page.goto(address)
        assert page.evaluate("[...document.images].map(x => x.naturalWidth > 0)") == [True] * 8
        assert all(name in page.inner_text("body") for name in NAMES)
    assert events == [address]
