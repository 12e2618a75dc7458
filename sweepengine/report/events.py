"""The events and the expected band that charts draw. Only the default rule has either."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweepengine.arrays import Array, Floats, Int64s
from sweepengine.methods.outliers.band import Band
from sweepengine.query.outliers.band import read_band
from sweepengine.query.outliers.rules import Rule
from sweepengine.query.result import Result
from sweepengine.query.stored import StoredSeries
from sweepengine.report.time_axis import convert_timestamps

_EVENT_OPTIONS = ("series", "where", "start", "end", "sensitivity", "new")


class Peaks(NamedTuple):
    """The row and the feature index of each event's peak."""

    rows: Int64s
    features: Int64s


def query_events(result: Result, rule: Rule, options: Mapping[str, Any]) -> pd.DataFrame | None:
    if rule.name != "score":
        return None
    arguments = {key: options[key] for key in _EVENT_OPTIONS if options.get(key) is not None}
    return result.events(**arguments)


def find_band(series: StoredSeries, rule: Rule) -> Band | None:
    """Return None under another rule, or if no reading has a band, as in formats 1 and 2."""
    if rule.name != "score":
        return None
    band = read_band(series, rule.threshold)
    return None if np.isnan(band.expected).all() else band


def get_band_limits(
    series: StoredSeries, band: Band, rows: Int64s, feature: int
) -> tuple[Floats, Floats]:
    """Return `lower` and `upper`. A limit far off the chart, or infinite, is clipped to draw it."""
    values = series.values[:, feature]
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    bounds = low - (high - low), high + (high - low)
    return band.lower[rows, feature].clip(*bounds), band.upper[rows, feature].clip(*bounds)


def locate_peaks(series: StoredSeries, events: Mapping[str, Array]) -> Peaks:
    """`events` holds the columns of `Result.events` for this series."""
    rows = events["first_row"].astype(np.int64)
    peak_times = events["peak_time"]
    if series.time.dtype.kind == "M":
        peak_times = convert_timestamps(peak_times)
    for index, (last_row, time) in enumerate(zip(events["last_row"], peak_times, strict=True)):
        rows[index] += (series.time[rows[index] : last_row + 1] == time).argmax()
    features = np.zeros(len(rows), np.int64)
    if series.values.shape[1] > 1:
        for index, names in enumerate(events["features"]):  # the peak's feature is listed first
            is_first = [f"{names}, ".startswith(f"{name}, ") for name in series.about.features]
            features[index] = np.argmax(is_first)
    return Peaks(rows, features)
