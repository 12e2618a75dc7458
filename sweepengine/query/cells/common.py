"""The one configuration that serves a set of series best."""

from dataclasses import replace
from math import prod

import numpy as np
import pandas as pd

from sweepengine.arrays import Floats, Int64s
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.cells.one_series import validate_count
from sweepengine.query.cells.tables import (
    CellTables,
    get_cell_parameters,
    read_axes,
    stack_method_tables,
)
from sweepengine.query.columns import Columns, as_frame
from sweepengine.store.reader import Store
from sweepengine.store.schema import OK, POINTS, SKIPPED, Method

_SERIES_FOR_MEDIANS = 2048
_MEAN_OFFSET = "mean offset"  # an internal column; see `CellTables.compute_merit_offsets`


def build_common_table(
    store: Store, positions: Int64s, choice: SelectionSpec, n: int
) -> pd.DataFrame:
    """The configurations that are candidates in most series, by their mean merit in those."""
    # Series do not share the cells of refined grids.
    coarse_methods = tuple(method for method in choice.methods if not method.refined)
    choice = replace(choice, methods=coarse_methods or choice.methods)
    table = stack_method_tables(
        choice, [_pool_scores(store, layer, positions, choice) for layer in choice.methods]
    )
    merit = (choice.sign * table[choice.criterion] + table.pop(_MEAN_OFFSET)).round(12)
    order = np.lexsort((-merit, -table["n_served"].data))
    return as_frame(
        {"method": pd.Series(table.pop("method"), dtype=str).array} | table,
        order[: validate_count(n)],
    )


def _pool_scores(store: Store, method: Method, positions: Int64s, choice: SelectionSpec) -> Columns:
    status = store.column(method.name, "status", positions)
    is_usable = store.column(POINTS, "status", positions) == OK
    series_count = np.count_nonzero((status == OK) | (is_usable & (status == SKIPPED)))
    positions = positions[status == OK]
    shared, n_cells, exact = (
        _compute_median_axes(store, method, positions),
        prod(method.shape),
        True,
    )
    total, served, worst = np.zeros(n_cells), np.zeros(n_cells, np.int64), np.full(n_cells, np.inf)
    total_offset = np.zeros(n_cells)
    for tables in CellTables(store, method, positions, choice).iterate_chunks(choice.criterion):
        merit, axes = tables.compute_objectives(choice), tables.axes
        if any(
            (np.abs(series_axis - shared_axis) > 0).any()
            for series_axis, shared_axis in zip(axes, shared, strict=True)
        ):
            merit, exact = (
                np.take_along_axis(merit, _find_nearest_cells(axes, shared), axis=1),
                False,
            )
        candidate, offsets = merit > -np.inf, tables.compute_merit_offsets(choice)
        if offsets.any():
            merit -= offsets[:, None]
            total_offset += offsets @ candidate
        total += merit.sum(axis=0, where=candidate)
        served += candidate.sum(axis=0)
        worst = np.minimum(worst, merit.min(axis=0, where=candidate, initial=np.inf))
    values = np.meshgrid(*shared, indexing="ij")
    cells, sign = np.flatnonzero(served * ~np.isnan(sum(values)).ravel()), choice.sign
    columns, on_edge = get_cell_parameters(
        method, [axis[None] for axis in shared], cells, 0 * cells
    )
    columns |= {choice.criterion: sign * total[cells] / served[cells], "worst": sign * worst[cells]}
    columns[_MEAN_OFFSET] = total_offset[cells] / served[cells]
    facts = {
        "method": np.array(method.grid_name, object),
        "n_served": served[cells],
        "n_series": series_count,
        "same_grid": exact,
        "on_edge": on_edge,
        "estimated": (store.column(method.name, "estimated", positions) == 1).any(),
    }
    columns |= {name: np.full(len(cells), fact) for name, fact in facts.items()}
    repeated = pd.DataFrame(np.stack([axis.ravel()[cells] for axis in values], 1)).duplicated()
    return {name: column[~repeated.to_numpy(bool)] for name, column in columns.items()}


def _compute_median_axes(store: Store, method: Method, positions: Int64s) -> list[Floats]:
    """The median grid, which is everyone's grid unless it was derived per series."""
    if not len(positions):
        return [np.zeros(size) for size in method.shape]
    axes = read_axes(store, method, positions[:: -(-len(positions) // _SERIES_FOR_MEDIANS)])
    middles = [np.count_nonzero(~np.isnan(axis), axis=0, keepdims=True) // 2 for axis in axes]
    return [
        np.take_along_axis(np.sort(axis, axis=0), middle, axis=0)[0]
        for axis, middle in zip(axes, middles, strict=True)
    ]


def _find_nearest_cells(axes: list[Floats], shared: list[Floats]) -> Int64s:
    """Series × shared cells: the series' own cell that is nearest on every axis."""
    cells = np.zeros((len(axes[0]), 1), np.int64)
    for series_axis, shared_axis in zip(axes, shared, strict=True):
        axis_indices = np.stack(
            [np.abs(series_axis - value).argmin(axis=1) for value in shared_axis], axis=1
        )
        cells = (cells[:, :, None] * len(shared_axis) + axis_indices[:, None, :]).reshape(
            len(series_axis), -1
        )
    return cells
