"""The cells of a method's grid, for some series at a time: their scores and their parameters."""

from collections.abc import Iterator
from functools import cached_property, reduce
from itertools import islice
from math import prod

import numpy as np
import pandas as pd

from sweepengine.arrays import Array, Bools, Floats, Int64s
from sweepengine.methods.grid import Axis
from sweepengine.methods.scoring.functions import compute_fingerprint
from sweepengine.methods.scoring.names import AUTO, SILHOUETTE, STRUCTURES, get_best_cell_column
from sweepengine.methods.scoring.selection import NO_CELL, compute_objectives
from sweepengine.methods.scoring.ties import select_interior_cells
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.cells.labelings import (
    Rescored,
    StoredLabelings,
    read_stored_labelings,
    rescore_labelings,
)
from sweepengine.query.columns import Columns, interleave_tables
from sweepengine.query.scope import iterate_chunk_slices
from sweepengine.query.stored import create_missing_labels_error
from sweepengine.store.reader import Store
from sweepengine.store.schema import OK, POINTS, Method
lazy from sweepengine.kernels.selection.compare import count_clusters

COUNTS = ("n_clusters", "n_noise")
_STRUCTURE_STEP = 16.0  # exceeds the range of `auto`, so that structure decides first
_STEP_PENALTY = 0.05  # by which a detrend or a transform must raise `auto` to be preferred


