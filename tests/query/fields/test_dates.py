import cftime
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweepengine as se

VALUES = np.random.default_rng(0).normal(size=60)


def read_dates(path):
    with xr.open_dataset(path, decode_times=False) as dataset:
        time = dataset.time
        return [date.isoformat() for date in cftime.num2date(time, time.units, time.calendar)]


@pytest.mark.parametrize("calendar", ["standard", "proleptic_gregorian", "julian", "noleap"])
@pytest.mark.parametrize("year", [800, 1500, 1582, 1677, 2262, 2300])
def test_dates_of_any_year_are_exported_as_they_were_read(tmp_path, year, calendar):
    attrs = {"units": f"days since {year:04}-01-01", "calendar": calendar}
    time = xr.Variable("time", np.arange(60) * 9.5, attrs)
    xr.Dataset({"level": ("time", VALUES)}, {"time": time}).to_netcdf(tmp_path / "in.nc")
    result = se.sweep(tmp_path / "in.nc", [], progress=False)
    result.export(result.to_xarray()[["cleaned"]], tmp_path / "out.nc")
    assert read_dates(tmp_path / "out.nc") == read_dates(tmp_path / "in.nc")


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet", "txt"])
def test_nanosecond_dates_can_lie_beside_dates_outside_their_range(tmp_path, suffix):
    indexes = {
        name: pd.date_range(start, periods=60, unit=unit)
        for name, start, unit in [("a", "1500", "s"), ("b", "2024", "ns"), ("c", "2300", "us")]
    }
    data = {name: pd.Series(VALUES, index) for name, index in indexes.items()}
    result = se.sweep(data, [], progress=False)
    assert result.to_xarray().time[:, 0].dt.year.values.tolist() == [1500, 2024, 2300]
    assert result.points().time[::60].dt.year.tolist() == [1500, 2024, 2300]
    assert len(result.cleaned(wide=True)) == 180
    for table in (result.points(), result.stream("points")):
        result.export(table, path := tmp_path / f"out.{suffix}")
        assert suffix == "parquet" or "1500-01-01" in path.read_text()


def test_durations_beyond_the_nanosecond_range_are_kept():
    lead = (np.arange(60) * 3650).astype("m8[D]").astype("m8[s]")
    result = se.sweep(xr.DataArray(VALUES, {"lead": lead}, name="x"), [], progress=False)
    np.testing.assert_array_equal(result.to_xarray().lead, lead)
