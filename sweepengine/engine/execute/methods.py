"""The records of a method: its cells' scores and labels, and the best cell."""

from collections.abc import Mapping, Sequence

import numpy as np

from sweepengine.arrays import Int64s
from sweepengine.methods.grid import Grid, Layout
from sweepengine.methods.grids.refined import REFINED_CELL_WEIGHT, RefinedGrid
from sweepengine.methods.labelings import FAILED_CELL
from sweepengine.methods.prepare.preparation import Group
from sweepengine.methods.scoring.criteria import compute_criteria, is_estimated
from sweepengine.methods.scoring.functions import Function, compute_function_scores
from sweepengine.methods.scoring.names import AUTO, INERTIA, SILHOUETTE, get_best_cell_column
from sweepengine.methods.scoring.tables import ScoredCells, score_grid, tabulate
from sweepengine.store.records import Records, build_status_records
from sweepengine.store.schema import ABSENT, FAILED, OK, SKIPPED, Method


def sweep_method(
    grid: Grid,
    method: Method,
    functions: Mapping[str, Function],
    positions: Int64s,
    points_group: Group,
    coarse_records: Sequence[Records] = (),
) -> list[Records]:
    """Sweep one layer. `coarse_records` spare a refined grid from sweeping its coarse one again."""
    records, group = [], points_group.get_variant(method.preparation)
    if len(group.batch):
        layout = lay_out_grid(grid, positions, group, coarse_records)
        scored = score_grid(grid, group.batch, layout, method.criteria, method.exact)
        records.append(build_method_records(method, functions, positions, group, layout, scored))
    if group.unusable:
        indices = sorted(group.unusable)
        records.append(
            skipped := build_status_records(method.name, positions[indices], SKIPPED, "")
        )
        # The points layer has the reason of a series that is unusable under any preparation.
        skipped.columns["reason"][:] = [
            "" if index in points_group.unusable else group.unusable[index].reason
            for index in indices
        ]
    return records


def lay_out_grid(
    grid: Grid, positions: Int64s, group: Group, coarse_records: Sequence[Records]
) -> Layout:
    if isinstance(grid, RefinedGrid):
        for records in coarse_records:
            best_cells = records.columns.get(get_best_cell_column(AUTO, "cell"))
            has_same_series = np.array_equal(records.positions, positions[group.usable])
            if best_cells is not None and has_same_series:
                return grid.lay_out_around(group.batch, best_cells)
    return grid.lay_out(group.batch)


def build_method_records(
    method: Method,
    functions: Mapping[str, Function],
    positions: Int64s,
    group: Group,
    layout: Layout,
    scored: ScoredCells,
) -> Records:
    batch, order = group.batch, layout.order
    subject, scores = (batch, order, scored.cells.labelings), dict(scored.scores)
    errors: dict[int, str] = {}
    if INERTIA in method.scores and INERTIA not in scores:
        scores |= compute_criteria([INERTIA], *subject, exact=True)
    for name in method.functions:
        scores[name], raised = compute_function_scores(functions[name], *subject)
        errors |= raised
    scored = ScoredCells(scored.cells, scores)
    only_best = method.keep_labels == "best"
    cell_weight = REFINED_CELL_WEIGHT if method.refined else 1.0
    columns, tables, ragged = tabulate(batch, layout, scored, only_best, ABSENT, cell_weight)
    columns |= dict(zip(method.parameters, layout.axes.values(), strict=True))
    columns |= build_status_records(method.name, group.usable, OK, "").columns
    for series_index, reason in (*errors.items(), *scored.cells.errors):
        columns["reason"][series_index] = reason
        if (scored.cells.index[series_index] == FAILED_CELL).all():
            columns["status"][series_index] = FAILED
    sizes, size_indices = np.unique(columns["point_count"], return_inverse=True)
    estimated = [is_estimated(SILHOUETTE, n, batch.n_features, exact=method.exact) for n in sizes]
    columns["estimated"] = np.array(estimated)[size_indices]
    columns["input_scale"] = group.compute_input_scale()
    ragged["order"] = group.map_points_to_rows(order)
    if group.trend is not None:  # stored only if the layer has an array for it
        row_counts = np.diff(group.bounds)
        is_usable = np.isin(np.arange(len(positions)), group.usable)
        ragged["trend"] = group.trend[is_usable.repeat(row_counts)].ravel()
        columns["number_count"] = row_counts[group.usable] * batch.n_features
    return Records(method.name, positions[group.usable], columns, ragged, tables)
