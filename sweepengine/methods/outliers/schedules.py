"""Outliers that recur at one time of the day, the week or the month, and so are normal."""

import numpy as np
from scipy.special import bdtrc

from sweepengine.arrays import Bools, Floats, Int64s
from sweepengine.methods.outliers import constants
from sweepengine.methods.outliers.channel import Channel
from sweepengine.methods.outliers.point_anomalies import PointFit
from sweepengine.methods.outliers.ragged import Ragged

DAY = 86_400.0
WEEK, _MONTH = 7 * DAY, 30.44 * DAY
_ONE_MONTH = np.timedelta64(1, "M")
_MIN_REPEATS = 3
_KEY_STRIDE = 100 * DAY  # separates the phases of different series
_HEIGHT_TOLERANCE = 1.5  # of the median scheduled residual, by which the margin widens


def widen_scheduled_margins(channel: Channel, fit: PointFit) -> None:
    """Widen the margins of `fit` in place, at the outliers that keep a schedule."""
    for sign, margins in ((1, fit.upper_margin), (-1, fit.lower_margin)):
        rows = np.flatnonzero(sign * fit.residual > margins)
        rows = rows[channel.is_dated[channel.layout.find_series(rows)]]
        if len(rows) < _MIN_REPEATS:
            continue
        series, is_scheduled = channel.layout.find_series(rows), np.zeros(len(rows), np.bool_)
        for period, phases in _compute_phases(channel.times[rows]):
            is_scheduled |= _test_recurrence(channel, series, period, phases)
        if is_scheduled.any():
            rows = rows[is_scheduled]
            groups = Ragged.from_lengths(np.unique(series[is_scheduled], return_counts=True)[1])
            heights = groups.compute_median(sign * fit.residual[rows])
            margins[rows] += _HEIGHT_TOLERANCE * groups.repeat(heights)


def _compute_phases(times: Floats) -> list[tuple[float, Floats]]:
    """Return each calendar period with the phases in it; in a month from its start and its end."""
    months = np.floor(times).astype("M8[s]").astype("M8[M]")
    start, end = (
        month.astype("M8[s]").astype(np.float64) for month in (months, months + _ONE_MONTH)
    )
    return [
        (DAY, times % DAY),
        (WEEK, times % WEEK),
        (_MONTH, times - start),
        (_MONTH, end - times),
    ]


def _test_recurrence(channel: Channel, series: Int64s, period: float, phases: Floats) -> Bools:
    """Return which outliers share their phase with one in most cycles, and more than by chance."""
    intervals, lengths = channel.interval[series], channel.layout.lengths[series]
    cycle_counts = channel.steps[channel.layout.last_rows[series]] * intervals / period
    # A job may start a few readings early or late, where readings are minutes apart.
    tolerances = np.where(intervals < DAY / 100, 3.5, 0.5) * intervals
    keys = series * _KEY_STRIDE + phases
    ascending = np.sort(keys)
    counts = ascending.searchsorted(keys + tolerances) - ascending.searchsorted(keys - tolerances)
    rates = np.minimum(np.bincount(series)[series] / lengths * 2 * tolerances / intervals, 1)
    chances = bdtrc(counts - 1, np.maximum(np.ceil(cycle_counts).astype(np.int64), counts), rates)
    is_significant = chances * period / intervals < constants.SCHEDULE_SIGNIFICANCE
    return np.asarray(is_significant & (counts >= np.maximum(cycle_counts / 2, _MIN_REPEATS)))
