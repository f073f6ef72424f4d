"""Kernel PCA: classical MDS of a kernel's matrix."""

from __future__ import annotations

from dataclasses import dataclass

from drstable_xp.core import validation
from drstable_xp.core.results import keeps_names
from drstable_xp.core.typing import ArrayLike
from drstable_xp.embeddings.base import Embedding, component_count
from drstable_xp.embeddings.mds.gram import Coordinates, Tile, coordinates
from drstable_xp.embeddings.pca.kernel_matrix import ByKernel, gaussian_coordinates, product_tile
from drstable_xp.embeddings.placing.new_rows import OldRows
from drstable_xp.execution.settings import Execution, as_execution
from drstable_xp.runtime.arrays import Device
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.spaces.factory import make_space
from drstable_xp.spaces.metrics import Metric


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KernelPCAResult(Embedding):
    """The result of `kernel_pca`.

    Attributes
    ----------
    embedding : array of shape (N, components)
        The coordinates, on the input's device.
    method : str
        Always "kernel_pca".
    eigenvalues, residuals : array of shape (components,)
        Each component's eigenvalue, and the residual of its equation.
    gamma : float or None
        The kernel's γ, if it has one.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> dx.kernel_pca(X).gamma, f"{dx.kernel_pca(1000 * X).gamma:.0e}"
    (0.25, '2e-07')
    """

    gamma: float | None


@on_input_device
@keeps_names
def kernel_pca(
    X: ArrayLike,
    *,
    n_components: int = 2,
    kernel: str = "rbf",
    gamma: float | None = None,
    degree: int = 3,
    coef0: float = 1.0,
    execution: Execution | None = None,
) -> KernelPCAResult:
    """Principal components in the feature space of one of scikit-learn's kernels.

    Parameters
    ----------
    X : array-like of shape (N, features)
        The data, or the N × N kernel matrix with kernel="precomputed".
    n_components : int, default 2
        Dimensions of the embedding.
    kernel : {"rbf", "poly", "linear", "precomputed"}, default "rbf"
        exp(−γ·d²), (γ·x·y + coef0)^degree, x·y, or X itself.
    gamma : float, optional
        γ; by default 1 / features. Where "rbf" would then be too narrow for the data, as with
        unscaled features, it is 1 / the median d².
    degree : int, default 3
        The power of "poly".
    coef0 : float, default 1.0
        The constant of "poly".
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Returns
    -------
    KernelPCAResult
        The coordinates, the eigenvalues of the centred kernel matrix, and the `gamma` used. It
        can place new samples.

    References
    ----------
    - Schölkopf, Smola and Müller (1998). Nonlinear component analysis as a kernel eigenvalue
      problem. Neural Computation 10, 1299-1319.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> dx.kernel_pca(X, gamma=0.01).eigenvalues.round(2)
    array([18.42, 10.28])
    """
    validation.one_of(kernel, "kernel", ("rbf", "poly", "linear", "precomputed"))
    given = kernel == "precomputed"
    X = (
        validation.as_symmetric(X, "X")
        if given
        else validation.as_features(validation.as_array(X, "X"), "X")
    )
    n, width = X.shape
    device = Device.of(X)
    count = component_count(n_components, n)
    gamma = None if gamma is None else validation.positive(gamma, "gamma")
    degree = validation.whole_number(degree, "degree", 1)
    execution = as_execution(execution)

    def solved(tile: Tile) -> Coordinates:
        return coordinates(tile, n, 1 if given else width, device, count, execution)

    if kernel == "rbf":
        space = make_space(X, Metric("sqeuclidean"), "X")
        found, gamma = gaussian_coordinates(space, gamma, solved)
        placing = ByKernel(OldRows.of(space), found, kernel, gamma, degree, float(coef0))
    else:
        gamma = gamma or 1 / width
        found = solved(product_tile(X, kernel, gamma, degree, float(coef0)))
        metric = Metric("inner_product" if kernel == "poly" else "sqeuclidean")
        features = None if given else OldRows.of(make_space(X, metric, "X"))
        placing = ByKernel(features, found, kernel, gamma, degree, float(coef0)).less_first(X)
    return KernelPCAResult(
        gamma=gamma if kernel in ("rbf", "poly") else None,
        embedding=found.embedding,
        method="kernel_pca",
        eigenvalues=found.eigenvalues,
        residuals=found.residuals,
        _place_new=placing,
    )
