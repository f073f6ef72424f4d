import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import cdist, pdist

import drstable_xp as dx
from benchmarks import planted
from drstable_xp.runtime.arrays import Device, to_host
from tests.data import blobs_and_map

DATA, SOUND, LABELS = blobs_and_map()
FAULTY = planted.merged(SOUND, LABELS, 1, 0)
FAULTY[np.flatnonzero(LABELS == 3)[::2]] += [30, 0]
FAULTY[170] = SOUND[5] + 0.01
seeds = pytest.mark.parametrize("seed", range(4))


def said(found, *kinds):
    kinds = kinds or ("merged", "separated", "torn", "folded")
    return [(x.kind, set(x.groups)) for x in found.findings if x.kind in kinds]


def test_each_fault_is_named_on_any_device(xp):
    found = dx.diagnose(xp(DATA), xp(FAULTY), labels=LABELS)
    assert said(found) == [("merged", {0, 1}), ("torn", {3})]
    assert [x.kind for x in found.findings[2:]] == ["misplaced", "distances"]
    assert np.flatnonzero(to_host(found.misplaced)).tolist() == [170]
    assert [x.shape for x in found.findings[1].sides] == [(40,), (40,)]
    for array in found.misplaced, found.neighbours_in_data, found.findings[0].rows:
        assert Device.of(array) == Device.of(xp(DATA))
    assert '1 of the 4 groups: "2"' in found.conclusions[0]
    assert found.findings[0].text in repr(found)


def test_tables_scores_and_readings_match_brute_force():
    found = dx.diagnose(DATA, FAULTY, labels=LABELS, k=7)
    centres = []
    for space, points in ("data", DATA), ("picture", FAULTY):
        nearest = np.argsort(cdist(points, points))[:, 1:8]
        table = pd.crosstab(LABELS.repeat(7), LABELS[nearest].ravel(), normalize="index")
        np.testing.assert_allclose(found.group_frame(space), table)
        centres.append(pdist(pd.DataFrame(points).groupby(LABELS).mean()))
    assert found.readings["distances"].spearman == pytest.approx(stats.spearmanr(*centres)[0])
    ratios = np.log(centres[0] / centres[1])
    assert found.readings["distances"].factor == pytest.approx(np.exp(ratios.std(ddof=1)))
    each = dx.evaluate(DATA, FAULTY, k=7).pointwise
    assert found.point_frame()["trustworthiness"].tolist() == each.trustworthiness[:, 0].tolist()
    assert found.continuity.tolist() == each.continuity[:, 0].tolist()


@seeds
@pytest.mark.parametrize("cut", [True, False])
def test_planted_tears_are_named_with_labels_and_without(seed, cut):
    data, embedding, labels = blobs_and_map((200, 150, 100), seed)
    torn = planted.torn(embedding, labels == seed % 3, cut, np.random.default_rng(seed))
    assert said(dx.diagnose(data, torn, labels=labels), "torn") == [("torn", {seed % 3})]
    (finding,) = (x for x in dx.diagnose(data, torn).findings if x.kind == "torn")
    assert set(labels[finding.rows]) == {seed % 3}


@seeds
def test_a_sound_embedding_has_no_finding_even_where_a_label_is_really_split(seed):
    data, embedding, labels = blobs_and_map(seed=seed)
    noise = np.random.default_rng(seed).integers(30, size=labels.size)
    for given in labels, labels // 2, labels * 0, None:
        assert dx.diagnose(data, embedding, labels=given).findings == ()
    assert not said(dx.diagnose(data, embedding, labels=noise))


@seeds
def test_a_thin_bridge_does_not_make_a_split_a_tear(seed):
    data = np.random.default_rng(seed).normal(size=(600, 5))
    data[300:, 0] += 5.5
    embedding = data[:, :2] + (data[:, :1] > 2.75) * [20, 0]
    assert not said(dx.diagnose(data, embedding, labels=np.zeros(600)))


