"""Carrying a series' earlier events into its next sweep, so that they keep their `first_seen`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Array, Int32s, Int64s
from sweepengine.kernels.events.kinds import GAP
from sweepengine.merging import UNMATCHED
from sweepengine.methods.outliers.events import EventArrays, Events, find_events
from sweepengine.methods.outliers.timeline import Timeline, Times
from sweepengine.series import Series
from sweepengine.store.fields import ABSENT, POINTS
from sweepengine.store.history import HISTORY_ARRAYS, LEGACY_RUN
from sweepengine.store.reader import Store
from sweepengine.store.snapshot import CorruptStoreError


class History(NamedTuple):
    """The HISTORY_ARRAYS of one series."""

    earlier_alarm_score: Array
    earlier_run: Int32s
    earlier_gap_run: Int32s

    @classmethod
    def create_empty(cls, row_count: int) -> History:
        runs, gap_runs = np.full((2, row_count), ABSENT, np.int32)
        return cls(np.full(row_count, np.nan, np.float32), runs, gap_runs)

    def move_rows(self, destinations: Int64s, row_count: int) -> History:
        """Return the history of a series in which these rows have moved to `destinations`."""
        moved, is_kept = History.create_empty(row_count), destinations != UNMATCHED
        rows = destinations[is_kept]
        for target, source in zip(moved, self, strict=True):
            target[rows] = source[is_kept]
        return moved


def read_histories(
    store: Store, positions: Int64s, series: Sequence[Series], silent_since: Sequence[int | None]
) -> list[History]:
    """Return the history of each stored series, with the events that it has now added to it.

    `silent_since` has the run that first found each series silent, or None. That run is recorded
    on the series' last row, where the gap event starts once the series resumes.
    """
    bounds = np.cumsum([0, *(len(one_series.values) for one_series in series)])
    timeline = Timeline(Times.of([one_series.time for one_series in series], bounds))

    def read_rows(key: str) -> Array:
        try:
            return timeline.in_time_order(store.stretches(POINTS, key, positions)[0])
        except CorruptStoreError:  # the sweep that needs this history also repairs the chunk
            field = store.manifest.layers[POINTS].ragged[key]
            return np.full(bounds[-1], field.fill, field.dtype)

    history = History(*map(read_rows, HISTORY_ARRAYS))
    events = find_events(EventArrays(*map(read_rows, EventArrays._fields)), bounds, threshold=0)
    _add_events(history, events, np.maximum(store.plan("swept_run")[positions], LEGACY_RUN))
    for end, run in zip(bounds[1:], silent_since, strict=True):
        if run is not None and history.earlier_gap_run[end - 1] == ABSENT:
            history.earlier_gap_run[end - 1] = run
    arrays = [timeline.in_row_order(array) for array in history]
    return [History(*(array[start:stop] for array in arrays)) for start, stop in pairwise(bounds)]


def _add_events(history: History, events: Events, swept_runs: Int32s) -> None:
    """Record candidate `events` in place. `swept_runs` has the run that swept each series."""
    rows, lengths = events.rows, np.diff(events.starts, append=len(events.rows))
    scores, runs, gap_runs = (array[rows] for array in history)
    swept_runs, new_scores = swept_runs[events.series].repeat(lengths), events.score.repeat(lengths)
    is_gap = (events.kind == GAP).repeat(lengths) & (new_scores > 1)

    is_known = np.where(is_gap, gap_runs != ABSENT, scores > 1)
    known_runs = np.where(is_known, np.where(is_gap, gap_runs, runs), swept_runs)
    # An event passes its first run to all its rows. A candidate below the threshold does not.
    first_runs = np.where(
        new_scores > 1,
        events.reduce(np.minimum, known_runs).repeat(lengths),
        np.where(scores > 0, runs, swept_runs),
    )
    history.earlier_gap_run[rows[is_gap]] = first_runs[is_gap]
    history.earlier_run[rows[~is_gap]] = first_runs[~is_gap]
    history.earlier_alarm_score[rows[~is_gap]] = np.fmax(scores, new_scores)[~is_gap]
