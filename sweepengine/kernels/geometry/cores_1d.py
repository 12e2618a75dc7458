"""Core distances on one feature.

In sorted order a point's nearest neighbours are a window around it, and the window only ever moves
up, so all core distances take one pass.
"""

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.jit import jit_inlined, kernel, unsigned


@jit_inlined
def slide_window(ascending: Floats, value: float, first: int, size: int) -> tuple[int, float]:
    """Return the start (>= `first`) and radius of the `size` points nearest to `value`."""
    while first + size < len(ascending):
        if ascending[unsigned(first + size)] - value > value - ascending[unsigned(first)]:
            break
        first += 1
    low, high = ascending[unsigned(first)], ascending[unsigned(first + size - 1)]
    return first, max(value - low, high - value)


@kernel
def fill_cores_1d(ascending: Floats, order: Int32s, min_samples: Int64s, cores: Floats) -> None:
    """Fill `cores`, min_samples × points. `order` has the column of each ascending value."""
    for row in range(len(min_samples)):
        first = 0
        for i in range(len(ascending)):
            first, core_distance = slide_window(ascending, ascending[i], first, min_samples[row])
            cores[row, order[i]] = core_distance
