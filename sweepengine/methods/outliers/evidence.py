"""What each feature shows by itself: the stages that run on one channel at a time."""

from collections.abc import Sequence

import numpy as np

from sweepengine.arrays import Array, Floats
from sweepengine.kernels.events.change_points import scan_changes
from sweepengine.kernels.outliers.medians import apply_hampel_filter
from sweepengine.methods.outliers import constants
from sweepengine.methods.outliers.candidates import Candidates
from sweepengine.methods.outliers.channel import Channel
from sweepengine.methods.outliers.discords import compute_discord_scores
from sweepengine.methods.outliers.point_anomalies import fit_points
from sweepengine.methods.outliers.run_lengths import find_flatlines, find_gaps
from sweepengine.methods.outliers.schedules import widen_scheduled_margins
from sweepengine.methods.outliers.seasonality import estimate_regimes, estimate_seasonal

OF_LEVEL, OF_VARIANCE = 0, 1  # the kinds of change
_MIN_RELATIVE_CHANGE = 0.02


class Evidence:
    """Arrays of features × rows of a batch. A score is NaN where the feature has no value.

    Attributes
    ----------
    residuals
        The three arrays of `Residuals`, in the input's units.
    adjusted
        The values less their season, in their entry of `units` and interpolated where missing.
    signals, changes, change_widths
        For each kind of change: what was scanned, the scores, and the widths that gave them.
    ends
        2 × features × series: the first and the last row with a value.
    """

    def __init__(self, feature_count: int, row_count: int, series_count: int) -> None:
        shape = (feature_count, row_count)
        self.feature_count, self.row_count = shape
        self.point_scores, self.discord_scores = np.full((2, *shape), np.nan, np.float32)
        self.residuals = np.full((3, *shape), np.nan, np.float32)
        self.adjusted = np.zeros(shape)
        self.signals = np.zeros((2, *shape), np.float32)
        self.changes = np.full((2, *shape), np.nan, np.float32)
        self.change_widths = np.zeros((2, *shape), np.int16)
        self.ends = np.zeros((2, feature_count, series_count), np.int64)
        self.units, self.resolutions = np.zeros((2, feature_count, series_count))
        self.gap_limits = np.full(series_count, np.nan)
        self.flatlines: list[Candidates] = []
        self.gaps: list[Candidates] = []

    def add_points(self, feature: int, channel: Channel) -> Floats:
        """Score the single readings, and return the seasonally adjusted values without spikes."""
        layout, rows, series = channel.layout, channel.rows, channel.series
        adjusted = channel.values - estimate_seasonal(channel)
        adjusted -= estimate_regimes(layout, adjusted)
        fit = fit_points(channel, adjusted, self.feature_count)
        widen_scheduled_margins(channel, fit)
        self.point_scores[feature, rows] = fit.compute_scores()
        units = layout.repeat(channel.unit)
        with np.errstate(over="ignore"):  # beyond float32, the band is infinite
            for index, array in enumerate((fit.residual, fit.lower_margin, fit.upper_margin)):
                self.residuals[index, feature, rows] = array * units
        self.adjusted[feature] = self._interpolate_rows(channel, adjusted)
        self.units[feature, series] = channel.unit
        self.resolutions[feature, series] = channel.resolution * channel.unit
        self.ends[:, feature, series] = channel.get_batch_rows(
            np.stack([layout.starts, layout.last_rows])
        )
        return fit.cleaned

    def add_level_changes(self, feature: int, channel: Channel, cleaned: Floats) -> None:
        floors = constants.SPREAD_FLOOR * channel.resolution + _MIN_RELATIVE_CHANGE * channel.noise
        self._add_changes(OF_LEVEL, feature, channel, cleaned, floors)
        self.signals[OF_LEVEL, feature] = self._interpolate_rows(channel, cleaned)

    def add_variance_changes(self, feature: int, channel: Channel, cleaned: Floats) -> None:
        layout, lag = channel.layout, constants.VARIANCE_LAG
        spreads = np.abs(cleaned[channel.find_readings(channel.steps + lag)] - cleaned)
        spreads[layout.last_rows] = spreads[layout.last_rows - 1]
        # A step in the level is a short run of large differences, which the filter removes.
        spreads = apply_hampel_filter(
            spreads, layout.bounds, constants.STEP_LIMIT, 3 * channel.noise
        )[1]
        spreads += layout.repeat(
            constants.SPREAD_FLOOR * channel.noise + lag * channel.smooth_slope
        )
        floors = np.full(len(layout), _MIN_RELATIVE_CHANGE)
        self._add_changes(OF_VARIANCE, feature, channel, spreads, floors)
        # The root makes the spreads nearly symmetric, as the search for the extent assumes.
        self.signals[OF_VARIANCE, feature] = self._interpolate_rows(channel, np.sqrt(spreads))

    def add_discords(self, feature: int, channel: Channel, widths: Sequence[int]) -> None:
        point_scores = self.point_scores[feature, channel.rows].astype(np.float64)
        self.discord_scores[feature, channel.rows] = compute_discord_scores(
            channel, point_scores, widths, self.feature_count
        )

    def add_runs(self, feature: int, channel: Channel) -> None:
        gaps, limits = find_gaps(channel, feature, self.feature_count)
        self.gaps.append(gaps)
        self.flatlines.append(find_flatlines(channel, feature, self.feature_count))
        self.gap_limits[channel.series] = np.fmin(self.gap_limits[channel.series], limits)

    def _add_changes(
        self, kind: int, feature: int, channel: Channel, signal: Floats, floors: Floats
    ) -> None:
        slopes = channel.smooth_slope * (kind == OF_LEVEL) / constants.CHANGE_FACTORS[kind]
        widths, bounds = np.array(constants.CHANGE_WIDTHS[kind]), channel.layout.bounds
        index = kind, feature, channel.rows
        self.changes[index], self.change_widths[index] = scan_changes(
            signal,
            channel.steps,
            bounds,
            widths,
            constants.MIN_WINDOWS,
            floors,
            slopes,
            kind != OF_LEVEL,
        )

    def _interpolate_rows(self, channel: Channel, per_reading: Floats) -> Array:
        if isinstance(channel.rows, slice):
            return per_reading
        return np.interp(np.arange(self.row_count), channel.rows, per_reading)
