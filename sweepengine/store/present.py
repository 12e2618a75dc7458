"""The store's present: the latest date of its series, disregarding rows misdated in the future.

Relative times such as "-1d", silences and retention are all counted from it. All times here are
seconds since 1970. A present that is too late hides incidents and drops rows, while one that is
too early only widens a period, so doubtful rows are disregarded.
"""

from collections.abc import Callable
from datetime import datetime

import numpy as np

from sweepengine.arrays import Bools, Floats
from sweepengine.store.reader import Store
from sweepengine.store.schema import POINTS

_JUMP_QUANTILE, _JUMP_FACTOR = 0.9, 3.0  # a jump exceeds this multiple of that interval quantile
_MAX_DETACHED_ROWS = 5  # more rows after a jump mean that the series has resumed
_CLOCK_TOLERANCE_SECONDS = 14 * 3600  # dates without a zone may be this far ahead of UTC


def get_present(store: Store) -> float:
    """Return the store's present, or NaN if no series has dates."""
    return store.derived(_compute_store_present)


def compute_present(last_times: Floats, read_times: Callable[[int], Floats], now: float) -> float:
    """Return the latest regular end of any series, or NaN if there is none.

    Parameters
    ----------
    last_times
        An upper bound of each series' times; NaN for a series without dates.
    read_times
        Returns the times of the series with this index. It is called only for the latest series.
    now
        The wall-clock time. Series that lie wholly after it count only if there are no others.
    """
    present = future_present = -np.inf
    for index in np.argsort(-last_times)[: np.count_nonzero(~np.isnan(last_times))].tolist():
        if last_times[index] <= present:
            break
        times = read_times(index)
        if (times <= now + _CLOCK_TOLERANCE_SECONDS).any():
            present = max(present, find_regular_end(times, now))
        else:
            future_present = np.fmax(future_present, find_regular_end(times, now))
    return next((float(time) for time in (present, future_present) if time > -np.inf), np.nan)


def find_regular_end(times: Floats, now: float) -> float:
    """Return the last of a series' `times`, without the rows that are detached from its end.

    Rows are detached if they follow a jump in time, and are either few or later than `now`.
    """
    times = np.unique(times[np.isfinite(times)])
    if len(times) < 3:
        return float(times[-1]) if len(times) else np.nan
    intervals = np.diff(times)
    is_jump = intervals > _JUMP_FACTOR * np.quantile(intervals, _JUMP_QUANTILE, method="lower")
    is_among_last = np.arange(len(intervals), 0, -1) <= _MAX_DETACHED_ROWS
    is_future = times > now + _CLOCK_TOLERANCE_SECONDS
    detaches = is_jump & (is_among_last | (is_future[1:] & ~is_future[:-1]))
    return float(times[detaches.argmax()] if detaches.any() else times[-1])


def has_dates(store: Store) -> Bools:
    """Return for each series whether its times are dates."""
    return np.strings.startswith(store.column(POINTS, "time_type").astype(str), "datetime")


def _compute_store_present(store: Store) -> float:
    def read_times(series_index: int) -> Floats:
        dates = np.asarray(store.time(series_index), "datetime64[us]")
        return np.asarray((dates - np.datetime64(0, "us")) / np.timedelta64(1, "s"))

    last_times = store.column(POINTS, "last_time")
    last_times = np.where(np.isnan(last_times), np.inf, last_times)  # format 1 stores none
    runs = store.record()["runs"]
    now = datetime.fromisoformat(runs[-1]["started"]) if runs else datetime.now()
    last_times[~has_dates(store)] = np.nan
    return compute_present(last_times, read_times, now.timestamp())
