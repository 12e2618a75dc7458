"""Which column of a table is its time axis."""

import itertools
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sweepengine.arrays import Array
from sweepengine.errors import InputError
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.patterns import matches_pattern
from sweepengine.readers.sniff import dates
from sweepengine.readers.sniff.numerals import NumberReader
from sweepengine.readers.sniff.zones import ABBREVIATION, resolve_offsets
from sweepengine.readers.table.columns import (
    Column,
    InputTable,
    are_integers,
    matches,
    sample_cells,
)
from sweepengine.readers.table.long import Groups, compute_differences
from sweepengine.readers.vocabulary import (
    DATE_PARTS,
    DISTANCE,
    PART_NAMES,
    SERIES_ID,
    TimeHint,
    classify_non_series,
    get_time_hint,
    is_counter_name,
    split_unit,
)
from sweepengine.series import About

_AGE = r"(?:.*[\W_])?(?:age|years?|yr|kyr|ka|bp|b2k)(?:(?-i:[^a-z]).*)?"
_AGE_BOUND = r"age.*(?:err|unc|min|max|sd|std|sigma|low|upp|old|young).*"
_ZONE_NAME = r"tz.*|.*zone.*"
_CLOCKS = ["hour minute second", "hhmm"]
_DAYS = ("year month day", "year doy month day", "year doy", "month day", "doy")
_CALENDARS = [*(f"{day} {clock}" for day in _DAYS for clock in _CLOCKS), "year quarter"]
_LEADING = 3  # a column is taken for time by its values alone only if it is among the first few


@dataclass(frozen=True, slots=True)
class TimeAxis:
    """The time of each row, if any, and the indexes of the columns that encode it."""

    times: Array | None = None
    about: About = field(default_factory=About)
    used: tuple[int, ...] = ()
    secondary: tuple[int, ...] = ()  # further axes, such as a depth beside an age


def build_axis(column: Column, used: tuple[int, ...] = ()) -> TimeAxis:
    """Make the time axis of a column of numbers or datetimes."""
    name, unit = split_unit(column.name)
    times = column.cells
    if column.kind == "date":
        return TimeAxis(times, About(time_name=name, time_zone=column.zone), used)
    times = times.astype(np.float64 if times.dtype.kind == "f" else np.int64, copy=False)
    return TimeAxis(times, About(time_name=name, time_unit=column.unit or unit), used)


