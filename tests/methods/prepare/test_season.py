import numpy as np
import pytest
from scipy.special import erfc

from sweepengine.methods.batch import Batch
from sweepengine.methods.outliers.score import outlier_scores
from sweepengine.methods.outliers.verdict import threshold
from sweepengine.methods.prepare.detrend import fit_trend


def wave(cycles):
    return np.sin(2 * np.pi * cycles)


SHAPES = {
    "sine": wave,
    "strong second harmonic": lambda cycles: 0.4 * wave(cycles) + wave(2 * cycles + 0.1),
    "sawtooth": lambda cycles: cycles % 1,
    "square": lambda cycles: 1.0 * (cycles % 1 < 0.4),
    "narrow peak": lambda cycles: np.exp(8 * wave(cycles)),
    "growing": lambda cycles: wave(cycles) * (1 + 2 * cycles / cycles[-1]),
    "daily and weekly": lambda cycles: wave(cycles) + 0.6 * wave(cycles / 7),
    "quiet weekends": lambda cycles: (1 + wave(cycles - 0.25)) * np.where(cycles % 7 < 5, 1, 0.4),
}
TRENDS = [lambda x: x, lambda x: np.exp(4 * x), lambda x: np.sin(9 * x), lambda x: x + (x > 0.4)]


def flags_of(values, time):
    residual = values[:, None] - fit_trend(values[:, None], time, "auto")
    return outlier_scores(Batch.of([(residual - residual.mean()) / residual.std()])) > threshold()


def seasonal_series(shape, rng):
    for period in (7, 24, 37.31, 52.18):
        rows = np.arange(1500.0)
        for time in (rows, rows[rng.random(1500) > 0.15], np.sort(rng.uniform(0, 1500, 1500))):
            trend = TRENDS[rng.integers(len(TRENDS))](time / 1500)
            season = shape(time / period + rng.random())
            signal = 20 * trend / trend.std() + 20 * season / season.std()
            yield time, signal + rng.normal(size=len(time))


@pytest.mark.parametrize("name", SHAPES)
def test_spikes_under_a_trend_and_season_are_found_and_clean_series_stay_clean(name):
    rng = np.random.default_rng(0)
    f1_scores, false_flags = [], []
    for time, values in seasonal_series(SHAPES[name], rng):
        false_flags.append(flags_of(values, time).sum())
        spikes = rng.choice(len(time), 12, replace=False)
        values[spikes] += rng.uniform(6, 10, 12) * rng.choice([-1, 1], 12)
        flagged = flags_of(values, time)
        f1_scores.append(2 * flagged[spikes].sum() / (flagged.sum() + 12))
    assert np.mean(f1_scores) >= 0.95
    assert np.count_nonzero(false_flags) <= 2


def test_a_pulse_in_every_cycle_is_season_and_a_missed_one_is_an_outlier():
    rows = np.arange(1000)
    values = np.random.default_rng(1).normal(size=1000) + 30 * ((rows % 50 == 7) & (rows != 507))
    assert np.flatnonzero(flags_of(values, rows)).tolist() == [507]


def test_white_noise_is_given_no_season():
    for seed in range(20):
        noise = np.random.default_rng(seed).normal(size=(500, 1))
        assert fit_trend(noise, None, "auto").std() < 0.25


@pytest.mark.parametrize("amplitude", [0, 10])
@pytest.mark.parametrize("rows", [range(6), range(494, 500), range(497, 500)])
def test_a_dropout_at_an_end_is_flagged_and_its_healthy_neighbours_are_not(rows, amplitude):
    time = np.arange(500)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        values = 50 + time / 25 + amplitude * wave(time / 24 + rng.random()) + rng.normal(size=500)
        values[rows] = 0
        assert np.flatnonzero(flags_of(values, time)).tolist() == list(rows)


SMOOTH = {
    "borehole": lambda x: 8 + 5 * x + erfc(9 * x),
    "borehole, rounded": lambda x: (8 + 5 * x + erfc(14 * x)).round(3),
    "decay": lambda x: np.exp(-25 * x),
    "root": lambda x: x**0.4,
    "interpolated": lambda x: np.interp(x, np.linspace(0, 1, 6), np.sin(np.arange(6.0) ** 2)),
}


@pytest.mark.parametrize("n", [60, 500])
@pytest.mark.parametrize("name", SMOOTH)
def test_a_smooth_record_has_no_outlier_but_its_spike(name, n):
    time = np.linspace(0, 1, n)
    values = SMOOTH[name](time)
    if (values != fit_trend(values[:, None], time, "auto")[:, 0]).any():
        assert not flags_of(values, time).any()
    values[n // 3] += 0.2 * np.ptp(values)
    residual = np.abs(values - fit_trend(values[:, None], time, "auto")[:, 0])
    assert flags_of(values, time)[n // 3]
    assert np.flatnonzero(residual > residual.max() / 10).tolist() == [n // 3]
