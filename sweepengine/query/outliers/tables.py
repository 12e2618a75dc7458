"""Tables of points under a rule: all of one series, the outliers of many, and who has them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from sweepengine.arrays import Array, Bools, Int64s
from sweepengine.methods.labelings import MISSING
from sweepengine.methods.outliers.band import Band
from sweepengine.methods.outliers.verdict import outlier_kinds
from sweepengine.methods.prepare.peer_groups import assign_peer_groups
from sweepengine.query.cells.best import iterate_best_labels
from sweepengine.query.cells.one_series import find_cell
from sweepengine.query.outliers.band import read_band
from sweepengine.query.outliers.events import read_event_scores, read_events
from sweepengine.query.outliers.rules import Rule
from sweepengine.query.rows import RowTable, build_rows_table, prefix_feature_columns
from sweepengine.query.scope import Period, append_coordinates
from sweepengine.query.status import read_statuses
from sweepengine.query.stored import StoredSeries
from sweepengine.store.reader import Store
from sweepengine.store.schema import OK, POINTS, Method


def build_points_table(series: StoredSeries, rule: Rule, period: Period) -> pd.DataFrame:
    if not series.has_rows:
        series.require()
    cell = find_cell(series, rule.choice)
    columns = _read_point_columns(series, rule, cell.labels() if cell else None)
    return build_rows_table(series, within(series, period, np.arange(len(series.score))), columns)


def build_many_points_table(
    store: Store, series_indices: Int64s, rule: Rule, period: Period
) -> pd.DataFrame:
    """The rows of each series in turn. Pending and failed series have none."""
    types = {"label": np.int32, "score": float, "outlier": bool, "event_score": float}
    types |= _get_band_types(store, series_indices)
    table, labelings = (
        RowTable(store, types),
        iterate_best_labels(store, series_indices, rule.choice),
    )
    for series, labels in zip(iter_series(store, series_indices), labelings, strict=True):
        if series.has_rows and len(rows := within(series, period, np.arange(len(series.score)))):
            columns = {k: v[rows] for k, v in _read_point_columns(series, rule, labels).items()}
            table.add(series, rows, series.values[rows], columns)
    frame, row_series_indices = table.frame(series_indices)
    return append_coordinates(frame, store, row_series_indices)


def _read_point_columns(series: StoredSeries, rule: Rule, labels: Array | None) -> dict[str, Array]:
    score, flagged = rule.judge(series)
    columns: dict[str, Array] = {
        "label": np.full(len(score), MISSING, np.int32) if labels is None else labels,
        "score": score,
        "outlier": flagged,
        "event_score": read_event_scores(series),
        **_read_band_columns(series, rule, np.arange(len(score))),
    }
    if series.is_peers:
        columns["group"] = assign_peer_groups(series.values)
    elif series.trend is not None:
        columns |= prefix_feature_columns(series, series.trend, "trend")
    return columns


def build_outliers_table(
    store: Store, series_indices: Int64s, rule: Rule, period: Period
) -> pd.DataFrame:
    methods = {f"agreement_{method.name}": method for method in store.manifest.methods.values()}
    types = {"score": float, "kind": str} | dict.fromkeys(methods, float)
    table = RowTable(store, types | _get_band_types(store, series_indices))
    for series in iter_series(store, series_indices[rule.suspects(store, series_indices)]):
        score, flagged = rule.judge(series)
        flagged_rows = np.flatnonzero(flagged)
        if len(rows := within(series, period, flagged_rows)):
            agreement = {
                name: _read_agreement(series, method, rows) for name, method in methods.items()
            }
            kind = _classify_outliers(series, flagged)[flagged_rows.searchsorted(rows)]
            columns = {"score": score[rows], "kind": kind} | agreement
            table.add(
                series, rows, series.values[rows], columns | _read_band_columns(series, rule, rows)
            )
    frame, row_series_indices = table.frame(series_indices)
    return append_coordinates(frame, store, row_series_indices)


def _get_band_types(store: Store, series_indices: Int64s) -> dict[str, Any]:
    if len(series_indices) == 1 and StoredSeries(store, int(series_indices[0])).is_peers:
        return {}
    has_several_features = (store.plan("n_features")[series_indices] > 1).any()
    return ({"feature": str} if has_several_features else {}) | dict.fromkeys(Band._fields, float)


def _read_band_columns(series: StoredSeries, rule: Rule, rows: Int64s) -> dict[str, Array]:
    """Return `expected`, `lower` and `upper`; with several features, of the farthest `feature`."""
    if series.is_peers:
        return {}
    values = series.values[rows]
    if rule.name == "score":
        band = Band(*(array[rows] for array in read_band(series, rule.threshold)))
    else:  # the other rules have no band
        band = Band(*np.full((len(Band._fields), *values.shape), np.nan))
    if values.shape[1] == 1:
        return {name: array[:, 0] for name, array in band._asdict().items()}
    features = band.find_extreme_features(values)
    columns = {
        name: array[np.arange(len(rows)), features] for name, array in band._asdict().items()
    }
    names = np.array(series.about.features, object)[features]
    names[np.isnan(columns["expected"])] = None
    return {"feature": names} | columns


def build_ranking_table(
    store: Store, series_indices: Int64s, rule: Rule, period: Period
) -> pd.DataFrame:
    """Series with events by `top_event_score`, then those with outliers by `top_score`."""
    n_points = np.maximum(store.column(POINTS, "n_points", series_indices), 0)
    top_score = store.column(POINTS, "top_score", series_indices).astype(np.float64)
    n_outliers, n_events, longest_event = np.zeros((3, len(series_indices)), np.int64)
    # Where only values are judged, a run of outliers is all that there is to call an event.
    is_format_1 = store.column(POINTS, "n_outliers", series_indices) < 0
    counts_runs = (is_format_1 & ~were_judged(store, series_indices, True)) | (rule.name != "score")
    top_outliers, has_outliers = RowTable(store, {}), []
    to_read = np.flatnonzero(n_points > 0 if period else rule.suspects(store, series_indices))
    for table_row, series in zip(to_read, iter_series(store, series_indices[to_read]), strict=True):
        score, flagged = rule.judge(series)
        rows = within(series, period, np.flatnonzero(~np.isnan(series.score)))
        top_score[table_row] = np.fmax.reduce(score[rows], initial=np.nan)
        if period:
            n_points[table_row] = len(within(series, period, series.rows))
        if len(outliers := rows[flagged[rows]]):
            if counts_runs[table_row]:
                runs = _measure_run_lengths(series, outliers)
                n_events[table_row], longest_event[table_row] = len(runs), max(runs)
            n_outliers[table_row], top = len(outliers), outliers[[score[outliers].argmax()]]
            top_outliers.add(series, top, series.values[top], {})
            has_outliers.append(table_row)
    events = read_events(store, series_indices[~counts_runs], rule.threshold, period)
    row_series_indices, scores = (
        series_indices.searchsorted(events["series"]),
        events["score"].to_numpy(),
    )
    top_event_score = np.full(len(series_indices), np.nan)
    np.add.at(n_events, row_series_indices, 1)
    np.maximum.at(
        longest_event, row_series_indices, (events["last_row"] - events["first_row"] + 1).to_numpy()
    )
    np.fmax.at(top_event_score, row_series_indices, scores)
    unjudged = ~were_judged(store, series_indices)
    top_columns = top_outliers.frame(series_indices)[0].set_axis(has_outliers)
    top_columns = top_columns.filter(["row", "time", "name", "value"]).add_prefix("top_")
    top_columns = top_columns.astype(
        {name: "Int64" for name in top_columns if top_columns[name].dtype.kind == "i"}
    )
    columns = {
        "series": store.plan("series")[series_indices],
        "n_points": n_points,
        "n_outliers": _mask_counts(n_outliers, unjudged),
        "top_score": top_score,
        "n_events": _mask_counts(n_events, unjudged & (n_events == 0)),
        "longest_event": _mask_counts(longest_event, unjudged & (n_events == 0)),
        "top_event_score": top_event_score,
        **top_columns.reindex(range(len(series_indices))).to_dict("series"),
        "status": read_statuses(store, series_indices, rule.choice.methods)[0],
    }
    table = append_coordinates(pd.DataFrame(columns), store, series_indices)
    order = np.lexsort((-top_score, n_outliers == 0, -np.nan_to_num(top_event_score)))
    return table.iloc[order].reset_index(drop=True)


def were_judged(store: Store, series_indices: Int64s, for_events: bool = False) -> Bools:
    if for_events:
        return np.asarray(store.column(POINTS, "top_event_score", series_indices) >= 0)
    return np.asarray(store.column(POINTS, "status", series_indices) == OK)


def _mask_counts(counts: Int64s, unknown: Bools) -> Any:
    return pd.arrays.IntegerArray(counts, unknown) if unknown.any() else counts


def iter_series(store: Store, series_indices: Int64s) -> Iterator[StoredSeries]:
    return (StoredSeries(store, series_index) for series_index in series_indices.tolist())


def within(series: StoredSeries, period: Period, rows: Int64s) -> Int64s:
    if not period or not len(rows):
        return rows
    return rows[period.covers(series.time[rows], series.about.time_zone, series.name)]


def _measure_run_lengths(series: StoredSeries, outliers: Int64s) -> Int64s:
    """Adjacent outliers are one event, except among named rows, which have no order."""
    if series.about.row_names:
        return np.ones(len(outliers), np.int64)
    ends = np.flatnonzero(outliers[1:] - outliers[:-1] > 1)
    return np.diff([-1, *ends.tolist(), len(outliers) - 1])


def _classify_outliers(series: StoredSeries, flagged: Bools) -> Array:
    if series.about.row_names:  # named rows have no order, so space them out and none is in a run
        points = np.full((2 * len(flagged), series.values.shape[1]), np.nan)
        points[2 * series.rows] = series.prepared.points
        return outlier_kinds(points, np.stack([flagged, np.zeros_like(flagged)], 1).ravel())
    # The kinds of one feature do not depend on its scale, and a lone outlier's on nothing.
    if series.values.shape[1] == 1 or np.count_nonzero(flagged) == 1:
        return outlier_kinds(
            series.values if series.trend is None else series.values - series.trend, flagged
        )
    return outlier_kinds(series.per_row(series.prepared.points, np.nan), flagged)


def _read_agreement(series: StoredSeries, method: Method, rows: Int64s) -> Array:
    if series.status(method.name) != OK:
        return np.full(len(rows), np.nan)
    percent = series.store.ragged(method.name, "agreement", series.position)
    return np.asarray(series.per_row(percent / 100, np.nan)[rows])
