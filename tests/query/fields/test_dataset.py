import json
import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import sweepengine as se
from sweepengine.layout import Layout
from tests.samples import plan_only

DAYS = pd.date_range("2024-01-01", periods=60, unit="ns")
LAT = xr.Variable("lat", np.float32([30.1, 20.1, 10.1]), {"units": "degrees_north"})
LON = xr.Variable("lon", [0.0, 10.0, 200.1, 350.0], {"units": "degrees_east", "range": [0, 360]})


def sweep(data, **options):
    return se.sweep(data, se.KMeansGrid([2, 3]), progress=False, **options)


def noise(*shape):
    return np.random.default_rng(0).uniform(size=shape)


def assert_same_coords(found, given):
    for name in given.coords:
        xr.testing.assert_identical(found[name].variable, given[name].variable)
        assert found[name].dtype == given[name].dtype or given[name].dtype.kind == "U"


@pytest.fixture(scope="module")
def field():
    values = noise(60, 3, 4)
    values[7, 1, 2], values[:, 0, 0], values[3, 2, 3] = 40, np.nan, np.nan
    coords = {"time": DAYS, "lat": LAT, "lon": LON, "depth": np.int16(5)}
    return xr.DataArray(values, coords, ("time", "lat", "lon"), "sst", {"units": "K"})


@pytest.fixture(scope="module")
def swept(field):
    return sweep(field)


def test_a_field_comes_back_on_its_own_grid(field, swept):
    found = swept.to_xarray()
    assert all(variable.chunks for variable in found.data_vars.values())
    assert_same_coords(found, field)
    xr.testing.assert_identical(found.value.rename("sst"), field)
    xr.testing.assert_equal(found.cleaned, field.where(field < 40))
    assert found.n_outliers.dims == ("lat", "lon") and found.n_outliers[1, 2] == 1
    assert field.where(found.n_outliers == 0).count() == 10 * 60 - 1


def test_land_is_missing_and_not_clean(swept):
    land = swept.to_xarray().isel(lat=0, lon=0).compute()
    assert land.status == "empty"
    assert all(one.isnull().all() for one in land.data_vars.values() if one.dtype.kind == "f")


@pytest.mark.parametrize("sensitivity", [1, 3])
def test_the_counts_are_those_of_ranking_even_for_a_series_that_has_stopped(sensitivity):
    table = pd.DataFrame(noise(300, 5), pd.date_range("2024", periods=300), list("abcde"))
    table.iloc[100:140, 0] += 5
    table.iloc[50, 1], table["e"] = 9, 1
    result = sweep({**table, "stopped": table.d[:200]})
    found = result.to_xarray(sensitivity=sensitivity).compute()
    ranking = result.ranking(sensitivity=sensitivity).set_index("series").loc[result.series]
    for name in ("n_outliers", "n_events", "top_score"):
        assert_array_equal(found[name], ranking[name].to_numpy(float, na_value=np.nan))
    assert found.n_events.sel(series=["a", "b", "stopped"]).min() >= 1
    assert found.event_score.sel(series="stopped")[199] > 1
    assert "1 stopped early" in repr(result)


@pytest.mark.parametrize("options", [{}, {"k": 3}, {"rule": "distant", "n": 2}])
def test_the_maps_and_cubes_agree_with_the_tables(swept, options):
    found, name = swept.to_xarray(**options).isel(lat=1, lon=2).compute(), "lat=20.1/lon=200.1"
    points = swept.points(name, **options)
    for column in ("label", "score", "outlier", "event_score"):
        assert_array_equal(found[column], points[column].astype(np.float32))
    assert found.cleaned.isnull().sum() == found.n_outliers == points.outlier.sum()
    assert found.k == found.n_clusters == points.label.nunique()
    if not options:
        for table in (swept.best(series=name), swept.ranking(series=name)):
            for column in table.columns.intersection(list(found)):
                assert_array_equal([found[column].item()], table[column].tolist())


@pytest.mark.parametrize(
    ("wanted", "lons"),
    [((-170, -120), [200.1]), ((350, 10), [0, 10, 350]), (-159.9, [200.1]), ((-180, 180), LON)],
)
def test_where_wraps_longitudes(swept, wanted, lons):
    assert_array_equal(swept.to_xarray(where={"lon": wanted}).lon, lons)


