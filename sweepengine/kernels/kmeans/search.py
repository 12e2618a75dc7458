"""Multi-start k-means with swap-based local search, for each k.

Each restart draws one k-means++ seed sequence, and every k starts from a prefix of it. Then, twice
per restart, a few of its seeds replace one centroid of the best partition, which is optimized
again. Different ks share only the seed distances, so their results are independent.
"""

from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.jit import jit_expanded, kernel, signed
from sweepengine.kernels.kmeans.hartigan import (
    IMPROVEMENT_RATIO,
    Workspace,
    compute_centres,
    run_hartigan,
)
from sweepengine.kernels.kmeans.seeds import TRIALS, SeedingState, add_seeds, reset_seeds
from sweepengine.kernels.kmeans.start import assign_points, initialize_partition
from sweepengine.kernels.kmeans.tiles import TiledPoints, compute_squared_distance, copy_row

_MAX_EXTRA_SEEDS = 9
_SWAP_SEEDS, _SWAP_ROUNDS = 6, 2  # the seeds halve from round to round
_TOLERANCE = 1e-5
_MAX_REFINEMENTS = 10


class _BestPartitions(NamedTuple):
    """The best partition so far, for each k."""

    k: Int64s  # ascending; lowered to the number of distinct points
    first: Int64s  # its first row of `centres`
    centres: Floats
    inertia: Floats
    labels: Int32s


def find_best_partitions(
    table: TiledPoints, projection: TiledPoints, ks: Int64s, restarts: int, seed: int
) -> Int32s:
    """Return the lowest-inertia labels found for each of the ascending `ks`, all >= 2.

    The search runs on `projection`, which may be `table` itself. The results are refined on
    `table`, and clusters are numbered by first occurrence.
    """
    (n_points, n_directions), max_seeds = projection.points.shape, int(ks[-1]) + _MAX_EXTRA_SEEDS
    draws = _draw_uniforms(seed, restarts, max_seeds)
    *first, n_centres = accumulate(ks.tolist(), initial=0)
    centres, labels = np.empty((n_centres, n_directions)), np.empty((len(ks), n_points), np.int32)
    best = _BestPartitions(
        ks.copy(), np.array(first), centres, np.array([np.inf] * len(ks)), labels
    )
    seeds, label_map = np.empty((restarts, max_seeds), np.int64), np.empty(max_seeds, np.int64)
    workspace = Workspace.for_table(projection, max_seeds)
    final_workspace = workspace if projection is table else Workspace.for_table(table, ks[-1])
    _search_partitions(
        table,
        projection,
        draws,
        seeds,
        SeedingState.for_table(projection),
        label_map,
        workspace,
        final_workspace,
        best,
    )
    return labels


@lru_cache(maxsize=16)
def _draw_uniforms(seed: int, restarts: int, n_seeds: int) -> Floats:
    """Draw restarts × seeds × TRIALS uniforms. Earlier seeds' draws do not depend on `n_seeds`."""
    return np.random.default_rng(seed).random((n_seeds, restarts, TRIALS)).transpose(1, 0, 2).copy()


@jit_expanded
def _try_seeds(
    table: TiledPoints, seeds: Int64s, dropped: int, cell: int, seeding: SeedingState,
    merge_map: Int64s,
    workspace: Workspace, best: _BestPartitions,
) -> None:  # fmt: skip
    """Optimize from `seeds` plus, if `dropped` >= 0, all best centroids except `dropped`."""
    k, first, best_inertia = best.k[cell], best.first[cell], best.inertia[cell]
    n_retained = 0 if dropped < 0 else k - 1
    for c in range(len(seeds)):
        copy_row(table.points, seeds[c], workspace.previous_centres, c)
    for c in range(n_retained):
        copy_row(
            best.centres, first + (dropped + 1 + c) % k, workspace.previous_centres, len(seeds) + c
        )
    inertia = initialize_partition(
        table, len(seeds), len(seeds) + n_retained, k, seeding, merge_map, workspace
    )
    if (
        inertia - run_hartigan(table, k, inertia, _TOLERANCE, best_inertia, workspace)
        >= best_inertia * IMPROVEMENT_RATIO
    ):
        return
    compute_centres(
        table, k, workspace
    )  # recompute: incremental updates accumulate rounding errors
    inertia = 0.0
    for i in range(len(table.points)):
        inertia += compute_squared_distance(
            table.points, i, workspace.centres, signed(workspace.labels[i])
        )
    if inertia < best_inertia * IMPROVEMENT_RATIO:
        best.inertia[cell] = inertia
        for c in range(k):
            copy_row(workspace.centres, c, best.centres, first + c)
        for i in range(len(table.points)):
            best.labels[cell, i] = signed(workspace.labels[i])


@jit_expanded
def _refine_partition(
    table: TiledPoints, k: int, labels: Int32s, label_map: Int64s, workspace: Workspace
) -> None:
    """Run Hartigan's method to convergence, and number the clusters by first occurrence."""
    for i in range(len(labels)):
        workspace.labels[i] = labels[i]
    for _ in range(_MAX_REFINEMENTS):
        compute_centres(table, k, workspace)
        if not run_hartigan(table, k, 0.0, 0.0, np.inf, workspace):
            break
    for c in range(k):
        label_map[c] = -1
    n_seen = 0
    for i in range(len(labels)):
        label = signed(workspace.labels[i])
        if label_map[label] < 0:
            label_map[label] = n_seen
            n_seen += 1
        labels[i] = label_map[label]


@kernel
def _search_partitions(
    table: TiledPoints, projection: TiledPoints, draws: Floats, seeds: Int64s,
    seeding: SeedingState,
    label_map: Int64s,
    workspace: Workspace, final_workspace: Workspace, best: _BestPartitions,
) -> None:  # fmt: skip
    """Run the restarts, then the swap rounds, then refine each k on `table`.

    One loop serves both phases, so that `_try_seeds` is compiled once.
    """
    n_restarts, count = len(seeds), 0
    for iteration in range((1 + _SWAP_ROUNDS) * n_restarts):
        phase, restart = divmod(iteration, n_restarts)
        reset_seeds(seeding, len(projection.points))
        row, dropped = seeds[restart], -1
        if phase == 0:
            count = 0
        else:
            row = row[1 : min(count, 1 + (_SWAP_SEEDS >> (phase - 1)))]
            dropped = iteration + phase - 2
            for c in range(len(row)):
                copy_row(projection.points, row[c], workspace.previous_centres, c)
            assign_points(
                projection.tiles,
                signed(0),
                len(row),
                seeding,
                workspace,
                seeding.nearest_seed,
                seeding.nearest,
            )
        for cell in range(len(best.k)):
            if phase == 0:
                # Merging many extra seeds into few clusters would make every restart alike.
                max_extra = min(best.k[cell], _MAX_EXTRA_SEEDS)
                n_extra = restart % (_MAX_EXTRA_SEEDS + 1) * max_extra // _MAX_EXTRA_SEEDS
                count = add_seeds(
                    projection, draws[restart], row, count, best.k[cell] + n_extra, seeding
                )
                best.k[cell] = min(best.k[cell], count)
            active_seeds = row[:count] if phase == 0 else row
            _try_seeds(projection, active_seeds, dropped, cell, seeding, label_map, workspace, best)
        if phase == 0:
            count = add_seeds(projection, draws[restart], row, count, 1 + _SWAP_SEEDS, seeding)
    for cell in range(len(best.k)):
        _refine_partition(table, best.k[cell], best.labels[cell], label_map, final_workspace)
