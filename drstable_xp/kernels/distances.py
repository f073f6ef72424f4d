"""The public kernels that start from data: all distances, and the nearest samples."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from drstable_xp import inputs
from drstable_xp.backend import Array, dense_rows, on_input_device
from drstable_xp.errors import Message, Setting
from drstable_xp.execution.neighbours import neighbours
from drstable_xp.execution.settings import Execution, as_execution
from drstable_xp.results import Result, long_frame
from drstable_xp.spaces.base import all_distances
from drstable_xp.spaces.factory import make_space
from drstable_xp.spaces.metrics import Metric, MetricLike

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Neighbours(Result):
    """For each sample in `rows`, the `indices` and `distances` of its k nearest, in order."""

    rows: Array
    indices: Array
    distances: Array

    def to_frame(self) -> pd.DataFrame:
        tables = {"index": self.indices, "distance": self.distances}
        return long_frame(tables, self.rows, range(1, self.indices.shape[1] + 1))


@on_input_device
def pairwise_distances(
    X: Any, Y: Any = None, *, metric: MetricLike = "euclidean", p: float = 2.0
) -> Array:
    """Reference distances in float64 from each row of X to each row of Y, or of X itself.

    With metric="precomputed", X is square or condensed and comes back square. `p` is the
    order of the Minkowski metric.
    """
    parsed = Metric.parse(metric, p)
    if Y is None:
        space = make_space(X, parsed, "X")
        count, first = space.n, 0
    else:
        if parsed.name == "precomputed":
            raise ValueError(Message("Y cannot be given with ", Setting("metric", "precomputed")))
        both, count = _stacked(X, Y)
        space, first = make_space(both, parsed, "X stacked on Y"), count
    return all_distances(space, count, first)


def _stacked(X: Any, Y: Any) -> tuple[Array, int]:
    arrays = {name: inputs.as_array(value, name) for name, value in (("X", X), ("Y", Y))}
    xp = inputs.common_place(arrays).xp
    X, Y = (inputs.as_features(array, name) for name, array in arrays.items())
    if X.shape[1] != Y.shape[1]:
        raise ValueError(f"X has {X.shape[1]} features but Y has {Y.shape[1]}")
    return xp.concat([dense_rows(x, slice(0, x.shape[0])) for x in (X, Y)]), X.shape[0]


@on_input_device
def nearest_neighbours(
    X: Any,
    *,
    k: int,
    metric: MetricLike = "euclidean",
    p: float = 2.0,
    rows: Any = None,
    execution: Execution | None = None,
) -> Neighbours:
    """The exact k nearest other samples of each row of X, ties to the lower index.

    `rows` limits the search to those samples; all of X is still searched for them. Without an
    `execution`, the search is the array-API kernel alone, on one thread.
    """
    space = make_space(X, Metric.parse(metric, p), "X")
    k = inputs.whole_number(k, "k", 1, space.n - 1, f" for {space.n} samples")
    rows = inputs.as_rows(rows, space.n, space.place)
    found = neighbours(space, rows, k, as_execution(execution))
    return Neighbours(rows, found.samples, found.distances)
