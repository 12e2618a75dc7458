"""The valleys of the density of several features, on a graph of nearest neighbours.

A volume is the space per point, so the inverse of density. Things to be sorted are packed into
integers, a size above a number, since numpy sorts those many times faster than it finds an order.
"""

import math

import numpy as np

from sweepengine.arrays import Array, Bools, Floats, Int32s, Int64s
from sweepengine.kernels.geometry.nearest import MAX_POINTS, POINT_INDEX_MASK
from sweepengine.kernels.jit import jit_inlined, kernel, signed, unsigned


@kernel
def find_far_points(columns: Floats, ascending: Floats) -> Bools:
    """Which points lie outside the middle nine tenths of a feature by more than their width."""
    is_far, tail_size = np.zeros(columns.shape[1], np.bool_), columns.shape[1] // 20
    for feature in range(len(columns)):
        low, high = ascending[feature, tail_size], ascending[feature, -1 - tail_size]
        for point in range(len(is_far) if high > low else 0):
            is_far[point] |= abs(columns[feature, point] - (low + high) / 2) > 1.5 * (high - low)
    return is_far


@kernel
def compute_log_volumes(squares: Array, dimension: float) -> Floats:
    """From each point's mean squared distance to its neighbours, which are ranks × points."""
    totals = np.zeros(squares.shape[1])
    for rank in range(len(squares)):
        for point in range(len(totals)):
            totals[point] += squares[rank, point]
    for point in range(len(totals)):
        totals[point] = dimension / 2 * math.log(totals[point] / len(squares))
    return totals


@kernel
def pack_edges(volume: Floats, keys: Int32s, edge_volume: Floats, factor: float) -> Int64s:
    """Each edge's volume as a float64, its last bits the two points. `keys` are ranks × points.

    An edge is as sparse as its sparser end. A long one is sparser yet, by the volume within its
    `edge_volume`, which shows gaps finer than the scale of `volume`.
    """
    packed, edge = np.empty(keys.size, np.int64), 0
    for rank in range(len(keys)):
        for point in range(keys.shape[1]):
            other = keys[rank, point] & POINT_INDEX_MASK
            weight = np.float64(
                max(volume[point], volume[other], factor * edge_volume[rank, point])
            )
            packed[edge] = weight.view(np.int64) & ~(MAX_POINTS**2 - 1) | point * MAX_POINTS | other
            edge += 1
    return packed


@kernel
def merge_basins(
    volume: Floats, edges: Int64s, ratio: float, min_size: int
) -> tuple[Int64s, float]:
    """Each point's group, named by one of its points; and the ratio of the deepest valley joined,
    or infinity if several groups of `min_size` points are left.

    Edges come from dense to sparse. Each joins its two groups, unless both have `min_size` points
    and are on average `ratio` times denser than the edge.
    """
    n, max_ratio = len(volume), 1.0
    parent, size, total = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n)
    for point in range(n):
        parent[point], size[point], total[point] = point, 1, volume[point]
    for edge in edges:
        a, b = parent[edge // MAX_POINTS & POINT_INDEX_MASK], parent[edge & POINT_INDEX_MASK]
        if a == b:  # as for most edges, since paths are kept short
            continue
        a = _find_root(parent, edge // MAX_POINTS & POINT_INDEX_MASK)
        b = _find_root(parent, edge & POINT_INDEX_MASK)
        if a == b:
            continue
        if min(size[a], size[b]) >= min_size:
            valley = np.int64(edge).view(np.float64) / max(total[a] / size[a], total[b] / size[b])
            if valley > ratio:
                continue
            max_ratio = max(max_ratio, valley)
        if size[a] < size[b]:
            a, b = b, a
        parent[b] = a
        size[a] += size[b]
        total[a] += total[b]
    group_count = 0
    for point in range(n):
        group_count += _find_root(parent, point) == point and size[point] >= min_size
    return parent, max_ratio if group_count < 2 else math.inf


@kernel
def label_groups(
    roots: Int64s, log_volume: Floats, min_size: int, max_excess: float, group: Int32s
) -> int:
    """Number the groups from 0 and return their count.

    Groups below `min_size` get −1, as do points whose log volume is more than `max_excess` above
    their group's.
    """
    size, total = np.zeros(len(roots), np.int64), np.zeros(len(roots))
    for point in range(len(roots)):
        size[roots[point]] += 1
        total[roots[point]] += log_volume[point]
    labels, group_count = np.full(len(roots), -1, np.int64), 0
    for root in range(len(roots)):
        if size[root] >= min_size:
            labels[root] = group_count
            group_count += 1
    for point, root in enumerate(roots):
        is_noise = log_volume[point] > total[root] / size[root] + max_excess
        group[point] = -1 if is_noise else labels[root]
    return group_count


@jit_inlined
def _find_root(parent: Int64s, point: int) -> int:
    root = parent[unsigned(point)]
    while parent[unsigned(root)] != root:
        root = parent[unsigned(root)]
    parent[unsigned(point)] = root
    return signed(root)
