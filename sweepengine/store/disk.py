"""Making what was written to a local folder survive a power cut."""

import ctypes
import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import psutil

# On a network or FUSE file system, syncfs need not reach the server's disks.
_SYNCED_AS_A_WHOLE = {"ext4", "xfs", "btrfs", "overlay", "tmpfs"}


def sync_file(path: str) -> None:
    with Path(path).open("r+b", buffering=0) as file:
        os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    """Sync the names in a folder. Some network file systems refuse, and keep them safe anyway."""
    with suppress(PermissionError, FileNotFoundError), _open_directory(path) as handle:
        try:
            if sys.platform == "darwin":  # where fsync stops at the disk's own cache
                import fcntl

                fcntl.fcntl(handle, fcntl.F_FULLFSYNC)
            os.fsync(handle)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                raise


@lru_cache(maxsize=16)
def can_sync_whole(directory: Path) -> bool:
    """Whether `sync_whole` serves for the file system on which this process finds the folder."""
    mounts = psutil.disk_partitions(all=True) if sys.platform == "linux" else []
    kinds = {Path(mount.mountpoint): mount.fstype for mount in mounts}
    nearest = next((up for up in (directory, *directory.parents) if up in kinds), None)
    return nearest is not None and kinds[nearest] in _SYNCED_AS_A_WHOLE


def sync_whole(directory: Path) -> None:
    """Sync all of a Linux file system, which is far quicker than thousands of files one by one."""
    with _open_directory(directory) as handle:
        if ctypes.CDLL(None, use_errno=True).syncfs(handle):
            raise OSError(number := ctypes.get_errno(), os.strerror(number))


@contextmanager
def _open_directory(directory: Path) -> Iterator[int]:
    handle = os.open(directory, os.O_RDONLY)
    try:
        yield handle
    finally:
        os.close(handle)
