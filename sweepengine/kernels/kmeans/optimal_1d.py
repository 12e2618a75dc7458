"""Optimal k-means on one feature, for every k in turn.

Clusters are intervals of the distinct values, and some best partition into k + 1 has exactly one
cut within each cluster (ends included) of a best partition into k. So each k needs a dynamic
programme of only n states, whatever k is. Each new cluster spans an old cut, and its sums are
taken outward from there: they hold its own points alone, and far values cost no precision.
"""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.jit import jit_helper, jit_inlined, kernel, signed, unsigned
from sweepengine.kernels.simd import WIDTH, broadcast, load_at, minimum, store_at, where_equal


class _States(NamedTuple):
    """Dynamic programming states, one per candidate cut position.

    The ranges of adjacent cuts share one position, so the entries of cut c are offset by c.
    """

    inertia: Floats  # minimum inertia of the values before the position
    weight: Floats  # of the values between it and the old cut
    total: Floats  # their summed offsets
    gain: Floats  # what the best start of the cluster that ends here adds to the inertia
    parent: Floats  # that start; a float, so that vectors can choose it


@kernel
def label_kmeans_1d(
    ascending: Floats, bounds: Int64s, ks: Int64s
) -> tuple[Int64s, Int64s, Int32s, Int32s, Int32s]:
    """The partition of least inertia of each series for each of `ks`, which ascend.

    Returns `first`, `offset`, `length` and `label` of the distinct labelings, as runs over the
    ascending order, and `index`: series × ks. Clusters are numbered in ascending order.
    """
    n_series, max_runs, size = len(bounds) - 1, 0, 0
    for s in range(n_series):
        n_values = 1
        for i in range(unsigned(bounds[s] + 1), unsigned(bounds[s + 1])):
            n_values += ascending[i] != ascending[i - unsigned(1)]
        size = max(size, 2 + n_values + min(ks[-1], n_values))
        for k in ks:
            max_runs += min(k, n_values)
    first, offset = np.zeros(n_series + 1, np.int64), np.zeros(n_series * len(ks) + 1, np.int64)
    length, label = np.empty(max_runs, np.int32), np.empty(max_runs, np.int32)
    index, count = np.empty((n_series, len(ks)), np.int32), 0
    values, starts, cuts = np.empty(size), np.empty(size), np.zeros(min(ks[-1], size) + 1, np.int64)
    size += WIDTH  # a vector may begin at any entry
    states = _States(np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size))
    for s in range(n_series):
        cuts[1] = n_values = _find_distinct(ascending[bounds[s] : bounds[s + 1]], values, starts)
        k = 1
        for cell in range(len(ks)):
            target_k = min(ks[cell], n_values)
            if cell == 0 or k < target_k:
                while k < target_k:
                    _add_cluster(values, starts, cuts, k, states)
                    k += 1
                for c in range(k):
                    length[offset[count] + c] = starts[cuts[c + 1]] - starts[cuts[c]]
                    label[offset[count] + c] = c
                offset[count + 1] = offset[count] + k
                count += 1
            index[s, cell] = count - 1 - first[s]
        first[s + 1] = count
    return first, offset[: count + 1], length[: offset[count]], label[: offset[count]], index


@jit_inlined
def _find_distinct(ascending: Floats, values: Floats, starts: Floats) -> int:
    """Count the distinct values. Note each, scaled so that squares stay in range, and its start."""
    largest = max(abs(ascending[0]), abs(ascending[-1]), 1e-200)
    scale = 2.0 ** (200 - np.floor(np.log2(largest)))
    count = 0
    for i in range(len(ascending)):
        if i == 0 or ascending[i] != ascending[i - 1]:
            values[count], starts[count] = ascending[i] * scale, i
            count += 1
    starts[count] = len(ascending)
    return count


