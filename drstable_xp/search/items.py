"""Keys from rows to the cells that each needs, as stacks of small products of one shape."""

from __future__ import annotations

from collections.abc import Iterator

from drstable_xp.backend import Array, Place, namespace, spans, transposed
from drstable_xp.search.schedule import inverse
from drstable_xp.threads import stop_if_abandoned

TALLEST_ITEM = 64  # rows that meet a cell in one product
CACHED_KEYS = 2**17  # at a time, on a CPU


class Items:
    """Pairs of a cell and a row, as products of one shape: each of a cell and `height` rows.

    `pairs` are cell · n_rows + row, rising. An empty slot holds the row n_rows.
    """

    def __init__(self, pairs: Array, n_rows: int, n_cells: int) -> None:
        place = Place.of(pairs)
        xp = place.xp
        bounds = xp.searchsorted(pairs, place.arange(0, n_cells + 1) * n_rows)
        counts = xp.diff(bounds)
        usual = pairs.shape[0] // max(int(xp.count_nonzero(counts)), 1)
        self.height = min(max(2 ** (usual.bit_length() - 2), 2), TALLEST_ITEM)
        ends = xp.cumulative_sum((counts + (self.height - 1)) // self.height, include_initial=True)
        numbers = place.arange(0, int(ends[-1]))
        self.cells = xp.searchsorted(ends, numbers, side="right") - 1
        first = xp.take(bounds, self.cells) + (numbers - xp.take(ends, self.cells)) * self.height
        at = first[:, None] + place.arange(0, self.height)
        self.filled = at < xp.take(bounds, self.cells + 1)[:, None]
        rows = pairs[xp.where(self.filled, at, 0)] - (self.cells * n_rows)[:, None]
        self.rows = xp.where(self.filled, rows, n_rows)

    @classmethod
    def of(cls, needed: Array) -> Items:
        """From a flag for each row and cell."""
        xp = namespace(needed)
        return cls(xp.nonzero(xp.reshape(transposed(needed), (-1,)))[0], *needed.shape)

    def products(
        self, lifted: Array, panels: Array, idle: float, entries: int
    ) -> Iterator[tuple[slice, Array]]:
        """Runs of items, and a line of keys for each of their slots: `idle` in an empty one."""
        place, (_, depth, cell) = Place.of(panels), panels.shape
        xp, spare = place.xp, place.full((1, depth), 0.0)
        spare[0, -1] = idle
        lifted = xp.astype(xp.concat([lifted, spare]), panels.dtype)
        room = 8 * entries // (8 * self.height * cell + depth * (self.height + cell))
        cached = max(CACHED_KEYS // (self.height * cell) // (1 + depth // 128), 2)
        for at in spans(self.cells.shape[0], room if place.is_gpu else min(room, cached)):
            stop_if_abandoned()
            left = xp.take(lifted, xp.reshape(self.rows[at, :], (-1,)), axis=0)
            right = xp.take(panels, self.cells[at], axis=0)
            yield at, xp.reshape(xp.reshape(left, (-1, self.height, depth)) @ right, (-1, cell))


def lines_by_pair(
    lifted: Array, panels: Array, rows: Array, cells: Array, dtype: object, entries: int
) -> tuple[Array, Array]:
    """Lines of keys, and which of them runs from each of `rows` to its entry of `cells`."""
    xp, pairs = namespace(rows), cells * lifted.shape[0] + rows
    order = xp.argsort(pairs, stable=False)
    items = Items(xp.take(pairs, order), lifted.shape[0], panels.shape[0])
    shape = (items.rows.shape[0] * items.height, panels.shape[2])
    lines = xp.empty(shape, dtype=dtype, device=Place.of(rows).device)
    for at, keys in items.products(lifted, panels, 0.0, entries):
        lines[at.start * items.height : at.stop * items.height, :] = xp.astype(
            keys, dtype, copy=False
        )
    return lines, xp.take(xp.nonzero(xp.reshape(items.filled, (-1,)))[0], inverse(order))
