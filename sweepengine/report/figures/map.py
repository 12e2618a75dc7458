"""A map of one quantity per series."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib import colormaps
lazy from matplotlib.axes import Axes
lazy from xarray import DataArray, Dataset

from sweepengine.arrays import Floats
from sweepengine.errors import InputError
from sweepengine.query.result import Result
from sweepengine.report.figures import style
from sweepengine.report.geography import LATITUDE_NAMES, LONGITUDE_NAMES, unwrap_longitudes
from sweepengine.report.labels import append_unit

_SIZE = (8.0, 4.5)  # inches
_MAX_DISCRETE_LEVELS = 12  # of a color bar of counts


def draw_map(
    result: Result, quantity: str = "n_outliers", ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw one result per series as a map: cells for a gridded field, and dots for stations.

    Series that were not judged, such as land cells, are grey.

    Parameters
    ----------
    result, ax
        As for `series`.
    quantity
        What `Result.to_xarray` has per series: "n_outliers", "n_events", "top_score",
        "n_clusters", "silhouette", "status", or a parameter of the winner.
    **options
        As for `Result.to_xarray`: `variable`, `where`, `series`, a rule and its settings.
    """
    field = _select_field(result.to_xarray(**options), quantity)
    x_coordinate, y_coordinate = _find_map_coordinates(field)
    field = field.load()
    ax = style.get_or_create_axes(ax, _SIZE)
    if x_coordinate.dims != y_coordinate.dims:
        field = (
            field.transpose(*y_coordinate.dims, *x_coordinate.dims, ...)
            if x_coordinate.ndim == 1
            else field
        )
    values, colors, names = _map_to_colors(field)
    x, y = (
        _convert_coordinate(axis, coordinate)
        for axis, coordinate in ((ax.xaxis, x_coordinate), (ax.yaxis, y_coordinate))
    )
    if _has_name(x_coordinate, LONGITUDE_NAMES):
        x = unwrap_longitudes(x)
    if field.ndim == 1:
        artist: Any = ax.scatter(
            x, y, c=values, plotnonfinite=True, edgecolors=style.GREY, linewidths=0.4, **colors
        )
    else:
        if x_coordinate.ndim == 1:
            columns, rows = np.argsort(x), np.argsort(y)
            x, y, values = x[columns], y[rows], values[np.ix_(rows, columns)]
        artist = ax.pcolormesh(*_compute_cell_corners(x, y), values, rasterized=True, **colors)
    colorbar = ax.figure.colorbar(artist, ax=ax, label=style.escape_label(quantity))
    if names:
        colorbar.set_ticks(list(names), labels=list(names.values()))
    fixed = [f"{name}={array.values!s}" for name, array in field.coords.items() if not array.ndim]
    heading = style.escape_label(", ".join([quantity, *fixed]))
    return style.decorate_axes(
        ax, heading, _get_coordinate_label(x_coordinate), _get_coordinate_label(y_coordinate)
    )


def _select_field(dataset: Dataset, quantity: str) -> DataArray:
    if "status" not in dataset:
        raise InputError(
            "The swept variables lie on different grids; choose one with variable= (--variable)."
        )
    dims = dataset["status"].dims
    per_series = [str(name) for name, array in dataset.data_vars.items() if array.dims == dims]
    if quantity not in per_series:
        raise InputError(f"Cannot map {quantity!r}; choose from {', '.join(per_series)}.")
    field = dataset[quantity]
    for dim in dims:  # squeeze a depth of size 1, but not a latitude of size 1
        if (
            field.sizes[dim] == 1
            and field.ndim > 2
            and not _has_name(field[dim], LONGITUDE_NAMES + LATITUDE_NAMES)
        ):
            field = field.squeeze(dim)
    if field.ndim > 2:
        raise InputError(
            f"A map has two dimensions, but the series lie along {', '.join(map(str, field.dims))}"
            "; choose one value of the others with where= (--where) or variable= (--variable)."
        )
    return field


