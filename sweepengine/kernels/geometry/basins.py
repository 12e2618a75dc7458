"""Order the points of a small table by density mode, using quick shift on a k-NN graph."""

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.geometry.nearest import MAX_POINTS, POINT_INDEX_MASK, find_nearest_keys
from sweepengine.kernels.jit import kernel

_NEIGHBOURS = 7
_MAX_COST = 2 * MAX_POINTS  # beyond this, finding the neighbours costs more than it saves


def is_small(n_points: int, n_features: int) -> bool:
    return n_points * (n_features + 3) <= _MAX_COST


def compute_basin_order(points: Floats, order: Int32s) -> Int32s:
    """Return point indices grouped by density mode, and sorted by density within each group.

    Each point links to its nearest denser neighbour. Modes keep their relative `order`.
    Density-based labelings have up to a third fewer runs in this order than in landmark order.
    """
    n, columns = len(points), points.T.take(order, axis=1)
    columns /= np.abs(columns).max() or 1
    keys = find_nearest_keys(columns, 0, n, np.arange(n), min(1 + _NEIGHBOURS, n), POINT_INDEX_MASK)
    return order.take(_compute_sort_keys(keys[1:]).argsort())


@kernel
def _compute_sort_keys(keys: Int32s) -> Int64s:
    """Pack each point's mode index (high bits) and sparsity, negated for odd modes (low bits)."""
    n, n_peaks = keys.shape[1], 0
    sparsity, parent, peak_index = (
        np.empty(n, np.int64),
        np.empty(n, np.int64),
        np.empty(n, np.int64),
    )
    for point in range(n):
        total = np.float32(0)
        for rank in range(len(keys)):
            total += np.int32(keys[rank, point] & ~POINT_INDEX_MASK).view(np.float32)
        sparsity[point] = np.float32(total).view(np.int32) * MAX_POINTS + point  # breaks ties
    for point in range(n):
        parent[point], peak_index[point] = point, n_peaks
        for rank in range(len(keys) - 1, -1, -1):
            neighbour = keys[rank, point] & POINT_INDEX_MASK
            parent[point] = neighbour if sparsity[neighbour] < sparsity[point] else parent[point]
        n_peaks += parent[point] == point
    for point in range(n):
        peak = point
        while parent[peak] != peak:
            peak = parent[peak]
        parent[point] = peak  # path compression
        sparsity[point] = (peak_index[peak] << 48) + sparsity[point] * (
            1 - 2 * (peak_index[peak] & 1)
        )
    return sparsity
