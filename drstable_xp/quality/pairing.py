"""Check an original and its embeddings together, match their rows, and settle their metrics."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.alignment import ids_of, refuse_two_orders, row_order
from drstable_xp.core.results import index_of, row_index
from drstable_xp.errors import Argument, Message, Setting
from drstable_xp.runtime.arrays import namespace, spans
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.domains import check_headings
from drstable_xp.spaces.factory import make_space
from drstable_xp.spaces.kinds.features import Features
from drstable_xp.spaces.metrics import Metric, MetricLike

if TYPE_CHECKING:
    import pandas as pd

# By the name that errors use, the original first. An embedding's metric may be left open.
Arguments: TypeAlias = Mapping[str, tuple[Any, Metric | None]]

PROBED_SAMPLES = 64  # at a time; in nearly all data the first few differ
WIDEST_MAP = 3  # up to this many columns, an embedding is a drawing, whatever the data's width


def pair(
    original: Any,
    embedding: Any,
    metric: MetricLike,
    embedding_metric: MetricLike | None,
    p: float,
    for_ranks: bool = False,
) -> Arguments:
    return {
        "original": (original, Metric.parse(metric, p, for_ranks)),
        "embedding": (embedding, chosen_metric(embedding_metric, p, for_ranks)),
    }


def chosen_metric(metric: MetricLike | None, p: float, for_ranks: bool = False) -> Metric | None:
    return None if metric is None else Metric.parse(metric, p, for_ranks)


def embedding_space(value: Any, metric: Metric | None, name: str, original: Space) -> Space:
    """With no metric, an embedding as wide as the data is a copy of it, and takes the data's."""
    array = validation.as_array(value, name)
    has_features = original.metric.name != "precomputed"
    is_copy = has_features and array.ndim == 2 and array.shape[1] == original.given_width
    if is_copy and array.shape[1] <= WIDEST_MAP:  # a map, unless it holds packed bits too
        is_packed = original.metric.name == "packed_hamming"
        is_copy = is_packed and namespace(array).isdtype(array.dtype, "integral")
    if metric is not None or not is_copy:
        return make_space(array, metric or Metric("euclidean"), name)
    array = validation.as_features(array, name)
    try:
        return make_space(array, original.metric, name)
    except (TypeError, ValueError) as error:
        why = ". It takes the data's metric, being as wide; if that is wrong, pass "
        advice = Message(why, Setting("embedding_metric", "euclidean"))
        raise type(error)(Message(Message.of(error), advice)) from None


def matched_spaces(arguments: Arguments) -> list[Space]:
    """Spaces over the same samples, on one device. Those that are already made stay as they are."""
    values = [value for value, _ in arguments.values()]
    if all(isinstance(value, Space) for value in values):
        return values
    (first, (model, first_metric)), *embeddings = arguments.items()
    arrays, unmoved = {}, []
    for name, (value, metric) in arguments.items():
        arrays[name] = array = validation.as_array(value, name)
        check_headings(validation.columns_of(value), metric, name)
        if (order := row_order(value, name, model, first, array)) is None:
            unmoved.append(ids_of(value, name))
        elif metric == Metric("precomputed") and array.shape == (order.size,) * 2:
            arrays[name] = array[np.ix_(order, order)]
        else:
            arrays[name] = array[order]
    refuse_two_orders(unmoved)
    validation.common_device(arrays)
    assert first_metric is not None
    spaces = [original := make_space(arrays[first], first_metric, first)]
    for name, (_, metric) in embeddings:
        spaces.append(space := embedding_space(arrays[name], metric, name, original))
        if space.n != original.n:
            raise ValueError(
                f"{first} and {name} must have the same samples, but have {original.n} and "
                f"{space.n} (shapes {tuple(arrays[first].shape)} and {tuple(arrays[name].shape)})"
            )
    if original.n < 3:
        raise ValueError(f"at least 3 samples are needed, and {first} has {original.n}")
    if not first.startswith("embedding") and _is_one_spot(original):
        cause = " are all at one spot, so it has no neighbourhoods to keep"
        raise ValueError(Message("the samples of ", Argument(first), cause))
    return spaces


def _is_one_spot(space: Space) -> bool:
    """Whether no sample is further from the first than that is from itself."""
    xp = space.device.xp
    first = space.device.arange(0, 1)
    if isinstance(space, Features) and not space.is_sparse:  # a GPU takes few launches for this
        model = space.points(first)
        return all(xp.all(space.points(rows) == model) for rows in space.chunks())
    if space.metric.name == "precomputed":
        return not (xp.any(space.tile(first, slice(0, space.n)) > 0) or xp.any(space.data > 0))
    runs = spans(space.n, PROBED_SAMPLES)
    return all(xp.all(space.tile(first, run) == space.to_itself(first)) for run in runs)


def metric_names(original: Space, embedding: Space) -> dict[str, Any]:
    """The fields of `Judgement`."""
    return {"metric": original.metric.label, "embedding_metric": embedding.metric.label}


def named_embeddings(embeddings: Any) -> dict[Any, str]:
    """Each key of a mapping of embeddings, and what to call that embedding in errors."""
    if not isinstance(embeddings, Mapping) or not embeddings:
        raise TypeError('embeddings must be a non-empty mapping, such as {"pca": Y, "umap": Z}')
    return {name: f"embedding {name!r}" for name in embeddings}


def metric_of_each(names: Collection[Any], embedding_metric: Any) -> dict[Any, MetricLike | None]:
    """From one metric for all, or a mapping with those of some."""
    if not isinstance(embedding_metric, Mapping):
        return dict.fromkeys(names, embedding_metric)
    if unknown := [name for name in embedding_metric if name not in names]:
        cause = f" names {unknown[0]!r}, which is not an embedding"
        raise ValueError(Message(Argument("embedding_metric"), cause))
    return {name: embedding_metric.get(name) for name in names}


def first_framed(arguments: Arguments) -> str:
    """The argument whose index names the rows once they are matched, or else the first."""
    model, *others = (ids_of(value, name) for name, (value, _) in arguments.items())
    named = (ids.name for ids in others if ids.are_names and not ids.are_shuffled)
    return model.name if model.are_names else next(named, model.name)


def matched_index(arguments: Arguments, n: int) -> pd.Index | None:
    """What a result calls the matched rows."""
    return row_index(index_of(arguments[first_framed(arguments)][0]), n)
