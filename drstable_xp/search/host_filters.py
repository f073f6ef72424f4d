"""Filters for dense NumPy rows under metrics that are not Euclidean."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from drstable_xp.backend import Array, dense_rows, spans
from drstable_xp.search.filters import Filter, Query, RoundedFilter, share_in_doubt
from drstable_xp.search.schedule import Tile
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.dense_tiles import as_integers, has_few_levels
from drstable_xp.spaces.features import Features
from drstable_xp.spaces.scipy_features import SciPyFeatures

SCIPY_NAMES = {"manhattan": "cityblock", "canberra": "canberra", "braycurtis": "braycurtis"}
UNIT = 2.0**-53


class _Approximate(RoundedFilter):
    """Keys within a third of the margin of the reference distance, or of its square."""

    power = 1

    def keys_at(self, query: Query, samples: Array, entries: int) -> Array:
        return super().keys_at(query, samples, entries) ** self.power

    def settled(self, query: Query, samples: Array, keys: Array, doubtful: Array) -> Array:
        values = np.maximum(keys, 0.0) ** (1 / self.power)
        own = np.broadcast_to(query.rows[:, None], samples.shape)[doubtful]
        values[doubtful] = self.space.pairs(own, samples[doubtful], max(keys.size, self.room))
        return values


class CdistFilter(_Approximate):
    """SciPy's `cdist`. It may add in any order, but no term is negative, so errors are relative."""

    space: Features

    def __init__(self, space: Features) -> None:
        super().__init__(space)
        self.p = space.metric.p if space.metric.name == "minkowski" else None
        self.factor = 1.01 * (4 * space.width + 16 + (2048 + 16 * self.p if self.p else 0)) * UNIT
        self.underflow = (space.width + 2) * 2.0**-1016

    def query(self, rows: Array) -> Query:
        return Query(rows, self.space.points(rows))

    def keys(self, query: Query, tile: Tile) -> Array:
        from scipy.spatial.distance import cdist

        space, points = self.space, self.space.points(tile.index)
        if self.p:
            return cdist(query.lifted, points, "minkowski", p=self.p) ** self.p
        keys = np.empty((query.rows.size, points.shape[0]))
        for part in spans(points.shape[0], max(2**15 // space.width, 16)):  # to stay in the cache
            keys[:, part] = cdist(query.lifted, points[part], SCIPY_NAMES[space.metric.name])
        if space.metric.name == "braycurtis" and not keys.max() < math.inf:  # a sum of zero
            i, j = np.nonzero(~np.isfinite(keys))
            keys[i, j] = space.pairs(query.rows[i], tile.samples[j], max(keys.size, self.room))
        return keys

    def margin(self, query: Query, keys: Array) -> Array:
        return 3 * (self.factor * keys + self.underflow)


class FormFilter(_Approximate):
    """Squares of SciPy's seuclidean or mahalanobis, (x − y)ᵀA(x − y), by a matrix product.

    Features are weighted to give A a unit diagonal, so that their units do not widen the bound.
    """

    power = 2

    def __init__(self, space: Space, weights: Array, form: Array | None) -> None:
        """No `form` stands for the identity."""
        super().__init__(space)
        self.weights, self.form = weights, None if form is None else (form + form.T) / 2
        self.centre = np.median(dense_rows(space.data, _spread(space, 127)), axis=0)
        size, terms = 1.0, space.width
        if form is not None:
            size, terms = max(np.abs(form).sum(axis=x).max() for x in (0, 1)), 2 * space.width
        self.factor = 1.01 * (5 * terms + 64) * UNIT * size
        blocks = spans(space.n, self.place.chunk // space.width)
        self.largest_norm = max(self._centred(rows)[1].max() for rows in blocks)

    @classmethod
    def of(cls, space: SciPyFeatures) -> FormFilter | None:
        """None for data near the limits of float64, or on which SciPy might give NaN."""
        form = space.parameters.get("VI")
        with np.errstate(all="ignore"):
            weights = np.sqrt(1 / space.parameters["V"] if form is None else form.diagonal())
        if not np.all((weights > 1e-100) & (weights < 1e100)):
            return None
        found = cls(space, weights, None if form is None else form / weights / weights[:, None])
        is_definite = found.form is None or np.linalg.eigvalsh(found.form)[0] > 4 * found.factor
        return found if is_definite else None

    def _centred(self, rows: slice | Array) -> tuple[Array, Array]:
        points = (dense_rows(self.space.data, rows) - self.centre) * self.weights
        return points, np.vecdot(points, points)[:, None]

    def query(self, rows: Array) -> Query:
        points, norms = self._centred(rows)
        images = points if self.form is None else points @ self.form
        own = np.vecdot(points, images)[:, None]
        return Query(rows, np.hstack([-2 * images, np.ones_like(own), own]), norms)

    def keys(self, query: Query, tile: Tile) -> Array:
        points, own = self._centred(tile.index)
        if self.form is not None:
            own = np.vecdot(points, points @ self.form)[:, None]
        return query.lifted @ np.hstack([points, own, np.ones_like(own)]).T

    def margin(self, query: Query, keys: Array) -> Array:
        return 3 * (self.factor * (query.norms + self.largest_norm) + 1e-100)


def _spread(space: Space, most: int) -> Array:
    count = max(2, min(most, space.place.chunk // space.width))
    return np.arange(0, space.n, math.ceil(space.n / count))


def leaves_much_in_doubt(filter: Filter, keys: Callable[[Query, Tile], Array]) -> bool:
    """Judged on a few hundred samples: would reference distances for all be the quicker way?"""
    return share_in_doubt(filter, filter.place.arange(0, filter.space.n), keys, filter.margin) > 0.1


def host_filter(space: Space) -> Filter | None:
    """The filter for a space, unless its reference distances are as quick."""
    found: Filter | None = None
    if isinstance(space, SciPyFeatures) and space.parameters:
        found = FormFilter.of(space)
    elif isinstance(space, Features) and space.place.is_numpy and _gains_by_cdist(space):
        found = CdistFilter(space)
    return None if found is None or leaves_much_in_doubt(found, found.keys) else found


def _gains_by_cdist(space: Features) -> bool:
    name, p = space.metric.name, space.metric.p
    has_roots = name == "minkowski" and p > 1 and (p * 16) % 1 > 0  # more than `pow` costs
    if space.is_sparse or not (has_roots or (name in SCIPY_NAMES and space.ruler is None)):
        return False
    points = space.points(_spread(space, 64))
    is_whole = name in ("manhattan", "braycurtis") and as_integers((points,), space.width)
    return not (is_whole or has_few_levels(points))
