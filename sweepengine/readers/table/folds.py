"""Tables whose time is folded across the columns.

Each row is a period and a run of columns enumerates its steps: a decade × 10 years, a year × 12
months, a month × 31 days or a day × clock times. Such a table is melted to one row per step.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa

from sweepengine.arrays import Array
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.patterns import CLOCK, matches_pattern
from sweepengine.readers.sniff import dates
from sweepengine.readers.sniff.numerals import NumberReader
from sweepengine.readers.table.columns import Column, InputTable, are_integers
from sweepengine.readers.table.time_axis import TimeFinder
from sweepengine.readers.vocabulary import DATE_PARTS, classify_non_series, find_ids, get_time_hint

_MIN_COLUMNS, _MAX_COLUMNS = 4, 1500  # a day of minutes has 1,440 steps
_NUMBERED = re.compile(r"(\D*?)[ _.]?(\d\d?)(?:\.0)?(\D*)")
_CLOCK = rf"{CLOCK}|\d\d? ?[ap]m"
_CLOCK_OR_INTERVAL = re.compile(rf"({_CLOCK})(?: ?(?:-|–|to) ?(?:{_CLOCK}))?", re.IGNORECASE)
_DAY_SECONDS = 86_400
_STEPS_PER_DAY = (24, 48, 96)
_STEPS_PER_LONG_DAY = (25, 50, 100)  # with the hour that repeats when daylight saving time ends
_HINT_START = "hint: the columns were read as separate series; "
# What precedes the number in a heading that can only be a step of this kind.
_STEP_PREFIXES = {
    "years": "|y|yr|year",
    "months": "|m|month",
    "days": "|d|day",
    "hours": "|h|hh|hr|he|hour|period|interval|sp",
}


@dataclass(frozen=True)
class _Fold:
    """Columns whose headings enumerate the steps of a period."""

    step: str  # a key of `_TIME_BUILDERS`
    offsets: tuple[float, ...]  # of each step from the start of the period, in its own unit
    variables: dict[str, list[int]]  # for each variable, its column index at each step
    is_certain: bool  # else the headings may as well number sensors, and the rows must confirm it

    @cached_property
    def indexes(self) -> set[int]:
        return {index for indexes in self.variables.values() for index in indexes}

    @property
    def start(self) -> int:
        return min(self.indexes)


type _Times = tuple[Array, tuple[int, ...]]  # rows × steps, and the columns that they came from


def unfold_time(table: InputTable, options: ReadOptions) -> InputTable:
    """Melt a table whose time is folded across its columns. Return any other unchanged."""
    is_overridden = options.layout or options.requested_columns or options.has_no_time
    if is_overridden or not _MIN_COLUMNS <= len(table.columns) <= _MAX_COLUMNS:
        return table
    headings = tuple(column.name if column.named else "" for column in table.columns)
    for fold in _find_folds(headings):
        trial = replace(table, columns=list(table.columns), notes=list(table.notes))
        numbers = NumberReader(trial, options)
        ids = find_ids(options.id, [column.name for column in table.columns])
        # What dates a row comes before the steps, or else after them.
        stop = fold.start or len(headings)
        leading = [index for index in range(stop) if index not in fold.indexes and index not in ids]
        for index in leading:
            if trial.columns[index].kind == "text":
                trial.columns[index] = numbers.cast_column(trial.columns[index])
        times = _TIME_BUILDERS[fold.step](fold, leading, numbers) if leading else None
        if times and (melted := _melt_table(fold, *times, ids, numbers)):
            return melted
        table.notes += [note for note in trial.notes if note.startswith(_HINT_START)]
    return table


def can_be_folded(names: list[str]) -> bool:
    """Whether these column names enumerate the steps of a period."""
    return len(names) <= _MAX_COLUMNS and bool(_find_folds(tuple(names)))


@lru_cache(maxsize=64)
def _find_folds(headings: tuple[str, ...]) -> list[_Fold]:
    """Return the folds that the headings allow. A column without a name has an empty heading."""
    count = len(headings)
    if not any(headings):  # the steps are the last columns, but for an annual mean
        runs = [("days", 31, count - 31), ("months", 12, count - 13), ("months", 12, count - 12)]
        return [
            _Fold(step, tuple(range(length)), {"value": [*range(start, start + length)]}, False)
            for step, length, start in runs
            if 0 < start < 20
        ]
    return [*_find_named_months(headings), *_find_clock_times(headings), *_find_numbered(headings)]


def _find_named_months(headings: tuple[str, ...]) -> Iterator[_Fold]:
    if 13 <= len(headings) <= 32:
        months = dates.parse_months(pa.array([name.rstrip(".") for name in headings])).tolist()
        start = months.index(1) if 1 in months else 0
        if start and months[start : start + 12] == [*range(1, 13)]:
            yield _Fold("months", tuple(range(12)), {"value": [*range(start, start + 12)]}, True)


def _find_clock_times(headings: tuple[str, ...]) -> Iterator[_Fold]:
    """Find headings such as 06:00, or 06:00-07:00, which stands for its start."""
    matches = map(_CLOCK_OR_INTERVAL.fullmatch, headings)
    clocks = {index: match[1] for index, match in enumerate(matches) if match}
    if len(clocks) >= 3:
        seconds = dates.read_clock_times(pa.array(clocks.values()))
        if (is_wrap := np.diff(seconds) < 0).sum() == 1:  # 23:30, then 00:00 of the next day
            seconds[1:] += _DAY_SECONDS * np.cumsum(is_wrap)
        offsets, indexes = zip(*sorted(zip(seconds.tolist(), clocks, strict=True)), strict=True)
        if (np.diff(offsets) > 0).all() and offsets[-1] - offsets[0] <= _DAY_SECONDS:
            yield _Fold("hours", offsets, {"value": list(indexes)}, True)


def _find_numbered(headings: tuple[str, ...]) -> Iterator[_Fold]:
    """Find runs of headings such as 1 … 12, H01 … H24, or tmax1 … tmax31 beside tmin1 … tmin31."""
    runs: dict[str, dict[int, int]] = defaultdict(dict)
    for index, heading in enumerate(headings):
        if match := _NUMBERED.fullmatch(heading):
            runs[(match[1] + match[3]).rstrip(".")][index] = int(match[2])
    for step, first, length, unit in (
        ("years", 0, 10, 1),
        ("months", 1, 12, 1),
        ("days", 1, 31, 1),
        *(
            ("hours", first, count, 3600 // (count // 24))
            for first in (0, 1)
            for count in _STEPS_PER_DAY + _STEPS_PER_LONG_DAY
        ),
    ):
        expected = list(range(first, first + length))
        variables = {name: list(run) for name, run in runs.items() if [*run.values()] == expected}
        offsets = tuple(range(0, length * unit, unit))
        explicit = [name for name in variables if matches_pattern(_STEP_PREFIXES[step], name)]
        if explicit:
            is_certain = bool(explicit[0]) if step == "hours" else step != "months"
            yield _Fold(step, offsets, {"value": variables[explicit[0]]}, is_certain)
        elif variables and step == "days":  # only these can be confirmed, by the short months
            yield _Fold(step, offsets, variables, False)


def _find_year(leading: list[int], table: InputTable, max_year: int) -> int | None:
    for index in leading:
        column = table.columns[index]
        is_named = get_time_hint(column.name) or matches_pattern("decade", column.name)
        if are_integers(column, -max_year if is_named else 1000, max_year):
            return index
    return None


def _build_years(fold: _Fold, leading: list[int], numbers: NumberReader) -> _Times | None:
    index = _find_year(leading, numbers.table, max_year=20_000)
    if index is None or not matches_pattern("years?|yr|decade", numbers.table.columns[index].name):
        return None
    years = numbers.table.columns[index].cells
    decades = years // 10 * 10  # a record's first row may give its first year
    if (years == decades).mean() < 0.5 or (np.diff(decades) == 10).sum() < max(1, len(years) / 2):
        return None
    return decades[:, None] + np.array(fold.offsets), (index,)


def _has_days(column: Column) -> bool:
    if column.named and not matches_pattern(DATE_PARTS["day"][0], column.name):
        return False
    return are_integers(column, 1, 31) and (column.named or len(np.unique(column.cells)) == 31)


def _build_months(fold: _Fold, leading: list[int], numbers: NumberReader) -> _Times | None:
    """The row is a year, or one day of every month of a year."""
    columns = numbers.table.columns
    day_indexes = [index for index in leading if _has_days(columns[index])][:1]
    index = _find_year([i for i in leading if i not in day_indexes], numbers.table, max_year=2200)
    if index is None and day_indexes and fold.is_certain:
        _add_hint(numbers.table, "add a year column to read them as one daily series")
    if index is None or np.nanmin(years := columns[index].cells) < 1:
        return None
    is_annual = (abs(np.diff(years)) == 1).sum() > 0.8 * len(years) - 1
    if not (fold.is_certain or is_annual or day_indexes):
        return None
    if not columns[index].named and index + 1 + len(day_indexes) != fold.start:
        return None
    days = columns[day_indexes[0]].cells[:, None] if day_indexes else 1
    parts = np.broadcast_arrays(years[:, None], np.array(fold.offsets) + 1, days)
    return dates.build_dates(*parts).astype("datetime64[s]"), (index, *day_indexes)


def _read_row_dates(leading: list[int], numbers: NumberReader, unit: str) -> _Times | None:
    """Return the date of each row, if all are the start of a `unit` ("M" or "D")."""
    axis = TimeFinder(numbers, leading).detect_axis(needs_value=False)
    if axis.times is None or axis.times.dtype.kind != "M" or axis.about.time_zone:
        return None
    starts = axis.times.astype(f"datetime64[{unit}]")
    return None if (axis.times > starts).any() else (starts[:, None], axis.used)


def _build_days(fold: _Fold, leading: list[int], numbers: NumberReader) -> _Times | None:
    if not (row_dates := _read_row_dates(leading, numbers, "M")):
        names = (numbers.table.columns[index].name for index in leading)
        if any(matches_pattern(DATE_PARTS["month"][0], name) for name in names):
            _add_hint(numbers.table, "add a year column to read them as one daily series")
        return None
    months, used = row_dates
    days = months.astype("datetime64[D]") + np.array(fold.offsets, "timedelta64[D]")
    days[days.astype("datetime64[M]") != months] = np.datetime64("NaT", "D")
    return (days.astype("datetime64[s]"), used) if fold.is_certain or np.isnat(days).any() else None


def _build_hours(fold: _Fold, leading: list[int], numbers: NumberReader) -> _Times | None:
    if not (row_dates := _read_row_dates(leading, numbers, "D")):
        return None
    days, used = row_dates
    if not fold.is_certain:
        steps = np.diff(np.unique(days))
        if not len(steps) or (steps == np.timedelta64(1, "D")).mean() < 0.5:
            return None
        date_column = numbers.table.columns[used[0]]
        if date_column.is_index or not date_column.named:  # pandas numbers any array's columns
            _add_hint(numbers.table, "if they are the steps of a day, prefix their names with H")
            return None
    if fold.offsets[-1] >= _DAY_SECONDS and len(fold.offsets) in _STEPS_PER_LONG_DAY:
        _add_hint(numbers.table, "days of 25 hours are not supported, so convert the times to UTC")
        return None
    return dates.add_seconds(days, np.array(fold.offsets, float)), used


def _add_hint(table: InputTable, remedy: str) -> None:
    table.notes.append(_HINT_START + remedy)


_TIME_BUILDERS: dict[str, Callable[[_Fold, list[int], NumberReader], _Times | None]] = {
    "years": _build_years,
    "months": _build_months,
    "days": _build_days,
    "hours": _build_hours,
}


def _melt_table(
    fold: _Fold, times: Array, used: tuple[int, ...], ids: list[int], numbers: NumberReader
) -> InputTable | None:
    """Return a row per step, or None if steps such as 30 February hold readings."""
    table, columns = numbers.table, numbers.table.columns
    has_time = ~np.isnan(times)
    is_padding = ~has_time & has_time.any(axis=1, keepdims=True)
    cell_indexes = np.flatnonzero(~is_padding)
    if fold.step == "months" and len(used) > 1:  # the rows go by day, and the columns by month
        cell_indexes = cell_indexes[np.argsort(times.ravel()[cell_indexes], kind="stable")]
    elif (times[1:, 0] < times[:-1, 0]).sum() > (times[1:, 0] > times[:-1, 0]).sum():
        # The newest period comes first, but its steps run forward.
        cell_indexes = cell_indexes[np.argsort(-(cell_indexes // times.shape[1]), kind="stable")]
    rows = cell_indexes // times.shape[1]

    values = []
    for name, indexes in fold.variables.items():
        steps = [columns[index] for index in indexes]
        is_text = any(c.kind == "text" and not numbers.has_numbers(c.cells) for c in steps[:28])
        is_flag = is_text or classify_non_series(name) or matches_pattern(".*status", name)
        if len(fold.variables) > 1 and is_flag:
            table.record_exclusion(Column(name, None), "a quality flag")
            continue
        matrix, notes = numbers.read_matrix(steps)
        if len(np.unique(matrix[is_padding & ~np.isnan(matrix)])) > 1:
            return None
        values.append(Column(name, matrix.ravel()[cell_indexes], steps[0].unit, notes=notes))

    keys = []
    for index, column in enumerate(columns):
        if index == used[0]:
            name = column.name if get_time_hint(column.name) or not column.named else "time"
            keys.append(Column(name, times.ravel()[cell_indexes]))
        elif index not in fold.indexes and index not in used:
            is_label = column.kind == "text" and not numbers.has_numbers(column.cells)
            if index < fold.start or index in ids or is_label:
                keys.append(replace(column, cells=column.cells.take(rows), is_key=True))
            if index not in ids:
                table.record_exclusion(column, f"not one of the {fold.step}")
    table.notes.append(
        f"read as: {fold.step} across the columns (--layout columns reads the columns)"
    )
    lines = None if table.lines is None else np.asarray(table.lines)[rows]
    return replace(table, columns=[*keys, *values], lines=lines) if values else None
