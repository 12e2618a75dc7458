"""Stuck values and gaps: runs that are far longer than the series' other long runs."""

import numpy as np

from sweepengine.arrays import Floats, Int64s
from sweepengine.kernels.events.kinds import FLAT, GAP
from sweepengine.methods.outliers import constants
from sweepengine.methods.outliers.candidates import Candidates
from sweepengine.methods.outliers.channel import Channel
from sweepengine.methods.outliers.ragged import Ragged
from sweepengine.methods.outliers.schedules import WEEK

_WEEK_SHIFTS = np.array([-2, -1, 1, 2]) * WEEK


def find_flatlines(channel: Channel, feature: int, feature_count: int) -> Candidates:
    """Return the runs of one value, scored by their length."""
    layout = channel.layout
    is_start = layout.diff(channel.values) != 0
    starts = np.flatnonzero(is_start)
    lengths = np.diff(starts, append=len(is_start))
    if lengths.max() < constants.MIN_FLAT_LENGTH:
        return Candidates.concatenate([], feature_count)
    runs = Ragged(starts.searchsorted(layout.bounds))
    limits = runs.repeat(_compute_limits(runs, lengths))
    # A series that rests at its median for most of its readings is idle there, and not stuck.
    is_idle = 2 * layout.count(channel.values == 0) > layout.lengths
    limits[runs.repeat(is_idle) & (channel.values[starts] == 0)] = np.inf
    # Where a rounded curve levels off, the adjacent runs are long too.
    before, after = np.roll(lengths, 1), np.roll(lengths, -1)
    before[runs.starts] = after[runs.last_rows] = 0
    limits = np.maximum(limits, constants.MIN_FLAT_LENGTH * np.maximum(before, after))
    limits[runs.starts] = np.inf  # the earliest state is the normal one
    scores = lengths / limits / np.sqrt(feature_count)
    kept = np.flatnonzero((scores > constants.MIN_SCORE) & (lengths >= constants.MIN_FLAT_LENGTH))
    extents = channel.get_batch_rows(np.stack([starts[kept], starts[kept] + lengths[kept] - 1]))
    shares = _build_shares(feature, feature_count, len(kept))
    return Candidates.build(extents, scores[kept], FLAT, shares)


def find_gaps(channel: Channel, feature: int, feature_count: int) -> tuple[Candidates, Floats]:
    """Return the gaps, and each series' longest time between two readings that is no gap."""
    layout = channel.layout
    if channel.is_regular:
        return Candidates.concatenate(
            [], feature_count
        ), constants.MIN_GAP_INTERVALS * channel.interval
    lengths = np.nan_to_num(channel.time_deltas) / layout.repeat(channel.interval)
    limits = np.maximum(_compute_limits(layout, lengths), constants.MIN_GAP_INTERVALS)
    rows = np.flatnonzero(lengths > constants.MIN_SCORE * layout.repeat(limits))
    series = layout.find_series(rows)
    scores = lengths[rows] / limits[series]
    for index in np.flatnonzero(channel.is_dated[series] & (scores > 1)).tolist():
        first, stop = layout.bounds[series[index] : series[index] + 2]
        if _is_weekly(channel.times[first:stop], rows[index] - first):
            scores[index] = 0.0
            limits[series[index]] = max(limits[series[index]], 1.5 * lengths[rows[index]])
    before, after = channel.get_batch_rows(rows - 1), channel.get_batch_rows(rows)
    has_rows = after - before > 1
    extents = np.stack([before + has_rows, after - has_rows])
    gaps = Candidates.build(extents, scores, GAP, _build_shares(feature, feature_count, len(rows)))
    return gaps.select(scores > 0), limits * channel.interval


def _build_shares(feature: int, feature_count: int, candidate_count: int) -> Floats:
    shares = np.zeros((feature_count, candidate_count))
    shares[feature] = 1
    return shares


def _compute_limits(layout: Ragged, lengths: Floats | Int64s) -> Floats:
    """Return a multiple of the length that several of each series' runs reach."""
    ranks = constants.RECURRENT_COUNT + layout.lengths // 5000
    recurrent = layout.sort(lengths)[
        layout.bounds[1:] - np.minimum(ranks, (layout.lengths + 1) // 2)
    ]
    factors = constants.RUN_LENGTH_FACTOR + 20 / layout.lengths  # few runs tell less
    return np.asarray(factors * recurrent)


def _is_weekly(times: Floats, row: int) -> bool:
    """Return whether most adjacent weeks have no readings during the gap that ends at `row`."""
    start, end = times[row - 1], times[row]
    shifts = _WEEK_SHIFTS[(start + _WEEK_SHIFTS >= times[0]) & (end + _WEEK_SHIFTS <= times[-1])]
    margin = (end - start) / 10
    counts = times.searchsorted(end - margin + shifts) - times.searchsorted(start + margin + shifts)
    return bool(end - start < WEEK and 2 * np.count_nonzero(counts == 0) > len(shifts))
