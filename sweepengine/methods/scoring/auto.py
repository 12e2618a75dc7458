"""The criterion `auto`: a linear model of how well a labeling follows the structure of the data."""

import math
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Array, Bools, Floats, Int32s, Int64s
from sweepengine.kernels.selection.compare import count_clusters, rand_indices
from sweepengine.kernels.selection.valleys_1d import DEEP, NO_VALLEY, SHALLOW
from sweepengine.methods.batch import Batch
from sweepengine.methods.labelings import Labelings
from sweepengine.methods.scoring.references import get_reference_partitions
from sweepengine.methods.scoring.selection import get_series_indices
lazy from sweepengine.kernels.selection.graph import score_graph_partitions

# Weights of `compute_ranking_features`. The positive ones add up to 1, the maximum score.
# One feature has one reliable reference partition, so the rest only decides between near equals.
WEIGHTS_1D = {
    "agreement_0": 0.98,
    "stability": 0.02,
    "fragility": -0.1,
    "has_fragment": -0.3,
    "has_too_few_clusters": -0.4,
    "has_too_many_clusters": -0.1,
}
# Fitted by `python -m benchmarks.selection_fit`.
WEIGHTS_LOW_DIMENSION = {
    "agreement_0": 0.08,
    "agreement_1": 0.39,
    "agreement_2": 0.16,
    "stability": 0.37,
    "has_too_few_clusters": -0.04,
    "imbalance": -0.18,
    "conductance": -0.26,
}
WEIGHTS_HIGH_DIMENSION = {
    "joint_agreement": 0.34,
    "cohesion": 0.66,
    "conductance": -0.15,
    "noise_fraction": -0.3,
}

# The score of one cluster in a series with valleys. It wins if no labeling follows shallow ones.
_SINGLE_CLUSTER_SCORE_1D, _SINGLE_CLUSTER_SCORE = 0.25, -1.0
_MIN_CLEAR_SCORE, _MIN_CLEAR_AGREEMENT = 0.2, 0.01  # of a labeling that follows the valleys
_DEFAULT_CELL_COUNT = 2500


class Candidates(NamedTuple):
    """The labelings of one grid for a batch."""

    batch: Batch
    order: Int32s
    labelings: Labelings
    cell_count: Int64s  # how many cells of the grid give each labeling
    silhouette: Floats
    cell_weight: float = 1.0  # the area of a cell, relative to one of the grid that was refined


class Counts(NamedTuple):
    """Per labeling. A fragment is a cluster below the series' `min_cluster_size`."""

    series: Int64s
    point_count: Int64s
    cluster_count: Int64s  # without the fragments
    fragment_count: Int64s
    noise_count: Int64s
    largest_size: Int64s

    @classmethod
    def from_labelings(cls, batch: Batch, labelings: Labelings) -> Counts:
        series, sizes = get_series_indices(labelings), np.diff(batch.bounds)
        min_size = get_reference_partitions(batch).min_cluster_size[series]
        runs = labelings.offset, labelings.length, labelings.label
        return cls(series, sizes[series], *count_clusters(*runs, min_size, int(sizes.max())))

    @property
    def is_divided(self) -> Bools:
        return self.cluster_count + self.fragment_count > 1


def compute_auto_scores(candidates: Candidates) -> tuple[Floats, Array]:
    """Return each labeling's score, which is at most 1, and each series' index in `STRUCTURES`."""
    batch, counts = candidates.batch, Counts.from_labelings(candidates.batch, candidates.labelings)
    references, is_1d = get_reference_partitions(batch), batch.n_features == 1
    depth = references.depth[counts.series]
    # Without a valley the silhouette ranks the divisions, for a grid that has nothing else.
    scores = (1 + np.nan_to_num(candidates.silhouette)) / np.where(counts.fragment_count > 0, 10, 5)
    is_following = np.zeros(len(scores), np.bool_)
    if depth.any():
        features = compute_ranking_features(candidates, counts)
        ranked = _apply_weights(features, WEIGHTS_1D if is_1d else WEIGHTS_LOW_DIMENSION)
        if references.is_high_dimensional.any():
            is_high = references.is_high_dimensional[counts.series]
            ranked = np.where(is_high, _apply_weights(features, WEIGHTS_HIGH_DIMENSION), ranked)
        scores = np.where(depth == NO_VALLEY, scores, ranked)
        is_following = ranked >= _MIN_CLEAR_SCORE
        is_following &= features["joint_agreement"] >= _MIN_CLEAR_AGREEMENT
    # One cluster is best where exactly the far points are noise.
    shallow_score = _SINGLE_CLUSTER_SCORE_1D if is_1d else _SINGLE_CLUSTER_SCORE
    single = np.array([1.0, shallow_score, _SINGLE_CLUSTER_SCORE])[depth]
    noise_error = np.abs(counts.noise_count - references.far_count[counts.series])
    scores = np.where(counts.is_divided, scores, single - noise_error / counts.point_count / 2)
    # Rounded as in the store, so that a query finds the sweep's winner and ties.
    scores = scores.astype(np.float32).astype(np.float64)
    is_followed = np.bincount(counts.series, is_following, len(batch)) > 0
    return scores, np.minimum(references.structure, np.where(is_followed, DEEP, SHALLOW))


