"""xarray data: every position along the dimensions other than time is a series.

A variable is cut into tiles of whole series at its chunks' edges, and only a tile's own values
are ever loaded.
"""

import itertools
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import xarray as xr
import xxhash
lazy from dask.base import optimize

from sweepengine.arrays import Array
from sweepengine.errors import InputError
from sweepengine.layout import Layout, encode_attrs, encode_coordinate, get_type_name
from sweepengine.readers.formats.valid_range import find_invalid_values, has_valid_range
from sweepengine.readers.memory.frames import to_column
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.source import (
    MAX_ARRAY_BYTES,
    NO_ROWS,
    SOURCE_BYTES,
    Reading,
    Source,
    check_shape,
    check_size,
    group_by_size,
    translate_read_errors,
)
from sweepengine.readers.table.time_axis import TimeAxis, build_index_axis
from sweepengine.readers.vocabulary import (
    deduplicate_names,
    find_names,
    format_names,
    get_time_hint,
    is_counter_name,
)
from sweepengine.series import About, Series
from sweepengine.shared_change import RefCountedContext
from sweepengine.text import format_label

_WHOLE_CHUNK_BYTES = 8 * SOURCE_BYTES  # up to this size, a tile holds whole chunks
_FLAG_ATTRS = {"flag_values", "flag_masks", "flag_meanings"}
_FLAG = re.compile(r"(^|_)(qc|flags?)$", re.IGNORECASE)
_UNNAMED = "unnamed values"  # stands in for a DataArray's name, and is unlike any coordinate's


@contextmanager
def _ignore_warnings() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
        warnings.filterwarnings("ignore", module=r"sweepengine\.readers\.formats|xarray\.coding")
        yield


suppressed_warnings = RefCountedContext(_ignore_warnings)  # raised for each unusual attribute


@dataclass(frozen=True, slots=True)
class Tile:
    """A box of positions in one variable, or in several that are the features of each series."""

    variables: tuple[str, ...]
    prefix: str
    along: str  # the dimension that each series runs along
    time: str  # the variable that holds the times, if any
    feature_dim: str
    box: dict[str, slice]
    labels: list[list[str]]  # for each dimension of the box, what names its positions
    ragged: str  # in a CF ragged array, the variable that gives each row to a station
    group: str
    nbytes: int


@dataclass(frozen=True, eq=False, kw_only=True)
class _XarraySource(Source):
    """Tiles of an xarray object, each with its own lazy slice of the data."""

    slices: list[tuple[Tile, xr.Dataset]]
    notes: list[str]

    def _read(self) -> Reading:
        series, notes = [], list(self.notes)
        for tile, lazy_data in self.slices:
            data = lazy_data.compute(scheduler="synchronous")
            for name in tile.variables:
                data[name] = _apply_valid_range(name, data.variables[name], notes)
            series += build_tile_series(tile, data)
        return Reading(series, notes)


def _apply_valid_range(
    name: str, variable: xr.Variable[Any, Any], notes: list[str]
) -> xr.Variable[Any, Any]:
    """Mask what is outside the valid range, unless the range predates a conversion of units."""
    if not has_valid_range(variable) or not (is_invalid := find_invalid_values(variable)).any():
        return variable
    # xarray's arithmetic keeps the attributes, and drops the encoding.
    if not variable.encoding and 2 * is_invalid.sum() > np.isfinite(variable.values).sum():
        notes.append(f"warning: a valid range is ignored, as most values are outside it\t{name!r}")
        return variable
    notes.append(f"missing: values outside the valid range\t{is_invalid.sum():,} in {name!r}")
    return variable.copy(data=np.where(is_invalid, np.nan, variable.values))


def build_xarray_sources(data: xr.DataArray | xr.Dataset, options: ReadOptions) -> list[Source]:
    """Split an xarray object into sources, computing nothing."""
    label = type(data).__name__
    with translate_read_errors(label):
        if isinstance(data, xr.DataArray):
            needs_name = data.name is None or data.name in (*data.coords, *data.dims)
            data = data.to_dataset(name=_UNNAMED if needs_name else str(data.name))
        data = promote_station_coords(data)
        tiles, notes = plan_tiles(data, options, stem="")
        return [
            _XarraySource(
                label=label,
                nbytes=nbytes,
                options=options,
                slices=[(tile, _cull_graph(select_tile_data(tile, data))) for tile in group],
                notes=[] if index else notes,
            )
            for index, (group, nbytes) in enumerate(group_by_size(tiles, (t.nbytes for t in tiles)))
        ]


