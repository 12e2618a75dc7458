"""Calinski–Harabasz and Davies–Bouldin scores, from each group's centroid and scatter.

Noise is one group. Groups are taken in order of appearance, so label numbers do not matter. A
centroid is found as a step from the group's first point, so duplicates have a scatter of exactly 0.
"""

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.jit import jit_helper, jit_inlined, jit_vectorized, kernel

_GROUPS_PER_BLOCK = 64  # groups


@kernel
def compute_dispersion_scores(
    ordered: Floats, bounds: Int64s, first: Int64s, offset: Int64s, length: Int32s, label: Int32s,
    davies_bouldin: bool,
) -> Floats:  # fmt: skip
    """Score labelings given as runs over the rows of `ordered`, which should be centred.

    Returns 2 × labelings: Calinski–Harabasz, and Davies–Bouldin if asked for. Both are NaN unless
    there are 2 to n − 1 groups.
    """
    scores = np.full((2, len(offset) - 1), np.nan)
    for series in range(len(bounds) - 1):
        points = ordered[bounds[series] : bounds[series + 1]]
        group_of_label = np.full(len(points) + 1, -1)  # of each label's group, by label + 1
        for labeling in range(first[series], first[series + 1]):
            lengths, labels = (
                length[offset[labeling] : offset[labeling + 1]],
                label[offset[labeling] : offset[labeling + 1]],
            )
            sizes, centroids = _find_centroids(points, lengths, labels, group_of_label)
            if 2 <= len(sizes) < len(points):
                scatter, within, start = np.zeros(len(sizes)), 0.0, 0
                for run in range(len(lengths)):
                    group, stop = group_of_label[labels[run] + 1], start + lengths[run]
                    distances, squares = _sum_distances(points[start:stop], centroids[group])
                    scatter[group] += distances / sizes[group]
                    within, start = within + squares, stop
                scores[0, labeling] = _compute_calinski_harabasz(
                    sizes, centroids, len(points), within
                )
                if davies_bouldin:
                    scores[1, labeling] = _compute_davies_bouldin(centroids, scatter)
            for run in range(len(labels)):
                group_of_label[labels[run] + 1] = -1
    return scores


@jit_inlined
def _find_centroids(
    points: Floats, lengths: Int32s, labels: Int32s, group_of_label: Int64s
) -> tuple[Int64s, Floats]:
    """Number the groups, and return their sizes and centroids."""
    sizes, anchors = np.zeros(len(lengths), np.int64), np.empty(len(lengths), np.int64)
    centroids = np.zeros((len(lengths), points.shape[1]))
    n_groups = start = 0
    for run in range(len(lengths)):
        if group_of_label[labels[run] + 1] < 0:
            group_of_label[labels[run] + 1], anchors[n_groups] = n_groups, start
            n_groups += 1
        group = group_of_label[labels[run] + 1]
        _add_differences(
            points[start : start + lengths[run]], points[anchors[group]], centroids[group]
        )
        sizes[group] += lengths[run]
        start += lengths[run]
    for group in range(n_groups):
        for feature in range(points.shape[1]):
            centroids[group, feature] = (
                centroids[group, feature] / sizes[group] + points[anchors[group], feature]
            )
    return sizes[:n_groups], centroids[:n_groups]


@jit_vectorized
def _add_differences(run: Floats, anchor: Floats, sums: Floats) -> None:
    if len(anchor) == 1:  # the vector loop then goes over points
        values, total = run[:, 0], 0.0
        for point in range(len(values)):
            total += values[point] - anchor[0]
        sums[0] += total
        return
    for point in range(len(run)):
        for feature in range(len(anchor)):
            sums[feature] += run[point, feature] - anchor[feature]


@jit_vectorized
def _sum_distances(run: Floats, centroid: Floats) -> tuple[float, float]:
    """The sums of the points' distances to the centroid, and of their squares."""
    distances = squares = 0.0
    if len(centroid) == 1:
        values = run[:, 0]
        for point in range(len(values)):
            difference = values[point] - centroid[0]
            distances += abs(difference)
            squares += difference * difference
        return distances, squares
    for point in range(len(run)):
        square = 0.0
        for feature in range(len(centroid)):
            difference = run[point, feature] - centroid[feature]
            square += difference * difference
        distances += np.sqrt(square)
        squares += square
    return distances, squares


