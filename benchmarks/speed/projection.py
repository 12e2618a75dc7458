"""The expected efficiency of many cores, from what each process of a small cluster spends.

With N cores, a series takes `serial + max(workers / N, client, scheduler)` seconds: `serial` is the
client's CPU time before the first and after the last sweep task, and `client` its CPU time between
them. The efficiency is `workers / N` divided by that. It assumes that the network and the store
keep up, so the rate of requests that the store must serve is given with it.

On few cores a run lasts long, and timers that cost the same at any throughput would swamp the costs
per series. So all but `workers` come from a sweep of short series that is planned as if they were
long: it has the same tasks and files, at about ten times the rate.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import dask
from distributed import Client, LocalCluster

from benchmarks.bench import Bench
from benchmarks.speed.child import count_requests, get_request_count
from benchmarks.speed.scale import LOOPBACK, run_client, write_zarr_input
from benchmarks.table import Row, duration, number
from sweepengine.processes.child import MALLOC_SETTINGS

_CORE_COUNTS = (64, 1000)
_POINT_COUNT, _SHORT_POINT_COUNT = 500, 16


def projection(bench: Bench) -> Iterator[Row]:
    """CPU time and requests per series of 500 points, and the efficiency at 64 and 1,000 cores."""
    # Workers read a large input in slices of about this many series.
    slice_size, slice_count = bench.sized((8000, 25), (4, 2))
    stores = bench.scratch / "stores"
    options = {"n_workers": bench.sized(2, 1), "threads_per_worker": 1}
    with (
        dask.config.set({"distributed.nanny.pre-spawn-environ": MALLOC_SETTINGS}),
        LocalCluster(processes=not bench.tiny, **options, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.run(count_requests, str(stores))
        long_series = write_zarr_input(bench, slice_size, _POINT_COUNT)
        if not bench.tiny:  # the workers import and load the kernels
            first = write_zarr_input(bench, 2000, _POINT_COUNT)
            _measure_sweep(bench, client, first, stores / "first")
        worker_seconds = _measure_sweep(bench, client, long_series, stores / "long")["workers"]
        (short_series := bench.scratch / "input").mkdir()
        for index in range(slice_count):
            path = write_zarr_input(bench, slice_size, _SHORT_POINT_COUNT)
            path.rename(short_series / f"site{index}.zarr")
        start_time = time.monotonic()
        totals = _measure_sweep(bench, client, short_series, stores / "short")
        seconds = time.monotonic() - start_time
        idle_seconds = seconds * _measure_idle_load(client, bench.sized(5.0, 0.1))
        totals["scheduler"] = max(0.0, totals["scheduler"] - idle_seconds)
    costs = {name: total / (slice_size * slice_count) for name, total in totals.items()}
    costs["workers"] = worker_seconds / slice_size
    yield Row("per series: the workers' CPU time", duration(costs["workers"]))
    yield Row("the client's, before and after the tasks", duration(costs["serial"]))
    yield Row("the client's, beside the tasks", duration(costs["client"]))
    yield Row("the scheduler's, less its idle load", duration(costs["scheduler"]))
    yield Row("requests to the store", number(costs["requests"]))
    for core_count in _CORE_COUNTS:
        ideal = costs["workers"] / core_count
        bottleneck = max(ideal, costs["client"], costs["scheduler"])
        seconds = costs["serial"] + bottleneck
        yield Row(
            f"projected for a million series on {core_count:,} cores, at "
            f"{number(costs['requests'] / bottleneck)} requests a second",
            duration(1e6 * seconds),
            f"perfect scaling: {duration(1e6 * ideal)}",
            f"{ideal / seconds:.0%}",
        )


def _measure_idle_load(client: Client, seconds: float) -> float:
    """Return the fraction of a core that the scheduler's timers and heartbeats take."""
    before = client.run_on_scheduler(time.thread_time)
    time.sleep(seconds)
    return (client.run_on_scheduler(time.thread_time) - before) / seconds


def _measure_sweep(bench: Bench, client: Client, source: Path, store: Path) -> dict[str, float]:
    def read_counters() -> dict[str, float]:
        return {
            "workers": sum(client.run(time.process_time).values()),
            "scheduler": client.run_on_scheduler(time.thread_time),
            "requests": sum(client.run(get_request_count).values()),
        }

    before = read_counters()
    figures = run_client(bench, client, source, store, planned_length=_POINT_COUNT).figures
    totals = {name: value - before[name] for name, value in read_counters().items()}
    totals["requests"] += figures["requests"]
    dispatch_cpu = figures["dispatch_cpu"]
    return totals | {"serial": figures["cpu"] - dispatch_cpu, "client": dispatch_cpu}
