"""Minimum spanning trees under the mutual reachability max(core a, core b, distance).

Prim's algorithm with the textbook tie-breaking: start at point 0, add the nearest point with the
lowest index, and connect it to its earliest-added nearest tree point. Edges are relaxed lazily:
those from a tree point to a leaf only once the best candidate edge reaches the lower bound to that
leaf. All shorter edges are thus relaxed before an edge is selected, and most distances are never
computed.

Distances are Euclidean and compared after the square root, as in scikit-learn: on rounded data,
squares that differ in their last bit often have the same root, and so tie.
"""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.geometry.distances import measure_row
from sweepengine.kernels.geometry.spanning_tree_nodes import (
    INNER,
    ROOT,
    STACK_SIZE,
    Nodes,
    build_nodes,
    compute_point_node_distance,
    initialize_search_stack,
    select_max,
)
from sweepengine.kernels.geometry.tree import LEAF_SIZE, Leaves
from sweepengine.kernels.jit import jit_helper, jit_inlined, kernel

_RADIUS_GROWTH = 2.0  # going twice as far as before costs less than coming back more often
_MAX_KEY = 2**63 - 1
_INDEX_BITS = 31


class SpanningTrees(NamedTuple):
    """Spanning trees, a row each. A point's rank is its position in the order of joining."""

    point: Int32s  # the input index of the point of each rank
    parent: Int32s  # edge e joins the rank e + 1 to the lower rank parent[e]
    weight: Floats


@kernel
def build_spanning_trees(leaves: Leaves, cores: Floats) -> SpanningTrees:
    """One tree for each row of squared core distances, which are in input order."""
    nodes, edges = build_nodes(leaves), (len(cores), cores.shape[1] - 1)
    trees = SpanningTrees(
        np.empty(cores.shape, np.int32), np.empty(edges, np.int32), np.empty(edges)
    )
    for t in range(len(cores)):
        tree_cores = np.sqrt(cores[t])
        _build_prim_tree(
            leaves, nodes, tree_cores, trees.point[t], trees.parent[t], trees.weight[t]
        )
    return trees


