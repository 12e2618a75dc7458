"""One timing of every feature, to show up a slow corner."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from sklearn.mixture import GaussianMixture

import sweepengine as se
from benchmarks.bench import Bench, command, timed
from benchmarks.inputs import name_of, synthetic
from benchmarks.speed.formats import in_every_format
from benchmarks.table import Row, duration, within
from sweepengine.methods.grids.dbscan import METRICS
from sweepengine.methods.scoring.names import CRITERIA
from sweepengine.readers import ReadOptions, find_sources

Timing = tuple[str, float]

_DETRENDS = ("linear", "savgol", "median", "auto", "emd")
_RULES = ("score", "values", "noise", "centroid", "distant", "lof")
_ALWAYS_STORED = ("auto", "silhouette", "inertia")
_LEAST = 8, 60  # series and points


def features(bench: Bench) -> Iterator[Row]:
    """Each reader, detrend, method, metric, criterion, rule, query and export, and the report."""
    for part in (_readers, _sweeps_1d, _sweeps_nd, _queries):
        if not bench.tiny:
            list(part(bench, *_LEAST))  # imports and compiles
        for work, seconds in part(bench, *bench.sized((100, 1000), _LEAST)):
            yield Row(work, duration(seconds))
    for work, seconds in _commands(bench, *bench.sized((1000, 1000), (2, 60))):
        yield Row(work, duration(seconds))


def rescoring(bench: Bench) -> Iterator[Row]:
    """`best` by a criterion that the sweep did not store, against sweeping with it."""
    data = synthetic(*bench.sized((5000, 500), _LEAST))
    bench.warm_up(data, criteria="dbcv")
    seconds, _ = timed(bench.sweep(data)[1].best, criterion="dbcv")
    work = f'`best(criterion="dbcv")` of {len(data):,} stored series'
    yield within(work, seconds, "sweeping with it", bench.sweep(data, criteria="dbcv")[0])


def _readers(bench: Bench, n_series: int, n_points: int) -> Iterator[Timing]:
    def count_series(source: Any, options: dict[str, Any]) -> int:
        return sum(len(one.read().series) for one in find_sources(source, ReadOptions(**options)))

    folder = Path(mkdtemp(dir=bench.scratch))
    for kind, source, options in in_every_format(synthetic(n_series, n_points), folder):
        seconds, found = timed(count_series, source, options)
        if found != n_series:
            raise RuntimeError(f"{kind} gave {found} series, not {n_series}")
        yield f"read {n_series:,} × {n_points:,}: {kind}", seconds


def _sweeps_1d(bench: Bench, n_series: int, n_points: int) -> Iterator[Timing]:
    data = synthetic(n_series, n_points)
    variants: list[dict[str, Any]] = [
        *_common_variants(),
        *({"detrend": kind} for kind in _DETRENDS),
        {"keep_labels": "best"},
        {"standardize": False},
        {"peers": True},
        {"windows": ()},
    ]
    for options in variants:
        work = f"sweep {n_series:,} series × {n_points:,}: {_spelled(options)}"
        yield work, bench.sweep(data, **options)[0]


def _sweeps_nd(bench: Bench, n_series: int, n_points: int) -> Iterator[Timing]:
    data = synthetic(max(n_series // 25, 1), n_points, 3)
    work = f"sweep {len(data)} series × {n_points:,} × 3"
    for options in (*_common_variants(), *({"grids": se.DBSCANGrid(metric=m)} for m in METRICS)):
        yield f"{work}: {_spelled(options)}", bench.sweep(data, **options)[0]
    mixtures = se.EstimatorGrid(GaussianMixture(), {"n_components": [2, 3, 4, 5, 6]})
    yield f"{work}: five Gaussian mixtures", bench.sweep(data, mixtures)[0]


def _common_variants() -> list[dict[str, Any]]:
    criteria = [{"criteria": name} for name in CRITERIA if name not in _ALWAYS_STORED]
    return [{}, {"grids": se.HDBSCANGrid()}, *criteria]


def _queries(bench: Bench, n_series: int, n_points: int) -> Iterator[Timing]:
    data, store = synthetic(n_series, n_points), bench.new_store()
    se.sweep(data, store=store, progress=False)
    among = f"{n_series:,} series × {n_points:,}"
    yield f"{among}: the same sweep again", timed(se.sweep, data, store=store, progress=False)[0]
    yield f"{among}: `dry_run`", timed(se.dry_run, data)[0]
    yield f"{among}: `verify`", timed(se.verify, store)[0]
    one = {"series": name_of(1)}
    of_one = "scores top labels points roles core_points cluster_sizes centroids k_distances"
    queries: list[tuple[str, dict[str, Any]]] = [
        *((name, {}) for name in ("status", "common_best", "ranking", "cleaned", "events")),
        *(("best", {"criterion": name}) for name in CRITERIA if name != "inertia"),
        ("best", {"min_clusters": 3}),
        *(("outliers", {"rule": name}) for name in _RULES),
        *((name, one) for name in of_one.split()),
        ("predict", {**one, "points": data[name_of(0)]}),
    ]
    for name, options in queries:
        shown = _spelled({key: options[key] for key in options if key != "points"}, "")
        yield f"{among}: `{name}` {shown}", timed(getattr(se.open(store), name), **options)[0]
    result = se.open(store)
    yield f"{among}: `dataset`", timed(lambda: result.dataset)[0]
    table = result.cleaned()
    for suffix in ("csv", "json", "parquet", "txt"):
        path = bench.scratch / f"export.{suffix}"
        yield f"export {len(table):,} rows to .{suffix}", timed(result.export, table, path)[0]


def _commands(bench: Bench, n_series: int, n_points: int) -> Iterator[Timing]:
    store = bench.new_store()
    se.sweep(synthetic(n_series, n_points), store=store, progress=False)
    report = "report", "-o", bench.scratch / "report.html"
    for name, *flags in bench.sized((("status",), ("best",), ("outliers",), report), (report,)):
        work = f"{n_series:,} series × {n_points:,}: `sweepengine {name}`, whole process"
        yield work, command(name, store, *flags).seconds


def _spelled(options: dict[str, Any], otherwise: str = "defaults") -> str:
    return ", ".join(f"`{key}={value!r}`" for key, value in options.items()) or otherwise
