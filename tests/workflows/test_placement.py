"""`dx.place`, against brute force."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist

import drstable_xp as dx

POINTS = np.random.default_rng(0).normal(size=(240, 5)) * [4, 3, 2, 1, 1]
OLD, NEW = POINTS[:200], POINTS[200:]
MAP = OLD[:, :2]


def nearest(distances, k):
    return np.argsort(distances, axis=1, stable=True)[:, :k]


def kept(distances, embedding, spots, k):
    pairs = zip(nearest(distances, k), nearest(cdist(spots, embedding), k), strict=True)
    return np.array([np.intersect1d(*pair).size for pair in pairs]) / k


def p_values(among_old, from_new, k):
    old = np.sort(among_old, axis=1)[:, 1 : k + 1].mean(axis=1)
    new = np.sort(from_new, axis=1)[:, :k].mean(axis=1)
    return (1 + (old >= new[:, None]).sum(axis=1)) / (1 + old.size)


def assert_same(found, expected):
    assert_array_equal(found.to_frame(), expected.to_frame())


def test_every_library_gives_the_same_bits(xp):
    found = dx.place(xp(OLD[:60]), xp(MAP[:60]), xp(NEW[:6]), k=5)
    expected = dx.place(OLD[:60], MAP[:60], NEW[:6], k=5)
    for name in "embedding", "kept", "p_value":
        assert_array_equal(xp.back(getattr(found, name)), getattr(expected, name))
    assert repr(found) == repr(expected)


@pytest.mark.parametrize(
    ("metric", "k", "width"),
    [("euclidean", 15, 2), ("cosine", 1, 3), ("cityblock", 40, 1), ("mahalanobis", 199, 4)],
)
def test_the_shares_and_p_values_are_those_of_their_definitions(metric, k, width):
    options = {"VI": np.linalg.inv(np.cov(OLD.T))} if metric == "mahalanobis" else {}
    among_old, from_new = (cdist(x, OLD, metric, **options) for x in (OLD, NEW))
    found = dx.place(OLD, OLD[:, :width], NEW, k=k, metric=metric)
    assert_array_equal(found.kept, kept(from_new, OLD[:, :width], found.embedding, k))
    assert_array_equal(found.p_value, p_values(among_old, from_new, k))


@pytest.mark.parametrize("width", [1, 2, 3])
def test_it_keeps_more_than_the_projection_and_simple_rules(width):
    embedding, distances = OLD[:, :width], cdist(NEW, OLD)
    true = embedding[nearest(distances, 15)]
    rivals = NEW[:, :width], true[:, 0], true.mean(axis=1), np.median(true, axis=1)
    best = max(kept(distances, embedding, spots, 15).mean() for spots in rivals)
    assert dx.place(OLD, embedding, NEW).kept.mean() > best + 0.03


def test_it_comes_close_to_the_best_spot_of_a_fine_grid():
    axis = np.linspace(-9, 9, 70)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    is_true = cdist(NEW, OLD).argsort(axis=1).argsort(axis=1) < 15
    best = is_true[:, nearest(cdist(grid, MAP), 15)].mean(axis=2).max(axis=1)
    assert dx.place(OLD, MAP, NEW).kept.mean() > best.mean() - 0.04


@pytest.mark.parametrize("is_tied", [False, True])
def test_no_row_depends_on_the_others(is_tied):
    old, embedding, new = (np.rint(x / 2) if is_tied else x for x in (OLD, MAP, NEW))
    together = dx.place(old, embedding, new).to_frame().to_numpy()
    for row in 0, 17, 39:
        assert_array_equal(dx.place(old, embedding, new[[row]]).to_frame(), together[[row]])
    among_outliers = dx.place(old, embedding, np.vstack([1e30 * new, new[::-1]]))
    assert_array_equal(among_outliers.to_frame()[:39:-1], together)


def test_p_values_are_uniform_for_like_rows_and_low_for_others():
    points = np.random.default_rng(1).standard_t(5, size=(3000, 3))
    old, new = points[:2000], points[2000:]
    for sample in None, 1000:
        found = dx.place(old, old[:, :1], new, k=3, sample=sample)
        for level in 0.05, 0.5:
            assert (found.p_value <= level).mean() == pytest.approx(level, abs=0.1 * level**0.5)
    assert_array_equal(dx.place(OLD, MAP, NEW + 99, sample=19).p_value, 0.05)


def test_a_copy_of_an_old_row_lands_on_it():
    assert_array_equal(dx.place(OLD, MAP, OLD[::7]).embedding, MAP[::7])


@pytest.mark.parametrize("factor", [2.0**-700, 2.0**700])
def test_the_scale_of_either_space_does_not_matter(factor):
    found, expected = dx.place(OLD * factor, MAP / factor, NEW * factor), dx.place(OLD, MAP, NEW)
    assert_array_equal(found.embedding * factor, expected.embedding)
    assert_array_equal(found.p_value, expected.p_value)


def test_a_map_of_one_spot_takes_every_row():
    assert_array_equal(dx.place(OLD, np.ones((200, 2)), NEW).embedding, 1)


def test_sparse_rows_and_distances_give_the_same():
    old, new = OLD * (OLD > -1), NEW * (NEW > -1)
    expected = dx.place(old, MAP, new)
    for forms in (sparse.csr_array, np.asarray), (np.asarray, sparse.coo_matrix):
        assert_same(dx.place(forms[0](old), MAP, forms[1](new)), expected)
    for distances in pdist(old), cdist(old, old):
        assert_same(dx.place(distances, MAP, cdist(new, old), metric="precomputed"), expected)


def test_frames_are_matched_by_name():
    table = pd.DataFrame(POINTS, [f"s{row}" for row in range(240)], list("abcde"))
    old, new = table[:200], table[200:]
    found = dx.place(old, old[["a", "b"]][::-1], new[list("edcba")])
    assert_same(found, dx.place(OLD, MAP, NEW))
    assert found.to_frame().index.equals(new.index)
    assert list(found.to_frame()) == ["dim1", "dim2", "kept", "p_value"]
    with pytest.raises(ValueError, match="new lacks the column 'e' of original"):
        dx.place(old, MAP, new.rename(columns={"e": "f"}))
    square, across = (pd.DataFrame(cdist(x, old), x.index, old.index) for x in (old, new))
    assert_same(dx.place(square, MAP, across.iloc[:, ::-1], metric="precomputed"), found)


def test_a_small_budget_is_kept_and_changes_no_bit(capsys):
    old, new = np.split(np.random.default_rng(2).normal(size=(700, 4)), [500])
    expected = dx.place(old, old[:, :2], new, execution=dx.Execution(progress=True))
    assert "placing" in capsys.readouterr().err
    tracemalloc.start()
    found = dx.place(
        old, old[:, :2], new, execution=dx.Execution(memory_limit=2**22, accelerator="off")
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22
    assert_same(found, expected)
    with pytest.raises(dx.MemoryBudgetError):
        dx.place(OLD, MAP, NEW, execution=dx.Execution(memory_limit=100))


def test_the_result_stands_for_its_coordinates():
    found = dx.place(OLD, dx.pca(OLD), NEW)
    assert_allclose(dx.trustworthiness(NEW, found), dx.trustworthiness(NEW, found.embedding))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"new": NEW[:, :4]}, "original has 5 features but new has 4"),
        ({"new": NEW[:0]}, "new has no rows"),
        ({"new": []}, "new has no rows"),
        ({"new": NEW[0]}, "new is a vector"),
        ({"new": NEW * np.nan}, "new contains NaN"),
        ({"k": 200}, "k must be an integer from 1 to 199 for 200 old rows"),
        ({"embedding": MAP[1:]}, "must have the same samples"),
        ({"metric": "inner_product"}, "no distance"),
        ({"original": pdist(OLD), "metric": "precomputed"}, "to each of the 200 samples"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(ValueError, match=message):
        dx.place(**{"original": OLD, "embedding": MAP, "new": NEW} | changes)


@pytest.mark.parametrize("accelerator", ["off", "auto"])
@pytest.mark.parametrize(
    "metric",
    ["euclidean", "cosine", "manhattan", "hellinger", "jaccard", "correlation", "canberra"],
)
def test_sparse_new_rows_go_where_dense_ones_do(metric, accelerator):
    counts = np.random.default_rng(1).poisson(0.7, (140, 30)) * np.linspace(1, 2, 30)
    old, new = counts[:100], counts[100:]
    options = {"metric": metric, "execution": dx.Execution(accelerator=accelerator)}
    expected = dx.place(old, MAP[:100], new, **options)
    assert_same(dx.place(old, MAP[:100], sparse.csr_array(new), **options), expected)


def test_sparse_new_rows_are_not_made_dense_at_once():
    old = np.random.default_rng(1).normal(size=(20, 4000))
    new = sparse.random_array((1000, 4000), density=0.002, format="csr", rng=1)
    tracemalloc.start()
    dx.place(old, MAP[:20], new, execution=dx.Execution(memory_limit=2**23, accelerator="off"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**23


def test_a_rounded_copy_lands_on_its_row():
    assert_array_equal(dx.place(OLD, MAP, OLD[:30].astype(np.float32)).embedding, MAP[:30])


def test_too_few_old_rows_give_no_all_clear():
    assert "18 old rows are too few" in repr(dx.place(OLD, MAP, NEW + 99, sample=18))
    assert "At p <= 0.05: 40 (100.0%)" in repr(dx.place(OLD, MAP, NEW + 99, sample=19))
