"""Frames and matrices that the caller holds in memory, which may hold many series each.

Values stay views of the caller's arrays until a source is read, and are never written to.
"""

from itertools import chain, repeat
from typing import Any

import pandas as pd

from sweepengine.arrays import Array
from sweepengine.errors import InputError
from sweepengine.readers.memory.entries import build_entry_sources
from sweepengine.readers.memory.frames import convert_frame
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.source import (
    UNNAMED,
    LoadedSource,
    Reading,
    Source,
    fill_masked,
    group_by_size,
    translate_read_errors,
)
from sweepengine.readers.table.roles import build_table_series
from sweepengine.readers.table.rows import split_padded_rows
from sweepengine.readers.table.time_axis import TimeAxis
from sweepengine.readers.vocabulary import find_names
from sweepengine.series import Series


def build_frame_sources(frame: pd.DataFrame, options: ReadOptions) -> list[Source]:
    """Split a frame's series into sources."""
    with translate_read_errors("DataFrame"):
        if not len(frame.columns):
            raise InputError("it has no columns.")
        reading = build_table_series(convert_frame(frame, options), options)
        if not reading.series:
            raise InputError("it has no rows.")
    return _group_into_sources("DataFrame", reading, options)


def build_array_sources(array: Any, options: ReadOptions) -> list[Source]:
    """Make the sources of one array: a series, unless a layout is given."""
    if array.dtype.names:
        return build_frame_sources(pd.DataFrame(array), options)
    if array.ndim not in (1, 2):
        raise InputError(
            f"An array must be 1-D or points × features, not of shape {array.shape}. For many "
            "series, pass a mapping or an xarray DataArray."
        )
    if array.shape[1:] == (len(options.features),) and not any(map(str.isdigit, options.features)):
        return build_frame_sources(pd.DataFrame(array, columns=list(options.features)), options)
    if array.ndim == 2 and (options.requested_columns or options.time or options.id):
        return build_frame_sources(pd.DataFrame(array), options)
    if array.ndim == 2 and options.layout:
        return _group_into_sources("array", Reading(split_matrix(array, options.layout)), options)
    return build_entry_sources([(UNNAMED, array)], options, "array")


def split_matrix(matrix: Array, layout: str) -> list[Series]:
    """Make a series of each row or column of a matrix, named by its position from 0."""
    if matrix.dtype.kind not in "fiub":
        raise InputError(f"The array holds {matrix.dtype} values, not numbers.")
    matrix = fill_masked(matrix)
    if layout == "rows":
        return split_padded_rows([str(index) for index in range(len(matrix))], matrix, TimeAxis())
    return [Series(str(index), column[:, None]) for index, column in enumerate(matrix.T)]


def build_mapping_sources(entries: dict[str, Any], options: ReadOptions) -> list[Source]:
    """Make the sources of a mapping whose keys the options may name."""
    if {options.time, options.id, *options.features} & entries.keys():  # the entries are columns
        with translate_read_errors("mapping"):
            frame = pd.DataFrame(entries)
        return build_frame_sources(frame, options)
    listed = list(entries.items())
    if options.value and not any(isinstance(entry, pd.DataFrame) for entry in entries.values()):
        listed = [listed[index] for index in find_names(options.value, list(entries), "value")]
    return build_entry_sources(listed, options, "mapping")


def _group_into_sources(label: str, reading: Reading, options: ReadOptions) -> list[Source]:
    groups = group_by_size(reading.series, (8 * series.values.size for series in reading.series))
    return [
        LoadedSource(label=label, nbytes=nbytes, options=options, reading=Reading(group, notes))
        for (group, nbytes), notes in zip(groups, chain([reading.notes], repeat([])), strict=False)
    ]
