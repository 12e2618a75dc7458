"""Matching a reviewed list of outliers to the stored rows, which may have moved since."""

from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Bools, Floats, Int64s
from sweepengine.query.columns import convert_to_floats
from sweepengine.query.lists import EntryList, ListSource, read_entry_list
from sweepengine.query.stored import StoredSeries
from sweepengine.store.reader import Store

_FALSE_WORDS = ("false", "no", "0", "0.0")
_MICROSECONDS_PER_MINUTE = 60e6
_TIME_TOLERANCE = 1e-12  # relative; a spreadsheet keeps 15 digits of a number
_VALUE_TOLERANCE = 1e-6  # relative, for float32
_REMEDY = "Correct that entry or delete it, or review a new list from `outliers`."


class _Entries(NamedTuple):
    """The entries of one series; NaN where the list says nothing."""

    indices: Int64s  # in the list
    rows: Floats
    times: Floats
    values: Floats  # entries × features


def match_reviewed_rows(store: Store, outliers: ListSource) -> dict[int, Int64s]:
    """Return the stored rows that `outliers` lists, by the index of their series."""
    entry_list = read_entry_list(store, outliers, "outliers", [["row"], ["time"]])
    if "outlier" in (table := entry_list.table):  # a table of all points, only some of them marked
        is_kept = table["outlier"].astype(str).str.lower().isin(_FALSE_WORDS)
        entry_list = replace(entry_list, table=table[~is_kept])
    rows, (times,) = entry_list.parse_numbers("row"), entry_list.parse_times("time")
    if len(blank := np.flatnonzero(np.isnan(rows) & np.isnan(times))):
        raise entry_list.build_error(blank[0], f"has neither a row nor a time. {_REMEDY}")
    value_columns: dict[str, Floats] = {}
    matched_rows = {}
    for series, indices in entry_list.group_by_series():
        names = _find_value_columns(entry_list, series)
        value_columns |= {n: entry_list.parse_numbers(n) for n in names if n not in value_columns}
        values = np.column_stack([value_columns[name][indices] for name in names])
        entries = _Entries(indices, rows[indices], times[indices], values)
        matched_rows[series.position] = _match_entries(entry_list, series, entries)
    return matched_rows


def _find_value_columns(entry_list: EntryList, series: StoredSeries) -> list[str]:
    """Return the column of each feature's input value; "" where the list has none."""
    columns = {str(name).lower(): name for name in entry_list.table}
    if series.values.shape[1] == 1:
        return [columns.get("original", columns.get("value", ""))]
    names = [feature.lower() for feature in series.about.features]
    return [
        columns.get(f"original_{name}", columns.get(f"feature_{name}", columns.get(name, "")))
        for name in names
    ]


def _match_entries(entry_list: EntryList, series: StoredSeries, entries: _Entries) -> Int64s:
    """Match by time, and by row where an entry or the series has no time."""
    stored_times = convert_to_floats(series.time)
    is_in_range = np.isin(entries.rows, np.arange(len(stored_times)))
    rows = np.where(is_in_range, entries.rows, -1).astype(np.int64)
    has_time = ~np.isnan(entries.times)
    if len(invalid := np.flatnonzero(~is_in_range & ~has_time)):
        raise entry_list.build_row_error(entries.indices[invalid[0]], "row")
    if not len(stored_times):
        raise entry_list.build_error(entries.indices[0], f"names {series.name!r}, which is empty.")
    is_unmoved = is_in_range & (stored_times[rows] == entries.times)
    is_unmoved &= _match_values(series.values[rows], entries.values)
    for index in np.flatnonzero(has_time & ~is_unmoved).tolist():
        rows[index] = _find_row(entry_list, series, stored_times, entries, index)
    has_moved = ~np.isnan(entries.rows) & (rows != entries.rows)
    if has_moved.any() and not has_time.all():
        raise entry_list.build_error(
            entries.indices[has_time.argmin()],
            f"has no time, and other entries show that the rows of {series.name!r} have moved. "
            "Add its time.",
        )
    if len(differing := np.flatnonzero(~_match_values(series.values[rows], entries.values))):
        index = differing[0]
        stored, listed = (
            ", ".join(map(str, values))
            for values in (series.values[rows[index]], entries.values[index])
        )
        raise entry_list.build_error(
            entries.indices[index],
            f"contradicts the store: row {rows[index]} of {series.name!r} has the value {stored}, "
            f"not {listed}. {_REMEDY}",
        )
    return rows


def _find_row(
    entry_list: EntryList, series: StoredSeries, stored_times: Floats, entries: _Entries, index: int
) -> int:
    """Return the stored row with an entry's time. Among several, its value and then row decide."""
    time, entry = entries.times[index], entries.indices[index]
    if series.time.dtype.kind != "M":
        is_match = np.abs(stored_times - time) <= _TIME_TOLERANCE * abs(time)
    elif not (is_match := stored_times == time).any():  # a spreadsheet drops the seconds
        is_match = stored_times - stored_times % _MICROSECONDS_PER_MINUTE == time
    candidates = np.flatnonzero(is_match)
    has_value = _match_values(series.values[candidates], entries.values[[index] * len(candidates)])
    candidates = candidates[has_value] if has_value.any() else candidates
    if entries.rows[index] in candidates:
        return int(entries.rows[index])
    if len(candidates) != 1:
        raise entry_list.build_error(
            entry,
            f"contradicts the store: {series.name!r} has {len(candidates) or 'no'} rows with the "
            f"time {entry_list.get_cell(entry, 'time')}. {_REMEDY}",
        )
    return int(candidates[0])


def _match_values(stored: Floats, listed: Floats) -> Bools:
    """Whether each stored row equals its listed one, up to the rounding of the listed digits."""
    is_equal = np.isnan(listed) | np.isclose(stored, listed, rtol=_VALUE_TOLERANCE, atol=0)
    for index in zip(*np.nonzero(~is_equal & np.isfinite(listed)), strict=True):
        exponent = int(Decimal(str(listed[index]).removesuffix(".0")).as_tuple().exponent)
        is_equal[index] = abs(stored[index] - listed[index]) <= 0.5 * 10.0**exponent
    return np.asarray(is_equal.all(axis=1))
