"""Tables under the default grids, and k-means and HDBSCAN on their own, against their baselines."""

from collections.abc import Iterator

import sweepengine as se
from benchmarks.bench import Bench
from benchmarks.inputs import Data, synthetic
from benchmarks.speed import baselines
from benchmarks.speed.baselines import LOOP, PEER
from benchmarks.table import Row, beats
from sweepengine.methods.grid import Grid


def tables(bench: Bench) -> Iterator[Row]:
    """Eight tables to a sweep, of 2,000 points and 2, 8 or 64 features."""
    for n_features in bench.sized((2, 8, 64), (2, 64)):
        work, seconds, result, data = _run(bench, None, 8, 2000, n_features)
        dbscan = result, data, "dbscan", *bench.sized((4, 10), (1, 2))
        kmeans = baselines.loop(result, data, "kmeans", *bench.sized((1, 9), (1, 2)))
        yield beats(work, seconds, LOOP, baselines.loop(*dbscan) + kmeans)
        yield beats("the same", seconds, PEER, baselines.peer(*dbscan).seconds + kmeans)


def kmeans(bench: Bench) -> Iterator[Row]:
    """The default k-means grid alone, on one feature and on several."""
    for shape in bench.sized(((2000, 500, 1), (20, 2000, 2), (20, 2000, 64)), ((2, 80, 2),)):
        work, seconds, result, data = _run(bench, se.KMeansGrid(), *shape)
        sample = bench.sized((2, 9), (1, 2))
        yield beats(work, seconds, LOOP, baselines.loop(result, data, "kmeans", *sample))


def hdbscan(bench: Bench) -> Iterator[Row]:
    """20 × 10 cells on 5,000 points of 2 features."""
    work, seconds, result, data = _run(bench, se.HDBSCANGrid(), 20, 5000, 2)
    sample = result, data, "hdbscan", *bench.sized((2, 5), (1, 2))
    yield beats(work, seconds, LOOP, baselines.loop(*sample))
    peer = baselines.peer(*sample)
    yield beats("the same", seconds, "fast_hdbscan, trees reused, with silhouettes †", peer.seconds)
    yield beats("the same", seconds, "fast_hdbscan, trees reused, labels only †", peer.labelling)


def _run(
    bench: Bench, grid: Grid | None, n_series: int, n_points: int, n_features: int
) -> tuple[str, float, se.Result, Data]:
    n_series, n_points = bench.sized((n_series, n_points), (2, 80))
    data = synthetic(n_series, n_points, n_features)
    bench.warm_up(data, grid)
    runs = sorted((bench.sweep(data, grid) for _ in range(bench.sized(3, 1))), key=lambda r: r[0])
    return f"{n_series:,} series × {n_points:,} × {n_features}", *runs[len(runs) // 2], data
