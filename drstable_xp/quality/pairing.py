"""Check an original, its embeddings and its labels together, and match their rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import array_api_compat as compat
import numpy as np

from drstable_xp import inputs
from drstable_xp.backend import to_host
from drstable_xp.kernels.making import make_space
from drstable_xp.kernels.metrics import Metric
from drstable_xp.kernels.spaces import Space


def matched_spaces(arguments: Mapping[str, tuple[Any, Metric]]) -> list[Space]:
    """Spaces over the same samples, on one device. Keys name the arguments in errors."""
    first, arrays = next(iter(arguments)), {}
    framed = _first_framed(arguments)
    for name, (value, metric) in arguments.items():
        arrays[name] = array = inputs.as_array(value, name)
        order = row_order(value, name, arguments[framed][0], framed, may_move=framed == first)
        if order is not None:
            square = metric.name == "precomputed" and array.shape == (order.size,) * 2
            arrays[name] = array[np.ix_(order, order)] if square else array[order]
    inputs.common_place(arrays)
    spaces = {name: make_space(arrays[name], arguments[name][1], name) for name in arguments}
    n = spaces[first].n
    for name, space in spaces.items():
        if space.n != n:
            raise ValueError(
                f"{first} and {name} must have the same samples, but have {n} and {space.n} "
                f"(shapes {tuple(arrays[first].shape)} and {tuple(arrays[name].shape)})"
            )
    if n < 3:
        raise ValueError(f"at least 3 samples are needed, and {first} has {n}")
    return list(spaces.values())


def named_embeddings(embeddings: Any) -> dict[Any, str]:
    """Each key of a mapping of embeddings, and what to call that embedding in errors."""
    if not isinstance(embeddings, Mapping) or not embeddings:
        raise TypeError('embeddings must be a non-empty mapping, such as {"pca": Y, "umap": Z}')
    return {name: f"embedding {name!r}" for name in embeddings}


def _has_index(value: Any) -> bool:
    return hasattr(value, "iloc")


def _first_framed(arguments: Mapping[str, tuple[Any, Metric]]) -> str:
    """The first argument that has an index, or else the first."""
    framed = (name for name, (value, _) in arguments.items() if _has_index(value))
    return next(framed, next(iter(arguments)))


def row_order(value: Any, name: str, model: Any, model_name: str, may_move: bool = True) -> Any:
    """For two data frames, the positions in `value` of the model's rows; None if as they are."""
    if not (_has_index(value) and _has_index(model)) or len(value) != len(model):
        return None
    index, wanted = value.index, model.index
    if index.equals(wanted):
        return None
    if not (index.is_unique and wanted.is_unique):
        cause = "they have repeated entries"
    elif (order := index.get_indexer(wanted)).min() < 0:
        cause = f"{name} has no row {wanted[order < 0].tolist()[0]!r}"
    elif np.array_equal(index, np.arange(len(index))):  # a new frame's index says nothing
        cause = f"that of {name} only counts its rows"
    elif not may_move:
        cause = "the first argument has none to order them by"
    else:
        return order
    raise ValueError(
        f"the indexes of {model_name} and {name} disagree, and {cause}; give them the same "
        f"index, or pass {name} with .to_numpy() to match rows by position"
    )


@dataclass(frozen=True)
class Labels:
    """The distinct labels in order, and each sample's position among them."""

    names: tuple[Any, ...]
    codes: np.ndarray

    @classmethod
    def of(cls, labels: Any, arguments: Mapping[str, tuple[Any, Metric]], n: int) -> Labels:
        """`arguments` are those of `matched_spaces`. Categories keep their own order."""
        import pandas as pd

        framed = _first_framed(arguments)
        may_move = framed == next(iter(arguments))
        order = row_order(labels, "labels", arguments[framed][0], framed, may_move)
        values = _label_column(labels)
        if values.shape != (n,):
            raise ValueError(
                f"labels must have one entry for each of {n} samples, not shape {values.shape}"
            )
        try:
            codes, names = pd.factorize(values, sort=True)
        except TypeError:  # labels that have no order are taken as they come
            codes, names = pd.factorize(values)
        if codes.min() < 0:
            raise ValueError(f"labels has no value in row {codes.argmin()}; give such rows a label")
        return cls(
            tuple(names.tolist()), (codes if order is None else codes[order]).astype(np.int64)
        )


def _label_column(labels: Any) -> Any:
    """A pandas vector, which keeps categories, dates and tuples whole; else a NumPy array."""
    import pandas as pd

    if isinstance(labels, pd.DataFrame) and labels.shape[1] == 1:
        return labels.iloc[:, 0]
    if isinstance(labels, pd.Series | pd.Index | pd.Categorical):
        return labels
    if isinstance(labels, list | tuple) and any(isinstance(x, tuple) for x in labels):
        return pd.Series(list(labels), dtype=object)
    values = to_host(labels) if compat.is_array_api_obj(labels) else np.asarray(labels, object)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    return pd.Series(values) if values.ndim == 1 and values.dtype.kind in "mM" else values
