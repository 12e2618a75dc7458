"""Comparing many labelings, given as runs, with a few partitions of the same points."""

import numpy as np

from sweepengine.arrays import Bools, Floats, Int32s, Int64s
from sweepengine.kernels import simd
from sweepengine.kernels.jit import jit_helper, jit_inlined, kernel, unsigned
from sweepengine.kernels.simd import WIDTH, broadcast, load, store

UNSAMPLED = -2  # the group of a point that takes no part; −1 is noise
_ALL = WIDTH - 1  # a vector counts the points of so many groups, and here those of all


@kernel
def rand_indices(
    first: Int64s, offset: Int64s, length: Int32s, label: Int32s, bounds: Int64s, order: Int32s,
    group: Int32s, is_requested: Bools,
) -> Floats:  # fmt: skip
    """Partitions × labelings: the adjusted Rand index, or 0 where `is_requested` is false.

    `group` has a row per partition, in input order. Noise counts as one cluster on both sides.
    A run's points in each group are the difference between running counts at its two ends.
    """
    ari, cluster_pairs = np.zeros((len(group), len(is_requested))), np.empty(len(is_requested))
    for series in range(len(bounds) - 1):
        start, n, requested_count = bounds[series], bounds[series + 1] - bounds[series], 0
        for labeling in range(first[series], first[series + 1]):
            requested_count += is_requested[labeling]
        if not requested_count:
            continue
        row_of_position, n_labels = np.zeros(n + 1, np.int32), 0
        for labeling in range(first[series], first[series + 1]):
            position = 0
            for run in range(unsigned(offset[labeling]), unsigned(offset[labeling + 1])):
                position, n_labels = position + length[run], max(n_labels, label[run] + 2)
                row_of_position[unsigned(position)] = 1
        points = order[start : start + n]
        n_sampled = _assign_rows(group[0, start:], points, row_of_position)
        running, table = (
            simd.allocate_zero_rows(row_of_position[n] + 1),
            simd.allocate_zero_rows(n_labels + 1),
        )
        for partition in range(len(group)):
            first_group, max_group, group_pairs = -1, 0, -float(n_sampled)
            while first_group <= max_group:
                max_group = _accumulate_counts(
                    group[partition, start:], points, row_of_position, first_group, running
                )
                for lane in range(_ALL):
                    group_pairs += running[-1, lane] ** 2
                for labeling in range(first[series], first[series + 1]):
                    if is_requested[labeling]:
                        runs = offset[labeling], offset[labeling + 1]
                        joint_squares, cluster_squares = _sum_squares(
                            runs, length, label, row_of_position, running, table
                        )
                        ari[partition, labeling] += joint_squares
                        cluster_pairs[labeling] = cluster_squares - n_sampled
                first_group += _ALL
            for labeling in range(first[series], first[series + 1]):
                if is_requested[labeling]:  # all these are numbers of ordered pairs
                    expected = cluster_pairs[labeling] / (n_sampled * (n_sampled - 1)) * group_pairs
                    excess = ari[partition, labeling] - n_sampled - expected
                    span = (cluster_pairs[labeling] + group_pairs) / 2 - expected
                    ari[partition, labeling] = excess / span if span > 0 else 0.0
    return ari


@jit_helper
def _assign_rows(group: Int32s, order: Int32s, row_of_position: Int32s) -> int:
    """Give each position the last row of running counts before it, and count the sampled points.

    `row_of_position` comes with 1 where a run ends. A row is complete only there, and only after
    a sampled point.
    """
    n_sampled = n_before = row = 0
    for position in range(len(order)):
        n_sampled += group[order[position]] != UNSAMPLED
        if row_of_position[position + 1] and n_sampled > n_before:
            row, n_before = row + 1, n_sampled
        row_of_position[position + 1] = row
    return n_sampled


@jit_helper
def _accumulate_counts(
    group: Int32s, order: Int32s, row_of_position: Int32s, first_group: int, running: Floats
) -> int:
    """Fill in the running counts of the groups from `first_group` on; return the last group."""
    max_group = 0
    for row in range(len(running)):
        store(running, row, broadcast(0.0))
    for position in range(len(order)):
        point_group = group[order[position]]
        if point_group != UNSAMPLED:
            max_group = max(max_group, point_group)
            running[row_of_position[position] + 1, _ALL] += 1
            if first_group <= point_group < first_group + _ALL:
                running[row_of_position[position] + 1, point_group - first_group] += 1
    for row in range(1, len(running)):
        store(running, row, load(running, row) + load(running, row - 1))
    return max_group


@jit_inlined
def _sum_squares(
    runs: tuple[int, int], length: Int32s, label: Int32s, row_of_position: Int32s, running: Floats,
    table: Floats,
) -> tuple[float, float]:  # fmt: skip
    """Over one labeling's clusters: their squared counts in each group, and their squared sizes.

    `table` has a row for each label and one more, and but for that one is left at 0.
    """
    before = squares = zero = broadcast(0.0)
    position = n_rows = 0
    for run in range(unsigned(runs[0]), unsigned(runs[1])):
        position, row = position + length[run], label[run] + 1
        after, n_rows = load(running, row_of_position[unsigned(position)]), max(n_rows, row + 1)
        store(table, row, load(table, row) + (after - before))
        before = after
    for row in range(n_rows):
        squares = simd.multiply_add(load(table, row), load(table, row), squares)
        store(table, row, zero)
    store(table, len(table) - 1, squares)
    return simd.reduce_sum(squares) - table[-1, _ALL], table[-1, _ALL]


@kernel
def count_clusters(
    offset: Int64s, length: Int32s, label: Int32s, min_size: Int64s, n_labels: int
) -> Int64s:
    """4 × labelings: how many clusters have `min_size`, and how many do not; and how many points
    are noise, and in the largest cluster.
    """
    counts, size = np.zeros((4, len(min_size)), np.int64), np.zeros(n_labels + 1, np.int64)
    for labeling in range(len(min_size)):
        n_groups = 0
        for run in range(unsigned(offset[labeling]), unsigned(offset[labeling + 1])):
            size[unsigned(label[run] + 1)] += length[run]
            n_groups = max(n_groups, label[run] + 2)
        counts[2, labeling], size[0] = size[0], 0
        for group in range(1, n_groups):
            counts[int(size[group] < min_size[labeling]), labeling] += size[group] > 0
            counts[3, labeling], size[group] = max(counts[3, labeling], size[group]), 0
    return counts
