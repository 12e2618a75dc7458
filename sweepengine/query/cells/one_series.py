"""The one cell of a series that a choice means."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sweepengine.arrays import Floats, Int32s
from sweepengine.errors import InputError
from sweepengine.methods.clustering import CLUSTERINGS, Clustering
from sweepengine.methods.scoring.names import get_best_cell_column
from sweepengine.methods.scoring.selection import NO_CELL, select_best_cells
from sweepengine.query.cells.best import explain_no_candidate
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.cells.tables import CellTables
from sweepengine.query.stored import StoredSeries
from sweepengine.store.schema import ABSENT, OK, Method


class Cell(NamedTuple):
    series: StoredSeries  # under the method's preparation
    method: Method
    number: int  # in grid order

    def labels(self) -> Int32s:
        return self.series.labels(self.method, self.number)

    def parameters(self) -> list[float]:
        indices = np.unravel_index(self.number, self.method.shape)
        axes = _read_axes(self.series, self.method)
        return [float(axis[index]) for axis, index in zip(axes, indices, strict=True)]

    def get_named_parameters(self) -> dict[str, Any]:
        """Return the parameters by axis name. An estimator's are as the store describes them."""
        param_grid = dict(self.method.settings.get("param_grid", ()))
        parameters = {}
        for axis, value in zip(self.method.axes, self.parameters(), strict=True):
            listed_values = param_grid.get(axis.name, ())
            if axis.choices is not None:
                parameters[axis.name] = axis.choices[int(value)]
            elif value in listed_values:  # with its type: to scikit-learn, 1 and 1.0 differ
                parameters[axis.name] = listed_values[listed_values.index(value)]
            else:
                parameters[axis.name] = int(value) if axis.integer else value
        return parameters

    def clustering(self) -> Clustering:
        series, settings = self.series, self.method.settings
        kind = CLUSTERINGS.get(settings["kind"], Clustering)
        return kind(series.prepared.points, self.labels()[series.rows], self.parameters(), settings)


def find_cell(series: StoredSeries, choice: SelectionSpec) -> Cell | None:
    """The cell with the given parameters, or the best of those that have them, if there is one."""
    methods = _list_finished_methods(series, choice)
    named_methods = [
        method
        for method in methods
        if choice.params and choice.determines_cell(method, _read_axes(series, method))
    ]
    # Parameters name one cell under each preparation, of the first grid that has them.
    named_methods = [
        method for method in named_methods if method.grid_name == named_methods[0].grid_name
    ]
    if len(named_methods) != 1:
        methods = named_methods or methods
        method_winners = [_find_method_winner(series, method, choice) for method in methods]
        best = select_best_cells(
            np.array([[*(merit for _, merit in method_winners), -np.inf]])
        ).cell[0]
        if best != NO_CELL:
            return Cell(series.for_method(methods[best]), methods[best], method_winners[best][0])
    if not named_methods:
        return None
    cell = int(choice.matching(named_methods[0], _read_axes(series, named_methods[0])).argmax())
    return Cell(series.for_method(named_methods[0]), named_methods[0], cell)


def get_best_variant(series: StoredSeries, choice: SelectionSpec) -> StoredSeries:
    """Return the series under the preparation of the best cell, or else under the first."""
    if choice.spans_preparations and (cell := find_cell(series, choice)):
        return cell.series
    if not choice.methods:
        return series
    method = choice.methods[0]
    if method.preparation != series.preparation:
        series.require(method.name)
    return series.for_method(method)


def select_cell(series: StoredSeries, choice: SelectionSpec) -> Cell:
    if cell := find_cell(series, choice):
        return cell
    methods = select_finished_methods(series, choice).methods
    tables = [_open_tables(series, method, choice)[choice.criterion] for method in methods]
    reason = explain_no_candidate(choice, any(not np.isnan(table).all() for table in tables))
    raise InputError(
        f"Series {series.name!r} has no best cell: {reason}, or name a cell's parameters."
    )


def validate_count(n: int) -> int:
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError(f"n is {n!r}; give a whole number from 1.")
    return n


def select_finished_methods(series: StoredSeries, choice: SelectionSpec) -> SelectionSpec:
    """The choice among the methods that have results for this series. There must be one."""
    if not (methods := _list_finished_methods(series, choice)):
        series.require(choice.methods[0].name)
    return replace(choice, methods=tuple(methods))


def _find_method_winner(
    series: StoredSeries, method: Method, choice: SelectionSpec
) -> tuple[int, float]:
    """A method's best cell and its merit."""
    if choice.is_stored:
        cell, merit = (
            series.store.entry(
                method.name, get_best_cell_column(choice.criterion, key), series.position
            )
            for key in ("cell", choice.criterion)
        )
        if cell != ABSENT:
            offset = _open_tables(series, method, choice).compute_merit_offsets(choice)[0]
            return int(cell), -np.inf if cell == NO_CELL else float(merit) + offset
    tables = _open_tables(series, method, choice)
    merits = tables.compute_objectives(choice)
    best = int(tables.break_ties(choice, select_best_cells(merits).cell, merits)[0])
    return best, float(merits[0, best])


def _list_finished_methods(series: StoredSeries, choice: SelectionSpec) -> list[Method]:
    """The methods with results for the series and the choice's parameter values on their axes."""
    finished, errors = [], []
    for method in choice.methods:
        if series.status(method.name) == OK:
            try:
                if choice.params:
                    choice.match_strictly(method, _read_axes(series, method))
                finished.append(method)
            except InputError as error:
                errors.append(error)
    if errors and not finished:
        raise errors[0]
    return finished


def _open_tables(series: StoredSeries, method: Method, choice: SelectionSpec) -> CellTables:
    return CellTables(series.store, method, np.array([series.position]), choice)


def _read_axes(series: StoredSeries, method: Method) -> list[Floats]:
    return [series.store.entry(method.name, name, series.position) for name in method.parameters]
