"""The CPU twins, compiled by Numba."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.core import event

from drstable_xp import notices
from drstable_xp.accelerators.numba import descent
from drstable_xp.accelerators.numba.compiling import KEEPS_CODE
from drstable_xp.accelerators.numba.orderer import NumbaOrderer
from drstable_xp.accelerators.numba.ruler import NumbaRuler
from drstable_xp.accelerators.numba.searcher import NumbaSearcher
from drstable_xp.backend import Array, Place
from drstable_xp.spaces.metrics import Metric
from drstable_xp.threads import stop_if_abandoned


def searcher(place: Place) -> type[NumbaSearcher]:
    return NumbaSearcher


def orderer(place: Place) -> type[NumbaOrderer]:
    return NumbaOrderer


def descent_gradient(axes: Array, true: Array, shown: Array, start: int, **terms: Any) -> Array:
    """`terms` are those of `descent.Terms`; a loss with no histogram leaves out the last four."""
    given: dict[str, Any] = {
        "bins": 0,
        "lowest": 0.0,
        "per_unit": 0.0,
        "bell": np.zeros(descent.TAPS),
    } | terms
    middle = slice((given["bell"].size - descent.TAPS) // 2, None)
    given["bell"] = given["bell"][middle][: descent.TAPS].astype(np.float32)
    return descent.gradient(axes, true, shown, start, descent.Terms(**given))


def ruler(metric: Metric, place: Place) -> NumbaRuler:
    return NumbaRuler(metric)


class _Announcer(event.Listener):
    """Numba sends these events only for what its disk cache lacks."""

    said = False

    def on_start(self, event: Any) -> None:
        if not self.said and event.data["dispatcher"].py_func.__module__.startswith(__name__):
            self.said = True
            later = (
                "later runs load them from disk"
                if KEEPS_CODE
                else "set NUMBA_CACHE_DIR to a writable folder to keep them for later runs"
            )
            notices.say(f"compiling the Numba kernels; {later}")

    def on_end(self, event: Any) -> None:
        pass


class _Interrupter(event.Listener):
    """Ctrl-C reaches only the main thread, and Python would wait at exit for one that compiles."""

    def on_start(self, event: Any) -> None:
        stop_if_abandoned()

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
event.register("numba:run_pass", _Interrupter())
