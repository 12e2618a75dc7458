"""Events that overlap in time: merged across series, or matched between two stores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweepengine.arrays import Bools, Floats, Int64s
from sweepengine.errors import InputError
from sweepengine.query.columns import convert_to_floats
from sweepengine.query.scope import read_coordinates
from sweepengine.store.present import has_dates
from sweepengine.store.reader import Store

_PEAK_COLUMNS = ["kind", "score", "peak_time", "peak_value", "expected"]


def merge_events(store: Store, events: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Merge the overlapping `events`, from `read_events`, of series with equal coordinates `by`.

    A merged event has the kind, score and peak of its strongest event, whose series is named first.
    A series that lacks one of the coordinates is merged with no other.
    """
    known_coordinates = read_coordinates(store, np.arange(store.manifest.n_series))
    if unknown := [name for name in by if name not in known_coordinates]:
        raise InputError(
            f"by={unknown[0]!r} is no coordinate of the series; they have "
            f"{', '.join(known_coordinates) or 'none'}. The columns named with id= (--id) in a "
            "sweep are coordinates."
        )
    series_indices = events["series"].to_numpy()
    keys = known_coordinates[list(by)].take(series_indices).reset_index(drop=True)
    own_group = np.where(keys.isna().any(axis=1), series_indices, -1)
    group_keys = [*(keys[name] for name in by), own_group, has_dates(store)[series_indices]]
    groups = keys.groupby(group_keys, sort=False, dropna=False).ngroup().to_numpy()
    start, end = _get_intervals(events)
    events = events.assign(
        series=store.plan("series")[series_indices], incident=_label_overlaps(groups, start, end)
    )

    def find_first_rows(sort_key: Floats) -> pd.Index:
        ordered = events["incident"].take(np.lexsort((sort_key, events["incident"])))
        return ordered.drop_duplicates().index

    strongest_rows = find_first_rows(-events["score"].to_numpy())
    incidents = events.sort_values("score", ascending=False, kind="stable").groupby("incident")
    names = [list(dict.fromkeys(group)) for _, group in incidents["series"]]
    columns = {
        "start": events["start"][find_first_rows(start)].array,
        "end": events["end"][find_first_rows(-end)].array,
        "series_count": np.array(list(map(len, names)), np.int64),
        "series": pd.array(list(map(", ".join, names)), str),
        **{name: events[name][strongest_rows].array for name in _PEAK_COLUMNS},
        "ongoing": incidents["ongoing"].any().to_numpy(),
        "first_run": incidents["first_run"].min().to_numpy(),
    }
    key_columns = {
        f"coordinate_{name}" if name in columns else name: keys[name][strongest_rows].array
        for name in by
    }
    return pd.DataFrame(key_columns | columns)


def find_unmatched(events: pd.DataFrame, other_events: pd.DataFrame) -> Bools:
    """Whether each of `events` overlaps none of the `other_events` with the same `series`."""
    (start, end), (other_start, other_end) = _get_intervals(events), _get_intervals(other_events)
    is_unmatched, other_rows = (
        np.ones(len(events), np.bool_),
        other_events.groupby("series").indices,
    )
    for name, rows in events.groupby("series").indices.items():
        if name in other_rows:
            started_counts = np.sort(other_start[other_rows[name]]).searchsorted(end[rows], "right")
            ended_counts = np.sort(other_end[other_rows[name]]).searchsorted(start[rows])
            is_unmatched[rows] = started_counts == ended_counts
    return is_unmatched


def _get_intervals(events: pd.DataFrame) -> tuple[Floats, Floats]:
    return _convert_times(events["start"]), _convert_times(events["end"])


def _convert_times(times: pd.Series) -> Floats:
    if times.dtype == object:  # dates beside numbers, or dates with and without a zone
        scalars = (
            time.to_datetime64() if isinstance(time, pd.Timestamp) else time for time in times
        )
        return np.array([convert_to_floats(np.asarray(scalar)) for scalar in scalars], np.float64)
    return convert_to_floats(np.asarray(times.to_numpy(getattr(times.dtype, "base", None))))


def _label_overlaps(groups: Int64s, start: Floats, end: Floats) -> Int64s:
    """Number the connected sets of inclusive intervals, in the order of group and start."""
    order = np.lexsort((start, groups))
    previous_end = (
        pd.Series(end[order]).groupby(groups[order]).cummax().groupby(groups[order]).shift()
    )
    labels = np.empty(len(order), np.int64)
    labels[order] = np.cumsum(~(start[order] <= previous_end.to_numpy()))
    return labels
