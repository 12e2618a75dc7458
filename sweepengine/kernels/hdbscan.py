"""HDBSCAN's labels for every min_cluster_size, from one spanning tree.

Joining a tree's edges from the shortest up gives a dendrogram. It is laid out so that the points
below each node are in a row; a labeling is then a few nodes, chosen by excess of mass in one pass.
Nodes are visited breadth first, which numbers the clusters as scikit-learn does.
"""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.geometry.spanning_tree import SpanningTrees
from sweepengine.kernels.jit import jit_helper, kernel, unsigned
from sweepengine.kernels.runs import ensure_capacity

_NOISE = -1


class _Dendrogram(NamedTuple):
    """The inner nodes, breadth first. The number n − 1 stands for any single point."""

    start: Int32s  # where its points begin in the row
    size: Int32s
    left_size: Int32s
    children: Int32s
    density: Floats  # 1 / the length of its edge
    position: Int32s  # per point, in input order: its position in the row


def label_trees(trees: SpanningTrees, sizes: Int64s, order: Int32s) -> tuple[Int32s, Int64s]:
    """Label each tree under each min_cluster_size (from 2 up).

    Returns runs (rows of length and label) over the points in `order`, and each cell's start and
    stop among them (trees × sizes × 2).
    """
    # Many edges have the same core distance as their length. Their order decides where a point
    # between two clusters goes, so they are sorted by the same call as in scikit-learn.
    return _label_trees(*trees, np.argsort(trees.weight), sizes, order)


@kernel
def _label_trees(
    points: Int32s, parents: Int32s, lengths: Floats, ascending: Int64s, sizes: Int64s,
    order: Int32s,
) -> tuple[Int32s, Int64s]:  # fmt: skip
    runs, spans = np.empty((0, 2), np.int32), np.empty((len(points), len(sizes), 2), np.int64)
    start = stop = 0
    for tree in range(len(points)):
        size, children = _link_edges(parents[tree], ascending[tree])
        dendrogram = _build_dendrogram(size, children, points[tree], lengths[tree], ascending[tree])
        previous = np.empty(0, np.int32)
        for column in range(len(sizes)):
            selected = _select_clusters(*_condense_tree(dendrogram, sizes[column]))
            is_changed = column == 0 or len(selected) != len(previous)
            for cluster in range(len(selected)):
                is_changed = is_changed or selected[cluster] != previous[cluster]
            if is_changed:
                runs, previous = ensure_capacity(runs, stop, len(order)), selected
                start, stop = stop, _write_runs(dendrogram, selected, order, runs, stop)
            spans[tree, column, 0], spans[tree, column, 1] = start, stop
    return runs[:stop], spans


@jit_helper
def _link_edges(parents: Int32s, ascending: Int64s) -> tuple[Int32s, Int32s]:
    """The sizes and children of nodes: the n points by rank, then one for each edge in turn."""
    n = len(parents) + 1
    ancestor, size = np.empty(2 * n, np.int32), np.empty(2 * n, np.int32)
    children = np.empty((2 * n, 2), np.int32)
    for node in range(2 * n - 1):
        ancestor[node], size[node] = node, node < n
    for node in range(n, 2 * n - 1):
        edge = ascending[node - n]
        for side in range(2):
            child = edge + 1 if side else parents[edge]
            while ancestor[child] != child:
                ancestor[child] = ancestor[ancestor[child]]
                child = ancestor[child]
            children[node, side], ancestor[child] = child, node
            size[node] += size[child]
    return size, children


@jit_helper
def _build_dendrogram(
    sizes: Int32s, merged: Int32s, points: Int32s, lengths: Floats, ascending: Int64s
) -> _Dendrogram:
    n = len(points)
    rows, children, density = np.empty((5, n), np.int32), np.empty((n, 2), np.int32), np.empty(n)
    queue, start, size, left_size, position = rows[0], rows[1], rows[2], rows[3], rows[4]
    queue[0], start[0], n_queued = 2 * n - 2, 0, 1
    for node in range(n - 1):
        merge, offset = queue[node], start[node]
        size[node], left_size[node] = sizes[merge], sizes[merged[merge, 0]]
        density[node] = 1 / lengths[ascending[merge - n]]
        for side in range(2):
            child = merged[merge, side]
            if child < n:
                children[node, side], position[points[child]] = n - 1, offset
            else:
                children[node, side], queue[n_queued], start[n_queued] = n_queued, child, offset
                n_queued += 1
            offset += sizes[child]
    return _Dendrogram(start, size, left_size, children, density, position)


@jit_helper
def _condense_tree(dendrogram: _Dendrogram, min_cluster_size: int) -> tuple[Int32s, Int32s, Floats]:
    """Each candidate cluster's top node, parent and stability. Cluster 0 is the whole series."""
    _, sizes, left_size, children, density, _ = dendrogram
    n = len(sizes)
    cluster_of_node, top, parent = (
        np.empty(n, np.int32),
        np.empty(n, np.int32),
        np.empty(n, np.int32),
    )
    birth, stability = np.empty(n), np.empty(n)
    cluster_of_node[0], birth[0], stability[0], count = 0, 0.0, 0.0, 1
    for node in range(n - 1):
        if sizes[node] < min_cluster_size:
            continue
        cluster, left, right = cluster_of_node[node], left_size[node], sizes[node] - left_size[node]
        if left >= min_cluster_size and right >= min_cluster_size:
            n_leaving = left + right
            for side in range(2):
                cluster_of_node[children[node, side]], top[count] = count, children[node, side]
                parent[count], birth[count], stability[count] = cluster, density[node], 0.0
                count += 1
        else:
            n_leaving = left * (left < min_cluster_size) + right * (right < min_cluster_size)
            cluster_of_node[children[node, 0]] = cluster_of_node[children[node, 1]] = cluster
        stability[cluster] += (density[node] - birth[cluster]) * n_leaving
    return top[:count], parent, stability


@jit_helper
def _select_clusters(top: Int32s, parent: Int32s, stability: Floats) -> Int32s:
    """The top nodes of the clusters that are more stable than their descendants together."""
    descendant_stability, is_selected = np.zeros(len(top)), np.zeros(len(top), np.int32)
    for cluster in range(len(top) - 1, 0, -1):
        is_selected[cluster] = stability[cluster] >= descendant_stability[cluster]
        descendant_stability[parent[cluster]] += (
            stability[cluster] if is_selected[cluster] else descendant_stability[cluster]
        )
    selected_count = 0
    for cluster in range(1, len(top)):
        if is_selected[parent[cluster]]:
            is_selected[cluster] = True
        elif is_selected[cluster]:
            top[selected_count] = top[cluster]
            selected_count += 1
    return top[:selected_count]


@jit_helper
def _write_runs(
    dendrogram: _Dendrogram, selected: Int32s, order: Int32s, runs: Int32s, run: int
) -> int:
    labels, position = np.empty(len(order), np.int32), dendrogram.position
    for offset in range(len(labels)):
        labels[offset] = _NOISE
    for label in range(len(selected)):
        start = dendrogram.start[selected[label]]
        for offset in range(start, start + dendrogram.size[selected[label]]):
            labels[unsigned(offset)] = label
    begin, current = 0, labels[position[order[0]]]
    for offset in range(1, len(order)):
        label = labels[unsigned(position[unsigned(order[offset])])]
        if label != current:
            runs[run, 0], runs[run, 1] = offset - begin, current
            run, begin, current = run + 1, offset, label
    runs[run, 0], runs[run, 1] = len(order) - begin, current
    return run + 1
