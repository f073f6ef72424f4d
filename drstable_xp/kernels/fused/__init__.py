"""Optional fused twins of the search kernel, and the choice among them."""

from __future__ import annotations

import importlib
import sys

from drstable_xp.backend import gpu_problem, require
from drstable_xp.kernels.search import Searcher
from drstable_xp.kernels.spaces import Features, Space

TWINS = {"numba": "NumbaSearcher", "cuda": "CudaSearcher"}

# "auto" takes a twin from this much work, counted in pairs of narrow rows: the first figure
# pays for loading it, the second only for preparing the data.
WORTH_LOADING = 4e7
WORTH_USING = 2e5
# The float32 rounding bound neglects second-order terms, which is safe up to this width.
WIDEST = 2**14


def problem(name: str) -> str | None:
    """Why a twin cannot run on this machine, or None when it can."""
    if name == "cuda":
        return gpu_problem()
    try:
        require("numba", extra="fast")
    except ImportError as error:
        return str(error)
    return None


def mismatch(name: str, space: Space) -> str | None:
    """Why a twin does not apply to a space, or None when it does."""
    if not (space.place.is_cupy if name == "cuda" else space.place.is_numpy):
        return f"it needs {'CuPy' if name == 'cuda' else 'NumPy'} input, not {space.place}"
    if not (isinstance(space, Features) and space.is_euclidean) or space.is_sparse:
        return "it needs dense features under euclidean, sqeuclidean, cosine or correlation"
    if space.width > WIDEST:
        return f"it takes at most {WIDEST} features"
    return None


def choose(accelerator: str, spaces: list[Space], rows: float) -> list[type[Searcher]]:
    """A searcher for each space. A twin asked for by name serves at least one, or this raises.

    `rows` is the work to be done, in searches of one narrow row for a few neighbours.
    """
    name = accelerator
    if accelerator == "auto":
        name = "numba"  # the CUDA twin has not passed its tests on a GPU, so it is taken by name
        work = rows * spaces[0].n
        if work < (WORTH_USING if f"{__name__}.{name}" in sys.modules else WORTH_LOADING):
            name = "off"
    if name == "off":
        return [Searcher] * len(spaces)
    reasons = [mismatch(name, space) for space in spaces]
    if obstacle := (reasons[0] if all(reasons) else problem(name)):
        if accelerator == "auto":
            return [Searcher] * len(spaces)
        error = ValueError if all(reasons) else RuntimeError
        raise error(f"accelerator {name!r} cannot run: {obstacle}")
    twin = getattr(importlib.import_module(f"{__name__}.{name}"), TWINS[name])
    return [Searcher if reason else twin for reason in reasons]
