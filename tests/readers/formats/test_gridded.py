import pickle
import warnings

import dask.array as da
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from sweepengine.errors import InputError
from sweepengine.readers import ReadOptions, find_sources

DAYS = pd.date_range("2024-01-01", periods=4)
CUBE = np.arange(24.0).reshape(2, 4, 3)
GRID = xr.Dataset(
    {"sst": (("lat", "time", "lon"), CUBE, {"units": "K"}), "mask": ("lon", [1, 0, 1])},
    {"time": DAYS, "lat": np.float32([0.1, 0.2]), "lon": [5, 6, 7], "sea": ("lon", list("abc"))},
)


def save(dataset, path):
    if path.suffix == ".nc":
        dataset.to_netcdf(path, engine="netcdf4")
    else:
        dataset.to_zarr(path, zarr_format=2)
    return path


@pytest.mark.parametrize("form", ["memory", "dask", "f.nc", "f.zarr"])
def test_every_position_is_a_series_with_its_coordinates(read, tmp_path, form):
    data = {"memory": GRID, "dask": GRID.chunk(lon=1)}.get(form)
    result = read(save(GRID, tmp_path / form) if data is None else data)
    series = result[("f/" if data is None else "") + "lat=0.2/lon=7"]
    assert len(result) == 6
    assert_array_equal(series.values[:, 0], CUBE[1, :, 2])
    assert_array_equal(series.time, DAYS)
    assert dict(series.about.coords) == {"lat": 0.2, "lon": 7, "sea": "c"}
    assert (series.about.features, series.about.units) == (("sst",), ("K",))


def test_variables_are_series_or_features(read):
    data = xr.Dataset({name: (("host", "t"), CUBE[index].T) for index, name in enumerate("uv")})
    data["host"] = list("abc")
    assert list(read(data)) == ["u/a", "u/b", "u/c", "v/a", "v/b", "v/c"]
    assert list(read(data, value="v")) == ["a", "b", "c"]
    assert_array_equal(read(data, features="u,v")["b"].values, CUBE[:, :, 1].T)
    assert_array_equal(
        read(data.to_dataarray("band"), features="band")["b"].values, CUBE[:, :, 1].T
    )


def test_the_time_dimension_is_never_guessed(read):
    array = xr.DataArray(CUBE[0], dims=("a", "b"))
    with pytest.raises(InputError, match="--time"):
        read(array)
    assert_array_equal(read(array, time="b")["3"].values[:, 0], CUBE[0, 3])


@pytest.mark.parametrize(
    ("attrs", "times"),
    [
        ({"units": "days since 2000-01-01", "calendar": "360_day"}, [2000, 2000.5]),
        ({"units": "years since 1950"}, [0, 180]),
    ],
)
def test_times_that_are_not_dates_become_numbers(read, tmp_path, attrs, times):
    data = xr.Dataset({"v": ("time", [1.0, 2.0])}, {"time": ("time", [0, 180], attrs)})
    assert_array_equal(read(save(data, tmp_path / "f.nc"))["f"].time, times)


def test_netcdf_values_never_written_are_missing(read, tmp_path):
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        file.createDimension("time", 2)
        file.createVariable("v", "f4", "time")[0] = 5
    assert_array_equal(read(tmp_path / "f.nc")["f"].values[:, 0], [5, np.nan])


def test_dask_input_larger_than_memory_is_read_a_block_at_a_time():
    def compute_first_chunk_only(block, block_id=None):
        assert block_id == (0, 0)
        return block

    lazy = da.ones((20_000, 100_000), chunks=(200, -1)).map_blocks(
        compute_first_chunk_only, meta=CUBE[0]
    )
    sources = find_sources(xr.DataArray(lazy, dims=("s", "time")), ReadOptions())
    assert len(sources) == 100
    assert [series.name for series in sources[0].read().series] == list(map(str, range(200)))


def test_a_slice_is_sent_without_the_other_chunks():
    array = xr.DataArray(np.zeros((120, 100_000), np.int8), dims=("s", "time")).chunk(s=10)
    assert len(pickle.dumps(find_sources(array, ReadOptions())[0])) < array.nbytes / 2


