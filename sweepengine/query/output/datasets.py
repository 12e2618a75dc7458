"""A Dataset as NetCDF or Zarr, written chunk by chunk."""

import warnings
from pathlib import Path

import pandas as pd
import xarray as xr

from sweepengine.errors import InputError
from sweepengine.exports import PROVENANCE
from sweepengine.query.output.files import StorageOptions, Target, stage_output, suffix_of
from sweepengine.query.provenance import serialize_provenance
from sweepengine.readers.source import require_extra
from sweepengine.store.reader import Store

_SUFFIXES = {".nc": "netcdf", ".nc4": "netcdf", ".zarr": "zarr"}
# A cluster cannot reach the temporary path, and assembling the chunks holds the GIL.
_SYNCHRONOUS = {"scheduler": "synchronous"}


def export_dataset(
    dataset: xr.Dataset, target: Target, format: str | None, store: Store, options: StorageOptions
) -> None:
    """See `Result.export`."""
    if (format := format or _SUFFIXES.get(suffix_of(target))) not in _SUFFIXES.values():
        raise InputError(
            "Maps and cubes are written as NetCDF or Zarr; end the name in .nc or .zarr."
        )
    if format == "netcdf":
        require_extra("netCDF4", "netcdf")
    dataset = _apply_cf_conventions(dataset).assign_attrs(
        {PROVENANCE: serialize_provenance(store, dataset.attrs)}
    )
    with stage_output(target, store, options) as temporary_path:
        if format == "netcdf":
            _write_netcdf(dataset, temporary_path)
        else:
            _write_zarr(dataset, temporary_path)


def _apply_cf_conventions(dataset: xr.Dataset) -> xr.Dataset:
    """CF has no MultiIndex or fill value on an axis, and readers look for any bounds it names."""
    stacked = [dim for dim in dataset.dims if isinstance(dataset.indexes.get(dim), pd.MultiIndex)]
    dataset = dataset.reset_index(stacked).copy()
    for name, coord in dataset.coords.items():
        if coord.attrs.get("bounds") not in dataset.variables:
            coord.attrs.pop("bounds", None)
        if name in dataset.dims and coord.dtype.kind == "f":
            coord.encoding["_FillValue"] = None
    return dataset


def _write_netcdf(dataset: xr.Dataset, path: Path) -> None:
    encoding = {
        name: {"chunksizes": variable.data.chunksize, "zlib": True, "complevel": 1}
        for name, variable in dataset.data_vars.items()
        if variable.chunks and variable.size and variable.dtype.kind == "f"
    }
    try:
        dataset.to_netcdf(path, engine="netcdf4", encoding=encoding, compute=False).compute(
            **_SYNCHRONOUS
        )
    except RuntimeError as error:  # how netCDF4 reports a full disk
        raise OSError(f"{error}; is the disk full?") from None


def _write_zarr(dataset: xr.Dataset, path: Path) -> None:
    with warnings.catch_warnings():
        # Zarr remarks that text and consolidated metadata are extensions of its format 3.
        warnings.filterwarnings("ignore", ".*[Zz]arr (format 3|V3) specification")
        dataset.to_zarr(path, zarr_format=3, compute=False).compute(**_SYNCHRONOUS)
