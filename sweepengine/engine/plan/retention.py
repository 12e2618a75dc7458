"""What a run leaves out: rows older than the retention period, and removed series."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta

import numpy as np
import pandas as pd

from sweepengine.arrays import Floats
from sweepengine.engine.plan.listing import Entry
from sweepengine.engine.plan.scan import Scan
from sweepengine.errors import InputError
from sweepengine.merging import find_last_reading_time, to_seconds
from sweepengine.readers import get_file_pattern
from sweepengine.series import Series
from sweepengine.store.fields import POINTS
from sweepengine.store.present import compute_present, has_dates
from sweepengine.store.reader import Store
from sweepengine.store.snapshot import CorruptStoreError

_UNIT_SECONDS = {
    "s|secs?|seconds?": 1,
    "mins?|minutes?": 60,
    "h|hours?": 3600,
    "d|days?": 86_400,
    "w|weeks?": 7 * 86_400,
    "y|years?": 365.25 * 86_400,
}


def parse_retention(retention: str | timedelta | np.timedelta64 | None) -> float | None:
    """Return the retention period in seconds. "m" is refused, as it may mean months or minutes."""
    if retention is None:
        return None
    seconds = 0.0
    if isinstance(retention, timedelta | np.timedelta64):
        with suppress(ValueError):  # months and years have no fixed length
            seconds = pd.Timedelta(retention).total_seconds()
    elif match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+)", str(retention).strip().lower()):
        for unit, unit_seconds in _UNIT_SECONDS.items():
            if re.fullmatch(unit, match[2]):
                seconds = float(match[1]) * unit_seconds
    if not seconds > 0:
        raise InputError(
            "`retention` must be a positive duration such as '30d' (units: s, min, h, d, w, y) or "
            f"a timedelta, got {retention!r}."
        )
    return seconds


def find_present(
    scan: Scan, store: Store | None, stored_entries: Mapping[int, Sequence[Entry]], replace: bool
) -> float:
    """Return the present that the store has once the input is merged into it; NaN if undated."""
    is_dated = has_dates(store) if store else np.zeros(0, bool)
    if replace:
        is_dated[list(stored_entries)] = False
    members: list[tuple[int | None, Sequence[Entry]]] = [
        (position if is_dated[position] else None, stored_entries.get(position, ()))
        for position in range(len(is_dated))
    ]
    matched = {entry.address for entries in stored_entries.values() for entry in entries}
    members += [(None, [entry]) for entry in scan.found.entries if entry.address not in matched]

    last_times = np.full(len(members), np.nan)
    if store:
        stored_times = np.nan_to_num(store.column(POINTS, "last_time"), nan=np.inf)
        last_times[: len(is_dated)] = np.where(is_dated, stored_times, np.nan)
    input_times = [
        max((entry.last_time for entry in entries if entry.is_dated), default=np.nan)
        for _, entries in members
    ]

    def read_times(index: int) -> Floats:
        position, entries = members[index]
        inputs = [scan.read(entry) for entry in entries if entry.is_dated]
        times = [series.time for series in inputs if isinstance(series, Series)]
        if store and position is not None:
            with suppress(CorruptStoreError):
                times.append(store.time(position))
        return np.concatenate([[], *(to_seconds(dates) for dates in times if dates is not None)])

    return compute_present(np.fmax(last_times, input_times), read_times, time.time())


class RemovedSeries:
    """The series that `remove_series` has retired, whose old rows may still be in the input."""

    def __init__(self, store: Store | None) -> None:
        removed = store.record().get("removed", []) if store else []
        self._last_times = {}
        for series in removed:
            identity = get_file_pattern(series["origin"]), series["key"] or series["name"]
            self._last_times[identity] = series["last_time"]

    def __bool__(self) -> bool:
        return bool(self._last_times)

    def is_retired(self, scan: Scan, entry: Entry, present: float) -> bool:
        """Whether `entry` was removed, has no reading since, and ends before the present."""
        last_time = self._last_times.get((get_file_pattern(entry.origin), entry.key or entry.name))
        if last_time is None or not isinstance(series := scan.read(entry), Series):
            return False
        return bool(find_last_reading_time(series) <= last_time < present)