@jit_helper
def _compute_calinski_harabasz(
    sizes: Int64s, centroids: Floats, n_points: int, within: float
) -> float:
    if within == 0:  # no clustering is tighter; scikit-learn gives 1, which ranks it last
        return np.inf
    n_groups, between = len(sizes), 0.0
    for feature in range(centroids.shape[1]):
        mean = 0.0
        for group in range(n_groups):
            mean += sizes[group] * centroids[group, feature] / n_points
        for group in range(n_groups):
            difference = centroids[group, feature] - mean
            between += sizes[group] * difference * difference
    return between * (n_points - n_groups) / (within * (n_groups - 1))


@jit_helper
def _compute_davies_bouldin(centroids: Floats, scatter: Floats) -> float:
    """The mean of each group's greatest ratio of two groups' scatter to their distance.

    Consecutive groups lie close together, as their points do. So among thousands of groups, the
    bounding boxes of most blocks of them show that they hold no greater ratio.
    """
    (n_groups, n_features), n_blocks = centroids.shape, (len(scatter) - 1) // _GROUPS_PER_BLOCK + 1
    low, high = np.full((n_blocks, n_features), np.inf), np.full((n_blocks, n_features), -np.inf)
    max_scatter, columns = np.zeros(n_blocks), np.empty((n_blocks, n_features, _GROUPS_PER_BLOCK))
    for group in range(n_groups):
        block = group // _GROUPS_PER_BLOCK
        max_scatter[block] = max(max_scatter[block], scatter[group])
        for feature in range(n_features):
            value = columns[block, feature, group % _GROUPS_PER_BLOCK] = centroids[group, feature]
            low[block, feature], high[block, feature] = (
                min(low[block, feature], value),
                max(high[block, feature], value),
            )
    max_ratio, squares, total = (
        np.zeros(n_groups),
        np.empty(_GROUPS_PER_BLOCK),
        0.0,
    )  # the ratios are squared
    for block in range(n_blocks):
        block_groups, min_ratio = (
            range(block * _GROUPS_PER_BLOCK, min((block + 1) * _GROUPS_PER_BLOCK, n_groups)),
            0.0,
        )
        for visit in range(n_blocks):  # its own block first, and then outwards
            other_block = (block + (visit + 1) // 2 * (1 if visit % 2 else -1)) % n_blocks
            if (
                max_scatter[block] + max_scatter[other_block]
            ) ** 2 <= min_ratio * _compute_squared_box_distance(
                low, high, block, low, high, other_block
            ):
                continue
            other_scatters, min_ratio = (
                scatter[other_block * _GROUPS_PER_BLOCK : (other_block + 1) * _GROUPS_PER_BLOCK],
                np.inf,
            )
            for member in block_groups:
                difference = _compute_squared_box_distance(
                    centroids, centroids, member, low, high, other_block
                )
                if (scatter[member] + max_scatter[other_block]) ** 2 > max_ratio[
                    member
                ] * difference:
                    ratio = _compute_max_ratio(
                        centroids[member],
                        scatter[member],
                        columns[other_block],
                        other_scatters,
                        squares,
                    )
                    max_ratio[member] = max(max_ratio[member], ratio)
                min_ratio = min(min_ratio, max_ratio[member])
        for member in block_groups:
            total += np.sqrt(max_ratio[member])
    return float(total / n_groups)


@jit_vectorized
def _compute_squared_box_distance(
    low: Floats, high: Floats, a: int, lows: Floats, highs: Floats, b: int
) -> float:
    total = 0.0
    for feature in range(low.shape[1]):
        total += (
            max(lows[b, feature] - high[a, feature], low[a, feature] - highs[b, feature], 0.0) ** 2
        )
    return total


@jit_vectorized
def _compute_max_ratio(
    centroid: Floats, scatter: float, columns: Floats, scatters: Floats, squares: Floats
) -> float:
    for other_group in range(len(scatters)):
        squares[other_group] = 0
    for feature in range(len(columns)):
        for other_group in range(len(scatters)):
            squares[other_group] += (columns[feature, other_group] - centroid[feature]) ** 2
    max_ratio = 0.0
    for other_group in range(len(scatters)):
        # Groups with the same centroid are not compared, as in scikit-learn.
        ratio = (
            (scatter + scatters[other_group]) ** 2 / squares[other_group]
            if squares[other_group] > 0
            else 0.0
        )
        max_ratio = ratio if ratio > max_ratio else max_ratio
    return float(max_ratio)
