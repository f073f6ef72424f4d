"""The CPU twins, compiled by Numba."""

from __future__ import annotations

from typing import Any

from numba.core import event

from drstable_xp import notices
from drstable_xp.accelerators.numba.orderer import NumbaOrderer
from drstable_xp.accelerators.numba.ruler import NumbaRuler
from drstable_xp.accelerators.numba.searcher import NumbaSearcher
from drstable_xp.backend import Place
from drstable_xp.spaces.metrics import Metric


def searcher(place: Place) -> type[NumbaSearcher]:
    return NumbaSearcher


def orderer(place: Place) -> type[NumbaOrderer]:
    return NumbaOrderer


def ruler(metric: Metric, place: Place) -> NumbaRuler:
    return NumbaRuler(metric)


class _Announcer(event.Listener):
    """Numba sends these events only for what its disk cache lacks."""

    said = False

    def on_start(self, event: Any) -> None:
        if not self.said and event.data["dispatcher"].py_func.__module__.startswith(__name__):
            self.said = True
            notices.say("compiling the Numba kernels; later runs load them from disk")

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
