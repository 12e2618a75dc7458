import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

from sweepengine.kernels.outliers.geometry_nd import evenly_scaled, kth_distances, main_axis


@given(arrays(float, st.tuples(st.integers(5, 40), st.integers(2, 4)), elements=st.integers(-3, 3)))
def test_kth_distances_equal_sorted_distances_with_exact_zeros(steps):
    points = steps / 7 + 1e6
    expected = np.sort(cdist(points, points[1:]), axis=1)[:, [3, 1]].T
    np.testing.assert_allclose(kth_distances(points, points[1:], [4, 2]), expected, rtol=1e-9)


def test_kth_distances_span_several_blocks():
    points = np.random.default_rng(0).normal(size=(700, 3))
    expected = np.sort(cdist(points, points[200:]), axis=1)[:, 49]
    np.testing.assert_allclose(kth_distances(points, points[200:], [50])[0], expected)


def test_a_spike_does_not_shrink_its_feature():
    points = np.random.default_rng(0).normal(size=(1000, 3)) * [1, 1e-9, 0]
    points[0, 0] = 1e9
    np.testing.assert_allclose(evenly_scaled(points)[1:].std(axis=0), [1, 1, 0], atol=0.03)


def test_main_axis_is_the_first_principal_component():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 5)) + rng.normal(size=(200, 1)) * [2, -1, 0, 1, 3] + 10
    component = np.linalg.svd(points - points.mean(axis=0))[2][0]
    assert abs(main_axis(points) @ component) > 0.9999