@dataclass
class TimeFinder:
    """Looks for the time axis among the columns that have no other role."""

    numbers: NumberReader
    unassigned_indexes: list[int]
    groups: Groups | None = None

    def __post_init__(self) -> None:
        self.table = self.numbers.table
        self.columns = self.table.columns
        self.hints = {
            index: hint
            for index in self.unassigned_indexes
            if (hint := get_time_hint(self.columns[index].name))
        }
        non_numeric = [
            index for index in self.unassigned_indexes if self.columns[index].kind != "number"
        ]
        text = [index for index in non_numeric if self.columns[index].kind == "text"]
        self.date_indexes = [index for index in non_numeric if self.columns[index].kind == "date"]
        self.date_indexes += [index for index in text if dates.has_dates(self.columns[index].cells)]
        self.clock_indexes = [
            index for index in text if dates.has_clock_times(self.columns[index].cells)
        ]
        for index in (
            index for index in self.date_indexes[1:] if index in text and index in self.hints
        ):
            # Beside a date, a time of 18.30.00 is no date.
            if matches(sample_cells(self.columns[index].cells), r"\d\d?\.\d\d\.00").mean() > 0.9:
                self.date_indexes.remove(index)
                self.clock_indexes.append(index)
        # In a wide table, the columns that describe a row are at either end.
        self.candidates = sorted(
            {*self.unassigned_indexes[:32], *self.unassigned_indexes[-8:], *self.hints}
            - {*self.date_indexes}
        )

    def read_named_axis(self, index: int) -> TimeAxis:
        """Read the column that the user named, with the columns that complete it."""
        self._read_numbered_dates([index], trusted=True)
        if index in self.clock_indexes and self.date_indexes:
            self.clock_indexes, self.hints[index], index = (
                [index],
                TimeHint.SURE,
                self.date_indexes[0],
            )
        if index in self.date_indexes:
            axis = self._add_time_of_day(build_axis(self._as_dates(index), (index,)))
        elif column := self._as_clock(index) or self._as_numbers(index):
            axis = build_axis(column, (index,))
            if not compute_differences(column.cells, self.groups).all() and (
                parts := self._combine_date_parts()
            ):
                axis = parts if index in parts.used else axis
        else:
            column = self.columns[index]
            raise InputError(
                column.parse_error
                or f"the time column {column.name!r} holds neither numbers nor dates (it starts "
                f"with {column.cells[0].as_py()!r}). Name another with --time, or pass --time none."
            )
        return self._exclude_secondary_axes(axis)

    def detect_axis(self, needs_value: bool) -> TimeAxis:
        """Pick the time axis: dates, then clock times, then numbers that are named or ordered."""
        if needs_value and not (
            self.date_indexes or self.clock_indexes or self._has_two_numeric_columns()
        ):
            return TimeAxis()
        self._read_numbered_dates(
            [index for index in self.candidates if index in self.hints or index < _LEADING]
        )
        self.date_indexes.sort(
            key=lambda index: (self.columns[index].is_key, -self.hints.get(index, 0), index)
        )
        if self.date_indexes:
            axis = self._select_finest(
                build_axis(self._as_dates(self.date_indexes[0]), (self.date_indexes[0],))
            )
        elif parts := self._combine_date_parts():
            axis = self._select_finest(parts)
        elif self.clock_indexes and (clock := self._as_clock(self.clock_indexes[0])):
            axis = build_axis(clock, (self.clock_indexes[0],))
        else:
            axis = self._find_named_axis() or self._try_first_column()
        return self._exclude_secondary_axes(self._apply_zone_column(axis))

    def _apply_zone_column(self, axis: TimeAxis) -> TimeAxis:
        """Convert local times to UTC, if the next column holds their zone's abbreviation."""
        index, times = max(axis.used, default=-1) + 1, axis.times
        if (
            times is None
            or times.dtype.kind != "M"
            or axis.about.time_zone
            or index not in self.unassigned_indexes
        ):
            return axis
        column = self.columns[index]
        is_named = not column.named or matches_pattern(_ZONE_NAME, column.name)
        if column.kind != "text" or not is_named or _are_midnights(times):
            return axis
        if not matches(column.cells, ABBREVIATION).all():
            return axis
        remedy = f"pass --time {self.columns[axis.used[0]].name!r} to keep the local times"
        offsets = np.asarray(resolve_offsets(column.cells, column.name, remedy))
        about = replace(axis.about, time_zone="UTC")
        return TimeAxis(dates.add_seconds(times, -offsets), about, (*axis.used, index))

    def _has_two_numeric_columns(self) -> bool:
        """Whether a series would remain if one numeric column became the time axis."""
        if len(self.unassigned_indexes) > 1 and TimeHint.SURE in self.hints.values():
            return True
        return (
            len(
                [*itertools.islice(filter(None, map(self._as_numbers, self.unassigned_indexes)), 2)]
            )
            == 2
        )

    def _read_numbered_dates(self, positions: list[int], trusted: bool = False) -> None:
        for index in positions:
            column = self._as_numbers(index) if index in self.hints else self.columns[index]
            if (
                column is None
                or column.kind != "number"
                or (times := dates.parse_numeric_dates(column.cells, column.name, self.table))
                is None
            ):
                continue
            named = trusted or self.hints.get(index) == TimeHint.SURE
            if named or (self._is_ordered(times) and (index in self.hints or len(times) >= 8)):
                self.columns[index] = replace(column, cells=times)
                self.date_indexes.append(index)

    def _select_finest(self, axis: TimeAxis) -> TimeAxis:
        """Prefer to bare dates a column of timestamps, or of Unix times, on the same days."""
        days = np.asarray(axis.times)
        if len(self.unassigned_indexes) < 3 or not _are_midnights(days):
            return axis
        candidates = [
            index for index in (*self.date_indexes, *self.hints) if index not in axis.used
        ]
        if compute_differences(days, self.groups).all():
            # With one row per date, another timestamp may be the time of that day's maximum.
            candidates = [index for index in candidates if self.hints.get(index) == TimeHint.SURE]
        for index in candidates:
            with suppress(InputError):
                column = (
                    self._as_dates(index)
                    if index in self.date_indexes
                    else _parse_unix_times(self.columns[index])
                )
                if column and not _are_midnights(column.cells):
                    span = np.timedelta64(32 if _are_midnights(days, "M") else 2, "D")
                    if (abs(column.cells - days) < span).mean() > 0.5:
                        return build_axis(column, (index,))
        return self._add_time_of_day(axis)

    def _add_time_of_day(self, axis: TimeAxis) -> TimeAxis:
        """Complete bare dates with a column of clock times, or with hours, minutes and seconds."""
        days, used = axis.times, list(axis.used)
        if (
            days is None
            or not (self.candidates[1:] or self.clock_indexes)
            or not _are_midnights(days)
        ):
            return axis
        start = (days - np.datetime64(0, "s")) / np.timedelta64(1, "D")
        # Where each day has one row, a clock time under some other name may be that of sunrise.
        is_daily = not self.clock_indexes or 2 * self._count_steps(days) >= len(days) - 1
        beside = None if is_daily else used[-1] + 1
        clocks = [
            index
            for index in self.clock_indexes
            if index in self.hints or index == beside or not self.columns[index].named
        ]
        if clocks:
            used.append(clocks[0])
            seconds = dates.read_clock_times(self.columns[clocks[0]].cells)
        else:
            parts, used = self._find_best_parts(_CLOCKS, start, used)
            seconds = _compute_seconds_of_day(parts)
        return replace(axis, times=dates.add_seconds(days, seconds), used=tuple(used))

    def _combine_date_parts(self) -> TimeAxis | None:
        """Join the parts of a date. Without a year they give the day of the year, as a number."""
        if len(self.columns) < 3:  # two parts and a value
            return None
        first_period = np.ones(len(self.columns[0].cells))
        parts, used = self._find_best_parts(_CALENDARS, first_period, [])
        if len(used) < 2:
            return None
        years = parts.get("year", 2001 * first_period)
        years = dates.expand_year(years) if np.nanmax(years) < 100 else years
        months = (
            first_period
            if "doy" in parts
            else parts.get("month", 3 * parts.get("quarter", first_period) - 2)
        )
        days = dates.build_dates(
            years, months, first_period if "doy" in parts else parts.get("day", first_period)
        )
        seconds = (parts.get("doy", first_period) - 1) * 86_400 + _compute_seconds_of_day(parts)
        times = dates.add_seconds(days, seconds)
        if np.isnat(times).mean() > 0.5:
            return None
        if "year" in parts:
            return build_axis(Column("date", times), (*used,))
        number = (times - np.datetime64("2000-12-31")) / np.timedelta64(1, "D")
        return build_axis(Column("day", number), (*used,)) if self._is_ordered(number) else None

    def _find_best_parts(
        self, layouts: list[str], start: Array, used_before: list[int]
    ) -> tuple[dict[str, Array], list[int]]:
        """Find the columns that give the most distinct times, as a prefix of one of `layouts`.

        Parts under their usual names always count. Others count up to the last one that puts rows
        in order which the coarser parts leave tied.
        """
        best: tuple[tuple[Any, ...], dict[str, Array], list[int]] = (0, 0), {}, used_before
        for layout in layouts:
            parts: dict[str, Array] = {}
            used, key, n_sure = used_before, start, 0
            for part in layout.split():
                if not (match := self._find_part(part, used)):
                    break
                if not parts:
                    step_count = self._count_steps(key)
                index, parts[part], is_sure = match
                used, key = [*used, index], key * (DATE_PARTS[part][3] + 1) + parts[part]
                new_step_count, n_sure = self._count_steps(key), n_sure + is_sure
                if _are_parts_consistent(parts) and (
                    is_sure or (new_step_count > step_count and self._is_ordered(key))
                ):
                    step_count, score = (
                        new_step_count,
                        (new_step_count, n_sure, {"doy", "month"} <= parts.keys()),
                    )
                    best = (score, dict(parts), used) if score > best[0] else best
            if best[0][1] == len(best[1]) > 3:  # no other layout beats names down to the hour
                break
        return best[1:]

    def _count_steps(self, values: Array) -> int:
        """Count the rows that differ from the row before them in their series."""
        if self.groups:
            return int(np.count_nonzero(compute_differences(values, self.groups)))
        return int(np.count_nonzero((values[1:] > values[:-1]) | (values[1:] < values[:-1])))

    def _find_part(self, part: str, used: list[int]) -> tuple[int, Array, bool] | None:
        """Find a part of a date by its name, or next to the last. Flag a standard name."""
        standard_names, ambiguous_names, low, high = DATE_PARTS[part]
        for index in self.candidates if len(used) + 1 < len(self.columns) else ():
            column = self.columns[index]
            name = split_unit(column.name)[0].lstrip("#% ")
            is_named = matches_pattern(
                rf"(?=\w)(?:{standard_names}|{ambiguous_names})(?:[\W_].*)?", name
            )
            is_next = index == used[-1] + 1 if used else part == "year" and index < _LEADING
            if index in used or not (is_named or is_next) or (not is_named and _is_id_name(name)):
                continue
            is_words = part == "month" and column.kind == "text"
            if is_words and (months := dates.parse_months(column.cells)).all():
                return index, months, is_named
            if not (numbers := self._as_numbers(index)):
                continue
            values = numbers.cells
            integral = Column(name, np.floor(values) if part == "hour" and is_named else values)
            bounds = (1500, 2200) if part == "year" and not is_named else (low, high)
            if not are_integers(integral, *bounds):
                continue
            top = np.nanmax(values)
            if part == "hhmm" and (top < 100 or np.nanmax(values % 100) > 59):
                continue
            # Under some other name, only the full range distinguishes months from station numbers.
            is_cycle = part == "year" or (part != "quarter" and top >= 0.95 * high)
            if is_named or is_cycle or not column.named:
                return (
                    index,
                    values.astype(np.float64),
                    bool(name) and matches_pattern(standard_names, name),
                )
        return None

    def _find_named_axis(self) -> TimeAxis | None:
        distances = [
            index
            for index in self.candidates
            if matches_pattern(DISTANCE, self.columns[index].name)
        ]
        times = sorted(
            self.hints, key=lambda index: (self.columns[index].is_key, -self.hints[index])
        )
        for index in times + distances:
            column, is_sure = self._as_numbers(index), self.hints.get(index) == TimeHint.SURE
            if is_sure and self.columns[index].parse_error:
                raise InputError(self.columns[index].parse_error)
            if column and (is_sure or self._is_ordered(column.cells)):
                return build_axis(column, (index,))
        return None

    def _try_first_column(self) -> TimeAxis:
        """Take an index, a first column in even steps, or an unnamed one in any steady order."""
        index = self.unassigned_indexes[0]
        if not (column := self._as_numbers(index)):
            return TimeAxis()
        differences = compute_differences(column.cells, self.groups)
        is_axis = (
            len(differences) >= 7
            and not is_counter(column)
            and not classify_non_series(column.name)
        )
        if is_axis and column.named:
            is_axis = bool(np.ptp(differences) < 0.2 * abs(differences[0]))
        if column.is_index or (is_axis and self._is_ordered(column.cells, fraction=1)):
            return build_axis(column, (index,))
        return TimeAxis()

    def _exclude_secondary_axes(self, axis: TimeAxis) -> TimeAxis:
        """Exclude the columns that duplicate the time, or give the depth beside an age."""
        if axis.times is None or len(self.unassigned_indexes) < len(axis.used) + 2:
            return axis
        secondary = [
            index
            for index in self.candidates
            if index not in axis.used and self._is_secondary_axis(index, axis.times)
        ]
        if len(self.unassigned_indexes) <= len(axis.used) + len(secondary):
            return axis
        for index in secondary:
            self.table.record_exclusion(self.columns[index], "another axis")
        return replace(axis, secondary=tuple(secondary))

    def _is_secondary_axis(self, index: int, times: Array) -> bool:
        name, is_dated = self.columns[index].name, times.dtype.kind == "M"
        is_part = (
            is_dated and matches_pattern(PART_NAMES, name) and name.lower() not in ("mm", "min")
        )
        is_age = matches_pattern(_AGE, name) or matches_pattern(_AGE, self.columns[index].unit)
        is_along = not is_dated and (is_age or matches_pattern(DISTANCE, name))
        may_be_time = index in self.hints or not self.columns[index].named
        if not (is_part or is_along or may_be_time) or not (column := self._as_numbers(index)):
            return False
        if (
            is_part
            and are_integers(column, 0, 9999)
            and (len(times) > 366 or name.lower() != "doy")
        ):
            return True
        if is_along and (matches_pattern(_AGE_BOUND, name) or self._is_ordered(column.cells)):
            return True
        return may_be_time and _is_linear_in(column.cells, times)

    def _as_dates(self, index: int) -> Column:
        column, order = self.columns[index], self.numbers.options.date_order
        return dates.read_dates(column, self.table, order) if column.kind == "text" else column

    def _as_clock(self, index: int) -> Column | None:
        name, cells = self.columns[index].name, self.columns[index].cells
        return (
            Column(name, dates.read_clock_times(cells), "s")
            if index in self.clock_indexes
            else None
        )

    def _as_numbers(self, index: int) -> Column | None:
        if index not in self.date_indexes + self.clock_indexes:
            self.columns[index] = self.numbers.to_numeric(self.columns[index])
        return self.columns[index] if self.columns[index].kind == "number" else None

    def _is_ordered(self, values: Array, fraction: float = 0.9) -> bool:
        differences = compute_differences(values, self.groups)
        fewer, more = sorted([(differences > 0).sum(), (differences < 0).sum()])
        # Many ties, as with several samples per layer, are allowed if the values are monotonic.
        enough = 2 * more >= max(1, len(differences)) or (more >= 3 and not fewer)
        return not len(values) or bool(enough and more >= fraction * (fewer + more))


