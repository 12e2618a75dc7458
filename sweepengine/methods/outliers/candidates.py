"""Candidate events, and the calibration that turns a score per row into them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Array, Bools, Floats, Int64s
from sweepengine.methods.outliers import constants
from sweepengine.methods.outliers.ragged import Ragged


class Candidates(NamedTuple):
    """Stretches of a batch's rows. One with a score above 1 is an event by default."""

    extents: Int64s  # 2 × candidates: the first row and the last
    score: Floats
    kind: Int64s
    shares: Floats  # features × candidates: each feature's score over the highest

    @classmethod
    def build(cls, extents: Int64s, score: Floats, kind: int, shares: Floats) -> Candidates:
        return cls(extents, score, np.full(len(score), kind), shares)

    @classmethod
    def concatenate(cls, parts: Sequence[Candidates], feature_count: int) -> Candidates:
        empty = cls.build(np.empty((2, 0), np.int64), np.empty(0), 0, np.empty((feature_count, 0)))
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(empty, *parts, strict=True)))

    @property
    def lengths(self) -> Int64s:
        return np.asarray(self.extents[1] + 1 - self.extents[0])

    def overlaps_events(self, others: Candidates) -> Bools:
        """Return which of these overlap one of the `others` whose score is above 1."""
        firsts, lasts = np.sort(others.extents[:, others.score > 1])
        started_counts = firsts.searchsorted(self.extents[1], "right")
        return np.asarray(started_counts > lasts.searchsorted(self.extents[0]))

    def select(self, indices: Array) -> Candidates:
        arrays: list[Array] = [np.ascontiguousarray(array[..., indices]) for array in self]
        return Candidates(*arrays)


def compute_usual_maxima(
    layout: Ragged, scores: Floats, block_count: int, levels: Sequence[float]
) -> list[Floats]:
    """Return quantiles of the maxima of each series' blocks; NaN for one without scores."""
    edges = layout.starts[:, None] + layout.lengths[:, None] * np.arange(block_count) // block_count
    blocks = Ragged(np.append(edges, len(scores)))
    maxima = np.where(blocks.lengths > 0, blocks.reduce(np.fmax, scores), np.nan)
    by_series = Ragged(np.arange(len(layout) + 1) * block_count)
    ascending, counts = by_series.sort(maxima), by_series.count(~np.isnan(maxima))
    return [by_series.get_quantile(ascending, level, counts) for level in levels]


def find_peaks(layout: Ragged, scores: Floats, share: float) -> tuple[Int64s, Int64s]:
    """Return the peak row of each excursion of `scores`, and 2 × excursions of their extents.

    An excursion is a run above 1, or one above MIN_SCORE that stays below 1. Its extent is from the
    first to the last row that reaches `share` of its peak.
    """
    rows = np.flatnonzero(scores > constants.MIN_SCORE)
    runs = _split_runs(layout, rows)
    rows = rows[(scores[rows] > 1) | runs.repeat(runs.reduce(np.maximum, scores[rows]) <= 1)]
    runs = _split_runs(layout, rows)
    shares = scores[rows] / runs.repeat(runs.reduce(np.maximum, scores[rows]))
    peaks = runs.reduce(np.minimum, np.where(shares == 1, rows, len(scores)))
    first = runs.reduce(np.minimum, np.where(shares >= share, rows, len(scores)))
    last = runs.reduce(np.maximum, np.where(shares >= share, rows, 0))
    return peaks, np.stack([first, last])


def _split_runs(layout: Ragged, rows: Int64s) -> Ragged:
    """Return the layout of ascending `rows` in runs, which bridge a few rows but no two series."""
    is_start = np.diff(rows, prepend=-np.inf) > constants.JOIN_ROWS
    is_start[1:] |= np.diff(layout.find_series(rows)) > 0
    return Ragged(np.append(np.flatnonzero(is_start), len(rows)))
