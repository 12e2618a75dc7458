"""A series over time, with its expected band, outliers, events and trend."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from sweepengine.arrays import Bools, Floats, Int64s
from sweepengine.errors import InputError
from sweepengine.methods.outliers.band import Band
from sweepengine.query.cells.one_series import get_best_variant
from sweepengine.query.columns import Columns
from sweepengine.query.outliers.rules import Rule
from sweepengine.query.result import Result
from sweepengine.query.stored import StoredSeries
from sweepengine.report.events import Peaks, find_band, get_band_limits, locate_peaks, query_events
from sweepengine.report.features import find_outlier_features, select_features
from sweepengine.report.figures import style
from sweepengine.report.figures.downsampled import draw_band, draw_dots, draw_line
from sweepengine.report.figures.time_ticks import configure_time_ticks, convert_to_matplotlib
from sweepengine.report.figures.titles import format_title, load_series
from sweepengine.report.labels import format_count, get_feature_label
from sweepengine.report.time_axis import ChartAxis, build_series_axis

_MAX_ANNOTATIONS = 8
_PANEL_HEIGHT = 0.8  # of the distance between two features' panels
_PEAK_STYLE = {"color": style.BLACK, "marker": "D", "markersize": 4}


@dataclass(frozen=True)
class _Findings:
    outlier_rows: Int64s
    outlier_panels: Int64s  # the feature index of each outlier, or −1 to mark it in every panel
    peaks: Peaks
    band: Band | None


def draw_series(
    result: Result,
    name: str | None = None,
    ax: Axes | None = None,
    *,
    feature: str | None = None,
    **options: Any,
) -> Axes:
    """Draw a series with its expected band, any trend, its outliers, and its events' peaks.

    Several features get a panel each; of more than six, those with the strongest findings.

    Parameters
    ----------
    result, name
        The name may be left out if the store has one series.
    ax
        Where to draw. By default a new pyplot figure.
    feature
        Draw this feature alone, in its own units.
    **options
        As for `Result.points`: `start`, `end`, `rule`, `sensitivity` and so on.
    """
    series = load_series(result, name)
    points = result.points(series.name, **options)
    rows, flagged = points["row"].to_numpy(), points["outlier"].to_numpy()
    scores = points["score"].to_numpy()
    if np.isnan(series.score[rows]).all():
        raise InputError(f"Series {series.name!r} has no point from start to end; widen the range.")
    features = [] if feature is None else [_get_feature_index(series, feature)]
    rule_options = {key: value for key, value in options.items() if key not in ("start", "end")}
    rule = Rule.of(series.store, **rule_options)
    series = get_best_variant(series, rule.choice)  # for its trend
    ax = style.get_or_create_axes(ax, style.WIDE_SIZE)
    heading = format_count(flagged.sum(), "outlier")
    if series.about.row_names and feature is None:
        _draw_named_scores(ax, series, rows, scores, flagged)
        return style.decorate_axes(ax, format_title(series, heading), "row", "outlier score")

    axis = build_series_axis(series, rows)
    peaks = Peaks(*np.empty((2, 0), np.int64))
    table = query_events(result, rule, options | {"series": series.name})
    if table is not None and len(table):
        events = {str(key): column.to_numpy() for key, column in table.items()}
        _shade_events(ax, axis, events, is_open_ended=options.get("end") is None)
        heading += f", {format_count(len(table), 'event')}"
        order = np.argsort(-events["score"])
        order = order[~np.isnan(events["peak_value"][order])]
        peaks = Peaks(*(array[order] for array in locate_peaks(series, events)))
    band = find_band(series, rule)
    outlier_rows = rows[flagged][np.argsort(-scores[flagged])]
    outlier_features = find_outlier_features(series, band, outlier_rows)
    features = features or select_features(series, np.append(peaks.features, outlier_features))
    outlier_panels = np.where(np.isin(outlier_features, features), outlier_features, -1)
    findings = _Findings(outlier_rows, outlier_panels, peaks, band)
    for panel_index, feature_index in enumerate(features):
        offset = -panel_index if len(features) > 1 else None
        _draw_feature(ax, series, feature_index, axis, findings, offset)
    configure_time_ticks(ax, axis)
    y_label = _label_features(ax, series, features)
    return style.decorate_axes(ax, format_title(series, heading), axis.label, y_label)


def _get_feature_index(series: StoredSeries, feature: str) -> int:
    if feature not in (names := series.about.features):
        choices = ", ".join(map(repr, names[:20]))
        raise InputError(
            f"Series {series.name!r} has no feature {feature!r}; choose from {choices}."
        )
    return names.index(feature)


def _label_features(ax: Axes, series: StoredSeries, features: list[int]) -> str:
    """Name each panel if there are several, and return the label of the y axis."""
    labels = [get_feature_label(series, index) for index in features]
    if len(labels) == 1:
        return labels[0]
    ax.set_yticks(-np.arange(len(labels)), [style.escape_label(label, 24) for label in labels])
    if len(labels) == (feature_count := len(series.about.features)):
        return "features, rescaled"
    return f"{len(labels)} of {feature_count:,} features, rescaled"


def _shade_events(ax: Axes, axis: ChartAxis, events: Columns, *, is_open_ended: bool) -> None:
    """Clip events to the data, except a trailing gap if `is_open_ended`."""
    first, last = convert_to_matplotlib(axis.coordinates[[0, -1]])
    intervals = convert_to_matplotlib(axis.get_event_intervals(events))
    intervals = intervals.clip(first, np.inf if is_open_ended else last)
    for kind, (start, end) in zip(events["kind"], intervals, strict=True):
        color = style.EVENT_COLORS[kind]
        shading: dict[str, Any] = {"facecolor": (color, 0.2), "edgecolor": (color, 0.5)}
        ax.axvspan(start, end, label=f"{kind} event", zorder=0, linewidth=0.6, **shading)


def _draw_feature(
    ax: Axes,
    series: StoredSeries,
    feature: int,
    axis: ChartAxis,
    findings: _Findings,
    offset: int | None,
) -> None:
    """Draw in the feature's own units if `offset` is None, and else rescaled around `offset`."""
    x, values = convert_to_matplotlib(axis.coordinates), series.values[axis.rows, feature]
    low, high = np.nanmin(values), np.nanmax(values)

    def rescale(y: Floats) -> Floats:
        if offset is None:
            return y
        centered = _PANEL_HEIGHT * (y - (low + high) / 2) / (high - low or 1)
        return np.asarray(offset + centered.clip(-0.5, 0.5))

    def mark_rows(rows: Int64s, **marker_style: Any) -> None:
        is_marked = np.isin(axis.rows, rows) & ~np.isnan(values)
        draw_dots(ax, x[is_marked], rescale(values[is_marked]), **marker_style)

    draw_line(ax, x, rescale(values), color=style.BLUE, linewidth=0.8)
    if band := findings.band:
        lower, upper = map(rescale, get_band_limits(series, band, axis.rows, feature))
        draw_band(ax, x, lower, upper, facecolor=(style.BLUE, 0.18), label="expected range")
    if series.trend is not None:
        trend = rescale(series.trend[axis.rows, feature])
        draw_line(ax, x, trend, color=style.ORANGE, linewidth=1, label="trend")
    is_in_panel = np.isin(findings.outlier_panels, (feature, -1))
    mark_rows(findings.outlier_rows[is_in_panel], label="outlier", **style.OUTLIER_RING)
    mark_rows(findings.peaks.rows[findings.peaks.features == feature], label="peak", **_PEAK_STYLE)


def _draw_named_scores(
    ax: Axes, series: StoredSeries, rows: Int64s, score: Floats, flagged: Bools
) -> None:
    """Draw the score of each named row, since such rows have no order in time."""
    x, scored = rows.astype(np.float64), ~np.isnan(score)
    draw_dots(ax, x[scored], score[scored], **style.get_cluster_style(0))
    draw_dots(ax, x[flagged], score[flagged], label="outlier", markersize=8, **style.OUTLIER_RING)
    for index in np.flatnonzero(flagged)[np.argsort(-score[flagged])[:_MAX_ANNOTATIONS]]:
        text = style.escape_label(series.about.row_names[rows[index]], 24)
        point = x[index], score[index]
        ax.annotate(text, point, (7, -3), textcoords="offset points", size="small")
