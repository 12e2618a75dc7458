"""The fences of a table's columns: how far each column's own tails reach.

The tails are those of `tail_fit`. A column's commonest level is treated here: rare departures from
it are outliers, and a level that many rows share is thinned before the fit.
"""

import math

import numpy as np

from sweepengine.arrays import Floats
from sweepengine.kernels.jit import jit_expanded, jit_helper, kernel
from sweepengine.kernels.outliers.tail_fit import MAX_CONTAMINATION, count_below, search_fences

_MAX_G = 2.0
_RARE = 0.01  # of a column that is constant otherwise
_ROUNDING = 8 * np.finfo(np.float64).eps


@kernel
def find_fences(ascending: Floats, reach: float, usual_bend: float) -> tuple[Floats, Floats]:
    """Each column's lower and upper fence, and the g of those two tails; both are 2 × columns.

    `ascending` has a row per column, sorted with NaN last. A fence lies at normal score `reach`.
    A tail gets a g of `usual_bend` or more unless its values rule that out.
    """
    fences, bends = np.empty((2, len(ascending))), np.zeros((2, len(ascending)))
    for column in range(len(ascending)):
        n = ascending.shape[1]
        while n and math.isnan(ascending[column, n - 1]):
            n -= 1
        found = _fence_column(ascending[column, :n], reach, usual_bend)
        fences[0, column], fences[1, column], bends[0, column], bends[1, column] = found
    return fences, bends


@kernel
def measure_columns(ascending: Floats, fences: Floats) -> tuple[Floats, Floats, Floats, int]:
    """Per column, the median, scale and least step of the values inside the fences.

    The scale is about a standard deviation, and infinite for a constant column. Also returns the
    most values that lie beyond any one fence.
    """
    n_columns, n_beyond = len(ascending), 0
    medians, scales, steps = np.empty(n_columns), np.empty(n_columns), np.empty(n_columns)
    for column in range(n_columns):
        values = ascending[column]
        first = count_below(values, fences[0, column])
        stop = count_below(values, np.nextafter(fences[1, column], np.inf))
        medians[column], scales[column], steps[column] = _measure(values[first:stop])
        n_beyond = max(n_beyond, first, count_below(values, np.inf) - stop)
    return medians, scales, steps, n_beyond


@jit_helper
def _measure(values: Floats) -> tuple[float, float, float]:
    n = len(values)
    if n == 0:
        return 0.0, math.inf, 0.0
    median, extent = values[n // 2], values[-1] - values[0]
    rounding = 2 * _ROUNDING * abs(median)
    if extent <= rounding:
        return median, math.inf, 0.0
    least_step = min(_resolution(values, math.nan, rounding), extent)
    total = squares = 0.0
    for value in values:
        total += (value - median) / extent
        squares += ((value - median) / extent) ** 2
    deviation = extent * math.sqrt(max(squares / n - (total / n) ** 2, 0.0))
    from_deciles = (values[-1 - n // 10] - values[n // 10]) / 2.56
    # The deciles of a sparse column coincide, so its deviation and its step set a floor.
    return median, max(from_deciles, 0.3 * deviation, least_step / 2), least_step


@jit_expanded
def _fence_column(
    values: Floats, reach: float, usual_bend: float
) -> tuple[float, float, float, float]:
    n = len(values)
    if n < 4:
        return -math.inf, math.inf, 0.0, 0.0
    rounding = _ROUNDING * max(abs(values[n // 4]), abs(values[3 * n // 4]))
    first, stop = _commonest_level(values, rounding)
    level, n_others = values[first], n - (stop - first)
    is_rare = n_others <= max(_RARE * n, min(n / 20, 2)) or _are_glitches(values, first, stop)
    if is_rare and not _is_category(values, first, stop):
        return level - rounding, level + rounding, 0.0, 0.0
    if stop - first <= max(MAX_CONTAMINATION * n, 2):
        return _fence_tails(values, math.nan, rounding, reach, usual_bend)
    # A level that many share, such as the zeros of a sparse column, would hide the others' scale.
    thinned = np.concatenate((values[: min(first + n_others // 4 + 1, stop)], values[stop:]))
    low, high, low_bend, high_bend = _fence_tails(
        thinned, level, rounding, reach, max(usual_bend, 1.0)
    )
    margin = (high - low) / 20
    return min(low, level - margin), max(high, level + margin), low_bend, high_bend


@jit_helper
def _commonest_level(values: Floats, rounding: float) -> tuple[int, int]:
    """Where the longest run of equal values starts and stops."""
    best_first = best_stop = first = 0
    for i in range(len(values)):
        if values[i] - values[first] > rounding:
            first = i
        if i + 1 - first > best_stop - best_first:
            best_first, best_stop = first, i + 1
    return best_first, best_stop


@jit_helper
def _are_glitches(values: Floats, first: int, stop: int) -> bool:
    """Whether the values off a constant level are faults: scattered, and not too many.

    Off a level of 0 they are the amounts of a sparse column, and if they repeat they are codes.
    """
    n_others, n_distinct = len(values) - (stop - first), 0
    if values[first] == 0 or n_others > MAX_CONTAMINATION * len(values):
        return False
    for i in range(1, len(values)):
        n_distinct += (i <= first or i >= stop) and values[i] > values[i - 1]
    return n_distinct > 0.8 * n_others


@jit_helper
def _is_category(values: Floats, first: int, stop: int) -> bool:
    """Whether the column has two levels: 0 and 1, or any two with three rows or more each."""
    n = len(values)
    if values[0] == 0 and values[n - 1] == 1:
        return True
    if first == 0:
        return bool(n - stop >= 3 and values[stop] == values[n - 1])
    return bool(stop == n and first >= 3 and values[0] == values[first - 1])


@jit_helper
def _fence_tails(
    values: Floats, level: float, rounding: float, reach: float, usual_bend: float
) -> tuple[float, float, float, float]:
    first = max(int(MAX_CONTAMINATION * len(values)), 1 if len(values) > 3 else 0)
    stop = len(values) - first
    resolution = _resolution(values[first:stop], level, rounding)
    if resolution == math.inf:
        resolution = _resolution(values, level, rounding)
    return search_fences(values, resolution, reach, usual_bend, _MAX_G)


@jit_helper
def _resolution(values: Floats, level: float, rounding: float) -> float:
    """The least step between two of the values, or from one of them to `level`."""
    least = math.inf
    for i in range(len(values)):
        for difference in (values[i] - values[max(i - 1, 0)], abs(values[i] - level)):
            if rounding < difference < least:
                least = difference
    return least
