"""The eps and min_samples values that a DBSCAN grid derives from each series of a batch."""

from functools import lru_cache

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.methods.batch import Batch
from sweepengine.methods.grids.density import compute_k_distances, find_knee
from sweepengine.methods.grids.point_order import get_tree_order
lazy from sweepengine.kernels.geometry.neighbours import compute_neighbour_distances
lazy from sweepengine.kernels.geometry.tree import build_scaled_leaves
lazy from sweepengine.methods.scoring.references import get_reference_partitions

AXIS_SIZE = 50
_SAMPLED_POINTS = 128
_TIE_MARGIN = 1e-6  # rounding would decide a pair whose distance equals eps exactly
_COSINE_TOLERANCE = 1e-14  # a cosine distance below this is the rounding of two equal directions


def derive_linear_min_samples(batch: Batch) -> Floats:
    """Return evenly spaced values from 2 to a quarter of the point count, rounded down."""
    max_counts = np.maximum(np.diff(batch.bounds) / 4, 2)
    return np.floor(_space_evenly(np.full(len(batch), 2.0), max_counts))


def derive_linear_eps(batch: Batch) -> Floats:
    """For one feature: from 0.01 standard deviations to the greatest second-farthest distance."""
    values, first, last = batch.ascending_values, batch.bounds[:-1], batch.bounds[1:] - 1
    max_distance = np.maximum(values[last - 1] - values[first], values[last] - values[first + 1])
    sizes = np.diff(batch.bounds)
    # From the median and in units of the width, squares neither cancel nor overflow.
    scaled = values - np.repeat(values[first + sizes // 2], sizes)
    scaled /= np.repeat(max_distance, sizes)
    mean = np.add.reduceat(scaled, first) / sizes
    variance = np.add.reduceat(np.square(scaled, out=scaled), first) / sizes - mean**2
    return _add_fine_eps(
        batch, _space_evenly(0.01 * np.sqrt(variance) * max_distance, max_distance)
    )


def _add_fine_eps(batch: Batch, eps: Floats) -> Floats:
    """Add three finer values to each series whose spikes make the step wider than its valleys.

    They replace those before the last, where nearly every point is in one cluster anyway.
    """
    references = get_reference_partitions(batch)
    rows = np.flatnonzero(
        (references.far_count > 0) & (references.valley_width * (AXIS_SIZE - 1) < 1)
    )
    eps[rows, -4:-1] = (references.valley_width * eps[:, -1])[rows, None] * [0.25, 0.5, 1]
    eps[rows] = np.sort(eps[rows], axis=1)
    return eps


def derive_geometric_min_samples(batch: Batch) -> Floats:
    """Return geometric values from 2 to point count / 4, including 2 × the feature count."""
    return np.array(
        [_space_counts_geometrically(len(points), batch.n_features) for points in batch], float
    )


def derive_geometric_eps(batch: Batch, min_samples: Floats, metric: str) -> Floats:
    """Return geometric values, from most points being isolated to nearly all being core."""
    order = get_tree_order(batch, metric)
    series = zip(batch, min_samples.max(axis=1).tolist(), batch.spans(), strict=True)
    eps_ranges = np.array(
        [_estimate_eps_range(points, k, metric, order[span]) for points, k, span in series]
    )
    return np.ascontiguousarray(np.geomspace(eps_ranges[:, 0], eps_ranges[:, 1], AXIS_SIZE, axis=1))


def derive_knee_eps(batch: Batch, k: int, metric: str) -> Floats:
    """Return the distance at the knee of each series' k-distance curve."""
    return np.array(
        [[_find_knee_distance(points, min(k, len(points)), metric)] for points in batch]
    )


@lru_cache(maxsize=1024)
def _space_counts_geometrically(n_points: int, n_features: int) -> tuple[int, ...]:
    max_count = max(2, n_points // 4)
    counts = [2]
    for steps_left in range(AXIS_SIZE - 1, 0, -1):
        next_by_ratio = round(counts[-1] * (max_count / counts[-1]) ** (1 / steps_left))
        counts.append(min(max(next_by_ratio, counts[-1] + 1), max_count))
    standard_count = 2 * n_features
    if standard_count <= n_points and standard_count not in counts:
        inner = range(1, AXIS_SIZE - 1) if standard_count < max_count else [AXIS_SIZE - 1]
        counts[min(inner, key=lambda position: abs(counts[position] - standard_count))] = (
            standard_count
        )
    return tuple(counts)


def _estimate_eps_range(
    points: Floats, min_samples: float, metric: str, order: Int32s | None = None
) -> tuple[float, float]:
    k = min(max(int(min_samples), len(points) // 4, 2), len(points))
    nearest, kth, duplicate_fraction = _sample_distances(points, k, metric, order)
    min_eps, max_eps = float(nearest[len(nearest) // 4]), float(kth[len(kth) * 95 // 100])
    max_eps = max(max_eps, 1.5 * min_eps)
    if metric == "cosine":
        max_eps = min(max_eps, 2.0)
    if duplicate_fraction >= 0.25:  # duplicates form clusters at any eps
        min_eps /= 2
    return min(min_eps, max_eps / 1.5) * (1 - _TIE_MARGIN), max_eps * (1 + _TIE_MARGIN)


def _sample_distances(
    points: Floats, k: int, metric: str, order: Int32s | None
) -> tuple[Floats, Floats, float]:
    """Sample points evenly over the series' k-d tree, whose `order` may be precomputed.

    Returns their distances to the nearest unequal point and to the k-th nearest point, both
    ascending, and the fraction of them that are duplicates.
    """
    ruler, leaves = build_scaled_leaves(points, metric, order)
    indices = _select_sample_indices(len(points))
    nearest, kth, n_equal = compute_neighbour_distances(
        leaves, indices, k, _COSINE_TOLERANCE * (metric == "cosine")
    )
    curves = ruler.distances(np.sort([nearest, kth]))
    return curves[0], curves[1], np.count_nonzero(n_equal > 1) / len(indices)


@lru_cache(maxsize=1024)
def _select_sample_indices(n_points: int) -> Int64s:
    return np.linspace(0, n_points - 1, min(_SAMPLED_POINTS, n_points), dtype=np.int64)


def _find_knee_distance(points: Floats, k: int, metric: str) -> float:
    curve = compute_k_distances(points, k, metric)
    distance = float(curve[find_knee(curve)])
    if distance > (_COSINE_TOLERANCE if metric == "cosine" else 0.0):
        return distance * (1 + _TIE_MARGIN)
    # The knee lies among repeated points, so take an eps that joins only those.
    return _estimate_eps_range(points, k, metric)[0]


def _space_evenly(start: Floats, stop: Floats) -> Floats:
    # np.linspace rounds every row differently once one row has equal ends.
    values = np.arange(AXIS_SIZE) * ((stop - start) / (AXIS_SIZE - 1))[:, None] + start[:, None]
    values[:, -1] = stop
    return values
