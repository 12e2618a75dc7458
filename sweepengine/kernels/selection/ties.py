"""The city-block distance transform over a grid's cells, which breaks ties under `auto`."""

import numpy as np

from sweepengine.arrays import Array, Int32s, Int64s
from sweepengine.kernels.jit import jit_inlined, kernel, unsigned

EXCLUDED = -(2**31)  # the key of a cell that is neither selected nor a boundary


@kernel
def find_interior_cells(keys: Int32s, cells: Int64s, shape: Int64s) -> Int64s:
    """For each row of `keys`, the most interior cell that has the key of `cells[row]`.

    A cell's depth is its city-block distance to a cell with another key or to the outside of the
    grid. Among the deepest cells the median in grid order is returned. Negative `cells` are kept.
    """
    selected, cell_count = cells.copy(), keys.shape[1]
    depth, deepest = np.empty(cell_count, np.int32), np.empty(cell_count, np.int64)
    for series in range(len(cells)):
        if cells[series] < 0:
            continue
        row = keys[series]
        key = row[cells[series]]
        for cell in range(cell_count):
            depth[cell] = cell_count * ((row[cell] == key) | (row[cell] == EXCLUDED))
        stride = cell_count
        for size in shape:
            stride //= size
            if size > 1:
                _relax_axis(depth, size, stride)
        max_depth = tie_count = 0
        for cell in range(cell_count):
            max_depth = max(max_depth, depth[cell] * (row[cell] == key))
        for cell in range(cell_count):
            if depth[cell] == max_depth and row[cell] == key:
                deepest[tie_count] = cell
                tie_count += 1
        selected[series] = deepest[(tie_count - 1) // 2]
    return selected


@jit_inlined
def _relax_axis(depth: Array, size: int, stride: int) -> None:
    """Limit each depth to its neighbor's plus 1, in both directions of one axis."""
    for block in range(0, len(depth), size * stride):
        for start in range(block, block + stride):
            previous = 0
            for step in range(size):
                cell = unsigned(start + step * stride)
                depth[cell] = previous = min(depth[cell], previous + 1)
            previous = 0
            for step in range(size - 1, -1, -1):
                cell = unsigned(start + step * stride)
                depth[cell] = previous = min(depth[cell], previous + 1)