def promote_station_coords(dataset: xr.Dataset) -> xr.Dataset:
    """Make coordinates of the stations' names and locations, which files often keep as data."""
    return dataset.set_coords(
        name
        for name, variable in dataset.data_vars.items()
        if variable.ndim == 1
        and len(dataset.dims) > 1
        and _is_station(variable)
        and not get_time_hint(str(variable.dims[0]))
    )


def plan_tiles(
    dataset: xr.Dataset, options: ReadOptions, stem: str, group: str = ""
) -> tuple[list[Tile], list[str]]:
    """Cut a dataset into tiles of bounded size, and note what is left out."""
    if not dataset.dims:
        raise InputError("it holds no arrays.")
    along, time = _find_time_dimension(dataset, options)
    ragged, stations = _find_ragged_index(dataset, along)
    notes = [f"time: {time!r}"] if time else []
    feature_dim = ""
    if len(options.features) == 1 and options.features[0] in set(dataset.dims) - {along}:
        feature_dim, options = options.features[0], replace(options, features=())
    names = _select_variables(dataset, options, along, (time, ragged), notes)
    feature_sets = [tuple(names)] if options.features else [(name,) for name in names]
    tiles = []
    for variables in feature_sets:
        arrays = [dataset[name] for name in variables]
        first = arrays[0]
        if any(set(array.dims) != set(first.dims) for array in arrays):
            raise InputError(f"the features {format_names(variables)} differ in their dimensions.")
        variable_feature_dim = feature_dim if feature_dim in first.dims else ""
        dims = [str(dim) for dim in first.dims if dim not in (along, variable_feature_dim)]
        series_bytes = (
            8 * len(arrays) * first.sizes[along] * first.sizes.get(variable_feature_dim, 1)
        )
        check_size(series_bytes, MAX_ARRAY_BYTES)
        if not ragged:
            check_shape(first.sizes[along])
        variable_name = (
            variables[0] if len(feature_sets) > 1 or not (stem or dims or options.features) else ""
        )
        prefix = "/".join(
            part for part in (stem, group, variable_name) if part not in ("", _UNNAMED)
        )
        time_name = time if time and set(dataset[time].dims) <= set(first.dims) else ""
        station_box = {stations: slice(0, dataset.sizes[stations])} if ragged else {}
        labels = {dim: _build_labels(dataset, dim) for dim in (*station_box, *dims)}
        for box in _plan_boxes(first, dims, series_bytes):
            size = series_bytes * math.prod(span.stop - span.start for span in box.values())
            box = station_box | box
            box_labels = [labels[dim][span] for dim, span in box.items()]
            tile = Tile(
                variables,
                prefix,
                along,
                time_name,
                variable_feature_dim,
                box,
                box_labels,
                ragged,
                group,
                size,
            )
            tiles.append(tile)
    if not tiles:
        raise InputError("it holds no series: one of its dimensions is empty.")
    return tiles, notes


def select_tile_data(tile: Tile, dataset: xr.Dataset) -> xr.Dataset:
    """Slice out what a tile needs, lazily."""
    coord_names = [
        name for name, coord in dataset.coords.items() if set(coord.dims) <= set(tile.box)
    ]
    needed = [*tile.variables, *filter(None, [tile.time, tile.ragged]), *coord_names]
    return dataset[list(dict.fromkeys(needed))].isel(tile.box)


