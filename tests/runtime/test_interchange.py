"""Tensors, JAX arrays and their like give NumPy's results, in their own type."""

import contextlib
import dataclasses
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import drstable_xp as dx
from drstable_xp.core import validation
from drstable_xp.runtime import interchange
from tests import data, oracle

X, Y = (x.astype(np.float32) for x in data.pair())
LABELS = np.arange(60) % 3
RANKS = oracle.ranks(oracle.distances(X))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


@pytest.fixture(params=["torch", "jax"])
def convert(request):
    library = request.getfixturevalue(request.param)
    return library.asarray if request.param == "torch" else library.numpy.asarray


CALLS = {
    "evaluate": lambda f: dx.evaluate(f(X), f(Y), labels=f(LABELS), k=f(np.array([3, 5]))),
    "sampled": lambda f: dx.evaluate(embedding=Y, original=f(X), sample=30, rng=0),
    "compare": lambda f: dx.compare(f(X), {"a": f(Y), "b": dx.pca(f(X))})["b"],
    "difference": lambda f: dx.compare(f(X), {"a": Y, "b": X[:, 2:]}).difference("a", "b"),
    "within": lambda f: dx.evaluate(f(X), f(Y), within=f(LABELS)),
    "agreement": lambda f: dx.agreement(
        f(X), Y, queries=(f(-X), -Y), labels=LABELS, sample=9, rng=0
    ),
    "recall_at": lambda f: dx.agreement(f(X), {"a": f(Y)})["a"].recall_at(f(np.array([5, 20]))),
    "coranking": lambda f: dx.coranking(f(X), f(Y), sample=30, rng=0),
    "distance_fidelity": lambda f: dx.distance_fidelity(f(X), f(Y)),
    "diagnose": lambda f: dx.diagnose(f(X), f(X[:, 3:]), labels=f(LABELS)),
    "TandC": lambda f: dx.drstable.TandC(f(Y), f(X), [3]),
    "pca": lambda f: dx.pca(f(X)),
    "pca.transform": lambda f: dx.pca(f(X)).transform(f(X[:5])),
    "transform of an array's fit": lambda f: dx.pca(X).transform(f(X[:5])),
    "mds.transform": lambda f: dx.classical_mds(f(X), metric="manhattan").transform(f(X[:5])),
    "drr.transform": lambda f: dx.embed(f(X), "drr").transform(f(X[:5])),
    "isomap.transform": lambda f: dx.isomap(f(X)).transform(f(-X[:5])),
    "walk.transform": lambda f: dx.diffusion_map(f(X)).transform(f(-X[:5])),
    "place": lambda f: dx.place(f(X), f(Y), f(-X[:5])),
    "nmds": lambda f: dx.embed(f(X), "nmds", init=f(Y)),
    "metric_mds": lambda f: dx.metric_mds(f(X)),
    "kernel_pca": lambda f: dx.kernel_pca(f(X)),
    "isomap": lambda f: dx.isomap(f(X)),
    "eigenmaps": lambda f: dx.laplacian_eigenmaps(f(X)),
    "lle": lambda f: dx.embed(f(X), "lle"),
    "diffusion_map": lambda f: dx.diffusion_map(f(X)),
    "softrank": lambda f: dx.embed(f(X[:20]), "softrank"),
    "by steadiness": lambda f: dx.compare(f(X), {"a": f(Y)}, rank_by="steadiness"),
    "by centres": lambda f: dx.compare(f(X), {"a": Y}, labels=LABELS, rank_by="label_continuity"),
    "refine": lambda f: dx.refine(f(X[:25]), f(Y[:25])),
    "consensus": lambda f: dx.consensus({"a": f(Y), "b": X[:, 2:]}, method="classical_mds"),
    "stability": lambda f: dx.stability(f(X), n_subsets=2, covariates=f(Y[:, :1]), rng=0),
    "estimate_stability": lambda f: dx.estimate_stability([(range(60), f(x)) for x in (Y, -Y)]),
    "tune": lambda f: dx.tune(f(X), "pca", {"n_components": [1, 2]}),
    "rank_items": lambda f: dx.rank_items(f(X + 3 * X[:, :1]), orient=0, n_resamples=50, rng=0),
    "distances": lambda f: dx.kernels.pairwise_distances(f(X), X[:4], metric="cosine"),
    "nearest": lambda f: dx.kernels.nearest_neighbours(f(X), k=3, rows=f(np.array([4, 2]))),
    "rank_rows": lambda f: dx.kernels.rank_rows(f(RANKS)),
    "sums": lambda f: dx.kernels.masked_rank_sums(f(RANKS), RANKS < 5),
    "eigenpairs": lambda f: dx.kernels.top_eigenpairs(f(X.T @ X), k=2),
}


