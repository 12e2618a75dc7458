"""The embedded cluster is a guest in the user's process."""

import asyncio
import copy
import gc
import logging
import os
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import dask
import numpy as np
import pytest
from distributed.utils import DequeHandler
from threadpoolctl import threadpool_info

import sweepengine as se
from sweepengine.engine.cluster.embedded import start_embedded_client
from sweepengine.engine.cluster.interrupts import defer_interrupts
from tests.samples import Halves, noisy_series, small_grids

TABLE = np.random.default_rng(0).normal(size=(30, 2))
LOGGERS = [logging.getLogger(f"distributed{part}") for part in ("", ".scheduler", ".worker")]


def sweep_table(_=None):
    return se.sweep(TABLE, se.KMeansGrid(2), workers=1).summary.n_swept


@pytest.fixture(autouse=True)
def without_handlers_of_earlier_clusters():
    """Those go whenever their clusters are collected, which could be in the middle of a test."""
    for logger in LOGGERS:
        logger.handlers = [one for one in logger.handlers if not isinstance(one, DequeHandler)]


def process_state():
    for _ in range(2):  # finalizers of the first round release more
        gc.collect()
    return {
        "settings": copy.deepcopy(dask.config.config),
        "handlers": [[handler.level for handler in logger.handlers] for logger in LOGGERS],
        "levels": [logger.level for logger in LOGGERS],
        "warnings": {(action, text, kind) for action, text, kind, *_ in warnings.filters},
        "gc": gc.get_threshold(),
        "path": list(sys.path),
        "blas": threadpool_info(),
    }


def test_runs_in_several_threads_leave_the_process_as_it_was():
    sweep_table()
    before = process_state()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(sweep_table, range(9))) == [1] * 9
    assert process_state() == before


def test_dask_logs_nothing_and_a_failed_heartbeat_keeps_no_worker_alive(caplog):
    async def refuse(**_):
        raise OSError

    def fail_a_heartbeat():
        with start_embedded_client(1) as client:
            (worker,) = client.cluster.workers.values()
            scheduler, worker.scheduler = worker.scheduler, SimpleNamespace(heartbeat_worker=refuse)
            client.sync(worker.heartbeat)
            worker.scheduler = scheduler

    sweep_table()
    before = process_state()
    fail_a_heartbeat()
    assert not [record for record in caplog.records if record.name.startswith("distributed")]
    assert process_state() == before


@pytest.fixture
def press_ctrl_c():
    if not hasattr(signal, "pthread_kill"):
        pytest.skip("needs POSIX signals")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("moment", ["State start", "Receive client connection", "Close client"])
def test_an_interrupt_as_the_cluster_starts_or_closes_leaves_nothing_running(
    moment, press_ctrl_c, caplog
):
    class Interrupting(logging.Handler):
        def emit(self, record):
            if moment in record.getMessage():
                press_ctrl_c()

    caplog.set_level(logging.INFO, "distributed.scheduler")
    sweep_table()
    before, logger = process_state(), logging.getLogger("distributed.scheduler")
    logger.addHandler(handler := Interrupting())
    try:
        with pytest.raises(KeyboardInterrupt):
            sweep_table()
    finally:
        logger.removeHandler(handler)
    assert process_state() == before


def test_an_interrupt_after_any_thread_has_started_leaves_nothing_running(
    press_ctrl_c, monkeypatch
):
    start, started, fatal = threading.Thread.start, [], None

    def start_then_interrupt(thread):
        start(thread)
        if threading.current_thread() is threading.main_thread():
            started.append(thread)
            if len(started) == fatal:
                press_ctrl_c()

    monkeypatch.setattr(threading.Thread, "start", start_then_interrupt)
    sweep_table()
    before, n_threads = process_state(), len(started)
    assert n_threads
    for fatal in range(1, n_threads + 1):
        started.clear()
        with pytest.raises(KeyboardInterrupt):
            sweep_table()
        for thread in started:
            thread.join(10)
        assert not any(thread.is_alive() for thread in started), fatal
        assert process_state() == before, fatal


def test_one_interrupt_is_put_off_and_a_second_is_not(press_ctrl_c):
    def press(times):
        with defer_interrupts():
            for _ in range(times):
                press_ctrl_c()
                survived.append(times)

    survived = []
    for times in (1, 3):
        with pytest.raises(KeyboardInterrupt):
            press(times)
    assert survived == [1, 3]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_after_a_sweep_can_sweep():
    program = f"""
import multiprocessing
from {__name__} import sweep_table
sweep_table()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(sweep_table).get(60))
"""
    done = subprocess.run(
        [sys.executable, "-c", program],
        capture_output=True,
        text=True,
        cwd=Path(__file__).parents[3],
    )
    assert done.stdout == "1\n", done.stderr


@pytest.mark.parametrize(
    "setting",
    [
        {"distributed.worker.lifetime.duration": "1ms"},
        {"distributed.scheduler.idle-timeout": "1ms"},
        {"distributed.worker.preload": ["only_on_the_cluster"]},
        {"temporary-directory": f"{os.devnull}/only/on/compute/nodes"},
    ],
)
def test_settings_for_other_clusters_do_not_reach_the_embedded_one(setting):
    with dask.config.set(setting):
        before = process_state()["settings"]
        with start_embedded_client(1) as client:
            (worker,) = client.cluster.workers.values()
            assert not (worker.lifetime or worker.preloads or client.cluster.scheduler.idle_timeout)
        assert sweep_table() == 1
        assert process_state()["settings"] == before


def test_a_sweep_needs_no_standard_error(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert sweep_table() == 1


def test_a_sweep_works_inside_an_event_loop_as_in_a_notebook():
    async def cell():
        return se.sweep(noisy_series(2), small_grids())

    assert asyncio.run(cell()).summary.n_swept == 2


def test_a_timer_left_on_the_closing_loop_is_not_reported(caplog):
    async def leave_a_timeout():
        asyncio.get_running_loop().create_future().set_exception(TimeoutError("Timeout"))

    with start_embedded_client(1) as client:
        client.sync(leave_a_timeout)
    assert "never retrieved" not in caplog.text


def test_an_estimator_that_cannot_be_pickled_is_refused_before_anything_is_written(tmp_path):
    lock = threading.Lock()

    class Locking(Halves):
        def fit_predict(self, points):
            with lock:
                return super().fit_predict(points)

    with pytest.raises(se.InputError, match="cannot be sent"):
        se.sweep(TABLE, se.EstimatorGrid(Locking(), {"pause": [0.0]}), store=tmp_path / "run.zarr")
    assert not (tmp_path / "run.zarr").exists()


def test_an_estimator_that_exits_fails_its_cells():
    class Exiting(Halves):
        def fit_predict(self, points):
            sys.exit(3)

    summary = se.sweep(TABLE, se.EstimatorGrid(Exiting(), {"pause": [0.0]})).summary
    assert summary.failed
    assert "SystemExit: 3" in str(summary)
