"""The density valleys of one feature.

A window of m gaps between sorted values is a valley if some window of m gaps on either side of it
is much narrower. The most significant valley at any m cuts the values, and each side is searched
again.
"""

import math
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.jit import jit_helper, kernel
from sweepengine.kernels.selection.rounding import dequantize_values

NO_VALLEY, SHALLOW, DEEP = range(3)

_MAX_QUANTILES = 4096  # of a longer series; more would only make ripples significant
_MIN_SIGNIFICANCE = 1.0  # one or two uniform samples in a hundred have a valley above this
_DEEP_SIGNIFICANCE = 4.5
_MIN_RATIO, _DEEP_RATIO = 1.5, 3.0  # of a valley's width to that of the peaks beside it
_MAX_POINT_MASSES = 8  # more groups than this, each mostly one value, are steps and not states
_FENCE = 3.0  # in interquartile ranges: a point farther outside its group is noise


class Valleys(NamedTuple):
    group: Int32s  # per point, or −1 for noise; the other fields are per series
    group_count: Int64s
    depth: Int64s  # NO_VALLEY, SHALLOW or DEEP
    max_autocorrelation_time: Floats  # up to which some valley stays DEEP
    far_count: Int64s
    valley_width: Floats  # a distance that spans no valley, as a fraction of the range


