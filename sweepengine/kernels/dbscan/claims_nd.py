"""Incremental DBSCAN at one radius: union-find over core points, with per-leaf bitmasks.

A cluster's *claim* is the set of its core points and their neighbours, stored as one 64-bit mask
per leaf. A new core point merges exactly the clusters whose claims contain it. A cluster's root is
its lowest input index among core points, so roots sort like scikit-learn's labels, and a shared
border point is assigned to the lowest root.
"""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Int32s, Int64s
from sweepengine.kernels.geometry.tree import LEAF_SIZE
from sweepengine.kernels.jit import jit_helper, jit_inlined, signed, unsigned

_NO_CLUSTER = 2**31 - 1


class Claims(NamedTuple):
    """Per leaf, a move-to-front list of clusters, each with the bitmask of its claimed points."""

    parent: Int32s  # union-find over the input indices of core points
    roots: Int64s  # a bit for each input index
    size: Int64s  # the length of each leaf's list
    entries: Int64s  # leaves × capacity × (any core point of the cluster, the claimed points)


@jit_helper
def allocate_claims(n_leaves: int, capacity: int) -> Claims:
    roots, size = np.zeros(n_leaves, np.int64), np.zeros(n_leaves, np.int64)
    entries = np.empty((n_leaves, capacity, 2), np.int64)
    return Claims(np.empty(n_leaves * LEAF_SIZE, np.int32), roots, size, entries)


@jit_inlined
def count_bits(bits: int) -> int:
    remaining_bits, count = unsigned(bits), 0
    while remaining_bits:  # compiles to one instruction
        remaining_bits &= remaining_bits - unsigned(1)
        count += 1
    return count


@jit_inlined
def find_lowest_bit(bits: int) -> int:
    return count_bits(signed(~unsigned(bits) & (unsigned(bits) - unsigned(1))))


@jit_inlined
def find_root(parent: Int32s, point: int) -> int:
    node = np.uint32(point)
    while parent[node] != node:
        parent[node] = parent[np.uint32(parent[node])]
        node = np.uint32(parent[node])
    return signed(node)


@jit_inlined
def add_claim(
    parent: Int32s, size: Int64s, entries: Int64s, leaf: int, root: int, point_mask: int
) -> None:
    """Add `point_mask` to the claim of `root` in `leaf`, whose list must have a free entry."""
    n_retained, leaf_index = 0, unsigned(leaf)
    for entry in range(size[leaf_index]):
        entry_root = find_root(parent, entries[leaf_index, entry, 0])
        point_mask |= entries[leaf_index, entry, 1] if entry_root == root else 0
        entries[leaf_index, unsigned(n_retained), 0] = entry_root
        entries[leaf_index, unsigned(n_retained), 1] = entries[leaf_index, entry, 1]
        n_retained += entry_root != root
    entries[leaf_index, unsigned(n_retained), 0] = entries[leaf_index, 0, 0]
    entries[leaf_index, unsigned(n_retained), 1] = entries[leaf_index, 0, 1]
    entries[leaf_index, 0, 0], entries[leaf_index, 0, 1], size[leaf_index] = (
        root,
        point_mask,
        n_retained + 1,
    )


@jit_inlined
def write_runs(
    claims: Claims, n_points: int, root_offsets: Int64s, runs: Int32s, start: int
) -> int:
    """Write label runs from runs[start] and return the end. `root_offsets` is scratch space."""
    parent, roots, size, entries = claims
    n_clusters = 0
    for word in range(len(roots)):
        root_offsets[word] = n_clusters
        n_clusters += count_bits(roots[word])
    end, previous = start, -1
    for leaf in range(len(size)):
        boundary_mask = 1  # points whose set of clusters differs from the previous point's
        for entry in range(size[leaf]):
            entries[leaf, entry, 0] = find_root(parent, entries[leaf, entry, 0])
            boundary_mask |= entries[leaf, entry, 1] ^ (entries[leaf, entry, 1] << 1)
        while boundary_mask:
            j, min_root = find_lowest_bit(boundary_mask), _NO_CLUSTER
            boundary_mask ^= 1 << j
            for entry in range(size[leaf]):
                is_claimed = entries[leaf, entry, 1] >> j & 1
                min_root = min(min_root, entries[leaf, entry, 0] if is_claimed else _NO_CLUSTER)
            runs[unsigned(end), 0], runs[unsigned(end), 1] = leaf * LEAF_SIZE + j, min_root
            end += (min_root != previous) & (leaf * LEAF_SIZE + j < n_points)
            previous = min_root
    runs[end, 0] = n_points
    for run in range(unsigned(start), unsigned(end)):
        root, label = runs[run, 1], -1
        if root != _NO_CLUSTER:
            word = unsigned(root >> 6)
            label = root_offsets[word] + count_bits(roots[word] & ~(-1 << (root & 63)))
        runs[run, 0], runs[run, 1] = runs[run + unsigned(1), 0] - runs[run, 0], label
    return end
