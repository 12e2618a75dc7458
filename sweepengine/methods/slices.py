"""Labelling one series' grid in slices, cut along its split axis."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sweepengine.methods.batch import Batch
from sweepengine.methods.grid import Grid, Layout
from sweepengine.methods.labelings import FAILED_CELL, Cells, Labelings


def label_slice(grid: Grid, batch: Batch, layout: Layout, slice_index: int, n_slices: int) -> Cells:
    """Label every `n_slices`-th value of the split axis; the stride balances the load."""
    name, selection = grid.axes[grid.split_axis].name, slice(slice_index, None, n_slices)
    axes = layout.axes | {name: np.ascontiguousarray(layout.axes[name][:, selection])}
    return grid.label(batch, replace(layout, axes=axes))


def join_slices(grid: Grid, slices: Sequence[Cells]) -> Cells:
    """Merge `slices` into the cells of the entire grid, deduplicating labelings."""
    index = np.empty([axis.size for axis in grid.axes], np.int64)
    labelings = Labelings.concatenate([slice_cells.labelings for slice_cells in slices])
    for slice_index, slice_cells in enumerate(slices):
        slice_view = index[
            (slice(None),) * grid.split_axis + (slice(slice_index, None, len(slices)),)
        ]
        cells = slice_cells.index.reshape(slice_view.shape)
        slice_view[...] = np.where(
            cells == FAILED_CELL, FAILED_CELL, cells + labelings.first[slice_index]
        )
    # FAILED_CELL is −1, so its span runs from the last offset to the first, and is empty.
    spans = labelings.offset[np.stack([index, index + 1], axis=-1)]
    joined = Cells.from_runs(np.column_stack([labelings.length, labelings.label]), spans)
    reasons = [reason for slice_cells in slices for _, reason in slice_cells.errors]
    return replace(joined, errors=((0, "; ".join(reasons)),) if reasons else ())
