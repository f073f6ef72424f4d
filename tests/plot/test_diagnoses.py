from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import drstable_xp as dx
from drstable_xp.diagnosis import marks
from tests.data import blobs_and_map
from tests.diagnosis.test_diagnose import DATA, FAULTY, LABELS

plot = pytest.importorskip("drstable_xp.plot", exc_type=ImportError)

NAMES = np.array(["$\\bad{$", "_b", "c", "d"])


@pytest.fixture
def ax():
    from matplotlib.figure import Figure

    return Figure().add_subplot()


def test_the_map_names_groups_and_marks_findings(xp, ax):
    embedding = xp(FAULTY)
    plot.groups(dx.diagnose(xp(DATA), embedding, labels=NAMES[LABELS]), embedding, ax=ax)
    ax.figure.draw_without_rendering()
    assert {x.get_text() for x in ax.texts} == {*NAMES, "A", "B"}
    assert ax.get_legend() is None
    dots, rings = ax.collections[:2]
    assert len(np.unique(dots.get_facecolors(), axis=0)) == 4
    assert rings.get_offsets().tolist() == [FAULTY[170].tolist()]


def boxes(ax):
    ax.figure.draw_without_rendering()
    return [x.get_bbox_patch().get_window_extent() for x in ax.texts]


def test_no_mark_covers_another(ax):
    from sklearn.datasets import load_digits

    X, digit = (x[:600] for x in load_digits(return_X_y=True))
    embedding, names = dx.pca(X), [f"a digit of kind {x}" for x in digit]
    found = dx.diagnose(X, embedding, labels=names)
    plot.groups(found, embedding, top=None, ax=ax)
    lettered = [x for x in found.findings if x.rows.size and x.kind != "misplaced"]
    assert sorted(x.get_text() for x in ax.texts[:10]) == list("0123456789")
    assert len(ax.texts) == 10 + len(lettered) > 16
    drawn = boxes(ax)
    assert all(box.count_overlaps(drawn) == 1 for box in drawn)


def test_long_labels_are_numbered_in_a_legend():
    from matplotlib import pyplot

    data, embedding, codes = blobs_and_map(sizes=[20] * 25)
    names = np.array([f"_$ memory T cell {g:02} of the thymus, CD4-positive" for g in range(25)])
    ax = plot.groups(dx.diagnose(data, embedding, labels=names[codes]), embedding, top=0)
    drawn = boxes(ax)
    pyplot.close(ax.figure)
    assert all(box.count_overlaps(drawn) == 1 for box in drawn)
    assert {x.get_text(): codes[(embedding == x.xy).all(axis=1)].item() for x in ax.texts} == {
        str(g + 1): g for g in range(25)
    }
    legend = ax.get_legend()
    assert [x.get_text() for x in legend.texts] == [f"{g + 1}: {names[g]}" for g in range(25)]
    assert all(ax.figure.bbox.contains(*x) for x in legend.get_window_extent().corners())
    colours = np.array([x.get_color() for x in legend.legend_handles])
    assert pdist(colours).min() > 0.15


def test_letters_go_on_past_z():
    assert [marks.letter(x) for x in (0, 25, 26, 27, 701, 702)] == [
        "A",
        "Z",
        "AA",
        "AB",
        "ZZ",
        "AAA",
    ]


def test_seams_folds_and_pieces_are_drawn(xp, ax):
    sheet = np.random.default_rng(0).uniform(size=(2000, 2))
    found = dx.diagnose(sheet, sheet)
    left, right = np.flatnonzero(sheet[:, 0] < 0.1), np.flatnonzero(sheet[:, 0] > 0.7)
    links = np.c_[left[:9], right[:9]]
    tear = dx.Finding(
        kind="torn",
        groups=(),
        text="",
        figures={},
        rows=xp(np.r_[left, right]),
        sides=(xp(left), xp(right)),
    )
    seam = replace(tear, links=xp(links))
    fold = replace(tear, kind="folded", rows=xp(right), sides=(xp(right[::2]), xp(right[1::2])))
    plot.groups(replace(found, findings=(seam, fold, tear)), sheet, ax=ax)
    across, hatching, between = (np.array(x.get_segments()) for x in ax.collections[2:])
    np.testing.assert_array_equal(across, sheet[links])
    np.testing.assert_allclose(hatching.min(axis=(0, 1)), [0.7, 0], atol=0.03)
    np.testing.assert_allclose(hatching.max(axis=(0, 1)), [1, 1], atol=0.03)
    np.testing.assert_allclose(between, [[[0.85, 0.5], [0.05, 0.5]]], atol=0.08)
    assert [x.get_text() for x in ax.texts] == ["A", "B", "C"]


def test_the_table(ax):
    found = dx.diagnose(DATA, FAULTY, labels=NAMES[LABELS])
    plot.group_table(found, ax=ax).figure.draw_without_rendering()
    change = found.neighbours_in_picture - found.neighbours_in_data
    np.testing.assert_array_equal(ax.images[0].get_array(), change)
    assert [x.get_text() for x in ax.get_yticklabels()] == NAMES.tolist()
    with pytest.raises(ValueError, match="show"):
        plot.group_table(found, show="both")
