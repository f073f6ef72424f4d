"""What every embedding method returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from drstable_xp.core import validation
from drstable_xp.core.results import Result, frame
from drstable_xp.core.typing import ArrayLike
from drstable_xp.errors import Argument, Message
from drstable_xp.execution.settings import Execution, as_execution
from drstable_xp.runtime.arrays import Array, namespace
from drstable_xp.runtime.interchange import on_input_device
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.factory import make_space
from drstable_xp.spaces.metrics import Metric

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Embedding(Result):
    """Coordinates from an embedding method. It can be passed wherever its `embedding` can.

    Each column's entry of largest magnitude is positive. For its `transform`, it may refer to the
    data that it was made from, and a pickle of it then holds that data.

    Its `to_frame` has a row for each sample, with the input's index, and the columns `dim1`, `dim2`
    and so on.

    Attributes
    ----------
    embedding : array of shape (N, components)
        The coordinates, on the input's device.
    method : str
        The name of the method.
    eigenvalues, residuals : array of shape (components,) or None
        Each component's eigenvalue and residual, if the method solves an eigenproblem.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> found = dx.embed(X, "pca")
    >>> found.method, found.embedding.shape
    ('pca', (100, 2))
    """

    embedding: Array
    method: str
    eigenvalues: Array = None
    residuals: Array = None
    _index: pd.Index | None = None
    _columns: pd.Index | None = None
    _fingerprint: bytes | None = None
    _was_fitted: bool = False  # it comes of an embedding that was
    _place_new: Callable[[Any, Execution], Array] | None = None

    @on_input_device
    def transform(self, X: ArrayLike, *, execution: Execution | None = None) -> Array:
        """Place new samples: by the method's own formula if it has one, and else as `place` does.

        For a consensus, or an embedding by another package or a function, call `place` itself.

        Parameters
        ----------
        X : array-like of shape (M, features)
            Their features, dense or sparse. After a matrix over the pairs, such as precomputed
            distances, their entries for the N old samples. A data frame's columns are matched by
            name.
        execution : Execution, optional
            Memory, threads, accelerator and cluster.

        Returns
        -------
        array of shape (M, components)
            Their coordinates.

        Examples
        --------
        >>> import drstable_xp as dx
        >>> X = [[0.0], [1.0], [3.0], [7.0]]
        >>> dx.isomap(X, n_components=1).transform([[4.0]]).round(6)
        array([[1.25]])
        """
        X = validation.in_column_order(X, self._columns, "X", "the fitted data")
        return self._placed(X, as_execution(execution))

    def _placed(self, X: Any, execution: Execution) -> Array:
        if self._place_new is None:
            raise TypeError(
                f"this embedding, by {self.method}, does not hold the data that it was made from; "
                "place new rows on it with drstable_xp.place(original, embedding, new)"
            )
        return self._place_new(X, execution)

    def _table(self) -> pd.DataFrame:
        width = self.embedding.shape[1]
        return frame({f"dim{c + 1}": self.embedding[:, c] for c in range(width)}, self._index)

    def _was_made_from(self, fingerprint: bytes | None) -> bool:
        return fingerprint is not None and fingerprint == self._fingerprint

    def _is_fitted(self) -> bool:
        return self._was_fitted or self.method == "softrank"

    def _title(self) -> str:
        n, width = self.embedding.shape
        note = ", fitted to the rank scores" if self._is_fitted() else ""
        return f"{width}-D embedding of {n} samples, by {self.method}{note}"


def checked(X: Any, metric: Metric, n_components: Any, spare: int = 0) -> tuple[Space, int]:
    """The space to embed, and a number of components that leaves `spare` of its samples over."""
    space = make_space(X, metric, "X")
    return space, component_count(n_components, space.n, spare)


def component_count(n_components: Any, n: int, spare: int = 0) -> int:
    if n < 2:
        raise ValueError(
            Message("at least 2 samples are needed, and ", Argument("X"), " has 1 sample")
        )
    return validation.whole_number(n_components, "n_components", 1, n - spare, f" for {n} samples")


def positive_part(eigenvalues: Array, wanted: int, size: int) -> Array:
    """Eigenvalues with zero for those that rounding could explain. Warns if too few are left."""
    xp = namespace(eigenvalues)
    real = eigenvalues > 2.0**-47 * size**0.5 * xp.max(xp.abs(eigenvalues))
    values = xp.where(real, eigenvalues, 0.0)
    warn_of_zeros(values, wanted)
    return values


def warn_of_zeros(eigenvalues: Array, wanted: int) -> None:
    if (count := int(namespace(eigenvalues).count_nonzero(eigenvalues))) < wanted:
        validation.warn(
            f"only {count} of the {wanted} components have a positive eigenvalue, so the others "
            "are zero; the data has fewer dimensions, or its distances are not Euclidean"
        )


def widened(values: Array, width: int) -> Array:
    """Filled up with zeros along the last axis."""
    xp = namespace(values)
    first = xp.zeros_like(values[..., :1])
    return xp.concat([values, *[first] * (width - values.shape[-1])], axis=-1)
