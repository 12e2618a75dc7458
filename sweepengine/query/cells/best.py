"""The best cell of each of many series. The sweep's own choice is read from stored columns."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sweepengine.arrays import Array, Bools, Floats, Int32s, Int64s
from sweepengine.methods.scoring.names import AUTO, STRUCTURES, get_best_cell_column
from sweepengine.methods.scoring.selection import NO_CELL, compute_tie_threshold, select_best_cells
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.cells.labelings import get_input_scales
from sweepengine.query.cells.tables import (
    COUNTS,
    CellTables,
    get_cell_parameters,
    list_displayed_criteria,
    read_axes,
    stack_method_tables,
)
from sweepengine.query.columns import Columns, as_frame, concatenate_tables
from sweepengine.query.scope import Names, build_coordinate_columns, iterate_chunk_slices
from sweepengine.query.status import NO_CANDIDATE, UNSCORABLE, has_status, read_statuses
from sweepengine.query.stored import StoredSeries
from sweepengine.store.reader import Store
from sweepengine.store.schema import OK, Method

_AXIS_VALUES_AT_ONCE = 2**20


def build_best_table(
    store: Store, positions: Int64s, choice: SelectionSpec, requested_statuses: Names
) -> pd.DataFrame:
    method_winners = [
        _MethodBestCells(store, method, positions, choice) for method in choice.methods
    ]
    winner, tied = _select_best_method(method_winners)
    ties, structure = np.zeros(len(positions), np.int64), np.full(len(positions), -1, np.int8)
    for method_index, (method_winner, rows) in enumerate(zip(method_winners, tied, strict=True)):
        ties[rows] += method_winner.get_column("ties", rows)
        # The method with the highest `auto` has the clearest structure, so the others are not read.
        rows = (winner == method_index) | (winner == NO_CELL)
        if choice.criterion != AUTO:
            preparation = choice.methods[method_index].preparation
            rows |= np.array([other.preparation == preparation for other in choice.methods])[winner]
        structure[rows] = np.maximum(structure[rows], method_winner.structure(rows))
    tables = [
        method_winner.build_columns(np.flatnonzero(winner == method_index))
        for method_index, method_winner in enumerate(method_winners)
    ]
    status, reason = read_statuses(store, positions, choice.methods)
    if (has_no_winner := (status == OK) & (winner == NO_CELL)).any():
        scorable = np.any(
            [method_winner.is_scorable(has_no_winner) for method_winner in method_winners], axis=0
        )
        status[has_no_winner] = np.where(scorable, NO_CANDIDATE, UNSCORABLE)
        reason[has_no_winner] = [
            "; ".join(filter(None, [explain_no_candidate(choice, has_score), failures]))
            for has_score, failures in zip(scorable, reason[has_no_winner], strict=True)
        ]
    cells = stack_method_tables(choice, tables, winner)
    on_edge, estimated = cells.pop("on_edge"), cells.pop("estimated")
    columns = {
        "series": store.plan("series")[positions],
        "method": np.array([*(one.grid_name for one in choice.methods), None])[winner],
        **cells,
        "structure": pd.array(STRUCTURES, "str").take(structure, allow_fill=True),
        "status": status,
        "ties": ties,
        "on_edge": on_edge,
        "estimated": estimated,
        "reason": reason,
    }
    return as_frame(
        columns | build_coordinate_columns(store, positions, columns),
        has_status(status, requested_statuses),
    )


def find_best_cells(
    store: Store, positions: Int64s, choice: SelectionSpec
) -> tuple[Int64s, Int64s]:
    """Each series' winner: a position in `choice.methods` and a cell, or −1 for both."""
    if not choice.methods:
        return np.full(len(positions), NO_CELL), np.full(len(positions), NO_CELL)
    method_winners = [
        _MethodBestCells(store, method, positions, choice) for method in choice.methods
    ]
    winner, cells = _select_best_method(method_winners)[0], np.full(len(positions), NO_CELL)
    for method_index, method_winner in enumerate(method_winners):
        cells[winner == method_index] = method_winner.get_column("cell", winner == method_index)
    return winner, cells


def iterate_best_labels(
    store: Store, positions: Int64s, choice: SelectionSpec
) -> Iterator[Int32s | None]:
    """The winner's label for each row, of each series in turn; None where there is no winner."""
    for position, method, cell in zip(
        positions, *find_best_cells(store, positions, choice), strict=True
    ):
        series = StoredSeries(store, int(position))
        yield None if method == NO_CELL else series.labels(choice.methods[method], int(cell))


