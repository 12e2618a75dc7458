"""Means and squared distances of points that are held as features × points.

On a table of a few hundred rows, numpy's several calls for each take five times as long.
"""

import numpy as np

from sweepengine.arrays import Bools, Floats
from sweepengine.kernels.jit import kernel


@kernel
def compute_moments(columns: Floats, is_included: Bools) -> tuple[Floats, Floats]:
    """Each feature's mean and variance, among those of the first points that are `is_included`."""
    means, variances = np.empty(len(columns)), np.empty(len(columns))
    for f in range(len(columns)):
        count = total = squares = 0.0
        for point in range(len(is_included)):
            count += is_included[point]
            total += columns[f, point] if is_included[point] else 0.0
        means[f] = mean = total / count
        for point in range(len(is_included)):
            squares += (columns[f, point] - mean) ** 2 if is_included[point] else 0.0
        variances[f] = squares / count
    return means, variances


@kernel
def compute_squared_distances(columns: Floats, centre: Floats) -> Floats:
    """Each point's squared distance to the centre."""
    squares = np.zeros(columns.shape[1])
    for f in range(len(columns)):
        coordinate = centre[f]
        for point in range(len(squares)):
            squares[point] += (columns[f, point] - coordinate) ** 2
    return squares
