"""Where a piece of a curve must be split, read from the residual of its polynomial.

A jump is cut exactly. Any other misfit is cut where the mean residuals to the left and right differ
most, at any width. Points at the same position stay together.
"""

from sweepengine.arrays import Floats
from sweepengine.kernels.jit import jit_helper, jit_inlined, jit_vectorized
from sweepengine.kernels.trend.polynomial import Piece

_JUMP_THRESHOLD = 6.0  # in noise standard deviations
_TRIMMING_THRESHOLD = 10.0  # in noise variances: larger squared differences are not noise


@jit_vectorized
def estimate_noise_variance(piece: Piece) -> float:
    """The noise variance, from differences of neighbours, which a poor fit hardly changes."""
    y, fit, robust_weight, squares = piece.y, piece.fit, piece.robust_weight, piece.basis
    n = len(y) - 1
    for i in range(n):
        difference = y[i + 1] - fit[i + 1] - y[i] + fit[i]
        pair = robust_weight[i] * robust_weight[i + 1]
        squares[i] = (
            difference**2 * pair / (robust_weight[i] + robust_weight[i + 1]) if pair > 0 else -1.0
        )
    noise = 1e300
    for _ in range(3):
        total = count = 0.0
        for i in range(n):
            is_inlier = (squares[i] >= 0) & (squares[i] <= _TRIMMING_THRESHOLD * noise)
            total += squares[i] if is_inlier else 0.0
            count += 1.0 if is_inlier else 0.0
        noise = total / max(count, 1.0)
    return noise


@jit_helper
def find_jump(piece: Piece, margin: int, noise: float) -> int:
    """The first point after the largest jump, or 0. Unlike a spike, a jump moves three points."""
    x, y, weight, fit = piece.x, piece.y, piece.weight, piece.fit
    best_index, best_size = 0, _JUMP_THRESHOLD**2 * noise
    for index in range(margin, len(x) - margin + 1):
        min_weight = min(weight[index], weight[index - 1])
        change = y[index] - fit[index] - y[index - 1] + fit[index - 1]
        if change**2 * min_weight > best_size and x[index] > x[index - 1]:
            median_step = _compute_median_step(y, fit, index)
            size = min(change * median_step, change**2, 4 * median_step**2) * min_weight
            if size > best_size and not _is_jump_reverted(y, fit, index, margin, median_step):
                best_index, best_size = index, size
    return best_index


@jit_helper
def find_misfit(piece: Piece, margin: int) -> tuple[int, float]:
    """The place of the greatest contrast in the residual, and the squares it explains."""
    x, y, robust_weight, fit, n = piece.x, piece.y, piece.robust_weight, piece.fit, len(piece.x)
    cumulative_residuals, cumulative_weights = piece.basis, piece.previous
    total = total_weight = 0.0
    for i in range(n):
        total, total_weight = (
            total + robust_weight[i] * (y[i] - fit[i]),
            total_weight + robust_weight[i],
        )
        cumulative_residuals[i], cumulative_weights[i] = total, total_weight
    best_index, best_width, best_contrast = 0, 0, 0.0
    width = max(margin // 2, min(margin, 4))
    while width <= n // 2:
        index = margin
        while index <= n - margin:
            if x[index] == x[index - 1]:
                index += 1
                continue
            contrast = _compute_contrast(cumulative_residuals, cumulative_weights, index, width)
            if contrast > best_contrast:
                best_index, best_width, best_contrast = index, width, contrast
            index += width // 2
        width *= 2
    search_radius = best_width // 2
    for index in range(
        max(best_index - search_radius, margin), min(best_index + search_radius, n - margin) + 1
    ):
        contrast = _compute_contrast(cumulative_residuals, cumulative_weights, index, best_width)
        if contrast > best_contrast and x[index] > x[index - 1]:
            best_index, best_contrast = index, contrast
    return best_index, best_contrast


@jit_helper
def _is_jump_reverted(y: Floats, fit: Floats, index: int, margin: int, jump: float) -> bool:
    """Whether an opposite jump nearby makes this one the edge of a short run."""
    for nearby_index in range(max(index - margin + 1, 3), min(index + margin, len(y) - 2)):
        if _compute_median_step(y, fit, nearby_index) / jump < -0.6:
            return True
    return False


@jit_inlined
def _compute_median_step(y: Floats, fit: Floats, index: int) -> float:
    return _compute_median_residual(y, fit, index) - _compute_median_residual(y, fit, index - 3)


@jit_inlined
def _compute_median_residual(y: Floats, fit: Floats, start: int) -> float:
    a, b, c = y[start] - fit[start], y[start + 1] - fit[start + 1], y[start + 2] - fit[start + 2]
    return float(max(min(a, b), min(max(a, b), c)))


@jit_inlined
def _compute_contrast(
    cumulative_residuals: Floats, cumulative_weights: Floats, index: int, width: int
) -> float:
    """The squares that a step at `index` explains among the `width` points on either side."""
    before, last = index - width - 1, min(index + width, len(cumulative_residuals)) - 1
    left = cumulative_residuals[index - 1] - (cumulative_residuals[before] if before >= 0 else 0.0)
    left_weight = cumulative_weights[index - 1] - (
        cumulative_weights[before] if before >= 0 else 0.0
    )
    right, right_weight = (
        cumulative_residuals[last] - cumulative_residuals[index - 1],
        cumulative_weights[last] - cumulative_weights[index - 1],
    )
    size = left_weight * right_weight * (left_weight + right_weight)
    return float((left * right_weight - right * left_weight) ** 2 / size) if size > 0 else 0.0