@kernel
def cut_at_valleys(
    ascending: Floats, order: Int32s, bounds: Int64s, min_size: Int64s, test_count: int
) -> Valleys:
    """Cut each series. `test_count` is the number of tests in a Bonferroni correction."""
    group, series_count = np.zeros(len(ascending), np.int32), len(min_size)
    group_count, depth = np.ones(series_count, np.int64), np.zeros(series_count, np.int64)
    far_count, valley_width = np.zeros(series_count, np.int64), np.ones(series_count)
    max_times = np.zeros(series_count)
    for series in range(series_count):
        span = slice(bounds[series], bounds[series + 1])
        values = ascending[span]
        quantiles = _compute_quantiles(values)
        min_quantiles = max(1, min_size[series] * len(quantiles) // len(values))
        cuts, max_time = _find_cuts(quantiles, min_quantiles, math.log(test_count))
        if len(cuts) >= _MAX_POINT_MASSES and _are_point_masses(values, cuts, len(quantiles)):
            radius = len(quantiles) // len(cuts)
            cuts, max_time = _find_smoothed_cuts(quantiles, min_quantiles, radius)
        far_count[series] = _count_far_values(values)
        if len(cuts):
            group_count[series], depth[series] = len(cuts) + 1, DEEP if max_time else SHALLOW
            max_times[series] = max_time * len(values) / len(quantiles)
            separation = _assign_groups(values, order[span], quantiles, cuts, group[span])
            valley_width[series] = separation / (values[-1] - values[0])
    return Valleys(group, group_count, depth, max_times, far_count, valley_width)


@jit_helper
def _count_far_values(values: Floats) -> int:
    """Count the values that lie outside the middle 90% by more than its width."""
    tail_size, count = len(values) // 20, 0
    low, high = values[tail_size], values[-1 - tail_size]
    for index in range(tail_size):
        count += int(values[index] < 2 * low - high) + int(values[-1 - index] > 2 * high - low)
    return count


@jit_helper
def _compute_quantiles(ascending: Floats) -> Floats:
    """Return the values, subsampled evenly and dequantized, still ascending."""
    values = np.empty(min(len(ascending), _MAX_QUANTILES))
    stride = len(ascending) / len(values)
    for index in range(len(values)):
        values[index] = ascending[int((index + 0.5) * stride)]
    if dequantize_values(values):
        for index in range(1, len(values)):  # an insertion sort, as few are out of order
            value, target = values[index], index
            while target and values[target - 1] > value:
                values[target] = values[target - 1]
                target -= 1
            values[target] = value
    return values


@jit_helper
def _find_cuts(values: Floats, min_size: int, margin: float) -> tuple[Int64s, float]:
    """Return where each group but the first starts, and the valleys' greatest `max_time`."""
    cuts, stack = np.empty(len(values), np.int64), np.empty(len(values), np.int64)
    start, cut_count, max_time = 0, 0, 0.0
    stack[0], stack_size = len(values), 1  # the ends of unsearched ranges, the nearest on top
    while stack_size:
        stop = stack[stack_size - 1]
        cut, valley_time = _find_best_valley(values[start:stop], min_size, margin)
        if cut:
            stack[stack_size] = start + cut
            stack_size += 1
            max_time = max(max_time, valley_time)
        else:
            cuts[cut_count] = start = stop
            cut_count += 1
            stack_size -= 1
    return cuts[: cut_count - 1], max_time


@jit_helper
def _are_point_masses(ascending: Floats, cuts: Int64s, quantile_count: int) -> bool:
    """Whether each group's mode has far more duplicates than its next, as in uneven rounding."""
    excess = start = 0
    for group in range(len(cuts) + 1):
        stop = cuts[group] if group < len(cuts) else quantile_count
        stop = stop * len(ascending) // quantile_count
        max_count = second_count = count = 0
        for index in range(start, stop):
            count += 1
            if index + 1 == stop or ascending[index + 1] != ascending[index]:
                second_count = max(second_count, min(max_count, count))
                max_count, count = max(max_count, count), 0
        excess, start = excess + max_count - second_count, stop
    return 7 * excess > len(ascending)


@jit_helper
def _find_smoothed_cuts(values: Floats, min_size: int, radius: int) -> tuple[Int64s, float]:
    """`_find_cuts` on a moving average of the values, widened until few groups are left."""
    n, smoothed = len(values), np.empty(len(values))
    totals = np.zeros(n + 1)
    for index in range(n):
        totals[index + 1] = totals[index] + (values[index] - values[n // 2])
    while True:
        for index in range(n):
            half = min(radius, index, n - 1 - index)
            smoothed[index] = (totals[index + half + 1] - totals[index - half]) / (2 * half + 1)
        cuts, max_time = _find_cuts(smoothed, max(min_size, radius), 0.0)
        if len(cuts) < _MAX_POINT_MASSES:
            break
        radius += radius // 2 + 1
    for index, cut in enumerate(cuts):  # each moves to the widest gap that it was smoothed from
        lower = (cuts[index - 1] + cut) // 2 + 1 if index else 1
        upper = (cuts[index + 1] + cut) // 2 if index + 1 < len(cuts) else n
        cuts[index] = _find_widest_gap(
            values, max(lower, cut - 2 * radius), min(upper, cut + 2 * radius)
        )
    return cuts, max_time


@jit_helper
def _find_widest_gap(values: Floats, start: int, stop: int) -> int:
    """Return the index in `start:stop` whose value lies farthest above the previous one."""
    best = start
    for index in range(start + 1, stop):
        if values[index] - values[index - 1] > values[best] - values[best - 1]:
            best = index
    return best


@jit_helper
def _find_best_valley(values: Floats, min_size: int, margin: float) -> tuple[int, float]:
    """Return how many values lie below the most significant valley, or 0; and its `max_time`.

    `max_time` is 0 for a shallow valley. For a deep one it is the autocorrelation time by which the
    log likelihood ratio may be divided. That is infinite for an empty gap, which only jumps leave.
    """
    n = len(values)
    cut, best = _test_gaps(values, max(min_size - 1, 2))
    is_deep = best > _DEEP_SIGNIFICANCE + margin
    max_time = np.inf if is_deep else 0.0
    if best <= _MIN_SIGNIFICANCE + margin:
        cut, best = 0, _MIN_SIGNIFICANCE + margin
    m = max(1, min_size // 2)
    while 3 * m < n and values[-1] > values[0]:
        start, ratio = _find_sparsest_window(values, m, min_size)
        # The log likelihood ratio of two densities against one, and what chance gives.
        log_ratio, null = m * math.log((1 + ratio) ** 2 / (4 * ratio)), 2 * math.log(n / m)
        if ratio > _DEEP_RATIO:
            max_time = max(max_time, log_ratio / (_DEEP_SIGNIFICANCE + margin + null))
        if ratio > _MIN_RATIO and log_ratio - null > best:
            best, cut = log_ratio - null, _find_widest_gap(values, start + 1, start + m + 1)
            is_deep = best > _DEEP_SIGNIFICANCE + margin and ratio > _DEEP_RATIO
        m *= 2
    return cut, max_time if is_deep else 0.0


@jit_helper
def _test_gaps(values: Floats, m: int) -> tuple[int, float]:
    """Return the end and the significance of the gap that is widest against m gaps on either side.

    This finds the empty range between groups that are too small for the windows.
    """
    cut, max_ratio, min_width = 0, 1.0, 1e-12 * (values[-1] - values[0])
    for index in range(m + 1, len(values) - m):
        below, above = values[index - 1] - values[index - 1 - m], values[index + m] - values[index]
        gap, flank = values[index] - values[index - 1], max(below, above, min_width)
        if gap > max_ratio * flank:
            cut, max_ratio = index, gap / flank
    # Among uniform values, a gap is t times its 2m neighbors with probability (1 + t) ** −2m.
    return cut, (2 * m * math.log1p(max_ratio / 2) - math.log(len(values)) - 3 if cut else 0.0)


@jit_helper
def _find_sparsest_window(values: Floats, m: int, min_size: int) -> tuple[int, float]:
    """Return the start of the window of m gaps that is widest against the narrowest on either side,
    and the ratio of their widths.
    """
    stride = max(1, m // 4)
    window_count, offset = (len(values) - 1 - m) // stride + 1, -(-m // stride)
    suffix_min, narrowest = np.empty(window_count), np.inf
    for window in range(window_count - 1, -1, -1):
        narrowest = min(narrowest, values[window * stride + m] - values[window * stride])
        suffix_min[window] = narrowest
    min_width = 1e-12 * (values[-1] - values[0])  # duplicates have no width
    best, max_ratio, prefix_min = 0, 1.0, np.inf
    for window in range(offset, window_count - offset):
        start, previous = window * stride, (window - offset) * stride
        prefix_min = min(prefix_min, values[previous + m] - values[previous])
        width = values[start + m] - values[start]
        peak = max(prefix_min, suffix_min[window + offset], min_width)
        if width > max_ratio * peak and min_size <= min(start + 1, len(values) - start - m):
            best, max_ratio = start, width / peak
    return best, max_ratio


@jit_helper
def _assign_groups(
    ascending: Floats, order: Int32s, quantiles: Floats, cuts: Int64s, group: Int32s
) -> float:
    """Fill `group`, and return a distance that does not connect adjacent groups."""
    index, separation, previous_center, previous_top = 0, np.inf, -np.inf, -np.inf
    for label in range(len(cuts) + 1):
        start = cuts[label - 1] if label else 0
        stop = cuts[label] if label < len(cuts) else len(quantiles)
        boundary = (quantiles[stop - 1] + quantiles[stop]) / 2 if label < len(cuts) else np.inf
        quarter = (stop - start) // 4
        low, high = quantiles[start + quarter], quantiles[stop - 1 - quarter]
        center, tail, margin = (low + high) / 2, 2 * (high - low), _FENCE * (high - low)
        separation = min(separation, max(low - tail - previous_top, (center - previous_center) / 4))
        previous_center, previous_top = center, high + tail
        while index < len(ascending) and ascending[index] <= boundary:
            group[order[index]] = label if low - margin <= ascending[index] <= high + margin else -1
            index += 1
    return separation
