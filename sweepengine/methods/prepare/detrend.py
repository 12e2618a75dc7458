"""The trend of a series, by any of the kinds of detrending.

Every kind sees one feature at a time, in ascending time, centred and scaled, so the result
depends neither on the order of the rows nor on the units of time and value.
"""

import re
from collections.abc import Callable

import numpy as np
lazy from scipy.ndimage import median_filter

from sweepengine.arrays import Array, Bools, Floats, Int64s
from sweepengine.errors import InputError
lazy from sweepengine.kernels.trend.emd import extract_smoothest_mode
lazy from sweepengine.kernels.trend.savgol import slide_cubic
lazy from sweepengine.methods.prepare.curve import fit_curve_in_time
lazy from sweepengine.methods.prepare.season import fit_trend_and_seasons

_ALIASES = {"savitzkygolay": "savgol", "savitzkygolayfilter": "savgol", "rollingmedian": "median"}
_EMD_POINTS = 2048
# A fit to fewer points leaves residuals so similar that any deviation is flagged as an outlier.
_MIN_POINTS_FOR_LINE, _MIN_POINTS_FOR_CURVE = 4, 8
# Relative to the range of the middle 90% of the values.
_ROUNDING_TOLERANCE = 1e-11
_NOISELESS_TOLERANCE = 1e-8
_FIT_ERROR_TOLERANCE = 1e-4


def check_detrend(kind: str) -> str:
    """Return the canonical name of a kind of detrending.

    Raises
    ------
    InputError
        If the kind is unknown.
    """
    letters = re.sub(r"[\W_]", "", str(kind).lower())
    name = _ALIASES.get(letters, letters)
    if name not in _KINDS:
        raise InputError(f"Unknown detrend {kind!r}. Choose one of: {', '.join(_KINDS)}.")
    return name


def fit_trend(values: Floats, time: Array | None, kind: str) -> Floats:
    """Fit the trend of each feature of one series.

    Parameters
    ----------
    values
        Finite rows × features, three rows or more.
    time
        One number or date per row, in any order; None stands for the row numbers.
    kind
        A name that `check_detrend` accepts.

    Returns
    -------
    ndarray
        The trend, with the shape, order and units of `values`.
    """
    fit = _KINDS[kind if kind in _KINDS else check_detrend(kind)]
    if len(values) < (_MIN_POINTS_FOR_LINE if fit is _fit_linear else _MIN_POINTS_FOR_CURVE):
        return np.tile(np.median(values, axis=0), (len(values), 1))
    order, ascending = _sort_times(time, len(values))
    trend = np.empty(values.shape)
    for feature in range(values.shape[1]):
        trend[order, feature] = _fit_feature(fit, ascending, values[order, feature])
    return trend


