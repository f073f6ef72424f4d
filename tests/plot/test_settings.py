import numpy as np
import pytest

import drstable_xp as dx

figures = pytest.importorskip("matplotlib.figure")
X = np.random.default_rng(0).normal(size=(50, 4)) * [8, 4, 2, 1]


def drawn(found, **settings):
    from drstable_xp import plot

    ax = plot.tuning(found, ax=figures.Figure().add_subplot(), **settings)
    ax.figure.draw_without_rendering()
    return ax, [text.get_text() for text in ax.get_legend().get_texts()]


def test_lines_seeds_ties_and_failures():
    def method(X, noise, name, rng):
        return X[:, :2] + 1 / noise * np.random.default_rng(rng).normal(size=(50, 2))

    with pytest.warns(dx.DrStableWarning, match="failed"):
        found = dx.tune(X, method, {"name": ["$\\a$", "b"], "noise": [2, 0, 0.2]})
    ax, legend = drawn(found)
    assert legend == ["name=$\\a$", "name=b", "best", "cannot be told from it", "failed"]
    np.testing.assert_array_equal(ax.lines[0].get_data(), [[0, 0.2, 2], found.score[[1, 2, 0]]])
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), found.scores[[1, 2, 0], 0])
    ticks = drawn(found, over="name")[0].get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["$\\a$", "b"]
    with pytest.raises(ValueError, match="over must be one of 'name', 'noise'"):
        drawn(found, over="size")


def test_dimensions_and_their_target(xp):
    ax, legend = drawn(
        dx.tune(xp(X), "pca", {"n_components": [1, 3]}, rank_by="stress", target=0.2)
    )
    assert (ax.get_ylabel(), legend) == ("Stress, lower is better", ["best", "target"])
