import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import drstable_xp as dx
from benchmarks import continua
from drstable_xp.runtime.arrays import Device, to_host

U, V = np.random.default_rng(0).uniform(size=(2, 800))
SHEET = np.c_[U, V]
FOLDED = np.c_[-abs(U - 0.6), V]
SLIT = np.c_[U, V + 0.8 * np.sign(V - 0.5) * np.maximum(U - 0.2, 0)]


def of_regions(found):
    return [x for x in found.findings if x.kind not in ("misplaced", "distances")]


@pytest.mark.parametrize("shape", continua.SHAPES)
@pytest.mark.parametrize(("width", "noise"), [(3, 0), (50, 0.005)])
def test_planted_faults_are_named_and_stretching_is_not(shape, width, noise):
    rng = np.random.default_rng(width)
    points, drawings = continua.SHAPES[shape](1000, rng)
    data = continua.lifted(points, width, noise, rng)
    for name, drawing in drawings.items():
        found = dx.diagnose(data, drawing.points)
        if drawing.kind:
            assert continua.is_named(found.findings, drawing), name
        else:
            assert not of_regions(found), name


def test_a_seam_has_its_sides_and_links_on_any_device(xp):
    (seam,) = of_regions(dx.diagnose(xp(SHEET), xp(SLIT)))
    for array in seam.rows, seam.links, *seam.sides:
        assert Device.of(array) == Device.of(xp(SHEET))
    one, other = map(to_host, seam.sides)
    assert seam.kind == "torn"
    assert to_host(seam.rows).tolist() == sorted([*one, *other])
    assert {tuple(np.unique(V[x] > 0.5)) for x in (one, other)} == {(True,), (False,)}
    assert abs(V[np.r_[one, other]] - 0.5).max() < 0.12
    first, second = to_host(seam.links).T
    assert set(first) <= set(one) and set(second) <= set(other)
    ranks = cdist(SHEET, SHEET).argsort(axis=1).argsort(axis=1)
    assert np.minimum(ranks[first, second], ranks[second, first]).max() <= 15
    assert np.ptp(U[first]) > 0.9 * np.ptp(U[one])


def test_a_long_seam_has_fifty_links_at_most():
    u, v = np.random.default_rng(0).uniform(size=(2, 3000))
    angle = 2 * np.pi * u
    (seam,) = of_regions(
        dx.diagnose(np.c_[np.cos(angle), np.sin(angle), 9 * v], np.c_[angle, 9 * v])
    )
    assert seam.sides[0].size > 50 >= len(seam.links) >= 25
    assert np.diff(np.sort(np.r_[0, v[seam.links[:, 0]], 1])).max() < 0.15


def test_a_fold_has_the_two_layers_and_nothing_clears_it():
    found = dx.diagnose(SHEET, FOLDED)
    (fold,) = of_regions(found)
    assert (fold.kind, fold.links) == ("folded", None)
    assert {tuple(np.unique(U[x] > 0.6)) for x in fold.sides} == {(True,), (False,)}
    assert U[fold.rows].min() > 0.1
    assert np.isin(np.flatnonzero(U > 0.8), fold.rows).mean() > 0.9
    assert not any("No " in x for x in found.conclusions)


def test_regions_that_only_border_are_no_fold():
    swapped = np.c_[(U + 0.5) % 1, V]
    assert [x.kind for x in of_regions(dx.diagnose(SHEET, swapped))] == ["torn"]


@pytest.mark.parametrize("embedding", [FOLDED, SLIT])
def test_neither_row_order_nor_labels_change_the_sides(embedding):
    (plain,) = of_regions(dx.diagnose(SHEET, embedding))
    order = np.random.default_rng(1).permutation(len(SHEET))
    (shuffled,) = of_regions(dx.diagnose(SHEET[order], embedding[order]))
    assert [set(order[x]) for x in shuffled.sides] == [set(x) for x in plain.sides]
    labels = np.where(U > 0.1, "wide", "narrow")
    found = dx.diagnose(SHEET, embedding, labels=labels)
    (labelled,) = (x for x in found.findings if x.kind == plain.kind)
    assert labelled.rows.tolist() == plain.rows.tolist()
    assert labelled.groups == ("wide",)
    assert '1 of the 2 groups: "narrow"' in found.conclusions[0]


