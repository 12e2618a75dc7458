import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sweepengine.kernels.selection.graph import score_graph_partitions


def score_naively(labels, neighbors):
    modularity, conductances = 0.0, []
    for cluster in np.unique(labels[labels >= 0]):
        is_internal = labels[neighbors[labels == cluster]] == cluster
        modularity += is_internal.sum() / neighbors.size - np.mean(labels == cluster) ** 2
        conductances.append(1 - is_internal.mean())
    return modularity, np.mean(conductances or [0])


@given(st.integers(0, 1000), st.sampled_from([0.5, 1]), st.sampled_from([2, 100]))
def test_scores_match_the_definitions(seed, sampled_fraction, edge_span):
    rng, point_count = np.random.default_rng(seed), 60
    is_node = np.append(True, rng.random(point_count - 1) < sampled_fraction)
    nodes = np.arange(is_node.sum())
    steps = rng.integers(-edge_span, edge_span + 1, (len(nodes), 3))
    neighbors = ((nodes[:, None] + steps) % len(nodes)).astype(np.int32)
    lengths = 1 + rng.multinomial(point_count - 6, np.full(6, 1 / 6), 4).astype(np.int32)
    labels = rng.integers(-1, 4, lengths.shape, np.int32)
    runs = np.arange(0, 25, 6), lengths.ravel(), labels.ravel()
    is_requested = np.array([True, False, True, True])
    nodes_before = np.append(0, np.cumsum(is_node))
    actual = score_graph_partitions(*runs, nodes_before, neighbors, is_requested)
    expected = [
        score_naively(label.repeat(length)[is_node], neighbors)
        for label, length in zip(labels, lengths, strict=True)
    ]
    np.testing.assert_allclose(actual, np.transpose(expected) * is_requested, atol=1e-12)
