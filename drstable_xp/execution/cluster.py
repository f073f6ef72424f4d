"""Run a job's blocks on a Dask cluster. Only this module imports `distributed`."""

from __future__ import annotations

import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from typing import Any

import array_api_compat as compat
from distributed import WorkerPlugin, as_completed, get_worker

from drstable_xp import backend
from drstable_xp.backend import Array, Place, is_sparse, spans
from drstable_xp.execution.jobs import Job, Tally, combine
from drstable_xp.execution.recovery import Halving
from drstable_xp.execution.settings import Execution, Resources
from drstable_xp.execution.threads import in_threads

TASKS_PER_THREAD = 12
MOST_ROWS = 8192


def run_on_cluster(job: Job, execution: Execution, advance: Callable[[int], Any]) -> Tally:
    """The job travels as a worker plugin, which the scheduler also hands to late joiners."""
    client, name = execution.client, f"drstable_xp-{uuid.uuid4().hex}"
    threads = max(sum(client.nthreads().values()), 2)
    rows = min(-(-job.n_rows // (TASKS_PER_THREAD * threads)), MOST_ROWS)
    blocks = list(spans(job.n_rows, 1 if getattr(job, "nested", False) else rows))
    plugin = _Resident(_moved(job, _downloaded), replace(execution, client=None), job.place.is_cupy)
    waiting: dict[Any, int] = {}
    ordered = [Tally()] * len(blocks)

    def arriving() -> Iterator[Tally]:
        """Sums are added as they come. What belongs to rows is put by, to be joined in order."""
        for future in as_completed(list(waiting), loop=client.loop):
            tally, at = future.result(), waiting.pop(future)
            future.release()
            ordered[at] = replace(tally, sums={})
            advance(blocks[at].stop - blocks[at].start)
            yield Tally(sums=tally.sums)

    try:
        client.register_plugin(plugin, name=name)
        keys = [(name, at) for at in range(len(blocks))]
        futures = client.map(_task, blocks, key=keys, name=name)
        waiting.update(zip(futures, range(len(blocks)), strict=True))
        total = combine(arriving())
    finally:
        with suppress(OSError):  # the cluster is gone, and the data with it
            client.cancel(list(waiting))
        with suppress(OSError, ValueError, KeyError):  # or the plugin never reached all of it
            client.unregister_worker_plugin(name)
    return _moved(combine([total, *ordered]), lambda x: _uploaded(x, job.place))


def _task(block: slice, name: str) -> Tally:
    worker = get_worker()
    plugin: Any = worker.plugins[name]
    return plugin.run(block, worker)


class _Resident(WorkerPlugin):
    """One job's data on one worker. The first task there prepares it for all the others."""

    def __init__(self, job: Job, execution: Execution, came_from_gpu: bool) -> None:
        self.job, self.execution, self.came_from_gpu = job, execution, came_from_gpu

    def setup(self, worker: Any) -> None:
        self.lock, self.ended = threading.Lock(), False
        self.bound: Any = None

    def teardown(self, worker: Any) -> None:
        self.ended, self.bound = True, None

    def run(self, block: slice, worker: Any) -> Tally:
        with self.lock:
            bound = self.bound = self.bound or self._bind(worker)
        plan, work, turns, own_cores = bound

        def step(rows: slice) -> Tally:
            if self.ended:
                raise InterruptedError("the job was cancelled")
            return work(rows)

        with turns:
            tally = combine(
                in_threads(step, spans(block.stop, plan.rows, block.start), 1, own_cores)
            )
        return _moved(replace(tally, accelerator=plan.accelerator), _downloaded)

    def _bind(self, worker: Any) -> tuple[Any, ...]:
        job, execution = self.job, self.execution
        if self._takes_gpu(worker):
            job = _moved(job, lambda x: backend.on_device(x, "cuda"))
        resources = Resources.of(execution, job.place)
        if job.place.is_numpy:
            memory = (worker.memory_manager.memory_limit or 2 * resources.memory) // 2
            threads = min(worker.state.nthreads, execution.threads or worker.state.nthreads)
            resources = replace(resources, memory=min(memory, resources.memory), threads=threads)
            backend.keep_temporaries()
        plan, work = job.bind(resources)
        own_cores = job.place.is_numpy and not getattr(job, "nested", False)
        return plan, Halving(work, plan.rows), threading.Semaphore(plan.threads), own_cores

    def _takes_gpu(self, worker: Any) -> bool:
        """dask-cuda shows each worker its own GPU as the first, and marks it with its plugins."""
        if self.came_from_gpu:
            return backend.gpu_problem() is None
        modules = [type(plugin).__module__ for plugin in worker.plugins.values()]
        is_cuda_worker = any(module.startswith("dask_cuda") for module in modules)
        return (
            is_cuda_worker and self.execution.accelerator != "numba" and not _needs_host(self.job)
        )


def _parts(value: Any) -> dict[str, Any]:
    is_record = is_dataclass(value) and not isinstance(value, type)
    return {field.name: getattr(value, field.name) for field in fields(value)} if is_record else {}


def _needs_host(value: Any) -> bool:
    parts = value if isinstance(value, tuple) else _parts(value).values()
    return getattr(value, "needs_host", False) or any(map(_needs_host, parts))


def _moved(value: Any, move: Callable[[Array], Array]) -> Any:
    """A job or a tally with each of its arrays moved. The caller's own objects stay as they are."""
    if is_sparse(value) or (compat.is_array_api_obj(value) and value.ndim):
        return move(value)
    if type(value) in (tuple, list):
        return type(value)(_moved(x, move) for x in value)
    if type(value) is dict:
        return {key: _moved(x, move) for key, x in value.items()}
    if type(value).__module__.startswith("drstable_xp.") and (parts := _parts(value)):
        return replace(value, **_moved(parts, move))
    return value


def _downloaded(x: Array) -> Array:
    if is_sparse(x):
        return x if Place.of(x).is_numpy else x.get()
    return backend.to_host(x)


def _uploaded(x: Array, place: Place) -> Array:
    return x if place.is_numpy else place.asarray(x)
