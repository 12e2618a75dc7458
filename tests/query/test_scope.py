import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweepengine as se


@pytest.fixture(scope="module")
def fleet():
    hours = pd.date_range("2024-03-01", periods=24 * 40, freq="h", tz="Asia/Tokyo")
    values = np.linspace(0, 1, len(hours))
    data = {"live": pd.Series(values, hours), "stopped": pd.Series(values, hours)[:-20]}
    return se.sweep(data, se.KMeansGrid(2), progress=False)


@pytest.mark.parametrize(
    ("start", "end", "n_live", "n_stopped"),
    [
        ("-1d", None, 25, 5),
        ("-1.5 hours", None, 2, 0),
        ("-1w", "-6d", 25, 25),
        ("-1mo", None, 31 * 24 + 1, 31 * 24 - 19),
        (pd.Timedelta(hours=-2), None, 3, 0),
    ],
)
def test_a_span_counts_back_from_the_latest_time_of_the_store(fleet, start, end, n_live, n_stopped):
    for name, expected in (("live", n_live), ("stopped", n_stopped)):
        assert len(fleet.points(name, start=start, end=end)) == expected


@pytest.mark.parametrize("start", ["-1m", "-1.5mo", "-99999999999y"])
def test_a_span_that_is_unclear_or_too_long_is_refused(fleet, start):
    with pytest.raises(se.InputError, match="span"):
        fleet.outliers(start=start)


def test_negative_times_stay_numbers():
    ages = pd.Series(np.linspace(0, 1, 50), np.arange(-40.0, 10))
    result = se.sweep(ages, se.KMeansGrid(2), progress=False)
    assert result.points(start="-1e1", end=-5).time.tolist() == list(range(-10, -4))
    with pytest.raises(se.InputError, match="No series has dates"):
        result.points(start="-1d")


@pytest.fixture(scope="module")
def forecasts():
    coords = {
        "lat": np.float32([0.1, 10.1, 20.1]),
        "lead": pd.to_timedelta([6, 36], "h"),
        "start": ("lead", pd.to_datetime(["2020-01-01", "2020-07-01"])),
        "member": ("lat", [1, 2, 3]),
        "coast": ("lat", ["west", "", "east"]),
        "time": np.arange(30),
    }
    values = np.random.default_rng(0).uniform(size=(3, 2, 30))
    return xr.DataArray(values, coords, ("lat", "lead", "time"))


@pytest.fixture(scope="module")
def located(forecasts):
    return se.sweep(forecasts, se.KMeansGrid(2), progress=False)


@pytest.mark.parametrize(
    ("where", "count"),
    [
        ({"lat": 10.1}, 2),
        ({"lat": "10.1"}, 2),
        ({"lat": xr.DataArray(np.float32(10.1))}, 2),
        ({"lat": (10.1, 0.1)}, 4),
        ({"lat": (10.1, None)}, 4),
        ({"lat": ("", 0.1)}, 2),
        ({"lat": slice(5, 30)}, 4),
        ({"member": "2", "lead": "36h"}, 1),
        ({"start": ("2020-06", "2021")}, 3),
        ({"start": pd.Timestamp("2020-01-01")}, 3),
        ({"coast": "east"}, 2),
    ],
)
def test_where_takes_values_and_ranges_of_every_type(located, where, count):
    assert len(located.best(where=where)) == count


def test_a_where_that_matches_nothing_names_the_nearest_value(located):
    with pytest.raises(se.InputError, match=r"0\.1 to 20\.1, the nearest being 10\.1"):
        located.outliers(where={"lat": "10"})


def test_tables_have_the_inputs_own_coordinates(forecasts, located, tmp_path):
    table = located.status()
    n_points = table.set_index(["lat", "lead"]).n_points.to_xarray()
    assert forecasts.where(n_points == 30).count() == forecasts.size
    assert table.coast.isna().sum() == 2
    for name, read in (("out.json", pd.read_json), ("out.csv", pd.read_csv)):
        located.export(table, tmp_path / name)
        first = read(tmp_path / name).iloc[0]
        assert (first.lat, pd.Timedelta(first.lead)) == (0.1, pd.Timedelta(hours=6))


def test_a_pattern_also_matches_after_a_slash():
    names = ["fleet/host-1", "fleet/ghost-2", "host-3", "old/fleet/host-3"]
    result = se.sweep(dict.fromkeys(names, np.arange(9.0)), [], progress=False)
    assert result.status("host-*").series.tolist() == [names[0], *names[2:]]
    assert result.status("host-3").series.tolist() == ["host-3"]  # an exact name wins
    assert len(result.points("host-1")) == 9
