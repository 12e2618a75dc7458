"""Telling from their rows whether two series, or two files, are versions of each other."""

from collections import Counter
from collections.abc import Iterable, Mapping
from enum import Enum, auto

import numpy as np

from sweepengine.arrays import Array
from sweepengine.merging import (
    MIN_EVIDENCE_ROWS,
    UNMATCHED,
    describe_incompatibility,
    find_differences,
    match_rows,
    to_seconds,
)
from sweepengine.series import Series

_ANCHOR_COUNT = 8
_MAX_CANDIDATES = 3
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Similarity(Enum):
    SAME = auto()  # they agree where their values change, which chance does not explain
    CONSISTENT = auto()  # they overlap and agree, but only in a few rows or in constant ones
    DISJOINT = auto()  # they have no time in common
    DIFFERENT = auto()


def compare_series(earlier: Series | None, later: Series | None) -> Similarity:
    if not earlier or not later or describe_incompatibility(earlier, later):
        return Similarity.DIFFERENT
    matches = match_rows(earlier, later)
    old_values = earlier.values[matches != UNMATCHED]
    new_values = later.values[matches[matches != UNMATCHED]]
    if not len(old_values):
        return Similarity.DISJOINT
    is_different = find_differences(old_values, new_values).any(axis=1)
    is_changing = (np.abs(np.diff(old_values, axis=0)) > 0).any(axis=1)
    agreeing_count = np.count_nonzero(is_changing & ~is_different[1:] & ~is_different[:-1])
    if agreeing_count >= MIN_EVIDENCE_ROWS and agreeing_count > np.count_nonzero(is_different):
        return Similarity.SAME
    return Similarity.DIFFERENT if is_different.any() else Similarity.CONSISTENT


def compare_files(pairs: Iterable[tuple[Series | None, Series | None]]) -> Similarity:
    """Let the series that two files share vote. One with another unit does not outvote another."""
    votes = Counter(compare_series(*pair) for pair in pairs)
    if votes[Similarity.SAME] >= max(votes[Similarity.DIFFERENT], 1):
        return Similarity.SAME
    if votes[Similarity.DIFFERENT]:
        return Similarity.DIFFERENT
    return Similarity.CONSISTENT if votes[Similarity.CONSISTENT] else Similarity.DISJOINT


class AnchorIndex:
    """Finds the series that may share rows with another, by hashes of their last changing rows."""

    def __init__(self, series: Iterable[tuple[int, Series]]) -> None:
        anchors: Mapping[int, Array] = {
            position: _hash_changing_rows(one_series)[-_ANCHOR_COUNT:]
            for position, one_series in series
        }
        hashes = np.concatenate([np.empty(0, np.uint64), *anchors.values()])
        positions = np.repeat(np.array(list(anchors), int), list(map(len, anchors.values())))
        order = hashes.argsort()
        self._hashes, self._positions = hashes[order], positions[order]

    def __bool__(self) -> bool:
        return bool(len(self._hashes))

    def find_candidates(self, series: Series) -> list[int]:
        """Return the positions with the most anchors among the rows of `series`."""
        hashes = _hash_changing_rows(series)
        starts, stops = (
            self._hashes.searchsorted(hashes),
            self._hashes.searchsorted(hashes, "right"),
        )
        hits = [self._positions[starts[row] : stops[row]] for row in np.flatnonzero(stops > starts)]
        positions, counts = np.unique(
            np.concatenate([self._positions[:0], *hits]), return_counts=True
        )
        return list(positions[np.argsort(-counts, kind="stable")[:_MAX_CANDIDATES]].tolist())


def _hash_changing_rows(series: Series) -> Array:
    """Return, in time order, a hash of each time at which the first feature changes."""
    time = np.arange(float(len(series.values))) if series.time is None else to_seconds(series.time)
    order = time.argsort(kind="stable")
    time, values = time[order], series.values[order, 0]
    with np.errstate(invalid="ignore"):
        rows = np.flatnonzero(np.abs(np.diff(values)) > 0) + 1
    return np.asarray(time[rows].view(np.uint64) * _HASH_MULTIPLIER ^ values[rows].view(np.uint64))
