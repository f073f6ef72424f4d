"""How often `diagnose` names planted faults and cries wolf, and its time beside `evaluate`.

Faults are planted in t-SNE and UMAP maps of digits, MNIST, Fashion-MNIST and a swiss roll, and in
t-SNE maps of six kinds of well-separated blobs. Folds and seams are planted in noisy sheets, tubes,
rings, spheres and trees. The seeds are not those that set the thresholds.
"""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy.stats import ortho_group

import drstable_xp as dx
from benchmarks import continua, datasets, planted
from benchmarks.rows import Row, Size, Target, slower
from benchmarks.suites import fashion, refining

SEEDS = (2, 3)
PLANTINGS = 12  # of each fault in each map
LEAST_GROUP = 40
FAULTS = ("merged", "torn", "folded", "flattened")
RATES = {
    "merges named": (0.95, np.inf),
    "tears named": (0.95, np.inf),
    "tears named, cut along a line": None,
    "tears named, a random part": None,
    "tears named without labels": None,
    "misplaced points flagged": (0.9, np.inf),
    "rotated copies with a finding": (-np.inf, 0),
    "blob maps with a merge, a tear or a fold": (-np.inf, 0),
    "the same without labels": (-np.inf, 0),
    "the same with two blobs to a label": (-np.inf, 0),
    "blob maps with 2% misplaced": (-np.inf, 0),
    "blob points misplaced": None,
}
CONTINUA_SEED = 101
CONTINUA_RATES = {
    "folds named": (0.95, np.inf),
    "seams named": (0.95, np.inf),
    "sound or stretched maps with a merge, a tear, a fold or flattening": (-np.inf, 0.02),
    "the same, but for flattening": None,
}


