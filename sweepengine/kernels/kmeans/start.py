"""Initial partition for multivariate k-means.

Single-point moves cannot transfer a whole group between clusters. The initialization therefore uses
a few more clusters than k, and merges them by Ward's criterion.
"""

import numpy as np

from sweepengine.arrays import Floats, Int64s
from sweepengine.kernels import simd
from sweepengine.kernels.geometry.tile_distances import compute_tile_distances
from sweepengine.kernels.jit import jit_expanded, jit_helper, jit_inlined, signed, unsigned
from sweepengine.kernels.kmeans.hartigan import Workspace, compute_centres
from sweepengine.kernels.kmeans.seeds import SeedingState
from sweepengine.kernels.kmeans.tiles import TiledPoints, compute_squared_distance
from sweepengine.kernels.simd import WIDTH, broadcast, load, load_at, store_at


@jit_helper
def assign_points(
    tiles: Floats, first: int, stop: int, seeding: SeedingState, workspace: Workspace,
    labels: Floats, nearest: Floats,
) -> float:  # fmt: skip
    """Assign each point to the nearest of its seed and previous_centres[first:stop].

    Write `labels` and the squared distances `nearest`, and return the sum of `nearest`.
    """
    centres, squares, totals = (
        workspace.previous_centres[first:stop],
        workspace.squares,
        broadcast(0.0),
    )
    for t in range(len(tiles)):
        compute_tile_distances(tiles[t], centres, squares)
        min_square, label = (
            load_at(seeding.nearest, t * WIDTH),
            load_at(seeding.nearest_seed, t * WIDTH),
        )
        for c in range(len(centres)):
            lower = simd.minimum(load(squares, c), min_square)
            min_square, label = (
                lower,
                simd.where_equal(lower, min_square, label, broadcast(float(first + c))),
            )
        store_at(labels, t * WIDTH, label)
        store_at(nearest, t * WIDTH, min_square)
        totals = totals + min_square
    return simd.reduce_sum(totals)


@jit_inlined
def _merge_ward_pair(centres: Floats, sizes: Floats, count: int, merge_map: Int64s) -> float:
    """Merge the pair of `count` clusters with the lowest Ward cost, and return that cost.

    The last cluster moves to the vacated index.
    """
    min_cost, target, source, last = np.inf, 0, 1, count - 1
    for b in range(count):
        for a in range(b):
            weight = sizes[a] * sizes[b] / (sizes[a] + sizes[b])
            cost = weight * compute_squared_distance(centres, a, centres, b)
            if cost < min_cost:
                min_cost, target, source = cost, a, b
    sizes[target] += sizes[source]
    for f in range(centres.shape[1]):
        centres[target, f] += (
            (centres[source, f] - centres[target, f]) * sizes[source] / sizes[target]
        )
        centres[source, f] = centres[last, f]
    sizes[source] = sizes[last]
    for seed in range(len(merge_map)):
        if merge_map[seed] == source:
            merge_map[seed] = target
        elif merge_map[seed] == last:
            merge_map[seed] = source
    return min_cost


@jit_expanded
def initialize_partition(
    table: TiledPoints,
    n_seeds: int,
    count: int,
    k: int,
    seeding: SeedingState,
    merge_map: Int64s,
    workspace: Workspace,
) -> float:
    """Assign points to `count` initial centres, merge down to `k`, and return the inertia.

    `seeding` already holds the distances to the first `n_seeds` centres.
    """
    centres, sizes, labels = workspace.centres, workspace.sizes, workspace.labels
    inertia = assign_points(
        table.tiles, n_seeds, count, seeding, workspace, labels, workspace.slack
    )
    compute_centres(table, count, workspace)
    for c in range(count):
        merge_map[c] = c
        inertia -= sizes[c] * compute_squared_distance(centres, c, workspace.previous_centres, c)
    for n_remaining in range(count, k, -1):
        inertia += _merge_ward_pair(centres, sizes, n_remaining, merge_map[:count])
    for i in range(len(table.points) if count > k else 0):
        labels[i] = merge_map[unsigned(signed(labels[i]))]
    return float(inertia)
