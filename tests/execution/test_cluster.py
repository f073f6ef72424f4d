"""A real cluster of separate processes on loopback gives the local run's bits."""

import gc
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain

import numpy as np
import psutil
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

import drstable_xp as dx
from drstable_xp.execution import running
from drstable_xp.runtime import arrays
from tests import data

distributed = pytest.importorskip("distributed")
pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning")]
X, Y = data.pair(300, 8)
LABELS = X[:, 0] > 0


@pytest.fixture(scope="module")
def cluster():
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, silence_logs=50, **settings) as cluster:
        yield cluster


def leftovers(dask_worker):
    gc.collect()
    kinds = {"_Resident", "_Parcel", "Features"}
    held = [type(x).__name__ for x in gc.get_objects() if type(x).__name__ in kinds]
    return [*dask_worker.data, *held]


@pytest.fixture
def client(cluster):
    """Afterwards, nothing of any job may stay on the workers or the scheduler."""
    with distributed.Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        yield client
        deadline = time.monotonic() + 20
        while found := [
            *chain(*client.run(leftovers, on_error="ignore").values()),
            *cluster.scheduler.tasks,
        ]:
            assert time.monotonic() < deadline, found
            time.sleep(0.1)
        assert not client.list_datasets()


CALLS = {
    "evaluate": partial(dx.evaluate, X, Y, k=[3, 40], labels=LABELS),
    "sparse": partial(dx.evaluate, sparse.csr_array(X * (X > 0)), Y),
    "compare": partial(dx.compare, X, {"a": Y, "b": X[:, :3]}, sample=90, rng=0),
    "within": partial(dx.evaluate, X, Y, within=LABELS),
    "agreement": partial(dx.agreement, X[:200] > 0, Y[:200], queries=(X[200:] > 0, Y[200:])),
    "coranking": partial(dx.coranking, X, Y, sample=200, rng=0),
    "distance_fidelity": partial(dx.distance_fidelity, X, Y),
    "neighbours": partial(dx.kernels.nearest_neighbours, X, k=7),
    "place": partial(dx.place, X[:250], Y[:250], X[250:]),
    "eigenmaps": partial(dx.laplacian_eigenmaps, X),
    "stability": partial(dx.stability, X, "isomap", n_subsets=4, rng=0),
    "a lambda": partial(dx.stability, X, lambda x: x[:, :2] ** 3, n_subsets=3, rng=0),
    "consensus": partial(dx.consensus, {"a": Y, "b": X[:, :3]}, method="MDS"),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_same_bits_as_a_local_run(client, name):
    with distributed.get_task_stream(client) as stream:
        found = CALLS[name](execution=dx.Execution(client=client))
    assert found.to_frame().equals(CALLS[name]().to_frame())
    assert stream.data


def test_the_subsets_of_stability_are_embedded_to_the_same_bits(client):
    call = partial(dx.stability, data.pair(2000, 300)[0], n_subsets=2, k=1, sample=9, rng=0)
    with threadpool_limits(2):
        here, there = call(), call(execution=dx.Execution(client=client))
    np.testing.assert_array_equal(here.subsets[1][1], there.subsets[1][1])


def test_results_come_back_to_the_inputs_device(client, xp, capsys):
    found = dx.evaluate(xp(X), xp(Y), execution=dx.Execution(client=client, progress=True))
    expected = dx.evaluate(X, Y).pointwise.continuity
    np.testing.assert_array_equal(xp.back(found.pointwise.continuity), expected)
    assert "evaluate" in capsys.readouterr().err


def test_two_jobs_at_once_do_not_mix(client):
    def score(seed, execution=None):
        return dx.evaluate(*data.pair(300, seed=seed), execution=execution).pointwise.to_frame()

    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(partial(score, execution=dx.Execution(client=client)), (1, 2)))
    assert found[0].equals(score(1))
    assert found[1].equals(score(2))


@pytest.fixture
def midway(monkeypatch):
    """Arranges for an action when the first results have come back."""

    def arrange(action):
        actions, real = [action], running.progress_bar

        def bar(*arguments):
            bar = real(*arguments)
            bar.update = lambda _: actions and actions.pop()()
            return bar

        monkeypatch.setattr(running, "progress_bar", bar)

    return arrange


class Gated:
    """A metric that notes each process it is loaded in, and stalls until there are `wanted`."""

    def __init__(self, folder, wanted):
        self.folder, self.wanted, self.calls = folder, wanted, 0
        self.caller = os.getpid()  # which looks for ties before the job starts

    def __call__(self, a, b):
        self.calls += os.getpid() != self.caller
        if self.calls == 1:
            (self.folder / f"used-{os.getpid()}-{id(self)}").touch()
        deadline = time.monotonic() + 30
        while self.calls == 1500 and len(list(self.folder.iterdir())) < self.wanted:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return np.abs(a - b).sum()


@pytest.mark.parametrize("event", ["killed", "added"])
def test_a_worker_killed_or_added_in_mid_run(cluster, client, midway, tmp_path, event):
    """The job cannot end before a third process, the new or restarted one, has taken part."""
    expected = dx.evaluate(X[:96], Y[:96], metric="l1").pointwise.to_frame()
    victim = min(client.run(os.getpid).values())
    midway(psutil.Process(victim).kill if event == "killed" else partial(cluster.scale, 3))
    wanted = 3 if event == "added" else 0
    found = dx.evaluate(
        X[:96], Y[:96], metric=Gated(tmp_path, wanted), execution=dx.Execution(client=client)
    )
    assert found.pointwise.to_frame().equals(expected)
    processes = [path.name.split("-")[1] for path in tmp_path.iterdir()]
    assert len(set(processes)) == len(processes) >= wanted  # one copy of the job in each


def test_a_worker_killed_just_before_the_data_is_sent(client):
    psutil.Process(min(client.run(os.getpid).values())).kill()
    assert (
        CALLS["evaluate"](execution=dx.Execution(client=client))
        .to_frame()
        .equals(CALLS["evaluate"]().to_frame())
    )


def test_an_error_and_ctrl_c_release_everything(client, midway):
    with pytest.raises(ValueError, match="one row needs"):
        dx.evaluate(X, Y, execution=dx.Execution(client=client, memory_limit=100))
    midway(partial(signal.raise_signal, signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        dx.evaluate(X, Y, execution=dx.Execution(client=client))


def test_a_dask_cuda_worker_uploads_what_a_gpu_can_take(monkeypatch):
    """In this process, with dask-cuda's mark on the worker and a stand-in for the upload."""
    uploads = []
    monkeypatch.setattr(arrays, "on_device", lambda x, device: uploads.append(device) or x)
    settings = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.Client(n_workers=1, set_as_default=False, **settings) as client:
        execution = dx.Execution(client=client)
        dx.evaluate(X, Y, execution=execution)
        (worker,) = client.cluster.workers.values()
        worker.plugins["mark"] = type("CPUAffinity", (), {"__module__": "dask_cuda.plugins"})()
        dx.evaluate(X, Y, metric="seuclidean", execution=execution)
        assert not uploads
        dx.evaluate(X, Y, execution=execution)
        assert uploads == ["cuda"] * 4  # both spaces, the query rows and a schedule, once


def test_a_client_is_checked():
    with pytest.raises(TypeError, match=r"dask\.distributed Client"):
        dx.Execution(client="tcp://127.0.0.1:8786")