@pytest.mark.parametrize("name", ["f.nc", "f.zarr"])
def test_a_large_file_is_split_along_its_chunks(tmp_path, name):
    values = np.arange(70, dtype=np.int8)[:, None].repeat(100_000, axis=1)
    data = xr.Dataset({"v": (("s", "time"), values)})
    data["v"].encoding["chunksizes" if name == "f.nc" else "chunks"] = (30, 50_000)
    sources = find_sources(save(data, tmp_path / name), ReadOptions())
    assert [source.nbytes // 800_000 for source in sources] == [30, 40]
    last = sources[1].read().series[-1]
    assert (last.name, last.values.mean()) == ("f/69", 69)


@pytest.mark.parametrize("name", [None, "series", "time", "load"])
def test_a_dimension_may_be_called_series(read, name):
    array = xr.DataArray(CUBE[0].T, {"series": list("abc"), "time": DAYS}, name=name)
    assert_array_equal(read(array)["b"].values[:, 0], CUBE[0, :, 1])


@pytest.mark.parametrize(("dim", "options"), [("series", {}), ("host", {"id": "host"})])
def test_series_run_along_the_dimension_that_does_not_name_them(read, dim, options):
    array = xr.DataArray(CUBE[0], {dim: list("abc")}, ["x", dim])
    assert_array_equal(read(array, **options)["b"].values[:, 0], CUBE[0, :, 1])


def write_netcdf(path, sizes, variables, format="NETCDF4"):
    """Each variable is dimensions, type, values and attributes. Masked values stay unwritten."""
    with netCDF4.Dataset(path, "w", format=format) as file:
        for dim, size in sizes.items():
            file.createDimension(dim, size)
        for name, (dims, dtype, values, attrs) in variables.items():
            variable = file.createVariable(name, dtype, dims, fill_value=attrs.get("_FillValue"))
            variable.setncatts({key: item for key, item in attrs.items() if key != "_FillValue"})
            variable.set_auto_scale(False)
            variable[: len(values)] = values
    return path


SINCE = {"units": "days since 2024-01-01"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("dtype", "attrs"),
    [
        ("f4", {"valid_range": np.float32([0, 50])}),
        ("f8", {"valid_max": 50.0, "missing_value": [1.0, 2.0], "_FillValue": -7.0}),
        ("i2", {"scale_factor": 0.5, "add_offset": 100.0, "valid_min": np.int16(0)}),
        ("i2", {"scale_factor": 1e-4, "valid_range": [30.0, 100.0]}),
        ("i4", {}),
        ("i1", {"_Unsigned": "true", "_FillValue": np.int8(2)}),
    ],
)
def test_netcdf_is_masked_as_netcdf4_masks_it(read, tmp_path, dtype, attrs):
    variables = {"v": ("time", dtype, [-7, 1, 2, 30, 60], attrs)}
    path = write_netcdf(tmp_path / "f.nc", {"time": 7}, variables)
    result = read(path)["f"].values[:, 0]
    with warnings.catch_warnings(action="ignore"), netCDF4.Dataset(path) as file:
        assert_array_equal(result, file["v"][:].astype(float).filled(np.nan))
    assert 2 <= np.isnan(result).sum() < 7


@pytest.mark.parametrize("valid_range", [[0, 10], [100.0, 105.0]], ids=["packed", "unpacked"])
@pytest.mark.parametrize("name", ["f.nc", "f.zarr"])
def test_a_valid_range_holds_in_files_and_in_opened_datasets(read, tmp_path, name, valid_range):
    data = xr.Dataset({"v": ("time", [101.0, 105.0, 105.5], {"valid_range": valid_range})})
    data.v.encoding = {"dtype": "i2", "scale_factor": 0.5, "add_offset": 100.0, "_FillValue": -1}
    path = save(data, tmp_path / name)
    assert_array_equal(read(path)["f"].values[:, 0], [101, 105, np.nan])
    with xr.open_dataset(path) as opened:
        assert_array_equal(read(opened.load())["v"].values[:, 0], [101, 105, np.nan])
        assert opened.v[2] == 105.5


def test_a_valid_range_that_predates_a_conversion_of_units_is_ignored(read, notes):
    kelvin = xr.DataArray([290.0, 291, 999], dims="time", attrs={"valid_range": [150, 350]})
    assert_array_equal(read(kelvin)["series"].values[:, 0], [290, 291, np.nan])
    celsius = (kelvin - 273).assign_attrs(kelvin.attrs)
    assert_array_equal(read(celsius)["series"].values[:, 0], [17, 18, 726])
    assert "valid range is ignored" in notes(celsius)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("attrs", "second"),
    [
        (SINCE, np.datetime64("2024-01-01T00:00:00.250")),
        (SINCE | {"calendar": "noleap"}, 2024 + 0.25 / 86_400 / 365),
    ],
)
def test_times_never_written_are_missing(read, tmp_path, attrs, second):
    variables = {"time": ("time", "f8", [0, 0.25], attrs | {"units": "seconds since 2024-1-1"})}
    variables["v"] = ("time", "f4", [1, 2, 3], {})
    time = read(write_netcdf(tmp_path / "f.nc", {"time": 3}, variables))["f"].time
    assert time[1] == second and np.isnan(time[2])


