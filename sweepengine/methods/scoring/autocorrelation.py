"""How many consecutive points of a series count as one independent sample."""

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s

_MIN_DECORRELATION = 1e-9


def estimate_autocorrelation_times(values: Floats, group: Int32s, bounds: Int64s) -> Floats:
    """Return each series' integrated autocorrelation time (1 + r) / (1 − r), at least 1.

    r is the lag-1 autocorrelation within groups, so persistent regimes do not raise it. It comes
    from von Neumann's ratio with absolute values: for Gaussian points, the mean step is √(2 − 2r)
    times the mean deviation.

    Parameters
    ----------
    values
        Points × features, in row order.
    group
        Each point's group within its series. Points with a negative one are ignored.
    """
    series_count, is_grouped = len(bounds) - 1, group >= 0
    series = np.repeat(np.arange(series_count), np.diff(bounds))[is_grouped]
    values, key = values[is_grouped], series * (group.max() + 1) + group[is_grouped]
    sizes = np.bincount(key)[key]
    deviations = sum(np.abs(column - np.bincount(key, column)[key] / sizes) for column in values.T)
    is_step = key[1:] == key[:-1]
    steps = np.abs(np.diff(values, axis=0)).sum(axis=1)[is_step]
    mean_step = _average_by_series(steps, series[1:][is_step], series_count)
    mean_deviation = _average_by_series(np.asarray(deviations), series, series_count)
    with np.errstate(divide="ignore", invalid="ignore"):
        decorrelation = np.nan_to_num((mean_step / mean_deviation) ** 2 / 2, nan=1)  # 1 − r
    return np.asarray(2 / decorrelation.clip(_MIN_DECORRELATION, 1) - 1)


def _average_by_series(values: Floats, series: Int64s, series_count: int) -> Floats:
    counts = np.bincount(series, minlength=series_count)
    return np.bincount(series, values, series_count) / np.maximum(counts, 1)
