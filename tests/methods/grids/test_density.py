import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN
from sklearn.metrics import pairwise_distances

from sweepengine.errors import InputError
from sweepengine.methods.grids.density import (
    compute_core_mask,
    compute_k_distances,
    find_knee,
    find_nearest_core_labels,
)

metrics = st.sampled_from(["euclidean", "manhattan", "chebyshev", "cosine"])
radii = st.sampled_from([0.013, 0.47, 3.0, 5.0])


@st.composite
def generate_lattice_points(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    shape = draw(st.integers(4, 400)), draw(st.sampled_from([1, 2, 5]))
    side = draw(st.sampled_from([1, 4, 60]))
    return rng.integers(-side, side + 1, shape).astype(float)


@given(generate_lattice_points(), radii, st.integers(1, 40), metrics)
def test_core_points_are_sklearns(points, eps, min_samples, metric):
    expected = DBSCAN(eps, min_samples=min_samples, metric=metric).fit(points).core_sample_indices_
    actual = np.flatnonzero(compute_core_mask(points, eps, min_samples, metric))
    np.testing.assert_array_equal(actual, expected)


@given(generate_lattice_points(), st.floats(0, 1), metrics)
def test_k_distances_count_the_point_itself(points, share, metric):
    k = 1 + int(share**3 * (len(points) - 1))
    expected = np.sort(np.sort(pairwise_distances(points, metric=metric))[:, k - 1])
    np.testing.assert_allclose(compute_k_distances(points, k, metric), expected, atol=1e-12)


@pytest.mark.parametrize("k", [0, 6])
def test_a_k_outside_the_series_is_refused(k):
    with pytest.raises(InputError, match="from 1 to the series' 5 points"):
        compute_k_distances(np.arange(5.0)[:, None], k, "euclidean")


@given(generate_lattice_points(), radii, st.sampled_from(["euclidean", "manhattan", "chebyshev"]))
def test_a_new_point_takes_the_lowest_label_of_its_nearest_cores_within_eps(points, eps, metric):
    cores, new = points[::2], points[1::2]
    labels = (np.abs(cores).sum(axis=1) % 7).astype(np.int32)
    distances = pairwise_distances(new, cores, metric=metric)
    expected = [labels[row == row.min()].min() if row.min() <= eps else -1 for row in distances]
    np.testing.assert_array_equal(
        find_nearest_core_labels(cores, labels, new, eps, metric), expected
    )


def test_cosine_prediction_goes_by_direction():
    cores, labels = np.array([[1.0, 0], [0, 50]]), np.array([0, 1], np.int32)
    new = np.array([[0.01, 1], [90, 1], [0, 0], [-1, -1]])
    assert find_nearest_core_labels(cores, labels, new, 0.1, "cosine").tolist() == [1, 0, -1, -1]


def test_without_core_points_every_new_point_is_noise():
    actual = find_nearest_core_labels(
        np.empty((0, 2)), np.empty(0, np.int32), np.eye(2), 9, "euclidean"
    )
    assert actual.tolist() == [-1, -1]


def test_the_knee_is_where_the_curve_turns_upward():
    assert find_knee(np.r_[np.linspace(0, 1, 91), np.linspace(2, 10, 9)]) == 90


def test_k_distances_of_points_repeated_many_times():
    points = np.repeat([[0.0, 0], [3, 4]], [1000, 70], axis=0)
    assert compute_k_distances(points, 100, "euclidean").tolist() == [0] * 1000 + [5] * 70
