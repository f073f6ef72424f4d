"""Each twin against the array-API searcher, integer for integer."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drstable_xp.backend import to_host
from drstable_xp.search.searcher import Searcher
from drstable_xp.spaces.factory import make_space
from drstable_xp.spaces.metrics import Metric
from tests import data, oracle

pytestmark = pytest.mark.filterwarnings("ignore:.*looks like a distance matrix")


def check(twin, X, k, n_targets, metric="euclidean", n_rows=40):
    kind, put = twin
    n, rng = len(X), np.random.default_rng(k)
    rows = rng.permutation(n)[:n_rows]
    portable = Searcher(make_space(X, Metric(metric), "X"), True, n)
    targets = None
    if n_targets:  # near ones as from a good embedding, and random ones with repeats
        near = portable.search(rows, min(n_targets, n - 1)).nearest
        far = (rows[:, None] + rng.integers(1, n, near.shape)) % n
        targets = np.where(rng.random((len(rows), 1)) < 0.5, near[:, ::-1], far)
    expected = portable.search(rows, k, targets)
    fused = kind(make_space(put(X), Metric(metric), "X"), True, 1)
    for _ in range(2):  # the first search may make a twin change its precision
        found = fused.search(put(rows), k, None if targets is None else put(targets))
        np.testing.assert_array_equal(to_host(found.nearest), expected.nearest)
        if k:
            np.testing.assert_array_equal(to_host(found.tied), expected.tied)
        if n_targets:
            np.testing.assert_array_equal(to_host(found.ranks), expected.ranks)


@given(st.data(), st.integers(3, 200), st.sampled_from(["euclidean", "sqeuclidean"]))
def test_any_small_input(twin, draws, n, metric):
    k, n_targets = draws.draw(st.integers(0, n - 1)), draws.draw(st.integers(0, n - 1))
    check(twin, draws.draw(data.tables(n)), k, n_targets, metric, n_rows=19)


@pytest.mark.parametrize("width", [2, 9])
@pytest.mark.parametrize("kind", data.KINDS)
def test_awkward_input_over_several_tiles(twin, kind, width):
    check(twin, data.awkward(kind, 2301, width), 7, 12)


@pytest.mark.parametrize("n_targets", [6, 7, 31, 32, 33, 62, 63, 64, 95])
@pytest.mark.parametrize("kind", ["one decimal", "duplicates"])
def test_lists_that_end_around_a_group_of_targets(twin, kind, n_targets):
    check(twin, data.awkward(kind, 1100, 9), 0, n_targets, n_rows=16)


@pytest.mark.parametrize("width", [3, 9])
def test_long_lists_and_tall_blocks(twin, width):
    check(twin, data.awkward("one decimal", 1500, width), 300, 400, n_rows=140)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("width", [3, 300])
def test_angular_metrics(twin, metric, width):
    check(twin, data.awkward("duplicates", 300, width), 9, 9, metric)


@pytest.mark.parametrize("scale", [1e200, 1e-200, np.float32(1e-25), np.float16(3)])
def test_any_scale(twin, scale):
    check(twin, data.pair(300, 6)[0].astype(np.asarray(scale).dtype) * scale, 5, 5)


@pytest.mark.parametrize("width", [2, 9])
@pytest.mark.parametrize("kind", data.KINDS | data.BORDERLINE)
def test_cells_and_copies_change_nothing(twin, arranged, kind, width):
    (searcher, put), X = twin, data.awkward(kind, 1501, width)
    space = make_space(put(X), Metric("euclidean"), "X")
    fused = searcher(space, True, 200, schedule := arranged(space, 64, 12))
    rows = np.sort(to_host(schedule.samples)[np.r_[:20, 700:720, -9:0]])
    targets = oracle.search(X, rows, 60, rows[:, None])[0][:, ::-7]
    nearest, tied, ranks = oracle.search(X, rows, 12, targets)
    for k, listed in ((12, targets), (12, None), (0, targets)):
        found = fused.search(put(rows), k, None if listed is None else put(listed))
        np.testing.assert_array_equal(to_host(found.nearest), nearest[:, :k])
        assert not k or np.array_equal(to_host(found.tied), tied)
        assert listed is None or np.array_equal(to_host(found.ranks), ranks)


def test_the_product_without_avx512(tmp_path):
    """Other processors take narrower vectors, and pack their hits one by one."""
    pytest.importorskip("numba")
    if platform.machine() != "x86_64":
        pytest.skip("every test takes that route here")
    program = """import numpy as np, drstable_xp as dx
from tests import data, oracle
X = data.awkward("blobs", 5000, 9)
found = [
    dx.evaluate(X, X[:, :5], k=9, execution=dx.Execution(accelerator=name)).pointwise.to_frame()
    for name in ("numba", "off")
]
assert found[0].equals(found[1])
"""
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", program], check=True, cwd=root, env=os.environ | settings)


def test_more_pairs_than_32_bits_count(twin):
    check(twin, data.pair(76_927, 5)[0], 3, 3, n_rows=3)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
@pytest.mark.parametrize("width", [2, 9])
@pytest.mark.parametrize("kind", data.KINDS)
def test_numbas_whole_rankings_and_tiles(kind, width, metric):
    from drstable_xp.accelerators.numba import NumbaOrderer, NumbaRuler

    space = make_space(data.awkward(kind, 2301, width), Metric(metric), "X")
    rows, columns = np.arange(1, 2301, 150), slice(5, 300)
    order = NumbaOrderer(space, True, 1).order(rows)
    np.testing.assert_array_equal(order, Searcher(space, True, 1000).order(rows))
    np.testing.assert_array_equal(
        space.with_ruler(NumbaRuler(space.metric)).tile(rows, columns), space.tile(rows, columns)
    )
