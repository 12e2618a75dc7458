"""The cells of a k-means grid for one series of several features."""

import math
from itertools import groupby

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.kmeans.search import find_best_partitions
from sweepengine.kernels.kmeans.tiles import TiledPoints
from sweepengine.kernels.runs import encode_runs
from sweepengine.methods.labelings import Cells

_MIN_DIRECTIONS = 24
_POWER_ITERATIONS = 3
_MEDIAN_SAMPLE_SIZE = 100
# Products of two coordinates do not overflow, and squares of tiny differences do not vanish.
_MAX_EXPONENT = 200


def label_grid(points: Floats, order: Int32s, ks: Int64s, restarts: int, seed: int) -> Cells:
    """Label one cell for each k, with clusters numbered by their first point."""
    n_points, n_features = points.shape
    table, requested_ks = TiledPoints.of(_center_points(points)), np.minimum(ks, n_points).tolist()
    labels = {1: np.zeros(n_points, np.int32)}
    for count, group in groupby(
        sorted({*requested_ks} - {1}), lambda k: _count_search_directions(k, n_features)
    ):
        uses_all_features, group_ks = count == n_features, list(group)
        view = (
            table
            if uses_all_features
            else table.along(_compute_principal_directions(table.points, count, seed))
        )
        labels |= zip(
            group_ks,
            find_best_partitions(table, view, np.array(group_ks), restarts, seed),
            strict=True,
        )
    rows = np.array([labels[k] for k in requested_ks], np.int32).reshape(-1, n_points)
    return Cells.from_runs(*encode_runs(rows, order))


def _center_points(points: Floats) -> Floats:
    """Return `points` minus the median of a sample, scaled by a power of two."""
    sample = np.sort(points[:: 1 + len(points) // _MEDIAN_SAMPLE_SIZE], axis=0)
    centred: Floats = points - sample[len(sample) // 2]
    exponent = math.frexp(np.abs(centred).max())[1]
    return np.ldexp(centred, _MAX_EXPONENT - exponent, out=centred)


def _count_search_directions(k: int, n_features: int) -> int:
    """Return how many principal axes to search: about 2k, as k centroids span fewer than k."""
    directions = _MIN_DIRECTIONS
    while directions < 2 * k:
        directions *= 2
    return directions if 1.5 * directions < n_features else n_features


def _compute_principal_directions(points: Floats, count: int, seed: int) -> Floats:
    basis = np.random.default_rng(seed).normal(size=(points.shape[1], count))
    for _ in range(_POWER_ITERATIONS):
        projected = points @ basis
        basis = np.linalg.qr(points.T @ (projected - projected.mean(axis=0)))[0]
    return basis.T
