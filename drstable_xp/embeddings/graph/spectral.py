"""Laplacian eigenmaps and diffusion maps: eigenvectors of a random walk on a weighted graph."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.results import keeps_names
from drstable_xp.core.typing import ArrayLike
from drstable_xp.embeddings.base import Embedding, checked, component_count
from drstable_xp.embeddings.graph import neighbour_graph
from drstable_xp.embeddings.graph.extension import ByWalk, Reach
from drstable_xp.embeddings.graph.heat import heat_spectrum
from drstable_xp.embeddings.graph.random_walk import (
    Spectrum,
    Weighted,
    demand_room,
    walk_eigenpairs,
)
from drstable_xp.embeddings.placing.new_rows import OldRows
from drstable_xp.errors import Argument, Message, Setting
from drstable_xp.execution.settings import Execution, as_execution
from drstable_xp.linalg.eigen import signs
from drstable_xp.runtime.arrays import Device, sparse_on_host
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.spaces.metrics import Metric, MetricLike


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SpectralResult(Embedding):
    """The result of `laplacian_eigenmaps` or `diffusion_map`.

    Attributes
    ----------
    embedding : array of shape (N, components)
        The coordinates, on the input's device.
    method : str
        The name of the method.
    eigenvalues, residuals : array of shape (components,)
        Each component's eigenvalue, and its worst row's residual over its largest entry.
    t : float or None
        The heat kernel's width, as given or chosen; None if there was none.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.arange(20.0)
    >>> dx.laplacian_eigenmaps(X, radius=3).t
    4.0
    """

    t: float | None


@on_input_device
@keeps_names
def laplacian_eigenmaps(
    X: ArrayLike,
    *,
    n_components: int = 2,
    n_neighbors: int | None = None,
    radius: float | None = None,
    weights: str = "heat",
    t: float | None = None,
    metric: MetricLike = "euclidean",
    p: float = 2.0,
    disconnected: str = "join",
    execution: Execution | None = None,
) -> SpectralResult:
    """Solve Lf = λDf on a weighted neighbour graph, with L = D − W and fᵀDf = 1.

    Parameters
    ----------
    X : array-like of shape (N, features)
        The data; its distances with metric="precomputed"; or the graph's weights, dense or sparse,
        with metric="affinity".
    n_components : int, default 2
        Dimensions of the embedding.
    n_neighbors : int, optional
        Join two samples when either is among this many nearest of the other. Without a `radius`,
        the default is 15, or N − 1 if that is less.
    radius : float, optional
        Join the samples within this distance instead.
    weights : {"heat", "binary"}, default "heat"
        An edge of length d weighs exp(−d²/t), or 1.
    t : float, optional
        The width in the weights exp(−d²/t). By default the median positive d² of the edges or,
        where that fails or crowds the samples into one spot, a quarter of the largest d².
    metric : str or callable, default "euclidean"
        The distance in the data: a name such as "cosine" or "manhattan", "precomputed", "affinity",
        or a function of two rows.
    p : float, default 2.0
        The order of the "minkowski" metric.
    disconnected : {"join", "raise"}, default "join"
        Join a graph in several pieces by its shortest edges, with a warning, or refuse it.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Returns
    -------
    SpectralResult
        The f of the smallest λ, leaving out the constant one. It can place new samples.

    References
    ----------
    - Belkin and Niyogi (2003). Laplacian eigenmaps for dimensionality reduction and data
      representation. Neural Computation 15, 1373-1396.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> angle = np.linspace(0, np.pi, 50)
    >>> X = np.column_stack([np.cos(angle), np.sin(angle)])
    >>> found = dx.laplacian_eigenmaps(X, n_components=1, n_neighbors=4)
    >>> round(abs(float(np.corrcoef(found.embedding[:, 0], angle)[0, 1])), 2)
    0.99
    """
    execution = as_execution(execution)
    found, reach = _spectrum(
        X, n_components, n_neighbors, radius, weights, t, metric, p, disconnected, 0.0, execution
    )
    return SpectralResult(
        embedding=found.vectors,
        method="laplacian_eigenmaps",
        eigenvalues=1 - found.values,
        residuals=found.residuals,
        t=found.graph.t,
        _place_new=ByWalk.of(found, reach, 0.0, found.vectors),
    )


@on_input_device
@keeps_names
def diffusion_map(
    X: ArrayLike,
    *,
    n_components: int = 2,
    alpha: float = 0.5,
    steps: int = 1,
    n_neighbors: int | None = None,
    radius: float | None = None,
    t: float | None = None,
    metric: MetricLike = "euclidean",
    p: float = 2.0,
    disconnected: str = "join",
    execution: Execution | None = None,
) -> SpectralResult:
    """Coordinates μ^steps·ψ of the random walk on the heat graph of `laplacian_eigenmaps`.

    Parameters
    ----------
    X : array-like of shape (N, features)
        The data; its distances with metric="precomputed"; or the graph's weights, dense or sparse,
        with metric="affinity".
    n_components : int, default 2
        Dimensions of the embedding.
    alpha : float, default 0.5
        Each weight is first divided by its two degrees to this power: 0 keeps the effect of the
        sampling density, and 1 removes it.
    steps : int, default 1
        The length of the walk, at least 0.
    n_neighbors : int, optional
        Join two samples when either is among this many nearest of the other. Without a `radius`,
        the default is 15, or N − 1 if that is less.
    radius : float, optional
        Join the samples within this distance instead.
    t : float, optional
        The width in the weights exp(−d²/t). By default the median positive d² of the edges or,
        where that fails or crowds the samples into one spot, a quarter of the largest d².
    metric : str or callable, default "euclidean"
        The distance in the data: a name such as "cosine" or "manhattan", "precomputed", "affinity",
        or a function of two rows.
    p : float, default 2.0
        The order of the "minkowski" metric.
    disconnected : {"join", "raise"}, default "join"
        Join a graph in several pieces by its shortest edges, with a warning, or refuse it.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Returns
    -------
    SpectralResult
        The coordinates of the largest μ, leaving out the constant ψ. It can place new samples.

    References
    ----------
    - Coifman and Lafon (2006). Diffusion maps. Applied and Computational Harmonic Analysis 21,
      5-30.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> angle = np.linspace(0, np.pi, 50)
    >>> X = np.column_stack([np.cos(angle), np.sin(angle)])
    >>> dx.diffusion_map(X, n_neighbors=4).eigenvalues.round(3)
    array([0.996, 0.984])
    """
    execution = as_execution(execution)
    steps = validation.whole_number(steps, "steps", 0)
    if not isinstance(alpha, numbers.Real) or not 0 <= float(alpha) <= 1:
        raise ValueError(f"alpha must be from 0 to 1, not {alpha!r}")
    found, reach = _spectrum(
        X, n_components, n_neighbors, radius, "heat", t, metric, p, disconnected, alpha, execution
    )
    embedding = found.vectors * found.values**steps * math.sqrt(found.volume)
    embedding = embedding * signs(embedding)
    return SpectralResult(
        embedding=embedding,
        method="diffusion_map",
        eigenvalues=found.values,
        residuals=found.residuals,
        t=found.graph.t,
        _place_new=ByWalk.of(found, reach, alpha, embedding),
    )


def _spectrum(
    X: Any,
    n_components: Any,
    n_neighbors: Any,
    radius: Any,
    weights: str,
    t: Any,
    metric: MetricLike,
    p: float,
    disconnected: str,
    alpha: float,
    execution: Execution,
) -> tuple[Spectrum, Reach | None]:
    validation.one_of(weights, "weights", ("heat", "binary"))
    if metric == "affinity":
        if (n_neighbors, radius, t, weights) != (None, None, None, "heat"):
            raise ValueError(
                Message(
                    Argument("n_neighbors"),
                    ", radius, weights and t do not apply to ",
                    Setting("metric", "affinity"),
                )
            )
        given = _given(X)
        count = component_count(n_components, given.weights.shape[0], spare=1)
        demand_room(given.weights.shape[0], count, given.device, execution)
        return walk_eigenpairs(given, alpha, count, execution), None
    if t is not None and weights == "binary":
        raise ValueError(Message("t does not apply to ", Setting("weights", "binary")))
    t = None if t is None else validation.positive(t, "t")
    space, count = checked(X, Metric.parse(metric, p), n_components, spare=1)
    demand_room(space.n, count, space.device, execution)
    graph = neighbour_graph.neighbour_graph(space, n_neighbors, radius, disconnected, execution)
    solved = partial(walk_eigenpairs, alpha=alpha, count=count, execution=execution)
    reach = Reach(OldRows.of(space), n_neighbors, radius)
    if weights == "heat":
        return heat_spectrum(graph, t, disconnected == "join", space.device, solved), reach
    advice = Message("raise ", Argument("n_neighbors"))
    binary = Weighted(graph.matrix(np.ones(graph.lengths.size)), space.device, None, advice)
    return solved(binary), reach


def _given(X: Any) -> Weighted:
    """An affinity matrix, without its diagonal."""
    from scipy.sparse import triu

    X = validation.as_symmetric(X, "X")
    upper = triu(sparse_on_host(X), 1, format="csr")
    matrix = upper + upper.T
    matrix.eliminate_zeros()
    if matrix.nnz and matrix.data.min() < 0:
        raise ValueError(
            Message(Argument("X"), f" has a negative affinity ({matrix.data.min():g})")
        )
    if (count := neighbour_graph.components(matrix)[0]) > 1:
        raise ValueError(
            f"the affinities form {count} connected components, with no distances to join them "
            "by; embed each apart, or add edges"
        )
    return Weighted(matrix, Device.of(X), None, "strengthen the weakest affinities")
