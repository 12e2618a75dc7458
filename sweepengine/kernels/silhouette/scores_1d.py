"""Exact silhouettes on one feature, for labelings given as runs over the ascending order.

No other group has a point inside a run, so across it the mean distance to each is a straight line.
Of the groups wholly to the left only the nearest matters, and likewise to the right; the rest are
*open*, with points on both sides (for DBSCAN, only the noise). The summed distance to the run's
own points is a line plus the series' *curve*: a convex function whose slope grows by 2 per point.
All sums are built from differences of values, so they are translation invariant.
"""

from typing import Any

import numpy as np

from sweepengine.arrays import Array, Floats, Int32s, Int64s
from sweepengine.kernels.jit import jit_helper, jit_inlined, jit_vectorized, kernel, unsigned

_MAX_DISTANCE = 1e300
_MIN_DENOMINATOR = 1e-300
# A run gets a local curve when the global one exceeds its internal distances by this factor.
_MAX_CANCELLATION = 1e4

_RUN = np.dtype(
    [
        ("start", np.int64),
        ("next_run", np.int64),  # the group's next run, or -1
        ("curve_row", np.int64),
        ("low", np.float64),
        ("high", np.float64),
        (
            "slope_offset",
            np.float64,
        ),  # added to the curve's slope, gives that of the distances in the run
        ("inner_sum", np.float64),  # summed distance from `low` to the run's points
        ("n_right", np.float64),  # the group's points from this run on
        ("right_sum", np.float64),  # their summed distance from `low`
        ("right", np.float64),  # least mean distance from `low` to a group wholly to the right
    ]
)
_GROUP = np.dtype(
    [
        ("pending_run", np.int64),  # the first run not yet passed, or -1
        ("first", np.int64),
        ("open_index", np.int64),  # among the open groups
        ("open_label", np.int64),  # the label of the open group whose open_index is this row
        ("size", np.float64),
        ("high", np.float64),  # the last value passed
        ("left_sum", np.float64),  # its summed distance to the points passed
    ]
)


def compute_silhouettes_1d(
    ascending: Floats, bounds: Int64s, first: Int64s, offset: Int64s, length: Int32s, label: Int32s
) -> Floats:
    """Each labeling's silhouette. Noise is one group; NaN unless there are 2 to n − 1 groups."""
    return _score_labelings(ascending, bounds, first, offset, length, label, -1)


def compute_silhouettes_without_noise_1d(
    ascending: Floats, bounds: Int64s, first: Int64s, offset: Int64s, length: Int32s, label: Int32s
) -> Floats:
    """Each labeling's silhouette over its clustered points alone, times their share of all."""
    return _score_labelings(ascending, bounds, first, offset, length, label, 0)


@kernel
def _score_labelings(
    ascending: Floats, bounds: Int64s, first: Int64s, offset: Int64s, length: Int32s,
    label: Int32s, min_label: int,
) -> Floats:  # fmt: skip
    scores = np.empty(len(offset) - 1)
    for s in range(len(bounds) - 1):
        values = ascending[bounds[s] : bounds[s + 1]]
        curves, max_runs, n_groups = np.empty((2, len(values))), 0, 1
        for j in range(first[s], first[s + 1]):
            max_runs = max(max_runs, offset[j + 1] - offset[j])
        for run in range(offset[first[s]], offset[first[s + 1]]):
            n_groups = max(n_groups, label[run] + 2)  # noise, as -1, uses the last row
        runs, groups = np.empty(max_runs, _RUN), np.empty(n_groups, _GROUP)
        _fill_curve(values, 0, len(values), curves[0])
        for j in range(first[s], first[s + 1]):
            lengths, labels = length[offset[j] : offset[j + 1]], label[offset[j] : offset[j + 1]]
            scores[j] = np.nan
            if _scan_backward(values, curves, lengths, labels, min_label, runs, groups):
                total = _sum_runs(values, curves, lengths, labels, min_label, runs, groups)
                scores[j] = total / len(values)
    return scores


@jit_helper
def _fill_curve(values: Floats, start: int, stop: int, curve: Floats) -> None:
    """Fill curve[start:stop], anchored at 0 at the middle point to limit rounding errors."""
    middle = (start + stop) // 2
    curve[middle] = total = 0.0
    for i in range(middle + 1, stop):
        total += 2 * (i - middle) * (values[i] - values[i - 1])
        curve[i] = total
    total = 0.0
    for i in range(middle - 1, start - 1, -1):
        total += 2 * (middle - i - 1) * (values[i + 1] - values[i])
        curve[i] = total


