"""The scikit-learn estimators, and the scorer in a grid search."""

import importlib
import os
import pickle
import sys
from unittest import mock

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import drstable_xp as dx

pytest.importorskip("sklearn")

from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.manifold import SpectralEmbedding
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

# scikit-learn 1.6 cannot import its checks beside array-api-compat without this.
with mock.patch.dict(os.environ, SCIPY_ARRAY_API="1"):
    from sklearn.utils.estimator_checks import parametrize_with_checks

from drstable_xp.estimators import ClassicalMDS, LaplacianEigenmaps, NeighbourhoodScorer, SoftRank

X = np.random.default_rng(0).normal(size=(60, 4)) * [4, 3, 2, 1]


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [
        ClassicalMDS(),
        ClassicalMDS(metric="manhattan"),
        LaplacianEigenmaps(),
        LaplacianEigenmaps(weights="binary"),
    ],
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "function"),
    [(ClassicalMDS, dx.classical_mds), (LaplacianEigenmaps, dx.laplacian_eigenmaps)],
)
@pytest.mark.parametrize(("data", "metric"), [(X, "cosine"), (pdist(X), "precomputed")])
def test_estimators_are_the_functions(xp, estimator, function, data, metric):
    fitted = estimator(3, metric=metric).fit(xp(data))
    expected = function(data, n_components=3, metric=metric)
    np.testing.assert_allclose(xp.back(fitted.embedding_), expected.embedding, atol=1e-8)
    np.testing.assert_allclose(xp.back(fitted.eigenvalues_), expected.eigenvalues, atol=1e-8)
    assert fitted.n_features_in_ == (60 if metric == "precomputed" else 4)


def test_new_samples_from_features_or_distances(xp):
    old, new = X[:40], X[40:]
    direct = ClassicalMDS().fit(xp(old)).transform(xp(new))
    given = ClassicalMDS(metric="precomputed").fit(xp(pdist(old))).transform(xp(cdist(new, old)))
    np.testing.assert_allclose(xp.back(direct), xp.back(given), atol=1e-9)


@pytest.mark.parametrize("estimator", [ClassicalMDS, LaplacianEigenmaps])
def test_data_frames_come_out_of_a_pipeline(estimator):
    table = make_pipeline(StandardScaler(), estimator()).set_output(transform="pandas")
    assert list(table.fit_transform(X)) == [f"{estimator.__name__.lower()}{c}" for c in (0, 1)]


@pytest.mark.parametrize("estimator", [ClassicalMDS, LaplacianEigenmaps])
@pytest.mark.parametrize("steps", [None, [], [SelectKBest(k=4)]])
def test_grid_search(estimator, steps):
    model = estimator() if steps is None else make_pipeline(*steps, estimator())
    key = "n_components" if steps is None else f"{estimator.__name__.lower()}__n_components"
    search = GridSearchCV(
        model, {key: [1, 3]}, scoring=NeighbourhoodScorer(), cv=2, error_score="raise"
    )
    assert search.fit(X, np.arange(60) % 2).best_params_ == {key: 3}


def test_scores_are_of_the_held_out_rows():
    old, new = X[:30], X[30:]
    fitted = ClassicalMDS().fit(old)
    scores = dx.evaluate(new, fitted.transform(new), k=4)
    t, c = scores.trustworthiness[0], scores.continuity[0]
    for measure, expected in {"trustworthiness": t, "continuity": c, "mean": (t + c) / 2}.items():
        scorer = pickle.loads(pickle.dumps(NeighbourhoodScorer(measure=measure, k=4)))
        assert scorer(fitted, new) == expected
    fitted = SpectralEmbedding(random_state=0, n_neighbors=9).fit(old)  # which has no transform
    before, points = fitted.embedding_, clone(fitted).fit_transform(new)
    assert NeighbourhoodScorer()(fitted, new) == dx.trustworthiness(new, points)
    assert NeighbourhoodScorer()(make_pipeline(fitted), new) == dx.trustworthiness(new, points)
    assert fitted.embedding_ is before


@pytest.mark.parametrize("estimator", [ClassicalMDS, LaplacianEigenmaps, SoftRank])
def test_every_estimator_feeds_a_classifier(estimator):
    labels = X[:, 0] > 0
    model = make_pipeline(estimator(), KNeighborsClassifier(3)).fit(X[:40], labels[:40])
    assert model.score(X[40:], labels[40:]) >= 0.8
    np.testing.assert_allclose(model[0].transform(X[:40]), model[0].embedding_, atol=1e-9)


def test_distances_are_scored_on_the_training_rows():
    scorer, rows = NeighbourhoodScorer(metric="precomputed"), np.arange(60)
    model, grid = ClassicalMDS(metric="precomputed"), {"n_components": [1, 4]}
    search = GridSearchCV(model, grid, scoring=scorer, cv=[(rows, rows)], error_score="raise")
    assert search.fit(cdist(X, X)).best_score_ == 1
    with pytest.raises(ValueError, match="held-out rows"):
        search.set_params(cv=3).fit(cdist(X, X))


@pytest.mark.parametrize("wrong", [{"measure": "beauty"}, {"k": 0}, {"metric": "nope"}])
def test_scorer_refuses_before_the_search(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        NeighbourhoodScorer(**wrong)


def test_import_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    monkeypatch.delitem(sys.modules, "drstable_xp.estimators")
    with pytest.raises(ImportError, match=r"drstable-xp\[sklearn\]"):
        importlib.import_module("drstable_xp.estimators")