def explain_no_candidate(choice: SelectionSpec, scorable: bool) -> str:
    if not scorable:
        return f"no cell divides the points so that {choice.criterion} is defined; widen the grid"
    limits = ", ".join(f"{k}={v}" for k, v in vars(choice.constraints).items() if v is not None)
    return f"no scored cell meets {limits}; loosen that or widen the grid"


class _MethodBestCells:
    """One method's winner in each series.

    Of the sweep's own choice only the score is read at once, and the rest where it is asked for.
    """

    def __init__(
        self, store: Store, method: Method, positions: Int64s, choice: SelectionSpec
    ) -> None:
        self._store, self._method, self._positions, self._choice = store, method, positions, choice
        self._columns: Columns = {}
        if choice.is_stored:
            score = self.get_column(choice.criterion, slice(None))
            self._columns = {choice.criterion: score}
            # Series from format 1 have no score by `auto`, and no structure.
            doubtful = np.isnan(score) if choice.criterion == AUTO else slice(None)
            if self._open_tables(doubtful).find_unscored_series(AUTO).any():
                self._columns = {}
        self._columns = self._columns or self._search_tables()
        self.merit: Floats = np.fmax(choice.sign * self._columns[choice.criterion], -np.inf)
        self.merit += self._open_tables(slice(None)).compute_merit_offsets(choice)

    def get_column(self, key: str, rows: Array | slice) -> Array:
        """The cell, a score, a count or the ties of these rows' winners."""
        if key in self._columns:
            return np.asarray(self._columns[key][rows])
        column = get_best_cell_column(self._choice.criterion, key)
        return self._store.column(self._method.name, column, self._positions[rows])

    def structure(self, rows: Bools) -> Array:
        """Positions in `STRUCTURES`, and −1 for a series without results."""
        if "structure" in self._columns:
            return self.get_column("structure", rows).view(np.int8)
        name, positions = self._method.name, self._positions[rows]
        return self._store.column(name, "structure", positions).view(np.int8)

    def is_scorable(self, rows: Bools) -> Bools:
        """Whether any cell has a score."""
        if "scorable" in self._columns:
            return self.get_column("scorable", rows)
        criterion = self._choice.criterion
        slab_tables = self._open_tables(rows).iterate_chunks(criterion)
        return np.concatenate([~np.isnan(tables[criterion]).all(axis=1) for tables in slab_tables])

    def build_columns(self, rows: Int64s) -> Columns:
        """These rows' winners, with their parameters."""
        store, method, positions = self._store, self._method, self._positions[rows]
        facts = {
            key: self.get_column(key, rows)
            for key in (*list_displayed_criteria(self._choice), *COUNTS)
        }
        cells, slab_columns = self.get_column("cell", rows), []
        for slab in iterate_chunk_slices(
            positions, max(1, _AXIS_VALUES_AT_ONCE // sum(method.shape))
        ):
            axes = read_axes(store, method, positions[slab])
            columns, on_edge = get_cell_parameters(method, axes, cells[slab])
            slab_columns.append(columns | {"on_edge": on_edge})
        estimated = store.plan("n_features")[positions] > 1  # one feature never is
        estimated[estimated] = store.column(method.name, "estimated", positions[estimated]) == 1
        columns = concatenate_tables(slab_columns)
        if method.settings["kind"] == "dbscan":
            columns["eps_input"] = columns["eps"] * get_input_scales(store, method, positions)
        return columns | facts | {"estimated": estimated}

    def _open_tables(self, rows: Bools | slice) -> CellTables:
        return CellTables(self._store, self._method, self._positions[rows], self._choice)

    def _search_tables(self) -> Columns:
        choice, slab_columns = self._choice, []
        for tables in self._open_tables(slice(None)).iterate_chunks(choice.criterion):
            merit = tables.compute_objectives(choice)
            cell, ties = select_best_cells(merit)
            cell = tables.break_ties(choice, cell, merit)
            keys, series = (*list_displayed_criteria(choice), *COUNTS), np.arange(len(cell))
            winning_values = {key: tables[key][series, cell] for key in keys}
            winning_values[choice.criterion][cell == NO_CELL] = np.nan
            scorable = ~np.isnan(tables[choice.criterion]).all(axis=1)
            facts = {"cell": cell, "ties": ties, "scorable": scorable}
            slab_columns.append(winning_values | facts | {"structure": tables.structure()})
        return concatenate_tables(slab_columns)


def _select_best_method(method_winners: list[_MethodBestCells]) -> tuple[Int64s, Bools]:
    """Each series' winning method, and for each method the series in which it ties with that."""
    merit = np.stack([method_winner.merit for method_winner in method_winners])
    winner = select_best_cells(merit.T).cell
    return winner, (merit >= compute_tie_threshold(merit.max(axis=0))) & (winner != NO_CELL)
