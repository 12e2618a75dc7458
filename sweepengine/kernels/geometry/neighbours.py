"""Nearest neighbours among the leaves of a tree. All distances here are reduced ones."""

from collections.abc import Iterator

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.geometry.cores_1d import fill_cores_1d
from sweepengine.kernels.geometry.distances import COSINE, EUCLIDEAN, measure_leaf
from sweepengine.kernels.geometry.tree import LEAF_SIZE, Leaves, bound_leaves, build_leaves
from sweepengine.kernels.jit import jit_inlined, kernel, signed, unsigned

_DISTANCES_PER_BATCH = 2**19
_INFINITY = int(np.float64(np.inf).view(np.int64))
_MIN_LANDMARKS = 64
_POINTS_PER_LANDMARK = 16
_LANDMARKS_FOR_DENSITY = 8


def compute_neighbour_distances(
    leaves: Leaves, point_indices: Int64s, k: int, duplicate_tolerance: float
) -> tuple[Floats, Floats, Int64s]:
    """Compute neighbour statistics of `point_indices` (leaf order) against all points.

    Return each point's minimum distance > `duplicate_tolerance`, its k-th smallest distance, and
    the count of distances <= `duplicate_tolerance`. The point itself is included.
    """
    min_distinct, kth, n_duplicates = (
        np.empty(len(point_indices)),
        np.empty(len(point_indices)),
        np.empty(len(point_indices), int),
    )
    stop = 0
    for rows, distances in _iter_distance_batches(
        leaves, point_indices, leaves, np.arange(len(leaves.columns))
    ):
        batch, stop = slice(stop, stop + len(rows)), stop + len(rows)
        _find_nearest_distinct(
            distances, rows, duplicate_tolerance, min_distinct[batch], n_duplicates[batch]
        )
        distances.partition(k - 1)
        kth[batch] = distances[:, k - 1]
    return min_distinct, kth, n_duplicates


def compute_core_distances(leaves: Leaves, min_samples: Int64s) -> Floats:
    """Return the core distances, as ascending `min_samples` × points in input order.

    Each point counts as its own nearest neighbour.
    """
    cores, max_rank = np.empty((len(min_samples), len(leaves.order))), int(min_samples[-1])
    if leaves.points.shape[1] == 1 and leaves.metric == EUCLIDEAN:
        fill_cores_1d(leaves.points.ravel(), leaves.order, min_samples.astype(np.int64), cores)
        return np.square(cores, out=cores)
    for rows, columns, distances in _iter_candidates(leaves, leaves, max_rank):
        if leaves.metric == COSINE:
            distances[rows[:, None] == columns] = 0.0
        distances.partition(max_rank - 1)
        if len(min_samples) > 1:
            distances[:, :max_rank].sort()
        cores[:, leaves.order[rows]] = distances[:, min_samples - 1].T
    return cores


def find_nearest_labels(queries: Leaves, targets: Leaves, labels: Int32s) -> tuple[Floats, Int32s]:
    """Return each query's distance to its nearest target, and the lowest label among ties."""
    min_distances, min_labels = np.empty(len(queries.order)), np.empty(len(queries.order), np.int32)
    for rows, columns, distances in _iter_candidates(queries, targets, 1):
        nearest = distances.min(axis=1, keepdims=True)
        tied = np.where(distances == nearest, labels[targets.order[columns]], labels.dtype.type(-1))
        min_distances[queries.order[rows]] = nearest[:, 0]
        min_labels[queries.order[rows]] = tied.view(np.uint32).min(axis=1)
    return min_distances, min_labels


