"""A robust trend, plus the seasons that a series shows.

The model is trend(time) + Σ strength(time) × shape(time mod period). Its parts are fitted in turn,
each to what the others leave. The trend is kept too stiff to follow a season until the seasons
have settled, and seasons are kept only if they explain the series better than a trend alone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sweepengine.arrays import Floats
from sweepengine.methods.prepare.curve import (
    MIN_PIECE_LENGTH,
    Curve,
    compute_min_piece_length,
    fit_curve,
    fit_curve_in_time,
)
from sweepengine.methods.prepare.jumps import compute_approximation_error
from sweepengine.methods.prepare.period import Spectrum
from sweepengine.methods.prepare.phase_fold import PhaseFold, fit_phase_fold, tune_period

_FEWEST_POINTS = 20
_MOST_SEASONS = 3
_MOST_ROUNDS = 6
_PLAIN_TREND = 16
_TICKS = 2.0**16
_LITTLE_GAIN = 0.05  # per point: about 5% of the noise variance
_BLOCKS_IN_PIECE, _FEWEST_BLOCKS = 16, 2000
_LONG, _SETTLED = 4000, 0.2  # in a long series, the round after one of so little gain adds nothing
_TERM_COST = 3.0
_SPIKE_COST = 16.0


@dataclass(frozen=True)
class _Season:
    period: float
    strength: Floats
    fit: Floats
    n_terms: int = 0
    fold: PhaseFold | None = None


@dataclass(frozen=True)
class _Model:
    trend: Curve
    seasons: tuple[_Season, ...] = ()

    @cached_property
    def seasonal(self) -> Floats | float:
        return sum((season.fit for season in self.seasons), 0.0)

    @cached_property
    def cost(self) -> float:
        """Twice the negative log-likelihood, with a price for each term and each spike."""
        n = len(self.trend.fit)
        n_terms = self.trend.n_terms + sum(season.n_terms for season in self.seasons)
        n_spikes = n - np.count_nonzero(self.trend.trust)
        return float(n * np.log(self.trend.noise) + _TERM_COST * n_terms + _SPIKE_COST * n_spikes)


def fit_trend_and_seasons(time: Floats, values: Floats, floor: float) -> Floats:
    """Fit one feature at ascending times, given in typical steps from 0."""
    model = _best_model(time, values, floor)
    fit = model.trend.fit + model.seasonal
    return fit + compute_approximation_error(time, values, model.seasonal, values - fit)


def _best_model(time: Floats, values: Floats, floor: float) -> _Model:
    best = _Model(fit_curve_in_time(time, values, compute_min_piece_length(time), floor))
    if min(len(values), 2 * time[-1]) < _FEWEST_POINTS:
        return best
    time = np.rint(time * _TICKS) / _TICKS  # so that rounding does not part equal phases
    spectrum = Spectrum(time)
    broad = fit_curve_in_time(time, values, len(values), floor)
    tried: list[float] = []
    for _ in range(_MOST_SEASONS):
        # A trend of many terms may be following a season, and would hide it.
        trend = best.trend if best.trend.n_terms <= _PLAIN_TREND else broad
        period = spectrum.find_period(values - trend.fit - best.seasonal, tried, floor)
        if period is None:
            break
        tried.append(period)
        extended = _add_season(time, values, _Model(broad, best.seasons), period, floor)
        if extended.cost < best.cost:
            best = extended
        elif best.seasons:
            break
    return best


def _add_season(time: Floats, values: Floats, model: _Model, period: float, floor: float) -> _Model:
    seasons = (*model.seasons, _Season(period, np.ones(len(time)), np.zeros(len(time))))
    stiff = _points_in(2 * max(season.period for season in seasons), time)
    model = _refit(time, values, _Model(model.trend, seasons), stiff, floor)
    model = _settle(time, values, model, stiff, floor)
    loose = _Model(
        fit_curve_in_time(time, values - model.seasonal, compute_min_piece_length(time), floor),
        model.seasons,
    )
    if loose.cost < model.cost - _LITTLE_GAIN * len(time):
        return _settle(time, values, loose, compute_min_piece_length(time), floor)
    return min(model, loose, key=lambda fitted: fitted.cost)


def _settle(time: Floats, values: Floats, model: _Model, shortest: int, floor: float) -> _Model:
    """Refit the seasons and the trend until a round gains little."""
    for _ in range(_MOST_ROUNDS):
        refitted = _refit(time, values, model, shortest, floor)
        gain = model.cost - refitted.cost
        if gain > 0:
            model = refitted
        if gain < (_SETTLED if len(time) > _LONG else _LITTLE_GAIN) * len(time):
            break
    return model


def _refit(time: Floats, values: Floats, model: _Model, shortest: int, floor: float) -> _Model:
    residual = values - model.trend.fit - model.seasonal
    seasons: list[_Season] = []
    for old in reversed(model.seasons):
        new = _refit_season(time, residual + old.fit, old, floor)
        residual += old.fit - new.fit
        seasons.insert(0, new)
    # What a season's first, rough fit leaves at an end is no fault, unless it showed before.
    is_rough = model.seasons[-1].fold is None and model.trend.trust[[0, -1]].all()
    fit = fit_curve if is_rough else fit_curve_in_time
    return _Model(fit(time, residual + model.trend.fit, shortest, floor), tuple(seasons))


def _refit_season(time: Floats, values: Floats, season: _Season, floor: float) -> _Season:
    period = season.period if season.fold is None else tune_period(time, season.fold)
    fold = fit_phase_fold(time, values / season.strength, season.strength**2, period, floor)
    shape = fold.shape
    if season.fold is None:
        return _Season(period, season.strength, shape, fold.curve.n_terms, fold)
    strength, n_terms = _fit_strength(time, values, fold, floor)
    return _Season(period, strength, strength * shape, fold.curve.n_terms + n_terms, fold)


def _fit_strength(
    time: Floats, values: Floats, fold: PhaseFold, floor: float
) -> tuple[Floats, int]:
    """The slowly changing factor on a fold's shape, and the terms spent on it."""
    shape = fold.shape
    size = float(np.sqrt(shape @ shape / len(shape)))
    if size**2 <= floor:
        return np.ones(len(time)), 0
    divisor = _away_from_zero(shape, size / 1000)
    ratios, weight, shortest = values / divisor, divisor**2, _points_in(2 * fold.period, time)
    weight[fold.order[fold.curve.trust == 0]] *= 1e-9  # spikes
    block = min(shortest // _BLOCKS_IN_PIECE, len(time) // _FEWEST_BLOCKS)
    if block < 2:
        curve = fit_curve(time, ratios, shortest, floor, weight=weight)
        return _away_from_zero(curve.fit, 1e-3), curve.n_terms
    # In a long series the means of blocks tell as much.
    starts = np.arange(0, len(time), block)
    mass, moment, total = (np.add.reduceat(weight * one, starts) for one in (1, time, ratios))
    centres = np.maximum.accumulate(moment / mass)
    curve = fit_curve(centres, total / mass, shortest // block, floor, weight=mass)
    return _away_from_zero(np.interp(time, centres, curve.fit), 1e-3), curve.n_terms


def _away_from_zero(values: Floats, least: float) -> Floats:
    return np.where(np.abs(values) < least, least, values)


def _points_in(duration: float, time: Floats) -> int:
    return max(
        int(duration * max(len(time) / time[-1], 1)),
        2 * MIN_PIECE_LENGTH,
        compute_min_piece_length(time),
    )
