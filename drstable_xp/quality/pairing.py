"""Check an original, its embeddings and its labels together, and match their rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from drstable_xp import inputs
from drstable_xp.matching import (
    Ids,
    Matched,
    Missing,
    Moved,
    Repeated,
    contradiction,
    counts_rows,
    is_sorted,
    match_ids,
)
from drstable_xp.results import Result, index_of, worth_keeping
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.factory import make_space
from drstable_xp.spaces.metrics import Metric

if TYPE_CHECKING:
    import pandas as pd


def matched_spaces(arguments: Mapping[str, tuple[Any, Metric]]) -> list[Space]:
    """Spaces over the same samples, on one device. Keys name the arguments in errors."""
    first, arrays = next(iter(arguments)), {}
    model, unmoved = arguments[first][0], []
    for name, (value, metric) in arguments.items():
        arrays[name] = array = inputs.as_array(value, name)
        ids = _ids(value, name, array)
        if (order := _order(_ids(model, first), ids)) is None:
            unmoved.append(ids)
            if ids.values is None and getattr(value, "_columns", None) is not None:
                _doubt_numbered_result(_ids(model, first), name)
        else:
            square = metric.name == "precomputed" and array.shape == (order.size,) * 2
            arrays[name] = array[np.ix_(order, order)] if square else array[order]
    _refuse_two_orders(unmoved)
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


def first_framed(arguments: Mapping[str, tuple[Any, Metric]]) -> str:
    """The argument whose index names the rows once they are matched, or else the first."""
    model, *others = (_ids(value, name) for name, (value, _) in arguments.items())
    named = (ids.name for ids in others if ids.are_names and not ids.are_shuffled)
    return model.name if model.are_names else next(named, model.name)


def matched_index(arguments: Mapping[str, tuple[Any, Metric]], n: int) -> pd.Index | None:
    """What a result calls the matched rows."""
    values = [arguments[first_framed(arguments)][0], *(value for value, _ in arguments.values())]
    return worth_keeping(next((x for x in map(index_of, values) if x is not None), None), n)


def row_order(value: Any, name: str, model: Any, model_name: str, may_move: bool = True) -> Any:
    """The positions in `value` of the model's rows; None if as they are.

    Without `may_move`, both are paired by position with an argument that names no rows.
    """
    ours, theirs = _ids(model, model_name), _ids(value, name)
    if may_move:
        return _order(ours, theirs)
    _refuse_two_orders([ours, theirs])
    return _order(Ids("the first argument"), theirs)


def _order(model: Ids, other: Ids) -> np.ndarray | None:
    if other.values is None or (model.values is not None and len(model.index) != len(other.index)):
        return None
    found, name = match_ids(model, other), other.name
    if isinstance(found, Matched):
        return found.order
    is_kept = isinstance(model, _Kept) or isinstance(other, _Kept)
    if is_kept and not contradiction([model, other]):
        return None
    if isinstance(found[0], Moved):
        if model.values is None and not is_sorted(other.coordinates):
            inputs.warn(
                f"the index of {name} is shuffled, and {model.name} has none, so rows are matched "
                f"by position; if that is right, pass {name} with .to_numpy()"
            )
            return None
        raise ValueError(
            f"the index of {name} shows that its rows were reordered, and {model.name} has no ids "
            f"to match; put the rows back, or pass {name} with .to_numpy() to match by position"
        )
    if any(isinstance(reason, Repeated) for reason in found):
        cause = "they have repeated entries"
    elif isinstance(found[0], Missing):
        cause = f"{name} has no row {found[0].first!r}"
    else:
        cause = f"that of {name} only counts its rows"
    raise _disagreement(model.name, name, cause)


def _doubt_numbered_result(model: Ids, name: str) -> None:
    """For the embedding of a frame with a default index, which may since have been sorted."""
    if model.are_shuffled and model.index.is_unique:
        inputs.warn(
            f"the index of {model.name} is shuffled, and {name} is of a frame whose index was not, "
            f"so rows are matched by position; if that is right, pass its .embedding, and else "
            f"{model.name}.sort_index()"
        )


def _refuse_two_orders(tables: list[Ids]) -> None:
    if names := contradiction(tables):
        raise _disagreement(*names, "the first argument has none to order them by")


def _disagreement(first: str, second: str, cause: str) -> ValueError:
    return ValueError(
        f"the indexes of {first} and {second} disagree, and {cause}; give them the same "
        f"index, or pass {second} with .to_numpy(), or its .embedding, to match rows by position"
    )


class _Kept(Ids):
    """A result's. It stands for its array, so it goes by position unless shared ids disagree."""


def _ids(value: Any, name: str, coordinates: Any = None) -> Ids:
    """An index with no name that counts from 0 or 1 is what a new frame gets."""
    if (index := index_of(value)) is None:
        return Ids(name)
    counting = index.name in (None, "index") and counts_rows(index)
    return (_Kept if isinstance(value, Result) else Ids)(name, index, counting, coordinates)
