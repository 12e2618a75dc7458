"""How long each point stays noise as DBSCAN's eps grows, relative to the rest of its series.

A point's core distance is the eps at which it turns core. Its score is that distance over the
series' fence (see `kernels.outliers.fence`), so 1 is the threshold in every series.
"""

import math

import numpy as np

from sweepengine.arrays import Floats, Int64s
from sweepengine.kernels.outliers.fence import find_fence
from sweepengine.kernels.outliers.geometry_nd import (
    evenly_scaled,
    kth_distances,
    main_axis,
    sample_of,
)
from sweepengine.kernels.outliers.scores_1d import fence_1d, fill_scores_1d
from sweepengine.methods.batch import Batch

# min_samples is a tenth of the points. A far regime just too small for that would inflate the
# typical distance and hide every outlier, so a twentieth is tried too, with a wider fence.
_POINTS_PER_SAMPLE = np.array([10, 20])
_CAUTIONS = np.array([1.0, 3.0])
_REFERENCE_POINTS = 512
_ONE_FEATURE_MULTIPLE = 12.0  # about the fence over the typical distance, in one feature
_GREATEST_SCORE = 1e30  # scores are stored as float32


def outlier_scores(batch: Batch) -> Floats:
    """One finite score ≥ 0 per point, in input order; above 1 is an outlier."""
    scores = np.zeros(len(batch.values))
    if batch.n_features == 1:
        lengths = np.diff(batch.bounds)
        fill_scores_1d(
            batch.ascending_values,
            batch.ascending_order,
            batch.bounds,
            _min_samples(lengths[:, None]),
            _CAUTIONS,
            np.empty(lengths.max()),
            scores,
        )
    else:
        for span in batch.spans():
            scores[span] = _scores_nd(evenly_scaled(batch.values[span]))
    return np.minimum(scores, _GREATEST_SCORE, out=scores)


def _min_samples(n: Int64s | int) -> Int64s:
    return np.asarray(np.minimum(n // _POINTS_PER_SAMPLE + 3, n - 1), dtype=np.int64)


def _scores_nd(points: Floats) -> Floats:
    reference = sample_of(points, _REFERENCE_POINTS)
    core_distances = kth_distances(points, reference, _min_samples(len(reference)).tolist())
    axis_fence = _fence_along_main_axis(points, core_distances[0])
    scores = np.zeros(len(points))
    for distances, caution in zip(core_distances, _CAUTIONS.tolist(), strict=True):
        if distances.any():
            resolution = _resolution(points[distances == 0])
            typical, fence = find_fence(distances, resolution, points.shape[1], caution)
            fence = max(fence, math.hypot(typical, axis_fence))
            np.maximum(scores, _stretched(distances / fence, fence / typical), out=scores)
    return scores


def _fence_along_main_axis(points: Floats, distances: Floats) -> float:
    """The one-feature fence of the main axis, along which correlated features vary most."""
    usual = points[distances <= np.quantile(distances, 0.95, method="lower")]
    along = np.sort(points @ main_axis(sample_of(usual, _REFERENCE_POINTS)))
    fence = fence_1d(along, int(_min_samples(len(along))[0]), np.empty(len(along)))
    return fence if fence < math.inf else 0.0


def _stretched(ratios: Floats, multiple: float) -> Floats:
    """Ratios to the fence, rescaled so that a sensitivity means the same as in one feature."""
    power = max(1.0, math.log(_ONE_FEATURE_MULTIPLE) / math.log(multiple))
    return np.minimum(ratios, 1) ** power + np.maximum(ratios - 1, 0) * power


def _resolution(tied: Floats) -> float:
    """The least distance between two places that tied points occupy."""
    if len(tied) < 2:
        return math.inf
    levels = np.unique(sample_of(tied, _REFERENCE_POINTS), axis=0)
    steps = kth_distances(levels, levels, [min(2, len(levels))])
    return float(steps.min(where=steps > 0, initial=math.inf))
