"""`.transform` of each method, against scikit-learn or the formula."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import drstable_xp as dx

POINTS = np.random.default_rng(0).normal(size=(100, 4)) * [2, 1.5, 0.5, 0.3]
OLD, NEW = POINTS[:80], POINTS[80:]
FORMULAS = {
    "isomap": ("isomap", {}),
    "eigenmaps": ("laplacian_eigenmaps", {"n_neighbors": 8}),
    "diffusion": ("diffusion_map", {"radius": 2.5}),
    "rbf": ("kernel_pca", {}),
    "poly": ("kernel_pca", {"kernel": "poly"}),
    "manhattan": ("classical_mds", {"metric": "manhattan"}),
}


def fitted(name, data=OLD):
    method, settings = FORMULAS[name]
    return dx.embed(data, method, **settings)


def assert_as_peer(found, peer, old=OLD, new=NEW):
    flips = np.sign(np.sum(found.embedding * peer.fit_transform(old), axis=0))
    assert_allclose(found.transform(new), peer.transform(new) * flips, atol=1e-7)


@pytest.mark.parametrize(
    "settings",
    [{"n_neighbors": 6}, {"n_neighbors": None, "radius": 3}, {"n_neighbors": 9, "metric": "l1"}],
)
def test_isomap_is_scikit_learns(settings):
    peer = pytest.importorskip("sklearn.manifold").Isomap(**settings)
    assert_as_peer(dx.isomap(OLD, **settings), peer, new=np.vstack([NEW, OLD[:3]]))


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "precomputed"])
def test_kernel_pca_is_scikit_learns(kernel):
    settings = {"n_components": 3, "kernel": kernel, "gamma": 0.2, "degree": 2, "coef0": 0.5}
    old, new = (np.tanh(x @ OLD.T / 50) if kernel == "precomputed" else x + 1 for x in (OLD, NEW))
    peer = pytest.importorskip("sklearn.decomposition").KernelPCA(**settings)
    assert_as_peer(dx.kernel_pca(old, **settings), peer, old, new)


@pytest.mark.parametrize("alpha", [None, 0.5, 1])
def test_the_walks_follow_nystroms_formula(alpha):
    def weights(rows, skipped):
        distances = cdist(rows, OLD)
        ranks = distances.argsort(axis=1).argsort(axis=1) - skipped
        return np.exp(-(distances**2) / 3) * ((ranks >= 0) & (ranks < 8))

    if alpha is None:
        found = dx.laplacian_eigenmaps(OLD, n_neighbors=8, t=3)
    else:
        found = dx.diffusion_map(OLD, n_neighbors=8, t=3, alpha=alpha, steps=2)
    values = 1 - found.eigenvalues if alpha is None else found.eigenvalues
    degrees = np.maximum(weights(OLD, 1), weights(OLD, 1).T).sum(axis=1)
    steps = weights(NEW, 0) / degrees ** (alpha or 0)
    expected = steps / steps.sum(axis=1, keepdims=True) @ found.embedding / values
    assert_allclose(found.transform(NEW), expected, atol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_old_row_of_affinities_gives_its_own_point(form):
    affinities = np.exp(-cdist(OLD, OLD)) - np.eye(80)
    found = dx.diffusion_map(affinities, metric="affinity")
    given = form(affinities[:9])
    assert_allclose(found.transform(given), found.embedding[:9], atol=1e-8)
    assert_array_equal(sparse.csr_array(given).toarray(), affinities[:9])
    for factors in [[1], [0]], [[1], [-1]]:
        with pytest.raises(ValueError, match="row 1 of X must have a positive affinity"):
            found.transform(form(affinities[:2] * factors))


@pytest.mark.parametrize("name", FORMULAS)
def test_old_rows_return_and_no_row_depends_on_the_others(name):
    found = pickle.loads(pickle.dumps(fitted(name)))
    assert_allclose(found.transform(OLD), found.embedding, atol=1e-8)
    together = found.transform(NEW)
    assert_array_equal(found.transform(NEW[7:8]), together[7:8])
    crowd = np.vstack([NEW[::-1], np.tile(1e6 * NEW, (15, 1))])
    tight = dx.Execution(memory_limit=2**20)
    assert_array_equal(found.transform(crowd)[19::-1], together)
    assert_array_equal(found.transform(sparse.csr_array(NEW), execution=tight), together)
    assert np.isfinite(found.transform(crowd)).all()
    with pytest.raises(ValueError, match="must have 4 features in each row, not 3"):
        found.transform(NEW[:, :3])
    with pytest.raises(ValueError, match=r"neither 0, not \(0, 4\)"):
        found.transform(NEW[:0])


@pytest.mark.parametrize("name", ["isomap", "eigenmaps", "poly"])
def test_every_library(xp, name):
    found = fitted(name, xp(OLD[:40])).transform(xp(NEW[:3]))
    assert_allclose(xp.back(found), fitted(name, OLD[:40]).transform(NEW[:3]), atol=1e-7)


@pytest.mark.parametrize("method", ["isomap", "laplacian_eigenmaps", "metric_mds"])
def test_distances_serve_as_features_do_and_are_not_held(method):
    square = cdist(OLD, OLD)
    found = dx.embed(square, method, metric="precomputed")
    expected = dx.embed(OLD, method).transform(NEW)
    assert_allclose(found.transform(cdist(NEW, OLD)), expected, atol=1e-6)
    assert len(pickle.dumps(found)) < square.nbytes / 2


@pytest.mark.filterwarnings("ignore::drstable_xp.DrStableWarning")
@pytest.mark.parametrize("method", ["metric_mds", "nmds", "softrank", "refine", "diffusion_map"])
def test_the_others_place_by_ranks(method):
    """So does a walk on a complete graph, whose formula would divide by nearly 0."""
    old, new = (pd.DataFrame(x, columns=list("abcd")) for x in (OLD[:12], NEW))
    if method == "refine":
        found = dx.refine(old, OLD[:12, 2:], metric="manhattan")
    else:
        found = dx.embed(old, method, metric="manhattan")
    expected = dx.place(old, found, new, k=3, metric="manhattan")
    assert_array_equal(found.transform(new[list("dcba")]), expected.embedding)


def test_an_embedding_without_its_data_points_to_place():
    with pytest.raises(TypeError, match=r"drstable_xp\.place\(original, embedding, new\)"):
        dx.embed(OLD, lambda rows: rows[:, :2]).transform(NEW)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("method", ["isomap", "kernel_pca", "metric_mds"])
def test_data_that_was_changed_in_place_never_moves_new_rows(method, form):
    data = form(OLD.copy())
    found = dx.embed(data, method)
    before = found.transform(NEW)
    if isinstance(data, pd.DataFrame):
        data.iloc[:, 0] = 0.0
    else:
        data *= 8
    try:
        assert_array_equal(found.transform(NEW), before)  # it holds a copy
    except ValueError as error:
        assert "changed in place" in str(error)
