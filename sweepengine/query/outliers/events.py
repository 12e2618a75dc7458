"""The table of events, from the arrays that the store has for each row."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from sweepengine.arrays import Array, Bools, Floats, Int64s
from sweepengine.errors import InputError
from sweepengine.kernels.events.kinds import GAP, KINDS
from sweepengine.methods.outliers.events import EventArrays, Events, find_events
from sweepengine.methods.outliers.timeline import Timeline, Times
from sweepengine.query.base import warn_of_unfinished
from sweepengine.query.columns import Columns, concatenate_frames, concatenate_tables
from sweepengine.query.outliers.overlaps import merge_events
from sweepengine.query.scope import Names, Period, append_coordinates, normalize_names
from sweepengine.query.stored import StoredSeries
from sweepengine.query.streaming import split_into_batches
from sweepengine.store.history import LEGACY_RUN, get_latest_run, get_run_times, read_first_runs
from sweepengine.store.reader import Store, parse_about
from sweepengine.store.schema import OK, POINTS
from sweepengine.store.silence import get_silence, read_silence_runs

_MIN_FEATURE_RATIO = 0.6  # of the highest feature's score, where none is above the threshold itself
_ALL_TIMES = Period()
_COLUMNS = (
    *("series", "first_row", "last_row", "start", "end", "kind", "score", "features"),
    *("peak_time", "peak_value", "expected", "ongoing", "first_run"),
)


def validate_kinds(kind: Names) -> list[str]:
    kinds = [name.lower() for name in normalize_names(kind)]
    if unknown := [name for name in kinds if name not in KINDS]:
        raise InputError(f"There is no kind {unknown[0]!r}; choose from {', '.join(KINDS)}.")
    return kinds


def build_events_table(
    store: Store,
    series_indices: Int64s,
    threshold: float = 1.0,
    period: Period = _ALL_TIMES,
    kinds: Collection[str] = (),
    by: Sequence[str] = (),
    only_new: bool = False,
) -> pd.DataFrame:
    """See `Result.events`."""
    table = read_events(store, series_indices, threshold, period)
    if kinds:
        table = table[table["kind"].isin(kinds)].reset_index(drop=True)
    if only_new:
        is_new = (table["first_run"] == get_latest_run(store)) & (table["first_run"] != LEGACY_RUN)
        table = table[is_new].reset_index(drop=True)
    if by:  # after the filters, or one lasting event would absorb all new ones of its group
        table = merge_events(store, table, by)
    first_runs = table.pop("first_run").to_numpy()
    table["first_seen"] = pd.DatetimeIndex(store.derived(get_run_times)[first_runs], tz="UTC")
    if by:
        return table
    event_series = table["series"].to_numpy()
    table["series"] = pd.Series(store.plan("series")[event_series], dtype=str)
    return append_coordinates(table, store, event_series)


def read_events(
    store: Store, series_indices: Int64s, threshold: float, period: Period = _ALL_TIMES
) -> pd.DataFrame:
    """Return the events that overlap `period`, with the index of their `series` and `first_run`."""
    top_scores = store.column(POINTS, "top_event_score", series_indices).astype(np.float64)
    searched_indices = series_indices[~np.isnan(top_scores)]
    candidates = series_indices[
        (top_scores > threshold) | (get_silence(store).score[series_indices] > threshold)
    ]
    frames = [
        frame
        for batch in (split_into_batches(store, candidates) if len(candidates) else ())
        for frame in _read_batch(store, batch, threshold, period)
    ]
    table = concatenate_frames(frames or [_build_empty_frame(store, searched_indices)])
    if (store.plan("n_features")[searched_indices] > 1).any():
        unnamed_series = table["series"][table["features"] == ""]  # all features are responsible
        names = [", ".join(store.about(index).features) for index in unnamed_series]
        table.loc[unnamed_series.index, "features"] = pd.array(names, str)
    else:
        del table["features"]
    return table.sort_values("series", kind="stable", ignore_index=True)


def list_unsearched_series(store: Store) -> Array:
    """The names of the series that were judged, but not searched for events."""
    is_unsearched = np.isnan(store.column(POINTS, "top_event_score"))
    return np.asarray(store.plan("series")[is_unsearched & (store.column(POINTS, "status") == OK)])


def warn_of_unsearched(store: Store, series_indices: Int64s) -> None:
    """Warn of series that could have events, but were swept without searching for any."""
    judged_indices = series_indices[store.column(POINTS, "status", series_indices) == OK]
    if store.manifest.detection.windows == ():
        count, cause = len(judged_indices), "without windows; sweep again with the default ones and"
    else:
        count = int((store.column(POINTS, "n_outliers", judged_indices) < 0).sum())
        cause = "by an earlier release; sweep again with"
    if count:
        warn_of_unfinished(
            f"{count:,} series were not searched for events, as they were swept {cause} --replace."
        )


def read_event_scores(series: StoredSeries) -> Floats:
    """A series' event score for each row. Its last row carries any silence that follows."""
    scores = series.store.ragged(POINTS, "event_score", series.position).astype(np.float64)
    if (silence_score := get_silence(series.store).score[series.position]) > 1:
        timeline = Timeline(Times.of([series.time], np.array([0, len(scores)])))
        last_row = timeline.in_time_order(np.arange(len(scores)))[-1]
        scores[last_row] = np.fmax(scores[last_row], silence_score)
    return scores


