"""Ten years of monthly readings: few rows, at calendar intervals that are not all equal."""

import numpy as np
import pandas as pd
import pytest

import sweepengine as se

MONTHS = pd.date_range("2010-01", periods=120, freq="MS")


def make_monthly_series(seed):
    noise = np.random.default_rng(seed).normal(0, 0.2, len(MONTHS))
    return pd.Series(2 * np.sin(np.arange(len(MONTHS)) * np.pi / 6) + noise, MONTHS)


@pytest.mark.parametrize("seed", range(5))
def test_a_spike_within_the_seasonal_range_is_the_only_outlier(seed):
    series = make_monthly_series(seed)
    series.iloc[33] += 3
    assert se.sweep(series, grids=[]).outliers().row.tolist() == [33]


@pytest.mark.parametrize("seed", range(5))
def test_a_shift_of_ten_months_is_one_event(seed):
    series = make_monthly_series(seed)
    series.iloc[65:75] += 3
    events = se.sweep(series, grids=[]).events()
    assert events[["first_row", "last_row", "kind"]].to_numpy().tolist() == [[65, 74, "level"]]
