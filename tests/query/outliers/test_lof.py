import numpy as np
import pytest
from sklearn.neighbors import LocalOutlierFactor

from sweepengine.query.outliers.lof import local_outlier_factors


@pytest.mark.parametrize("shape", [(300, 1), (300, 2), (4, 1)])
@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_the_factors_equal_scikit_learns_in_any_unit(shape, unit):
    points = np.random.default_rng(0).normal(size=shape)
    expected = -LocalOutlierFactor(min(20, len(points) - 1)).fit(points).negative_outlier_factor_
    np.testing.assert_allclose(local_outlier_factors(points * unit, 20), expected, rtol=1e-6)
