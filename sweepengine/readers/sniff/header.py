"""Locate the header of a table and read its column names.

The search starts from the first row that is surely data and looks upward, so that any amount of
title and metadata may come first.
"""

import itertools
import re
from dataclasses import dataclass, field

import numpy as np

from sweepengine.errors import InputError
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.patterns import CLOCK, DATE, PLAIN_NUMBER, UNIT, matches_pattern
from sweepengine.readers.sniff.cells import DATUM, EMPTY, WORD
from sweepengine.readers.sniff.row_statistics import RowStatistics
from sweepengine.readers.vocabulary import (
    DISTANCE,
    TimeHint,
    get_time_hint,
    is_counter_name,
    split_unit,
)

_DATE_FORMAT = r"[ymdhs]+[-/.:].*"
_UNIT_WORD = (
    r"(?:kilo|hecto|deci|centi|milli|micro)?(?:met(?:er|re)s|lit(?:er|re)s?|grams?|seconds|volts?"
    r"|amp(?:ere)?s?|watts?|joules?|pascals?|bars?|moles?|siemens|hertz|knots|inches|feet|percent"
    r"|celsius|fahrenheit|kelvin)(?:(?:[ _]per[ _]|/).+)?"
)
_UNIT_CELL = (
    rf"{UNIT}|[(\[].*[)\]]|-+|.*[°%].{{0,3}}|(?:.* )?units?|deg(?:rees?)?[ _]?\w*"
    rf"|utc|{_DATE_FORMAT}"
    rf"|\d+[sdn]|avg|smp|tot|ts|rn|{_UNIT_WORD}"
    r"|years? (?:bp|ad|ce)|psu|[nf]tu|unitless|analog|digital"
    r"|[a-zµμ]{1,5}\^?\d?(?:[ .*·/]+[a-zµμ]{1,4}(?:\^?[-−]\d|\^\d))+"  # W m-2, kg/m^3
    r"|[a-zµμ]{1,5}\d?(?:/[a-zµμ]{1,4}\^?\d?){1,3}"
)
# A comment that names one column, such as "name 1 = temp: Temperature [C]" or "Column 2: temp".
_COLUMN_COMMENT = re.compile(
    r"\W*(?:name|col(?:umn)?|field)[ .]*(\d+) ?[=:] ?([^:\[]+?) ?(?::[^\[]*)?(?:\[(.*)\].*)?",
    re.IGNORECASE,
)
_FAILED = r"err(?:or)?|fail(?:ed)?|fault|invalid|offline|timeout|no ?data|overflow"
_MAX_COMMENT_LINES = 2000
_MIN_ENUMERATED = 10  # this many cells that count 1, 2, 3, … are headings, not values
_RULER = r":?[-=_]+:?|"
_NAME_COLUMN = r"|.*(?:id|name|series|label|key|code)|station|site|sensor|country|region|item"


@dataclass(frozen=True, slots=True)
class Header:
    """The column names, if any, and the first row below them."""

    start: int
    row: int | None = None
    names: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)


def find_header(stats: RowStatistics, options: ReadOptions) -> Header:
    """Locate the header, or the first row of a table that has none."""
    if options.header:
        if options.header > len(stats.is_content) or stats.blank[options.header - 1]:
            raise InputError(f"line {options.header} (--header) holds no column names.")
        return _read_header(stats, options.header - 1)
    if not stats.is_data.any():
        first = int(stats.is_content.argmax())
        return Header(first) if options.header == 0 else _read_header(stats, first)
    anchor = _find_first_data_row(stats)
    row = None if options.header == 0 else _find_names_row(stats, anchor, options)
    if row is not None:
        return _read_header(stats, row)
    start = _find_headerless_start(stats, anchor)
    return Header(start) if options.header == 0 else _read_column_comments(stats, start)


def _read_column_comments(stats: RowStatistics, start: int) -> Header:
    """Take the names from comments above row `start`, if there is exactly one for each column."""
    separator = stats.cells.separator or " "
    rows = np.flatnonzero(stats.comment[:start])[:_MAX_COMMENT_LINES].tolist()
    lines = (separator.join(stats.cells.get_row(row)).strip() for row in rows)
    matches = [*filter(None, map(_COLUMN_COMMENT.fullmatch, lines))]
    if len(matches) != stats.width or (np.diff([int(match[1]) for match in matches]) != 1).any():
        return Header(start)
    return Header(start, None, [m[2] for m in matches], [m[3] or "" for m in matches])


