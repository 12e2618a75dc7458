"""Branchless brute-force k-nearest-neighbour search among reference points.

A *key* is the bit pattern of a float32 squared distance, which sorts as an integer in the same
order.
"""

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.jit import jit_inlined, kernel, unsigned
from sweepengine.kernels.simd import (
    WIDTH,
    allocate_zero_rows,
    broadcast,
    load,
    multiply_add,
    store_at,
)

MAX_POINTS = 2**12  # point indices use the low 12 bits of a key
POINT_INDEX_MASK = MAX_POINTS - 1

_LANES = 64  # query points per batch
_GROUP_SIZE = 4  # keys and ranks per in-register compare-exchange network
_NO_KEY = 2**31 - 1


@kernel
def find_nearest_keys(
    columns: Floats, start: int, stop: int, reference: Int64s, count: int, index_mask: int
) -> Int32s:
    """Return the `count` smallest keys of points [start, stop), as ascending ranks × points.

    `columns` is features × points, and `reference` holds the candidate neighbours' indices. A
    point's key to itself is −1. In other keys, the bits of `index_mask` hold the neighbour's index.
    """
    result = np.empty((count, stop - start), np.int32)
    n_groups, squares = -(-count // _GROUP_SIZE), np.empty(_LANES)
    min_keys = np.empty(n_groups * _GROUP_SIZE * _LANES, np.int32)  # ranks × lanes
    keys, query_tiles = (
        np.empty(_GROUP_SIZE * _LANES, np.int32),
        allocate_zero_rows(len(columns) * _LANES // WIDTH),
    )
    for first in range(start, stop, _LANES):
        width = min(_LANES, stop - first)
        for f in range(len(columns)):
            for lane in range(width):
                row = lane // WIDTH * len(columns) + f
                query_tiles[row, lane % WIDTH] = columns[f, unsigned(first + lane)]
        for index in range(len(min_keys)):
            min_keys[index] = _NO_KEY
        for group_start in range(0, len(reference), _GROUP_SIZE):
            for row in range(_GROUP_SIZE):
                neighbour = reference[min(group_start + row, len(reference) - 1)]
                _compute_squared_distances(query_tiles, columns, neighbour, squares)
                high, low = ~index_mask, neighbour & index_mask
                if group_start + row >= len(reference):  # the last group is padded
                    low = _NO_KEY
                for lane in range(len(squares)):
                    key = np.float32(squares[lane]).view(np.int32)
                    keys[row * _LANES + lane] = key & high | low
                if first <= neighbour < first + _LANES and low != _NO_KEY:
                    keys[row * _LANES + neighbour - first] = -1
            for group in range(min(n_groups, group_start // _GROUP_SIZE + 1)):
                _insert_keys(keys, min_keys, unsigned(group * _GROUP_SIZE * _LANES))
        for rank in range(count):
            for lane in range(width):
                result[rank, unsigned(first - start + lane)] = min_keys[rank * _LANES + lane]
    return result


@jit_inlined
def _compute_squared_distances(
    query_tiles: Floats, columns: Floats, neighbour: int, squares: Floats
) -> None:
    """Write squared distances to `neighbour`. `query_tiles` has a row per tile and feature."""
    for tile in range(_LANES // WIDTH):
        total = broadcast(0.0)
        for f in range(len(columns)):
            difference = load(query_tiles, tile * len(columns) + f) - broadcast(
                columns[f, unsigned(neighbour)]
            )
            total = multiply_add(difference, difference, total)
        store_at(squares, tile * WIDTH, total)


@jit_inlined
def _insert_keys(keys: Int32s, min_keys: Int32s, start: int) -> None:
    """Merge four `keys` into four ranks of `min_keys`; leave the four largest in `keys`."""
    for lane in range(_LANES):
        a, b = keys[lane], keys[lane + _LANES]
        c, d = keys[lane + 2 * _LANES], keys[lane + 3 * _LANES]
        for rank in range(_GROUP_SIZE):
            index = start + unsigned(rank * _LANES + lane)
            current = min_keys[index]
            current, a = min(current, a), max(current, a)
            current, b = min(current, b), max(current, b)
            current, c = min(current, c), max(current, c)
            min_keys[index], d = min(current, d), max(current, d)
        keys[lane], keys[lane + _LANES] = a, b
        keys[lane + 2 * _LANES], keys[lane + 3 * _LANES] = c, d