def test_a_swiss_roll_that_softrank_cuts():
    rng = np.random.default_rng(0)
    turn, height = rng.uniform(1.5 * np.pi, 4.5 * np.pi, 800), rng.uniform(0, 21, 800)
    roll = np.c_[turn * np.cos(turn), height, turn * np.sin(turn)]
    embedding = dx.embed(roll, "softrank").embedding
    seams = [x for x in dx.diagnose(roll, embedding).findings if x.kind == "torn"]
    assert seams
    ranks = cdist(embedding, embedding).argsort(axis=1).argsort(axis=1)
    assert all(np.median(ranks[tuple(x.links.T)]) > 30 for x in seams)


def test_a_map_full_of_far_links_keeps_to_the_budget():
    data = np.random.default_rng(0).uniform(size=(2400, 5))
    small = dx.Execution(memory_limit="8MiB", threads=1, accelerator="off")
    dx.diagnose(SHEET, FOLDED, execution=small)  # imports
    tracemalloc.start()
    try:
        dx.diagnose(data, data[:, :2], labels=data[:, 0] > 0.5, execution=small)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 2**20


def kinds(*arguments, **options):
    return [x.kind for x in of_regions(dx.diagnose(*arguments, **options))]


def polar(radius, angle):
    return np.c_[radius * np.cos(angle), radius * np.sin(angle)]


def test_layers_that_lead_back_to_themselves_are_a_fold():
    assert "folded" in kinds(SHEET, abs(SHEET - 0.5))
    assert "folded" in kinds(polar(1 + V, 2 * np.pi * U), polar(1 + V, 4 * np.pi * U))


def test_labels_do_not_clear_a_group_that_a_fold_runs_through():
    labels = np.where(V > 0.78, "C", np.where(U > 0.5, "A", "B"))
    found = dx.diagnose(SHEET, np.c_[abs(U - 0.5), V], labels=labels)
    assert any(x.kind == "folded" and "C" in x.groups for x in found.findings)
    assert not any('"C"' in text and "was found" in text for text in found.conclusions)


def test_a_merge_has_the_rows_of_each_group_as_its_sides():
    (merge,) = of_regions(dx.diagnose(SHEET, np.c_[abs(U - 0.5), V], labels=U > 0.5))
    assert [set((U > 0.5)[x]) for x in merge.sides] == [{name} for name in merge.groups]
    assert merge.rows.tolist() == sorted(np.concatenate(merge.sides))


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_a_dropped_direction_is_named_by_its_distances(xp, metric):
    angle = 3 * np.pi * (0.5 + U)
    roll = np.c_[polar(angle, angle), 21 * V]
    drawn = roll[:, :2] + 0.1 * roll[:, 2:]  # seen almost from its end
    (finding,) = of_regions(dx.diagnose(xp(roll), xp(drawn), metric=metric))
    true = cdist(roll, roll)
    reach = np.sort(true, axis=1)[:, 15]
    shown = cdist(drawn, drawn).argsort(axis=1)[:, 1:16]
    is_far = np.take_along_axis(true, shown, axis=1) > 2.5 * reach[:, None]
    assert finding.kind == "flattened" and finding.rows.shape[0] > 100
    assert is_far[to_host(finding.rows)].sum(axis=1).min() >= 5


@pytest.mark.parametrize("jitter", [0, 0.001])
def test_replicates_do_not_get_a_stretched_map_accused(jitter):
    rows = SHEET[:400].repeat(5, axis=0) + np.random.default_rng(1).normal(0, jitter, (2000, 2))
    assert kinds(rows, rows * [3, 1]) == []


def test_a_conclusion_says_what_could_not_be_checked():
    (first, *_) = dx.diagnose(SHEET[:150], SHEET[:150]).conclusions
    assert first.startswith("No tear was found") and "Seams and folds can be missed" in first
    copied = SHEET[:60].repeat(16, axis=0)
    assert "are all copies" in dx.diagnose(copied, copied[:, ::-1] ** 9).conclusions[0]
    on_two_spots = dx.diagnose(SHEET, np.c_[U > 0.5, U > 0.5] * 1.0)
    assert not on_two_spots.conclusions and on_two_spots.readings["sizes"].readable == "no"
