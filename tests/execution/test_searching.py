"""Whole calls that are large enough to be pruned, against the same calls with no cells."""

import tracemalloc

import numpy as np
import pytest

import drstable_xp as dx
from drstable_xp.execution.planning import plan_search
from drstable_xp.execution.settings import Resources
from drstable_xp.search import arranging
from drstable_xp.search.pruned import PrunedSearcher
from drstable_xp.spaces.factory import make_space
from drstable_xp.spaces.metrics import Metric
from tests import data, oracle

X = data.awkward("blobs", 4500, 12)
Y = X[:, :2] + X[:, 2:4] / 3


def outcomes(put, metric, **settings):
    given = {"metric": metric, "execution": dx.Execution(**settings)}
    pictures = {"flat": put(Y), "wide": put(X[:, :6])}
    scores = dx.compare(put(X), pictures, k=[3, 12], labels=np.arange(4500) % 7, **given)
    sampled = dx.evaluate(put(X), put(Y), sample=2000, rng=0, **given)
    nearest = dx.kernels.nearest_neighbours(put(X), k=8, rows=np.arange(4400, 0, -2), **given)
    return [x.pointwise.to_frame() for x in (*scores.values(), sampled)] + [nearest.to_frame()]


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
def test_pruning_keeps_every_bit(metric, monkeypatch):
    made, in_cells = [], arranging.partition.in_cells
    monkeypatch.setattr(arranging.partition, "in_cells", lambda *x: made.append(1) or in_cells(*x))
    settings = [{"accelerator": "off"}, {"accelerator": "numba"}, {"memory_limit": "24MiB"}]
    found = [outcomes(np.asarray, metric, **each) for each in settings]
    assert len(made) >= 12
    monkeypatch.setattr(arranging, "FEWEST_FOR_CELLS", 10**9)
    for expected, *others in zip(outcomes(np.asarray, metric), *found, strict=True):
        assert all(expected.equals(x) for x in others)


@pytest.mark.parametrize(("mebibytes", "is_pruned"), [(3, False), (7, False), (16, True)])
def test_a_budget_too_small_for_pruned_blocks_goes_to_a_plain_search(mebibytes, is_pruned):
    spaces = [make_space(x, Metric("euclidean"), "X") for x in (X, Y)]
    plan, searchers = plan_search(spaces, [42, 21], 4500, Resources(mebibytes << 20, 1, "off"))
    assert [isinstance(x, PrunedSearcher) for x in searchers] == [is_pruned] * 2
    assert plan.entries > 4000


def test_nothing_is_arranged_for_a_job_that_sorts_whole_rows(monkeypatch):
    monkeypatch.setattr(arranging, "find_copies", lambda *_: pytest.fail("arranged"))
    found = dx.evaluate(X[:1100], Y[:1100], k=40, execution=dx.Execution(accelerator="off"))
    assert found.continuity.tolist() == oracle.feature_scores(X[:1100], Y[:1100], [40])[1]


@pytest.mark.parametrize("threads", [1, 16])
def test_arranging_wide_data_keeps_to_the_budget(threads):
    space, budget = make_space(np.tile(X, 64), Metric("euclidean"), "X"), 6 << 20
    tracemalloc.start()
    try:
        assert arranging.arrange(space, 4500, 10, budget, threads).cell
        assert tracemalloc.get_traced_memory()[1] < budget
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("accelerator", ["cuda", "off"])
def test_pruning_on_a_gpu(gpu, accelerator):
    found = dx.evaluate(gpu(X), gpu(Y), k=9, execution=dx.Execution(accelerator=accelerator))
    assert found.pointwise.to_frame().equals(dx.evaluate(X, Y, k=9).pointwise.to_frame())


@pytest.mark.parametrize("accelerator", ["numba", "off"])
@pytest.mark.parametrize("kind", ["duplicates", "one decimal", "outlier", "sorted line"])
def test_neighbours_in_few_dimensions(kind, accelerator):
    points, rows = data.awkward(kind, 4200, 3), np.arange(4199, 0, -3)
    execution = dx.Execution(accelerator=accelerator)
    found = dx.kernels.nearest_neighbours(points, k=6, rows=rows, execution=execution)
    np.testing.assert_array_equal(found.indices, oracle.search(points, rows, 6, rows[:, None])[0])
