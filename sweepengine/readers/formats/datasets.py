"""NetCDF files and Zarr stores with all their groups, opened lazily through xarray."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import xarray as xr
lazy import netCDF4
lazy import zarr

from sweepengine.errors import InputError
from sweepengine.readers.files import FileSource
from sweepengine.readers.formats import gridded
from sweepengine.readers.formats.gridded import Tile
from sweepengine.readers.formats.valid_range import find_invalid_values, is_range_unpacked
from sweepengine.readers.source import (
    MAX_ARRAY_BYTES,
    Reading,
    check_size,
    group_by_size,
    require_extra,
)

Part = tuple[list[Tile], list[str]]
Groups = dict[str, tuple[xr.Dataset, dict[Any, Any]]]  # by path, with netCDF4's own variables

_DEFAULT_FILL_VALUE = 9.969209968386869e36  # NetCDF's default fill, which survives a copy to Zarr
_NETCDF_LOCK = threading.Lock()  # the C library is not thread-safe
# Only the time axis is decoded, later, so that an invalid unit elsewhere cannot fail the file.
_UNDECODED: dict[str, Any] = dict.fromkeys(
    ("decode_times", "decode_timedelta", "create_default_indexes"), False
)


def plan_parts(file: FileSource) -> list[tuple[Part, int]]:
    """Cut the variables into tiles of whole series."""
    with gridded.suppressed_warnings, _open_groups(file) as groups:
        tiles, notes = _plan_groups(groups, file)
    grouped = group_by_size(tiles, (tile.nbytes for tile in tiles))
    return [((group, [] if index else notes), size) for index, (group, size) in enumerate(grouped)]


def read(file: FileSource) -> Reading:
    """Read the series of the whole dataset, or of some of its tiles."""
    with gridded.suppressed_warnings:
        with _open_groups(file) as groups:
            tiles, notes = file.part or _plan_groups(groups, file)
            check_size(sum(tile.nbytes for tile in tiles), MAX_ARRAY_BYTES)
            loaded = [(tile, _load_masked_tile(tile, *groups[tile.group])) for tile in tiles]
        return Reading(
            [series for pair in loaded for series in gridded.build_tile_series(*pair)], notes
        )


def _plan_groups(groups: Groups, file: FileSource) -> Part:
    tiles, notes, errors = [], [], []
    for path in [path for path, (dataset, _) in groups.items() if dataset.data_vars] or [""]:
        try:
            group_tiles, group_notes = gridded.plan_tiles(
                groups[path][0], file.options, file.stem, path
            )
        except InputError as error:
            group_tiles, group_notes = [], [f"left out: the group {'/' + path!r} ({error})"]
            errors.append(InputError(f"in the group {path!r}, {error}") if path else error)
        tiles += group_tiles
        notes += group_notes
    if not tiles:
        raise errors[0]
    return tiles, list(dict.fromkeys(notes))


def _load_masked_tile(tile: Tile, dataset: xr.Dataset, sources: dict[Any, Any]) -> xr.Dataset:
    """Load a tile. xarray ignores valid ranges and default fills, so netCDF4 reads the values."""
    data = gridded.select_tile_data(tile, dataset).copy()
    for name in filter(None, [*tile.variables, tile.time, tile.ragged]):
        if (variable := data.variables[name]).dtype.kind not in "fiu":
            continue
        if name in sources and not is_range_unpacked(variable):  # netCDF4 assumes packed units
            sources[name].set_auto_maskandscale(True)
            values = sources[name][tuple(tile.box.get(str(d), slice(None)) for d in variable.dims)]
        else:
            variable.load()
            is_invalid = find_invalid_values(variable) | (variable.values == _DEFAULT_FILL_VALUE)
            values = np.ma.masked_where(is_invalid, variable.values)
        is_masked = np.ma.is_masked(values)
        variable.data = np.where(values.mask, np.nan, values) if is_masked else np.asarray(values)
    return data.load()


@contextmanager
def _open_groups(file: FileSource) -> Iterator[Groups]:
    groups: Groups = {}
    with ExitStack() as stack:
        opened_groups = (
            _open_zarr_groups(file) if file.is_directory else _open_netcdf_groups(file, stack)
        )
        for path, dataset, sources in opened_groups:
            if path:  # a group may use the coordinates of those above it
                parent, inherited = groups[path.rpartition("/")[0]]
                sizes, coords = set(dataset.sizes.items()), parent.coords.variables.items()
                inheritable = {
                    name: coord for name, coord in coords if sizes >= set(coord.sizes.items())
                }
                group_coords = {
                    name: dataset.variables.get(name, coord) for name, coord in inheritable.items()
                }
                dataset = dataset.assign_coords(xr.Coordinates(group_coords, indexes={}))
                sources = inherited | sources
            groups[path] = gridded.promote_station_coords(dataset), sources
        yield groups


def _open_netcdf_groups(
    file: FileSource, stack: ExitStack
) -> Iterator[tuple[str, xr.Dataset, Any]]:
    require_extra("netCDF4", "netcdf")
    stack.enter_context(_NETCDF_LOCK)
    pending = [stack.enter_context(netCDF4.Dataset(file.path))]
    for group in pending:
        pending += group.groups.values()
        opened = xr.backends.NetCDF4DataStore(group)  # type: ignore[no-untyped-call]
        yield group.path.strip("/"), xr.open_dataset(opened, **_UNDECODED), group.variables


def _open_zarr_groups(file: FileSource) -> Iterator[tuple[str, xr.Dataset, Any]]:
    store: Any = file.path
    if file.remote:
        store = zarr.storage.FsspecStore.from_mapper(
            file.connect().get_mapper(file.location), read_only=True
        )
    node = zarr.open(store, mode="r")
    if isinstance(node, zarr.Array):
        raise InputError(
            "it is a bare Zarr array, not a group that xarray wrote. Pass the group, or wrap the "
            "array in an xarray DataArray with named dimensions."
        )
    consolidated = node.metadata.consolidated_metadata is not None
    groups = xr.open_groups(store, engine="zarr", consolidated=consolidated, **_UNDECODED)
    return ((path.strip("/"), groups[path], {}) for path in sorted(groups))
