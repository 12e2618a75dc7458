"""DBSCAN's labels in every cell of a grid, for points of several features.

Under one radius, lowering min_samples only adds core points. One pass over descending min_samples
visits each point's neighbours once and labels every cell of that radius.
"""

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.dbscan.claims_nd import (
    Claims,
    add_claim,
    allocate_claims,
    count_bits,
    find_lowest_bit,
    find_root,
    write_runs,
)
from sweepengine.kernels.dbscan.counts_nd import Neighbours
from sweepengine.kernels.geometry.distances import bound_vector, measure_vector
from sweepengine.kernels.geometry.tree import LEAF_SIZE, Leaves, bound_leaves
from sweepengine.kernels.jit import jit_expanded, jit_helper, jit_inlined, kernel, signed, unsigned
from sweepengine.kernels.runs import ensure_capacity
from sweepengine.kernels.simd import WIDTH, broadcast, compare_bytes_less_equal, compare_less_equal

_INITIAL_CAPACITY = 16
_OVERFLOW = -1
_MIN_BOX_POINTS = 4  # new core points in a leaf from which a bounding-box filter pays off


@kernel
def label_levels(
    leaves: Leaves, neighbours: Neighbours, levels: Int64s, min_samples: Int64s
) -> tuple[Int32s, Int64s]:
    """Label the cells of some of the neighbours' radii × strictly descending min_samples.

    Returns runs (rows of length and label) in leaf order, and each cell's start and stop
    among them (levels × min_samples × 2). Cells that are known to be equal share their runs.
    """
    n_points, n_leaves, n_columns = len(leaves.order), len(leaves.columns), len(min_samples)
    runs, spans = np.empty((0, 2), np.int32), np.empty((len(levels), n_columns, 2), np.int64)
    column_of, column = np.empty(n_points + 1, np.int32), n_columns  # by number of neighbours
    for count in range(n_points + 1):
        while column and min_samples[column - 1] <= count:
            column -= 1
        column_of[count] = column
    capacity, row, end = _INITIAL_CAPACITY, 0, 0
    while row < len(levels):
        new_core_masks, non_core_masks = _compute_core_masks(
            neighbours.counts, levels[row], column_of, n_columns
        )
        claims = allocate_claims(n_leaves, capacity)
        runs, stop = _label_radius(
            leaves,
            neighbours,
            levels[row],
            new_core_masks,
            non_core_masks,
            claims,
            runs,
            end,
            spans[row],
        )
        if stop == _OVERFLOW:
            capacity *= 4
        else:
            row, end = row + 1, stop
    return runs[:end], spans


@jit_helper
def _compute_core_masks(
    counts: Int32s, level: int, column_of: Int32s, n_columns: int
) -> tuple[Int64s, Int64s]:
    """Return per-leaf bitmasks of each column's new core points, and of points with neighbours."""
    new_core_masks = np.zeros((n_columns + 1, len(counts)), np.int64)
    non_core_masks = np.zeros(len(counts), np.int64)
    for leaf in range(len(counts)):
        for j in range(LEAF_SIZE):
            count = counts[leaf, unsigned(level), j]
            new_core_masks[unsigned(column_of[unsigned(count)]), leaf] |= 1 << j
            non_core_masks[leaf] |= signed(count > 1) << j
    return new_core_masks[:-1], non_core_masks


