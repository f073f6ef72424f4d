import numpy as np
import pytest

from drstable_xp import kernels
from tests import data, oracle


@pytest.mark.current_device
def test_the_kernels_compose_into_the_trustworthiness_penalty(xp):
    X, Y = data.awkward("duplicates", 30, 4), data.awkward("small integers", 30, 2)
    rho, r = (kernels.rank_rows(kernels.pairwise_distances(xp(Z))) for Z in (X, Y))
    false = kernels.neighbourhood_mask(r, k=4) & ~kernels.neighbourhood_mask(rho, k=4)
    expected = [oracle.ranks(oracle.distances(Z)) for Z in (X, Y)]
    np.testing.assert_array_equal(xp.back(rho), expected[0])
    sums = xp.back(kernels.masked_rank_sums(rho, false, k=4))
    assert sums.dtype == np.int64
    np.testing.assert_array_equal(sums, oracle.penalties(*expected, 4))


def test_a_block_of_rows_keeps_self_first(xp):
    ranks = kernels.rank_rows(xp(np.zeros((2, 4))), rows=[2, 0])
    assert xp.back(ranks).tolist() == [[1, 2, 0, 3], [0, 1, 2, 3]]


@pytest.mark.parametrize("rows", [None, [7, 2]])
def test_nearest_neighbours(xp, rows):
    X = data.awkward("one decimal", 50, 3) * 1000
    D = oracle.distances(X)
    chosen = slice(None) if rows is None else rows
    found = kernels.nearest_neighbours(xp(X), k=6, rows=rows)
    nearest = np.argsort(oracle.ranks(D), axis=1)[:, 1:7]
    np.testing.assert_array_equal(xp.back(found.indices), nearest[chosen])
    np.testing.assert_array_equal(xp.back(found.distances), np.sort(D)[chosen, 1:7])
    assert found.to_frame().loc[(7, 1), "index"] == nearest[7, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kernels.rank_rows(np.ones((2, 3))), "rows must be given"),
        (lambda: kernels.rank_rows(np.ones((2, 3)), rows=[0, 3]), "from 0 to 2"),
        (lambda: kernels.rank_rows(np.ones((2, 3)), rows=[0]), "1 entries for 2 rows"),
        (lambda: kernels.neighbourhood_mask([[0.5]], k=1), "must be integers"),
        (lambda: kernels.masked_rank_sums([[1, 2]], [[True]]), "shape of ranks"),
        (lambda: kernels.nearest_neighbours(np.eye(4), k=4), "from 1 to 3"),
        (lambda: kernels.pairwise_distances(np.eye(4), np.eye(3)), "4 features but Y has 3"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
