import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import drstable_xp as dx

Figure = pytest.importorskip("matplotlib.figure").Figure
plot = pytest.importorskip("drstable_xp.plot")

X = np.random.default_rng(0).normal(size=(60, 4)) * [8, 4, 2, 1]
Y = X[:, :2]


@pytest.fixture
def ax():
    return Figure(figsize=(4, 3)).add_subplot()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_every_plot_takes_results_on_any_device(xp):
    x, y = xp(X), xp(Y)
    scores, curves = dx.evaluate(x, y, k=[3, 9], sample=30, rng=0), dx.coranking(x, y)
    subsets = [(range(60), y), (range(60), xp(X[:, 1:3]))]
    ranks = dx.rank_items(x, directions=[1] * X.shape[1], n_resamples=20)
    calls = {
        "scores": [scores],
        "r_nx": [curves],
        "pointwise": [scores, y],
        "coranking": [curves],
        "shepard": [dx.distance_fidelity(x, y)],
        "groups": [dx.diagnose(x, y), y],
        "group_table": [dx.diagnose(x, y)],
        "agreement": [dx.agreement(x, y)],
        "ranking": [ranks],
        "sensitivity": [ranks],
        "tuning": [dx.tune(x, "pca", {"n_components": [1, 2]})],
        "spectrum": [dx.pca(x)],
        "stability": [dx.estimate_stability(subsets, threshold=[0.5, 0.9])],
    }
    assert set(calls) == set(plot.__all__)
    for name, arguments in calls.items():
        ax = Figure().add_subplot()
        assert getattr(plot, name)(*arguments, ax=ax) is ax
        assert ax.has_data()


def test_scores_are_drawn_in_order_of_k_with_chance_and_intervals(ax):
    comparison = dx.compare(X, {"a": Y, "b": X[:, 2:]}, k=[9, 3], sample=30, rng=0)
    first, _, chance = plot.scores(comparison, measure="continuity", ax=ax).lines
    assert first.get_xdata().tolist() == [3, 9]
    assert first.get_ydata().tolist() == comparison["a"].continuity[::-1].tolist()
    assert chance.get_ydata().tolist() == comparison["a"].chance[::-1].tolist()
    ends = np.array(ax.collections[0].get_segments())[::-1, :, 1].T
    assert ends.tolist() == comparison["a"].interval.continuity.tolist()
    assert legend(ax) == ["a", "b", "chance"]


def test_names_stay_text(ax):
    names = ["_hidden", "$x$", r"$\nonsense{$", "<script>", "=1+1", 7]
    plot.scores(dict.fromkeys(names, dx.evaluate(X, Y)), ax=ax).figure.savefig(io.BytesIO())
    assert legend(ax) == [*map(str, names), "chance"]


def test_long_curves_are_thinned_and_keep_their_ends(ax):
    k = np.arange(1, 999_999)
    k_shown = plot.r_nx(replace(dx.coranking(X, Y), k=k, r_nx=1 / k), ax=ax).lines[0].get_xdata()
    assert k_shown.size <= 400
    assert k_shown[[0, 1, 2, -1]].tolist() == [1, 2, 3, 999_998]


def test_many_points_become_cell_means(ax):
    n, scores = 1_000_000, dx.evaluate(X, Y)
    points = np.random.default_rng(0).uniform(size=(n, 2)) * [2, 1]
    each = replace(scores.pointwise, rows=np.arange(n), trustworthiness=points[:, :1] / 2)
    plot.pointwise(replace(scores, n_samples=n, pointwise=each), points, ax=ax)
    cells = ax.collections[0].get_array()
    assert cells.shape[1] == 160
    np.testing.assert_allclose(cells[3], (np.arange(160) + 0.5) / 160, atol=1 / 320)


def test_sampled_scores_sit_on_their_own_rows(ax):
    scores = dx.evaluate(X, Y, k=[3, 9], sample=20, rng=0)
    grey, coloured = plot.pointwise(scores, Y, k=9, ax=ax).collections
    drawn = np.column_stack([coloured.get_offsets(), coloured.get_array()])
    wanted = np.column_stack([Y[scores.pointwise.rows], scores.pointwise.trustworthiness[:, 1]])
    assert sorted(drawn.tolist()) == sorted(wanted.tolist())
    assert len(grey.get_offsets()) == 60


def test_pairs_brought_together_lie_below_the_diagonal(ax):
    curves = dx.coranking(X, Y)
    cells = plot.coranking(curves, ax=ax).collections[0].get_array()
    assert ((curves.matrix == 0) == cells.mask.T).all()
    assert "original" in ax.get_xlabel()


def test_mistakes_are_named(ax):
    scores = dx.evaluate(X, Y)
    with pytest.raises(TypeError, match="result of coranking, not Evaluation"):
        plot.r_nx(scores, ax=ax)
    with pytest.raises(ValueError, match="measure must be one of"):
        plot.scores(scores, measure="neighbourhood_hit", ax=ax)
    with pytest.raises(ValueError, match=r"scored, \[5\]"):
        plot.pointwise(scores, Y, k=6, ax=ax)
    with pytest.raises(ValueError, match="59 rows"):
        plot.pointwise(scores, Y[1:], ax=ax)
    with pytest.raises(ValueError, match="no eigenvalues"):
        plot.spectrum(dx.embed(X, lambda x: x[:, :2]), ax=ax)


def test_without_matplotlib_the_extra_is_named_and_the_demo_runs(tmp_path):
    program = """import sys
sys.modules['matplotlib'] = sys.modules['jinja2'] = None
from drstable_xp.cli.app import app
assert not app(['demo', '--accelerator', 'off'], standalone_mode=False)
assert app(['demo', '-o', sys.argv[1]], standalone_mode=False) == 1
from drstable_xp import plot
"""
    command = [sys.executable, "-c", program, str(tmp_path / "report.html")]
    errors = subprocess.run(command, capture_output=True, text=True).stderr
    assert "drstable-xp[plot]" in errors.splitlines()[1]
    assert "drstable-xp[plot]" in errors.splitlines()[-1]
    assert not list(tmp_path.iterdir())
