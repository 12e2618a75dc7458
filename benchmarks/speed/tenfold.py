"""The nightly workflow at one size and at ten times as many series, to expose superlinear costs."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd

import sweepengine as se
from benchmarks.bench import Bench, command
from benchmarks.inputs import signals
from benchmarks.table import Row, duration, number

type Step = tuple[str, Callable[[], object]]

_NIGHT_ROW_COUNT = 24


def tenfold(bench: Bench) -> Iterator[Row]:
    """CPU time of each step of a nightly workflow, through Python and the command line."""
    series_count, row_count = bench.sized((100, 1000), (1, 100))
    if not bench.tiny:  # imports and compiles
        _time_steps(bench, 5, row_count, has_commands=False)
    small, large = (
        _time_steps(bench, count, row_count, has_commands=not bench.tiny)
        for count in (series_count, 10 * series_count)
    )
    for work, seconds in large.items():
        yield Row(
            f"{10 * series_count:,} series × {row_count:,}: {work}",
            duration(seconds),
            f"{series_count:,} series: {duration(small[work])}",
            f"{number(seconds / max(small[work], 0.01))} of it",
        )


def _time_steps(
    bench: Bench, series_count: int, row_count: int, has_commands: bool
) -> dict[str, float]:
    directory = Path(mkdtemp(dir=bench.scratch))
    _write_inputs(directory, series_count, row_count)
    seconds = {}
    for work, step in (
        *_list_calls(directory),
        *(_list_commands(directory) if has_commands else ()),
    ):
        start = sum(os.times()[:4])  # that of child processes included
        step()
        seconds[work] = sum(os.times()[:4]) - start
    return seconds


def _write_inputs(directory: Path, series_count: int, row_count: int) -> None:
    """Write a history, one more night, and the incidents: a level shift in each series."""
    times = pd.date_range("2024-01-01", periods=row_count, freq="h")
    values, incident = (
        50 + signals(series_count, row_count),
        slice(row_count // 2, row_count // 2 + 20),
    )
    values[:, incident] += 15
    hosts, metrics = np.divmod(np.arange(series_count).repeat(row_count), 5)
    columns = {"time": np.tile(times, series_count), "value": values.ravel().clip(1)}
    frame = pd.DataFrame(columns | {"host": hosts, "metric": metrics})
    frame = frame.astype({"host": str, "metric": str})
    is_new = frame.time >= times[-_NIGHT_ROW_COUNT]
    frame[~is_new].to_parquet(directory / "history.parquet")
    frame.to_parquet(directory / "all.parquet")
    names = se.sweep(frame[is_new], [], id=["host", "metric"], progress=False).series
    spans = {"series": names, "start": times[incident][0], "end": times[incident][-1]}
    pd.DataFrame(spans).to_csv(directory / "incidents.csv", index=False)


def _list_calls(directory: Path) -> list[Step]:
    def sweep(input_name: str, store_name: str, **options: object) -> se.Result:
        frame = pd.read_parquet(directory / f"{input_name}.parquet")
        store = directory / store_name
        return se.sweep(frame, id=["host", "metric"], store=store, progress=False, **options)

    def query(name: str, *arguments: object, **options: object) -> object:
        return getattr(se.open(directory / "nightly"), name)(*arguments, **options)

    stores = directory / "plain", directory / "nightly"
    return [
        ("`sweep`", partial(sweep, "history", "nightly")),
        ("with `grids=[]`", partial(sweep, "history", "plain", grids=[])),
        ("with two transforms", partial(sweep, "history", "axes", transform=[None, "log"])),
        ("with `refine=True`", partial(sweep, "history", "refined", refine=True)),
        ("one more night", partial(sweep, "all", "nightly")),
        ("`outliers()`", partial(query, "outliers")),
        ("`events(new=True)`", partial(query, "events", new=True)),
        ('`events(by="host")`', partial(query, "events", by="host")),
        (
            "`evaluate_events`",
            lambda: query("evaluate_events", pd.read_csv(directory / "incidents.csv")),
        ),
        ("`best()` of the transforms", lambda: se.open(directory / "axes").best()),
        ("`compare_results`", lambda: se.compare_results(directory / "refined", stores[1])),
        ("`export_tables`", partial(query, "export_tables", directory / "tables")),
        ("`retention`", partial(sweep, "all", "plain", grids=[], retention="2d")),
        ("`remove_series`", partial(se.remove_series, stores[0], "*0")),
    ]


def _list_commands(directory: Path) -> list[Step]:
    store = directory / "nightly"
    run_flags = "--id", "host,metric", "--store", directory / "command", "--method", "none"
    commands = [
        ("run", directory / "all.parquet", *run_flags),
        ("events", store, "--new", "--by", "host"),
        ("evaluate", store, directory / "incidents.csv"),
        ("compare", directory / "refined", store),
        ("export", store, "--tables", directory / "command-tables"),
        ("remove", store, "--series", "*1"),
    ]
    return [(f"`sweepengine {words[0]}`", partial(command, *words)) for words in commands]
