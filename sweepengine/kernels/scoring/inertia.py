"""The sum of squared distances from each point to the mean of its group."""

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.jit import jit_helper, jit_vectorized, kernel


@kernel
def compute_inertias(
    points: Floats,
    order: Int32s,
    bounds: Int64s,
    first: Int64s,
    offset: Int64s,
    length: Int32s,
    label: Int32s,
) -> Floats:
    """The inertia of each labeling, with noise as one group."""
    inertia = np.zeros(len(offset) - 1)
    for series in range(len(bounds) - 1):
        start, n = bounds[series], bounds[series + 1] - bounds[series]
        column, mean, size = np.empty(n), np.zeros(n + 1), np.zeros(n + 1)
        for feature in range(points.shape[1]):
            for position in range(n):
                column[position] = points[start + order[start + position], feature]
            for labeling in range(first[series], first[series + 1]):
                runs = slice(offset[labeling], offset[labeling + 1])
                inertia[labeling] += _sum_within_squares(
                    column, length[runs], label[runs], mean, size
                )
    return inertia


@jit_helper
def _sum_within_squares(
    column: Floats, length: Int32s, label: Int32s, mean: Floats, size: Floats
) -> float:
    """Add each run to its group, by Chan's update. `mean` and `size` are zeroed scratch."""
    total, start = 0.0, 0
    for run in range(len(length)):
        values, group, count = column[start : start + length[run]], label[run] + 1, length[run]
        run_mean, squares = _compute_moments(values)
        shift, run_fraction = run_mean - mean[group], count / (size[group] + count)
        total += squares + size[group] * run_fraction * shift * shift
        mean[group] += run_fraction * shift
        size[group] += count
        start += count
    for cluster in label:
        mean[cluster + 1] = size[cluster + 1] = 0.0
    return total


@jit_vectorized
def _compute_moments(values: Floats) -> tuple[float, float]:
    total = squares = 0.0
    for position in range(len(values)):
        total += values[position]
    mean = total / len(values)
    for position in range(len(values)):
        squares += (values[position] - mean) ** 2
    return mean, squares
