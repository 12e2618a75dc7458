"""A least-squares polynomial through one piece of a curve, with its degree chosen from the data.

The basis is orthogonal on the piece's own weighted points (a three-term recurrence), so any
spacing is stable, each degree costs one pass, and every point's leverage comes with it.
"""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats
from sweepengine.kernels.jit import jit_helper, jit_vectorized

MAX_DEGREE = 12
_TERM_PENALTY = 4.0  # in noise variances: what a term must explain to be kept
_SPIKE_THRESHOLD = 4.5  # in standard deviations of a point's distance from the fit of the others
_NORM_TOLERANCE = 1e-9


class Piece(NamedTuple):
    """One polynomial piece of a curve: the same slice of each array over the points."""

    x: Floats  # ascending
    y: Floats
    weight: Floats
    robust_weight: Floats  # the weight, or 0 for a spike
    fit: Floats
    variance: Floats  # of the fit, in noise variances
    basis: Floats
    previous: Floats
    gains: Floats  # one per term, not per point: the sum of squares that it explains


@jit_helper
def slice_piece(curve: Piece, start: int, stop: int) -> Piece:
    return Piece(
        curve.x[start:stop],
        curve.y[start:stop],
        curve.weight[start:stop],
        curve.robust_weight[start:stop],
        curve.fit[start:stop],
        curve.variance[start:stop],
        curve.basis[start:stop],
        curve.previous[start:stop],
        curve.gains,
    )


@jit_helper
def fit_polynomial(piece: Piece, max_degree: int, min_variance: float) -> tuple[int, float]:
    """Fit the trusted points; return the number of terms and the noise variance."""
    n_terms = _project_on_basis(piece, max_degree + 1)
    squares, count = _sum_squared_residuals(piece)
    noise = max(squares / max(count - n_terms, 1.0), min_variance)
    best_term_count, best_gain, penalized_gain = 1, 0.0, 0.0
    for term in range(1, n_terms):
        penalized_gain += piece.gains[term] - _TERM_PENALTY * noise
        if penalized_gain > best_gain:
            best_term_count, best_gain = term + 1, penalized_gain
    if best_term_count < n_terms:
        _project_on_basis(piece, best_term_count)
        squares, count = _sum_squared_residuals(piece)
    return best_term_count, max(squares / max(count - best_term_count, 1.0), min_variance)


@jit_helper
def update_spike_mask(piece: Piece, noise: float, max_run_length: int) -> int:
    """Mark as spikes the points that the others do not predict; count the marks that changed.

    A run of at least `max_run_length` such points, or one without a discontinuity at either end,
    is an underfitted part of the curve and stays unmarked.
    """
    _, y, weight, robust_weight, fit, variance, updated_weight, _, _ = piece
    n, first = len(y), 0
    for i in range(n + 1):
        if i < n:
            updated_weight[i], leverage = weight[i], weight[i] * variance[i]
            inflation = max(1 - leverage, 0.02) if robust_weight[i] > 0 else 1 + leverage
            if weight[i] * (y[i] - fit[i]) ** 2 > _SPIKE_THRESHOLD**2 * noise * inflation:
                continue
        if 0 < i - first < max_run_length and (
            _is_discontinuous(y, fit, first, first - 1) or _is_discontinuous(y, fit, i - 1, i)
        ):
            for j in range(first, i):
                updated_weight[j] = 0.0
        first = i + 1
    changed_count = 0
    for i in range(len(y)):
        changed_count += updated_weight[i] != robust_weight[i]
        robust_weight[i] = updated_weight[i]
    return changed_count


@jit_helper
def _is_discontinuous(y: Floats, fit: Floats, index: int, neighbor_index: int) -> bool:
    if neighbor_index < 0 or neighbor_index == len(y):
        return False
    error = y[index] - fit[index]
    return bool(abs(error - y[neighbor_index] + fit[neighbor_index]) > 0.6 * abs(error))


@jit_helper
def clamp_at_spikes(piece: Piece) -> None:
    """Keep the fit near its range elsewhere at the spikes, where no point constrains it."""
    fit, robust_weight = piece.fit, piece.robust_weight
    low, high = np.inf, -np.inf
    for i in range(len(fit)):
        if robust_weight[i] > 0:
            low, high = min(low, fit[i]), max(high, fit[i])
    margin = (high - low) / 4
    for i in range(len(fit)):
        if robust_weight[i] == 0 and low <= high:
            fit[i] = min(max(fit[i], low - margin), high + margin)


@jit_vectorized
def _project_on_basis(piece: Piece, n_terms: int) -> int:
    """Project on up to `n_terms` basis polynomials, noting the squares that each explains."""
    x, y, _, robust_weight, fit, variance, basis, previous, gains = piece
    n = len(x)
    middle, span = (x[0] + x[n - 1]) / 2, x[n - 1] - x[0]
    scale = 4 / span if span > 0 else 0.0  # on [-2, 2] the monic basis keeps its size
    for i in range(n):
        basis[i], previous[i], fit[i], variance[i] = 1.0, 0.0, 0.0, 0.0
    norm = moment = product = last_norm = 0.0
    for i in range(n):
        norm += robust_weight[i]
        moment += robust_weight[i] * (x[i] - middle)
        product += robust_weight[i] * y[i]
    for term in range(n_terms):
        if norm <= _NORM_TOLERANCE * last_norm:
            return term
        coefficient, inverse = product / norm, 1 / norm
        centre, previous_factor = middle + moment / norm, norm / last_norm if term else 0.0
        gains[term], last_norm = product * coefficient, norm
        # One pass adds this term to the fit, and makes and measures the next.
        norm = moment = product = 0.0
        for i in range(n):
            current, fitted = basis[i], fit[i] + coefficient * basis[i]
            next_basis = (x[i] - centre) * scale * current - previous_factor * previous[i]
            weighted = robust_weight[i] * next_basis
            norm += weighted * next_basis
            moment += weighted * next_basis * (x[i] - middle)
            product += weighted * (y[i] - fitted)
            fit[i], previous[i] = fitted, next_basis
            variance[i] += current * current * inverse
        basis, previous = previous, basis
    return n_terms


@jit_vectorized
def _sum_squared_residuals(piece: Piece) -> tuple[float, float]:
    y, fit, robust_weight = piece.y, piece.fit, piece.robust_weight
    squares = count = 0.0
    for i in range(len(y)):
        squares += robust_weight[i] * (y[i] - fit[i]) ** 2
        count += 1.0 if robust_weight[i] > 0 else 0.0
    return squares, count
