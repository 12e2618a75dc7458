"""Greedy k-means++ seeds, and each point's nearest one.

The first k seeds are the same however many follow, so one sequence per restart serves every k.
"""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats, Int64s
from sweepengine.kernels import simd
from sweepengine.kernels.geometry.tile_distances import compute_tile_distances
from sweepengine.kernels.jit import jit_expanded, jit_helper, jit_inlined
from sweepengine.kernels.kmeans.tiles import TiledPoints, copy_row
from sweepengine.kernels.simd import (
    WIDTH,
    allocate_zero_tables,
    broadcast,
    load,
    load_at,
    store_at,
    where_equal,
)

TRIALS = 4


class SeedingState(NamedTuple):
    """Each point's nearest seed, padded to whole tiles, and buffers for selecting the next seed."""

    nearest_seed: Floats
    nearest: Floats  # the squared distance to it; 0 beyond the last point
    prefix_sums: Floats  # the sum of `nearest` before each tile, and after the last
    drawn: Int64s
    candidates: Floats
    trials: Floats  # tiles × TRIALS × WIDTH: the squared distances to the candidates

    @classmethod
    def for_table(cls, table: TiledPoints) -> SeedingState:
        n_tiles, n_features, _ = table.tiles.shape
        nearest_seed, nearest, trials = allocate_zero_tables(n_tiles, n_tiles, n_tiles * TRIALS)
        drawn, candidates = np.empty(TRIALS, np.int64), np.empty((TRIALS, n_features))
        per_point = nearest_seed.ravel(), nearest.ravel(), np.zeros(n_tiles + 1)
        return cls(*per_point, drawn, candidates, trials.reshape(n_tiles, TRIALS, WIDTH))


@jit_inlined
def reset_seeds(seeding: SeedingState, n_points: int) -> None:
    for i in range(n_points):
        seeding.nearest[i] = np.inf


@jit_inlined
def _sample_point(weights: Floats, prefix_sums: Floats, quantile: float) -> int:
    """Sample a point by inverse CDF of `weights` at `quantile`. Its weight is always > 0."""
    target_weight, low, high = quantile * prefix_sums[-1], 0, len(prefix_sums) - 2
    while low < high:
        middle = (low + high) // 2
        is_above = (
            prefix_sums[middle + 1] > target_weight or prefix_sums[middle + 1] == prefix_sums[-1]
        )
        low, high = (low, middle) if is_above else (middle + 1, high)
    total, drawn = prefix_sums[low], 0
    for i in range(WIDTH):
        drawn = i if weights[low * WIDTH + i] > 0 and total <= target_weight else drawn
        total += weights[low * WIDTH + i]
    return low * WIDTH + drawn


@jit_inlined
def _select_best_trial(trials: Floats, nearest: Floats) -> int:
    """The trial that leaves the least sum of squared distances to the nearest seed."""
    best, min_potential = 0, np.inf
    for trial in range(TRIALS):
        totals = broadcast(0.0)
        for t in range(len(trials)):
            totals = totals + simd.minimum(load_at(nearest, t * WIDTH), load(trials[t], trial))
        if simd.reduce_sum(totals) < min_potential:
            best, min_potential = trial, simd.reduce_sum(totals)
    return best


@jit_expanded
def _add_seed(table: TiledPoints, draws: Floats, seed_index: int, seeding: SeedingState) -> int:
    """Add the best of `TRIALS` candidates drawn by D² sampling, and return its point index."""
    nearest_seed, nearest, prefix_sums, drawn, candidates, trials = seeding
    for trial in range(TRIALS):
        # The first seed is uniformly random, to keep the restarts diverse.
        first = int(draws[0] * len(table.points))
        drawn[trial] = _sample_point(nearest, prefix_sums, draws[trial]) if seed_index else first
        copy_row(table.points, drawn[trial], candidates, trial)
    for t in range(len(trials)):
        compute_tile_distances(table.tiles[t], candidates, trials[t])
    best, total = _select_best_trial(trials, nearest), 0.0
    for t in range(len(trials)):
        start = t * WIDTH
        before = load_at(nearest, start)
        after = simd.minimum(load(trials[t], best), before)
        # Adding a delta avoids a masked store, which is slow on some processors.
        current_seed = load_at(nearest_seed, start)
        change = where_equal(
            after, before, broadcast(0.0), broadcast(float(seed_index)) - current_seed
        )
        store_at(nearest_seed, start, current_seed + change)
        store_at(nearest, start, after)
        total += simd.reduce_sum(after)
        prefix_sums[t + 1] = total
    return drawn[best]  # type: ignore[no-any-return]


@jit_helper
def add_seeds(
    table: TiledPoints,
    draws: Floats,
    seeds: Int64s,
    count: int,
    target_count: int,
    seeding: SeedingState,
) -> int:
    """Extend `count` seeds to `target_count` or the distinct point count; return the new count.

    `draws` holds seeds × TRIALS uniform numbers in [0, 1).
    """
    while count < target_count and (count == 0 or seeding.prefix_sums[-1] > 0):
        seeds[count] = _add_seed(table, draws[count], count, seeding)
        count += 1
    return count
