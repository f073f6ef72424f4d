"""Put new rows on an existing map, and say how well each belongs there."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from drstable_xp.core import validation
from drstable_xp.core.results import Result, frame, index_of
from drstable_xp.core.typing import ArrayLike, Seed
from drstable_xp.embeddings.placing.by_ranks import (
    NEIGHBOURS,
    place_by_ranks,
    remoteness,
    runs_within_budget,
)
from drstable_xp.execution.neighbours import neighbours
from drstable_xp.execution.settings import Execution, as_execution
from drstable_xp.quality import sampling
from drstable_xp.quality.pairing import matched_spaces
from drstable_xp.runtime.arrays import Array, dense_rows, namespace, to_host
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.domains import check_headings
from drstable_xp.spaces.factory import seen_from
from drstable_xp.spaces.metrics import AS_DRAWN, Metric, MetricLike

if TYPE_CHECKING:
    import pandas as pd

UNUSUAL = 0.05  # the p-value up to which a summary counts a row


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Placement(Result):
    """New rows on a map, as `place` returns them. It can be passed wherever its `embedding` can.

    Its `to_frame` has a row for each new row, with their index, and the columns `dim1`, `dim2` and
    so on, `kept` and `p_value`.

    Attributes
    ----------
    embedding : array of shape (M, components)
        The new rows' coordinates, on the input's device.
    kept : array of shape (M,)
        The share of a row's k nearest old rows that are also its k nearest on the map.
    p_value : array of shape (M,)
        The chance that a row like the old ones lies at least as far from its k nearest. A low one
        marks a row that is unlike them, wherever it was put.
    k : int
        The number of neighbours.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(99, 4)) * [8, 4, 2, 1]
    >>> dx.place(X, X[:, :2], [[0, 0, 0, 50]]).p_value
    array([0.01])
    """

    embedding: Array
    kept: Array
    p_value: Array
    k: int
    _compared: int  # the old rows behind the p-values
    _index: pd.Index | None = None

    def _table(self) -> pd.DataFrame:
        columns = {f"dim{c + 1}": x for c, x in enumerate(to_host(self.embedding).T)}
        return frame(columns | {"kept": self.kept, "p_value": self.p_value}, self._index)

    def _title(self) -> str:
        unusual = to_host(self.p_value) <= UNUSUAL
        kept = to_host(self.kept).mean()
        text = f"New rows: {unusual.size:,}. They keep {kept:.1%} of their {self.k} nearest. "
        if 1 / (1 + self._compared) > UNUSUAL:
            return f"{text}{self._compared} old rows are too few to show that any is unlike them"
        return (
            f"{text}At p <= {UNUSUAL}: {unusual.sum():,} ({unusual.mean():.1%}), where "
            f"rows like the old ones would give {UNUSUAL:.0%}"
        )


@on_input_device
def place(
    original: ArrayLike,
    embedding: ArrayLike,
    new: ArrayLike,
    *,
    k: int = NEIGHBOURS,
    metric: MetricLike = "euclidean",
    p: float = 2.0,
    sample: int | None = None,
    rng: Seed | None = None,
    execution: Execution | None = None,
) -> Placement:
    """Put new rows on an existing map, whichever method made it, among their true neighbours.

    The old points stay where they are, and no row's result depends on the other new rows. Even a
    row that is like none of the old ones is put among them, so read its p-value.

    Parameters
    ----------
    original : array-like of shape (N, features)
        The data of the map, dense or sparse; or its distances, with metric="precomputed".
    embedding : array-like of shape (N, components)
        The map, whose distances are taken as Euclidean.
    new : array-like of shape (M, features)
        One new row or more; with metric="precomputed", their distances to the N old ones. A data
        frame's columns are matched by name.
    k : int, default 15
        The number of neighbours to keep, from 1 to N − 1.
    metric : str or callable, default "euclidean"
        The distance in the data.
    p : float, default 2.0
        The order of the "minkowski" metric.
    sample : int, optional
        Take the p-values from only this many random old rows, which saves searching from all N.
        The places do not change.
    rng : int or numpy.random.Generator, optional
        Draws those rows. None is seed 0.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Returns
    -------
    Placement
        Each new row's coordinates, the share of its neighbours that it keeps, and its p-value.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(300, 4)) * [8, 4, 2, 1]
    >>> found = dx.place(X[:250], dx.pca(X[:250]), X[250:])
    >>> found.embedding.shape, bool(found.kept.mean() > 0.7)
    ((50, 2), True)
    """
    parsed = Metric.parse(metric, p)
    return placement(original, embedding, new, k, parsed, sample, rng, as_execution(execution))


def placement(
    original: Any,
    embedding: Any,
    new: Any,
    k: int,
    metric: Metric,
    sample: int | None,
    rng: Seed | None,
    execution: Execution,
    unprojected: Space | None = None,
) -> Placement:
    """`unprojected` has the old rows, and the new as its queries, before they were projected.

    It then gives the p-values. On axes that were fitted to the old rows, new ones shrink towards
    the centre and lose what is new about them.
    """
    arguments = {"original": (original, metric), "embedding": (embedding, AS_DRAWN)}
    space, embedded = matched_spaces(arguments)
    xp = space.device.xp
    k = validation.whole_number(k, "k", 1, space.n - 1, f" for {space.n} old rows")
    seen = seen_from(_new_rows(new, original, space), "new", space, metric, "original")
    old_rows = sampling.query_rows(space.n, sample, 0 if rng is None else rng, space.device)
    found = place_by_ranks(seen, dense_rows(embedded.data, slice(0, space.n)), k, execution)
    of_new = found.remoteness
    if unprojected is not None:
        seen = unprojected
        of_new = _remoteness_of(seen, space.device.arange(0, seen.viewer.n), k, execution)
    of_old = _remoteness_of(replace(seen, queries=None), old_rows, k, execution)
    kept = xp.astype(found.kept, found.points.dtype)
    return Placement(
        embedding=found.points,
        kept=kept / xp.full_like(kept, k),
        p_value=_p_values(of_new, of_old),
        k=k,
        _compared=old_rows.shape[0],
        _index=index_of(new),
    )


def _new_rows(new: Any, original: Any, space: Space) -> Array:
    """An array with the original's order of columns."""
    new = validation.in_column_order(new, validation.columns_of(original), "new", "original")
    check_headings(validation.columns_of(new), space.metric, "new")
    rows = validation.as_array(new, "new")
    if rows.shape[:1] == (0,):
        raise ValueError("new has no rows, so there is nothing to place")
    if rows.ndim == 1 and (space.given_width > 1 or space.metric.name == "precomputed"):
        raise ValueError("new is a vector, not a table; pass one row as X[[i]] or frame.iloc[[i]]")
    return rows


def _remoteness_of(space: Space, rows: Array, k: int, execution: Execution) -> Array:
    parts, execution = runs_within_budget(rows.shape[0], k, space.device, execution)
    found = (neighbours(space, rows[part], k, execution) for part in parts)
    return space.device.xp.concat([remoteness(x) for x in found])


def _p_values(new: Array, old: Array) -> Array:
    """(1 + the number of old rows that are at least as remote) / (1 + the number of them)."""
    xp = namespace(old)
    count = old.shape[0]
    nearer = xp.astype(xp.searchsorted(xp.sort(old, stable=False), new), xp.float64)
    return (1 + count - nearer) / xp.full_like(nearer, 1 + count)
