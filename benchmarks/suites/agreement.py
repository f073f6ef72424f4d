"""`agreement` of sentence vectors at k = 10, beside `evaluate` and beside faiss with rescoring.

The last twentieth of 20,000 of WordNet's definitions are the queries of the rows named "held out".
Those rows print the figures of docs/guides/agreement.md. The first run embeds the definitions with
two models, which takes about ten minutes.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

import drstable_xp as dx
from benchmarks import datasets
from benchmarks.rows import Row, Size, differs, faster, slower
from benchmarks.suites import sentences

K = 10
WIDE = 1536
FETCHED = (10, 20, 50, 200)
OTHERS = ("int8", "signs", "first 128", "128 components", "new model")


def paired(other: str, n: int) -> tuple[np.ndarray, np.ndarray]:
    X = datasets.sentence_vectors(n)
    if other == "new model":
        return X, datasets.sentence_vectors(n, "all-MiniLM-L12-v2")
    if other == "first 128":
        return X, X[:, :128].copy()
    return sentences.paired(other, n)


def wide(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Few rows of many columns, where the CKA weighs most."""
    X, noise = np.random.default_rng(0).normal(size=(2, n, WIDE)).astype(np.float32)
    return X, X + noise


def held_out(*tables: np.ndarray) -> tuple[np.ndarray, ...]:
    first = len(tables[0]) * 19 // 20
    return *(x[:first] for x in tables), *(x[first:] for x in tables)


def timed(X: np.ndarray, Y: np.ndarray, call: str, metric: str, accelerator: str) -> list[float]:
    execution = dx.Execution(accelerator=accelerator, progress=False)
    found = getattr(dx, call)(
        X, Y, k=K, metric="cosine", embedding_metric=metric, execution=execution
    )
    return [found.recall if call == "agreement" else found.q_nx[0]]


def recalls(X: np.ndarray, Y: np.ndarray, *queries: np.ndarray, metric: str) -> list[object]:
    settings = {"embedding_metric": metric, "execution": dx.Execution(progress=False)}
    found = dx.agreement(X, Y, k=K, metric="cosine", queries=queries, **settings)
    table = found.to_frame()["value"]
    return [found.recall_at(FETCHED), ", ".join(f"{name} {x:.4g}" for name, x in table.items())]


def by_faiss(X: np.ndarray, Y: np.ndarray, Q: np.ndarray, Q_other: np.ndarray) -> list[object]:
    import faiss

    def nearest(queries: np.ndarray, samples: np.ndarray, count: int) -> np.ndarray:
        if samples.dtype == bool:
            return faiss.knn_hamming(*(np.packbits(x, axis=1) for x in (queries, samples)), count)[
                1
            ]
        queries, samples = (x.astype(np.float32) for x in (queries, samples))
        faiss.normalize_L2(samples)
        return faiss.knn(queries, samples, count, metric=faiss.METRIC_INNER_PRODUCT)[1]

    true = nearest(Q, X, K)
    found = []
    for m in FETCHED:
        fetched = nearest(Q_other, Y, m)
        best = np.argsort(-np.vecdot(X[fetched], Q[:, None]), axis=1)[:, :K]
        rescored = np.take_along_axis(fetched, best, axis=1)
        found.append((rescored[:, :, None] == true[:, None, :]).sum() / true.size)
    return [np.array(found)]


def rows(size: Size) -> Iterator[Row]:
    for other in OTHERS:
        metric = "hamming" if other == "signs" else "cosine"
        row = partial(Row, data=partial(paired, other), n=size(20_000))
        for accelerator, needs, repeats in ("off", None, 1), ("numba", "numba", 3):
            work = partial(timed, metric=metric, accelerator=accelerator)
            own = partial(row, needs=needs, repeats=repeats)
            yield (peer := own(f"{other} evaluate {accelerator}", partial(work, call="evaluate")))
            targets = [slower(peer, 1.2), differs(peer, 0)]
            yield own(f"{other} {accelerator}", partial(work, call="agreement"), targets=targets)

        row = partial(row, prepare=held_out)
        yield (peer := row(f"{other} held out faiss", by_faiss, needs="faiss"))
        tolerance = 0.01 if other == "signs" else 0.001  # faiss orders ties by the lower index
        targets = [faster(peer), differs(peer, tolerance)]
        yield row(f"{other} held out", partial(recalls, metric=metric), targets=targets)

    work = partial(timed, metric="cosine", accelerator="numba")
    row = partial(Row, data=wide, n=size(2000), needs="numba")
    yield (peer := row("wide evaluate", partial(work, call="evaluate")))
    yield row("wide", partial(work, call="agreement"), targets=[slower(peer)])
