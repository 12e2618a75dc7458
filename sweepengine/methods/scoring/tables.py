"""A grid's scored cells, and the tables that the store keeps of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweepengine.arrays import Array, Floats
from sweepengine.kernels.scoring.tabulate import count_groups, pack_runs
from sweepengine.methods.batch import Batch
from sweepengine.methods.grid import Grid, Layout
from sweepengine.methods.labelings import CellRuns, Cells, LazyCellTable
from sweepengine.methods.scoring.auto import Candidates, compute_auto_scores
from sweepengine.methods.scoring.criteria import compute_criteria
from sweepengine.methods.scoring.names import AUTO, SILHOUETTE, get_best_cell_column
from sweepengine.methods.scoring.selection import (
    NO_CELL,
    Constraints,
    compute_objectives,
    select_best_cells,
)
from sweepengine.methods.scoring.ties import select_interior_cells


@dataclass(frozen=True)
class ScoredCells:
    cells: Cells
    scores: dict[str, Floats]  # per criterion, one value per labeling


def score_grid(
    grid: Grid, batch: Batch, layout: Layout, criteria: Sequence[str], exact: bool
) -> ScoredCells:
    cells = grid.label(batch, layout)
    return ScoredCells(
        cells, compute_criteria(criteria, batch, layout.order, cells.labelings, exact=exact)
    )


def tabulate(
    batch: Batch,
    layout: Layout,
    scored: ScoredCells,
    only_best: bool,
    fill_value: int,
    cell_weight: float = 1.0,
) -> tuple[dict[str, Array], dict[str, LazyCellTable], dict[str, Array]]:
    """Return the per-series arrays, the per-cell tables and the ragged arrays.

    `cell_weight` is as in `Candidates`.
    """
    order, shape = layout.order, [values.shape[1] for values in layout.axes.values()]
    labelings, cell_runs = scored.cells.labelings, CellRuns.of(scored.cells)
    runs = labelings.offset, labelings.length, labelings.label
    n_points = np.diff(batch.bounds)
    # Each per-labeling array has one more entry, at −1, for failed cells.
    scores = {name: np.append(values, np.nan) for name, values in scored.scores.items()}
    n_clusters, n_noise, first_run, first_cell = np.full(
        (4, len(labelings) + 1), fill_value, np.int32
    )
    weight = np.zeros(len(labelings) + 1, np.int64)
    ranked = np.full((len(batch), max(1, np.diff(labelings.first).max())), -1, np.int64)
    agreement = np.empty(len(order), np.uint8)
    outputs: list[Array] = [ranked, weight, first_cell, n_clusters, n_noise, agreement]
    scratch = np.zeros((2, n_points.max() + 1), np.int64)
    cells = cell_runs.first, cell_runs.labeling, cell_runs.stop
    count_groups(labelings.first, *runs, *cells, batch.bounds, order, *outputs, *scratch)

    silhouette = scored.scores[SILHOUETTE]
    candidates = Candidates(batch, order, labelings, weight[:-1], silhouette, cell_weight)
    auto, structure = compute_auto_scores(candidates)
    scores[AUTO], first_cell[-1] = np.append(auto, np.nan), NO_CELL

    labeling_fields = {SILHOUETTE: scores[SILHOUETTE], "n_clusters": n_clusters, "n_noise": n_noise}
    columns: dict[str, Array] = {"structure": structure}
    best = {}
    for criterion in (AUTO, SILHOUETTE):
        inputs = scores[criterion][ranked], n_clusters[ranked], n_noise[ranked], n_points
        rank, ties = select_best_cells(
            compute_objectives(criterion, *inputs, Constraints()), weight[ranked]
        )
        best[criterion] = winner = np.where(
            rank == NO_CELL, -1, ranked[np.arange(len(batch)), rank]
        )
        winner_fields = labeling_fields | {"cell": first_cell, criterion: scores[criterion]}
        columns |= {
            get_best_cell_column(criterion, key): values[winner]
            for key, values in winner_fields.items()
        }
        columns[get_best_cell_column(criterion, "ties")] = ties
    auto_cell = get_best_cell_column(AUTO, "cell")
    columns[auto_cell] = select_interior_cells(scored.cells.index, columns[auto_cell], shape)

    length, label = np.empty((2, len(labelings.length)), np.int32)
    n_runs = np.empty(len(batch), np.int64)
    stored_labelings = ranked
    if only_best:
        silhouette_best = np.where(best[SILHOUETTE] == best[AUTO], -1, best[SILHOUETTE])
        stored_labelings = np.column_stack([best[AUTO], silhouette_best])
    pack_runs(*runs, stored_labelings, first_run, length, label, n_runs)
    run_total = int(n_runs.sum())
    columns |= {"run_count": n_runs, "point_count": n_points}
    per_labeling = (
        scores | labeling_fields | {"first_run": first_run, AUTO: scores[AUTO].astype(np.float32)}
    )
    tables = {name: LazyCellTable(values, cell_runs) for name, values in per_labeling.items()}
    packed = {"run_length": length[:run_total], "run_label": label[:run_total]}
    return columns, tables, {"agreement": agreement, **packed}