def build_index_axis(levels: list[Column], options: ReadOptions) -> TimeAxis:
    """Read an index as times, or as row names if it holds words."""
    if not levels or options.has_no_time:
        return TimeAxis()
    if len(levels) == 1 and levels[0].kind != "text":
        return build_axis(levels[0])
    table = InputTable([replace(level, is_index=True) for level in levels])
    finder = TimeFinder(NumberReader(table, options), list(range(len(levels))))
    axis = finder.detect_axis(needs_value=False)
    if axis.times is None and levels[0].kind == "text":
        return TimeAxis(about=About(row_names=tuple(levels[0].cells.to_pylist())))
    return axis


def _is_id_name(name: str) -> bool:
    return bool(classify_non_series(name)) or matches_pattern(SERIES_ID, name)


def _are_parts_consistent(parts: dict[str, Array]) -> bool:
    """Whether a day of the year is that of the month and day, where there are both."""
    if "doy" not in parts or "month" not in parts:
        return True
    return (
        "day" in parts
        and np.nanmax(abs(parts["doy"] - parts["day"] - 30.4 * (parts["month"] - 1))) < 3
    )


def _compute_seconds_of_day(parts: dict[str, Array]) -> Array:
    hours, minutes = np.divmod(parts.get("hhmm", 0), 100)  # 1330 for half past one
    minutes = (parts.get("hour", 0) + hours) * 60 + parts.get("minute", 0) + minutes
    return np.asarray(np.round(minutes * 60) + parts.get("second", 0))


