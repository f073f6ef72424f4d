"""How the loops are compiled. None uses fast-math, so none reorders or fuses arithmetic."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from importlib import resources
from typing import Any

from numba import njit

_SOURCES = sorted(resources.files(__package__).iterdir(), key=lambda file: file.name)
EDITION = zlib.crc32(b"".join(x.read_bytes() for x in _SOURCES if x.name.endswith(".py")))


def _has_cache_folder() -> bool:
    try:
        njit(cache=True)(_has_cache_folder)  # compiles nothing
    except RuntimeError:  # none of the folders that Numba tries can be written to
        return False
    return True


KEEPS_CODE = _has_cache_folder()


def _compiler(**options: Any) -> Any:
    def compiled(function: Callable[..., Any]) -> Any:
        # Numba's disk cache notices a change to a function's own file, but not to those that it
        # calls. It files entries by name, so a name that depends on every source keeps it right.
        function.__qualname__ += f"_{EDITION:08x}"
        return njit(nogil=True, cache=KEEPS_CODE, **options)(function)

    return compiled


entry = _compiler()
# Without reference counts, which would cost an atomic operation for every array passed. So an
# `entry` must not call one that returns an array: it would release what was never counted.
inner = _compiler(_nrt=False, forceinline=True, error_model="numpy")
# The same, for a long function with several callers: it is compiled once.
apart = _compiler(_nrt=False, error_model="numpy")
