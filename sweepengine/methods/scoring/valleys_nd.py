"""The reference partitions of one series of several features, from its nearest-neighbor graph."""

import math
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats, Int32s
from sweepengine.kernels.geometry.moments import compute_moments
from sweepengine.kernels.geometry.nearest import POINT_INDEX_MASK, find_nearest_keys
from sweepengine.kernels.selection.valleys_1d import DEEP, NO_VALLEY, SHALLOW, cut_at_valleys
from sweepengine.kernels.selection.valleys_nd import (
    compute_log_volumes,
    find_far_points,
    label_groups,
    merge_basins,
    pack_edges,
)
from sweepengine.methods.batch import Batch
from sweepengine.methods.scoring.overlap import has_overlapping_groups
from sweepengine.methods.scoring.projection import project_points

_DEGREE = 10  # the graph's edges per point, and the neighbor count of the finest scale
_MIN_SQUARED_DISTANCE = 1e-18  # between duplicates; the largest coordinate is about 1
_DEEP_SIGNIFICANCE = 1.6  # in units of the deepest valley that chance gives
_MAX_LOW_DIMENSION = 3.0  # intrinsic


class Scale(NamedTuple):
    neighbor_count: int  # whose distances give a point's density
    min_significance: float  # of a valley that separates groups


# The first scale is strict and resolves small clusters. The others find shallow and thin valleys.
SCALES = (Scale(_DEGREE, 1.5), Scale(24, 0.7), Scale(40, 0.9))


class TablePartitions(NamedTuple):
    group: Int32s  # scales × points
    group_count: list[int]
    depth: int
    max_autocorrelation_time: float  # up to which the deepest valley stays DEEP
    far_count: int
    is_high_dimensional: bool
    neighbors: Int32s  # out-degree × points


class _Cut(NamedTuple):
    group: Int32s
    group_count: int
    depth: int
    max_autocorrelation_time: float


