"""From the stored arrays to the events at a threshold.

A sweep fixes each candidate's extent and score, so a threshold only selects among them. Queries
import this module, so it does not import numba.
"""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Array, Bools, Floats, Int64s
from sweepengine.kernels.events.kinds import GAP, KINDS, NO_EVENT, SPIKE
from sweepengine.methods.outliers.ragged import Ragged


class EventArrays(NamedTuple):
    """The per-row arrays that define events, for series that lie end to end in time order."""

    event_score: Array  # ranks the rows
    event_kind: Array
    alarm_score: Array  # the score of the row's candidate event, or 0; NaN in a store of format 2
    event_expected: Floats  # the usual value at each candidate's peak row, and NaN elsewhere


class Events(NamedTuple):
    rows: Int64s  # of all events, end to end
    starts: Int64s  # where each event starts in `rows`
    series: Int64s  # the index of each event's series
    score: Floats
    kind: Array  # an index into KINDS
    peak_row: Int64s
    expected: Floats
    ongoing: Bools  # whether the event reaches the last row of its series

    def reduce(self, function: np.ufunc, per_row: Array) -> Array:
        """Return one value per event, from one for each of `rows`."""
        return np.asarray(function.reduceat(per_row, self.starts))


def find_events(arrays: EventArrays, bounds: Int64s, threshold: float = 1.0) -> Events:
    """Return the candidate events whose score is above `threshold`."""
    alarm_score, kinds = _fill_format_2(arrays, bounds)
    rows = np.flatnonzero(alarm_score > np.float64(threshold))
    series = bounds.searchsorted(rows, "right") - 1
    is_start = np.ones(len(rows), np.bool_)
    is_start[1:] = (np.diff(rows) > 1) | (np.diff(series) > 0) | (np.diff(kinds[rows]) != 0)
    is_start[1:] |= np.diff(alarm_score[rows]) != 0
    starts = np.flatnonzero(is_start)
    # The peak is the row with a usual value, or else the row with the highest event score.
    priority = np.where(np.isnan(arrays.event_expected[rows]), arrays.event_score[rows], np.inf)
    peak_rows = rows[np.lexsort((-priority, np.cumsum(is_start)))[starts]]
    return Events(
        rows,
        starts,
        series[starts],
        alarm_score[peak_rows].astype(np.float64),
        kinds[peak_rows],
        peak_rows,
        arrays.event_expected[peak_rows],
        np.maximum.reduceat(rows, starts) == bounds[series[starts] + 1] - 1,
    )


def _fill_format_2(arrays: EventArrays, bounds: Int64s) -> tuple[Array, Array]:
    """Return `alarm_score` and `event_kind`, derived for the series that format 2 swept.

    There an event is a run of event scores above 1, of the kind that most of its rows have.
    """
    scores = np.where(np.isnan(arrays.alarm_score), arrays.event_score, 0)
    if not (scores > 1).any():
        return arrays.alarm_score, arrays.event_kind
    alarm_score, kinds = arrays.alarm_score.copy(), arrays.event_kind.copy()
    # A missing score ends no run. Its rows belong to the event.
    is_normal = (scores <= 1) | (kinds == NO_EVENT)
    rows = np.flatnonzero((scores > 1) & ~is_normal)
    keys = (np.cumsum(is_normal)[rows], bounds.searchsorted(rows, "right"), kinds[rows] == GAP)
    starts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
    counts = np.add.reduceat(np.eye(len(KINDS), dtype=np.int32)[kinds[rows]], starts)
    counts[:, SPIKE] = 0  # an event is a spike only if all of its rows are
    events = Ragged.from_lengths(np.maximum.reduceat(rows, starts) + 1 - rows[starts])
    event_rows = events.positions + events.repeat(rows[starts])
    alarm_score[event_rows] = events.repeat(np.maximum.reduceat(scores[rows], starts))
    kinds[event_rows] = events.repeat(counts.argmax(axis=1))
    return alarm_score, kinds