@pytest.mark.parametrize("name", ["out.nc", "out.zarr"])
@pytest.mark.filterwarnings("error::UserWarning", "error::FutureWarning")
def test_an_export_reads_back_the_same_with_its_provenance(field, swept, tmp_path, name):
    for dataset in (swept.to_xarray()[["value"]], swept.to_xarray()):  # the second replaces it
        swept.export(dataset, tmp_path / name)
    with xr.open_dataset(tmp_path / name) as back:
        xr.testing.assert_equal(back, dataset)
        assert_same_coords(back, field)
        assert json.loads(back.sweepengine_provenance) == swept.provenance()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_zarr_export_replaces_no_other_folder(field, swept, tmp_path):
    field.to_zarr(tmp_path / "mine.zarr", consolidated=False)
    with pytest.raises(se.InputError, match="no earlier export"):
        swept.export(swept.to_xarray(), tmp_path / "mine.zarr")


def test_the_dataset_works_with_xarrays_own_writer_and_in_other_processes(swept, tmp_path):
    pickle.loads(pickle.dumps(swept.to_xarray())).to_netcdf(tmp_path / "own.nc")
    assert xr.load_dataset(tmp_path / "own.nc").outlier.sum() == len(swept.outliers()) == 1


@pytest.mark.parametrize(
    "time",
    [
        xr.date_range("0850-01-16 12:00", periods=60, freq="30D", calendar="360_day"),
        xr.date_range("2099-12-01", periods=60, freq="25h", calendar="noleap"),
        pd.to_timedelta(np.arange(60) * 1.5, "h"),
        np.arange(60, dtype=np.float32) / 10,
        np.arange(60, dtype=np.int16),
    ],
)
def test_times_and_labels_of_every_type_come_back(time):
    coords = {
        "start": pd.to_datetime(["2020-01-01 00:00", "2020-01-01 06:30"]),
        "lead": pd.to_timedelta([6, 12], "h"),
        "wet": ("lead", [True, False]),
        "time": ("time", time, {"long_name": "model time"}),
    }
    given = xr.DataArray(noise(2, 60, 2), coords, ("start", "time", "lead"))
    found = sweep(given).to_xarray()
    assert_same_coords(found, given)
    xr.testing.assert_equal(found.value, given)


def test_single_precision_stays_single(field):
    found = sweep(given := field.astype(np.float32)).to_xarray().compute()
    assert found.value.dtype == found.cleaned.dtype == found.score.dtype == np.float32
    xr.testing.assert_equal(found.value, given)


def test_a_curvilinear_grid_keeps_all_its_coordinates_under_a_filter():
    lat, lon = np.float32([[1, 2, 3], [2, 3, 4]]), np.float32([[5, 6, 7], [4, 5, 6]])
    coords = {"nav_lat": (("y", "x"), lat), "nav_lon": (("y", "x"), lon), "time": DAYS}
    given = xr.DataArray(noise(60, 2, 3), coords, ("time", "y", "x"))
    result = sweep(given)
    xr.testing.assert_equal(result.to_xarray().value, given)
    part = result.to_xarray(where={"nav_lat": 3})
    xr.testing.assert_equal(part.value, given.where(given.nav_lat == 3)[..., 1:])


def test_places_that_are_repeated_at_every_step_are_coordinates():
    dims, lat = ("time", "y", "x"), noise(2, 3)
    coords = {"lat": (dims, np.broadcast_to(lat, (60, 2, 3))), "drift": (dims, noise(60, 2, 3))}
    found = sweep(xr.DataArray(noise(60, 2, 3), coords, dims)).to_xarray()
    assert list(found.coords) == ["lat"]
    assert_array_equal(found.lat, lat)


@pytest.mark.parametrize("names", [["sst"], ["sst", "salt"]])
def test_the_variables_of_a_file_go_by_their_own_names(field, tmp_path, names):
    data = xr.Dataset(dict.fromkeys(names, field)).copy(deep=True)
    data.lat.attrs["bounds"] = "lat_bnds"
    data.to_netcdf(tmp_path / "ocean.nc")
    result = sweep(tmp_path / "ocean.nc")
    assert len(names) == 1 or list(result.to_xarray()["variable"]) == names
    result.export(result.to_xarray(variable="sst"), tmp_path / "out.nc")
    back = xr.load_dataset(tmp_path / "out.nc")
    xr.testing.assert_equal(back.value, field)
    assert "bounds" not in back.lat.attrs and "_FillValue" not in back.lat.encoding


