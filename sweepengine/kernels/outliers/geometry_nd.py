"""The geometry of outliers in several features: scaling, main axis and k-th nearest distances.

Numpy only: one matrix product and one partition per tile of points, which is as quick for 5,000
features as a compiled loop is for two.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from sweepengine.arrays import Floats, Int64s

_TILE_PAIRS = 2**17  # keeps a tile of distances in the cache
_ROUNDING = 1e-12  # of a squared distance found by matrix product, relative to the squared norm
_CLIP = 3.0  # in 95th percentiles of a feature's distance from its median
_POWER_ITERATIONS = 8


def sample_of(points: Floats, size: int) -> Floats:
    """At most `size` of the points, always the same ones."""
    if len(points) <= size:
        return points
    return points[_sample_numbers(len(points), size)]


@lru_cache(maxsize=16)
def _sample_numbers(n_points: int, size: int) -> Int64s:
    # RandomState's stream is the same in every numpy; a stride could fall in step with a season.
    return np.random.RandomState(0).choice(n_points, size, replace=False).copy()


def kth_distances(points: Floats, reference: Floats, ranks: Sequence[int]) -> Floats:
    """Ranks × points: the distance to the reference point of each rank, the nearest being 1.

    The ranks descend. Distances within rounding of 0 are 0.
    """
    centre = np.partition(reference, len(reference) // 2, axis=0)[len(reference) // 2]
    unit = max(np.ptp(points), np.ptp(reference)) or 1.0  # keeps the squares in range
    reference = (reference - centre) / unit
    # A last feature, 1 for the points, lets the product add the reference's squared norms.
    weights = np.vstack([-2 * reference.T, np.einsum("ij,ij->i", reference, reference)])
    squares = np.empty((len(ranks), len(points)))
    rows = min(max(1, _TILE_PAIRS // len(reference)), len(points))
    extended, products = np.ones((rows, len(weights))), np.empty((rows, len(reference)))
    for start in range(0, len(points), rows):
        tile = (points[start : start + rows] - centre) / unit
        extended[: len(tile), :-1] = tile
        norms = np.einsum("ij,ij->i", tile, tile)
        nearest = np.matmul(extended[: len(tile)], weights, out=products[: len(tile)])
        for found, rank in zip(squares[:, start : start + rows], ranks, strict=True):
            nearest.partition(rank - 1, axis=1)
            nearest = nearest[:, :rank]
            found[:] = nearest[:, -1] + norms
            found[found <= _ROUNDING * norms] = 0.0
    return np.asarray(np.sqrt(squares) * unit)


def evenly_scaled(points: Floats) -> Floats:
    """The points with each feature divided by a deviation that a few far values do not inflate."""
    n = len(points)
    centred = points - np.partition(points, n // 2, axis=0)[n // 2]
    sizes = np.abs(centred)
    usual_rank = n - 2 - n // 20 - (n >= 10)
    sizes.partition(usual_rank, axis=0)
    # A feature that seldom leaves one value has only its far values to go by.
    limit = np.where(sizes[usual_rank] > 0, _CLIP * sizes[usual_rank], sizes.max(axis=0))
    centred /= np.where(limit > 0, limit, 1.0)
    deviation = np.clip(centred, -1, 1, out=sizes).std(axis=0)
    centred /= np.where(deviation > 0, deviation, 1.0)
    return np.asarray(centred)


def main_axis(points: Floats) -> Floats:
    """A unit vector close to the direction in which the points vary most, or zeros."""
    centred = points - points.mean(axis=0)
    axis = centred[np.einsum("ij,ij->i", centred, centred).argmax()]
    for _ in range(_POWER_ITERATIONS):
        axis = centred @ axis @ centred
        axis /= np.linalg.norm(axis) or 1.0
    return np.asarray(axis)
