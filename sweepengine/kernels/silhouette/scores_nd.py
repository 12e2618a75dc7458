"""Euclidean silhouettes of many labelings of series with several features.

Distances are rounded so that their sums are exact, and each score comes with a bound on what the
rounding cost it. A score is taken from the fewest digits that keep this bound within tolerance, so
it depends on the points and the labeling's groups alone: not on other labelings, label numbers or
the order of points.
"""

import numpy as np

from sweepengine.arrays import Bools, Floats, Int32s, Int64s
from sweepengine.kernels.silhouette.moves import plan_moves
from sweepengine.kernels.silhouette.replay import DEFINED, ERROR, SCORE_UNIT, TOTAL, replay_plan
from sweepengine.kernels.simd import WIDTH

_EXACT_TOLERANCE = 5e-10
_SAMPLED_TOLERANCE = 1e-5
_RUNS_PER_PLAN = 2**22  # a plan takes about 50 bytes a run


class SilhouettesND:
    """The scores of a batch's labelings, which are given as runs over `order`.

    Parameters
    ----------
    runs
        The labelings' `first`, `offset`, `length` and `label`.
    requested
        Whether to compute silhouettes with noise as one group, and those of the clustered points
        alone times their share.
    is_target
        Which points to average over. Each is measured against all points of its series.
    """

    def __init__(
        self,
        points: Floats,
        bounds: Int64s,
        order: Int32s,
        runs: tuple[Int64s, Int64s, Int32s, Int32s],
        requested: tuple[bool, bool],
        is_target: Bools,
    ) -> None:
        rows = order + np.repeat(bounds[:-1], np.diff(bounds))
        self._ordered, self._is_target = points.take(rows, axis=0), is_target[rows]
        self._scales = _compute_distance_scales(points, bounds)[rows]
        self._bounds, self._first, self._runs, self._requested = (
            bounds,
            runs[0],
            runs[1:],
            requested,
        )

    def first_sums(self, slice_index: int = 0, n_slices: int = 1) -> Int64s:
        """One slice of the targets' sums at the coarsest precision, which mostly suffices."""
        labeling_ranges = (np.arange(*self._first[s : s + 2]) for s in range(len(self._first) - 1))
        series_sums = [
            self._compute_sums(s, labelings, 1, slice_index, n_slices)
            for s, labelings in enumerate(labeling_ranges)
            if len(labelings)
        ]
        return np.concatenate(series_sums, axis=2)

    def scores(self, first_sums: Int64s) -> Floats:
        """Return 2 × labelings scores, as in `requested`; NaN if undefined or not requested."""
        series_indices = np.repeat(np.arange(len(self._first) - 1), np.diff(self._first))
        n_targets = np.add.reduceat(self._is_target, self._bounds[:-1], dtype=np.int64)
        is_exact = n_targets == np.diff(self._bounds)
        tolerance = np.where(is_exact, _EXACT_TOLERANCE, _SAMPLED_TOLERANCE)[series_indices]
        per_target, sums, n_digits = (SCORE_UNIT / n_targets)[series_indices], first_sums.copy(), 1
        is_required = (sums[DEFINED] > 0) & np.array(self._requested)[:, None]
        while (is_imprecise := is_required & (sums[ERROR] * per_target > tolerance)).any():
            imprecise_labelings, n_digits = np.flatnonzero(is_imprecise.any(axis=0)), 2 * n_digits
            for labelings in _split_by_key(
                imprecise_labelings, series_indices[imprecise_labelings]
            ):
                finer = self._compute_sums(series_indices[labelings[0]], labelings, n_digits)
                sums[:, :, labelings] = np.where(
                    is_imprecise[:, labelings], finer, sums[:, :, labelings]
                )
        return np.where(is_required, sums[TOTAL] * per_target, np.nan)

    def _compute_sums(
        self, series: int, labelings: Int64s, n_digits: int, slice_index: int = 0, n_slices: int = 1
    ) -> Int64s:
        """Run `replay_plan` on `labelings` of one series, for one slice of its targets."""
        span, offset = slice(*self._bounds[series : series + 2]), self._runs[0]
        points, (targets,) = self._ordered[span], self._is_target[span].nonzero()
        n_tiles = -(-len(targets) // WIDTH)
        start, stop = (
            WIDTH * (n_tiles * end // n_slices) for end in (slice_index, slice_index + 1)
        )
        groups = [labelings]
        if offset[labelings[-1] + 1] - offset[labelings[0]] > _RUNS_PER_PLAN:
            groups = _split_by_key(
                labelings, np.cumsum(np.diff(offset)[labelings]) // _RUNS_PER_PLAN
            )
        plans = (plan_moves(plan_labelings, *self._runs, len(points)) for plan_labelings in groups)
        replay_arguments = points, targets[start:stop], self._scales[span]
        plan_sums = [
            replay_plan(*replay_arguments, plan, n_digits, self._requested[1]) for plan in plans
        ]
        return np.concatenate(plan_sums, axis=2)


def _split_by_key(values: Int64s, keys: Int64s) -> list[Int64s]:
    return np.split(values, np.flatnonzero(np.diff(keys)) + 1)


def _compute_distance_scales(points: Floats, bounds: Int64s) -> Floats:
    """Return each point's largest fixed-point scale at which its distance sum stays exact."""
    starts, sizes = bounds[:-1], np.diff(bounds)
    centred = points - np.repeat(np.add.reduceat(points, starts) / sizes[:, None], sizes, axis=0)
    radius = np.sqrt(np.einsum("ij,ij->i", centred, centred))
    # By the triangle inequality, no point's distances add up to more than this.
    total = np.repeat(sizes, sizes) * radius + np.repeat(np.add.reduceat(radius, starts), sizes)
    return 2.0**52 / np.where(total > 0, total, 1.0)
