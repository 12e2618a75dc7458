"""The best different clusterings of each series, and how many cells give each."""

from math import prod
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Array, Bools, Floats, Int32s, Int64s
from sweepengine.methods.scoring.selection import NO_CELL, select_best_cells
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.cells.labelings import StoredLabelings
from sweepengine.query.cells.tables import CellTables
lazy from sweepengine.kernels.selection.compare import rand_indices

# Labelings with as many clusters, and at least this adjusted Rand index, are one clustering.
_MIN_SIMILAR_ARI = 0.9
_MAX_CLUSTERS_COMPARED = 1000  # a comparison takes memory for their square


class Alternatives(NamedTuple):
    """Series × n, the best first. Where a series has fewer, `method` and `cell` are −1."""

    method: Int64s  # a position in `choice.methods`
    cell: Int64s  # the best of the cells that give this clustering
    n_cells: Int64s
    share: Floats  # of the cells that were swept and have the choice's parameters
    preparation_share: Floats  # of the preparations with a winner, those whose winner gives it
    # Per method, series × cells: which of the n the cell gives; else −1, or −2 for no candidate.
    clustering: list[Int32s]


def select_alternatives(tables: list[CellTables], choice: SelectionSpec, n: int) -> Alternatives:
    """Take the best cell that is left, strike out all that give its clustering, and repeat."""
    ends = np.cumsum([0, *(prod(own.method.shape) for own in tables)])
    method_merits = [own.compute_objectives(choice) for own in tables]
    merit = np.hstack(method_merits)
    n_clusters = np.hstack([own["n_clusters"] for own in tables])
    n_swept = sum((own.matching(choice) & (own["n_clusters"] >= 0)).sum(axis=1) for own in tables)
    clustering, series = (merit > -np.inf) - np.int32(2), np.arange(len(merit))
    preparations = [own.method.preparation for own in tables]
    preparation_of_cell = np.repeat(list(map(preparations.index, preparations)), np.diff(ends))
    preparation_winners = _find_preparation_winners(merit, preparation_of_cell)
    best, n_cells = np.zeros((2, len(merit), min(n, ends[-1])), np.int64)
    best[:] = NO_CELL
    for rank in range(best.shape[1]):
        best[:, rank] = leader = select_best_cells(merit).cell
        if (leader == NO_CELL).all():
            break
        count = n_clusters[series, leader, None]
        is_same = (n_clusters == count) & (merit > -np.inf)
        # Within a preparation, the score stands in for the labels where those were not kept. One
        # cluster is one clustering, however much of its fringe is noise.
        needs_comparison = merit != merit[series, leader, None]
        needs_comparison |= preparation_of_cell != preparation_of_cell[leader, None]
        needs_comparison &= is_same & (count > 1)
        is_same &= ~needs_comparison
        needs_comparison &= count <= _MAX_CLUSTERS_COMPARED
        if needs_comparison.any():
            is_same |= _find_similar_cells(tables, ends, leader, needs_comparison)
        merit[is_same], clustering[is_same], n_cells[:, rank] = -np.inf, rank, is_same.sum(axis=1)
    method = ends.searchsorted(best, "right") - 1
    cell = np.where(best == NO_CELL, NO_CELL, best - ends[method])
    for index, (table, method_merit) in enumerate(zip(tables, method_merits, strict=True)):
        for cells, is_method in zip(cell.T, (method == index).T, strict=True):
            selected = table.break_ties(choice, np.where(is_method, cells, NO_CELL), method_merit)
            cells[is_method] = selected[is_method]
    share = n_cells / np.maximum(n_swept, 1)[:, None]
    has_winner = preparation_winners != NO_CELL
    winner_ranks = np.where(has_winner, clustering[series[:, None], preparation_winners], -1)
    votes = (winner_ranks[:, None, :] == np.arange(best.shape[1])[:, None]).sum(axis=2)
    preparation_share = votes / np.maximum(has_winner.sum(axis=1), 1)[:, None]
    per_method = np.hsplit(clustering, ends[1:-1])
    return Alternatives(method, cell, n_cells, share, preparation_share, per_method)


def _find_preparation_winners(merit: Floats, preparation_of_cell: Int64s) -> Int64s:
    """Series × preparations: the best cell under each preparation, or `NO_CELL`."""
    columns = []
    for preparation_index in np.unique(preparation_of_cell):
        cells = np.flatnonzero(preparation_of_cell == preparation_index)
        columns.append(np.append(cells, NO_CELL)[select_best_cells(merit[:, cells]).cell])
    return np.column_stack(columns)


def _find_similar_cells(
    tables: list[CellTables], ends: Int64s, leader: Int64s, is_requested: Bools
) -> Bools:
    """Which of the `is_requested` cells have nearly the labels of their series' `leader`."""
    stored = [method_labelings.labelings for method_labelings in tables]
    n_points = np.max([np.diff(method_labelings.bounds) for method_labelings in stored], axis=0)
    labels, is_known = np.zeros(n_points.sum(), np.int32), np.zeros(len(leader), np.bool_)
    for method_labelings, start, stop in zip(stored, ends, ends[1:], strict=False):
        rows = np.flatnonzero((leader >= start) & (leader < stop) & is_requested.any(axis=1))
        chosen = method_labelings.of_cell[rows, leader[rows] - start]
        rows, chosen = rows[chosen >= 0], chosen[chosen >= 0]
        is_known[rows] = True
        _write_labels(method_labelings, rows, chosen, labels, np.cumsum(n_points) - n_points)
    is_similar = []
    for method_labelings, cells in zip(
        stored, np.hsplit(is_requested & is_known[:, None], ends[1:-1]), strict=True
    ):
        runs, is_needed = (
            method_labelings.labelings,
            np.zeros(len(method_labelings.labelings) + 1, np.bool_),
        )
        is_needed[method_labelings.of_cell[cells]] = True
        group = labels[np.repeat(np.diff(method_labelings.bounds) > 0, n_points)]
        arrays = (
            runs.first,
            runs.offset,
            runs.length,
            runs.label,
            method_labelings.bounds,
            method_labelings.order,
        )
        is_similar.append(
            method_labelings.per_cell(
                rand_indices(*arrays, group[None], is_needed[:-1])[0] >= _MIN_SIMILAR_ARI, False
            )
        )
    return np.asarray(np.hstack(is_similar) & is_requested)


def _write_labels(
    stored: StoredLabelings, series: Int64s, chosen: Int64s, labels: Int32s, starts: Int64s
) -> None:
    """Write one labeling of each of these series to `labels`, where they have these `starts`."""
    runs, sizes = (
        _concatenate_ranges(stored.labelings.offset, chosen),
        np.diff(stored.bounds)[series],
    )
    point_indices = stored.order[_concatenate_ranges(stored.bounds, series)] + np.repeat(
        starts[series], sizes
    )
    labels[point_indices] = np.repeat(stored.labelings.label[runs], stored.labelings.length[runs])


def _concatenate_ranges(bounds: Int64s, chosen: Int64s) -> Array:
    """The numbers from `bounds[c]` up to `bounds[c + 1]` for each chosen c, end to end."""
    sizes = bounds[chosen + 1] - bounds[chosen]
    return np.asarray(
        np.repeat(bounds[chosen + 1] - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
    )
