"""Parse text columns as datetimes.

One order of day, month and year holds for a whole column. It is taken from dates that are valid in
one order only, from readings that run on through midnight, or from the dots of 31.01.2024. Where
none of these applies, `InputError` is raised.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweepengine.arrays import Array, Bools, Floats, Int64s
from sweepengine.errors import InputError
from sweepengine.readers.patterns import (
    CLOCK,
    DATE,
    MISSING,
    MONTH,
    MONTHS,
    WEEKDAY,
    matches_pattern,
)
from sweepengine.readers.sniff.zones import resolve_offsets
from sweepengine.readers.table.columns import (
    Column,
    InputTable,
    Text,
    is_filled,
    matches,
    sample_cells,
)

_DAY = np.timedelta64(1, "D")
_DATE_NAME = r"date(?:[ _/]?time)?|datum|fecha"
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.h ]?(?P<minute>\d\d)(?:[:. ]?(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r"\s?(?:(?P<half>[ap])\.?m\.?)?"
)
_ZONE = r"\s?(?P<zone>(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?)"
_FIELDS = (
    r"^(?P<a>\d{1,4})(?P<mark>[-/. ]) ?(?P<b>\d\d?)[-/. ] ?(?P<c>\d{1,4})\.?"
    rf"(?:[t_,: -]+{_CLOCK}{_ZONE}(?: ?(?P<local>[a-z]{{2,5}}))?)?$"
)
# Formats with an unambiguous order are rewritten year first. A month's name has become <1> to <12>.
_SUBSTITUTIONS = (
    (rf"^{WEEKDAY}|/(?:\d{{4}}-\d\d-\d\d|p).*", ""),
    (r"^(<\d+> \d\d?) (\d\d:[\d:]+(?: [a-z]+)?) (\d{4})$", r"\1 \3 \2"),  # as Unix `date` writes
    (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
    (r"^(\d{4})[-/. ]*<(\d+)>[-/. ]*(\d\d?)\b", r"\1-\2-\3"),
    (r"^(\d\d?)[-/. ]*<(\d+)>[-/., ]*(\d{4}|\d\d)", r"\3~\2~\1"),
    (r"^<(\d+)>[-/. ]*(\d\d?)[-/, ]+(\d{4}|\d\d)", r"\3~\1~\2"),
    (r"^<(\d+)>[-/., ]*(\d{4}|\d\d)$", r"\2~\1~1"),
    (r"^(\d{4})(\d\d)(\d\d)[t_: -]", r"\1-\2-\3t"),
    (r"^(\d{4})年(\d+)月(\d+)日", r"\1-\2-\3"),
    (r"^(\d{4})[-/m年](\d\d?)月?$", r"\1-\2-1"),
    (r"^(\d\d?)[-/](\d{4})$", r"\2-\1-1"),
    (r"^q(\d)[- ](\d{4})$", r"\2q\1"),
    *((rf"^(\d{{4}})[- ]?q{q + 1}$", rf"\1-{3 * q + 1}-1") for q in range(4)),
    (r"^(69|[7-9]\d)~", r"19\1~"),
    (r"^(\d\d)~", r"20\1~"),
    ("~", "-"),
)


def has_dates(text: Text) -> bool:
    """Whether most cells of a column are dates."""
    return _is_majority_match(text, DATE)


def has_clock_times(text: Text) -> bool:
    """Whether most cells of a column are times of day."""
    return _is_majority_match(text, CLOCK)


def read_clock_times(text: Text) -> Floats:
    """Return the seconds of each time of day or duration such as 36:00, and NaN for other cells."""
    fields = pc.extract_regex(pc.utf8_lower(text), f"^{_CLOCK}$".replace(r"\d\d?", r"\d+", 1))
    return np.where(
        np.asarray(fields.is_valid()), _compute_seconds(fields, max_hours=np.inf), np.nan
    )


def read_dates(column: Column, table: InputTable, order: str | None) -> Column:
    """Return a text column as datetimes. Unparsable cells become NaT, and are noted."""
    text = pc.utf8_lower(column.cells)
    fields = pc.extract_regex(text, _FIELDS)
    if fields.null_count > (~is_filled(text)).sum():
        fields = pc.extract_regex(_normalize_dates(text), _FIELDS)
    zoned = is_filled(_get_field(fields, "zone"))
    offset = _parse_field(fields, "hours") * 3600 + _parse_field(fields, "minutes") * 60
    offset = np.where(_is_equal(_get_field(fields, "sign"), "-"), -offset, offset)
    if (is_abbreviated := is_filled(_get_field(fields, "local")) & ~zoned).any():
        is_utc = zoned & ~is_filled(_get_field(fields, "sign"))
        names = pc.if_else(
            is_abbreviated, _get_field(fields, "local"), pc.if_else(is_utc, "gmt", "")
        )
        offsets = resolve_offsets(names, column.name, "remove it to keep the local times")
        if offsets is not None:
            offset, zoned = np.where(is_abbreviated, offsets, offset), zoned | is_abbreviated
    if zoned.any() and (naive := ~zoned & np.asarray(fields.is_valid())).any():
        raise InputError(
            f"in column {column.name!r}, {table.quote(column, zoned.argmax())} has a time zone "
            f"and {table.quote(column, naive.argmax())} has none. Give every time one, or none."
        )
    clock = _compute_seconds(fields) - offset
    times_by_order = {
        name: add_seconds(days, clock) for name, days in _build_dates_by_order(fields).items()
    }
    dotted = bool(_is_equal(_get_field(fields, "mark"), ".").any())
    times = times_by_order[_resolve_order(times_by_order, order, dotted, column, table)]
    if len(unparsed_rows := np.flatnonzero(np.isnat(times) & is_filled(text))):
        table.notes.append(
            f"warning: some rows have no time, since their {column.name!r} is no date"
            f"\t{len(unparsed_rows):,} row(s), the first {table.quote(column, unparsed_rows[0])}"
        )
    return Column(column.name, times, zone="UTC" if zoned.any() else "")


def parse_months(text: Text) -> Int64s:
    """Return 1 to 12 for the name of a month, M01, Q1 or DJF, and 0 for any other cell."""
    names = [
        f"{name}|m0?{index + 1}|q0?{index / 3 + 1:g}|{'djfmamjjasondj'[index : index + 3]}"
        for index, name in enumerate(MONTHS)
    ]
    return np.select([matches(text, name) for name in names], range(1, 13))


def build_dates(year: Array, month: Array, day: Array) -> Array:
    """Return the dates, NaT where there is no such day."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    valid, late = (month >= 1) & (month <= 12) & (day >= 1), day > 28
    valid[late] &= days[late].astype("datetime64[M]") == months[late]
    return np.where(valid, days, np.datetime64("NaT", "D"))


