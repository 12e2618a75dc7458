"""The common representation of tabular input, before column roles are assigned."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweepengine.arrays import Array, Bools, Int64s
from sweepengine.readers.patterns import MISSING, compile_pattern
from sweepengine.readers.source import TOO_LARGE, has_float_collisions

_MAX_PYTHON_MATCH_CELLS = 64
_FLOAT64 = pa.float64()

type Text = Any  # an Arrow array of trimmed strings without nulls


@dataclass(slots=True)
class Column:
    """One column: numbers or datetimes in a numpy array, or unparsed `Text`."""

    name: str
    cells: Any  # Array or Text
    unit: str = ""
    zone: str = ""  # where set, the datetimes are UTC
    named: bool = True  # False when the name is made up from the position
    is_index: bool = False  # a pandas index: time or row names, never a series by default
    is_key: bool = False  # a row key, such as a partition key: never a series by default
    markers: tuple[float, ...] = ()  # the numbers that its file declares to be missing values
    notes: tuple[str, ...] = ()  # which of its cells were replaced with NaN, for `About.notes`
    parse_error: str = ""  # why its text, though mostly numbers, cannot be read as such

    @property
    def kind(self) -> str:
        """One of ``"number"``, ``"date"`` and ``"text"``."""
        if not isinstance(self.cells, np.ndarray):
            return "text"
        return "date" if self.cells.dtype.kind == "M" else "number"


@dataclass(slots=True)
class InputTable:
    """Columns of equal length, and what is known of where they came from."""

    columns: list[Column]
    notes: list[str] = field(default_factory=list)
    lines: Int64s | range | None = None  # each row's line in its file
    separator: str = ""
    decimal: str = "."  # the mark that its columns of numbers were read with
    default_id: str = ""  # the id columns that its format defines, as for ``--id``
    serial_epoch: str = "1899-12-30"  # day 0 of a spreadsheet's serial dates

    def describe_row(self, row: int) -> str:
        """Return the line or row number of `row`, for a message."""
        return f"row {row}" if self.lines is None else f"line {self.lines[row]}"

    def quote(self, column: Column, row: int | np.integer) -> str:
        """Quote a text cell with its location, for a message."""
        return f"{column.cells[int(row)].as_py()[:40]!r} ({self.describe_row(int(row))})"

    def record_exclusion(self, column: Column, reason: str) -> None:
        """Add a note that `column` is excluded for `reason`."""
        self.notes.append(f"left out: {column.name!r} ({reason})")

    def detect_totals_row(self, columns: Iterable[Array]) -> bool:
        """Whether half or more of the last row sums up the rows above; if so, add a note."""
        filled = [cells for cells in columns if abs(cells[-1]) > 0]
        sums = sum(len(c) > 2 and abs(np.nansum(c[:-1]) / c[-1] - 1) < 0.01 for c in filled)
        if has_totals := bool(2 * sums >= max(1, len(filled))):
            self.notes.append(f"left out: a last row of totals\t{self.describe_row(-1)}")
        return has_totals


def build_column(position: int, name: str, cells: Array | Text, unit: str = "") -> Column:
    """Make a file's column, named after its position if it has no name."""
    return Column(name or f"column{position + 1}", cells, unit, named=bool(name))


def from_arrow(position: int, name: str, cells: Any) -> Column:
    """Make a column of an Arrow array of any type."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    kind = cells.type
    if kind == _FLOAT64:  # the commonest type, in what may be thousands of columns
        return build_column(position, name, cells.to_numpy(zero_copy_only=False))
    if (
        pa.types.is_integer(kind)
        and cells.null_count
        and has_float_collisions(cells.drop_null().to_numpy())
    ):
        return replace(build_column(position, name, as_text(cells)), parse_error=TOO_LARGE)
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_timestamp(kind):
        column = build_column(position, name, cells.to_numpy(zero_copy_only=False))
        column.zone = getattr(kind, "tz", None) or ""
        return column
    if pa.types.is_date(kind):
        return from_arrow(position, name, cells.cast(pa.timestamp("s")))
    if pa.types.is_dictionary(kind):
        return from_arrow(position, name, cells.dictionary_decode())
    if pa.types.is_duration(kind):
        return build_column(position, name, to_seconds(cells.to_numpy(zero_copy_only=False)), "s")
    if pa.types.is_decimal(kind):  # cast directly, -99.99 would not give the nearest float
        return from_arrow(position, name, cells.cast(pa.string()).cast(pa.float64()))
    if pa.types.is_null(kind) or pa.types.is_boolean(kind):
        return from_arrow(position, name, cells.cast(pa.float64()))
    if isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind):  # such as a UUID
        cells = pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()])
    elif pa.types.is_nested(kind):
        cells = pa.repeat(f"<{kind}>", len(cells))
    return build_column(position, name, as_text(cells))


def are_integers(column: Column, low: float = -np.inf, high: float = np.inf) -> bool:
    """Whether a column holds numbers, and all that are not missing are whole and in a range."""
    if column.kind != "number" or (np.modf(column.cells[:20])[0] > 0).any():
        return False
    is_float = column.cells.dtype.kind == "f"
    finite = column.cells[np.isfinite(column.cells)] if is_float else column.cells
    in_range = len(finite) and low <= finite.min() <= finite.max() <= high
    return bool(in_range and not (is_float and (np.floor(finite) != finite).any()))


def to_seconds(durations: Array) -> Array:
    """Express timedeltas in seconds."""
    return np.asarray(durations / np.timedelta64(1, "s"))


def as_text(cells: Any) -> Text:
    """Write the cells of an Arrow or numpy array as `Text`."""
    if isinstance(cells, np.ndarray):
        cells = pa.array(cells, from_pandas=True)
    return pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))


def matches(text: Text, pattern: str) -> Bools:
    """Mark the cells that a pattern matches whole, in any letter case."""
    if len(text) <= _MAX_PYTHON_MATCH_CELLS:  # Arrow compiles the pattern anew on every call
        return np.fromiter(
            map(bool, map(compile_pattern(pattern).fullmatch, text.to_pylist())), bool
        )
    is_match = pc.match_substring_regex(text, f"(?is)^(?:{pattern})$")
    return np.asarray(is_match.to_numpy(zero_copy_only=False))


def is_filled(text: Text) -> Bools:
    """Mark the cells that are not empty."""
    return np.asarray(pc.binary_length(text).to_numpy() > 0)


def is_missing(text: Text, markers: tuple[str, ...]) -> Bools:
    """Mark the cells that say a value is missing, in the usual words or the user's."""
    return matches(text, "|".join([MISSING, *map(re.escape, markers)]))


def sample_cells(text: Text, max_count: int = 32) -> Text:
    """Take a few of the filled cells, from all along the column."""
    filled = np.flatnonzero(is_filled(text))
    return text.take(filled[:: len(filled) // max_count + 1])
