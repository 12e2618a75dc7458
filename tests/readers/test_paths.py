import json
import os
import shutil
import traceback
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate
from pathlib import Path
from threading import Thread

import pytest
import xarray as xr

import sweepengine as se
from sweepengine import exports
from sweepengine.errors import InputError
from sweepengine.readers import ReadOptions, find_sources
from sweepengine.readers.source import redact_url
from tests.samples import small_grids

ONE = "t,v\n1,2\n"
STORE = json.dumps({"zarr_format": 3, "node_type": "group", "attributes": {"sweepengine": {}}})


@pytest.fixture
def directory(write, tmp_path):
    for name in ("b.csv", "a.v2.TXT", "sub/b.csv", ".hidden/c.csv", "._b.csv", "README.txt"):
        write(ONE, name)
    for name in ("plot.png", "sweep.toml", "~$open.xlsx"):
        write("x", name)
    write(STORE, "out.zarr/zarr.json")
    return tmp_path


@pytest.mark.parametrize("pattern", ["", "*", "**", "**/*"])
def test_only_data_files_are_found_and_subdirectories_join_the_name(read, directory, pattern):
    assert list(read(directory / pattern)) == ["a.v2", "b", "sub/b"]


def test_a_glob_names_files_from_where_it_starts(read, directory):
    assert list(read(directory / "*/b.csv")) == ["sub/b"]
    assert list(read(directory / "sub/*.csv")) == ["b"]


def test_a_file_given_twice_is_read_once(read, directory):
    assert list(read([directory / "b.csv", str(directory)])) == ["b", "a.v2", "sub/b"]


def test_a_file_given_by_name_is_read_whatever_its_name(read, write):
    assert list(read(write(ONE, "run[1].log"))) == ["run[1]"]


def test_a_link_to_a_parent_is_not_followed(read, directory):
    (directory / "sub/loop").symlink_to(directory)
    assert list(read(directory)) == ["a.v2", "b", "sub/b"]


def test_sources_hold_absolute_paths_and_offer_longer_names(directory, monkeypatch):
    monkeypatch.chdir(directory)
    (source,) = find_sources("sub/b.csv", ReadOptions())
    assert source.paths == (str(directory / "sub/b.csv"),)
    assert [source.qualify(name) for name in ("b", "b/v", "007")] == ["sub/b", "sub/b/v", "b/007"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("gone.csv", "No such file"), ("*.nc", "No data files"), ("out.zarr", "sweepengine store")],
)
def test_nothing_to_read_is_refused_immediately(directory, name, message):
    with pytest.raises(InputError, match=message):
        find_sources([directory / "b.csv", directory / name], ReadOptions())


def test_exports_are_not_read_as_data(read, notes, write, tmp_path):
    write(ONE, "a.csv")
    export = write("series,row,time,value,score,outlier\na,0,1,2,0.5,False\n", "out.csv")
    write(exports.compute_fingerprint(export), ".out.csv.sweepengine")
    assert list(read(tmp_path)) == list(read(sorted(tmp_path.glob("*.csv")))) == ["a"]
    assert "own exports" in notes(tmp_path)
    assert list(read(export, value="value")) == ["out"]


def test_a_directory_that_cannot_be_listed_is_not_skipped(directory, monkeypatch):
    def scandir(path, listed=os.scandir):
        if path.endswith("sub"):  # permissions would not stop root
            raise PermissionError(13, "Permission denied")
        return listed(path)

    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(InputError, match="sub: cannot be read: Permission denied"):
        find_sources(directory, ReadOptions())


@pytest.fixture
def server(directory):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=directory)) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def test_a_url_is_read_and_its_credentials_are_not_kept(server):
    url = f"http://ann:hunter2@{server}/b.csv?token=hunter2"
    result = se.sweep(url, small_grids(), progress=False)
    assert result.series == ["b"]
    assert result.provenance()["inputs"] == [f"http://{server}/b.csv"]
    with pytest.raises(InputError, match=r"gone\.csv") as refusal:
        se.sweep(url.replace("b.csv", "gone.csv"))
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))


def test_a_zarr_group_is_read_from_a_url(read):
    url = "memory://test_paths/z.zarr"
    xr.Dataset({"v": ("time", [3.0, 1, 2])}).to_zarr(url, mode="w", consolidated=False)
    assert read(url)["z"].values[:, 0].tolist() == [3, 1, 2]


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("s3://key:se/cret@bucket/a.csv", "s3://bucket/a.csv"),
        ("https://token@example.org/a.csv?X-Amz-Signature=1&sig=2", "https://example.org/a.csv"),
        ("abfs://container@account/a?.csv", "abfs://container@account/a?.csv"),
        ("http://example.org:81/a@b.csv", "http://example.org:81/a@b.csv"),
    ],
)
def test_a_public_url_lacks_only_credentials(url, public):
    assert redact_url(url) == public


@pytest.mark.parametrize("name", ["lost+found", "$RECYCLE.BIN", "System Volume Information"])
@pytest.mark.parametrize("pattern", ["", "*", "**/*.csv"])
def test_system_directories_are_never_listed(read, write, tmp_path, monkeypatch, name, pattern):
    def scandir(path, original=os.scandir):
        if path.endswith(name):  # permissions would not stop root
            raise PermissionError(13, "Permission denied")
        return original(path)

    write(ONE, "a.csv")
    write(ONE, f"{name}/b.csv")
    monkeypatch.setattr(os, "scandir", scandir)
    assert list(read(tmp_path / pattern)) == ["a"]


def test_a_symlink_to_a_listed_file_or_directory_is_replaced_by_its_target(read, write, tmp_path):
    target = write(ONE, "z/metrics.csv")
    (tmp_path / "latest.csv").symlink_to(target)
    (tmp_path / "current").symlink_to(target.parent)
    assert list(read(tmp_path)) == ["z/metrics"]
    assert list(read([tmp_path / "latest.csv", target])) == ["metrics"]


def test_a_symlink_keeps_its_origin_when_it_is_retargeted(write, tmp_path):
    link, origins = tmp_path / "latest.csv", set()
    for name in ("monday.csv", "tuesday.csv"):
        link.unlink(missing_ok=True)
        link.symlink_to(write(ONE, name))
        origins.add(find_sources(link, ReadOptions())[0].origin)
    assert len(origins) == 1


def test_a_deep_tree_with_symlink_loops_is_searched(read, tmp_path):
    directories = list(accumulate(["d"] * 1200, os.path.join, initial=str(tmp_path)))[1:]
    for directory in directories:
        Path(directory).mkdir()
    deepest = Path(directories[-1])
    (deepest / "a.csv").write_text(ONE)
    (deepest / "parent").symlink_to(tmp_path)
    (deepest / "self").symlink_to("self")
    try:
        assert list(read(tmp_path)) == ["d/" * 1200 + "a"]
    finally:
        shutil.rmtree(directories[0])
