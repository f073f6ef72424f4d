"""The two hot steps against brute force, for every tile width and kind of input."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drstable_xp import kernels
from drstable_xp.search import counting
from drstable_xp.search.filters import ProductFilter
from drstable_xp.search.schedule import Schedule
from drstable_xp.search.searcher import Searcher
from drstable_xp.spaces.factory import make_space
from drstable_xp.spaces.metrics import Metric
from tests import data, oracle

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*looks like a distance matrix"),
    pytest.mark.current_device,
]


@pytest.fixture(params=["sorted", "binned"], autouse=True)
def every_route(request, monkeypatch):
    """Small inputs take the routes of large ones, and doubt never switches the filter off."""
    monkeypatch.setattr(counting, "SAMPLES_PER_TARGET", 0 if request.param == "binned" else 10**9)
    if request.param == "binned":  # as on a GPU
        counter = counting.RankCounter
        monkeypatch.setattr(counter, "_count_coarsely", counter._count_finely)
    monkeypatch.setattr(ProductFilter, "doubt", lambda *_: 0.0)


def check(xp, X, metric, resident, columns, k, seed):
    n = len(X)
    rng = np.random.default_rng(seed)
    rows = rng.permutation(n)[: rng.integers(1, n + 1)]
    targets = (rows[:, None] + rng.integers(1, n, (len(rows), rng.integers(1, n)))) % n
    D = oracle.distances(X, root=metric != "sqeuclidean")
    space = make_space(xp(D if metric == "precomputed" else X), Metric(metric), "X")

    schedule = Schedule(xp(rng.permutation(n))) if seed % 2 else None
    searcher = Searcher(space, resident, columns, schedule)
    found = searcher.search(xp(rows), k, xp(targets))

    ranks = oracle.ranks(D)[rows]
    nearest = np.argsort(ranks, axis=1)[:, 1 : k + 1]
    np.testing.assert_array_equal(xp.back(found.nearest), nearest)
    near = np.take_along_axis(D[rows], nearest, 1)
    np.testing.assert_array_equal(xp.back(found.tied), near[:, 1:] == near[:, :-1])
    np.testing.assert_array_equal(xp.back(found.ranks), np.take_along_axis(ranks, targets, 1))


@given(st.data(), st.integers(3, 40), st.booleans(), st.integers(0, 999))
def test_search_equals_brute_force(xp, draws, n, resident, seed):
    metric = draws.draw(st.sampled_from(["euclidean", "sqeuclidean", "precomputed"]))
    columns, k = draws.draw(st.integers(1, n)), draws.draw(st.integers(1, n - 1))
    check(xp, draws.draw(data.tables(n)), metric, resident, columns, k, seed)


@given(st.data(), st.integers(3, 40), st.integers(0, 999))
def test_the_search_ranks_as_rank_rows_does(xp, draws, n, seed):
    metric = draws.draw(st.sampled_from(["euclidean", "sqeuclidean", "manhattan", "hamming"]))
    space = make_space(xp(draws.draw(data.tables(n))), Metric(metric), "X")
    everyone, rng = np.arange(n), np.random.default_rng(seed)
    ranks = xp.back(kernels.rank_rows(space.tile(xp(everyone), slice(0, n))))
    others = (everyone[:, None] + everyone[1:]) % n
    schedule = Schedule(xp(rng.permutation(n)))
    searcher = Searcher(space, True, draws.draw(st.integers(1, n)), schedule)

    found = searcher.search(xp(everyone), n - 1, xp(others))

    np.testing.assert_array_equal(xp.back(found.ranks), np.take_along_axis(ranks, others, 1))
    np.testing.assert_array_equal(xp.back(found.nearest), ranks.argsort()[:, 1:])
    np.testing.assert_array_equal(xp.back(searcher.order(xp(everyone))), ranks.argsort())


@pytest.mark.parametrize("kind", data.KINDS)
def test_wide_tiles_where_groups_bound_the_neighbours(xp, kind):
    check(xp, data.awkward(kind, 420, 6), "euclidean", True, 300, 7, 1)


@pytest.mark.parametrize(("width", "bits"), [(1, 64), (3, 64), (200, 64), (5, 32), (200, 32)])
@pytest.mark.parametrize("kind", data.KINDS)
def test_keys_lie_within_their_margin(xp, kind, width, bits):
    space = make_space(xp(data.awkward(kind, 50, width)), Metric("euclidean"), "X")
    filter, schedule = ProductFilter(space), Schedule.plain(space.place, 50)
    if bits == 32:
        filter.use_float32()
    filter.keep(schedule)
    query, columns = filter.query(xp(np.arange(50))), slice(0, 50)
    keys, squares = filter.keys(query, schedule.tile(columns)), space.tile(query.rows, columns) ** 2
    bound = xp.back(filter.rounding.error(query.norms, filter.largest_norm, squares))
    error = xp.back(keys - squares) - np.arange(50) * filter.index_step
    assert (np.abs(error) <= bound).all()
