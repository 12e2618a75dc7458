"""The order of points that every method's runs follow."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sweepengine.arrays import Floats, Int32s
from sweepengine.methods.batch import Batch
lazy from sweepengine.kernels.geometry import basins, neighbours, tree


class _Orders(NamedTuple):
    tree: Int32s
    by_density: Int32s


_CACHE: WeakKeyDictionary[Batch, dict[str, _Orders]] = WeakKeyDictionary()  # by metric


def get_point_order(batch: Batch, metric: str = "euclidean") -> Int32s:
    """Return each series' point indices, ordered so that labelings have few runs."""
    return batch.ascending_order if batch.n_features == 1 else _get_orders(batch, metric).by_density


def get_tree_order(batch: Batch, metric: str) -> Int32s:
    """Return each series' point indices in the order of its k-d tree."""
    return _get_orders(batch, metric).tree


def _get_orders(batch: Batch, metric: str) -> _Orders:
    cache = _CACHE.setdefault(batch, {})
    if metric not in cache:  # shared by all methods of a sweep
        orders = [_compute_series_orders(points, metric) for points in batch]
        cache[metric] = _Orders(*map(np.concatenate, zip(*orders, strict=True)))
    return cache[metric]


def _compute_series_orders(points: Floats, metric: str) -> _Orders:
    if metric != "cosine" and basins.is_small(*points.shape):
        order = tree.compute_tree_order(points)
        return _Orders(order, basins.compute_basin_order(points, order))
    _, leaves = tree.build_scaled_leaves(points, metric)
    return _Orders(leaves.order, neighbours.compute_landmark_order(leaves))
