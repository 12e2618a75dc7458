"""Reference partitions: rough partitions of a series' points, cut at its density valleys.

They depend on the points alone, so every grid is scored against the same ones.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sweepengine.arrays import Array, Bools, Floats, Int32s, Int64s
from sweepengine.kernels.geometry.nearest import MAX_POINTS
from sweepengine.kernels.selection.compare import UNSAMPLED
from sweepengine.kernels.selection.rounding import compute_dequantization_offsets
from sweepengine.kernels.selection.valleys_1d import DEEP, SHALLOW, cut_at_valleys
from sweepengine.methods.batch import Batch
from sweepengine.methods.prepare.dequantize import dequantize_transformed
from sweepengine.methods.scoring.autocorrelation import estimate_autocorrelation_times
from sweepengine.methods.scoring.valleys_nd import SCALES, partition_table

_CHANCE_DUPLICATE_FRACTION = 0.02
# Whether a point lies in a valley decorrelates faster than its value. Calibrated on random walks.
_OCCUPANCY_TIME_RATIO = 1 / 3


class NeighborGraph(NamedTuple):
    """The nearest-neighbor graph of a sample of one series' points."""

    points: Int64s  # each node's point index within the series
    neighbors: Int32s  # out-degree × nodes


class ReferencePartitions(NamedTuple):
    """One partition per series of one feature, and one per scale for several features."""

    group: Int32s  # partitions × the batch's points: an index from 0, NOISE or UNSAMPLED
    group_count: Int64s  # partitions × series; the remaining fields are per series
    depth: Int64s  # NO_VALLEY, SHALLOW or DEEP, if the points were independent
    structure: Int64s  # `depth`, but SHALLOW where autocorrelation explains the deep valleys
    far_count: Int64s  # the points that lie far outside the others
    min_cluster_size: Int64s  # smaller clusters count as fragments
    valley_width: Floats  # one feature: a fraction of the range that spans no valley
    is_high_dimensional: Bools  # whether density estimates are unreliable
    graphs: list[NeighborGraph]  # empty for one feature


_CACHE: WeakKeyDictionary[Batch, ReferencePartitions] = WeakKeyDictionary()


def get_reference_partitions(batch: Batch) -> ReferencePartitions:
    """Compute the partitions once per batch, since each method of a sweep needs them."""
    if batch not in _CACHE:
        partition = _partition_1d if batch.n_features == 1 else _partition_nd
        _CACHE[batch] = partition(dequantize_transformed(batch))
    return _CACHE[batch]


def _compute_min_cluster_size(point_count: Array, fraction: float) -> Int64s:
    floor = np.clip(point_count // 10, 3, 8)
    return np.asarray(np.maximum(floor, fraction * point_count), np.int64)


def _partition_1d(batch: Batch) -> ReferencePartitions:
    min_size, dequantized = _compute_min_cluster_size(np.diff(batch.bounds), 0.015), batch
    if batch.with_trend is not None:  # the kernel only detects rounding that is still in the points
        dequantized = Batch.of([_dequantize_points(batch, span).T for span in batch.spans()])
    order, values = dequantized.sort()
    valleys = cut_at_valleys(values, order, batch.bounds, min_size, 1)
    return ReferencePartitions(
        valleys.group[None],
        valleys.group_count[None],
        valleys.depth,
        _correct_depth(batch, valleys.group, valleys.depth, valleys.max_autocorrelation_time),
        valleys.far_count,
        min_size,
        valleys.valley_width,
        np.zeros(len(batch), np.bool_),
        [],
    )


def _partition_nd(batch: Batch) -> ReferencePartitions:
    min_size = _compute_min_cluster_size(np.diff(batch.bounds), 0.002)
    group = np.full((len(SCALES), len(batch.values)), UNSAMPLED, np.int32)
    group_count = np.ones((len(SCALES), len(batch)), np.int64)
    depth, far_count = np.zeros((2, len(batch)), np.int64)
    is_high_dimensional, max_times = np.zeros(len(batch), np.bool_), np.zeros(len(batch))
    graphs = []
    for series, span in enumerate(batch.spans()):
        point_count = span.stop - span.start
        sample = np.arange(point_count)
        if point_count > MAX_POINTS:
            sample = np.random.default_rng(0).choice(point_count, MAX_POINTS, replace=False)
        table = partition_table(
            _dequantize_points(batch, span.start + sample),
            max(3, int(min_size[series]) * len(sample) // point_count),
        )
        group[:, span.start + sample], group_count[:, series] = table.group, table.group_count
        depth[series], far_count[series] = table.depth, table.far_count * point_count // len(sample)
        is_high_dimensional[series] = table.is_high_dimensional
        max_times[series] = table.max_autocorrelation_time
        graphs.append(NeighborGraph(sample, table.neighbors))
    return ReferencePartitions(
        group,
        group_count,
        depth,
        _correct_depth(batch, group[1], depth, max_times),
        far_count,
        min_size,
        np.ones(len(batch)),
        is_high_dimensional,
        graphs,
    )


def _correct_depth(batch: Batch, group: Int32s, depth: Int64s, max_times: Floats) -> Int64s:
    """Lower DEEP to SHALLOW where the autocorrelation time exceeds the series' `max_times`."""
    is_tested, corrected = (depth == DEEP) & (max_times < np.inf), depth.copy()
    if is_tested.any():
        sizes = np.diff(batch.bounds)
        points, bounds = np.repeat(is_tested, sizes), np.append(0, np.cumsum(sizes[is_tested]))
        times = estimate_autocorrelation_times(batch.values[points], group[points], bounds)
        is_explained = _OCCUPANCY_TIME_RATIO * times > max_times[is_tested]
        corrected[is_tested] = np.where(is_explained, SHALLOW, DEEP)
    return corrected


def _dequantize_points(batch: Batch, rows: slice | Int64s) -> Floats:
    """Return features × these points, each moved at random within its quantization step.

    They are scaled to about 1, so that no square overflows.
    """
    columns = batch.values[rows].T.copy()
    columns -= columns[:, :1].copy()
    columns /= np.abs(columns).max() or 1
    raw = columns if batch.with_trend is None else batch.with_trend[rows].T.copy()
    offsets = compute_dequantization_offsets(np.sort(raw, axis=1))
    # A few values of any large sample nearly agree by chance.
    is_quantized = (offsets != 0).sum(axis=1) > _CHANCE_DUPLICATE_FRACTION * offsets.shape[1]
    for feature in is_quantized.nonzero()[0].tolist():
        shuffled = np.random.default_rng(feature).permutation(columns.shape[1])
        level = (raw[feature, shuffled] - raw[feature, 0]) / np.ptp(raw[feature])
        order = shuffled[level.round(9).argsort(kind="stable")]  # near duplicates stay shuffled
        if batch.with_trend is not None:  # whose offsets are in the input's units
            detrended = batch.values if batch.unscaled is None else batch.unscaled
            offsets[feature] *= np.ptp(columns[feature]) / (np.ptp(detrended[rows, feature]) or 1)
        deviation = columns[feature].std()
        columns[feature, order] += offsets[feature]
        columns[feature] *= deviation / (columns[feature].std() or 1)  # keep the feature's weight
    return columns
