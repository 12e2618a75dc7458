"""Scoring events against known incidents, over a grid of sensitivities."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweepengine.arrays import Bools, Floats, Int64s
from sweepengine.errors import InputError
from sweepengine.methods.outliers.verdict import threshold
from sweepengine.query.columns import convert_to_floats
from sweepengine.query.lists import (
    MICROSECONDS_PER_DAY,
    EntryList,
    ListSource,
    read_entry_list,
)
from sweepengine.query.outliers.events import read_events
from sweepengine.query.stored import StoredSeries
from sweepengine.store.reader import Store
from sweepengine.store.silence import get_silence

TOLERANCE_ROWS = 10  # added to both ends of each incident
_DEFAULT_SENSITIVITIES = (0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0)
_ROW_COLUMNS = ["first_row", "last_row"]


class EventScores(NamedTuple):
    recall: float
    precision: float
    f1: float
    false_event_count: int
    flagged_row_count: int


def compute_event_scores(is_incident: Bools, event_rows: Int64s) -> EventScores:
    """Score one series' events, given as events × (first_row, last_row), both included.

    Recall is the fraction of incidents that an event overlaps. Precision is the lower of two
    fractions: of events that overlap an incident, and of flagged rows that lie in one. The three
    ratios are NaN for a series without incidents.
    """
    edges = np.flatnonzero(np.diff(is_incident, prepend=False, append=False)).reshape(-1, 2)
    padded_edges = edges + np.array([-TOLERANCE_ROWS, TOLERANCE_ROWS - 1])
    incident_rows = padded_edges.clip(0, len(is_incident) - 1)
    is_labelled = _mark_rows(incident_rows, len(is_incident))
    is_flagged = _mark_rows(event_rows, len(is_incident))
    true_event_count = int(_find_overlaps(event_rows, is_labelled).sum())
    flagged_row_count = int(is_flagged.sum())
    counts = len(event_rows) - true_event_count, flagged_row_count
    if not len(incident_rows):
        return EventScores(np.nan, np.nan, np.nan, *counts)
    recall = float(_find_overlaps(incident_rows, is_flagged).mean())
    precision = min(
        true_event_count / max(len(event_rows), 1),
        int((is_flagged & is_labelled).sum()) / max(flagged_row_count, 1),
    )
    f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    return EventScores(recall, precision, f1, *counts)


def build_evaluation_table(
    store: Store,
    series_indices: Int64s,
    incidents: ListSource,
    sensitivity: float | Iterable[float] | None,
) -> pd.DataFrame:
    """See `Result.evaluate_events`."""
    if sensitivity is None:
        sensitivity = _DEFAULT_SENSITIVITIES
    requested = sensitivity if isinstance(sensitivity, Iterable) else [sensitivity]
    thresholds = {value: threshold(value) for value in (1.0, *requested)}
    incident_masks = _read_incidents(store, incidents)
    labelled_indices = set(series_indices.tolist()) & incident_masks.keys()
    if not labelled_indices:
        raise InputError("The list of incidents has no entry for any of the evaluated series.")
    lengths, records = store.plan("length"), []
    for value, min_score in thresholds.items():
        events = read_events(store, series_indices, min_score)
        event_series, event_rows = events["series"].to_numpy(), events[_ROW_COLUMNS].to_numpy()
        for index in sorted(labelled_indices | set(event_series.tolist())):
            is_incident = incident_masks.get(index, np.zeros(lengths[index], np.bool_))
            own_rows = event_rows[slice(*event_series.searchsorted([index, index + 1]))]
            records.append((float(value), *compute_event_scores(is_incident, own_rows)))
    groups = pd.DataFrame(records, columns=["sensitivity", *EventScores._fields]).groupby(
        "sensitivity"
    )
    table = groups[["recall", "precision", "f1"]].mean()
    table["false_event_count"] = groups["false_event_count"].sum()
    row_count = np.maximum(lengths[series_indices], 0).sum()
    table["flagged_fraction"] = groups["flagged_row_count"].sum() / row_count
    table = table.reset_index()
    distance_from_default = np.abs(np.log(table["sensitivity"]))
    best_row = np.lexsort((distance_from_default, table["false_event_count"], -table["f1"]))[0]
    return table.assign(best=table.index == best_row)


def _mark_rows(intervals: Int64s, row_count: int) -> Bools:
    """Mark the rows in any of the inclusive `intervals`."""
    changes = np.bincount(intervals[:, 0], minlength=row_count + 1)
    changes -= np.bincount(intervals[:, 1] + 1, minlength=row_count + 1)
    return np.cumsum(changes[:-1]) > 0


def _find_overlaps(intervals: Int64s, is_marked: Bools) -> Bools:
    """Whether each of the inclusive `intervals` holds a marked row."""
    counts = np.append(0, np.cumsum(is_marked))
    return np.asarray(counts[intervals[:, 1] + 1] > counts[intervals[:, 0]])


def _read_incidents(store: Store, incidents: ListSource) -> dict[int, Bools]:
    """Return for each listed series, by its index, whether each row lies in an incident."""
    column_sets = [["start", "end"], _ROW_COLUMNS]
    entry_list = read_entry_list(store, incidents, "incidents", column_sets)
    times = entry_list.parse_times("start", "end").T
    has_times = ~np.isnan(times).any(axis=1)
    masks = {}
    for series, entries in entry_list.group_by_series():
        row_intervals = _read_row_intervals(entry_list, entries[~has_times[entries]])
        masks[series.position] = mask = _mark_rows(row_intervals, len(series.time))
        stored_times = convert_to_floats(series.time)
        for entry in entries[has_times[entries]].tolist():
            mask |= _mark_period(entry_list, entry, series, stored_times, times[entry])
    return masks


def _read_row_intervals(entry_list: EntryList, entries: Int64s) -> Int64s:
    if not len(entries):
        return np.empty((0, 2), np.int64)
    rows = [entry_list.parse_rows(name, entries) for name in _ROW_COLUMNS]
    if len(invalid := entries[~(rows[0] <= rows[1])]):
        raise entry_list.build_error(
            invalid[0], "needs both start and end, or first_row <= last_row. Correct it."
        )
    return np.column_stack(rows).astype(np.int64)


def _mark_period(
    entry_list: EntryList, entry: int, series: StoredSeries, times: Floats, period: Floats
) -> Bools:
    """Mark the rows in `period`. An outage that holds none gets the rows on both sides of it."""
    start, end = period
    silent_until = get_silence(series.store).until[series.position]
    if series.time.dtype.kind == "M":
        silent_until *= 1e6
        if ":" not in entry_list.get_cell(entry, "end"):  # a day as `end` includes all of it
            end += MICROSECONDS_PER_DAY - 1
        if start > end:
            raise entry_list.build_error(entry, "has its end before its start. Correct it.")
    start, end = sorted((start, end))  # ages run backwards
    if (is_inside := (times >= start) & (times <= end)).any():
        return np.asarray(is_inside)
    earlier_times, later_times = times[times < start], times[times > end]
    if not len(earlier_times) or not (len(later_times) or start <= silent_until):
        raise entry_list.build_error(
            entry, f"lies outside the times of {series.name!r}. Correct it or delete it."
        )
    return np.isin(times, [earlier_times.max(), later_times.min(initial=np.inf)])
