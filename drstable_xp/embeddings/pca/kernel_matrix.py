"""The matrices of kernel PCA, the choice of the Gaussian kernel's width, and new samples' rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.embeddings.collapse import COLLAPSED, CRAMPED, IN_ONE_SPOT, bulk_span
from drstable_xp.embeddings.mds.gram import Coordinates, Tile, quick_tiles
from drstable_xp.embeddings.placing.new_rows import (
    WHOLE_ROW_BYTES,
    OldRows,
    from_distances,
    in_blocks,
)
from drstable_xp.errors import Argument, Message
from drstable_xp.execution.settings import Execution
from drstable_xp.runtime.arrays import Array, Device, dense_rows, spans, to_host
from drstable_xp.spaces.base import Space, all_distances
from drstable_xp.spaces.subset import subset

PROBES = 200
FAINT = 0.01  # a mean entry off the diagonal; standardised features give at least e⁻²


def gaussian_coordinates(
    space: Space, gamma: float | None, solved: Callable[[Tile], Coordinates]
) -> tuple[Coordinates, float]:
    """With γ itself: by default 1 / features, or 1 / the median d² where that is too narrow.

    The space's metric is sqeuclidean.
    """
    xp = space.device.xp
    squares = quick_tiles(space)
    probed = _probed_squares(space)
    fitting = 1 / float(np.median(probed)) if probed.size else np.inf

    def with_width(gamma: float) -> Coordinates:
        # Less 1, which centring removes anyway, to keep a wide kernel's digits.
        return solved(lambda rows, columns: xp.expm1(-gamma * squares(rows, columns)))

    def mean_entry(gamma: float) -> float:
        return float(np.exp(-gamma * probed).mean()) if probed.size else 1.0

    def is_blind(gamma: float) -> bool:
        return gamma > 4 * fitting and mean_entry(gamma) * space.n < 1

    is_free, gamma = gamma is None, gamma or 1 / space.width
    if is_free and (mean_entry(gamma) < FAINT or is_blind(gamma)) and fitting > 0:
        gamma = fitting
    found = with_width(gamma)
    if is_free and 0 < fitting < gamma and (span := bulk_span(found.embedding)) < CRAMPED:
        wider = with_width(fitting)
        found, gamma = (wider, fitting) if bulk_span(wider.embedding) > span else (found, gamma)
    if is_blind(gamma) or bulk_span(found.embedding) < COLLAPSED:
        finding = "the kernel is so narrow that most samples see no other"
        better = f" to about {fitting:.3g}" if 0 < fitting < gamma else ""
        validation.warn(
            f"{finding if is_blind(gamma) else IN_ONE_SPOT}; lower gamma from {gamma:.3g}{better}, "
            "standardise the features, or drop the outliers"
        )
    return found, gamma


def _probed_squares(space: Space) -> np.ndarray:
    """The positive distances among a few samples."""
    device = space.device
    count = min(space.n, PROBES, max(16 * device.chunk // space.row_size, 16))
    ids = np.sort(np.random.default_rng(0).choice(space.n, count, replace=False))
    few = subset(space, device.asarray(ids))
    squares = to_host(few.reported(few.tile(device.arange(0, count), slice(0, count))))
    return squares[squares > 0]


def product_tile(X: Array, kernel: str, gamma: float, degree: int, coef0: float) -> Tile:
    """Of any kernel but the Gaussian."""
    xp = Device.of(X).xp
    # Centring also removes the first sample's part. Left in, a large offset drowns the products.
    first = slice(0, 1)
    if kernel == "linear":
        origin = dense_rows(X, first)
        return lambda i, j: (dense_rows(X, i) - origin) @ (dense_rows(X, j) - origin).T

    def plain(rows: slice, columns: slice) -> Array:
        if kernel == "precomputed":
            return dense_rows(X[rows, columns], slice(None))
        with np.errstate(over="ignore"):
            products = dense_rows(X, rows) @ dense_rows(X, columns).T
        return _polynomial(products, gamma, degree, coef0)

    def tile(rows: slice, columns: slice) -> Array:
        return (plain(rows, columns) - shifts[rows, :]) - (shifts[columns, 0] - shifts[0, 0])

    blocks = spans(X.shape[0], Device.of(X).chunk // (1 if kernel == "precomputed" else X.shape[1]))
    shifts = xp.concat([plain(rows, first) for rows in blocks])
    return tile


def _polynomial(products: Array, gamma: float, degree: int, coef0: float) -> Array:
    xp = Device.of(products).xp
    with np.errstate(over="ignore"):
        block = (gamma * products + coef0) ** degree
    if not xp.all(xp.isfinite(block)):
        problem = "the kernel is not finite; lower gamma, coef0 or degree, or scale "
        raise ValueError(Message(problem, Argument("X")))
    return block


@dataclass(frozen=True, eq=False)
class ByKernel:
    """Gower's formula on new samples' rows of the kernel.

    old: the data under inner_product for "poly", and else sqeuclidean; None if precomputed.
    """

    old: OldRows | None
    found: Coordinates
    kernel: str
    gamma: float
    degree: int
    coef0: float

    def less_first(self, X: Array) -> ByKernel:
        """For the matrix of `product_tile`, from whose rows that of the first sample is taken."""
        if self.old is None:
            first = dense_rows(X, slice(0, 1))
        else:
            first = self._entries(all_distances(self.old.space, 1, 0))
        found = replace(self.found, row_means=self.found.row_means + first[0, :])
        return replace(self, found=found)

    def __call__(self, X: Any, execution: Execution) -> Array:
        found = self.found
        if self.old is not None:
            seen = self.old.seen_from(X)
            return from_distances(lambda x: found.placed(self._entries(x)), seen, execution)
        n = found.weights.shape[0]
        X = validation.as_new_rows(X, found.weights, n, "entries of the kernel")

        def block(rows: slice) -> Array:
            return found.placed(dense_rows(X, rows))

        return in_blocks(block, X.shape[0], WHOLE_ROW_BYTES * n, Device.of(X), execution)

    def _entries(self, distances: Array) -> Array:
        """Up to what centring removes: so −d²/2 stands for the linear kernel."""
        if self.kernel == "poly":
            return _polynomial(-distances, self.gamma, self.degree, self.coef0)
        if self.kernel == "linear":
            return distances / -2
        return Device.of(distances).xp.expm1(-self.gamma * distances)