def build_tile_series(tile: Tile, data: xr.Dataset) -> list[Series]:
    """Make the series of a tile's loaded slice."""
    arrays = [data[name] for name in tile.variables]
    features = tile.variables
    units = tuple(str(array.attrs.get("units", "")) for array in arrays)
    if tile.feature_dim:
        features = tuple(map(format_label, data[tile.feature_dim].to_numpy().tolist()))
        units *= len(features)
    elif features == (_UNNAMED,):
        features = About().features
    names, keys = _build_names(tile)
    for array in arrays:
        if array.dtype.kind not in "fiub":
            reason = f"{array.name!r} holds {array.dtype} values"
            return [
                Series(name, NO_ROWS, not_numeric=reason, key=key)
                for name, key in zip(names, keys, strict=True)
            ]
    dims = [dim for dim in tile.box if dim in arrays[0].dims]
    sizes = {dim: data.sizes[dim] for dim in (*dims, tile.along)}
    shape = (
        math.prod(map(sizes.__getitem__, dims)),
        sizes[tile.along],
        len(features) // len(arrays),
    )
    parts = [array.transpose(*sizes, ...).to_numpy().reshape(shape) for array in arrays]
    values = np.ascontiguousarray(parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2))
    axis, time = _decode_time_axis(data[tile.time], sizes) if tile.time else (TimeAxis(), {})
    sizes = {dim: span.stop - span.start for dim, span in tile.box.items()}
    static_coords = {
        str(name): _drop_constant_time(c.variable, tile.along) for name, c in data.coords.items()
    }
    coords = {
        n: c for n, c in static_coords.items() if set(c.dims) <= set(sizes) and n != tile.time
    }
    columns = []
    for name, coord in coords.items():
        pairs = [(name, value) for value in encode_coordinate(coord)]
        numbers: Any = xr.Variable(coord.dims, np.arange(coord.size).reshape(coord.shape))
        columns.append(
            [pairs[coord_index] for coord_index in numbers.set_dims(sizes).values.ravel().tolist()]
        )
    base = replace(axis.about, features=features, units=units if any(units) else ())
    roles = list(tile.box), tile.along, tile.feature_dim
    shared: dict[str, Any] = {entry.name: getattr(base, entry.name) for entry in fields(About)}
    del shared["coords"], shared["index"]
    shared["coord_types"] = tuple(get_type_name(coord.dtype) for coord in coords.values())
    shared["layout"] = Layout.from_arrays(
        tile.prefix or "+".join(tile.variables), arrays, coords, *roles, tile.time, **time
    ).to_json()
    coords_by_series = zip(*columns, strict=True) if columns else [()] * len(names)
    indexes = itertools.product(*(range(span.start, span.stop) for span in tile.box.values()))
    return [
        Series(name, *rows, About(coords=coord_values, index=index, **shared), key=key)
        for name, key, rows, coord_values, index in zip(
            names,
            keys,
            _iter_series_rows(tile, data, values, axis.times),
            coords_by_series,
            indexes,
            strict=True,
        )
    ]


def _drop_constant_time(coord: xr.Variable[Any, Any], along: str) -> xr.Variable[Any, Any]:
    """Drop the time dimension of `coord` if it is constant along it, as in WRF output."""
    if coord.ndim < 2 or not coord.sizes.get(along):
        return coord
    return first if (coord == (first := coord.isel({along: 0}))).all() else coord


def _iter_series_rows(
    tile: Tile, data: xr.Dataset, values: Array, times: Array | None
) -> Iterator[tuple[Array, Array | None]]:
    """The values and times of each series, from arrays of positions × rows."""
    if not tile.ragged and (times is None or times.ndim == 1):
        yield from zip(values, itertools.repeat(times))
        return
    stations: list[Any] = [slice(None)]
    if tile.ragged:
        station_indexes, count = data[tile.ragged].to_numpy(), len(tile.labels[0])
        if "sample_dimension" in data[tile.ragged].attrs:
            station_indexes = np.repeat(
                np.arange(count), np.nan_to_num(station_indexes).clip(0).astype(np.int64)
            )
        order = np.argsort(station_indexes[: values.shape[1]], kind="stable")
        bounds = station_indexes[order].searchsorted(np.arange(count + 1))
        stations = [order[start:stop] for start, stop in itertools.pairwise(bounds)]
    for rows, index in itertools.product(stations, range(len(values))):
        if times is None:
            yield values[index, rows], None
            continue
        series_values, time = (
            values[index, rows],
            (times if times.ndim == 1 else times[index])[rows],
        )
        # Shorter records are padded with rows that have neither time nor value.
        length = (
            np.flatnonzero(~(np.isnan(time) & np.isnan(series_values).all(axis=1))).max(initial=-1)
            + 1
        )
        yield series_values[:length], time[:length]


def _cull_graph(data: xr.Dataset) -> xr.Dataset:
    """Drop the tasks of other tiles from a Dask-backed slice, so that it is cheap to send."""
    if not any(variable.chunks for variable in data.variables.values()):
        return data
    culled: xr.Dataset = optimize(data)[0]
    return culled


