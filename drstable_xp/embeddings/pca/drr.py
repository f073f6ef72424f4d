"""DRR: principal components, each less its kernel ridge regression on the earlier ones."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.typing import ArrayLike, Seed
from drstable_xp.embeddings.base import Embedding
from drstable_xp.embeddings.pca.pca import PCAResult, pca
from drstable_xp.execution.running import progress_bar
from drstable_xp.execution.settings import Execution, Resources, as_execution
from drstable_xp.linalg.eigen import signs
from drstable_xp.runtime.arrays import Array, Device, namespace, spans, to_host
from drstable_xp.runtime.interchange import on_input_device

MOST_CENTRES = 500
WIDTHS = (0.25, 1.0, 4.0, 16.0, 64.0)  # γ times the median squared distance
RIDGES = (1e3, 1e2, 1e1, 1.0, 1e-1, 1e-2, 1e-3)


@dataclass(frozen=True, eq=False)
class _Regression:
    """Σ weight · exp(−γ·d²) over the centres, with distances d in multiples of `unit`."""

    centres: Array
    weights: Array
    unit: float
    gamma: float
    alpha: float

    def __call__(self, earlier: Array) -> Array:
        parts = (
            _kernel(earlier[rows, :] / self.unit, self.centres, self.gamma) @ self.weights
            for rows in _blocks(earlier)
        )
        return namespace(earlier).concat(list(parts))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DRRResult(Embedding):
    """The result of `embed(X, "drr")`.

    Attributes
    ----------
    embedding : array of shape (N, components)
        The coordinates, on the input's device.
    method : str
        Always "drr".
    eigenvalues, residuals : None
        The method has none.
    gamma, alpha : tuple of float
        The kernel's γ and the ridge, for each component after the first.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> len(dx.embed(X, "drr", n_components=3).gamma)
    2
    """

    gamma: tuple[float, ...]
    alpha: tuple[float, ...]
    _pca: PCAResult
    _regressions: tuple[_Regression, ...]
    _signs: Array

    def _placed(self, X: Any, execution: Execution) -> Array:
        scores = self._pca.transform(validation.as_array(X, "X"))
        return _unexplained(scores, self._regressions) * self._signs


@on_input_device
def drr(
    X: ArrayLike,
    *,
    n_components: int = 2,
    gamma: float | None = None,
    alpha: float | None = None,
    rng: Seed | None = None,
    execution: Execution | None = None,
) -> DRRResult:
    """What `embed(X, "drr")` runs."""
    gamma = None if gamma is None else validation.positive(gamma, "gamma")
    ridges = RIDGES if alpha is None else (validation.positive(alpha, "alpha"),)
    execution = as_execution(execution)
    axes = pca(X, n_components=n_components, execution=execution)
    scores = axes.embedding
    device = Device.of(axes.embedding)
    n, count = scores.shape
    size = min(scores.shape[0], MOST_CENTRES)
    needed = 8 * (8 * size * max(size, next(_blocks(scores)).stop) + 2 * n * count)
    Resources.of(execution, device).demand(needed, f"DRR of {n} samples", ", or try pca")
    ids = np.sort(np.random.default_rng(0 if rng is None else rng).choice(n, size, replace=False))
    regressions = []
    with progress_bar(execution, "DRR", count - 1, "components") as bar:
        for column in range(1, count):
            regressions.append(_fitted(scores[:, : column + 1], device.asarray(ids), gamma, ridges))
            bar.update()
    points = _unexplained(scores, tuple(regressions))
    return DRRResult(
        embedding=points * signs(points),
        method="drr",
        gamma=tuple(gamma or x.gamma / x.unit / x.unit for x in regressions),
        alpha=tuple(x.alpha for x in regressions),
        _pca=axes,
        _regressions=tuple(regressions),
        _signs=signs(points),
    )


def _unexplained(scores: Array, regressions: tuple[_Regression, ...]) -> Array:
    later = (scores[:, c] - fit(scores[:, :c]) for c, fit in enumerate(regressions, 1))
    return namespace(scores).stack([scores[:, 0], *later], axis=1)


def _blocks(rows: Array) -> Any:
    return spans(rows.shape[0], Device.of(rows).chunk // MOST_CENTRES)


def _squares(a: Array, b: Array) -> Array:
    xp = namespace(a)
    return xp.abs(xp.sum(a * a, axis=1)[:, None] + xp.sum(b * b, axis=1) - 2 * (a @ b.T))


def _kernel(a: Array, b: Array, gamma: float) -> Array:
    return namespace(a).exp(-gamma * _squares(a, b))


def _fitted(
    scores: Array, ids: Array, gamma: float | None, ridges: tuple[float, ...]
) -> _Regression:
    """The last column on the others. Every row counts, but only the rows `ids` carry a kernel."""
    device = Device.of(scores)
    xp = device.xp
    unit = float(xp.max(xp.abs(scores))) or 1.0
    known = np.unique(
        to_host(xp.take(scores, ids, axis=0)) / unit, axis=0
    )  # a copy predicts itself
    gamma, alpha = _cross_validated(known, gamma and gamma * unit * unit, ridges)
    values, vectors = np.linalg.eigh(_kernel(known[:, :-1], known[:, :-1], gamma))
    kept = values > 1e-12 * values[-1]
    centres, basis = map(device.asarray, (known[:, :-1], vectors[:, kept] / np.sqrt(values[kept])))
    gram = alpha * xp.eye(basis.shape[1], dtype=xp.float64, device=device.handle)
    moments = device.full(basis.shape[1], 0.0)
    for rows in _blocks(scores):
        features = _kernel(scores[rows, :-1] / unit, centres, gamma) @ basis
        gram += features.T @ features
        moments += features.T @ scores[rows, -1]
    return _Regression(centres, basis @ xp.linalg.solve(gram, moments), unit, gamma, alpha)


def _cross_validated(
    known: np.ndarray, gamma: float | None, ridges: tuple[float, ...]
) -> tuple[float, float]:
    """The γ and ridge that best predict the last column of each row from the other rows."""
    squares = _squares(known[:, :-1], known[:, :-1])
    targets = known[:, -1]
    apart = squares[squares > 1e-14]
    usual = float(np.median(apart)) if apart.size else 1.0
    errors = {}
    for width in [gamma] if gamma else [x / usual for x in WIDTHS]:
        values, vectors = np.linalg.eigh(np.exp(-width * squares))
        for ridge in ridges:
            inverse = 1 / (np.maximum(values, 0) + ridge)
            left_out = vectors @ (inverse * (targets @ vectors)) / (vectors**2 @ inverse)
            errors[width, ridge] = float(left_out @ left_out)
    return min(errors, key=errors.__getitem__)
