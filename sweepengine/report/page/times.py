"""A series' time axis in the page's format. Axes are cached, since most series share one."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweepengine.arrays import Array, Int64s
from sweepengine.query.outliers.tables import within
from sweepengine.query.scope import Period
from sweepengine.query.stored import StoredSeries
from sweepengine.report.page.packing import NumberList
from sweepengine.report.time_axis import ChartAxis, build_series_axis
from sweepengine.text import escape_control_characters

_DAY_MS = 86_400_000
_MAX_CACHED_AXES = 16
_MAX_CACHED_ROWS = 100_000


class PageTimes(NamedTuple):
    axis: ChartAxis
    x: Array  # `axis.coordinates` as the page's numbers
    record: dict[str, Any]

    @classmethod
    def from_axis(cls, axis: ChartAxis) -> PageTimes:
        x = convert_to_page(axis, axis.coordinates)
        # Whole milliseconds, or a fraction of the shortest interval, so that times stay distinct.
        intervals = np.diff(x)
        step = 1.0 if axis.zone else min(intervals[intervals > 0].min(initial=np.inf) / 1e4, 1.0)
        record = {
            "time_axis": {
                "label": escape_control_characters(axis.label),
                "is_date": bool(axis.zone),
            },
            "x": NumberList("x", x.astype(np.float64), step or 1e-300),
            "rows": NumberList("rows", axis.rows),
            "n_rows": len(x),
        }
        return cls(axis, x, record)

    def select_indices(self, indices: Int64s | slice) -> dict[str, Any]:
        """Return the record with only these `indices` of the axis."""
        if isinstance(indices, slice):
            return self.record
        x, rows = self.record["x"], self.axis.rows
        return self.record | {
            "x": NumberList(x.stream, x.values[indices], x.step),
            "rows": NumberList("rows", rows[indices]),
        }


class PageTimesCache:
    """Gives each series its `PageTimes` within the report's period."""

    def __init__(self, period: Period) -> None:
        self._period, self._cache = period, dict[tuple[Any, ...], PageTimes]()

    def get_times(self, series: StoredSeries) -> PageTimes:
        if len(series.values) > _MAX_CACHED_ROWS:
            return self._build_times(series)
        about, time, finite = series.about, series.time, np.isfinite(series.values)
        metadata = about.time_name, about.time_unit, about.time_zone, time.dtype
        key = (*metadata, time.tobytes(), finite.all() or finite.tobytes())
        if key not in self._cache:
            if len(self._cache) == _MAX_CACHED_AXES:
                self._cache.clear()
            self._cache[key] = self._build_times(series)
        return self._cache[key]

    def _build_times(self, series: StoredSeries) -> PageTimes:
        return PageTimes.from_axis(
            build_series_axis(series, within(series, self._period, np.arange(len(series.values))))
        )


def convert_to_page(axis: ChartAxis, coordinates: Array) -> Array:
    """Convert `coordinates` to numbers. Dates become milliseconds in the series' local time."""
    if not axis.zone:
        return coordinates
    utc = coordinates.astype("datetime64[ms]").view(np.int64)
    if axis.zone == "UTC" or not len(utc):
        return utc
    days = utc // _DAY_MS
    first, last = int(days.min()), int(days.max())
    if last - first >= len(utc):
        return _convert_to_local(utc, axis.zone)
    # Per-timestamp conversion in pandas is needed only on days when the UTC offset changes.
    offsets = _compute_daily_offsets(axis.zone, first, last)
    local, is_transition_day = utc + offsets[days - first], (np.diff(offsets) != 0)[days - first]
    if is_transition_day.any():
        local[is_transition_day] = _convert_to_local(utc[is_transition_day], axis.zone)
    return np.asarray(local)


@lru_cache(maxsize=64)
def _compute_daily_offsets(zone: str, first_day: int, last_day: int) -> Int64s:
    """Return the UTC offset at the start of each day from `first_day` to `last_day + 1`."""
    starts = np.arange(first_day, last_day + 2) * _DAY_MS
    return _convert_to_local(starts, zone) - starts


def _convert_to_local(milliseconds: Int64s, zone: str) -> Int64s:
    dates = pd.DatetimeIndex(milliseconds.view("datetime64[ms]"), tz="UTC")
    return np.asarray(dates.tz_convert(zone).tz_localize(None)).view(np.int64)
