import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sweepengine.kernels.geometry.nearest import find_nearest_keys
from sweepengine.kernels.outliers.table_rows import fill_radii, standardise


@pytest.mark.parametrize("size", [8, 40])
@pytest.mark.parametrize("draw", ["normal", "poisson"])
def test_radii_are_those_of_the_nearest_reference_rows(draw, size):
    points = getattr(np.random.default_rng(0), draw)(1, size=(60, 3)).astype(float)
    ascending = np.sort(cdist(points, points[:size]))
    # A reference row does not count itself, and nor do its copies count it.
    nearest = np.where(ascending[:, :1] == 0, ascending[:, 1:7], ascending[:, :6])
    expected = [nearest[:, :2].mean(axis=1), nearest.mean(axis=1), nearest[:, -1]]
    radii = np.empty((3, 60))
    for start, stop in ((0, 25), (25, 60)):
        keys = find_nearest_keys(points.T.copy(), start, stop, np.arange(size), 7, 0)
        fill_radii(keys, 2, 0.1, radii, start)
    np.testing.assert_allclose(radii, np.hypot(expected, 0.1), rtol=1e-6)


def test_rows_are_standardised_and_measured_by_the_values_that_they_have():
    table = np.random.default_rng(0).integers(-9, 10, (3, 50)).astype(float)
    table[0, :5] = table[:, 7] = np.nan
    median, scale = np.array([0.0, 1, -2]), np.array([1.0, 2, 4])
    fences = np.array([[-3.0, -4, -8], [5, 2, 1]])
    offsets, reach = table - median[:, None], (fences - median)[:, :, None]
    ratios, complete = standardise(table, median, scale, fences, 6.0)
    np.testing.assert_allclose(ratios, np.fmax.reduce((offsets / reach).max(axis=0)))
    np.testing.assert_array_equal(complete, ~np.isnan(offsets).any(axis=0))
    expected = (offsets / scale[:, None]).clip(-6, 6)
    np.testing.assert_allclose(table[:, complete], expected[:, complete])
