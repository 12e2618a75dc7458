"""The one tail fit, shared by the residuals of readings, table columns and the traits of peers.

A tail is extrapolated from two quantiles with Tukey's g-distribution, in which the value at normal
score z lies (exp(g z) - 1) / g from the median: g is 0 if Gaussian and 1 if lognormal. The sample
is chosen by a forward search (Atkinson and Riani): it starts from the middle values and grows
outwards, so outliers never take part in the fit.
"""

import math

import numpy as np

from sweepengine.arrays import Floats, Int64s
from sweepengine.kernels.jit import jit_expanded, jit_helper, jit_inlined, kernel, unsigned

MAX_CONTAMINATION = 0.24  # the share of the values on either side that the search starts without
_SEARCH_Z = 3.2  # the normal score up to which values join the sample
_MAX_SEARCH_STEPS = 30


@kernel
def fit_tails(
    ascending: Floats, bounds: Int64s, resolutions: Floats, z: Floats, max_g: Floats
) -> Floats:
    """Return 2 × samples: the lower and the upper fence, at normal score `z`, of each sample.

    Sample s is `ascending[bounds[s]:bounds[s + 1]]`, with quantisation step `resolutions[s]`.
    """
    fences = np.empty((2, len(z)))
    for index in range(len(z)):
        values = ascending[bounds[index] : bounds[index + 1]]
        fences[0, index], fences[1, index], _, _ = search_fences(
            values, resolutions[index], z[index], 0.0, max_g[index]
        )
    return fences


@jit_expanded
def search_fences(
    values: Floats, resolution: float, z: float, prior_g: float, max_g: float
) -> tuple[float, float, float, float]:
    """Return the lower and the upper fence of ascending `values`, and the g of the two tails.

    A tail gets a g of `prior_g` or more unless its values rule that out, and at most `max_g`.
    """
    count = len(values)
    first = max(int(MAX_CONTAMINATION * count), 1 if count > 3 else 0)
    stop = count - first
    lower = upper = lower_g = upper_g = 0.0
    for _ in range(_MAX_SEARCH_STEPS):
        near_lower, lower, lower_g = _fit_tail(values[first:stop], resolution, -z, prior_g, max_g)
        near_upper, upper, upper_g = _fit_tail(values[first:stop], resolution, z, prior_g, max_g)
        # A fence that would cut through many values shows that the tail goes on.
        min_dense_count = 3 + count / 500
        lower_count = first - count_below(values, lower)
        if lower_count < max(first / 3, min_dense_count):
            lower_count = first - count_below(values, near_lower)
        upper_count = count_below(values, np.nextafter(upper, np.inf)) - stop
        if upper_count < max((count - stop) / 3, min_dense_count):
            upper_count = count_below(values, np.nextafter(near_upper, np.inf)) - stop
        if lower_count <= 0 and upper_count <= 0:
            break
        first, stop = first - max(lower_count, 0), stop + max(upper_count, 0)
    return lower, upper, lower_g, upper_g


@jit_helper
def _fit_tail(
    values: Floats, resolution: float, z: float, prior_g: float, max_g: float
) -> tuple[float, float, float]:
    """Return the tail's values at `_SEARCH_Z` and at `z`, on the side of `z`'s sign, and its g."""
    count, side = len(values), math.copysign(1.0, z)
    # The outer quantile leaves about three values beyond it, and at least 0.5% of them.
    outer_z = min(max(math.sqrt(2 * math.log(max(count / 3, 1.0))) - 0.75, 1.28), 2.58)
    median = _get_quantile(values, 0.0, resolution)
    inner = abs(_get_quantile(values, side * outer_z / 2, resolution) - median)
    outer = abs(_get_quantile(values, side * outer_z, resolution) - median)
    opposite = abs(_get_quantile(values, -side * outer_z, resolution) - median)
    if not (outer > inner > 0 and opposite > 0):
        fence = median + side * 2 * (outer + resolution)
        return fence, fence, 0.0
    # g shows in the tail's own curvature, and more precisely in the skew, where there is one.
    curvature, curvature_error = math.log(outer / inner - 1) / (outer_z / 2), 3.6 / math.sqrt(count)
    skew, skew_error = math.log(outer / opposite) / outer_z, 1.3 / math.sqrt(count)
    skew_g = max(_shrink_estimate(skew, skew_error), min(prior_g, skew + 4 * skew_error))
    curvature_g = _shrink_estimate(curvature, 1.6 * curvature_error)
    g = min(max(curvature_g, min(skew_g, curvature + 3 * curvature_error)), max_g)
    # With a g of 0 the tail is Student's t, since the scale is estimated from few values.
    degrees = 0.6 * count
    scale = max(outer, min((outer + opposite) / 2, 1.3 * outer)) / outer_z
    near = far = 0.0
    for target_z in (_SEARCH_Z, abs(z)):
        student = scale * math.sqrt(degrees * math.expm1(target_z**2 / max(degrees - 0.5, 0.5)))
        skewed = outer * math.expm1(g * target_z) / math.expm1(g * outer_z) if g > 0 else 0.0
        near, far = far, max(student, skewed, outer + 1.5 * resolution)
    return median + side * near, median + side * far, g


@jit_inlined
def _shrink_estimate(estimate: float, error: float) -> float:
    """Return 0 for an `estimate` below its standard `error`, rising to it plus two errors."""
    return max(min(2 * (estimate - error), estimate + 2 * error), 0.0)


@jit_helper
def _get_quantile(values: Floats, z: float, resolution: float) -> float:
    """Return the value at normal score `z`, with ties spread evenly over one quantisation step."""
    count = len(values)
    position = min(max(math.erfc(-z / math.sqrt(2)) / 2 * count - 0.5, 0.0), count - 1.0)
    lower = upper = 0.0
    for index in (int(position), min(int(position) + 1, count - 1)):
        first = count_below(values, values[index] - resolution / 2)
        stop = count_below(values, np.nextafter(values[index] + resolution / 2, np.inf))
        offset = resolution * ((index - first + 0.5) / (stop - first) - 0.5)
        lower, upper = upper, values[index] + offset
    return lower + (position - int(position)) * (upper - lower)


@jit_helper
def count_below(values: Floats, limit: float) -> int:
    """`np.searchsorted`, which takes numba five times as long to compile."""
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[unsigned(middle)] < limit else (low, middle)
    return low