def _find_time_dimension(dataset: xr.Dataset, options: ReadOptions) -> tuple[str, str]:
    """Return the dimension that series run along, and the variable of its times, if any."""
    dims = [str(dim) for dim in dataset.dims]
    axes = {
        str(name): variable
        for name, variable in dataset.variables.items()
        if variable.ndim == 1
        or (variable.ndim and "time" in (str(name).lower(), variable.attrs.get("standard_name")))
        or (
            variable.ndim
            and (name == options.time or (name in dataset.coords and _is_time_variable(variable)))
        )
    }
    axes = {name: variable for name, variable in axes.items() if not _is_bounds(dataset, name)}
    axis_names = list(dict.fromkeys([*dims, *axes]))
    time_dims = {dim for dim in dims if (hint := get_time_hint(dim)) == hint.SURE}

    def rank(name: str) -> tuple[bool, int]:
        hint = get_time_hint(name)
        is_axis = name in dims or name in dataset.coords or hint == hint.SURE
        # A date for each station does not outrank a dimension that is called time.
        is_auxiliary = name not in dims and time_dims and time_dims.isdisjoint(axes[name].dims)
        is_dated = name in axes and _is_time_variable(axes[name]) and not is_auxiliary
        return is_dated, hint * is_axis * (1 + (name in dims))

    if options.time and not options.has_no_time:
        name = axis_names[find_names([options.time], axis_names, "--time")[0]]
    elif axis_names and any(rank(best := max(axis_names, key=rank))):
        name = best
    else:
        free_dims = [dim for dim in dims if dim not in (options.id, "series", *options.features)]
        candidates = dims if len(dims) == 1 else free_dims
        if len(candidates) > 1:
            candidates = [dim for dim in candidates if is_counter_name(dim)]
        if len(candidates) != 1:
            raise InputError(
                f"none of the dimensions ({format_names(dims)}) is clearly time. Name the one that "
                "each series runs along with --time."
            )
        name = candidates[0]
    if name in axes and axes[name].ndim > 1:  # each station has its own times
        stations = {c.dims[0] for c in dataset.coords.values() if c.ndim == 1 and _is_station(c)}
        along = max(
            reversed(axes[name].dims), key=lambda d: (d not in stations, get_time_hint(str(d)))
        )
    else:
        along = name if name in dims else axes[name].dims[0]
    return str(along), name if name in axes and not options.has_no_time else ""


def _is_time_variable(variable: xr.Variable[Any, Any]) -> bool:
    units, axis = str(variable.attrs.get("units")), variable.attrs.get("axis")
    if variable.dtype == object and isinstance(variable, xr.IndexVariable):
        return isinstance(variable.to_index(), xr.CFTimeIndex)
    return variable.dtype.kind == "M" or axis == "T" or " since " in units


def _is_station(variable: xr.DataArray) -> bool:
    is_location = str(variable.attrs.get("units")) in ("degrees_north", "degrees_east")
    return is_location or "cf_role" in variable.attrs or variable.dtype.kind in "SU"


def _is_bounds(dataset: xr.Dataset, name: str) -> bool:
    bounds = (str(variable.attrs.get("bounds")) for variable in dataset.variables.values())
    return name.endswith(("_bnds", "_bounds")) or name in bounds


def _find_ragged_index(dataset: xr.Dataset, along: str) -> tuple[str, str]:
    """The count or index variable of a CF ragged array, and the dimension of its stations."""
    for name, variable in dataset.variables.items():
        if variable.ndim == 1 and variable.attrs.get("sample_dimension") == along:
            return str(name), str(variable.dims[0])
        if variable.dims == (along,) and variable.attrs.get("instance_dimension") in dataset.dims:
            return str(name), variable.attrs["instance_dimension"]
    return "", ""


def _select_variables(
    dataset: xr.Dataset, options: ReadOptions, along: str, used: tuple[str, str], notes: list[str]
) -> list[str]:
    names = [str(name) for name in dataset.data_vars if name not in used]
    if options.requested_columns:
        flag = "--value" if options.value else "--features"
        names = [names[index] for index in find_names(options.requested_columns, names, flag)]
        if timeless := [name for name in names if along not in dataset[name].dims]:
            raise InputError(
                f"{format_names(timeless)} does not run along {along!r}. Check --time."
            )
        return names
    usable = []
    for name in names:
        variable, reason = dataset.variables[name], ""
        if along not in variable.dims:
            reason = f"it does not run along {along!r}"
        elif _is_bounds(dataset, name):
            reason = "the bounds of a coordinate"
        elif variable.dtype.kind not in "fiu" and len(names) > 1:
            reason = f"it holds {variable.dtype} values"
        elif _is_time_variable(variable) and len(names) > 1:
            reason = "another time axis"
        elif len(names) > 1 and (variable.attrs.keys() & _FLAG_ATTRS or _FLAG.search(name)):
            reason = "a quality flag"
        if reason:
            notes.append(f"left out: {name!r} ({reason})")
        else:
            usable.append(name)
    if not usable:
        raise InputError(
            f"no variable of numbers runs along {along!r}. Check --time, or name one with --value."
        )
    return usable


