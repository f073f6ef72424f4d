"""Given directions, doing better never costs an item its place to a worse one."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

import drstable_xp as dx
from drstable_xp.workflows.ranking.dominance import monotone
from tests.workflows.ranking.test_ranking import SIGNS, X, component, rank

pytestmark = pytest.mark.filterwarnings("ignore::drstable_xp.DrStableWarning")

LINES = [
    {"method": "mean"},
    {"method": "pca"},
    {"method": "pca", "standardize": False},
    {"method": "mds", "metric": "manhattan"},
    {"method": "eigenmaps", "n_neighbors": 3},
    {"method": "consensus"},
]


@st.composite
def tables(draw):
    """Values, directions that ignore how they correlate, and weights. Rounding makes ties."""
    n, width = draw(st.integers(3, 40)), draw(st.integers(1, 5))
    generator = np.random.default_rng(draw(st.integers(0, 2**32)))
    values = generator.standard_t(3, (n, width)) @ generator.normal(size=(width, width))
    values = values.round(draw(st.sampled_from([0, 8])))
    assume(np.ptp(values, axis=0).all())
    return values, generator.choice([-1, 1], width), generator.uniform(0.2, 3, width)


def assert_dominance(ranks, merits):
    is_no_worse = (merits[:, None] >= merits).all(axis=2)
    is_better = (merits[:, None] > merits).all(axis=2)
    assert (ranks[:, None] <= ranks)[is_no_worse].all()
    assert (ranks[:, None] < ranks)[is_better].all()


@pytest.mark.parametrize("line", LINES, ids=str)
@given(tables())
def test_no_item_stands_below_one_that_it_dominates(line, case):
    values, signs, weights = case
    assert_dominance(rank(values, directions=signs, weights=weights, **line).rank, values * signs)


@pytest.mark.parametrize("metric", ["bray", "cosine", "chebyshev"])
def test_that_holds_under_a_metric_that_takes_no_weights(metric):
    counts = np.random.default_rng(0).poisson(9, (60, 3))
    found = rank(counts, directions=[1, -1, 1], method="mds", metric=metric)
    assert_dominance(found.rank, counts * [1, -1, 1])


@given(tables(), st.floats(0.01, 5), st.booleans())
def test_a_better_value_never_lowers_an_item_under_the_mean(case, step, standardize):
    values, signs, weights = case
    better = values.copy()
    better[0, 0] += step * signs[0]
    assume(np.ptp(better[:, 0]))
    for z in stats.zscore(values[:, 0]), stats.zscore(better[:, 0]):
        assume(not standardize or (z[0] * (z[0] - z)).max() < len(z))  # no extreme outlier
    options = {"directions": signs, "weights": weights, "standardize": standardize}
    assert rank(better, **options).rank[0] <= rank(values, **options).rank[0]


def test_pca_keeps_its_axis_and_names_what_it_cannot_count():
    z = stats.zscore(X)
    found = rank(X, directions=SIGNS, method="pca")
    np.testing.assert_allclose(found.score, component(z, X[:, 0])[0])
    with pytest.warns(dx.DrStableWarning, match="no weight to what opposes the rest: 7$"):
        found = rank(X, directions=[*SIGNS[:7], 1], method="pca")
    axis = abs(np.linalg.svd(z)[2][0]) * SIGNS
    np.testing.assert_allclose(found.score, z[:, :7] @ axis[:7])


@pytest.mark.current_device
def test_a_score_is_mended_as_by_comparing_all_pairs(xp):
    generator = np.random.default_rng(0)
    merits = generator.integers(9, size=(700, 3)) * 1.0
    score = generator.normal(size=700) + merits[:, 0]
    found = monotone(xp(score), xp(merits), xp(merits.mean(axis=1)), dx.Execution())
    dominates = (merits[:, None] >= merits).all(axis=2)
    floor = np.where(dominates, score, -np.inf).max(axis=1)
    ceiling = np.where(dominates.T, score, np.inf).min(axis=1)
    np.testing.assert_allclose(xp.back(found), (floor + ceiling) / 2, atol=2e-5)


def test_mending_holds_no_matrix_of_all_pairs():
    merits = np.random.default_rng(0).normal(size=(6000, 3))
    tracemalloc.start()
    try:
        monotone(merits[:, 0], merits, merits.mean(axis=1), dx.Execution())
        assert tracemalloc.get_traced_memory()[1] < 6000**2 / 8
    finally:
        tracemalloc.stop()