def _is_linear_in(values: Array, times: Array) -> bool:
    """Whether the values are a linear function of the times."""
    is_finite = np.isfinite(values) & np.isfinite(times)
    pair = np.array([values[is_finite].astype(np.float64), times[is_finite].astype(np.float64)])
    varies = is_finite.sum() >= 8 and np.ptp(pair, axis=1).all()
    return bool(varies and abs(np.corrcoef(pair)[0, 1]) > 0.99999)


def _are_midnights(times: Array, unit: str = "D") -> bool:
    """Whether all times are datetimes at the start of a day, or of another unit."""
    return times.dtype.kind == "M" and not any(
        (subset > subset.astype(f"datetime64[{unit}]")).any() for subset in (times[:2], times)
    )


def _parse_unix_times(column: Column) -> Column | None:
    """Read numbers as seconds since 1970, or as a thousandth, millionth or billionth of that."""
    if column.kind != "number" or not 1e8 < (first := column.cells[:1].sum()) < 1e19:
        return None
    seconds = column.cells / 1000 ** int((np.log10(first) - 8) // 3)
    return Column(column.name, dates.add_seconds(np.array(0, "datetime64[D]"), seconds))


def can_be_time_column(position: int, name: str) -> bool:
    """Whether a column could be an axis or a part of one, judged by its position and name."""
    named = get_time_hint(name) or matches_pattern(rf"\W*(?:{PART_NAMES})|{DISTANCE}", name)
    return position < 2 * _LEADING or bool(named)


def is_counter(column: Column) -> bool:
    """Whether a column of numbers merely counts the rows."""
    values = column.cells
    if (column.named and not is_counter_name(column.name)) or len(values) < 2:
        return False
    if not np.isfinite(values).all():
        return False
    steps = np.diff(values.astype(np.float64))
    if column.named and column.name.lower().startswith("unnamed"):
        return bool((steps >= 1).all())
    if column.named:  # a logger's record number skips lost records, and restarts
        return bool((steps == 1).mean() > 0.9)
    return bool((steps == 1).all() and values[0] in (0, 1))
