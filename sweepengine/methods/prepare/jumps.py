"""Jump detection, which separates anomalies from the trend where a fit alone cannot.

A fit follows a short anomaly at an end of a series, and the residual of a smooth series contains
only approximation error.
"""

import numpy as np

from sweepengine.arrays import Floats

_JUMP_THRESHOLD = 4.0  # in standard deviations of a step from one point to the next
_CONTEXT_STEPS = 100
_MAX_ROUGHNESS = 0.7  # median |2nd / 1st difference|: noise 1.7, random walk 1.4
_NEGLIGIBLE_CURVATURE = 0.01  # median second difference, relative to the spread of the values
_RESIDUAL_THRESHOLD = 2.5  # in standard deviations of the residual
_MIN_JUMP_FRACTION = 0.4  # of a residual, which one jump must account for
_CURVATURE_THRESHOLD, _SLOPE_MARGIN = 4.5, 20.0  # × the median and last curvature
_INFLECTION = 0.03  # of a step: the apparent jump at an inflection point
_SLOPE_STEPS = (4, 12)
_MIN_TIME_DELTA = 0.25  # in steps; a shorter one would amplify noise in the slope


def count_trailing_anomalies(x: Floats, y: Floats, max_length: int, floor: float) -> int:
    """Count the trailing points, at most `max_length`, that follow a jump and stay shifted."""
    x, y = x[-_CONTEXT_STEPS - max_length :], y[-_CONTEXT_STEPS - max_length :]
    max_length = min(max_length, len(y) // 4)
    if max_length < 2:
        return 0
    steps = y[1:] - y[:-1]
    curvatures = np.abs(steps[1:] - steps[:-1])
    # The upper quartile, since most steps of rounded values may be 0.
    noise = max(np.sort(curvatures)[3 * len(curvatures) // 4] / 2, floor**0.5)
    if curvatures[-max_length:].max() <= _JUMP_THRESHOLD * noise:
        return 0
    jumps = _compute_jumps(x, y)[-max_length:]
    for count in (
        max_length - np.flatnonzero(np.abs(jumps[:-1]) > _JUMP_THRESHOLD * noise)
    ).tolist():
        # Two baselines, so that the recovery from an earlier anomaly is not flagged.
        levels = (
            extrapolate_line(x[:-count], y[:-count], x[-count:], window)
            for window in (3, max_length)
        )
        if all(np.median((y[-count:] - level) / jumps[-count]) > 0.5 for level in levels):
            return int(count)
    return 0


def extrapolate_line(x: Floats, y: Floats, new_x: Floats, window: int = 1) -> Floats:
    """Extrapolate linearly from the median of the last `window` points, at a conservative slope."""
    slopes = [0.0]
    for half in (min(count, len(x) // 2) for count in _SLOPE_STEPS):
        runs = np.maximum(x[-half:] - x[-2 * half : -half], _MIN_TIME_DELTA)
        slopes.append(float(np.median((y[-half:] - y[-2 * half : -half]) / runs)))
    slope = sorted(slopes)[1]
    return np.asarray(np.median((y - slope * (x - x[-1]))[-window:]) + slope * (new_x - x[-1]))


def compute_approximation_error(
    x: Floats, values: Floats, seasonal: Floats | float, residual: Floats
) -> Floats | float:
    """Return the part of a smooth series' large residuals that no jump explains."""
    # A seasonal component fitted to the approximation error would add spurious jumps.
    y = min(
        values, values - seasonal, key=lambda candidate: float(np.abs(np.diff(candidate, 2)).sum())
    )
    sample = slice(None, None, len(y) // 1000 + 1)
    slopes = np.diff(y) / np.maximum(np.diff(x), _MIN_TIME_DELTA)
    if np.median(np.abs(np.diff(slopes)[sample])) > max(
        _MAX_ROUGHNESS * np.median(np.abs(slopes[sample])), _NEGLIGIBLE_CURVATURE
    ):
        return 0.0
    sizes = np.abs(residual)
    limit = _RESIDUAL_THRESHOLD * 1.48 * np.median(sizes[sample])
    jumps = np.abs(_compute_jumps(x, y))
    jumps = np.pad(np.where(jumps > _INFLECTION * np.abs(np.diff(y)), jumps, 0.0), 1)
    adjacent_jump = np.maximum(jumps[:-1], jumps[1:])
    # A jump at the boundary of a run of large residuals of one sign may explain the entire run.
    side = np.sign(residual) * (sizes > limit)
    starts = np.flatnonzero(np.r_[True, side[1:] != side[:-1]])
    run_jump = np.repeat(np.maximum.reduceat(adjacent_jump, starts), np.diff(starts, append=len(y)))
    explained = np.zeros(len(y), np.bool_)
    for jump in (adjacent_jump, run_jump):
        explained |= (jump > _MIN_JUMP_FRACTION * sizes) & (sizes > _MIN_JUMP_FRACTION * jump)
    return np.where(explained, 0.0, residual - residual.clip(-limit, limit))


def _compute_jumps(x: Floats, y: Floats) -> Floats:
    """Return each step's deviation from the range of adjacent slopes: 0 on a curve or corner."""
    gaps = np.maximum(np.abs(np.diff(x)), _MIN_TIME_DELTA)
    slopes = np.diff(y) / gaps
    before = np.r_[_compute_end_slope_bound(slopes[::-1]), slopes[:-1]]
    after = np.r_[slopes[1:], _compute_end_slope_bound(slopes)]
    return np.asarray(
        gaps * (slopes - slopes.clip(np.minimum(before, after), np.maximum(before, after)))
    )


def _compute_end_slope_bound(slopes: Floats) -> float:
    """Return the bound on the last slope, which is wider if the curvature is significant."""
    curvatures = np.diff(slopes[-_CONTEXT_STEPS:-1])
    is_curved = abs(curvatures[-1]) > _CURVATURE_THRESHOLD * np.median(np.abs(curvatures))
    return float(slopes[-2] + (_SLOPE_MARGIN * curvatures[-1] if is_curved else 0.0))
