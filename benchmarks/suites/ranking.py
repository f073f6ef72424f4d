"""`rank_items` against the known merit of simulated items.

Each item has a merit with standard deviation 1. A straight indicator is 0.5 to 1.5 times the
merit; a curved one is a logistic step in it, at a place of its own. Each gets noise and a sign.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

import drstable_xp as dx
from benchmarks.rows import Row, Size, Target

FIRST_SEED = 1000  # the intervals were designed on seeds below it
METHODS = ("mean", "pca", "eigenmaps", "consensus")
NOISES = ("normal", "heavy", "skewed", "uneven")
VARIANTS = ("curved", "orient", "weights", "one heavy weight", "gaps", "12 items", "200 items")
QUIET = dx.Execution(progress=False)


def noise(generator: np.random.Generator, kind: str, shape: tuple[int, int]) -> np.ndarray:
    """Of mean 0 and variance 1. Uneven noise is larger for some items than for others."""
    if kind == "heavy":
        return generator.standard_t(3, shape) / 3**0.5
    if kind == "skewed":
        return (generator.lognormal(size=shape) - 1.649) / 2.161
    sizes = generator.lognormal(-0.25, 0.5, (shape[0], 1)) if kind == "uneven" else 1
    return sizes * generator.normal(size=shape)


def simulated(
    seed: int, items: int, width: int, size: float, kind: str = "normal", curved: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A table, its directions and the true ranks."""
    generator = np.random.default_rng([FIRST_SEED + seed, items, width])
    merit = generator.normal(size=(items, 1))
    signal = expit(4 * (merit - generator.uniform(-1.5, 1.5, width))) if curved else merit
    signal = signal / signal.std(axis=0) * generator.uniform(0.5, 1.5, width)
    signs = generator.choice([-1, 1], width)
    table = (signal + size * noise(generator, kind, (items, width))) * signs
    return table, signs, rankdata(-merit[:, 0])


def ranked(table: np.ndarray, **options: Any) -> dx.Ranking:
    with warnings.catch_warnings(action="ignore", category=dx.DrStableWarning):
        return dx.rank_items(table, execution=QUIET, **options)


def coverage(seeds: np.ndarray, method: str, width: int, variant: str) -> list[Any]:
    """The share of true ranks within their intervals, over eight kinds and sizes of noise."""
    items = {"12 items": 12, "200 items": 200}.get(variant, 50)
    shares, lengths, absent = [], [], 0
    for at, (kind, size) in enumerate(product(NOISES, (0.5, 1.5))):
        held = []
        for seed in seeds * 8 + at:
            table, signs, truth = simulated(seed, items, width, size, kind, variant == "curved")
            generator = np.random.default_rng(seed)
            options: dict[str, Any] = {"directions": signs}
            judged = np.ones(items, bool)
            if variant == "orient":
                options = {"orient": -truth}
            elif variant == "weights":
                options["weights"] = generator.uniform(1, 5, width)
            elif variant == "one heavy weight":
                options["weights"] = [6] + [1] * (width - 1)
            elif variant == "gaps":  # only the items that have some are judged
                gaps = generator.random(table.shape) < 0.3
                gaps[np.arange(items), generator.integers(width, size=items)] = False
                table[gaps] = np.nan
                options["missing"] = "regression"
                judged = gaps.any(axis=1)
            try:
                interval = ranked(table, method=method, n_resamples=100, **options).interval
            except ValueError:  # it asks for directions
                interval = None
            if interval is None:
                absent += 1
                continue
            held += ((interval[0] <= truth) & (truth <= interval[1]))[judged].tolist()
            lengths.append(np.mean(interval[1] - interval[0]) / items)
        shares += [np.mean(held)] if held else []
    note = f"least {min(shares):.1%}; span {np.mean(lengths):.0%} of the list; {absent} without"
    return [np.mean(shares), note]


def errors(seeds: np.ndarray, size: float, curved: bool) -> list[Any]:
    """Each method's mean distance from the true rank, and by how much the consensus is nearer."""
    found = []
    for seed in seeds:
        table, signs, truth = simulated(seed, 100, 8, size, curved=curved)
        with warnings.catch_warnings(action="ignore", category=dx.DrStableWarning):
            ranks = ranked(table, directions=signs, n_resamples=0).by_method
        found.append([np.abs(getattr(ranks, method) - truth).mean() for method in METHODS])
    distances = np.array(found)
    gains = distances[:, :3] - distances[:, 3:]
    margins = 2 * gains.std(axis=0) / len(seeds) ** 0.5
    means = zip(METHODS, distances.mean(axis=0), strict=True)
    leads = zip(METHODS[:3], gains.mean(axis=0), margins, strict=True)
    return [
        ", ".join(f"{method} {mean:.2f}" for method, mean in means),
        "gain over " + ", ".join(f"{method} {gain:+.2f} ± {x:.2f}" for method, gain, x in leads),
    ]


def drops(seeds: np.ndarray, method: str) -> list[Any]:
    """How often, and how far, an item falls when one of its values improves by 0.1 to 2 units."""
    falls = []
    for seed in seeds:
        table, signs, _ = simulated(seed, 50, 6, 1.0, NOISES[seed % 4])
        options = {"directions": signs, "method": method, "n_resamples": 0}
        before = ranked(table, **options).rank
        generator = np.random.default_rng(seed)
        for i, j in zip(range(20), generator.integers(6, size=20), strict=True):
            better = table.copy()
            better[i, j] += signs[j] * generator.uniform(0.1, 2)
            falls.append(ranked(better, **options).rank[i] - before[i])
    return [f"falls in {np.mean(np.array(falls) > 0):.2%}, by {max(*falls, 0)} at most"]


def seeds_up_to(count: int) -> tuple[np.ndarray]:
    return (np.arange(max(count, 1)),)


def rows(size: Size) -> Iterator[Row]:
    row = partial(Row, data=seeds_up_to, repeats=1, warm=False)
    covers = [Target("held", lambda found, _: float(found.outputs[0]), low=0.9)]
    cases = [(width, "plain") for width in (2, 3, 6, 12)]
    cases += [(4, variant) for variant in VARIANTS]
    for method, (width, variant) in product(METHODS, cases):
        is_slow = method in ("eigenmaps", "consensus")
        work = partial(coverage, method=method, width=width, variant=variant)
        tables = size(3 if is_slow else 20)
        yield row(f"coverage {method} {width} {variant}", work, n=tables, targets=covers)
    for curved, level in product((False, True), (0.1, 0.5, 1.5)):
        work = partial(errors, size=level, curved=curved)
        yield row(f"error {'curved' if curved else 'straight'} noise {level}", work, n=size(200))
    for method in METHODS:
        yield row(f"improving {method}", partial(drops, method=method), n=size(100))
