"""Data frames of every library count as pandas' do."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import drstable_xp as dx
from drstable_xp.core.validation import as_array

N = 40
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, 1)) * [1, 2, 3, 4] + RNG.normal(size=(N, 4))
COLUMNS = dict(zip("abcd", X.T.copy(), strict=True))
MAKERS = {"pandas": "DataFrame", "polars": "DataFrame", "pyarrow": "table"}


@pytest.fixture(params=MAKERS)
def make(request):
    return getattr(pytest.importorskip(request.param), MAKERS[request.param])


def test_numbers_of_any_type(make):
    frame = make({"a": [0.5, 1.5], "b": [1, 2], "c": [True, False], "d": [Decimal("2.5")] * 2})
    assert as_array(frame, "X").tolist() == [[0.5, 1, 1, 2.5], [1.5, 2, 0, 2.5]]


@pytest.mark.parametrize(
    "column",
    [[f"{i:05}" for i in range(N)], [datetime.date(2020, 1, 1 + i % 28) for i in range(N)]],
    ids=["digits", "dates"],
)
def test_text_and_dates_are_no_features(make, column):
    with pytest.raises(TypeError, match=r"column 'more' of .* not numbers"):
        dx.trustworthiness(make(COLUMNS | {"more": column}), X[:, :2])


def test_a_null_is_named(make):
    with pytest.raises(ValueError, match="NaN or infinity, first in row 1"):
        dx.pca(make({"a": [1, None, 3], "b": [1.5, 2.5, 0.5]}))


def test_columns_go_by_name(make):
    fitted = dx.pca(make(COLUMNS))
    turned = make(dict(reversed(COLUMNS.items())))
    assert_allclose(fitted.transform(turned), dx.pca(X).embedding, atol=1e-12)
    with pytest.raises(ValueError, match="lacks the column 'a'"):
        fitted.transform(make(dict(zip("zbcd", COLUMNS.values(), strict=True))))


def test_indicators_go_by_name(make):
    found = dx.rank_items(make(COLUMNS), orient="a", n_resamples=5)
    assert_array_equal(found.rank, dx.rank_items(X, orient=0, n_resamples=5).rank)


def test_a_column_of_vectors(make):
    frame = make({"v": X.tolist()})
    for value in frame, frame["v"]:
        assert_array_equal(as_array(value, "X"), X)
    assert_allclose(dx.pca(frame).transform(make(COLUMNS)), dx.pca(X).embedding, atol=1e-12)
    with pytest.raises(TypeError, match=r"pass its column \['v'\] alone"):
        dx.pca(make({"v": X.tolist(), "size": np.arange(N)}))
    with pytest.raises(ValueError, match="row 39 of X: a vector of 3 numbers, not 4"):
        dx.pca(make({"v": [*X[:-1].tolist(), [0.5] * 3]}))


def test_an_arrow_table_keeps_the_index_of_its_frame():
    table = pytest.importorskip("pyarrow").Table.from_pandas
    data = pd.DataFrame(COLUMNS, 7 * np.arange(N))
    embedding = data[["a", "b"]].iloc[RNG.permutation(N)]
    assert dx.trustworthiness(table(data), table(embedding)) == dx.trustworthiness(X, X[:, :2])


def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match=r"\.collect\(\)"):
        dx.pca(pytest.importorskip("polars").LazyFrame(COLUMNS))


def test_estimators_take_frames_as_the_functions_do(make):
    fit = pytest.importorskip("drstable_xp.estimators").ClassicalMDS().fit_transform
    assert_array_equal(fit(make({"v": X.tolist()})), fit(X))
    with pytest.raises(TypeError, match="column 'id' of X"):
        fit(make(COLUMNS | {"id": [f"{i:05}" for i in range(N)]}))
