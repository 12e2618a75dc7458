import json
import os
import subprocess
import sys

import fsspec
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import xarray as xr

import sweepengine as se
from sweepengine.exports import is_export

TABLE = pd.DataFrame({"a": [1]})


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("output")
    (directory / "data").mkdir()
    values = pd.DataFrame({"v": np.r_[np.linspace(0, 1, 59), 50]})
    values.to_csv(directory / "data" / "in.csv", index=False)
    return directory


@pytest.fixture(scope="module")
def swept(directory):
    return se.sweep(
        directory / "data", se.KMeansGrid(2), store=directory / "run.zarr", progress=False
    )


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("name", ["data/in.csv", "run.zarr/zarr.json"])
def test_an_input_or_a_file_of_the_store_is_never_replaced(swept, directory, tmp_path, name, link):
    path = target = directory / name
    before = path.read_bytes()
    if link:
        link(path, target := tmp_path / "link.csv")
    if link is os.link and "zarr" in name:  # only the second name is replaced
        swept.export(TABLE, target)
    else:
        with pytest.raises(se.InputError, match=r"an input of the store|inside the store"):
            swept.export(TABLE, target)
    assert path.read_bytes() == before


@pytest.mark.parametrize("root", ["{}", "memory://{}"])
def test_exports_anywhere_in_the_input_directory_are_not_swept(tmp_path, root):
    data, store = f"{root.format(tmp_path)}/data", tmp_path / "run.zarr"
    for name in ("a/in.csv", "b/in.csv", "out/.keep"):
        with fsspec.open(f"{data}/{name}", "w") as file:
            file.write("v\n" + "".join(f"{n % 7}\n" for n in range(30)))
    result = se.sweep(data, se.KMeansGrid(2), store=store, progress=False)
    with pytest.raises(se.InputError, match="an input of the store"):
        result.export(TABLE, f"{data}/a/in.csv")
    with fsspec.open(new := f"{data}/out/new.csv", "w") as file:
        file.write("v\n1\n")
    with pytest.raises(se.InputError, match=r"^Cannot write [^(]*\(it lies among"):
        result.export(TABLE, new)
    with (unread := fsspec.open(new)) as file:
        assert file.read() == b"v\n1\n"
    unread.fs.rm(unread.path)
    for name in ("wide.csv", "out/wide.parquet") * 2:
        result.export(result.cleaned(wide=True), f"{data}/{name}")
    for name in ("all.nc", "out/all.zarr"):
        result.export(result.to_xarray(), f"{data}/{name}")
    again = se.sweep(data, se.KMeansGrid(2), store=store, progress=False)
    assert again.status().series.tolist() == ["a/in", "b/in"]


def test_an_export_that_breaks_off_leaves_the_earlier_file(swept, tmp_path):
    (path := tmp_path / "out.json").write_text("earlier")
    path.chmod(0o600)
    with pytest.raises(TypeError):
        swept.export(pd.DataFrame({"a": [object()]}), path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]
    swept.export(TABLE, path)
    assert path.read_text() == '[{"a":1}]\n' and path.stat().st_mode & 0o777 == 0o600


def test_exports_in_the_input_directory_are_known_until_they_are_changed(swept, directory):
    for name in ("wide.csv", "wide.parquet"):
        for _ in range(2):
            swept.export(TABLE, path := directory / "data" / name)
        assert is_export(path)
        path.write_text("v\n1\n")
        assert not is_export(path)
        path.unlink()


def test_an_export_that_the_user_extended_is_data(swept, directory):
    swept.export(pd.DataFrame({"v": np.arange(5000)}), path := directory / "data" / "long.csv")
    with path.open("a") as file:
        file.write("7\n")
    with pytest.raises(se.InputError, match="may be data"):
        swept.export(TABLE, path)
    path.unlink()


def test_redirected_output_among_the_inputs_is_marked_unless_it_follows_data(swept, directory):
    redirected, appended = directory / "data" / "best.csv", directory / "data" / "notes.csv"
    appended.write_text("v\n1\n")
    for path in (redirected, redirected, appended):
        with path.open("ab") as file:
            command = [sys.executable, "-m", "sweepengine", "status", directory / "run.zarr"]
            subprocess.run([*command, "--format", "csv"], stdout=file, check=True)
    assert is_export(redirected) and not is_export(appended)
    redirected.unlink()
    appended.unlink()


def test_a_file_with_the_header_of_an_export_is_swept_and_never_overwritten(tmp_path):
    (data_directory := tmp_path / "data").mkdir()
    rows = "".join(f"A,open,2026-03-01 {hour:02}:00,{hour % 7}\n" for hour in range(24))
    (data_directory / "matches.csv").write_text(content := "series,status,time,score\n" + rows)
    (data_directory / "other.csv").write_text("v\n1\n2\n5\n")
    result = se.sweep(data_directory, [], progress=False)
    assert result.series == ["matches", "other"]
    (unswept := data_directory / "later.csv").write_text(content)
    with pytest.raises(se.InputError, match="may be data"):
        result.export(result.outliers(), unswept)
    assert unswept.read_text() == content


def test_provenance_includes_the_arguments_of_the_query(swept, tmp_path):
    arguments = {"series": ["in"], "sensitivity": 2, "how": "drop"}
    for table in (swept.cleaned(**arguments), swept.stream("cleaned", **arguments)):
        swept.export(table, tmp_path / "out.parquet")
        stored = pq.read_schema(tmp_path / "out.parquet").metadata[b"sweepengine_provenance"]
        query = {"name": "cleaned", "arguments": arguments}
        assert json.loads(stored) == swept.provenance() | {"query": query}
    swept.export(swept.to_xarray(rule="lof", n=np.int64(5))[["outlier"]], tmp_path / "out.nc")
    with xr.open_dataset(tmp_path / "out.nc") as dataset:
        query = json.loads(dataset.attrs["sweepengine_provenance"])["query"]
    assert query == {"name": "to_xarray", "arguments": {"rule": "lof", "n": 5}}


def test_parquet_goes_to_a_url_with_its_provenance(swept):
    swept.export(TABLE, "memory://exports/out.parquet")
    with fsspec.open("memory://exports/out.parquet") as file:
        metadata = pq.read_schema(file).metadata
    assert json.loads(metadata[b"sweepengine_provenance"]) == swept.provenance()
