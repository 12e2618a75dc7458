"""The report of a large fleet: its size, and the times to write and to open it."""

import shutil
from collections.abc import Iterator

from benchmarks.bench import Bench, timed
from benchmarks.inputs import name_of, synthetic
from benchmarks.table import Row, duration, size, within
from sweepengine import plot


def report(bench: Bench) -> Iterator[Row]:
    """The report of 10,000 series of 500 points, each with its curve and grids."""
    n_series, n_points = bench.sized((10_000, 500), (8, 60))
    data, path = synthetic(n_series, n_points), bench.scratch / "report.html"
    bench.warm_up(data)
    swept, result = bench.sweep(data)
    written, _ = timed(plot.report, result, path, figures=n_series)  # so that none is left out
    yield within(f"the report of {n_series:,} series × {n_points}", written, "their sweep", swept)
    yield Row("its size", size(path.stat().st_size))
    if bench.tiny or not shutil.which("chromedriver"):
        yield Row("opening it", "not run: needs the full size, Chromium and chromedriver")
        return
    from tests.report.page.browsers import Page, start_chromium

    for view, fragment in {"its overview": "", "a series": f"#series={name_of(0)}"}.items():
        with start_chromium() as driver:  # a new one, which has nothing cached
            opened, _ = timed(Page, driver, path, fragment)
        yield Row(f"opening {view} in Chromium, every chart drawn", duration(opened))
