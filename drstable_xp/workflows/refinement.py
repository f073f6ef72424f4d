"""Make an embedding more faithful, and check that it is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.results import Result, fingerprint
from drstable_xp.core.typing import ArrayLike, Seed
from drstable_xp.embeddings.base import Embedding
from drstable_xp.embeddings.placing.by_ranks import ByRanks
from drstable_xp.embeddings.softrank.descent import Descent, drawn_in
from drstable_xp.embeddings.softrank.softrank import as_seed
from drstable_xp.execution.settings import Execution, as_execution
from drstable_xp.linalg.eigen import signs
from drstable_xp.quality import sampling
from drstable_xp.quality.coranking.row_aucs import row_aucs
from drstable_xp.quality.pairing import matched_index, matched_spaces
from drstable_xp.runtime.arrays import Array, Device, dense_rows, to_host
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.factory import make_space
from drstable_xp.spaces.metrics import AS_DRAWN, Metric, MetricLike

MOST_ROWS_IN_FULL = 10_000
JUDGING_ROWS = 2000
STANDARD_ERRORS = 4  # by which a gain on sampled rows must stand clear of none


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Refinement(Embedding):
    """An embedding after `refine`. It was fitted to the rank scores, so those flatter it.

    Attributes
    ----------
    embedding : array of shape (samples, components)
        The new embedding, in the frame of the old; or the old one, if it was not `refined`.
    method : str
        "refine", or "unchanged".
    eigenvalues, residuals : None
        As for any method that solves no eigenproblem.
    refined : bool
        Whether a better embedding was found.
    auc_before, auc_after : float
        The R_NX AUC of the given embedding and of `embedding`.
    judged_rows : int
        The rows behind those two: all of them up to 10,000 samples, and else 2,000 at random.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(60, 5))
    >>> found = dx.refine(X, X[:, :2])
    >>> found.refined, found.judged_rows
    (True, 60)
    """

    refined: bool
    auc_before: float
    auc_after: float
    judged_rows: int

    def _is_fitted(self) -> bool:
        return self.refined or self._was_fitted

    def _title(self) -> str:
        if not self.refined:
            return f"The given embedding, unchanged: AUC {self.auc_before:.4f}"
        return f"{super()._title()}: AUC {self.auc_after:.4f}, from {self.auc_before:.4f}"


@on_input_device
def refine(
    original: ArrayLike,
    embedding: ArrayLike,
    *,
    metric: MetricLike = "euclidean",
    p: float = 2.0,
    rng: Seed | None = None,
    execution: Execution | None = None,
) -> Refinement:
    """Move an embedding's points so that it keeps more of the original's neighbours.

    It raises the R_NX AUC. If it cannot, it warns and gives the embedding back. The search is
    local: groups stay about where they were, and a tear stays torn.

    Parameters
    ----------
    original : array-like of shape (samples, features)
        The data, dense or sparse; or its distances, with metric="precomputed".
    embedding : array-like of shape (samples, components)
        The embedding to start from, usually in 1 to 3 dimensions.
    metric : str or callable
        The distance in `original`.
    p : float
        The order of the Minkowski metric.
    rng : int or numpy.random.Generator, optional
        None is seed 0. One seed gives one embedding on one device.
    execution : Execution, optional
        Memory, threads, accelerator and progress.

    Returns
    -------
    Refinement
        The embedding, and its AUC before and after.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 5))
    >>> found = dx.refine(X, dx.pca(X))
    >>> found.embedding.shape, found.auc_after > found.auc_before + 0.1
    ((100, 2), True)
    """
    arguments = {
        "original": (original, Metric.parse(metric, p)),
        "embedding": (embedding, AS_DRAWN),
    }
    space, embedded = matched_spaces(arguments)
    execution = as_execution(execution)
    seed = as_seed(rng)
    given = dense_rows(embedded.data, slice(0, space.n))
    moved = Descent(space, embedded.width, seed, execution).polished(on_axes(given, embedded.width))
    moved = _in_frame_of(given, moved)
    verdict = Verdict.of(space, [given, moved], seed, execution)
    before, after = verdict.means
    if not (refined := verdict.is_better(1, 0)):
        validation.warn(
            f"refining did not raise the AUC of {before:.4f}, so the embedding is given back"
        )
    points = moved if refined else given + 0.0
    return Refinement(
        embedding=points,
        method="refine" if refined else "unchanged",
        refined=refined,
        auc_before=before,
        auc_after=after if refined else before,
        judged_rows=verdict.aucs.shape[0],
        _index=matched_index(arguments, space.n),
        _columns=validation.columns_of(original),
        _place_new=ByRanks.of(space, points),
        _fingerprint=fingerprint(original),
        _was_fitted=isinstance(embedding, Result) and embedding._is_fitted(),
    )


def on_axes(points: Array, count: int) -> Array:
    """Along the leading principal axes, which no turn, mirror or scale of the embedding changes."""
    host = to_host(points)
    host, bulk = host / (np.abs(host).max() or 1.0), drawn_in(host)
    axes = np.linalg.eigh(np.atleast_2d(np.cov(bulk, rowvar=False))).eigenvectors
    host = (host - np.median(host, axis=0)) @ axes[:, : -count - 1 : -1]
    host -= np.median(host, axis=0)
    host /= np.abs(host).max() or 1.0
    host = np.pad(host * signs(host), ((0, 0), (0, count - host.shape[1])))
    return Device.of(points).asarray(host)


def _in_frame_of(model: Array, points: Array) -> Array:
    """Turned, scaled and shifted to lie over the bulk of the model."""
    model, host = to_host(model), to_host(points)
    size = float(np.abs(model).max()) or 1.0
    middle, host = np.median(model / size, axis=0), host - np.median(host, axis=0)
    left, _, right = np.linalg.svd(drawn_in(host).T @ drawn_in(model))
    old, new = (
        np.median(np.hypot.reduce(np.abs(x), axis=1)) for x in (model / size - middle, host)
    )
    if not 1e-9 * np.abs(middle).max() < old:  # such a frame has no digits for an embedding
        return points
    with np.errstate(over="ignore"):
        host = (host @ left @ right * (old / (new or 1.0)) + middle) * size
    return Device.of(points).asarray(host) if np.isfinite(host).all() else points


@dataclass(frozen=True)
class Verdict:
    """The AUC of some embeddings, by row: from every row, or from a sample of a large data set."""

    aucs: np.ndarray
    is_exact: bool

    @classmethod
    def of(
        cls, space: Space, embeddings: Sequence[Array], seed: int, execution: Execution
    ) -> Verdict:
        sample = None if space.n <= MOST_ROWS_IN_FULL else JUDGING_ROWS
        rows = sampling.query_rows(space.n, sample, [seed, 3], space.device)
        spaces = tuple(make_space(x, AS_DRAWN, "the embedding") for x in embeddings)
        return cls(row_aucs(space, spaces, rows, "fair", execution, "judging"), sample is None)

    @property
    def means(self) -> list[float]:
        return self.aucs.mean(axis=0).tolist()

    def is_better(self, first: int, second: int) -> bool:
        gains = self.aucs[:, first] - self.aucs[:, second]
        doubt = 0 if self.is_exact else STANDARD_ERRORS * gains.std(ddof=1) / gains.size**0.5
        return bool(gains.mean() > doubt + 1e-12)
