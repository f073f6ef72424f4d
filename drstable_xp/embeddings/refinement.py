"""Move given points so that their neighbourhoods become those of a space.

The objective is t-SNE's, at several perplexities at once. A point is repelled exactly by those
closest to it in the picture. A batch of points, scaled up, stands for the rest, so a step is O(N).
"""

from __future__ import annotations

from typing import Any

import numpy as np

from drstable_xp.backend import Array, Place, namespace, spans, to_host
from drstable_xp.errors import Message, Setting
from drstable_xp.execution.neighbours import Nearby, neighbours
from drstable_xp.execution.running import progress_bar
from drstable_xp.execution.settings import Execution, Resources
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.factory import make_space
from drstable_xp.spaces.metrics import Metric
from drstable_xp.threads import in_threads

PERPLEXITIES = (4, 16, 48)
NEIGHBOURS = 96
STEPS = 150
MOMENTUM, RATE = 0.85, 2.0
BATCH = 512
CLOSEST, STEPS_PER_SEARCH = 24, 10


def refined(space: Space, start: Array, execution: Execution) -> Array:
    """The steps magnify rounding errors, so what goes in is first rounded to a coarse grid."""
    place, n = space.place, space.n
    xp, k, resources = place.xp, min(NEIGHBOURS, n - 1), Resources.of(execution, place)
    advice = Message(", or try ", Setting("method", "classical_mds"))
    resources.demand(100 * n * k, f"refining {n} samples", advice)
    found = neighbours(space, place.arange(0, n), k, execution)
    affinities = _affinities(to_host(found.samples), found.distances)
    del found
    blocks = list(spans(n, 2 * place.chunk // BATCH))
    edges = [_Edges(affinities[rows], rows, place) for rows in blocks]
    del affinities

    generator = np.random.default_rng(0)
    points = start / (float(xp.max(xp.abs(start))) or 1.0)
    points = points * (n**0.5 / _spread(points))
    points = xp.round(points * 2**10) / 2**10 + place.asarray(
        generator.normal(0, 0.01, start.shape)
    )
    batches = [place.asarray(x) for x in np.array_split(generator.permutation(n), -(-n // BATCH))]
    quiet = resources.as_execution()
    velocity, threads = xp.zeros_like(points), min(resources.threads, len(blocks))
    with progress_bar(execution, "refining", STEPS, "steps") as bar:
        for step in range(STEPS):
            if step % STEPS_PER_SEARCH == 0:
                picture = make_space(points, Metric("sqeuclidean"), "the embedding")
                closest = neighbours(picture, place.arange(0, n), min(CLOSEST, n - 1), quiet)
            force = _force(points, batches[step % len(batches)], closest, edges, threads)
            velocity = MOMENTUM * velocity + RATE * (1 - step / STEPS) * force
            points = points + velocity
            bar.update()
    return points - xp.mean(points, axis=0)


def _spread(points: Array) -> float:
    """The largest standard deviation, unless a few far points make it dwarf the others' extent."""
    host = to_host(points)
    deviation = float(host.std(axis=0).max()) or 1.0
    bulk = 2 * float(np.quantile(np.abs(host - np.median(host, axis=0)), 0.9, axis=0).max())
    return bulk if 1e-9 * deviation < bulk < deviation else deviation


def _affinities(samples: np.ndarray, distances: Array) -> Any:
    """A symmetric host CSR array, whose rows sum to about 1."""
    from scipy.sparse import csr_array

    xp, (n, k) = namespace(distances), samples.shape
    squares = distances**2 - distances[:, :1] ** 2
    squares = squares / xp.where(squares[:, -1:] > 0, squares[:, -1:], 1.0)
    total = xp.zeros_like(squares)
    for perplexity in PERPLEXITIES:
        log_precision = xp.zeros_like(squares[:, :1]) + 6.0
        for halving in range(12):  # bisect for the precision that gives this perplexity
            exponents = squares * xp.exp(log_precision)
            weights = xp.exp(-exponents)
            sums = xp.sum(weights, axis=1, keepdims=True)
            entropy = xp.log(sums) + xp.sum(weights * exponents, axis=1, keepdims=True) / sums
            too_wide = xp.astype(entropy > float(np.log(min(perplexity, k / 2))), xp.float64)
            log_precision = log_precision + (2 * too_wide - 1) * 4 / 2**halving
        total += weights / sums
    values = np.rint(to_host(total).ravel() * 2**14) / (2**15 * len(PERPLEXITIES))
    matrix = csr_array((values, samples.ravel(), np.arange(n + 1) * k), shape=(n, n))
    return (matrix + matrix.T).tocsr().sorted_indices()


class _Edges:
    """The affinities of a block of rows, on the device."""

    def __init__(self, matrix: Any, rows: slice, place: Place) -> None:
        own = np.repeat(np.arange(rows.start, rows.stop), np.diff(matrix.indptr))
        self.rows, self.weights = rows, place.asarray(matrix.data)
        self.own, self.others, self.bounds = (
            place.asarray(x.astype(np.int64)) for x in (own, matrix.indices, matrix.indptr)
        )

    def pull(self, coordinates: list[Array]) -> Array:
        xp = namespace(self.weights)
        gaps = [xp.take(x, self.others) - xp.take(x, self.own) for x in coordinates]
        strength = self.weights / sum((gap * gap for gap in gaps), 1.0)
        running = (xp.cumulative_sum(gap * strength, include_initial=True) for gap in gaps)
        return xp.stack([xp.diff(xp.take(x, self.bounds)) for x in running], axis=1)


def _force(
    points: Array, batch: Array, closest: Nearby, edges: list[_Edges], threads: int
) -> Array:
    """N/4 times the objective's downhill gradient."""
    xp, n = namespace(points), points.shape[0]
    coordinates = [points[:, c] + 0.0 for c in range(points.shape[1])]
    norms = xp.sum(points * points, axis=1, keepdims=True)
    left = xp.concat([-2 * points, norms + 1, xp.ones_like(norms)], axis=1)
    right = xp.take(xp.concat([points, xp.ones_like(norms), norms], axis=1), batch, axis=0)

    def part(block: _Edges) -> tuple[Array, Array, Array]:
        # The batch is taken to be no nearer than the last of the closest, who make up the rest.
        rows, weight = block.rows, n / batch.shape[0]
        reach = 1 + closest.distances[rows, -1:]
        far = 1 / xp.maximum(left[rows, :] @ right.T, reach)
        total = weight * xp.sum(far) - xp.sum(1 / reach)  # less each point's own term
        far *= far
        sums = far @ right
        push = weight * (points[rows, :] * sums[:, -2:-1] - sums[:, :-2])
        gaps = [x[rows][:, None] - x[closest.samples[rows, :]] for x in coordinates]
        near = 1 / xp.minimum(sum((gap * gap for gap in gaps), 1.0), reach)
        strength = near * near - 1 / reach**2
        push += xp.stack([xp.sum(gap * strength, axis=1) for gap in gaps], axis=1)
        return block.pull(coordinates), push, total + xp.sum(near - 1 / reach)

    pulls, pushes, totals = zip(*in_threads(part, edges, threads, len(edges) > 1), strict=True)
    return xp.concat(pulls) + xp.concat(pushes) * (n / sum(totals))
