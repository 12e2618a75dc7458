"""One feature of several series, without its missing values and in a unit of its own."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sweepengine.arrays import Array, Bools, Floats, Int64s
from sweepengine.methods.outliers import constants
from sweepengine.methods.outliers.ragged import Ragged
from sweepengine.methods.outliers.timeline import Timeline

MIN_LENGTH = 3
_TICKS, _SERIES_SHIFT = 64, 40  # a search key is a series' index and a time in ticks per step
_RELATIVE_PRECISION = 2.0**-20  # of a series' spread: smaller differences are rounding errors
_INTERVAL_TOLERANCE = 0.125  # of the median interval; a month may be a tenth shorter
_MAX_MAGNITUDE = 1e12  # in units of the spread; keeps sums of squares finite in float32


@dataclass(frozen=True)
class Channel:
    """The series that have at least MIN_LENGTH values of the feature, in time order."""

    layout: Ragged
    series: Int64s  # each series' index in the batch
    rows: Int64s | slice  # each reading's row in the batch
    times: Floats
    values: Floats  # (input − median) / unit
    is_dated: Bools  # per series, as are the following
    unit: Floats
    resolution: Floats  # the quantisation step, in `unit`

    def select(self, indices: Int64s) -> tuple[Channel, Int64s | slice]:
        """Return the channel of some of these series alone, and their readings in this one."""
        if len(indices) == len(self.layout):
            return self, slice(None)
        layout, readings = self.layout.select(indices)
        names = ("series", "is_dated", "unit", "resolution")
        arrays = {name: getattr(self, name)[indices] for name in names}
        arrays |= {"times": self.times[readings], "values": self.values[readings]}
        return replace(self, layout=layout, rows=self.get_batch_rows(readings), **arrays), readings

    def get_batch_rows(self, readings: Int64s) -> Int64s:
        return readings if isinstance(self.rows, slice) else self.rows[readings]

    def get_change(self, level: Floats | float) -> Floats:
        """Return, per series, a quantile of the absolute changes between readings."""
        return self.layout.get_quantile(self._ascending_changes, level).astype(np.float64)

    @cached_property
    def changes(self) -> Floats:
        """Each value minus the previous one; 0 at a series' first."""
        return self.layout.diff(self.values, 0.0)

    @cached_property
    def _ascending_changes(self) -> Array:
        return self.layout.sort(np.abs(self.changes, dtype=np.float32))

    @cached_property
    def noise(self) -> Floats:
        """Per series, the upper quartile of the changes between readings, and at least a step."""
        quartile = self.get_change(0.75)
        noise = np.where(quartile > self.resolution / 2, quartile, constants.IDLE_NOISE)
        return np.asarray(np.maximum(noise, self.resolution))

    @cached_property
    def smooth_slope(self) -> Floats:
        """Per series, a steep change per reading if it is a smooth curve, and otherwise 0."""
        curvatures = np.abs(self.layout.diff(self.changes, 0.0))
        smooth_counts = self.layout.count(
            curvatures < constants.SMOOTH_RATIO * np.abs(self.changes)
        )
        return np.where(2 * smooth_counts > self.layout.lengths, self.get_change(0.99), 0.0)

    @cached_property
    def time_deltas(self) -> Floats:
        """The time since the previous reading; NaN at a series' first."""
        return self.layout.diff(self.times)

    @cached_property
    def interval(self) -> Floats:
        """Per series, the mean of the `time_deltas` near their median.

        The median alone is 31 days for monthly readings, which would make a year 11.8 steps.
        """
        if self.is_regular:
            return self.time_deltas[self.layout.last_rows]
        positive = np.where(self.time_deltas > 0, self.time_deltas, np.nan)
        median = np.nan_to_num(self.layout.compute_median(positive), nan=1.0)
        errors = positive / self.layout.repeat(median) - 1
        is_near = np.abs(errors) <= _INTERVAL_TOLERANCE
        total_error = self.layout.reduce(np.add, np.where(is_near, errors, 0.0))
        return np.asarray(median * (1 + total_error / np.maximum(self.layout.count(is_near), 1)))

    @cached_property
    def is_regular(self) -> bool:
        """Whether every series has one interval throughout."""
        low, high = (self.layout.reduce(ufunc, self.time_deltas) for ufunc in (np.fmin, np.fmax))
        return bool(((low == high) & (low > 0)).all())

    @cached_property
    def steps(self) -> Floats:
        """The time since each series' first reading, in its `interval`."""
        repeat = self.layout.repeat
        return (self.times - repeat(self.times[self.layout.starts])) / repeat(self.interval)

    def find_readings(self, targets: Floats) -> Int64s:
        """Return the first reading of the same series at or after each target, or else its last.

        `targets` are in `steps`, and not negative.
        """
        layout = self.layout
        if self.is_regular:
            readings = layout.repeat(layout.starts) + np.ceil(targets - 0.5 / _TICKS).astype(
                np.int64
            )
        else:
            offsets = layout.repeat(np.arange(len(layout))) << _SERIES_SHIFT
            keys, target_keys = (
                offsets + np.minimum(steps * _TICKS + 0.5, 2**_SERIES_SHIFT - 1).astype(np.int64)
                for steps in (self.steps, targets)
            )
            readings = keys.searchsorted(target_keys)
        return np.asarray(np.minimum(readings, layout.repeat(layout.last_rows)))


