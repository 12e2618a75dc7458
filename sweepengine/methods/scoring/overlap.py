"""A test for groups that overlap too much to leave a density valley.

The null hypothesis is one group: any marginal distributions, joined by a Gaussian or another
centrally symmetric copula. Its normal scores then have no third moments, whereas groups that differ
in size, spread or correlation make them skewed (a studentized form of Mardia's skewness test).
"""

import math
from itertools import combinations_with_replacement

import numpy as np
lazy from scipy.special import chdtrc, ndtri

from sweepengine.arrays import Floats
from sweepengine.methods.scoring.projection import compute_principal_axes

_MIN_FEATURES = 4  # in fewer, density valleys are reliable, and a curved cluster is common
_COMPONENT_COUNT = 3
# Of the first component's variance: less may be only the ranking error of collinear features.
_MIN_VARIANCE_FRACTION = 0.03
_SIGNIFICANCE_LEVEL = 0.01
_MIN_EIGENVALUE_RATIO = 1.25  # over the Marchenko-Pastur edge, which independent features reach


def has_overlapping_groups(columns: Floats) -> bool:
    """Test `columns`, which is features × points and has its rounding undone."""
    columns = columns[np.ptp(columns, axis=1) > 0]
    feature_count, point_count = columns.shape
    if feature_count < _MIN_FEATURES:
        return False
    normal_scores = np.empty_like(columns)
    quantiles = ndtri((np.arange(point_count) + 0.5) / point_count)
    # Shuffled, so that ties in different features are not ranked in the same order.
    rng = np.random.default_rng(0)
    for scores, column in zip(normal_scores, columns, strict=True):
        shuffled = rng.permutation(point_count)
        scores[shuffled[column[shuffled].argsort()]] = quantiles
    axes, singular_values = compute_principal_axes(normal_scores)
    noise_edge = (math.sqrt(point_count) + math.sqrt(feature_count)) ** 2
    if singular_values[0] ** 2 < _MIN_EIGENVALUE_RATIO * noise_edge:
        return False
    components = axes[:_COMPONENT_COUNT] @ normal_scores
    min_variance = _MIN_VARIANCE_FRACTION * singular_values[0] ** 2 / point_count
    components = components[components.var(axis=1) > min_variance]
    components /= components.std(axis=1, keepdims=True)
    return _compute_skewness_p_value(components) < _SIGNIFICANCE_LEVEL


def _compute_skewness_p_value(components: Floats) -> float:
    """Score test that the third Hermite moments of whitened `components` are all 0."""
    z = components
    hermite = np.array(
        [
            z[i] * z[j] * z[k] - (i == j) * z[k] - (i == k) * z[j] - (j == k) * z[i]
            for i, j, k in combinations_with_replacement(range(len(z)), 3)
        ]
    )
    totals = hermite.sum(axis=1)
    statistic = totals @ np.linalg.lstsq(hermite @ hermite.T, totals)[0]
    return float(chdtrc(len(hermite), statistic))
