"""The outlier score of whole series, each against its own group of peers.

Every series is fitted with its group's typical curve, at a level and gain of its own. A few traits
of that fit are then compared within the group, and fenced like the columns of a table.
"""

from statistics import NormalDist

import numpy as np

from sweepengine.arrays import Floats
from sweepengine.kernels.outliers.column_fences import find_fences
from sweepengine.methods.outliers.table_score import GREATEST_SCORE, table_scores
from sweepengine.methods.prepare.peer_groups import assign_peer_groups, compute_median_shape

_FEWEST_STEPS = 12  # shorter series have no shape to speak of, and are scored as a table
_FALSE_ALARMS = 0.02  # share of healthy fleets with a flag, if the traits were Gaussian
_STRETCHES = (8, 64)  # into which a series is cut, to see faults that last a while
_LEAST_SCALE = 0.06  # of a trait: peers that agree closely do not make a small difference a fault
_NEAREST_FENCE, _FARTHEST_FENCE = 5.0, 25.0  # in scales
_NOISE_FLOOR = 0.01  # of the group's usual noise


def peer_scores(values: Floats) -> Floats:
    """One score per row of series × steps; above 1 is unlike its peers. A row of NaN gets NaN."""
    if values.shape[1] < _FEWEST_STEPS:
        return table_scores(values)
    groups = assign_peer_groups(values)
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    scores = np.full(len(values), np.nan)
    if members:
        ratios = _fence_ratios([_traits(values[rows]) for rows in members])
        scores[np.concatenate(members)] = np.minimum(ratios, GREATEST_SCORE)
    return scores


def _traits(values: Floats) -> Floats:
    """Series × traits, as logarithms or in units of the group, about the group's median."""
    n_steps, shape = values.shape[1], compute_median_shape(values)
    level = values.mean(axis=1)
    residual = values - level[:, None]
    unit = np.median(np.ptp(values, axis=1)) or np.ptp(values) or 1.0
    residual /= unit
    level /= unit
    gain = np.maximum(residual @ shape / n_steps, 0)
    size = np.median(residual.std(axis=1)) or 1.0
    steps = np.abs(np.diff(residual))
    residual -= gain[:, None] * shape
    noise = np.abs(np.diff(residual)).mean(axis=1)
    floor = _NOISE_FLOOR * max(np.median(noise), _NOISE_FLOOR * size)
    noise += floor
    errors = np.sort(np.abs(residual)) + floor
    misfit = errors.mean(axis=1)
    traits = [
        level / size,
        gain / size,
        _relative_noise(np.log(noise), np.abs(level), gain),
        np.log(misfit / noise),
        np.log(errors[:, -1] / misfit),  # one spike
        np.log(errors[:, -3 - n_steps // 400] / misfit),  # several
        residual @ np.linspace(-1, 1, n_steps) / n_steps / size * 3,  # drift
    ]
    for count in _STRETCHES:
        starts = np.linspace(0, n_steps - 1, min(count, n_steps // 6) + 1).astype(np.int64)
        offsets, activity = (
            np.add.reduceat(one, starts[:-1], axis=1) / np.diff(starts) for one in (residual, steps)
        )
        activity += 10 * floor
        activity /= np.median(activity, axis=0)
        usual = np.median(activity, axis=1)
        traits += [np.log((np.abs(offsets).max(axis=1) + floor) / noise)]
        traits += [np.log(activity.min(axis=1) / usual), np.log(activity.max(axis=1) / usual)]
    table = np.column_stack(traits)
    return np.asarray(table - np.median(table, axis=0))


def _relative_noise(log_noise: Floats, *sizes: Floats) -> Floats:
    """The noise as it is or relative to one of the sizes, whichever the group agrees on best."""
    logs = [np.log(size + np.median(size) / 10) for size in sizes if np.median(size) > 0]
    choices = [log_noise, *(log_noise - power * one for one in logs for power in (0.5, 1))]
    return min(choices, key=lambda one: float(np.median(np.abs(one - np.median(one)))))


def _fence_ratios(groups: list[Floats]) -> Floats:
    """For the groups' series in turn, how far the oddest trait lies towards its fence."""
    deviations = [1.48 * np.median(np.abs(traits), axis=0) for traits in groups]
    # A small group's own scale is unsure, and the fleet's keeps it from being too small.
    least = np.maximum(1.48 * np.median(np.abs(np.concatenate(groups)), axis=0), _LEAST_SCALE)
    scaled = np.concatenate(
        [traits / np.maximum(own, least) for traits, own in zip(groups, deviations, strict=True)]
    )
    reach = -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / scaled.size)
    fences = find_fences(np.sort(np.ascontiguousarray(scaled.T)), reach, 0.0)[0]
    low, high = np.clip(np.abs(fences), _NEAREST_FENCE, _FARTHEST_FENCE)
    return np.asarray(np.maximum(scaled / high, -scaled / low).max(axis=1))
