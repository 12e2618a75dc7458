import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import savgol_filter

from sweepengine.errors import InputError
from sweepengine.methods.batch import Batch
from sweepengine.methods.outliers.score import outlier_scores
from sweepengine.methods.prepare.detrend import check_detrend, fit_trend

KINDS = ["linear", "savgol", "median", "auto", "emd"]
ROBUST = ["median", "auto"]
ROWS = np.arange(400)
NOISE = np.random.default_rng(0).normal(size=400)
BENT = NOISE + 30 * (ROWS / 400) ** 2


def compute_trend(values, kind, time=None):
    return fit_trend(np.asarray(values, dtype=float)[:, None], time, kind)[:, 0]


@pytest.mark.parametrize(
    ("spelling", "name"),
    [("Savitzky-Golay", "savgol"), ("EMD", "emd"), ("rolling_median", "median")],
)
def test_spellings_give_the_canonical_name(spelling, name):
    assert check_detrend(spelling) == name


def test_an_unknown_kind_is_refused_with_the_choices():
    with pytest.raises(InputError, match=r"'cubic'.*linear, savgol"):
        check_detrend("cubic")


def test_importing_loads_no_slow_library():
    script = "import sys, sweepengine.methods.prepare.detrend\n"
    script += "print({'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_linear_is_the_least_squares_line_in_time():
    time = np.random.default_rng(1).uniform(0, 50, 400)
    expected = np.polyval(np.polyfit(time, BENT, 1), time)
    np.testing.assert_allclose(compute_trend(BENT, "linear", time), expected, atol=1e-9)


def test_savgol_equals_scipy_on_even_time():
    np.testing.assert_allclose(compute_trend(BENT, "savgol"), savgol_filter(BENT, 51, 3), atol=1e-8)


def test_savgol_is_a_local_cubic_on_uneven_time():
    time = np.random.default_rng(2).exponential(size=400).cumsum() + 300 * (ROWS > 150)
    windows = [slice(start, start + 51) for start in np.clip(ROWS - 25, 0, 349)]
    expected = [
        np.polynomial.Polynomial.fit(time[window], BENT[window], 3)(center_time)
        for center_time, window in zip(time, windows, strict=True)
    ]
    np.testing.assert_allclose(compute_trend(BENT, "savgol", time), expected, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("slope", [0, 0.2, 20])
def test_a_slope_leaves_the_noise_even_at_the_ends(kind, slope):
    error = compute_trend(NOISE + slope * ROWS, kind) - slope * ROWS
    assert np.abs(error).max() < 1.5
    assert error.std() < 0.4


@pytest.mark.parametrize("kind", KINDS)
def test_row_order_and_units_do_not_matter(kind):
    expected = compute_trend(BENT, kind)
    order = np.random.default_rng(3).permutation(400)
    dates = np.datetime64("2024-01-01", "ns") + order
    np.testing.assert_allclose(compute_trend(BENT[order], kind, dates), expected[order], atol=1e-6)
    np.testing.assert_allclose(
        compute_trend(BENT * 1e-12, kind, ROWS / 10) * 1e12, expected, atol=1e-6
    )
    np.testing.assert_allclose(compute_trend(BENT + 1e12, kind) - 1e12, expected, atol=0.05)


@pytest.mark.parametrize("time", [np.zeros(400), np.where(ROWS % 7 == 3, np.nan, ROWS)])
def test_useless_times_are_taken_from_the_row_order(time):
    np.testing.assert_allclose(compute_trend(BENT, "savgol", time), compute_trend(BENT, "savgol"))


def test_features_are_fitted_apart_and_a_constant_one_is_its_own_trend():
    trend = fit_trend(np.column_stack([np.full(400, 7.0), BENT]), None, "auto")
    np.testing.assert_array_equal(
        trend, np.column_stack([[7.0] * 400, compute_trend(BENT, "auto")])
    )


@pytest.mark.parametrize("kind", ROBUST)
def test_robust_kinds_follow_a_level_shift_but_no_spike_or_short_run(kind):
    signal = 0.1 * ROWS + 25 * (ROWS >= 170)
    anomalies = 1e9 * (ROWS == 50) + 10 * ((ROWS >= 300) & (ROWS < 306)) - 9 * (ROWS == 399)
    assert np.abs(compute_trend(signal + NOISE + anomalies, kind) - signal).max() < 1.5


@pytest.mark.parametrize("kind", KINDS)
def test_counts_without_a_trend_keep_their_levels(kind):
    counts = np.random.default_rng(4).poisson(0.3, 400)
    assert set(counts - compute_trend(counts, kind)) <= set(range(-1, 5))


@pytest.mark.parametrize("kind", ROBUST)
@pytest.mark.parametrize("signal", [0.1 * ROWS, 1e12 + 0.01 * ROWS, 0.3 * (ROWS // 100 % 2)])
def test_a_series_without_noise_leaves_only_its_spike(kind, signal):
    values = signal + 5 * (ROWS == 250)
    assert np.flatnonzero(values - compute_trend(values, kind)).tolist() == [250]


@pytest.mark.filterwarnings("error")
@given(
    st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 40)), min_size=3, max_size=60),
    st.sampled_from([1, 1e-12, 1e9]),
)
def test_ties_and_repeated_times_give_a_trend_near_the_values(rows, unit):
    levels, time = np.array(rows).T
    for kind in KINDS:
        assert np.abs(compute_trend(levels * unit, kind, time)).max() <= 12 * unit


@pytest.mark.parametrize("kind", ["linear", "median", "auto"])
@pytest.mark.parametrize("n", [3, 5, 6])
def test_detrending_invents_no_outliers_in_a_few_points(kind, n):
    noise = np.random.default_rng(n).normal(size=(200, n))
    residuals = Batch.of([(values - compute_trend(values, kind))[:, None] for values in noise])
    assert (outlier_scores(residuals).reshape(-1, n) > 1).any(axis=1).mean() < 0.1
