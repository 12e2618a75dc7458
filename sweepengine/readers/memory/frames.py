"""pandas frames, series and indexes as tables and columns."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sweepengine.readers.options import ReadOptions
from sweepengine.readers.table.columns import Column, InputTable, as_text, from_arrow, to_seconds
from sweepengine.text import format_label


def convert_frame(frame: pd.DataFrame, options: ReadOptions) -> InputTable:
    """View a frame as a table, its index first unless that only numbers the rows."""
    names = [format_label(label) for label in frame.columns.tolist()]
    dtypes = frame.dtypes.tolist()
    plain = [isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes]
    columns: dict[int, Column] = {}
    by_type: dict[Any, list[int]] = {}
    for position, dtype in enumerate(dtypes):
        if plain[position]:
            by_type.setdefault(dtype, []).append(position)
        else:
            columns[position] = to_column(names[position], frame.iloc[:, position])
    # Columns of one type are taken as one matrix: asking pandas for each costs ten times as much.
    for positions in by_type.values():
        same_type = frame if len(positions) == len(names) else frame.iloc[:, positions]
        for position, cells in zip(positions, same_type.to_numpy().T, strict=True):
            columns[position] = Column(names[position], cells)
    ordered = [columns[position] for position in range(len(names))]
    numbered = options.layout == "rows" and bool(ordered) and ordered[0].kind == "number"
    index = convert_index(frame.index, even_if_default=numbered and not options.id)
    return InputTable([column for column in index if column.name not in names] + ordered)


def convert_index(index: pd.Index, even_if_default: bool = False) -> list[Column]:
    """Make a column of each level of an index."""
    is_default = isinstance(index, pd.RangeIndex) and index.name is None
    if is_default and (index.start, index.step) == (0, 1) and not even_if_default:
        return []
    columns = []
    for level, name in enumerate(index.names):
        fallback = "index" if index.nlevels == 1 else f"level_{level}"
        label = fallback if name is None else format_label(name)
        columns.append(
            to_column(label, index.get_level_values(level) if index.nlevels > 1 else index)
        )
        columns[-1].is_index = True
    return columns


def to_column(name: str, cells: Any) -> Column:
    """Make a column of a one-dimensional numpy or pandas array of any type."""
    dtype = cells.dtype
    if isinstance(dtype, pd.PeriodDtype):
        return to_column(name, pd.PeriodIndex(cells).to_timestamp())
    if isinstance(dtype, np.dtype) and dtype.kind in "fiuM":
        return Column(name, np.asarray(getattr(cells, "values", cells)))
    if isinstance(dtype, np.dtype) and dtype.kind == "m":
        return Column(name, to_seconds(np.asarray(cells)), "s")
    if isinstance(dtype, pd.SparseDtype) or dtype.kind == "S":
        return to_column(name, np.asarray(cells, dtype=getattr(dtype, "subtype", str)))
    try:
        return from_arrow(0, name, pa.array(cells, from_pandas=True))
    except pa.ArrowException, TypeError, OverflowError:  # objects of mixed or unknown types
        text = ["" if cell is None else str(cell) for cell in cells]
        return Column(name, as_text(pa.array(text)))
