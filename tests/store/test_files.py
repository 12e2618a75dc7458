"""What each kind of storage needs if no result is to be lost on it."""

import os
import shutil
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import sweepengine as se
from sweepengine.store import disk
from sweepengine.store.files import FsspecBackend, LocalBackend
from sweepengine.store.writing.lock import Lease
from tests.samples import assert_same_results, noisy_series, plan_only, small_grids


class ReadsOnly(SimpleHTTPRequestHandler):
    """Answers as a bucket does that may not be listed: 403 for all but the files that exist."""

    def send_head(self):
        if Path(self.translate_path(self.path)).is_file():
            return super().send_head()
        return self.send_error(403)

    def log_message(self, *_):
        pass


@pytest.fixture
def served(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(ReadsOnly, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_store_on_a_server_that_only_allows_reads_opens(served, tmp_path):
    local = se.sweep(noisy_series(3), small_grids(), store=tmp_path / "run.zarr")
    assert_same_results(se.open(f"{served}/run.zarr"), local)
    damage = se.verify(f"{served}/run.zarr")
    assert (damage.series, damage.marked) == ([], False)

    plan_only(noisy_series(4), small_grids(), store=tmp_path / "run.zarr")
    assert "1 pending" in str(se.open(f"{served}/run.zarr"))
    with pytest.raises(se.StoreError, match="Check the location"):
        se.open(f"{served}/other.zarr")


def test_a_format_1_store_on_such_a_server_opens(served, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path / "old.zarr")
    assert_same_results(se.open(f"{served}/old.zarr"), se.open(tmp_path / "old.zarr"))


def test_on_windows_a_file_that_is_open_elsewhere_is_waited_for(tmp_path, monkeypatch):
    files, replace, refusals = LocalBackend(tmp_path), os.replace, [PermissionError] * 2

    def refusing(*paths):
        if refusals:
            raise refusals.pop()
        replace(*paths)

    files.write("staged", b"new")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(os, "replace", refusing)
        assert files.move("staged", "chunk")
    assert files.read("chunk") == b"new"


def test_a_folder_that_cannot_be_listed_is_not_taken_for_an_empty_one(tmp_path):
    (tmp_path / "journal").symlink_to("journal")
    assert LocalBackend(tmp_path).keys("absent") == []
    with pytest.raises(se.StoreError, match="symbolic links"):
        LocalBackend(tmp_path).keys("journal")


class CopiesLater(MemoryFileSystem):
    """Like Azure, it returns before it has copied, and gives up if the source has gone by then."""

    protocol, async_impl = ("later",), True

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("later://"))

    def cp_file(self, source, target):
        threading.Timer(0.05, super().cp_file, (source, target)).start()


class MockFileSystem(MemoryFileSystem):
    """Like SFTP, it rejects unknown options. A read fails if `is_forbidden(path)`."""

    protocol, cachable = ("mock",), False
    is_forbidden = staticmethod(lambda path: False)

    def __init__(self):
        super().__init__()

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("mock://"))

    def cat_file(self, path):
        if self.is_forbidden(path):
            raise PermissionError("the token has expired")
        return super().cat_file(path)


@pytest.fixture
def mock_url(tmp_path):
    fsspec.register_implementation("mock", MockFileSystem, clobber=True)
    return f"mock://{tmp_path.name}/run.zarr"


def forbid_reads(monkeypatch, suffix=""):
    is_forbidden = staticmethod(lambda path: path.endswith(suffix))
    monkeypatch.setattr(MockFileSystem, "is_forbidden", is_forbidden)


def test_a_forbidden_catalog_read_while_publishing_loses_no_staged_file(mock_url, monkeypatch):
    se.sweep(noisy_series(3), small_grids(), store=mock_url)
    with monkeypatch.context() as patch:

        def fail_after_commit(lease, catalog):
            forbid_reads(patch, "catalog")
            raise se.StoreError("connection lost")

        patch.setattr(Lease, "finish", fail_after_commit)
        with pytest.raises(se.StoreError, match="connection lost"):
            se.sweep(noisy_series(3, 50), small_grids(), store=mock_url)
    assert se.verify(mock_url).series == []
    assert_same_results(se.open(mock_url), se.sweep(noisy_series(3, 50), small_grids()))


@pytest.mark.parametrize("forbidden_suffix", ["", "value/c.0.0"])
def test_a_forbidden_read_is_not_reported_as_damage(mock_url, monkeypatch, forbidden_suffix):
    se.sweep(noisy_series(3), small_grids(), store=mock_url)
    result = se.open(mock_url)
    forbid_reads(monkeypatch, forbidden_suffix)
    with pytest.raises(se.StoreError, match=r"token has expired.*your access"):
        result.points("s0")


def test_a_filesystem_whose_move_does_not_overwrite_is_refused(mock_url, monkeypatch):
    def move_without_overwriting(self, source, target):
        if self.exists(target):
            raise FileExistsError(target)
        MemoryFileSystem.mv(self, source, target)

    monkeypatch.setattr(MockFileSystem, "mv", move_without_overwriting)
    with pytest.raises(se.StoreError, match=r"does not overwrite.*sftp://"):
        se.sweep(noisy_series(3), small_grids(), store=mock_url)
    assert MockFileSystem().find(mock_url) == []


def test_a_copy_has_finished_before_its_source_is_deleted():
    fsspec.register_implementation("later", CopiesLater, clobber=True)
    files = FsspecBackend("later://bucket", {})
    files.write("staged", b"new")
    files.write("chunk", b"old")
    assert files.move("staged", "chunk")
    assert (files.read("chunk"), files.read("staged")) == (b"new", None)


@pytest.mark.skipif(sys.platform != "linux", reason="tells files by their inodes")
@pytest.mark.parametrize("as_a_whole", [False, True])
def test_whatever_a_finished_run_wrote_is_on_the_disk(as_a_whole, tmp_path, monkeypatch):
    synced, sync, sync_whole, replace = set(), os.fsync, disk.sync_whole, os.replace

    def noting_all(folder):
        synced.update(path.stat().st_ino for path in (folder, *folder.rglob("*")))
        sync_whole(folder)

    def noting(handle):
        sync(handle)
        synced.add(os.fstat(handle).st_ino)

    def renaming(source, target):
        assert Path(source).stat().st_ino in synced, "renamed before its content was safe"
        replace(source, target)
        synced.discard(Path(target).parent.stat().st_ino)

    monkeypatch.setattr(disk, "can_sync_whole", lambda _: as_a_whole)
    monkeypatch.setattr(disk, "sync_whole", noting_all)
    monkeypatch.setattr(os, "fsync", noting)
    monkeypatch.setattr(os, "replace", renaming)
    for length in (40, 50):
        se.sweep(noisy_series(3, length), small_grids(), store=tmp_path / "run.zarr")
        files = [path for path in (tmp_path / "run.zarr").rglob("*") if path.is_file()]
        holding = {
            folder for file in files for folder in file.parents if tmp_path in folder.parents
        }
        assert [path for path in {*files, *holding} if path.stat().st_ino not in synced] == []