@pytest.mark.parametrize("kind", ["noise", "binary", "repeated", "simplex"])
def test_a_rotated_copy_gets_no_complaint(kind):
    rng, labels = np.random.default_rng(0), np.arange(400) // 100
    data = {
        "noise": rng.normal(size=(400, 20)),
        "binary": rng.integers(2, size=(400, 7)),
        "repeated": rng.normal(size=(8, 5))[rng.integers(8, size=400)],
        "simplex": np.eye(4)[labels] * 50 + np.tile(rng.normal(size=(100, 4)), (4, 1)),
    }[kind]
    turned = 1e-3 * data @ stats.ortho_group.rvs(data.shape[1], random_state=0) + 1
    for given in labels, None:
        assert dx.diagnose(data, turned, labels=given).findings == ()


def test_groups_that_mix_in_the_data_but_are_drawn_apart():
    labels = np.where((LABELS == 0) & (np.arange(LABELS.size) % 2 == 0), 9, LABELS)
    found = dx.diagnose(DATA, SOUND + (labels == 9)[:, None] * [0, -30], labels=labels)
    assert said(found) == [("separated", {0, 9})]
    assert found.findings[0].figures["in_picture"] == 0


def test_without_labels_an_island_is_divided_where_the_data_is():
    found = dx.diagnose(DATA, planted.merged(SOUND, LABELS, 1, 0))
    assert found.labels == ("island 1.1", "island 1.2", "island 2", "island 3")
    assert found.group.tolist() == np.array([0, 1, 3, 2])[LABELS].tolist()
    assert said(found) == [("merged", {"island 1.1", "island 1.2"})]


def test_sizes_that_are_only_in_order():
    data, embedding, labels = blobs_and_map((60,) * 6)
    centres, widths = 30 * np.c_[labels % 3, labels // 3], (2.0 ** (labels - 5))[:, None]
    data[:, :2] -= centres
    embedding = centres + data[:, :2] * widths**0.4
    found = dx.diagnose(np.pad(centres, ((0, 0), (0, 2))) + data * widths, embedding, labels=labels)
    verdicts = {name: x.readable for name, x in found.readings.items()}
    assert verdicts == {"distances": "to scale", "sizes": "in order", "densities": "in order"}
    assert "sizes of groups are not to scale" in found.findings[-1].text


@pytest.mark.parametrize(
    ("original", "settings"),
    [
        (sparse.csr_array(DATA), {}),
        (DATA * 1e200, {}),
        (DATA * 1e-200, {"metric": "manhattan"}),
        (pdist(DATA), {"metric": "precomputed"}),
        (DATA, {"metric": "sqeuclidean", "execution": dx.Execution(memory_limit="4MiB")}),
    ],
)
def test_other_forms_of_the_data_give_the_same_findings(original, settings):
    found, plain = (
        dx.diagnose(x, FAULTY, labels=LABELS, **more)
        for x, more in ((original, settings), (DATA, {}))
    )
    assert said(found) == said(plain)
    assert found.misplaced.tolist() == plain.misplaced.tolist()
    assert found.readings["sizes"].factor == pytest.approx(plain.readings["sizes"].factor, rel=0.1)


def test_tiny_groups_and_degenerate_embeddings():
    data, embedding, labels = blobs_and_map((100, 6, 1, 3, 50))
    found = dx.diagnose(data, embedding * [1, -1], labels=labels)
    assert not said(found) and "Groups under 5 rows (2) are not judged" in found.conclusions[0]
    assert found.neighbours_in_data[1, 1] == 1
    assert "Nothing can be read off" in dx.diagnose(DATA, SOUND * 0, labels=LABELS).findings[0].text
    assert said(dx.diagnose(DATA, SOUND[:, 0], labels=LABELS)) == [("merged", {0, 3})]
    assert dx.diagnose(DATA[:3], SOUND[:3], k=1).labels == ("island 1",)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"labels": np.arange(300)}, "300 rows in 300 groups, and none has the 5 rows"),
        ({"labels": np.where(LABELS == 2, np.nan, LABELS)}, "no value in row 160"),
        ({"labels": LABELS[1:]}, "one entry for each of 300"),
        ({"k": 299}, "1 to 298"),
        ({"execution": dx.Execution(memory_limit=10_000)}, "memory_limit"),
    ],
)
def test_bad_input_names_its_cause(settings, cause):
    with pytest.raises(ValueError, match=cause):
        dx.diagnose(DATA, SOUND, **settings)