class CellTables:
    """Series × cells tables, each read or computed once.

    `choice` is needed only where its criterion is a function that the store may not hold.
    """

    def __init__(
        self, store: Store, method: Method, positions: Int64s, choice: SelectionSpec | None = None
    ) -> None:
        self.store, self.method, self.positions = store, method, positions
        self._choice, self._tables = choice, dict[str, Array]()
        self._structure: dict[int, int] = {}  # by row, where it was computed

    def __getitem__(self, key: str) -> Array:
        if key not in self._tables:
            self._tables[key] = self._read(key) if key in COUNTS else self._load_scores(key)
        return self._tables[key]

    @cached_property
    def axes(self) -> list[Floats]:
        return read_axes(self.store, self.method, self.positions)

    @cached_property
    def labelings(self) -> StoredLabelings:
        return read_stored_labelings(self.store, self.method, self.positions)

    def compute_objectives(self, choice: SelectionSpec) -> Floats:
        """Higher is better, and −inf where a cell is no candidate. Comparable across methods."""
        n_points = self.store.column(POINTS, "n_points", self.positions)
        tables = self[choice.criterion], self["n_clusters"], self["n_noise"]
        merit = compute_objectives(choice.criterion, *tables, n_points, choice.constraints)
        if choice.params:
            merit[~self.matching(choice)] = -np.inf
        if choice.constraints.min_size:
            merit[self._has_cluster_below(choice.constraints.min_size)] = -np.inf
        if choice.spans_preparations:
            merit += self.compute_merit_offsets(choice)[:, None]
        return merit

    def break_ties(self, choice: SelectionSpec, cells: Int64s, merit: Floats) -> Int64s:
        """Under `auto`, replace each series' cell by the most interior candidate of its labeling.

        `merit` is the result of `compute_objectives`.
        A cell that the sweep selected is kept where it serves.
        """
        if choice.criterion != AUTO or (cells == NO_CELL).all():
            return cells
        rows = np.arange(len(cells))
        # The score distinguishes the labelings that were not kept.
        is_tied = self[AUTO] == self[AUTO][rows, cells, None]
        keys = np.where(is_tied, self._read("first_run"), -1)
        is_allowed = (keys == keys[rows, cells, None]) & (merit > -np.inf)
        stored = self.store.column(
            self.method.name, get_best_cell_column(AUTO, "cell"), self.positions
        )
        is_stored = (cells != NO_CELL) & (stored >= 0) & is_allowed[rows, stored.clip(0)]
        remaining = np.where(is_stored, NO_CELL, cells)
        if (remaining != NO_CELL).any():
            remaining = select_interior_cells(keys, remaining, self.method.shape, is_allowed)
        return np.where(is_stored, stored, remaining)

    def compute_merit_offsets(self, choice: SelectionSpec) -> Floats:
        """Return what each series' merits add to its scores, to rank them across preparations.

        One cluster has the highest `auto` score where a preparation hides the groups. So
        preparations are ranked by the structure that they reveal, and only then by the score,
        which a detrend or a transform must raise by a margin.
        """
        if choice.criterion != AUTO or not choice.spans_preparations:
            return np.zeros(len(self.positions))
        structures = [
            CellTables(self.store, method, self.positions).structure().view(np.int8)
            for method in choice.methods
            if method.preparation == self.method.preparation
        ]
        preparation = self.method.preparation
        penalty = _STEP_PENALTY * (bool(preparation.detrend) + bool(preparation.transform))
        return np.asarray(_STRUCTURE_STEP * np.max(structures, axis=0) - penalty)

    def matching(self, choice: SelectionSpec) -> Bools:
        """The cells that have the choice's parameters."""
        matches = np.ones((len(self.positions), prod(self.method.shape)), np.bool_)
        for row in np.flatnonzero(self._is_done()).tolist() if choice.params else ():
            matches[row] = choice.matching(self.method, [axis[row] for axis in self.axes])
        return matches

    def swept(self) -> Bools:
        """The cells that were tried, whether or not they failed."""

        def crossed(cells: Bools, values: Bools) -> Bools:
            size = cells.shape[1] * values.shape[1]
            return (cells[:, :, None] & values[:, None, :]).reshape(len(cells), size)

        return reduce(crossed, [~np.isnan(axis) for axis in self.axes], self._is_done()[:, None])

    def structure(self) -> Array:
        """Each series' position in `STRUCTURES`, or the fill where it has no results."""
        structure = self.store.column(self.method.name, "structure", self.positions)
        if self.find_unscored_series(AUTO).any():
            self[AUTO]
            structure[list(self._structure)] = list(self._structure.values())
        return structure

    def find_unscored_series(self, criterion: str) -> Bools:
        """The series for which a criterion must be computed, since the sweep did not store it."""
        if not self._has_array(criterion):
            return self._is_done()
        if criterion in self.method.criteria or criterion in self.method.functions:
            return np.zeros(len(self.positions), np.bool_)
        structure = self.store.column(self.method.name, "structure", self.positions)
        is_old = structure >= len(STRUCTURES)  # swept in format 1
        return is_old & self._is_done() if is_old.any() else is_old

    def iterate_chunks(self, criterion: str) -> Iterator[CellTables]:
        """The tables of a few of the series at a time, with this criterion in them."""
        computed = self._rescore_missing(
            criterion
        )  # for all, so that no core waits for the next slab
        for slab in iterate_chunk_slices(
            self.positions, get_series_per_chunk(self.store, self.method)
        ):
            tables = CellTables(self.store, self.method, self.positions[slab], self._choice)
            tables._tables[criterion] = tables._load_scores(criterion, computed)
            yield tables

    def _is_done(self) -> Bools:
        return np.asarray(self.store.column(self.method.name, "status", self.positions) == OK)

    def _has_array(self, criterion: str) -> bool:
        choice = self._choice
        if choice and choice.function and criterion == choice.criterion:
            return self.method.functions.get(criterion) == compute_fingerprint(choice.function)
        return criterion in self.method.scores

    def _read(self, key: str) -> Array:
        table = self.store.column(self.method.name, key, self.positions)
        return table.reshape(len(self.positions), prod(self.method.shape))

    def _load_scores(self, criterion: str, computed: Iterator[Rescored] | None = None) -> Floats:
        if self._has_array(criterion):
            table = self._read(criterion).astype(np.float64, copy=False)
        else:
            table = np.full((len(self.positions), prod(self.method.shape)), np.nan)
        if rows := np.flatnonzero(self.find_unscored_series(criterion)).tolist():
            rescored_series = (
                islice(computed, len(rows)) if computed else self._rescore_missing(criterion)
            )
            for row, series_scores in zip(rows, rescored_series, strict=True):
                table[row] = series_scores.scores
                if criterion == AUTO:
                    self._structure[row] = series_scores.structure
        return table

    def _rescore_missing(self, criterion: str) -> Iterator[Rescored]:
        # Of a series from format 1 with only its best labels, `auto` scores those.
        if self.method.keep_labels != "all" and not self._has_array(criterion):
            raise create_missing_labels_error(self.method, f"{criterion} cannot be computed now")
        choice = self._choice
        function = choice.function if choice and criterion == choice.criterion else None
        positions = self.positions[self.find_unscored_series(criterion)]
        return rescore_labelings(self.store, self.method, positions, function or criterion)

    def _has_cluster_below(self, size: int) -> Bools:
        if self.method.keep_labels != "all":
            raise create_missing_labels_error(self.method, "min_size cannot be applied")
        runs, longest = self.labelings.labelings, int(np.diff(self.labelings.bounds).max(initial=0))
        min_sizes = np.full(len(runs), min(size, longest + 1), np.int64)
        n_small = count_clusters(runs.offset, runs.length, runs.label, min_sizes, longest)[1]
        return self.labelings.per_cell(n_small > 0, True)


