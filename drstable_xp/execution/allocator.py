"""Stop glibc from handing each freed block back to the system.

Every temporary array would then start with page faults, which can take as long as the work.
"""

from __future__ import annotations

import ctypes
import os
import platform

import numpy as np

# mallopt's parameter numbers, the variables that set them at start-up, and their defaults.
TRIM, MMAP = -1, -3
VARIABLES = {TRIM: "MALLOC_TRIM_THRESHOLD_", MMAP: "MALLOC_MMAP_THRESHOLD_"}
DEFAULT = 2**17
LARGEST = 31 * 2**20


def keep_temporaries() -> None:
    """glibc adapts to the largest mapping yet released, and an untouched one costs nothing."""
    np.empty(LARGEST, dtype=np.uint8)


def keep_on_worker() -> None:
    """Dask fixes a threshold for its workers, which turns the adapting off."""
    if _is_fixed():
        _set({TRIM: 2 * LARGEST, MMAP: LARGEST})


def restore_worker() -> None:
    """Go back to the thresholds that the process started with, and hand back what was kept."""
    if _is_fixed():
        given = {option: os.environ.get(name, "") for option, name in VARIABLES.items()}
        _set({option: int(x) if x.isdecimal() else DEFAULT for option, x in given.items()})
        ctypes.CDLL(None).malloc_trim(0)


def _is_fixed() -> bool:
    return VARIABLES[TRIM] in os.environ and platform.libc_ver()[0] == "glibc"


def _set(thresholds: dict[int, int]) -> None:
    for option, size in thresholds.items():
        ctypes.CDLL(None).mallopt(option, min(size, 2**31 - 1))