def arrays_in(value):
    if dataclasses.is_dataclass(value):
        value = [x for name, x in vars(value).items() if not name.startswith("_")]
    if isinstance(value, list | tuple):
        return [array for part in value for array in arrays_in(part)]
    return [value] if getattr(value, "ndim", 0) else []


@pytest.mark.filterwarnings("ignore::drstable_xp.DrStableWarning")
@pytest.mark.parametrize("name", CALLS)
def test_every_call_gives_numpys_bits_in_the_callers_type(convert, name):
    found, expected = CALLS[name](convert), CALLS[name](np.asarray)
    assert arrays_in(found)
    for array, model in zip(arrays_in(found), arrays_in(expected), strict=True):
        assert isinstance(array, type(convert(X)))
        np.testing.assert_array_equal(np.asarray(array), model, strict=True)
    if dataclasses.is_dataclass(found):
        pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())
        assert repr(found) == repr(expected)


def test_no_copy_is_made(convert):
    given = convert(X)
    assert np.shares_memory(validation.as_array(given, "X"), np.from_dlpack(given))


def test_a_tensor_reaches_numba(convert):
    pytest.importorskip("numba")
    found = dx.evaluate(convert(X), Y, execution=dx.Execution(accelerator="numba"))
    assert found.accelerator == "numba"
    assert found.trustworthiness.tolist() == oracle.feature_scores(X, Y, [5])[0]


def test_the_data_decides_the_type_of_the_result(convert):
    for original in X, X.tolist(), pd.DataFrame(X):
        found = dx.evaluate(original, convert(Y), labels=convert(LABELS))
        assert isinstance(found.trustworthiness, np.ndarray)


def test_the_callers_functions_get_the_callers_type(convert):
    seen = []

    def first_two(rows):
        seen.append(type(rows))
        return rows[:, :2]

    def product(vectors):
        seen.append(type(vectors))
        return np.diag(np.arange(60.0)) @ np.asarray(vectors)

    given = convert(X)
    dx.embed(given, first_two)
    dx.stability(given, first_two, n_subsets=2)
    dx.tune(given, lambda rows, unused: first_two(rows), {"unused": [0]})
    dx.consensus({"a": given, "b": convert(Y)}, method=first_two)
    pairs = dx.kernels.top_eigenpairs(product, k=1, like=given)
    assert set(seen) == {type(given)}
    assert float(pairs.eigenvalues[0]) == pytest.approx(59)


def test_results_are_drawn_reported_and_pickled(convert, tmp_path):
    figures = pytest.importorskip("matplotlib.figure")
    from drstable_xp import plot

    x, y = convert(X), convert(Y)
    scores, curves = dx.evaluate(x, y), dx.coranking(x, y)
    for draw, *arguments in [
        (plot.pointwise, scores, y),
        (plot.groups, dx.diagnose(x, y, labels=LABELS), y),
        (plot.scores, scores),
        (plot.r_nx, curves),
        (plot.coranking, curves),
        (plot.shepard, dx.distance_fidelity(x, y)),
        (plot.spectrum, dx.pca(x)),
        (plot.stability, dx.stability(x, n_subsets=2, rng=0)),
    ]:
        assert draw(*arguments, ax=figures.Figure().add_subplot()).has_data()
    dx.write_report(x, {"a": y}, tmp_path / "report.html", labels=convert(LABELS))
    assert (tmp_path / "report.html").stat().st_size
    assert pickle.loads(pickle.dumps(scores)).k.tolist() == [5]


def test_estimators_give_the_callers_type(convert):
    pytest.importorskip("sklearn")
    from drstable_xp.estimators import ClassicalMDS, NeighbourhoodScorer

    model = ClassicalMDS().fit(convert(X))
    assert isinstance(model.transform(convert(X)), type(convert(X)))
    scorer = NeighbourhoodScorer(measure="mean")
    assert scorer(model, convert(X)) == scorer(model, X)


