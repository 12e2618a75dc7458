"""Tables with one series per row."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sweepengine.arrays import Array, Bools
from sweepengine.errors import InputError
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.patterns import DATA, DATE, MONTH, TOTAL, matches_pattern
from sweepengine.readers.sniff import dates
from sweepengine.readers.sniff.numerals import NumberReader
from sweepengine.readers.source import Reading
from sweepengine.readers.table.columns import (
    Column,
    InputTable,
    as_text,
    is_filled,
    matches,
    sample_cells,
)
from sweepengine.readers.table.long import build_id_coordinates, encode_ids
from sweepengine.readers.table.time_axis import TimeAxis, build_axis
from sweepengine.readers.vocabulary import (
    TimeHint,
    classify_non_series,
    deduplicate_names,
    find_ids,
    get_time_hint,
)
from sweepengine.series import Series

_POINT_HEADING = f"{DATA}|{MONTH}"
_YEAR_HEADING = r"[xXyY]?(1[5-9]\d\d|2[01]\d\d)(?: \[.*\])?"
_TIME_HEADING = f"{_YEAR_HEADING}|{DATE}"


def are_times(names: list[str]) -> bool:
    """Whether column names are a few descriptions and then mostly years or dates."""
    if len(names) < 4 or not matches_pattern(_TIME_HEADING, names[len(names) // 2]):
        return False
    other_names = [name for name in names if not matches_pattern(_TIME_HEADING, name)]
    return 2 * len(other_names) < len(names) and not any(
        get_time_hint(x) == TimeHint.SURE or x.isdigit() for x in other_names
    )


def has_times_across(table: InputTable, options: ReadOptions) -> bool:
    """Whether the header holds the times, and the first column names that are no times."""
    if (
        options.layout
        or options.requested_columns
        or options.time
        or not are_times([c.name for c in table.columns])
    ):
        return False
    first = table.columns[0]
    is_words = _is_text(first, NumberReader(table, options))
    named = is_words and not matches(sample_cells(first.cells), _POINT_HEADING).any()
    if is_by_row := bool(named or options.id or classify_non_series(first.name)):
        table.notes.append("read as: a series per row (--layout columns reads the columns)")
    return is_by_row


def build_row_series(table: InputTable, options: ReadOptions, keyed: bool) -> Reading:
    """Make a series of each row. Empty cells at the end of a row are padding, not points."""
    ids = find_ids(options.id, [column.name for column in table.columns]) or [0]
    columns = [column for position, column in enumerate(table.columns) if position not in ids]
    numbers = NumberReader(table, options)
    if not options.id:
        _check_first_is_no_point(table.columns, numbers)
    distinct_ids, codes = encode_ids([table.columns[position] for position in ids])
    names = distinct_ids.take(codes)
    if not (named := is_filled(names)).all():
        raise InputError(
            f"{table.describe_row(int(named.argmin()))} has no name. With --layout rows the first "
            "column (or --id) names each series."
        )
    columns = numbers.cast_plain_columns([column for column in columns if not column.is_index])
    columns = [numbers.cast_column(c) if c.kind == "text" else c for c in columns]
    if are_times([column.name for column in table.columns]):
        columns = [replace(c, name=re.sub(f"^{_YEAR_HEADING}$", r"\1", c.name)) for c in columns]
    points = _select_point_columns(columns, numbers)
    values, notes = numbers.read_matrix(points)
    axis = TimeAxis() if options.has_no_time else _parse_heading_times(points, table, options)
    labels = names.to_pylist()
    if labels and matches_pattern(TOTAL, labels[-1]) and table.detect_totals_row(values.T):
        labels, values = labels[:-1], values[:-1]
    series = split_padded_rows(deduplicate_names(labels), values, axis, keyed)
    for index, row in enumerate(series if notes else ()):
        if np.isnan(values[index]).any():
            series[index] = replace(row, about=replace(row.about, notes=notes))
    if options.id:
        id_columns = [table.columns[index] for index in ids]
        coordinates = build_id_coordinates(id_columns, np.arange(len(series)))
        series = [
            replace(row, about=replace(row.about, coords=coords))
            for row, coords in zip(series, coordinates, strict=True)
        ]
    return Reading(series, table.notes)


def split_padded_rows(
    names: list[str], values: Array, axis: TimeAxis, keyed: bool = False
) -> list[Series]:
    """Make a series of each row of a matrix, up to its last value."""
    is_filled_cell: Bools = ~np.isnan(values)
    lengths = np.where(
        is_filled_cell.any(axis=1), values.shape[1] - is_filled_cell[:, ::-1].argmax(axis=1), 0
    )
    times, about = axis.times, axis.about
    return [
        Series(name, row[:n, None], None if times is None else times[:n], about, key=name * keyed)
        for name, row, n in zip(names, values, lengths.tolist(), strict=True)
    ]


def _check_first_is_no_point(columns: list[Column], numbers: NumberReader) -> None:
    """Refuse a table whose names are elsewhere, or missing, which would lose its first points."""
    if len(columns) < 2 or columns[0].is_index:
        return
    first, second, *later_columns = columns
    cells, pattern = as_text(first.cells), _get_heading_pattern(first.name)
    if pattern != _get_heading_pattern(second.name) or not numbers.has_numbers(cells):
        return
    label_columns = [
        c for c in later_columns if _is_text(c, numbers) or _get_heading_pattern(c.name) != pattern
    ]
    if (
        pattern == _POINT_HEADING
        or label_columns
        or matches(cells, r"[-+]?\d*[.,]\d*[1-9].*").any()
    ):
        remedy = (
            f"--id {label_columns[0].name!r}" if label_columns else "a column of names before it"
        )
        raise InputError(
            f"with --layout rows the first column names each series, but {first.name!r} looks like "
            f"their first point. If it is, add {remedy}; if it holds the names, add "
            f"--id {first.name!r}."
        )


def _get_heading_pattern(name: str) -> str:
    """What the headings of a series' points share: ``V1`` and ``V2`` give the same."""
    return _POINT_HEADING if matches_pattern(_POINT_HEADING, name) else re.sub(r"\d+", "", name)


