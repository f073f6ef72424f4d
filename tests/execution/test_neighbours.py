import numpy as np
import pytest

import drstable_xp as dx
from drstable_xp.execution import neighbours
from tests import data, oracle


@pytest.mark.parametrize("kind", data.KINDS)
def test_searching_by_patches_finds_the_exact_neighbours(xp, monkeypatch, kind):
    monkeypatch.setattr(neighbours, "PATCH", 40)
    X = data.awkward(kind, 330, 3)
    metric = "sqeuclidean" if kind == "one decimal" else "euclidean"
    rows = np.arange(330)[::-1]
    execution = dx.Execution(accelerator="off", memory_limit="2MB")
    options = {"k": 4, "metric": metric, "rows": rows, "execution": execution}
    found = dx.kernels.nearest_neighbours(xp(X), **options).indices
    expected = np.argsort(oracle.ranks(oracle.distances(X, metric == "euclidean")))[rows, 1:5]
    np.testing.assert_array_equal(xp.back(found), expected)
