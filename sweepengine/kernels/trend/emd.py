"""Empirical mode decomposition (Huang and others, 1998) of a series with even steps.

A mode is sifted out by subtracting the mean of two envelopes, cubic splines through the maxima and
through the minima, until that changes little. The turning points are mirrored about the ends, as
Rilling, Flandrin and Gonçalves (2003) do. The thresholds are EMD-signal's, and suit values with a
standard deviation near 1.
"""

import numpy as np

from sweepengine.arrays import Floats, Int64s
from sweepengine.kernels.jit import jit_helper, kernel, signed
from sweepengine.kernels.trend.spline import add_spline

_MIRRORED_EXTREMA = 4  # turning points beyond each end
_MAX_SIFTINGS, _MAX_MODES = 999, 100
_RELATIVE_TOLERANCE, _SCALED_VARIANCE_TOLERANCE, _MIN_ENERGY = 0.2, 1e-3, 1e-10
_RANGE_TOLERANCE, _TOTAL_POWER_TOLERANCE, _ZERO_TOLERANCE = 1e-3, 5e-3, 1e-8


def extract_smoothest_mode(values: Floats) -> Floats:
    """What is left once the modes that oscillate are taken out; zero if there is only one part."""
    residual, mode = values.copy(), np.empty(len(values))
    mode_count = _subtract_modes(residual, mode)
    if np.abs(residual).max() <= _ZERO_TOLERANCE:
        residual, mode_count = mode, mode_count - 1
    return residual if mode_count > 0 else np.zeros(len(values))


@kernel
def _subtract_modes(residual: Floats, mode: Floats) -> int:
    """Subtract mode after mode from `residual`, and count them."""
    for mode_count in range(_MAX_MODES):
        for i in range(len(residual)):
            mode[i] = residual[i]
        if not _sift_mode(mode):
            return mode_count
        low, high, total = np.inf, -np.inf, 0.0
        for i in range(len(residual)):
            residual[i] -= mode[i]
            low, high, total = (
                min(low, residual[i]),
                max(high, residual[i]),
                total + abs(residual[i]),
            )
        if high - low < _RANGE_TOLERANCE or total < _TOTAL_POWER_TOLERANCE:
            return mode_count + 1
    return _MAX_MODES


@jit_helper
def _sift_mode(mode: Floats) -> bool:
    """Turn a series into its fastest mode. False if too few turning points are left for one."""
    extrema = _find_extrema(mode)
    for _ in range(_MAX_SIFTINGS):
        if len(extrema) < 3:
            return False
        envelopes, is_oscillating = _sum_envelopes(mode, extrema)
        is_converged = _subtract_mean(mode, envelopes)
        extrema = _find_extrema(mode)
        if is_oscillating and is_converged and abs(len(extrema) - _count_zero_crossings(mode)) < 2:
            break
    return True


@jit_helper
def _find_extrema(values: Floats) -> Int64s:
    """The places of the maxima and minima, which alternate. A flat one is at its middle."""
    extrema = np.empty(len(values), np.int64)
    count, plateau_start, slope = 0, 0, 0.0
    for i in range(1, len(values)):
        difference = values[i] - values[i - 1]
        if difference != 0:
            doubled_midpoint = plateau_start + i - 1
            extrema[count] = (
                doubled_midpoint + (doubled_midpoint >> 1 & 1)
            ) >> 1  # halves round to even
            count += difference * slope < 0
            plateau_start, slope = i, difference
    return extrema[:count]


@jit_helper
def _count_zero_crossings(values: Floats) -> int:
    """Count the zero crossings. A stretch of zeros counts once."""
    count = int(values[0] == 0)
    for i in range(1, len(values)):
        count += (values[i - 1] * values[i] < 0) | ((values[i] == 0) & (values[i - 1] != 0))
    return count


@jit_helper
def _sum_envelopes(values: Floats, extrema: Int64s) -> tuple[Floats, bool]:
    """The sum of both envelopes, and whether no maximum is below zero and no minimum above."""
    extremum_count, envelopes = len(extrema), np.zeros(len(values))
    knots, heights = (
        np.empty(extremum_count + 2 * _MIRRORED_EXTREMA, np.int64),
        np.empty(extremum_count + 2 * _MIRRORED_EXTREMA),
    )
    is_oscillating = True
    for parity in range(2):
        knot_index = _MIRRORED_EXTREMA - 1
        for extremum_index in range(parity, extremum_count, 2):
            knot_index += 1
            knots[knot_index], heights[knot_index] = (
                extrema[extremum_index],
                values[extrema[extremum_index]],
            )
        first = _add_mirrored_knots(
            values, extrema, parity, signed(_MIRRORED_EXTREMA), signed(-1), knots, heights
        )
        stop = (
            _add_mirrored_knots(values, extrema, parity, knot_index, signed(1), knots, heights) + 1
        )
        add_spline(knots[first:stop], heights[first:stop], envelopes)
        side = values[extrema[parity]] - values[extrema[1 - parity]]
        for knot in range(first, stop):
            is_oscillating &= side * heights[knot] >= 0
    return envelopes, is_oscillating


@jit_helper
def _subtract_mean(mode: Floats, envelopes: Floats) -> bool:
    """Subtract the envelopes' mean, and tell whether that changed little by any of three tests."""
    low, high = np.inf, -np.inf
    change = relative_change = energy_before = energy = 0.0
    for i in range(len(mode)):
        before, mean = mode[i], envelopes[i] / 2
        mode[i] = after = before - mean
        low, high = min(low, before), max(high, before)
        change, relative_change = change + mean**2, relative_change + (mean / after) ** 2
        energy_before, energy = energy_before + before**2, energy + after**2
    return energy >= _MIN_ENERGY and (
        change < _SCALED_VARIANCE_TOLERANCE * (high - low)
        or change < _RELATIVE_TOLERANCE * energy_before
        or relative_change < _RELATIVE_TOLERANCE
    )


@jit_helper
def _add_mirrored_knots(
    values: Floats,
    extrema: Int64s,
    parity: int,
    knot_index: int,
    direction: int,
    knots: Int64s,
    heights: Floats,
) -> int:
    """Add one envelope's knots beyond the one at `knot_index`, and return the outermost's place.

    The mirror stands at the last turn if the series ends within that swing and the images reach
    past the end. Otherwise it stands at the end, which is a turn itself if it is beyond the swing.
    """
    extremum_count = len(extrema)
    end, edge = (len(values) - 1, extremum_count - 1) if direction > 0 else (0, 0)
    last, previous = extrema[edge], extrema[edge - direction]
    if np.sign(values[end] - values[previous]) != np.sign(values[last] - values[previous]):
        mirror, nearest = end, -1
    else:
        farthest_image = (
            2 * last - extrema[edge - direction * (min(_MIRRORED_EXTREMA, extremum_count - 1) - 1)]
        )
        mirror, nearest = (last, 1) if direction * (farthest_image - end) >= 0 else (end, 0)
    for depth in range(nearest, min(nearest + _MIRRORED_EXTREMA, extremum_count)):
        if (edge + depth) % 2 == parity:
            source = end if depth < 0 else extrema[edge - direction * depth]
            knot_index += direction
            knots[knot_index], heights[knot_index] = 2 * mirror - source, values[source]
    return knot_index
