import psutil
import pytest

from drstable_xp.cli.flags.running import LOOPBACK, Running

distributed = pytest.importorskip("distributed")


def test_workers_and_a_scheduler_give_the_local_scores(run):
    local = run("demo --json").stdout
    assert run("demo --json --workers 2").stdout == local
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", **LOOPBACK
    ) as cluster:
        assert run(f"demo --json --scheduler {cluster.scheduler_address}").stdout == local
        assert cluster.scheduler.n_tasks > 0


def test_a_started_cluster_listens_on_loopback_alone_and_is_stopped():
    def listening():
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return {x.laddr for each in family for x in each.net_connections() if x.status == "LISTEN"}

    before, running = listening(), Running(workers=1)
    running.execution()
    opened = listening() - before
    running.close()
    assert {address.ip for address in opened} == {"127.0.0.1"}
    assert not opened & listening()


def test_not_both(run):
    result = run("demo --workers 2 --scheduler tcp://127.0.0.1:1")
    assert (result.exit_code, result.stderr) == (
        1,
        "error: give --workers or --scheduler, not both\n",
    )
