"""A worker that Dask has given up on, and that wakes after the run has gone on without it."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import psutil
import pytest
from distributed import Client, LocalCluster

import sweepengine as se
from tests.samples import assert_same_results, noisy_series, small_grids

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="needs SIGSTOP")


def freeze_before_writing_a_status(marker):
    """On a worker: the first of them to stage the done marks of a block stops its process."""
    from sweepengine.store.files import LocalBackend
    from sweepengine.store.writing.lock import Lease

    stage = Lease.stage

    def freezing(lease, contents, *more):
        if "status/c.0" not in contents or marker.exists():
            return stage(lease, contents, *more)
        marker.write_text(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGSTOP)
        staged = stage(lease, contents, *more)
        LocalBackend(marker.parent).write("woke", b"")
        return staged

    Lease.stage = freezing


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_worker_that_wakes_late_overwrites_nothing(tmp_path):
    store, marker, data = tmp_path / "run.zarr", tmp_path / "frozen", noisy_series(250)
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **addresses) as cluster,
        Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        client.run(freeze_before_writing_a_status, marker)
        pids = client.run(os.getpid)
        run = pool.submit(se.sweep, data, small_grids(), store=store, client=client)
        until(lambda: run.done() or (marker.exists() and marker.read_text()))
        frozen = psutil.Process(int(marker.read_text()))
        try:
            until(lambda: frozen.status() == psutil.STATUS_STOPPED)
            (address,) = (address for address, pid in pids.items() if pid == frozen.pid)
            give_up = cluster.scheduler.remove_worker  # as it does once `worker-ttl` has passed
            cluster.sync(give_up, address, stimulus_id="silent", close=False)
            assert run.result(120).summary.n_swept == 250
            data = noisy_series(255, 45)
            se.sweep(data, small_grids(), store=store, workers=1)
        finally:
            frozen.resume()
        until((tmp_path / "woke").exists)
    assert se.verify(store).series == []
    assert_same_results(se.open(store), se.sweep(data, small_grids()))