@jit_helper
def _build_prim_tree(
    leaves: Leaves,
    nodes: Nodes,
    cores: Floats,
    insertion_order: Int32s,
    parents: Int32s,
    weights: Floats,
) -> None:
    order, points, columns = leaves.order, leaves.points, leaves.columns
    leaf_of, node_of, boxes = nodes
    n_points, shape, row = len(order), (len(columns), LEAF_SIZE), np.empty(LEAF_SIZE)
    # Per point: its core distance (infinite once visited), its best edge's weight and source rank,
    # and its key, which packs the input index (high bits) and the leaf-order index (low bits).
    core, edge_weights = np.full(shape, np.inf), np.full(shape, np.inf)
    edge_sources, point_keys = np.zeros(shape, np.int64), np.full(shape, _MAX_KEY)
    bits = edge_weights.view(np.int64)  # same order as the weights; the minimum vectorises
    # Per node: the subtree's best edge weight, its point key, and minimum unvisited core distance.
    best, best_keys = np.full(len(leaf_of), np.inf), np.full(len(leaf_of), _MAX_KEY)
    min_cores, n_unvisited = np.full(len(leaf_of), np.inf), np.zeros(len(columns), np.int64)
    # Min-heap of tree points by search radius: edges to all nearer leaves are already relaxed.
    heap_radii, heap_ranks = np.empty(n_points + 1), np.empty(n_points + 1, np.int64)
    point_indices, stack = np.empty(n_points, np.int64), np.empty(STACK_SIZE, np.int64)

    def update_best_edge(leaf: int) -> None:
        """Find the best candidate edge of `leaf` and propagate it up the tournament tree."""
        min_bits = point_key = _MAX_KEY
        for i in range(len(row)):
            min_bits = min(min_bits, bits[leaf, i])
        for i in range(len(row)):
            point_key = min(point_key, point_keys[leaf, i] | (bits[leaf, i] != min_bits) * _MAX_KEY)
        weight, node = edge_weights[leaf, point_key % LEAF_SIZE], node_of[leaf]
        while node:
            best[node], best_keys[node] = weight, point_key
            sibling_weight, sibling_key = best[node ^ 1], best_keys[node ^ 1]
            is_sibling_better = (sibling_weight < weight) | (
                (sibling_weight == weight) & (sibling_key < point_key)
            )
            weight, point_key = (
                sibling_weight if is_sibling_better else weight,
                sibling_key if is_sibling_better else point_key,
            )
            node >>= 1

    def relax_edges(leaf: int, rank: int, source_core: float, best_weight: float) -> bool:
        """Relax the edges in `row` to `leaf`. Return whether its best edge may have changed."""
        n_improved = 0
        for i in range(len(row)):
            weight = select_max(select_max(np.sqrt(row[i]), core[leaf, i]), source_core)
            current_weight, current_source = edge_weights[leaf, i], edge_sources[leaf, i]
            is_better = (weight < current_weight) | (
                (weight == current_weight) & (rank < current_source)
            )
            edge_sources[leaf, i] = current_source + is_better * (rank - current_source)
            edge_weights[leaf, i] = weight if weight < current_weight else current_weight
            n_improved += (weight < current_weight) & (weight <= best_weight)
        return n_improved > 0

    def expand_search(rank: int, radius: float) -> float:
        """Relax a tree point's edges from `radius` to the best weight; return the new radius."""
        point_index, source_core = point_indices[rank], cores[insertion_order[rank]]
        new_radius, min_radius = np.inf, _RADIUS_GROWTH * select_max(source_core, radius)
        height = initialize_search_stack(stack, node_of[point_index // LEAF_SIZE])
        while height:
            height -= 1
            node = stack[height]
            if min_cores[node] == np.inf:
                continue
            gap = np.sqrt(compute_point_node_distance(points, point_index, boxes, node))
            lower_bound = select_max(select_max(source_core, min_cores[node]), gap)
            if lower_bound > select_max(best[ROOT], min_radius):
                new_radius = lower_bound if lower_bound < new_radius else new_radius
            elif leaf_of[node] == INNER:
                stack[height], stack[height + 1] = 2 * node + 1, 2 * node
                height += 2
            elif lower_bound >= radius:
                measure_row(points, point_index, columns, leaf_of[node], row)
                if relax_edges(leaf_of[node], rank, source_core, best[node]):
                    update_best_edge(leaf_of[node])
        return new_radius

    for point_index in range(n_points):
        leaf, i = point_index // LEAF_SIZE, point_index % LEAF_SIZE
        core[leaf, i], point_keys[leaf, i] = (
            cores[order[point_index]],
            order[point_index] << _INDEX_BITS | point_index,
        )
        n_unvisited[leaf] += 1
        node = node_of[leaf]
        while node and min_cores[node] > core[leaf, i]:
            min_cores[node], node = core[leaf, i], node >> 1
        point_indices[0] = point_index if order[point_index] == 0 else point_indices[0]
    heap_size = 0
    for rank in range(n_points):
        if rank:
            point_indices[rank] = best_keys[ROOT] & (2**_INDEX_BITS - 1)
        leaf, i, insertion_order[rank] = (
            point_indices[rank] // LEAF_SIZE,
            point_indices[rank] % LEAF_SIZE,
            order[point_indices[rank]],
        )
        if rank:
            parents[rank - 1], weights[rank - 1] = edge_sources[leaf, i], best[ROOT]
        if best[ROOT] > 0:  # a duplicate of an earlier tree point cannot improve any edge
            heap_size += 1
            _push_heap(heap_radii, heap_ranks, heap_size, 0.0, rank)
        core[leaf, i] = edge_weights[leaf, i] = np.inf
        update_best_edge(leaf)
        n_unvisited[leaf] -= 1
        if not n_unvisited[leaf]:
            node = node_of[leaf]
            min_cores[node] = np.inf
            while node > ROOT:
                min_cores[node >> 1], node = min(min_cores[node], min_cores[node ^ 1]), node >> 1
        while heap_size and heap_radii[1] <= best[ROOT]:
            radius, top = expand_search(heap_ranks[1], heap_radii[1]), heap_ranks[1]
            if radius == np.inf:
                radius, top = heap_radii[heap_size], heap_ranks[heap_size]
                heap_size -= 1
            _replace_heap_top(heap_radii, heap_ranks, heap_size, radius, top)


@jit_inlined
def _push_heap(keys: Floats, items: Int64s, slot: int, key: float, item: int) -> None:
    """Insert into a binary min-heap by sifting up from the free index `slot`."""
    while slot > 1 and keys[slot >> 1] > key:
        keys[slot], items[slot] = keys[slot >> 1], items[slot >> 1]
        slot >>= 1
    keys[slot], items[slot] = key, item


@jit_inlined
def _replace_heap_top(keys: Floats, items: Int64s, size: int, key: float, item: int) -> None:
    slot = 1
    while 2 * slot <= size:
        child = 2 * slot
        child += keys[min(child + 1, size)] < keys[child]
        if keys[child] >= key:
            break
        keys[slot], items[slot] = keys[child], items[child]
        slot = child
    keys[slot], items[slot] = key, item
