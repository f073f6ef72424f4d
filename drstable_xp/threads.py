"""Work on items in threads, in order, with BLAS held to one thread in each."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

NAME = "drstable_xp"

_thread = threading.local()  # in one of ours, `abandoned` is the event of the run that it serves


class Abandoned(BaseException):
    """Ends work whose result nobody waits for. As with Ctrl-C, no `except Exception` takes it."""


def stop_if_abandoned() -> None:
    """For each round of a long loop that may run in a thread, which Ctrl-C does not reach."""
    abandoned = getattr(_thread, "abandoned", None)
    if abandoned is not None and abandoned.is_set():
        raise Abandoned


def in_threads(work: Callable[[T], R], items: Iterable[T], threads: int, own_cores: bool) -> Any:
    """Yield results in order. With `own_cores`, BLAS starts no threads beside ours."""
    if not own_cores:
        yield from _in_threads(work, items, threads)
        return
    blas = _blas_libraries(len(sys.modules))

    def limited(item: T) -> R:
        with _one_thread(blas):  # some libraries' limits hold for one thread only
            return work(item)

    with _one_thread(blas):
        yield from _in_threads(limited, items, threads)


def for_each(work: Callable[[T], None], items: Iterable[T], threads: int, own_cores: bool) -> None:
    """`in_threads` for work that has no result."""
    deque(in_threads(work, items, threads, own_cores), maxlen=0)


def serial_blas() -> AbstractContextManager[None]:
    """For the gaps between runs in threads: BLAS's own threads spin on long after a call."""
    return _one_thread(_blas_libraries(len(sys.modules)))


@functools.lru_cache(maxsize=1)
def _blas_libraries(imported: int) -> Any:
    """Finding them takes milliseconds, and only an import can load another."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_limit_lock = threading.Lock()


@contextmanager
def _one_thread(blas: Any) -> Iterator[None]:
    """Leaves alone a limit that an overlapping run has set, or it would restore that limit."""
    stack = ExitStack()
    with _limit_lock:
        if any(library.num_threads > 1 for library in blas.lib_controllers):
            stack.enter_context(blas.limit(limits=1))
    try:
        yield
    finally:
        with _limit_lock:
            stack.close()


def _in_threads(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """An error or Ctrl-C drops the queued items, and tells those under way to stop."""
    if threads == 1 or threading.current_thread().name.startswith(NAME):
        for item in items:
            stop_if_abandoned()
            yield work(item)
        return
    pool, abandoned = _pool(threads, os.getpid()), threading.Event()

    def watched(item: T) -> R:
        _thread.abandoned = abandoned
        return work(item)

    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(watched, item))
            if len(waiting) >= 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        abandoned.set()
        for future in waiting:
            future.cancel()


@functools.lru_cache(maxsize=1)
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Kept between calls: an eigensolver's product is over before new threads find their cores."""
    return ThreadPoolExecutor(threads, thread_name_prefix=NAME)
