"""A series' fence: the core distance beyond which a point is an outlier.

The fence is the typical core distance times the multiple that Gaussian noise of the same length
rarely reaches. A core distance of 0 marks a point on a level: a value min_samples points share.
"""

import math

from sweepengine.arrays import Floats
from sweepengine.kernels.jit import jit_helper, jit_vectorized, kernel

# Of Gaussian noise in one feature, with min_samples a tenth of the points, in standard deviations.
_GAUSSIAN_CORE_EDGE = 1.28  # a far point at z has core distance z minus this
_GAUSSIAN_TYPICAL = 0.245  # the mean core distance
_GAUSSIAN_USUAL = 0.70  # its 95th percentile

_FALSE_ALARMS = 0.03  # share of clean Gaussian series with any flag
_TRIM = 5.0  # core distances beyond this many 95th percentiles are left out of the typical one
_RARE = 100  # outliers are expected to be at most one in this many points
_SEVERAL = 5  # fewer far points leave the verdict on the others as it was; more lower the fence,
_STEP_UP = 150  # at most to that of a series this long
_EXTREME = 4.0  # three points this many times past the fence mark a heavy tail,
_HEAVY_TAIL = 1.3  # whose fence is at least this much wider
_DILUTION = 4  # points on levels shrink the typical distance at most this many times


@jit_vectorized
def _count_above(distances: Floats, limit: float) -> int:
    count = 0
    for i in range(len(distances)):
        count += distances[i] > limit
    return count


@jit_vectorized
def _sum_up_to(distances: Floats, limit: float) -> float:
    total = 0.0
    for i in range(len(distances)):
        total += distances[i] if distances[i] <= limit else 0.0
    return total


@jit_helper
def _positive_range(distances: Floats) -> tuple[float, float]:
    least, greatest = math.inf, 0.0
    for distance in distances:
        if 0.0 < distance < least:
            least = distance
        if distance > greatest:
            greatest = distance
    return least, greatest


@jit_helper
def _exceeded_by(distances: Floats, count: int, low: float, high: float) -> float:
    """About the least value that at most `count` distances exceed, found by bisection."""
    for _ in range(16):
        middle = math.sqrt(low) * math.sqrt(high)
        if _count_above(distances, middle) > count:
            low = middle
        else:
            high = middle
    return high


@jit_helper
def _rare_count(n: int) -> float:
    """The greatest number of points, out of `n`, that still counts as rare."""
    return n / _RARE + min(2.0, n / 4)


@jit_helper
def _gaussian_multiple(n: int, outliers: float) -> float:
    """The multiple of the typical distance that `outliers` of `n` Gaussian points rarely reach."""
    tail = 2 * math.log(2 * n / outliers / _FALSE_ALARMS)
    z = math.sqrt(tail - math.log(2 * math.pi * tail))  # the normal quantile, to 1%
    # Fitted by simulation: short series have a larger share of neighbours, the shortest no scale.
    shortness = (n + 10) / (n + 22) * (math.pow(5 / n, 6.0) if n < 5 else 1.0)
    return (z - _GAUSSIAN_CORE_EDGE) / _GAUSSIAN_TYPICAL * shortness


@jit_helper
def _exponent(typical: float, usual: float, n: int, n_features: int) -> float:
    """The power to which the fence's multiple is raised: 1 in one feature, and less in several.

    Core distances differ less from each other as the points fill more dimensions.
    """
    seen = math.log(usual / typical) / math.log(_GAUSSIAN_USUAL / _GAUSSIAN_TYPICAL)
    seen *= 1.1 + 3 / math.sqrt(n)  # allows for its sampling error
    least = 1 / math.sqrt(n_features) if n >= 5 else 1.0  # that of independent features
    return least if seen < least else seen if seen < 1.0 else 1.0


@jit_helper
def _fence(distances: Floats, typical: float, exponent: float, caution: float) -> float:
    """The Gaussian fence, moved in for several plain outliers and out for a heavy tail."""
    n = len(distances)
    extreme = typical * math.pow(_EXTREME * caution * _gaussian_multiple(n, 1.0), exponent)
    heavy_tail = _count_above(distances, extreme) >= 3
    # Benjamini and Hochberg's step-up: several far points need not be as far as one alone.
    found = 1.0 if heavy_tail else float(n // _STEP_UP)
    while True:
        expected = found if found >= _SEVERAL else 1.0
        multiple = caution * _gaussian_multiple(n, expected)
        found = float(_count_above(distances, typical * math.pow(multiple, exponent)))
        if found >= expected or expected == 1.0:
            break
    crowding = math.sqrt(found / _rare_count(n))
    widening = max(crowding, _HEAVY_TAIL if heavy_tail else 1.0)
    return typical * math.pow(multiple * widening, exponent)


@jit_helper
def typical_and_fence(
    distances: Floats, resolution: float, n_features: int, caution: float
) -> tuple[float, float]:
    """The typical core distance and the fence, which `caution` widens; both are above 0.

    `resolution` is the least distance between two levels, or infinity.
    """
    n = len(distances)
    off_level = _count_above(distances, 0.0)
    least, greatest = _positive_range(distances)
    if off_level <= _rare_count(n):
        # The step between levels is the only scale; from a single level, any departure stands out.
        typical = (resolution if resolution < math.inf else least / _RARE) / _DILUTION
        exponent = 1.0
    else:
        counted = n if n < _DILUTION * off_level else _DILUTION * off_level
        usual = _exceeded_by(distances, counted // 20 + 1 + (counted >= 10), least, greatest)
        limit = _TRIM * usual
        total = _sum_up_to(distances, limit)
        if resolution <= limit:  # quantised: rounding hid these distances, some part of a step each
            total += (counted - off_level) * resolution / _DILUTION
        typical = total / (counted - _count_above(distances, limit))
        exponent = _exponent(typical, usual, n, n_features)
    return typical, _fence(distances, typical, exponent, caution)


@kernel
def find_fence(
    distances: Floats, resolution: float, n_features: int, caution: float
) -> tuple[float, float]:
    """`typical_and_fence`, for core distances that were found in numpy."""
    return typical_and_fence(distances, resolution, n_features, caution)
