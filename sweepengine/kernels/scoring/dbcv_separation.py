"""Each cluster's least mutual reachability to another cluster. Distances are squared.

A pair of points is skipped only where a bound shows that it cannot beat the cluster's best so far.
"""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.geometry.distances import measure_row
from sweepengine.kernels.geometry.spanning_tree_nodes import (
    INNER,
    STACK_SIZE,
    Nodes,
    compute_node_distance,
    compute_point_node_distance,
    initialize_search_stack,
    select_max,
)
from sweepengine.kernels.geometry.tree import LEAF_SIZE, Leaves
from sweepengine.kernels.jit import jit_helper, jit_inlined

NO_CLUSTER = -1
_MIXED_CLUSTERS = -2
_MAX_CACHED_DISTANCES = 2**23


class SeparationSearch(NamedTuple):
    cluster: Int32s  # leaves × LEAF_SIZE: each point's cluster, or NOBODY if it takes no part
    core: Floats  # leaves × LEAF_SIZE
    nearest: Floats  # leaves × places, or empty: the least distance, once it has been measured


def prepare_search(leaves: Leaves, cores: Floats) -> SeparationSearch:
    n_points, shape = len(cores), (len(leaves.columns), LEAF_SIZE)
    core = np.zeros(shape)
    core.ravel()[:n_points] = cores[leaves.order]
    # With many features boxes bound little, so what one labeling has measured serves the next.
    is_cached = leaves.points.shape[1] > 2 and n_points * shape[0] <= _MAX_CACHED_DISTANCES
    nearest = np.zeros((shape[0] if is_cached else 0, n_points))
    return SeparationSearch(np.full(shape, NO_CLUSTER, np.int32), core, nearest)


@jit_helper
def update_separations(
    leaves: Leaves, nodes: Nodes, search: SeparationSearch, separation: Floats
) -> None:
    """Lower each cluster's `separation` to its distance from the other clusters."""
    point_clusters, cores, nearest = search
    leaf_of, node_of, boxes = nodes
    points, columns, is_cached = leaves.points, leaves.columns, len(nearest) > 0
    row, stack = np.empty(LEAF_SIZE), np.empty(STACK_SIZE, np.int64)
    node_clusters = _find_node_clusters(leaf_of, point_clusters)

    def compare_leaves(leaf: int, node: int) -> bool:
        """Measure from a leaf's points to another leaf's. Say whether a separation fell."""
        target, has_decreased = leaf_of[node], False
        for i in range(LEAF_SIZE):
            position, cluster, core = leaf * LEAF_SIZE + i, point_clusters[leaf, i], cores[leaf, i]
            if (cluster == NO_CLUSTER) | (cluster == node_clusters[node]):
                continue
            best = separation[cluster]
            if core >= best or (is_cached and nearest[target, position] >= best):
                continue
            if not is_cached and compute_point_node_distance(points, position, boxes, node) >= best:
                continue
            measure_row(points, position, columns, target, row)
            if is_cached and not nearest[target, position]:
                nearest[target, position] = _find_minimum(row)
            candidate_count = 0
            for j in range(len(row)):
                reachability, candidate_cluster = (
                    select_max(row[j], cores[target, j]),
                    point_clusters[target, j],
                )
                is_candidate = (
                    (reachability < best)
                    & (candidate_cluster != cluster)
                    & (candidate_cluster != NO_CLUSTER)
                )
                row[j] = reachability if is_candidate else best
                candidate_count += is_candidate
            if candidate_count:
                separation[cluster], has_decreased = select_max(_find_minimum(row), core), True
        return has_decreased

    for leaf in range(len(node_of)):
        candidate_cluster = node_clusters[node_of[leaf]]
        if candidate_cluster == NO_CLUSTER:
            continue
        radius = _compute_search_radius(point_clusters, leaf, candidate_cluster, separation)
        stack_size = initialize_search_stack(stack, node_of[leaf])
        while stack_size:
            stack_size -= 1
            node = stack[stack_size]
            node_cluster = node_clusters[node]
            if node_cluster == NO_CLUSTER or (
                node_cluster == candidate_cluster and candidate_cluster != _MIXED_CLUSTERS
            ):
                continue
            if compute_node_distance(boxes, node_of[leaf], node) >= radius:
                continue
            if leaf_of[node] == INNER:
                stack[stack_size], stack[stack_size + 1] = 2 * node + 1, 2 * node
                stack_size += 2
            elif compare_leaves(leaf, node):
                radius = _compute_search_radius(point_clusters, leaf, candidate_cluster, separation)


@jit_helper
def _find_node_clusters(leaf_of: Int64s, point_clusters: Int32s) -> Int32s:
    """The one cluster below each node, NOBODY or _SEVERAL."""
    node_clusters = np.empty(len(leaf_of), np.int32)
    for node in range(len(node_clusters) - 1, 0, -1):
        cluster = NO_CLUSTER
        if leaf_of[node] != INNER:
            for i in range(LEAF_SIZE):
                cluster = _merge_node_clusters(cluster, point_clusters[leaf_of[node], i])
        elif 2 * node < len(node_clusters):
            cluster = _merge_node_clusters(node_clusters[2 * node], node_clusters[2 * node + 1])
        node_clusters[node] = cluster
    return node_clusters


@jit_inlined
def _merge_node_clusters(cluster: int, other_cluster: int) -> int:
    if cluster == NO_CLUSTER:
        return other_cluster
    return (
        cluster if (other_cluster == NO_CLUSTER) | (other_cluster == cluster) else _MIXED_CLUSTERS
    )


@jit_inlined
def _compute_search_radius(
    point_clusters: Int32s, leaf: int, cluster: int, separation: Floats
) -> float:
    """The distance beyond which no point of a leaf can lower its cluster's separation."""
    if cluster != _MIXED_CLUSTERS:
        return float(separation[cluster])
    radius = 0.0
    for i in range(LEAF_SIZE):
        if point_clusters[leaf, i] != NO_CLUSTER:
            radius = select_max(separation[point_clusters[leaf, i]], radius)
    return radius


@jit_inlined
def _find_minimum(row: Floats) -> float:
    minimum = np.inf
    for value in row:
        minimum = value if value < minimum else minimum
    return minimum
