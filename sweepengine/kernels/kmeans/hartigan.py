"""Multivariate k-means by Hartigan's method: move a point whenever that lowers the inertia.

Every fixed point of Hartigan's method is one of Lloyd's algorithm, but not conversely, so it finds
better partitions. As in Hamerly's bounds, a point's *slack* is the centroid drift below which it
cannot move, and its distances are not recomputed until then. Slack ignores changes of cluster size,
so only a full pass without moves proves convergence.
"""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats, Int64s
from sweepengine.kernels import simd
from sweepengine.kernels.geometry.tile_distances import compute_tile_distances
from sweepengine.kernels.jit import jit_helper, jit_inlined, signed, unsigned
from sweepengine.kernels.kmeans.tiles import (
    TiledPoints,
    compute_squared_distance,
    copy_row,
    count_vectors,
)
from sweepengine.kernels.simd import (
    WIDTH,
    Vector,
    allocate_zero_tables,
    broadcast,
    load,
    load_at,
    store,
    store_at,
    where_equal,
)

_MAX_PASSES = 1000
_REMAINING_GAIN_FACTOR = 10  # remaining gain seldom exceeds this multiple of the last pass's gain
# The gain must exceed the rounding error, or a tied point would oscillate.
IMPROVEMENT_RATIO = 1 - 1e-12
# Columns of `factors`. A point's squared distance to a centroid, times these, is the inertia that
# it would add to the cluster, and the inertia that its own cluster would lose without it.
_INSERTION, _REMOVAL = range(2)
_LABEL, _MARGIN = range(2)


class Workspace(NamedTuple):
    """Working arrays for the partitions of one table."""

    labels: Floats  # padded to whole tiles; floats, so that vectors can compare them
    slack: Floats  # counted from a drift of 0
    active_points: Int64s
    centres: Floats
    previous_centres: Floats  # the centres as they were before their latest update
    sizes: Floats
    factors: Floats
    sums: Floats  # each cluster's summed coordinates, in whole rows
    tile: Floats
    squares: Floats
    visited: Floats  # rows _LABEL and _MARGIN: a tile's labels, and its points' new slack

    @classmethod
    def for_table(cls, table: TiledPoints, max_clusters: int) -> Workspace:
        n_points, n_features = table.points.shape
        n_tiles, n_sums = len(table.tiles), max_clusters * count_vectors(n_features)
        labels, slack, *rows = allocate_zero_tables(
            n_tiles, n_tiles, n_sums, n_features, max_clusters, 2
        )
        per_point = labels.ravel(), slack.ravel(), np.empty(n_points, np.int64)
        centres, previous_centres = (np.empty((max_clusters, n_features)) for _ in range(2))
        per_cluster = centres, previous_centres, np.empty(max_clusters), np.empty((max_clusters, 2))
        return cls(*per_point, *per_cluster, *rows)


