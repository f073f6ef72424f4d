"""A diagnosis says only what was shown."""

import numpy as np
import pytest

import drstable_xp as dx
from tests.data import blobs_and_map
from tests.diagnosis.test_diagnose import DATA, LABELS, SOUND, said


@pytest.mark.parametrize("labelling", ["patch", "halves", "random", "one"])
def test_labels_do_not_hide_a_tear(labelling):
    rng = np.random.default_rng(0)
    data = rng.uniform(size=(900, 2))
    is_patch = np.linalg.norm(data - [0.25, 0.5], axis=1) < 0.12
    labels = {
        "patch": is_patch | (data[:, 0] > 0.6),
        "halves": data[:, 1] > 0.5,
        "random": rng.integers(20, size=900),
        "one": np.zeros(900),
    }[labelling]
    found = dx.diagnose(data, data + is_patch[:, None] * [0, 1.5], labels=labels)
    torn = [x for x in found.findings if x.kind == "torn"]
    assert set(np.flatnonzero(is_patch)) <= {row for x in torn for row in x.rows}
    assert {name for x in torn for name in x.groups} <= set(labels)


def test_labels_do_not_hide_a_merge_within_one_of_them():
    embedding = SOUND - (LABELS == 1)[:, None] * [30, 0]
    assert said(dx.diagnose(DATA, embedding, labels=LABELS // 2)) == [("merged", {0})]


def test_links_into_hubs_are_not_mixing():
    """Each point of a wide shell is nearest to a tight core, which does not point back."""
    labels = np.repeat([0, 1], 100)
    data = np.random.default_rng(0).normal(size=(200, 100)) * np.where(labels, 1, 0.1)[:, None]
    found = dx.diagnose(data, data[:, :2] + 30 * labels[:, None], labels=labels)
    assert found.neighbours_in_data[1, 0] > 0.9 and found.neighbours_in_data[0, 1] == 0
    assert not said(found)


def test_one_spot_is_a_finding():
    data = (np.random.default_rng(0).random((300, 12)) < 0.02).astype(float)
    found = dx.diagnose(data, np.zeros((300, 2)))
    assert any(x.text.startswith("All 300 points are drawn on one spot") for x in found.findings)
    assert found.conclusions == ()


def test_a_group_on_one_spot_is_a_finding_unless_its_rows_are_equal():
    def on_spot(points):
        return np.where((LABELS == 0)[:, None], points[0], points)

    found = dx.diagnose(DATA, on_spot(SOUND))
    (spot,) = (x for x in found.findings if "spots" in x.figures)
    assert spot.rows.tolist() == np.flatnonzero(LABELS == 0).tolist()
    assert not any("misplaced" in x for x in found.conclusions)
    assert not any(
        "spots" in x.figures for x in dx.diagnose(on_spot(DATA), on_spot(SOUND)).findings
    )


def test_a_tear_accounts_for_the_whole_group():
    data, embedding, labels = blobs_and_map((200, 80, 100))
    embedding[200:240] += [0, 20]
    (tear,) = (x for x in dx.diagnose(data, embedding, labels=labels // 2).findings if x.sides)
    assert "its 280 points are drawn in pieces of 200, 40 and 40. Those of 40 and 40" in tear.text
    assert sorted(x.tolist() for x in tear.sides) == [
        list(range(*ends)) for ends in ((0, 200), (200, 240), (240, 280))
    ]
    assert tear.rows.tolist() == list(range(280))


def test_stretching_a_chance_gap_does_not_make_it_a_tear():
    rng = np.random.default_rng(0)
    data = np.c_[np.sort(rng.uniform(size=600)), rng.normal(size=600) / 100]
    data[300:, 0] += 0.006
    for labels in None, np.zeros(600):
        assert not said(dx.diagnose(data, data * [10, 1], labels=labels))


@pytest.mark.parametrize("width", [2, 10, 50])
def test_wedges_of_one_gaussian_do_not_stand_apart(width):
    data = np.random.default_rng(0).normal(size=(800, width))
    labels = 2 * (data[:, 0] > 0) + (data[:, 1] > 0)
    passed, joined, *_ = dx.diagnose(data, data, labels=labels).conclusions
    assert "does not show that the groups are real" in passed
    assert joined.startswith("The 4 groups do not stand apart in the data")


def test_only_the_groups_that_do_not_stand_apart_are_named():
    halved = np.where((LABELS == 0) & (DATA[:, 0] > 0), 9, LABELS)
    assert dx.diagnose(DATA, SOUND, labels=halved).conclusions[1].startswith('"0" and "9" do not')
    labels = np.arange(1000) % 2
    touching = np.random.default_rng(0).normal(size=(1000, 2)) + 4 * labels[:, None] * [1, 0]
    for data, given in (DATA, LABELS), (touching, labels):
        assert "stand apart" not in str(dx.diagnose(data, data, labels=given))
