"""An embedding fitted to the ranks, from a start of its own."""

from __future__ import annotations

import numpy as np

from drstable_xp.core.typing import ArrayLike, Seed
from drstable_xp.embeddings.base import Embedding, checked
from drstable_xp.embeddings.placing.by_ranks import ByRanks
from drstable_xp.embeddings.softrank.descent import UNTANGLING, Descent, drawn_in, parted
from drstable_xp.execution.settings import Execution, as_execution
from drstable_xp.linalg.eigen import signs
from drstable_xp.runtime.arrays import Array, spans, to_host
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.metrics import Metric, MetricLike

PIVOTS = 48
SPREAD = 0.1  # of the first embedding, for each root of the number of samples


@on_input_device
def softrank(
    X: ArrayLike,
    *,
    n_components: int = 2,
    metric: MetricLike = "euclidean",
    p: float = 2.0,
    rng: Seed | None = None,
    execution: Execution | None = None,
) -> Embedding:
    """What `embed(X, "softrank")` runs."""
    space, count = checked(X, Metric.parse(metric, p), n_components)
    descent = Descent(space, count, as_seed(rng), as_execution(execution))
    points = descent.polished(untangled(descent, space, count))
    points = points * signs(points)
    return Embedding(embedding=points, method="softrank", _place_new=ByRanks.of(space, points))


def untangled(descent: Descent, space: Space, count: int) -> Array:
    """An embedding with the space's groups apart and whole, made from its distances alone."""
    generator = np.random.default_rng([descent.seed, 2])
    start = drawn_in(_by_pivots(space, count, generator)) * (SPREAD * space.n**0.5)
    return descent.run(
        UNTANGLING, space.device.asarray(parted(start, generator)), generator, "untangling"
    )


def as_seed(rng: Seed | None) -> int:
    """None is seed 0."""
    return int(np.random.default_rng(0 if rng is None else rng).integers(2**32))


def _by_pivots(space: Space, count: int, generator: np.random.Generator) -> Array:
    """Rough classical MDS, on the host, from the distances to a few samples."""
    device, n = space.device, space.n
    pivots = device.asarray(generator.choice(n, min(PIVOTS, n), replace=False))
    parts = spans(n, device.chunk // max(space.row_size, PIVOTS))
    table = np.hstack([to_host(space.reported(space.tile(pivots, part))) for part in parts])
    table /= np.median(table[table > 0]) if table.any() else 1.0
    table = np.minimum(table, 4, out=table) ** 2  # far outliers would take the axes
    table -= table.mean(axis=0)
    table -= table.mean(axis=1, keepdims=True)
    values, vectors = (x[..., : -count - 1 : -1] for x in np.linalg.eigh(table @ table.T))
    points = table.T @ vectors / np.maximum(values, 1e-12 * values[0] + 1e-300) ** 0.25
    return np.pad(points * signs(points), ((0, 0), (0, count - points.shape[1])))
