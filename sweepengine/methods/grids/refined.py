"""A finer grid around each series' own best cell of a coarse grid."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from sweepengine.arrays import Floats, Int64s
from sweepengine.methods.batch import Batch
from sweepengine.methods.grid import Axis, Cost, Grid, Layout, SplitLimits
from sweepengine.methods.labelings import Cells
from sweepengine.methods.scoring.names import AUTO, SILHOUETTE, get_best_cell_column
lazy from sweepengine.methods.scoring.tables import score_grid, tabulate

REFINED_CELL_WEIGHT = 0.03  # the area of a cell near the winner, relative to a coarse one
_MIN_SIZE, _MIN_ESTIMATOR_SIZE = 15, 5  # an estimator's cells share no work
_MAX_SIZE, _MAX_INTEGER_SIZE = 49, 25
# How many values of a long coarse axis, below and above the best one, a refined axis spans. It
# reaches farther down, where an evenly spaced axis has its greatest ratios between neighbors.
_LONG_AXIS_SIZE = 20
_STEP_RANGE, _INTEGER_STEP_RANGE = (8, 2), (50, 8)
_EXTENSION_FACTOR = 2.0  # by which a refined axis may pass an end of the coarse axis


def is_refinable(grid: Grid) -> bool:
    """Whether the grid can label values between those of its axes, and there are any."""
    settings = grid.settings()
    if settings["kind"] == "kmeans":
        return bool((np.diff(np.unique(settings["k"])) > 1).any())
    is_supported = settings["kind"] in ("dbscan", "hdbscan", "estimator")
    return is_supported and any(map(_is_refinable_axis, grid.axes))


class RefinedGrid(Grid):
    """Per series, values of each numeric axis of `coarse_grid` that are densest at its winner."""

    def __init__(self, coarse_grid: Grid) -> None:
        self.coarse_grid, self.name = coarse_grid, coarse_grid.name
        self._is_estimator = coarse_grid.settings()["kind"] == "estimator"

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(replace(axis, size=self._get_size(axis)) for axis in self.coarse_grid.axes)

    @property
    def split_axis(self) -> int:
        return self.coarse_grid.split_axis

    def division(self, n_points: int, n_features: int) -> SplitLimits:
        division = self.coarse_grid.division(n_points, n_features)
        return division._replace(
            max_slices=min(division.max_slices, self.axes[self.split_axis].size)
        )

    def precompute(self, batch: Batch, layout: Layout, slice_index: int, n_slices: int) -> Any:
        return self.coarse_grid.precompute(batch, layout, slice_index, n_slices)

    def settings(self) -> dict[str, Any]:
        return self.coarse_grid.settings()

    def cost(self, n_points: int, n_features: int) -> Cost:
        seconds, memory = self.coarse_grid.cost(n_points, n_features)
        refined_count, coarse_count = (
            prod(axis.size for axis in grid.axes) for grid in (self, self.coarse_grid)
        )
        return Cost(seconds * max(1.0, refined_count / coarse_count), memory)

    def lay_out(self, batch: Batch) -> Layout:
        """Sweep the coarse grid to find its winners. Use `lay_out_around` if they are known."""
        coarse = self.coarse_grid
        layout = coarse.lay_out(batch)
        scored = score_grid(coarse, batch, layout, [SILHOUETTE], exact=False)
        columns, _, _ = tabulate(batch, layout, scored, True, -1)
        return self._refine_layout(layout, columns[get_best_cell_column(AUTO, "cell")])

    def lay_out_around(self, batch: Batch, best_cells: Int64s) -> Layout:
        return self._refine_layout(self.coarse_grid.lay_out(batch), best_cells)

    def label(self, batch: Batch, layout: Layout) -> Cells:
        return self.coarse_grid.label(batch, layout)

    def _refine_layout(self, layout: Layout, best_cells: Int64s) -> Layout:
        """A series without a winner is refined around its first cell."""
        coarse_axes = self.coarse_grid.axes
        indices = np.unravel_index(best_cells.clip(0), [axis.size for axis in coarse_axes])
        axes = {
            axis.name: self._refine_axis(axis, layout.axes[axis.name], best_index)
            for axis, best_index in zip(coarse_axes, indices, strict=True)
        }
        return Layout(axes, layout.order)

    def _get_size(self, axis: Axis) -> int:
        """Return a refined axis' size, which is odd so that the best value is the middle one."""
        if not _is_refinable_axis(axis):
            return 1
        size = max(axis.size | 1, _MIN_ESTIMATOR_SIZE if self._is_estimator else _MIN_SIZE)
        return min(size, _MAX_INTEGER_SIZE if axis.integer else _MAX_SIZE)

    def _refine_axis(self, axis: Axis, values: Floats, best_index: Int64s) -> Floats:
        """Return series × refined values, from series × coarse `values`. Integers may repeat."""
        best = np.take_along_axis(values, best_index[:, None], axis=1)
        if not _is_refinable_axis(axis):
            return best
        # A short axis is refined between the neighbors of its best value. A long one is refined
        # over a wider range, with steps that shrink toward the best value.
        (steps_down, steps_up), exponent = (1, 1), 1
        if axis.size >= _LONG_AXIS_SIZE:
            (steps_down, steps_up), exponent = (
                _INTEGER_STEP_RANGE if axis.integer else _STEP_RANGE,
                2,
            )
        ascending = np.sort(values, axis=1)
        rank = np.count_nonzero(ascending < best, axis=1, keepdims=True)
        low = np.take_along_axis(ascending, (rank - steps_down).clip(0), axis=1)
        high = np.take_along_axis(ascending, (rank + steps_up).clip(max=axis.size - 1), axis=1)
        if not self._is_estimator:  # whose parameters' valid ranges are unknown
            low = np.where(rank < steps_down, low / _EXTENSION_FACTOR, low)
            low = np.maximum(low, np.minimum(axis.floor or 0, best))
            high = np.where(best == ascending[:, -1:], high * _EXTENSION_FACTOR, high)
        offsets = np.linspace(-1, 1, self._get_size(axis) + 2)[1:-1]
        ends, fractions = np.where(offsets < 0, low, high), np.abs(offsets) ** exponent
        with np.errstate(divide="ignore", invalid="ignore"):
            geometric = best * (ends / best) ** fractions
        refined = np.where(low > 0, geometric, best + (ends - best) * fractions)
        return np.ascontiguousarray(refined.round() if axis.integer else refined)


def _is_refinable_axis(axis: Axis) -> bool:
    return axis.choices is None and axis.size > 1
