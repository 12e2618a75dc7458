"""What is odd in time, on synthetic series with noise of deviation 1."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import sawtooth, square
from scipy.special import erfc

from benchmarks.events import cases
from sweepengine.kernels.events.kinds import KINDS
from sweepengine.methods.outliers.detection import find_in_time
from sweepengine.methods.outliers.events import find_events
from sweepengine.methods.outliers.settings import Detection
from sweepengine.methods.outliers.timeline import Timeline, Times


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def detect(values, time=None, windows=None):
    timeline = Timeline(Times.of([time], np.array([0, len(values)])))
    table = np.array(values, float).reshape(len(values), -1)
    return find_in_time(table, timeline, np.ones(1, bool), Detection(windows))


def list_outliers(values, time=None):
    return np.flatnonzero(detect(values, time).score > 1).tolist()


def list_events(values, time=None):
    """The first row, last row and kind of each."""
    findings = detect(values, time)
    runs = find_events(findings.events, np.array([0, len(values)]))
    ends = (runs.reduce(end, runs.rows).tolist() for end in (np.minimum, np.maximum))
    kinds = [KINDS[kind] for kind in runs.kind]
    return list(zip(*ends, kinds, strict=True))


@pytest.mark.parametrize("kind", cases.HEALTHY)
def test_healthy_series_rarely_have_any_finding(kind, rng):
    alarms = [bool(list_events(cases.healthy(kind, n, rng))) for n in rng.integers(200, 1500, 150)]
    assert np.mean(alarms) <= (0.05 if kind == "Gaussian" else 0.1)


@pytest.mark.parametrize("cyclic", [False, True])
@pytest.mark.parametrize(
    ("incident", "kind"),
    [("outage", "level"), ("3σ shift", "level"), ("stuck", "flat"), ("3× noise", "variance")],
)
def test_an_incident_is_one_event_of_its_kind_and_extent(incident, kind, cyclic, rng):
    right = 0
    for _ in range(20):
        values, truth = cases.with_incident(incident, cyclic, rng)
        first, last = np.flatnonzero(truth)[[0, -1]]
        near = [one for one in list_events(values) if one[0] <= last and one[1] >= first]
        fits = len(near) == 1 and max(abs(near[0][0] - first), abs(near[0][1] - last)) < 25
        right += fits and near[0][2] == kind
    assert right >= 17


@pytest.mark.parametrize("rows", [slice(1600, None), slice(700, 1500), slice(-6, None)])
@pytest.mark.parametrize("base", ["Gaussian", "cycle", "random walk"])
def test_a_fault_is_found_however_long_or_recent_and_is_no_outlier(base, rows, rng):
    values = cases.healthy(base, 2400, rng)
    healthy_outliers = list_outliers(values)
    values[rows] -= 60
    first, last = np.arange(2400)[rows][[0, -1]]
    start, stop, _ = max(list_events(values), key=lambda event: event[1] - event[0])
    assert (start, stop) == pytest.approx((first, last), abs=4)
    assert set(list_outliers(values)) <= set(healthy_outliers)


@pytest.mark.parametrize("length", [6, 7, 20])
@pytest.mark.parametrize("base", ["Gaussian", "cycle", "random walk"])
def test_a_short_dropout_has_sharp_edges_and_no_outliers(base, length, rng):
    right = 0
    for start in [700, 1000 - length] * 10:
        values = 200 + cases.healthy(base, 1000, rng)
        values[start : start + length] = 0
        ends = [event[:2] for event in list_events(values)]
        right += ends == [pytest.approx((start, start + length - 1), abs=2)] and not list_outliers(
            values
        )
    assert right >= 17


@pytest.mark.parametrize("factor", [4, 0.15])
@pytest.mark.parametrize("length", [80, 250])
def test_changed_noise_is_found_in_up_to_a_third_of_a_series(length, factor, rng):
    many = rng.normal(size=(20, 800))
    many[:, 200 : 200 + length] *= factor
    scores = np.array([detect(values).events.event_score[200 : 200 + length] for values in many])
    assert np.mean((scores > 1).mean(axis=1) > 0.5) >= 0.8


@pytest.mark.parametrize("base", ["cycle", "random walk"])
def test_a_gap_brings_no_other_findings(base, rng):
    right = 0
    for start, length in rng.integers(100, 600, (20, 2)).tolist():
        values = cases.healthy(base, 2000, rng)
        values[start : start + length] = np.nan
        right += list_events(values) == [(start, start + length - 1, "gap")]
    assert right >= 18


def test_several_faults_do_not_hide_each_other(rng):
    right = 0
    for _ in range(10):
        noise = rng.normal(size=2500)
        values = 50 + noise
        values[200:300] = 0
        values[800:900] += 4 * np.sin(np.arange(100) / 3)
        values[1400:1500] += 2 * noise[1400:1500]
        values[2000:2100] += 3
        starts = [first for first, _, kind in list_events(values) if kind != "spike"]
        right += starts == pytest.approx([200, 800, 1400, 2000], abs=25)
    assert right >= 8


@pytest.mark.parametrize("size", [1e3, 1e6])
@pytest.mark.parametrize("length", [1, 30, 400])
def test_a_huge_incident_does_not_hide_a_moderate_one(size, length, rng):
    values = rng.normal(size=3000)
    values[500 : 500 + length] += size
    values[1500:1600] += 5
    values[2200] += 15
    extents = np.array([event[:2] for event in list_events(values)])
    expected = [[500, 499 + length], [1500, 1599], [2200, 2200]]
    assert extents == pytest.approx(np.array(expected), abs=3)


@pytest.mark.parametrize("start", [100, 500, 1000, 1450, 1900])
def test_a_lasting_shift_is_ongoing_however_long_it_has_lasted(start, rng):
    values = cases.healthy("cycle", 2000, rng)
    values[start:] += 8
    assert list_events(values) == [(pytest.approx(start, abs=2), 1999, "level")]
    assert find_events(detect(values).events, np.array([0, 2000])).ongoing.tolist() == [True]


def test_a_fault_is_in_an_event_beside_larger_ones(rng):
    values = rng.normal(size=8000)
    for start, offset in ((4000, 30), (4150, -60), (4300, 90)):
        values[start : start + 30] += offset
    assert (detect(values).events.alarm_score[[4015, 4165, 4315]] > 1).all()


def test_frequent_spikes_are_outliers_and_no_events(rng):
    values, rows = rng.normal(size=3000), np.arange(40) * 70 + rng.integers(0, 60, 40)
    values[rows] += rng.uniform(12, 16, 40)
    assert (list_outliers(values), list_events(values)) == (rows.tolist(), [])


def test_a_burst_in_an_idle_counter_is_one_event(rng):
    values = np.zeros(1200)
    values[400:440] = rng.integers(5, 30, 40)
    assert [event[:2] for event in list_events(values)] == [(400, 439)]


@pytest.mark.parametrize("feature_count", [2, 10, 40])
def test_false_events_do_not_grow_with_the_number_of_features(feature_count, rng):
    many = rng.standard_t(4, (10, 600, feature_count))
    assert sum(len(list_events(values, np.arange(600))) for values in many) <= 1


def test_a_peak_has_the_usual_value_of_its_phase(rng):
    cycle = 50 + 10 * np.sin(np.arange(1200) * np.pi / 12)
    values = cycle + rng.normal(0, 0.5, 1200)
    values[600:680] -= 20
    event = find_events(detect(values).events, np.array([0, 1200]))
    assert 600 <= event.peak_row.item() < 680
    assert event.expected == pytest.approx(cycle[event.peak_row], abs=1)


def test_a_missing_cycle_is_an_odd_shape(rng):
    wave = 6 * np.sin(np.arange(2000) * 2 * np.pi / 50)
    wave[1000:1100] = 0
    ((first, last, kind),) = list_events(wave + rng.normal(size=2000))
    assert (first, last, kind) == (
        pytest.approx(1000, abs=15),
        pytest.approx(1099, abs=20),
        "shape",
    )


def test_an_odd_beat_is_found_where_the_beats_have_no_fixed_period(rng):
    beats = [
        np.sin(np.linspace(0, 2 * np.pi, n, endpoint=False)) for n in rng.integers(40, 60, 150)
    ]
    beats[90] = np.abs(beats[90])
    start, values = sum(map(len, beats[:90])), np.concatenate(beats)
    values += rng.normal(0, 0.05, len(values))
    assert start <= detect(values).events.event_score.argmax() < start + 70
    assert [first < start + 60 and last > start for first, last, _ in list_events(values)] == [True]


def test_spikes_are_found_on_a_trend_and_a_cycle_up_to_the_last_point(rng):
    planted = [cases.spikes_on_trend_and_cycle(rng) for _ in range(30)]
    flags = np.concatenate([detect(values).score > 1 for values, _ in planted])
    truth = np.concatenate([truth for _, truth in planted])
    assert 2 * (flags & truth).sum() / (flags.sum() + truth.sum()) > 0.95


@pytest.mark.parametrize("share", [0.03, 0.06, 0.2])
@pytest.mark.parametrize("noise", [0, 1])
def test_glitches_are_found_at_any_share(share, noise, rng):
    truth = rng.permutation(1000) < 1000 * share
    flags = detect(5 + noise * rng.normal(size=1000) + truth * rng.uniform(10, 30, 1000)).score > 1
    assert flags[truth].mean() > 0.95 and flags[~truth].mean() < 0.01


@pytest.mark.parametrize(
    ("base", "share"), [("Gaussian", 0.15), ("cycle", 0.1), ("random walk", 0.05)]
)
def test_many_glitches_on_one_side_are_no_natural_tail(base, share, rng):
    truth = rng.random((12, 800)) < share
    many = [cases.healthy(base, 800, rng) + mask * rng.uniform(8, 15, 800) for mask in truth]
    flags = np.array([detect(values).score > 1 for values in many])
    assert flags[truth].mean() > 0.85 and flags[~truth].mean() < 0.01


@pytest.mark.parametrize("share", [0.03, 0.1])
@pytest.mark.parametrize("unit", [1, 0.0625])
def test_a_coarse_sensor_has_glitches_but_its_flicker_is_none(unit, share, rng):
    values = 20 + unit * rng.normal(0, 0.4, 1000).round()
    assert list_outliers(values) == []
    truth = rng.random(1000) < share
    values[truth] += rng.uniform(60, 200, truth.sum())
    flags = detect(values).score > 1
    assert flags[truth].mean() > 0.95 and not flags[~truth].any()


def test_spikes_on_a_smooth_rounded_record_are_no_natural_tail(rng):
    values = np.round(10 + np.sin(np.arange(1500) / 150) + np.exp(np.arange(-1500, 0) / 60) * 60, 1)
    rows = np.arange(16) * 80 + rng.integers(5, 60, 16)
    values[rows] += rng.uniform(60, 150, 16)
    assert set(rows) <= set(list_outliers(values))


@pytest.mark.parametrize(
    "wave",
    [
        lambda phase, noise: 15 * sawtooth(phase) + noise,
        lambda phase, noise: 10 * square(phase) + noise,
        lambda phase, noise: (1.2 + np.sin(phase)) * (1 + 0.08 * noise),
        lambda phase, noise: (1.5 + np.sin(phase)) * noise,
    ],
    ids=["sawtooth", "square", "noise in proportion", "noise alone"],
)
def test_the_edges_and_the_loud_phase_of_a_cycle_are_no_outliers(wave, rng):
    phases = np.arange(900) * 2 * np.pi / 48 + rng.uniform(0, 7, (40, 1))
    many = wave(phases, rng.normal(size=phases.shape))
    assert np.mean([bool(list_outliers(values)) for values in many]) <= 0.15


def test_values_between_two_regimes_are_outliers(rng):
    values = rng.normal(rng.choice([-10, 10], 1000))
    values[[100, 400, 800]] = -3, 0, 3
    assert list_outliers(values) == [100, 400, 800]


def test_one_wild_feature_among_many_is_found_even_where_another_is_missing(rng):
    values = rng.normal(size=(600, 32))
    values[[100, 300], 5], values[300, 6] = 8, np.nan
    findings = detect(values, np.arange(600))
    assert np.flatnonzero(findings.score > 1).tolist() == [100, 300]
    band = findings.residuals.compute_band(values, 1.0)
    assert band.find_extreme_features(values)[[100, 300]].tolist() == [5, 5]


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_the_rounding_of_floats_is_not_odd(kind):
    values = np.full(200, 0.3, kind)
    values[77] = np.nextafter(values[0], kind(1))
    assert list_events(values) == []


@pytest.mark.parametrize(
    ("start", "step", "count"), [("2022-01", "D", 800), ("2024-01", "h", 4000)]
)
def test_a_pulse_on_the_first_of_each_month_is_not_odd_but_one_more_is(start, step, count, rng):
    time = pd.date_range(start, periods=count, freq=step)
    values = rng.normal(size=count) + 20 * (time.day == 1)
    assert list_events(values, time.to_numpy()) == []
    values[410] += 20
    assert list_outliers(values, time.to_numpy()) == [410]


def test_the_noise_scale_is_local(rng):
    loud, fine = rng.normal(size=2000), rng.normal(0, 0.3, 2000)
    loud[700:1000] *= 6
    loud[1500], fine[:1500] = 8, fine[:1500].round()
    assert (list_outliers(loud), list_outliers(fine)) == ([1500], [])


@pytest.mark.parametrize("wet", [0.1, 0.3, 0.5, 0.7])
def test_rain_has_few_outliers_and_no_events_however_often_it_falls(wet, rng):
    many = rng.gamma(0.7, size=(20, 800)) * (rng.random((20, 800)) < wet)
    assert np.mean([len(list_outliers(values)) for values in many]) < 0.01 * 800
    assert np.mean([bool(list_events(values)) for values in many]) <= 0.1


@pytest.mark.parametrize("digits", [4, 12])
@pytest.mark.parametrize(
    "profile",
    [
        lambda depth: 10 * np.exp(-6 * depth) + 3 * depth + np.sin(9 * depth),
        lambda depth: 8 * np.exp(-15 * depth) + 7 * depth + 0.5 * np.sin(7 * depth),
        lambda depth: 20 * depth + 2 * erfc(depth / 0.1),
        lambda depth: np.exp(-(((depth - 0.3) / 0.15) ** 2)),
    ],
)
def test_a_smooth_profile_has_no_events_but_a_large_step_in_it_has(profile, digits):
    values = profile(np.linspace(0, 1, 400)).round(digits)
    assert list_events(values) == []
    values[100:140] -= 3 * np.ptp(values)
    assert pytest.approx((100, 139), abs=3) in [event[:2] for event in list_events(values)]


def test_uneven_time_is_taken_into_account(rng):
    time = rng.exponential(size=1500).cumsum()
    values = 20 * np.sin(time / 10) + rng.normal(size=1500)
    values[500] += 9
    values[900:1000] += 12
    (spike,), ((first, last, kind),) = list_outliers(values, time), list_events(values, time)
    assert (spike, first, last) == pytest.approx((500, 900, 999), abs=5) and kind == "level"


def test_a_gap_is_an_event_but_weekends_and_padding_are_not(rng):
    time = pd.date_range("2024-01-01", periods=24 * 25, freq="h")
    time = time[time.day_of_week < 5].to_numpy()
    values = rng.normal(size=len(time))
    assert list_events(values, time) == []
    values[150:180] = values[-40:] = np.nan
    assert list_events(values) == [(150, 179, "gap")]


def test_windows_can_be_named_or_left_out(rng):
    values = cases.with_incident("outage", True, rng)[0]
    assert np.isnan(detect(values, windows=()).events.event_score).all()
    short, long = (detect(values, windows=(length,)).events.event_score for length in (5, 300))
    assert short.max() > 1 and long.max() > 1 and not np.allclose(short, long)


@given(
    st.lists(
        st.floats(allow_infinity=False) | st.sampled_from([0.0, 1.0]), min_size=3, max_size=60
    ),
    st.integers(1, 12),
    st.lists(st.floats(-1e9, 1e9) | st.sampled_from([0.0, np.nan]), min_size=1, max_size=9),
)
def test_any_values_at_any_times_get_finite_scores(values, repeats, pauses):
    values = np.tile(values, repeats)
    time = np.resize(pauses, len(values)) + np.arange(len(values)) * (repeats % 2)
    timeline = Timeline(Times.of([time], np.array([0, len(values)])))
    findings, present = detect(values, time), ~np.isnan(timeline.in_time_order(values))
    for scores in (findings.score[present], findings.events.event_score[present]):
        assert np.isfinite(scores).all() and (scores >= 0).all()


def test_two_features_that_move_together_are_odd_where_they_part(rng):
    common = 10 * rng.normal(size=800)
    values = np.stack([common, 100 - 3 * common, 0 * common], axis=1) + rng.normal(size=(800, 3))
    values[200, :2], values[500:560, 0] = (10, 130), values[500:560, 0] + 3.5
    findings = detect(values, np.arange(800))
    ((first, last, kind),) = (e for e in list_events(values, np.arange(800)) if e[2] != "spike")
    assert (first, last) == pytest.approx((500, 559), abs=8) and kind == "level"
    assert np.flatnonzero(findings.score > 1).tolist() == [200]
    assert (findings.event_share[530] > 90).tolist() == [True, True, False]


@pytest.mark.parametrize("rate", [1, 3, -3])
def test_growth_with_noise_in_proportion_is_healthy_but_a_dip_in_it_is_not(rate, rng):
    many = np.exp(rate * np.linspace(0, 1, 1500)) * (1 + 0.03 * rng.normal(size=(20, 1500)))
    assert np.mean([bool(list_events(values)) for values in many]) <= 0.2
    many[0, 500:600] *= 0.6
    assert (detect(many[0]).events.event_score[500:600] > 1).all()
