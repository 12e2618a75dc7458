"""DBSCAN over an eps × min_samples grid, with scikit-learn's labels in every cell."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from sweepengine.arrays import Floats
from sweepengine.errors import InputError
from sweepengine.methods.batch import Batch
from sweepengine.methods.grid import Axis, Cost, Grid, Layout, SplitLimits, validate_axis_values
from sweepengine.methods.grids import dbscan_axes
from sweepengine.methods.grids.density import is_1d
from sweepengine.methods.grids.description import validate_grid_name
from sweepengine.methods.grids.point_order import get_point_order
from sweepengine.methods.labelings import Cells, Labelings
from sweepengine.methods.scoring.criteria import MAX_EXACT_POINTS, SAMPLE_SIZE
lazy from sweepengine.kernels.dbscan.labels_1d import label_grids_1d
lazy from sweepengine.methods.grids.dbscan_nd import count_slice, label_grid

METRICS = ("euclidean", "manhattan", "chebyshev", "cosine")
KNEE: Literal["knee"] = "knee"
_TABLE_BYTES, _TABLE_BYTES_PER_FEATURE = 2**28, 2**19  # the maximum and the target size
_DEFAULT_SHIFT = 5


class DBSCANGrid(Grid):
    """DBSCAN at every pair of an `eps` and a `min_samples` value.

    Parameters
    ----------
    eps : number, sequence of numbers or "knee", optional
        The radius of a neighbourhood, inclusive, in the units of the prepared points. If omitted,
        50 values are derived from each series. "knee" takes one value per series: the knee of its
        k-distance curve, k being the middle `min_samples` given, or else twice the features.
    min_samples : int or sequence of ints, optional
        How many points, itself included, a core point has within `eps`. If omitted, 50 values
        from 2 to a quarter of the series' points.
    metric : {"euclidean", "manhattan", "chebyshev", "cosine"}
        The distance between points.
    name : str
        The method's name in the store. Two grids in one store need two names.
    """

    def __init__(
        self,
        eps: ArrayLike | None = None,
        min_samples: ArrayLike | None = None,
        *,
        metric: str = "euclidean",
        name: str = "dbscan",
    ) -> None:
        self.name = validate_grid_name(name, "dbscan")
        if not isinstance(metric, str) or metric not in METRICS:
            raise InputError(f"metric is {metric!r}; choose one of {', '.join(METRICS)}.")
        self.eps: tuple[float, ...] | Literal["knee"] | None = (
            KNEE if isinstance(eps, str) and eps == KNEE else validate_axis_values("eps", eps)
        )
        self.min_samples = validate_axis_values("min_samples", min_samples, min_integer=1)
        self.metric = metric

    def __repr__(self) -> str:
        axis_arguments = {"eps": self.eps, "min_samples": self.min_samples}
        parts = [
            f"{name}={_format_axis_values(values)}"
            for name, values in axis_arguments.items()
            if values
        ]
        if self.metric != "euclidean":
            parts.append(f"metric={self.metric!r}")
        if self.name != "dbscan":
            parts.append(f"name={self.name!r}")
        return f"DBSCANGrid({', '.join(parts)})"

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (
            Axis("eps", _get_axis_size(self.eps)),
            Axis("min_samples", _get_axis_size(self.min_samples), integer=True, floor=2),
        )

    def settings(self) -> dict[str, Any]:
        return {
            "kind": "dbscan",
            "eps": list(self.eps) if isinstance(self.eps, tuple) else self.eps,
            "min_samples": list(self.min_samples) if self.min_samples else None,
            "metric": self.metric,
        }

    def cost(self, n_points: int, n_features: int) -> Cost:
        n_eps, n_cells = (
            _get_axis_size(self.eps),
            _get_axis_size(self.eps) * _get_axis_size(self.min_samples),
        )
        if is_1d(n_features, self.metric):
            seconds = 5e-6 + 1.5e-8 * n_cells + n_points * (9e-8 + 6e-9 * n_eps)
            return Cost(seconds, 60.0 * n_points + 40.0 * n_cells)
        return _estimate_cost_nd(n_points, n_features, n_eps, n_cells)

    def division(self, n_points: int, n_features: int) -> SplitLimits:
        return SplitLimits(_get_axis_size(self.eps), precomputes=not is_1d(n_features, self.metric))

    def precompute(self, batch: Batch, layout: Layout, slice_index: int, n_slices: int) -> Any:
        settings = layout.order, self.metric, _compute_table_shift(*batch.values.shape)
        return count_slice(batch.values, layout.axes["eps"][0], *settings, slice_index, n_slices)

    def lay_out(self, batch: Batch) -> Layout:
        if self.min_samples:
            min_samples = _repeat_per_series(self.min_samples, batch)
        elif batch.n_features == 1:
            min_samples = dbscan_axes.derive_linear_min_samples(batch)
        else:
            min_samples = dbscan_axes.derive_geometric_min_samples(batch)
        eps = self._compute_eps_values(batch, min_samples)
        axes = {"eps": eps, "min_samples": min_samples}
        return Layout(axes, get_point_order(batch, self.metric))

    def label(self, batch: Batch, layout: Layout) -> Cells:
        eps = np.array(layout.axes["eps"], np.float64, order="C")
        min_samples = np.array(layout.axes["min_samples"], np.int64, order="C")
        if is_1d(batch.n_features, self.metric):
            first, offset, length, label, index = label_grids_1d(
                batch.ascending_values, batch.ascending_order, batch.bounds, eps, min_samples
            )
            return Cells(Labelings(first, offset, length, label), index)
        orders = (layout.order[span] for span in batch.spans())
        series = zip(batch, eps, min_samples, orders, strict=True)
        return Cells.concatenate(
            [
                label_grid(
                    *arguments,
                    self.metric,
                    _compute_table_shift(*arguments[0].shape),
                    layout.precomputed,
                )
                for arguments in series
            ]
        )

    def _compute_eps_values(self, batch: Batch, min_samples: Floats) -> Floats:
        if isinstance(self.eps, tuple):
            return _repeat_per_series(self.eps, batch)
        if self.eps == KNEE:
            choices = sorted(self.min_samples or [2 * batch.n_features])
            return dbscan_axes.derive_knee_eps(
                batch, int(choices[(len(choices) - 1) // 2]), self.metric
            )
        if is_1d(batch.n_features, self.metric):
            return dbscan_axes.derive_linear_eps(batch)
        return dbscan_axes.derive_geometric_eps(batch, min_samples, self.metric)


def _compute_table_shift(n_points: int, n_features: int) -> int | None:
    """Return log2 of the number of points per row of the pair table, or None for no table.

    A small table stays in the CPU cache, but leaves more pairs to measure again, which costs more
    with every feature. In few features, boxes rule out most pairs of a large series.
    """
    target_shift = min(
        _compute_min_shift(n_points, _TABLE_BYTES_PER_FEATURE * n_features), _DEFAULT_SHIFT
    )
    if n_features <= 3 and _compute_min_shift(n_points, _TABLE_BYTES // 8) > target_shift:
        return None
    return max(target_shift, _compute_min_shift(n_points, _TABLE_BYTES))


def _compute_min_shift(n_points: int, n_bytes: int) -> int:
    return (n_points**2 // n_bytes).bit_length()


def _estimate_cost_nd(n_points: int, n_features: int, n_eps: int, n_cells: int) -> Cost:
    """Fitted to default grids on 300 to 200,000 points of 2 to 100 features."""
    pairs, shift = float(n_points) ** 2, _compute_table_shift(n_points, n_features)
    table = 0.0 if shift is None else pairs / 2**shift
    labelling = pairs * (1e-10 * n_features + 4e-11 * n_eps) / (16 if shift is None else 1)
    scored = n_points if n_points <= MAX_EXACT_POINTS else SAMPLE_SIZE
    scoring = n_points * scored * (1e-9 + 2e-12 * n_cells)
    seconds = 7e-4 + n_points * (3e-6 + 2e-9 * n_cells) + labelling + scoring
    return Cost(seconds, table + n_points * (400.0 + 40 * n_features + 8 * n_eps + 2 * n_cells))


def _get_axis_size(values: tuple[float, ...] | str | None) -> int:
    if values is None:
        return dbscan_axes.AXIS_SIZE
    return len(values) if isinstance(values, tuple) else 1


def _repeat_per_series(values: tuple[float, ...], batch: Batch) -> Floats:
    return np.tile(np.array(values, np.float64), (len(batch), 1))


def _format_axis_values(values: tuple[float, ...] | str) -> str:
    if isinstance(values, str):
        return repr(values)
    if len(values) > 6:
        return f"<{len(values)} values from {values[0]:g} to {values[-1]:g}>"
    return repr(values[0] if len(values) == 1 else list(values))