def _find_first_data_row(stats: RowStatistics) -> int:
    """Find the first row of data that is not part of a block of metadata above the header."""
    certain = np.flatnonzero(stats.is_data)
    full = stats.is_content & stats.is_text & (stats.word_counts == stats.n_data_columns)
    for row in np.flatnonzero(full[certain[0] : certain[0] + 100]) + certain[0]:
        before = certain[certain < row]
        if not len(before) or 2 * len(before) >= len(certain):
            continue
        keys = stats.cells.get_cells(before, 0).to_pylist()
        pairs = (stats.cells.kinds[before, 0] == WORD).all() and len(set(keys)) == len(keys)
        narrower = (stats.cells.compute_filled_widths(before) < stats.cells.widths[row]).all()
        set_apart = stats.after_blank[row] and (pairs or len(before) == 1)
        # Such as serial numbers, in a header of several rows that leaves the time column blank.
        undated = stats.data_columns[0] and (stats.cells.kinds[before, 0] == EMPTY).all()
        if set_apart or undated or (pairs and (narrower or keys[-1].endswith((":", "=")))):
            return int(certain[len(before)])
    return int(certain[0])


def _find_names_row(stats: RowStatistics, anchor: int, options: ReadOptions) -> int | None:
    cells = stats.cells
    live = np.flatnonzero(stats.is_content[:anchor])[::-1]
    # Any number of sparse rows may come first, where most columns start late.
    above: list[int] = np.r_[live[:100], live[100:][stats.is_text[live[100:]]][:5]].tolist()
    requested_names = {
        name.casefold() for name in (options.time, options.id, *options.requested_columns) if name
    }
    # Over series in rows, all headings but the id's may be numbers.
    may_name = stats.by_row and not any(map(str.isdecimal, requested_names))
    for row in [*above, anchor] if may_name else above:
        names = {
            key.casefold() for name in cells.get_row(row) for key in (name, split_unit(name)[0])
        }
        if requested_names and requested_names <= names:
            return row
    has_empty_corner = above and cells.kinds[above[0], 0] == EMPTY and stats.datum_counts[above[0]]
    top, *higher = above if has_empty_corner else [anchor, *above]
    if not (higher and _is_full(stats, higher[0])) and _is_numeric_header(stats, top):
        return top
    for row in above:
        if _is_ruler(cells.get_row(row)) or _is_failed_reading(stats, row):
            continue
        if stats.is_text[row] and (stats.by_row or 2 * cells.widths[row] > stats.width):
            return _skip_unit_rows(stats, row)
        if _has_leading_time_name(stats, row):
            return row
    commented = {
        int(row): _read_names(stats, int(row))
        for row in np.flatnonzero(stats.comment[:anchor])[-2:]
    }
    fitting = [
        row
        for row, names in commented.items()
        if len(names) == stats.width and not _are_units(names) and stats.datum_counts[row] == 0
        if stats.width > 1 or " " not in names[0]
    ]
    if fitting:  # of two, the lower gives the units if it has any
        return fitting[0 if any(matches_pattern(UNIT, x) for x in commented[fitting[-1]]) else -1]
    return next((row for row in above[:1] if _has_leading_name(stats, row)), None)


def _is_failed_reading(stats: RowStatistics, row: int) -> bool:
    """Whether a row under a possible header only says "error" where its numbers should be."""
    data_cells = itertools.compress(stats.cells.get_row(row), stats.data_columns)
    return (
        bool(row)
        and _is_full(stats, row - 1)
        and all(matches_pattern(_FAILED, x) for x in data_cells)
    )


def _is_full(stats: RowStatistics, row: int) -> bool:
    kinds = stats.cells.kinds[row, stats.data_columns]
    return bool(stats.is_text[row] and (kinds != EMPTY).all())


def _has_leading_name(stats: RowStatistics, row: int) -> bool:
    """Whether a row is like ``time,10,20``: a word over the first column, then numbers as names."""
    kinds = stats.cells.kinds[row]
    filled = (kinds[stats.data_columns] != EMPTY).all()
    return bool(stats.data_columns[0] and kinds[0] == WORD and filled)


def _has_leading_time_name(stats: RowStatistics, row: int) -> bool:
    """Whether a row is like ``meter,date,00:30,01:00``: it names a time, then numbers as names."""
    kinds = stats.cells.kinds[row, stats.data_columns]
    if not len(kinds) or kinds[0] != WORD or (kinds == EMPTY).any():
        return False
    names = itertools.compress(stats.cells.get_row(row), stats.data_columns)
    return any(
        get_time_hint(name) or matches_pattern("decade", name)
        for name in itertools.islice(names, 3)
    )


