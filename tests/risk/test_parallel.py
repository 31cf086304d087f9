"""A seed gives the same numbers on one core, on several, and on a cluster that loses a worker."""

import os
import signal
import socket

import joblib
import pytest
from joblib.externals.loky import BrokenProcessPool, get_reusable_executor

import infogeo as ig
from infogeo.risk import simulation


def study(**changes):
    settings = {"sizes": [10, 20], "repetitions": 110, "resamples": 50, "methods": "nonparametric", "rng": 7}
    return ig.simulate_risk(ig.load("normal"), {"mu": 0, "sigma": 1}, **settings | changes).table


def test_two_processes_give_the_numbers_of_one():
    assert study(n_jobs=2).equals(study())


@pytest.mark.slow
def test_a_lost_process_is_replaced_and_the_numbers_stay(monkeypatch):
    expected, killed, merge = study(repetitions=400), [], simulation.merge

    def merge_and_kill(*tallies):
        if not killed:
            killed.append(next(iter(get_reusable_executor(reuse=True)._processes)))
            os.kill(killed[0], signal.SIGKILL)
        return merge(*tallies)

    monkeypatch.setattr(simulation, "merge", merge_and_kill)
    assert study(repetitions=400, n_jobs=2).equals(expected)
    assert killed[0] not in get_reusable_executor(reuse=True)._processes


def test_processes_that_are_always_lost_end_the_study_with_a_reason(monkeypatch):
    def lose(*_):
        raise BrokenProcessPool

    monkeypatch.setattr(simulation, "run_block", lose)
    with pytest.raises(ig.LimitError, match="lost 3 times"):
        study()


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_numbers_of_one_core(monkeypatch):
    distributed = pytest.importorskip("distributed")
    expected, merged, merge = study(repetitions=1000), [], simulation.merge
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, distributed.Client(cluster) as client:
        workers = list(client.run(os.getpid).values())

        def merge_and_kill(*tallies):
            merged.append(None)
            if len(merged) == 5:  # of 40 blocks
                os.kill(workers[0], signal.SIGTERM)
            return merge(*tallies)

        monkeypatch.setattr(simulation, "merge", merge_and_kill)
        assert study(repetitions=1000, scheduler=cluster.scheduler_address).equals(expected)
        client.wait_for_workers(2)
        survivors = client.run(os.getpid).values()
        assert workers[0] not in survivors
        assert workers[1] in survivors
        with joblib.parallel_config(backend="dask"), distributed.get_task_stream(client) as tasks:
            assert study(repetitions=1000).equals(expected)
        assert len(tasks.data) > 30


def test_a_scheduler_that_does_not_answer_is_an_error(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(simulation, "_CONNECTION_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ig.ArgumentError, match="no Dask scheduler answers"):
            study(scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
