"""Apply every rule to a map."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.typing import ArrayLike
from drstable_xp.diagnosis import conclusions, flattening, layout, misplaced, mixing, regions
from drstable_xp.diagnosis.groups import Groups, islands, labelled
from drstable_xp.diagnosis.neighbourhoods import (
    Neighbourhoods,
    distances,
    forgiving_ties,
    lengths,
    neighbourhoods,
)
from drstable_xp.diagnosis.results import Diagnosis, Finding
from drstable_xp.execution.settings import Execution, as_execution
from drstable_xp.quality import formulas
from drstable_xp.quality.labels import Labels
from drstable_xp.quality.pairing import matched_index, matched_spaces, metric_names, pair
from drstable_xp.runtime.arrays import Device
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.search.ties import checked_rule
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.metrics import MetricLike

NEIGHBOURS = 15
KINDS = ("merged", "separated", "torn", "misplaced", "distances", "folded", "flattened")


@on_input_device
def diagnose(
    original: ArrayLike,
    embedding: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    k: int | None = None,
    metric: MetricLike = "euclidean",
    embedding_metric: MetricLike | None = None,
    p: float = 2.0,
    ties: str = "fair",
    execution: Execution | None = None,
) -> Diagnosis:
    """Say in plain sentences where a map misleads.

    It names folds, seams and flattening, and groups that are merged, separated or torn. It flags
    misplaced points, and says whether the groups' distances, sizes and densities can be read off.

    Parameters
    ----------
    original : array-like of shape (N, features)
        The data, or its square or condensed distances with metric="precomputed".
    embedding : array-like of shape (N, components)
        Coordinates of the same samples. Two data frames are matched by index.
    labels : array-like of shape (N,), optional
        A group for each sample. By default the groups are the map's islands, which are
        searched for faults either way.
    k : int, optional
        The number of neighbours: 15, or N/4 if that is less. The rules are calibrated at 15.
    metric : str or callable, default "euclidean"
        The distance in the data: a name such as "cosine" or "manhattan", "precomputed", or a
        function of two rows.
    embedding_metric : str or callable, optional
        The same for the embedding. By default "euclidean", but `metric` for one that is as wide
        as the data and wider than three, such as a quantised copy.
    p : float, default 2.0
        The order of the "minkowski" metric.
    ties : {"fair", "first"}, default "fair"
        How equal distances are ordered: so that no row order is favoured, or by the lower row
        index, as in R and ZADU.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Returns
    -------
    Diagnosis
        The findings, worst first; a flag for each row; and the group × group tables.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> labels = np.repeat(["a", "b", "c"], 50)
    >>> X = np.random.default_rng(0).normal(size=(150, 3)) + 20 * np.eye(3).repeat(50, 0)
    >>> found = dx.diagnose(X, X[:, :1], labels=labels)  # "b" and "c" fall on each other
    >>> print(found.findings[0].text.split(":")[0])
    "c" and "b" are merged
    """
    arguments = pair(original, embedding, metric, embedding_metric, p)
    original_space, embedding_space = matched_spaces(arguments)
    execution = as_execution(execution)
    k = validation.whole_number(
        usual_size(original_space.n) if k is None else k,
        "k",
        1,
        original_space.n - 2,
        f" for {original_space.n} samples",
    )
    groups = None if labels is None else labelled(Labels.of(labels, arguments, original_space.n))
    (near,) = neighbourhoods(
        original_space, {"embedding": embedding_space}, k, checked_rule(ties), execution
    )
    found = diagnosis(original_space, embedding_space, near, groups, execution)
    return replace(found, _index=matched_index(arguments, original_space.n))


def usual_size(n: int) -> int:
    return min(NEIGHBOURS, max(n // 4, 1))


def diagnosis(
    original: Space,
    embedding: Space,
    exact: Neighbourhoods,
    groups: Groups | None,
    execution: Execution,
) -> Diagnosis:
    device = original.device
    k = exact.k
    near = forgiving_ties(exact, original)
    groups = groups or islands(embedding, near)
    tables = mixing.Mixing.of(near, groups)
    flagged = misplaced.flags(near)
    readings = layout.readings(original, embedding, near, groups, execution)
    rows = np.arange(near.n)
    in_data = lengths(original, rows, near.true[:, -1])
    on_map = distances(embedding, rows, near.embedded[:, -1])
    order = np.lexsort((near.true_ranks.sum(axis=1), on_map))  # the same in any order of the rows
    spots = list(misplaced.on_spots(near, on_map))
    noise = list(misplaced.by_chance(near))
    of_groups, others = regions.findings(embedding, near, groups, tables, order)
    flat = flattening.flattened(original, near, in_data, noise + spots + of_groups + others)
    others += [regions.attributed(x, groups) for x in flat]
    of_regions = of_groups + others
    findings = [
        *noise,
        *spots,
        *of_regions,
        *misplaced.misplaced(near, groups, flagged),
        *layout.distances(readings),
    ]
    findings = _worst_first(findings, of_groups, others, near.n)
    score = formulas.rank_score(near.n, (k,)).on(device)
    trustworthiness, continuity = (
        score.each(device.asarray((ranks - k).clip(0).sum(axis=1, dtype=np.int64)))
        for ranks in (exact.embedded_ranks, exact.true_ranks)
    )
    if any(x.rows.size == near.n for x in noise + spots):
        concluded: tuple[str, ...] = ()
    else:
        concluded = (
            *conclusions.copies(near, in_data),
            *conclusions.sound(near, groups, tables, of_regions, flagged),
            *conclusions.joined(original, near, groups),
            *conclusions.placed(near, flagged, spots + of_regions),
            *layout.conclusions(readings),
        )
    return Diagnosis(
        findings=tuple(_on(device, x) for x in findings),
        conclusions=concluded,
        misplaced=device.asarray(flagged),
        trustworthiness=trustworthiness,
        continuity=continuity,
        labels=groups.names,
        group=device.asarray(groups.codes),
        neighbours_in_data=mixing.shares(tables.in_data, device),
        neighbours_in_picture=mixing.shares(tables.in_picture, device),
        readings=readings,
        k=k,
        **metric_names(original, embedding),
    )


def _worst_first(
    findings: list[Finding], of_groups: list[Finding], others: list[Finding], n: int
) -> list[Finding]:
    """By the rows that each concerns, less a torn group's main piece and a fold's named merges."""
    is_merged = np.zeros(n, bool)
    for finding in of_groups:
        is_merged[finding.rows] |= finding.kind == "merged"

    def weight(x: Finding) -> int:
        if x.kind == "torn":
            return x.rows.size - (x.sides[0].size if x.links is None else 0)
        return x.rows.size - (int(is_merged[x.rows].sum()) if x in others else 0)

    return sorted(findings, key=weight, reverse=True)


def _on(device: Device, finding: Finding) -> Finding:
    return replace(
        finding,
        rows=device.asarray(finding.rows),
        sides=tuple(map(device.asarray, finding.sides)),
        links=None if finding.links is None else device.asarray(finding.links),
    )
