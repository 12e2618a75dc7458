"""A file as a source, and which module reads which format.

A format's module has ``read(file) -> Reading``. If it can be read in slices it also has
``plan_parts(file)``, which lists each slice with its size from the metadata alone. One whose files
can be joined has ``read_table(file)``.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sweepengine.errors import InputError
from sweepengine.readers.source import (
    MAX_ARRAY_BYTES,
    Reading,
    Source,
    check_size,
    translate_read_errors,
)

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", ".jsonl", ".ndjson"), "text"),
    **dict.fromkeys((".rwl", ".crn", ".dly", ".cnv", ".rdb"), "text"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".nc", ".nc4", ".cdf", ".zarr"), "datasets"),
    **dict.fromkeys((".npy", ".npz"), "numpy_files"),
    ".lpd": "lipd",
}
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
_import_once = cache(import_module)
_SLICEABLE_FORMATS = ("parquet", "datasets", "numpy_files")
_MIN_SLICED_BYTES = 2**20  # for smaller files, reading the metadata costs more than it saves


@dataclass(frozen=True, eq=False, kw_only=True)
class FileSource(Source):
    """A file, or one slice of it."""

    stem: str  # the name of its only series, and the prefix of several
    format: str
    suffix: str = ""  # its lowercase extension, without that of a compression
    location: str  # its absolute path, or its path in `fs`
    fs: Any = field(default=None, repr=False)  # the file system of a URL, with its credentials
    is_directory: bool = False
    relative_path: str = ""  # its path below the input directory; none if it is the whole input
    part: Any = None  # which slice, in the format's own terms

    @property
    def path(self) -> Path:
        """The file, if it is local."""
        return Path(self.location)

    @property
    def reader(self) -> Any:
        """The module that reads its format."""
        return _import_once(f"sweepengine.readers.formats.{self.format}")

    def split_into_slices(self) -> list[Source]:
        """Split the file into slices if it is large and its format supports partial reads."""
        is_large = self.is_directory or (self.nbytes >= _MIN_SLICED_BYTES and not self.remote)
        if is_large and self.format in _SLICEABLE_FORMATS:
            with suppress(InputError), translate_read_errors(self.label):
                parts = self.reader.plan_parts(self)
                return [replace(self, part=part, nbytes=size) for part, size in parts] or [self]
        return [self]

    def connect(self) -> Any:
        """Return this thread's instance of `fs`: SFTP and FTP connections are not thread-safe."""
        return type(self.fs)(*self.fs.storage_args, **self.fs.storage_options)

    def read_with[Item](self, read: Callable[[FileSource], Item]) -> Item:
        """Call a function of its reader, on a temporary copy if it is a remote file."""
        if not self.remote or self.is_directory:
            return read(self)
        check_size(self.nbytes, MAX_ARRAY_BYTES)
        with TemporaryDirectory() as directory:
            copy = str(Path(directory, "copy" + Path(self.label.partition("?")[0]).suffix))
            self.connect().get_file(self.location, copy)
            return read(replace(self, location=copy, remote=False))

    def qualify(self, name: str) -> str:
        """Prefix `name` with the file's stem, or with its directory if it already has the stem."""
        if not f"{name}/".startswith(f"{self.stem}/"):
            return f"{self.stem}/{name}"
        directory = Path(self.label if self.remote else self.location).parents[self.stem.count("/")]
        return f"{directory.name}/{name}"

    def _read(self) -> Reading:
        reading: Reading = self.read_with(self.reader.read)
        if not reading.series and self.part is None and self.format != "lipd":
            raise InputError("it holds no series.")
        return reading


def split_suffix(name: str) -> tuple[str, str]:
    """Split a file's name into its stem and its format's suffix, past any compression suffix."""
    stem, suffix = os.path.splitext(name)  # noqa: PTH122 - a Path per file costs ten times as much
    if suffix.lower() in _COMPRESSIONS:
        inner_stem, inner = split_suffix(stem)
        return (inner_stem, inner) if FORMATS.get(inner) == "text" else (stem, suffix.lower())
    return stem, suffix.lower()
