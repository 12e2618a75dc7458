"""Dequantization before a transform, after which a feature's rounding steps look like clusters."""

from functools import lru_cache

import numpy as np

from sweepengine.arrays import Floats, Int64s
from sweepengine.kernels.selection.rounding import compute_dequantization_offsets
from sweepengine.methods.batch import Batch
from sweepengine.methods.prepare.transform import LOG, transform_batch

_MIN_LOG_RATIO = 1e-3  # of a dequantized value to its original


def dequantize_transformed(batch: Batch) -> Batch:
    """Return the points that a transformed `batch` would have if its input were not rounded.

    Each input value moves at random within its rounding step. A batch without a transform is
    returned as it is.
    """
    if batch.untransformed is None:
        return batch
    kind, detrended, inputs = batch.untransformed
    moved = detrended.copy()
    for span in batch.spans():
        columns = inputs[span].T
        offsets = compute_dequantization_offsets(np.ascontiguousarray(np.sort(columns, axis=1)))
        for feature in np.flatnonzero(offsets.any(axis=1)).tolist():
            shuffled = _get_permutation(columns.shape[1], feature)
            order = shuffled[columns[feature, shuffled].argsort(kind="stable")]
            moved[span][order, feature] += offsets[feature]
    if kind == LOG:  # a step may be wider than twice its value
        moved = np.maximum(np.abs(moved), _MIN_LOG_RATIO * detrended)
    points = transform_batch(Batch(moved, batch.bounds), kind)
    # Each feature keeps its weight.
    deviations = [_compute_deviations(batch, values) for values in (batch.values, points)]
    factors = deviations[0] / np.where(deviations[1] > 0, deviations[1], np.inf)
    return Batch(points * batch.per_point(factors), batch.bounds)


@lru_cache(maxsize=16)
def _get_permutation(size: int, seed: int) -> Int64s:
    return np.random.default_rng(seed).permutation(size)


def _compute_deviations(batch: Batch, values: Floats) -> Floats:
    """Return series × features: the standard deviations of `values`, laid out as `batch`."""
    starts, sizes = batch.bounds[:-1], np.diff(batch.bounds)[:, None]
    centered = values - batch.per_point(np.add.reduceat(values, starts) / sizes)
    return np.asarray(np.sqrt(np.add.reduceat(centered * centered, starts) / sizes))
