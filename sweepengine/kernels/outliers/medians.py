"""Running, block and seasonal medians of series that lie end to end."""

import numpy as np

from sweepengine.arrays import Floats, Int64s
from sweepengine.kernels.jit import jit_helper, kernel, unsigned

MAX_SPIKE_LENGTH = 5  # a longer run of readings is a level of its own to the running median
_WIDTH = 2 * MAX_SPIKE_LENGTH + 1
_BLOCK = 25  # readings that share a local scale


@jit_helper
def sort_into(values: Floats, ascending: Floats) -> None:
    """Sort a few `values` into the start of `ascending`, by insertion without branches."""
    for count in range(len(values)):
        carried = values[count]
        for index in range(count):
            held = ascending[index]
            ascending[index], carried = min(held, carried), max(held, carried)
        ascending[count] = carried


@kernel
def apply_hampel_filter(
    values: Floats, bounds: Int64s, limit: float, floors: Floats
) -> tuple[Floats, Floats]:
    """Return the running median, and `values` with it wherever they are far from it.

    The `limit` is in lengths of the window's shortest half, which a run of spikes inflates less
    than the median absolute deviation. Deviations up to a series' entry in `floors` stay.
    """
    medians, cleaned, window = np.empty(len(values)), np.empty(len(values)), np.empty(_WIDTH + 1)
    for series in range(len(bounds) - 1):
        start, stop = bounds[series], bounds[series + 1]
        width = min(_WIDTH, stop - start)
        for index in range(_WIDTH + 1):
            window[index] = np.inf
        sort_into(values[start : start + width], window)
        for row in range(start, stop):
            if start + MAX_SPIKE_LENGTH < row < stop - MAX_SPIKE_LENGTH:
                removed = values[unsigned(row - MAX_SPIKE_LENGTH - 1)]
                added, previous = values[unsigned(row + MAX_SPIKE_LENGTH)], -np.inf
                for index in range(_WIDTH):
                    kept = window[index] if window[index] < removed else window[index + 1]
                    window[index], previous = min(max(previous, added), kept), kept
            median, shorth = (window[(width - 1) // 2] + window[width // 2]) / 2, np.inf
            for index in range(width - width // 2):
                shorth = min(shorth, window[index + width // 2] - window[index])
            value, cutoff = values[unsigned(row)], max(limit * shorth, floors[series])
            medians[unsigned(row)] = median
            cleaned[unsigned(row)] = median if abs(value - median) > cutoff else value
    return medians, cleaned


@kernel
def compute_local_medians(values: Floats, bounds: Int64s) -> Floats:
    """Return, for each row, the greatest median of its block of rows and the two adjacent blocks.

    Blocks count from a series' first row, so appended rows do not move them.
    """
    medians, block = np.zeros(len(values)), np.empty(_BLOCK)
    for series in range(len(bounds) - 1):
        start, stop = bounds[series], bounds[series + 1]
        count = min(_BLOCK, stop - start)
        for first in range(start, stop, _BLOCK):
            sort_into(values[min(first, stop - count) :][:count], block)
            median = block[count // 2]
            for row in range(max(first - _BLOCK, start), min(first + 2 * _BLOCK, stop)):
                medians[unsigned(row)] = max(medians[unsigned(row)], median)
    return medians


@kernel
def compute_phase_medians(values: Floats, phases: Int64s, phase_count: int, limit: int) -> Floats:
    """Return, for each row, the median of the other rows of its phase; 0 if there are none.

    A phase's rows are taken in consecutive groups of up to `limit`, so the shape may drift.
    """
    ends, rows = np.zeros(phase_count + 1, np.int64), np.empty(len(values), np.int64)
    for phase in phases:
        ends[phase + 1] += 1
    for phase in range(phase_count):
        ends[phase + 1] += ends[phase]
    for row in range(len(values)):
        rows[ends[phases[row]]] = row
        ends[phases[row]] += 1
    medians, group, ascending = np.zeros(len(values)), np.empty(limit), np.empty(limit)
    for phase in range(phase_count):
        start, stop = ends[phase - 1] if phase else 0, ends[phase]
        count = min(limit, stop - start)
        for first in range(start, stop if count > 1 else start, limit):
            members = rows[min(first, stop - count) :][:count]
            for index in range(count):
                group[index] = values[members[index]]
            sort_into(group[:count], ascending)
            low, high = (count - 2) // 2, (count - 1) // 2
            for row in rows[first : min(first + limit, stop)]:
                lower = ascending[low + (values[row] <= ascending[low])]
                upper = ascending[high + (values[row] <= ascending[high])]
                medians[row] = (lower + upper) / 2
    return medians
