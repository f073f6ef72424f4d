"""The exact neighbour search under an `Execution`."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from drstable_xp.backend import Array, Place, to_host
from drstable_xp.execution.jobs import Tally
from drstable_xp.execution.planning import Plan, plan_search
from drstable_xp.execution.running import run
from drstable_xp.execution.settings import Execution, Resources
from drstable_xp.search.searcher import Searcher
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.features import Features

# In so few dimensions, rows that lie together need only look at the samples around them.
WIDEST_FOR_PATCHES = 4
PATCH = 512


@dataclass(frozen=True)
class Nearby(Tally):
    """Each row's k nearest samples in order, and their reported distances."""

    samples: Array
    distances: Array


def neighbours(
    space: Space, rows: Array, k: int, execution: Execution, groups: Array = None
) -> Nearby:
    place = space.place
    narrow = type(space) is Features and space.is_euclidean and space.width <= WIDEST_FOR_PATCHES
    if not narrow or groups is not None or place.is_gpu or rows.shape[0] < 8 * max(PATCH, 4 * k):
        return run(NeighbourJob(space, rows, k, groups), execution, "neighbours")
    from scipy.spatial import KDTree

    assert isinstance(space, Features)
    order = KDTree(to_host(space.points(rows)), leafsize=PATCH // 4).indices.astype(np.int64)
    job = NeighbourJob(space, place.xp.take(rows, place.asarray(order)), k, in_patches=True)
    found, back = run(job, execution, "neighbours"), place.asarray(np.argsort(order))
    return Nearby(*(place.xp.take(x, back, axis=0) for x in (found.samples, found.distances)))


def _search_patch(space: Features, points: Array, rows: Array, k: int, columns: int) -> Array:
    """The rows' own k nearest bound how far outside their box any neighbour can be."""
    xp = space.place.xp

    def among(samples: Array) -> Array:
        """The samples are in rising order, so ties fall as they would in the whole space."""
        part = Features(xp.take(points, samples, axis=0), space.metric)
        nearest = Searcher(part, False, columns).search(xp.searchsorted(samples, rows), k).nearest
        return xp.reshape(xp.take(samples, xp.reshape(nearest, (-1,))), nearest.shape)

    own = xp.take(points, rows, axis=0)
    gaps = xp.take(points, among(xp.sort(rows))[:, -1], axis=0) - own
    reach = xp.linalg.vector_norm(gaps, axis=1, keepdims=True) * 1.001 + 1e-150
    low, high = xp.min(own - reach, axis=0), xp.max(own + reach, axis=0)
    inside = [(points[:, c] >= low[c]) & (points[:, c] <= high[c]) for c in range(space.width)]
    return among(xp.nonzero(functools.reduce(operator.and_, inside))[0])


@dataclass(frozen=True)
class NeighbourJob:
    """Finds the k nearest to each of `rows`.

    With `groups`, a number for each sample, only the samples of other groups count.
    `in_patches` says that consecutive rows lie close together in a space of few dimensions.
    """

    space: Space
    rows: Array
    k: int
    groups: Array = None
    in_patches: bool = False

    @property
    def place(self) -> Place:
        return self.space.place

    @property
    def n_rows(self) -> int:
        return self.rows.shape[0]

    def bind(self, resources: Resources) -> tuple[Plan, Callable[[slice], Nearby]]:
        space, groups = self.space, self.groups
        if groups is not None:
            resources = replace(resources, accelerator="off")
        reserved = 8 * space.n * space.width * self.in_patches
        plan, (searcher,) = plan_search(
            [space], [self.k], self.n_rows, resources, reserved=reserved, per_thread=2 * reserved
        )
        columns, points = plan.columns[0], None
        if self.in_patches and plan.accelerator == "off" and isinstance(space, Features):
            # A patch is as many entries as the planned block, in more rows and fewer columns.
            points, rows = space.points(slice(0, space.n)), min(PATCH, plan.entries // (4 * self.k))
            plan, columns = (
                replace(plan, rows=max(rows, plan.rows)),
                plan.entries // max(rows, plan.rows),
            )

        def work(block: slice) -> Nearby:
            rows, distances = self.rows[block], None
            if groups is not None:
                samples = searcher.nearest_outside(rows, self.k, groups)
            elif points is not None and rows.shape[0] > self.k and isinstance(space, Features):
                samples = _search_patch(space, points, rows, self.k, columns)
            else:
                found = searcher.search(rows, self.k)
                samples, distances = found.nearest, found.distances
            if distances is None:
                distances = searcher.filter.space.listed(rows, samples, plan.rows * columns)
            return Nearby(samples, space.reported(distances))

        return plan, work