def _plan_boxes(array: xr.DataArray, dims: list[str], series_bytes: int) -> list[dict[str, slice]]:
    """Cover the positions with boxes of whole chunks, unless one chunk alone is too large."""
    stored = array.encoding.get("preferred_chunks", {})
    chunks = {dim: max(sizes) for dim, sizes in array.variable.chunksizes.items()} or stored
    steps = {dim: max(1, min(chunks.get(dim, 1), array.sizes[dim])) for dim in dims}

    def count_fitting(budget: int, dim: str) -> int:
        other_count = math.prod(steps.values()) // steps[dim]
        return budget // max(1, series_bytes * other_count)

    for dim in dims:
        steps[dim] = max(1, min(steps[dim], count_fitting(_WHOLE_CHUNK_BYTES, dim)))
    for dim in reversed(dims):
        grown = steps[dim] * max(1, count_fitting(SOURCE_BYTES, dim) // steps[dim])
        steps[dim] = max(1, min(grown, array.sizes[dim]))
    spans = [
        [
            slice(start, min(start + steps[dim], array.sizes[dim]))
            for start in range(0, array.sizes[dim], steps[dim])
        ]
        for dim in dims
    ]
    return [dict(zip(dims, box, strict=True)) for box in itertools.product(*spans)]


def _build_labels(dataset: xr.Dataset, dim: str) -> list[str]:
    """Return the labels of `dim`: station ids, else its coordinate, else its indexes."""
    coords = [coord for coord in dataset.coords.values() if coord.dims == (dim,)]
    ids = [coord for coord in coords if "cf_role" in coord.attrs or coord.name == dim]
    ids.sort(key=lambda coord: coord.name == dim)
    ids += [c for c in coords if c.dtype.kind in "SUO" and len(set(encode_coordinate(c))) == c.size]
    labels = encode_coordinate(ids[0]) if ids else range(dataset.sizes[dim])
    return deduplicate_names([str(label) for label in labels])


def _build_names(tile: Tile) -> tuple[list[str], list[str]]:
    """The name and the key of each position of a tile, last dimension fastest."""
    pairs = zip(tile.box, tile.labels, strict=True)
    full = [[f"{dim}={label}" for label in labels] for dim, labels in pairs]

    def build_paths(first: str, labels: list[list[str]]) -> list[str]:
        return [
            "/".join(filter(None, path)) or "series" for path in itertools.product([first], *labels)
        ]

    variable = "/".join(filter(None, [tile.group, "+".join(tile.variables)]))
    return build_paths(tile.prefix, tile.labels if len(full) == 1 else full), build_paths(
        variable, full
    )


def _decode_time_axis(time: xr.DataArray, sizes: dict[str, int]) -> tuple[TimeAxis, dict[str, Any]]:
    """The times, as rows or as positions × rows, and what `Layout` keeps of them."""
    original: Any = time.variable
    original = original if time.ndim == 1 else original.set_dims(sizes)
    name, missing = str(time.name), original.isnull().to_numpy().ravel()
    variable: Any = xr.Variable("row", original.to_numpy().ravel(), original.attrs)
    kind = get_type_name(variable.dtype)
    if " since " in str(variable.attrs.get("units")) and not missing.all():
        # "years since" stays a number.
        with suppress(ValueError, OverflowError, ImportError), suppressed_warnings:
            filled = variable.copy(
                data=np.where(missing, variable.values[missing.argmin()], variable)
            )
            variable = xr.coders.CFDatetimeCoder(time_unit="s").decode(filled).load()
            kind = "datetime64[ns]"  # as xarray opens it
    if variable.dtype == object and variable.size and hasattr(variable.values[0], "calendar"):
        years = xr.DataArray(variable.values).dt.decimal_year.to_numpy()
        axis = TimeAxis(np.where(missing, np.nan, years), About(time_name=name, time_unit="year"))
        kind = f"calendar:{variable.values[0].calendar}"
    else:
        index = original.to_index() if kind == "str" and time.ndim == 1 else variable.to_index()
        column = to_column(name, index.where(~missing) if missing.any() else index)
        column.unit = column.unit or str(variable.attrs.get("units", ""))
        axis = build_index_axis([column], ReadOptions())
    layout_fields = {"time_attrs": encode_attrs(variable.attrs), "time_type": kind}
    if axis.times is not None and time.ndim > 1:
        return replace(axis, times=axis.times.reshape(-1, original.shape[-1])), layout_fields
    content = repr(axis.about.row_names).encode() if axis.times is None else axis.times.tobytes()
    return axis, layout_fields | {"time_digest": xxhash.xxh3_64_hexdigest(content)}
