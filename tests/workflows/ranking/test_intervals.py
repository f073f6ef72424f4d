"""The intervals hold the rank by merit, with or without gaps, or there are none."""

import numpy as np
import pytest
from scipy import stats

import drstable_xp as dx
from tests.workflows.ranking.test_ranking import FRAME, SIGNS, X, indicators, rank

pytestmark = pytest.mark.filterwarnings("error::drstable_xp.DrStableWarning")


def held(found, merit):
    low, high = found.interval
    return (low <= stats.rankdata(-merit)) & (stats.rankdata(-merit) <= high)


@pytest.mark.parametrize(
    ("width", "noise", "confidence", "options"),
    [
        (2, 1.0, 0.95, {}),
        (3, 1.5, 0.95, {}),
        (3, 0.3, 0.95, {"method": "mean", "weights": [5, 1, 1]}),
        (6, 1.5, 0.95, {"method": "mean"}),
        (30, 0.7, 0.8, {}),
    ],
)
def test_intervals_cover_the_rank_by_merit(width, noise, confidence, options):
    shares = []
    for seed in range(6):
        table, merit = indicators(200, width, noise, seed)
        shares.append(held(rank(table, confidence=confidence, n_resamples=100, **options), merit))
    assert confidence - 0.03 < np.mean(shares) < 1 - (1 - confidence) / 10


def test_an_item_whose_indicators_disagree_gets_the_wider_interval():
    table = indicators(200, noise=0.2)[0]
    table[0] = 3 * SIGNS * np.repeat([1, -1], 4)
    widths = np.diff(rank(table, directions=SIGNS, n_resamples=100).interval, axis=0)[0]
    assert widths[0] > 3 * widths[1:].max()


def test_there_are_none_from_one_indicator_or_a_few_resamples():
    for table, options in (FRAME.a, {}), (FRAME, {"weights": [500] + [1] * 7}):
        with pytest.warns(dx.DrStableWarning, match="no intervals.*one indicator"):
            found = rank(table, n_resamples=100, **options)
        assert found.interval is None and list(found.to_frame()) == ["rank", "score"]
    assert "with no intervals" in repr(rank(FRAME, n_resamples=19))


def test_there_are_none_if_the_metric_refuses_many_resamples():
    table = abs(X)
    table[0, 2:] = 0
    with pytest.warns(dx.DrStableWarning, match="no intervals.*all zero"):
        found = rank(table, method="mds", metric="cosine", standardize=False, n_resamples=40)
    assert found.interval is None


def test_gaps_are_estimated_from_the_other_indicators(xp):
    table = indicators(300, noise=0.3)[0]
    gaps = np.random.default_rng(0).random(table.shape) < 0.25
    options = {"directions": SIGNS, "standardize": False, "missing": "regression"}
    found = rank(xp(np.where(gaps, np.nan, table)), n_resamples=20, **options)
    errors = xp.back(found.score) - (table * SIGNS).mean(axis=1)
    by_columns = (np.where(gaps, table.mean(axis=0) - table, 0) * SIGNS).mean(axis=1)
    np.testing.assert_array_equal(xp.back(found.filled), gaps.sum(axis=1))
    np.testing.assert_allclose(errors[~gaps.any(axis=1)], 0, atol=1e-12)
    assert errors.std() < by_columns.std() / 3


def test_gaps_widen_their_items_intervals_enough():
    table, merit = indicators(600)
    gappy = table.copy()
    gappy[:150, 1:] = np.nan
    whole = rank(table, n_resamples=200)
    found = rank(gappy, missing="regression", n_resamples=200)
    widths = [np.diff(x.interval, axis=0)[0, :150].mean() for x in (whole, found)]
    assert widths[1] > 1.5 * widths[0]
    assert held(found, merit)[:150].mean() > 0.9


def test_a_table_with_no_gaps_is_not_changed_by_allowing_them():
    found, expected = (rank(FRAME, missing=x, n_resamples=20) for x in ("regression", "refuse"))
    assert found.to_frame().equals(expected.to_frame())
