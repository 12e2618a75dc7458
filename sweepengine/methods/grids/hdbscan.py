"""HDBSCAN over a min_cluster_size × min_samples grid: one spanning tree per min_samples."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.methods.batch import Batch
from sweepengine.methods.grid import Axis, Cost, Grid, Layout, validate_axis_values
from sweepengine.methods.grids.description import validate_grid_name
from sweepengine.methods.grids.point_order import get_point_order
from sweepengine.methods.labelings import NOISE, Cells, Runs, join_runs
from sweepengine.methods.scoring.criteria import MAX_EXACT_POINTS, SAMPLE_SIZE
lazy from sweepengine.kernels.geometry.neighbours import compute_core_distances
lazy from sweepengine.kernels.geometry.spanning_tree import build_spanning_trees
lazy from sweepengine.kernels.geometry.tree import build_scaled_leaves
lazy from sweepengine.kernels.hdbscan import label_trees

_N_SIZES = 20
_N_MIN_SAMPLES = 10
_MAX_LABELS_PER_BATCH = 2**22


class HDBSCANGrid(Grid):
    """HDBSCAN at every pair of a `min_cluster_size` and a `min_samples` value.

    Each cell is ``sklearn.cluster.HDBSCAN(min_cluster_size, min_samples)``: Euclidean distance,
    clusters chosen by excess of mass, never one cluster of the whole series. Equal distances are
    ordered by the same numpy sort as there, so a point tied between two clusters falls alike on
    every run, but may fall otherwise under another numpy build or kind of processor.

    Parameters
    ----------
    min_cluster_size : int or sequence of ints, optional
        The fewest points of a cluster, from 2. If omitted, 20 values by equal ratios from about 5
        (more in a series of thousands) to a quarter of the series' points.
    min_samples : int or sequence of ints, optional
        A point's core distance is that to its `min_samples`-th nearest point, itself counted.
        Above the number of points, all are noise. If omitted, 10 values by equal ratios from 2 to
        a tenth of the points, 64 at most. Any `min_cluster_size` given is then among them, so the
        grid holds scikit-learn's default, where the two are equal.
    name : str
        The method's name in the store. Two grids in one store need two names.
    """

    def __init__(
        self,
        min_cluster_size: ArrayLike | None = None,
        min_samples: ArrayLike | None = None,
        *,
        name: str = "hdbscan",
    ) -> None:
        self.name = validate_grid_name(name, "hdbscan")
        self.min_cluster_size = validate_axis_values(
            "min_cluster_size", min_cluster_size, min_integer=2
        )
        self.min_samples = validate_axis_values("min_samples", min_samples, min_integer=1)

    def __repr__(self) -> str:
        axis_arguments = {
            "min_cluster_size": self.min_cluster_size,
            "min_samples": self.min_samples,
        }
        parts = [f"{name}={list(values)}" for name, values in axis_arguments.items() if values]
        if self.name != "hdbscan":
            parts.append(f"name={self.name!r}")
        return f"HDBSCANGrid({', '.join(parts)})"

    @property
    def axes(self) -> tuple[Axis, ...]:
        # Derived axes have the same size at any number of points.
        return tuple(
            Axis(name, len(values), integer=True, floor=2)
            for name, values in self._get_axis_values(n_points=0).items()
        )

    @property
    def split_axis(self) -> int:
        return 1

    def settings(self) -> dict[str, Any]:
        return {
            "kind": "hdbscan",
            "min_cluster_size": list(self.min_cluster_size) if self.min_cluster_size else None,
            "min_samples": list(self.min_samples) if self.min_samples else None,
        }

    def cost(self, n_points: int, n_features: int) -> Cost:
        n_sizes, n_trees = (axis.size for axis in self.axes)
        # Distance evaluations per point: bounding boxes prune fewer with every added feature.
        max_min_samples = max(self._get_axis_values(n_points)["min_samples"])
        distance_count = min(
            n_points / 4, (200 + 4 * max_min_samples) * 2.5 ** min(n_features - 1, 20)
        )
        tree = 4e-7 + 1e-8 * n_sizes + distance_count * (8e-10 + 4e-10 * n_features)
        scored = n_points if n_points <= MAX_EXACT_POINTS else SAMPLE_SIZE
        silhouettes = 0.0 if n_features == 1 else scored * (1.5e-9 + 1e-10 * n_features)
        seconds = 5e-4 + n_points * ((n_trees + 2) * tree + silhouettes)
        batch_point_count = min(n_trees * n_points, n_points + _MAX_LABELS_PER_BATCH // n_sizes)
        per_point = 200.0 + 32 * n_features + 8 * n_trees + n_trees * n_sizes / 2
        return Cost(seconds, n_points * per_point + 32 * batch_point_count)

    def lay_out(self, batch: Batch) -> Layout:
        values = [self._get_axis_values(len(points)) for points in batch]
        axes = {
            name: np.array([series_values[name] for series_values in values], np.float64)
            for name in values[0]
        }
        return Layout(axes, get_point_order(batch))

    def label(self, batch: Batch, layout: Layout) -> Cells:
        sizes, min_samples = (layout.axes[axis.name].astype(np.int64, "C") for axis in self.axes)
        orders = (layout.order[span] for span in batch.spans())
        series = zip(batch, sizes, min_samples, orders, strict=True)
        return Cells.concatenate([_label_grid(*s) for s in series])

    def _get_axis_values(self, n_points: int) -> dict[str, tuple[float, ...]]:
        requested_sizes = self.min_cluster_size or ()
        return {
            "min_cluster_size": requested_sizes or _derive_cluster_sizes(n_points),
            "min_samples": self.min_samples or _derive_min_samples(n_points, requested_sizes),
        }


@lru_cache(maxsize=1024)
def _derive_cluster_sizes(n_points: int) -> tuple[int, ...]:
    min_size = max(2, min(5, n_points // 20), n_points // 500)
    return tuple(_space_geometrically(min_size, n_points // 4, _N_SIZES))


@lru_cache(maxsize=1024)
def _derive_min_samples(n_points: int, requested_sizes: tuple[float, ...]) -> tuple[float, ...]:
    """Derive `min_samples` values; each of `requested_sizes` replaces the nearest derived one."""
    derived = _space_geometrically(2, min(n_points // 10, 64), _N_MIN_SAMPLES)
    distinct_sizes = sorted(set(requested_sizes), key=lambda size: (size not in derived, size))
    for size in distinct_sizes[:_N_MIN_SAMPLES]:
        derived.remove(min(derived, key=lambda value: abs(math.log(value / size))))
    return tuple(sorted(derived + distinct_sizes))


def _space_geometrically(minimum: int, maximum: int, count: int) -> list[int]:
    """Return `count` distinct integers, exceeding `maximum` only if the range has too few."""
    values = [minimum]
    for steps_left in range(count - 1, 0, -1):
        by_ratio = round(values[-1] * (maximum / values[-1]) ** (1 / steps_left))
        values.append(max(by_ratio, values[-1] + 1))
    return values


def _label_grid(points: Floats, sizes: Int64s, min_samples: Int64s, order: Int32s) -> Cells:
    unique_min_samples, columns = np.unique(min_samples, return_inverse=True)
    feasible = unique_min_samples[unique_min_samples <= len(points)]
    run_tables: list[Runs] = []
    if len(feasible):
        _, leaves = build_scaled_leaves(points, "euclidean")
        cores = compute_core_distances(leaves, feasible)
        trees_per_batch = 1 + _MAX_LABELS_PER_BATCH // (len(points) * len(sizes))
        for first in range(0, len(cores), trees_per_batch):
            run_tables.append(
                label_trees(
                    build_spanning_trees(leaves, cores[first:][:trees_per_batch]), sizes, order
                )
            )
    if len(feasible) < len(unique_min_samples):
        spans = np.tile([0, 1], (len(unique_min_samples) - len(feasible), len(sizes), 1))
        run_tables.append((np.array([[len(points), NOISE]], np.int32), spans))
    cells = Cells.from_runs(*join_runs(run_tables))
    return Cells(
        cells.labelings, cells.index.reshape(len(unique_min_samples), -1)[columns].T.reshape(1, -1)
    )
