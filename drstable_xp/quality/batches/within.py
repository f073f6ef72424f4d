"""Scores for which each row is ranked among the samples of its own batch alone."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from drstable_xp.core.alignment import ids_of, refuse_two_orders
from drstable_xp.errors import Argument, Message
from drstable_xp.execution.running import progress_bar
from drstable_xp.execution.settings import Execution, Resources, reduced
from drstable_xp.quality.batches.mixing import mixing
from drstable_xp.quality.labels import Labels
from drstable_xp.quality.neighbourhood.row_scores import RowScores, Scoring
from drstable_xp.quality.pairing import Arguments
from drstable_xp.runtime.arrays import Array, namespace, to_host
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.kinds.scipy_features import SciPyFeatures
from drstable_xp.spaces.subset import copied_bytes, subset, view


def batches_of(within: Any, labels: Any, arguments: Arguments, n: int) -> Labels | None:
    if not ids_of(arguments["original"][0], "").are_names:  # so that both go by position
        refuse_two_orders([ids_of(labels, "labels"), ids_of(within, "within")])
    return Labels.if_given(within, arguments, n, "within")


def within_batches(
    scoring: Scoring, batches: Labels, weights: np.ndarray, execution: Execution
) -> list[RowScores]:
    """With the mixing beside them, since doing nothing keeps each batch's neighbours too.

    `weights` says how many rows each query row stands for.
    """
    _refuse_small_batches(scoring, batches)
    device = scoring.original.device
    of_rows = batches.codes[scoring.rows]
    present = np.unique(of_rows)
    shares = np.bincount(of_rows, weights)[present]
    parts = []
    with progress_bar(execution, "evaluate", present.size, "batches") as bar:
        for batch in present:
            try:
                parts.append(_of_batch(scoring, batches.codes == batch, execution))
            except ValueError as error:
                where = f"in batch {batches.names[batch]!r}: "
                raise type(error)(Message(where, Message.of(error))) from None
            bar.update()

    places = device.asarray(np.argsort(np.argsort(of_rows, stable=True)))
    at_each_k = device.full(len(scoring.k), 1.0)
    results = []
    for embedding, own in zip(scoring.embeddings, zip(*parts, strict=True), strict=True):
        scores = _joined(own, shares, places)
        found = mixing(embedding, device.asarray(scoring.rows), batches.codes, execution)
        scores.each["mixing"] = found.values[:, None] * at_each_k
        for name, each in ("mixing", found.values), ("chance_mixing", found.by_chance):
            scores.means[name] = np.full(len(scoring.k), np.average(to_host(each), weights=weights))
        results.append(scores)
    return results


def _refuse_small_batches(scoring: Scoring, batches: Labels) -> None:
    top = max(scoring.k)
    fewest = 2 * top + 1 if scoring.convention == "drstable" else top + 2
    sizes = np.bincount(batches.codes)
    if sizes.min() >= fewest:
        return
    smallest = batches.names[sizes.argmin()]
    raise ValueError(
        Message(
            Argument("k"),
            f" of {top} needs {fewest} samples in every batch, but {smallest!r} has {sizes.min()}; "
            "lower it, or leave out or merge the small batches "
            f"({np.count_nonzero(sizes < fewest):,} of {sizes.size:,})",
        )
    )


def _of_batch(scoring: Scoring, is_member: np.ndarray, execution: Execution) -> list[RowScores]:
    """A copy of the batch is searched quickly. With no room for one, it is read in place."""
    device = scoring.original.device
    members = np.flatnonzero(is_member)
    spaces = [scoring.original, *scoring.embeddings]
    if members.size < is_member.size:
        held = sum(copied_bytes(space, members.size) for space in spaces)
        has_room = 4 * held <= Resources.of(execution, device).memory
        spaces = [_part(space, device.asarray(members), has_room) for space in spaces]
        execution = reduced(execution, held if has_room else 0)
    own = replace(
        scoring,
        original=spaces[0],
        embeddings=tuple(spaces[1:]),
        rows=np.searchsorted(members, scoring.rows[is_member[scoring.rows]]),
        codes=None if scoring.codes is None else scoring.codes[members],
    )
    return own.run(execution)


def _part(space: Space, members: Array, has_room: bool) -> Space:
    if isinstance(space, SciPyFeatures):  # whose variances must not hold the batches' shifts
        return replace(space, data=space.data[members])
    return subset(space, members) if has_room else view(space, members)


def _joined(parts: tuple[RowScores, ...], shares: np.ndarray, places: Array) -> RowScores:
    """`places` is where each query row stands among those of all the parts."""
    xp = namespace(places)
    largest = parts[shares.argmax()]
    if len(parts) == 1:
        return largest
    each = {
        name: xp.take(xp.concat([part.each[name] for part in parts]), places, axis=0)
        for name in largest.each
    }
    means = {
        name: np.average([part.means[name] for part in parts], axis=0, weights=shares)
        for name in largest.means
    }
    return replace(largest, each=each, means=means)
