"""The mean point of each cluster. Queries use it, so it imports no compiled code."""

import numpy as np

from sweepengine.arrays import Array, Floats, Int32s
from sweepengine.methods.labelings import NOISE


def compute_centroids(points: Floats, labels: Array) -> Floats:
    """Return the mean point of each label from 0 to the maximum, or NaN for an unused label.

    `points` is points × features. Those with a negative label are ignored.
    """
    members = np.flatnonzero(labels >= 0)
    members = members[np.argsort(labels[members], kind="stable")]
    used_labels, starts, sizes = np.unique(labels[members], return_index=True, return_counts=True)
    means = np.full((int(labels.max(initial=-1)) + 1, points.shape[1]), np.nan)
    # Summing offsets from a member preserves precision when the mean is large.
    origins = points[members[starts]]
    offsets = points[members] - np.repeat(origins, sizes, axis=0)
    means[used_labels] = origins + np.add.reduceat(offsets, starts) / sizes[:, None]
    return means


def find_nearest_centroids(points: Floats, means: Floats) -> tuple[Int32s, Floats]:
    """Return each point's nearest centroid and its distance. NaN centroids are ignored."""
    labels, min_distances = np.full(len(points), NOISE, np.int32), np.full(len(points), np.inf)
    for label, mean in enumerate(means):
        distances = np.linalg.norm(points - mean, axis=1)
        is_nearer = distances < min_distances
        labels[is_nearer], min_distances[is_nearer] = label, distances[is_nearer]
    return labels, min_distances
