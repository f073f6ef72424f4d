"""Move the arrays inside a job or a tally between devices."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any

import array_api_compat as compat

from drstable_xp import backend
from drstable_xp.backend import Array, Place, is_sparse


def _parts(value: Any) -> dict[str, Any]:
    is_record = is_dataclass(value) and not isinstance(value, type)
    return {field.name: getattr(value, field.name) for field in fields(value)} if is_record else {}


def needs_host(value: Any) -> bool:
    parts = value if isinstance(value, tuple) else _parts(value).values()
    return getattr(value, "needs_host", False) or any(map(needs_host, parts))


def moved(value: Any, move: Callable[[Array], Array]) -> Any:
    """A job or a tally with each of its arrays moved. The caller's own objects stay as they are."""
    if is_sparse(value) or (compat.is_array_api_obj(value) and value.ndim):
        return move(value)
    if type(value) in (tuple, list):
        return type(value)(moved(x, move) for x in value)
    if type(value) is dict:
        return {key: moved(x, move) for key, x in value.items()}
    if type(value).__module__.startswith("drstable_xp.") and (parts := _parts(value)):
        return replace(value, **moved(parts, move))
    return value


def downloaded(x: Array) -> Array:
    if is_sparse(x):
        return x if Place.of(x).is_numpy else x.get()
    return backend.to_host(x)
