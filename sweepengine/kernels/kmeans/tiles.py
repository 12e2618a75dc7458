"""The layout of points for k-means on several features, and the measurements made on it."""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats
from sweepengine.kernels import simd
from sweepengine.kernels.jit import jit_inlined, jit_vectorized, kernel, unsigned
from sweepengine.kernels.simd import WIDTH, broadcast, load, multiply_add, store


class TiledPoints(NamedTuple):
    """A series' points in two layouts: row-major for random access, and tiled for SIMD passes."""

    points: Floats
    flat: Floats  # the same memory, and `WIDTH` zeros, so that a vector can start at any coordinate
    tiles: Floats  # tiles × features × WIDTH, zero-padded

    @classmethod
    def of(cls, points: Floats) -> TiledPoints:
        n_points, n_features = points.shape
        n_tiles = count_vectors(n_points)
        flat = np.zeros((n_tiles * n_features + 1) * WIDTH)
        points_view = flat[: points.size].reshape(n_points, n_features)
        points_view[:] = points
        tiles = simd.allocate_zero_rows(n_tiles * n_features).reshape(n_tiles, n_features, WIDTH)
        tiles[:] = flat[:-WIDTH].reshape(n_tiles, WIDTH, n_features).transpose(0, 2, 1)
        return cls(points_view, flat, tiles)

    def along(self, directions: Floats) -> TiledPoints:
        """Project onto the rows of `directions`. Unlike BLAS, this keeps equal points equal."""
        projected = np.empty((len(self.tiles), len(directions), WIDTH))
        _project_tiles(self.tiles, np.ascontiguousarray(directions), projected)
        points = projected.transpose(0, 2, 1).reshape(-1, len(directions))
        return TiledPoints.of(points[: len(self.points)])


def count_vectors(n_values: int) -> int:
    return -(-n_values // WIDTH)


@kernel
def _project_tiles(tiles: Floats, directions: Floats, projected: Floats) -> None:
    for t in range(len(tiles)):
        for d in range(len(directions)):
            total = broadcast(0.0)
            for f in range(directions.shape[1]):
                total = multiply_add(load(tiles[t], f), broadcast(directions[d, f]), total)
            store(projected[t], d, total)


@jit_vectorized
def compute_squared_distance(left: Floats, row: int, right: Floats, other_row: int) -> float:
    """The squared distance between a row of one table and a row of another."""
    total = 0.0
    for f in range(left.shape[1]):
        difference = left[unsigned(row), f] - right[unsigned(other_row), f]
        total += difference * difference
    return total


@jit_inlined
def copy_row(source: Floats, row: int, target: Floats, other_row: int) -> None:
    for f in range(source.shape[1]):
        target[other_row, f] = source[row, f]