def maps(n: int) -> Iterator[tuple[bool, np.ndarray, np.ndarray, np.ndarray]]:
    """Whether they are blobs; the data, its map and its labels."""
    for name in refining.NAMES:
        X, labels = refining.labelled(name, n)
        components = dx.pca(X, n_components=50).embedding if X.shape[1] > 100 else X
        for method in "tsne", "umap":
            yield False, components, refining.peer_map(name, X, method), labels
    for rows, count, width in planted.BLOBS:
        for seed in SEEDS:
            X, labels = planted.blobs(size := max(rows * n // 2000, 300), count, width, seed)
            make = partial(datasets.open_tsne, X, seed, negative_gradient_method="bh")
            yield True, X, datasets.cached(f"blobs-{size}x{width}-{count}-{seed}", make), labels


def names(found: dx.Diagnosis, kind: str, *groups: Any) -> bool:
    return any(x.kind == kind and set(x.groups) == set(groups) for x in found.findings)


def complains(found: dx.Diagnosis, kinds: tuple[str, ...] = FAULTS) -> bool:
    return any(x.kind in kinds for x in found.findings)


def trials(is_blobs: bool, X: Any, Y: Any, labels: Any, rng: Any) -> Iterator[tuple[str, float]]:
    look = partial(dx.diagnose, X, labels=labels)
    kinds, counts = np.unique(labels, return_counts=True)
    for at in range(PLANTINGS):
        g, h = rng.choice(kinds[counts >= min(LEAST_GROUP, np.median(counts))], 2, replace=False)
        yield "merges named", names(look(planted.merged(Y, labels, g, h)), "merged", g, h)
        found = names(look(Z := planted.torn(Y, labels == g, cut := at % 2 == 0, rng)), "torn", g)
        yield "tears named", found
        yield f"tears named, {'cut along a line' if cut else 'a random part'}", found
        moved, unlabelled = (Z != Y).any(axis=1), look(Z, labels=None).findings
        torn = (x.rows for x in unlabelled if x.kind == "torn")
        yield (
            "tears named without labels",
            any((labels[x] == g).sum() > moved.sum() / 2 for x in torn),
        )
        Z, rows = planted.scattered(Y, labels, rng)
        yield "misplaced points flagged", look(Z).misplaced[rows].mean()
    turned = 3 * X @ ortho_group.rvs(X.shape[1], random_state=rng) + 1
    for given in labels, None:
        yield "rotated copies with a finding", bool(look(turned, labels=given).findings)
    if is_blobs:
        yield "blob maps with a merge, a tear or a fold", complains(found := look(Y))
        yield "the same without labels", complains(look(Y, labels=None))
        yield "the same with two blobs to a label", complains(look(Y, labels=labels // 2))
        yield "blob maps with 2% misplaced", found.misplaced.mean() >= 0.02
        yield "blob points misplaced", found.misplaced.mean()


def rates(rows: np.ndarray) -> list[float]:
    warnings.simplefilter("ignore", UserWarning)
    outcomes, rng = defaultdict(list), np.random.default_rng(SEEDS)
    for each in maps(len(rows)):
        for name, outcome in trials(*each, rng):
            outcomes[name].append(outcome)
    return [100 * float(np.mean(outcomes[name])) for name in RATES]


def continua_rates(rows: np.ndarray) -> list[float]:
    """Each shape at every size, width and noise; a small run takes only the smallest."""
    sizes = [n for n in continua.ROWS if n <= len(rows)]
    widths = continua.WIDTHS if len(sizes) > 1 else continua.WIDTHS[:1]
    outcomes, rng = defaultdict(list), np.random.default_rng(CONTINUA_SEED)
    for shape, n, width, noise in product(continua.SHAPES.values(), sizes, widths, continua.NOISES):
        points, drawings = shape(n, rng)
        X = continua.lifted(points, width, noise, rng)
        for drawing in drawings.values():
            found = dx.diagnose(X, drawing.points)
            outcome = (
                continua.is_named(found.findings, drawing) if drawing.kind else complains(found)
            )
            outcomes[drawing.kind].append(outcome)
            if not drawing.kind:
                outcomes["strictly"].append(complains(found, FAULTS[:-1]))
    return [100 * float(np.mean(outcomes[kind])) for kind in ("folded", "torn", None, "strictly")]


def timed(function: Any, X: np.ndarray, Y: np.ndarray, labels: Any, accelerator: str) -> list[Any]:
    execution = dx.Execution(accelerator=accelerator, progress=False)
    found = function(X, Y, labels=labels, k=15, execution=execution)
    return [np.mean(found.trustworthiness)]


def unlabelled(function: Any, X: Any, Y: Any, _: Any, accelerator: str) -> list[Any]:
    return timed(function, X, Y, None, accelerator)


def labelled_map(n: int) -> tuple[np.ndarray, ...]:
    return *fashion.mapped("tsne", n), datasets.fashion_labels(n)


def percentages(bounds: Mapping[str, tuple[float, float] | None]) -> list[Target]:
    def rate(at: int, name: str) -> Target:
        low, high = bounds[name] or (-np.inf, np.inf)
        return Target(
            f"% of {name}", lambda x, _: float(x.outputs[at]), None, 100 * low, 100 * high
        )

    return [rate(at, name) for at, name in enumerate(bounds)]


def rows(size: Size) -> Iterator[Row]:
    once = partial(Row, data=refining.count, repeats=1, warm=False)
    n = max(size(2000), 320)
    yield once("rates", rates, n=n, targets=percentages(RATES), needs="openTSNE")
    n = max(size(max(continua.ROWS)), min(continua.ROWS))
    yield once("folds and seams", continua_rates, n=n, targets=percentages(CONTINUA_RATES))
    for accelerator, needs, repeats in ("numba", "numba", 3), ("off", None, 1):
        row = partial(Row, data=labelled_map, n=size(70_000), needs=needs, repeats=repeats)
        peer = row(
            f"evaluate {accelerator}", partial(unlabelled, dx.evaluate, accelerator=accelerator)
        )
        yield peer
        for name, work in ("labels", timed), ("islands", unlabelled):
            work = partial(work, dx.diagnose, accelerator=accelerator)
            yield row(f"diagnose {name} {accelerator}", work, targets=[slower(peer, 2)])
