"""Check an original and its embeddings together, and make their spaces."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from drstable_xp import inputs
from drstable_xp.kernels.metrics import Metric
from drstable_xp.kernels.spaces import Space, make_space


def matched_spaces(arguments: Mapping[str, tuple[Any, Metric]]) -> list[Space]:
    """Spaces over the same samples, on one device. Keys name the arguments in errors."""
    arrays = {name: inputs.as_array(value, name) for name, (value, _) in arguments.items()}
    inputs.common_place(arrays)
    spaces = {name: make_space(arrays[name], arguments[name][1], name) for name in arguments}
    first, n = next((name, space.n) for name, space in spaces.items())
    for name, space in spaces.items():
        if space.n != n:
            raise ValueError(
                f"{first} and {name} must have the same samples, but have {n} and {space.n} "
                f"(shapes {tuple(arrays[first].shape)} and {tuple(arrays[name].shape)})"
            )
    if n < 3:
        raise ValueError(f"at least 3 samples are needed, and {first} has {n}")
    return list(spaces.values())