def get_series_per_chunk(store: Store, method: Method) -> int:
    return store.manifest.layers[method.name].columns[SILHOUETTE].chunks[0]


def read_axes(store: Store, method: Method, positions: Int64s) -> list[Floats]:
    """For each axis, series × its values. Those that a series did not need are NaN."""
    return [store.column(method.name, name, positions) for name in method.parameters]


def get_cell_parameters(
    method: Method, axes: list[Floats], cells: Int64s, rows: Int64s | None = None
) -> tuple[dict[str, Array], Bools]:
    """The cells' variant and parameters as columns, and which cells lie on an edge of the grid.

    Each cell is of one of the `rows` of `axes`; by default they have a row per cell.
    """
    columns = {
        name: np.full(len(cells), value, bool if isinstance(value, bool) else object)
        for name, value in method.variant.items()
    }
    on_edge = np.zeros(len(cells), np.bool_)
    indices = np.unravel_index(cells, method.shape)
    rows = np.arange(len(cells)) if rows is None else rows
    for name, axis, values, index in zip(
        method.parameters, method.axes, axes, indices, strict=True
    ):
        value = values[rows, index]
        columns[name] = _cast_axis_values(axis, value)
        if axis.choices is None:
            low, high = np.fmin.reduce(values, axis=1)[rows], np.fmax.reduce(values, axis=1)[rows]
            could_be_lower = axis.floor is None or low > axis.floor
            on_edge |= (low < high) & ((value == high) | (value == low) & could_be_lower)
    return columns, on_edge


def list_displayed_criteria(choice: SelectionSpec) -> list[str]:
    return list(dict.fromkeys([SILHOUETTE, choice.criterion]))


def stack_method_tables(
    choice: SelectionSpec, tables: list[Columns], owners: Int64s | None = None
) -> Columns:
    """Several methods' tables as one, with all their parameters first; by default end to end."""
    if owners is None:
        owners = np.repeat(np.arange(len(tables)), [len(table["on_edge"]) for table in tables])
    variant_axes = choice.methods[0].variant_axes
    parameters = (name for method in choice.methods for name in method.parameters)
    columns = interleave_tables(tables, owners, (*variant_axes, *parameters))
    for name in variant_axes:
        if columns[name].dtype == object:  # text even where every value is None
            columns[name] = pd.array(columns[name], "str")
    return columns


def _cast_axis_values(axis: Axis, values: Floats) -> Array:
    if axis.choices is not None:
        return np.fromiter(axis.choices, object)[values.astype(np.int64)]
    return values.astype(np.int64) if axis.integer else values