def test_stacked_cells_unstack_again(field, tmp_path):
    result = sweep(given := field.stack(cell=("lat", "lon")).dropna("cell", how="all"))
    xr.testing.assert_equal(result.to_xarray().value, given)
    result.export(result.to_xarray(), tmp_path / "out.nc")
    assert_array_equal(xr.load_dataset(tmp_path / "out.nc").lat, given.lat)


def test_dimensions_may_have_the_names_of_results(field):
    found = sweep(given := field.rename(lat="k", lon="variable")).to_xarray()
    xr.testing.assert_equal(found.value, given)
    assert found.result_k.dims == ("k", "variable")


def test_peers_are_one_table_with_a_named_row_for_each(field):
    result = sweep(field, peers=True)
    found, points = result.to_xarray().sel(series="peers"), result.points("peers")
    assert list(found["name"].values) == points["name"].tolist()
    assert_array_equal(found.score, points.score)


def test_several_variables(field):
    data = xr.Dataset({"sst": field, "salt": (field + 1).assign_attrs(units="psu")})
    result = sweep(data)
    both = result.to_xarray()
    assert both.value.dims == ("variable", *field.dims) and list(both.units) == ["K", "psu"]
    xr.testing.assert_identical(result.to_xarray(variable="salt").value.rename("salt"), data.salt)
    unlike = sweep(data.assign(salt=data.salt.mean("lon"))).to_xarray()
    assert (unlike.sst_n_outliers.dims, unlike.salt_n_outliers.dims) == (("lat", "lon"), ("lat",))
    joint = sweep(data, features=["sst", "salt"]).to_xarray()
    assert_array_equal(joint.value.sel(feature="salt"), data.salt)


def test_parts_of_a_grid_swept_in_turn_make_one_map(field, tmp_path):
    for part in (field[:, 2:], field[:, :2, :3]):
        result = sweep(part, store=tmp_path / "run.zarr")
    expected = field.where((field.lat < 15) | (field.lon < 300))
    xr.testing.assert_equal(result.to_xarray().value, expected)


def test_without_a_layout_as_in_format_1_the_names_give_the_grid(field, monkeypatch):
    monkeypatch.setattr(Layout, "to_json", lambda _: "")
    result = sweep(field)
    assert result.about(result.series[0]).layout == ""
    found = result.to_xarray().value
    assert found.dims == field.dims
    assert_array_equal(found, field)


def test_a_repeated_label_keeps_both_places():
    given = xr.DataArray(noise(3, 60), {"site": ["b", "a", "b"], "time": DAYS})
    xr.testing.assert_equal(sweep(given).to_xarray().value, given)


def test_stations_keep_their_own_times():
    time = DAYS.to_numpy() + np.array([[0], [5]], "timedelta64[h]")
    given = xr.DataArray(noise(2, 60), {"time": (("site", "obs"), time)}, ("site", "obs"))
    xr.testing.assert_equal(sweep(given).to_xarray().value.compute(), given)


def test_a_table_gives_series_by_time():
    table = pd.DataFrame(noise(60, 2), DAYS, ["a", "b"])
    found = sweep(table).to_xarray()
    assert found.value.dims == ("series", "time")
    assert_array_equal(found.time, DAYS)
    assert_array_equal(found.value.sel(series="b"), table.b)


def test_series_that_share_nothing_give_series_by_row(result, data):
    found = result.to_xarray().compute()
    assert found.label.dims == ("series", "row") and list(found.series) == result.series
    assert_array_equal(found.value.sel(series="blobs", feature=["x", "score"])[:120], data["blobs"])
    assert found.score.sel(series="calm2").count() == 60
    assert found.n_outliers.sel(series="flat").isnull()


def test_a_series_swept_again_is_not_mixed_into_an_earlier_dataset(tmp_path):
    earlier = sweep({"a": noise(60)}, store=tmp_path / "run.zarr").to_xarray()
    sweep({"a": noise(70) + 1}, store=tmp_path / "run.zarr", replace=True)
    with pytest.raises(se.StoreError, match="call it again"):
        earlier.compute()


def test_a_series_that_is_finished_later_does_not_spoil_an_earlier_dataset(tmp_path):
    data, store = {"a": noise(60), "b": noise(70)}, tmp_path / "run.zarr"
    sweep({"a": data["a"]}, store=store)
    plan_only(data, se.KMeansGrid([2, 3]), store=store)
    with pytest.warns(se.UnfinishedWarning):
        earlier = se.open(store).to_xarray()
    assert list(earlier.status.values) == ["ok", "pending"]
    sweep(data, store=store)
    assert list(earlier.value.count("row").values) == [60, 0]