def test_no_ambient_setting_changes_a_result(torch):
    wide = data.awkward("blobs", 4200, 12).astype(np.float32)  # enough rows for float32 products
    given, off = torch.asarray(wide), dx.Execution(accelerator="off", threads=1)
    expected = dx.evaluate(wide, wide[:, :2], execution=off).to_frame()
    for setting in (
        torch.autocast("cpu", dtype=torch.bfloat16),
        torch.inference_mode(),
        torch.device("meta"),
        np.errstate(all="raise"),
    ):
        with setting:
            found = dx.evaluate(given, given[:, :2], execution=off)
        pd.testing.assert_frame_equal(found.to_frame(), expected, check_exact=True)


def test_tensors_that_stay_tensors_take_no_float32_product(torch, monkeypatch):
    """As CUDA tensors do without CuPy. Autocast and TF32 leave float64 alone."""
    monkeypatch.setattr(validation, "taken_in", lambda value, name: value)
    monkeypatch.setattr("drstable_xp.runtime.arrays.Device.is_gpu", True)
    wide = data.awkward("gaussian", 300, 12)
    with torch.autocast("cpu", dtype=torch.bfloat16):
        found = dx.kernels.nearest_neighbours(
            torch.asarray(wide), k=5, execution=dx.Execution(memory_limit="1GiB")
        )
    assert found.indices.tolist() == np.argsort(oracle.distances(wide))[:, 1:6].tolist()


def test_what_a_training_loop_holds(torch):
    rounded = torch.asarray(X).bfloat16()
    expected = oracle.feature_scores(rounded.float().numpy(), Y, [5])[0][0]
    learning = rounded.clone().requires_grad_()
    for given in rounded, learning * 1, torch.nn.Parameter(rounded.T.contiguous()).T, [*learning]:
        assert dx.trustworthiness(given, Y) == expected
    assert dx.trustworthiness(rounded.to(torch.float8_e5m2), Y) > 0.5


def test_bfloat16_of_jax_and_of_numpy(jax):
    rounded = jax.numpy.asarray(X, "bfloat16")
    expected = oracle.feature_scores(np.asarray(rounded, np.float64), Y, [5])[0][0]
    assert dx.trustworthiness(rounded, Y) == dx.trustworthiness(np.asarray(rounded), Y) == expected


def test_xarray_is_scored_and_matched_by_its_rows_coordinate():
    xarray = pytest.importorskip("xarray")
    names = [f"c{i}" for i in range(60)]
    x, y = (xarray.DataArray(values, {"cell": names}, ("cell", "axis")) for values in (X, Y))
    found = dx.evaluate(x, y[::-1], labels=xarray.DataArray(LABELS))
    assert found.trustworthiness.tolist() == oracle.feature_scores(X, Y, [5])[0]
    assert found.pointwise.to_frame(k=5).index.tolist() == names
    with pytest.raises(TypeError, match=r"^original .*\.compute\(\)"):
        dx.evaluate(x.chunk(), y)


@pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch's, about its prototypes
def test_tensors_that_cannot_be_read_get_one_line(torch):
    x = torch.asarray(X)
    for given, remedy in [
        (x.to_sparse(), "to_dense"),
        (x.to("meta"), "CPU or a CUDA device"),
        (torch.nested.nested_tensor([x[0], x[1]]), "a row for each sample"),
        (torch.masked.masked_tensor(x, x > 0), "to_tensor"),
        (x.to(torch.complex64).conj(), "real numbers"),
    ]:
        with pytest.raises(TypeError, match=rf"\Aembedding .*{remedy}.*\Z"):
            dx.evaluate(X, given)
    with pytest.raises(TypeError, match=r"\AX .*outside any transformation\Z"):
        torch.vmap(lambda rows: dx.trustworthiness(rows, Y))(x[None])


def test_an_apple_gpus_tensor_gets_one_line(torch):
    class OnApple(torch.Tensor):
        device = torch.device("mps:0")

    with pytest.raises(TypeError, match=r"\Aoriginal is on mps:0, .*\.cpu\(\)\Z"):
        dx.evaluate(torch.asarray(X).as_subclass(OnApple), Y)


def test_a_traced_array_gets_one_line(jax):
    with pytest.raises(TypeError, match=r"\AX is being traced .*outside jit"):
        jax.jit(lambda x: dx.trustworthiness(x, Y))(X)


