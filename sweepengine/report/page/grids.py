"""The grids of a block of series for the page, with each one's winner and runners-up."""

import shlex
from typing import Any

import numpy as np

from sweepengine.arrays import Array, Floats, Int32s, Int64s
from sweepengine.methods.grid import Axis
from sweepengine.methods.labelings import MISSING
from sweepengine.methods.scoring.names import SILHOUETTE
from sweepengine.query.cells.alternatives import select_alternatives
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.cells.labelings import StoredLabelings
from sweepengine.query.cells.tables import CellTables
from sweepengine.query.stored import StoredSeries
from sweepengine.report.labels import (
    append_unit,
    format_choice,
    format_parameter,
    get_distance_unit,
)
from sweepengine.report.page.packing import NumberList
from sweepengine.store.reader import Store
from sweepengine.store.schema import OK, Method
from sweepengine.text import escape_control_characters

TOP_CLUSTERING_COUNT = 3
_SCORE_DECIMALS = 3


def describe_methods(choice: SelectionSpec) -> list[dict[str, Any]]:
    """Return what all series share of each method variant: its names, flags and parameters."""
    return [
        {
            "name": method.grid_name,
            "label": method.label,
            "flags": shlex.join(["--method", method.grid_name, *_list_variant_flags(method)]),
            "parameters": [
                _describe_parameter(method, name, axis)
                for name, axis in zip(method.parameters, method.axes, strict=True)
            ],
        }
        for method in choice.methods
    ]


def _list_variant_flags(method: Method) -> list[str]:
    flags = []
    for name, value in method.variant.items():
        if isinstance(value, bool):
            flags.append(f"--{name}" if value else f"--no-{name}")
        else:
            flags += [f"--{name}", value or "none"]
    return flags


def _describe_parameter(method: Method, name: str, axis: Axis) -> dict[str, Any]:
    unit = get_distance_unit(method.preparation, method.settings.get("metric"))
    choices = axis.choices and [
        escape_control_characters(format_choice(value)) for value in axis.choices
    ]
    return {"name": name, "label": append_unit(name, unit * (name == "eps")), "choices": choices}


class GridRecords:
    """The grid cells of series that are adjacent in the store, read in one batch."""

    def __init__(self, store: Store, positions: Int64s, choice: SelectionSpec) -> None:
        tables = [CellTables(store, method, positions, choice) for method in choice.methods]
        self._winners: dict[int, tuple[Method, Int32s | None]] = {}
        self._grids: list[_MethodGrids] = []
        if not tables:
            return
        top = select_alternatives(tables, choice, TOP_CLUSTERING_COUNT)
        self._grids = [
            _MethodGrids(table, choice, clustering)
            for table, clustering in zip(tables, top.clustering, strict=True)
        ]
        method, cell = top.method, top.cell
        silhouette = np.full(cell.shape, np.nan)
        for method_index, table in enumerate(tables):
            series_indices, ranks = np.nonzero(method == method_index)
            cells = cell[series_indices, ranks]
            silhouette[series_indices, ranks] = table[SILHOUETTE][series_indices, cells]
            for row in series_indices[ranks == 0].tolist():
                self._winners[row] = (
                    table.method,
                    _decode_labels(table.labelings, row, cell[row, 0]),
                )
        self._top_counts = np.count_nonzero(method >= 0, axis=1).tolist()
        self._top_columns = {
            "method": method.tolist(),
            "cell": cell.tolist(),
            "share": np.rint(100 * top.share).astype(np.int64).tolist(),
            "silhouette": silhouette.round(_SCORE_DECIMALS).tolist(),
        }
        if choice.spans_preparations:
            percentages = np.rint(100 * top.preparation_share).astype(np.int64)
            self._top_columns["preparation_share"] = percentages.tolist()

    def get_record(self, row: int) -> dict[str, Any]:
        """Return the grids and the top clusterings of the series at `positions[row]`."""
        if not self._grids:
            return {}
        done = [(index, grid) for index, grid in enumerate(self._grids) if grid.done[row]]
        count = self._top_counts[row]
        return {
            "grids": [{"method": index} | grid.describe_grid(row) for index, grid in done],
            "top": {key: rows[row][:count] for key, rows in self._top_columns.items()},
        }

    def get_winner(self, row: int, series: StoredSeries) -> tuple[StoredSeries, Int32s | None]:
        """Return `series` under the winner's preparation, and the winner's label for each row.

        The labels are None if there is no winner, or the sweep did not keep them.
        """
        if row not in self._winners:
            return series, None
        method, labels = self._winners[row]
        if labels is not None and len(labels) < len(series.values):
            labels = series.per_row(labels, MISSING)
        return series.for_method(method), labels


def _decode_labels(stored: StoredLabelings, row: int, cell: int) -> Int32s | None:
    """Return the label of each point of the series `row` in `cell`."""
    if (labeling_index := stored.of_cell[row, cell]) < 0:
        return None
    runs, order = stored.labelings, stored.order[stored.bounds[row] : stored.bounds[row + 1]]
    run_slice = slice(runs.offset[labeling_index], runs.offset[labeling_index + 1])
    labels = np.empty_like(order)
    labels[order] = runs.label[run_slice].repeat(runs.length[run_slice])
    return labels


class _MethodGrids:
    """One method's cells. Adjacent cells are mostly equal, so they are run-length encoded."""

    def __init__(self, tables: CellTables, choice: SelectionSpec, clustering: Array) -> None:
        method = tables.method
        self.done = (tables.store.column(method.name, "status", tables.positions) == OK).tolist()
        self._axes = [*map(_build_axis_records, method.axes, tables.axes, strict=True)]
        score, clusters = tables[choice.criterion], tables["n_clusters"]
        starts_run = np.zeros(score.shape, np.bool_)
        starts_run[:, 0] = True
        for table in (score.view(np.int64), clusters, clustering):  # as bits, NaN equals NaN
            starts_run[:, 1:] |= table[:, 1:] != table[:, :-1]
        starts = np.flatnonzero(starts_run)
        self._bounds = starts.searchsorted(np.arange(len(score) + 1) * score.shape[1]).tolist()
        self._start = starts % score.shape[1]
        self._score, self._clusters, self._clustering = (
            table.take(starts) for table in (score, clusters, clustering)
        )

    def describe_grid(self, row: int) -> dict[str, Any]:
        run_slice = slice(self._bounds[row], self._bounds[row + 1])
        runs = {
            "start": NumberList("start", self._start[run_slice]),
            "score": NumberList("score", self._score[run_slice], 10.0**-_SCORE_DECIMALS),
            "clusters": NumberList("clusters", self._clusters[run_slice], is_delta=False),
            "clustering": NumberList("clustering", self._clustering[run_slice], is_delta=False),
        }
        return {"axes": [records[row] for records in self._axes], "runs": runs}


def _build_axis_records(axis: Axis, values: Floats) -> list[Any]:
    """Return each series' axis: integers, the endpoints and count of a linspace, or floats.

    A value that the series did not need is null.
    """
    if axis.integer or axis.choices is not None:
        distinct = {row.tobytes(): NumberList("axes", row) for row in values}
        return [distinct[row.tobytes()] for row in values]
    unevenness = np.abs(np.diff(values, 2)).max(axis=1, initial=0)
    is_even = (unevenness < 1e-10 * np.abs(values).min(axis=1)) & (axis.size > 3)
    return [
        {"first": float(row[0]), "last": float(row[-1]), "count": len(row)}
        if even
        else [float(format_parameter(value)) for value in row.tolist()]
        for row, even in zip(values, is_even.tolist(), strict=True)
    ]
