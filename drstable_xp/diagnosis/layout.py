"""Distances: whether the groups' distances, sizes and densities can be read off the picture."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from drstable_xp.backend import Array, spans, to_host
from drstable_xp.diagnosis.groups import Groups
from drstable_xp.diagnosis.neighbourhoods import Neighbourhoods
from drstable_xp.diagnosis.results import Finding, Reading
from drstable_xp.quality.correlation import unit_ranks
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.features import Features

MOST_GROUPS = 100  # the largest stand for the rest
SAMPLED_ROWS = 1000
TO_SCALE = 1.15
IN_ORDER, FEWEST_IN_ORDER = 0.8, 5
SUBJECTS = {
    "distances": "distances between groups",
    "sizes": "sizes of groups",
    "densities": "densities of groups",
}


def readings(
    original: Space, picture: Space, near: Neighbourhoods, groups: Groups
) -> dict[str, Reading]:
    """Only those that there are enough groups for."""
    chosen = [g for g in np.argsort(-groups.sizes, stable=True)[:MOST_GROUPS] if groups.judged[g]]
    if len(chosen) < 2:
        return {}
    members, sides = [groups.members[g] for g in chosen], []
    have_means = all(
        _is_flat(x) and len(chosen) * x.width <= 4 * x.place.chunk for x in (original, picture)
    )
    for space, lists in (original, near.true), (picture, near.shown):
        between, sizes = (_by_means if have_means else _by_pairs)(space, members)
        spacings = [_spacing(space, rows, lists) for rows in members]
        sides.append((between[np.triu_indices(len(chosen), 1)], sizes, np.array(spacings)))
    pairs = zip(SUBJECTS, *sides, strict=True)
    return {name: _reading(true, shown) for name, true, shown in pairs if true.size > 1}


def distances(found: dict[str, Reading]) -> Iterator[Finding]:
    if all(x.readable == "to scale" for x in found.values()):
        return
    sentences = [
        f"The {SUBJECTS[name]} "
        + ("cannot be read off the picture" if x.readable == "no" else "are not to scale")
        + f" ({_figures(x)})."
        for name, x in found.items()
        if x.readable != "to scale"
    ]
    yield Finding(
        kind="distances",
        groups=(),
        text=" ".join(sentences),
        figures={
            f"{name}_{figure}": getattr(x, figure)
            for name, x in found.items()
            for figure in ("spearman", "factor")
        },
        rows=np.zeros(0, np.int64),
    )


def conclusions(found: dict[str, Reading]) -> Iterator[str]:
    for name, x in found.items():
        if x.readable == "to scale":
            yield f"The {SUBJECTS[name]} are drawn to scale, within about {x.factor - 1:.0%}."
        elif x.readable == "in order":
            yield f"The {SUBJECTS[name]} are about in the right order (Spearman {x.spearman:.2f})."


def _figures(x: Reading) -> str:
    size = f"of about {x.factor:.1f}" if x.factor < 100 else "of over 100"
    is_jumbled = x.readable == "no" and x.spearman < IN_ORDER
    return f"off by a factor {size}" + f"; Spearman {x.spearman:z.2f}" * is_jumbled


def _reading(true: np.ndarray, shown: np.ndarray) -> Reading:
    logs = [np.log(np.maximum(x / (x.max() or 1.0), 1e-6)) for x in (true, shown)]
    factor = float(np.exp(np.std(logs[1] - logs[0], ddof=1)))
    spearman = float(unit_ranks(true) @ unit_ranks(shown))
    in_order = spearman >= IN_ORDER and true.size >= FEWEST_IN_ORDER
    readable = "to scale" if factor <= TO_SCALE else "in order" if in_order else "no"
    return Reading(readable=readable, spearman=spearman, factor=factor)


def _is_flat(space: Space) -> bool:
    return isinstance(space, Features) and space.is_euclidean


def _lengths(space: Space, own_units: Array) -> np.ndarray:
    """On the host, in proportion to a length: not squared, as cosine distances are."""
    if isinstance(space, Features) and space.is_euclidean:
        return to_host(own_units) ** (1 if space.rooted else 0.5)
    return to_host(space.reported(own_units))


def _spacing(space: Space, rows: np.ndarray, lists: np.ndarray) -> float:
    """The median distance to the last neighbour."""
    place, last = space.place, lists[rows, min(lists.shape[1], rows.size - 1) - 1]
    own_units = space.pairs(place.asarray(rows), place.asarray(last.astype(np.int64)), place.chunk)
    return float(np.median(_lengths(space, own_units)))


def _by_means(space: Space, members: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The distances between the groups' means, and their root mean square radii."""
    from scipy.spatial.distance import pdist, squareform

    assert isinstance(space, Features)
    place, means, radii = space.place, [], []
    origin = space.points(slice(0, 1))
    for rows in members:
        first, total, squares = space.points(place.asarray(rows[:1])), 0.0, 0.0
        for part in spans(rows.size, place.chunk // space.width):
            offsets = space.points(place.asarray(rows[part])) - first
            total = total + to_host(place.xp.sum(offsets, axis=0)) / rows.size
            squares += float(place.xp.sum(offsets * offsets)) / rows.size
        means.append(to_host(first - origin)[0] + total)
        radii.append(max(squares - np.square(total).sum(), 0) ** 0.5)
    return squareform(pdist(means)), np.array(radii)


def _by_pairs(space: Space, members: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The same for any metric, from the mean squared distances among a sample of each group."""
    place, rng = space.place, np.random.default_rng(0)
    samples = [rng.permutation(rows)[: min(SAMPLED_ROWS // len(members), 100)] for rows in members]
    sizes, everyone = np.array([x.size for x in samples]), place.asarray(np.concatenate(samples))
    norms = []  # the root of the sum of squares, which hypot takes without overflow
    for rows in samples:
        tile = _lengths(space, space.tile(place.asarray(rows), everyone))
        norms.append(np.hypot.reduceat(np.hypot.reduce(tile, axis=0), np.cumsum(sizes) - sizes))
    squares = (norms / (np.max(norms) or 1.0)) ** 2 / (np.outer(sizes, sizes) - np.diag(sizes))
    own = np.diag(squares) / 2
    return np.sqrt(np.maximum(squares - own - own[:, None], 0)), np.sqrt(own)