@jit_inlined
def _scan_backward(
    values: Floats, curves: Floats, length: Int32s, label: Int32s, min_label: int,
    runs: Array, groups: Array,
) -> bool:  # fmt: skip
    """Compute each run's suffix sums from right to left. Return whether the score is defined."""
    for r in range(len(label) - 1, -1, -1):
        groups[label[r]]["first"], groups[label[r]]["pending_run"] = r, -1
    stop, n_groups, n_points = len(values), 0, 0
    right, previous = _MAX_DISTANCE, values[-1]
    for r in range(len(label) - 1, -1, -1):
        run, group, start = runs[r], groups[label[r]], stop - length[r]
        if label[r] >= min_label:
            low, high = values[start], values[stop - 1]
            endpoint_sum = (stop - start) * (high - low)  # the summed distances from both ends
            curve_row, middle = 0, len(values) // 2
            if 0 < _MAX_CANCELLATION * endpoint_sum < curves[0, start] + curves[0, stop - 1]:
                curve_row, middle = 1, (start + stop) // 2
                _fill_curve(values, start, stop, curves[1])
            slope_offset = 2 * middle - start - stop
            rise = (
                curves[curve_row, stop - 1] - curves[curve_row, start] + slope_offset * (high - low)
            )
            run["start"], run["curve_row"], run["low"], run["high"] = start, curve_row, low, high
            run["slope_offset"], run["inner_sum"] = slope_offset, (endpoint_sum - rise) / 2
            count, right_sum = float(length[r]), run["inner_sum"]
            if group["pending_run"] >= 0:
                next_run = runs[group["pending_run"]]
                count += next_run["n_right"]
                right_sum += next_run["right_sum"] + next_run["n_right"] * (
                    next_run["low"] - run["low"]
                )
            right += previous - run["low"]
            run["next_run"], run["n_right"], run["right_sum"] = (
                group["pending_run"],
                count,
                right_sum,
            )
            run["right"], group["pending_run"], previous = right, r, run["low"]
            if group["first"] == r:
                group["size"], group["high"], group["left_sum"] = count, run["low"], 0.0
                right = min(right, right_sum / count)
                n_groups += 1
            n_points += length[r]
        stop = start
    return 2 <= n_groups < n_points


@jit_inlined
def _compute_open_group_line(group: Array, next_run: Array, value: float) -> tuple[float, float]:
    """The mean distance from `value` to a group with points on both sides, and its slope."""
    n_right = next_run["n_right"]
    n_left = group["size"] - n_right
    total = group["left_sum"] + n_left * (value - group["high"])
    total += next_run["right_sum"] + n_right * (next_run["low"] - value)
    return total / group["size"], (n_left - n_right) / group["size"]


@jit_vectorized
def _sum_scores(
    values: Floats, curves: Floats, row: int, start: int, stop: int,
    low: float, base: float, intra_sum: float, intra_slope: float, weight: float,
    left: float, right: float, between: float, between_slope: float,
) -> float:  # fmt: skip
    """Sum the points' silhouettes. Each line is given by its height at the value `low`."""
    total = 0.0
    for i in range(unsigned(start), unsigned(stop)):
        offset = values[i] - low
        intra_mean = (curves[row, i] - base + intra_sum + intra_slope * offset) * weight
        nearest_mean = min(min(left + offset, right - offset), between + between_slope * offset)
        total += (nearest_mean - intra_mean) / max(max(intra_mean, nearest_mean), _MIN_DENOMINATOR)
    return total


@jit_inlined
def _sum_runs(
    values: Floats, curves: Floats, length: Int32s, label: Int32s, min_label: int,
    runs: Array, groups: Array,
) -> float:  # fmt: skip
    """Sum the silhouettes from left to right, keeping track of the groups that are open."""

    def score_run(run: Any, size: int, group: Any, left: float, n_open: int) -> float:
        start, row, low = run["start"], run["curve_row"], run["low"]
        n_left = group["size"] - run["n_right"]
        intra_sum = run["right_sum"] + group["left_sum"] + n_left * (low - group["high"])
        intra_slope = run["slope_offset"] + n_left - (run["n_right"] - size)
        # Among several open groups the nearest may change from point to point.
        stride = size if n_open <= 1 else 1
        total, index = 0.0, start
        while index < start + size:
            nearest, between, between_slope = _MAX_DISTANCE, _MAX_DISTANCE, 0.0
            for open_index in range(n_open):
                other = groups[groups[open_index]["open_label"]]
                intercept, slope = _compute_open_group_line(other, runs[other["pending_run"]], low)
                distance = intercept + slope * (values[index] - low)
                if distance < nearest:
                    nearest, between, between_slope = distance, intercept, slope
            total += _sum_scores(
                values, curves, row, index, index + stride,
                low, curves[row, start], intra_sum, intra_slope, 1 / (group["size"] - 1),
                left, run["right"], between, between_slope,
            )  # fmt: skip
            index += stride
        return total

    total, n_open, left, previous = 0.0, 0, _MAX_DISTANCE, values[0]
    for r in range(len(label)):
        if label[r] < min_label:
            continue
        run, group, size = runs[r], groups[label[r]], length[r]
        if group["first"] != r:
            n_open -= 1
            last = groups[group["open_index"]]["open_label"] = groups[n_open]["open_label"]
            groups[last]["open_index"] = group["open_index"]
        left += run["low"] - previous
        if group["size"] > 1:
            total += score_run(run, size, group, left, n_open)
        width, previous = run["high"] - run["low"], run["high"]
        left_increment = (group["size"] - run["n_right"]) * (run["high"] - group["high"])
        group["left_sum"] += left_increment + (size * width - run["inner_sum"])
        group["high"], group["pending_run"] = run["high"], run["next_run"]
        left += width
        if run["next_run"] < 0:
            left = min(left, group["left_sum"] / group["size"])
        else:
            groups[n_open]["open_label"], group["open_index"] = label[r], n_open
            n_open += 1
    return total
