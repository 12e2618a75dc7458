"""Parse text columns as numbers.

The decimal mark is inferred from an unambiguous number in the column, or else in the table.
If there is none, an ambiguous number such as ``1,234`` raises `InputError`.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweepengine.arrays import Array, Bools, Floats
from sweepengine.errors import InputError
from sweepengine.readers.missing import find_declared_markers
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.patterns import (
    FOOTNOTE,
    MINUS,
    NUMBER,
    PLAIN_NUMBER,
    UNIT,
    matches_pattern,
)
from sweepengine.readers.source import TOO_LARGE, has_float_collisions
from sweepengine.readers.table.columns import (
    Column,
    InputTable,
    Text,
    from_arrow,
    is_filled,
    is_missing,
    matches,
    sample_cells,
)

_AMBIGUOUS_NUMBER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_SPACED = "(\\d)['\u2019 ](\\d{3})"
_LONG_INTEGER = r"-?\d{16,}"  # float64 may round it
_CASTS = (
    (_LONG_INTEGER, (pa.int64(),)),
    (r"-?\d+", (pa.int64(), pa.float64())),
    (PLAIN_NUMBER, (pa.float64(),)),
    (r"\d{4}-\d\d-\d\d(?:[ t][\d:]+)?", (pa.timestamp("s"),)),
)
_GROUPING_SEPARATORS = (";", "\t")  # between these, a point may mark thousands
_GROUP_MARK_BY_DECIMAL = {".": ",", ",": "."}
_SUBSTITUTIONS = (
    (MINUS, "-"),
    (rf"(\d)(?:{FOOTNOTE})$", r"\1"),
    (r"^\((.*)\)$|^([^-].*)-$", r"-\1\2"),
    (r"([\d.])[dD]([-+]?\d+)$", r"\1e\2"),
    (r"[€$£¥] ?", ""),
    (_SPACED, r"\1\2"),
    (_SPACED, r"\1\2"),  # matches do not overlap, so one pass takes every other mark
)


@dataclass
class NumberReader:
    """Reads the text columns of one table as numbers."""

    table: InputTable
    options: ReadOptions

    def has_numbers(self, text: Text) -> bool:
        """Whether numbers are at least as common as words, missing values aside."""
        sample = sample_cells(text)
        numbers = matches(sample, NUMBER)
        if numbers.any() and matches(sample.filter(numbers), rf".*\d ?(?:{UNIT})").all():
            return bool(
                _strip_unit(_normalize_numbers(sample))[1]
            )  # else codes, such as 12A and 3F
        text_cells = sample.filter(~numbers & ~is_missing(sample, self.options.missing))
        if (
            numbers.sum() < len(text_cells) and len(text_cells.unique()) == 1
        ):  # a marker, such as MM
            other_cells = text.filter(pc.not_equal(text, text_cells[0]))
            return bool(matches(sample_cells(other_cells), NUMBER).any()) and self.has_numbers(
                other_cells
            )
        return bool(numbers.sum() >= len(text_cells))

    def to_numeric(self, column: Column) -> Column:
        """Return a column as numbers if it holds them, with NaN for its declared markers."""
        if column.kind == "text" and not column.parse_error and self.has_numbers(column.cells):
            column = self.read(column)
        markers = column.markers
        if " " in column.name and self.options.finds_markers:  # one word declares nothing
            markers += find_declared_markers(column.name)
        for marker in markers if markers and column.kind == "number" else ():
            if (marked := column.cells == marker).any():
                note = f"missing: {marker:g} (declared in the file)"
                self.table.notes.append(f"{note}\t{marked.sum():,} in {column.name!r}")
                cells = np.where(marked, np.nan, column.cells)
                column = replace(column, cells=cells, notes=(*column.notes, note))
        return column

    def cast_column(self, column: Column) -> Column:
        """Convert a column of plain numbers or ISO dates in one step; return any other as it is."""
        text = column.cells
        filled = is_filled(text)
        first = text[int(filled.argmax())].as_py() if len(text) else ""
        kinds = next((kinds for pattern, kinds in _CASTS if matches_pattern(pattern, first)), ())
        cells = text if filled.all() else pc.if_else(filled, text, None)
        for kind in kinds:
            with suppress(pa.ArrowInvalid):
                converted = from_arrow(0, column.name, cells.cast(kind))
                if kind != pa.float64() or not self._can_point_group(text):
                    return replace(column, cells=converted.cells)
        return column

    def cast_plain_columns(self, columns: list[Column]) -> list[Column]:
        """Convert, all in one step, the text columns that hold nothing but plain numbers."""
        texts = {
            index: column.cells for index, column in enumerate(columns) if column.kind == "text"
        }
        if not texts or self.options.decimal == ",":
            return columns
        text = pa.concat_arrays(texts.values())
        readable = matches(text, PLAIN_NUMBER) & ~matches(text, _LONG_INTEGER)
        if not self.options.decimal and self.table.separator in _GROUPING_SEPARATORS:
            readable &= ~matches(text, _AMBIGUOUS_NUMBER)
        fits = (readable | ~is_filled(text)).reshape(len(texts), -1)
        values = _parse_floats(text, readable).reshape(len(texts), -1)
        converted = {
            index: values[number] for number, index in enumerate(texts) if fits[number].all()
        }
        return [replace(c, cells=converted.get(index, c.cells)) for index, c in enumerate(columns)]

    def read(self, column: Column) -> Column:
        """Parse `column` as numbers. Non-numeric cells become NaN, and are noted."""
        text, unit = column.cells, ""
        filled = is_filled(text)
        readable = matches(text, PLAIN_NUMBER)
        if not (readable | ~filled).all() or self._can_point_group(text):
            if not matches(text, r"[-+]?[\d.,]*").all():
                text, unit = _strip_unit(_normalize_numbers(text))
            text = _normalize_decimal_mark(text, self._detect_decimal_mark(column, text))
            readable = matches(text, PLAIN_NUMBER)
        if len(unparsed_rows := np.flatnonzero(filled & ~readable)):
            cells = column.cells.take(unparsed_rows)
            # A number in some other notation is not to be taken for a missing value.
            if len(
                mismatched_rows := unparsed_rows[
                    matches(cells, NUMBER) & ~is_missing(cells, self.options.missing)
                ]
            ):
                cell = self.table.quote(column, mismatched_rows[0])
                fault = (
                    f"in column {column.name!r}, {cell} differs in its "
                    "decimal mark or unit from the other numbers. Correct the cell, name it with "
                    "--missing, or check --decimal."
                )
                return replace(column, parse_error=fault)
            if len(text_rows := unparsed_rows[~is_missing(cells, self.options.missing)]):
                self.table.notes.append(
                    f"missing: text among numbers\t{len(text_rows):,} cell(s) of {column.name!r}, "
                    f"the first {self.table.quote(column, text_rows[0])}"
                )
                example = column.cells[int(text_rows[0])].as_py()[:40]
                column = replace(column, notes=(f"missing: text such as {example!r}",))
        long = text.filter(readable & (pc.binary_length(text).to_numpy() > 15))
        if has_float_collisions(
            np.array([*map(int, long.filter(matches(long, r"-?\d+")).to_pylist())], object)
        ):
            return replace(column, parse_error=TOO_LARGE)
        return replace(column, cells=_parse_floats(text, readable), unit=column.unit or unit)

    def read_matrix(self, columns: list[Column]) -> tuple[Array, tuple[str, ...]]:
        """Return the columns as one matrix of numbers, and their `Column.notes`."""
        numeric = [self.to_numeric(self.read(c) if c.kind == "text" else c) for c in columns]
        if faults := [column.parse_error for column in numeric if column.parse_error]:
            raise InputError(faults[0])
        notes = tuple(dict.fromkeys(note for column in numeric for note in column.notes))
        return np.column_stack([column.cells for column in numeric]), notes

    def _can_point_group(self, text: Text) -> bool:
        if self.options.decimal:
            return self.options.decimal == ","
        return (
            self.table.separator in _GROUPING_SEPARATORS
            and not _mark_unambiguous(sample_cells(text), ".").any()
        )

    def _detect_decimal_mark(self, column: Column, text: Text) -> str:
        if self.options.decimal:
            return self.options.decimal
        proofs = {mark: _mark_unambiguous(text, mark).sum() for mark in ".,"}
        if any(proofs.values()):
            return max(proofs, key=proofs.__getitem__)
        undecided = np.flatnonzero(matches(text, _AMBIGUOUS_NUMBER))
        if not len(undecided):
            return "."
        if len(self._proven_marks) == 1:
            return self._proven_marks[0]
        mark: str = text[undecided[0]].as_py()[-4]
        # Three-digit integers, as 987 beside 1,234, suggest a thousands separator.
        crosses = matches(text, r"[-+]?\d{3}").any()
        if self.table.separator == "," and (crosses or mark == "."):
            return "."
        if not crosses and (mark == "." or self.table.separator == ";"):
            return mark
        raise InputError(
            f"in column {column.name!r}, the mark in {self.table.quote(column, undecided[0])} may "
            "be a decimal or a thousands mark. Pass --decimal point or --decimal comma."
        )

    @cached_property
    def _proven_marks(self) -> list[str]:
        proven = set()
        for column in self.table.columns:
            if column.kind == "text":
                sample = sample_cells(column.cells)
                proven |= {mark for mark in ".," if _mark_unambiguous(sample, mark).any()}
            elif column.cells.dtype.kind == "f" and (np.modf(column.cells)[0] > 0).any():
                proven.add(self.table.decimal)
        return sorted(proven)


def _parse_floats(text: Text, readable: Bools) -> Floats:
    values = np.full(len(text), np.nan)
    values[readable] = text.filter(readable).cast(pa.float64()).to_numpy()
    return values


def _normalize_numbers(text: Text) -> Text:
    """Normalize signs, digits and exponents to ASCII, and drop currency signs and spacing."""
    text = pc.utf8_normalize(text, "NFKC")
    for pattern, replacement in _SUBSTITUTIONS:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _strip_unit(text: Text) -> tuple[Text, str]:
    """Strip a unit that most numbers bear. Among mixed units, ``5 g`` and ``5 kg`` stay text."""
    suffix = rf"(?i)^(?P<number>[-+]?[\d.,]+) ?(?P<unit>{UNIT})$"
    units = pc.extract_regex(text, suffix).drop_null().field("unit")
    if len(units.unique()) != 1 or 2 * len(units) < matches(text, r".*\d.*").sum():
        return text, ""
    return pc.replace_substring_regex(text, suffix, r"\1"), units[0].as_py()


def _build_grouped_pattern(decimal: str) -> str:
    group = _GROUP_MARK_BY_DECIMAL[decimal]
    return rf"[-+]?[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}(?:[{decimal}]\d*)?"


def _build_ungrouped_pattern(decimal: str) -> str:
    return rf"[-+]?\d*[{decimal}]\d+(?:e[-+]?\d+)?"


def _mark_unambiguous(text: Text, decimal: str) -> Bools:
    """Mark the numbers that can only be read with this decimal mark."""
    return matches(
        text, f"{_build_ungrouped_pattern(decimal)}|{_build_grouped_pattern(decimal)}"
    ) & ~matches(text, _AMBIGUOUS_NUMBER)


def _normalize_decimal_mark(text: Text, decimal: str) -> Text:
    """Drop thousands marks and write the decimal mark as a point. Invalid cells become empty."""
    group = _GROUP_MARK_BY_DECIMAL[decimal]
    if pc.any(marked := pc.match_substring(text, group)).as_py():
        ungrouped = pc.if_else(
            matches(text, _build_grouped_pattern(decimal)),
            pc.replace_substring(text, group, ""),
            "",
        )
        text = pc.if_else(marked, ungrouped, text)
    return pc.replace_substring(text, decimal, ".")
