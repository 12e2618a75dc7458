"""Fixed-radius neighbour counts for several radii, in one pass over the point pairs.

A pair's *level* is the index of the smallest radius >= its distance, or len(radii) if there is
none. The distance is not computed when box-to-box or point-to-box bounds determine the level.
"""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Array, Floats, Int32s, Int64s
from sweepengine.kernels.dbscan.claims_nd import find_lowest_bit
from sweepengine.kernels.geometry.distances import bound_vector, measure_leaf, measure_vector
from sweepengine.kernels.geometry.tree import LEAF_SIZE, Leaves, bound_leaves, build_leaves
from sweepengine.kernels.jit import jit_helper, jit_inlined, kernel, signed, unsigned
from sweepengine.kernels.simd import WIDTH, broadcast, compare_less_equal, load_at, store_at

_MAX_RADII = 127  # a level fits a byte, and each radius takes a count for every point
_MAX_COMPARED_LEVELS = 8  # this many SIMD comparisons cost as much as one table lookup
_MAX_BUCKETS = 4096


class Neighbours(NamedTuple):
    """Neighbour counts, and a table of lower bounds on levels that avoids recomputing distances.

    A table row covers 2**shift consecutive points in leaf order. Each entry is a lower bound on the
    level between those points and the column's point; it is exact when `shift` is 0.
    """

    radii: Floats  # reduced, ascending
    counts: Int32s  # leaves × levels × LEAF_SIZE, the point itself counted; 0 beyond the last point
    table: Array  # bytes; may have no rows
    closest: Array  # the same bound for leaves × leaves, if the table has rows
    shift: int


class _LevelLookup(NamedTuple):
    """Bucket table from a distance's leading IEEE 754 bits (monotonic in it) to its level."""

    limits: Int64s  # the bits of each radius, then a number above all distances
    shift: int
    start_levels: Array  # minimum level per bucket of 2**shift bit patterns from limits[0]


def split_radii(radii: Floats) -> list[Floats]:
    """Split `radii` into batches of at most `_MAX_RADII`, the limit of `find_neighbours`."""
    return [radii[first : first + _MAX_RADII] for first in range(0, len(radii), _MAX_RADII)]


def find_neighbours(
    leaves: Leaves, radii: Floats, shift: int | None, slice_index: int = 0, n_slices: int = 1
) -> Neighbours:
    """Count neighbours among one slice of the pairs. Without a `shift` there is no table."""
    n_leaves = len(leaves.columns)
    n_rows = 0 if shift is None else ((n_leaves * LEAF_SIZE - 1) >> shift) + 1
    table = np.full((n_rows, n_leaves * LEAF_SIZE), len(radii), np.uint8)
    leaf_levels = np.full((n_leaves if n_rows else 0, n_leaves), len(radii), np.uint8)
    counts = np.zeros((n_leaves, len(radii) + 1, LEAF_SIZE), np.int32)
    neighbours = Neighbours(radii, counts, table, leaf_levels, shift or 0)
    if n_rows:
        _count_neighbours(leaves, slice_index, n_slices, neighbours)
    else:  # pruning relies on bounding boxes, which are tightest in k-d tree order
        tree = build_leaves(leaves.points, leaves.metric)
        _count_neighbours(tree, slice_index, n_slices, neighbours)
        for level in counts.transpose(1, 0, 2):
            level.flat[tree.order] = level.ravel()[: len(tree.order)].copy()
    return neighbours


def merge_neighbours(first: Neighbours, second: Neighbours) -> Neighbours:
    """Merge the results of two slices of the pairs."""
    table, leaf_levels = (
        np.minimum(first.table, second.table),
        np.minimum(first.closest, second.closest),
    )
    return first._replace(counts=first.counts + second.counts, table=table, closest=leaf_levels)


@jit_helper
def _build_lookup(radii: Floats) -> _LevelLookup:
    limits, shift = np.empty(len(radii) + 1, np.int64), 0
    for level in range(len(limits)):
        limits[level] = np.float64(radii[level]).view(np.int64) if level < len(radii) else 2**63 - 1
    while (limits[-2] - limits[0]) >> shift >= _MAX_BUCKETS - 2:
        shift += 1
    start_levels, level = np.empty(3 + ((limits[-2] - limits[0]) >> shift), np.uint8), 0
    for bucket in range(len(start_levels)):
        while level < len(radii) and limits[level] - limits[0] <= (bucket - 1) << shift:
            level += 1
        start_levels[bucket] = level
    return _LevelLookup(limits, shift, start_levels)


