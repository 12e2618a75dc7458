"""Core points, nearest-core labels and the k-distance curve of one series under DBSCAN.

Several features use the kernels that made the labels, so both decide alike whether a pair lies
within eps.
"""

import numpy as np

from sweepengine.arrays import Bools, Floats, Int32s
from sweepengine.errors import InputError
from sweepengine.methods.labelings import NOISE
lazy from sweepengine.kernels.dbscan.counts_nd import find_neighbours
lazy from sweepengine.kernels.geometry.cores_1d import fill_cores_1d
lazy from sweepengine.kernels.geometry.distances import DistanceScaler
lazy from sweepengine.kernels.geometry.neighbours import compute_core_distances, find_nearest_labels
lazy from sweepengine.kernels.geometry.tree import build_leaves, build_scaled_leaves


def is_1d(n_features: int, metric: str) -> bool:
    """Whether the distance between two points is the difference of their values."""
    return n_features == 1 and metric != "cosine"


def compute_core_mask(points: Floats, eps: float, min_samples: int, metric: str) -> Bools:
    """Return a mask of the points with `min_samples` points within `eps`, counting themselves."""
    core = np.zeros(len(points), np.bool_)
    if min_samples > len(points):
        return core
    if is_1d(points.shape[1], metric):
        return _compute_k_distances_1d(points[:, 0], min_samples) <= eps
    ruler, leaves = build_scaled_leaves(points, metric)
    neighbours = find_neighbours(leaves, ruler.reduced(np.array([eps], np.float64)), shift=None)
    core[leaves.order] = neighbours.counts[:, 0].ravel()[: len(points)] >= min_samples
    return core


def find_nearest_core_labels(
    core_points: Floats, core_labels: Int32s, new_points: Floats, eps: float, metric: str
) -> Int32s:
    """The label of each new point's nearest core point, or noise if that is beyond `eps`.

    Of equally near core points, the one with the lowest label counts.
    """
    if not len(core_points) or not len(new_points):
        return np.full(len(new_points), NOISE, np.int32)
    core_labels = core_labels.astype(np.int32)
    if is_1d(core_points.shape[1], metric):
        distances, labels = _find_nearest_1d(core_points[:, 0], core_labels, new_points[:, 0])
        return np.where(distances <= eps, labels, NOISE)
    ruler = DistanceScaler.fitting(metric, core_points, new_points)
    new_leaves, core_leaves = (
        build_leaves(ruler.coordinates(p), ruler.metric) for p in (new_points, core_points)
    )
    reduced, labels = find_nearest_labels(new_leaves, core_leaves, core_labels)
    return np.where(reduced <= ruler.reduced(np.array([eps], np.float64)), labels, NOISE)


def compute_k_distances(points: Floats, k: int, metric: str) -> Floats:
    """The distances from the points to their k-th nearest points, ascending.

    `k` counts the point itself, so a point is core once eps reaches its distance at min_samples k.
    """
    if not 1 <= k <= len(points):
        raise InputError(f"k is {k}; give a number from 1 to the series' {len(points)} points.")
    if is_1d(points.shape[1], metric):
        return np.sort(_compute_k_distances_1d(points[:, 0], k))
    ruler, leaves = build_scaled_leaves(points, metric)
    return ruler.distances(np.sort(compute_core_distances(leaves, np.array([k]))[0]))


def find_knee(curve: Floats) -> int:
    """Return the index at which the ascending `curve` is farthest below its chord."""
    return int(np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve))


def _compute_k_distances_1d(values: Floats, k: int) -> Floats:
    order, cores = np.argsort(values).astype(np.int32), np.empty((1, len(values)))
    fill_cores_1d(values[order], order, np.array([k], np.int64), cores)
    return cores.ravel()


def _find_nearest_1d(values: Floats, labels: Int32s, new_values: Floats) -> tuple[Floats, Int32s]:
    order = np.argsort(values)
    after = np.searchsorted(values[order], new_values)
    sides = order[np.clip([after - 1, after], 0, len(order) - 1)]
    (left, right), (left_label, right_label) = np.abs(values[sides] - new_values), labels[sides]
    take_left = (left < right) | ((left == right) & (left_label < right_label))
    return np.minimum(left, right), np.where(take_left, left_label, right_label)