def test_labels_stay_text_in_a_notebook():
    found = dx.diagnose(DATA, FAULTY, labels=[f"<b>{x}" for x in LABELS])
    assert "<b>" not in found._repr_html_() and "in the data.</td>" in found._repr_html_()


def test_the_command(run):
    ids = [f"c{row}" for row in range(len(DATA))]
    table = pd.DataFrame(DATA, pd.Index(ids, name="id"), list("abcd"))
    table.assign(kind=np.array(list("wxyz"))[LABELS]).to_csv("data.csv")
    pd.DataFrame(FAULTY, table.index, ["u", "v"])[::-1].to_csv("map.csv")
    result = run("diagnose data.csv map.csv --label-column kind --json -o points.csv")
    body = json.loads(result.stdout)
    assert [(x["kind"], sorted(x["groups"])) for x in body["findings"][:2]] == [
        ("merged", ["w", "x"]),
        ("torn", ["z"]),
    ]
    assert [x["sides"] for x in body["findings"][:2]] == [[70, 90], [40, 40]]
    assert body["misplaced"] == {"rows": [170], "ids": ["c170"]}
    assert pd.read_csv(Path("points.csv")).query("misplaced == 1")["id"].tolist() == ["c170"]
    assert '- "z" is torn' in run("diagnose data.csv map.csv --label-column kind").stdout


@pytest.mark.parametrize("n", [40, 100, 200, 1000])
def test_nothing_is_concluded_from_noise(n):
    data, noise = np.hsplit(np.random.default_rng(n).normal(size=(n, 12)), [10])
    found = dx.diagnose(data, noise)
    assert found.findings[0].text.startswith("Nothing can be read off")
    assert found.findings[0].figures["chance"] == found.k / (n - 1)
    assert found.conclusions == ()
    assert not dx.diagnose(data, 2 * data).findings


def test_a_embedding_on_one_spot_is_not_to_scale():
    labels = np.arange(4).repeat(40)
    data = np.random.default_rng(0).normal(size=(160, 4)) + 30 * np.eye(4)[labels]
    found = dx.diagnose(data, np.zeros((160, 2)), labels=labels)
    assert {x.readable for x in found.readings.values()} == {"no"}


@seeds
def test_a_line_is_torn_only_where_it_is(seed):
    data = np.random.default_rng(seed).normal(size=(1000, 5)) * [10, 1, 1, 1, 1]
    x = data[:, :1]
    for embedding in x, np.hstack([x, x * x / 50]):
        for labels in None, np.zeros(1000):
            assert not said(dx.diagnose(data, embedding, labels=labels))
    assert said(dx.diagnose(data, x + 100 * (data[:, 1:2] > 0), labels=labels)) == [("torn", {0})]


def test_a_small_piece_of_a_large_group_is_torn():
    data = np.random.default_rng(0).normal(size=(4000, 2))
    embedding = data + 60 * (data[:, :1] > 1.75)
    assert said(dx.diagnose(data, embedding, labels=np.zeros(4000))) == [("torn", {0})]


def test_many_groups_keep_to_the_budget():
    rng, labels = np.random.default_rng(0), np.arange(5000) % 1000
    X = rng.normal(size=(1000, 4))[labels] * 9 + rng.normal(size=(5000, 4))
    small = dx.Execution(memory_limit="8MiB", threads=1, accelerator="off")
    dx.diagnose(X[:200], X[:200, :2], labels=labels[:200] % 5, execution=small)  # imports
    tracemalloc.start()
    try:
        found = dx.diagnose(X, X[:, :2], labels=labels, execution=small)
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(found.labels) == 1000
    assert peak - kept < 8 * 2**20
