"""Sweeps whose work runs in child processes."""

import os
import signal
import time

import fsspec
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_info

import sweepengine as se
from sweepengine.engine.cluster.session import Cluster
from tests.samples import noisy_series, small_grids


def create_faulty_grid(faults, **options):
    class Faulty(BaseEstimator):  # local, so that children need not import this module
        def __init__(self, fault="none"):
            self.fault = fault

        def fit_predict(self, points):
            blocks = []
            while self.fault == "memory" and len(blocks) < 100:
                blocks.append(np.ones(2**22))
                time.sleep(0.02)
            if self.fault == "hang":
                time.sleep(600)
            if self.fault == "crash":
                os.kill(os.getpid(), signal.SIGTERM)
            if self.fault == "threads":
                raise ValueError({pool["num_threads"] for pool in threadpool_info()})
            return points[:, 0] > 0

    return se.EstimatorGrid(Faulty(), {"fault": faults}, **options)


def test_a_cell_that_hangs_or_crashes_fails_alone_and_is_named(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    children = psutil.Process().children()
    grid = create_faulty_grid(["hang", "crash", "none", "threads"], timeout=2)
    result = se.sweep(noisy_series(1), grid, workers=1)
    assert result.scores("s0").silhouette.notna().tolist() == [False, False, True, False]
    status, reason = result.summary.remarks["s0"]
    assert status == "ok"
    assert "fault=hang: TimeoutError: no result within timeout=2 s" in reason
    assert "fault=crash: its process was terminated by signal 15" in reason
    assert "fault=threads: ValueError: {1}" in reason  # OpenMP and BLAS have one thread each
    assert psutil.Process().children() == children


def test_a_cell_that_exhausts_its_workers_memory_fails_alone():
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, memory_limit="1GB", **addresses) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        worker_pids = client.run(os.getpid)
        result = se.sweep(noisy_series(1), create_faulty_grid(["memory", "none"]), client=client)
        assert client.run(os.getpid) == worker_pids
    assert result.scores("s0").silhouette.notna().tolist() == [False, True]
    assert "fault=memory: MemoryError" in str(result.summary)


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), "5s"])
def test_an_invalid_timeout_is_refused(timeout):
    with pytest.raises(se.InputError, match="timeout must be"):
        create_faulty_grid(["none"], timeout=timeout)


def test_the_timeout_is_not_a_stored_setting():
    assert (
        create_faulty_grid(["none"], timeout=5).settings()
        == create_faulty_grid(["none"]).settings()
    )


@pytest.mark.parametrize("is_in_memory", [False, True])
def test_a_long_job_runs_in_processes_with_the_same_results(is_in_memory, tmp_path, monkeypatch):
    def get_pid(points, labels):
        return os.getpid()

    # Half of the input exists only in this process.
    directories = [str(tmp_path / "input"), f"memory://{tmp_path.name}"]
    for index, (name, values) in enumerate(noisy_series(6).items()):
        with fsspec.open(f"{directories[index % 2]}/{name}.csv", "w", auto_mkdir=True) as file:
            pd.DataFrame({"value": values}).to_csv(file, index=False)
    expected = se.sweep(directories, small_grids(), workers=1)
    monkeypatch.setattr(Cluster, "benefits_from_processes", lambda *_: True)
    store = None if is_in_memory else tmp_path / "run.zarr"
    result = se.sweep(directories, small_grids(), store=store, workers=1, criteria=get_pid)
    (pid,) = set(result.scores("s0", method="kmeans")["get_pid"].astype(int))
    assert pid != os.getpid()
    pd.testing.assert_frame_equal(result.best()[expected.best().columns], expected.best())
    assert result.points("s1").equals(expected.points("s1"))


def test_only_a_long_job_on_many_threads_uses_processes():
    assert Cluster(None, print, own_threads=4).benefits_from_processes(cpu_seconds=60)
    assert not Cluster(None, print, own_threads=4).benefits_from_processes(cpu_seconds=5)
    assert not Cluster(None, print, own_threads=2).benefits_from_processes(cpu_seconds=600)
