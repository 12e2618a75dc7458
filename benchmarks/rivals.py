"""Other libraries' ways to label a cell and to score a labeling."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numba
import numpy as np
from sklearn.cluster import DBSCAN, HDBSCAN, KMeans
from sklearn.metrics import silhouette_score

import sweepengine as se
from sweepengine.arrays import Array, Floats

Cell = Mapping[str, Any]  # a value of each parameter


class Candidate(NamedTuple):
    fit: Callable[[Cell], Array]
    exact: bool = True


def loop_labels(method: str, points: Floats, cell: Cell) -> Array:
    """One scikit-learn fit. k-means has our restarts, or for one feature scikit-learn's one."""
    if method == "kmeans":
        restarts = 1 if points.shape[1] == 1 else se.KMeansGrid().restarts
        model = KMeans(cell["k"], n_init=restarts, random_state=0)
    else:
        model = DBSCAN(**cell) if method == "dbscan" else HDBSCAN(**cell, copy=False)
    return np.asarray(model.fit_predict(points))


def loop_silhouette(points: Floats, labels: Array) -> float:
    scorable = 2 <= len(np.unique(labels)) < len(labels)
    return float(silhouette_score(points, labels)) if scorable else np.nan


def dbscan_peers(points: Floats, distances: Floats) -> Iterator[Candidate]:
    """The candidates for the fastest DBSCAN of these points."""
    os.environ["PARLAY_NUM_THREADS"] = "1"  # the `dbscan` package's threads
    import dbscan
    from dbscan1d import DBSCAN1D

    n_features = points.shape[1]
    if n_features == 1:
        yield Candidate(lambda cell: DBSCAN1D(**cell).fit_predict(points))
        return
    if n_features <= dbscan.DBSCAN_MAX_DIMS:
        # With 8 features it misses core points that scikit-learn finds. Its time still counts.
        yield Candidate(lambda cell: dbscan.DBSCAN(points, **cell)[0], exact=n_features == 2)
    if n_features > 2:
        yield Candidate(lambda cell: DBSCAN(**cell, metric="precomputed").fit_predict(distances))


def fast_tree(points: Floats, min_samples: int) -> Floats:
    from fast_hdbscan.hdbscan import compute_minimum_spanning_tree

    numba.set_num_threads(1)
    # fast_hdbscan does not count the point itself.
    tree = compute_minimum_spanning_tree(points.astype(np.float32), min_samples - 1)[0]
    return np.asarray(tree)


def fast_cut(tree: Floats, min_cluster_size: int) -> Array:
    from fast_hdbscan.hdbscan import clusters_from_spanning_tree

    return np.asarray(clusters_from_spanning_tree(tree, min_cluster_size=min_cluster_size)[0])


def matrix_silhouette(distances: Floats, labels: Array) -> float:
    """The silhouette from one product of the distance matrix with the groups' indicators."""
    _, group, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if not 2 <= len(sizes) < len(labels):
        return np.nan
    means = distances @ np.eye(len(sizes))[group] / sizes
    own, own_size = (np.arange(len(labels)), group), sizes[group]
    inside = means[own] * own_size / np.maximum(own_size - 1, 1)
    means[own] = np.inf
    nearest = means.min(axis=1)
    return float(np.mean((own_size > 1) * (nearest - inside) / np.maximum(nearest, inside)))
