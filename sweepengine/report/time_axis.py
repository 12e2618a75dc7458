"""The horizontal coordinate of each row of a series."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sweepengine.arrays import Array, Floats, Int64s
from sweepengine.query.stored import StoredSeries
from sweepengine.report.labels import append_unit
from sweepengine.series import About

# Date axes support the years 1 to 9999, margins included, at millisecond resolution.
_MIN_DATE_MS = np.datetime64("0200", "ms").astype(np.int64)
_MAX_DATE_MS = np.datetime64("9800", "ms").astype(np.int64)


@dataclass(frozen=True)
class ChartAxis:
    coordinates: Array  # ascending dates or floats
    rows: Int64s  # the row at each coordinate
    label: str
    zone: str = ""  # set if `coordinates` holds dates
    origin: np.datetime64 | None = None  # set if dates are shown as seconds after it
    by_row: bool = False

    def convert_times(self, times: Array) -> Array:
        """Convert `times`, which may be pandas Timestamps, to coordinates of this axis."""
        if self.zone or self.origin is not None:
            times = convert_timestamps(times)
        if self.origin is not None:
            return np.asarray((times - self.origin) / np.timedelta64(1, "s"))
        return times if self.zone else times.astype(np.float64)

    def locate_rows(self, series: StoredSeries, rows: Int64s) -> Array:
        """Return the coordinates of `rows`, which need not lie within this axis' range."""
        return rows.astype(np.float64) if self.by_row else self.convert_times(series.time[rows])

    def get_event_intervals(self, events: Mapping[str, Array]) -> Array:
        """Return events × 2: the start and end coordinates of these rows of `Result.events`."""
        if self.by_row:
            return np.column_stack([events["first_row"], events["last_row"]]).astype(np.float64)
        return np.sort(
            np.column_stack([self.convert_times(events[key]) for key in ("start", "end")])
        )


def convert_timestamps(times: Array) -> Array:
    """Convert pandas Timestamps, or datetime64 values, to datetime64 in UTC."""
    if times.dtype.kind == "M":
        return times
    return np.array([pd.Timestamp(time).to_datetime64() for time in times])


def build_series_axis(series: StoredSeries, rows: Int64s) -> ChartAxis:
    """Order `rows` by time, or by row number if any point lacks a time."""
    has_value = np.asarray(np.isfinite(series.values).any(axis=1))
    has_time = np.isfinite(series.time)
    if not series.about.time_name or (has_value & ~has_time).any():
        rows = _trim_missing(rows, has_value)
        return ChartAxis(rows.astype(np.float64), rows, "row", by_row=True)
    rows = rows[has_time[rows]]
    rows = _trim_missing(rows[np.argsort(series.time[rows], kind="stable")], has_value)
    return build_time_axis(series.time, rows, series.about)


def build_time_axis(time: Array, rows: Int64s, about: About) -> ChartAxis:
    """Build the axis of `rows`, which are sorted by `time`."""
    times = time[rows]
    if time.dtype.kind != "M":
        label = append_unit(about.time_name, about.time_unit)
        return ChartAxis(times.astype(np.float64), rows, label)
    first, last = times[[0, -1]].astype("datetime64[ms]").view(np.int64) if len(times) else (0, 0)
    is_submillisecond = last - first < len(times) - 1 and times[0] != times[-1]
    if first > _MIN_DATE_MS and last < _MAX_DATE_MS and not is_submillisecond:
        label = append_unit(about.time_name, about.time_zone)
        return ChartAxis(times, rows, label, about.time_zone or "UTC")
    seconds: Floats = (times - times[0]) / np.timedelta64(1, "s")
    return ChartAxis(seconds, rows, f"seconds after {times[0]}", origin=times[0])


def _trim_missing(rows: Int64s, has_value: Array) -> Int64s:
    """Drop the missing rows before the first point and after the last."""
    indices = np.flatnonzero(has_value[rows])
    return rows[indices[0] : indices[-1] + 1] if len(indices) else rows[:0]