@jit_helper
def compute_centres(table: TiledPoints, k: int, workspace: Workspace) -> None:
    """The mean and the size of each cluster. An empty one lies at 0."""
    labels, centres, sums, sizes = (
        workspace.labels,
        workspace.centres,
        workspace.sums,
        workspace.sizes,
    )
    (n_points, n_features), flat, n_rows = table.points.shape, table.flat, len(sums) // len(sizes)
    for row in range(k * n_rows):
        store(sums, row, broadcast(0.0))
    for c in range(k):
        sizes[c] = 0
    for i in range(n_points):
        label = signed(labels[i])
        sizes[unsigned(label)] += 1
        for part in range(n_rows):  # padding columns sum later points and are never read
            row = label * n_rows + part
            store(sums, row, load(sums, row) + load_at(flat, i * n_features + part * WIDTH))
    for c in range(k):
        for f in range(n_features):
            centres[c, f] = sums[c * n_rows + f // WIDTH, f % WIDTH] / max(sizes[c], 1.0)


@jit_helper
def run_hartigan(
    table: TiledPoints,
    k: int,
    inertia: float,
    tolerance: float,
    best_inertia: float,
    workspace: Workspace,
) -> float:
    """Optimize the partition in `workspace` in place, and return the decrease in inertia.

    Stop when a pass's relative gain is <= `tolerance`, or when the remaining passes are unlikely to
    reach `best_inertia`.
    """
    points, _, tiles = table
    (
        labels,
        slack,
        active_points,
        _,
        previous_centres,
        sizes,
        factors,
        _,
        gathered,
        squares,
        visited,
    ) = workspace
    centres, zero = workspace.centres[:k], broadcast(0.0)

    def set_factors(cluster: int) -> None:
        size = sizes[cluster]
        factors[cluster, _INSERTION] = size / (size + 1)
        factors[cluster, _REMOVAL] = size / (size - 1) if size > 1 else 0.0  # singletons stay

    def compute_margins(current_label: Vector) -> Vector:
        """Return each point's slack, negative if a move helps. Write move costs to `squares`."""
        removal_cost, min_cost = zero, broadcast(np.inf)
        for c in range(k):
            square, cluster = load(squares, c), broadcast(float(c))
            removal_cost = where_equal(
                current_label, cluster, square * broadcast(factors[c, _REMOVAL]), removal_cost
            )
            insertion_cost = square * broadcast(factors[c, _INSERTION])
            insertion_cost = where_equal(current_label, cluster, broadcast(np.inf), insertion_cost)
            store(squares, c, insertion_cost)
            min_cost = simd.minimum(min_cost, insertion_cost)
        return simd.sqrt(min_cost) - simd.sqrt(removal_cost)

    def try_move(point: int, column: int) -> float:
        """Move a point to its cheapest cluster if that lowers the inertia. Return the gain."""
        current_label, target_label, min_cost = signed(labels[point]), 0, np.inf
        for c in range(k):
            target_label = c if squares[c, column] < min_cost else target_label
            min_cost = min(min_cost, squares[c, column])
        removal_cost = (
            compute_squared_distance(points, point, centres, current_label)
            * factors[current_label, _REMOVAL]
        )
        insertion_cost = (
            compute_squared_distance(points, point, centres, target_label)
            * factors[target_label, _INSERTION]
        )
        if insertion_cost >= removal_cost * IMPROVEMENT_RATIO:
            return 0.0
        labels[point] = target_label
        for cluster, change in ((unsigned(current_label), -1.0), (unsigned(target_label), 1.0)):
            sizes[cluster] += change
            set_factors(cluster)
            update_weight = change / sizes[cluster]
            for f in range(points.shape[1]):
                centres[cluster, f] += (points[point, f] - centres[cluster, f]) * update_weight
        return float(removal_cost - insertion_cost)

    for c in range(k):
        set_factors(c)
    n_active, drift, total = len(active_points), 0.0, 0.0
    for _pass in range(_MAX_PASSES):
        for c in range(k):
            copy_row(centres, c, previous_centres, c)
        is_full_pass, gain = n_active == len(points), 0.0
        for start in range(0, n_active, WIDTH):
            count = min(WIDTH, n_active - start)
            if is_full_pass:
                compute_tile_distances(tiles[start // WIDTH], centres, squares)
                current_label = load_at(labels, start)
            else:
                for i in range(count):
                    point = unsigned(active_points[unsigned(start + i)])
                    visited[_LABEL, i] = labels[point]
                    for f in range(points.shape[1]):
                        gathered[f, i] = points[point, f]
                compute_tile_distances(gathered, centres, squares)
                current_label = load(visited, _LABEL)
            margins = compute_margins(current_label)
            store(visited, _MARGIN, margins)
            if is_full_pass:
                store_at(slack, start, simd.maximum(margins, zero) + broadcast(drift))
            for i in range(0 if is_full_pass else count):
                slack[unsigned(active_points[unsigned(start + i)])] = (
                    max(visited[_MARGIN, i], 0.0) + drift
                )
            if simd.reduce_sum(simd.minimum(margins, zero)) < 0:
                for i in range(count):
                    if visited[_MARGIN, i] < 0:
                        gain += try_move(
                            unsigned(start + i if is_full_pass else active_points[start + i]), i
                        )
        total += gain
        if (
            gain <= tolerance * abs(inertia - total)
            or inertia - total - _REMAINING_GAIN_FACTOR * gain > best_inertia
        ):
            break
        drift += _compute_max_drift(centres, previous_centres)
        n_active = _list_active_points(slack, drift, active_points)
    return total


@jit_inlined
def _list_active_points(slack: Floats, drift: float, active_points: Int64s) -> int:
    """List points with slack < `drift` and return the count; if half or more, use all points."""
    n_active = 0
    for i in range(len(active_points)):
        n_active += slack[i] < drift
    if 2 * n_active >= len(active_points):
        return len(active_points)
    n_active = 0
    for i in range(len(active_points)):
        active_points[unsigned(n_active)] = i
        n_active += slack[i] < drift
    return n_active


@jit_inlined
def _compute_max_drift(centres: Floats, previous_centres: Floats) -> float:
    """Bound the slack lost by any point: the sum of the two largest centroid displacements."""
    largest = second_largest = 0.0
    for c in range(len(centres)):
        square = compute_squared_distance(centres, c, previous_centres, c)
        largest, second_largest = max(largest, square), max(second_largest, min(largest, square))
    return float(np.sqrt(largest) + np.sqrt(second_largest))
