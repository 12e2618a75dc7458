"""The cubic spline through knots at whole positions."""

import numpy as np

from sweepengine.arrays import Floats, Int64s
from sweepengine.kernels.jit import jit_helper, unsigned


@jit_helper
def add_spline(knots: Int64s, heights: Floats, total: Floats) -> None:
    """Add its values at 0, 1, … to `total`. The knots ascend, and span those positions.

    The spline is not-a-knot, or natural if it has only three.
    """
    curvatures = _solve_curvatures(knots, heights)
    for k in range(len(knots) - 1):
        left, width, height = knots[k], knots[k + 1] - knots[k], heights[k]
        linear = (heights[k + 1] - height) / width - width * (2 * curvatures[k] + curvatures[k + 1])
        square, cubic = 3 * curvatures[k], (curvatures[k + 1] - curvatures[k]) / width
        for i in range(max(left, 0), min(left + width, len(total))):
            x = float(i - left)
            total[unsigned(i)] += height + x * (linear + x * (square + x * cubic))
    if knots[-1] < len(total):
        total[-1] += heights[-1]


@jit_helper
def _solve_curvatures(knots: Int64s, heights: Floats) -> Floats:
    """A sixth of the second derivative at each knot, from the inner ones' tridiagonal system."""
    last = len(knots) - 1
    ratios, curvatures = np.zeros(last + 1), np.zeros(last + 1)
    for k in range(1, last):
        left_width, right_width = float(knots[k] - knots[k - 1]), float(knots[k + 1] - knots[k])
        slope_change = (heights[k + 1] - heights[k]) / right_width - (
            heights[k] - heights[k - 1]
        ) / left_width
        lower, middle, upper = left_width, 2 * (left_width + right_width), right_width
        if k == 1 and last > 2:
            middle, upper, slope_change = (
                left_width + 2 * right_width,
                right_width - left_width,
                slope_change * right_width / (left_width + right_width),
            )
        elif k == last - 1 and last > 2:
            lower, middle, slope_change = (
                left_width - right_width,
                2 * left_width + right_width,
                slope_change * left_width / (left_width + right_width),
            )
        inverse = 1 / (middle - lower * ratios[k - 1])
        ratios[k], curvatures[k] = (
            upper * inverse,
            (slope_change - lower * curvatures[k - 1]) * inverse,
        )
    for k in range(last - 2, 0, -1):
        curvatures[k] -= ratios[k] * curvatures[k + 1]
    if last > 2:
        for end, direction in ((0, 1), (last, -1)):
            inner, second_inner = end + direction, end + 2 * direction
            ratio = (knots[end] - knots[inner]) / (knots[inner] - knots[second_inner])
            curvatures[end] = curvatures[inner] + ratio * (
                curvatures[inner] - curvatures[second_inner]
            )
    return curvatures
