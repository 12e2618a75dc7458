"""The rows that a series has after a run, from its stored rows and those of the input."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Int64s
from sweepengine.merging import (
    UNMATCHED,
    Exports,
    Merge,
    describe_conflict,
    describe_incompatibility,
    has_times,
    is_dated,
    match_rows,
    merge_rows,
    select_rows,
    splice_rows,
    to_seconds,
)
from sweepengine.readers import CUSTOMARY
from sweepengine.series import Series

_MARKER_NOTE = re.compile(r"missing: (\S+) \(a customary marker")


class ConflictError(Exception):
    """The input contradicts a stored series."""


class Policy(NamedTuple):
    """How the input revises a stored series."""

    replace: bool = False  # the series is to equal its input
    cutoff: float = -np.inf  # rows dated before this, in seconds since 1970, are dropped
    keep_markers: bool = True  # a value once read as a missing-value marker stays one


class RowCounts(NamedTuple):
    added: int = 0
    corrected: int = 0
    dropped: int = 0


class Revision(NamedTuple):
    series: Series
    destinations: Int64s  # for each stored row, its row in `series` or UNMATCHED
    has_expired_rows: bool


def revise_series(stored: Series | None, inputs: Sequence[Series], policy: Policy) -> Revision:
    """Apply `inputs`, which may be none, and the cutoff to `stored`. May raise ConflictError."""
    if not inputs:
        assert stored
        series, destinations = stored, np.arange(len(stored.values))
    elif stored is None or not len(stored.values):
        series, destinations = _combine_inputs(inputs), np.empty(0, np.int64)
    elif policy.replace:
        series, destinations = _replace_rows(stored, _combine_inputs(inputs))
    else:
        series, destinations = _merge_input(stored, _combine_inputs(inputs), policy)
    if policy.cutoff > -np.inf and series.time is not None and is_dated(series):
        is_expired = to_seconds(series.time) < policy.cutoff
        if is_expired.any():
            new_rows = np.where(is_expired, UNMATCHED, np.cumsum(~is_expired) - 1)
            destinations = np.where(destinations == UNMATCHED, UNMATCHED, new_rows[destinations])
            return Revision(select_rows(series, ~is_expired), destinations, True)
    return Revision(series, destinations, False)


def count_changed_rows(stored: Series, revision: Revision) -> RowCounts:
    is_kept = revision.destinations != UNMATCHED
    kept_count = int(np.count_nonzero(is_kept))
    corrected_count = 0
    if kept_count:
        old_values = stored.values[is_kept]
        new_values = revision.series.values[revision.destinations[is_kept]]
        is_same = (old_values == new_values) | (np.isnan(old_values) & np.isnan(new_values))
        corrected_count = kept_count - int(np.count_nonzero(is_same.all(axis=1)))
    added_count = len(revision.series.values) - kept_count
    return RowCounts(added_count, corrected_count, len(stored.values) - kept_count)


def _combine_inputs(inputs: Sequence[Series]) -> Series:
    """Merge the exports of one series, oldest first, from the last one that contradicts another."""
    newest = inputs[-1]
    inputs = [series for series in inputs if not describe_incompatibility(series, newest)]
    if len(inputs) < 2 or not has_times(newest):
        return newest
    combined = replace(
        newest,
        values=np.concatenate([series.values for series in inputs]),
        time=np.concatenate([np.asarray(series.time) for series in inputs]),
    )
    file_indices = np.arange(len(inputs)).repeat([len(series.values) for series in inputs])
    return Exports(combined, file_indices).merge(drop_contradicted=True)


def _replace_rows(stored: Series, series: Series) -> Merge:
    if describe_incompatibility(stored, series):
        return Merge(series, np.full(len(stored.values), UNMATCHED))
    return Merge(series, match_rows(stored, series))


def _merge_input(stored: Series, series: Series, policy: Policy) -> Merge:
    if has_times(stored) and not len(series.values) and not series.not_numeric:
        return Merge(stored, np.arange(len(stored.values)))
    if reason := describe_incompatibility(stored, series):
        raise ConflictError(reason)
    if stored.about.notes and policy.keep_markers:
        series = _keep_markers(stored, series)
    if has_times(stored) and (merge := splice_rows(stored, series)):
        return merge
    matches = match_rows(stored, series)
    if not has_times(stored):
        if not _has_only_grown(stored, series):
            raise ConflictError("its rows have changed, and it has no times to merge them by")
    elif reason := describe_conflict(stored, series, matches):
        raise ConflictError(reason)
    return merge_rows(stored, series, matches)


def _keep_markers(stored: Series, series: Series) -> Series:
    """Mask the markers that the stored rows had, which a rolling export may no longer reveal."""
    markers = [match[1] for note in stored.about.notes if (match := _MARKER_NOTE.match(note))]
    is_marker = np.isin(series.values.astype(np.float32), np.array(markers, np.float32))
    notes = tuple(dict.fromkeys([*stored.about.notes, *series.about.notes]))
    values = np.where(is_marker, np.nan, series.values)
    return replace(series, values=values, about=replace(series.about, notes=notes))


def _has_only_grown(stored: Series, series: Series) -> bool:
    """Whether `series` only appends rows, fills the last ones, or masks a missing-value marker."""
    if len(series.values) < len(stored.values):
        return False
    old_values, new_values = stored.values, series.values[: len(stored.values)]
    if (is_same := old_values == new_values).all():
        return True
    is_trailing = ~np.maximum.accumulate(~np.isnan(old_values[::-1]))[::-1]
    was_missing = np.isnan(old_values) | np.isin(old_values.astype(np.float32), CUSTOMARY)
    return bool((is_same | is_trailing | (was_missing & np.isnan(new_values))).all())
