"""Against brute force, fetching and rescoring by hand, and the values of DADApy and SciPy."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import skew

import drstable_xp as dx
from tests import data, oracle

rng = np.random.default_rng(0)
X, Q = rng.normal(size=(150, 12)), rng.normal(size=(170, 12))


def by_brute_force(high, low, k, ties="fair", is_outside=False):
    """From the distances of each query row: the ranks, the two imbalances and the two hubnesses."""
    high, low, n = np.array(high, float), np.array(low, float), high.shape[1]
    own = 0 if is_outside else 1
    if own:
        np.fill_diagonal(high, -np.inf)
        np.fill_diagonal(low, -np.inf)
    blind = oracle.priorities(n, ties, np.arange(len(high)))
    shown = np.lexsort((blind, low))
    r = np.argsort(shown) + 1 - own
    true = np.lexsort((r if ties == "fair" else blind, high))
    rho = np.argsort(true) + 1 - own
    nearest = np.lexsort((blind, high))[:, own : own + k]
    there = np.take_along_axis(r, nearest[:, :1], 1)
    back = np.take_along_axis(rho, shown[:, own : own + 1], 1)
    counts = [np.bincount(x.ravel(), minlength=n) for x in (nearest, shown[:, own : own + k])]
    return (
        np.take_along_axis(r, true[:, own : own + k], 1),
        [2 * there.mean() / n, 2 * back.mean() / n],
        [skew(x) if x.std() else 0 for x in counts],
    )


def check(found, expected, back=np.asarray):
    ranks, imbalance, hubness = expected
    np.testing.assert_array_equal(back(found.pointwise.ranks), ranks)
    assert found.recall == np.mean(ranks <= found.k)
    assert found.imbalance == pytest.approx(imbalance)
    assert found.hubness == pytest.approx(hubness, abs=1e-12)


@pytest.mark.parametrize("k", [5, 40])
def test_equals_brute_force(xp, k):
    found = dx.agreement(xp(X), xp(X.round()), k=k)
    check(found, by_brute_force(cdist(X, X), oracle.distances(X.round()), k), xp.back)
    assert found.recall == dx.evaluate(X, X.round(), k=k).q_nx[0]


def test_queries_search_all_the_samples(xp):
    signs = (X > 0, Q > 0)
    found = dx.agreement(
        xp(X),
        xp(signs[0]),
        metric="cosine",
        embedding_metric="hamming",
        queries=(xp(Q), xp(signs[1])),
    )
    low = cdist(signs[1], signs[0], "hamming")
    check(found, by_brute_force(cdist(Q, X, "cosine"), low, 10, is_outside=True), xp.back)


TIED = ["gaussian", "binary", "small integers", "duplicates", "mostly zero", "three kinds"]


@pytest.mark.parametrize("accelerator", ["off", "numba"])
@given(
    data.tables(190, (3, 7, 70), TIED),
    data.tables(190, (2, 7, 70), TIED),
    st.sampled_from([1, 4, 30]),
    st.sampled_from(["fair", "first"]),
    st.booleans(),
)
def test_any_ties(accelerator, A, B, k, ties, is_outside):
    if accelerator == "numba":
        pytest.importorskip("numba")
    n = 150
    assume(oracle.has_neighbourhoods(A[:n]))
    queries = (A[n:], B[n:]) if is_outside else None
    found = dx.agreement(
        A[:n],
        B[:n],
        k=k,
        embedding_metric="euclidean",
        queries=queries,
        ties=ties,
        execution=dx.Execution(accelerator=accelerator),
    )
    high, low = (oracle.distances(x[:n], rows=x[n:] if is_outside else None) for x in (A, B))
    check(found, by_brute_force(high, low, k, ties, is_outside))


def test_the_curve_is_that_of_fetching_and_rescoring():
    other = X[:, :7], Q[:, :7]
    found = dx.agreement(X, other[0], queries=(Q, other[1]), metric="inner_product")
    true = np.argsort(-Q @ X.T)[:, :10]
    recalls = []
    for m in range(1, 151):
        fetched = np.argsort(-other[1] @ other[0].T)[:, :m]
        rescored = [x[np.argsort(-X[x] @ q)[:10]] for x, q in zip(fetched, Q, strict=True)]
        recalls.append(sum(np.isin(a, b).sum() for a, b in zip(true, rescored, strict=True)) / 1700)
    assert found.recall_at(range(1, 151)).tolist() == recalls
    assert found.recall_at(10**6) == 1
    for target in 0.01, 0.5, recalls[30], 0.95, 1:
        assert found.candidates_for(target) == 1 + np.searchsorted(recalls, target)


def test_imbalance_is_dadapys():
    """Those of DADApy 0.3.4, with full lists."""
    Z = np.random.RandomState(0).normal(size=(300, 6))
    assert dx.agreement(Z[:, :4], Z[:, :2]).imbalance == pytest.approx((0.08053333, 0.45442222))
    assert dx.agreement(Z[:, :3], Z[:, 1:]).imbalance == pytest.approx((0.54095556, 0.3712))


def test_a_coarse_original_does_not_seem_to_predict_a_fine_space():
    Z = np.random.default_rng(1).normal(size=(600, 8))
    there, back = dx.agreement(Z[:, :1] > 0, Z).imbalance
    assert there > 0.8 and back < 0.3


def test_what_changed_most():
    ids = pd.Index([f"doc {i}" for i in range(150)])
    other = pd.DataFrame(X + 0.05 * rng.normal(size=X.shape), ids)
    other.iloc[[7, 90]] = other.iloc[[90, 7]]
    labels = pd.Series(np.where(np.isin(np.arange(150), [7, 90]), "swapped", "as it was"), ids)
    found = dx.agreement(pd.DataFrame(X, ids), other[::-1], labels=labels.sort_index())
    assert set(found.most_changed[:2]) == {7, 90}
    table = found.pointwise.to_frame()
    assert set(table.nsmallest(2, "recall").index) == {"doc 7", "doc 90"}
    groups = found.by_group.to_frame()
    assert groups.index.tolist() == ["swapped", "as it was"]
    assert groups.recall.to_dict() == pytest.approx(table.recall.groupby(labels).mean().to_dict())
    assert "least for 'swapped'" in found.conclusion and found.conclusion in repr(found)


def test_a_copy_agrees_wholly():
    found = dx.agreement(X.round(), 2 * X.round())
    assert (found.recall, found.candidates_for(1), found.cka) == (1, 10, pytest.approx(1))
    assert found.conclusion == "The other space keeps 100% of the 10 nearest."


def test_several_spaces_make_a_table():
    def spaces(x):
        return {"half": x[:, :6], "bits": np.packbits(x > 0, axis=1), "same": x}

    settings = {"metric": "cosine", "sample": 60, "rng": 3}
    found = dx.agreement(
        X,
        spaces(X),
        embedding_metric={"bits": "packed_hamming"},
        queries=(Q, spaces(Q)),
        **settings,
    )
    alone = dx.agreement(X, X > 0, embedding_metric="hamming", queries=(Q, Q > 0), **settings)
    pd.testing.assert_frame_equal(found["bits"].to_frame(), alone.to_frame())
    table = found.to_frame()
    assert table.index[0] == "same" and table.recall.is_monotonic_decreasing
    assert tuple(table.loc["bits", ["recall_low", "recall_high"]]) == alone.interval.recall
    assert alone.hubness is None


def test_queries_are_matched_by_index_and_by_column():
    def frame(x):
        return pd.DataFrame(x, [f"q{i}" for i in range(len(x))]).add_prefix("f")

    queries = frame(Q).iloc[:, ::-1], frame(Q.round()).iloc[::-1, ::-1]
    found = dx.agreement(frame(X), frame(X.round()), queries=queries, labels=Q[:, 0] > 0)
    plain = dx.agreement(X, X.round(), queries=(Q, Q.round()))
    assert found.pointwise.to_frame().recall.to_dict() == {
        f"q{i}": x for i, x in enumerate(plain.pointwise.recall)
    }
    assert found.by_group.count.sum() == 170


def test_distances_stand_for_either_space():
    plain = dx.agreement(X, X[:, :5], queries=(Q, Q[:, :5]))
    found = dx.agreement(
        cdist(X, X),
        X[:, :5],
        metric="precomputed",
        embedding_metric="euclidean",
        queries=(cdist(Q, X), Q[:, :5]),
    )
    assert (found.recall, found.imbalance, found.cka) == (plain.recall, plain.imbalance, None)


@pytest.mark.parametrize("noise", [0.01, 0.5])
def test_intervals_cover(noise):
    Z = np.random.default_rng(2).normal(size=(500, 6))
    other = Z + noise * np.random.default_rng(3).normal(size=Z.shape)
    whole = dx.agreement(Z, other)
    truth = [whole.recall, whole.recall_at(12), whole.candidates_for(0.99)]
    covered = []
    for seed in range(40):
        ends = dx.agreement(Z, other, sample=40, rng=seed, labels=Z[:, 0] > 1).interval
        low, high = np.transpose([ends.recall, ends.recall_at(12), ends.candidates_for(0.99)])
        covered.append((low <= truth) & (truth <= high))
    assert np.mean(covered, axis=0).min() >= 0.85
    assert dx.agreement(Z, other, sample=500).interval.recall == (whole.recall,) * 2


def test_keeps_to_the_budget():
    Z = np.random.default_rng(4).normal(size=(3000, 200)).astype(np.float32)
    other = Z[:, :100].copy()
    free = dx.agreement(Z, other, sample=300, rng=0, execution=dx.Execution(accelerator="off"))
    tracemalloc.start()
    execution = dx.Execution(memory_limit="6MiB", accelerator="off")
    found = dx.agreement(Z, other, sample=300, rng=0, execution=execution)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * 2**20
    assert (found.recall, found.cka) == (free.recall, pytest.approx(free.cka))


@pytest.mark.parametrize(
    ("other", "settings", "cause"),
    [
        (X, {"queries": (Q[:, :5], Q)}, "original has 12 features but the query table of orig"),
        (X[:, :5], {"queries": (Q, Q)}, "other has 5 features but the query table of other has 12"),
        (X, {"queries": (Q, Q[:9])}, "has 9 rows, but that of original has 170"),
        (X, {"queries": (Q[:0], Q[:0])}, "neither 0"),
        (X, {"queries": Q}, "must be a pair"),
        ({"a": X}, {"queries": (Q, Q)}, "a mapping with the keys 'a'"),
        (X, {"queries": (Q, Q), "labels": X[:, 0] > 0}, "each of 170"),
        (X[:99], {}, "same samples"),
        ({}, {}, "non-empty mapping"),
        (X, {"k": 149}, "from 1 to 148"),
        (X, {"queries": (Q[0], Q[0])}, "a row for each query"),
        (X > 0, {"embedding_metric": "hamming", "queries": (Q, Q)}, "none equals a bit"),
        (np.rint(30 * X), {"queries": (Q, Q)}, "times the scale of its samples"),
        (X > 0, {}, 'embedding_metric="hamming"'),
    ],
)
def test_bad_input_is_refused_with_its_cause(other, settings, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        dx.agreement(X, other, **settings)


def test_bad_targets_are_refused():
    found = dx.agreement(X, X.round())
    with pytest.raises(ValueError, match="at most 1"):
        found.candidates_for(95)
    with pytest.raises(ValueError, match="m must be an integer"):
        found.recall_at(0)


def test_packed_bits_are_told_from_small_numbers():
    wide = rng.normal(size=(200, 20)) @ rng.normal(size=(20, 256))
    codes = np.rint(wide * 127 / abs(wide).max()).astype(np.int8)
    bits = np.packbits(wide > 0, axis=1)
    for original, other in (wide, bits), (wide, bits[:, :8]), (codes, bits.view(np.int8)):
        with pytest.raises(ValueError, match=r"pass embedding_metric={'a': 'packed_hamming'}"):
            dx.agreement(original, {"a": other}, metric="cosine")
    with pytest.raises(ValueError, match="seems to hold bits"):
        dx.agreement(wide, bits.view(np.uint64))
    assert dx.agreement(wide, codes[:, :32], metric="cosine").recall > 0.5
    assert dx.agreement(wide, codes[::-1], metric="cosine").recall < 0.1
    with pytest.warns(dx.DrStableWarning, match="better as numbers"):
        dx.agreement(wide, codes, embedding_metric="packed_hamming")


def test_queries_in_two_orders_need_ids_in_the_original():
    named = pd.DataFrame(Q, [f"q{i}" for i in range(170)])
    with pytest.raises(ValueError, match="disagree"):
        dx.agreement(X, {"a": X, "b": X}, queries=(Q, {"a": named, "b": named[::-1]}))


def test_an_interval_allows_for_rows_that_were_not_drawn():
    (low, high), _ = dx.agreement(X, X, sample=20, rng=0).interval.imbalance
    assert low < 2 / 150 < high < 2.5 / 150
