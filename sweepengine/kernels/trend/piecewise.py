"""A robust curve of polynomial pieces, which follows smooth bends, kinks and jumps alike.

Pieces are split until the residual of each has no jump, and no contrast between neighbouring
stretches beyond what noise gives. Spikes take no part in the fit.
"""

import numpy as np

from sweepengine.arrays import Floats
from sweepengine.kernels.jit import jit_helper, jit_inlined, kernel
from sweepengine.kernels.trend.polynomial import (
    MAX_DEGREE,
    Piece,
    clamp_at_spikes,
    fit_polynomial,
    slice_piece,
    update_spike_mask,
)
from sweepengine.kernels.trend.split import estimate_noise_variance, find_jump, find_misfit

_TERMS_PER_MIN_LENGTH = 2.5
_MAX_REFITS = 4
_POINTS_PER_IGNORED_SPIKE = (
    100  # once the worst spikes are out, one more in this many points needs no new fit
)
_LONG_PIECE_FACTOR, _EARLY_SPLIT_FACTOR = 4, 1.5  # in shortest pieces, and in thresholds
_SHORT_PIECE_LENGTH = 128
_CONTRAST_MARGIN = 9.0  # added to 2 log n, the squared contrast that noise reaches
_MAX_UNBALANCED_DEPTH = 24  # deeper pieces are split near their middle, which bounds the time
_MAX_DEPTH = 128
_FINE_MARGIN = 12
_GROSS_SPIKE_THRESHOLD = 6.0  # in mean distances from the median of the neighbours


@kernel
def fit_pieces(
    x: Floats, y: Floats, weight: Floats, min_length: int, degree: int, min_variance: float
) -> tuple[Floats, Floats, int]:
    """Fit y over ascending x. Return the fit, the weights (0 for spikes) and the term count.

    Pieces hold at least `min_length` points, and the noise variance is at least `min_variance`.
    """
    robust_weight, fit, scratch = np.empty(len(x)), np.empty(len(x)), np.empty((3, len(x)))
    gains = np.empty(MAX_DEGREE + 1)
    curve = Piece(x, y, weight, robust_weight, fit, scratch[0], scratch[1], scratch[2], gains)
    stops, depths = np.empty(_MAX_DEPTH, np.int64), np.empty(_MAX_DEPTH, np.int64)
    _mark_gross_spikes(curve, min_variance)
    threshold = 2 * np.log(len(x)) + _CONTRAST_MARGIN
    stops[0], depths[0] = len(x), 0
    start = top = total_term_count = 0
    while top >= 0:
        piece = slice_piece(curve, start, stops[top])
        margin = (
            min_length
            if depths[top] < _MAX_UNBALANCED_DEPTH
            else max(min_length, len(piece.x) // 4)
        )
        supported_degree = int(len(piece.x) * _TERMS_PER_MIN_LENGTH / max(min_length, 8))
        max_degree = min(degree, max(supported_degree, min(len(piece.x) - 2, 1)))
        split, n_terms = _fit_or_split(piece, max_degree, margin, threshold, min_variance)
        if split:
            depths[top] += 1
            stops[top + 1], depths[top + 1] = start + split, depths[top]
            top += 1
        else:
            clamp_at_spikes(piece)
            start, total_term_count = stops[top], total_term_count + n_terms + 1
            top -= 1
    return fit, robust_weight, total_term_count


@jit_helper
def _fit_or_split(
    piece: Piece, max_degree: int, margin: int, threshold: float, min_variance: float
) -> tuple[int, int]:
    """Fit the piece; return where to split it (0 if the fit will do) and the terms spent."""
    n = len(piece.x)
    n_terms, residual_variance = fit_polynomial(piece, max_degree, min_variance)
    # Misfit inflates the scatter, so that in a short piece no contrast could pass it. Long pieces
    # go by the scatter all the same: it keeps them from chasing a season or red noise.
    is_short = margin < _FINE_MARGIN or (
        n < _SHORT_PIECE_LENGTH and margin <= _SHORT_PIECE_LENGTH // 8
    )
    jump = find_jump(piece, margin, residual_variance)
    if jump > 0:
        return jump, n_terms
    split, contrast = 0, 0.0
    for refit in range(_MAX_REFITS):
        if update_spike_mask(piece, residual_variance, margin) <= (
            n // _POINTS_PER_IGNORED_SPIKE if refit else 0
        ):
            break
        if not refit and n >= _LONG_PIECE_FACTOR * margin:
            split, contrast = find_misfit(piece, margin)
            if contrast > _EARLY_SPLIT_FACTOR * threshold * residual_variance:
                break  # the piece will be split, so a better fit would be wasted
        n_terms, residual_variance = fit_polynomial(piece, max_degree, min_variance)
        split = 0
    if n < 2 * margin:
        return 0, n_terms
    if not split:
        split, contrast = find_misfit(piece, margin)
    difference_variance = max(estimate_noise_variance(piece), min_variance)
    noise = difference_variance if is_short else residual_variance
    has_misfit = contrast > threshold * noise
    jump = find_jump(piece, margin, difference_variance if has_misfit else noise)
    return (jump if jump > 0 or not has_misfit else split), n_terms


@jit_inlined
def _compute_median_of_five(a: float, b: float, c: float, d: float, e: float) -> float:
    low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    return max(min(low, high), min(max(low, high), e))


@jit_helper
def _mark_gross_spikes(curve: Piece, min_variance: float) -> None:
    """Set aside gross spikes before the first fit, which they would otherwise bend."""
    y, distance, n = curve.y, curve.basis, len(curve.y)
    for i in range(n):
        curve.robust_weight[i] = curve.weight[i]
    if n < 5:
        return
    for i in range(n):
        j = min(max(i, 2), n - 3)
        level = _compute_median_of_five(y[j - 2], y[j - 1], y[j], y[j + 1], y[j + 2])
        distance[i] = abs(y[i] - level) * np.sqrt(curve.weight[i])
    limit = np.inf
    for _ in range(3):
        total = count = 0.0
        for i in range(n):
            if distance[i] <= limit:
                total, count = total + distance[i], count + 1
        limit = _GROSS_SPIKE_THRESHOLD * max(total / count, np.sqrt(min_variance))
    for i in range(n):
        if distance[i] > limit:
            curve.robust_weight[i] = 0.0
