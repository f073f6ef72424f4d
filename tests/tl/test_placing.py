"""`dx.tl.place` gives what `dx.place` does on the right matrices."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import drstable_xp as dx

anndata = pytest.importorskip("anndata")

POINTS = np.random.default_rng(0).normal(size=(70, 60)) * np.geomspace(5, 0.1, 60) + 2
OLD, NEW = POINTS[:60], POINTS[60:]
MAP = OLD[:, :2].copy()
GENES = pd.DataFrame(index=[f"g{j}" for j in range(60)])


def cells(values, **slots):
    return anndata.AnnData(values.copy(), var=GENES, **slots)


@pytest.fixture
def reference():
    """As scanpy leaves it, with components of the first 40 genes and a graph on 4 of those."""
    pca = dx.pca(OLD[:, :40], n_components=6)
    return cells(
        OLD,
        obsm={"X_umap": MAP, "X_pca": pca.embedding},
        varm={"PCs": np.pad(pca.components.T, ((0, 20), (0, 0)))},
        uns={"neighbors": {"params": {"n_pcs": 4, "metric": "cosine"}}},
    )


def assert_holds(adata, expected):
    assert_allclose(adata.obsm["X_umap"], expected.embedding)
    assert_array_equal(adata.obs["umap_kept"], expected.kept)
    assert_array_equal(adata.obs["umap_p_value"], expected.p_value)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_new_cells_are_projected_on_the_references_axes(reference, form, tmp_path):
    pca = dx.pca(OLD[:, :40], n_components=4)
    adata = cells(form(NEW), obsm={"X_pca": NEW[:, 6:12]})[:, 44::-1].copy()
    dx.tl.place(adata, reference)
    expected = dx.place(pca, MAP, pca.transform(NEW[:, :40]), metric="cosine")
    in_genes = dx.place(OLD[:, :40], MAP, NEW[:, :40])
    assert_holds(adata, replace(expected, p_value=in_genes.p_value))
    adata.write_h5ad(tmp_path / "new.h5ad")
    record = anndata.read_h5ad(tmp_path / "new.h5ad").uns["drstable_xp"]["umap"]["place"]
    assert (record["use_rep"], record["n_pcs"], record["k"]) == ("X_pca", 4, 15)
    assert list(reference.obs) == []


def test_a_named_representation_is_taken_as_it_is(reference):
    adata = cells(NEW, obsm={"X_pca": NEW[:, 6:12]})
    found = dx.tl.place(adata, reference, use_rep="X_pca", k=5, copy=True)
    old = reference.obsm["X_pca"][:, :4]
    assert_holds(found, dx.place(old, MAP, NEW[:, 6:10], k=5, metric="cosine"))
    assert "X_umap" not in adata.obsm


def test_genes_are_matched_by_name(reference):
    adata = cells(NEW)[:, ::-1].copy()
    dx.tl.place(adata, reference, use_rep="X")
    assert_holds(adata, dx.place(OLD, MAP, NEW))


def test_the_data_is_not_overwritten_by_its_own_plot(reference):
    adata = cells(NEW, obsm={"X_pca": NEW[:, :6]})
    dx.tl.place(adata, reference, "pca", use_rep="X_pca")
    assert (adata.obsm["X_pca"].shape, adata.obsm["X_pca_placed"].shape) == ((10, 6), (10, 2))


@pytest.mark.current_device
def test_new_cells_on_a_gpu(reference, gpu):
    adata, expected = cells(NEW), dx.tl.place(cells(NEW), reference, k=3, copy=True)
    adata.X = gpu(NEW)
    dx.tl.place(adata, reference, k=3)
    assert_allclose(adata.obsm["X_umap"], expected.obsm["X_umap"])


def test_refusals(reference):
    with pytest.raises(ValueError, match=r"lacks 1 of the genes .* first 'g0'"):
        dx.tl.place(cells(NEW)[:, 1:].copy(), reference)
    with pytest.raises(ValueError, match=r"the reference.*has no 'tsne'"):
        dx.tl.place(cells(NEW), reference, "tsne")
    reference.obsm["X_pca"][::2] += 1  # as a batch correction would
    with pytest.raises(ValueError, match="no longer give its X_pca"):
        dx.tl.place(cells(NEW), reference)
    del reference.varm["PCs"]
    with pytest.raises(ValueError, match=r"no varm\['PCs'\].*use_rep"):
        dx.tl.place(cells(NEW), reference)


def test_only_an_earlier_placing_is_overwritten(reference):
    adata = cells(NEW, obsm={"X_umap": NEW[:, :2]})
    for pair in (adata, reference), (reference, reference):
        with pytest.raises(ValueError, match=r"its own obsm\['X_umap'\].*key_added"):
            dx.tl.place(*pair)
    for k in 3, 5:
        dx.tl.place(adata, reference, k=k, key_added="X_atlas")
        assert adata.uns["drstable_xp"]["atlas"]["place"]["k"] == k
    assert_array_equal(adata.obsm["X_umap"], NEW[:, :2])
    adata.obsm["X_atlas"] = NEW[:, :2]
    with pytest.raises(ValueError, match="its own obsm"):
        dx.tl.place(adata, reference, key_added="X_atlas")


def test_cells_in_a_space_of_their_own_are_refused(reference):
    scanpy = pytest.importorskip("scanpy")
    adata = cells(NEW)
    scanpy.pp.pca(adata, n_comps=6)
    with pytest.raises(ValueError, match="its own components"):
        dx.tl.place(adata, reference, use_rep="X_pca")
    for each in adata, reference:
        scanpy.pp.scale(each)
    with pytest.raises(ValueError, match="scaled by its own"):
        dx.tl.place(adata, reference, use_rep="X")
    with pytest.raises(ValueError, match="was scaled, and adata was not"):
        dx.tl.place(cells(abs(NEW)), reference, use_rep="X")
    adata = cells(NEW)
    adata.X = (adata.to_df() - reference.var["mean"]).div(reference.var["std"]).to_numpy()
    dx.tl.place(adata, reference, use_rep="X")
    scale = OLD.std(axis=0, ddof=1)
    assert_holds(adata, dx.place(OLD / scale, MAP, NEW / scale))


def test_projection_hides_no_new_type_and_flags_few_ordinary_cells():
    rng = np.random.default_rng(0)
    centres = 0.5 * rng.normal(size=(4, 300))
    values = centres[np.r_[rng.integers(3, size=700), [3] * 50]] + rng.normal(size=(750, 300))
    pca = dx.pca(values[:300], n_components=30)
    maps = {"X_pca": pca.embedding, "X_umap": pca.embedding[:, :2]}
    reference = anndata.AnnData(values[:300], obsm=maps, varm={"PCs": pca.components.T})
    found = dx.tl.place(anndata.AnnData(values[300:]), reference, copy=True)
    ordinary, novel = np.split(found.obs["umap_p_value"].to_numpy(), [400])
    assert 0.4 < np.median(ordinary) < 0.6 and 0.02 < np.mean(ordinary <= 0.05) < 0.09
    assert np.mean(novel <= 0.05) > 0.8
