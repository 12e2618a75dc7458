"""The share of a default job that holds Python's GIL, which caps the speed of many threads.

py-spy samples a process with one worker, where no thread waits for another, and counts the samples
in which a thread holds the GIL. Imports and the loading of kernels are left out on both sides. The
samples of the small sweep that loads them do count, so several sweeps share that error.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from benchmarks.bench import CHILD, ENVIRONMENT, Bench
from benchmarks.inputs import name_of
from benchmarks.table import Row, duration

_RATE = 200  # samples a second
_START_UP = ("importlib", "numba/core")


def gil(bench: Bench) -> Iterator[Row]:
    """The share of a sweep that holds the GIL, from arrays, Parquet and Zarr, and for tables."""
    n_series, n_points = bench.sized((5000, 500), (3, 60))
    first, arrays = bench.saved(2, 60, 1), bench.saved(n_series, n_points, 1)
    jobs = {"arrays": (first, arrays)}
    if not bench.tiny:
        jobs["Parquet"] = _as_parquet(first), _as_parquet(arrays)
        jobs["Zarr"] = _as_zarr(first), _as_zarr(arrays)
    for kind, sources in jobs.items():
        yield _share(bench, f"{n_series:,} series × {n_points} from {kind}", *sources)
    if not bench.tiny:
        yield _share(
            bench, "300 tables of 300 × 4", bench.saved(2, 300, 4), bench.saved(300, 300, 4)
        )


def _share(bench: Bench, work: str, first: Path, source: Path) -> Row:
    stacks, figures = bench.scratch / "stacks.txt", bench.scratch / "figures.json"
    stores = [bench.new_store() for _ in range(bench.sized(4, 1))]
    task = {"first": first, "source": source, "stores": stores, "workers": 1}
    spy = Path(sys.executable).with_name("py-spy")
    options = f"record --gil --nonblocking --full-filenames --format raw --rate {_RATE}".split()
    job = sys.executable, "-P", CHILD, "sweep_warm", json.dumps(task, default=str)
    with figures.open("w") as output:  # its status is an error whenever the job ends mid-sample
        subprocess.run([spy, *options, "-o", stacks, "--", *job], stdout=output, env=ENVIRONMENT)
    (found,) = (line for line in figures.read_text().splitlines() if line.startswith("{"))
    lines = (line.rpartition(" ") for line in stacks.read_text().splitlines())
    held = sum(int(n) for stack, _, n in lines if stack and not any(s in stack for s in _START_UP))
    holding, seconds = held / _RATE / len(stores), json.loads(found)["seconds"] / len(stores)
    share = f"{holding / seconds:.0%}"
    return Row(f"{work}: holding the GIL", duration(holding), f"all: {duration(seconds)}", share)


def _as_parquet(arrays: Path) -> Path:
    values = np.load(arrays)
    times = pd.date_range("2024-01-01", periods=values.shape[1], freq="h", name="time")
    path = arrays.with_suffix(".parquet")
    pd.DataFrame(values.T, times, list(map(name_of, range(len(values))))).to_parquet(path)
    return path


def _as_zarr(arrays: Path) -> Path:
    path = arrays.with_suffix(".zarr")
    xr.Dataset({"value": (("sensor", "time"), np.load(arrays))}).to_zarr(path, consolidated=False)
    return path
