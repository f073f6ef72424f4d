"""Bounds that rule out whole cells of samples. docs/exactness.md derives them.

For centres a and b, f(x) = |x − a|² − |x − b|² is linear in x, with a slope of 2|a − b|. So no
sample y of cell b is nearer to a row q than (min f(y) − f(q)) / 2|a − b|. This holds for any a,
and is sharpest for the centre nearest to q, its anchor.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from drstable_xp.backend import Array, Place, namespace, spans
from drstable_xp.search.filters import ProductFilter, Query, Rounding
from drstable_xp.search.schedule import Schedule
from drstable_xp.spaces.base import Space
from drstable_xp.threads import for_each

STRETCH = 1 + 2.0**-10  # on a length, for its own rounding and that of the reference distance


def out_of_reach(width: int) -> float:
    """A key above that of any two samples, whose coordinates differ by at most 2."""
    return 16.0 * (width + 1)


def panels_shape(space: Space, schedule: Schedule, width: int) -> tuple[int, int, int]:
    whole = max(schedule.cell, width)
    return -(-schedule.visited // whole) * whole // width, space.width + 2, width


def fill_panels(
    panels: Array, filter: ProductFilter, schedule: Schedule, threads: int, tagged: bool = False
) -> None:
    """With [y, |y|², 1] in each column. The padding is out of reach."""
    place, dtype, (count, height, width) = filter.place, panels.dtype, panels.shape
    xp = place.xp

    def fill(at: slice) -> None:
        lifted = filter.lift(schedule.filled(slice(at.start * width, at.stop * width)), tagged)
        if (real := max(schedule.visited - at.start * width, 0)) < lifted.shape[0]:
            lifted[real:, :-2], lifted[real:, -2] = 0.0, out_of_reach(height)
        panels[at, ...] = xp.reshape(xp.astype(lifted, dtype), (-1, width, height)).mT

    for_each(fill, spans(count, place.chunk // (height * width)), threads, place.is_numpy)


@dataclass(frozen=True, eq=False)
class Bounds:
    """From anchor a, a row with the keys K to the centres needs cell b only if

        least[a, b] + K[b] − K[a] − slack·|q|² ≤ slopes[a, b] · radius

    centres: in columns, lifted like samples.
    least, slopes: min f over b, lowered, and 2|a − b|, raised, by all that rounding could do.
    """

    centres: Array
    least: Array
    slopes: Array
    slack: float

    @staticmethod
    def bytes(n_cells: int, width: int) -> int:
        return 8 * n_cells * (3 * n_cells + 4 * width + 8)

    @classmethod
    def of(cls, panels: Array, schedule: Schedule, threads: int, dtype: Any = None) -> Bounds:
        """`dtype` may ask for products in more bits than the panels have."""
        place, n_cells, (count, height, width) = Place.of(panels), schedule.n_cells, panels.shape
        xp, per_cell, dtype = place.xp, count // n_cells, dtype or panels.dtype
        rounding = Rounding.of(height - 2, xp.finfo(panels.dtype).bits)
        real = xp.reshape(place.arange(0, count * width) < schedule.visited, (count, width, 1))
        sums = xp.astype(panels @ xp.astype(real, panels.dtype), dtype)
        sums = xp.sum(xp.reshape(sums, (n_cells, per_cell, height)), axis=1)
        means = sums[:, :-2] / sums[:, -1:]  # any point would do as a centre
        norms = xp.astype(xp.sum(xp.astype(means, xp.float64) ** 2, axis=1, keepdims=True), dtype)
        ones = xp.ones_like(norms)
        centres = xp.concat([means, norms, ones], axis=1).T
        looking = xp.concat([-2 * means, ones, norms], axis=1)
        least = xp.empty((n_cells, n_cells), dtype=dtype, device=place.device)

        def fill(cells: slice) -> None:
            own = slice(cells.start * per_cell, cells.stop * per_cell)
            points = xp.astype(panels[own, ...], dtype, copy=False).mT
            points = xp.reshape(points, (-1, schedule.cell, height))
            if cells.stop == n_cells:  # the padding must not lower the last cell's minimum
                is_real = xp.reshape(real[own, ...], (-1, schedule.cell, 1))
                points = xp.where(is_real, points, points[:, :1, :])
            # With its key to its own centre taken off its norm, a sample's keys are its f.
            norm = points[:, :, -2:-1]
            shifted = [
                points[:, :, :-2],
                norm - points @ looking[cells, :, None],
                points[:, :, -1:],
            ]
            keys = xp.reshape(xp.concat(shifted, axis=2), (-1, height)) @ looking.T
            keys, farthest = xp.reshape(keys, (-1, schedule.cell, n_cells)), xp.max(norm, axis=1)
            error = 4 * rounding.factor * (farthest + norms[cells, :] + norms.T)
            least[:, cells] = (xp.min(keys, axis=1) - (error + 8 * rounding.underflow)).T

        step = 3 * place.chunk // (schedule.cell * max(n_cells, height))
        for_each(fill, spans(n_cells, step), threads, place.is_numpy)
        # Raising the norms in the product itself spares two tables of pairs.
        raised = norms * (1 + 2 * rounding.factor) + 2 * rounding.underflow
        left, right = xp.concat([-2 * means, ones, raised], axis=1), [means, raised, ones]
        slopes = xp.sqrt(xp.abs(left @ xp.concat(right, axis=1).T))
        slopes *= 2 * STRETCH
        return cls(centres, least, slopes, 4 * rounding.factor)

    def keys(self, query: Query) -> Array:
        """From each row to each centre."""
        return namespace(self.centres).astype(query.lifted, self.centres.dtype) @ self.centres

    def needed(self, query: Query, keys: Array, limits: Array) -> Array:
        """For each row, the cells that may hold a sample whose squared distance is within limit."""
        xp, dtype = namespace(keys), keys.dtype
        anchors = xp.argmin(keys, axis=1)
        room = xp.take(self.slopes, anchors, axis=0)
        room *= xp.astype(xp.sqrt(limits), dtype)
        room -= xp.take(self.least, anchors, axis=0)
        room -= keys
        own = xp.min(keys, axis=1, keepdims=True) + xp.astype(self.slack * query.norms, dtype)
        return room >= -own


def near_cells(keys: Array, count: int) -> Array:
    """For each row, `count` different cells, most of its nearest among them.

    Each is the nearest of every count-th cell. Cells that lie together mostly follow each other.
    """
    place, (rows, n_cells) = Place.of(keys), keys.shape
    xp, depth = place.xp, n_cells // count
    classes = xp.reshape(keys[:, : depth * count], (rows, depth, count))
    return xp.argmin(classes, axis=1) * count + place.arange(0, count)


def first_cells(k: int, schedule: Schedule) -> int:
    """How many near cells give a limit for the k nearest that is close to the final one."""
    return min(max(-(-max(12 * k, 256) // schedule.cell), 3), schedule.n_cells)