def _read_batch(
    store: Store, series_indices: Int64s, threshold: float, period: Period
) -> Iterator[pd.DataFrame]:
    """Yield the events of these series, as a frame for each type of time and zone."""

    def read_array(key: str) -> Array:
        return store.stretches(POINTS, key, series_indices)[0]

    bounds = np.append(0, np.cumsum(store.column(POINTS, "row_count", series_indices)))
    time_types = store.column(POINTS, "time_type", series_indices)
    floats = read_array("time_float") if (time_types == "float64").any() else np.empty(0)
    integers = read_array("time_int") if (time_types != "").any() else np.empty(0, np.int64)
    timeline = Timeline(times := Times(time_types, floats, integers, bounds))
    arrays = EventArrays(*(timeline.in_time_order(read_array(key)) for key in EventArrays._fields))
    events = find_events(arrays, bounds, threshold)
    row_order = timeline.in_time_order(np.arange(bounds[-1]))
    first_runs = read_first_runs(store, series_indices, threshold)
    columns = _describe_events(events, row_order, bounds)
    columns["first_run"] = events.reduce(np.minimum, first_runs[row_order[events.rows]])
    columns |= _read_peaks(store, series_indices, events, row_order, bounds, arrays.event_score)
    columns = _add_silences(store, series_indices, columns, row_order, bounds, threshold)

    abouts = store.column(POINTS, "about", series_indices)
    zones = [parse_about(text).time_zone if "time_zone" in text else "" for text in abouts]
    codes, clocks = pd.factorize(pd.Series(list(zip(time_types, zones, strict=True)), dtype=object))
    for code, (time_type, zone) in enumerate(clocks):
        clock_columns = {
            name: column[codes[columns["series"]] == code] for name, column in columns.items()
        }
        clock_columns["series"] = series_indices[clock_columns["series"]]
        clock_columns |= {
            name: times.at(clock_columns[name], time_type) for name in ("start", "end", "peak_time")
        }
        if (is_silence := ~np.isnan(until := clock_columns.pop("until"))).any():
            is_dated = clock_columns["end"].dtype.kind == "M"
            until = until[is_silence]
            clock_columns["end"][is_silence] = (
                np.rint(until * 1e6).astype("M8[us]") if is_dated else until
            )
        example_name = store.plan("series")[series_indices[codes == code][0]]
        if (
            is_inside := _overlaps_period(
                period, clock_columns["start"], clock_columns["end"], zone, example_name
            )
        ).any():
            yield _build_frame(
                {name: column[is_inside] for name, column in clock_columns.items()}, zone
            )


def _describe_events(events: Events, row_order: Int64s, bounds: Int64s) -> Columns:
    """Return a column per attribute. Times are still indices of rows, and series of the batch."""
    rows = row_order[events.rows]
    return {
        "series": events.series,
        "first_row": events.reduce(np.minimum, rows) - bounds[events.series],
        "last_row": events.reduce(np.maximum, rows) - bounds[events.series],
        "start": rows[events.starts],
        "end": row_order[events.reduce(np.maximum, events.rows)],
        "kind": np.array(KINDS, object)[events.kind],
        "score": events.score,
        "peak_time": row_order[events.peak_row],
        "expected": events.expected,
        "ongoing": events.ongoing,
        "until": np.full(len(events.starts), np.nan),  # the end of a silence
    }


