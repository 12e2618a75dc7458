"""The records of the points: each series as it was given, and what is odd in it."""

import json
from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from sweepengine.arrays import Array, Int64s
from sweepengine.engine.plan.loading import concatenate_histories
from sweepengine.methods.outliers.band import Residuals
from sweepengine.methods.outliers.detection import find_in_time, is_table
from sweepengine.methods.outliers.events import find_events
from sweepengine.methods.outliers.peer_score import peer_scores
from sweepengine.methods.outliers.settings import Detection
from sweepengine.methods.outliers.table_score import fit_table
from sweepengine.methods.outliers.timeline import Timeline, Times
from sweepengine.methods.prepare.peers import is_peers
from sweepengine.methods.prepare.preparation import Group
from sweepengine.series import About, Series
from sweepengine.store.records import Records, build_status_records
from sweepengine.store.schema import ABSENT, OK, POINTS

_ABOUT = [entry.name for entry in fields(About)]


def build_points_records(positions: Int64s, group: Group, detection: Detection) -> Records:
    """The points layer: each series as it was given, its trend, and its rows' scores."""
    series, lengths = group.series, np.diff(group.bounds)
    times = Times.of([one.time for one in series], group.bounds, ABSENT)
    columns, ragged = _detect_findings(group, Timeline(times), detection)
    ragged |= {"value": group.values.ravel(), "time_float": times.floats}
    ragged |= {"time_int": times.integers} | concatenate_histories(series)
    if group.trend is not None:
        ragged["trend"] = group.trend.ravel()
    columns |= build_status_records(POINTS, positions, OK, "").columns
    for number, unusable in group.unusable.items():
        columns["status"][number], columns["reason"][number] = unusable.status, unusable.reason
    columns["n_points"] = np.full(len(series), ABSENT)
    columns["n_points"][group.usable] = np.diff(group.batch.bounds)
    columns["about"] = _serialize_abouts(series)
    columns["time_type"] = times.types
    columns |= {"row_count": lengths, "number_count": lengths * group.values.shape[1]}
    return Records(POINTS, positions, columns, ragged)


def _detect_findings(
    group: Group, timeline: Timeline, detection: Detection
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The columns and the ragged arrays that say what is odd."""
    bounds, n_series = group.bounds, len(group.series)
    usable = np.isin(np.arange(n_series), group.usable)
    tables = np.array([is_table(one) for one in group.series], np.bool_)
    # A constant series has no outliers to judge, but it can fall silent.
    constant = [number for number, why in group.unusable.items() if why.status == "constant"]
    in_time = (usable | (np.isin(np.arange(n_series), constant) & timeline.timed)) & ~tables
    findings = find_in_time(group.values, timeline, in_time, detection)
    arrays = {"score": findings.score, "event_share": findings.event_share}
    arrays |= findings.events._asdict() | findings.residuals._asdict()
    arrays = {name: timeline.in_row_order(array) for name, array in arrays.items()}
    for index in np.flatnonzero(usable & tables).tolist():
        for name, array in _score_table(group, index).items():
            arrays[name][bounds[index] : bounds[index + 1]] = array
    if constant:
        for name in ("score", *Residuals._fields):
            arrays[name][np.repeat(~usable, np.diff(bounds))] = np.nan
    event_series = find_events(findings.events, bounds).series
    n_outliers = np.diff(np.flatnonzero(arrays["score"] > 1).searchsorted(bounds))
    first_time, last_time = timeline.ends()
    # The greatest alarm score, and NaN for a series in which no events were sought.
    top_event_score = _compute_series_maxima(findings.events.alarm_score, bounds)
    top_event_score[np.isnan(findings.gap_limit)] = np.nan
    columns = {
        "top_score": _compute_series_maxima(arrays["score"], bounds),
        "top_event_score": top_event_score,
        "n_outliers": np.where(usable, n_outliers, ABSENT),
        "n_events": np.where(usable, np.bincount(event_series, minlength=n_series), ABSENT),
        "first_time": first_time,
        "last_time": last_time,
        "gap_limit": findings.gap_limit,
    }
    return columns, {name: array.ravel() for name, array in arrays.items()}


def _score_table(group: Group, index: int) -> dict[str, Array]:
    series, rows = group.series[index], slice(*group.bounds[index : index + 2])
    if is_peers(series.name, series.about):
        return {"score": peer_scores(group.values[rows])}
    trend = 0 if group.trend is None else group.trend[rows]
    scores, residuals = fit_table(group.values[rows] - trend)
    return {"score": scores} | residuals._asdict()


def _compute_series_maxima(per_row: Array, bounds: Int64s) -> Array:
    greatest, filled = np.full(len(bounds) - 1, np.nan, np.float32), np.diff(bounds) > 0
    greatest[filled] = np.fmax.reduceat(per_row, bounds[:-1][filled])
    return greatest


def _serialize_abouts(series: Sequence[Series]) -> Array:
    """As JSON, without the empty entries. Neighbours often share one `About`."""
    texts, last, text = np.empty(len(series), object), None, ""
    for number, one in enumerate(series):
        if one.about is not last:
            last = one.about
            text = json.dumps({name: value for name in _ABOUT if (value := getattr(last, name))})
        texts[number] = text
    return texts