def compute_landmark_order(leaves: Leaves) -> Int32s:
    """The points grouped by their nearest landmark, and within a group from dense to sparse.

    Points that follow each other are then similar in position and density, so they mostly share
    their label in any clustering by density. Landmarks are points spread evenly over the leaves.
    """
    stride = min(1 + len(leaves.order) // _MIN_LANDMARKS, _POINTS_PER_LANDMARK)
    landmarks = build_leaves(leaves.points[::stride], leaves.metric)
    k = min(_LANDMARKS_FOR_DENSITY, len(landmarks.order))
    nearest, point_indices = _find_landmarks(leaves, landmarks, k)
    group = landmarks.order[point_indices.ravel()[: len(leaves.order)]]
    sparsity = nearest.sum(axis=1).ravel()[: len(leaves.order)]
    return leaves.order[np.lexsort((sparsity * (1 - 2 * (group % 2)), group))]


def _iter_candidates(
    queries: Leaves, targets: Leaves, k: int
) -> Iterator[tuple[Int64s, Int64s, Floats]]:
    """Yield query indices, target indices that include their k nearest, and the distances."""
    lower_bounds, upper_bounds = np.empty((2, len(targets.columns)))
    bound_rank = min(
        (k - 1) // LEAF_SIZE + 1, len(upper_bounds) - 1
    )  # one extra: the last leaf is partial
    for leaf in range(len(queries.columns)):
        bound_leaves(queries, leaf, targets, lower_bounds, upper_bounds)
        search_radius = np.partition(upper_bounds, bound_rank)[bound_rank]
        near_leaves = np.flatnonzero(lower_bounds <= search_radius)
        if search_radius == 0:  # copies of one point, of which there may be millions
            near_leaves = np.flatnonzero(upper_bounds == 0)[: bound_rank + 1]
        point_indices = np.arange(leaf * LEAF_SIZE, min((leaf + 1) * LEAF_SIZE, len(queries.order)))
        columns = (near_leaves[:, None] * LEAF_SIZE + np.arange(LEAF_SIZE)).ravel()
        for rows, distances in _iter_distance_batches(queries, point_indices, targets, near_leaves):
            yield rows, columns[: distances.shape[1]], distances


def _iter_distance_batches(
    queries: Leaves, point_indices: Int64s, targets: Leaves, near_leaves: Int64s
) -> Iterator[tuple[Int64s, Floats]]:
    width = len(near_leaves) * LEAF_SIZE - max(
        (int(near_leaves[-1]) + 1) * LEAF_SIZE - len(targets.order), 0
    )
    height = 1 + _DISTANCES_PER_BATCH // width
    for start in range(0, len(point_indices), height):
        rows = point_indices[start : start + height]
        points = queries.points.take(rows, axis=0)
        yield rows, _measure_leaves(points, targets.columns, near_leaves, width, targets.metric)


@kernel
def _measure_leaves(
    points: Floats, columns: Floats, near_leaves: Int64s, width: int, metric: int
) -> Floats:
    """Return distances from `points` to the first `width` points of `near_leaves`."""
    tile, out = np.empty((LEAF_SIZE, LEAF_SIZE)), np.empty((len(points), width))
    for start in range(0, len(points), LEAF_SIZE):
        stop = min(start + LEAF_SIZE, len(points))
        for slot in range(len(near_leaves)):
            measure_leaf(points, start, stop, columns, near_leaves[slot], metric, tile)
            for i in range(stop - start):
                for j in range(min(LEAF_SIZE, width - slot * LEAF_SIZE)):
                    out[unsigned(start + i), unsigned(slot * LEAF_SIZE + j)] = tile[i, j]
    return out


@kernel
def _find_nearest_distinct(
    distances: Floats,
    point_indices: Int64s,
    duplicate_tolerance: float,
    min_distinct: Floats,
    n_duplicates: Int64s,
) -> None:
    limit = signed(np.float64(duplicate_tolerance).view(np.int64))  # an integer minimum vectorises
    for row in range(len(point_indices)):
        distances[row, point_indices[row]] = 0.0
        min_bits, count = _INFINITY, 0
        for column in range(distances.shape[1]):
            bits = signed(np.float64(distances[row, column]).view(np.int64))
            min_bits = min(min_bits, bits if bits > limit else _INFINITY)
            count += bits <= limit
        min_distinct[row], n_duplicates[row] = np.int64(min_bits).view(np.float64), count


@kernel
def _find_landmarks(leaves: Leaves, landmarks: Leaves, k: int) -> tuple[Floats, Int64s]:
    """Return each point's k smallest landmark distances, ascending, and its nearest landmark."""
    nearest = np.full((len(leaves.columns), k, LEAF_SIZE), np.inf)
    point_indices, tile = (
        np.zeros((len(nearest), LEAF_SIZE), np.int64),
        np.empty((LEAF_SIZE, LEAF_SIZE)),
    )
    lower_bounds, upper_bounds = np.empty(len(landmarks.columns)), np.empty(len(landmarks.columns))
    for leaf in range(len(nearest)):
        bound_leaves(leaves, leaf, landmarks, lower_bounds, upper_bounds)
        search_radius = np.inf
        while True:
            closest = 0
            for other in range(len(lower_bounds)):
                closest = other if lower_bounds[other] < lower_bounds[closest] else closest
            if lower_bounds[closest] >= search_radius:
                break
            lower_bounds[closest], start = np.inf, closest * LEAF_SIZE
            stop = min(start + LEAF_SIZE, len(landmarks.order))
            measure_leaf(landmarks.points, start, stop, leaves.columns, leaf, leaves.metric, tile)
            for point_index in range(start, stop):
                _insert_distances(
                    tile[point_index - start], point_index, nearest[leaf], point_indices[leaf]
                )
            search_radius = 0.0
            for j in range(LEAF_SIZE):
                search_radius = max(search_radius, nearest[leaf, -1, j])
    return nearest, point_indices


@jit_inlined
def _insert_distances(
    distances: Floats, point_index: int, nearest: Floats, point_indices: Int64s
) -> None:
    """Sort one landmark's distances into the columns of `nearest`."""
    n_nearer = 0
    for j in range(len(distances)):
        n_nearer += distances[j] < nearest[-1, j]
        point_indices[j] = point_index if distances[j] < nearest[0, j] else point_indices[j]
    for rank in range(len(nearest) if n_nearer else 0):
        for j in range(len(distances)):
            current, new = nearest[rank, j], distances[j]
            nearest[rank, j], distances[j] = min(current, new), max(current, new)
