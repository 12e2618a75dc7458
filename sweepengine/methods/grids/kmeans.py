"""k-means for several k: the global optimum on one feature, the best of some restarts on more."""

from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sweepengine.arrays import Bools, Floats, Int32s, Int64s
from sweepengine.errors import InputError
from sweepengine.methods.batch import Batch
from sweepengine.methods.grid import Axis, Cost, Grid, Layout, SplitLimits, validate_axis_values
from sweepengine.methods.grids.description import validate_grid_name
from sweepengine.methods.grids.point_order import get_point_order
from sweepengine.methods.labelings import FAILED_CELL, Cells, Labelings
from sweepengine.methods.scoring.criteria import SAMPLE_SIZE, is_estimated
lazy from sweepengine.kernels.kmeans.optimal_1d import label_kmeans_1d
lazy from sweepengine.kernels.selection.valleys_1d import NO_VALLEY
lazy from sweepengine.methods.grids.kmeans_nd import label_grid
lazy from sweepengine.methods.scoring.references import get_reference_partitions

DEFAULT_K = tuple(range(2, 11))
_ALL_K = tuple(range(2, 101))
_MAX_OUTLIER_CLUSTERS = 5
_DEFAULT_RESTARTS = 10


class KMeansGrid(Grid):
    """k-means at every value of `k`.

    With one feature each partition is the global optimum, and clusters are numbered in ascending
    order. With several it is the best of the restarts, and they are numbered by their first point.
    A series with fewer than k distinct points gets one cluster for each of them.

    Parameters
    ----------
    k : int or sequence of ints, optional
        The numbers of clusters. If omitted, 2 to 10; and for a series whose density shows more
        groups than that, the values near their number, up to 100.
    restarts : int
        With several features, how many k-means++ seedings are tried for each k. Each is then
        used twice more, to try to better the best partition.
    seed : int
        With several features, the seed of their random choices.
    name : str
        The method's name in the store. Two grids in one store need two names.
    """

    def __init__(
        self,
        k: ArrayLike | None = None,
        *,
        restarts: int = _DEFAULT_RESTARTS,
        seed: int = 0,
        name: str = "kmeans",
    ) -> None:
        self.name = validate_grid_name(name, "kmeans")
        self.k = validate_axis_values("k", k, min_integer=1) or DEFAULT_K  # swept for every series
        self.as_needed = k is None
        self._axis = _ALL_K if self.as_needed else self.k
        self.restarts = _check_integer("restarts", restarts, minimum=1)
        self.seed = _check_integer("seed", seed, minimum=0)

    def __repr__(self) -> str:
        defaults = KMeansGrid().settings()
        arguments = [
            f"{name}={value}" for name, value in self.settings().items() if value != defaults[name]
        ]
        if self.name != "kmeans":
            arguments.append(f"name={self.name!r}")
        return f"KMeansGrid({', '.join(arguments)})"

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (Axis("k", len(self._axis), integer=True, floor=2),)

    def settings(self) -> dict[str, Any]:
        arguments = {"k": list(self._axis), "restarts": self.restarts, "seed": self.seed}
        return {"kind": "kmeans", **arguments} | ({"as_needed": True} if self.as_needed else {})

    def cost(self, n_points: int, n_features: int) -> Cost:
        ks = [min(k, n_points) for k in self.k]
        if n_features == 1:
            return Cost(3e-8 * n_points * max(ks), 70.0 * n_points)
        search = self.restarts * (9e-9 + 1e-9 * min(n_features, 36))
        labels = n_points * sum(ks) * (search + 1e-9 * n_features)
        estimated = is_estimated("silhouette", n_points, n_features, exact=False)
        pairs = n_points * (SAMPLE_SIZE if estimated else n_points)
        seconds = 4e-4 + labels + pairs * (1.5e-10 * len(ks) + 1e-10 * n_features)
        per_point = 200.0 + 8 * len(ks) + 32 * n_features
        return Cost(seconds, n_points * per_point + 8 * sum(ks) * n_features)

    def division(self, n_points: int, n_features: int) -> SplitLimits:
        # With one feature, each k builds on the one before.
        return SplitLimits(1 if n_features == 1 else len(self.k))

    def lay_out(self, batch: Batch) -> Layout:
        ks = np.tile(np.array(self._axis, np.float64), (len(batch), 1))
        if self.as_needed:
            ks[~_select_k_values(batch, ks[0])] = np.nan
        return Layout({"k": ks}, get_point_order(batch))

    def label(self, batch: Batch, layout: Layout) -> Cells:
        ks = np.nan_to_num(layout.axes["k"]).astype(np.int64)  # 0 where a cell is not swept
        changes = np.flatnonzero((ks[1:] != ks[:-1]).any(axis=1)) + 1
        groups = []
        for start, stop in pairwise([0, *changes.tolist(), len(batch)]):
            swept = np.flatnonzero(ks[start])
            cells = self._label_series_range(batch, layout.order, start, stop, ks[start, swept])
            index = np.full((stop - start, ks.shape[1]), FAILED_CELL, np.int32)
            index[:, swept] = cells.index
            groups.append(Cells(cells.labelings, index))
        return Cells.concatenate(groups)

    def _label_series_range(
        self, batch: Batch, order: Int32s, start: int, stop: int, ks: Int64s
    ) -> Cells:
        """Label the series from `start` to `stop`, which have the same values of k."""
        bounds = batch.bounds[start : stop + 1]
        if batch.n_features == 1:
            distinct, cells = np.unique(ks, return_inverse=True)
            values = batch.ascending_values[bounds[0] : bounds[-1]]
            runs = label_kmeans_1d(values, bounds - bounds[0], distinct)
            return Cells(Labelings(*runs[:4]), runs[4].take(cells, axis=1))
        series = ((batch.values[a:b], order[a:b]) for a, b in pairwise(bounds.tolist()))
        return Cells.concatenate(
            [label_grid(*arguments, ks, self.restarts, self.seed) for arguments in series]
        )


def _select_k_values(batch: Batch, ks: Floats) -> Bools:
    """Series × k: the usual values, and those near the group count of any reference partition."""
    references = get_reference_partitions(batch)
    counts = np.where(references.depth == NO_VALLEY, 1, references.group_count)[..., None]
    # A reference merges touching groups more often than it splits one. An outlier takes a cluster.
    margin = 1 + counts // 10 + np.minimum(references.far_count, _MAX_OUTLIER_CLUSTERS)[:, None]
    is_near = (ks >= counts - 1) & (ks <= counts + margin)
    return np.asarray((ks <= DEFAULT_K[-1]) | is_near.any(axis=0))


def _check_integer(name: str, value: object, minimum: int) -> int:
    if not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} is {value!r}; give a whole number from {minimum}.")
    return int(value)
