"""The bounds on cells, and the search that trusts them, against brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drstable_xp.backend import Place, to_host
from drstable_xp.search import pruned
from drstable_xp.search.arranging import arrange
from drstable_xp.search.cells import Bounds, fill_panels, panels_shape
from drstable_xp.search.filters import ProductFilter, has_true_float32
from drstable_xp.search.pruned import PrunedSearcher
from drstable_xp.search.searcher import Searcher
from drstable_xp.spaces.factory import make_space
from drstable_xp.spaces.metrics import Metric
from tests import data, oracle

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*looks like a distance matrix"),
    pytest.mark.current_device,
]
EVERY_KIND = data.KINDS | data.BORDERLINE


def space_of(X, metric="euclidean"):
    return make_space(X, Metric(metric), "X")


def needed(space, schedule, dtype, limits):
    filter, panels = (
        ProductFilter(space),
        np.empty(panels_shape(space, schedule, schedule.cell), dtype),
    )
    fill_panels(panels, filter, schedule, 1)
    bounds, query = Bounds.of(panels, schedule, 1), filter.query(np.arange(space.n))
    return bounds.needed(query, bounds.keys(query), limits)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", EVERY_KIND)
@given(n=st.integers(8, 90), width=st.sampled_from([1, 2, 7]), cell=st.sampled_from([1, 2, 8]))
def test_no_cell_is_ruled_out_that_touches_the_radius(arranged, kind, dtype, n, width, cell):
    """The radius is exactly the distance to a cell's nearest sample. On a line the bound is too."""
    space = space_of(data.awkward(kind, n, width, n))
    schedule, everyone = arranged(space, cell, 1), np.arange(n)
    D = space.tile(everyone, schedule.filled(slice(0, schedule.n_cells * cell)))
    nearest = D.reshape(n, -1, cell).min(axis=2)
    radii = nearest[everyone, np.random.default_rng(n).integers(0, schedule.n_cells, n)][:, None]
    assert needed(space, schedule, dtype, radii**2)[nearest <= radii].all()


def test_most_cells_of_clustered_data_are_ruled_out():
    space = space_of(data.awkward("blobs", 6000, 20))
    schedule = arrange(space, space.n, 10, 2**30)
    assert sorted(schedule.samples) == list(range(6000))
    radii = Searcher(space, True, 6000).search(np.arange(6000), 10).nearest[:, -1:]
    radii = space.listed(np.arange(6000), radii, 2**20)
    assert needed(space, schedule, np.float32, radii**2).mean() < 0.2


@pytest.mark.parametrize(
    ("kind", "rows", "listed", "memory"),
    [
        ("gaussian", 6000, 10, 2**30),
        ("blobs", 50, 10, 2**30),
        ("blobs", 6000, 500, 2**30),
        ("blobs", 6000, 10, 2**20),
    ],
    ids=["noise", "few rows", "long lists", "no room"],
)
def test_no_cells_are_made_where_they_cannot_pay(kind, rows, listed, memory):
    assert arrange(space_of(data.awkward(kind, 6000, 50)), rows, listed, memory).is_plain


def check(xp, searcher, X, k, seed, root=True):
    n, rng = len(X), np.random.default_rng(seed)
    rows = rng.permutation(n)[: rng.integers(1, min(n, 60) + 1)]
    near = oracle.search(X, rows, n - 1, rows[:, None], root)[0]
    reach = rng.integers(1, n, (len(rows), 1))  # from very near targets to any at all
    targets = np.take_along_axis(near, rng.integers(0, reach, (len(rows), rng.integers(1, 9))), 1)
    nearest, tied, ranks = oracle.search(X, rows, k, targets, root)
    both = searcher.search(xp(rows), k, xp(targets))
    for found in (both, searcher.search(xp(rows), k)):
        np.testing.assert_array_equal(xp.back(found.nearest), nearest)
        np.testing.assert_array_equal(xp.back(found.tied), tied)
    for found in (both, searcher.search(xp(rows), 0, xp(targets))):
        np.testing.assert_array_equal(xp.back(found.ranks), ranks)


