"""Parquet files. A wide one is read a group of columns at a time."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
lazy import pandas as pd

from sweepengine.errors import InputError
from sweepengine.readers.files import FileSource
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.patterns import matches_pattern
from sweepengine.readers.source import (
    MAX_ARRAY_BYTES,
    SOURCE_BYTES,
    Reading,
    check_shape,
    check_size,
    group_by_size,
)
from sweepengine.readers.table.columns import Column, InputTable, from_arrow
from sweepengine.readers.table.folds import can_be_folded
from sweepengine.readers.table.roles import build_table_series
from sweepengine.readers.table.rows import are_times
from sweepengine.readers.table.time_axis import can_be_time_column
from sweepengine.readers.vocabulary import SERIES_ID, find_names

Part = tuple[list[str], list[str]]  # the columns to read, and those of them whose series it gives


def plan_parts(file: FileSource) -> list[tuple[Part, int]]:
    """Group the plain columns of numbers. Each part also reads the columns that may be time."""
    options = file.options
    with pq.ParquetFile(file.location) as parquet:
        rows = parquet.metadata.num_rows
        if 8 * rows * parquet.metadata.num_columns <= SOURCE_BYTES:
            return []
        schema = parquet.schema_arrow
    names = schema.names
    by_row = options.layout == "rows" or are_times(names) or can_be_folded(names)
    if options.id or options.features or by_row or len(set(names)) < len(names):
        return []
    context = _find_context_columns(schema, options)
    requested_names = [
        names[index] for index in find_names(options.value, names, "--value")
    ] or names
    groups = list(group_by_size(requested_names, [8 * rows] * len(requested_names)))
    return [
        (([name for name in names if name in read], group), nbytes)
        for group, nbytes in groups
        if len(groups) > 1 and (read := {*context, *group})
    ]


def read(file: FileSource) -> Reading:
    """Read the series of the file, or of one group of its columns."""
    options = file.options
    if file.part is None:
        return build_table_series(read_table(file), options, file.stem)
    options = replace(options, value=options.value and tuple(file.part[1]))
    reading, part_names = (
        build_table_series(read_table(file), options, file.stem, has_other_series=True),
        {*file.part[1]},
    )
    return Reading([series for series in reading.series if series.key in part_names], reading.notes)


def read_table(file: FileSource) -> InputTable:
    """Read the columns that are needed, with a pandas index first and as pandas reads it."""
    # In Arrow's default of nanoseconds, INT96 dates outside 1678-2262 would wrap around.
    with pq.ParquetFile(file.location, coerce_int96_timestamp_unit="us") as parquet:
        schema, rows = parquet.schema_arrow, parquet.metadata.num_rows
        if not (file.options.id or file.options.layout == "rows"):
            check_shape(rows)
        names = file.part[0] if file.part else _select_needed_columns(schema, file.options)
        check_size(8 * rows * len(names or schema), MAX_ARRAY_BYTES)
        data = parquet.read(names, use_threads=False)
    pandas_metadata = schema.pandas_metadata or {}
    types = {c.get("field_name"): c["numpy_type"] for c in pandas_metadata.get("columns", [])}
    index, columns = pandas_metadata.get("index_columns", []), []
    for position, (field, cells) in enumerate(zip(data.schema, data.columns, strict=True)):
        name = "index" if field.name.startswith("__index_level_") else field.name
        if (kind := str(types.get(field.name))).startswith("period["):
            cells = _convert_period_ordinals(cells, kind)
        column = from_arrow(position, name, cells)
        if metadata := field.metadata:
            column.unit = metadata.get(b"units", metadata.get(b"unit", b"")).decode() or column.unit
        column.is_index = field.name in index
        columns.append(column)
    for level in (level for level in index if isinstance(level, dict)):  # a range is not stored
        cells = np.arange(level["start"], level["stop"], level["step"])
        if len(cells) == rows and (level["name"] or (level["start"], level["step"]) != (0, 1)):
            columns.append(Column(str(level["name"] or "index"), cells, is_index=True))
    return InputTable(sorted(columns, key=lambda column: not column.is_index))


def _convert_period_ordinals(ordinals: Any, kind: str) -> Any:
    numbers = np.asarray(ordinals.cast(pa.int64()).fill_null(pd.NaT.value))
    return pa.array(pd.PeriodIndex.from_ordinals(numbers, freq=kind[7:-1]).to_timestamp())


def _select_needed_columns(schema: Any, options: ReadOptions) -> list[str] | None:
    """Return the columns to load if `options` names them exactly, else None for all."""
    requested_names = {*options.requested_columns, *filter(None, [options.id])}
    if not options.requested_columns or not requested_names <= set(schema.names):
        return None
    needed = requested_names | _find_context_columns(schema, options)
    return [name for name in schema.names if name in needed]


def _find_context_columns(schema: Any, options: ReadOptions) -> set[str]:
    """Name the columns that are, or may be, something other than a series."""
    names, index = schema.names, (schema.pandas_metadata or {}).get("index_columns", [])
    context = {name for name in index if isinstance(name, str)}
    if options.time:
        with suppress(InputError):  # it may name an index, or "none"
            position = find_names([options.time], names, "--time")[0]
            context.update(
                names[0 if options.time.isdecimal() else position : position + 1]
            )  # keep its index
    for position, (name, kind) in enumerate(zip(names, schema.types, strict=True)):
        is_number = pa.types.is_floating(kind) or pa.types.is_integer(kind)
        if not is_number or can_be_time_column(position, name) or matches_pattern(SERIES_ID, name):
            context.add(name)
    return context
