"""Tables as plain columns, made into a frame once: each step in pandas costs a millisecond."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sweepengine.arrays import Array, Bools, Floats, Int64s

type Columns = dict[str, Any]  # numpy arrays of one length; integers with gaps are masked


def concatenate_tables(tables: Sequence[Columns]) -> Columns:
    """Tables with the same columns, end to end."""
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def find_common_time_dtype(dtypes: Iterable[Any]) -> np.dtype[Any]:
    """Return a dtype for times that are all dates or all numbers.

    Dates of different units get microseconds, since nanoseconds span only the years 1678 to 2262.
    """
    distinct_dtypes = set(map(np.dtype, dtypes))
    dtype = np.result_type(*distinct_dtypes)
    return np.dtype("datetime64[us]") if dtype.kind == "M" and len(distinct_dtypes) > 1 else dtype


def convert_to_floats(times: Array) -> Floats:
    """Return numbers as they are, and dates as microseconds since 1970, with NaN for NaT."""
    if times.dtype.kind != "M":
        return times.astype(np.float64)
    return np.where(np.isnat(times), np.nan, times.astype("datetime64[us]").view(np.int64))


def concatenate_frames(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate frames. A column of dates with several zones becomes UTC, and gets one unit."""
    for name in {name for frame in frames for name in frame if frame[name].dtype.kind == "M"}:
        dtypes = {frame[name].dtype for frame in frames if name in frame}
        zones = {getattr(dtype, "tz", None) for dtype in dtypes}
        if len(dtypes) == 1 or any(dtype.kind != "M" for dtype in dtypes):
            continue
        if all(zones):
            common_dtype = pd.DatetimeTZDtype("us", zones.pop() if len(zones) == 1 else "UTC")
        else:
            common_dtype = object if any(zones) else "datetime64[us]"
        frames = [frame.astype({name: common_dtype} if name in frame else {}) for frame in frames]
    return pd.concat(frames, ignore_index=True)


def interleave_tables(tables: Sequence[Columns], owners: Int64s, first: Iterable[str]) -> Columns:
    """Merge tables into one. `owners` says which table each row is taken from.

    A row has gaps for the columns that its table lacks, and in all of them if no table owns it.
    """
    rows = [np.flatnonzero(owners == table_index) for table_index in range(len(tables))]
    columns = {}
    for name in dict.fromkeys([*first, *(name for table in tables for name in table)]):
        parts = [
            (row_indices, table[name])
            for row_indices, table in zip(rows, tables, strict=True)
            if name in table
        ]
        dtypes = [part.dtype for _, part in parts] or [np.dtype(float)]
        columns[name] = _create_missing_column(len(owners), np.result_type(*dtypes))
        for row_indices, part in parts:
            columns[name][row_indices] = part
    return columns


def as_frame(columns: Columns, rows: Int64s | Bools | slice = slice(None)) -> pd.DataFrame:
    """These rows, with nullable integers only in the columns that have a gap."""
    return pd.DataFrame(
        {name: _take_rows(column, rows) for name, column in columns.items()}, copy=False
    )


def _create_missing_column(n: int, dtype: np.dtype[Any]) -> Array:
    if dtype.kind == "i":
        return np.ma.MaskedArray(np.zeros(n, np.int64), mask=True)
    return np.full(n, False if dtype.kind == "b" else np.nan, dtype)


def _take_rows(column: Any, rows: Int64s | Bools | slice) -> Any:
    if column.dtype == object:  # typed first, so that text is text even in a table without rows
        column = pd.Series(column).array
    column = column[rows]
    if not isinstance(column, np.ma.MaskedArray):
        return column
    return pd.arrays.IntegerArray(column.data, column.mask) if column.mask.any() else column.data
