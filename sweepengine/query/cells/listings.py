"""Tables with a row per cell: all the cells of some series, and the best few of one."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sweepengine.arrays import Floats, Int64s
from sweepengine.methods.prepare.preparation import PREPARATION_SETTINGS
from sweepengine.methods.scoring.names import AUTO
from sweepengine.methods.scoring.selection import TIE_TOLERANCE, compute_tie_threshold
from sweepengine.query.cells.alternatives import select_alternatives
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.cells.one_series import select_finished_methods, validate_count
from sweepengine.query.cells.tables import (
    COUNTS,
    CellTables,
    get_cell_parameters,
    list_displayed_criteria,
    stack_method_tables,
)
from sweepengine.query.columns import Columns, as_frame
from sweepengine.query.scope import build_coordinate_columns
from sweepengine.query.stored import StoredSeries
from sweepengine.store.reader import Store


class _CellListing(NamedTuple):
    """Cells series by series, then method by method, in grid order."""

    columns: Columns
    series: Int64s  # which of the tables' series each row is of
    method: Int64s
    cell: Int64s
    merit: Floats


def build_scores_table(series: StoredSeries, choice: SelectionSpec) -> pd.DataFrame:
    choice = select_finished_methods(series, choice)
    return as_frame(_build_score_columns(series.store, np.array([series.position]), choice)[0])


def build_multi_series_scores_table(
    store: Store, positions: Int64s, choice: SelectionSpec
) -> pd.DataFrame:
    columns, series = _build_score_columns(store, positions, choice)
    columns = {"series": pd.array(store.plan("series")[positions], "str").take(series)} | columns
    located = build_coordinate_columns(store, positions, columns)
    return as_frame(columns | {name: values[series] for name, values in located.items()})


def build_top_table(
    series: StoredSeries, choice: SelectionSpec, n: int, distinct: bool
) -> pd.DataFrame:
    choice, n = select_finished_methods(series, choice), validate_count(n)
    tables = _open_tables(series.store, np.array([series.position]), choice)
    listed = _list_cells(tables, choice)
    columns = {"method": listed.columns["method"]} | listed.columns
    if not distinct:
        winner = select_alternatives(tables, choice, 1)
        is_winner = (listed.method == winner.method[0]) & (listed.cell == winner.cell[0])
        order = np.lexsort((~is_winner, _rank_merits(listed.merit)))
        return as_frame(columns, order[: min(n, np.count_nonzero(listed.merit > -np.inf))])
    alternatives = select_alternatives(tables, choice, n)
    ranks = np.flatnonzero(alternatives.n_cells[0])
    rows = [
        ((listed.method == method) & (listed.cell == cell)).argmax()
        for method, cell in zip(
            alternatives.method[0, ranks], alternatives.cell[0, ranks], strict=True
        )
    ]
    table = as_frame(columns, np.array(rows, np.int64)).assign(
        clustering=ranks, n_cells=alternatives.n_cells[0, ranks], share=alternatives.share[0, ranks]
    )
    if set(choice.methods[0].variant_axes) & set(PREPARATION_SETTINGS):
        table["preparation_share"] = alternatives.preparation_share[0, ranks]
    return table


def _open_tables(store: Store, positions: Int64s, choice: SelectionSpec) -> list[CellTables]:
    return [CellTables(store, method, positions, choice) for method in choice.methods]


def _build_score_columns(
    store: Store, positions: Int64s, choice: SelectionSpec
) -> tuple[Columns, Int64s]:
    listed = _list_cells(_open_tables(store, positions, choice), choice)
    top = np.full(len(positions), -np.inf)
    np.maximum.at(top, listed.series, listed.merit)
    is_best = (listed.merit > -np.inf) & (listed.merit >= compute_tie_threshold(top)[listed.series])
    del listed.columns["on_edge"]
    return listed.columns | {"best": is_best}, listed.series


def _list_cells(tables: list[CellTables], choice: SelectionSpec) -> _CellListing:
    method_columns, cell_indices = [], []
    for method_index, table in enumerate(tables):
        method, shown = table.method, table.swept() & table.matching(choice)
        series, cells = np.nonzero(shown)
        columns, on_edge = get_cell_parameters(method, table.axes, cells, series)
        stored = (
            method.scores if choice.criterion == AUTO else (*method.criteria, *method.functions)
        )
        columns |= {key: table[key][shown] for key in (*list_displayed_criteria(choice), *stored)}
        for key in COUNTS:
            columns[key] = np.ma.masked_less(table[key][shown], 0)  # a failed cell has none
        estimated = table.store.column(method.name, "estimated", table.positions) == 1
        columns["method"] = np.array([method.grid_name], object).repeat(len(cells))
        method_columns.append(columns | {"on_edge": on_edge, "estimated": estimated[series]})
        cell_indices.append(
            (
                series,
                np.full(len(cells), method_index),
                cells,
                table.compute_objectives(choice)[shown],
            )
        )
    series, methods, cells, merit = map(np.concatenate, zip(*cell_indices, strict=True))
    order = series.argsort(kind="stable")
    columns = stack_method_tables(choice, method_columns, methods[order])
    return _CellListing(columns, series[order], methods[order], cells[order], merit[order])


def _rank_merits(merit: Floats) -> Floats:
    """0 for the best cells, 1 for the next best and so on; infinite for those that cannot win."""
    distinct, index = np.unique(-merit, return_inverse=True)
    apart = ~np.isclose(distinct[1:], distinct[:-1], rtol=TIE_TOLERANCE, atol=TIE_TOLERANCE)
    return np.where(merit > -np.inf, np.append(0, np.cumsum(apart))[index], np.inf)
