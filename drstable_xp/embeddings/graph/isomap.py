"""Isomap: classical MDS of the paths through a graph."""

from __future__ import annotations

import numpy as np

from drstable_xp.core.results import keeps_names
from drstable_xp.core.typing import ArrayLike
from drstable_xp.embeddings.base import Embedding, checked
from drstable_xp.embeddings.graph import neighbour_graph
from drstable_xp.embeddings.graph.extension import ByPaths, Reach
from drstable_xp.embeddings.mds.classical import halved_squares
from drstable_xp.embeddings.mds.gram import coordinates, least_tile_bytes
from drstable_xp.embeddings.placing.new_rows import OldRows
from drstable_xp.execution.settings import Execution, Resources, as_execution, reduced
from drstable_xp.linalg.eigen import solver_bytes
from drstable_xp.runtime.arrays import Array, Device
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.spaces.metrics import Metric, MetricLike


@on_input_device
@keeps_names
def isomap(
    X: ArrayLike,
    *,
    n_components: int = 2,
    n_neighbors: int | None = None,
    radius: float | None = None,
    metric: MetricLike = "euclidean",
    p: float = 2.0,
    disconnected: str = "join",
    execution: Execution | None = None,
) -> Embedding:
    """Classical MDS of the shortest paths through a neighbour graph.

    SciPy finds the paths on the host, which takes 12·N² bytes.

    Parameters
    ----------
    X : array-like of shape (N, features)
        The data, or its square or condensed distances with metric="precomputed".
    n_components : int, default 2
        Dimensions of the embedding.
    n_neighbors : int, optional
        Join two samples when either is among this many nearest of the other. Without a `radius`,
        the default is 15, or N − 1 if that is less.
    radius : float, optional
        Join the samples within this distance instead.
    metric : str or callable, default "euclidean"
        The distance in the data: a name such as "cosine" or "manhattan", "precomputed", or a
        function of two rows.
    p : float, default 2.0
        The order of the "minkowski" metric.
    disconnected : {"join", "raise"}, default "join"
        Join a graph in several pieces by its shortest edges, with a warning, or refuse it.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Returns
    -------
    Embedding
        The coordinates and their eigenvalues. It can place new samples.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> angle = np.linspace(0, np.pi, 50)
    >>> X = np.column_stack([np.cos(angle), np.sin(angle)])
    >>> found = dx.isomap(X, n_components=1, n_neighbors=2)
    >>> round(float(np.ptp(found.embedding)), 2)  # the length of the arc
    3.14
    """
    space, count = checked(X, Metric.parse(metric, p), n_components)
    execution = as_execution(execution)
    n = space.n
    resources = Resources.of(execution, Device.of(np.empty(0)))
    needed = 8 * n * n + max(4 * n * n, solver_bytes(n, count) + least_tile_bytes(n, 1))
    resources.demand(needed, f"Isomap of {n} samples", ", or try laplacian_eigenmaps")
    graph = neighbour_graph.neighbour_graph(space, n_neighbors, radius, disconnected, execution)
    paths = neighbour_graph.shortest_paths(graph, execution)
    unit = float(paths.max()) or 1.0

    def tile(rows: slice, columns: slice) -> Array:
        return halved_squares(space.device.asarray(paths[rows, columns]), unit)

    found = coordinates(tile, n, 1, space.device, count, reduced(execution, paths.nbytes))
    return Embedding(
        embedding=found.embedding * unit,
        method="isomap",
        eigenvalues=found.eigenvalues * unit * unit,
        residuals=found.residuals * unit * unit,
        _place_new=ByPaths(Reach(OldRows.of(space), n_neighbors, radius), graph, found, unit),
    )
