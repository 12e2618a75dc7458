"""One cell's clustering of one series, with method-specific prediction and refitting."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.spatial import KDTree

from sweepengine.arrays import Bools, Floats, Int32s
from sweepengine.methods.centroids import compute_centroids, find_nearest_centroids
from sweepengine.methods.grids import density
from sweepengine.methods.labelings import NOISE

_MAX_REFIT_ITERATIONS = 300
_FAR_MARGIN = 3.0  # past a cluster's farthest member, in standard deviations of all the points


@dataclass(frozen=True)
class Clustering:
    points: Floats  # as prepared
    labels: Int32s
    parameters: list[float]  # in the order of the grid's axes
    settings: dict[str, Any]  # of the grid

    def predict(self, new_points: Floats) -> Int32s:
        """The cluster of each new prepared point."""
        raise NotImplementedError

    def refit_labels(self, is_kept: Bools) -> Int32s:
        """Return the labels of the points in `is_kept`, refitted without the other points."""
        return self.labels[is_kept]

    def is_far(self, new_points: Floats) -> Bools:
        """Return a mask of the new points that exceed the maximum distance of every cluster."""
        is_far = np.ones(len(new_points), np.bool_)
        with np.errstate(over="ignore"):
            for mean, max_distance in zip(self._means, self._max_distances, strict=True):
                is_far[is_far] = ~(
                    np.linalg.norm(new_points[is_far] - mean, axis=1) <= max_distance
                )
        return is_far

    @cached_property
    def _means(self) -> Floats:
        return compute_centroids(self.points, self.labels)

    @cached_property
    def _max_distances(self) -> Floats:
        points, labels = self.points[self.labels >= 0], self.labels[self.labels >= 0]
        radii = np.zeros(len(self._means))
        np.maximum.at(radii, labels, np.linalg.norm(points - self._means[labels], axis=1))
        return np.asarray(radii + _FAR_MARGIN * np.sqrt(self.points.var(axis=0).sum()))


class DBSCANClustering(Clustering):
    def core(self) -> Bools:
        eps, min_samples = self.parameters
        return density.compute_core_mask(
            self.points, eps, int(min_samples), self.settings["metric"]
        )

    def predict(self, new_points: Floats) -> Int32s:
        return density.find_nearest_core_labels(
            *self._cores, new_points, self.parameters[0], self.settings["metric"]
        )

    @cached_property
    def _cores(self) -> tuple[Floats, Int32s]:
        core = self.core()
        return self.points[core], self.labels[core]


class HDBSCANClustering(Clustering):
    """A new point takes its nearest point's label, within the cluster's greatest core distance."""

    def predict(self, new_points: Floats) -> Int32s:
        tree, max_distances = self._tree
        distances, nearest = tree.query(new_points)
        labels = self.labels.take(
            nearest, mode="clip"
        )  # no point is found if the distance overflows
        return np.where(distances <= max_distances[labels], labels, NOISE)

    @cached_property
    def _tree(self) -> tuple[Any, Floats]:
        tree, min_samples = (
            KDTree(self.points),
            int(np.clip(self.parameters[1], 2, len(self.points))),
        )
        max_core_distances = np.zeros(self.labels.max() + 2)  # the last is that of noise
        np.maximum.at(
            max_core_distances, self.labels, tree.query(self.points, [min_samples])[0][:, 0]
        )
        return tree, max_core_distances


class KMeansClustering(Clustering):
    def predict(self, new_points: Floats) -> Int32s:
        labels, is_near = np.full(len(new_points), NOISE, np.int32), ~self.is_far(new_points)
        labels[is_near] = find_nearest_centroids(new_points[is_near], self._means)[0]
        return labels

    def refit_labels(self, is_kept: Bools) -> Int32s:
        # Lloyd iterations start from the remaining clusters, so outlier clusters stay removed.
        points, labels = self.points[is_kept], self.labels[is_kept]
        for _ in range(_MAX_REFIT_ITERATIONS):
            previous_labels, labels = (
                labels,
                find_nearest_centroids(points, compute_centroids(points, labels))[0],
            )
            if np.array_equal(previous_labels, labels):
                break
        return labels


# By kind of grid.
CLUSTERINGS = {"dbscan": DBSCANClustering, "kmeans": KMeansClustering, "hdbscan": HDBSCANClustering}
