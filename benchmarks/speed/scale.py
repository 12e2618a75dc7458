"""100,000 series, with client, scheduler and workers in separate processes.

The client is a child process, so its memory and CPU time are its own.
"""

from collections.abc import Iterator
from pathlib import Path

import xarray as xr
from distributed import Client, LocalCluster

from benchmarks.bench import Bench, Process, child
from benchmarks.inputs import signals
from benchmarks.table import Row, duration, size
from sweepengine.resources import get_cpu_count

LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}


def scale(bench: Bench) -> Iterator[Row]:
    """1,000 to 100,000 series of 100 points: the client's memory and time, and queries."""
    counts = bench.sized((1000, 10_000, 100_000), (20,))
    bench.warm_up_processes()
    shape = {"n_workers": bench.sized(get_cpu_count(), 1), "threads_per_worker": 1}
    with (
        LocalCluster(processes=not bench.tiny, **shape, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        for n_series in counts:
            source, store = write_zarr_input(bench, n_series), bench.new_store()
            run = run_client(bench, client, source, store)
            work = f"{n_series:,} series in {duration(run.figures['seconds'])}"
            yield Row(f"{work}: the client's peak memory", size(run.peak_bytes))
        yield Row("client time per new series", duration(run.figures["cpu"] / n_series))
        cpu = run_client(bench, client, source, store).figures["cpu"]
        yield Row("client time per series that is stored already", duration(cpu / n_series))
        yield _from_files(bench, client)
    queries = child("query", store=store, repeats=bench.sized(31, 1))
    for kind in ("scores", "labels"):
        yield Row(f"one series' `{kind}` among {n_series:,}", duration(queries.figures[kind]))
    yield Row(f"opening {n_series:,} series and `best`", duration(queries.figures["best"]))
    yield Row("peak memory of these queries", size(queries.peak_bytes))


def write_zarr_input(bench: Bench, n_series: int, n_points: int = 100) -> Path:
    source = bench.new_store()
    values = xr.Dataset({"value": (("sensor", "time"), signals(n_series, n_points))})
    encoding = {"value": {"chunks": (1000, n_points), "compressors": None}}
    values.to_zarr(source, encoding=encoding, consolidated=False)
    return source


def run_client(bench: Bench, client: Client, source: Path, store: Path, **options: int) -> Process:
    address = client.scheduler_info()["address"]
    first = write_zarr_input(bench, 2)
    return child(
        "sweep_on_cluster", first=first, source=source, store=store, scheduler=address, **options
    )


def _from_files(bench: Bench, client: Client) -> Row:
    n_files, text = bench.sized(5000, 4), bench.small_csv().read_text()
    (folder := bench.scratch / "files").mkdir()
    for file in range(n_files):
        (folder / f"{file}.csv").write_text(text)
    cpu = run_client(bench, client, folder, bench.new_store()).figures["cpu"]
    return Row("client time per series that is a file of its own", duration(cpu / n_files))