def partition_table(columns: Floats, min_size: int) -> TablePartitions:
    """Cut `columns`, which is features × points, at the valleys of each scale."""
    is_far, point_count = find_far_points(columns, np.sort(columns, axis=1)), columns.shape[1]
    coordinates, singular_values = project_points(columns, is_far)
    neighbor_count = min(SCALES[-1].neighbor_count, max(point_count // 4, 4), point_count - 1)
    points = np.arange(point_count)
    keys = find_nearest_keys(
        coordinates, 0, point_count, points, neighbor_count + 1, POINT_INDEX_MASK
    )[1:]
    squares = np.maximum((keys & ~POINT_INDEX_MASK).view(np.float32), _MIN_SQUARED_DISTANCE)
    dimension = _estimate_dimension(squares[: 2 * _DEGREE], len(coordinates))
    group, group_count, significance = _cut_graph(keys, squares, dimension, min_size)
    # Along a narrow band, chance leaves deeper valleys than in an isotropic cloud.
    elongation = singular_values[0] / max(singular_values[1], 1e-30)
    significance /= min(max(math.sqrt(0.5 * elongation), 1), 3)
    depth = NO_VALLEY
    if significance > 1 and max(group_count) > 1:
        depth = DEEP if significance > _DEEP_SIGNIFICANCE else SHALLOW
    # What chance gives grows with the square root of the autocorrelation time.
    max_time = (significance / _DEEP_SIGNIFICANCE) ** 2
    if depth != DEEP:
        # Noise features can hide from the graph a valley that one direction shows.
        cut = _cut_best_direction([*columns, coordinates[0]], min_size)
        if cut.depth > depth and (depth == NO_VALLEY or sorted(group_count)[1] < 2):
            group[:], group_count = cut.group, [cut.group_count] * len(SCALES)
        depth, max_time = max(depth, cut.depth), cut.max_autocorrelation_time
    is_high_dimensional = dimension > _MAX_LOW_DIMENSION
    if depth == NO_VALLEY and has_overlapping_groups(columns):
        depth, is_high_dimensional = SHALLOW, True
    far_count, neighbors = int(np.count_nonzero(is_far)), keys[:_DEGREE] & POINT_INDEX_MASK
    return TablePartitions(
        group, group_count, depth, max_time, far_count, is_high_dimensional, neighbors
    )


def _cut_graph(
    keys: Int32s, squares: Floats, dimension: float, min_size: int
) -> tuple[Int32s, list[int], float]:
    """Return the groups at each scale, their counts, and the deepest valley's significance."""
    max_neighbors, n = keys.shape
    max_excess = 2.3 * math.sqrt(dimension / 2)  # the spread of a Gaussian's log volumes
    edge_volume = np.exp(dimension / 2 * np.log(squares[:_DEGREE]).astype(np.float64))
    groups, group_counts, significance = np.empty((len(SCALES), n), np.int32), list[int](), 0.0
    for scale, group in zip(SCALES, groups, strict=True):
        # In a few dozen points, the finest scale must stay within a cluster of ten.
        k = min(scale.neighbor_count, max_neighbors, max(n // 8, 6) if scale == SCALES[0] else n)
        scale_min_size = max(min_size, k // 2)
        max_ratio = math.exp(scale.min_significance * _get_null_depth(n, k, max(dimension, 2)))
        log_volume = compute_log_volumes(squares[:k], dimension)
        volume = np.exp(log_volume)
        edges = pack_edges(
            volume, keys[: min(k, _DEGREE)], edge_volume, max(1.1 * k / _DEGREE, 1.0)
        )
        edges.sort()
        roots, _ = merge_basins(volume, edges, max_ratio, scale_min_size)
        group_counts.append(label_groups(roots, log_volume, scale_min_size, max_excess, group))
        if scale in (SCALES[0], SCALES[-1]) and significance < math.inf:
            _, ratio = merge_basins(volume, edges, math.inf, scale_min_size)
            significance = max(significance, math.log(ratio) / _get_null_depth(n, k, dimension))
        if scale == SCALES[0] and group_counts[0] > 1:  # a wider scale would blur these groups
            sizes = np.sort(np.bincount(group + 1)[group + 1])
            max_neighbors = min(max_neighbors, max(_DEGREE, int(0.6 * sizes[n // 2])))
    # Chance gives deeper valleys in long tails, where the volumes differ most.
    log_deviation = math.sqrt(compute_moments(log_volume[None], np.ones(n, np.bool_))[1][0])
    tail_weight = min(max(log_deviation - 1, 0), 1)
    return groups, group_counts, significance / (1.12 * (1 + 0.3 * tail_weight))


def _get_null_depth(n: int, k: int, dimension: float) -> float:
    """The log ratio that the deepest valley seldom exceeded in simulated unimodal samples."""
    return (0.45 + 0.22 * math.log(n)) / math.sqrt(k) * math.pow(2 / dimension, 0.35)


def _cut_best_direction(directions: list[Floats], min_size: int) -> _Cut:
    """Cut along the direction with the deepest valley, and among those the most groups."""
    n = len(directions[0])
    batch = Batch(np.concatenate(directions)[:, None], n * np.arange(len(directions) + 1))
    order, values = batch.sort()
    min_sizes = np.full(len(batch), max(min_size, n // 50))
    valleys = cut_at_valleys(values, order, batch.bounds, min_sizes, len(batch))
    best = np.lexsort((valleys.group_count, valleys.depth))[-1]
    return _Cut(
        valleys.group.reshape(-1, n)[best],
        int(valleys.group_count[best]),
        int(valleys.depth[best]),
        float(valleys.max_autocorrelation_time[best]),
    )


def _estimate_dimension(squares: Floats, max_dimension: int) -> float:
    """Estimate the intrinsic dimension from how fast neighbors accumulate (Levina and Bickel)."""
    squares = squares.compress(squares[0] > _MIN_SQUARED_DISTANCE, axis=1)  # without duplicates
    if not squares.size:
        return max_dimension
    means = np.log(squares).sum(axis=1, dtype=np.float64) / squares.shape[1]
    growth = float(means[-1] - means[:-1].sum() / (len(means) - 1)) / 2
    return max(1.0, 1 / max(growth, 1 / max_dimension))
