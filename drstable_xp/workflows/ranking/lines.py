"""The ways to place items on one line, under any weights of the indicators."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.embeddings.graph.spectral import laplacian_eigenmaps
from drstable_xp.embeddings.mds.classical import classical_mds
from drstable_xp.embeddings.pca.pca import pca
from drstable_xp.errors import Argument, Message, Setting
from drstable_xp.execution.settings import Execution
from drstable_xp.runtime.arrays import Array, Device, ordered_sum, to_host
from drstable_xp.spaces.metrics import Metric, MetricLike
from drstable_xp.workflows.ranking.dominance import monotone
from drstable_xp.workflows.ranking.indicators import centred
from drstable_xp.workflows.ranking.places import turned, wins

METHODS = ("mean", "pca", "mds", "eigenmaps", "consensus")
COMBINED = ("mean", "pca", "eigenmaps")
EMBED_NAMES = {"classical_mds": "mds", "pcoa": "mds", "laplacian_eigenmaps": "eigenmaps"}
WIDEST_SCATTER = 200  # beyond this, a whole decomposition for each resample is the slower way
CANCELLED = 2.0**-48  # sums that differ by this share of their terms differ only by rounding
ONE_SIDED = 0.2  # the least sum of an axis, over that of its sizes, that says which end is better
TIED = 1e-9  # eigenvalues that differ by this share are equal
GRID_BITS = 36  # of a value, which the order of the rows cannot change through rounding


@dataclass(frozen=True)
class Line:
    """A method with its settings."""

    method: str
    metric: MetricLike
    p: float
    n_neighbors: int | None

    @classmethod
    def of(
        cls, method: Any, metric: MetricLike, p: float, n_neighbors: Any, has_directions: bool
    ) -> Line:
        if method is None:
            method = "mean" if has_directions else "pca"
        validation.one_of(method, "method", (*METHODS, *EMBED_NAMES))
        line = cls(EMBED_NAMES.get(method, method), metric, p, n_neighbors)
        name = Metric.parse(metric, p).name
        if name == "precomputed":
            raise ValueError("a ranking needs the indicators themselves, not distances")
        if line.method in ("mean", "pca") and name != "euclidean":
            remedy = Setting("method", "mds")
            raise ValueError(Message(f"{line.method} takes no other metric; use ", remedy))
        if n_neighbors is not None:
            validation.whole_number(n_neighbors, "n_neighbors", 1)
            if line.method not in ("eigenmaps", "consensus"):
                raise ValueError(
                    Message(Argument("n_neighbors"), " is for ", Setting("method", "eigenmaps"))
                )
        return line

    @property
    def is_linear(self) -> bool:
        """Classical MDS of Euclidean distances is PCA."""
        is_euclidean = Metric.parse(self.metric, self.p).name == "euclidean"
        return is_euclidean and self.method in ("mean", "pca", "mds")

    @property
    def power(self) -> float | None:
        """A column times w to this power counts as w copies of it. Few metrics have one."""
        metric = Metric.parse(self.metric, self.p)
        powers = {"euclidean": 0.5, "sqeuclidean": 0.5, "manhattan": 1.0, "minkowski": 1 / metric.p}
        return powers.get(metric.name)


class Fitter:
    """Scores of one table's items. `weights` has a number for each column, and 0 leaves it out.

    With `signs`, a score never falls along a step that is for the better in every column.
    Without them, it may run in either direction.
    """

    def __init__(self, values: Array, signs: np.ndarray | None, line: Line) -> None:
        self.values = values
        self.signs = signs
        self.line = line
        xp = Device.of(values).xp
        self.peaks = to_host(xp.maximum(xp.max(values, axis=0), -xp.min(values, axis=0)))

    def scores(self, method: str, weights: np.ndarray, execution: Execution) -> Array:
        if not weights.any():
            return Device.of(self.values).full(self.values.shape[0], 0.0)
        if method == "consensus":
            return consensus([self.scores(x, weights, execution) for x in COMBINED], self.signs)
        if method in ("mean", "pca") or (method == "mds" and self.line.is_linear):
            score = self._sums(self.coefficients(method, weights, execution))
            return score if method == "mean" else score - Device.of(score).xp.mean(score)
        score = self._from_distances(method, weights, execution)
        if self.signs is None:
            return score
        used = np.flatnonzero(weights)
        mean = self.scores("mean", weights, execution)
        return monotone(turned(score, mean), self._columns(used, self.signs[used]), mean, execution)

    def coefficients(self, method: str, weights: np.ndarray, execution: Execution) -> np.ndarray:
        """Those of the weighted mean, or else of the first principal component.

        A component that sets the indicators evenly against each other gives way to the mean.
        """
        if method == "mean":
            signs = np.sign(self._axis(weights, execution)) if self.signs is None else self.signs
            return signs * weights / weights.sum()
        axis = self._axis(weights, execution)
        if self.signs is None:
            return axis
        axis = axis * self.signs
        lead = axis.sum()  # has the sign of its covariance with the mean
        if abs(lead) <= ONE_SIDED * np.abs(axis).sum():
            return self.coefficients("mean", weights, execution)
        return np.maximum(axis * np.sign(lead), 0) * self.signs

    def _axis(self, weights: np.ndarray, execution: Execution) -> np.ndarray:
        used = np.flatnonzero(weights)
        roots = np.sqrt(weights[used])
        if weights.size <= WIDEST_SCATTER:
            scatter = self._scatter[np.ix_(used, used)] * np.outer(roots, roots)
            variances, axes = np.linalg.eigh(scatter)
            first = axes[:, -1]
            tied = axes[:, variances >= variances[-1] * (1 - TIED)]
            if self.signs is not None and tied.shape[1] > 1:  # take the one nearest to the mean
                first = tied @ (tied.T @ (roots * self.signs[used]))
        else:
            found = pca(self._columns(used, roots), n_components=1, execution=execution)
            first = to_host(found.components)[0]
        axis = np.zeros(weights.size)
        axis[used] = roots * first
        return axis

    @cached_property
    def _scatter(self) -> np.ndarray:
        """Up to a factor."""
        values, units = centred(self.values)
        values *= units / Device.of(units).xp.max(units)
        return to_host(values.T @ values)

    def _sums(self, coefficients: np.ndarray) -> Array:
        """Every row is added in one order, so that rounding cannot reverse two items."""
        device = Device.of(self.values)
        xp = device.xp
        sums = ordered_sum(self.values * device.asarray(coefficients))
        rounding = CANCELLED * float(np.abs(coefficients) @ self.peaks)
        return sums if xp.max(sums) - xp.min(sums) > rounding else xp.zeros_like(sums)

    def _columns(self, columns: np.ndarray, factors: np.ndarray) -> Array:
        device = Device.of(self.values)
        chosen = device.xp.take(self.values, device.asarray(columns), axis=1)
        chosen *= device.asarray(factors.astype(np.float64))
        return chosen

    def _from_distances(self, method: str, weights: np.ndarray, execution: Execution) -> Array:
        """Equal rows get equal scores, which no graph or solver promises."""
        line = self.line
        used = np.flatnonzero(weights)
        if line.power is None:  # the weights are then counts
            used = np.repeat(used, weights[used].astype(int))
        values = self._columns(used, weights[used] ** (line.power or 0))
        device = Device.of(values)
        xp = device.xp
        given: dict[str, Any] = {"metric": line.metric, "p": line.p, "execution": execution}
        if method == "mds":
            _, first, kind = np.unique(
                to_host(values), axis=0, return_index=True, return_inverse=True
            )
            points = classical_mds(values, n_components=1, **given).embedding
            return xp.take(points[:, 0], device.asarray(first[kind.ravel()]))
        # Copies would fill each other's neighbourhoods, and cut the graph apart. The distinct rows
        # come sorted, so the table's order breaks no tie among neighbours.
        distinct, kind = np.unique(_on_grid(to_host(values)), axis=0, return_inverse=True)
        k = line.n_neighbors and min(line.n_neighbors, len(distinct) - 1)
        points = _eigenmap(device.asarray(distinct), n_neighbors=k, **given)
        return xp.take(points, device.asarray(kind.ravel()))


def _on_grid(values: np.ndarray) -> np.ndarray:
    exponents = np.frexp(np.abs(values).max(axis=0))[1] - GRID_BITS
    return np.ldexp(np.rint(np.ldexp(values, -exponents)), exponents)


def _eigenmap(rows: Array, **settings: Any) -> Array:
    """Its warnings get other advice, since their own names settings that a ranking lacks."""
    findings: list[Message] = []

    def held_back(warning: str) -> bool:
        findings.append(Message.of(warning).without_advice())
        return False

    with validation.screening(held_back):
        found = laplacian_eigenmaps(rows, n_components=1, **settings)
    more = Message("give ", Setting("method", "eigenmaps"), " more ", Argument("n_neighbors"))
    for finding in findings:
        advice = Message("; take logarithms of skewed indicators, or ", more)
        validation.warn(Message("in eigenmaps, ", finding, advice))
    return found.embedding[:, 0]


def consensus(scores: list[Array], signs: np.ndarray | None) -> Array:
    """Borda's count, which orders the items as their average rank does."""
    if signs is None:
        scores = [turned(score, scores[0]) for score in scores]
    return sum(map(wins, scores)) / len(scores)
