"""From overlapping candidates to disjoint events, each with its kind, peak and usual value."""

import math

import numpy as np

from sweepengine.arrays import Floats, Int64s
from sweepengine.kernels.events.kinds import FLAT, LEVEL, SHAPE, SPIKE, VARIANCE
from sweepengine.kernels.jit import jit_helper, kernel
from sweepengine.kernels.outliers.medians import MAX_SPIKE_LENGTH, sort_into

_CONTEXT = 33  # rows beside an event that give its usual level and noise
_MIN_DEVIATION, _MIN_PEAK, _CLEAR_PEAK = 3.0, 6.0, 200.0  # in units of that noise
_MIN_PEAK_SHARE = 0.08  # a deviation under this share of the peak is no part of the event
_MIN_ENERGY_SHARE = 0.75  # of the excess squared deviation, which a fitted extent must hold
_BASELINE_LENGTHS = 12  # the span of an event's baseline, in lengths of the event
_BASELINE_DIVISOR = 6  # of the series' length, for the least span of a window event's baseline
_NEAR_ROWS = 6
_PLATEAU_SHARE = 0.8
_LEVEL_SHARE = 0.7  # of the root mean square deviation that is its mean, in a change of level
_VARIANCE_RATIO = 1.8


@kernel
def merge_candidates(extents: Int64s, scores: Floats, row_count: int) -> Int64s:
    """Return for each candidate its own index, that of the one that absorbs it, or −1 to drop it.

    `extents` is 2 × candidates, in order of precedence. A candidate that overlaps an earlier one is
    absorbed if its score is above 1. If it is much the longer, it extends that one, in place.
    """
    owners, row_owners = np.full(len(scores), -1), np.full(row_count, -1)
    for index in range(len(scores)):
        first, last, owner, overlap = extents[0, index], extents[1, index], index, 0
        for row in range(first, last + 1):
            if row_owners[row] >= 0:
                owner, overlap = row_owners[row], overlap + 1
        if overlap and scores[index] <= 1:
            continue
        owners[index] = owner
        if overlap and last - first < 4 * overlap + _CONTEXT:
            continue
        while extents[0, owner] > first and row_owners[extents[0, owner] - 1] < 0:
            extents[0, owner] -= 1
        while extents[1, owner] < last and row_owners[extents[1, owner] + 1] < 0:
            extents[1, owner] += 1
        for row in range(extents[0, owner], extents[1, owner] + 1):
            row_owners[row] = owner
    return owners


