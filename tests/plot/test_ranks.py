import numpy as np
import pandas as pd
import pytest

from tests.workflows.ranking.test_ranking import indicators, rank

Figure = pytest.importorskip("matplotlib.figure").Figure
plot = pytest.importorskip("drstable_xp.plot")


def test_the_first_items_are_drawn_by_name_and_many_as_a_band():
    found = rank(pd.DataFrame(indicators(70)[0], [rf"$\{i}_$" for i in range(70)]), n_resamples=20)
    items = found.to_frame().sort_values("rank")
    few, many = (figure := Figure()).subplots(1, 2)
    plot.ranking(found, top=5, ax=few)
    plot.ranking(found, top=None, ax=many)
    figure.draw_without_rendering()  # names that were taken for formulas would fail here
    assert [x.get_text() for x in few.get_yticklabels()] == list(items.index[:5])
    ends = np.array(few.collections[0].get_segments())[:, :, 0]
    np.testing.assert_array_equal(ends, items[["low", "high"]][:5])
    np.testing.assert_array_equal(many.lines[0].get_xdata(), items["rank"])


def test_sensitivity_has_a_bar_for_each_kind_of_change():
    found = rank(indicators()[0])
    moves = found.sensitivity.to_frame().sort_values("rank")
    ax = plot.sensitivity(found, top=None, ax=Figure().add_subplot())
    assert len(ax.get_legend().get_texts()) == 3
    for bars, kind in zip(ax.collections, ("left_out", "weights", "scaling"), strict=True):
        ends = np.array(bars.get_segments())[:, :, 0]
        np.testing.assert_array_equal(ends, moves[[f"{kind}_low", f"{kind}_high"]])


def test_a_ranking_without_intervals_is_drawn_without():
    ax = plot.ranking(rank(indicators()[0]), ax=Figure().add_subplot())
    assert (ax.get_xlabel(), len(ax.collections)) == ("Rank", 0)
