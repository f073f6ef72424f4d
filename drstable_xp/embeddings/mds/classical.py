"""Classical MDS, which is also called principal coordinates analysis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.results import keeps_names
from drstable_xp.core.typing import ArrayLike
from drstable_xp.embeddings.base import Embedding, checked
from drstable_xp.embeddings.mds.corrections import (
    KINDS,
    NO_CORRECTION,
    Correction,
    least_correction,
)
from drstable_xp.embeddings.mds.gram import Coordinates, coordinates, quick_tiles
from drstable_xp.embeddings.pca.pca import principal
from drstable_xp.embeddings.placing.new_rows import OldRows, from_distances
from drstable_xp.execution.running import with_distance_kernels
from drstable_xp.execution.settings import Execution, as_execution
from drstable_xp.runtime.arrays import Array, Device, spans
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.kinds.features import Features
from drstable_xp.spaces.metrics import Metric, MetricLike


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassicalMDSResult(Embedding):
    """The result of `classical_mds`: eigenpairs of B, the double-centred matrix of −d²/2.

    Attributes
    ----------
    embedding : array of shape (N, components)
        The coordinates, on the input's device.
    method : str
        The name of the method.
    eigenvalues, residuals : array of shape (components,)
        Each component's eigenvalue, and the residual of its equation.
    goodness_of_fit : tuple of float or None
        As in R: the kept eigenvalues' sum over that of all magnitudes, and over that of the
        positive ones. None above 1,000 samples, unless they are Euclidean features.
    strain : float or None
        The share of B's Frobenius norm that is left out. None for Euclidean features that are too
        wide for their scatter matrix to be held.
    explained_ratio : array of shape (components,)
        Each axis's eigenvalue over the sum of all of them. Negative ones count against that sum, so
        the shares of distances that are far from Euclidean can pass 1 unless they are corrected.
    additive_constant : float
        The correction's c: 0 without one, or if the distances were Euclidean already.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> np.round(dx.classical_mds(X, metric="manhattan").goodness_of_fit, 3)
    array([0.491, 0.619])
    """

    goodness_of_fit: tuple[float, float] | None
    strain: float | None
    explained_ratio: Array
    additive_constant: float = 0.0


@dataclass(frozen=True, eq=False)
class _Interpolation:
    """Gower's formula for adding a point."""

    old: OldRows
    found: Coordinates
    unit: float
    correction: Correction = NO_CORRECTION

    def __call__(self, X: Any, execution: Execution) -> Array:
        return from_distances(self._points, self.old.seen_from(X), execution) * self.unit

    def _points(self, distances: Array) -> Array:
        device = Device.of(distances)
        row = halved_squares(distances, self.unit)
        if self.correction.constant:  # a new sample at distance 0 is taken for the old one
            is_first = device.xp.argmax(row, axis=1)[:, None] == device.arange(0, row.shape[1])
            row = self.correction.applied(row, is_first & (row == 0))
        return self.found.placed(row)


def halved_squares(distances: Array, unit: float) -> Array:
    squares = distances / unit
    squares *= squares
    squares *= -0.5
    return squares


def typical_distance(space: Space) -> float:
    """A unit in which squared distances stay in range."""
    first = space.device.arange(0, 1)
    blocks = spans(space.n, space.device.chunk // space.width)
    largest = (space.device.xp.max(space.reported(space.tile(first, part))) for part in blocks)
    return max(map(float, largest)) or 1.0


@on_input_device
@keeps_names
def classical_mds(
    X: ArrayLike,
    *,
    n_components: int = 2,
    metric: MetricLike = "euclidean",
    p: float = 2.0,
    correction: str | None = None,
    execution: Execution | None = None,
) -> ClassicalMDSResult:
    """Classical (Torgerson) scaling, or PCoA, of features or of square or condensed distances.

    A component whose eigenvalue is not positive is a column of zeros, with a warning.

    Parameters
    ----------
    X : array-like of shape (N, features)
        The data, or its square or condensed distances with metric="precomputed".
    n_components : int, default 2
        Dimensions of the embedding.
    metric : str or callable, default "euclidean"
        The distance in the data: a name such as "cosine" or "manhattan", "precomputed", or a
        function of two rows.
    p : float, default 2.0
        The order of the "minkowski" metric.
    correction : {"cailliez", "lingoes"}, optional
        First make the distances d Euclidean, as d + c or as √(d² + 2c), with the least such c.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Returns
    -------
    ClassicalMDSResult
        The coordinates and their fit. It can place new samples.

    References
    ----------
    - Torgerson (1952). Multidimensional scaling: I. Theory and method. Psychometrika 17, 401-419.

    Examples
    --------
    >>> import drstable_xp as dx
    >>> distances = [[0, 1, 5], [1, 0, 4], [5, 4, 0]]
    >>> dx.classical_mds(distances, n_components=1, metric="precomputed").embedding.round(6).T
    array([[-2., -1.,  3.]])
    """
    if correction is not None:
        validation.one_of(correction, "correction", KINDS)
    space, count = checked(X, Metric.parse(metric, p), n_components)
    return scaled(space, count, as_execution(execution), correction=correction)


def scaled(
    space: Space,
    count: int,
    execution: Execution,
    with_fit: bool = True,
    correction: str | None = None,
) -> ClassicalMDSResult:
    if isinstance(space, Features) and space.metric.name == "euclidean":
        axes = principal(space, count, execution)
        share = min(float(space.device.xp.sum(axes.shares)), 1.0) or 1.0
        return ClassicalMDSResult(
            embedding=axes.embedding,
            method="classical_mds",
            eigenvalues=axes.eigenvalues,
            residuals=axes.residuals,
            goodness_of_fit=(share, share),
            strain=axes.strain,
            explained_ratio=axes.shares,
            _place_new=axes.projection,
        )

    def solved(space: Space) -> _Interpolation:
        distances = quick_tiles(space)
        unit = typical_distance(space)
        device, n, width, added = space.device, space.n, space.width, NO_CORRECTION

        def off_diagonal(rows: slice, columns: slice) -> Array:
            is_own = space.ids(rows)[:, None] == space.ids(columns)
            return device.xp.where(is_own, 0.0, distances(rows, columns) / unit)

        def tile(rows: slice, columns: slice) -> Array:
            halved = halved_squares(distances(rows, columns), unit)
            if not added.constant:
                return halved
            return added.applied(halved, space.ids(rows)[:, None] == space.ids(columns))

        if correction and space.metric.name != "hellinger":
            added = least_correction(correction, off_diagonal, n, width, device, execution)
        found = coordinates(tile, n, width, device, count, execution, with_fit)
        return _Interpolation(OldRows.of(given), found, unit, added)

    given = space
    placing = with_distance_kernels(solved, [space], space.n, execution)
    found, unit, xp = placing.found, placing.unit, space.device.xp
    trace = -float(xp.sum(found.row_means))
    with np.errstate(over="ignore"):
        return ClassicalMDSResult(
            embedding=found.embedding * unit,
            method="classical_mds",
            eigenvalues=found.eigenvalues * unit * unit,
            residuals=found.residuals * unit * unit,
            goodness_of_fit=found.goodness_of_fit,
            strain=found.strain,
            explained_ratio=xp.sum(found.embedding * found.embedding, axis=0) / (trace or 1.0),
            additive_constant=placing.correction.in_units(unit),
            _place_new=placing,
        )
