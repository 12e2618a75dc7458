import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweepengine as se
from sweepengine import plot

TIME = pd.date_range("2024", periods=60)


def sweep_field(sizes, **coords):
    """A field with one spike in its last cell, whose first cell is land."""
    values = np.random.default_rng(0).uniform(size=(60, *sizes.values()))
    values.reshape(60, -1)[:, 0], values.reshape(60, -1)[30, -1] = np.nan, 50
    field = xr.DataArray(values, {"time": TIME, **coords}, ["time", *sizes], "sst")
    return se.sweep(field, se.KMeansGrid(k=[2, 3]), progress=False)


def get_cell_values(ax):
    """Each cell's value by its centre; None where it has none."""
    mesh = ax.collections[0]
    corners = np.asarray(mesh.get_coordinates())
    centers = (corners[1:, 1:] + corners[:-1, :-1]).reshape(-1, 2) / 2
    return dict(
        zip(map(tuple, centers.round(6).tolist()), mesh.get_array().ravel().tolist(), strict=True)
    )


@pytest.fixture(scope="module")
def globe():
    return sweep_field({"lon": 12, "lat": 2}, lon=np.arange(0, 360, 30), lat=[20, 10])


def test_each_cell_lies_at_its_longitude_and_latitude_and_land_has_no_value(globe, ax):
    assert plot.map(globe, ax=ax) is ax
    cell_values = get_cell_values(ax)
    assert (cell_values.pop((330, 10)), cell_values.pop((0, 20)), set(cell_values.values())) == (
        1,
        None,
        {0},
    )
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("lon", "lat")


def test_a_region_across_the_seam_is_one_piece(globe, ax):
    plot.map(globe, "n_outliers", ax, where={"lon": (300, 30), "lat": 10})
    assert get_cell_values(ax) == {(-60, 10): 0, (-30, 10): 1, (0, 10): 0, (30, 10): 0}


def test_text_gets_a_colour_for_each_value(globe, ax):
    bar = plot.map(globe, "status", ax).figure.axes[1]
    assert [text.get_text() for text in bar.get_yticklabels()] == ["empty", "ok"]


def test_a_curvilinear_grid_is_drawn_by_its_own_coordinates(ax):
    y, x = np.mgrid[:2, :3]
    lon, lat = (170 + 10 * x + y + 180) % 360 - 180, 50 + 5 * y + x
    result = sweep_field({"y": 2, "x": 3}, lon=(("y", "x"), lon), lat=(("y", "x"), lat))
    assert get_cell_values(plot.map(result, ax=ax))[191, 57] == 1


def test_stations_are_dots(ax):
    result = sweep_field({"station": 3}, lon=("station", [5, 6, 9]), lat=("station", [50, 52, 51]))
    dots = plot.map(result, ax=ax).collections[0]
    assert dots.get_offsets().tolist() == [[5, 50], [6, 52], [9, 51]]
    assert dots.get_array().tolist() == [None, 0, 1]


def test_stations_either_side_of_the_date_line_lie_together(ax):
    result = sweep_field(
        {"station": 3}, lon=("station", [170, 175, -175]), lat=("station", [0, 1, 2])
    )
    assert plot.map(result, ax=ax).collections[0].get_offsets()[:, 0].tolist() == [170, 175, 185]


def test_a_third_dimension_must_be_chosen(ax):
    result = sweep_field({"depth": 2, "lat": 2, "lon": 2}, depth=[0, 50], lat=[0, 1], lon=[0, 1])
    with pytest.raises(se.InputError, match="depth, lat, lon; choose one value"):
        plot.map(result, ax=ax)
    assert get_cell_values(plot.map(result, ax=ax, where={"depth": 50}))[1, 1] == 1
    assert "depth=50" in ax.get_title("left")


def test_of_variables_on_different_grids_one_must_be_chosen(ax):
    coords = {"time": TIME, "depth": [0, 50], "lat": [0, 1], "lon": [0, 1]}
    salt = xr.DataArray(np.random.default_rng(0).uniform(size=(60, 2, 2, 2)), coords)
    data = xr.Dataset({"salt": salt, "sst": salt.isel(depth=0, drop=True)})
    result = se.sweep(data, se.KMeansGrid(k=[2, 3]), progress=False)
    with pytest.raises(se.InputError, match="variable="):
        plot.map(result, ax=ax)
    assert len(get_cell_values(plot.map(result, ax=ax, variable="sst"))) == 4


def test_series_without_locations_are_refused(result, ax):
    with pytest.raises(se.InputError, match="no places"):
        plot.map(result, ax=ax)
