"""Each way to linear CKA gives the formula's value."""

import numpy as np
import pytest
from scipy import sparse

import drstable_xp as dx
from drstable_xp.quality.agreement.cka import linear_cka
from drstable_xp.spaces.factory import make_space
from drstable_xp.spaces.metrics import Metric


def formula(X, Y):
    X, Y = (x - x.mean(axis=0) for x in (X, Y))
    return np.linalg.norm(X.T @ Y) ** 2 / np.linalg.norm(X.T @ X) / np.linalg.norm(Y.T @ Y)


def related(n, widths):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, widths[0]))
    return X.clip(0), (X @ rng.normal(size=widths)).clip(0)


def cka(X, Y, memory=None):
    spaces = [make_space(x, Metric("euclidean"), "X") for x in (X, Y)]
    return linear_cka(spaces[0], spaces[1:], dx.Execution(memory_limit=memory))[0]


@pytest.mark.current_device
@pytest.mark.parametrize("widths", [(5, 3), (70, 3), (70, 90)])
def test_dense_in_blocks(xp, widths):
    X, Y = related(50, widths)
    assert cka(xp(X), xp(Y), 2**16) == pytest.approx(formula(X, Y), rel=1e-12)


@pytest.mark.parametrize("memory", [None, 2**18])
@pytest.mark.parametrize("is_sparse", [(True, False), (False, True), (True, True)])
def test_sparse(is_sparse, memory):
    tables = related(50, (70, 9))
    tables[0][:, 3] += 1e6  # as a year or a count of reads would
    given = [sparse.csr_array(x) if y else x for x, y in zip(tables, is_sparse, strict=True)]
    assert cka(*given, memory) == pytest.approx(formula(*tables), rel=1e-10)


def test_units_and_offsets_do_not_matter():
    X, Y = related(50, (5, 3))
    assert cka(X * 1e200, Y * 1e-200) == pytest.approx(formula(X, Y))
    assert cka(X + 1e8, Y) == pytest.approx(formula(X, Y))
    codes = np.rint(X * 30).astype(np.int8)
    assert cka(codes, Y) == pytest.approx(formula(codes.astype(float), Y))
    assert cka(X, np.full((50, 2), 0.1)) == pytest.approx(0) == cka(X, np.ones((50, 2)))


def test_sparse_rows_that_do_not_fit_can_go_without():
    X = sparse.random_array((300, 400), density=0.3, format="csr", random_state=0)
    execution = dx.Execution(memory_limit="3MiB")
    with pytest.raises(dx.MemoryBudgetError, match="or pass cka=False"):
        dx.agreement(X, X, sample=20, execution=execution)
    assert dx.agreement(X, X, sample=20, cka=False, execution=execution).cka is None
