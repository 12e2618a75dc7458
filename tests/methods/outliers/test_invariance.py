"""Findings do not depend on the unit, the offset, the sign, the type, the sampling or the batch."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from sweepengine.methods.outliers.detection import find_in_time
from sweepengine.methods.outliers.events import find_events
from sweepengine.methods.outliers.settings import Detection
from sweepengine.methods.outliers.timeline import Timeline, Times

GENERATORS = {
    "Gaussian": lambda rng, n: rng.normal(size=n),
    "seasonal": lambda rng, n: 6 * np.sin(np.arange(n) * np.pi / 12) + rng.normal(size=n),
    "random walk": lambda rng, n: rng.normal(size=n).cumsum(),
    "rounded": lambda rng, n: rng.normal(0, 0.7, n).round(),
    "idle": lambda rng, n: np.zeros(n),
    "skewed": lambda rng, n: rng.lognormal(0, 0.6, n),
    "bursty": lambda rng, n: np.exp(lfilter([0.4], [1, -0.8], rng.normal(size=n))),
}
kinds, seeds = st.sampled_from(list(GENERATORS)), st.integers(0, 10**6)


def generate_faulty_series(kind, seed, length=900):
    rng = np.random.default_rng(seed)
    values = GENERATORS[kind](rng, length)
    values[length // 9] += 90
    values[length // 2 : length // 2 + 60] -= 40
    return values


def detect_batch(many, times=None):
    bounds = np.cumsum([0, *map(len, many)])
    timeline = Timeline(Times.of(times or [None] * len(many), bounds))
    values = np.concatenate(many).astype(float)[:, None]
    return find_in_time(values, timeline, np.ones(len(many), bool), Detection())


def list_findings(values, time=None):
    findings = detect_batch([values], [time])
    events = find_events(findings.events, np.array([0, len(values)]))
    return np.flatnonzero(findings.score > 1).tolist(), events.rows.tolist(), events.kind.tolist()


@given(
    kinds,
    seeds,
    st.sampled_from([(-1, 0), (1e-12, 0), (1e250, 0), (1.8, 32), (1, 273.15), (1, 1e9)]),
)
def test_findings_do_not_depend_on_unit_offset_or_sign(kind, seed, transform):
    values, (scale, offset) = generate_faulty_series(kind, seed), transform
    outliers, event_rows, _ = expected = list_findings(values)
    assert 100 in outliers and 480 in event_rows
    assert list_findings(values * scale + offset) == expected


@given(kinds, seeds)
def test_findings_do_not_depend_on_float32(kind, seed):
    values = (20 + generate_faulty_series(kind, seed) / 10).round(2)
    assert list_findings(values.astype(np.float32)) == list_findings(values)


@settings(max_examples=15)
@given(st.lists(st.tuples(kinds, seeds, st.integers(3, 700)), min_size=2, max_size=4))
def test_findings_do_not_depend_on_the_other_series_of_a_batch(specifications):
    many = [generate_faulty_series(*specification) for specification in specifications]
    many[0][len(many[0]) // 3 :: 7] = np.nan
    together, apart = detect_batch(many), [detect_batch([values]) for values in many]
    np.testing.assert_array_equal(together.score, np.concatenate([f.score for f in apart]))
    for index, array in enumerate(together.events):
        np.testing.assert_array_equal(array, np.concatenate([f.events[index] for f in apart]))


@pytest.mark.parametrize("kind", GENERATORS)
@pytest.mark.parametrize("dense_rows", [slice(0, 600), slice(2000, 2600), slice(1000, 4000)])
def test_a_more_densely_sampled_stretch_is_no_finding(kind, dense_rows):
    flagged_count = uniform_count = 0
    for seed in range(10):
        values, time = GENERATORS[kind](np.random.default_rng(seed), 6000), np.arange(6000)
        is_sampled = time % 4 == 0
        is_sampled[dense_rows] = True
        flagged_count += bool(list_findings(values[is_sampled], time[is_sampled])[1])
        uniform_count += bool(list_findings(values[: is_sampled.sum()])[1])
    assert flagged_count <= uniform_count + 2


@pytest.mark.parametrize("period", [12, 48, 200, 700])
def test_a_fault_is_found_at_any_number_of_readings_per_cycle(period):
    rng, length = np.random.default_rng(period), 14 * period + 600
    values = 8 * np.sin(np.arange(length) * 2 * np.pi / period) + rng.normal(size=length)
    assert list_findings(values) == ([], [], [])
    values[200] += 10
    values[500:600] += 6
    outliers, event_rows, _ = list_findings(values)
    assert outliers == [200] and len(set(event_rows) ^ {200, *range(500, 600)}) <= 4


@given(kinds, seeds, st.sampled_from([0.3, 1.0, 2.5]))
def test_a_reading_is_an_outlier_exactly_if_it_lies_outside_its_band(kind, seed, threshold):
    values = generate_faulty_series(kind, seed)
    findings = detect_batch([values])
    _, lower, upper = (
        array[:, 0] for array in findings.residuals.compute_band(values[:, None], threshold)
    )
    np.testing.assert_array_equal((values < lower) | (values > upper), findings.score > threshold)


@given(kinds, seeds)
def test_a_higher_threshold_only_drops_whole_events(kind, seed):
    arrays, bounds = detect_batch([generate_faulty_series(kind, seed)]).events, np.array([0, 900])
    every = find_events(arrays, bounds, 0.5)
    for threshold in (1.0, 3.0):
        events, is_kept = find_events(arrays, bounds, threshold), every.score > threshold
        assert events.score.tolist() == every.score[is_kept].tolist()
        assert events.rows[events.starts].tolist() == every.rows[every.starts][is_kept].tolist()
