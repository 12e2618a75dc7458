"""Modularity and conductance of many labelings on one nearest-neighbor graph."""

import numpy as np

from sweepengine.arrays import Bools, Floats, Int32s, Int64s
from sweepengine.kernels.jit import kernel, unsigned


@kernel
def score_graph_partitions(
    offset: Int64s, length: Int32s, label: Int32s, nodes_before: Int64s, neighbors: Int32s,
    is_requested: Bools,
) -> Floats:  # fmt: skip
    """Return 2 × labelings: the modularity, and the mean conductance of the clusters.

    The graph is directed, and `neighbors` is nodes × out-degree. Nodes are a sample of one series'
    points, numbered in run order: `nodes_before[i]` of them precede point i of that order.
    A cluster's conductance is the fraction of its edges that leave it. Noise is no cluster.
    """
    node_count, degree = neighbors.shape
    scores, node_label = np.zeros((2, len(is_requested))), np.empty(node_count, np.int32)
    size, internal = np.zeros(len(nodes_before), np.int64), np.zeros(len(nodes_before), np.int64)
    lowest, highest = np.empty(node_count, np.int32), np.empty(node_count, np.int32)
    for node in range(node_count):
        lowest[node] = highest[node] = node
        for rank in range(degree):
            lowest[node] = min(lowest[node], neighbors[node, rank])
            highest[node] = max(highest[node], neighbors[node, rank])
    for labeling in range(len(is_requested)):
        if not is_requested[labeling]:
            continue
        runs = range(unsigned(offset[labeling]), unsigned(offset[labeling + 1]))
        point = label_count = 0
        for run in runs:
            first_node, point = nodes_before[unsigned(point)], point + length[run]
            for node in range(first_node, nodes_before[unsigned(point)]):
                node_label[unsigned(node)] = label[run]
        point = 0
        for run in runs:
            first_node, point = nodes_before[unsigned(point)], point + length[run]
            cluster, stop_node, edge_count = label[run], nodes_before[unsigned(point)], 0
            if cluster >= 0:
                for node in range(unsigned(first_node), unsigned(stop_node)):
                    if lowest[node] >= first_node and highest[node] < stop_node:
                        edge_count += degree  # all of the node's edges stay within the run
                        continue
                    for rank in range(degree):
                        edge_count += node_label[unsigned(neighbors[node, rank])] == cluster
                size[cluster] += stop_node - first_node
                internal[cluster] += edge_count
                label_count = max(label_count, cluster + 1)
        modularity, conductance, cluster_count = 0.0, 0.0, 0
        for cluster in range(label_count):
            if size[cluster]:
                modularity += internal[cluster] / neighbors.size - (size[cluster] / node_count) ** 2
                conductance += 1 - internal[cluster] / (size[cluster] * degree)
                cluster_count += 1
            size[cluster] = internal[cluster] = 0
        scores[0, labeling], scores[1, labeling] = modularity, conductance / max(cluster_count, 1)
    return scores
