"""What `drstable-xp bench` times: each public kernel, and the whole job."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import drstable_xp as dx
from drstable_xp.backend import Array, Place

K = 20
BLOCK = 2**22  # entries in the block of rows × N that the whole-block kernels work on

Call = Callable[[], list[Array]]


@dataclass(frozen=True)
class Case:
    """`prepare(data, embedding, execution)` is not timed; the call that it returns is.

    accelerated: whether it is also run with each usable twin.
    tolerance: the largest absolute difference allowed between devices and accelerators.
    data: one of `bench.data.KINDS`.
    """

    prepare: Callable[[Array, Array, dx.Execution], Call]
    accelerated: bool = False
    tolerance: float = 0.0
    data: str = "clustered"


def _height(X: Array) -> int:
    return min(X.shape[0], max(BLOCK // X.shape[0], 1))


def _distances(X: Array) -> Array:
    return dx.kernels.pairwise_distances(X[: _height(X), :], X)


def _ranks(distances: Array) -> Array:
    return dx.kernels.rank_rows(distances, rows=Place.of(distances).arange(0, distances.shape[0]))


def _pairwise_distances(X: Array, Y: Array, execution: dx.Execution) -> Call:
    return lambda: [_distances(X)]


def _rank_rows(X: Array, Y: Array, execution: dx.Execution) -> Call:
    distances = _distances(X)
    return lambda: [_ranks(distances)]


def _nearest_neighbours(X: Array, Y: Array, execution: dx.Execution) -> Call:
    def call() -> list[Array]:
        found = dx.kernels.nearest_neighbours(X, k=K)
        return [found.indices, found.distances]

    return call


def _neighbourhood_mask(X: Array, Y: Array, execution: dx.Execution) -> Call:
    ranks = _ranks(_distances(Y))
    return lambda: [dx.kernels.neighbourhood_mask(ranks, k=K)]


def _masked_rank_sums(X: Array, Y: Array, execution: dx.Execution) -> Call:
    ranks, mask = _ranks(_distances(X)), dx.kernels.neighbourhood_mask(_ranks(_distances(Y)), k=K)
    return lambda: [dx.kernels.masked_rank_sums(ranks, mask, k=K)]


def _evaluate(X: Array, Y: Array, execution: dx.Execution) -> Call:
    def call() -> list[Array]:
        scores = dx.evaluate(X, Y, k=K, execution=execution)
        each = scores.pointwise
        return [scores.trustworthiness, scores.continuity, each.trustworthiness, each.continuity]

    return call


CASES = {
    "pairwise_distances": Case(_pairwise_distances),
    "rank_rows": Case(_rank_rows),
    "nearest_neighbours": Case(_nearest_neighbours),
    "neighbourhood_mask": Case(_neighbourhood_mask),
    "masked_rank_sums": Case(_masked_rank_sums),
    "evaluate": Case(_evaluate, accelerated=True),
}
