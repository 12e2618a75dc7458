"""The passes over a table's rows that its outlier score makes. Tables are columns × rows."""

import math
import sys

import numpy as np

from sweepengine.arrays import Bools, Floats, Int32s
from sweepengine.kernels.jit import kernel

_TINY = sys.float_info.min
_SAME_POINT = 1e-24  # a squared distance that is mere rounding


@kernel
def standardise(
    table: Floats, median: Floats, scale: Floats, fences: Floats, farthest: float
) -> tuple[Floats, Bools]:
    """Turn the values into standard scores of at most `farthest`, in place.

    Returns each row's greatest offset from a column's median over that of the column's fence, which
    is NaN for a row without values; and which rows have all.
    """
    ratios, complete = np.empty(table.shape[1]), np.empty(table.shape[1], np.bool_)
    for row in range(len(ratios)):
        ratios[row], complete[row] = np.nan, True
    for column in range(len(table)):
        middle, unit = median[column], scale[column]
        low = max(abs(fences[0, column] - middle), _TINY)
        high = max(abs(fences[1, column] - middle), _TINY)
        for row in range(len(ratios)):
            offset = table[column, row] - middle
            ratios[row] = np.fmax(ratios[row], offset / (-low if offset < 0 else high))
            complete[row] &= offset == offset
            table[column, row] = min(max(offset / unit, -farthest), farthest)
    return ratios, complete


@kernel
def fill_radii(keys: Int32s, n_near: int, grain: float, radii: Floats, start: int) -> None:
    """From `start` on: the mean distance to the `n_near` nearest, to all, and the last distance.

    `keys` are those of `find_nearest_keys`, with a rank to spare: a reference point does not count
    itself, and its copies must score as it does. No radius is finer than the `grain`.
    """
    count = len(keys) - 1
    for point in range(keys.shape[1]):
        is_reference = not np.int32(keys[0, point]).view(np.float32) > _SAME_POINT
        total = near = last = 0.0
        for rank in range(count):
            last = math.sqrt(np.int32(keys[rank + is_reference, point]).view(np.float32))
            total += last
            near = total if rank < n_near else near
        radii[0, start + point] = math.sqrt((near / n_near) ** 2 + grain**2)
        radii[1, start + point] = math.sqrt((total / count) ** 2 + grain**2)
        radii[2, start + point] = math.sqrt(last**2 + grain**2)