@pytest.mark.parametrize(
    "layout",
    [
        {
            "count": ("station", "i4", [2, 0, 3], {"sample_dimension": "obs"}),
            "time": ("obs", "f8", [0, 1, 1, 2, 3], SINCE),
            "v": ("obs", "f4", [1, 2, 7, 8, 9], {}),
        },
        {
            "owner": ("obs", "i4", [2, 0, 0, 2, 2], {"instance_dimension": "station"}),
            "time": ("obs", "f8", [1, 0, 1, 2, 3], SINCE),
            "v": ("obs", "f4", [7, 1, 2, 8, 9], {}),
        },
        *(
            {
                "time": (
                    dims,
                    "f8",
                    turn([[0, 1, *[-1] * 4], [-1] * 6, [1, 2, 3, -1, -1, -1]]),
                    SINCE | {"_FillValue": -1},
                ),
                "v": (
                    dims,
                    "f4",
                    turn([[1, 2, 0, 0, 0, 0], [0] * 6, [7, 8, 9, 0, 0, 0]]),
                    {"_FillValue": 0},
                ),
            }
            for dims, turn in ((("station", "obs"), np.array), (("obs", "station"), np.transpose))
        ),
    ],
    ids=["contiguous", "indexed", "own times", "own times, transposed"],
)
def test_each_station_of_a_cf_file_is_a_series(read, tmp_path, layout):
    names = (
        np.array([name.encode() for name in ("Łódź", "b  ", "c")], "S8").view("S1").reshape(3, 8)
    )
    stations = {
        "name": (("station", "letter"), "S1", names, {"cf_role": "timeseries_id"}),
        "lat": ("station", "f4", [1, 2, 3], {"units": "degrees_north"}),
    }
    sizes = {"station": 3, "obs": 6, "letter": 8}
    result = read(write_netcdf(tmp_path / "f.nc", sizes, stations | layout, "NETCDF3_CLASSIC"))
    assert {name: item.values[:, 0].tolist() for name, item in result.items()} == {
        "f/Łódź": [1, 2],
        "f/b": [],
        "f/c": [7, 8, 9],
    }
    assert_array_equal(result["f/c"].time, DAYS[1:])
    assert dict(result["f/c"].about.coords) == {"name": "c", "lat": 3}


@pytest.mark.parametrize("name", ["f.nc", "f.zarr"])
def test_groups_are_read_with_the_coordinates_above_them(tmp_path, name):
    item = xr.Dataset({"v": ("time", CUBE[0, :, 0])})
    groups = {"/": xr.Dataset(coords={"time": DAYS}), "a": item, "a/b": item + 1}
    tree = xr.DataTree.from_dict(groups | {"info": xr.Dataset({"gain": 3})})
    tree.to_netcdf(tmp_path / name) if name == "f.nc" else tree.to_zarr(
        tmp_path / name, zarr_format=2
    )
    reading = find_sources(tmp_path / name, ReadOptions())[0].read()
    assert [(item.name, item.key) for item in reading.series] == [
        ("f/a", "a/v"),
        ("f/a/b", "a/b/v"),
    ]
    assert_array_equal(reading.series[1].time, DAYS)
    assert any("'/info'" in note for note in reading.notes)


def test_flags_and_second_times_are_swept_only_on_request(read):
    row = ("time", [1.0, 2, 3, 4])
    data = xr.Dataset({"v": row, "v_qc": row, "state": (*row, {"flag_values": [1, 2]})})
    data = data.assign(sent=(*row, SINCE)).assign_coords(time=DAYS)
    assert list(read(data)) == ["v"] and list(read(data, value="state")) == ["state"]


def test_a_key_stays_when_the_file_gains_a_variable_or_loses_a_position(read, tmp_path):
    before = read(save(GRID, tmp_path / "f.nc"))
    after = read(save(GRID.assign(salt=GRID.sst).isel(lon=[1, 2]), tmp_path / "f.nc"))
    assert before["f/lat=0.2/lon=7"].key == after["f/sst/lat=0.2/lon=7"].key
    assert len({item.key for item in after.values()}) == 8


def test_a_date_for_each_station_is_not_the_time(read):
    deployed = ("station", pd.to_datetime(["2020-01-01", "2021-01-01"]))
    data = xr.DataArray(np.ones((2, 9)), {"deployed": deployed}, ("station", "time"))
    assert [len(series.values) for series in read(data).values()] == [9, 9]