def _is_text(column: Column, numbers: NumberReader) -> bool:
    return column.kind == "text" and not numbers.has_numbers(column.cells)


def _select_point_columns(columns: list[Column], numbers: NumberReader) -> list[Column]:
    """Leave out the descriptions that come before the points, and the remarks after them."""
    headings = matches(pa.array([column.name for column in columns], pa.string()), DATA)
    by_heading = headings.sum() > len(columns) / 2

    def is_point(index: int) -> bool:
        if by_heading:
            return bool(headings[index])
        return not _is_text(columns[index], numbers) and columns[index].kind != "date"

    start = next(filter(is_point, range(len(columns))), None)
    if start is None:
        raise InputError("no numbers follow the names. Check --layout rows and --separator.")
    stop = len(columns)
    while by_heading and not headings[stop - 1] and _is_text(columns[stop - 1], numbers):
        stop -= 1
    for column in (*columns[:start], *columns[stop:]):
        numbers.table.record_exclusion(column, "it describes the series")
    return [column for column in columns[start:stop] if column.kind != "date"]


def _parse_heading_times(points: list[Column], table: InputTable, options: ReadOptions) -> TimeAxis:
    """Read the column names as times, where they are dates or numbers."""
    headings = Column("time", pa.array([column.name for column in points]))
    header = InputTable([headings], table.notes, np.ones(len(points), np.int64))
    if dates.has_dates(headings.cells):
        return build_axis(dates.read_dates(headings, header, options.date_order))
    if matches(headings.cells, r"-?\d+(?:\.\d+)?").all():
        return build_axis(NumberReader(header, ReadOptions()).read(headings))
    return TimeAxis()
