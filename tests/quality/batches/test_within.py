"""Scores within batches against a loop over them, and their mixing against harmonypy."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import drstable_xp as dx
from tests import oracle

rng = np.random.default_rng(0)
BATCHES = rng.choice(3, 240, p=[0.5, 0.3, 0.2])
CLEAN = rng.normal(size=(240, 5))
X = CLEAN + 20 * np.eye(5)[BATCHES]
Y = CLEAN[:, :2]


def by_a_loop(k):
    """Each row's trustworthiness and share of neighbours kept."""
    found = np.zeros((2, len(X)))
    for batch in range(3):
        (rows,) = np.nonzero(batch == BATCHES)
        rho, r = oracle.both_ranks(oracle.distances(X[rows]), oracle.distances(Y[rows]))
        worst = k * (2 * rows.size - 3 * k - 1) / 2
        found[0, rows] = 1 - oracle.penalties(rho, r, k) / worst
        found[1, rows] = (((rho <= k) & (r <= k)).sum(axis=1) - 1) / k
    return found


def test_each_row_is_ranked_in_its_own_batch(xp):
    found = dx.evaluate(xp(X), xp(Y), k=[3, 12], within=xp(BATCHES))
    for at, k in enumerate([3, 12]):
        for name, expected in zip(["trustworthiness", "q_nx"], by_a_loop(k), strict=True):
            np.testing.assert_allclose(xp.back(getattr(found.pointwise, name))[:, at], expected)
            assert xp.back(getattr(found, name))[at] == pytest.approx(expected.mean())
    assert xp.back(found.chance_q_nx)[0] == pytest.approx(
        np.mean(3 / (np.bincount(BATCHES) - 1)[BATCHES])
    )


def test_mixing_is_harmonypys(xp):
    """Those of `compute_lisi` in harmonypy 2.1.0."""
    state = np.random.RandomState(0)
    batches = state.randint(0, 3, 200)
    Z = xp(state.normal(size=(200, 4)) + 0.8 * batches[:, None])
    found = dx.evaluate(Z, Z, within=batches)
    first = [1.4284991, 1.8092967, 1.3899344, 1.1869562, 1.9903517, 2.3455347]
    np.testing.assert_allclose(xp.back(found.pointwise.mixing)[:6, 0], first, atol=1e-5)
    assert xp.back(found.mixing)[0] == pytest.approx(1.84815452, abs=1e-6)


def test_a_perfect_correction_keeps_all_and_mixes():
    found = dx.compare(X, {"none": X, "perfect": CLEAN}, within=BATCHES)
    table = found.to_frame().loc[5]
    assert table.q_nx.tolist() == [1, 1]
    assert table.mixing["none"] == pytest.approx(1, abs=1e-3)
    assert table.mixing["perfect"] == pytest.approx(table.chance_mixing["perfect"], rel=0.05)
    assert found.difference("perfect", "none").mixing[0] > 1
    assert "within each batch" in repr(found) and "mixing" in repr(found["none"])


def test_mixing_ignores_units_and_the_order_of_equal_rows():
    def mixing(embedding, order=slice(None)):
        return dx.evaluate(X[order], embedding[order], within=BATCHES[order]).mixing[0]

    assert mixing(Y * 1e-150) == pytest.approx(mixing(Y * 1e150), rel=1e-7)
    assert mixing(np.zeros((240, 2)), np.argsort(BATCHES)) > mixing(Y)


def test_one_batch_is_no_batches():
    table = dx.evaluate(X, Y, within=["all"] * 240).to_frame()
    assert table.pop("mixing")[5] == table.pop("chance_mixing")[5] == pytest.approx(1)
    pd.testing.assert_frame_equal(table, dx.evaluate(X, Y).to_frame(), check_exact=True)


def test_a_sample_with_labels():
    labels = CLEAN[:, 0] > 1
    whole = dx.evaluate(X, Y, within=BATCHES, labels=labels)
    found = dx.evaluate(X, Y, within=BATCHES, labels=labels, sample=60, rng=0)
    rows = found.pointwise.rows
    pd.testing.assert_frame_equal(found.pointwise.to_frame(), whole.pointwise.to_frame().iloc[rows])
    assert found.interval.mixing[0, 0] < whole.mixing[0] < found.interval.mixing[1, 0]
    assert whole.by_group.mixing[1, 0] == pytest.approx(whole.pointwise.mixing[labels].mean())
    assert dx.evaluate(X, Y, within=BATCHES, sample=2, rng=0).pointwise.rows.size == 2


@pytest.mark.parametrize(
    ("original", "settings"),
    [
        (sparse.csr_array(X), {}),
        (cdist(X, X), {"metric": "precomputed"}),
        (np.pad(X, [(0, 0), (0, 2000)]), {"execution": dx.Execution(memory_limit="3.5MiB")}),
    ],
    ids=["sparse", "distances", "no room for a copy"],
)
def test_any_form_of_data(original, settings):
    found = dx.evaluate(original, Y, within=BATCHES, **settings)
    np.testing.assert_allclose(found.pointwise.trustworthiness[:, 0], by_a_loop(5)[0])


