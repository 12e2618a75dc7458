"""Merging two versions of a series by time, and telling whether they are one series at all."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Array, Bools, Floats, Int64s
from sweepengine.series import Series

UNMATCHED = -1
MIN_EVIDENCE_ROWS = 3  # fewer rows show neither that two versions agree nor that they conflict
_MIN_INTERLEAVED_ROWS = 10
_RELATIVE_TOLERANCE = 1e-6  # covers a round trip through float32


class Merge(NamedTuple):
    series: Series
    destinations: Int64s  # for each row of the earlier version, its row in `series`


def has_times(series: Series) -> bool:
    """Whether the rows of `series` are identified by their times."""
    return series.time is not None and not series.about.row_names


def is_dated(series: Series) -> bool:
    return series.time is not None and series.time.dtype.kind == "M"


def describe_incompatibility(earlier: Series, later: Series) -> str:
    """Return why the rows of two versions cannot be compared, or "" if they can."""
    if later.not_numeric:
        return later.not_numeric
    if (old_count := earlier.values.shape[1]) != (new_count := later.values.shape[1]):
        return f"it has {new_count} features, and had {old_count}"
    old_kind, new_kind = (
        "no times" if not has_times(series) else "dates" if is_dated(series) else "numeric times"
        for series in (earlier, later)
    )
    return f"it has {new_kind}, and had {old_kind}" if old_kind != new_kind else ""


def match_rows(earlier: Series, later: Series) -> Int64s:
    """Return for each row of `earlier` the row of `later` with the same time, or UNMATCHED.

    Rows that share a time are paired in order. Without times, rows are paired by their index.
    """
    rows = np.arange(len(earlier.values))
    if not (has_times(earlier) and len(later.values)):
        return np.where(rows < len(later.values), rows, UNMATCHED)
    old_keys, new_keys = _get_time_keys(earlier, later)
    old_order, new_order = old_keys.argsort(kind="stable"), new_keys.argsort(kind="stable")
    old_keys, new_keys = old_keys[old_order], new_keys[new_order]
    candidates = new_keys.searchsorted(old_keys)
    if (old_keys[1:] == old_keys[:-1]).any():
        candidates += rows - old_keys.searchsorted(old_keys)
    is_match = (candidates < len(new_keys)) & (new_keys.take(candidates, mode="clip") == old_keys)
    matches = np.full(len(rows), UNMATCHED)
    matches[old_order[is_match]] = new_order[candidates[is_match]]
    return matches


def find_differences(old_values: Floats, new_values: Floats) -> Bools:
    """Return where a value was present and is now missing or, beyond rounding, another."""
    with np.errstate(invalid="ignore"):
        is_close = np.abs(old_values - new_values) <= _RELATIVE_TOLERANCE * np.abs(new_values)
    return np.asarray(np.isfinite(old_values) & ~is_close)


def is_contradiction(different_count: Array | int, compared_count: Array | int) -> Bools:
    """Whether so many differences among so many values mean another unit or sensor."""
    is_enough = different_count >= MIN_EVIDENCE_ROWS
    return np.asarray(is_enough & (2 * different_count > compared_count))


def describe_conflict(earlier: Series, later: Series, matches: Int64s) -> str:
    """Return why `later` is no correction or continuation of `earlier`, or "" if it is."""
    is_matched = matches != UNMATCHED
    old_values, new_values = earlier.values[is_matched], later.values[matches[is_matched]]
    if (old_values != new_values).any():
        different_counts = find_differences(old_values, new_values).sum(axis=0)
        compared_counts = np.isfinite(old_values).sum(axis=0)
        for feature in np.flatnonzero(is_contradiction(different_counts, compared_counts)):
            return (
                f"{different_counts[feature]:,} of {compared_counts[feature]:,} overlapping values "
                "differ, as with another unit or sensor"
            )
    if 2 * len(old_values) < len(matches) and _has_other_times(earlier, later, len(old_values)):
        return "it covers the stored period with other times, as with another clock or age model"
    return ""


def merge_rows(earlier: Series, later: Series, matches: Int64s) -> Merge:
    """Return the rows of `later`, with those of `earlier` that it lacks.

    If it lacks any, the result is in time order, descending if `earlier` is.
    """
    if not len(kept_rows := np.flatnonzero(matches == UNMATCHED)):
        return Merge(later, matches)
    assert earlier.time is not None
    assert later.time is not None
    time = np.concatenate([later.time, earlier.time[kept_rows]])
    values = np.concatenate([later.values, earlier.values[kept_rows]])
    keys = to_sort_keys(time)
    if earlier.time[0] > earlier.time[-1]:
        keys = -keys if keys.dtype.kind == "f" else ~keys
    order = keys.argsort(kind="stable")
    destinations, new_rows = matches.copy(), np.empty_like(order)
    destinations[kept_rows] = np.arange(len(later.time), len(time))
    new_rows[order] = np.arange(len(order))
    return Merge(replace(later, values=values[order], time=time[order]), new_rows[destinations])


def splice_rows(earlier: Series, later: Series) -> Merge | None:
    """Return `merge_rows` faster if `later` repeats the last rows of `earlier` and goes on.

    That is the usual night: ascending times, and too few corrections for a conflict. Else None.
    """
    old_time, new_time = earlier.time, later.time
    if old_time is None or new_time is None or old_time.dtype != new_time.dtype:
        return None
    start = int(old_time.searchsorted(new_time[0]))
    overlap = len(old_time) - start
    if not overlap or old_time[start:].tobytes() != new_time[:overlap].tobytes():
        return None
    time = np.concatenate([old_time[:start], new_time])
    if not (time[1:] > time[:-1]).all():
        return None
    old_values, new_values = earlier.values[start:], later.values[:overlap]
    if np.count_nonzero(old_values.view("i8") != new_values.view("i8")) >= MIN_EVIDENCE_ROWS:
        return None
    values = np.concatenate([earlier.values[:start], later.values])
    return Merge(replace(later, values=values, time=time), np.arange(len(old_time)))


def to_sort_keys(time: Array) -> Array:
    """Return times as numbers that equal each other where missing, and then sort first."""
    return np.where(np.isnan(time), -np.inf, time) if time.dtype.kind == "f" else time.view("i8")


def to_seconds(time: Array) -> Floats:
    """Return times as floats, with dates as seconds since 1970 and NaN where missing."""
    if time.dtype.kind == "M":
        return np.asarray((time - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    return time.astype(np.float64, copy=False)


def find_last_reading_time(series: Series) -> float:
    """Return the date of the last row that has a value, in seconds since 1970; NaN if none."""
    if series.time is None or not is_dated(series):
        return np.nan
    times = to_seconds(series.time[~np.isnan(series.values).all(axis=1)])
    return float(np.fmax.reduce(times, initial=np.nan))


class Exports:
    """The rows of one series in several files, whose times may overlap.

    Parameters
    ----------
    series
        The files' rows, one file after another.
    file_indices
        For each row, the index of its file.

    Attributes
    ----------
    repeated_count
        The number of rows whose time is also in a newer file: one that ends later.
    agrees
        Whether some file repeats mostly the same values. Zeros, which unrelated series share, do
        not count.
    differs
        Whether repeated values differ, and no file agrees.
    """

    def __init__(self, series: Series, file_indices: Int64s) -> None:
        assert series.time is not None
        keys = to_sort_keys(series.time)
        starts = np.flatnonzero(np.diff(file_indices, prepend=-1))
        end_times = np.maximum.reduceat(keys, starts)
        # A file that lacks the series' column has missing values only, and supersedes nothing.
        has_values = np.logical_or.reduceat(~np.isnan(series.values).all(axis=1), starts)
        ranks = np.lexsort((end_times, has_values)).argsort()
        ranks = ranks.repeat(np.diff(starts, append=len(keys)))
        order = np.lexsort((ranks, keys))
        self._series, self._ranks = select_rows(series, order), ranks[order]

        keys, values = keys[order], self._series.values
        self._is_newest = self._ranks == self._ranks[keys.searchsorted(keys, "right") - 1]
        self._is_newest |= np.isnan(series.time[order])
        self.repeated_count = int(np.count_nonzero(~self._is_newest))
        rows = np.flatnonzero(~self._is_newest[:-1] & (np.diff(self._ranks) > 0))
        is_different = find_differences(values[rows], values[rows + 1]).any(axis=1)
        is_compared = np.isfinite(values[rows]).any(axis=1)
        is_informative = is_different | (is_compared & (values[rows] != 0).any(axis=1))
        different_counts, compared_counts, informative_counts = (
            np.bincount(self._ranks[rows + 1], flags, len(starts))
            for flags in (is_different, is_compared, is_informative)
        )
        self.agrees = bool((2 * different_counts < informative_counts).any())
        self.differs = bool(is_different.any()) and not self.agrees
        is_conflicting = is_contradiction(different_counts, compared_counts)
        self._first_rank = int(np.flatnonzero(is_conflicting).max(initial=0))

    @property
    def has_conflict(self) -> bool:
        """Whether some file contradicts the one before it."""
        return self._first_rank > 0

    def merge(self, drop_contradicted: bool) -> Series:
        """Return the rows in time order, each time from the newest file that has it."""
        first_rank = self._first_rank if drop_contradicted else 0
        return select_rows(self._series, self._is_newest & (self._ranks >= first_rank))


def select_rows(series: Series, rows: Array) -> Series:
    """Return `series` with the given row indices or mask. It must have times."""
    assert series.time is not None
    return replace(series, values=series.values[rows], time=series.time[rows])


def _get_time_keys(earlier: Series, later: Series) -> tuple[Array, Array]:
    assert earlier.time is not None
    assert later.time is not None
    dtype = np.promote_types(earlier.time.dtype, later.time.dtype)
    return (
        to_sort_keys(earlier.time.astype(dtype, copy=False)),
        to_sort_keys(later.time.astype(dtype, copy=False)),
    )


def _has_other_times(earlier: Series, later: Series, matched_count: int) -> bool:
    """Whether `later` has the values or the period of `earlier`, mostly at times that it lacks."""
    old_keys, new_keys = _get_time_keys(earlier, later)
    start, end = max(old_keys.min(), new_keys.min()), min(old_keys.max(), new_keys.max())
    if start > end:
        return False
    fewer, more = sorted(
        np.count_nonzero((keys >= start) & (keys <= end)) - matched_count
        for keys in (old_keys, new_keys)
    )
    if fewer >= max(_MIN_INTERLEAVED_ROWS, matched_count, more / 2):
        return True
    is_prefix = np.array_equal(earlier.values, later.values[: len(old_keys)], equal_nan=True)
    return is_prefix and not matched_count and len(np.unique(earlier.values)) >= MIN_EVIDENCE_ROWS