@jit_expanded
def _find_near_leaves(leaves: Leaves, neighbours: Neighbours, level: int) -> Int64s:
    """For each leaf, a bit for each leaf that may hold neighbours of its points."""
    n_leaves, radius, leaf_levels = len(leaves.columns), neighbours.radii[level], neighbours.closest
    near_masks = np.zeros((n_leaves, (n_leaves + 63) // 64), np.int64)
    lower_bounds, upper_bounds = np.empty(n_leaves), np.empty(n_leaves)
    for leaf in range(n_leaves):
        if not len(leaf_levels):
            bound_leaves(leaves, leaf, leaves, lower_bounds, upper_bounds)
        for word in range(near_masks.shape[1]):
            bits = 0
            for j in range(min(64, n_leaves - 64 * word)):
                other = unsigned(64 * word + j)
                is_near = (
                    leaf_levels[leaf, other] <= level
                    if len(leaf_levels)
                    else lower_bounds[other] <= radius
                )
                bits |= signed(is_near) << j
            near_masks[leaf, word] = bits
    return near_masks


@jit_helper
def _label_radius(
    leaves: Leaves, neighbours: Neighbours, level: int, new_core_masks: Int64s,
    non_core_masks: Int64s, claims: Claims, runs: Int32s, end: int, spans: Int64s,
) -> tuple[Int32s, int]:  # fmt: skip
    """Label the cells of one radius. Return the runs and their end, or `_OVERFLOW` as the end.

    `_OVERFLOW` means that `claims` needs more capacity. `non_core_masks` marks the points that are
    not yet core and can still be claimed.
    """
    order, points, columns, metric = leaves.order, leaves.points, leaves.columns, leaves.metric
    parent, roots, size, entries = claims
    table, width, shift = neighbours.table.ravel(), len(size) * LEAF_SIZE, neighbours.shift
    radius, is_exact = neighbours.radii[level], len(table) > 0 and shift == 0
    near_indices, unclaimed_masks = np.empty(len(size), np.int64), np.empty(len(size), np.int64)
    low, high = np.empty((points.shape[1], 1)), np.empty((points.shape[1], 1))
    capacity, near_leaves = entries.shape[1], _find_near_leaves(leaves, neighbours, level)

    def list_near_leaves(leaf: int) -> int:
        """List the leaves in range of `leaf` that have non-core points; return their count."""
        n_near = 0
        for word in range(near_leaves.shape[1]):
            bits = near_leaves[leaf, word]
            while bits:
                near_indices[unsigned(n_near)] = other = 64 * word + find_lowest_bit(bits)
                n_near += non_core_masks[unsigned(other)] != 0
                bits &= bits - 1
        return n_near

    def union_clusters(leaf: int, j: int) -> tuple[int, bool]:
        """Make a point core. Returns its cluster's root, and whether any label may change."""
        point = root = signed(order[unsigned(leaf * LEAF_SIZE + j)])
        parent[unsigned(point)], n_unions = point, 0
        roots[unsigned(point >> 6)] |= 1 << (point & 63)
        for entry in range(size[leaf]):
            if entries[leaf, entry, 1] >> j & 1:
                other = find_root(parent, entries[leaf, entry, 0])
                if other != root:
                    root, child_root = min(root, other), max(root, other)
                    parent[unsigned(child_root)], n_unions = root, n_unions + 1
                    roots[unsigned(child_root >> 6)] ^= 1 << (child_root & 63)
        if not n_unions:
            add_claim(parent, size, entries, leaf, root, 1 << j)
        return root, n_unions != 1 or root == point

    def select_candidate_leaves(n_near: int, root: int, use_box: bool) -> int:
        """Move leaves with points unclaimed by `root` to the front; return their count."""
        n_candidates = 0
        for slot in range(n_near):
            other = unsigned(near_indices[slot])
            unclaimed_mask = non_core_masks[other]
            if size[other] and find_root(parent, entries[other, 0, 0]) == root:
                unclaimed_mask &= ~entries[other, 0, 1]
            if unclaimed_mask and use_box:
                unclaimed_mask = _filter_by_box(
                    low, high, columns, signed(other), unclaimed_mask, radius, metric
                )
            near_indices[slot], near_indices[unsigned(n_candidates)] = (
                near_indices[unsigned(n_candidates)],
                other,
            )
            unclaimed_masks[unsigned(n_candidates)] = unclaimed_mask
            n_candidates += unclaimed_mask != 0
        return n_candidates

    start = end
    for column in range(len(new_core_masks)):
        is_changed = column == 0
        for leaf in range(len(size)):
            remaining_mask, previous, n_candidates = new_core_masks[column, leaf], -1, 0
            n_near = list_near_leaves(leaf) if remaining_mask else 0
            use_box = not len(table) and count_bits(remaining_mask) >= _MIN_BOX_POINTS
            if use_box:
                _compute_bounding_box(points, leaf, remaining_mask, low, high)
            while remaining_mask:
                if size[leaf] == capacity:
                    return runs, _OVERFLOW
                j = find_lowest_bit(remaining_mask)
                point_index, remaining_mask = leaf * LEAF_SIZE + j, remaining_mask ^ (1 << j)
                non_core_masks[leaf] &= ~(1 << j)
                root, changes = union_clusters(leaf, j)
                is_changed |= changes
                if previous < 0 or find_root(parent, previous) != root:
                    n_candidates = select_candidate_leaves(n_near, root, use_box)
                previous = root
                for slot in range(n_candidates - 1, -1, -1):
                    other, neighbour_mask = (
                        near_indices[unsigned(slot)],
                        unclaimed_masks[unsigned(slot)],
                    )
                    if len(table):
                        neighbour_mask &= compare_bytes_less_equal(
                            table, (point_index >> shift) * width + other * LEAF_SIZE, level
                        )
                    if neighbour_mask and not is_exact:
                        neighbour_mask = _filter_by_radius(
                            points, point_index, columns, other, neighbour_mask, radius, metric
                        )
                    if neighbour_mask:
                        if size[other] == capacity:
                            return runs, _OVERFLOW
                        add_claim(parent, size, entries, other, root, neighbour_mask)
                        unclaimed_masks[slot], is_changed = (
                            unclaimed_masks[slot] ^ neighbour_mask,
                            True,
                        )
                        if not unclaimed_masks[slot]:
                            n_candidates -= 1
                            near_indices[slot], near_indices[n_candidates] = (
                                near_indices[n_candidates],
                                other,
                            )
                            unclaimed_masks[slot] = unclaimed_masks[n_candidates]
        if is_changed:
            if end + len(order) >= len(runs):
                runs = ensure_capacity(runs, end, len(order) + 1)
            start, end = end, write_runs(claims, len(order), near_indices, runs, end)
        spans[column, 0], spans[column, 1] = start, end
    return runs, end


@jit_helper
def _compute_bounding_box(
    points: Floats, leaf: int, point_mask: int, low: Floats, high: Floats
) -> None:
    """Compute the bounding box of the points in `point_mask`. NaN makes the box unbounded."""
    for f in range(len(low)):
        min_value, max_value, remaining_mask = np.inf, -np.inf, point_mask
        while remaining_mask:
            value, remaining_mask = (
                points[leaf * LEAF_SIZE + find_lowest_bit(remaining_mask), f],
                remaining_mask & (remaining_mask - 1),
            )
            min_value = -np.inf if np.isnan(value) else min(min_value, value)
            max_value = np.inf if np.isnan(value) else max(max_value, value)
        low[f, 0], high[f, 0] = min_value, max_value


@jit_inlined
def _filter_by_box(
    low: Floats,
    high: Floats,
    columns: Floats,
    leaf: int,
    candidate_mask: int,
    radius: float,
    metric: int,
) -> int:
    """Return the bits of `candidate_mask` whose points are within `radius` of the box."""
    within_mask = 0
    for j in range(0, LEAF_SIZE, WIDTH):
        if candidate_mask >> j & (2**WIDTH - 1):
            gaps = bound_vector(low, high, 0, columns, leaf * LEAF_SIZE + j, metric)[0]
            within_mask |= signed(compare_less_equal(gaps, broadcast(radius))) << j
    return within_mask & candidate_mask


@jit_inlined
def _filter_by_radius(
    points: Floats,
    point_index: int,
    columns: Floats,
    leaf: int,
    candidate_mask: int,
    radius: float,
    metric: int,
) -> int:
    """Return the bits of `candidate_mask` whose points are within `radius` of `point_index`."""
    within_mask = 0
    for j in range(0, LEAF_SIZE, WIDTH):
        if candidate_mask >> j & (2**WIDTH - 1):
            distances = measure_vector(points, point_index, columns, leaf * LEAF_SIZE + j, metric)
            within_mask |= signed(compare_less_equal(distances, broadcast(radius))) << j
    return within_mask & candidate_mask
