"""Run numbers, and the run that first found each event.

Runs are numbered from 1. A run that resumes an unfinished one takes its number, so what the
interrupted run found still counts as new. Number 0 stands for any run before format 3.

The plan array `swept_run` has the run that last swept each series. When a series is swept again,
each row records the highest event that it lay in before (`earlier_alarm_score`) and the run that
first found that event (`earlier_run`). Gaps are recorded apart (`earlier_gap_run`), so that an
incident in the late rows that fill a gap is new, and so is a gap that follows an incident.
"""

from datetime import datetime
from typing import Any

import numpy as np

from sweepengine.arrays import Array, Int32s, Int64s
from sweepengine.kernels.events.kinds import GAP
from sweepengine.store.fields import POINTS
from sweepengine.store.reader import Store

LEGACY_RUN = 0
HISTORY_ARRAYS = ("earlier_alarm_score", "earlier_run", "earlier_gap_run")


def get_numbered_runs(record: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the runs of `record` except repairs and those before format 3."""
    return [run for run in record["runs"] if "number" in run]


def get_latest_run(store: Store) -> int:
    """Return the number of the latest run, or LEGACY_RUN if no run is numbered."""
    runs = get_numbered_runs(store.record())
    return int(runs[-1]["number"]) if runs else LEGACY_RUN


def get_run_times(store: Store) -> Array:
    """Return the UTC start time of each run, indexed by run number; NaT for LEGACY_RUN."""
    start_times: dict[int, datetime | None] = {LEGACY_RUN: None}
    for run in get_numbered_runs(store.record()):
        start_time = datetime.fromisoformat(run["started"]).replace(tzinfo=None)
        start_times.setdefault(run["number"], start_time)
    return np.array(list(start_times.values()), "datetime64[us]")


def read_first_runs(store: Store, positions: Int64s, threshold: float = 1.0) -> Int32s:
    """Return a run number per row, in the order of `Store.stretches`.

    The minimum over an event's rows is the run that first found the event at `threshold`.
    """
    kinds, bounds = store.stretches(POINTS, "event_kind", positions)
    scores, runs, gap_runs = (store.stretches(POINTS, key, positions)[0] for key in HISTORY_ARRAYS)
    swept_runs = np.maximum(store.plan("swept_run")[positions], LEGACY_RUN).repeat(np.diff(bounds))
    is_gap = kinds == GAP
    first_runs = np.where((scores > threshold) & ~(is_gap & (scores > 1)), runs, swept_runs)
    return np.where(is_gap & (gap_runs >= LEGACY_RUN), gap_runs, first_runs)
