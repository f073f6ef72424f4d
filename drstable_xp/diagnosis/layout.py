"""Distances: whether the groups' distances, sizes and densities can be read off the map."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from drstable_xp.diagnosis.groups import Groups
from drstable_xp.diagnosis.neighbourhoods import Neighbourhoods, lengths
from drstable_xp.diagnosis.results import Finding, Reading
from drstable_xp.execution.settings import Execution
from drstable_xp.quality.distances.correlation import unit_ranks
from drstable_xp.quality.groups.centres import centres, has_means
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.subset import subset

MOST_GROUPS = 100  # the largest stand for the rest
SAMPLED_ROWS = {True: 20_000, False: 2000}  # by whether the centres are means
TO_SCALE = 1.15
IN_ORDER, FEWEST_IN_ORDER = 0.8, 5
SUBJECTS = {
    "distances": "distances between groups",
    "sizes": "sizes of groups",
    "densities": "densities of groups",
}


def readings(
    original: Space, embedding: Space, near: Neighbourhoods, groups: Groups, execution: Execution
) -> dict[str, Reading]:
    """Only those that there are enough groups for."""
    chosen = groups.largest(MOST_GROUPS)
    if len(chosen) < 2:
        return {}
    members, sides = [groups.members[g] for g in chosen], []
    is_quick = has_means(original) and has_means(embedding)
    is_whole = is_quick and len(chosen) == len(groups.names)
    codes = groups.codes
    if not is_whole:
        rng = np.random.default_rng(0)
        most = SAMPLED_ROWS[is_quick] // len(chosen)
        rows = np.concatenate([rng.permutation(x)[:most] for x in members])
        codes = codes[rows]
    present, codes = np.unique(codes, return_inverse=True)
    for space, lists in (original, near.true), (embedding, near.embedded):
        taken = space if is_whole else subset(space, space.device.asarray(rows))
        found = centres(taken, codes, execution)
        between = found.squares[np.triu_indices(present.size, 1)]
        noise = 1e-12 * max(between.max(), found.spreads.max())
        spacings = np.array([_spacing(space, x, lists) for x in members])
        roots = (np.where(x > noise, x, 0) ** 0.5 for x in (between, found.spreads))
        sides.append((*roots, spacings))
    pairs = zip(SUBJECTS, *sides, strict=True)
    return {name: _reading(true, embedded) for name, true, embedded in pairs if true.size > 1}


def distances(found: dict[str, Reading]) -> Iterator[Finding]:
    if all(x.readable == "to scale" for x in found.values()):
        return
    sentences = [
        f"The {SUBJECTS[name]} "
        + ("cannot be read off the map" if x.readable == "no" else "are not to scale")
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
            yield f"The {SUBJECTS[name]} are drawn to scale, typically within {x.factor - 1:.0%}."
        elif x.readable == "in order":
            yield f"The {SUBJECTS[name]} are about in the right order (Spearman {x.spearman:.2f})."


def _figures(x: Reading) -> str:
    size = f"of about {x.factor:.1f}" if x.factor < 100 else "of over 100"
    is_jumbled = x.readable == "no" and x.spearman < IN_ORDER
    return f"off by a factor {size}" + (f"; Spearman {x.spearman:z.2f}" if is_jumbled else "")


def _reading(true: np.ndarray, embedded: np.ndarray) -> Reading:
    logs = [np.log(np.maximum(x / (x.max() or 1.0), 1e-6)) for x in (true, embedded)]
    factor = float(np.exp(np.std(logs[1] - logs[0], ddof=1)))
    factor = math.inf if true.any() and not embedded.any() else factor  # all drawn on one spot
    spearman = float(unit_ranks(true) @ unit_ranks(embedded))
    in_order = spearman >= IN_ORDER and true.size >= FEWEST_IN_ORDER
    readable = "to scale" if factor <= TO_SCALE else "in order" if in_order else "no"
    return Reading(readable=readable, spearman=spearman, factor=factor)


def _spacing(space: Space, rows: np.ndarray, lists: np.ndarray) -> float:
    """The median distance to the last neighbour."""
    last = lists[rows, min(lists.shape[1], rows.size - 1) - 1]
    return float(np.median(lengths(space, rows, last)))
