"""The embedding itself, coloured by each point's score."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize

from drstable_xp.core import validation
from drstable_xp.core.alignment import row_order
from drstable_xp.core.results import Result
from drstable_xp.core.typing import ArrayLike
from drstable_xp.embeddings.base import Embedding
from drstable_xp.plot import style
from drstable_xp.quality.neighbourhood.scores import Evaluation
from drstable_xp.runtime.arrays import is_sparse, to_host
from drstable_xp.runtime.interchange import on_input_device

MOST_DOTS = 20_000
CELLS = 160
UNSCORED = "#d9d9d9"


@on_input_device
def pointwise(
    result: Evaluation,
    embedding: ArrayLike,
    *,
    measure: str = "trustworthiness",
    k: int | None = None,
    limits: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The first two components, coloured by each point's score; darker is worse.

    Above 20,000 points a cell shows their mean. Rows that were not sampled are grey. A single
    component is drawn against the score.

    Parameters
    ----------
    result : Evaluation
        From `evaluate`, or one entry of `compare`.
    embedding : array-like of shape (N, components)
        The coordinates that it scored. A data frame is matched by index.
    measure : str, default "trustworthiness"
        The name of one of the result's measures.
    k : int, optional
        One of the sizes that were scored; by default the smallest.
    limits : tuple of float, optional
        The scores at the two ends of the colours. By default they leave out the worst 1%.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> from drstable_xp import plot
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> plot.pointwise(dx.evaluate(X, X[:, :3]), X[:, :3]).get_xlabel()
    'Component 1 of 3'
    """
    style.expect(result, Evaluation, "evaluate, or one entry of compare")
    title = style.title(result, measure)
    sizes = to_host(result.k).tolist()
    k = min(sizes) if k is None else k
    if k not in sizes:
        raise ValueError(f"k must be one of the sizes that were scored, {sizes}, not {k!r}")
    points, width = coordinates(embedding, result.n_samples, result.pointwise)
    values = to_host(getattr(result.pointwise, measure))[:, sizes.index(k)]
    scored = points[to_host(result.pointwise.rows)]
    label = f"{title} at k = {k}"
    best = max(values.max(), 1.0)  # which only the mixing exceeds
    low, high = limits or (min(np.quantile(values, 0.01), 0.99 * best), best)
    ax = style.axes(ax)
    look = {"cmap": style.SHADES, "norm": Normalize(low, high)}
    if width == 1:
        scored = np.column_stack([scored, values])
        ax.set(xlabel="Component 1", ylabel=label)
    else:
        if len(scored) < len(points):
            _draw(ax, points, np.zeros(len(points)), True, cmap=ListedColormap([UNSCORED]))
        more = f" of {width}" if width > 2 else ""
        ax.set(xlabel=f"Component 1{more}", ylabel=f"Component 2{more}")
    drawn = _draw(ax, scored, values, width > 1, **look)
    if width > 1:
        ax.set_aspect("equal", adjustable="datalim")
    ax.locator_params(nbins=5)
    label += ", cell mean" if len(scored) > MOST_DOTS else ""
    ax.figure.colorbar(drawn, ax=ax, label=label, extend="min" if values.min() < low else "neither")
    return ax


def coordinates(embedding: Any, n: int, result: Result) -> tuple[np.ndarray, int]:
    """At most two columns on the host, in the result's row order, and how many there were."""
    given = embedding.embedding if isinstance(embedding, Embedding) else embedding
    points = validation.as_features(validation.as_array(given, "embedding"), "embedding")
    rows, width = points.shape
    if rows != n:
        raise ValueError(f"embedding has {rows} rows, but the result is of {n} samples")
    points = points[:, : min(width, 2)]
    points = to_host(points.toarray() if is_sparse(points) else points).astype(np.float64)
    order = row_order(embedding, "embedding", result, "the result")
    return points if order is None else points[order], width


def dot_size(n: int) -> float:
    return float(np.clip(12_000 / n, 1.5, 30))


def _draw(ax: Axes, points: np.ndarray, values: np.ndarray, square: bool, **look: Any) -> Any:
    if len(points) <= MOST_DOTS:
        order = np.argsort(-values, stable=True)
        x, y = points[order].T
        size = dot_size(len(points))
        return ax.scatter(x, y, size, values[order], linewidths=0, rasterized=True, **look)
    corner = points.min(axis=0)
    spans = np.ptp(points, axis=0)
    step = np.full(2, spans.max()) if square else spans
    step = np.where(step > 0, step, 1.0) / CELLS
    cells = np.minimum((points - corner) / step, CELLS - 1).astype(np.int64)
    shape = cells.max(axis=0) + 1
    flat = np.ravel_multi_index(tuple(cells.T), shape)
    size = shape.prod()
    counts = np.ma.masked_equal(np.bincount(flat, minlength=size), 0)
    means = (np.bincount(flat, values, size) / counts).reshape(shape)
    x, y = (corner[c] + step[c] * np.arange(shape[c] + 1) for c in range(2))
    ax.use_sticky_edges = False
    return ax.pcolormesh(x, y, means.T, rasterized=True, **look)
