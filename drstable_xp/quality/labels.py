"""Labels of any kind, as integer codes in the order of the original's rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import array_api_compat as compat
import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.alignment import ids_of, refuse_two_orders, row_order
from drstable_xp.quality.pairing import Arguments, first_framed
from drstable_xp.runtime.arrays import to_host
from drstable_xp.runtime.interchange import library_of, taken_in, unwrapped


@dataclass(frozen=True)
class Labels:
    """The distinct labels in order, and each sample's position among them."""

    names: tuple[Any, ...]
    codes: np.ndarray

    @classmethod
    def of(cls, labels: Any, arguments: Arguments, n: int, name: str = "labels") -> Labels:
        """`arguments` are those of `matched_spaces`. Categories keep their own order."""
        import pandas as pd

        framed = first_framed(arguments)
        first = next(iter(arguments))
        if framed != first:  # that argument was paired by position, so the labels must be too
            refuse_two_orders([ids_of(arguments[framed][0], framed), ids_of(labels, name)])
        order = row_order(labels, name, arguments[framed][0] if framed == first else None, first)
        values = _label_column(labels, name)
        if values.shape != (n,):
            raise ValueError(
                f"{name} must have one entry for each of {n} samples, not shape {values.shape}"
            )
        try:
            codes, names = pd.factorize(values, sort=True)
        except TypeError:  # labels that have no order are taken as they come
            codes, names = pd.factorize(values)
        if codes.min() < 0:
            raise ValueError(f"{name} has no value in row {codes.argmin()}; give such rows a label")
        return cls(
            tuple(names.tolist()), (codes if order is None else codes[order]).astype(np.int64)
        )

    @classmethod
    def if_given(
        cls, labels: Any, arguments: Arguments, n: int, name: str = "labels"
    ) -> Labels | None:
        return None if labels is None else cls.of(labels, arguments, n, name)


def _label_column(labels: Any, name: str) -> Any:
    """A pandas vector, which keeps categories, dates and tuples whole; else a NumPy array."""
    import pandas as pd

    validation.refuse_unreadable(labels, name)
    validation.refuse_masked(labels, name)
    labels = taken_in(unwrapped(labels), name)
    if isinstance(labels, pd.DataFrame) and labels.shape[1] == 1:
        return labels.iloc[:, 0]
    if isinstance(labels, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return labels
    if isinstance(labels, list | tuple) and labels and library_of(labels[0]):
        labels = [taken_in(x, name).tolist() for x in labels]  # tensors hash by identity
    if isinstance(labels, list | tuple) and any(isinstance(x, tuple) for x in labels):
        return pd.Series(list(labels), dtype=object)
    values = to_host(labels) if compat.is_array_api_obj(labels) else np.asarray(labels, object)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    return pd.Series(values) if values.ndim == 1 and values.dtype.kind in "mM" else values