def _has_name(coordinate: DataArray, names: tuple[str, ...]) -> bool:
    descriptions = (
        coordinate.name,
        coordinate.attrs.get("standard_name"),
        coordinate.attrs.get("units"),
    )
    return any(str(text).lower() in names for text in descriptions)


def _find_map_coordinates(field: DataArray) -> tuple[DataArray, DataArray]:
    """Return the x and y coordinates: longitude and latitude, or else the two dimensions."""
    varying: dict[Hashable, DataArray] = {
        key: array for key, array in field.coords.items() if array.ndim
    }
    x_coordinate, y_coordinate = (
        next((array for array in varying.values() if _has_name(array, names)), None)
        for names in (LONGITUDE_NAMES, LATITUDE_NAMES)
    )
    if (
        x_coordinate is not None
        and y_coordinate is not None
        and {*x_coordinate.dims, *y_coordinate.dims} == {*field.dims}
    ):
        if field.ndim == 1 or x_coordinate.ndim == y_coordinate.ndim == 1:
            return x_coordinate, y_coordinate
        x_coordinate, y_coordinate = (
            array.broadcast_like(field).transpose(*field.dims)
            for array in (x_coordinate, y_coordinate)
        )
        if not (x_coordinate.isnull().any() or y_coordinate.isnull().any()):
            return x_coordinate, y_coordinate
    if field.ndim == 2:
        return field[field.dims[1]], field[field.dims[0]]
    raise InputError(
        "These series have no places to map. Sweep a gridded field, or stations with a latitude "
        "and a longitude."
    )


def _convert_coordinate(axis: Any, coordinate: DataArray) -> Floats:
    """Convert `coordinate` to floats. Text values are spaced evenly and become tick labels."""
    if coordinate.dtype.kind in "iuf":
        return np.asarray(coordinate, np.float64)
    positions, step = np.arange(coordinate.size), -(-coordinate.size // 8)
    axis.set_ticks(
        positions[::step], [style.escape_label(text, 16) for text in coordinate.values[::step]]
    )
    return positions.astype(np.float64)


def _compute_cell_corners(x: Floats, y: Floats) -> list[Floats]:
    """Return the corners midway between cell centers. A single cell is one unit wide."""
    corners = []
    for centers in (x, y):
        for dimension in range(centers.ndim):
            centers = np.moveaxis(centers, dimension, 0)
            if len(centers) == 1:
                edges = np.concatenate([centers - 0.5, centers + 0.5])
            else:
                ends = 2 * centers[:1] - centers[1:2], 2 * centers[-1:] - centers[-2:-1]
                padded = np.concatenate([ends[0], centers, ends[1]])
                edges = (padded[1:] + padded[:-1]) / 2
            centers = np.moveaxis(edges, 0, dimension)
        corners.append(centers)
    return corners


def _map_to_colors(field: DataArray) -> tuple[Floats, dict[str, Any], dict[int, str]]:
    """Return the values, Matplotlib's color options, and the labels of any discrete levels."""
    colormap = colormaps["viridis"].with_extremes(bad=style.MISSING_COLOR)
    if field.dtype.kind in "iufb":
        values = np.asarray(field, np.float64)
        finite = values[np.isfinite(values)]
        if not len(finite) or (finite % 1).any() or np.ptp(finite) >= _MAX_DISCRETE_LEVELS:
            return values, {"cmap": colormap}, {}
        names = {step: str(step) for step in range(int(finite.min()), int(finite.max()) + 1)}
    else:
        codes, texts = pd.factorize(pd.Series(field.values.ravel()).replace("", None), sort=True)
        values = np.where(codes < 0, np.nan, codes).reshape(field.shape)
        names = {code: style.escape_label(text, 24) for code, text in enumerate(texts)} or {0: ""}
    limits = {"vmin": min(names) - 0.5, "vmax": max(names) + 0.5}
    return values, {"cmap": colormap.resampled(len(names)), **limits}, names


def _get_coordinate_label(coordinate: DataArray) -> str:
    return append_unit(str(coordinate.name), str(coordinate.attrs.get("units", "")))
