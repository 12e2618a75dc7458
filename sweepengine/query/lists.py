"""A user's list of entries about stored series, such as incidents or reviewed outliers.

Text files and workbooks are split into cells, and their dates and numbers parsed, by the readers of
the input. The header is the first row that has the required names, so no row is dropped on a guess.
"""

import json
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sweepengine.arrays import Bools, Floats, Int64s
from sweepengine.errors import InputError
from sweepengine.query.columns import convert_to_floats
from sweepengine.query.output.tables import escape_csv_text
from sweepengine.query.stored import StoredSeries
from sweepengine.readers.files import FORMATS, FileSource, split_suffix
from sweepengine.readers.formats import excel, text
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.patterns import COMMENT, matches_pattern
from sweepengine.readers.sniff.cells import TextRows
from sweepengine.readers.sniff.dates import read_dates
from sweepengine.readers.sniff.numerals import NumberReader
from sweepengine.readers.source import translate_read_errors
from sweepengine.readers.table.columns import Column, InputTable, as_text, is_filled, is_missing
from sweepengine.store.present import has_dates
from sweepengine.store.reader import Store
from sweepengine.store.schema import POINTS
from sweepengine.text import format_label

type ListSource = pd.DataFrame | Mapping[str, Any] | str | os.PathLike[str]

MICROSECONDS_PER_DAY = 86_400e6


