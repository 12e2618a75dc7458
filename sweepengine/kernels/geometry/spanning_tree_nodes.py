"""The inner nodes above a tree's leaves, for searches that must not test every leaf.

Node 1 is the root, and node i has the children 2i and 2i + 1 unless it is a leaf.
"""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats, Int64s
from sweepengine.kernels.geometry.distances import EUCLIDEAN, accumulate_distance
from sweepengine.kernels.geometry.tree import LEAF_SIZE, Leaves
from sweepengine.kernels.jit import jit_helper, jit_inlined

ROOT = 1
INNER = -1
STACK_SIZE = 64  # twice the depth of any tree


class Nodes(NamedTuple):
    leaf: Int64s  # per node: the leaf that it is, or INNER
    of_leaf: Int64s
    boxes: Floats  # nodes × features × (low, high)


@jit_helper
def build_nodes(leaves: Leaves) -> Nodes:
    (n_features, n_leaves), n_nodes = leaves.low.shape, 2
    while n_nodes < 2 * n_leaves:
        n_nodes *= 2
    boxes, spans = np.zeros((n_nodes, n_features, 2)), np.zeros((n_nodes, 2), np.int64)
    nodes = Nodes(np.full(n_nodes, INNER), np.empty(n_leaves, np.int64), boxes)
    spans[ROOT, 1] = len(leaves.order)
    for node in range(ROOT, len(spans)):
        start, stop = spans[node, 0], spans[node, 1]
        if stop - start > LEAF_SIZE:
            # Where the leaves' own splits fell, so that siblings' boxes do not overlap.
            middle = start + (stop - start + LEAF_SIZE) // (2 * LEAF_SIZE) * LEAF_SIZE
            spans[2 * node, 0], spans[2 * node, 1] = start, middle
            spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop
        elif stop > start:
            nodes.leaf[node], nodes.of_leaf[start // LEAF_SIZE] = start // LEAF_SIZE, node
    for node in range(len(spans) - 1, 0, -1):
        leaf = nodes.leaf[node]
        for f in range(boxes.shape[1]):
            if leaf != INNER:
                boxes[node, f, 0], boxes[node, f, 1] = leaves.low[f, leaf], leaves.high[f, leaf]
            elif spans[node, 1]:
                boxes[node, f, 0] = min(boxes[2 * node, f, 0], boxes[2 * node + 1, f, 0])
                boxes[node, f, 1] = max(boxes[2 * node, f, 1], boxes[2 * node + 1, f, 1])
    return nodes


@jit_inlined
def initialize_search_stack(stack: Int64s, node: int) -> int:
    """Push the siblings along the path from the root, then `node`. Return the stack size."""
    depth = 0
    while node >> depth > ROOT:
        depth += 1
    for height in range(depth):
        stack[height] = node >> (depth - 1 - height) ^ 1
    stack[depth] = node
    return depth + 1


@jit_inlined
def compute_node_distance(boxes: Floats, node: int, other: int) -> float:
    """The least squared distance between two nodes' boxes."""
    gap = 0.0
    for f in range(boxes.shape[1]):
        below = boxes[other, f, 0] - boxes[node, f, 1]
        above = boxes[node, f, 0] - boxes[other, f, 1]
        gap = accumulate_distance(gap, select_max(select_max(below, above), 0.0), EUCLIDEAN)
    return gap


@jit_inlined
def compute_point_node_distance(
    points: Floats, point_index: int, boxes: Floats, node: int
) -> float:
    """The least squared distance from a point to a node's box."""
    gap = 0.0
    for f in range(points.shape[1]):
        value = points[point_index, f]
        difference = select_max(
            select_max(boxes[node, f, 0] - value, value - boxes[node, f, 1]), 0.0
        )
        gap = accumulate_distance(gap, difference, EUCLIDEAN)
    return gap


@jit_inlined
def select_max(left: float, right: float) -> float:
    """Return the maximum in one instruction; `max` needs several to handle NaN."""
    return left if left > right else right
