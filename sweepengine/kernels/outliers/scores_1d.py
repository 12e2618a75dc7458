"""Outlier scores of one-feature series."""

import math

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.geometry.cores_1d import slide_window
from sweepengine.kernels.jit import jit_helper, kernel
from sweepengine.kernels.outliers.fence import typical_and_fence

_ROUNDING = 1e-9  # values closer than this share of the series' width are the same value


@jit_helper
def _find_core_distances(ascending: Floats, min_samples: int, distances: Floats) -> float:
    """Fill `distances`, and return the least step between two values with a distance of 0."""
    n = len(ascending)
    rounding = _ROUNDING * max(0.0, ascending[n - min_samples] - ascending[min_samples - 1])
    resolution, level = math.inf, -math.inf
    first = 0
    for i in range(n):
        value = ascending[i]
        first, distances[i] = slide_window(ascending, value, first, min_samples)
        if distances[i] <= rounding:
            distances[i] = 0.0
            if value - level > rounding:
                resolution = min(resolution, value - level)
            level = value
    return resolution


@kernel
def fill_scores_1d(
    ascending: Floats,
    order: Int32s,
    bounds: Int64s,
    min_samples: Int64s,
    cautions: Floats,
    distances: Floats,
    scores: Floats,
) -> None:
    """Fill `scores`, given as zeros, with each point's greatest core distance over fence.

    `min_samples` is series × scales, `cautions` has one value per scale, and `distances` is scratch
    as long as the longest series.
    """
    for series in range(len(bounds) - 1):
        start, stop = bounds[series], bounds[series + 1]
        own_distances, own_scores = distances[: stop - start], scores[start:stop]
        for scale in range(len(cautions)):
            resolution = _find_core_distances(
                ascending[start:stop], min_samples[series, scale], own_distances
            )
            _, fence = typical_and_fence(own_distances, resolution, 1, cautions[scale])
            for i in range(stop - start):
                own_scores[i] = max(own_scores[i], own_distances[i] / fence)
        for i in range(stop - start):
            own_distances[i] = own_scores[i]
        for i in range(stop - start):
            own_scores[order[start + i]] = own_distances[i]


@kernel
def fence_1d(ascending: Floats, min_samples: int, distances: Floats) -> float:
    """The fence of one series, with `distances` as scratch."""
    resolution = _find_core_distances(ascending, min_samples, distances)
    return typical_and_fence(distances, resolution, 1, 1.0)[1]
