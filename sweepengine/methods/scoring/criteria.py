"""The criteria that score a labeling. Each kernel is imported only when a run asks for it."""

from collections.abc import Sequence

import numpy as np

from sweepengine.arrays import Array, Bools, Floats, Int32s, Int64s
from sweepengine.methods.batch import Batch
from sweepengine.methods.grids.point_order import get_point_order
from sweepengine.methods.labelings import Labelings
from sweepengine.methods.scoring.names import (
    DAVIES_BOULDIN,
    DBCV,
    DISPERSIONS,
    INERTIA,
    SILHOUETTES,
)
from sweepengine.methods.scoring.selection import check_criterion
lazy from sweepengine.kernels.scoring.dispersion import compute_dispersion_scores
lazy from sweepengine.kernels.scoring.inertia import compute_inertias
lazy from sweepengine.kernels.silhouette import scores_1d
lazy from sweepengine.kernels.silhouette.scores_nd import SilhouettesND
lazy from sweepengine.methods.scoring.dbcv import compute_dbcv

SliceScores = dict[str, Array]  # by criterion, the scores of some labelings; and `_SUMS`

_SUMS = "silhouette sums"

MAX_EXACT_POINTS = 20_000
SAMPLE_SIZE = 4_096


def is_estimated(name: str, n_points: int, n_features: int, *, exact: bool) -> bool:
    """Whether `compute_criteria` estimates this criterion from a sample of a series' points."""
    is_costly = name in SILHOUETTES and n_features > 1 and n_points > MAX_EXACT_POINTS
    return is_costly and not exact


def compute_criteria(
    names: Sequence[str], batch: Batch, order: Int32s, labelings: Labelings, *, exact: bool
) -> dict[str, Floats]:
    """Score every labeling of a batch by each named criterion.

    Parameters
    ----------
    order
        The order of points that the labelings' runs follow.
    exact
        Never estimate, however large the series; see `is_estimated`.

    Returns
    -------
    dict
        For each name one value per labeling, NaN where the criterion is undefined. A value does
        not depend on which other series, labelings or criteria come with it.
    """
    names = [check_criterion(name) for name in names]
    if not len(labelings):
        return {name: np.empty(0) for name in names}
    scores: dict[str, Floats] = {}
    if any(name in names for name in SILHOUETTES):
        if batch.n_features == 1:
            scores |= _compute_silhouettes_1d(names, batch, labelings)
        else:
            silhouettes = _prepare_silhouettes_nd(names, batch, order, labelings, exact)
            silhouette_scores = silhouettes.scores(silhouettes.first_sums())
            scores |= dict(zip(SILHOUETTES, silhouette_scores, strict=True))
    if any(name in names for name in DISPERSIONS):
        scores |= _compute_dispersions(names, batch, order, labelings)
    if INERTIA in names:
        scores[INERTIA] = compute_inertias(batch.values, order, batch.bounds, *_get_runs(labelings))
    if DBCV in names:
        scores[DBCV] = compute_dbcv(batch, order, labelings)
    return {name: scores[name] for name in names}


