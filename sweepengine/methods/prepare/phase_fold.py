"""One season: the curve through a series folded at a period, and the tuning of that period.

The shape is a robust curve over phase, so it may have corners and jumps, and a pulse that comes
every cycle is part of it while a single spike is not.
"""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats, Int64s
from sweepengine.methods.prepare.curve import Curve, fit_curve

_EDGE = 4.0  # in noise standard deviations: a jump that would show if a point fell on its far side
_MOST_EDGES, _MOST_NEAR = 8, 1000  # and the points near them that are consulted at a time
_DRIFTS = np.linspace(-1, 1, 25)
_DRIFTS = _DRIFTS[np.argsort(np.abs(_DRIFTS), kind="stable")]  # so that ties keep the period


class PhaseFold(NamedTuple):
    """A series' points sorted by phase, starting at the cycle's sharpest change, and their fit."""

    period: float
    order: Int64s
    phase: Floats  # in steps, ascending over one period
    values: Floats
    curve: Curve
    shape: Floats  # the fit at each point, in the order of time, about a mean of 0


def fit_phase_fold(
    time: Floats, values: Floats, weight: Floats, period: float, floor: float
) -> PhaseFold:
    phase = time - period * np.floor(time / period)
    order = phase.argsort()
    start = _sharpest_change(phase[order], values[order])
    order = np.concatenate((order[start:], order[:start]))
    phase, values = phase[order], values[order]
    phase[len(phase) - start :] += period
    # Pieces much narrower than a step could follow time, not phase, where phases nearly repeat.
    cycles = len(time) / period
    shortest = int(max(min(cycles / 2, 8), min(cycles / 4, len(time) / 40)))
    curve = fit_curve(phase, values, shortest, floor, weight=weight[order])
    shape = np.empty(len(order))
    shape[order] = curve.fit - curve.fit.mean()
    return PhaseFold(period, order, phase, values, curve, shape)


def tune_period(time: Floats, fold: PhaseFold) -> float:
    """A period that leaves less drift between the first cycles and the last."""
    half_span = float(time[-1]) / 2
    lever = time[fold.order] / half_span - 1
    drift, doubt = _drift_of_slopes(fold, lever)
    whole = float(round(fold.period))
    whole_drift = (fold.period / whole - 1) * half_span
    if abs(drift - whole_drift) <= 3 * doubt:
        drift = whole_drift
    drift = _drift_of_edges(fold, lever, drift)
    return whole if drift == whole_drift else fold.period / (1 + drift / half_span)


def _sharpest_change(phase: Floats, values: Floats) -> int:
    """Where to cut the cycle open: a jump just beside the cut would have too few points."""
    ring = np.concatenate((values[-3:], values, values[:2]))
    low, high = np.minimum(ring[:-2], ring[1:-1]), np.maximum(ring[:-2], ring[1:-1])
    medians = np.maximum(low, np.minimum(high, ring[2:]))
    change = np.abs(medians[2:-1] - medians[1:-2])
    change[1:][phase[1:] == phase[:-1]] = -1
    return int(change.argmax())


def _drift_of_slopes(fold: PhaseFold, lever: Floats) -> tuple[float, float]:
    """The last point's shift of phase, by one Gauss–Newton step, and its standard error."""
    phase, fit, period = fold.phase, fold.curve.fit, fold.period
    reach = max(0.5, period / 100)
    ring = np.concatenate((phase - period, phase, phase + period)), np.concatenate((fit, fit, fit))
    pull = lever * (np.interp(phase + reach, *ring) - np.interp(phase - reach, *ring)) / (2 * reach)
    trusted = pull * fold.curve.trust
    size = float(trusted @ pull)
    if size <= fold.curve.noise:
        return 0.0, reach
    drift = float(trusted @ (fold.values - fit)) / size
    return min(max(drift, -period / 8), period / 8), (fold.curve.noise / size) ** 0.5


def _drift_of_edges(fold: PhaseFold, lever: Floats, drift: float) -> float:
    """The drift near `drift` that puts the points around each jump on their own side of it."""
    phase, fit, period = fold.phase, fold.curve.fit, fold.period
    jumps = np.abs(fit - np.concatenate((fit[-1:], fit[:-1])))
    edges = np.flatnonzero(jumps > max(_EDGE * np.sqrt(fold.curve.noise), np.ptp(fit) / 4))
    reach = max(1.0, period / 50)
    if not len(edges):
        return drift
    edges = edges[np.argsort(-jumps[edges])[:_MOST_EDGES]]
    least_jump = jumps[edges[-1]]
    astray = np.abs(fold.values - fit) > least_jump / 3
    if not astray.any():
        return drift
    apart = phase - phase[edges, None]
    apart -= period * np.rint(apart / period)
    if np.abs(apart[:, astray]).min() > reach:
        return drift
    candidates = np.nonzero(np.abs(apart) <= 2 * reach + abs(drift))
    distances = np.abs(apart[candidates])
    while reach > period / len(phase) / 4:
        inside = np.flatnonzero(distances <= reach + abs(drift))
        edge, near = (one[inside[:: len(inside) // _MOST_NEAR + 1]] for one in candidates)
        drifts = drift + reach * _DRIFTS
        shifted = apart[edge, near] + 4 * period * edge + drifts[:, None] * lever[near]
        folded = fold.values[near][shifted.argsort()]
        roughness = ((folded[:, 1:] - folded[:, :-1]) ** 2).sum(axis=1)
        chance = max(6 * fold.curve.noise * np.sqrt(len(near)), least_jump**2 / 2)
        drift = float(drifts[np.argmax(roughness <= roughness.min() + chance)])
        reach /= 6
    return drift
