"""Conversion of input series to the points that are clustered.

Series are prepared together, end to end, since Python's cost per series would outweigh the
arithmetic. No series' points depend on the others.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from sweepengine.arrays import Array, Bools, Floats, Int64s
from sweepengine.errors import InputError
from sweepengine.methods.batch import Batch, TransformSource
from sweepengine.methods.prepare.transform import (
    LOG,
    MINMAX,
    check_transform,
    transform_batch,
    transform_new_values,
)
from sweepengine.series import Series
lazy from sweepengine.methods.prepare.detrend import check_detrend, fit_trend

MIN_POINTS = 3
PREPARATION_SETTINGS = ("detrend", "transform", "standardize")  # in the order of application
_ROUNDING = 64 * np.finfo(np.float64).eps


@dataclass(frozen=True)
class Preparation:
    standardize: bool = True
    detrend: str | None = None
    transform: str | None = None

    def drop_transform(self) -> Preparation:
        return replace(self, transform=None)


def check_setting(name: str, value: Any) -> str | bool | None:
    """Return the canonical form of one value of a setting in `PREPARATION_SETTINGS`."""
    if name == "standardize":
        if isinstance(value, str) or np.ndim(value):
            raise InputError(f"`standardize` must be True or False, got {value!r}.")
        return bool(value)
    if value is None or str(value).strip().lower() == "none":
        return None
    return check_detrend(value) if name == "detrend" else check_transform(value)


def expand_preparations(**settings: Any) -> tuple[tuple[Preparation, ...], tuple[str, ...]]:
    """Return every combination of the settings' values, and the settings given as lists."""
    axis_names = tuple(
        name
        for name in PREPARATION_SETTINGS
        if isinstance(settings[name], list | tuple | np.ndarray)
    )
    axes: list[dict[Any, None]] = []
    for name in PREPARATION_SETTINGS:
        values = settings[name] if name in axis_names else [settings[name]]
        if not len(values):
            raise InputError(f"`{name}` is an empty list; give one or more values, or omit it.")
        axes.append(dict.fromkeys(check_setting(name, value) for value in values))
    preparations = (
        Preparation(**dict(zip(PREPARATION_SETTINGS, values, strict=True)))
        for values in product(*axes)
    )
    return tuple(preparations), axis_names


@dataclass(slots=True)
class Prepared:
    """points = (transform(detrended) − center) / scale, on the rows without a missing value."""

    points: Floats
    center: Floats
    scale: Floats
    transform: str | None
    detrended: Floats

    def prepare_new_values(self, detrended: Floats) -> Floats:
        """Map other rows of the series to points. A row outside the log's domain has NaN."""
        return np.ascontiguousarray((self.transform_values(detrended) - self.center) / self.scale)

    def transform_values(self, detrended: Floats) -> Floats:
        if self.transform is None:
            return detrended
        return transform_new_values(detrended, self.detrended, self.transform)


@dataclass(frozen=True, slots=True)
class Unusable:
    """Why a series cannot be clustered."""

    status: str
    reason: str


def prepare(
    series: Series, preparation: Preparation, trend: Floats | None = None
) -> Prepared | Unusable:
    """Prepare one series. A `trend` fitted earlier is not fitted again."""
    group = Group([series], preparation, trend)
    if group.unusable:
        return group.unusable[0]
    return Prepared(
        group.batch.values, group.center[0], group.scale[0], preparation.transform, group.detrended
    )