def _read_peaks(
    store: Store,
    series_indices: Int64s,
    events: Events,
    row_order: Int64s,
    bounds: Int64s,
    row_scores: Array,
) -> Columns:
    """Return `peak_value`, and the `features` responsible, of which the peak's is the first."""
    values, value_bounds = store.stretches(POINTS, "value", series_indices)
    feature_counts = store.plan("n_features")[series_indices][events.series]
    peak_rows = row_order[events.peak_row] - bounds[events.series]
    peak_features = np.zeros(len(peak_rows), np.int64)
    names = np.full(len(peak_rows), "", object)
    event_rows = np.split(events.rows, events.starts[1:]) if (feature_counts > 1).any() else []
    for batch_index in np.unique(events.series[feature_counts > 1]).tolist():
        series = StoredSeries(store, int(series_indices[batch_index]))
        shares, features = store.table("event_share", series.position), series.about.features
        for event in range(*events.series.searchsorted([batch_index, batch_index + 1])):
            rows = event_rows[event]
            own_shares = shares[row_order[rows] - bounds[batch_index]]
            feature_scores = np.fmax.reduce(own_shares * row_scores[rows, None] / 100)
            peak_features[event] = shares[peak_rows[event]].argmax()
            responsible = dict.fromkeys([peak_features[event], *_rank_features(feature_scores)])
            names[event] = ", ".join(features[index] for index in responsible)
    peak_values = values[value_bounds[events.series] + peak_rows * feature_counts + peak_features]
    return {"features": names, "peak_value": np.where(events.kind == GAP, np.nan, peak_values)}


def _rank_features(scores: Floats) -> Int64s:
    """Return the indices of the features that are responsible for an event, the highest first."""
    is_responsible = scores > 1 if scores.max() > 1 else scores >= _MIN_FEATURE_RATIO * scores.max()
    order = np.argsort(-scores, kind="stable")
    return order[is_responsible[order]]


def _add_silences(
    store: Store,
    series_indices: Int64s,
    columns: Columns,
    row_order: Int64s,
    bounds: Int64s,
    threshold: float,
) -> Columns:
    """Add a gap event at the last row of each silent series, or extend the gap that it ends in."""
    silence = get_silence(store)
    silent = np.flatnonzero(silence.score[series_indices] > threshold)
    if not len(silent):
        return columns
    last_rows, silent_indices = row_order[bounds[silent + 1] - 1], series_indices[silent]
    silences: Columns = {
        "series": silent,
        **dict.fromkeys(("first_row", "last_row"), last_rows - bounds[silent]),
        **{name: last_rows.copy() for name in ("start", "end", "peak_time")},
        **{name: np.full(len(silent), np.nan) for name in ("peak_value", "expected")},
        "kind": np.full(len(silent), KINDS[GAP], object),
        "score": silence.score[silent_indices],
        "features": np.full(len(silent), "", object),
        "ongoing": np.ones(len(silent), np.bool_),
        "until": silence.until[silent_indices],
        "first_run": read_silence_runs(store, silent_indices),
    }
    is_extended = columns["ongoing"] & (columns["kind"] == KINDS[GAP])
    is_extended &= np.isin(columns["series"], silent)
    extended = silent.searchsorted(columns["series"][is_extended])
    for name in ("first_row", "last_row", "start", "peak_time", "first_run"):
        silences[name][extended] = columns[name][is_extended]
    silences["score"][extended] = np.fmax(
        silences["score"][extended], columns["score"][is_extended]
    )
    return concatenate_tables(
        [{name: column[~is_extended] for name, column in columns.items()}, silences]
    )


def _overlaps_period(period: Period, start: Array, end: Array, zone: str, series: str) -> Bools:
    onward = Period(period.start)
    spans_start = onward.covers(start, zone, series) != onward.covers(end, zone, series)
    has_end_inside = period.covers(start, zone, series) | period.covers(end, zone, series)
    return np.asarray(spans_start | has_end_inside)


def _build_frame(columns: Columns, zone: str) -> pd.DataFrame:
    def convert_column(column: Array) -> object:
        if zone and column.dtype.kind == "M":
            return pd.DatetimeIndex(column, tz="UTC").tz_convert(zone)
        return pd.array(column, str) if column.dtype == object else column

    return pd.DataFrame({name: convert_column(columns[name]) for name in _COLUMNS})


def _build_empty_frame(store: Store, series_indices: Int64s) -> pd.DataFrame:
    """Return a table without events, whose times have the type of the first series'."""
    time, zone = np.empty(0, np.int64), ""
    if len(series_indices):
        series = StoredSeries(store, int(series_indices[0]))
        time, zone = series.time[:0], series.about.time_zone
    dtypes = {
        **dict.fromkeys(("series", "first_row", "last_row", "first_run"), "int64"),
        **dict.fromkeys(("start", "end", "peak_time"), time.dtype.name),
        **dict.fromkeys(("score", "peak_value", "expected"), "float64"),
        **dict.fromkeys(("kind", "features"), "object"),
        "ongoing": "bool",
    }
    return _build_frame({name: np.empty(0, dtype) for name, dtype in dtypes.items()}, zone)
