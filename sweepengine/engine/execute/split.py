"""One large series as many tasks, which repeat as little of each other's work as they can.

A costly layer goes in stages: its layout, anything precomputed, the labels in slices of the grid,
and the scores in slices of the joined labelings. Each layer writes its own ragged arrays.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce, wraps
from itertools import cycle
from math import ceil
from operator import add
from typing import Any, NamedTuple

import numpy as np
from distributed import Future

from sweepengine.arrays import Int64s
from sweepengine.engine.cluster.session import Cluster
from sweepengine.engine.execute import compute
from sweepengine.engine.execute.methods import build_method_records, lay_out_grid, sweep_method
from sweepengine.engine.execute.points import build_points_records
from sweepengine.engine.execute.tasks import RunContext, TaskInput, commit_parts
from sweepengine.engine.plan.parts import Part
from sweepengine.engine.plan.references import Failure
from sweepengine.methods import slices
from sweepengine.methods.grid import Grid, Layout
from sweepengine.methods.labelings import Cells
from sweepengine.methods.prepare.preparation import Group
from sweepengine.methods.scoring.criteria import SliceScores, join_scores, score_slice
from sweepengine.methods.scoring.tables import ScoredCells
from sweepengine.store.records import Records
from sweepengine.store.schema import FAILED, POINTS, Method
from sweepengine.store.writing.blocks import Block, Update
from sweepengine.store.writing.writer import SweptPart

# Each thread gets several slices of the scores, so that all end together; but each costs a set-up.
_SHORTEST_SLICE, _SLICES_PER_THREAD, _MOST_SLICES = 0.04, 4, 48
_MOST_PRECOMPUTE_SLICES = 16  # since one task adds them up


def submit_split(
    cluster: Cluster,
    work: TaskInput,
    shape: tuple[int, int],
    seconds: dict[str, float],
    longest: float,
) -> Future[Any]:
    """Submit a series' layers, which need these `seconds`, in tasks of `longest` seconds at most.

    The result is that of `sweep_parts`.
    """
    series = cluster.submit(prepare_series, work)
    grids = {name: work.job.grids[name] for name in seconds if name != POINTS}
    divisions = {name: grid.division(*shape) for name, grid in grids.items()}
    workers = cluster.choose_next_workers(ceil(sum(seconds.values()) / longest))
    layers: dict[str, Future[Any]] = {}
    # Labels that cannot be divided take longest, so their layer keeps a thread to itself.
    undivided = (n for n in grids if divisions[n].max_slices == 1 and seconds[n] <= longest)
    own = {name: [workers.pop()] for name in undivided if len(workers) > 1}
    others = cycle(workers)
    for name, needed in seconds.items():
        submit = partial(_submit_in_turn, cluster, cycle(own[name]) if name in own else others)
        n_threads = ceil(needed / longest)
        most = min(needed / _SHORTEST_SLICE, _SLICES_PER_THREAD * n_threads, _MOST_SLICES)
        n_scorers = n_threads * max(1, int(most // n_threads))
        coarse = (
            None
            if name == POINTS
            else layers.get(work.job.manifest.methods[name].coarse_name or "")
        )
        if name == POINTS or n_scorers == 1:
            layers[name] = submit(0, sweep_layer, series, name, coarse)
            continue
        n_slices = min(n_threads, divisions[name].max_slices)
        early = needed / n_slices  # what precedes the scores comes first, and the longest of it
        layer = cluster.submit(lay_out, series, name, coarse, priority=early)
        if divisions[name].precomputes and n_slices > 1:
            count = min(n_slices, _MOST_PRECOMPUTE_SLICES)
            laid = [submit(early, precompute, layer, number, count) for number in range(count)]
            layer = cluster.submit(add_precomputed, layer, *laid, priority=early)
        cells, *more = (submit(early, label, layer, number, n_slices) for number in range(n_slices))
        cells = cluster.submit(join, layer, cells, *more, priority=early) if more else cells
        scores = [submit(0, score, layer, cells, number, n_scorers) for number in range(n_scorers)]
        layers[name] = cluster.submit(finish_layer, series, layer, cells, *scores)
    return cluster.submit(gather_layers, series, layers, work.block)


def _submit_in_turn(
    cluster: Cluster, workers: Iterator[str], priority: float, *call: Any
) -> Future[Any]:
    """Submit a task to the next worker in turn. Dask would keep them all beside the series."""
    worker = next(workers, None)
    where: dict[str, Any] = {"workers": [worker], "allow_other_workers": True} if worker else {}
    return cluster.submit(*call, priority=priority, **where)


@dataclass(frozen=True, repr=False)
class _Series:
    job: RunContext
    part: Part
    group: Group | Failure

    @property
    def positions(self) -> Int64s:
        return np.array(self.part.positions)

    def __sizeof__(self) -> int:  # tells Dask what moving it costs
        return 4 * self.group.values.nbytes if isinstance(self.group, Group) else 0


@dataclass(frozen=True, repr=False)
class _Layer:
    name: str
    positions: Int64s
    group: Group
    grid: Grid
    method: Method
    layout: Layout

    def __sizeof__(self) -> int:
        return 4 * self.group.values.nbytes


class _FinishedLayer(NamedTuple):
    """A layer's records, which the stages after the one that made them only pass on."""

    records: list[Records]


