"""A robust piecewise polynomial fit, used for trends, seasonal shapes and their strengths."""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats
from sweepengine.kernels.trend.piecewise import fit_pieces
from sweepengine.kernels.trend.polynomial import MAX_DEGREE
from sweepengine.methods.prepare.jumps import count_trailing_anomalies, extrapolate_line

MIN_PIECE_LENGTH = 12


class Curve(NamedTuple):
    fit: Floats
    trust: Floats  # each point's weight, or 0 for a spike
    n_terms: int
    noise: float  # the variance of the trusted points about the fit, at a weight of 1


def fit_curve(
    x: Floats,
    y: Floats,
    min_length: int,
    floor: float,
    degree: int = MAX_DEGREE,
    weight: Floats | None = None,
) -> Curve:
    """Fit pieces of >= `min_length` points over ascending `x`, to noise variance `floor`."""
    weight = np.ones(len(x)) if weight is None else weight
    fit, trust, n_terms = fit_pieces(x, y, weight, max(min_length, 3), degree, floor)
    noise = float(trust @ (y - fit) ** 2) / max(int(np.count_nonzero(trust)), 1)
    return Curve(fit, trust, n_terms, max(noise, floor))


def fit_curve_in_time(
    time: Floats, y: Floats, min_length: int, floor: float, degree: int = MAX_DEGREE
) -> Curve:
    """Like `fit_curve`, but exclude an anomalous run at either end that is shorter than a piece."""
    max_run_length = min(min_length, compute_min_piece_length(time)) - 1
    n_first, n_last = (
        count_trailing_anomalies(-time[::-1], y[::-1], max_run_length, floor),
        count_trailing_anomalies(time, y, max_run_length, floor),
    )
    if not n_first and not n_last:
        return fit_curve(time, y, min_length, floor, degree)
    interior = slice(n_first, len(y) - n_last)
    curve = fit_curve(time[interior], y[interior], min_length, floor, degree)
    before = extrapolate_line(-time[interior][::-1], curve.fit[::-1], -time[:n_first])
    after = extrapolate_line(time[interior], curve.fit, time[interior.stop :])
    return curve._replace(
        fit=np.r_[before, curve.fit, after], trust=np.pad(curve.trust, (n_first, n_last))
    )


def compute_min_piece_length(time: Floats) -> int:
    """Return the minimum trend piece length. Shorter anomalous runs stay in the residual."""
    return min(max(len(time) // 100, MIN_PIECE_LENGTH), 4 * MIN_PIECE_LENGTH)
