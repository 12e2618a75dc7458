"""From series to the records of each layer. A series that raises fails alone."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from sweepengine.engine.execute.methods import sweep_method
from sweepengine.engine.execute.points import build_points_records
from sweepengine.engine.plan.references import Detrended
from sweepengine.methods.grid import Grid
from sweepengine.methods.prepare.preparation import Group
from sweepengine.methods.scoring.functions import Function
from sweepengine.series import Series
from sweepengine.store.records import Records, build_status_records
from sweepengine.store.schema import FAILED, POINTS, Manifest


def sweep_series(
    manifest: Manifest,
    grids: dict[str, Grid],
    functions: dict[str, Function],
    layers: Sequence[str],
    series: dict[int, Series],
) -> list[Records]:
    """The records of these layers for these series, which are given by position."""
    by_width: dict[int, dict[int, Series]] = defaultdict(dict)
    for position, one in series.items():
        by_width[one.values.shape[1]][position] = one
    return [
        records
        for alike in by_width.values()
        for records in _sweep_alike(manifest, grids, functions, layers, alike)
    ]


def prepare_group(series: Sequence[Series], manifest: Manifest) -> Group:
    trends = [one.trend for one in series if isinstance(one, Detrended) and one.trend is not None]
    trend = np.concatenate(trends) if trends else None
    return Group(series, manifest.preparation.drop_transform(), trend)


def build_failure_records(layers: Sequence[str], position: int, reason: str) -> list[Records]:
    return [build_status_records(layer, np.array([position]), FAILED, reason) for layer in layers]


def format_failure_reason(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:500]


def _sweep_alike(
    manifest: Manifest,
    grids: dict[str, Grid],
    functions: dict[str, Function],
    layers: Sequence[str],
    series: dict[int, Series],
) -> list[Records]:
    def guarded(names: Sequence[str], sweep: Callable[[], list[Records]]) -> list[Records]:
        try:
            return sweep()
        except Exception as error:
            if len(series) == 1:
                return build_failure_records(
                    names, next(iter(series)), format_failure_reason(error)
                )
        alone = ({position: one} for position, one in series.items())
        return [
            records
            for one in alone
            for records in _sweep_alike(manifest, grids, functions, names, one)
        ]

    def all_layers() -> list[Records]:
        positions = np.array(list(series))
        group = prepare_group(list(series.values()), manifest)
        records = (
            [build_points_records(positions, group, manifest.detection)] if POINTS in layers else []
        )
        for name in layers:
            if name != POINTS:
                method = manifest.methods[name]
                coarse_records = [other for other in records if other.layer == method.coarse_name]
                sweep = partial(
                    sweep_method, grids[name], method, functions, positions, group, coarse_records
                )
                records += guarded([name], sweep)
        return records

    return guarded(layers, all_layers)
