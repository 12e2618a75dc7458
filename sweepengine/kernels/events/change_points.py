"""Changes of level and of variance: a multiscale moving sum (MOSUM), and CUSUM for the extent."""

import math

import numpy as np

from sweepengine.arrays import Array, Floats, Int64s
from sweepengine.kernels.jit import jit_helper, kernel, unsigned
from sweepengine.kernels.outliers.medians import sort_into

_BLOCK_COUNT = 13


@kernel
def scan_changes(
    values: Floats,
    steps: Floats,
    bounds: Int64s,
    widths: Int64s,
    min_windows: int,
    floors: Floats,
    slopes: Floats,
    is_relative: bool,
) -> tuple[Floats, Array]:
    """Return each row's greatest change over the `widths`, and the width that has it.

    A change is the mean of the rows from this one on, less that of the rows before, and if
    `is_relative` over their average. Its unit is the lower tercile of the block maxima of the
    series' own changes, which few faults can alter, as each has only two edges. The unit is at
    least the series' entry in `floors`, that in `slopes` times the width, and the least
    maximum of the nearby blocks.
    A change counts less across a gap in `steps`, since a wandering level moves on in it.
    A relative one does too where readings are dense, since their differences then overlap.
    """
    scores, best_widths = np.zeros(len(values)), np.zeros(len(values), np.int16)
    sums, changes = np.zeros(len(values) + 1), np.empty(len(values))
    blocks, ascending = np.empty(_BLOCK_COUNT), np.empty(_BLOCK_COUNT)
    for series in range(len(floors)):
        start, length = bounds[series], bounds[series + 1] - bounds[series]
        for index in range(length):
            sums[index + 1] = sums[index] + values[unsigned(start + index)]
        for width in widths:
            if length < min_windows * width:
                continue
            count, middle, end = length - 2 * width + 1, sums[width:], sums[2 * width :]
            for index in range(count):
                before, after = middle[index] - sums[index], end[index] - middle[index]
                # Close to the logarithm of the ratio up to a factor of 5, and bounded beyond.
                scale = (before + after) / 2 if is_relative else width
                changes[index] = (after - before) / scale
            drift = _estimate_drift(changes[:count], blocks, ascending)
            for block in range(_BLOCK_COUNT):
                greatest = 0.0
                first = block * count // _BLOCK_COUNT
                for change in changes[first : (block + 1) * count // _BLOCK_COUNT]:
                    greatest = max(greatest, abs(change - drift))
                blocks[block] = greatest
            sort_into(blocks, ascending)
            # Wide windows leave few independent changes, so the usual one is less certain.
            uncertainty = 1 + 2 * math.sqrt(width / length)
            for block in range(_BLOCK_COUNT):
                local = np.inf
                for other in range(max(block - 3, 0), min(block + 4, _BLOCK_COUNT)):
                    local = min(local, blocks[other])
                usual = max(ascending[_BLOCK_COUNT // 3], local) * uncertainty
                weight = 1 / max(usual, floors[series], slopes[series] * width)
                first = block * count // _BLOCK_COUNT
                own = changes[first : (block + 1) * count // _BLOCK_COUNT]
                own_scores = scores[start + width + first :]
                own_widths = best_widths[start + width + first :]
                first_steps, last_steps = (
                    steps[start + first :],
                    steps[start + first + 2 * width - 1 :],
                )
                for index in range(len(own)):
                    stretch = (last_steps[index] - first_steps[index]) / (2 * width - 1)
                    stretch = max(stretch, 1 / max(stretch, 0.1) if is_relative else 1.0)
                    score = abs(own[index] - drift) * weight / math.sqrt(stretch)
                    own_widths[index] = width if score > own_scores[index] else own_widths[index]
                    own_scores[index] = max(own_scores[index], score)
    return scores, best_widths


@jit_helper
def _estimate_drift(changes: Floats, blocks: Floats, ascending: Floats) -> float:
    """Return the median of the block means of `changes`, which a trend adds to all of them."""
    for block in range(_BLOCK_COUNT):
        total, first = 0.0, block * len(changes) // _BLOCK_COUNT
        members = changes[first : (block + 1) * len(changes) // _BLOCK_COUNT]
        for change in members:
            total += change
        blocks[block] = total / max(len(members), 1)
    sort_into(blocks, ascending)
    return float(ascending[_BLOCK_COUNT // 2])


@jit_helper
def _find_cusum_end(
    values: Array, row: int, limit: int, direction: int, reference: float, jump: float
) -> int:
    """Return the last row, from `row` towards `limit`, of the stretch that is shifted by `jump`.

    That is where the cumulative sum of the differences from half the jump is greatest. They are
    clipped, so that another fault weighs no more than this one.
    """
    total = best = 0.0
    end = row
    for index in range(row, limit + direction, direction):
        total += min(max((values[index] - reference) / jump - 0.5, -1.0), 1.0)
        if total > best:
            best, end = total, index
        elif total < best - max(16.0, 0.25 * best):
            break
    return end


@kernel
def find_shift_extents(
    values: Array, rows: Int64s, widths: Array, ends: Int64s, min_baseline: int
) -> Int64s:
    """Return 2 × changes: the first and the last row of the shift that each change starts or ends.

    `ends` is 2 × changes: the first and the last row of each change's series. Of the stretches
    before and after a change, the shorter is the shift, unless it reaches the series' end. But the
    stretch before is the normal level if it has `min_baseline` rows and left no other level.
    """
    extents = np.empty((2, len(rows)), np.int64)
    for index in range(len(rows)):
        row, width, first, last = rows[index], widths[index], ends[0, index], ends[1, index]
        low, high = max(row - width, first), min(row + width - 1, last)
        before = after = 0.0
        for value in values[low:row]:
            before += value / (row - low)
        for value in values[row : high + 1]:
            after += value / (high + 1 - row)
        row = _find_cusum_end(values, high, low + 1, -1, before, after - before)
        start = _find_cusum_end(values, row - 1, first, -1, after, before - after)
        stop = _find_cusum_end(values, row, last, 1, before, after - before)
        earlier, low = 0.0, max(start - width, first)
        for value in values[low:start]:
            earlier += value / (start - low)
        # The stretch before is a shift only if it left the level to which this change returns.
        has_returned = (
            start > first + width // 16 and abs(earlier - after) < abs(after - before) / 2.5
        )
        is_baseline = not has_returned and row - start >= min_baseline
        starts_shift = is_baseline or (stop - row < row - start and stop < last)
        extents[0, index] = row if starts_shift else start
        extents[1, index] = stop if starts_shift else row - 1
    return extents
