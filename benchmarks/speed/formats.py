"""One table of series, written in every format that has a reader."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from benchmarks.inputs import Data

Input = tuple[str, Any, dict[str, str]]  # what it is, the data or its path, and how to read it


def in_every_format(data: Data, folder: Path) -> Iterator[Input]:
    wide = pd.DataFrame(data).round(4)
    wide.index = pd.date_range("2024-01-13", periods=len(wide), freq="h", name="time")
    long = wide.melt(var_name="sensor", ignore_index=False)
    cube = xr.DataArray(wide, dims=("time", "sensor"), name="value")
    yield "mapping", data, {}
    yield "DataFrame", wide, {}
    yield "long DataFrame", long, {"id": "sensor"}
    yield "DataArray", cube, {}

    european = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"}
    for kind, name, write, options in (
        ("wide CSV", "wide.csv", wide.to_csv, {}),
        ("long CSV", "long.csv", long.to_csv, {"id": "sensor"}),
        ("CSV of rows", "rows.csv", pd.DataFrame(data).T.round(4).to_csv, {"layout": "rows"}),
        ("gzip CSV", "packed.csv.gz", wide.to_csv, {}),
        ("decimal commas", "european.csv", lambda path: wide.to_csv(path, **european), {}),
        ("whitespace", "spaced.txt", lambda path: np.savetxt(path, wide, "%9.4f"), {}),
        ("Excel", "sheet.xlsx", wide.to_excel, {}),
        ("wide Parquet", "wide.parquet", wide.to_parquet, {}),
        ("long Parquet", "long.parquet", long.to_parquet, {"id": "sensor"}),
        ("NetCDF", "cube.nc", cube.to_netcdf, {}),
        ("Zarr", "cube.zarr", lambda path: cube.to_zarr(path, zarr_format=2), {}),
        ("NumPy", "arrays.npz", lambda path: np.savez(path, *data.values()), {}),
        ("LiPD", "record.lpd", lambda path: _write_lipd(path, wide), {}),
    ):
        write(folder / name)
        yield kind, folder / name, options


def _write_lipd(path: Path, wide: pd.DataFrame) -> None:
    columns = [{"variableName": name} for name in ("year", *wide)]
    table = {"filename": "table.csv", "columns": columns}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(
            "record.jsonld", json.dumps({"paleoData": [{"measurementTable": [table]}]})
        )
        archive.writestr("table.csv", wide.reset_index(drop=True).to_csv(header=False))