@jit_helper
def _measure_context(
    values: Floats, first: int, last: int, span: int, buffers: Floats
) -> tuple[float, float, float]:
    """Return the median, the scale and the mean absolute slope of `span` rows before `first`.

    They are sampled evenly. At the start of a series the rows after `last` serve.
    """
    count = min(_CONTEXT, len(values))
    span = max(min(span, first if 2 * first > count else len(values) - 1 - last), count)
    start = max(first - span, 0) if 2 * first > count else min(last + 1, len(values) - span)
    sample, ascending, slope = buffers[0, :count], buffers[1], 0.0
    for index in range(count):
        row = start + index * span // count
        sample[index] = values[row]
        slope += abs(values[row] - values[max(row - 1, 0)]) / count
    sort_into(sample, ascending)
    median = (ascending[(count - 1) // 2] + ascending[count // 2]) / 2
    for index in range(count):
        sample[index] = abs(sample[index] - median)
    sort_into(sample, ascending)
    return median, ascending[4 * count // 5] / 1.28, slope


@jit_helper
def _find_peak(values: Floats, first: int, last: int, level: float) -> int:
    peak = first
    for row in range(first, last + 1):
        peak = row if abs(values[row] - level) > abs(values[peak] - level) else peak
    return peak


@jit_helper
def _extend_deviation(values: Floats, peak: int, limit: int, level: float, cutoff: float) -> int:
    """Return the row, from `peak` towards `limit`, up to which most deviate by over `cutoff`."""
    total, end, direction = 0, peak, 1 if limit > peak else -1
    for row in range(peak + direction, limit + direction, direction):
        total += 2 if abs(values[row] - level) > cutoff else -1
        if total > 0:
            total, end = 0, row
    return end


@kernel
def describe_candidates(
    values: Floats, ends: Int64s, extents: Int64s, kinds: Int64s
) -> tuple[Int64s, Floats]:
    """Return each candidate's peak row, and the deviation there from the usual level.

    `values` are seasonally adjusted, and `ends` is 2 × candidates: their series' first and last
    rows. A candidate of kind SHAPE comes from windows, which blur its extent. If its values
    deviate clearly, the extent is fitted to them. Its kind is then set, in place too.
    """
    peaks, deviations = np.empty(len(kinds), np.int64), np.empty(len(kinds))
    buffers = np.empty((2, _CONTEXT))
    for index in range(len(kinds)):
        offset = ends[0, index]
        own, end = values[offset : ends[1, index] + 1], ends[1, index] - offset
        first, last = extents[0, index] - offset, extents[1, index] - offset
        margin = (last - first) // 2 + MAX_SPIKE_LENGTH if kinds[index] == SHAPE else 2
        level, scale, _ = _measure_context(own, first - margin, last + margin, _CONTEXT, buffers)
        nearby = _find_peak(own, max(first - margin, 0), min(last + margin, end), level)
        height, is_blurred = abs(own[nearby] - level), kinds[index] == SHAPE
        if kinds[index] != FLAT and height > (_MIN_PEAK if is_blurred else _CLEAR_PEAK) * scale:
            cutoff = max(_MIN_DEVIATION * scale, _MIN_PEAK_SHARE * height)
            low, high = min(first, nearby), max(last, nearby)
            low = _extend_deviation(own, nearby, max(low - _NEAR_ROWS, 0), level, cutoff)
            high = _extend_deviation(own, nearby, min(high + _NEAR_ROWS, end), level, cutoff)
            # Further out, only a clear plateau near the peak's height is part of the event.
            plateau = max(_PLATEAU_SHARE * height, _MIN_PEAK * scale)
            low = _extend_deviation(own, low, max(low - _CONTEXT, 0), level, plateau)
            high = _extend_deviation(own, high, min(high + _CONTEXT, end), level, plateau)
            inside = overall = 0.0
            for row in range(min(first, low), max(last, high) + 1):
                excess = (own[row] - level) ** 2 - scale**2
                inside, overall = inside + excess * (low <= row <= high), overall + excess
            is_similar = abs(low - first) + abs(high - last) < 2 * _NEAR_ROWS
            if inside > _MIN_ENERGY_SHARE * overall and (is_blurred or is_similar):
                first, last = low, high
                extents[0, index], extents[1, index] = offset + first, offset + last
        # A long event may start gradually, so its usual level comes from far before it.
        span = _BASELINE_LENGTHS * (last + 1 - first)
        near_level = level
        if is_blurred and last - first >= MAX_SPIKE_LENGTH:
            span = max(span, len(own) // _BASELINE_DIVISOR)
        level, scale, usual_slope = _measure_context(own, first, last, span, buffers)
        if is_blurred and last - first >= MAX_SPIKE_LENGTH and abs(near_level - level) > 2 * scale:
            # The rows before deviate too, so the windows found only the end of the fault.
            limit = max(first - span // 3, 0)
            first = _extend_deviation(
                own, first, limit, level, max(abs(near_level - level) / 2, scale)
            )
            extents[0, index] = offset + first
        peak = _find_peak(own, first, last, level)
        peaks[index], deviations[index] = offset + peak, own[peak] - level
        if kinds[index] == FLAT:
            continue
        total = squares = slope = 0.0
        count = last + 1 - first
        for row in range(first, last + 1):
            total, squares = total + own[row] - level, squares + (own[row] - level) ** 2
            slope += abs(own[row] - own[max(row - 1, first)]) / count
        if count <= MAX_SPIKE_LENGTH:
            kinds[index] = SPIKE
        elif slope == 0 and usual_slope > 0:
            kinds[index] = FLAT
        elif abs(total) > _LEVEL_SHARE * math.sqrt(squares * count):
            kinds[index] = LEVEL
        elif max(slope, usual_slope) > _VARIANCE_RATIO * min(slope, usual_slope):
            kinds[index] = VARIANCE
        elif kinds[index] == VARIANCE:
            kinds[index] = SHAPE
    return peaks, deviations
