"""Workbooks: each sheet is read like a text file, and sheets without a table are skipped."""

import re
import zipfile
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Any

lazy from python_calamine import CalamineWorkbook, SheetVisibleEnum

from sweepengine.errors import InputError
from sweepengine.readers.files import FileSource
from sweepengine.readers.sniff.cells import DATUM, TextRows
from sweepengine.readers.sniff.structure import find_table
from sweepengine.readers.source import MAX_TEXT_BYTES, Reading, check_size, require_extra
from sweepengine.readers.table.roles import build_table_series
from sweepengine.readers.vocabulary import UnknownNameError, find_names

_EPOCH_1900, _EPOCH_1904 = "1899-12-30", "1904-01-01"
# How each kind of workbook declares the 1904 date system, which calamine does not expose.
_DECLARATIONS_OF_1904 = {
    "xl/workbook.xml": rb"""date1904=["'](?:1|true)""",
    "xl/workbook.bin": rb"(?s)\A.{0,400}?\x99\x01.(?P<flags>.)",  # BrtWbProp, bit 0
    "content.xml": rb"""null-date [^>]*date-value=["']1904""",
}
_XLS_DATE_1904_RECORD = b"\x22\x00\x02\x00\x01\x00\x0e\x00\x02\x00"  # with the next record's header
_HEAD_BYTES = 2**20
_MAX_ELAPSED = timedelta(days=366)


def read(file: FileSource) -> Reading:
    """Read the series of every sheet, or of the one asked for."""
    options = file.options
    sheets = read_sheets(file)
    tables = {name: cells for name, cells in sheets.items() if _has_data(cells)} or sheets
    if not tables:
        raise InputError("the workbook is empty.")
    notes = [
        f"left out: sheet {name!r} (it holds no table)" for name in sheets if name not in tables
    ]
    epoch = _read_epoch(file)
    readings: dict[str, Reading] = {}
    errors = []
    for name, cells in tables.items():
        stem = file.stem if len(tables) == 1 else f"{file.stem}/{name}"
        try:
            # Numbers typed as text may come from any locale, as they may between tabs.
            table = replace(find_table(cells, options), separator="\t", serial_epoch=epoch)
            readings[name] = build_table_series(table, options, stem)
        except UnknownNameError as error:
            errors.append(f"sheet {name!r}: {error}")
            notes.append(f"left out: sheet {name!r} (it lacks a column asked for)")
        except InputError as error:
            hint = " To read another sheet alone, pass --sheet." if len(tables) > 1 else ""
            raise InputError(f"sheet {name!r}: {error}{hint}") from None
    if not readings:
        raise InputError(errors[0])
    notes += [note for part in readings.values() for note in part.notes]
    names = [member.name for part in readings.values() for member in part.series]
    by_sheet = len(readings) > 1 and not all(name.startswith(f"{file.stem}/") for name in names)
    series = [
        replace(
            member,
            name=f"{name}/{member.name}" if by_sheet else member.name,
            key=f"{name}\t{member.key}",
        )
        for name, part in readings.items()
        for member in part.series
    ]
    return Reading(series, notes)


def _read_epoch(file: FileSource) -> str:
    """Return the date of the workbook's serial number 0."""
    if not zipfile.is_zipfile(file.path):
        with file.path.open("rb") as stream:
            return _EPOCH_1904 if _XLS_DATE_1904_RECORD in stream.read(_HEAD_BYTES) else _EPOCH_1900
    with zipfile.ZipFile(file.path) as archive:
        for member in _DECLARATIONS_OF_1904.keys() & archive.namelist():
            with archive.open(member) as stream:
                match = re.search(_DECLARATIONS_OF_1904[member], stream.read(_HEAD_BYTES))
            if match and (not match.lastgroup or match["flags"][0] & 1):
                return _EPOCH_1904
    return _EPOCH_1900


def _restore_elapsed_times(rows: list[list[Any]], epoch: str) -> None:
    """Turn back into durations the h:mm cells past 24 hours, which calamine gives as dates."""
    day_zero = datetime.fromisoformat(epoch)
    for index, cells in enumerate(zip(*rows, strict=True)):
        cell_types = set(map(type, cells))
        if time not in cell_types or not cell_types & {date, datetime}:
            continue
        for row, cell in zip(rows, cells, strict=True):
            if isinstance(cell, date):
                moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
                # The 1900 system counts a 29 February 1900, which did not exist.
                elapsed = moment - day_zero - timedelta(days=moment < datetime(1900, 3, 1))
                if elapsed < _MAX_ELAPSED:
                    row[index] = elapsed


def read_sheets(file: FileSource) -> dict[str, TextRows]:
    """Read the cells of each visible sheet, or of the one that the options name."""
    require_extra("python_calamine", "excel")
    if zipfile.is_zipfile(file.path):
        with zipfile.ZipFile(file.path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), MAX_TEXT_BYTES)
    with file.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as workbook:
        names = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if file.options.sheet:
            names = workbook.sheet_names
            names = [names[find_names([file.options.sheet], names, "--sheet")[0]]]
        sheets, epoch = {}, _read_epoch(file)
        for name in names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            if rows := sheet.to_python(skip_empty_area=False):
                _restore_elapsed_times(rows, epoch)
                # A table need not start in column A.
                margin = min(
                    next((index for index, x in enumerate(r) if x != ""), len(r)) for r in rows
                )
                text = (list(map(_format_cell, row[margin:])) for row in rows)
                sheets[name] = TextRows.from_rows(text, file.options)
        return sheets


def _format_cell(cell: Any) -> str:
    if isinstance(cell, timedelta):  # the format [h]:mm, which str() writes as "1 day, 2:00:00"
        hours, seconds = divmod(cell.total_seconds(), 3600)
        return f"{hours:.0f}:{seconds // 60:02.0f}:{seconds % 60:06.3f}"
    if type(cell) is not float:
        return str(cell)
    if cell.is_integer():
        return str(int(cell))
    # A trailing zero prevents the point in 1.234 from being parsed as a thousands separator.
    text = repr(cell)
    return text + "0" if text[-4:-3] == "." and "e" not in text else text


def _has_data(cells: TextRows) -> bool:
    """Whether some column is mostly numbers or dates, as no sheet of notes has."""
    data = (cells.kinds == DATUM).sum(axis=0).max()
    return bool(data >= 2 and 2 * data >= cells.kinds.any(axis=1).sum() - 10)
