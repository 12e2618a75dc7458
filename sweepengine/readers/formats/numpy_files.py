"""NumPy files. An array is read as it would be from memory; pickles are never loaded."""

import math
import zipfile
from dataclasses import replace
from typing import IO

import numpy as np
from numpy.lib import format as npy

from sweepengine.arrays import Array
from sweepengine.errors import InputError
from sweepengine.readers.files import FileSource
from sweepengine.readers.memory.frames import to_column
from sweepengine.readers.memory.objects import EntryReader
from sweepengine.readers.memory.tables import split_matrix
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.source import (
    MAX_ARRAY_BYTES,
    SOURCE_BYTES,
    Reading,
    check_shape,
    check_size,
)
from sweepengine.readers.table.columns import InputTable
from sweepengine.readers.table.roles import build_table_series
from sweepengine.readers.table.time_axis import build_index_axis
from sweepengine.readers.vocabulary import TimeHint, find_names, get_time_hint
from sweepengine.series import Series


def plan_parts(file: FileSource) -> list[tuple[slice, int]]:
    """Cut a matrix of many series into runs of them."""
    options = file.options
    if (
        zipfile.is_zipfile(file.path)
        or not options.layout
        or options.requested_columns
        or options.time
    ):
        return []
    array = np.load(file.path, mmap_mode="r")
    if array.ndim != 2:
        return []
    count, length = array.shape if options.layout == "rows" else array.shape[::-1]
    step = math.ceil(SOURCE_BYTES / (8 * length))
    return [
        (slice(start, start + step), 8 * length * min(step, count - start))
        for start in range(0, count, step)
    ]


def read(file: FileSource) -> Reading:
    """Read the series of one array, or of an archive of named arrays."""
    if zipfile.is_zipfile(file.path):
        return _build_archive_series(_load_archive(file), file)
    with file.path.open("rb") as stream:
        value_count = _check_header(stream, file.options)
    if not file.part:
        check_size(8 * value_count, MAX_ARRAY_BYTES)
    array = np.load(file.path, mmap_mode="r")
    options = file.options
    if array.dtype.names:
        return _read_as_table({name: np.array(array[name]) for name in array.dtype.names}, file)
    if array.ndim == 2 and (options.requested_columns or options.time or options.id):
        return _read_as_table(
            {str(index): np.array(column) for index, column in enumerate(array.T)}, file
        )
    return Reading(_build_array_series(file.stem, "*", array, file))


def _check_header(stream: IO[bytes], options: ReadOptions) -> int:
    """Refuse an array for its type or shape, before it is loaded. Return its number of values."""
    is_version_1 = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0)(
        stream
    )
    if dtype.hasobject:
        raise InputError(
            "it holds Python objects, which are never unpickled. Save arrays of numbers with "
            "numpy.save or numpy.savez."
        )
    if len(shape) == 2 and options.layout:
        check_shape(shape[1] if options.layout == "rows" else shape[0])
    elif len(shape) == 2 and not (options.requested_columns or options.time or options.id):
        check_shape(shape[0], max(1, shape[1]))
    elif len(shape) in (1, 2) and not options.id:
        check_shape(shape[0])
    return math.prod(shape) * max(1, dtype.itemsize // 8)


def _load_archive(file: FileSource) -> dict[str, Array]:
    with np.load(file.path) as archive:
        value_count = 0
        for name in archive.zip.namelist():
            with archive.zip.open(name) as stream:
                value_count += _check_header(stream, file.options)
        check_size(8 * value_count, MAX_ARRAY_BYTES)
        return dict(archive)


def _build_archive_series(stored: dict[str, Array], file: FileSource) -> Reading:
    options = file.options
    notes = [f"left out: {name!r} (a single value)" for name, a in stored.items() if not a.ndim]
    arrays = {name: array for name, array in stored.items() if array.ndim}
    shapes = {array.shape for array in arrays.values()}
    if (len(shapes) == 1 and len(shapes.pop()) == 1) or options.id or options.features:
        length = max(map(len, arrays.values()))
        columns = {name: array for name, array in arrays.items() if array.shape == (length,)}
        reading = _read_as_table(columns, file)
        return Reading(reading.series, reading.notes + notes)
    names = list(arrays)
    if options.time and not options.has_no_time:
        times = [names[index] for index in find_names([options.time], names, "--time")]
    else:
        times = [n for n in names if arrays[n].ndim == 1 and get_time_hint(n) == TimeHint.SURE][:1]
    axis = build_index_axis([to_column(name, arrays[name]) for name in times], options)
    chosen = [names[index] for index in find_names(options.value, names, "--value")]
    chosen = chosen or [name for name in names if name not in times]
    series = []
    for name in chosen:
        stem = file.stem if len(chosen) == 1 else f"{file.stem}/{name}"
        for member in _build_array_series(stem, name, arrays[name], file):
            if axis.times is not None and len(axis.times) == len(member.values):
                about = replace(member.about, time_name=axis.about.time_name)
                member = replace(member, time=axis.times, about=about)
            series.append(member)
    return Reading(series, [f"time: {name!r}" for name in times] + notes)


def _read_as_table(arrays: dict[str, Array], file: FileSource) -> Reading:
    table = InputTable([to_column(name, cells) for name, cells in arrays.items()])
    return build_table_series(table, file.options, file.stem)


def _build_array_series(name: str, key: str, array: Array, file: FileSource) -> list[Series]:
    layout = file.options.layout
    if array.ndim != 2 or not layout:
        values = np.array(array) if array.ndim <= 2 else array  # others are refused for their shape
        return [replace(EntryReader(file.options).read_series(name, values), key=key)]
    span = file.part or slice(0, None)
    matrix = np.array(array[span] if layout == "rows" else array[:, span])
    return [
        replace(series, name=f"{name}/{index}", key=f"{key}\t{index}")
        for index, series in enumerate(split_matrix(matrix, layout), span.start)
    ]
