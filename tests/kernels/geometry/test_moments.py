import numpy as np

from sweepengine.kernels.geometry.moments import compute_moments, compute_squared_distances


def test_moments_and_squares_equal_numpys():
    rng = np.random.default_rng(0)
    columns, is_included = rng.integers(0, 5, (3, 40)).astype(float), rng.random(30) < 0.6
    included_columns = columns[:, :30][:, is_included]
    means, variances = compute_moments(columns, is_included)
    np.testing.assert_allclose(
        [means, variances], [included_columns.mean(axis=1), included_columns.var(axis=1)]
    )
    expected = ((columns - means[:, None]) ** 2).sum(axis=0)
    np.testing.assert_allclose(compute_squared_distances(columns, means), expected)
