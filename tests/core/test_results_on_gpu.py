"""Results can be shown and drawn whichever GPU holds them, and whichever is current."""

import numpy as np
import pytest

import drstable_xp as dx
from tests import data

X, Y = data.pair()
SAMPLED = {"sample": 30, "rng": 0}


def frames(move):
    x, y = move(X), move(Y)
    scores = dx.evaluate(x, y, labels=move(np.arange(60) % 2), **SAMPLED)
    comparison = dx.compare(x, {"a": y, "b": move(X[:, :2])}, **SAMPLED)
    curves = dx.coranking(x, y, **SAMPLED)
    agreed = dx.agreement(x, {"a": y}, labels=move(np.arange(60) % 2), **SAMPLED)
    results = [
        *(agreed, agreed["a"].pointwise, agreed["a"].by_group, agreed["a"].interval),
        *(scores, scores.pointwise, scores.interval, scores.by_group, scores.by_group.interval),
        *(comparison, comparison.difference("a", "b"), curves, curves.interval),
        dx.distance_fidelity(x, y),
        dx.pca(x),
        dx.stability(x, n_subsets=2, rng=0),
        dx.kernels.nearest_neighbours(x, k=3),
    ]
    return [result.to_frame() for result in results]


def test_tables(gpu):
    for found, expected in zip(frames(gpu), frames(np.asarray), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_plots(gpu):
    figures = pytest.importorskip("matplotlib.figure")
    from drstable_xp import plot

    x, y = gpu(X), gpu(Y)
    scores, curves = dx.evaluate(x, y, **SAMPLED), dx.coranking(x, y, **SAMPLED)
    for draw, *arguments in [
        (plot.pointwise, scores, y),
        (plot.pointwise, scores, dx.pca(x)),
        (plot.pointwise, dx.evaluate(X, Y), y),
        (plot.scores, scores),
        (plot.r_nx, curves),
        (plot.agreement, dx.agreement(x, y, **SAMPLED)),
        (plot.coranking, curves),
        (plot.shepard, dx.distance_fidelity(x, y)),
        (plot.spectrum, dx.pca(x)),
        (plot.stability, dx.stability(x, n_subsets=2, rng=0)),
    ]:
        assert draw(*arguments, ax=figures.Figure().add_subplot()).has_data()