def test_a_fitted_metric_learns_from_each_batch():
    metrics = {"metric": "mahalanobis", "embedding_metric": "mahalanobis"}
    assert dx.evaluate(X, CLEAN, within=BATCHES, **metrics).q_nx == 1


def test_chance_weighs_batches_by_size_in_an_uneven_sample():
    batches = np.repeat(range(9), [160] + [10] * 8)
    whole = dx.evaluate(X, Y, within=batches)
    found = dx.evaluate(X, Y, within=batches, labels=batches, sample=30, rng=0)
    assert found.chance == pytest.approx(whole.chance)


def test_plots_show_the_mixing():
    figures = pytest.importorskip("matplotlib.figure")
    from drstable_xp import plot

    found = dx.evaluate(X, Y, within=BATCHES)
    left, right = figures.Figure().subplots(1, 2)
    assert f"{found.mixing[0]:.2f}" in plot.scores(found, ax=left).legend_.texts[0].get_text()
    drawn = plot.pointwise(found, Y, measure="mixing", ax=right).collections[0]
    assert drawn.norm.vmax == found.pointwise.mixing.max()


def test_bad_batches_are_refused_with_their_cause():
    few = np.where(np.arange(240) < 6, "rare", "usual")
    with pytest.raises(ValueError, match=r"needs 7 samples in every batch, but 'rare' has 6"):
        dx.evaluate(X, Y, within=few)
    with pytest.raises(ValueError, match=r"in batch 'rare': nearly all .* are equal"):
        dx.evaluate(X * (few == "usual")[:, None], Y, k=2, within=few)
    with pytest.raises(ValueError, match="within has no value in row 1"):
        dx.evaluate(X, Y, within=["a", None] * 120)
    named = pd.Series(BATCHES, [f"s{i}" for i in range(240)])
    with pytest.raises(ValueError, match="indexes of labels and within disagree"):
        dx.evaluate(X, Y, labels=named, within=named[::-1])
    with pytest.raises(ValueError, match="'auc' is not taken within batches"):
        dx.compare(X, {"a": Y}, within=BATCHES, rank_by="auc")


def test_an_anndata_names_its_batches(tmp_path, run):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"donor": pd.Categorical(BATCHES)}, index=[f"c{i}" for i in range(240)])
    adata = anndata.AnnData(obs=obs, obsm={"X_pca": X, "X_harmony": CLEAN})
    table = dx.tl.compare(adata, "harmony", batch_key="donor")
    expected = dx.evaluate(X, CLEAN, k=15, within=BATCHES).mixing[0]
    assert (table.q_nx[0], table.mixing[0]) == (1, expected)
    baseline = dx.tl.compare(adata, "pca", use_rep="X_pca", batch_key="donor")
    assert (baseline.q_nx[0], baseline.dimensions[0]) == (1, 5)
    adata.write_h5ad(tmp_path / "cells.h5ad")
    line = "score cells.h5ad:X_pca cells.h5ad:X_pca cells.h5ad:X_harmony --json --within"
    body = json.loads(run(f"{line} donor").stdout)["embeddings"]
    assert (body["X_pca"]["r_nx"][0], body["X_harmony"]["mixing"][0]) == (1, expected)
    assert "no column 'donr' in obs, which has" in run(f"{line} donr").stderr


@pytest.mark.parametrize("names", [[0, 1, 2], ["a", "b", "c"]])
@pytest.mark.parametrize(
    "flags",
    [
        "with.csv map.csv --within batch",
        "with.csv map.csv --within batch --label-column kind",
        "plain.csv map.csv --within-file about.csv --within batch --label-column kind",
        "plain.csv map.csv --within-file about.csv --within batch --labels about.csv "
        "--label-column kind",
        "with.csv both.csv --within batch",
    ],
)
def test_the_command(tmp_path, run, names, flags):
    ids = pd.Index([f"s{i}" for i in range(240)], name="id")
    about = pd.DataFrame({"batch": np.take(names, BATCHES), "kind": ["x", "y"] * 120}, ids)
    plain = pd.DataFrame(X, ids).add_prefix("f").join(about.kind)
    plain.to_csv(tmp_path / "plain.csv")
    plain.join(about.batch).to_csv(tmp_path / "with.csv")
    about[::-1].to_csv(tmp_path / "about.csv")
    pd.DataFrame(Y, ids, ["x", "y"])[::-1].to_csv(tmp_path / "map.csv")
    pd.DataFrame(Y, ids, ["x", "y"]).join(about.batch).to_csv(tmp_path / "both.csv")
    (entry,) = json.loads(run(f"score {flags} -k 5 --json").stdout)["embeddings"].values()
    assert entry["trustworthiness"] == [pytest.approx(by_a_loop(5)[0].mean())]
    assert set(entry["groups"]) == {"x", "y"}
    assert f"{entry['mixing'][0]:.4f}" in run(f"score {flags}").stdout
