"""Check an original, its embeddings and its labels together, and match their rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from drstable_xp import inputs
from drstable_xp.matching import Ids, Matched, Missing, Repeated, match_ids
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.factory import make_space
from drstable_xp.spaces.metrics import Metric


def matched_spaces(arguments: Mapping[str, tuple[Any, Metric]]) -> list[Space]:
    """Spaces over the same samples, on one device. Keys name the arguments in errors."""
    first, arrays = next(iter(arguments)), {}
    framed = first_framed(arguments)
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


def first_framed(arguments: Mapping[str, tuple[Any, Metric]]) -> str:
    """The first argument that has an index, or else the first."""
    framed = (name for name, (value, _) in arguments.items() if _has_index(value))
    return next(framed, next(iter(arguments)))


def row_order(value: Any, name: str, model: Any, model_name: str, may_move: bool = True) -> Any:
    """For two data frames, the positions in `value` of the model's rows; None if as they are."""
    if not (_has_index(value) and _has_index(model)) or len(value) != len(model):
        return None
    found = match_ids(_ids(model, model_name), _ids(value, name), trust_counts=False)
    if isinstance(found, Matched) and (may_move or found.order is None):
        return found.order
    if isinstance(found, Matched):
        cause = "the first argument has none to order them by"
    elif any(isinstance(reason, Repeated) for reason in found):
        cause = "they have repeated entries"
    elif isinstance(found[0], Missing):
        cause = f"{name} has no row {found[0].first!r}"
    else:
        cause = f"that of {name} only counts its rows"
    raise ValueError(
        f"the indexes of {model_name} and {name} disagree, and {cause}; give them the same "
        f"index, or pass {name} with .to_numpy() to match rows by position"
    )


def _ids(framed: Any, name: str) -> Ids:
    """A new frame's index, 0 to N − 1, says nothing about its rows."""
    import pandas as pd

    values = np.asarray(framed.index)
    counting = not pd.isna(values).any() and np.array_equal(values, np.arange(len(values)))
    return Ids(name, framed.index, counting)
