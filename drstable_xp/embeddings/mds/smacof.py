"""Metric MDS by majorisation (SMACOF), from the classical solution."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.results import keeps_names
from drstable_xp.core.typing import ArrayLike
from drstable_xp.embeddings.base import Embedding, checked
from drstable_xp.embeddings.mds.classical import scaled, typical_distance
from drstable_xp.embeddings.placing.by_ranks import ByRanks
from drstable_xp.execution.running import progress_bar, with_distance_kernels
from drstable_xp.execution.settings import Execution, Resources, as_execution
from drstable_xp.linalg.eigen import signs
from drstable_xp.runtime.arrays import Array, namespace, spans
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.runtime.threads import in_threads
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.metrics import Metric, MetricLike

# Under absolute loss no pair weighs more than one whose error is this share of the mean error.
# Pairs that fit well would otherwise hold the points still, so it is lowered only in stages.
SMOOTHING = (0.3, 0.1, 0.03, 0.01)
SOLVER_STEPS = 8


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MetricMDSResult(Embedding):
    """The result of `metric_mds`.

    Attributes
    ----------
    embedding : array of shape (N, components)
        The coordinates, on the input's device.
    method : str
        The name of the method.
    eigenvalues, residuals : None
        The method has none.
    loss : array of shape (steps + 1,)
        Summed over the pairs i < j: at the start, then after each step.
    converged : bool
        False if it stopped at `max_iter`.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> dx.metric_mds(X).loss[[0, -1]].round(-1)
    array([5090., 3340.])
    """

    loss: Array
    converged: bool


@on_input_device
@keeps_names
def metric_mds(
    X: ArrayLike,
    *,
    n_components: int = 2,
    metric: MetricLike = "euclidean",
    p: float = 2.0,
    loss: str = "squared",
    max_iter: int = 1000,
    tol: float = 1e-6,
    execution: Execution | None = None,
) -> MetricMDSResult:
    """Move points until their distances e fit the original ones d, by SMACOF.

    It starts from `classical_mds`, and holds the N × N distances.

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
    loss : {"squared", "absolute"}, default "squared"
        Minimise Σ(d − e)², or Σ|d − e|.
    max_iter : int, default 1000
        The most steps. Reaching it gives a warning.
    tol : float, default 1e-6
        Stop when a step lowers the loss by less than this share of it.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Returns
    -------
    MetricMDSResult
        The coordinates, and the loss at each step.

    References
    ----------
    - de Leeuw and Mair (2009). Multidimensional scaling using majorization: SMACOF in R. Journal of
      Statistical Software 31(3).

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> found = dx.metric_mds(X)
    >>> found.converged, found.embedding.shape
    (True, (100, 2))
    """
    absolute = validation.one_of(loss, "loss", ("squared", "absolute")) == "absolute"
    max_iter = validation.whole_number(max_iter, "max_iter", 1)
    tol = validation.positive(tol, "tol")
    space, count = checked(X, Metric.parse(metric, p), n_components)
    execution = as_execution(execution)
    device = space.device
    n = space.n
    xp = device.xp
    resources = Resources.of(execution, device)
    blocks = list(spans(n, max(device.chunk // n, 8)))
    threads = min(resources.threads, len(blocks))
    needed = 8 * n * (n * (1 + absolute) + threads * (8 * blocks[0].stop + 2 * space.width))
    resources.demand(needed, f"metric MDS of {n} samples", ", or try classical_mds")

    def each(work: Callable[[int], Any]) -> list[Any]:
        return list(in_threads(work, range(len(blocks)), threads, threads > 1))

    def measured(space: Space) -> tuple[list[Array], float]:
        def target(b: int) -> Array:
            rows = device.arange(blocks[b].start, blocks[b].stop)
            return space.reported(space.tile(rows, slice(0, n))) / unit

        unit = typical_distance(space)
        return each(target), unit

    start = scaled(space, count, execution, with_fit=False).embedding
    targets, unit = with_distance_kernels(measured, [space], n, execution)
    points = start / unit
    weights = [None] * len(blocks)

    def survey(points: Array, floor: float) -> tuple[float, Array]:
        """The loss, and B(X)·X of the majorising function at these points."""

        def part(b: int) -> tuple[Array, Array]:
            own = points[blocks[b], :]
            embedded = Metric("euclidean").between(own, points)
            errors = xp.abs(targets[b] - embedded)
            ratios = targets[b] / xp.where(embedded > 1e-14, embedded, xp.inf)
            if absolute:
                weights[b] = xp.where(errors > floor, errors, floor) ** -1
                weights[b] *= xp.astype(
                    device.arange(blocks[b].start, blocks[b].stop)[:, None] != device.arange(0, n),
                    xp.float64,
                )
                ratios *= weights[b]
            pull = xp.sum(ratios, axis=1, keepdims=True) * own - ratios @ points
            return xp.sum(errors if absolute else errors * errors), pull

        losses, pulls = zip(*each(part), strict=True)
        return float(sum(losses)) / 2, xp.concat(pulls)

    stages = list(SMOOTHING) if absolute else [0.0]

    def floor(loss: float) -> float:
        return max(stages[0] * 2 * loss / n**2, 1e-12)

    losses = [survey(points, 1.0)[0]]
    with progress_bar(execution, "metric MDS", None, "steps") as bar:
        while stages and len(losses) <= max_iter:
            _, pull = survey(points, floor(losses[-1]))
            gain = math.inf
            while gain > tol * losses[-1] and len(losses) <= max_iter:
                moved = _weighted_step(weights, points, pull) if absolute else pull / n
                value, pull = survey(moved, floor(losses[-1]))
                if (gain := losses[-1] - value) >= 0:
                    points = moved
                    losses.append(value)
                bar.update()
            if len(losses) <= max_iter:
                stages.pop(0)
    converged = not stages
    if not converged:
        validation.warn(
            f"metric MDS was still improving after {max_iter} steps; raise max_iter or tol"
        )
    points = (points - xp.mean(points, axis=0)) * unit
    with np.errstate(over="ignore"):
        history = device.asarray(np.array(losses) * unit * (1 if absolute else unit))
    points = points * signs(points)
    return MetricMDSResult(
        embedding=points,
        method="metric_mds",
        loss=history,
        converged=converged,
        _place_new=ByRanks.of(space, points),
    )


def _weighted_step(weights: list[Array], points: Array, pull: Array) -> Array:
    """Conjugate gradients on V·X = pull, V the weights' Laplacian. Each step lowers the bound."""
    xp = namespace(points)
    degrees = xp.concat([xp.sum(block, axis=1, keepdims=True) for block in weights])

    def laplacian(x: Array) -> Array:
        return degrees * x - xp.concat([block @ x for block in weights])

    residual = pull - laplacian(points)
    direction = residual / degrees
    size = first = float(xp.sum(residual * direction))
    for _ in range(SOLVER_STEPS):
        image = laplacian(direction)
        curvature = float(xp.sum(direction * image))
        if curvature <= 0 or size <= 1e-16 * first:
            break
        points = points + size / curvature * direction
        residual = residual - size / curvature * image
        size, before = float(xp.sum(residual * residual / degrees)), size
        direction = residual / degrees + size / before * direction
    return points