def compute_ranking_features(candidates: Candidates, counts: Counts) -> dict[str, Array]:
    """Return the model's inputs by name, each with a value of at most 1 per labeling."""
    batch, labelings, series = candidates.batch, candidates.labelings, counts.series
    references = get_reference_partitions(batch)
    has_valley = references.depth[series] != NO_VALLEY
    is_compared = has_valley & (counts.cluster_count > 1)
    runs = labelings.first, labelings.offset, labelings.length, labelings.label
    ari = rand_indices(*runs, batch.bounds, candidates.order, references.group, is_compared)
    # The root makes the last few points count, so an exact match beats a more stable near one.
    agreement = 1 - np.sqrt(1 - ari.clip(0, 1))
    # The labeling's fraction of the grid, as a number of cells of the default DBSCAN grid.
    cell_area = _DEFAULT_CELL_COUNT / np.bincount(series, candidates.cell_count)[series]
    area = candidates.cell_count * cell_area * candidates.cell_weight
    extra_area = (candidates.cell_count - 1).clip(0) * cell_area.clip(0, 1) * candidates.cell_weight
    min_count, max_count = references.group_count.min(axis=0), references.group_count.max(axis=0)
    is_count_reliable = max_count <= 1.4 * min_count
    surplus = (counts.cluster_count - min_count[series]) * is_count_reliable[series]
    features = {f"agreement_{index}": values for index, values in enumerate(agreement)} | {
        "joint_agreement": agreement.mean(axis=0) ** 2,
        "stability": is_compared * np.log1p(extra_area) / math.log(_DEFAULT_CELL_COUNT),
        "has_too_few_clusters": surplus < 0,
    }
    if batch.n_features == 1:
        return features | {
            "fragility": 1 / np.sqrt(area.clip(1)),
            "has_fragment": counts.fragment_count > 0,
            "has_too_many_clusters": surplus > 0,
        }
    modularity, conductance = _score_on_graphs(candidates, has_valley & counts.is_divided)
    clustered_count = np.maximum(counts.point_count - counts.noise_count, 1)
    return features | {
        "imbalance": (counts.largest_size / clustered_count) ** 4,
        "noise_fraction": counts.noise_count / counts.point_count,
        # The geometric mean, since the silhouette favors few clusters and modularity many.
        "cohesion": np.sqrt(np.fmax(candidates.silhouette, 0) * modularity.clip(0)),
        "conductance": np.sqrt(conductance),
    }


def _apply_weights(features: dict[str, Array], weights: dict[str, float]) -> Floats:
    return np.asarray(sum(weight * features[name] for name, weight in weights.items()))


def _score_on_graphs(candidates: Candidates, is_requested: Bools) -> Floats:
    """Return 2 × labelings: modularity and mean conductance on each series' neighbor graph."""
    batch, labelings = candidates.batch, candidates.labelings
    graphs, scores = get_reference_partitions(batch).graphs, []
    for series, (span, graph) in enumerate(zip(batch.spans(), graphs, strict=True)):
        node = np.full(span.stop - span.start, -1)
        node[graph.points] = np.arange(len(graph.points))
        node = node[candidates.order[span]]
        nodes_before, nodes = np.append(0, np.cumsum(node >= 0)), node[node >= 0]
        rank = np.empty(len(nodes), np.int32)  # of each node in run order
        rank[nodes] = np.arange(len(nodes))
        start, stop = labelings.first[series : series + 2]
        runs = labelings.offset[start : stop + 1], labelings.length, labelings.label
        neighbors = np.ascontiguousarray(rank[graph.neighbors.T[nodes]])
        scores.append(
            score_graph_partitions(*runs, nodes_before, neighbors, is_requested[start:stop])
        )
    return np.hstack(scores)
