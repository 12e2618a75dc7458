"""A common time grid for series with slightly different clocks, and row-to-step matching."""

from collections.abc import Sequence

import numpy as np

from sweepengine.arrays import Array, Floats, Int64s

_MIN_EXACT_FRACTION = 0.9
_SAMPLED_AXES = 16
_NEW_STEP_DISTANCE = 0.75  # in steps: a time this far from every step is added as one


def find_common_steps(axes: Sequence[Array], n_series: Sequence[int]) -> Array:
    """The ascending times on which to align ascending axes, each used by `n_series` series.

    These are the times that most series have exactly, if those are nearly all of a typical
    series' times. Otherwise they are that series' times, with its gaps filled from the others.
    """
    by_length = np.argsort([len(axis) for axis in axes], kind="stable")
    middle = np.cumsum(np.take(n_series, by_length)).searchsorted(sum(n_series) / 2)
    steps: Array = axes[int(by_length[middle])]
    exact = _find_majority_times(axes, n_series)
    if len(exact) >= _MIN_EXACT_FRACTION * len(steps) or len(steps) < 2:
        return exact
    interval = _compute_median_interval(steps)
    for axis in axes[:: len(axes) // _SAMPLED_AXES + 1]:
        distances = _find_nearest_steps(axis, steps, interval)[1]
        steps = np.union1d(steps, axis[distances > _NEW_STEP_DISTANCE * interval])
    return steps


def match_steps(time: Array, steps: Array) -> tuple[Int64s, Int64s]:
    """Return the rows within half an interval of a step, and their steps; one row per step."""
    rows = np.flatnonzero(~np.isnan(time))
    if len(steps) < 2:
        rows = rows[np.isin(time[rows], steps)]
        return rows, np.zeros_like(rows)
    interval = _compute_median_interval(steps)
    columns, distances = _find_nearest_steps(time[rows], steps, interval)
    nearest_first = np.argsort(distances, kind="stable")[: np.sum(distances <= interval / 2)]
    columns, first_indices = np.unique(columns[nearest_first], return_index=True)
    return rows[nearest_first[first_indices]], columns


def _find_majority_times(axes: Sequence[Array], n_series: Sequence[int]) -> Array:
    times = np.concatenate(axes)
    order = np.argsort(times, kind="stable")
    times = times[order]
    votes = np.repeat(n_series, [len(axis) for axis in axes])[order]
    first_indices = np.flatnonzero(np.r_[True, times[1:] != times[:-1]][: len(times)])
    return times[first_indices[2 * np.add.reduceat(votes, first_indices) > sum(n_series)]]


def _compute_median_interval(steps: Array) -> float:
    return float(np.median(np.diff(steps).astype(np.float64)))


def _find_nearest_steps(time: Array, steps: Array, interval: float) -> tuple[Int64s, Floats]:
    """Return each time's nearest step and its distance, after removing a constant clock offset."""
    elapsed, grid = (np.subtract(times, steps[0]).astype(np.float64) for times in (time, steps))
    midpoints = (grid[1:] + grid[:-1]) / 2
    offsets = elapsed - grid[midpoints.searchsorted(elapsed)]
    if 2 * np.count_nonzero(offsets) > len(elapsed):
        # A circular mean, since readings half an interval late fall on both sides of the middle.
        phasors = np.exp(2j * np.pi * offsets[np.abs(offsets) < interval] / interval)
        if abs(phasors.sum()) > len(phasors) / 2:
            elapsed -= np.angle(phasors.sum()) * interval / (2 * np.pi)
    columns = midpoints.searchsorted(elapsed)
    return columns, np.abs(elapsed - grid[columns])
