"""The bytes of a text file, decompressed and checked against the limits."""

import bz2
import gzip
import io
import lzma
import math
import os
import re
import zipfile
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import pyarrow as pa

from sweepengine.errors import InputError
from sweepengine.readers.source import MAX_TEXT_BYTES, check_size
from sweepengine.readers.vocabulary import format_names
from sweepengine.series import MAX_POINTS

MAX_FIELDS = 200_000  # in one line
MAX_LINE_BYTES = 2**23
_CHUNK_BYTES = 2**24
_LINE_END = re.compile(rb"[\r\n]")


def _open_only_member(file: io.FileIO) -> Any:
    with zipfile.ZipFile(file) as archive:
        members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
        if len(members) != 1:
            names = format_names([member.filename for member in members])
            raise InputError(f"the archive holds {names}. Unpack it and pass the directory.")
        check_size(members[0].file_size, MAX_TEXT_BYTES)
        return archive.open(members[0])


_DECOMPRESSORS: dict[str, Callable[[io.FileIO], Any]] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": lambda file: pa.input_stream(file, compression="zstd"),
    "zip": _open_only_member,
}


def read_content(path: str, max_lines: float) -> bytes:
    """Return the decompressed bytes of a file, unless it has more than `max_lines` lines."""
    decompress = _DECOMPRESSORS.get(path.rpartition(".")[2].lower())
    with io.FileIO(path) as file:
        size = os.fstat(file.fileno()).st_size
        check_size(size, MAX_TEXT_BYTES)
        if not decompress and _estimate_line_count(file, size, max_lines) <= max_lines / 2:
            content = file.readall()
        else:
            with (decompress or nullcontext)(file) as stream:
                buffer = _read_chunks(stream, file, size, max_lines)
            content = read_content(path, math.inf) if buffer is None else buffer.getvalue()
    _check_line_lengths(content)
    return content


def _estimate_line_count(file: io.FileIO, size: int, max_lines: float) -> float:
    if size <= max_lines / 2:
        return size
    sample = file.read(2**20)
    file.seek(0)
    return sample.count(b"\n") * size / len(sample)


def _read_chunks(stream: Any, file: io.FileIO, size: int, max_lines: float) -> io.BytesIO | None:
    """Buffer `stream`. Return None if it seemed too long to keep, but proved within `max_lines`."""
    buffer: io.BytesIO | None = io.BytesIO()
    byte_count = line_count = 0
    while chunk := stream.read(_CHUNK_BYTES):
        byte_count += len(chunk)
        line_count += chunk.count(b"\n")
        fraction_read = file.tell() / size
        # If the size so far projects far past the limit, there is no need to get there.
        check_size(max(byte_count, int(0.75 * byte_count / fraction_read)), MAX_TEXT_BYTES)
        if line_count > max_lines:
            raise InputError(
                f"it has more lines than the limit of {MAX_POINTS:,} points in a series. Pass "
                "--id if it holds several series; else split or thin it."
            )
        if line_count / fraction_read > max_lines:
            buffer = None
        if buffer is not None:
            buffer.write(chunk)
    return buffer


def _check_line_lengths(content: bytes) -> None:
    """Refuse an overlong line. Only a line that spans a whole window can be one."""
    window = MAX_FIELDS // 2
    position = 0
    while position + window <= len(content):
        if _LINE_END.search(content, position, position + window):
            position += window
            continue
        search_start = max(0, position - window)
        start = max(content.rfind(end, search_start, position) for end in b"\r\n") + 1
        line = content[start : start + MAX_LINE_BYTES + 1].partition(b"\n")[0].partition(b"\r")[0]
        if len(line) > MAX_LINE_BYTES or _count_fields(line) > MAX_FIELDS:
            number = content.count(b"\n", 0, start) + 1
            raise InputError(
                f"line {number} is over the limit of {MAX_FIELDS:,} fields or "
                f"{MAX_LINE_BYTES // 2**20} MB. Write one value per line, or save the table as "
                "Parquet or NumPy."
            )
        position = start + len(line)


def _count_fields(line: bytes) -> int:
    return max(map(line.count, b",;\t|")) + 1 if re.search(rb"[,;\t|]", line) else len(line.split())
