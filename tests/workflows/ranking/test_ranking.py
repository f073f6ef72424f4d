"""`rank_items`, against an SVD, SciPy's ranks and a known order."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import drstable_xp as dx

pytestmark = pytest.mark.filterwarnings("error::drstable_xp.DrStableWarning")


def indicators(n=40, width=8, noise=0.7, seed=0):
    """A table in which each fourth indicator falls with merit, and the merit."""
    generator = np.random.default_rng(seed)
    merit, slopes = generator.normal(size=n), generator.uniform(0.5, 1.5, width)
    slopes[3::4] *= -1
    return merit[:, None] * slopes + noise * generator.normal(size=(n, width)), merit


X, MERIT = indicators()
SIGNS = np.array([1, 1, 1, -1] * 2)
FRAME = pd.DataFrame(X, pd.Index([f"i{i}" for i in range(40)], name="item"), list("abcdefgh"))


def rank(table, **options):
    """Without intervals, and with the first indicator a good thing, unless told otherwise."""
    usual = {"n_resamples": 0} | ({} if "directions" in options else {"orient": 0})
    return dx.rank_items(table, **usual | options)


def component(values, towards):
    left, sizes, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    score = left[:, 0] * sizes[0]
    return score * np.sign(score @ towards), sizes[0] ** 2 / (sizes**2).sum()


@pytest.mark.parametrize(("method", "standardize"), [("pca", True), ("mds", False)])
def test_the_line_is_the_first_component(xp, method, standardize):
    table = X * np.arange(1, 9) + 100
    found = rank(xp(table), orient=3, method=method, standardize=standardize)
    score, share = component(stats.zscore(table) if standardize else table, X[:, 3])
    np.testing.assert_allclose(xp.back(found.score), score, atol=1e-8)
    np.testing.assert_array_equal(xp.back(found.rank), stats.rankdata(-score))
    np.testing.assert_allclose(xp.back(found.loadings), np.corrcoef(score, table.T)[0, 1:])
    assert found.explained_ratio == pytest.approx(share)


@pytest.mark.parametrize("standardize", [True, False])
def test_the_mean_is_the_weighted_mean(xp, standardize):
    weights = np.array([3, 1, 0, 2, 0.5, 1, 1, 4])
    found = rank(xp(X), directions=xp(SIGNS), weights=xp(weights), standardize=standardize)
    score = np.average((stats.zscore(X) if standardize else X) * SIGNS, axis=1, weights=weights)
    assert (found.method, found.backwards) == ("mean", (3, 7))
    np.testing.assert_allclose(xp.back(found.score), score)
    np.testing.assert_array_equal(xp.back(found.rank), stats.rankdata(-score))
    np.testing.assert_array_equal(xp.back(found.directions), SIGNS * (weights > 0))


@pytest.mark.parametrize("width", [8, 210])
@pytest.mark.parametrize(
    ("method", "metric"),
    [("mean", "l2"), ("pca", "l2"), ("eigenmaps", "l2"), ("mds", "l1"), ("consensus", "l2")],
)
def test_a_weight_counts_as_copies_of_its_indicator(method, metric, width):
    table = indicators(30, width)[0]
    copies = 1 + np.arange(width) % 3
    found = rank(table, weights=copies, method=method, metric=metric)
    expected = rank(np.repeat(table, copies, axis=1), method=method, metric=metric)
    np.testing.assert_array_equal(found.rank, expected.rank)


def test_directions_and_weights_go_by_name_in_any_order():
    weights = pd.Series(np.arange(1.0, 9), FRAME.columns)
    directions = dict(zip(reversed(FRAME.columns), SIGNS[::-1], strict=True))
    found = rank(FRAME, directions=directions, weights=weights[::-1])
    expected = rank(X, directions=list(SIGNS), weights=dict(enumerate(weights)))
    np.testing.assert_array_equal(found.score, expected.score)


@pytest.mark.parametrize("method", ["mean", "pca", "eigenmaps", "consensus"])
def test_with_orient_alone_the_backward_indicators_are_named(method):
    found = rank(FRAME, orient="a", method=method)
    assert found.backwards == ("d", "h")
    assert "Lower counts as better in 'd', 'h'" in repr(found)
    assert stats.spearmanr(found.score, MERIT)[0] > 0.9
    assert rank(FRAME, orient="d", method=method).backwards == tuple("abcefg")
    with pytest.raises(ValueError, match=r"run against.*directions.*orient"):
        dx.rank_items(FRAME, method=method)
    np.testing.assert_array_equal(rank(X * SIGNS, orient=None, method=method).rank, found.rank)


def test_a_call_repeats_and_prints_in_rank_order():
    found, again, other = (rank(FRAME, n_resamples=40, rng=x) for x in (None, None, 1))
    assert found.to_frame().equals(again.to_frame())
    assert not found.to_frame().equals(other.to_frame())
    first, second = found.to_frame().sort_values("rank").index[:2]
    for result in found, pickle.loads(pickle.dumps(found)).sensitivity:
        assert [line.split()[0] for line in repr(result).splitlines() if line[:1] == "i"][1:3] == [
            first,
            second,
        ]
        assert result._repr_html_().index(f">{first}<") < result._repr_html_().index(f">{second}<")


def test_eigenmaps_follow_a_curve_that_pca_folds(xp):
    angle = np.linspace(0, 5, 60)
    table = np.column_stack([f(angle + shift) for f in (np.sin, np.cos) for shift in range(4)])
    found = rank(xp(table), method="eigenmaps", n_neighbors=2, orient=angle)
    assert stats.spearmanr(xp.back(found.score), angle)[0] > 0.999
    assert stats.spearmanr(rank(table, orient=angle).score, angle)[0] < 0.97


def test_mds_takes_its_metric():
    found = rank(X, method="mds", metric="manhattan", standardize=False)
    centring = np.eye(40) - 1 / 40
    values, vectors = np.linalg.eigh(-centring @ abs(X[:, None] - X).sum(2) ** 2 @ centring / 2)
    np.testing.assert_allclose(abs(found.score), abs(vectors[:, -1]) * values[-1] ** 0.5)


@pytest.mark.parametrize(
    "options", [{}, {"method": "mds", "metric": "manhattan"}, {"method": "eigenmaps"}]
)
def test_equal_items_tie(xp, options):
    found = rank(xp(np.vstack([X, X[:5], X[:5]])), n_resamples=0 if options else 20, **options)
    ranks, score = map(xp.back, (found.rank, found.score))
    np.testing.assert_array_equal(ranks, stats.rankdata(-score.round(10), "min"))
    np.testing.assert_array_equal(ranks[40:], np.tile(ranks[:5], 2))
    if not options:
        low, high = xp.back(found.interval)
        assert (low <= ranks).all() and (high >= stats.rankdata(-score.round(10), "max")).all()


def test_frames_keep_their_names_and_every_form_of_orient_agrees():
    found = rank(FRAME, orient="d", reverse=True)
    pd.testing.assert_index_equal(found.to_frame().index, FRAME.index)
    pd.testing.assert_index_equal(found.loadings_frame().index, FRAME.columns)
    assert found.to_frame().score.corr(FRAME.d) < 0
    for orient in "a", 0, MERIT, list(MERIT), FRAME.a.sort_values():
        assert rank(FRAME, orient=orient).to_frame().equals(found.to_frame())
    assert rank(FRAME.set_axis([3, 1, 2, 0, 4, 5, 6, 7], axis=1), orient=0).loadings[3] > 0


@pytest.mark.parametrize(("scale", "standardize"), [(1e300, True), (1e-200, False), (1e200, False)])
def test_the_unit_does_not_matter(scale, standardize):
    found, expected = (rank(X * x, standardize=standardize, n_resamples=20) for x in (scale, 1))
    np.testing.assert_array_equal(found.interval, expected.interval)
    np.testing.assert_allclose(found.loadings, expected.loadings)


def test_a_large_offset_ties_no_items():
    found, expected = (rank(X + x, directions=SIGNS**2, standardize=False) for x in (1e11, 0))
    np.testing.assert_array_equal(found.rank, expected.rank)


def test_constant_indicators_change_nothing():
    with pytest.warns(dx.DrStableWarning, match="left out.*'year', 'sum'"):
        found = rank(FRAME.assign(year=2020, sum=[0.3, 0.1 + 0.2] * 20))
    assert found.to_frame().equals(rank(FRAME).to_frame())
    assert found.loadings[-2:].tolist() == [0, 0]


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_constant_means_to_the_precision_of_the_columns_own_type(kind):
    third = kind(1 / 3)
    flicker = np.where(MERIT > 0, third, np.nextafter(third, kind(1)))
    tables = [FRAME.assign(z=flicker), np.column_stack([X.astype(kind), flicker])]
    if kind is np.float32:
        tables.append(FRAME.assign(z=pd.array(flicker, "Float32")))
    for table in tables:
        with pytest.warns(dx.DrStableWarning, match="constant"):
            assert rank(table).loadings[-1] == 0
    with pytest.raises(ValueError, match="no direction"):
        rank(X, orient=flicker)


def test_small_differences_count_in_a_type_that_holds_them():
    table = FRAME.assign(double=1 + 1e-9 * MERIT, whole=2**52 + (MERIT > 0))
    assert (rank(table).loadings[-2:] > 0.5).all()


@pytest.mark.parametrize(("missing", "limit"), [("refuse", 3 * 2**20), ("regression", 2**22)])
def test_threads_and_a_tight_budget_change_nothing(missing, limit):
    table = indicators(5000)[0]
    table[::7, 2] = 0 if missing == "refuse" else np.nan
    options = {"n_resamples": 50, "missing": missing}
    expected = rank(table, execution=dx.Execution(threads=2), **options).interval
    tracemalloc.start()
    try:
        found = rank(table, execution=dx.Execution(threads=2, memory_limit=limit), **options)
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(found.interval, expected)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (FRAME.mask(FRAME.eq(X[4, 2])), {}, "1 missing value, .*'i4' in indicator 'c'"),
        (FRAME.mask(FRAME > 2), {}, f'{(X > 2).sum()} missing values.*missing="regression"'),
        (FRAME.mask(FRAME > 2, np.inf), {"missing": "regression"}, "infinite values"),
        (FRAME.reindex([*FRAME.index, "z"]), {"missing": "regression"}, "a value for 'z'"),
        (X > 0, {"missing": "regression", "method": "mds", "metric": "jaccard"}, "fractions"),
        (X, {"missing": "zero"}, "'refuse', 'regression'"),
        (X, {"directions": [1, -1]}, "each of the 8 indicators"),
        (X, {"directions": SIGNS * 2}, r"\+1 or -1"),
        (X, {"directions": SIGNS, "orient": 0}, "give neither"),
        (X, {"directions": SIGNS, "reverse": True}, "give neither"),
        (FRAME, {"directions": {"a": 1}}, "no value for 'b', 'c'"),
        (FRAME, {"directions": {"z": 1}}, "'z' is not among"),
        (FRAME, {"weights": {"a": 1, 0: 2}}, "names an indicator twice"),
        (FRAME, {"weights": SIGNS}, "0 or more, and is not for 'd', 'h'"),
        (X, {"weights": SIGNS * 0}, "above 0"),
        (X, {"weights": SIGNS**2, "method": "mds", "metric": "canberra"}, "needs a Euclidean"),
        (X[:, [0, 0]], {"directions": [1, -1]}, "the same score"),
        (X, {"orient": np.linalg.svd(stats.zscore(X))[0][:, 1]}, "correlation of only 0.00"),
        (FRAME.assign(name="x"), {}, "column 'name'"),
        (X[:1], {}, "at least 2 items"),
        (X[:, :0], {}, "shape"),
        (X * 0, {}, "every indicator is constant"),
        (FRAME, {"orient": "z"}, "'z' is not among.*'a', 'b'"),
        (FRAME.rename(columns={"b": "a"}), {"orient": "a"}, "names 2 columns"),
        (X, {"orient": 8}, "from 0 to 7"),
        (X, {"orient": [1, 2]}, "each of the 40 items"),
        (X, {"orient": np.ones(40)}, "no direction"),
        (X, {"method": "tsne"}, "'pca', 'mds', 'eigenmaps'"),
        (X, {"metric": "cosine"}, 'method="mds"'),
        (X, {"method": "mds", "metric": "precomputed"}, "not distances"),
        (X, {"n_neighbors": 5}, 'method="eigenmaps"'),
        (X, {"confidence": 95}, "between 0 and 1"),
        (X, {"execution": dx.Execution(memory_limit=1000)}, "40 items by 8 indicators needs"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rank(table, **options)


@pytest.mark.filterwarnings("error::drstable_xp.DrStableWarning")
@pytest.mark.parametrize("metric", ["bray", "hellinger"])
def test_counts_are_not_standardised(metric):
    rates = np.exp(np.linspace(-1, 1, 30)[:, None] * np.linspace(-1, 2, 8) + 3)
    counts = np.random.default_rng(0).poisson(rates)
    found = dx.rank_items(counts, method="pcoa", metric=metric, orient=7, n_resamples=5)
    axis = dx.classical_mds(counts, n_components=1, metric=metric).embedding[:, 0]
    np.testing.assert_allclose(abs(found.score), abs(axis))
