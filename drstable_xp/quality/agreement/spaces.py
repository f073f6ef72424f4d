"""Check two or more spaces of the same rows, and any held-out queries of each."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from drstable_xp.core import validation
from drstable_xp.core.alignment import ids_of, in_row_order, refuse_two_orders
from drstable_xp.errors import Argument, Message, Setting
from drstable_xp.quality.agreement.mistakes import check_bits, check_queries
from drstable_xp.quality.pairing import (
    Arguments,
    chosen_metric,
    matched_index,
    matched_spaces,
    metric_of_each,
)
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.factory import seen_from
from drstable_xp.spaces.metrics import Metric, MetricLike


def agreeing_spaces(
    original: Any, other: Any, metric: MetricLike, embedding_metric: Any, p: float
) -> tuple[list[Space], Arguments]:
    """The original's first. With no metric of its own, another takes that of the original."""
    others = other if isinstance(other, Mapping) else {None: other}
    if not others:
        raise TypeError('other must be an array or a non-empty mapping, such as {"int8": Y}')
    own = Metric.parse(metric, p, for_ranks=True)
    metrics = metric_of_each(others, embedding_metric)
    names = {key: "other" if key is None else f"other {key!r}" for key in others}
    arguments = {"original": (original, own)}
    for key, name in names.items():
        given = chosen_metric(metrics[key], p, for_ranks=True)
        shape = getattr(others[key], "shape", ())
        if given is None and own.name == "precomputed" and len(set(shape)) > 1:
            cause = " holds no distances, so it needs a metric of its own; pass "
            raise ValueError(Message(Argument(name), cause, Setting("embedding_metric")))
        arguments[name] = others[key], given or own
    spaces = matched_spaces(arguments)
    for (key, name), space in zip(names.items(), spaces[1:], strict=True):
        check_bits(spaces[0], space, name, key, is_default=metrics[key] is None)
    return spaces, arguments


def query_arguments(queries: Any, other: Any, arguments: Arguments) -> Arguments:
    """The queries of each space, with their rows matched to those of the original's."""
    if not isinstance(queries, tuple | list) or len(queries) != 2:
        raise TypeError("queries must be a pair: the same rows in the original and in the other")
    first, second = queries
    if isinstance(other, Mapping):
        if not isinstance(second, Mapping) or second.keys() != other.keys():
            names = ", ".join(map(repr, other))
            raise ValueError(f"the second of queries must be a mapping with the keys {names}")
        tables = [first, *(second[key] for key in other)]
    else:
        tables = [first, second]
    found: dict[str, tuple[Any, Metric | None]] = {}
    for table, (space, (_, metric)) in zip(tables, arguments.items(), strict=True):
        name = f"the query table of {space}"
        if getattr(table, "ndim", 2) == 1 and validation.as_array(table, name).ndim == 1:
            raise ValueError(f"{name} must have a row for each query; for one, write Q[:1]")
        model = next(iter(found), None)
        found[name] = in_row_order(table, name, first, model) if model else table, metric
    if not ids_of(first, "").are_names:  # so that the others went by position
        refuse_two_orders([ids_of(table, name) for name, (table, _) in found.items()])
    return found


def with_queries(spaces: list[Space], arguments: Arguments, queries: Arguments) -> list[Space]:
    """`spaces` are those of the `arguments`, with their rows already matched."""
    seen = []
    given = zip(spaces, arguments.items(), queries.items(), strict=True)
    for space, (name, (value, _)), (queries_name, (table, _)) in given:
        is_distances = space.metric.name == "precomputed"
        columns = (
            matched_index(arguments, space.n) if is_distances else validation.columns_of(value)
        )
        table = validation.in_column_order(table, columns, queries_name, name)
        seen.append(seen_from(table, queries_name, space, space.metric, name))
        if seen[-1].viewer.n != seen[0].viewer.n:
            raise ValueError(
                f"{queries_name} has {seen[-1].viewer.n} rows, but that of original has "
                f"{seen[0].viewer.n}; they must be the same queries"
            )
        check_queries(seen[0], seen[-1], name)
    return seen