@pytest.fixture
def stubborn(monkeypatch):
    """Neither doubts nor far targets turn the pruning off."""
    monkeypatch.setattr(ProductFilter, "doubt", lambda *_: 0.0)
    monkeypatch.setattr(pruned, "MOST_HITS", 1.0)
    monkeypatch.setattr(pruned, "DOUBT_TERMS", {32: 1e6, 64: 1e6})


@given(st.data(), st.integers(8, 120), st.sampled_from([2, 4, 16]), st.integers(0, 999))
def test_pruned_search_equals_brute_force(xp, arranged, stubborn, draws, n, cell, seed):
    X, k = draws.draw(data.tables(n, kinds=EVERY_KIND)), draws.draw(st.integers(1, n // 2))
    metric = draws.draw(st.sampled_from(["euclidean", "sqeuclidean"]))
    space = space_of(xp(X), metric)
    searcher = PrunedSearcher(space, seed % 2 == 0, 10 * n, arranged(space, cell, k))
    check(xp, searcher, X, k, seed, metric == "euclidean")
    assert searcher.cells is not None


@pytest.mark.parametrize("width", [2, 9])
@pytest.mark.parametrize("kind", EVERY_KIND)
def test_hits_in_many_parts_and_rows_by_either_route(xp, arranged, kind, width):
    X = data.awkward(kind, 900, width)
    space = space_of(xp(X))
    check(xp, PrunedSearcher(space, True, 40, arranged(space, 16, 7)), X, 7, width)


def test_too_many_doubts_bring_finer_keys_and_then_no_pruning(arranged, monkeypatch):
    monkeypatch.setattr(pruned, "MOST_HITS", 1.0)
    for kind, bits in (("blobs", 32), ("near clusters", 64), ("binary", None)):
        space = space_of(data.awkward(kind, 2000, 6))
        searcher = PrunedSearcher(space, True, 2000, arranged(space, 16, 2000))
        rows = np.arange(200)
        searcher.search(rows, 3, Searcher(space, True, 2000).search(rows, 300).nearest[:, -3:])
        assert (searcher.cells and searcher.cells.bits) == bits, kind


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("kind", ["mostly zero", "three kinds", "all equal"])
def test_copies_are_counted_without_a_visit(xp, kind, metric):
    X = data.awkward(kind, 1100, 1 if metric == "manhattan" else 5)  # on a line, the two agree
    space = space_of(xp(X), metric)
    schedule = arrange(space, 1100, 6, 2**30)
    assert schedule.visited < 450
    check(xp, Searcher(space, True, 200, schedule), X, 6, 0)


def precisions(xp, arranged):
    X = data.awkward("blobs", 600, 9)
    space = space_of(xp(X))
    searcher = PrunedSearcher(space, True, 100, arranged(space, 16, 5))
    check(xp, searcher, X, 5, 0)
    return space.place.xp.finfo(searcher.filter.dtype).bits, searcher.cells.bits


def test_a_gpu_filters_in_float32_unless_tf32_is_on(gpu, cupy, arranged):
    linalg = cupy._core._routines_linalg
    assert precisions(gpu, arranged) == (32, 32)
    before = linalg.get_compute_type(np.float32)
    linalg.set_compute_type(np.float32, linalg.COMPUTE_TYPE_TF32)
    try:
        assert precisions(gpu, arranged) == (64, 64)
    finally:
        linalg.set_compute_type(np.float32, before)


def test_products_that_drop_bits_unasked_are_noticed(monkeypatch):
    strict = pytest.importorskip("array_api_strict")
    array, place = type(strict.zeros(1)), Place.of(strict.zeros(1))
    assert has_true_float32(place)

    def as_tf32(*factors):
        a, b = ((to_host(x).view(np.uint32) >> 13 << 13).view(np.float32) for x in factors)
        return strict.asarray(a @ b)

    monkeypatch.setattr(array, "__matmul__", as_tf32)
    assert not has_true_float32(place)
