"""Local Outlier Factors, from scikit-learn."""

import numpy as np
lazy from sklearn.neighbors import LocalOutlierFactor

from sweepengine.arrays import Floats
from sweepengine.methods.quiet import suppress_thread_warnings


def local_outlier_factors(points: Floats, n_neighbors: int) -> Floats:
    # scikit-learn adds 1e-10 to each mean distance, which would swamp values in tiny units. Scaling
    # by a power of two brings the distances near 1 without rounding them.
    points = np.ldexp(points, -np.frexp(np.ptp(points, axis=0).max())[1])
    with suppress_thread_warnings():
        model = LocalOutlierFactor(min(n_neighbors, len(points) - 1)).fit(points)
    return np.asarray(-model.negative_outlier_factor_)
