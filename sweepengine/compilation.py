"""Filling the kernel cache for every built-in method."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
lazy import pandas as pd

from sweepengine.errors import SweepError
from sweepengine.resources import get_cpu_count
lazy from sweepengine.api import sweep
lazy from sweepengine.engine.compilation import Workload, choose_process_count, compile_in_processes
lazy from sweepengine.engine.display.progress import Progress
lazy from sweepengine.kernels.cache import is_cache_writable
lazy from sweepengine.methods.grids.dbscan import DBSCANGrid
lazy from sweepengine.methods.grids.hdbscan import HDBSCANGrid
lazy from sweepengine.methods.grids.kmeans import KMeansGrid
lazy from sweepengine.methods.scoring.names import CRITERIA
lazy from sweepengine.processes.child import ChildDiedError
lazy from sweepengine.processes.pool import ProcessPool

_MAX_PROCESSES = 8  # more would only wait for the slowest kernel
_PROGRESS_INTERVAL_SECONDS = 0.25


def compile_kernels(*, progress: bool | None = None) -> None:
    """Fill the kernel cache for every built-in method, in parallel processes.

    Later runs of this installation on the same type of CPU then compile nothing. Kernels that are
    already cached are kept.

    Parameters
    ----------
    progress
        False prints nothing. Where there is no terminal for a bar, True logs progress more often.
    """
    if not is_cache_writable():
        raise SweepError("No kernel cache directory is writable; set NUMBA_CACHE_DIR to one.")
    process_count = choose_process_count(min(get_cpu_count(), _MAX_PROCESSES))
    with (
        Progress(progress) as display,
        ThreadPoolExecutor(1) as thread,
        closing(ProcessPool()) as pool,
    ):
        display.start(0, 0.0)
        on_kernel = partial(display.record_kernel, is_pending=True)
        future = thread.submit(
            compile_in_processes, pool, _list_workloads(), process_count, on_kernel
        )
        while wait([future], _PROGRESS_INTERVAL_SECONDS).not_done:
            display.advance(0, 0.0)
        try:
            future.result()
        except ChildDiedError as error:
            raise SweepError(
                f"Compilation failed: {error}. Run it again, with SWEEPENGINE_COMPILE_PROCESSES=1 "
                "if memory is short; compiled kernels are kept."
            ) from None


def _list_workloads() -> list[Workload]:
    """List sweeps that call every kernel between them. Each reaches its own kernels first."""
    workloads: list[Workload] = []
    for feature_count, has_time in ((1, True), (3, True), (3, False), (40, False)):
        run = partial(_sweep_sample, feature_count, has_time)
        workloads.append(partial(run, grids=None, criteria=CRITERIA))
        if feature_count == 1 or not has_time:
            workloads += [
                partial(run, grids=grid()) for grid in (DBSCANGrid, KMeansGrid, HDBSCANGrid)
            ]
    for detrend in ("linear", "savgol", "emd", "median", "auto"):
        workloads.append(partial(_sweep_sample, 1, True, grids=[], detrend=detrend))
    return workloads


def _sweep_sample(feature_count: int, has_time: bool, **options: Any) -> None:
    """Sweep and query two clusters with a season and a spike."""
    rows = np.arange(400)
    values = np.random.default_rng(0).normal(size=(len(rows), feature_count))
    values += (np.sin(rows * np.pi / 12) * 2 + (rows >= 250) * 12)[:, None]
    values[100] += 40
    index = pd.date_range("2000", periods=len(rows), freq="h") if has_time else None
    data = {"sample": pd.DataFrame(values, index).add_prefix("x") if has_time else values}
    result = sweep(data, workers=1, progress=False, **options)
    result.outliers()
    result.outliers(rule="values")
    result.events()
    if result.methods:
        result.points("sample")