def test_a_masked_cell_is_refused_however_it_is_nested():
    masked = np.ma.masked_array(X.copy())
    assert dx.trustworthiness(list(masked), Y) == dx.trustworthiness(masked, Y)
    masked[7, 2] = np.ma.masked
    cells = [list(row) for row in masked]
    boxed = np.empty(X.shape, object)
    boxed[:] = X
    boxed[7, 2] = np.ma.masked
    for given in masked, list(masked), tuple(masked), cells, boxed, pd.DataFrame(boxed):
        with pytest.raises(ValueError, match=r"\Aoriginal has a masked cell in row 7; fill it"):
            dx.evaluate(given, Y)
    with pytest.raises(ValueError, match="labels has a masked cell in row 2"):
        dx.evaluate(X, Y, labels=np.ma.masked_equal(LABELS, 2))


def test_records_are_refused_by_name():
    with pytest.raises(TypeError, match=r"original is an array of records; pass a pandas"):
        dx.evaluate(pd.DataFrame(X).add_prefix("c").to_records(), Y)


class Lent:
    """Stands for a CUDA tensor where there is none: it lends a CuPy array through DLPack."""

    def __init__(self, array):
        self.array, self.ndim = array, array.ndim
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_a_gpu_array_of_another_library_reaches_the_cuda_kernels(gpu, monkeypatch):
    def lent_or(function, answer):
        return lambda x: answer(x) if isinstance(x, Lent) else function(x)

    given = gpu(X)
    for name, answer in {
        "library_of": lambda x: "torch",
        "_gpu_of": lambda x: x.array.device.id,
        "_tensor_problem": lambda x: None,
        "_plain_tensor": lambda x: x,
    }.items():
        monkeypatch.setattr(interchange, name, lent_or(getattr(interchange, name), answer))
    monkeypatch.setattr(interchange, "given_back", lambda array, library: Lent(array))
    assert validation.as_array(Lent(given), "X").data.ptr == given.data.ptr
    found = dx.evaluate(Lent(given), gpu(Y))
    assert found.accelerator == "cuda"
    assert gpu.back(found.trustworthiness.array).tolist() == oracle.feature_scores(X, Y, [5])[0]


@pytest.mark.not_emulated("PyTorch needs a real GPU")
def test_a_cuda_tensor(cupy, torch):
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    x = torch.asarray(X, device="cuda")
    for setting in contextlib.nullcontext(), torch.autocast("cuda"):
        with setting:
            found = dx.evaluate(x, cupy.asarray(Y))
        assert found.accelerator == "cuda" and found.trustworthiness.device == x.device
        assert found.trustworthiness.tolist() == oracle.feature_scores(X, Y, [5])[0]


def test_a_sparse_matrix_of_keys_is_scored():
    assert dx.trustworthiness(sparse.dok_array(X), Y) == dx.trustworthiness(X, Y)


def test_an_array_beside_a_cuda_tensor_needs_no_cupy_to_be_refused(torch, monkeypatch):
    """The first argument is NumPy's, so nothing has imported CuPy yet."""
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    monkeypatch.setattr(interchange, "gpu_problem", lambda: "CuPy is not installed")
    monkeypatch.setattr(interchange, "_gpu_of", lambda x: 0 if torch.is_tensor(x) else None)
    with pytest.raises(TypeError, match="move embedding beside original"):
        dx.evaluate(X, torch.asarray(Y))


def test_a_list_of_labels_as_a_dataset_yields_them(convert):
    found = dx.evaluate(X, Y, labels=list(convert(LABELS)))
    assert found.by_group.labels == (0, 1, 2)


def test_an_estimator_takes_what_a_training_loop_holds(torch):
    model = pytest.importorskip("sklearn.decomposition").PCA(2)
    from drstable_xp.estimators import NeighbourhoodScorer

    for x in torch.tensor(X, requires_grad=True), torch.asarray(X).bfloat16():
        plain = x.detach().float().numpy()
        expected = dx.embed(plain, model).embedding
        np.testing.assert_allclose(dx.embed(x, model).embedding, expected, atol=1e-4)
        assert NeighbourhoodScorer()(model.fit(plain), x) == NeighbourhoodScorer()(model, plain)


def test_tsne_starts_from_a_tensor_or_a_frame(convert):
    pytest.importorskip("sklearn")
    names = [f"row {i}" for i in range(60)]
    table, start = pd.DataFrame(X, names), pd.DataFrame(Y, names)
    expected = dx.embed(X, "tsne", init=Y.copy(), max_iter=250).embedding
    for init in convert(Y), start[::-1]:
        found = dx.embed(table, "tsne", init=init, max_iter=250)
        np.testing.assert_array_equal(found.embedding, expected)
