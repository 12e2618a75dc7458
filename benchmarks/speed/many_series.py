"""Many one-feature series under the default grids."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import sweepengine as se
from benchmarks.bench import Bench, bytes_under, child, command
from benchmarks.inputs import Data, synthetic
from benchmarks.speed import baselines
from benchmarks.speed.baselines import LOOP, PEER
from benchmarks.speed.checks import DisagreementError
from benchmarks.table import Row, beats, duration, size

_METHODS = ("dbscan", "kmeans")


def many(bench: Bench) -> Iterator[Row]:
    """10,000 series of 500 points: the loop, the best peer, memory, store size and CSV files."""
    n_series, n_points = bench.sized((10_000, 500), (8, 60))
    data, store = synthetic(n_series, n_points), bench.new_store()
    bench.warm_up_processes()
    whole = child("sweep", source=bench.saved(n_series, n_points, 1), store=store)
    result, work = se.open(store), f"{n_series:,} series × {n_points}"
    sample = bench.sized((16, 20), (1, 2))
    loop = sum(baselines.loop(result, data, method, *sample) for method in _METHODS)
    peer = sum(baselines.peer(result, data, method, *sample).seconds for method in _METHODS)
    yield beats(f"{work}, whole process", whole.seconds, LOOP, loop)
    yield beats("the same", whole.seconds, PEER, peer)
    yield Row("its peak memory", size(whole.peak_bytes))
    dense = 4 * n_series * n_points * len(result.scores(next(iter(data)), method="dbscan"))
    yield beats("its whole store", bytes_under(store), "DBSCAN's labels as int32", dense, size)
    yield _from_csv(bench, data, result)


def public(bench: Bench) -> Iterator[Row]:
    """The NAB and M4 hourly series, read from their files; needs --data."""
    if bench.data is None:
        yield Row("NAB and M4", "not run: give --data")
        return
    nab, m4 = bench.data / "nab", bench.data / "m4" / "hourly.csv"
    nab_series = {path.stem: pd.read_csv(path)["value"].to_numpy() for path in nab.glob("*.csv")}
    m4_series = {
        str(name): row.dropna().to_numpy() for name, row in pd.read_csv(m4, index_col=0).iterrows()
    }
    # The loop's time grows with the square of a series' length, so every series is sampled.
    for work, source, data, options, n_cells in (
        ("NAB", nab, nab_series, {}, bench.sized(4, 2)),
        ("M4 hourly", m4, m4_series, {"layout": "rows"}, 2),
    ):
        varied = {name: data[name].astype(float) for name in sorted(data) if np.ptp(data[name])}
        runs = [bench.sweep(source, **options) for _ in range(bench.sized(2, 1))]
        seconds, result = runs[-1]
        times = baselines.loop_times(result, varied, "dbscan", len(varied), n_cells)
        loop = times.mean(axis=1).sum()
        error = np.sqrt(times.var(axis=1, ddof=1).sum() / n_cells) / loop
        work += f", {len(data)} series ({times.size} cells sampled, standard error {error:.0%})"
        yield beats(work, seconds, "DBSCAN's " + LOOP, loop)


def _from_csv(bench: Bench, data: Data, expected: se.Result) -> Row:
    folder, store = bench.scratch / "csv", bench.new_store()
    folder.mkdir()
    paths = [folder / f"{name}.csv" for name in data]
    for path, values in zip(paths, data.values(), strict=True):
        minutes = np.datetime64("2024-01-01", "s") + 60 * np.arange(len(values))
        pyarrow.csv.write_csv(pa.table({"time": minutes, "value": values}), path)
    seconds = command("run", folder, "--store", store).seconds
    if not se.open(store).best().equals(expected.best()):
        raise DisagreementError("the CSV files give other winners than the arrays")
    return Row(f"the same from {len(data):,} CSV files, whole process", duration(seconds))
