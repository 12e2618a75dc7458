"""The principal components of one series, in which its density is estimated."""

import math

import numpy as np
lazy from sklearn.utils.extmath import randomized_svd

from sweepengine.arrays import Bools, Floats
from sweepengine.kernels.geometry.moments import compute_moments

_MAX_COMPONENTS = 6  # a few thousand points do not determine a density in more
_MAX_FEATURES_FOR_EIGH = 200


def project_points(columns: Floats, is_far: Bools) -> tuple[Floats, Floats]:
    """Return components × points, scaled to at most 1, and the singular values.

    The far points of `columns`, which is features × points, do not affect the axes.
    """
    has_outliers = 0 < 2 * np.count_nonzero(is_far) < len(is_far)
    all_points = np.ones(len(is_far), np.bool_)
    center, variances = compute_moments(columns, ~is_far if has_outliers else all_points)
    centered = columns - center[:, None]
    if has_outliers and _is_standardized(compute_moments(columns, all_points)[1]):
        # An outlier has shrunk the features in which it is far out.
        centered /= np.array([[math.sqrt(variance) or 1] for variance in variances.tolist()])
    inliers = centered.compress(~is_far, 1) if has_outliers else centered
    axes, singular_values = compute_principal_axes(inliers)
    coordinates = axes @ centered
    return coordinates / (np.abs(coordinates).max() or 1), singular_values


def compute_principal_axes(centered: Floats) -> tuple[Floats, Floats]:
    """Return the leading axes of features × points as rows, and the singular values."""
    if len(centered) <= _MAX_FEATURES_FOR_EIGH:
        eigenvalues, vectors = np.linalg.eigh(centered @ centered.T)
        return vectors.T[::-1][:_MAX_COMPONENTS], np.sqrt(np.maximum(eigenvalues[::-1], 0))
    vectors, singular_values, _ = randomized_svd(centered, _MAX_COMPONENTS, random_state=0)
    return vectors.T, singular_values


def _is_standardized(variances: Floats) -> bool:
    nonzero = [variance for variance in variances.tolist() if variance > 0]
    return bool(nonzero) and max(nonzero) < 1.2**2 * min(nonzero)
