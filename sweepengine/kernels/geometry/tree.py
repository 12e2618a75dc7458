"""The leaves of a k-d tree: groups of 64 close points, each with its bounding box.

A set of one leaf's points fits one machine word. Inner nodes are not kept: testing a box against
every leaf in one vectorised loop costs 1/4096 of measuring every pair.
"""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats, Int32s
from sweepengine.kernels.geometry.distances import LEAF_SIZE as LEAF_SIZE
from sweepengine.kernels.geometry.distances import DistanceScaler, accumulate_distance
from sweepengine.kernels.jit import kernel, unsigned
from sweepengine.kernels.simd import WIDTH, allocate_zero_rows

_WIDTH_SAMPLE_SIZE = 128


class Leaves(NamedTuple):
    """Points in k-d tree order, or another locality-preserving order (the *leaf order*).

    Leaf a starts at index a * LEAF_SIZE, and only the last leaf can be partial. With one feature,
    k-d tree order is ascending order.
    """

    order: Int32s  # the input index of each point in leaf order
    points: Floats  # points × features
    columns: Floats  # leaves × rows × WIDTH: a row for each feature of each WIDTH points in turn
    low: Floats  # features × leaves
    high: Floats
    metric: int


def build_scaled_leaves(
    points: Floats, metric: str, order: Int32s | None = None
) -> tuple[DistanceScaler, Leaves]:
    """Return the `DistanceScaler` fitted to `points`, and the leaves of the scaled coordinates."""
    ruler = DistanceScaler.fitting(metric, points)
    return ruler, build_leaves(ruler.coordinates(points), ruler.metric, order)


def build_leaves(coordinates: Floats, metric: int, order: Int32s | None = None) -> Leaves:
    """Arrange a `DistanceScaler`'s coordinates in the tree's order, or in a given one."""
    coordinates = np.ascontiguousarray(coordinates)
    order = compute_tree_order(coordinates) if order is None else order.astype(np.int32)
    n_leaves, n_features = -(-len(order) // LEAF_SIZE), coordinates.shape[1]
    columns = allocate_zero_rows(n_leaves * LEAF_SIZE // WIDTH * n_features).reshape(
        n_leaves, -1, WIDTH
    )
    low, high = np.empty((n_features, n_leaves)), np.empty((n_features, n_leaves))
    points = coordinates.take(order, axis=0)
    _fill_leaves(points, columns, low, high)
    return Leaves(order, points, columns, low, high, metric)


@kernel
def _fill_leaves(points: Floats, columns: Floats, low: Floats, high: Floats) -> None:
    """Fill tiles and boxes, padding with the last point. NaN makes a box unbounded."""
    n_features = points.shape[1]
    for leaf in range(len(columns)):
        for f in range(n_features):
            min_value, max_value = np.inf, -np.inf
            for j in range(LEAF_SIZE):
                value = points[min(leaf * LEAF_SIZE + j, len(points) - 1), f]
                columns[leaf, j // WIDTH * n_features + f, j % WIDTH] = value
                min_value = -np.inf if np.isnan(value) else min(min_value, value)
                max_value = np.inf if np.isnan(value) else max(max_value, value)
            low[f, leaf], high[f, leaf] = min_value, max_value


def compute_tree_order(coordinates: Floats) -> Int32s:
    if coordinates.shape[1] == 1:
        return coordinates[:, 0].argsort().astype(np.int32)
    order = np.arange(len(coordinates), dtype=np.int32)
    nodes = [order]
    while nodes:
        node = nodes.pop()
        if len(node) > LEAF_SIZE:
            middle = (len(node) + LEAF_SIZE) // (2 * LEAF_SIZE) * LEAF_SIZE
            node[:] = node.take(_extract_widest_feature(coordinates, node).argpartition(middle))
            nodes += [node[:middle], node[middle:]]
    return order


@kernel
def _extract_widest_feature(coordinates: Floats, node: Int32s) -> Floats:
    """The node's values of the feature in which a sample of its points differs most."""
    widest, width, values = 0, 0.0, np.empty(len(node))
    for f in range(coordinates.shape[1]):
        min_value, max_value = np.inf, -np.inf
        for index in range(0, len(node), 1 + len(node) // _WIDTH_SAMPLE_SIZE):
            value = coordinates[unsigned(node[index]), f]  # a NaN is ignored
            min_value, max_value = (
                value if value < min_value else min_value,
                value if value > max_value else max_value,
            )
        if max_value - min_value > width:
            widest, width = f, max_value - min_value
    for index in range(len(node)):
        values[index] = coordinates[unsigned(node[index]), widest]
    return values


@kernel
def bound_leaves(
    source: Leaves, leaf: int, targets: Leaves, lower_bounds: Floats, upper_bounds: Floats
) -> None:
    """Write lower and upper bounds on the reduced distances from `leaf` to each target leaf."""
    lows, highs, metric = targets.low, targets.high, targets.metric
    for other in range(len(lower_bounds)):
        lower_bounds[other] = upper_bounds[other] = 0.0
    for f in range(len(lows)):
        low, high = source.low[f, leaf], source.high[f, leaf]
        for other in range(len(lower_bounds)):
            min_difference = max(lows[f, other] - high, low - highs[f, other], 0.0)
            max_difference = max(highs[f, other] - low, high - lows[f, other])
            lower_bounds[other] = accumulate_distance(lower_bounds[other], min_difference, metric)
            upper_bounds[other] = accumulate_distance(upper_bounds[other], max_difference, metric)
