"""Pass data to other packages' estimators, which may not take it where it is, and back."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import array_api_compat as compat
import numpy as np

from drstable_xp.backend import Array, Place, is_sparse, to_host
from drstable_xp.execution.transfer import downloaded

R = TypeVar("R")


def place_of(X: Any) -> Place:
    """Where unchecked data is. Lists and data frames are on the host."""
    is_array = hasattr(X, "data") if is_sparse(X) else compat.is_array_api_obj(X)
    return Place.of(X if is_array else np.empty(0))


def moved_to(place: Place, x: Array) -> Array:
    """A dense array at `place`, copied only if it is elsewhere."""
    return x if Place.of(x) == place else place.asarray(to_host(x))


def with_host_fallback(call: Callable[[Any], R], X: Any) -> R:
    """`call(X)`, or the call on a host copy if X is on a GPU and is refused.

    It has to be tried: cuML's estimators, pipelines and the caller's own declare nothing.
    """
    # GPU arrays raise TypeError when NumPy asks for them. A sparse one is taken for a scalar.
    refusals = (TypeError, ValueError) if is_sparse(X) else TypeError
    try:
        return call(X)
    except refusals:
        if not place_of(X).is_gpu:
            raise
        return call(downloaded(X))
