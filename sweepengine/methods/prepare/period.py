"""The period of the strongest season in a series, read from its periodogram.

A peak counts only against the level of the spectrum around it, so trends and red noise, whose
power is merely large, do not pass for seasons. Detrending and detection share this estimator.
"""

from collections.abc import Sequence

import numpy as np

from sweepengine.arrays import Array, Floats, Int64s

MIN_CYCLES = 2.8
MAX_STEPS_PER_POINT = 8  # a sparser series would make the regular grid too large
_FALSE_PEAK_RATE = 0.02  # per series; a false season is dropped later, and costs only time
_LEVEL_SAMPLE_COUNT = 10  # a noise level is about as precise as the mean of this many powers
# Gaps in time leak a strong season's power into its band, so such a peak need stand out less.
_DOMINANT_SHARE, _DOMINANT_EXCESS = 0.05, 6.0
_BAND_WIDTH = 80  # frequency bins that share one noise level
_PEAK_HALF_WIDTH = 2.5  # in independent frequencies
_UNCLIPPED_RANK = 4
_INTEGER_TOLERANCE = 0.05  # in cycles over the whole series: nearer than this, a period is rounded

# Harmonic h of the period k times as long as a peak's lies at h / k of the peak's frequency.
_MULTIPLES = np.arange(1, 33)
_MULTIPLE = np.repeat(_MULTIPLES, 4 * _MULTIPLES)
_HARMONIC = np.concatenate([np.arange(1, 4 * k + 1) / k for k in _MULTIPLES])


class Spectrum:
    """Power spectra of values at fixed ascending times, given in typical steps."""

    def __init__(self, time: Floats) -> None:
        self._rows = _find_densest_rows(time)
        time = time[self._rows] - time[self._rows][0]
        self._spans = time[-1:] + 1
        # Half steps keep uneven times apart, and the periods near two steps unblurred.
        self._slots_per_step = 1 if np.abs(time - np.rint(time)).max() < 0.01 else 2
        self._slots = np.rint(time * self._slots_per_step).astype(np.int64)
        self._taper = compute_taper(time, self._spans)
        self._size = int(choose_transform_sizes(self._spans)[0])

    def find_period(self, values: Floats, known: Sequence[float], floor: float) -> float | None:
        """Return the period of the strongest season that is not among the `known` periods."""
        tapered = _clip_extremes(values[self._rows]) * self._taper
        grid = np.bincount(self._slots, tapered, self._size * self._slots_per_step)
        power = np.abs(np.fft.rfft(grid)[: self._size // 2 + 1]) ** 2 + floor * len(tapered)
        return float(estimate_periods(power[None], self._spans, known)[0]) or None


def compute_taper(time: Array, spans: Array) -> Array:
    """Return the Hann window at each `time`, of a series that lasts for its entry in `spans`."""
    return np.asarray(np.sin((time + 0.5) * (np.pi / spans)) ** 2)


def choose_transform_sizes(spans: Floats) -> Int64s:
    return np.asarray(2 ** np.ceil(np.log2(1.5 * spans)).astype(np.int64))


def estimate_periods(power: Array, spans: Floats, known: Sequence[float] = ()) -> Floats:
    """Return each series' period in steps, or 0 if it has none.

    `power` is series × frequencies, positive, from transforms of one size. `spans` are the series'
    durations in steps. The harmonics of the `known` periods are skipped.
    """
    size, bins = 2 * (power.shape[1] - 1), np.arange(power.shape[1])
    bins_per_cycle = size / spans[:, None]
    excess = power / _estimate_noise_level(power)
    noise_excess = (spans[:, None] / 2 / _FALSE_PEAK_RATE) ** (1 / _LEVEL_SAMPLE_COUNT) - 1
    is_peak = (power > _DOMINANT_SHARE * power.sum(axis=1)[:, None]) & (excess > _DOMINANT_EXCESS)
    is_peak |= excess > _LEVEL_SAMPLE_COUNT * noise_excess
    mirrored = np.hstack([power[:, 1:2], power, power[:, -2:-1]])
    is_peak &= (power >= mirrored[:, :-2]) & (power >= mirrored[:, 2:])
    is_peak &= bins >= MIN_CYCLES * bins_per_cycle
    for period in known:
        spacing = size / period
        distances = np.abs(bins - np.maximum(np.rint(bins / spacing), 1) * spacing)
        is_peak &= distances > np.minimum(_PEAK_HALF_WIDTH * bins_per_cycle, spacing / 4)
    periods, series = np.zeros(len(power)), np.flatnonzero(is_peak.any(axis=1))
    if len(series):
        top = (power[series] * is_peak[series]).argmax(axis=1)
        before, at, after = (np.log(mirrored[series, top + i], dtype=float) for i in range(3))
        peaks = top + (before - after) / (2 * np.minimum(before - 2 * at + after, -1e-12))
        max_multiples = np.maximum(peaks / (MIN_CYCLES * bins_per_cycle[series, 0]), 1)
        exact = size / peaks * _choose_multiples(excess[series], peaks, max_multiples)
        cycle_errors = np.abs(spans[series] / exact - spans[series] / np.rint(exact))
        periods[series] = np.where(cycle_errors < _INTEGER_TOLERANCE, np.rint(exact), exact)
    return periods


def _find_densest_rows(time: Floats) -> slice:
    """Return the rows to search: all, unless long gaps would make the regular grid too large."""
    max_span = MAX_STEPS_PER_POINT * len(time)
    if time[-1] - time[0] <= max_span:
        return slice(None)
    stops = np.searchsorted(time, time + max_span)
    start = int((stops - np.arange(len(time))).argmax())
    return slice(start, int(stops[start]))


def _clip_extremes(values: Floats) -> Floats:
    """Keep a few huge spikes from dominating the spectrum, but not pulses that recur."""
    rank = max(len(values) - _UNCLIPPED_RANK, 0)
    limit = np.partition(np.abs(values), rank)[rank]
    clipped: Floats = np.minimum(np.maximum(values, -limit), limit)
    return clipped


def _estimate_noise_level(power: Array) -> Array:
    """Return the mean power of noise at each frequency, from the lower quartile of each band."""
    bin_count = power.shape[1]
    band_count = max(bin_count // _BAND_WIDTH, 1)
    width = bin_count // band_count
    bands = np.sort(power[:, : band_count * width].reshape(len(power), band_count, width))
    levels = bands[..., width // 4] / float(np.log(4 / 3))
    positions = np.clip(np.arange(bin_count) / width - 0.5, 0, band_count - 1)
    below, above = np.floor(positions).astype(np.int64), np.ceil(positions).astype(np.int64)
    weights = (positions - below).astype(power.dtype)
    return np.asarray(levels[:, below] * (1 - weights) + levels[:, above] * weights)


def _choose_multiples(excess: Array, peaks: Floats, max_multiples: Floats) -> Int64s:
    """Return which harmonic each peak is: a longer period must show most harmonics that it adds."""
    count = int(_MULTIPLE.searchsorted(max_multiples.max(), "right"))
    evidence = np.pad(np.log(np.clip(excess, 1, 1e4)) - 2, ((0, 0), (0, 1)))
    bins = np.minimum((peaks[:, None] * _HARMONIC[:count] + 0.5).astype(np.int64), excess.shape[1])
    multiples = _MULTIPLES[: _MULTIPLE[count - 1]]
    starts = _MULTIPLE.searchsorted(multiples)
    totals = np.add.reduceat(np.take_along_axis(evidence, bins, axis=1), starts, axis=1)
    return np.asarray(np.where(multiples <= max_multiples[:, None], totals, -np.inf).argmax(1) + 1)