def score_slice(
    names: Sequence[str],
    batch: Batch,
    order: Int32s,
    labelings: Labelings,
    slice_index: int,
    n_slices: int,
    *,
    exact: bool,
) -> SliceScores:
    """Compute one slice of the work of `compute_criteria` for one series.

    A slice is a range of labelings. However, all labelings share the distances between points of
    several features, so their silhouettes are divided by points.
    """
    scores: SliceScores = {}
    if batch.n_features > 1 and len(labelings) and set(names) & set(SILHOUETTES):
        silhouettes = _prepare_silhouettes_nd(names, batch, order, labelings, exact)
        scores[_SUMS] = silhouettes.first_sums(slice_index, n_slices)
        names = [name for name in names if name not in SILHOUETTES]
    slice_labelings = labelings.between(
        *(len(labelings) * end // n_slices for end in (slice_index, slice_index + 1))
    )
    return scores | compute_criteria(names, batch, order, slice_labelings, exact=exact)


def join_scores(
    names: Sequence[str],
    batch: Batch,
    order: Int32s,
    labelings: Labelings,
    slices: Sequence[SliceScores],
    *,
    exact: bool,
) -> dict[str, Floats]:
    """Merge the ordered results of `score_slice` into the result of `compute_criteria`."""
    columns = {name: [slice_scores[name] for slice_scores in slices] for name in slices[0]}
    scores = {}
    if _SUMS in columns:
        silhouettes = _prepare_silhouettes_nd(names, batch, order, labelings, exact)
        silhouette_scores = silhouettes.scores(np.sum(columns[_SUMS], axis=0))
        scores = dict(zip(SILHOUETTES, silhouette_scores, strict=True))
    return {
        name: np.concatenate(columns[name]) if name in columns else scores[name] for name in names
    }


def _compute_silhouettes_1d(
    names: Sequence[str], batch: Batch, labelings: Labelings
) -> dict[str, Floats]:
    kernels = (scores_1d.compute_silhouettes_1d, scores_1d.compute_silhouettes_without_noise_1d)
    return {
        name: score(batch.ascending_values, batch.bounds, *_get_runs(labelings))
        for name, score in zip(SILHOUETTES, kernels, strict=True)
        if name in names
    }


def _prepare_silhouettes_nd(
    names: Sequence[str], batch: Batch, order: Int32s, labelings: Labelings, exact: bool
) -> SilhouettesND:
    is_requested = (SILHOUETTES[0] in names, SILHOUETTES[1] in names)
    targets = _select_silhouette_points(batch, exact)
    return SilhouettesND(
        _normalize_magnitude(batch),
        batch.bounds,
        order,
        _get_runs(labelings),
        is_requested,
        targets,
    )


def _compute_dispersions(
    names: Sequence[str], batch: Batch, order: Int32s, labelings: Labelings
) -> dict[str, Floats]:
    ordered = _normalize_magnitude(batch)
    for span in batch.spans():
        # The median removes a large offset, and unlike the mean adds none for a far outlier.
        ordered[span] = ordered[span][order[span]] - np.median(ordered[span], axis=0)
    scores = compute_dispersion_scores(
        ordered, batch.bounds, *_get_runs(labelings), DAVIES_BOULDIN in names
    )
    return dict(zip(DISPERSIONS, scores, strict=True))


def _get_runs(labelings: Labelings) -> tuple[Int64s, Int64s, Int32s, Int32s]:
    return labelings.first, labelings.offset, labelings.length, labelings.label


def _normalize_magnitude(batch: Batch) -> Floats:
    """Scale each series by a power of two, which prevents overflow and changes no score."""
    largest = np.maximum.reduceat(
        np.abs(batch.values).ravel(), batch.bounds[:-1] * batch.n_features
    )
    exponent = np.repeat(np.frexp(largest)[1], np.diff(batch.bounds))
    scaled: Floats = np.ldexp(batch.values, -exponent[:, None])
    return scaled


def _select_silhouette_points(batch: Batch, exact: bool) -> Bools:
    """Return a mask of the points to average silhouettes over: all, or a stratified sample.

    The strata are equal ranges of the point order. Their points have similar location and
    density, so the error matches that of a simple random sample of twice the size.
    It is the same for every labeling, so that the errors of similar cells largely cancel.
    """
    is_target = np.ones(len(batch.values), np.bool_)
    for span in batch.spans():
        point_count = span.stop - span.start
        if is_estimated("silhouette", point_count, batch.n_features, exact=exact):
            ends = np.arange(SAMPLE_SIZE + 1) * point_count // SAMPLE_SIZE
            sample_indices = np.random.default_rng(point_count).integers(ends[:-1], ends[1:])
            is_target[span] = False
            is_target[span][get_point_order(batch)[span][sample_indices]] = True
    return is_target