def add_seconds(days: Array, seconds: Floats) -> Array:
    """Add times of day to dates, in whole seconds unless there are fractions."""
    if (seconds > np.floor(seconds)).any():
        return np.asarray(days + np.round(seconds * 1e6).astype("timedelta64[us]"))
    return np.asarray(days + seconds.astype("timedelta64[s]"))


def parse_numeric_dates(values: Array, name: str, table: InputTable) -> Array | None:
    """Read numbers such as 20240131 or 202401311200 as dates, or a spreadsheet's 45322."""
    if not values[:1].size or values[0] < 15_000 or not len(finite := values[np.isfinite(values)]):
        return None
    digits = len(str(int(finite[0])))
    if digits == 5 and finite.min() > 15_000 and finite.max() < 60_000:
        # Fractions that are whole seconds of a day, as no decimal reading's would be.
        seconds, decimals = (
            abs(np.round(x) - x).max() < 1e-3 for x in np.outer([86_400, 1e3], finite)
        )
        times = add_seconds(
            np.array(table.serial_epoch, "datetime64[D]"), np.round(values * 86_400.0)
        )
        is_time = matches_pattern("timestamp|time", name)
        if matches_pattern(_DATE_NAME, name) or (is_time and seconds and not decimals):
            return times
        if is_time:  # 45352.25 may as well be seconds, or a modified Julian day
            first_time = times[np.isfinite(values)][0]
            table.notes.append(
                f"hint: if the numbers in {name!r} are spreadsheet dates, name that column 'date' "
                f"in the file or with --columns\t{finite[0]} would be {first_time}"
            )
    if digits not in (6, 8, 10, 12, 14) or (finite % 1).any():
        return None
    padded = values.astype(np.float64) * 10.0 ** (14 - digits) + 1e6 * (digits == 6)
    year, (month, day, hour, minute, second) = padded // 1e10, padded // 100 ** np.c_[4:-1:-1] % 100
    valid = (year >= 1700) & (year <= 2200) & (hour <= 24) & (minute < 60) & (second < 60)
    if valid.sum() < len(finite):
        return None
    times = add_seconds(build_dates(year, month, day), hour * 3600 + minute * 60 + second)
    return times if np.isfinite(times).sum() == len(finite) else None


def _is_majority_match(text: Text, pattern: str) -> bool:
    sample = sample_cells(text, 12)
    match_count = matches(sample, pattern).sum()
    return bool(match_count and 2 * match_count > (~matches(sample, MISSING)).sum())


def _normalize_dates(text: Text) -> Text:
    unaccented = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKD"), r"\p{Mn}", "")
    text = pc.replace_substring_regex(unaccented, r"\s+", " ")
    if matches(text, f".*{MONTH}.*").any():
        for number, month in enumerate(MONTHS, 1):
            name = rf"(^|[^a-z])(?:{month})([^a-z])"
            text = pc.replace_substring_regex(text, name, rf"\1<{number}>\2")
    for pattern, replacement in _SUBSTITUTIONS:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _get_field(fields: pa.StructArray, name: str) -> Text:
    return pc.struct_field(fields, name).fill_null("")


