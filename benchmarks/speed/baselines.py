"""What a finished sweep would have taken by the scikit-learn loop and by the best assembled peer.

Both are timed on a seeded sample of its cells, on one thread, and divided by the cores, as if they
scaled perfectly. The answers that are timed are also checked against the store.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from threadpoolctl import ThreadpoolController

import sweepengine as se
from benchmarks import rivals
from benchmarks.inputs import Data, standardized
from benchmarks.rivals import Cell
from benchmarks.speed import checks
from sweepengine.arrays import Array, Floats, Int64s
from sweepengine.resources import get_cpu_count

LOOP, PEER = "loop †", "peer †"

_PARAMETERS: dict[str, dict[str, type]] = {
    "dbscan": {"eps": float, "min_samples": int},
    "kmeans": {"k": int},
    "hdbscan": {"min_cluster_size": int, "min_samples": int},
}


class Peer(NamedTuple):
    labelling: float
    scoring: float

    @property
    def seconds(self) -> float:
        return self.labelling + self.scoring


@dataclass(frozen=True)
class Swept:
    """One series under one method, as the store has it."""

    result: se.Result
    name: str
    method: str
    points: Floats
    scores: pd.DataFrame

    def cell(self, position: int) -> Cell:
        kinds = _PARAMETERS[self.method]
        return {name: kind(self.scores[name].iloc[position]) for name, kind in kinds.items()}

    def labels(self, position: int) -> Array:
        return self.result.labels(self.name, method=self.method, **self.cell(position))

    def check_silhouettes(self, positions: Int64s, theirs: list[float]) -> None:
        for pair in zip(self.scores["silhouette"].iloc[positions], theirs, strict=True):
            checks.check_silhouette(*pair)


def loop(result: se.Result, data: Data, method: str, n_series: int, n_cells: int) -> float:
    """The time of a fit and a `silhouette_score` for every cell of every series."""
    return float(loop_times(result, data, method, n_series, n_cells).mean()) * len(data)


def loop_times(result: se.Result, data: Data, method: str, n_series: int, n_cells: int) -> Floats:
    """Sampled series × sampled cells: the time of the series' loop if all cells were like that."""
    rng, each = np.random.default_rng(0), []
    for swept in _sample_series(result, data, method, n_series, rng):
        points, few = swept.points, swept.points[:100]  # keeps first-call costs out of the sample
        rivals.loop_silhouette(few, rivals.loop_labels(method, few, swept.cell(0)))
        for position in _spread(len(swept.scores), n_cells, rng):
            cell, ours = swept.cell(position), swept.labels(position)
            fitting, (theirs,) = _mean_time(partial(rivals.loop_labels, method, points), [cell])
            scoring, silhouette = _mean_time(partial(rivals.loop_silhouette, points), [ours])
            swept.check_silhouettes(np.array([position]), silhouette)
            checks.check_loop(method, points, cell, ours, theirs)
            each.append((fitting + scoring) * len(swept.scores))
    return np.reshape(each, (min(n_series, len(data)), -1))


def peer(result: se.Result, data: Data, method: str, n_series: int, n_cells: int) -> Peer:
    """The fastest library's labels for every cell, and each distinct labeling scored once."""
    rng, each = np.random.default_rng(1), []
    label = {"dbscan": _dbscan_peer, "kmeans": _kmeans_peer, "hdbscan": _hdbscan_peer}[method]
    first_runs = result.dataset[f"{method}_first_run"]  # equal where cells share a labeling
    for swept in _sample_series(result, data, method, n_series, rng):
        matrix, (distances,) = _mean_time(partial(cdist, swept.points), [swept.points])
        labelling = label(swept, distances, _spread(len(swept.scores), n_cells, rng))
        of_cell = first_runs.sel(series=swept.name).values.ravel()[: len(swept.scores)]
        distinct = np.unique(of_cell, return_index=True)[1]
        positions = distinct[_spread(len(distinct), n_cells, rng)]
        ours = list(map(swept.labels, positions))
        scoring, silhouettes = _warm_time(partial(rivals.matrix_silhouette, distances), ours)
        swept.check_silhouettes(positions, silhouettes)
        each.append((labelling, matrix + scoring * len(distinct)))
    return Peer(*np.mean(each, axis=0) * len(data))


def _dbscan_peer(swept: Swept, distances: Floats, positions: Int64s) -> float:
    cells, times = list(map(swept.cell, positions)), []
    for fit, exact in rivals.dbscan_peers(swept.points, distances):
        seconds, answers = _warm_time(fit, cells)
        times.append(seconds)
        if exact:
            for position, cell, theirs in zip(positions, cells, answers, strict=True):
                checks.check_dbscan_peer(swept.points, cell, swept.labels(position), theirs)
    return min(times) * len(swept.scores)


def _kmeans_peer(swept: Swept, distances: Floats, positions: Int64s) -> float:
    cells = list(map(swept.cell, positions))
    seconds, answers = _warm_time(partial(rivals.loop_labels, "kmeans", swept.points), cells)
    for position, cell, theirs in zip(positions, cells, answers, strict=True):
        checks.check_loop("kmeans", swept.points, cell, swept.labels(position), theirs)
    return seconds * len(swept.scores)


def _hdbscan_peer(swept: Swept, distances: Floats, positions: Int64s) -> float:
    cells, depths = list(map(swept.cell, positions)), swept.scores["min_samples"].astype(int)
    per_tree, found = _warm_time(partial(rivals.fast_tree, swept.points), depths.unique().tolist())
    trees = dict(zip(depths.unique(), found, strict=True))
    per_cut, answers = _warm_time(
        lambda cell: rivals.fast_cut(trees[cell["min_samples"]], cell["min_cluster_size"]), cells
    )
    for position, cell, theirs in zip(positions, cells, answers, strict=True):
        checks.check_hdbscan(cell, swept.labels(position), theirs)
    return per_tree * len(trees) + per_cut * len(swept.scores)


def _mean_time[Value](
    action: Callable[[Any], Value], inputs: list[Any]
) -> tuple[float, list[Value]]:
    """The CPU time of a call, divided by the cores, and the answers. Calls go back to back."""
    with _thread_pools().limit(limits=1):
        start = time.process_time()
        answers = list(map(action, inputs))
        return (time.process_time() - start) / len(inputs) / get_cpu_count(), answers


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # finding them takes longer than a short series' fit


def _warm_time[Value](
    action: Callable[[Any], Value], inputs: list[Any]
) -> tuple[float, list[Value]]:
    """For calls so short that imports, compiling and cold caches would count."""
    _mean_time(action, inputs[:1])
    return _mean_time(action, inputs)


def _sample_series(
    result: se.Result, data: Data, method: str, n_series: int, rng: np.random.Generator
) -> Iterator[Swept]:
    names = sorted(data, key=lambda name: len(data[name]))
    for name in (names[position] for position in _spread(len(names), n_series, rng)):
        scores = result.scores(name, method=method)
        yield Swept(result, name, method, standardized(data[name]), scores)


def _spread(total: int, wanted: int, rng: np.random.Generator) -> Int64s:
    """A random position in each of `wanted` equal stretches, which varies less than a free draw."""
    if wanted >= total:
        return np.arange(total)
    return ((np.arange(wanted) + rng.random(wanted)) * total / wanted).astype(np.int64)