def _is_numeric_header(stats: RowStatistics, row: int) -> bool:
    """Whether the first row of numbers is years, dates or column numbers that head the rest."""
    cells = stats.cells
    first, *other_labels = labels = cells.get_row(row)
    below = np.flatnonzero(stats.is_data)
    below = below[below > row][:20]
    other_labels = [
        label for index, label in enumerate(other_labels, 1) if cells.kinds[row, index] == DATUM
    ]
    if not len(below) or not other_labels:
        return False
    last_below = cells.get_cells(below, int(np.flatnonzero(stats.data_columns)[-1])).to_pylist()
    if len(other_labels) > 1 and all(matches_pattern(DATE, label) for label in other_labels):
        return not any(matches_pattern(DATE, cell) for cell in last_below)
    if not all(label.isdecimal() for label in other_labels):
        return False
    numbers = [int(label) for label in other_labels]
    if len(numbers) > 1 and (np.diff(numbers) != numbers[1] - numbers[0]).any():
        return False
    are_years = 1500 < min(numbers) < max(numbers) < 2200
    if are_years and stats.by_row and first == str(2 * numbers[0] - numbers[1]):
        return True
    if are_years and len(numbers) > 2:
        return cells.kinds[row, 0] != DATUM or not any(map(str.isdecimal, last_below))
    first_below = cells.get_cells(below, 0).to_pylist()
    if cells.kinds[row, 0] == DATUM:
        counts = labels == [str(index) for index in range(len(labels))]
        evidence = first_below if stats.by_row else first_below + last_below
        return counts and not any(map(str.isdecimal, evidence))
    recurs = first in first_below
    rising = numbers[0] < numbers[-1] or numbers == [0]
    is_enumeration = len(numbers) >= _MIN_ENUMERATED and numbers[:2] in ([0, 1], [1, 2])
    return rising and (is_enumeration or matches_pattern(_NAME_COLUMN, first)) and not recurs


def _skip_unit_rows(stats: RowStatistics, row: int) -> int:
    """Return the index of the row of names above any rows of units, starting at `row`."""
    cells = stats.cells
    names = row
    while (
        row
        and stats.is_content[row - 1]
        and stats.datum_counts[row - 1] == 0
        and _is_units_row(stats, row)
    ):
        row -= 1
        lower, higher = cells.get_row(names), cells.get_row(row)
        # The format of the times, such as DD.MM.YYYY, may be all that heads their column.
        first = int(not higher[0] and (not lower[0] or matches_pattern(_DATE_FORMAT, lower[0])))
        is_as_full = sum(map(bool, higher[first:])) >= sum(map(bool, lower[first:]))
        if is_as_full and len(higher) <= max(len(lower) + 1, stats.width):
            names = row
    return names


def _is_units_row(stats: RowStatistics, row: int) -> bool:
    """Whether a row holds known units, or any words right under the name of a time column."""
    cells, higher = stats.cells.get_row(row), stats.cells.get_row(row - 1)
    if not stats.word_counts[row] or any(
        matches_pattern(f"{PLAIN_NUMBER}|{DATE}", cell) for cell in cells
    ):
        return False
    under_time = (
        stats.is_text[row]
        and _is_full(stats, row - 1)
        and stats.n_data_columns > 1
        and _has_axis_name(higher)
        and not _has_axis_name(cells)
        and not any(get_time_hint(cell) for cell in cells if not matches_pattern(_UNIT_CELL, cell))
        and not _is_failed_reading(stats, row)
    )
    # A second row of descriptors, such as a logger's "Avg" and "Max", leaves the time column blank.
    is_below_units = (
        row > 1
        and not cells[0]
        and len(cells) == len(higher)
        and _has_axis_name(stats.cells.get_row(row - 2))
        and _is_units_row(stats, row - 1)
    )
    commented = stats.comment[row] and len(cells) == len(higher)
    # Names leave no column out, as units do. A first cell may be empty, though, over an index.
    has_gaps = len(higher) == stats.width > sum(map(bool, cells[1:])) + 1 > 1 and all(higher)
    return bool(
        under_time
        or is_below_units
        or (has_gaps and stats.is_text[row] and _is_full(stats, row - 1))
        or (commented and any(matches_pattern(UNIT, x) for x in cells))
        or _are_units(cells)
        or (
            stats.is_text[row]
            and stats.is_text[row - 1]
            and _has_repeats_under_names(cells, higher)
        )
    )