def build_channel(
    column: Floats, timeline: Timeline, is_judged: Bools, min_resolution: Floats | float = 0.0
) -> Channel | None:
    """Return the channel of the series that are judged, or None if none has enough values.

    `min_resolution` is a lower limit on each series' quantisation step, in the input's unit.
    """
    bounds = timeline.bounds
    is_present = np.isfinite(column)
    rows: Int64s | slice = slice(None)
    counts = np.diff(bounds) - np.diff(np.flatnonzero(~is_present).searchsorted(bounds))
    is_kept = is_judged & (counts >= MIN_LENGTH)
    if not is_kept.any():
        return None
    if counts[is_kept].sum() < len(column):
        rows = np.flatnonzero(is_present & np.repeat(is_kept, np.diff(bounds)))
    layout = Ragged.from_lengths(counts[is_kept])
    values = column[rows] / 4  # so that no difference overflows
    ascending = layout.sort(values)
    center, unit = layout.get_quantile(ascending, 0.5), _estimate_spread(layout, ascending)
    centers, units = layout.repeat(center), layout.repeat(unit)
    with np.errstate(over="ignore"):
        values, ascending = (
            ((array - centers) / units).clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
            for array in (values, ascending)
        )
    rounding = np.maximum(_estimate_rounding(center, unit), _RELATIVE_PRECISION)
    resolution = np.maximum(
        _estimate_resolution(layout, values, ascending, rounding),
        np.broadcast_to(min_resolution, is_kept.shape)[is_kept] / 4 / unit,
    )
    series, times, is_dated = np.flatnonzero(is_kept), timeline.times[rows], timeline.days > 0
    with np.errstate(over="ignore"):
        return Channel(layout, series, rows, times, values, is_dated[series], 4 * unit, resolution)


def _estimate_rounding(center: Floats, spread: Floats) -> Floats:
    """Return the rounding error of floats near `center`, as a share of `spread`."""
    with np.errstate(over="ignore", invalid="ignore"):
        is_float32_step = spread == np.spacing(np.abs(center).astype(np.float32))
    return np.where(is_float32_step, 2.0, 4 * np.spacing(np.abs(center)) / spread)


def _estimate_spread(layout: Ragged, ascending: Floats) -> Floats:
    """Return the first of the interquartile, interdecile and full range that is not 0, or 1."""
    spread = ascending[layout.last_rows] - ascending[layout.starts]
    rounding = 4 * np.spacing(np.abs(layout.get_quantile(ascending, 0.5)))
    for level in (0.1, 0.25):
        inner = layout.get_quantile(ascending, 1 - level) - layout.get_quantile(ascending, level)
        spread = np.where(inner > rounding, inner, spread)
    return np.where(spread > 0, spread, 1.0)


def _estimate_resolution(
    layout: Ragged, values: Floats, ascending: Floats, rounding: Floats
) -> Floats:
    """Return the least difference between two values that is no `rounding` error."""
    gaps = layout.diff(ascending, 0.0)
    is_new_level = gaps > layout.repeat(rounding)
    resolution = layout.reduce(np.minimum, np.where(is_new_level, gaps, np.inf))
    # Levels that recur show the step better, since spikes need not be rounded.
    is_step = is_new_level & ~np.roll(is_new_level, 1) & ~np.roll(is_new_level, -1) & (gaps < 1.5)
    is_step[layout.starts + 1] = is_step[layout.last_rows] = False
    steps = layout.reduce(np.minimum, np.where(is_step, gaps, np.inf))
    resolution = np.nan_to_num(np.where(np.isinf(steps), resolution, steps), posinf=0.0)
    # A series that rests at one level, such as rainfall, has a step of its typical departure from
    # it, if its departures start at that level. Rare or detached ones are spikes, and show no step.
    low, high = (layout.get_quantile(ascending, level) for level in (0.4, 0.6))
    rests = low * (low == ascending[layout.starts]) + high * (high == ascending[layout.last_rows])
    departures = np.abs(ascending - layout.repeat(rests))
    is_departure = departures > layout.repeat(rounding)
    counts = layout.count(is_departure)
    if len(idle := np.flatnonzero((counts > 0) & (counts < 0.6 * layout.lengths))):
        subset, rows = layout.select(idle)
        sizes = subset.sort(np.where(is_departure[rows], departures[rows], np.nan))
        small, typical = (subset.get_quantile(sizes, level, counts[idle]) for level in (0.1, 0.5))
        is_attached = (3 * small < typical) & (2 * resolution[idle] < small)
        is_attached |= (3 * small < typical) & (4 * counts[idle] > subset.lengths)
        step = np.maximum(resolution[idle], typical * is_attached)
        is_rare = counts[idle] <= np.maximum(constants.RARE_FRACTION * subset.lengths, 1)
        resolution[idle] = np.where(is_rare, 0.0, step)
    # Nor do two levels between which a series rarely changes.
    has_two_levels = layout.count(is_new_level) == 1
    if has_two_levels.any():
        change_counts = layout.count(np.abs(layout.diff(values, 0.0)) > layout.repeat(rounding))
        resolution[has_two_levels & (change_counts <= 2)] = 0.0
    return np.asarray(np.maximum(resolution, rounding))
