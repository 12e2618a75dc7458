"""Sweeps on worker processes."""

import asyncio
import logging
import os
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_client, get_task_stream

import sweepengine as se
from tests.samples import assert_same_store, noisy_series, small_grids

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def client():
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(
            n_workers=2, threads_per_worker=1, silence_logs=logging.CRITICAL, **LOOPBACK
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_worker_processes_store_what_threads_store(client, tmp_path):
    (files := tmp_path / "files").mkdir()
    for name, values in (noisy_series(20) | noisy_series(1, 200_000, first=20)).items():
        pd.DataFrame({"v": values}).to_csv(files / f"{name}.csv", index=False)
    se.sweep(files, store=tmp_path / "threads", workers=1)
    se.sweep(files, store=tmp_path / "processes", client=client.scheduler.address)
    assert_same_store(tmp_path / "threads", tmp_path / "processes")


def test_workers_move_the_files_of_a_large_publication(client, tmp_path, monkeypatch):
    monkeypatch.setattr("sweepengine.engine.execute.execution._MOVES_PER_TASK", 16)
    with get_task_stream(client) as stream:
        se.sweep(noisy_series(3), small_grids(), store=tmp_path / "workers", client=client)
    assert any(task["key"].startswith("move_files") for task in stream.data)
    se.sweep(noisy_series(3), small_grids(), store=tmp_path / "client", workers=1)
    assert_same_store(tmp_path / "client", tmp_path / "workers")


def test_both_workers_score_one_large_series(client):
    with get_task_stream(client) as stream:
        se.sweep(np.random.default_rng(0).normal(size=(4000, 2)), se.DBSCANGrid(), client=client)
    assert len({task["worker"] for task in stream.data if task["key"].startswith("score")}) == 2


def test_a_result_in_memory_comes_back_from_worker_processes(client):
    there, here = (se.sweep(noisy_series(9), small_grids(), client=c) for c in (client, None))
    assert there.best().equals(here.best())


@pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="needs /proc")
def test_a_store_that_workers_see_differently_is_refused(client, tmp_path, monkeypatch):
    # One path that leads each process to another folder, as a local path does on other hosts.
    options = {
        "fo": "/proc/self/cwd",
        "target_protocol": "file",
        "target_options": {"auto_mkdir": True},
    }
    (theirs := tmp_path / "theirs").mkdir()
    client.run(os.chdir, theirs)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(se.ClusterError, match="does not see this run's lock"):
        se.sweep(noisy_series(2), store="dir://run.zarr", client=client, storage_options=options)
    assert not list(theirs.iterdir())


def test_a_series_too_large_for_any_worker_fails_before_it_runs(tmp_path):
    data = noisy_series(2) | {"huge": np.random.default_rng(0).normal(size=(400_000, 30))}
    with (
        LocalCluster(
            n_workers=1, processes=False, memory_limit=0, protocol="tcp://", **LOOPBACK
        ) as cluster,
        Client(cluster) as client,
    ):
        for worker in cluster.scheduler.workers.values():
            worker.memory_limit = 10**8
        result = se.sweep(data, small_grids(), store=tmp_path)
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] > 0
    assert result.best().status.tolist() == ["ok", "ok", "failed"]
    assert "give the workers more memory" in str(result.summary)


@pytest.mark.parametrize("by_address", [False, True])
def test_a_sweep_inside_a_task_does_not_wait_for_its_own_thread(by_address):
    def task():
        own = get_client()
        client = own.scheduler.address if by_address else own
        return se.sweep(noisy_series(2), small_grids(), client=client).summary.n_swept

    options = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "protocol": "tcp://"}
    with LocalCluster(**options, **LOOPBACK) as cluster, Client(cluster) as client:
        assert client.submit(task).result(120) == 2


def test_a_cluster_may_start_without_workers(tmp_path):
    with LocalCluster(n_workers=0, processes=False, protocol="tcp://", **LOOPBACK) as cluster:
        threading.Timer(1, cluster.scale, [2]).start()
        result = se.sweep(
            noisy_series(3), small_grids(), store=tmp_path, client=cluster.scheduler_address
        )
    assert set(result.best().status) == {"ok"}


def exit_on_13_points(points, labels):
    return os._exit(1) if len(points) == 13 else 0.0


def test_a_series_that_kills_its_worker_fails_alone(client, tmp_path):
    data = noisy_series(3) | {"killer": np.arange(13.0)} | noisy_series(3, first=3)
    result = se.sweep(
        data, se.KMeansGrid(2), criteria=exit_on_13_points, store=tmp_path, client=client
    )
    assert result.best().status.tolist() == ["ok"] * 3 + ["failed"] + ["ok"] * 3
    assert "its worker died" in str(result.summary)


@pytest.mark.parametrize("memory_limit", ["130MB", "210MB"])
def test_workers_that_are_too_small_get_a_message_about_memory(memory_limit, monkeypatch):
    monkeypatch.setattr("sweepengine.engine.cluster.session._PAUSE_TIMEOUT_SECONDS", 1)
    options = {"n_workers": 1, "memory_limit": memory_limit, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(**options, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
        pytest.raises(se.ClusterError, match=r"lack of memory.*memory_limit=0\.[12]"),
    ):
        se.sweep(noisy_series(3), client=client)


def test_an_asynchronous_client_is_refused():
    async def sweep():
        async with Client(n_workers=0, asynchronous=True, **LOOPBACK):
            se.sweep(noisy_series(1))

    with pytest.raises(se.ClusterError, match="asynchronous"):
        asyncio.run(sweep())


def test_a_run_says_when_it_has_lost_its_workers_and_ends_plainly_without_its_scheduler(tmp_path):
    script = (
        "import os, sys, sweepengine as se\n"
        "def exit_worker(points, labels): os._exit(1)\n"
        "try: se.sweep([1.0, 2, 3, 7, 8, 9], criteria=exit_worker, client=sys.argv[1])\n"
        "except se.ClusterError as error: print(error)\n"
    )
    with ExitStack() as stack:

        def start(*arguments, stderr=subprocess.DEVNULL):
            command = [sys.executable, *arguments]
            process = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True)
            )
            stack.callback(process.kill)
            return process

        local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        local += ["--scheduler-file", tmp_path / "scheduler.json"]
        scheduler = start("-m", "distributed.cli.dask_scheduler", "--port", "0", *local)
        start("-m", "distributed.cli.dask_worker", "--no-nanny", *local)
        with Client(scheduler_file=local[-1], set_as_default=False) as client:
            client.wait_for_workers(1)
            run = start("-c", script, client.scheduler.address, stderr=subprocess.PIPE)
        assert any("no workers" in line for line in run.stderr)
        scheduler.kill()
        assert "run the same command again" in run.stdout.read()
        assert run.stderr.read() == ""
