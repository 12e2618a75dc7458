"""Single readings: autoregressive residuals after a Hampel prefilter, against their own tails."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sweepengine.arrays import Bools, Floats
from sweepengine.kernels.outliers.autoregression import (
    MAX_LAG,
    ORDER,
    choose_residuals,
    compute_gram_matrices,
    predict_readings,
)
from sweepengine.kernels.outliers.medians import apply_hampel_filter, compute_local_medians
from sweepengine.kernels.outliers.tail_fit import fit_tails
from sweepengine.methods.outliers import constants
from sweepengine.methods.outliers.channel import Channel
from sweepengine.methods.outliers.ragged import Ragged

_RIDGE = 1e-10  # of a Gram matrix's trace; keeps it invertible
_SLOPE_ROWS = 4


class PointFit(NamedTuple):
    """Per reading, in the channel's unit."""

    cleaned: Floats  # the values, with the running median in place of spikes
    residual: Floats
    lower_margin: Floats
    upper_margin: Floats

    def compute_scores(self) -> Floats:
        return np.maximum(self.residual / self.upper_margin, -self.residual / self.lower_margin)


def fit_points(channel: Channel, values: Floats, feature_count: int) -> PointFit:
    """Fit the channel's seasonally adjusted `values`. The features share one false alarm rate."""
    layout = channel.layout
    floors = constants.MIN_SPIKE_CHANGES * layout.compute_median(np.abs(layout.diff(values)))
    medians, cleaned = apply_hampel_filter(values, layout.bounds, constants.HAMPEL_LIMIT, floors)
    means = layout.repeat(layout.reduce(np.add, cleaned) / layout.lengths)
    values, medians, centered = values - means, medians - means, cleaned - means
    coefficients, one_sided_ratios = _fit_autoregression(layout, centered)
    predictions = predict_readings(centered, layout.bounds, coefficients)
    has_side = _find_neighbors(channel)
    predictions += layout.repeat(layout.compute_median(values - predictions[-1]))
    errors = values - predictions[-1]
    residual = choose_residuals(values, centered, medians, predictions, has_side)
    ends = np.flatnonzero(~has_side.all(axis=0))
    errors[ends] = residual[ends]
    scales = _estimate_relative_scales(channel, np.abs(errors))
    scales[ends] *= one_sided_ratios[layout.find_series(ends)]
    z = -ndtri(constants.OUTLIER_FALSE_ALARM_RATE / (2 * feature_count * layout.lengths))
    max_g = np.where(coefficients.any(axis=(1, 2)), constants.MAX_RESIDUAL_G, constants.MAX_G)
    ascending = layout.sort(errors / scales)
    lower, upper = fit_tails(ascending, layout.bounds, channel.resolution, z, max_g)
    margins = layout.repeat(np.maximum([-lower, upper], channel.resolution)) * scales
    # No prediction is much more precise than the running median's change beside the reading.
    changes = np.abs(layout.diff(medians, 0.0)) * has_side[0]
    np.maximum(
        margins, constants.SLOPE_MARGIN * np.maximum(changes, np.roll(changes, -1)), out=margins
    )
    # An end is extrapolated, which is no more precise than the slope towards it.
    inward = np.where(has_side[0, ends], -1, 1)
    limits = layout.bounds[layout.find_series(ends)], layout.last_rows[layout.find_series(ends)]
    near, far = (cleaned[np.clip(ends + lag * inward, *limits)] for lag in (1, 1 + _SLOPE_ROWS))
    margins[:, ends] = np.maximum(margins[:, ends], 2 * np.abs(near - far) / _SLOPE_ROWS)
    return PointFit(cleaned, residual, *margins)


def _fit_autoregression(layout: Ragged, cleaned: Floats) -> tuple[Floats, Floats]:
    """Return series × 2 × ORDER coefficients, and the ratio of one- to two-sided errors."""
    grams = compute_gram_matrices(cleaned, layout.bounds)
    grams += np.triu(grams, 1).swapaxes(-1, -2)
    grams += np.eye(ORDER + 1) * (_RIDGE * grams[..., -1:, -1:] + 1e-30)
    products, totals = grams[..., :-1, -1], grams[..., -1, -1]
    coefficients = np.linalg.solve(grams[..., :-1, :-1], products[..., None])[..., 0]
    squares = np.maximum(totals - (coefficients * products).sum(axis=-1), _RIDGE * totals)
    ratios = np.sqrt(np.maximum(squares[:, 0] / 2 / squares[:, 1], 1))
    # The Bayesian information criterion chooses between the model and the mean alone.
    counts = np.maximum(layout.lengths - 2 * MAX_LAG, 1)
    gains = counts * np.log(totals[:, 0] / squares[:, 0])
    min_gains = np.maximum(ORDER * np.log(counts), constants.MIN_AR_GAIN * counts)
    is_autocorrelated = (gains > min_gains) & (counts > 2 * ORDER)
    return coefficients * is_autocorrelated[:, None, None], np.where(is_autocorrelated, ratios, 1.0)


def _find_neighbors(channel: Channel) -> Bools:
    """Return 2 × readings: whether each has a neighbour before it, and after it, with no break."""
    max_deltas = channel.layout.repeat(constants.BREAK_INTERVALS * channel.interval)
    has_before = channel.time_deltas <= max_deltas
    return np.stack([has_before, np.append(has_before[1:], False)])


def _estimate_relative_scales(channel: Channel, sizes: Floats) -> Floats:
    """Return the local median of `sizes` over the series', or 1 if it is sampling error."""
    layout = channel.layout
    ascending = layout.sort(sizes)
    median, quartile = (layout.get_quantile(ascending, level) for level in (0.5, 0.75))
    usual = np.maximum(median, quartile / 2.5) + channel.resolution / 2  # half may be near 0
    ratios = compute_local_medians(sizes, layout.bounds) / layout.repeat(usual)
    ramp = 1 + 3 * (ratios - constants.LOCAL_SCALE_TOLERANCE)
    return np.asarray(np.maximum(np.minimum(ramp, ratios), 1))