def _has_axis_name(names: list[str]) -> bool:
    """Whether a row starts with the name of a time or depth, or has a sure name of a time."""
    is_first_axis = bool(names) and matches_pattern(f"age|{DISTANCE}", split_unit(names[0])[0])
    return is_first_axis or TimeHint.SURE in map(get_time_hint, names[:3])


def _has_repeats_under_names(cells: list[str], higher: list[str]) -> bool:
    """Whether `cells` repeat, as units do, under cells that all differ, as names do."""
    if len(cells) != len(higher) or not all(higher[1:]) or any(map(get_time_hint, cells[:1])):
        return False
    filled = [cell for cell in cells if cell]
    is_failure = any(matches_pattern(_FAILED, cell) for cell in filled)
    return len(set(filled)) < len(filled) and len(set(higher)) == len(higher) and not is_failure


def _are_units(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    if any(
        get_time_hint(cell) == TimeHint.SURE and not matches_pattern("years?|yr", cell)
        for cell in filled
    ):
        return False
    return 2 * sum(matches_pattern(_UNIT_CELL, cell) for cell in filled) >= max(1, len(filled))


def _is_ruler(cells: list[str]) -> bool:
    """Whether a row consists of dashes or rules only."""
    is_long = len(cells) > 1 or len("".join(cells)) > 4  # a lone "---" may be a missing value
    return is_long and any(cells) and all(matches_pattern(_RULER, cell) for cell in cells)


def _read_header(stats: RowStatistics, row: int) -> Header:
    start = row + 1
    unit_rows: list[list[str]] = []
    while start < len(stats.is_content) and not stats.is_data[start] and stats.is_data.any():
        below = stats.cells.get_row(start)
        if (
            not stats.blank[start]
            and stats.is_content[start] >= stats.is_content[row]
            and _is_units_row(stats, start)
        ):
            bare = r"^[(\[](.*)[)\]]$|^-+$|^\d+[sdn]$"
            if stats.cells.separator != " " or len(_read_names(stats, start)) >= stats.width - 1:
                unit_rows.append([re.sub(bare, r"\1", unit) for unit in _read_names(stats, start)])
        elif not _is_ruler(below):
            break
        start += 1
    with_units = [
        cells for cells in unit_rows if any(matches_pattern(UNIT, cell) for cell in cells)
    ]
    return Header(start, row, _read_names(stats, row), next(iter(with_units + unit_rows), []))


def _read_names(stats: RowStatistics, row: int) -> list[str]:
    names = stats.cells.get_row(row)
    if stats.comment[row]:
        names[0] = names[0].lstrip("#%/ ")
        if stats.cells.separator == " " and not names[0]:
            del names[0]
    if (
        stats.cells.separator == " "
        and len(listed := " ".join(names).split(",")) == stats.width > 1
    ):
        return [name.strip() for name in listed]
    if stats.cells.separator != " " or len(names) == stats.width or not stats.is_data.any():
        return names
    # Spaces also occur inside "Age (ka)", and between a date and its time of day.
    names = re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", " ".join(names))
    first = stats.cells.get_row(int(np.flatnonzero(stats.is_data)[-1]))
    for index, (date, clock) in enumerate(itertools.pairwise(first), 1):
        if (
            len(names) == stats.width - 1
            and matches_pattern(DATE, date)
            and matches_pattern(CLOCK, clock)
        ):
            names.insert(index, "")
    if 0 < len(names) == stats.width - 1 and _has_row_names(stats, names[0]):
        return ["", *names]
    return names


def _has_row_names(stats: RowStatistics, heading: str) -> bool:
    """Whether the first column names or counts the rows, and has no heading, as R writes it."""
    firsts = stats.cells.get_cells(np.flatnonzero(stats.is_data)[:100], 0).to_pylist()
    if get_time_hint(heading) or is_counter_name(heading) or matches_pattern(_NAME_COLUMN, heading):
        return False
    if all(map(str.isdecimal, firsts)):
        return len(firsts) > 3 and bool((np.diff([*map(int, firsts)]) == 1).all())
    return not stats.data_columns[0] and 3 < len(set(firsts)) == len(firsts)


def _find_headerless_start(stats: RowStatistics, anchor: int) -> int:
    """Extend a headerless table upward from `anchor`, over rows with gaps or stray text."""
    cells = stats.cells
    row = anchor
    while row and stats.is_content[row - 1] and cells.widths[row - 1] == stats.width:
        titled = stats.data_columns[0] and cells.kinds[row - 1, 0] == WORD
        if titled or stats.is_text[row - 1]:
            break
        row -= 1
    return row
