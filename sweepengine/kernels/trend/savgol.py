"""Savitzky–Golay smoothing on any ascending times, in one pass.

The power sums of the window slide with it. They are rebuilt about a new origin whenever the
window has moved or shrunk enough to cost precision.
"""

import numpy as np

from sweepengine.arrays import Floats
from sweepengine.kernels.jit import jit_inlined, kernel

_TERM_COUNT = 4  # a cubic
_PIVOT_TOLERANCE = 1e-10


@kernel
def slide_cubic(time: Floats, values: Floats, window: int) -> Floats:
    """Fit a cubic in time to the `window` points around each point; at the ends, the nearest."""
    n = len(time)
    powers, products = np.empty(2 * _TERM_COUNT - 1), np.empty(_TERM_COUNT)
    factor, coefficients = np.empty((_TERM_COUNT, _TERM_COUNT + 1)), np.empty(_TERM_COUNT)
    trend = np.empty(n)
    origin = scale = 0.0
    for start in range(n - window + 1):
        last = start + window - 1
        span, middle = time[last] - time[start], (time[last] + time[start]) / 2
        if start == 0 or abs(middle - origin) > span / 2 or 0 < span < 0.5 / scale:
            origin, scale = middle, 1 / span if span > 0 else 1.0
            for k in range(2 * _TERM_COUNT - 1):
                powers[k] = products[k % _TERM_COUNT] = 0.0
            for i in range(start, last + 1):
                _update_power_sums(powers, products, (time[i] - origin) * scale, values[i], 1.0)
        else:
            _update_power_sums(
                powers, products, (time[start - 1] - origin) * scale, values[start - 1], -1.0
            )
            _update_power_sums(powers, products, (time[last] - origin) * scale, values[last], 1.0)
        _solve_normal_equations(powers, products, factor, coefficients)
        centre = start + window // 2
        for i in range(centre if start else 0, centre + 1 if last < n - 1 else n):
            x, total = (time[i] - origin) * scale, 0.0
            for k in range(_TERM_COUNT):
                total = total * x + coefficients[_TERM_COUNT - 1 - k]
            trend[i] = total
    return trend


@jit_inlined
def _update_power_sums(
    powers: Floats, products: Floats, x: float, value: float, sign: float
) -> None:
    power = sign
    for k in range(2 * _TERM_COUNT - 1):
        powers[k] += power
        if k < _TERM_COUNT:
            products[k] += power * value
        power *= x


@jit_inlined
def _solve_normal_equations(
    powers: Floats, products: Floats, rows: Floats, coefficients: Floats
) -> None:
    """Solve the normal equations, leaving out the terms that repeated times cannot determine."""
    for i in range(_TERM_COUNT):
        for j in range(_TERM_COUNT):
            rows[i, j] = powers[i + j]
        rows[i, _TERM_COUNT] = products[i]
    for i in range(_TERM_COUNT):
        inverse = 1 / rows[i, i] if rows[i, i] > _PIVOT_TOLERANCE * powers[2 * i] else 0.0
        rows[i, i] = inverse
        for lower_row in range(i + 1, _TERM_COUNT):
            ratio = rows[i, lower_row] * inverse
            for j in range(lower_row, _TERM_COUNT + 1):
                rows[lower_row, j] -= ratio * rows[i, j]
    for i in range(_TERM_COUNT - 1, -1, -1):
        remainder = rows[i, _TERM_COUNT]
        for j in range(i + 1, _TERM_COUNT):
            remainder -= rows[i, j] * coefficients[j]
        coefficients[i] = remainder * rows[i, i]
