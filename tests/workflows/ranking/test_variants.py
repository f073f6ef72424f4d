"""`.by_method` and `.sensitivity`, against a separate call for each variant."""

import numpy as np
import pytest
from scipy import stats

import drstable_xp as dx
from tests.workflows.ranking.test_ranking import FRAME, SIGNS, X, indicators, rank


@pytest.mark.parametrize("sense", [{"directions": SIGNS}, {"orient": 3, "reverse": True}])
def test_the_methods_stand_side_by_side_with_their_average(sense):
    table = FRAME + indicators(seed=1, noise=3)[0] / 3
    found = rank(table, **sense).by_method
    methods = "mean", "pca", "eigenmaps"
    alone = {x: rank(table, method=x, **sense) for x in (*methods, "consensus")}
    for method, result in alone.items():
        np.testing.assert_array_equal(getattr(found, method), result.rank)
    average = sum(stats.rankdata(-alone[method].score) for method in methods)
    np.testing.assert_array_equal(found.consensus, stats.rankdata(average, "min"))
    spread = np.ptp([alone[method].rank for method in methods], axis=0)
    assert set(found.disputed) == set(table.index[spread > 4]) != set()
    assert repr(found.disputed[0]) in repr(found)
    assert found.to_frame().spread[found.disputed[0]] == spread.max()


@pytest.mark.parametrize("method", ["mean", "pca"])
def test_each_range_is_that_of_separate_rankings(method):
    def ranks(table=FRAME, **options):
        return rank(table, **{"directions": SIGNS, "method": method, "weights": weights} | options)

    def ends(results):
        every = [x.rank for x in (ranks(), *results)]
        return np.min(every, axis=0), np.max(every, axis=0)

    weights = np.arange(1.0, 9)
    found = ranks().sensitivity
    without = [
        ranks(np.delete(X, j, 1), directions=np.delete(SIGNS, j), weights=np.delete(weights, j))
        for j in range(8)
    ]
    np.testing.assert_array_equal(found.without.T, [x.rank for x in without])
    np.testing.assert_array_equal(found.left_out, ends(without))
    factors = 2.0 ** np.vstack([np.eye(8), -np.eye(8)])
    np.testing.assert_array_equal(found.weights, ends(ranks(weights=weights * x) for x in factors))
    scaled = X / np.ptp(X, axis=0), stats.rankdata(X, axis=0)
    np.testing.assert_array_equal(found.scaling, ends(ranks(x, standardize=False) for x in scaled))


def test_an_item_hinges_on_the_indicator_that_carries_it():
    table = FRAME.copy()
    table.loc["i0"] = [0, 0, 30, 0, 0, 0, 0, 0]
    with pytest.warns(dx.DrStableWarning, match="constant"):
        found = rank(table.assign(a=1), directions=SIGNS)
    table[:] = 0  # the result has its own copy
    assert found.sensitivity.to_frame().hinges_on["i0"] == "c"
    np.testing.assert_array_equal(found.sensitivity.without[:, 0], found.rank)


def test_a_metric_without_weights_has_only_indicators_left_out():
    found = rank(X, method="mds", metric="chebyshev").sensitivity
    assert list(found.to_frame()) == ["rank", "left_out_low", "left_out_high", "hinges_on"]


def test_they_stay_on_the_tables_device(xp):
    found, expected = (rank(x, directions=SIGNS[2:5]) for x in (xp(X[:, 2:5]), X[:, 2:5]))
    np.testing.assert_array_equal(xp.back(found.by_method.consensus), expected.by_method.consensus)
    np.testing.assert_array_equal(xp.back(found.sensitivity.scaling), expected.sensitivity.scaling)
    assert found.sensitivity is found.sensitivity


def test_a_tensors_variants_are_tensors():
    torch = pytest.importorskip("torch")
    found = rank(torch.tensor(X), directions=SIGNS)
    assert found.backwards == (3, 7)
    assert torch.equal(found.sensitivity.rank, found.rank)
    assert torch.equal(found.by_method.mean, found.rank)
