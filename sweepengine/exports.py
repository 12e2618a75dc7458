"""Marking our own exports, so that a directory which holds them beside data can be swept again.

A file is an export only if a hidden marker file beside it holds its fingerprint. Its content says
nothing: a user's data may have the same header as one of our tables.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

PROVENANCE = "sweepengine_provenance"  # the key or attribute under which an export carries it
_HEAD_BYTES = 4096


def is_export(path: str | Path, fs: Any = None) -> bool:
    """Whether a file or Zarr directory was written by a query, and has not been changed since.

    `fs` is the fsspec file system of a path that is not local.
    """
    with suppress(OSError):
        marker = _read_head(marker_of(str(path)), fs)
        fingerprint = compute_fingerprint(path, fs)
        return marker in (fingerprint, fingerprint.split()[0])  # earlier markers lack the size
    return False


def marker_of(path: str) -> str:
    """Return the path of the marker file of an export."""
    name = os.path.basename(path)  # noqa: PTH119 - called for every input, and a Path costs more
    return f"{path.removesuffix(name)}.{name}.sweepengine"


def compute_fingerprint(path: str | Path, fs: Any = None) -> bytes:
    """Return a hash of a file's first bytes, and its size. For Zarr, those of the root metadata."""
    file = f"{path}/zarr.json" if (fs or os.path).isdir(path) else str(path)
    size = fs.size(file) if fs else Path(file).stat().st_size
    return f"{xxhash.xxh3_64_hexdigest(_read_head(file, fs))} {size}".encode()


def _read_head(path: str, fs: Any) -> bytes:
    if fs:
        return bytes(fs.cat_file(path, start=0, end=_HEAD_BYTES))
    with open(path, "rb") as file:  # noqa: PTH123 - as above
        return file.read(_HEAD_BYTES)