@jit_helper
def _add_cluster(values: Floats, starts: Floats, cuts: Int64s, k: int, states: _States) -> None:
    """Turn the cuts of the best k clusters into those of the best k + 1.

    Cluster c may start from the old cut before c, and end up to the one after it.
    """
    inertia, weight, total, gain, parent = states

    def sum_outwards(c: int, low: int, pivot: int, high: int) -> None:
        origin = values[unsigned(max(pivot - 1, 0))]
        offsets = squares = 0.0
        for i in range(pivot - 1, low - 1, -1):
            state, offset = unsigned(i + c), values[unsigned(i)] - origin
            moment = (starts[unsigned(i + 1)] - starts[unsigned(i)]) * offset
            offsets, squares = offsets + moment, squares + moment * offset
            inertia[state] += squares
            weight[state], total[state] = starts[unsigned(pivot)] - starts[unsigned(i)], offsets
        offsets = squares = 0.0
        state = unsigned(pivot + c + 1)
        inertia[state] = weight[state] = total[state] = 0.0
        for j in range(pivot, high):
            state, offset = unsigned(j + c + 2), values[unsigned(j)] - origin
            moment = (starts[unsigned(j + 1)] - starts[unsigned(j)]) * offset
            offsets, squares = offsets + moment, squares + moment * offset
            inertia[state], total[state] = squares, offsets
            weight[state] = starts[unsigned(j + 1)] - starts[unsigned(pivot)]

    def choose_start(end: int, min_start: int, max_start: int) -> None:
        best, best_start, end_total, end_weight = (
            np.inf,
            unsigned(min_start),
            total[end],
            weight[end],
        )
        for start in range(unsigned(min_start), unsigned(max_start + 1)):
            joint = total[start] + end_total
            candidate = inertia[start] - joint * joint / (weight[start] + end_weight)
            best_start = start if candidate < best else best_start
            best = candidate if candidate < best else best
        gain[end], parent[end] = best, signed(best_start)

    def choose_starts(first: int, min_start: int, max_start: int) -> None:
        """`choose_start` for a vector of ends."""
        best, best_start = broadcast(np.inf), broadcast(float(min_start))
        for start in range(min_start, max_start + 1):
            joint = broadcast(total[unsigned(start)]) + load_at(total, first)
            size = broadcast(weight[unsigned(start)]) + load_at(weight, first)
            lower = minimum(broadcast(inertia[unsigned(start)]) - joint * joint / size, best)
            best, best_start = lower, where_equal(lower, best, best_start, broadcast(float(start)))
        store_at(gain, first, best)
        store_at(parent, first, best_start)

    def choose_all_starts(lowest_start: int, first: int, last: int) -> None:
        """Solve the ends in [first, last] over the starts in [lowest_start, first − 2].

        Divide-and-conquer optimization: the optimal start is monotonic in the end, so solved ends
        bound those between them. Each vector's last end is solved first and bounds its other lanes.
        """
        n_vectors, stride = (last - first) // WIDTH + 1, 1
        while 2 * stride <= n_vectors:
            stride *= 2
        while stride:
            for vector_index in range(stride, n_vectors + 1, 2 * stride):
                end, min_start, max_start = (
                    first - 1 + vector_index * WIDTH,
                    lowest_start,
                    first - 2,
                )
                if vector_index > stride:
                    min_start = signed(parent[unsigned(end - stride * WIDTH)])
                if vector_index + stride <= n_vectors:
                    max_start = signed(parent[unsigned(min(end + stride * WIDTH, last))])
                choose_start(unsigned(min(end, last)), min_start, max_start)
            stride //= 2
        for end in range(first, last, WIDTH):
            min_start = signed(parent[unsigned(end - 1)]) if end > first else lowest_start
            choose_starts(end, min_start, signed(parent[unsigned(min(end + WIDTH - 1, last))]))

    def finalize_ends(c: int, pivot: int, high: int) -> None:
        """Add the best starts, or take the pivot itself as the start where that is better.

        Its clusters lack the value below it, from which the other clusters' sums are measured.
        """
        inertia[unsigned(pivot + c + 1)] += gain[unsigned(pivot + c + 1)]
        offsets, squares, prefix_inertia = 0.0, 0.0, inertia[unsigned(pivot + c)]
        for j in range(pivot, high):
            state, offset = unsigned(j + c + 2), values[unsigned(j)] - values[unsigned(pivot)]
            moment = (starts[unsigned(j + 1)] - starts[unsigned(j)]) * offset
            offsets, squares = offsets + moment, squares + moment * offset
            candidate = prefix_inertia + (squares - offsets * offsets / weight[state])
            spanning_inertia, start = inertia[state] + gain[state], parent[state]
            inertia[state] = candidate if candidate < spanning_inertia else spanning_inertia
            parent[state] = float(pivot + c) if candidate < spanning_inertia else start

    n_values, inertia[0] = cuts[k], 0.0
    for c in range(k + 1):
        low, pivot, high = cuts[max(c - 1, 0)], cuts[c], cuts[min(c + 1, k)]
        sum_outwards(c, low, pivot, high)
        choose_all_starts(low + c, pivot + c + 1, high + c + 1)
        finalize_ends(c, pivot, high)
    cuts[k + 1] = n_values
    for c in range(k, 0, -1):
        cuts[c] = signed(parent[cuts[c + 1] + c + 1]) - c
