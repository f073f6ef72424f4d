"""The errors and warnings that callers may want to tell from others."""

from __future__ import annotations


class ConvergenceError(RuntimeError):
    """An iteration ended without an answer that can be trusted."""


class MemoryBudgetError(ValueError, MemoryError):
    """The memory limit is too small for the work; raised before any is done."""


class TwinError(RuntimeError):
    """A twin did not compile or start, or it disagreed with the array-API kernels."""
