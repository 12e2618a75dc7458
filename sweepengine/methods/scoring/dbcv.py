"""Density-based clustering validation: a score that does not favour round clusters."""

import numpy as np

from sweepengine.arrays import Floats, Int32s
from sweepengine.kernels.geometry.neighbours import compute_core_distances
from sweepengine.kernels.geometry.tree import build_scaled_leaves
from sweepengine.kernels.scoring.dbcv import score_labelings
from sweepengine.methods.batch import Batch
from sweepengine.methods.labelings import Labelings

_MIN_SAMPLES = 4


def compute_dbcv(batch: Batch, order: Int32s, labelings: Labelings) -> Floats:
    """The DBCV of each labeling: from −1 to 1, higher is better, NaN under two clusters.

    As in Moulavi et al. (2014), distance is the mutual reachability max(core a, core b, Euclidean
    distance). A cluster's validity is (separation − sparseness) / the greater of the two, where
    separation is the least distance from its internal points to another cluster's. Validities are
    added, each weighted by the cluster's share of all points, so noise lowers the score.

    Notes
    -----
    Three things differ from the paper, so values are not comparable with other programs'.

    1. A core distance is the distance to the fourth-nearest point of the series, itself counted.
       The paper's is a mean over the whole cluster, which grows with the cluster's extent and so
       hides the gap beside any long or large cluster.
    2. One minimum spanning tree of the series, HDBSCAN's, replaces the tree of each cluster. A
       point is internal if two or more of its edges lead to its own cluster; in a cluster with no
       such point, all are. Sparseness is the longest edge on the tree's paths between the
       cluster's internal points, and at least their greatest core distance.
    3. A cluster weighs at most ten times as much as all other clusters together. Otherwise one
       cluster of nearly everything, beside a tiny one in the noise, outscores any real structure.
    """
    scores = [
        _score_series(batch.values[span], order[span], labelings.of_series(series))
        for series, span in enumerate(batch.spans())
    ]
    return np.concatenate(scores)


def _score_series(points: Floats, order: Int32s, labelings: Labelings) -> Floats:
    _, leaves = build_scaled_leaves(points, "euclidean")
    [cores] = compute_core_distances(leaves, np.array([min(_MIN_SAMPLES, len(points))]))
    return score_labelings(
        leaves, cores, order, labelings.offset, labelings.length, labelings.label
    )
