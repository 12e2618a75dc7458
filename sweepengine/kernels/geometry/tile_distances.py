"""Squared Euclidean distances from a tile of `simd.WIDTH` points, which is features × WIDTH.

Products may be fused with their sums, so the last bit can differ from that of `distances`,
whose pairs must compare alike with a radius wherever they are measured.
"""

from sweepengine.arrays import Floats
from sweepengine.kernels.jit import jit_inlined, unsigned
from sweepengine.kernels.simd import Vector, broadcast, load, multiply_add, store

_POINTS_PER_PASS = 64  # their rows of `squares` then stay in the first-level cache


@jit_inlined
def _add_squared_difference(total: Vector, coordinates: Vector, value: float) -> Vector:
    difference = coordinates - broadcast(value)
    return multiply_add(difference, difference, total)


@jit_inlined
def compute_tile_distances(tile: Floats, points: Floats, squares: Floats) -> None:
    """Set squares[p, i] to the squared distance from points[p] to tile[:, i]."""
    n_points, n_features = points.shape
    for first in range(0, n_points, _POINTS_PER_PASS):
        stop = min(first + _POINTS_PER_PASS, n_points)
        if n_features % 2:
            for p in range(first, stop):
                store(
                    squares,
                    p,
                    _add_squared_difference(broadcast(0.0), load(tile, 0), points[unsigned(p), 0]),
                )
        for f in range(n_features % 2, n_features, 2):  # two features fill the registers
            left, right = load(tile, f), load(tile, f + 1)
            for p in range(first, stop):
                total = load(squares, p) if f else broadcast(0.0)
                total = _add_squared_difference(total, left, points[unsigned(p), unsigned(f)])
                store(
                    squares,
                    p,
                    _add_squared_difference(total, right, points[unsigned(p), unsigned(f + 1)]),
                )