@jit_inlined
def _find_level(bits: int, limits: Int64s, min_limit: int, shift: int, start_levels: Array) -> int:
    bucket = min(max(((bits - min_limit - 1) >> shift) + 1, 0), len(start_levels) - 1)
    level = unsigned(start_levels[unsigned(bucket)])
    while bits > limits[level]:
        level += unsigned(1)
    return level


@kernel
def _count_neighbours(
    leaves: Leaves, slice_index: int, n_slices: int, neighbours: Neighbours
) -> None:
    radii, counts, table, leaf_levels, table_shift = neighbours
    points, columns, lookup = leaves.points, leaves.columns, _build_lookup(radii)
    limits, shift, start_levels = lookup
    tile, bounds = np.zeros((LEAF_SIZE, LEAF_SIZE)), np.empty((2, len(columns)))
    tile_bits, bound_bits = tile.view(np.int64), bounds.view(np.int64)
    levels, is_exact = (
        np.zeros((LEAF_SIZE, LEAF_SIZE), np.uint8),
        len(table) > 0 and table_shift == 0,
    )
    widths, scratch = (
        _compute_box_widths(leaves),
        (tile, np.empty(2 * LEAF_SIZE), np.empty(LEAF_SIZE, np.int64)),
    )
    for a in range(slice_index, len(columns), n_slices):
        start, stop = a * LEAF_SIZE, min((a + 1) * LEAF_SIZE, len(points))
        bound_leaves(leaves, a, leaves, bounds[0], bounds[1])
        for b in range(a + 1):
            low = signed(_find_level(bound_bits[0, b], limits, limits[0], shift, start_levels))
            if low == len(radii):
                continue
            high = signed(_find_level(bound_bits[1, b], limits, limits[0], shift, start_levels))
            if low < high and (
                a == b or is_exact or (len(table) and high - low > _MAX_COMPARED_LEVELS)
            ):
                measure_leaf(points, start, stop, columns, b, leaves.metric, tile)
                for i in range(LEAF_SIZE if a == b else 0):
                    tile[i, i] = 0.0
                _count_by_lookup(tile_bits[: stop - start], lookup, a, b, counts, levels)
            else:
                for i in range(stop - start):
                    counts[a, high, i] += stop - start if a == b else LEAF_SIZE
                for j in range(0 if a == b else LEAF_SIZE):
                    counts[b, high, j] += stop - start
                if low < high:
                    wider_leaf, narrower_leaf = (b, a) if widths[b] > widths[a] else (a, b)
                    _count_by_radius(
                        leaves, radii, low, high, wider_leaf, narrower_leaf, scratch, counts
                    )
                if len(table):
                    levels.fill(low)
            if len(table):
                leaf_levels[a, b] = leaf_levels[b, a] = _update_level_table(
                    levels, a, b, table, table_shift
                )
    for leaf in range(len(counts)):  # cumulative sum over levels
        for level in range(1, len(radii)):
            for j in range(LEAF_SIZE):
                counts[leaf, level, j] += counts[leaf, level - 1, j]


@jit_helper
def _compute_box_widths(leaves: Leaves) -> Floats:
    """Sum the side lengths of each leaf's box. The last, partial leaf gets infinity."""
    widths = np.zeros(len(leaves.columns))
    for f in range(len(leaves.low)):
        for leaf in range(len(widths)):
            widths[leaf] += leaves.high[f, leaf] - leaves.low[f, leaf]
    widths[-1] = np.inf
    return widths


