"""Each series' outliers and events, for the report's text and its timeline."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweepengine.arrays import Floats, Int64s
from sweepengine.query.columns import Columns
from sweepengine.query.outliers.rules import Rule
from sweepengine.query.stored import StoredSeries
from sweepengine.report.events import Peaks, find_band, locate_peaks
from sweepengine.report.features import find_outlier_features
from sweepengine.report.labels import get_feature_label
from sweepengine.report.page.series_table import NOT_A_MEMBER
from sweepengine.report.page.times import PageTimes, PageTimesCache, convert_to_page
from sweepengine.report.time_axis import ChartAxis
from sweepengine.store.reader import Store
from sweepengine.text import escape_control_characters

MAX_TOTAL_FINDINGS, MAX_SERIES_FINDINGS = 150_000, 2_000  # of outliers, and of events
_NO_INDICES = np.empty(0, np.int64)


class Highlights(NamedTuple):
    """What a series' chart must include, however it is downsampled."""

    outlier_rows: Int64s = _NO_INDICES
    peak_rows: Int64s = _NO_INDICES
    features: Int64s = _NO_INDICES  # of the findings, in descending priority


class FindingRecords:
    """The strongest outliers and events of the series in the report's table.

    Attributes
    ----------
    column
        What the page needs of each row; None where nothing was found.
    time_axes
        The distinct time axes of the series with findings, each with the `extent` that they cover.
    highlights
        By position in the store, for the series with findings.
    """

    def __init__(
        self,
        store: Store,
        table: pd.DataFrame,
        rule: Rule,
        events: pd.DataFrame | None,
        times: PageTimesCache,
    ) -> None:
        self.rule, self._times = rule, times
        self._axis_indices: dict[str, int] = {}
        self.time_axes: list[dict[str, Any]] = []
        self.highlights: dict[int, Highlights] = {}
        positions = table["position"].where(table["member"] == NOT_A_MEMBER, -1).to_numpy(int)
        outlier_counts, event_counts = (
            table[key].to_numpy(np.int64, na_value=0) * (positions >= 0)
            for key in ("n_outliers", "n_events")
        )
        self._max_outliers = _compute_series_limit(outlier_counts)
        max_events = _compute_series_limit(event_counts)
        self._events = {} if events is None else _group_by_series(events, max_events)
        records = {
            position: self._build_record(StoredSeries(store, position))
            for position in np.sort(positions[outlier_counts + event_counts > 0]).tolist()
        }
        self.column = [records.get(position) for position in positions.tolist()]

    def _build_record(self, series: StoredSeries) -> dict[str, Any]:
        times = self._times.get_times(series)
        score, flagged = self.rule.judge(series)
        indices = flagged.take(times.axis.rows).nonzero()[0]
        indices = indices[_select_strongest(score[times.axis.rows[indices]], self._max_outliers)]
        rows = times.axis.rows[indices]
        readings, features = _describe_readings(series, self.rule, rows)
        record = {"outliers": {"row": rows, "x": times.x[indices], "score": score[rows].round(2)}}
        record["outliers"] |= readings
        extent = [*times.x[:1].tolist(), *times.x[-1:].tolist()]
        highlights = Highlights(rows, features=features)
        if events := self._events.get(series.name):
            peaks = locate_peaks(series, events)
            record["events"] = _describe_events(series, times.axis, events, peaks)
            extent.append(record["events"]["end"].max().item())  # a trailing gap
            # The verdict names the strongest outlier's feature, so its panel comes early.
            features = np.concatenate([peaks.features[:1], features[:1], peaks.features, features])
            highlights = Highlights(rows, peaks.rows, features)
        self.highlights[series.position] = highlights
        return record | {"time_axis": self._register_axis(times, extent)}

    def _register_axis(self, times: PageTimes, extent: list[float]) -> int:
        """Dates share an axis if they share a zone, and numbers if they share a name."""
        key = times.axis.zone or times.axis.label
        axis_index = self._axis_indices.setdefault(key, len(self.time_axes))
        if axis_index == len(self.time_axes):
            self.time_axes.append(times.record["time_axis"] | {"extent": []})
        extent = [*self.time_axes[axis_index]["extent"], *extent]
        self.time_axes[axis_index]["extent"] = [min(extent, default=0), max(extent, default=0)]
        return axis_index


def mark_new_events(events: pd.DataFrame, new_events: pd.DataFrame) -> pd.DataFrame:
    """Add `is_new`, and `first_seen_text`, which the page then shows."""
    keys = ["series", "first_row", "kind"]
    return events.assign(
        is_new=pd.MultiIndex.from_frame(events[keys]).isin(new_events.set_index(keys).index),
        first_seen_text=events["first_seen"].dt.strftime("%Y-%m-%d %H:%M UTC").fillna(""),
    )


def _compute_series_limit(counts: Int64s) -> int:
    """Return the per-series limit that keeps the total within `MAX_TOTAL_FINDINGS`."""
    limit = MAX_SERIES_FINDINGS
    while limit > 1 and np.minimum(counts, limit).sum() > MAX_TOTAL_FINDINGS:
        limit = limit * 3 // 4
    return limit


def _select_strongest(scores: Floats, limit: int) -> Int64s:
    """Return the indices of the `limit` highest `scores`, the highest first."""
    return np.argsort(-scores, kind="stable")[:limit]


def _group_by_series(events: pd.DataFrame, limit: int) -> dict[str, Columns]:
    """Return the `limit` strongest events of each series, by its name."""
    columns = {str(key): column.to_numpy() for key, column in events.items()}
    groups = {}
    for name, rows in events.groupby("series").indices.items():
        rows = rows[_select_strongest(columns["score"][rows], limit)]
        groups[name] = {key: column[rows] for key, column in columns.items()}
    return groups


def _describe_events(
    series: StoredSeries, axis: ChartAxis, events: Columns, peaks: Peaks
) -> dict[str, Any]:
    ends = convert_to_page(axis, axis.get_event_intervals(events).ravel())
    columns = {
        "start": ends[0::2],
        "end": ends[1::2],
        "score": events["score"].round(2),
        "peak_row": peaks.rows,
        "peak_x": convert_to_page(axis, axis.locate_rows(series, peaks.rows)),
        **{key: events[key] for key in ("kind", "peak_value", "expected", "ongoing")},
    }
    if "is_new" in events:
        columns |= {"is_new": events["is_new"], "first_seen": events["first_seen_text"]}
    if series.values.shape[1] > 1:
        columns["features"] = np.array(
            [escape_control_characters(names) for names in events["features"]], object
        )
        columns["peak_feature"] = _get_feature_labels(series, peaks.features)
    return columns


def _describe_readings(
    series: StoredSeries, rule: Rule, rows: Int64s
) -> tuple[dict[str, Any], Int64s]:
    """Return the columns of the outliers in `rows`, and the feature index that each refers to."""
    band = find_band(series, rule) if len(rows) else None
    features = find_outlier_features(series, band, rows)
    columns = {"value": series.values[rows, features]}
    if band:
        columns |= {key: array[rows, features] for key, array in band._asdict().items()}
    if series.values.shape[1] > 1:
        columns["feature"] = _get_feature_labels(series, features)
    if row_names := series.about.row_names:
        columns["name"] = np.array(
            [escape_control_characters(row_names[row]) for row in rows.tolist()], object
        )
    return columns, features


def _get_feature_labels(series: StoredSeries, features: Int64s) -> Any:
    return [
        escape_control_characters(get_feature_label(series, feature))
        for feature in features.tolist()
    ]
