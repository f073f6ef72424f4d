"""`place` beside the `transform` of openTSNE and UMAP, each on its own map, and its p-values.

A sixth of the rows are held out: of scikit-learn's digits, and of 3,600 sentence vectors under
cosine. Each takes one thread, as a seeded UMAP must. Making the map is not timed, and the time of
`place` includes its p-values.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

import drstable_xp as dx
from benchmarks import datasets
from benchmarks.rows import Row, Size, Target, slower

K = 15
SIZES = (5, K, 50)  # of the neighbourhoods that are judged
FOLDS = 6
LEVEL = 0.05
METRICS = {"digits": "euclidean", "sentences": "cosine"}


def digits(n: int) -> tuple[np.ndarray, ...]:
    from sklearn.datasets import load_digits

    order = np.random.default_rng(0).permutation(1797)[:n]
    return tuple(x[order] for x in load_digits(return_X_y=True))


def samples(name: str, n: int) -> tuple[np.ndarray]:
    return digits(n)[:1] if name == "digits" else (datasets.sentence_vectors(20_000)[:n],)


def mapped(peer: str, metric: str, X: np.ndarray) -> tuple[Any, ...]:
    """The fitted peer, the old rows, their map, and the new rows."""
    warnings.simplefilter("ignore")
    new, old = np.split(X, [len(X) // FOLDS])
    if peer == "umap":
        from umap import UMAP

        model = UMAP(metric=metric, random_state=0).fit(old)
        return model, old, model.embedding_, new
    from openTSNE import TSNE

    model = TSNE(metric=metric, random_state=0, n_jobs=1).fit(old)
    model.transform(new[:2])  # which shifts the old map
    return model, old, np.asarray(model), new


def by_peer(model: Any, old: np.ndarray, embedding: np.ndarray, new: np.ndarray) -> list[Any]:
    return [np.asarray(model.transform(new)), embedding]


def by_place(
    metric: str, accelerator: str, _: Any, old: np.ndarray, embedding: np.ndarray, new: np.ndarray
) -> list[Any]:
    execution = dx.Execution(threads=1, accelerator=accelerator, progress=False)
    return [dx.place(old, embedding, new, metric=metric, execution=execution).embedding, embedding]


def kept(name: str, k: int, spots: np.ndarray, embedding: np.ndarray) -> float:
    """By brute force."""
    new, old = np.split(samples(name, len(spots) + len(embedding))[0], [len(spots)])
    distances = cdist(new, old, METRICS[name]), cdist(spots, embedding)
    true, on_map = (x.argsort(axis=1, stable=True).argsort(axis=1) < k for x in distances)
    return float((true & on_map).sum(axis=1).mean() / k)


def shares(name: str) -> list[Target]:
    def share(k: int) -> Target:
        return Target(f"of {k} kept", lambda found, _: kept(name, k, *found.outputs))

    return list(map(share, SIZES))


def gain(name: str, peer: Row) -> Target:
    def figure(ours: Any, theirs: Any) -> float:
        return kept(name, K, *ours.outputs) - kept(name, K, *theirs.outputs)

    return Target(f"more of {K} kept than", figure, peer.name, low=0.03)


def flagged(metric: str, old: np.ndarray, new: np.ndarray) -> float:
    """The p-values do not depend on the map."""
    return float((dx.place(old, old[:, :2], new, metric=metric).p_value <= LEVEL).mean())


def ordinary(metric: str, X: np.ndarray) -> list[float]:
    """Each sixth is held out in turn."""
    folds = np.arange(len(X)) % FOLDS
    return [np.mean([flagged(metric, X[folds != x], X[folds == x]) for x in range(FOLDS)])]


def unseen(X: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Each digit is held out in turn."""
    return [np.array([flagged("euclidean", X[labels != x], X[labels == x]) for x in range(10)])]


def summary(label: str, of: Callable[[np.ndarray], float], **bounds: float) -> Target:
    return Target(label, lambda found, _: float(of(found.outputs[0])), **bounds)


def rows(size: Size) -> Iterator[Row]:
    for name, metric in METRICS.items():
        n = max(size(1797 if name == "digits" else 3600), 300)
        row = partial(Row, data=partial(samples, name), n=n)
        for peer in "openTSNE", "umap":
            timed = partial(row, prepare=partial(mapped, peer, metric), needs=peer, repeats=5)
            yield (theirs := timed(f"{name} {peer}", by_peer, targets=shares(name)))
            for accelerator in "numba", "off":
                targets = [*shares(name), gain(name, theirs), slower(theirs, 1)]
                work = partial(by_place, metric, accelerator)
                yield timed(f"{name} {peer} map, {accelerator}", work, targets=targets)
        targets = [summary("flagged", np.mean, low=0.04, high=0.06)]
        work = partial(ordinary, metric)
        yield row(f"{name} ordinary rows", work, targets=targets, repeats=1, warm=False)
    targets = [summary("flagged", np.mean, low=0.9), summary("of the worst digit", np.min)]
    yield Row("an unseen digit", unseen, digits, max(size(1797), 300), targets, repeats=1)