def _sort_times(time: Array | None, n: int) -> tuple[Int64s | slice, Floats]:
    """Return the row order by time, and the sorted times from 0 in units of the median step."""
    rows = np.arange(n, dtype=np.float64)
    if time is None or not (has_time := np.isfinite(time)).any():
        return slice(None), rows
    ticks = time[has_time].view(np.int64) if time.dtype.kind in "mM" else time[has_time]
    # Integers are subtracted first: nanosecond dates do not fit in a float.
    elapsed = ticks - ticks.min()
    elapsed = (elapsed.view(np.uint64) if elapsed.dtype == np.int64 else elapsed).astype(np.float64)
    if len(elapsed) < n:
        elapsed = np.interp(rows, rows[has_time], elapsed)
    order: Int64s | slice = slice(None)
    if (elapsed[1:] < elapsed[:-1]).any():
        order = np.argsort(elapsed, kind="stable")
    elapsed = elapsed[order]
    gaps = elapsed[1:] - elapsed[:-1]
    gaps = np.sort(gaps[gaps > 0])
    return order, elapsed / gaps[len(gaps) // 2] if len(gaps) else rows


def _fit_feature(
    fit: Callable[[Floats, Floats, float], Floats], time: Floats, values: Floats
) -> Floats:
    ascending = np.sort(values)
    centre, extent = ascending[len(values) // 2], ascending[-1] - ascending[0]
    if extent == 0:
        return values
    # The bulk sets the precision: one huge spike must not make the rest look like rounding.
    tail = len(values) // 20
    scale = ascending[-1 - tail] - ascending[tail] or extent
    trend = centre + scale * fit(time, (values - centre) / scale, _ROUNDING_TOLERANCE**2)
    exact = _find_exact_fits(np.abs(values - trend), scale, np.spacing(abs(centre) + scale))
    if 2 * np.count_nonzero(exact) < len(values) and _is_below_resolution(trend, ascending):
        return np.full(len(values), centre)
    return np.where(exact, values, trend)


def _find_exact_fits(errors: Floats, scale: float, rounding: float) -> Bools:
    """Return a mask of the residuals that are numerical error, which scaling would amplify.

    Unlike noise, such errors are tiny and vary widely in magnitude.
    """
    ascending = np.sort(errors)
    typical, large = ascending[len(errors) // 2], ascending[len(errors) * 9 // 10]
    if _ROUNDING_TOLERANCE * scale < large and (
        typical < _NOISELESS_TOLERANCE * scale
        or 4 * typical < min(large, _FIT_ERROR_TOLERANCE * scale / 4)
    ):
        return errors <= _FIT_ERROR_TOLERANCE * scale
    return errors <= max(_ROUNDING_TOLERANCE * scale, 2 * rounding if typical <= rounding else 0.0)


def _is_below_resolution(trend: Floats, ascending: Floats) -> bool:
    """Whether the values are quantised, and the trend is small beside the step between levels."""
    min_repeat_count = max(len(ascending) // 10, 10)
    if not (ascending[min_repeat_count:] == ascending[:-min_repeat_count]).any():
        return False
    steps = np.diff(ascending)
    return bool(3 * trend.std() < steps[steps > 0].min())


def _fit_linear(time: Floats, values: Floats, floor: float) -> Floats:
    centred = time - time.mean()
    line: Floats = values.mean() + centred * ((centred * values).sum() / (centred**2).sum())
    return line


def _fit_savgol(time: Floats, values: Floats, floor: float) -> Floats:
    return slide_cubic(time, values, min(max(len(values) // 8, 21) | 1, len(values)))


def _fit_median(time: Floats, values: Floats, floor: float) -> Floats:
    window = min(max(len(values) // 10, 15), len(values) - 1) | 1
    # On a slope a plain rolling median returns the points themselves, and lags at both ends.
    baseline = fit_curve_in_time(time, values, window // 2, floor, degree=3).fit
    level: Floats = median_filter(values - baseline, window, mode="mirror")
    return baseline + level


def _fit_emd(time: Floats, values: Floats, floor: float) -> Floats:
    differences = np.diff(values)
    if np.count_nonzero(differences[1:] * differences[:-1] < 0) < 3 or 2 * np.count_nonzero(
        differences
    ) < len(differences):
        return _fit_median(time, values, floor)  # sifting would leave spikes in the trend
    low, high = np.quantile(values, [0.02, 0.98])
    values = values.clip(2 * low - high, 2 * high - low)  # a huge spike would ring in every mode
    # Sifting needs even steps, and the smoothest mode needs few: use the means of equal bins.
    n_bins = min(len(values), _EMD_POINTS)
    position = time * ((n_bins - 1) / time[-1])
    bins = np.rint(position).astype(np.int64)
    counts = np.bincount(bins)
    filled = np.flatnonzero(counts)
    centres, means = (
        np.bincount(bins, weights)[filled] / counts[filled] for weights in (position, values)
    )
    steps = np.arange(n_bins, dtype=np.float64)
    even = np.interp(steps, centres, means)
    # Sifting mirrors the series at its ends, which would flatten a trend that rises there.
    baseline = np.polynomial.Polynomial.fit(steps, even, min(3, n_bins // 8))(steps)
    deviation = (even - baseline).std() or 1.0  # the stopping thresholds are absolute
    smoothest = extract_smoothest_mode((even - baseline) / deviation)
    trend: Floats = np.interp(position, steps, baseline + smoothest * deviation)
    return trend


def _fit_auto(time: Floats, values: Floats, floor: float) -> Floats:
    return fit_trend_and_seasons(time, values, floor)


_KINDS = {
    "linear": _fit_linear,
    "savgol": _fit_savgol,
    "emd": _fit_emd,
    "median": _fit_median,
    "auto": _fit_auto,
}