def _stage(task: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(task)
    def passing_on(layer: _Layer, *arguments: Any) -> Any:
        ended = next((one for one in (layer, *arguments) if isinstance(one, _FinishedLayer)), None)
        return ended or _run_guarded(layer.name, layer.positions, lambda: task(layer, *arguments))

    return passing_on


def _run_guarded(name: str, positions: Int64s, action: Callable[[], Any]) -> Any:
    try:
        return action()
    except Exception as error:
        return _FinishedLayer(
            compute.build_failure_records(
                [name], positions[0], compute.format_failure_reason(error)
            )
        )


def prepare_series(work: TaskInput) -> _Series:
    work.job.check()
    (part,), (series,) = work.parts, work.series()
    if isinstance(series, Failure):
        return _Series(work.job, part, series)
    try:
        group = compute.prepare_group([series], work.job.manifest)
        if len(group.batch) and group.batch.n_features == 1:
            group.batch.sort()  # once, for all the layers
    except Exception as error:
        return _Series(work.job, part, Failure(compute.format_failure_reason(error)))
    return _Series(work.job, part, group)


def sweep_layer(series: _Series, name: str, coarse: SweptPart | None) -> SweptPart:
    return _stage_series(series, _start(series, name, coarse, whole=True))


def lay_out(series: _Series, name: str, coarse: SweptPart | None) -> _Layer | _FinishedLayer:
    layer: _Layer | _FinishedLayer = _start(series, name, coarse, whole=False)
    return layer


def _start(series: _Series, name: str, coarse: SweptPart | None, whole: bool) -> Any:
    """Start a layer. `coarse` is the layer that it refines, if this run sweeps that too."""
    job, group, positions = series.job, series.group, series.positions
    if isinstance(group, Failure):
        return _FinishedLayer(compute.build_failure_records([name], positions[0], group.reason))

    def start() -> _Layer | _FinishedLayer:
        if name == POINTS:
            return _FinishedLayer([build_points_records(positions, group, job.manifest.detection)])
        grid, method = job.grids[name], job.manifest.methods[name]
        variant, coarse_records = (
            group.get_variant(method.preparation),
            coarse.records if coarse else [],
        )
        if whole or variant.unusable:
            return _FinishedLayer(
                sweep_method(grid, method, job.functions, positions, group, coarse_records)
            )
        layout = lay_out_grid(grid, positions, variant, coarse_records)
        return _Layer(name, positions, variant, grid, method, layout)

    return _run_guarded(name, positions, start)


@_stage
def precompute(layer: _Layer, number: int, n_slices: int) -> Any:
    return layer.grid.precompute(layer.group.batch, layer.layout, number, n_slices)


@_stage
def add_precomputed(layer: _Layer, *results: Any) -> _Layer:
    return replace(layer, layout=replace(layer.layout, precomputed=reduce(add, results)))


@_stage
def label(layer: _Layer, number: int, n_slices: int) -> Cells:
    return slices.label_slice(layer.grid, layer.group.batch, layer.layout, number, n_slices)


@_stage
def join(layer: _Layer, *labelled: Cells) -> Cells:
    return slices.join_slices(layer.grid, labelled)


@_stage
def score(layer: _Layer, cells: Cells, number: int, n_slices: int) -> SliceScores:
    subject = layer.method.criteria, layer.group.batch, layer.layout.order, cells.labelings
    return score_slice(*subject, number, n_slices, exact=layer.method.exact)


def finish_layer(series: _Series, layer: _Layer, *arguments: Any) -> SweptPart:
    return _stage_series(series, _tabulate(layer, series.job, *arguments))


@_stage
def _tabulate(layer: _Layer, job: RunContext, cells: Cells, *scores: SliceScores) -> _FinishedLayer:
    subject = layer.method.criteria, layer.group.batch, layer.layout.order, cells.labelings
    scored = ScoredCells(cells, join_scores(*subject, scores, exact=layer.method.exact))
    parts = layer.method, job.functions, layer.positions, layer.group, layer.layout
    return _FinishedLayer([build_method_records(*parts, scored)])


def _stage_series(series: _Series, ended: _FinishedLayer) -> SweptPart:
    series.job.check()
    return series.job.staged(series.part, ended.records)


def gather_layers(
    series: _Series, layers: dict[str, SweptPart], block: Block | None
) -> list[SweptPart] | Update:
    part, swept = series.part, list(layers.values())
    for one in layers[POINTS].records if POINTS in layers else ():
        if one.columns["status"][0] == FAILED:  # no method is done without its points
            reason = one.columns["reason"][0]
            swept = [
                SweptPart(
                    part.number,
                    compute.build_failure_records(part.layers, part.positions[0], reason),
                )
            ]
    return commit_parts(series.job, block, swept) if block else swept
