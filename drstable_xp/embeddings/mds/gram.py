"""Coordinates from a doubly centred N × N matrix that is known only by its tiles."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TypeAlias

from drstable_xp.embeddings.base import positive_part
from drstable_xp.embeddings.pca.pca import strain_of
from drstable_xp.execution.running import progress_bar
from drstable_xp.execution.settings import Execution, Resources
from drstable_xp.linalg.eigen import solve, solver_bytes
from drstable_xp.runtime.arrays import Array, Device, dense_rows, ordered_sum, spans
from drstable_xp.runtime.threads import in_threads, serial_blas
from drstable_xp.search.approximate.product import Frame, ProductSource
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.kinds.features import Features
from drstable_xp.spaces.kinds.precomputed import Precomputed

Tile: TypeAlias = Callable[[slice, slice], Array]

LARGEST_FULL_SPECTRUM = 1000
TEMPORARIES = 8  # arrays of a tile's size that making one may take


def least_tile_bytes(n: int, width: int) -> int:
    return _tile_bytes(min(n, 16), width)


def _tile_bytes(side: int, width: int) -> int:
    return 8 * TEMPORARIES * side * (side + width)


class Tiled:
    """A symmetric matrix from its upper tiles. Those that fit the budget are made only once."""

    def __init__(
        self, tile: Tile, n: int, width: int, device: Device, resources: Resources, held: int = 0
    ) -> None:
        self.make, self.n, self.device, self.threads = tile, n, device, resources.threads
        self.side = min(n, math.isqrt(device.chunk))
        resources.demand(held + least_tile_bytes(n, width), f"embedding {n} samples")
        while held + self.threads * _tile_bytes(self.side, width) > resources.memory:
            if self.side > 16:
                self.side = max(self.side // 2, 16)
            else:
                self.threads -= 1
        spare = resources.memory - held - self.threads * _tile_bytes(self.side, width)
        self.first_kept = n - math.isqrt(spare // 4) + self.side  # a triangle of 8-byte entries
        self.is_shared = device.is_numpy and n > 2 * self.side  # among our own threads
        self.kept: dict[tuple[int, int], Array] = {}

    def tile(self, rows: slice, columns: slice) -> Array:
        tile = self.kept.get((rows.start, columns.start))
        if tile is None:
            tile = self.make(rows, columns)
            tile = (tile + tile.T) / 2 if rows == columns else tile
            if rows.start >= self.first_kept:
                self.kept[rows.start, columns.start] = tile
        return tile

    def times(self, vectors: Array, power: int = 1) -> Array:
        """The product of vectors with the matrix, its entries raised to `power`."""

        def band(rows: slice) -> Array:
            parts = []
            for columns in spans(self.n, self.side, rows.start):
                tile = self.tile(rows, columns)
                tile = tile**power if power > 1 else tile
                if rows == columns:
                    parts.append(tile @ vectors[columns, :])
                else:
                    parts[0] += tile @ vectors[columns, :]
                    parts.append(tile.T @ vectors[rows, :])
            return self.device.xp.concat(parts)

        bands = list(spans(self.n, self.side))
        total = self.device.xp.zeros_like(vectors)
        parts = in_threads(band, bands, self.threads if self.is_shared else 1, self.is_shared)
        for rows, part in zip(bands, parts, strict=True):
            total[rows.start :, :] += part
        return total


@dataclass(frozen=True, eq=False)
class Coordinates:
    """From B = JAJ, with the `row_means` of A."""

    embedding: Array
    eigenvalues: Array
    residuals: Array
    row_means: Array
    weights: Array
    strain: float | None = None
    goodness_of_fit: tuple[float, float] | None = None

    def placed(self, rows: Array) -> Array:
        """Gower's formula, for new samples' rows of A. A product would round by the block."""
        xp = Device.of(rows).xp
        rows = rows - self.row_means
        rows -= ordered_sum(rows)[:, None] / rows.shape[1]
        axes = xp.unstack(self.weights, axis=1)
        return xp.stack([ordered_sum(rows * axis) for axis in axes], axis=1)


def coordinates(
    tile: Tile,
    n: int,
    width: int,
    device: Device,
    count: int,
    execution: Execution,
    with_fit: bool = False,
) -> Coordinates:
    """E·Λ^½ for the top eigenpairs of JAJ. Making a tile of A reads `width` values a sample."""
    xp = device.xp
    resources = Resources.of(execution, device)
    matrix = Tiled(tile, n, width, device, resources, solver_bytes(n, count))
    ones = device.full((n, 1), 1.0)
    blas = serial_blas() if matrix.is_shared else nullcontext()
    with blas, progress_bar(execution, "eigenvectors", None, "passes") as bar:

        def product(vectors: Array) -> Array:
            bar.update()
            image = matrix.times(vectors - xp.mean(vectors, axis=0))
            return image - xp.mean(image, axis=0)

        row_means = matrix.times(ones)[:, 0] / n
        pairs = solve(product, n, device, count)
    values = positive_part(pairs.eigenvalues, count, n)
    roots = xp.sqrt(values)
    weights = xp.where(values > 0, pairs.eigenvectors / xp.where(values > 0, roots, 1.0), 0.0)
    strain = fit = None
    if with_fit:
        squares = xp.sum(matrix.times(ones, 2)) - 2 * n * (row_means @ row_means)
        strain = strain_of(values, float(squares + xp.sum(row_means) ** 2))
        if n <= LARGEST_FULL_SPECTRUM and 40 * n * n <= resources.memory:
            whole = tile(slice(0, n), slice(0, n)) - row_means - row_means[:, None]
            spectrum = xp.linalg.eigvalsh(whole + xp.mean(row_means))
            kept, total = float(xp.sum(values)), float(xp.sum(xp.abs(spectrum)))
            positive = (total + float(xp.sum(spectrum))) / 2
            fit = (kept / total, kept / positive) if kept else (1.0, 1.0)
    embedding = pairs.eigenvectors * roots + 0.0  # no negative zeros
    return Coordinates(
        embedding, pairs.eigenvalues, pairs.residuals, row_means, weights, strain, fit
    )


def quick_tiles(space: Space) -> Callable[[slice, slice], Array]:
    """Tiles of reported distances, right up to rounding at the scale of the largest."""
    device = space.device
    if not (isinstance(space, Features) and space.is_euclidean):
        is_square = isinstance(space, Precomputed) and space.data.ndim == 2

        def direct(rows: slice, columns: slice) -> Array:
            if is_square and rows != columns:  # nothing to gather, and no diagonal to clean
                return dense_rows(space.data[:, columns], rows)
            return space.reported(space.tile(device.arange(rows.start, rows.stop), columns))

        return direct
    product = ProductSource(Frame.of(space), 64, may_be_exact=False)

    def tile(rows: slice, columns: slice) -> Array:
        query = product.query(device.arange(rows.start, rows.stop))
        squares = device.xp.abs(query.vectors @ product.augmented(columns).T)
        return space.reported(device.xp.sqrt(squares) if space.rooted else squares)

    return tile
