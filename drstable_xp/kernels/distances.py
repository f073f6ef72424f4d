"""The public kernels that start from data: all distances, and the nearest samples."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from drstable_xp.core import validation
from drstable_xp.core.results import Result, index_of, long_frame, row_index
from drstable_xp.core.typing import ArrayLike
from drstable_xp.errors import Message, Setting
from drstable_xp.execution.neighbours import neighbours
from drstable_xp.execution.planning import Route
from drstable_xp.execution.settings import Execution, as_execution
from drstable_xp.runtime.arrays import Array, dense_rows
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.spaces.base import all_distances
from drstable_xp.spaces.domains import check_headings
from drstable_xp.spaces.factory import make_space, seen_from
from drstable_xp.spaces.metrics import Metric, MetricLike

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Neighbours(Result):
    """The nearest samples of some rows, from `kernels.nearest_neighbours`.

    Its `to_frame` has a row for each (row, k), and the columns `index` and `distance`.

    Attributes
    ----------
    rows : array of shape (rows,)
        The samples, or the queries, whose neighbours these are.
    indices, distances : array of shape (rows, k)
        The positions of their neighbours and the distances to them, nearest first. An inner
        product is given negated.
    route : Route
        Which search ran, and why.

    Examples
    --------
    >>> import drstable_xp as dx
    >>> X = [[0.0], [1.0], [3.0], [7.0]]
    >>> found = dx.kernels.nearest_neighbours(X, k=2, rows=[3])
    >>> found.rows, found.indices, found.distances
    (array([3]), array([[2, 1]]), array([[4., 6.]]))
    """

    rows: Array
    indices: Array
    distances: Array
    route: Route
    _index: pd.Index | None = None

    def _table(self) -> pd.DataFrame:
        tables = {"index": self.indices, "distance": self.distances}
        return long_frame(tables, self.rows, range(1, self.indices.shape[1] + 1), names=self._index)


@on_input_device
def pairwise_distances(
    X: ArrayLike, Y: ArrayLike | None = None, *, metric: MetricLike = "euclidean", p: float = 2.0
) -> Array:
    """The reference distances from each row of X to each row of Y, or of X itself.

    Parameters
    ----------
    X : array-like of shape (N, features)
        The data, or its square or condensed distances with metric="precomputed".
    Y : array-like of shape (M, features), optional
        Other samples. It cannot go with metric="precomputed".
    metric : str or callable, default "euclidean"
        The distance in the data: a name such as "cosine" or "manhattan", "precomputed", or a
        function of two rows.
    p : float, default 2.0
        The order of the "minkowski" metric.

    Returns
    -------
    array of shape (N, M) or (N, N)
        In float64, on the device of X.

    Examples
    --------
    >>> import drstable_xp as dx
    >>> dx.kernels.pairwise_distances([[0, 0], [3, 4]])
    array([[0., 5.],
           [5., 0.]])
    """
    parsed = Metric.parse(metric, p)
    if Y is None:
        space = make_space(X, parsed, "X")
        count, first = space.n, 0
    else:
        if parsed.name == "precomputed":
            raise ValueError(Message("Y cannot be given with ", Setting("metric", "precomputed")))
        for name, value in ("X", X), ("Y", Y):
            check_headings(validation.columns_of(value), parsed, name)
        both, count = _stacked(X, Y)
        space = make_space(both, parsed, "X stacked on Y")
        first = count
    return all_distances(space, count, first)


def _stacked(X: Any, Y: Any) -> tuple[Array, int]:
    Y = validation.in_column_order(Y, validation.columns_of(X), "Y", "X")
    arrays = {name: validation.as_array(value, name) for name, value in (("X", X), ("Y", Y))}
    xp = validation.common_device(arrays).xp
    X, Y = (validation.as_features(array, name) for name, array in arrays.items())
    if X.shape[1] != Y.shape[1]:
        raise ValueError(f"X has {X.shape[1]} features but Y has {Y.shape[1]}")
    return xp.concat([dense_rows(x, slice(0, x.shape[0])) for x in (X, Y)]), X.shape[0]


@on_input_device
def nearest_neighbours(
    X: ArrayLike,
    *,
    k: int,
    metric: MetricLike = "euclidean",
    p: float = 2.0,
    rows: ArrayLike | None = None,
    queries: ArrayLike | None = None,
    execution: Execution | None = None,
) -> Neighbours:
    """The exact k nearest other samples of each row of X, ties to the lower index.

    Parameters
    ----------
    X : array-like of shape (N, features)
        The data, or its square or condensed distances with metric="precomputed".
    k : int
        How many, from 1 to N − 1, or to N for `queries`.
    metric : str or callable, default "euclidean"
        The distance in the data: a name such as "cosine" or "manhattan", "precomputed", or a
        function of two rows.
    p : float, default 2.0
        The order of the "minkowski" metric.
    rows : array-like of int, optional
        Find the neighbours of these samples only; all of X is still searched for them.
    queries : array-like of shape (M, features), optional
        Rows that are not in X, whose nearest rows of X are wanted instead. With
        metric="precomputed", their distances to the N samples. `rows` then picks among these.
    execution : Execution, optional
        Memory, threads, accelerator and cluster; by default `Execution()`, as in every call.

    Returns
    -------
    Neighbours
        Their indices and distances, nearest first.

    Examples
    --------
    >>> import drstable_xp as dx
    >>> X = [[0.0], [1.0], [3.0], [7.0]]
    >>> found = dx.kernels.nearest_neighbours(X, k=2)
    >>> found.indices.tolist()
    [[1, 2], [0, 2], [1, 0], [2, 1]]
    >>> dx.kernels.nearest_neighbours(X, k=2, queries=[[6.0]]).indices.tolist()
    [[3, 2]]
    """
    parsed = Metric.parse(metric, p, for_ranks=True)
    if queries is None:
        space = make_space(X, parsed, "X")
    else:
        space = seen_from(queries, "queries", X, parsed, "X")
    k = validation.whole_number(k, "k", 1, space.n_others, f" for {space.n} samples")
    rows = validation.as_rows(rows, space.viewer.n, space.device)
    found = neighbours(space, rows, k, as_execution(execution))
    index = row_index(index_of(X if queries is None else queries), space.viewer.n)
    return Neighbours(rows, found.samples, found.distances, found.routes[0], index)
