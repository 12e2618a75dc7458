import numpy as np

from sweepengine.methods.centroids import compute_centroids


def test_centroids_ignore_negative_labels_and_leave_unused_numbers_empty():
    points = np.array([[0, 1], [9, 9], [4, 4], [2, 5], [np.nan, 0]])
    found = compute_centroids(points, np.array([2, -1, 0, 2, -2]))
    np.testing.assert_array_equal(found, [[4, 4], [np.nan, np.nan], [1, 3]])


def test_all_noise_has_no_centroid():
    assert compute_centroids(np.ones((3, 2)), np.full(3, -1)).shape == (0, 2)


def test_small_changes_on_a_large_level_are_kept():
    changes = np.random.default_rng(0).integers(0, 64, (100_000, 2)) / 64
    found = compute_centroids(1e12 + changes, np.zeros(len(changes), int))
    np.testing.assert_allclose(found[0] - 1e12, changes.mean(axis=0), atol=2e-4)
