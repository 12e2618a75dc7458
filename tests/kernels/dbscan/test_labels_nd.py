from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs

from sweepengine.methods.batch import Batch
from sweepengine.methods.grids.dbscan_nd import label_grid
from sweepengine.methods.grids.point_order import get_point_order
from tests.samples import expanded

parametrize_shift = pytest.mark.parametrize("shift", [0, 3, 7, None])


def compute_labels(points, eps, min_samples, metric, shift):
    order = get_point_order(Batch.of([points]), metric)
    axes = np.array(eps, float), np.array(min_samples)
    cells = label_grid(points, *axes, order, metric, shift, None)
    return [expanded(cells.labelings, j, order) for j in cells.index[0]]


def assert_equal_to_sklearn(points, eps, min_samples, metric, shift):
    actual = compute_labels(points, eps, min_samples, metric, shift)
    for (radius, min_count), labels in zip(product(eps, min_samples), actual, strict=True):
        expected = DBSCAN(radius, min_samples=min_count, metric=metric).fit_predict(points)
        np.testing.assert_array_equal(labels, expected, f"{radius=} {min_count=}")


@parametrize_shift
@settings(max_examples=10)
@given(
    seed=st.integers(0, 2**16),
    n_points=st.integers(3, 260),
    n_features=st.sampled_from([1, 2, 3, 5]),
    side=st.integers(2, 24),
    metric=st.sampled_from(["euclidean", "manhattan", "chebyshev"]),
)
def test_lattice_points_with_ties_at_eps_get_sklearns_labels(
    shift, seed, n_points, n_features, side, metric
):
    points = np.random.default_rng(seed).integers(0, side, (n_points, n_features)).astype(float)
    assert_equal_to_sklearn(points, [0.5, 1, 2, 5], [9, 5, 4, 1], metric, shift)


@parametrize_shift
@pytest.mark.parametrize("n_features", [2, 7, 70])
def test_overlapping_blobs_get_sklearns_labels(shift, n_features):
    points = make_blobs(700, n_features, centers=6, center_box=(-3, 3), random_state=1)[0]
    distances = np.linalg.norm(points[:50, None] - points[50:], axis=2)
    eps = 1.0001 * np.quantile(distances, [0.002, 0.01, 0.04, 0.3])
    assert_equal_to_sklearn(points, eps, [900, 60, 12, 4, 2], "euclidean", shift)


@parametrize_shift
@pytest.mark.parametrize("n_features", [1, 2, 4])
def test_a_zero_vector_is_at_cosine_distance_one_from_every_other_point(shift, n_features):
    rng = np.random.default_rng(2)
    points = rng.normal(size=(300, n_features)) * (rng.random((300, 1)) > 0.3)
    eps = [0.001, 0.05, 0.999, 1, 2]
    assert_equal_to_sklearn(points, eps, [300, 200, 6, 2, 1], "cosine", shift)


def test_a_leaf_can_be_claimed_by_more_clusters_than_it_has_points():
    # Each spoke is a cluster of its own, and reaches the hub at the origin.
    spokes = np.concatenate([np.eye(70), np.repeat(1.9 * np.eye(70), 2, axis=0)])
    points = np.concatenate([np.zeros((1, 70)), np.repeat(spokes, [1] * 70 + [36] * 140, axis=0)])
    (labels,) = compute_labels(points, [1], [72], "euclidean", None)
    expected = np.concatenate([[0], np.arange(70), np.repeat(np.arange(70), 72)])
    np.testing.assert_array_equal(labels, expected)


def test_radii_above_the_batch_limit_are_all_labelled():
    points = np.random.default_rng(3).normal(size=(150, 2))
    assert_equal_to_sklearn(points, np.geomspace(0.02, 1, 130), [4], "euclidean", 0)


@pytest.mark.parametrize("shift", [5, None])
def test_thousands_of_points_in_a_plane_get_sklearns_labels(shift):
    points = make_blobs(5000, 2, centers=8, random_state=2)[0]
    assert_equal_to_sklearn(points, [0.1, 0.4, 0.5, 2], [400, 30, 3], "euclidean", shift)
