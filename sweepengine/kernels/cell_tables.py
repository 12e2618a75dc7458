"""Tables of series × cells, from runs of cells that share a labeling.

`np.repeat` would do, but it holds the GIL.
"""

import numpy as np

from sweepengine.arrays import Array, Int32s, Int64s
from sweepengine.kernels.jit import jit_inlined, kernel, unsigned


@kernel
def encode_cell_runs(index: Int32s, first_labeling: Int64s) -> tuple[Int64s, Int32s, Int32s]:
    """Each series' first run, and each run's labeling in the batch (or −1) and end."""
    first, run_count = np.zeros(len(index) + 1, np.int64), 0
    for series in range(len(index)):
        cells, count = index[series], 1
        for cell in range(len(cells) - 1):
            count += cells[cell] != cells[cell + 1]
        first[series + 1] = first[series] + count
    labeling, stop = np.empty(first[-1], np.int32), np.empty(first[-1], np.int32)
    for series in range(len(index)):
        cells = index[series]
        for cell in range(len(cells)):
            if cell + 1 == len(cells) or cells[cell] != cells[cell + 1]:
                labeling[run_count] = (
                    cells[cell] + first_labeling[series] if cells[cell] >= 0 else -1
                )
                stop[run_count] = cell + 1
                run_count += 1
    return first, labeling, stop


@jit_inlined
def _fill_table(
    first: Int64s, labeling: Int32s, stop: Int32s, values: Array, series: Int64s, table: Array
) -> None:
    for row in range(len(series)):
        start = 0
        for run in range(first[series[row]], first[series[row] + 1]):
            value = values[labeling[run]]
            for cell in range(start, stop[run]):
                table[row, unsigned(cell)] = value
            start = stop[run]


@kernel
def fill_32(
    first: Int64s, labeling: Int32s, stop: Int32s, values: Int32s, series: Int64s, table: Int32s
) -> None:
    """Give each cell of these series the value of its labeling."""
    _fill_table(first, labeling, stop, values, series, table)


@kernel
def fill_64(
    first: Int64s, labeling: Int32s, stop: Int32s, values: Int64s, series: Int64s, table: Int64s
) -> None:
    """Like `fill_32`, since a kernel has one signature."""
    _fill_table(first, labeling, stop, values, series, table)
