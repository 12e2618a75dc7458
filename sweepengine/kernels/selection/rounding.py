"""Dequantization, so that the steps of a rounded feature do not look like clusters."""

import numpy as np

from sweepengine.arrays import Floats, Int64s
from sweepengine.kernels.jit import jit_helper, kernel

_MAX_STATES = 5
_TOLERANCE = 1e-6  # of the spread: arithmetic on rounded values leaves near duplicates
_RARE_RATIO = 5  # a value with this many times fewer duplicates lies between steps, as if imputed
_MIN_STEPS = 8  # in the spread, for rare values to be skipped


@kernel
def compute_dequantization_offsets(ascending: Floats) -> Floats:
    """Return how far `dequantize_values` moves each value of each row."""
    offsets = ascending.copy()
    for row in range(len(offsets)):
        dequantize_values(offsets[row])
        for index in range(offsets.shape[1]):
            offsets[row, index] -= ascending[row, index]
    return offsets


@jit_helper
def dequantize_values(ascending: Floats) -> bool:
    """Space the duplicates of each repeated value evenly over its quantization step, in place.

    Returns whether any value moved, after which some may be out of order.
    """
    n = len(ascending)
    spread = ascending[-1 - n // 20] - ascending[n // 20]
    starts, counts, min_gap, is_common_gap = _find_duplicates(ascending, _TOLERANCE * spread)
    values, widths, max_width = np.empty(len(starts)), np.empty(len(starts)), np.inf
    for index in range(len(starts)):
        values[index] = ascending[starts[index]]
    if len(values) < 2 or _are_states(values, counts):
        if not len(values) or not is_common_gap:
            return False
        max_width = min_gap
    for index in range(len(values)):
        width, is_confirmed = _estimate_step(values, counts, index, spread / _MIN_STEPS)
        if not is_confirmed and _is_point_mass(ascending, starts[index], counts[index], width):
            width = min_gap
        widths[index] = min(width, max_width)
    for index in range(len(values)):
        for rank in range(counts[index]):
            ascending[starts[index] + rank] += widths[index] * ((rank + 0.5) / counts[index] - 0.5)
    return True


@jit_helper
def _find_duplicates(ascending: Floats, tolerance: float) -> tuple[Int64s, Int64s, float, bool]:
    """Return the start and the count of each repeated value, and the minimum gap between values.

    The flag says whether unique values are frequent and have that gap too, as they do where a short
    series is rounded.
    """
    n, repeated_count, unique_count, start = len(ascending), 0, 0, 0
    starts, counts = np.empty(n, np.int64), np.empty(n, np.int64)
    min_gap = min_unique_gap = gap_below = np.inf
    for stop in range(1, n + 1):
        if stop == n or ascending[stop] - ascending[start] > tolerance:
            gap_above = ascending[stop] - ascending[start] if stop < n else np.inf
            if stop - start > 1:
                starts[repeated_count], counts[repeated_count] = start, stop - start
                repeated_count += 1
            else:
                min_unique_gap = min(min_unique_gap, gap_below, gap_above)
                unique_count += 1
            min_gap, gap_below, start = min(min_gap, gap_above), gap_above, stop
    is_common_gap = 50 * unique_count >= n and min_unique_gap <= 1.01 * min_gap
    return starts[:repeated_count], counts[:repeated_count], min_gap, is_common_gap


@jit_helper
def _estimate_step(values: Floats, counts: Int64s, index: int, radius: float) -> tuple[float, bool]:
    """Return the distance to the nearest value within `radius` that is not rare, and True.

    If there is none, return the distance to the nearest value and False.
    """
    nearest = nearest_frequent = np.inf
    for direction in (-1, 1):
        other = index + direction
        while 0 <= other < len(values):
            distance = abs(values[other] - values[index])
            nearest = min(nearest, distance)
            if distance > min(radius, nearest_frequent):
                break
            if _RARE_RATIO * counts[other] >= counts[index]:
                nearest_frequent = distance
            other += direction
    return (nearest_frequent, True) if nearest_frequent < np.inf else (nearest, False)


@jit_helper
def _is_point_mass(ascending: Floats, start: int, count: int, width: float) -> bool:
    """Whether a repeated value is an exact one, such as a zero, and not rounded to `width`.

    It is exact if most other values within two steps of it are not one step away.
    """
    off_step_count = on_step_count = 0
    for direction in (-1, 1):
        other = start + count if direction > 0 else start - 1
        while 0 <= other < len(ascending):
            steps = abs(ascending[other] - ascending[start]) / width
            if steps > 1.9:
                break
            on_step_count += abs(steps - 1) < 0.02
            off_step_count += abs(steps - 1) >= 0.02
            other += direction
    return off_step_count > on_step_count


@jit_helper
def _are_states(values: Floats, counts: Int64s) -> bool:
    """Whether these are a few states, such as on and off, and not a coarsely rounded peak."""
    if len(values) == 2:
        return True
    if len(values) > _MAX_STATES:
        return False
    min_count, max_count = counts[0], counts[0]
    for index in range(1, len(values)):
        if (_MAX_STATES + 2) * (values[index] - values[index - 1]) < values[-1] - values[0]:
            return False
        min_count, max_count = min(min_count, counts[index]), max(max_count, counts[index])
    return bool(max(counts[0], counts[-1]) > 0.6 * max_count and 8 * min_count > max_count)
