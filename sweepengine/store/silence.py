"""The series that have stopped while the others go on.

This is decided at query time, since a series that gets no new rows is not swept again.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats, Int64s
from sweepengine.store.history import get_latest_run
from sweepengine.store.present import get_present, has_dates
from sweepengine.store.reader import Store
from sweepengine.store.schema import POINTS

# The fraction of the series that must end together to define a common end, and the tolerance, in
# their own gap limits. Times that are no dates are more often those of an archive than of a fleet.
_DATED_QUORUM, _UNDATED_QUORUM = (0.25, 1.0), (0.5, 0.1)


class Silence(NamedTuple):
    """One entry per series of the store; NaN for a series that is not silent."""

    score: Floats  # the duration of the silence divided by the series' gap limit
    until: Floats  # the common end of the other series


def get_silence(store: Store) -> Silence:
    return store.derived(_compute_silence)


def update_silent_since(
    store: Store, previous: Mapping[str, int], run_number: int
) -> dict[str, int]:
    """Map each silent series to the number of the run that first found it silent."""
    names = store.plan("series")[get_silence(store).score > 1]
    return {name: previous.get(name, run_number) for name in names}


def read_silence_runs(store: Store, series_indices: Int64s) -> Int64s:
    """Return the number of the run that first found each of these silent series silent."""
    silent_since, latest_run = store.record().get("silent_since", {}), get_latest_run(store)
    names = store.plan("series")[series_indices]
    return np.array([silent_since.get(name, latest_run) for name in names], np.int64)


def _compute_silence(store: Store) -> Silence:
    first_time, last_time, gap_limit = (
        store.column(POINTS, key) for key in ("first_time", "last_time", "gap_limit")
    )
    is_dated, is_known = has_dates(store), np.isfinite(last_time + gap_limit)
    last_time = np.where(is_dated, np.minimum(last_time, get_present(store)), last_time)
    until = np.full(len(last_time), np.nan)
    for is_member, (fraction, tolerance) in (
        (is_known & is_dated, _DATED_QUORUM),
        (is_known & ~is_dated, _UNDATED_QUORUM),
    ):
        ends = np.sort(last_time[is_member])
        tolerated_ends = (last_time + tolerance * gap_limit)[is_member]
        ending_counts = ends.searchsorted(ends, "right") - np.sort(tolerated_ends).searchsorted(
            ends
        )
        quorum = max(fraction * len(ends), 2 if len(ends) > 2 else 1)
        if len(common_ends := ends[ending_counts >= quorum]):
            common_end = common_ends[-1]
            # A series that ended before the others began did not stop among them.
            common_start = np.median(first_time[is_member][tolerated_ends >= common_end])
            has_stopped = (last_time >= common_start) & (last_time + gap_limit < common_end)
            until[is_member & has_stopped] = common_end
    return Silence((until - last_time) / gap_limit, until)