@dataclass(frozen=True)
class EntryList:
    """The entries of a list. Times are floats: numbers, or dates as microseconds since 1970."""

    store: Store
    label: str  # what messages call the list
    table: pd.DataFrame  # from a text file or workbook: text, indexed by line number
    separator: str | None = None  # of that file

    @cached_property
    def series_indices(self) -> Int64s:
        """The index in the store of each entry's series."""
        names = self.store.plan("series")
        if "series" not in self.table:
            return np.zeros(len(self.table), np.int64)
        codes, labels = pd.factorize(self.table["series"], use_na_sentinel=False)
        requested_names = pd.Index([format_label(label) for label in labels], dtype=object)
        indices = pd.Index(names).get_indexer(requested_names)
        if (indices < 0).any():  # a CSV export escapes formulas
            exported = {
                _normalize_name(escape_csv_text(name)): index for index, name in enumerate(names)
            }
            exported_indices = [exported.get(_normalize_name(name), -1) for name in requested_names]
            indices = np.where(indices < 0, exported_indices, indices)
        if len(unknown := np.flatnonzero(indices[codes] < 0)):
            raise self.build_error(
                unknown[0],
                f"names the series {requested_names[codes[unknown[0]]]!r}, which is not in the "
                f"store. Its series have names such as {names[0]!r}.",
            )
        return np.asarray(indices[codes], np.int64)

    def group_by_series(self) -> Iterator[tuple[StoredSeries, Int64s]]:
        """Yield each listed series with the indices of its entries."""
        order = np.argsort(self.series_indices, kind="stable")
        indices, starts = np.unique(self.series_indices[order], return_index=True)
        for index, entries in zip(indices.tolist(), np.split(order, starts)[1:], strict=True):
            series = StoredSeries(self.store, index)
            if not series.has_rows:
                series.require()
            yield series, entries

    def get_cell(self, entry: int, name: str) -> str:
        return str(self.table[name].iloc[entry])

    def build_error(self, entry: int, problem: str) -> InputError:
        location = f"entry {entry}" if self.separator is None else f"line {self.table.index[entry]}"
        return InputError(f"{self.label}, {location}, {problem}")

    def parse_numbers(self, name: str, entries: Int64s | None = None) -> Floats:
        """Return a column as floats; NaN where a cell is blank or the column is absent."""
        entries = np.arange(len(self.table)) if entries is None else entries
        if name not in self.table or not len(entries):
            return np.full(len(entries), np.nan)
        if (cells := self.table[name].iloc[entries]).dtype.kind in "iuf":
            return np.asarray(cells.to_numpy(np.float64, na_value=np.nan))
        column, input_table = self._build_column(name, cells)
        numbers = NumberReader(input_table, ReadOptions()).read(column)
        if numbers.parse_error:
            raise InputError(f"{self.label}: {numbers.parse_error}")
        self._check_parsed(column, np.isnan(numbers.cells), entries, "a number")
        return np.asarray(numbers.cells, np.float64)

    def parse_rows(self, name: str, entries: Int64s) -> Floats:
        """Return a column of row indices, validated against each series' length; NaN if blank."""
        rows = self.parse_numbers(name, entries)
        lengths = self.store.plan("length")[self.series_indices[entries]]
        if len(invalid := entries[(rows < 0) | (rows >= lengths) | (rows > np.floor(rows))]):
            raise self.build_row_error(invalid[0], name)
        return rows

    def build_row_error(self, entry: int, name: str) -> InputError:
        index = self.series_indices[entry]
        return self.build_error(
            entry,
            f"has {name} {self.get_cell(entry, name)!r} of {self.store.plan('series')[index]!r}, "
            f"whose rows are numbered 0 to {self.store.plan('length')[index] - 1:,}. Correct "
            "that entry or delete it.",
        )

    def parse_times(self, *names: str) -> Floats:
        """Return columns × entries, as dates or numbers by each entry's series; NaN if blank.

        The columns are parsed together, so that they have one order of day and month. A date
        without a zone is in the zone of its series.
        """
        times = np.full((len(names), len(self.table)), np.nan)
        if not set(names) <= set(self.table):
            return times
        is_dated = has_dates(self.store)[self.series_indices]
        undated_entries = np.flatnonzero(~is_dated)
        times[:, undated_entries] = [self.parse_numbers(name, undated_entries) for name in names]
        codes, abouts = pd.factorize(self.store.column(POINTS, "about", self.series_indices))
        zones = np.array([json.loads(about or "{}").get("time_zone", "") for about in abouts])[
            codes
        ]
        for zone in np.unique(zones[is_dated]).tolist():
            entries = np.flatnonzero(is_dated & (zones == zone))
            dates = self._parse_dates(names, entries)
            if zone and dates.tz is None:
                is_summer = np.ones(len(dates), np.bool_)
                dates = dates.tz_localize(zone, ambiguous=is_summer, nonexistent="shift_forward")
            utc_dates = (dates.tz_convert(None) if dates.tz else dates).to_numpy()
            times[:, entries] = convert_to_floats(utc_dates).reshape(len(names), -1)
        return times

    def _parse_dates(self, names: Sequence[str], entries: Int64s) -> pd.DatetimeIndex:
        cells = pd.concat([self.table[name].iloc[entries] for name in names])
        if cells.dtype.kind == "M":
            return pd.DatetimeIndex(cells)
        column, input_table = self._build_column(" or ".join(names), cells)
        if _is_blank(column).all():
            return pd.DatetimeIndex(np.full(len(cells), "NaT", "datetime64[us]"))
        try:
            dates = read_dates(column, input_table, None)
        except InputError as error:  # whose remedy names flags of `run`
            cause = str(error).rpartition(". ")[0]
            raise InputError(f"{self.label}: {cause}. Write dates as 2024-01-31 12:00.") from None
        self._check_parsed(column, np.isnat(dates.cells), np.tile(entries, len(names)), "a date")
        return pd.DatetimeIndex(dates.cells, tz=dates.zone or None)

    def _build_column(self, name: str, cells: pd.Series) -> tuple[Column, InputTable]:
        column = Column(
            name, as_text(pa.array(cells.astype("string").to_numpy(na_value=""), "utf8"))
        )
        lines = None if self.separator is None else cells.index.to_numpy()
        return column, InputTable([column], [], lines, self.separator or ",")

    def _check_parsed(self, column: Column, is_nan: Bools, entries: Int64s, expected: str) -> None:
        if len(invalid := np.flatnonzero(is_nan & ~_is_blank(column))):
            cell = column.cells[int(invalid[0])].as_py()
            problem = f"has {column.name} {cell!r}, where {expected} is expected. Correct it."
            raise self.build_error(entries[invalid[0]], problem)


