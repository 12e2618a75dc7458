"""Monotonic transforms of each feature, applied after detrending and before standardization."""

import numpy as np

from sweepengine.arrays import Floats
from sweepengine.errors import InputError
from sweepengine.methods.batch import Batch

LOG, RANK, MINMAX = TRANSFORMS = ("log", "rank", "minmax")


def check_transform(kind: str) -> str:
    """Return the canonical name of a transform, or raise `InputError`."""
    name = str(kind).strip().lower().replace("-", "").replace("_", "")
    if name not in TRANSFORMS:
        raise InputError(f"Unknown transform {kind!r}. Choose one of: {', '.join(TRANSFORMS)}.")
    return name


def transform_batch(batch: Batch, kind: str) -> Floats:
    """Transform each feature of each series. `LOG` requires positive values."""
    if kind == LOG:
        return np.log(batch.values)
    if kind == RANK:
        return np.column_stack([_rank_feature(batch, column) for column in batch.values.T])
    starts = batch.bounds[:-1]
    low, high = np.minimum.reduceat(batch.values, starts), np.maximum.reduceat(batch.values, starts)
    return (batch.values - batch.per_point(low)) / batch.per_point(_compute_span(low, high))


def transform_new_values(values: Floats, fitted_values: Floats, kind: str) -> Floats:
    """Apply the transform of one series' `fitted_values` to other `values` of its features.

    The log of a value <= 0 is NaN. Ranks are interpolated, and extrapolated at their mean slope.
    """
    if kind == LOG:
        return np.log(np.where(values > 0, values, np.nan))
    low, high = fitted_values.min(axis=0), fitted_values.max(axis=0)
    span = _compute_span(low, high)
    if kind == MINMAX:
        return np.asarray((values - low) / span)
    ranks = np.sort(transform_batch(Batch.of([fitted_values]), RANK), axis=0)
    interpolated = map(np.interp, values.T, np.sort(fitted_values, axis=0).T, ranks.T, strict=True)
    return np.asarray(
        np.column_stack(list(interpolated)) + (values - values.clip(low, high)) / span
    )


def _compute_span(low: Floats, high: Floats) -> Floats:
    """Return `high - low`, or infinity for a constant feature, which then adds no distance."""
    return np.where(high > low, high - low, np.inf)


def _rank_feature(batch: Batch, column: Floats) -> Floats:
    """Rank each series' values from 0 to 1. Tied values share their average rank."""
    order, ascending = Batch(np.ascontiguousarray(column[:, None]), batch.bounds).sort()
    starts_tie = np.append(True, ascending[1:] != ascending[:-1])
    starts_tie[batch.bounds[:-1]] = True
    tie_starts = np.flatnonzero(starts_tie)
    tie_sizes = np.diff(tie_starts, append=len(column))
    offsets = batch.per_point(batch.bounds[:-1])
    ranks = np.empty(len(column))
    ranks[order + offsets] = np.repeat(tie_starts + (tie_sizes - 1) / 2, tie_sizes) - offsets
    return np.asarray(ranks / batch.per_point(np.diff(batch.bounds) - 1))
