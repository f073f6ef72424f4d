"""Ctrl-C during one long compiled call, which Python would notice only once it had returned."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

R = TypeVar("R")

# The sizes from which a sort, and a dense eigenproblem, take about a second.
LONG_SORT, LONG_DENSE = 4_000_000, 1500


def interruptible(call: Callable[[], R], is_long: bool) -> R:
    """`call()`, in a thread that Ctrl-C abandons, if it `is_long`. For work on the host only.

    The call must release the GIL, as NumPy's sorts and LAPACK do. Once abandoned, it runs on until
    it ends or the process does. A pool's thread would hold up the exit.
    """
    if not is_long:
        return call()
    outcome: Future[R] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    while not outcome.done():
        wait([outcome], timeout=0.2)  # on Windows a wait without an end is deaf to Ctrl-C
    return outcome.result()
