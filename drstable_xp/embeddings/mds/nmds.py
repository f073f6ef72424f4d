"""Non-metric MDS: SMACOF steps towards distances that are refitted to the original order."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.typing import ArrayLike, Seed
from drstable_xp.embeddings.base import Embedding, checked
from drstable_xp.embeddings.external.host_copies import moved_to
from drstable_xp.embeddings.mds.classical import scaled, typical_distance
from drstable_xp.embeddings.placing.by_ranks import ByRanks
from drstable_xp.execution.running import progress_bar, with_distance_kernels
from drstable_xp.execution.settings import Execution, Resources, as_execution
from drstable_xp.linalg.eigen import signs
from drstable_xp.linalg.isotonic import isotonic_fit, order_within, tie_groups
from drstable_xp.runtime.arrays import Array, add_at, dense_rows, spans, transposed
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.runtime.interrupts import LONG_SORT, interruptible
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.metrics import Metric, MetricLike

BYTES_PER_PAIR = 112
MOST_STARTS, PAIRS_OF_ALL_STARTS = 20, 20_000  # few samples have many local minima, and are cheap
# Shares of an embedding's `fullness`: the loss that shows a descent to be degenerate, and that at
# which it is then stopped.
DEGENERATE, SHRINKING = 0.5, 0.9
# With up to this many samples for each dimension, noise often gets a stress that looks good.
SAMPLES_PER_COMPONENT, LOOKS_GOOD = 3, 0.05
CLEARLY_LOWER = 0.999  # a later start must bring the stress below this share of the best


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NonMetricMDSResult(Embedding):
    """The result of `embed(X, "nmds")`.

    Attributes
    ----------
    embedding : array of shape (N, components)
        The coordinates: centred, on their principal axes, and at the scale of the distances in X.
    method : str
        Always "nmds".
    eigenvalues, residuals : None
        The method has none.
    stress : float
        Kruskal's stress over all the pairs, as vegan reports it; 0 is best.
    converged : bool
        False if it stopped at `max_iter`, or to keep groups from shrinking into spots.
    too_few : bool
        Whether there are so few samples that noise would get a low stress too.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(20, 4)) * [8, 4, 2, 1]
    >>> found = dx.embed(X, "nmds")
    >>> found.converged, found.stress < 0.1
    (True, True)
    """

    stress: float
    converged: bool
    too_few: bool

    def _title(self) -> str:
        note = "" if self.converged else ", not converged"
        if self.too_few:
            note += ", which says little of so few samples"
        return f"{super()._title()}; stress {self.stress:.4g}{note}"


@on_input_device
def nmds(
    X: ArrayLike,
    *,
    n_components: int = 2,
    metric: MetricLike = "euclidean",
    p: float = 2.0,
    n_init: int | None = None,
    init: ArrayLike | None = None,
    max_iter: int = 1000,
    tol: float = 1e-9,
    rng: Seed | None = None,
    execution: Execution | None = None,
    eps: float | None = None,
    random_state: Seed | None = None,
    verbose: int = 0,
) -> NonMetricMDSResult:
    """What `embed(X, "nmds")` runs. The arguments from `eps` on are those of sklearn's `smacof`.

    `eps` is `tol`, `random_state` is `rng`, and `verbose` shows progress.
    """
    max_iter = validation.whole_number(max_iter, "max_iter", 1)
    tol = (
        validation.positive(tol, "tol") if eps is None else eps and validation.positive(eps, "eps")
    )
    space, count = checked(X, Metric.parse(metric, p), n_components)
    execution = as_execution(execution)
    device = space.device
    n = space.n
    execution = replace(execution, progress=True) if verbose else execution
    size = n * (n - 1) // 2
    if n_init is None:
        n_init = min(max(PAIRS_OF_ALL_STARTS // size, 1), MOST_STARTS) if init is None else 1
    n_init = validation.whole_number(n_init, "n_init", 1)
    Resources.of(execution, device).demand(
        BYTES_PER_PAIR * size + 8 * n * (4 * count + space.row_size),
        f"non-metric MDS on all the distances of {n} samples",
        ", or try classical_mds",
    )
    seed = rng if random_state is None else random_state
    generator = np.random.default_rng(0 if seed is None else seed)
    if init is None:
        start = scaled(space, count, execution, with_fit=False).embedding
    else:
        start = _given(init, space, count)
    pairs = with_distance_kernels(_Pairs, [space], n, execution)
    with progress_bar(execution, "non-metric MDS", None, "steps") as bar:
        descend = partial(_descend, pairs, max_iter=max_iter, tol=tol, advance=bar.update)
        best = descend(start)
        least = DEGENERATE * pairs.fullness(
            transposed(start) / float(device.xp.max(abs(start)) or 1)
        )
        if is_degenerate := pairs.fullness(best.points) < least:
            best = descend(start, is_guarded=True)._replace(converged=False)
        for _ in range(n_init - 1):
            if is_degenerate or best.stress**2 <= 100 * tol:  # no start could do visibly better
                break
            run = descend(device.asarray(generator.standard_normal(start.shape)))
            if run.stress < CLEARLY_LOWER * best.stress and pairs.fullness(run.points) >= least:
                best = run
    if is_degenerate:
        validation.warn(
            f"non-metric MDS stopped at a stress of {best.stress:.3g}, since a lower one only "
            "shrinks groups that lie far apart into spots; embed each group alone, or drop the "
            "outliers"
        )
    elif not best.converged:
        validation.warn(
            f"non-metric MDS was still improving after {max_iter} steps; raise max_iter or tol"
        )
    if (too_few := n <= SAMPLES_PER_COMPONENT * count) and best.stress < LOOKS_GOOD:
        validation.warn(
            f"a stress of {best.stress:.2g} shows no structure, since {n} samples of pure noise "
            f"fit about as well in {count} dimensions; use more samples, "
            "fewer dimensions, or classical_mds"
        )
    points = pairs.presented(best.points)
    points = points * signs(points)
    return NonMetricMDSResult(
        embedding=points,
        method="nmds",
        stress=best.stress,
        converged=best.converged,
        too_few=too_few,
        _place_new=ByRanks.of(space, points),
    )


def _given(init: Any, space: Space, count: int) -> Array:
    start = validation.as_features(validation.as_array(init, "init"), "init")
    if (shape := tuple(start.shape)) != (space.n, count):
        raise ValueError(f"init must have the embedding's shape {space.n, count}, not {shape}")
    start = moved_to(space.device, dense_rows(start, slice(0, space.n)))
    if space.device.xp.all(start == start[:1, :]):
        raise ValueError("init puts every sample in one spot, from which none can move")
    return start


class _Pairs:
    """The samples i < j of each pair, by rising original distance d. Points are in columns."""

    def __init__(self, space: Space) -> None:
        self.device = space.device
        self.n = space.n
        self.unit = typical_distance(space)
        device, n, xp, parts = space.device, space.n, space.device.xp, []
        for rows in spans(n - 1, min(device.chunk // n, n // 8)):
            own = device.arange(rows.start, rows.stop)
            others = slice(rows.start, n)
            i, j = xp.broadcast_arrays(own[:, None], space.ids(others))
            parts.append([x[i < j] for x in (i, j, space.tile(own, others))])
        i, j, d = (xp.concat(x) for x in zip(*parts, strict=True))
        del parts
        self.is_long = device.is_numpy and d.shape[0] > LONG_SORT
        order = interruptible(lambda: xp.argsort(d, stable=True), self.is_long)
        self.i, self.j, d = (xp.take(x, order) for x in (i, j, d))
        self.groups, self.d = tie_groups(d), space.reported(d) / self.unit
        self.parts = list(spans(d.shape[0], device.chunk // 4))

    def _gaps(self, points: Array, part: slice) -> list[Array]:
        take = self.device.xp.take
        lines = (points[c, :] for c in range(points.shape[0]))
        return [take(line, self.i[part]) - take(line, self.j[part]) for line in lines]

    def lengths(self, points: Array) -> Array:
        xp = self.device.xp
        return xp.concat([xp.sqrt(sum(x * x for x in self._gaps(points, at))) for at in self.parts])

    def step(self, points: Array) -> tuple[float, Array]:
        """The stress of these points, and their Guttman transform, whose stress is no higher."""
        xp = self.device.xp
        e = self.lengths(points)
        if self.groups is not None:  # tied pairs are free to take any order
            order = interruptible(lambda: order_within(self.groups, e), self.is_long)
            self.i, self.j, e = (xp.take(x, order) for x in (self.i, self.j, e))
        targets, stress = isotonic_fit(e)
        # Targets of a fixed size keep the embedding from shrinking.
        size = self.n * float(xp.mean(targets * targets)) ** 0.5 or 1.0
        pulls = [self.device.full(self.n, 0.0) for _ in range(points.shape[0])]
        for part in self.parts:
            ratios = targets[part] / xp.where(e[part] > 1e-14, e[part], xp.inf)
            for pull, gaps in zip(pulls, self._gaps(points, part), strict=True):
                gaps *= ratios
                add_at(pull, self.i[part], gaps)
                add_at(pull, self.j[part], -gaps)
        return stress, xp.stack(pulls) / size

    def _best_scale(self, e: Array) -> float:
        xp = self.device.xp
        return float(xp.sum(self.d * e)) / (float(xp.sum(e * e)) or 1.0)

    def fullness(self, points: Array) -> float:
        """The geometric mean of e/d at the best scale. It falls as groups shrink into spots."""
        xp = self.device.xp
        e = self.lengths(points)
        ratios = xp.where(self.d > 0, e * self._best_scale(e) / (self.d + 1e-300), 1.0)
        return math.exp(float(xp.mean(xp.log(ratios + 1e-6))))

    def presented(self, points: Array) -> Array:
        """In rows, on their principal axes, and at the scale that fits d best."""
        xp = self.device.xp
        scale = self._best_scale(self.lengths(points))
        points = (points - xp.mean(points, axis=1, keepdims=True)).T
        axes = xp.flip(xp.linalg.eigh(points.T @ points)[1], axis=1)
        return points @ axes * scale * self.unit


class _Run(NamedTuple):
    points: Array
    stress: float
    converged: bool


def _descend(
    pairs: _Pairs,
    start: Array,
    max_iter: int,
    tol: float,
    advance: Callable[[], Any],
    is_guarded: bool = False,
) -> _Run:
    """Until a plain step lowers the squared stress by under `tol`. Momentum is kept if it gains."""
    xp = pairs.device.xp
    points = transposed(start - xp.mean(start, axis=0))
    points = points / (float(xp.max(xp.abs(points))) or 1.0)
    stress, ahead = pairs.step(points)
    behind = ahead
    streak = 0
    fullest = pairs.fullness(points) if is_guarded else 0.0
    for _ in range(max_iter):
        trial = ahead + streak / (streak + 3) * (ahead - behind)
        value, following = pairs.step(trial)
        advance()
        if (gain := stress**2 - value**2) > 0:
            if is_guarded:
                fullest = max(fullest, fullness := pairs.fullness(trial))
                if fullness < SHRINKING * fullest:
                    break
            points, stress, behind, ahead = trial, value, ahead, following
        if gain <= tol and not streak:
            return _Run(points, stress, True)
        streak = streak + 1 if gain > tol else 0
    return _Run(points, stress, False)