def read_entry_list(
    store: Store, source: ListSource, subject: str, column_sets: Sequence[Sequence[str]]
) -> EntryList:
    """Read a list that has `series`, unless the store has only one, and one of `column_sets`."""
    label, separator = f"The list of {subject}", None
    if isinstance(source, str | os.PathLike):
        label += f" {os.fspath(source)!r}"
        with translate_read_errors(label):
            table, separator = _read_file(str(Path(source).expanduser()), column_sets)
    else:
        try:
            table = pd.DataFrame(source)
        except (TypeError, ValueError) as error:
            raise InputError(f"{subject} is no table ({error}); give a DataFrame.") from None
        if {*table.index.names} - {None, *table}:
            table = table.reset_index()
    names = [str(name) for name in table.columns]
    has_series = "series" in names or store.manifest.n_series == 1
    if names and not (has_series and _has_columns(names, column_sets)):
        expected = " or ".join(" and ".join(map(repr, columns)) for columns in column_sets)
        raise InputError(
            f"{label} has the columns {', '.join(map(repr, names[:12]))}. It needs 'series', with "
            f"{expected}."
        )
    return EntryList(store, label, table.loc[:, ~table.columns.duplicated()], separator)


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())


def _is_blank(column: Column) -> Bools:
    return ~is_filled(column.cells) | is_missing(column.cells, ())


def _has_columns(names: Sequence[str], column_sets: Sequence[Sequence[str]]) -> bool:
    return any(set(columns) <= set(names) for columns in column_sets)


def _read_file(path: str, column_sets: Sequence[Sequence[str]]) -> tuple[pd.DataFrame, str | None]:
    """Return a file's table, and its separator if its cells are text."""
    stem, suffix = split_suffix(Path(path).name)
    if suffix == ".json":
        return pd.DataFrame(json.loads(Path(path).read_bytes())), None
    if (file_format := FORMATS.get(suffix)) == "parquet":
        return pd.read_parquet(path), None
    if file_format == "excel":
        workbook = FileSource(
            label=path, nbytes=0, options=ReadOptions(), stem=stem, format="excel", location=path
        )
        sheets = list(excel.read_sheets(workbook).values())
    else:
        sheets = [_read_text_cells(path)]
    for cells in sheets:
        for header_row in range(len(cells.widths)):
            if _has_columns(_read_names(cells, header_row), column_sets):
                return _read_body(cells, header_row), cells.separator or "\t"
    return pd.DataFrame(columns=_read_names(sheets[0], 0) or [""]), None


def _read_text_cells(path: str) -> TextRows:
    """Read Unicode, or else what Excel saves on Windows. The store validates the decoded names."""
    try:
        return text.read_cells(path, ReadOptions())
    except InputError:
        if not Path(path).is_file():  # a pipe cannot be read twice
            raise
        return text.read_cells(path, ReadOptions(encoding="cp1252"))


def _read_names(cells: TextRows, row: int) -> list[str]:
    return [re.sub(r"[\s-]+", "_", name.lstrip("# ").lower()) for name in cells.get_row(row)]


def _read_body(cells: TextRows, header_row: int) -> pd.DataFrame:
    """Return the rows below the header, without blank lines, comments and repeated headers."""
    header, names = cells.get_row(header_row), _read_names(cells, header_row)
    rows = np.arange(header_row + 1, len(cells.widths))
    widths = cells.compute_filled_widths(rows)
    columns = [column.to_pandas() for column in cells.iter_columns(rows, range(len(names)))]
    table = pd.concat(columns, axis=1, keys=names).set_axis(rows + 1)
    is_skipped = (widths == 0) | (table == header).all(axis=1).to_numpy()
    for index in np.flatnonzero((widths > 0) & (cells.widths[rows] != len(names)) | (widths == 1)):
        is_skipped[index] |= matches_pattern(COMMENT, cells.get_row(rows[index])[0])
    if len(overlong_rows := rows[(widths > len(names)) & ~is_skipped]):
        raise InputError(
            f"{cells.quote(overlong_rows[0])} has more fields than the header's {len(names)}. "
            "A separator inside a number or a text needs quotes."
        )
    return table[~is_skipped]