@jit_helper
def _count_by_radius(
    leaves: Leaves, radii: Floats, low: int, high: int, a: int, b: int,
    scratch: tuple[Floats, Floats, Int64s], counts: Int32s,
) -> None:  # fmt: skip
    """Move the pair counts of leaves `a` and `b` from level `high` to their levels >= `low`.

    Distances from a point of `a` are computed only if a radius lies between its bounds to the box
    of `b`. Leaf `b` must be full, and should be the narrower leaf for speed.
    """
    points, columns, metric, (tile, bounds, column_counts) = (
        leaves.points,
        leaves.columns,
        leaves.metric,
        scratch,
    )
    n_rows, measured_mask, flat = min(LEAF_SIZE, len(points) - a * LEAF_SIZE), 0, tile.ravel()
    for i in range(0, LEAF_SIZE, WIDTH):
        lower_bound, upper_bound = bound_vector(
            leaves.low, leaves.high, b, columns, a * LEAF_SIZE + i, metric
        )
        store_at(bounds, i, lower_bound)
        store_at(bounds, LEAF_SIZE + i, upper_bound)
    for level in range(low, high):
        radius, partial_mask, n_contained = radii[level], 0, 0
        for i in range(0, LEAF_SIZE, WIDTH):
            in_range_mask = compare_less_equal(load_at(bounds, i), broadcast(radius))
            partial_mask |= (
                in_range_mask
                & ~compare_less_equal(load_at(bounds, LEAF_SIZE + i), broadcast(radius))
            ) << i
        partial_mask &= ~(-2 << (n_rows - 1))
        for i in range(n_rows):
            is_contained = bounds[LEAF_SIZE + i] <= radius
            n_contained += is_contained
            counts[a, level, i] += LEAF_SIZE * is_contained
            counts[a, level + 1, i] -= LEAF_SIZE * is_contained
        for j in range(len(column_counts)):
            column_counts[j] = n_contained
        unmeasured_mask, measured_mask = partial_mask & ~measured_mask, measured_mask | partial_mask
        while unmeasured_mask:
            i, unmeasured_mask = (
                find_lowest_bit(unmeasured_mask),
                unmeasured_mask & (unmeasured_mask - 1),
            )
            for j in range(0, LEAF_SIZE, WIDTH):
                distances = measure_vector(
                    points, a * LEAF_SIZE + i, columns, b * LEAF_SIZE + j, metric
                )
                store_at(flat, i * LEAF_SIZE + j, distances)
        while partial_mask:
            i, partial_mask, row_count = (
                find_lowest_bit(partial_mask),
                partial_mask & (partial_mask - 1),
                0,
            )
            for j in range(len(column_counts)):
                row_count += tile[unsigned(i), j] <= radius
                column_counts[j] += tile[unsigned(i), j] <= radius
            counts[a, level, unsigned(i)] += row_count
            counts[a, level + 1, unsigned(i)] -= row_count
        for j in range(len(column_counts)):
            counts[b, level, j] += column_counts[j]
            counts[b, level + 1, j] -= column_counts[j]


@jit_helper
def _count_by_lookup(
    bits: Int64s, lookup: _LevelLookup, a: int, b: int, counts: Int32s, levels: Array
) -> None:
    limits, shift, start_levels = lookup
    min_limit, column_increment, rows, columns = (
        limits[0],
        0 if a == b else 1,
        counts[a].ravel(),
        counts[b].ravel(),
    )
    for i in range(len(bits)):
        for j in range(len(bits) if a == b else LEAF_SIZE):
            level = _find_level(bits[i, j], limits, min_limit, shift, start_levels)
            levels[i, j] = level
            rows[level * unsigned(LEAF_SIZE) + unsigned(i)] += 1
            columns[level * unsigned(LEAF_SIZE) + unsigned(j)] += column_increment


@jit_helper
def _update_level_table(levels: Array, a: int, b: int, table: Array, shift: int) -> int:
    """Lower the table symmetrically to the `levels` of leaves `a` and `b`; return the minimum."""
    min_level = np.uint8(_MAX_RADII)
    for source, target, tile in ((a, b, levels), (b, a, np.ascontiguousarray(levels.T))):
        for i in range(LEAF_SIZE):
            row, first = unsigned((source * LEAF_SIZE + i) >> shift), target * LEAF_SIZE
            for j in range(tile.shape[1]):
                table[row, unsigned(first + j)] = min(table[row, unsigned(first + j)], tile[i, j])
    for level in levels.ravel():
        min_level = min(min_level, level)
    return signed(min_level)
