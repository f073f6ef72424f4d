import numpy as np
import pytest

import drstable_xp as dx
from drstable_xp.embeddings import neighbours
from drstable_xp.kernels.making import make_space
from drstable_xp.kernels.metrics import Metric
from tests import data, oracle


@pytest.mark.parametrize("kind", data.KINDS)
def test_searching_by_patches_finds_the_exact_neighbours(xp, monkeypatch, kind):
    monkeypatch.setattr(neighbours, "PATCH", 40)
    X = data.awkward(kind, 330, 3)
    space, rows = make_space(xp(X), Metric("euclidean"), "X"), np.arange(330)[::-1]
    execution = dx.Execution(accelerator="off", memory_limit="2MB")
    found = neighbours.neighbours(space, xp(rows), 4, execution)["samples"]
    expected = np.argsort(oracle.ranks(oracle.distances(X)))[rows, 1:5]
    np.testing.assert_array_equal(xp.back(found), expected)
