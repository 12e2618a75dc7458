"""DBSCAN's labels for a whole eps × min_samples grid on one feature.

In ascending order a cluster is an interval, from the lowest neighbour of its first core point to
the highest neighbour of its last. A *level* is a position among the distinct min_samples, and a
point's *height* is the number of levels at which it is core. One pass per eps finds the clusters
of every level, with work only where the height changes.

The pass iterates over *segments*: ranges of points that share a cluster wherever they are core.
Equal values start as one segment. Neighbours that are core at every level remain so as eps grows,
so their segments are merged and later passes are shorter.
"""

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.dbscan.runs_1d import MIN_CORE, START, STOP, rank_clusters, write_runs
from sweepengine.kernels.jit import jit_helper, jit_inlined, kernel, signed, unsigned
from sweepengine.kernels.runs import ensure_capacity, find_or_insert

_NO_POINT = 2**31 - 1
# Columns of `segments`: the start position, and the minimum input index of the segment's points.
_SEGMENT_START, _MIN_POINT = range(2)
# Columns of `levels`: the row range in `clusters`; the minimum core index since the level was last
# opened, not yet propagated to lower levels; whether the labeling differs from the level below.
_BEGIN, _END, _PENDING, _DIFFERS = range(4)


def label_grids_1d(
    ascending: Floats, order: Int32s, bounds: Int64s, eps: Floats, min_samples: Int64s
) -> tuple[Int64s, Int64s, Int32s, Int32s, Int32s]:
    """Label every cell of every series as scikit-learn does, each distinct labeling once.

    Parameters
    ----------
    ascending, order, bounds
        Each series' ascending values, their point numbers, and where each series starts.
    eps, min_samples
        Series × values, in any order.

    Returns
    -------
    first, offset, length, label
        The labelings, as runs over the ascending order.
    index
        Series × cells, eps slowest: each cell's labeling, numbered within its series.
    """
    eps_order, level_order = np.argsort(eps), np.argsort(min_samples)
    eps = np.ascontiguousarray(np.sort(eps), np.float64)
    min_samples = np.ascontiguousarray(np.sort(min_samples), np.int64)
    levels = np.zeros((min_samples.shape[1] + 1, 4), np.int64)
    levels[1:, _BEGIN] = np.cumsum(
        _bound_cluster_counts(ascending, bounds, eps[:, 0], min_samples) + 1
    )
    table = np.empty(2 << (eps.shape[1] * min_samples.shape[1]).bit_length(), np.int32)
    first, offset, runs, index = _label_grids(
        ascending, order, bounds, eps, eps_order, min_samples, level_order, levels, table
    )
    return first, offset.copy(), runs[: offset[-1], 0].copy(), runs[: offset[-1], 1].copy(), index


