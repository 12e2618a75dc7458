"""The tie-break of `auto`: of the winning labeling's cells, the one that is safest to reuse."""

from collections.abc import Sequence

import numpy as np

from sweepengine.arrays import Array, Bools, Int64s
lazy from sweepengine.kernels.selection.ties import EXCLUDED, find_interior_cells


def select_interior_cells(
    labeling_keys: Array, cells: Array, shape: Sequence[int], is_allowed: Bools | None = None
) -> Int64s:
    """Replace each series' cell by that of its labeling farthest from any different labeling.

    Nothing is known beyond the ends of an axis, so they count as different labelings.

    Parameters
    ----------
    labeling_keys
        Series × cells: integers that are equal where a series' cells have the same labeling.
    cells
        A cell of each series, or NO_CELL, which is returned unchanged.
    shape
        The sizes of the grid's axes.
    is_allowed
        Series × cells: which cells of the labeling may be returned. `cells` must be among them.
    """
    if is_allowed is not None:
        is_same = labeling_keys == labeling_keys[np.arange(len(cells)), cells, None]
        labeling_keys = np.where(is_same & ~is_allowed, EXCLUDED, labeling_keys)
    keys = np.ascontiguousarray(labeling_keys, np.int32)
    return find_interior_cells(keys, np.array(cells, np.int64), np.array(shape, np.int64))
