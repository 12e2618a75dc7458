"""The store as someone sees it who has xarray and nothing of ours."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import sweepengine as se

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::FutureWarning")
GRIDS = [se.DBSCANGrid(eps=[0.1, 0.3], min_samples=[2, 5]), se.KMeansGrid([2, 3, 5])]


@pytest.fixture(scope="module")
def field():
    values = np.random.default_rng(0).uniform(size=(40, 2, 3))
    values[:, 0, 0] = np.nan
    coords = {
        "time": pd.date_range("2024-01-01", periods=40),
        "lat": np.float32([0.1, 10.1]),
        "lon": [10, 20, 30],
        "coast": ("lon", ["west", "", "east"]),
        "start": ("lon", pd.to_datetime(["2020-01-01 06:30", None, "2021-01-01 00:00"])),
        "lead": ("lat", pd.to_timedelta([1.5, 12], "h")),
    }
    return xr.DataArray(values, coords, ("time", "lat", "lon"), "sst")


@pytest.fixture(scope="module")
def path(field, tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "run.zarr"
    for part in (field[:, :1], field[:, 1:]):  # the second run keeps the first one's coordinates
        se.sweep(part, GRIDS, store=path, progress=False)
    return path


def test_the_inputs_coordinates_are_coordinates_of_the_series(field, path):
    store, given = xr.open_zarr(path), field.stack(series=("lat", "lon"))
    for name in ("lat", "lon", "coast", "start", "lead"):
        assert store.coords[name].dims == ("series",)
        assert_array_equal(store[name], given[name])
    assert (store.lat.dtype, store.start.dtype.kind, store.lead.dtype.kind) == ("f4", "M", "m")
    n_points = store.n_points.set_index(series=["lat", "lon"]).unstack()
    assert field.where(n_points == 40).count() == field.count()


def test_series_without_a_coordinate_have_a_gap_there(field, tmp_path):
    for data in (field[:, 1, :1], {"other": np.arange(40.0)}):
        se.sweep(data, GRIDS, store=tmp_path / "run.zarr", progress=False)
    store = xr.open_zarr(tmp_path / "run.zarr", chunks=None)
    for name in ("lat", "lon", "start", "lead"):
        assert store[name].isnull().values.tolist() == [False, True]


def test_a_mean_over_counts_leaves_out_the_series_that_have_none(path):
    store = xr.open_zarr(path, chunks=None)
    assert_array_equal(store.kmeans_n_clusters.mean("series"), [2, 3, 5])
    land = store.isel(series=0)
    counts = [name for name in store if "_n_" in name]
    assert len(counts) > 4 and [name for name in counts if land[name].notnull().any()] == []


def test_cells_are_selected_by_a_parameters_value(path):
    result = se.open(path)
    name, plain = result.series[1], xr.open_zarr(path).set_xindex("kmeans_k_value")
    expected = result.scores(name, method="kmeans").set_index("k").silhouette[5]
    for store in (plain, result.dataset):
        assert store.kmeans_silhouette.sel(series=name, kmeans_k_value=5) == expected
    cell = result.dataset.sel(series=name, dbscan_eps_value=0.3, dbscan_min_samples_value=2)
    assert (cell.dbscan_eps, cell.dbscan_min_samples) == (0.3, 2)


def test_every_array_has_a_long_name_and_codes_have_their_meanings(tmp_path):
    se.sweep({"a": np.random.default_rng(0).normal(size=50)}, store=tmp_path)
    store = xr.open_zarr(tmp_path)
    assert [name for name, array in store.variables.items() if "long_name" not in array.attrs] == []
    assert store.dbscan_n_clusters.long_name == "dbscan: number of clusters"
    assert (store.event_share.units, store.n_outliers.units) == ("percent", "1")
    structure = store.dbscan_structure
    meanings = dict(zip(structure.flag_values, structure.flag_meanings.split(), strict=True))
    assert meanings[int(structure[0])] == se.open(tmp_path).best(method="dbscan").structure[0]