def _bound_cluster_counts(
    ascending: Floats, bounds: Int64s, min_eps: Floats, min_samples: Int64s
) -> Int64s:
    """An upper bound on each level's number of clusters.

    Clusters lie more than eps apart. Each also has a core point with min_samples neighbours, and a
    point can be the neighbour of two clusters at most.
    """
    sizes = np.diff(bounds)[:, None]
    with np.errstate(over="ignore"):
        by_width = (ascending[bounds[1:] - 1] - ascending[bounds[:-1]]) / min_eps + 2
    by_size = np.minimum(sizes, 2 * sizes // min_samples)
    max_clusters: Int64s = np.minimum(by_size, by_width[:, None]).max(axis=0).astype(np.int64)
    return max_clusters


@jit_inlined
def _find_first_above(values: Floats, index: int, origin: float, limit: float) -> int:
    """The first position from `index` whose value exceeds `origin` by more than `limit`."""
    while index + 4 <= len(values) and values[unsigned(index + 3)] - origin <= limit:
        index += 4
        while index + 32 <= len(values) and values[unsigned(index + 31)] - origin <= limit:
            index += 32
    if index + 4 > len(values):
        while index < len(values) and values[unsigned(index)] - origin <= limit:
            index += 1
        return index
    # Count the last three values without branching, to avoid a misprediction.
    n_within = 0
    for offset in range(3):
        n_within += values[unsigned(index + offset)] - origin <= limit
    return index + n_within


@jit_helper
def _initialize_series(
    values: Floats, order: Int32s, min_samples: Int64s
) -> tuple[Int32s, Int32s, int]:
    """Return the height per neighbour count, a segment per distinct value, and their count."""
    heights, segments = (
        np.empty(len(values) + 1, np.int32),
        np.empty((len(values) + 1, 2), np.int32),
    )
    height = 0
    for count in range(len(values) + 1):
        while height < len(min_samples) and min_samples[height] <= count:
            height += 1
        heights[count] = height
    n_segments = 0
    for i in range(len(values)):
        if i == 0 or values[i] != values[i - 1]:
            segments[n_segments, _SEGMENT_START], segments[n_segments, _MIN_POINT] = i, order[i]
            n_segments += 1
        elif order[i] < segments[n_segments - 1, _MIN_POINT]:
            segments[n_segments - 1, _MIN_POINT] = order[i]
    segments[n_segments, _SEGMENT_START] = len(values)
    return heights, segments, n_segments


@jit_inlined
def _close_levels(
    levels: Int64s, clusters: Int32s, height: int, min_level: int, neighbour_stop: int
) -> None:
    """Update the stop and minimum core index of the last cluster in levels [min_level, height)."""
    min_core_index = _NO_POINT
    for above in range(height, min_level, -1):
        level = unsigned(above - 1)
        latest = unsigned(levels[level, _END] - 1)
        min_core_index = min(min_core_index, levels[level, _PENDING])
        clusters[latest, STOP] = neighbour_stop
        clusters[latest, MIN_CORE] = min(min_core_index, signed(clusters[latest, MIN_CORE]))
    if min_level:
        levels[min_level - 1, _PENDING] = min(min_core_index, levels[min_level - 1, _PENDING])


@jit_inlined
def _open_levels(
    levels: Int64s, clusters: Int32s, min_level: int, height: int, start: int, low: int
) -> None:
    """Start a cluster in each level of [min_level, height) whose last one ends by `start`."""
    for level in range(unsigned(min_level), unsigned(height)):
        end = levels[level, _END]
        levels[level, _PENDING] = _NO_POINT
        if clusters[unsigned(end - 1), STOP] <= start:
            clusters[end, START], clusters[end, MIN_CORE] = low, _NO_POINT
            levels[level, _END] = end + 1


@jit_helper
def _find_clusters(
    values: Floats, eps: float, heights: Int32s, segments: Int32s, n_segments: int,
    levels: Int64s, clusters: Int32s,
) -> int:  # fmt: skip
    """Find every level's clusters at one eps.

    Merge adjacent segments that share a cluster at every level, and return the segment count.
    """
    lower_limit = np.nextafter(-eps, -np.inf)  # a difference is at least −eps when it exceeds this
    for level in range(len(levels) - 1):
        # Each level starts with an empty sentinel cluster, so a last cluster always exists.
        clusters[levels[level, _BEGIN], STOP] = 0
        levels[level, _END] = levels[level, _BEGIN] + 1
        levels[level, _DIFFERS] = level == 0
    max_height = heights[len(values)]
    low = neighbour_stop = height = n_retained = 0
    for segment in range(n_segments):
        start, min_point_index, stop = (
            segments[segment, _SEGMENT_START],
            segments[segment, _MIN_POINT],
            segments[segment + 1, _SEGMENT_START],
        )
        low = _find_first_above(values, low, values[unsigned(start)], lower_limit)
        new_neighbour_stop = _find_first_above(
            values, neighbour_stop, values[unsigned(stop - 1)], eps
        )
        new_height = signed(heights[unsigned(new_neighbour_stop - low)])
        n_shared_levels = min(height, new_height) if start < neighbour_stop else 0
        if n_shared_levels == max_height and n_retained:
            latest = unsigned(n_retained - 1)
            segments[latest, _MIN_POINT] = min(min_point_index, segments[latest, _MIN_POINT])
        else:
            segments[n_retained, _SEGMENT_START], segments[n_retained, _MIN_POINT] = (
                start,
                min_point_index,
            )
            n_retained += 1
        if n_shared_levels < height:
            _close_levels(levels, clusters, height, n_shared_levels, neighbour_stop)
        _open_levels(levels, clusters, n_shared_levels, new_height, start, low)
        height, neighbour_stop = new_height, new_neighbour_stop
        levels[height, _DIFFERS] = True
        if height:
            levels[height - 1, _PENDING] = min(
                signed(min_point_index), levels[height - 1, _PENDING]
            )
    _close_levels(levels, clusters, height, 0, neighbour_stop)
    segments[n_retained, _SEGMENT_START] = len(values)
    return n_retained


@jit_helper
def _register_labelings(
    levels: Int64s, clusters: Int32s, size: int, keys: Int64s, table: Int32s, offset: Int64s,
    count: int, runs: Int32s, labeling_indices: Int32s,
) -> int:  # fmt: skip
    """Store each level's deduplicated labeling index, and return the new labeling count."""
    labeling_index = 0
    for level in range(len(levels) - 1):
        if levels[level, _DIFFERS]:
            first, stop = levels[level, _BEGIN] + 1, levels[level, _END]
            rank_clusters(clusters, first, stop, keys)
            offset[count + 1] = write_runs(clusters, first, stop, size, runs, offset[count])
            labeling_index = find_or_insert(table, offset, count, runs)
            count += labeling_index == count
        labeling_indices[level] = labeling_index
    return count


@kernel
def _label_grids(
    ascending: Floats, order: Int32s, bounds: Int64s, eps: Floats, eps_order: Int64s,
    min_samples: Int64s, level_order: Int64s, levels: Int64s, table: Int32s,
) -> tuple[Int64s, Int64s, Int32s, Int32s]:  # fmt: skip
    (n_series, n_columns), n_eps = min_samples.shape, eps.shape[1]
    index = np.empty((n_series, n_eps * n_columns), np.int32)
    first, offset = np.empty(n_series + 1, np.int64), np.empty(index.size + 1, np.int64)
    first[0] = offset[0] = 0
    clusters = np.empty((levels[-1, _BEGIN], 3), np.int32)
    keys, runs = np.empty(len(clusters), np.int64), np.empty((512 * n_series, 2), np.int32)
    distinct, level_of = np.empty(n_columns, np.int64), np.empty(n_columns, np.int32)
    labeling_indices = np.empty(n_columns, np.int32)
    for s in range(n_series):
        n_levels = 0
        for sorted_column in range(n_columns):  # a short series repeats its values
            n_levels += (
                sorted_column == 0
                or min_samples[s, sorted_column] != min_samples[s, sorted_column - 1]
            )
            distinct[n_levels - 1], level_of[level_order[s, sorted_column]] = (
                min_samples[s, sorted_column],
                n_levels - 1,
            )
        values, points = ascending[bounds[s] : bounds[s + 1]], order[bounds[s] : bounds[s + 1]]
        heights, segments, n_segments = _initialize_series(values, points, distinct[:n_levels])
        series_levels, series_table = levels[: n_levels + 1], table
        while len(series_table) > 4 * n_eps * n_levels:
            series_table = series_table[: len(series_table) // 2]
        for slot in range(len(series_table)):
            series_table[slot] = -1
        starts, count = offset[first[s] :], 0
        for e in range(n_eps):
            if not e or n_segments > 1:
                n_segments = _find_clusters(
                    values, eps[s, e], heights, segments, n_segments, series_levels, clusters
                )
                if starts[count] + 2 * len(clusters) > len(runs):
                    runs = ensure_capacity(runs, starts[count], 2 * len(clusters))
                count = _register_labelings(
                    series_levels,
                    clusters,
                    len(values),
                    keys,
                    series_table,
                    starts,
                    count,
                    runs,
                    labeling_indices,
                )
            row = eps_order[s, e] * n_columns
            for column in range(n_columns):
                index[s, unsigned(row + column)] = labeling_indices[unsigned(level_of[column])]
        first[s + 1] = first[s] + count
    return first, offset[: first[-1] + 1], runs, index
