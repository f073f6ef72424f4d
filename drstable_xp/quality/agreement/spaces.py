"""Check two or more spaces of the same rows, and any held-out queries of each."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.alignment import in_row_order
from drstable_xp.errors import Argument, Message, Setting
from drstable_xp.quality.pairing import Arguments, matched_index, metric_of_each
from drstable_xp.runtime.arrays import dense_rows, is_sparse, to_host
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.factory import seen_from
from drstable_xp.spaces.metrics import Metric, MetricLike

PROBED_ROWS = 32


def named_arguments(
    original: Any, other: Any, metric: MetricLike, embedding_metric: Any, p: float
) -> Arguments:
    others = other if isinstance(other, Mapping) else {None: other}
    if not others:
        raise TypeError('other must be an array or a non-empty mapping, such as {"int8": Y}')
    own = Metric.parse(metric, p, for_ranks=True)
    arguments = {"original": (original, own)}
    for key, given in metric_of_each(others, embedding_metric).items():
        name = f"other {key!r}" if isinstance(other, Mapping) else "other"
        if given is None:
            _refuse_bits(original, others[key], name, own)
        parsed = own if given is None else Metric.parse(given, p, for_ranks=True)
        arguments[name] = others[key], parsed
    return arguments


def _refuse_bits(original: Any, other: Any, name: str, metric: Metric) -> None:
    """Bits made from floats would be measured without complaint, and wrongly, as the floats are."""
    if metric.name == "precomputed":
        return
    floats, values = _first_rows(original, "original"), _first_rows(other, name)
    if floats is None or values is None or not (floats % 1).any() or (values % 1).any():
        return
    if values.min() == 0 and values.max() == 1:
        meant = "hamming"
    elif 1 < values.shape[1] == -(-floats.shape[1] // 8) and abs(values).max() < 256:
        meant = "packed_hamming"
    else:
        return
    one_way, other_way = (Setting("embedding_metric", x) for x in (meant, metric.label))
    cause = " seems to hold bits; pass "
    raise ValueError(Message(Argument(name), cause, one_way, " for it, or else ", other_way))


def _first_rows(value: Any, name: str) -> np.ndarray | None:
    """Of a dense table."""
    array = validation.as_array(value, name)
    if array.ndim != 2 or 0 in array.shape or is_sparse(array):
        return None
    rows = to_host(dense_rows(array, slice(0, min(PROBED_ROWS, array.shape[0]))))
    return rows if np.isfinite(rows).all() else None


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
        model = next(iter(found), None)
        found[name] = in_row_order(table, name, first, model) if model else table, metric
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
    return seen
