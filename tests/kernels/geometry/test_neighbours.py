import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

from sweepengine.kernels.geometry.basins import compute_basin_order
from sweepengine.kernels.geometry.nearest import find_nearest_keys
from sweepengine.kernels.geometry.neighbours import (
    compute_core_distances,
    compute_landmark_order,
    compute_neighbour_distances,
)
from sweepengine.kernels.geometry.tree import build_scaled_leaves


@given(arrays(float, st.tuples(st.integers(5, 150), st.just(1)), elements=st.integers(-20, 20)))
def test_core_distances_of_one_feature_equal_sorted_distances(steps):
    points, ranks = steps / 7, np.array([1, 2, 4, len(steps)])
    ruler, leaves = build_scaled_leaves(points, "euclidean")
    expected = np.sort(abs(points - points.T), axis=1)[:, ranks - 1].T
    np.testing.assert_array_equal(ruler.distances(compute_core_distances(leaves, ranks)), expected)


@given(st.integers(0, 2**16), st.integers(3, 150), st.integers(1, 5), st.integers(1, 45))
def test_keys_encode_the_smallest_distances_to_reference_points(seed, n, width, count):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, 9, (n, width)).astype(float)  # with ties and copies
    reference, start = rng.permutation(n)[: rng.integers(2, n + 1)], rng.integers(n)
    count = min(count, len(reference) - 1)
    squares = cdist(points, points, "sqeuclidean").astype(np.float32)
    for bits in (0, 255):
        keys = squares.view(np.int32) & ~bits | np.arange(n) & bits
        np.fill_diagonal(keys, -1)
        actual = find_nearest_keys(points.T.copy(), start, n, reference, count, bits)
        np.testing.assert_array_equal(actual.T, np.sort(keys[start:, reference])[:, :count])


def test_sampled_neighbour_distances_match_brute_force():
    points = np.random.default_rng(0).integers(0, 60, (5000, 2)).astype(float)
    (ruler, leaves), point_indices = (
        build_scaled_leaves(points, "manhattan"),
        np.arange(0, 5000, 20),
    )
    min_distinct, kth, n_duplicates = compute_neighbour_distances(leaves, point_indices, 70, 0.0)
    rows = np.sort(cdist(points[leaves.order[point_indices]], points, "cityblock"))
    np.testing.assert_array_equal(n_duplicates, (rows == 0).sum(axis=1))
    np.testing.assert_array_equal(
        ruler.distances(min_distinct), rows[np.arange(len(rows)), n_duplicates]
    )
    np.testing.assert_array_equal(ruler.distances(kth), rows[:, 69])


def test_basin_order_keeps_separated_groups_contiguous():
    rng = np.random.default_rng(0)
    group = rng.integers(4, size=300)
    points = rng.normal(size=(300, 12)) + 50 * group[:, None]
    order = compute_basin_order(points, group.argsort().astype(np.int32))
    assert (np.diff(group[order]) >= 0).all()
    from_centre = np.linalg.norm(points - 50 * group[:, None], axis=1)[order]
    assert np.corrcoef(from_centre[1:], from_centre[:-1])[0, 1] > 0.6


@pytest.mark.parametrize("unit", [1e-300, 1, 8e307])
@pytest.mark.parametrize("n_points", [3, 8, 9, 500])
def test_basin_order_is_a_permutation_with_duplicates(unit, n_points):
    points = np.random.default_rng(0).integers(-2, 3, (n_points, 2)) * float(unit)
    assert sorted(compute_basin_order(points, np.arange(n_points, dtype=np.int32))) == list(
        range(n_points)
    )


def test_landmark_order_sorts_by_nearest_landmark_then_density():
    points = np.random.default_rng(0).normal(size=(3000, 3))
    _, leaves = build_scaled_leaves(points, "euclidean")
    squares = cdist(points, points[leaves.order[::16]], "sqeuclidean")
    group, sparsity = squares.argmin(axis=1), np.sort(squares)[:, :8].sum(axis=1)
    expected = np.lexsort((np.where(group % 2, -sparsity, sparsity), group))
    np.testing.assert_array_equal(compute_landmark_order(leaves), expected)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
@pytest.mark.parametrize("n_points", [3, 65, 2500])
def test_landmark_order_is_a_permutation_with_duplicates_and_zeros(metric, n_points):
    points = np.random.default_rng(0).integers(0, 3, (n_points, 2)).astype(float)
    assert sorted(compute_landmark_order(build_scaled_leaves(points, metric)[1])) == list(
        range(n_points)
    )
