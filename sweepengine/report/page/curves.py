"""A series' curve and clusters for the page, downsampled and quantized to limit the file size."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.methods.outliers.band import Band
from sweepengine.query.stored import StoredSeries
from sweepengine.report.downsampling import select_extrema, select_one_per_pixel
from sweepengine.report.events import get_band_limits
from sweepengine.report.features import project_to_plane, select_features
from sweepengine.report.labels import get_feature_label
from sweepengine.report.page.findings import Highlights
from sweepengine.report.page.packing import NumberList
from sweepengine.report.page.times import PageTimes
from sweepengine.report.time_axis import ChartAxis
from sweepengine.text import escape_control_characters

_POINT_LIMITS = (50_000, 20_000, 10_000, 5_000, 2_000)
_MAX_TOTAL_VALUES, _MAX_FINE_VALUES = 4_000_000, 1_500_000
_FINE_LEVELS, _COARSE_LEVELS = 30_000, 30
_BAND_LEVELS = 50  # quantization steps per median width of the band
_MIN_BIN_COUNT = 1_000  # about one per pixel
_RASTER_RESOLUTION = 120  # per side of a scatter plot, which is a few hundred pixels wide


@dataclass(frozen=True)
class Resolution:
    """The resolution of each curve, which falls as the report's total value count grows."""

    max_points: int
    levels: int  # quantization steps per median absolute difference of consecutive readings

    @classmethod
    def from_sizes(cls, point_counts: Int64s, feature_counts: Int64s) -> Resolution:
        for max_points in _POINT_LIMITS:
            value_count = (np.minimum(point_counts, max_points) * feature_counts).sum()
            if value_count <= _MAX_TOTAL_VALUES:
                break
        return cls(max_points, _FINE_LEVELS if value_count <= _MAX_FINE_VALUES else _COARSE_LEVELS)


def build_curve_record(
    series: StoredSeries,
    times: PageTimes,
    highlights: Highlights,
    band: Band | None,
    labels: Int32s | None,
    resolution: Resolution,
) -> dict[str, Any]:
    """Return the series' times, a panel for each selected feature, and the cluster labels."""
    axis, features = times.axis, select_features(series, highlights.features)
    values = [series.values[:, feature].take(axis.rows) for feature in features]
    required_rows = np.append(highlights.outlier_rows, highlights.peak_rows)
    indices = _select_indices(values, axis, required_rows, resolution.max_points)
    rows, panels = axis.rows[indices], []
    is_table = series.values.shape[1] > 1 and axis.by_row
    for feature, column in zip(features, values, strict=True):
        numbers = _quantize("values", column[indices], resolution)
        panel = {
            "name": escape_control_characters(get_feature_label(series, feature)),
            "values": numbers,
        }
        if series.trend is not None and not np.isnan(trend := series.trend[rows, feature]).all():
            panel["trend"] = NumberList("trend", trend, numbers.step)
        if band and not is_table:
            panel |= _encode_band(*get_band_limits(series, band, rows, feature))
        panels.append(panel)
    record = times.select_indices(indices) | {"features": panels}
    if series.values.shape[1] > 1:
        record |= {"n_features": series.values.shape[1], "is_table": is_table}
        if labels is not None:
            outlier_rows = highlights.outlier_rows
            record |= build_scatter_record(series, axis.rows, outlier_rows, labels, resolution)
    elif labels is not None:
        record["labels"] = NumberList("labels", labels.take(rows), is_delta=False)
    return record


def _encode_band(lower: Floats, upper: Floats) -> dict[str, NumberList]:
    """Encode the band by its lower limit and its width, which is often constant."""
    with np.errstate(all="ignore"):
        width = upper - lower
    positive_widths = width[np.isfinite(width) & (width > 0)]
    if not len(positive_widths):
        return {}
    step = float(np.median(positive_widths)) / _BAND_LEVELS
    return {"lower": NumberList("lower", lower, step), "width": NumberList("width", width, step)}


def build_member_curve(values: Floats, times: PageTimes, resolution: Resolution) -> dict[str, Any]:
    """Like `build_curve_record`, for a member of a peer group, which has no findings."""
    indices = _select_indices([values], times.axis, np.empty(0, np.int64), resolution.max_points)
    panel = {"name": "value", "values": _quantize("values", values[indices], resolution)}
    return times.select_indices(indices) | {"features": [panel]}


def build_scatter_record(
    series: StoredSeries,
    requested_rows: Int64s,
    outlier_rows: Int64s,
    labels: Int32s,
    resolution: Resolution,
) -> dict[str, Any]:
    """Return the points among `requested_rows` in two dimensions, with their cluster labels."""
    points, names = project_to_plane(series)
    is_requested = np.isin(series.rows, requested_rows)
    rows, (x, y) = series.rows[is_requested], points[is_requested].T
    if not len(rows):
        return {}
    if len(rows) > resolution.max_points // 4:
        # Outliers may squeeze the other points into a few pixels, so the limits exclude them.
        is_outlier = np.isin(rows, outlier_rows)
        x_limits, y_limits = (
            (axis[~is_outlier].min(initial=axis.max()), axis[~is_outlier].max(initial=axis.min()))
            for axis in (x, y)
        )
        indices = np.union1d(
            select_one_per_pixel(x, y, x_limits, y_limits, _RASTER_RESOLUTION),
            np.flatnonzero(is_outlier),
        )
        rows, x, y = rows[indices], x[indices], y[indices]
    record = {
        "names": list(map(escape_control_characters, names)),
        "rows": NumberList("rows", rows),
        "x": _quantize("plane", x, resolution),
        "y": _quantize("plane", y, resolution),
        "labels": NumberList("labels", labels[rows], is_delta=False),
    }
    return {"plane": record}


def _select_indices(
    values: list[Floats], axis: ChartAxis, required_rows: Int64s, max_points: int
) -> Int64s | slice:
    """Select all indices, or above `max_points` `required_rows` and the extrema of each bin."""
    if len(axis.rows) <= max_points:
        return slice(None)
    bin_count = max(max_points // (2 * len(values)), _MIN_BIN_COUNT)
    indices = [select_extrema(axis.coordinates, column, bin_count) for column in values]
    return np.unique(np.concatenate([*indices, np.flatnonzero(np.isin(axis.rows, required_rows))]))


def _quantize(stream: str, values: Floats, resolution: Resolution) -> NumberList:
    """Give `values` a quantization step that is small relative to their median difference."""
    finite = values[np.isfinite(values)]
    differences = np.abs(finite[1:] / 2 - finite[:-1] / 2)  # halved, so that none overflows
    differences = differences[differences > 0]
    if not len(differences):
        return NumberList(stream, values, float(np.abs(finite).max(initial=0)) * 1e-12 or 1.0)
    # A mostly constant series compresses well, so it gets more levels.
    levels = resolution.levels * (100 if len(differences) < len(finite) // 2 else 1)
    differences.partition(middle := len(differences) // 2)
    return NumberList(stream, values, float(differences[middle]) / levels * 2 or 1e-300)
