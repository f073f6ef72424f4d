"""The slowest modes of a random walk on a weighted graph, checked row by row."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from drstable_xp.embeddings.graph import preconditioner
from drstable_xp.errors import (
    Advice,
    ConvergenceError,
    Message,
)
from drstable_xp.execution.running import progress_bar
from drstable_xp.execution.settings import Execution, Resources
from drstable_xp.linalg.eigen import signs, solve, solver_bytes
from drstable_xp.runtime.arrays import (
    Array,
    Device,
    sparse_product,
    to_host,
)

TOLERANCE = 1e-10
ROW_TOLERANCE = 1e-6  # of each row's own equation, relative to the column's largest entry
SMALLEST_GAP = 1e-12
NEGLIGIBLE = 1e-6
SLOW = 0.03  # a Laplacian eigenvalue below which a coarse graph helps


@dataclass(frozen=True, eq=False)
class Weighted:
    """A host CSR array of weights, and what to say when they are too uneven to solve."""

    weights: Any
    device: Device
    t: float | None
    advice: str
    may_join: bool = False
    width: float = math.inf  # the root of t, which may itself be out of range

    def advised(self, finding: str) -> Message:
        return Message(finding, Advice("; ", self.advice))


class FallsApartError(ValueError):
    """To rounding, the graph has several connected components."""


def _rescaled(matrix: Any, left: np.ndarray, right: np.ndarray) -> Any:
    result = matrix.copy()
    result.data = matrix.data * np.repeat(left, np.diff(matrix.indptr)) * right[matrix.indices]
    return result


class Spectrum(NamedTuple):
    """What `_walk` gives, the sum of its weights, their graph, and whether that was bridged."""

    values: Array
    vectors: Array
    residuals: Array
    volume: float
    graph: Weighted
    is_bridged: bool = False


def demand_room(n: int, count: int, device: Device, execution: Execution) -> None:
    """Refuse a budget too small for `walk_eigenpairs`, before its graph is made."""
    needed = solver_bytes(n, count + 1, sparse=True) + 32 * preconditioner.patch_count(n) ** 2
    Resources.of(execution, device).demand(needed, f"embedding {n} samples")


def walk_eigenpairs(graph: Weighted, alpha: float, count: int, execution: Execution) -> Spectrum:
    """`_walk` on the weights over their two degrees to the power alpha."""
    factors = graph.weights.sum(axis=1) ** -alpha
    weights = _rescaled(graph.weights, factors, factors)
    try:
        return Spectrum(*_walk(weights, graph, count, execution), weights.sum(), graph)
    except FallsApartError:
        if not graph.may_join:
            raise
    joined = replace(graph, weights=_bridged(graph.weights), may_join=False)
    return walk_eigenpairs(joined, alpha, count, execution)._replace(is_bridged=True)


def _bridged(weights: Any) -> Any:
    """Negligible edges of the heaviest spanning tree take the weight of a median edge, 1/e."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    costs = weights.copy()
    costs.data = 1 - np.log(costs.data)
    if costs.nnz < 2**31:  # SciPy 1.15 takes only 32-bit indices here
        costs.indices = costs.indices.astype(np.int32)
        costs.indptr = costs.indptr.astype(np.int32)
    tree = minimum_spanning_tree(costs)
    tree.data = np.where(tree.data > 1 - math.log(NEGLIGIBLE), math.exp(-1), 0.0)
    return weights.maximum(tree + tree.T)


def _walk(
    weights: Any, graph: Weighted, count: int, execution: Execution
) -> tuple[Array, Array, Array]:
    """The top μ and f of Wf = μDf with fᵀDf = 1, without the constant f, and the residuals."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    device, n = graph.device, weights.shape[0]
    xp = device.xp
    order = reverse_cuthill_mckee(weights, symmetric_mode=True)  # neighbours close in memory
    weights = weights[order][:, order]
    degrees = weights.sum(axis=1)
    roots = np.sqrt(degrees)
    scaled = _rescaled(weights, 1 / roots, 1 / roots)
    symmetric = sparse_product(scaled, device)
    with progress_bar(execution, "eigenvectors", None, "products") as bar:

        def product(vectors: Array) -> Array:
            bar.update()
            return symmetric(vectors)

        inverse = functools.cache(
            lambda: preconditioner.rough_inverse(scaled, roots, product, device)
        )

        def shortcut(residuals: Array, last: float) -> Array:
            return inverse()(residuals) if 1 - last < SLOW else None

        try:
            pairs = solve(product, n, device, count + 1, TOLERANCE, sparse=True, shortcut=shortcut)
        except ConvergenceError as error:
            finding = Message.of(error).without_advice()
            raise ConvergenceError(graph.advised(finding)) from error

    # The constant solution is known. Moving it to the bottom parts it from any close neighbour.
    overlap = to_host(device.asarray(roots / np.linalg.norm(roots)) @ pairs.eigenvectors)
    small = np.diag(to_host(pairs.eigenvalues)) - 3 * np.outer(overlap, overlap)
    values, mixes = (x[..., :0:-1] for x in np.linalg.eigh(small))
    if 1 - values[0] < SMALLEST_GAP:
        raise FallsApartError(
            graph.advised("the graph is held together only by negligible weights")
        )
    vectors = (pairs.eigenvectors @ device.asarray(mixes)) / device.asarray(roots[:, None])
    values = device.asarray(values)

    # Dividing by a tiny degree magnifies an outlier's error. Its own equation restores it.
    walk = sparse_product(_rescaled(weights, 1 / degrees, np.ones(n)), device)
    light = device.asarray(degrees[:, None] < 1e-6 * np.median(degrees))
    solvable = xp.abs(values) > 1e-3
    for _ in range(200):
        image = walk(vectors)
        residuals = xp.max(xp.abs(image - vectors * values), axis=0)
        residuals = residuals / xp.max(xp.abs(vectors), axis=0)
        if xp.all(residuals <= TOLERANCE) or not xp.any(light):
            break
        vectors = xp.where(light & solvable, image / xp.where(solvable, values, 1.0), vectors)
    if not xp.all(residuals <= ROW_TOLERANCE):
        raise ConvergenceError(
            graph.advised(
                "some samples are too weakly connected to be placed (a row's residual is "
                f"{float(xp.max(residuals)):.2g})"
            )
        )
    vectors = xp.take(vectors, device.asarray(np.argsort(order)), axis=0)
    return values, vectors * signs(vectors), residuals
