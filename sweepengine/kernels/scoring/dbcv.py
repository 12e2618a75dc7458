"""DBCV of many labelings of one series, from one spanning tree; `methods.scoring.dbcv` defines it.

In the order in which Prim's algorithm joined the points, the longest edge on the path between two
points is the longest edge added between them. So sparseness needs no walk over the tree.
Core distances and separations are squared until a cluster's validity is worked out.
"""

import math
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.geometry.spanning_tree import build_spanning_trees
from sweepengine.kernels.geometry.spanning_tree_nodes import build_nodes, select_max
from sweepengine.kernels.geometry.tree import LEAF_SIZE, Leaves
from sweepengine.kernels.jit import jit_helper, kernel, unsigned
from sweepengine.kernels.scoring.dbcv_separation import (
    NO_CLUSTER,
    SeparationSearch,
    prepare_search,
    update_separations,
)

_MAX_WEIGHT_RATIO = 10


class _RankedPoints(NamedTuple):
    """The points, in the order in which they joined the tree."""

    rank_in_run_order: Int64s  # the rank of each point of the runs' order
    leaf_position: Int64s
    core: Floats
    parent: Int32s  # edge e joins the rank e + 1 to parent[e]
    weight: Floats
    label: Int32s
    degree: Int32s  # its edges within its cluster


class _Clusters(NamedTuple):
    size: Int64s
    has_internal: Int64s
    first: Int64s  # the least and the greatest rank of its internal points
    last: Int64s
    sparseness: Floats
    separation: Floats


def score_labelings(
    leaves: Leaves, cores: Floats, order: Int32s, offset: Int64s, length: Int32s, label: Int32s
) -> Floats:
    """Score labelings given as runs over `order`. The core distances are in input order."""
    n = len(order)
    [point], [parent], [weight] = build_spanning_trees(leaves, cores[None])
    rank, leaf_position = np.empty((2, n), np.int64)
    rank[point] = leaf_position[leaves.order] = np.arange(n)
    labels, degrees = np.empty((2, n), np.int32)
    ranked = _RankedPoints(
        rank[order], leaf_position[point], cores[point], parent, weight, labels, degrees
    )
    size, has_internal, first, last = np.empty((4, n), np.int64)
    clusters = _Clusters(size, has_internal, first, last, np.empty(n), np.empty(n))
    search = prepare_search(leaves, cores)
    return _score_labelings(leaves, search, ranked, clusters, offset, length, label)


@kernel
def _score_labelings(
    leaves: Leaves, search: SeparationSearch, ranked: _RankedPoints, clusters: _Clusters,
    offset: Int64s, length: Int32s, label: Int32s,
) -> Floats:  # fmt: skip
    nodes, scores = build_nodes(leaves), np.empty(len(offset) - 1)
    for labeling in range(len(scores)):
        lengths, labels = (
            length[offset[labeling] : offset[labeling + 1]],
            label[offset[labeling] : offset[labeling + 1]],
        )
        n_labels = _reset_clusters(lengths, labels, clusters)
        scores[labeling] = np.nan
        if n_labels:
            _count_edges_within(lengths, labels, ranked, clusters.has_internal)
            _keep_internal_points(ranked, clusters, search.cluster)
            update_separations(leaves, nodes, search, clusters.separation)
            scores[labeling] = _sum_validities(clusters, n_labels, ranked.weight) / len(
                ranked.label
            )
    return scores


@jit_helper
def _reset_clusters(lengths: Int32s, labels: Int32s, clusters: _Clusters) -> int:
    """Count the clusters' points. Returns the highest label plus 1, or 0 under two clusters."""
    n_labels = n_clusters = 0
    for label in labels:
        n_labels = max(n_labels, label + 1)
    for cluster in range(n_labels):
        clusters.size[cluster], clusters.has_internal[cluster], clusters.first[cluster] = 0, 0, -1
        clusters.sparseness[cluster], clusters.separation[cluster] = 0.0, np.inf
    for run in range(len(labels)):
        if labels[run] >= 0:
            n_clusters += clusters.size[labels[run]] == 0
            clusters.size[labels[run]] += lengths[run]
    return n_labels if n_clusters > 1 else 0


@jit_helper
def _count_edges_within(
    lengths: Int32s, labels: Int32s, ranked: _RankedPoints, has_internal: Int64s
) -> None:
    start = 0
    for run in range(len(labels)):
        for position in range(start, start + lengths[run]):
            ranked.label[unsigned(ranked.rank_in_run_order[unsigned(position)])] = labels[run]
        start += lengths[run]
    ranked.degree[0] = 0
    for edge in range(len(ranked.parent)):
        parent, label = unsigned(ranked.parent[edge]), ranked.label[edge + 1]
        ranked.degree[edge + 1] = is_within = label == ranked.label[parent]
        ranked.degree[parent] += is_within
    for rank in range(len(ranked.label)):
        if ranked.label[rank] >= 0:
            has_internal[ranked.label[rank]] |= ranked.degree[rank] > 1


@jit_helper
def _keep_internal_points(
    ranked: _RankedPoints, clusters: _Clusters, point_clusters: Int32s
) -> None:
    """Write the internal points' labels into the leaves, and note each cluster's span of ranks."""
    for rank in range(len(ranked.label)):
        cluster, leaf_position = ranked.label[rank], ranked.leaf_position[rank]
        if cluster < 0 or (ranked.degree[rank] < 2 and clusters.has_internal[cluster]):
            cluster = NO_CLUSTER
        else:
            if clusters.first[cluster] < 0:
                clusters.first[cluster], clusters.sparseness[cluster] = rank, ranked.core[rank]
            clusters.last[cluster] = rank
        point_clusters[leaf_position // LEAF_SIZE, leaf_position % LEAF_SIZE] = cluster


@jit_helper
def _sum_validities(clusters: _Clusters, n_labels: int, weights: Floats) -> float:
    """The sum of the clusters' validities, each times the number of points that it counts for."""
    n_clustered, total = 0, 0.0
    for cluster in range(n_labels):
        n_clustered += clusters.size[cluster]
    for cluster in range(n_labels):
        size, sparseness = clusters.size[cluster], math.sqrt(clusters.sparseness[cluster])
        if size:
            for edge in range(clusters.first[cluster], clusters.last[cluster]):
                sparseness = select_max(weights[unsigned(edge)], sparseness)
            separation = math.sqrt(clusters.separation[cluster])
            if separation != sparseness:
                validity = (separation - sparseness) / select_max(separation, sparseness)
                total += validity * min(size, _MAX_WEIGHT_RATIO * (n_clustered - size))
    return total
