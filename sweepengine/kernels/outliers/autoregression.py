"""Predict each reading from its neighbours, by a heterogeneous autoregression (Corsi, 2009).

The regressors on each side are the first neighbour, the second, the mean of the next two, and the
mean of the eight after those. One model serves both directions of time. Another interpolates, from
the sums of the two sides' regressors.
"""

import numpy as np

from sweepengine.arrays import Bools, Floats, Int64s
from sweepengine.kernels.jit import jit_helper, jit_vectorized, kernel, unsigned

ORDER = 4
MAX_LAG = 12
_BEFORE, _AFTER, _BOTH = range(3)
_STEP_RATIO = 4.0  # of the differences from the two neighbours, at the edge of a step
_CHUNK = 256  # rows whose regressors are held at once


@jit_helper
def _fill_regressors(values: Floats, first: int, count: int, padded: Floats, table: Floats) -> None:
    """Fill sides × (ORDER regressors and the target) × rows, for `count` rows from `first`."""
    for index in range(count + 2 * MAX_LAG):
        padded[index] = values[unsigned(min(max(first + index - MAX_LAG, 0), len(values) - 1))]
    for side in range(2):
        for term in range(ORDER):
            for index in range(count):
                table[side, term, index] = 0.0
        for lag in range(1, MAX_LAG + 1):
            term, weight = (lag - 1, 1.0) if lag < 3 else (2, 0.5) if lag < 5 else (3, 0.125)
            neighbors, sums = padded[MAX_LAG + (2 * side - 1) * lag :], table[side, term]
            for index in range(count):
                sums[index] += weight * neighbors[index]
        for index in range(count):
            table[side, ORDER, index] = padded[MAX_LAG + index]
    for term in range(ORDER + 1):
        for index in range(count):
            table[_BOTH, term, index] = (table[0, term, index] + table[1, term, index]) / 2


@jit_vectorized
def _sum_products(left: Floats, right: Floats, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += left[index] * right[index]
    return total


@kernel
def compute_gram_matrices(cleaned: Floats, bounds: Int64s) -> Floats:
    """Return series × (one-sided, two-sided) × the products of the regressors and the target.

    Only the upper triangles are filled. Rows without MAX_LAG neighbours on each side are left out.
    """
    grams = np.zeros((len(bounds) - 1, 2, ORDER + 1, ORDER + 1))
    padded, table = np.empty(_CHUNK + 2 * MAX_LAG), np.empty((3, ORDER + 1, _CHUNK))
    for series in range(len(grams)):
        values = cleaned[bounds[series] : bounds[series + 1]]
        for first in range(MAX_LAG, len(values) - MAX_LAG, _CHUNK):
            count = min(_CHUNK, len(values) - MAX_LAG - first)
            _fill_regressors(values, first, count, padded, table)
            for side in range(3):
                for left in range(ORDER + 1):
                    for right in range(left, ORDER + 1):
                        product = _sum_products(table[side, left], table[side, right], count)
                        grams[series, side // _BOTH, left, right] += product
    return grams


@kernel
def predict_readings(cleaned: Floats, bounds: Int64s, coefficients: Floats) -> Floats:
    """Return 3 × rows: the predictions from the rows before, from those after, and from both."""
    predictions = np.zeros((3, len(cleaned)))
    padded, table = np.empty(_CHUNK + 2 * MAX_LAG), np.empty((3, ORDER + 1, _CHUNK))
    for series in range(len(coefficients)):
        values = cleaned[bounds[series] : bounds[series + 1]]
        for first in range(0, len(values), _CHUNK):
            count = min(_CHUNK, len(values) - first)
            _fill_regressors(values, first, count, padded, table)
            for side in range(3):
                sums = predictions[side, bounds[series] + first :]
                for term in range(ORDER):
                    coefficient = coefficients[series, side // _BOTH, term]
                    for index in range(count):
                        sums[index] += coefficient * table[side, term, index]
    return predictions


@kernel
def choose_residuals(
    values: Floats, cleaned: Floats, medians: Floats, predictions: Floats, has_side: Bools
) -> Floats:
    """Return the least of each reading's residuals, so that the edge of a step is no outlier.

    `has_side` is 2 × rows: whether a row has a neighbour before it, and after it. Where the model
    misses a neighbour's cleaned value as well, or the reading is the edge of a step, the running
    median is a prediction too.
    """
    residuals = np.empty(len(values))
    for row in range(len(values)):
        has_before, has_after = has_side[_BEFORE, row], has_side[_AFTER, row]
        own_side = _BOTH if has_before == has_after else _BEFORE if has_before else _AFTER
        residual = values[row] - predictions[own_side, row]
        is_misfit = False
        for side in range(2):
            if has_side[side, row]:
                one_sided, neighbor = values[row] - predictions[side, row], row + 2 * side - 1
                residual = one_sided if abs(one_sided) < abs(residual) else residual
                neighbor_residual = cleaned[neighbor] - predictions[own_side, neighbor]
                is_misfit |= 2 * neighbor_residual * residual > residual * residual
        if has_before and has_after and cleaned[row] == values[row]:
            before, after = abs(values[row] - cleaned[row - 1]), abs(values[row] - cleaned[row + 1])
            is_misfit |= _STEP_RATIO * min(before, after) < max(before, after)
        from_median = values[row] - medians[row]
        residuals[row] = from_median if is_misfit and abs(from_median) < abs(residual) else residual
    return residuals
