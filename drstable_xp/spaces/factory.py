"""Check an argument, and make the kind of space that suits it and its metric."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.errors import Argument, Message, Setting
from drstable_xp.runtime.arrays import (
    Array,
    Device,
    dense_rows,
    is_sparse,
)
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.domains import check_domain, check_headings
from drstable_xp.spaces.kinds.bits import PackedBits
from drstable_xp.spaces.kinds.features import Features
from drstable_xp.spaces.kinds.precomputed import Precomputed
from drstable_xp.spaces.kinds.scipy_features import SciPyFeatures
from drstable_xp.spaces.kinds.sparse import SparseFeatures
from drstable_xp.spaces.kinds.sphere import Sphere
from drstable_xp.spaces.metrics import ANGULAR, AS_DRAWN, ON_ANY_DEVICE, Metric
from drstable_xp.spaces.scaling import row_units, scales


def make_space(value: Any, metric: Metric, name: str) -> Space:
    """Check an argument called `name`, and pair it with its metric."""
    if isinstance(value, Space):
        return value
    data = validation.as_array(value, name)
    check_headings(validation.columns_of(value), metric, name)
    if metric.name == "precomputed":
        return Precomputed(validation.as_distances(data, name), metric)
    data = validation.as_features(data, name)
    if _looks_like_distances(data):
        is_second = name.startswith(("embedding", "other"))
        setting = Setting("embedding_metric" if is_second else "metric", "precomputed")
        remedy = "embed it first" if metric is AS_DRAWN else Message("pass ", setting, " for it")
        doubt = " looks like a distance matrix but is used as features; if it holds distances, "
        validation.warn(Message(Argument(name), doubt, remedy))
    return _of_features(data, metric, name)


def seen_from(queries: Any, queries_name: str, value: Any, metric: Metric, name: str) -> Space:
    """The space of the argument `name`, whose rows are those of another."""
    if metric.name != "precomputed":
        queries = validation.in_column_order(
            queries, validation.columns_of(value), queries_name, name
        )
    check_headings(validation.columns_of(queries), metric, queries_name)
    space = make_space(value, metric, name)
    rows = validation.as_features(validation.as_array(queries, queries_name), queries_name)
    validation.common_device({name: space.data, queries_name: rows})
    if metric.name == "precomputed":
        return replace(space, queries=_of_distances(queries, rows, queries_name, value, space))
    if rows.shape[1] != space.given_width:
        raise ValueError(
            f"{name} has {space.given_width} features but {queries_name} has {rows.shape[1]}"
        )
    viewer = _like(space, rows, queries_name)
    if isinstance(space, Features) and space.is_scaled:
        scale, extent = scales([space.data, viewer.data], metric, name)
        space, viewer = (replace(x, scale=scale, extent=extent) for x in (space, viewer))  # type: ignore[call-arg]
    return replace(space, queries=viewer)


def _of_distances(queries: Any, rows: Array, name: str, value: Any, space: Space) -> Space:
    """A row for each query, of its distances to the samples."""
    if validation.columns_of(queries) is not None:
        rows = validation.as_array(
            validation.in_column_order(queries, validation.columns_of(value), name, "X"), name
        )
    if is_sparse(rows) or rows.shape[1] != space.n or space.device.xp.any(rows < 0):
        raise ValueError(
            f"{name} must be a dense table with a distance to each of the {space.n} samples in "
            f"every row, none negative; its shape is {tuple(rows.shape)}"
        )
    return Precomputed(rows, space.metric)


def _like(space: Space, rows: Array, name: str) -> Space:
    """A space of the same kind. That of dense features reads sparse rows a block at a time."""
    if is_sparse(rows) and type(space) is Features:
        check_domain(rows, space.metric, name)
        return _in_units(Features(rows, space.metric), name)
    if space.is_sparse != is_sparse(rows):
        rows = dense_rows(rows, slice(0, rows.shape[0]))
        rows = type(space.data)(rows) if space.is_sparse else rows
    return _of_features(rows, space.metric, name)


def _of_features(data: Array, metric: Metric, name: str) -> Space:
    check_domain(data, metric, name)
    if metric.name == "haversine":
        return Sphere.of(data, metric)
    if metric.name == "packed_hamming":
        return PackedBits(data, metric)
    if metric.name not in ON_ANY_DEVICE:
        if not isinstance(data, np.ndarray):
            raise TypeError(
                Message(
                    f"the {metric.name} metric needs dense NumPy input, and ",
                    Argument(name),
                    f" is not; convert it, or use one of {', '.join(sorted(ON_ANY_DEVICE))}",
                )
            )
        return SciPyFeatures(data, metric)
    stays_sparse = is_sparse(data) and metric.name != "correlation"  # centring fills the zeros
    return _in_units((SparseFeatures if stays_sparse else Features)(data, metric), name)


def _in_units(space: Features, name: str) -> Space:
    data, metric = space.data, space.metric
    if metric.name in (*ANGULAR, "hellinger"):
        return replace(space, units=row_units(data, metric, name))
    if not space.is_scaled:
        return space
    scale, extent = scales([data], metric, name)
    return replace(space, scale=scale, extent=extent)


def _looks_like_distances(data: Array) -> bool:
    if is_sparse(data) or not 2 < data.shape[0] == data.shape[1]:
        return False
    xp = Device.of(data).xp
    filled = int(xp.count_nonzero(dense_rows(data, slice(0, 1)))) > data.shape[0] // 2
    return filled and validation.distance_problem(data) is None
