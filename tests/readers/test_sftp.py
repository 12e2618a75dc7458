"""Inputs and stores on an SFTP server that runs in this process, on the loopback interface."""

import os
import socket
import socketserver
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import numpy as np
import paramiko
import pytest

import sweepengine as se
from sweepengine.readers import ReadOptions, find_sources
from tests.samples import assert_same_results, noisy_series, small_grids


class PasswordServer(paramiko.ServerInterface):
    def check_auth_password(self, username, password):
        return paramiko.AUTH_SUCCESSFUL if password == "hunter2" else paramiko.AUTH_FAILED

    def check_channel_request(self, kind, channel_id):
        return paramiko.OPEN_SUCCEEDED


class LocalFiles(paramiko.SFTPServerInterface):
    def __init__(self, server, root, stat_requests):
        self.root, self.stat_requests = root, stat_requests

    def resolve(self, path):
        return Path(self.root, path.lstrip("/"))

    def list_folder(self, path):
        if not self.resolve(path).exists():
            return paramiko.SFTP_NO_SUCH_FILE
        children = self.resolve(path).iterdir()
        return [paramiko.SFTPAttributes.from_stat(child.stat(), child.name) for child in children]

    def stat(self, path):
        self.stat_requests.append(path)
        if not self.resolve(path).exists():
            return paramiko.SFTP_NO_SUCH_FILE
        return paramiko.SFTPAttributes.from_stat(self.resolve(path).stat())

    def open(self, path, flags, attributes):
        handle = paramiko.SFTPHandle(flags)
        if flags & os.O_WRONLY:
            handle.writefile = self.resolve(path).open("wb")
        elif self.resolve(path).exists():
            handle.readfile = self.resolve(path).open("rb")
        else:
            return paramiko.SFTP_NO_SUCH_FILE
        return handle

    def mkdir(self, path, attributes):
        return to_status(self.resolve(path).mkdir)

    def rmdir(self, path):
        return to_status(self.resolve(path).rmdir)

    def remove(self, path):
        return to_status(self.resolve(path).unlink)

    def posix_rename(self, source, target):
        return to_status(self.resolve(source).replace, self.resolve(target))


def to_status(operation, *arguments):
    try:
        operation(*arguments)
    except OSError as error:
        return paramiko.SFTPServer.convert_errno(error.errno)
    return paramiko.SFTP_OK


@pytest.fixture
def sftp(tmp_path):
    host_key, stat_requests, transports = paramiko.ECDSAKey.generate(), [], []
    (tmp_path / "data").mkdir()
    for index in range(12):
        values = np.random.default_rng(index).normal(size=40)
        np.savetxt(tmp_path / f"data/host{index:02}.csv", values, header="load", comments="")

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            transports.append(transport := paramiko.Transport(self.request))
            transport.add_server_key(host_key)
            transport.set_subsystem_handler(
                "sftp", paramiko.SFTPServer, LocalFiles, tmp_path, stat_requests
            )
            transport.start_server(server=PasswordServer())
            transport.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield SimpleNamespace(
            url=f"sftp://user:hunter2@127.0.0.1:{server.server_address[1]}/data",
            stat_requests=stat_requests,
            options={
                "known_hosts": str(tmp_path / "known_hosts"),
                "allow_agent": False,
                "look_for_keys": False,
            },
        )
        server.shutdown()
        for transport in transports:
            transport.close()


def test_a_directory_is_swept_and_the_password_is_not_stored(sftp):
    result = se.sweep(sftp.url, small_grids(), storage_options=sftp.options, progress=False)
    assert result.series == [f"host{index:02}" for index in range(12)]
    assert len(result.points("host11")) == 40
    assert "hunter2" not in str(result.provenance())


def test_listing_makes_no_request_per_file(sftp, tmp_path):
    sources = find_sources(sftp.url, ReadOptions(), {"sftp": sftp.options})
    sizes = [path.stat().st_size for path in sorted(tmp_path.glob("data/*"))]
    assert [source.nbytes for source in sources] == sizes
    assert sftp.stat_requests == ["/data"]


@pytest.mark.service
def test_a_store_on_the_server_is_written_extended_and_read(sftp, tmp_path):
    store = sftp.url.replace("/data", "/run.zarr")
    for length in (40, 50):
        data = noisy_series(3, length)
        result = se.sweep(data, small_grids()[0], store=store, storage_options=sftp.options)
    assert_same_results(result, se.sweep(data, small_grids()[0]))
    assert list((tmp_path / "run.zarr/_sweepengine/runs").iterdir()) == []
    assert se.verify(tmp_path / "run.zarr").series == []