def _is_equal(text: Text, value: str) -> Bools:
    return np.asarray(pc.equal(text, value))


def _parse_field(fields: pa.StructArray, name: str) -> Floats:
    """Read a field as numbers, 0 where it is absent."""
    text = _get_field(fields, name)
    if not is_filled(text).any():
        return np.zeros(len(text))
    if name == "second":
        text = pc.replace_substring(text, ",", ".")
    return np.asarray(pc.ascii_lpad(text, 1, "0").cast(pa.float64()))


def _compute_seconds(fields: pa.StructArray, max_hours: float = 24) -> Floats:
    hour, minute, second = (_parse_field(fields, name) for name in ("hour", "minute", "second"))
    half = _get_field(fields, "half")
    hour = np.where(is_filled(half), hour % 12 + 12 * _is_equal(half, "p"), hour)
    valid = (hour <= max_hours) & (minute < 60) & (second < 61)
    return np.where(valid, hour * 3600 + minute * 60 + second, np.nan)


def _build_dates_by_order(fields: pa.StructArray) -> dict[str, Array]:
    """Read the dates in each order. A date that starts with a full year reads alike in all."""
    a, b, c = (_parse_field(fields, name).astype(np.int64) for name in "abc")
    year_first = build_dates(expand_year(a), b, c)
    return {
        "dmy": np.where(a > 99, year_first, build_dates(expand_year(c), b, a)),
        "mdy": np.where(a > 99, year_first, build_dates(expand_year(c), a, b)),
        "ymd": year_first,
    }


def expand_year(year: Array) -> Array:
    """Give two-digit years their century."""
    return np.where(year < 69, year + 2000, np.where(year < 100, year + 1900, year))


def _resolve_order(
    times_by_order: dict[str, Array],
    requested_order: str | None,
    dotted: bool,
    column: Column,
    table: InputTable,
) -> str:
    valid = {order: ~np.isnat(times) for order, times in times_by_order.items()}
    readable = np.logical_or.reduce(list(valid.values()))
    if not readable.any():
        raise InputError(
            f"the dates of column {column.name!r}, such as "
            f"{table.quote(column, is_filled(column.cells).argmax())}, are in no known spelling. "
            "Write them as 2024-01-31 12:00, or pass --time none."
        )
    best = requested_order or max(valid, key=lambda order: valid[order].sum())
    if (mismatches := readable & ~valid[best]).any():
        basis = "--date-order" if requested_order else "the order of most dates,"
        raise InputError(
            f"in column {column.name!r}, {table.quote(column, mismatches.argmax())} does not fit "
            f"{basis} {best}. Write all dates one way, or name their order with --date-order."
        )
    consistent = {
        o: times[readable] for o, times in times_by_order.items() if valid[o][readable].all()
    }
    if requested_order or all(
        np.array_equal(times, consistent[best]) for times in consistent.values()
    ):
        return best
    declared = _find_declared_order(f"{column.name} {column.unit}")
    orders = [declared] if declared in consistent else _select_plausible_orders(consistent, dotted)
    differs = [consistent[order] != consistent[orders[0]] for order in orders[1:]]
    if np.any(differs):
        row = np.flatnonzero(readable)[np.any(differs, axis=0).argmax()]
        choices = " or ".join(
            f"--date-order {order} ({times_by_order[order][row].astype('datetime64[D]')})"
            for order in orders
        )
        raise InputError(
            f"in column {column.name!r}, the order of day and month in "
            f"{table.quote(column, row)} is ambiguous. Pass {choices}."
        )
    table.notes.append(f"read as: dates in the order {orders[0]} (--date-order changes it)")
    return orders[0]


def _find_declared_order(heading: str) -> str:
    """Return "dmy" for a heading that contains a format such as DD/MM/YYYY, or "" if none."""
    match = re.search(r"(dd|mm|yy)y*[-/. ](dd|mm)[-/. ](dd|yy)", heading.lower())
    return "".join(field[0] for field in match.groups()) if match else ""


def _select_plausible_orders(times_by_order: dict[str, Array], dotted: bool) -> list[str]:
    """Narrow down the orders in which every date is valid."""
    gaps = {
        order: (np.diff(np.unique(times)) / _DAY).max(initial=0)
        for order, times in times_by_order.items()
    }
    contiguous = [order for order, gap in gaps.items() if gap < 1]
    if len(contiguous) == 1:
        return contiguous
    orders = list(times_by_order)
    # Two-digit years rarely come first; keep that order only if it has the smallest maximum gap.
    if "ymd" in orders and any(gaps[order] <= gaps["ymd"] for order in orders if order != "ymd"):
        orders.remove("ymd")
    if dotted and "dmy" in orders and "mdy" in orders:
        orders.remove("mdy")
    return orders
