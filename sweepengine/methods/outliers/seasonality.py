"""What recurs in a series: its season, by classical decomposition with medians, or two regimes."""

import numpy as np

from sweepengine.arrays import Floats
from sweepengine.kernels.outliers.medians import compute_phase_medians
from sweepengine.methods.outliers import constants
from sweepengine.methods.outliers.channel import Channel
from sweepengine.methods.outliers.ragged import Ragged
from sweepengine.methods.prepare.period import (
    MAX_STEPS_PER_POINT,
    choose_transform_sizes,
    compute_taper,
    estimate_periods,
)

_MIN_LENGTH = 20
_MIN_POWER = 1e-12


def estimate_seasonal(channel: Channel) -> Floats:
    """Return the seasonal component at each reading; 0 in a series that a season does not fit."""
    seasonal, periods = np.zeros(len(channel.values)), _find_periods(channel)
    if not len(series := np.flatnonzero(periods)):
        return seasonal
    channel, rows = channel.select(series)
    layout, periods, steps = channel.layout, periods[series], channel.steps
    detrended = _subtract_moving_average(channel, periods)
    # Phases between the steps get finer bins, as far as the cycles suffice to fill them.
    is_between = (periods % 1 > 0) | (layout.count(np.abs(steps - np.rint(steps)) > 0.1) > 0)
    fine_counts = periods * np.clip(layout.lengths // (constants.SEASON_CYCLES * periods), 1, 4)
    phase_counts = Ragged.from_lengths(np.where(is_between, fine_counts, periods).astype(np.int64))
    counts = layout.repeat(phase_counts.lengths)
    phases = (steps * layout.repeat(phase_counts.lengths / periods) + 0.5).astype(int)
    phases = phases % counts + layout.repeat(phase_counts.starts)
    fit = compute_phase_medians(
        detrended, phases, int(phase_counts.bounds[-1]), constants.SEASON_CYCLES
    )
    before, after = (layout.compute_median(np.abs(one)) for one in (detrended, detrended - fit))
    mean_before, mean_after = (
        layout.reduce(np.add, np.abs(one)) for one in (detrended, detrended - fit)
    )
    is_better = (after < constants.SEASON_MAX_RESIDUAL * before) | (
        mean_after < constants.SEASON_MAX_RESIDUAL * mean_before
    )
    seasonal[rows] = fit * layout.repeat(is_better)
    return seasonal


def _find_periods(channel: Channel) -> Floats:
    layout, spans = channel.layout, channel.steps[channel.layout.last_rows] + 1
    # Clipping the greatest differences removes the few largest spikes and steps, but no pulses.
    levels = np.maximum(1 - (2 * constants.SEASON_MIN_CYCLES - 1) / (layout.lengths - 1), 0)
    limits = layout.repeat(channel.get_change(levels))
    differences = np.minimum(np.maximum(channel.changes, -limits), limits)
    slopes = layout.reduce(np.add, differences) / layout.lengths
    values = layout.accumulate(differences - layout.repeat(slopes))
    values -= layout.repeat(layout.reduce(np.add, values) / layout.lengths)
    values *= compute_taper(
        channel.steps.astype(np.float32), layout.repeat(spans.astype(np.float32))
    )
    is_searched = (spans >= _MIN_LENGTH) & (spans <= MAX_STEPS_PER_POINT * layout.lengths)
    periods, sizes = np.zeros(len(layout)), choose_transform_sizes(spans) * is_searched
    for size in np.unique(sizes[is_searched]).tolist():
        series = np.flatnonzero(sizes == size)
        subset, rows = channel.select(series)
        slots = (subset.steps + 0.5).astype(np.int64)
        slots += subset.layout.repeat(size * np.arange(len(series)))
        grid = np.bincount(slots, values[rows], size * len(series)).reshape(-1, size)
        power = np.abs(np.fft.rfft(grid.astype(np.float32))) ** 2 + _MIN_POWER
        periods[series] = estimate_periods(power, spans[series])
    return np.where(constants.SEASON_MIN_CYCLES * periods <= spans, periods, 0.0)


def _subtract_moving_average(channel: Channel, periods: Floats) -> Floats:
    """Return the values less their mean over one period, extended linearly to the ends."""
    layout, steps = channel.layout, channel.steps
    widths, spans = layout.repeat(periods), layout.repeat(steps[layout.last_rows])
    centered = steps - widths / 2
    starts = np.maximum(np.minimum(centered, spans - widths), 0)
    first, stop = channel.find_readings(starts), channel.find_readings(starts + widths)
    sums = layout.accumulate(channel.values) - channel.values
    means = (sums[stop] - sums[first]) / np.maximum(stop - first, 1)
    slopes = layout.repeat(layout.compute_median(layout.diff(means)))
    return np.asarray(channel.values - means - (centered - starts) * slopes)


def estimate_regimes(layout: Ragged, values: Floats) -> Floats:
    """Return the nearer level, in a series that switches often between two; elsewhere 0."""
    levels, ascending = np.zeros(len(values)), layout.sort(values)
    low, high = (layout.get_quantile(ascending, level) for level in (0.2, 0.8))
    offsets = values - layout.repeat((low + high) / 2)
    is_between, is_high = np.abs(offsets) <= layout.repeat((high - low) / 4), offsets > 0
    is_switching = layout.count(is_between) < constants.REGIME_MAX_BETWEEN * layout.lengths
    if is_switching.any():
        switch_counts = layout.count(layout.diff(is_high.astype(np.float64), 0.0) != 0)
        high_counts = layout.count(is_high)
        is_switching &= switch_counts > constants.REGIME_MIN_SWITCHES * layout.lengths
        is_switching &= np.abs(high_counts / layout.lengths - 0.5) < 0.25
        low_counts = layout.lengths - high_counts
        low = layout.get_quantile(ascending, 0.5, low_counts)
        high = layout.compute_median(np.where(is_high, values, np.nan))
        nearer = np.where(is_high, layout.repeat(high), layout.repeat(low))
        levels = np.where(layout.repeat(is_switching), nearer, 0.0)
    return levels