class Group:
    """Series with the same number of features: missing rows left out, the others prepared.

    Attributes
    ----------
    values, bounds
        The rows of every series as given, and where each series starts.
    trend
        Shaped like `values`, and NaN on the rows that are left out; None without a detrend.
    usable, unusable
        The indices of the series in `batch`, and the reason why each other series is excluded.
    rows
        Where each of the batch's points is in `values`; None if no row is left out.
    center, scale
        Usable series × features.
    detrended
        The batch's points before the transform and the standardization.
    """

    def __init__(
        self,
        series: Sequence[Series],
        preparation: Preparation,
        trend: Floats | None = None,
        excluded: dict[int, Unusable] | None = None,
    ) -> None:
        self.series, self.preparation, self.trend = series, preparation, trend
        self._variants: dict[Preparation, Group] = {}
        self.batch = Batch.of([member.values for member in series])
        self.values, self.bounds = self.batch.values, self.batch.bounds
        self.usable = np.arange(len(series))
        self.unusable: dict[int, Unusable] = {}
        self.rows: Int64s | None = None
        self._drop_missing_rows()
        if excluded:
            self._exclude_series(np.isin(self.usable, list(excluded)), excluded.__getitem__)
        low, high = self._compute_ranges()
        varies, magnitude = high > low, np.maximum(high, -low)
        is_kept = self._exclude_constant(varies, "every value is the same")
        varies, magnitude = varies[is_kept], magnitude[is_kept]
        if preparation.detrend:
            self._detrend(preparation.detrend)
            low, high = self._compute_ranges()
            varies &= high - low > _ROUNDING * magnitude
            is_kept = self._exclude_constant(varies, "nothing is left once the trend is removed")
            varies, magnitude = varies[is_kept], magnitude[is_kept]
            self.batch.with_trend = self.values if self.rows is None else self.values[self.rows]
        if preparation.transform == LOG:
            varies = varies[self._exclude_non_positive()]
            varies &= np.less(*np.log(self._compute_ranges()))
            varies = varies[self._exclude_constant(varies, "every value has the same log")]
        self.detrended = self.batch.values
        if preparation.transform:
            self._transform(preparation.transform, varies)
            magnitude = np.abs(self._compute_ranges()).max(axis=0)
        self.center, self.scale = np.zeros(varies.shape), np.ones(varies.shape)
        if preparation.standardize:
            self._standardize(varies, magnitude)

    def get_variant(self, preparation: Preparation) -> Group:
        """Return the same series under `preparation`. Each kind of trend is fitted only once."""
        if preparation == self.preparation:
            return self
        if preparation not in self._variants:
            groups = self, *self._variants.values()
            trends = {group.preparation.detrend: group.trend for group in groups}
            self._variants[preparation] = Group(
                self.series, preparation, trends.get(preparation.detrend), self.unusable
            )
        return self._variants[preparation]

    def compute_input_scale(self) -> Floats:
        """Return, per usable series of one feature, the input distance of a prepared distance of 1.

        It is NaN with several features or a nonlinear transform, where no such factor exists.
        """
        if self.batch.n_features > 1 or self.preparation.transform not in (None, MINMAX):
            return np.full(len(self.batch), np.nan)
        if self.preparation.transform is None:
            return self.scale[:, 0]
        values, starts = self.detrended[:, 0], self.batch.bounds[:-1]
        span = np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts)
        return np.asarray(self.scale[:, 0] * span)

    def map_points_to_rows(self, points: Array) -> Array:
        """Map point indices within each series to row indices, one for each point."""
        if self.rows is None:
            return points
        first_point, first_row = self.batch.bounds[:-1], self.bounds[self.usable]
        rows: Array = self.rows[points + self.batch.per_point(first_point)]
        return (rows - self.batch.per_point(first_row)).astype(points.dtype)

    def _drop_missing_rows(self) -> None:
        infinite: dict[int, int] = {}
        if not np.isfinite(self.values).all():
            rows = np.flatnonzero(np.isinf(self.values).any(axis=1))
            series_indices, first_indices = np.unique(
                self.bounds.searchsorted(rows, "right") - 1, True
            )
            infinite = dict(
                zip(
                    series_indices.tolist(),
                    rows[first_indices] - self.bounds[series_indices],
                    strict=True,
                )
            )
            self.rows = np.flatnonzero(np.isfinite(self.values).all(axis=1))
            self.batch = Batch(self.values[self.rows], self.rows.searchsorted(self.bounds))
        sizes = np.diff(self.batch.bounds)

        def explain(series_index: int) -> Unusable:
            if reason := self.series[series_index].not_numeric:
                return Unusable("not numeric", reason)
            if series_index in infinite:
                remedy = "correct it or mark it as missing"
                return Unusable("infinite", f"row {infinite[series_index]} is infinite; {remedy}")
            if size := sizes[series_index]:
                return Unusable("too short", f"clustering needs {MIN_POINTS} values, not {size}")
            return Unusable("empty", "no row has a value for every feature")

        is_excluded = sizes < MIN_POINTS
        is_excluded[list(infinite)] = True
        self._exclude_series(is_excluded, explain)

    def _exclude_constant(self, varies: Bools, reason: str) -> Bools:
        return self._exclude_series(varies.sum(axis=1) == 0, lambda _: Unusable("constant", reason))

    def _exclude_non_positive(self) -> Bools:
        minima = np.zeros(len(self.series))
        minima[self.usable] = self._compute_ranges()[0].min(axis=1)
        subject = "detrended values" if self.preparation.detrend else "values"
        return self._exclude_series(
            minima[self.usable] <= 0,
            lambda index: Unusable(
                "skipped", f"log needs positive {subject}, but the minimum is {minima[index]:g}"
            ),
        )

    def _exclude_series(self, is_excluded: Bools, explain: Callable[[int], Unusable]) -> Bools:
        """Remove the series in `is_excluded` from the batch, and return the mask of the others."""
        is_kept = ~is_excluded
        if is_excluded.any():
            self.unusable |= {
                series_index: explain(series_index)
                for series_index in self.usable[is_excluded].tolist()
            }
            sizes = np.diff(self.batch.bounds)
            points = np.flatnonzero(np.repeat(is_kept, sizes))
            self.rows = points if self.rows is None else self.rows[points]
            self.batch = Batch(self.batch.values[points], np.append(0, np.cumsum(sizes[is_kept])))
            self.usable = self.usable[is_kept]
        return is_kept

    def _compute_ranges(self) -> tuple[Floats, Floats]:
        values, starts = self.batch.values, self.batch.bounds[:-1]
        return np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)

    def _detrend(self, kind: str) -> None:
        rows = self._get_rows()
        if self.trend is None:
            self.trend = np.full(self.values.shape, np.nan)
            for series_index, span in zip(self.usable.tolist(), self.batch.spans(), strict=True):
                series_rows, time = (
                    rows[span] - self.bounds[series_index],
                    self.series[series_index].time,
                )
                times = series_rows if time is None else time[series_rows]
                self.trend[rows[span]] = fit_trend(self.batch.values[span], times, kind)
        self.batch = Batch(self.batch.values - self.trend[rows], self.batch.bounds)

    def _transform(self, kind: str, varies: Bools) -> None:
        batch = self.batch
        if not len(batch):
            return
        # A feature whose residuals are rounding errors must stay constant.
        values = np.where(batch.per_point(varies), batch.values, 1.0)
        source = TransformSource(kind, values, self.values[self._get_rows()])
        points = transform_batch(Batch(values, batch.bounds), kind)
        self.batch = Batch(points, batch.bounds, untransformed=source)

    def _get_rows(self) -> Int64s:
        return np.arange(len(self.values)) if self.rows is None else self.rows

    def _standardize(self, varies: Bools, magnitude: Floats) -> None:
        batch = self.batch
        starts, sizes = batch.bounds[:-1], np.diff(batch.bounds)[:, None]
        # Dividing by a power of two is exact, and keeps squares from overflowing or vanishing.
        unit = np.ldexp(0.5, np.frexp(magnitude)[1])
        points = batch.values / batch.per_point(unit)
        center = np.add.reduceat(points, starts) / sizes
        points -= batch.per_point(center)
        scale = np.sqrt(np.add.reduceat(points * points, starts) / sizes)
        scale[~varies] = np.inf  # a constant feature becomes 0 and adds no distance
        points /= batch.per_point(scale)
        self.batch, self.center, self.scale = (
            replace(batch, values=points, unscaled=batch.values),
            center * unit,
            scale * unit,
        )
