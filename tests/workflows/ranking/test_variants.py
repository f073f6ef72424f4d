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


@pytest.mark.parametrize("method", ["mean", "pca"])
def test_an_indicator_that_is_left_out_does_not_count_through_the_filled_gaps(xp, method):
    table = np.where(np.random.default_rng(1).random(X.shape) < 0.2, np.nan, X)
    options = {"directions": SIGNS, "method": method, "missing": "regression"}
    found = xp.back(rank(xp(table), **options).sensitivity.without)
    for j in range(8):
        alone = rank(table, weights=np.arange(8) != j, **options)
        np.testing.assert_array_equal(found[:, j], alone.rank)


def test_an_item_with_one_known_value_could_stand_anywhere_without_it(xp):
    table = X.copy()
    table[5, 1:] = np.nan
    found = rank(xp(table), directions=SIGNS, missing="regression").sensitivity
    assert xp.back(found.left_out)[:, 5].tolist() == [1, 40]


@pytest.mark.parametrize("method", ["pca", "consensus"])
def test_the_order_of_the_columns_does_not_choose_between_opposed_indicators(method):
    results = []
    for columns in ["a", "d"], ["d", "a"]:
        with pytest.warns(dx.DrStableWarning, match="pca gives way to the mean"):
            results.append(rank(FRAME[columns], directions=[1, 1], method=method))
    np.testing.assert_array_equal(*(x.rank for x in results))
    assert results[0].method == method.replace("pca", "mean")


def test_uncorrelated_indicators_count_alike_in_pca():
    table = np.array([[a, b] for a in (-1, 1) for b in (-1, 1)])
    assert rank(table, directions=[1, 1], method="pca").rank.tolist() == [4, 2, 2, 1]


def test_the_methods_say_which_indicator_their_pca_ignores():
    options = {"directions": np.r_[-1, SIGNS[1:]]}
    with pytest.warns(dx.DrStableWarning, match="pca gives no weight .* 'a'"):
        rank(FRAME, method="consensus", **options)
    found = rank(FRAME, **options)
    with pytest.warns(dx.DrStableWarning, match="pca gives no weight .* 'a'"):
        table = found.by_method.to_frame()
    assert set(table.index[table.disputed]) == set(found.by_method.disputed)


@pytest.mark.filterwarnings("ignore::drstable_xp.DrStableWarning")
@pytest.mark.parametrize("seed", range(4))
def test_sorting_a_table_of_ratings_changes_no_rank_by_eigenmaps(seed):
    generator = np.random.default_rng(seed)
    ratings = (
        (generator.normal(size=(40, 1)) + generator.normal(3, size=(40, 3))).round().clip(1, 5)
    )
    order = generator.permutation(40)
    first, second = (
        rank(x, directions=[1] * 3, method="eigenmaps") for x in (ratings, ratings[order])
    )
    np.testing.assert_array_equal(first.rank[order], second.rank)


def test_eigenmaps_advise_only_what_a_ranking_offers():
    table = np.abs(X) + 1000 * (np.arange(40)[:, None] >= 20)
    with pytest.warns(dx.DrStableWarning, match="in eigenmaps, .* take logarithms") as warned:
        rank(table, directions=[1] * 8, method="eigenmaps")
    assert not any("raise" in str(x.message) for x in warned)
