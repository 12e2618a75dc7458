"""A table as text, CSV, JSON or Parquet. Names come from the user's files and are not trusted."""

import json
import math
import os
import pickle
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from typing import Any, BinaryIO

import numpy as np
import orjson
import pandas as pd
from pandas.api.types import is_object_dtype
lazy import pyarrow as pa
lazy from pyarrow.parquet import ParquetWriter

from sweepengine.arrays import Floats
from sweepengine.errors import InputError
from sweepengine.exports import PROVENANCE
from sweepengine.query.columns import concatenate_frames
from sweepengine.query.output.files import (
    StorageOptions,
    Target,
    created,
    mark_open_file,
    suffix_of,
)
from sweepengine.query.provenance import serialize_provenance
from sweepengine.store.reader import Store
from sweepengine.text import escape_control_characters

type Frames = Iterator[pd.DataFrame]  # at least one, all with the same columns and types

_SUFFIXES = {
    **dict.fromkeys((".csv", ""), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".json": "json",
    ".txt": "table",
}
_CELLS_PER_BATCH = 2**19
_SPOOL_BYTES = 2**25  # held in memory; more goes to a temporary file
# The start of a cell that is a formula and no number. Depending on its locale, a spreadsheet splits
# a line at semicolons, whatever the quotes, so a cell also starts after each of those.
_FORMULA_START = re.compile(r'(?:\A|(?<=;))(?![-+][\d.]+(?:;|\Z))(?=[\s"]*[-+=@])')


def export(
    table: pd.DataFrame | Iterable[pd.DataFrame],
    target: Target | BinaryIO,
    format: str | None = None,
    store: Store | None = None,
    storage_options: StorageOptions = None,
) -> None:
    """See `Result.export`. `store` is the one that the table came from."""
    writers: dict[str, Callable[[Frames, BinaryIO], None]] = {
        "table": _write_text,
        "csv": _write_csv,
        "json": _write_json,
        "parquet": partial(_write_parquet, store=store),
    }
    if format and format not in writers:
        raise InputError(f"Cannot write {format!r}; give a format from {', '.join(writers)}.")
    frames = iter([table]) if isinstance(table, pd.DataFrame) else _align_columns(table)
    if not isinstance(target, str | os.PathLike):
        with mark_open_file(target, store):
            writers[format or "table"](frames, target)
        return
    if not format and (format := _SUFFIXES.get(suffix := suffix_of(target))) is None:
        raise InputError(
            f"Cannot write a table as a {suffix} file; use .csv, .json, .parquet or .txt, or "
            "name the format."
        )
    with created(target, store, storage_options) as file:
        writers[format](frames, file)


def _align_columns(frames: Iterable[pd.DataFrame]) -> Frames:
    """Give each frame the columns and types that all would have together."""
    first_rows = []

    def record_first_row(frame: pd.DataFrame) -> pd.DataFrame:
        first_rows.append(frame.take(range(min(1, len(frame)))))
        return frame

    spooled = _spool_items(map(record_first_row, frames))
    first = next(spooled, pd.DataFrame())
    first_rows = [head for head in first_rows if len(head)] or [first]
    types = concatenate_frames(first_rows).dtypes.to_dict()
    for frame in chain([first], spooled):
        changed = frame.reindex(columns=list(types))
        pairs = zip(types.items(), changed.dtypes, strict=True)
        changed_dtypes = {
            name: dtype for (name, dtype), current_dtype in pairs if current_dtype != dtype
        }
        yield changed.astype(changed_dtypes) if changed_dtypes else changed


def _spool_items[Item](items: Iterable[Item]) -> Iterator[Item]:
    """The items, of which the last is made before the first is given, in bounded memory."""
    with tempfile.SpooledTemporaryFile(_SPOOL_BYTES) as spool:
        for item in items:
            pickle.dump(item, spool)
        end = spool.tell()
        spool.seek(0)
        while spool.tell() < end:
            yield pickle.load(spool)


def _split_frames(frames: Iterable[pd.DataFrame]) -> Frames:
    for frame in frames:
        step = _CELLS_PER_BATCH // (len(frame.columns) + 1) + 1
        yield from (frame.iloc[start : start + step] for start in range(0, len(frame), step))


def _convert_columns[Item](
    frame: pd.DataFrame,
    convert_column: Callable[[pd.Series], Item],
    convert_floats: Callable[[Floats], Iterable[Item]],
) -> Iterator[Item]:
    """Adjacent columns of floats are taken together: a wide table has one for every series."""
    start = 0
    for are_floats, run in groupby((frame.dtypes == np.float64).tolist()):
        columns = frame.iloc[:, start : (start := start + len(list(run)))]
        if are_floats:
            yield from convert_floats(columns.to_numpy())
        else:
            yield from (convert_column(column) for _, column in columns.items())


def _write_text(frames: Frames, file: BinaryIO) -> None:
    """Aligned columns, numbers to the right. Columns that would say nothing are left out."""
    first = next(frames)
    header = [[escape_control_characters(str(name))] for name in first.columns]
    widths = [len(name) for (name,) in header]
    is_shown = [name not in ("estimated", "reason") for name in first.columns]
    pads = [str.rjust if dtype.kind in "iuf" else str.ljust for dtype in first.dtypes]

    def format_frame(frame: pd.DataFrame) -> list[list[str]]:
        columns = list(_convert_columns(frame, _format_cells, _format_floats))
        for column_index, cells in enumerate(columns):
            widths[column_index] = max(widths[column_index], *map(len, cells))
            is_shown[column_index] = is_shown[column_index] or bool(set(cells) - {"", "no"})
        return columns

    for columns in _spool_items(
        chain([header], map(format_frame, _split_frames(chain([first], frames))))
    ):
        padded = [
            [pad(cell, width) for cell in cells]
            for cells, pad, width, show in zip(columns, pads, widths, is_shown, strict=True)
            if show
        ]
        lines = ("  ".join(line).rstrip() + "\n" for line in zip(*padded, strict=True))
        file.write("".join(lines).encode())


def _write_csv(frames: Frames, file: BinaryIO) -> None:
    def write(rows: Iterable[Iterable[str]]) -> None:
        # The csv module would take three times as long, to look for quotes in every number.
        file.write("".join([(line or '""') + "\n" for line in map(",".join, rows)]).encode())

    first = next(frames)
    write([[_quote_csv_field(str(name)) for name in first.columns]])
    for batch in _split_frames(chain([first], frames)):
        write(zip(*_convert_columns(batch, _format_csv_cells, _format_csv_floats), strict=True))


def _write_json(frames: Frames, file: BinaryIO) -> None:
    # pandas' own JSON rounds to a number of decimals, which loses values near 1e-12.
    opening = b"["
    for batch in _split_frames(frames):
        rows = zip(
            *_convert_columns(batch, _convert_json_cells, lambda floats: floats.T.tolist()),
            strict=True,
        )
        records = list(map(dict, map(partial(zip, list(map(str, batch.columns.tolist()))), rows)))
        text = orjson.dumps(records, pd.Timestamp.isoformat, orjson.OPT_SERIALIZE_NUMPY)[1:-1]
        if not text.isascii() or b"\x7f" in text:  # such characters could steer a terminal
            text = re.sub(
                "[^ -~]+", lambda match: json.dumps(match[0])[1:-1], text.decode()
            ).encode()
        file.write(opening + text)
        opening = b","
    file.write(b"[]\n" if opening == b"[" else b"]\n")


def _write_parquet(frames: Frames, file: BinaryIO, store: Store | None) -> None:
    def to_arrow(frame: pd.DataFrame) -> Any:
        # A Parquet column has one type, so one that mixes dates and numbers becomes text.
        mixed = [name for name, dtype in frame.dtypes.items() if is_object_dtype(dtype)]
        return pa.Table.from_pandas(frame.astype(dict.fromkeys(mixed, "string")), None, False)

    first = to_arrow(first_frame := next(frames))
    origin = {PROVENANCE: serialize_provenance(store, first_frame.attrs)} if store else {}
    with ParquetWriter(file, first.schema.with_metadata(first.schema.metadata | origin)) as writer:
        for table in chain([first], map(to_arrow, frames)):
            writer.write_table(table)


def _format_csv_floats(floats: Floats) -> list[list[str]]:
    """Unless one is infinite, the columns come as one, with the commas between them."""
    if np.isinf(floats).any():
        return [["" if x != x else repr(x) for x in column] for column in floats.T.tolist()]
    text = orjson.dumps(np.ascontiguousarray(floats), option=orjson.OPT_SERIALIZE_NUMPY)
    return [text[2:-2].replace(b"null", b"").decode().split("],[")]  # ten times as fast as `repr`


def _format_csv_cells(column: pd.Series) -> list[str]:
    return _map_distinct_text(column, _quote_csv_field if column.dtype.kind == "O" else str)


def _convert_json_cells(column: pd.Series) -> Any:
    if column.dtype.kind == "M":
        codes, dates = pd.factorize(column)
        return np.array([*map(pd.Timestamp.isoformat, dates), None])[codes].tolist()
    if column.dtype.kind == "m":
        return [text or None for text in _map_distinct_text(column, str)]
    if column.dtype == np.float32:
        return [float(text) if text else None for text in _map_distinct_text(column, str)]
    return column.to_numpy(object, na_value=None).tolist()


def _map_distinct_text(column: pd.Series, convert: Callable[[str], str]) -> list[str]:
    """The column as a list of text, with each distinct entry written and changed once."""
    codes, distinct = pd.factorize(column.astype("string") if column.dtype == object else column)
    if column.dtype == np.float32:  # 0.1, not 0.10000000149
        distinct = distinct.to_numpy(np.float32)
    texts: list[str] = np.array([*map(convert, distinct.astype(str)), ""], object)[codes].tolist()
    return texts


def escape_csv_text(text: str) -> str:
    """Escape `text` for a spreadsheet: an apostrophe before formulas, no control characters."""
    return escape_control_characters(_FORMULA_START.sub("'", text))


def _quote_csv_field(text: str) -> str:
    text = escape_csv_text(text)  # which has no line breaks
    return '"' + text.replace('"', '""') + '"' if re.search('[,;"]', text) else text


def _format_cells(column: pd.Series) -> list[str]:
    if column.dtype.kind == "f":
        return list(map(_format_number, column.tolist()))
    if column.dtype.kind == "b":
        return np.where(column, "yes", "no").tolist()  # type: ignore[no-any-return]
    return _map_distinct_text(column, escape_control_characters)


def _format_floats(floats: Floats) -> list[list[str]]:
    return [list(map(_format_number, column)) for column in floats.T.tolist()]


def _format_number(value: float) -> str:
    """Six digits, and more where large values would lose their decimals."""
    if not 100 <= abs(value) < 1e15:
        return "" if math.isnan(value) else f"{value:.6g}"
    return f"{value:.{min(int(math.log10(abs(value))) + 5, 16)}g}"
