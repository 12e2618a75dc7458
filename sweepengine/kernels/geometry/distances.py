"""Distances between points of several features, a leaf of them at a time.

Kernels compare *reduced* distances, which rank pairs as the metric does and need no square root.
Features are always added first to last, so a pair has the same distance to the last bit wherever
and whichever way round it is measured, and bounds on boxes hold in spite of rounding.
"""

import math
from dataclasses import dataclass

import numpy as np

from sweepengine.arrays import Floats
from sweepengine.kernels.jit import jit_helper, jit_inlined, signed, unsigned
from sweepengine.kernels.simd import (
    WIDTH,
    Vector,
    broadcast,
    load,
    maximum,
    minimum,
    store_at,
    where_equal,
)

LEAF_SIZE = 64  # points
EUCLIDEAN, MANHATTAN, CHEBYSHEV, COSINE = range(4)
_CODES = {"euclidean": EUCLIDEAN, "manhattan": MANHATTAN, "chebyshev": CHEBYSHEV, "cosine": COSINE}
_MAX_EXPONENT = 480  # highest for which sums of squares are finite; limits underflow
_MAX_REDUCED_DISTANCE = 2.0**1020


@dataclass(frozen=True)
class DistanceScaler:
    """Turns points into the coordinates that kernels take, and distances to and from reduced ones.

    Coordinates are scaled by a power of two, which is exact and makes the unit irrelevant. For the
    cosine they are unit vectors, and a zero vector is NaN: at distance 1 from any other point.
    """

    metric: int
    exponent: int

    @classmethod
    def fitting(cls, metric: str, *tables: Floats) -> DistanceScaler:
        largest = max(np.abs(table).max() for table in tables)
        return cls(_CODES[metric], _MAX_EXPONENT - math.frexp(largest)[1])

    def coordinates(self, points: Floats) -> Floats:
        scaled: Floats = np.ldexp(points, self.exponent, order="C")
        if self.metric == COSINE:
            with np.errstate(invalid="ignore"):
                scaled /= np.linalg.norm(scaled, axis=1, keepdims=True)
        return scaled

    def reduced(self, distances: Floats) -> Floats:
        if self.metric == COSINE:
            return np.where(distances < 2, 2 * np.minimum(distances, 2), _MAX_REDUCED_DISTANCE)
        with np.errstate(over="ignore"):
            scaled = np.ldexp(distances, self.exponent)
            reduced: Floats = scaled**2 if self.metric == EUCLIDEAN else scaled
        return np.minimum(reduced, _MAX_REDUCED_DISTANCE)

    def distances(self, reduced: Floats) -> Floats:
        if self.metric == COSINE:
            return np.minimum(reduced / 2, 2)
        return np.ldexp(np.sqrt(reduced) if self.metric == EUCLIDEAN else reduced, -self.exponent)


@jit_inlined
def accumulate_distance(total: float, difference: float, metric: int) -> float:
    """Add one feature's `difference` to the reduced distance `total`."""
    if metric == MANHATTAN:
        return total + abs(difference)
    if metric == CHEBYSHEV:
        return total if total > abs(difference) else abs(difference)
    return total + difference * difference


@jit_inlined
def _accumulate_distances(totals: Vector, differences: Vector, metric: int) -> Vector:
    """`accumulate_distance` for a vector."""
    if metric == MANHATTAN:
        return totals + maximum(differences, broadcast(0.0) - differences)
    if metric == CHEBYSHEV:
        return maximum(totals, maximum(differences, broadcast(0.0) - differences))
    return totals + differences * differences


@jit_inlined
def measure_vector(points: Floats, p: int, columns: Floats, first: int, metric: int) -> Vector:
    """Return reduced distances from points[p] to `WIDTH` points from the aligned index `first`."""
    total, tile = broadcast(0.0), unsigned(first) // unsigned(WIDTH) * unsigned(points.shape[1])
    for f in range(points.shape[1]):
        difference = broadcast(points[unsigned(p), f]) - load(columns, signed(tile) + f)
        total = _accumulate_distances(total, difference, metric)
    return where_equal(total, total, total, broadcast(2.0)) if metric == COSINE else total


@jit_inlined
def bound_vector(
    low: Floats, high: Floats, box: int, columns: Floats, first: int, metric: int
) -> tuple[Vector, Vector]:
    """Bound `measure_vector` from below and above, for any point in a box.

    `low` and `high` are features × boxes.
    """
    lower_bound = upper_bound = zero = broadcast(0.0)
    for f in range(len(low)):
        values = load(columns, first // WIDTH * len(low) + f)
        above, below = values - broadcast(low[f, box]), broadcast(high[f, box]) - values
        lower_bound = _accumulate_distances(
            lower_bound, minimum(minimum(above, below), zero), metric
        )
        upper_bound = _accumulate_distances(upper_bound, maximum(above, below), metric)
    # `minimum` returns its second operand for NaN, so a NaN point's upper bound is infinite.
    return lower_bound, minimum(upper_bound, broadcast(np.inf))


@jit_helper
def measure_leaf(
    points: Floats, start: int, stop: int, columns: Floats, leaf: int, metric: int, out: Floats
) -> None:
    """Set out[i, j] to the reduced distance from points[start + i] to a leaf's point j."""
    flat = out.ravel()
    for j in range(0, LEAF_SIZE, WIDTH):
        for i in range(stop - start):
            distances = measure_vector(points, start + i, columns, leaf * LEAF_SIZE + j, metric)
            store_at(flat, i * LEAF_SIZE + j, distances)


@jit_inlined
def measure_row(points: Floats, point_index: int, columns: Floats, leaf: int, row: Floats) -> None:
    """`measure_leaf` for one point and the Euclidean metric, without the cost of a call."""
    for j in range(0, LEAF_SIZE, WIDTH):
        store_at(
            row, j, measure_vector(points, point_index, columns, leaf * LEAF_SIZE + j, EUCLIDEAN)
        )
