"""Published fixed-width formats, whose fields run together and cannot be found by a separator.

Tucson ring widths (``.rwl``) and chronologies (``.crn``), and GHCN daily and monthly records.
"""

import itertools
import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sweepengine.arrays import Int64s
from sweepengine.errors import InputError
from sweepengine.readers.table.columns import Column, InputTable, Text

# A station, a year, a month (daily records only), an element, then a value and 3 flags per step.
_GHCN_RECORD = re.compile(
    rb"[A-Z\d]{2}[\w-]{9}\d{4}(?:(?P<month>\d\d)[A-Z]\w{3}(?:[ \d-]{4}\d...){30}"
    rb"|[A-Z]{4}(?:[ \d-]{4}\d...){11})"
)
_TUCSON_END = re.compile(rb"\d0 [ \d-]*(?: 999|-9999)[ 0]*\s*\Z")
# Columns 1-8 are the id and 9-12 the year; a year before -999 starts in column 8.
# An 11th value can only be a stop marker; anything else past column 72 is a site id or a comment.
_TUCSON_FIXED = re.compile(
    r"(.{7}(?=-\d{4})|.{8})([ \d-]{3,4}\d)"
    r"((?:[ -][ \d-]{4}\d){1,10}(?:   999| -9999)?)(?:\s*|\s+(?!NaN?\b)[A-Za-z].*|\s*(?<=.{72}) .*)"
)
_TUCSON_SPACED = re.compile(r"\s*(\S+)\s+(-?\d{1,5})((?:\s+-?\d+){1,11})\s*")
_TUCSON_HEADER = re.compile(r"[\s\x1a]*$|#|\S*\s+[123](?:\s|$)|(?!.{8}[ \d-]{9}\d).*[A-Za-z]{3}")
# Columns 1-6 are the site and 7-10 the year; a year before -999 starts in column 6.
_CHRONOLOGY = re.compile(
    r"(.{5}(?=-\d{4})|.{6})([ \d-]+\d)(?<=^.{10})"
    r"((?:[ \d-]{3}\d(?:[ \d]{3}|$)){1,10})((?<=.{80}).*|\s*)"
)
_COARSE_STOP, _FINE_STOP = 999, -9999  # they end a series in units of 0.01 mm and of 0.001 mm
_MISSING_RING, _MISSING_INDEX, _MISSING_GHCN = -999, 9990, -9999
_PADDING = (0, _MISSING_RING, _MISSING_INDEX)  # may fill the line after a stop marker


class _Segment(NamedTuple):
    """The values of consecutive years of one core or chronology."""

    id: str
    first_year: int
    values: list[int]

    @property
    def years(self) -> range:
        return range(self.first_year, self.first_year + len(self.values))


def read_fixed_width(content: bytes, suffix: str) -> InputTable | None:
    """Return the table of a file in one of these formats, or None for any other file."""
    if match := _GHCN_RECORD.match(content):
        return _read_ghcn(content, is_daily=bool(match["month"]))
    if suffix == ".crn":
        return _read_chronology(content)
    if suffix == ".rwl":
        return _read_ring_widths(content, is_declared=True)
    if b"999" in content[-100:] and _TUCSON_END.search(content[-100:]):
        return _read_ring_widths(content, is_declared=False)
    return None


def _read_ghcn(content: bytes, is_daily: bool) -> InputTable:
    """Return a row per record, with a column per day or month for `unfold_time` to melt."""
    lines = [line for line in content.splitlines() if line.strip()]
    for line in itertools.filterfalse(_GHCN_RECORD.match, lines):
        raise InputError(f"the line {line[:40]!r} is not a GHCN record. Correct or remove it.")
    step, step_count = ("day", 31) if is_daily else ("month", 12)
    date_fields = [("year", "S4"), ("month", "S2")] if is_daily else [("year", "S4")]
    steps_field = ("steps", [("value", "S5"), ("flags", "S3")], step_count)
    record_type = np.dtype([("station", "S11"), *date_fields, ("element", "S4"), steps_field])
    records = np.array(lines, f"S{record_type.itemsize}").view(record_type)
    columns = [
        *(Column(name, pa.array(records[name].astype(str))) for name in ("station", "element")),
        *(Column(name, records[name].astype(np.int64)) for name, _ in date_fields),
        *(
            Column(f"{step}{number}", values, markers=(_MISSING_GHCN,))
            for number, values in enumerate(records["steps"]["value"].astype(np.int64).T, 1)
        ),
    ]
    note = f"read as: GHCN-{'Daily' if is_daily else 'Monthly'}"
    return InputTable(columns, [note], default_id="station,element")


def _read_chronology(content: bytes) -> InputTable:
    """A line is a site and a decade, then 10 × (an index and its sample depth), then its kind."""
    segments: list[_Segment] = []
    for number, line in enumerate(_decode_lines(content), 1):
        if match := _CHRONOLOGY.fullmatch(line.rstrip()):
            site, decade = (
                f"{match[1].strip()} {match[4].strip()}".strip(),
                int(match[2]) // 10 * 10,
            )
            if not segments or (site, decade) != (segments[-1].id, segments[-1].years.stop):
                segments.append(_Segment(site, decade, []))
            fields = match[3]
            segments[-1].values.extend(int(fields[i : i + 4]) for i in range(0, len(fields), 7))
        elif re.match(r".{6}[ \d-]{24}", line) and not _TUCSON_HEADER.match(line):
            raise _build_line_error(number, line, "a site, a year and 10 indexes with their depths")
    if not segments:
        raise InputError("it has no line of a Tucson chronology. Check the file's extension.")
    sites, years = _index_segments(segments)
    indexes = np.concatenate([segment.values for segment in segments])
    rows = _sort_rows(sites, years)
    rows = rows[indexes[rows] != _MISSING_INDEX]
    columns = [
        Column("site", sites.take(rows)),
        Column("year", years[rows]),
        Column("ring_index", indexes[rows]),
    ]
    return InputTable(columns, ["read as: a Tucson chronology"], default_id="site")


def _read_ring_widths(content: bytes, is_declared: bool) -> InputTable | None:
    """A line is a core and a year, then the widths up to the end of that decade."""
    lines = _decode_lines(content)
    if not any(map(_match_ring_line, lines)):  # NOAA's tab-separated template is also named .rwl
        return None
    try:
        segments = list(_parse_ring_segments(lines))
    except InputError:
        if is_declared:
            raise
        return None
    spans_lines = any(len(segment.values) > 11 for segment in segments)
    stops = [_pop_stop_marker(segment.values) for segment in segments]
    if not (is_declared or (all(stops) and spans_lines)):
        return None
    is_fine = _FINE_STOP in stops
    scales = [10 if is_fine and stop == _COARSE_STOP else 1 for stop in stops]
    widths = np.concatenate([segment.values for segment in segments], dtype=float)
    widths[np.isin(widths, (_MISSING_RING, _FINE_STOP))] = np.nan
    widths *= np.repeat(scales, [len(segment.values) for segment in segments])
    cores, years = _index_segments(segments)
    rows = _sort_rows(cores, years)
    columns = [
        Column("core", cores.take(rows)),
        Column("year", years[rows]),
        Column("width", widths[rows], "0.001 mm" if is_fine else "0.01 mm"),
    ]
    return InputTable(columns, ["read as: Tucson ring widths"], default_id="core")


def _decode_lines(content: bytes) -> list[str]:
    return [line.decode("latin-1") for line in content.removeprefix(BOM_UTF8).splitlines()]


def _match_ring_line(line: str) -> re.Match[str] | None:
    return _TUCSON_FIXED.fullmatch(line) or _TUCSON_SPACED.fullmatch(line)


def _parse_ring_segments(lines: list[str]) -> Iterator[_Segment]:
    """Yield each run of lines that continue one core, with its stop marker."""
    segment = None
    for number, line in enumerate(lines, 1):
        if not (match := _match_ring_line(line)):
            if _TUCSON_HEADER.match(line):
                continue
            raise _build_line_error(number, line, "an id, a year and up to 10 integers")
        core_id, year = match[1].strip(), int(match[2])
        widths = [int(width) for width in re.findall(r"-?\d+", match[3])]
        is_next = segment and (core_id, year) == (segment.id, segment.years.stop)
        if segment and is_next and segment.values[-1] != _FINE_STOP:
            segment.values.extend(widths)
            continue
        if segment:
            yield segment
        segment = _Segment(core_id, year, widths)
    if segment:
        yield segment


def _pop_stop_marker(widths: list[int]) -> int | None:
    """Remove the stop marker and its padding from `widths` and return it, if there is one."""
    stop = next((width for width in reversed(widths) if width not in _PADDING), None)
    if stop not in (_COARSE_STOP, _FINE_STOP):
        return None
    while widths[-1] != stop:
        widths.pop()
    while widths and widths[-1] == stop:
        widths.pop()
    return stop


def _index_segments(segments: list[_Segment]) -> tuple[Text, Int64s]:
    """Return the series name and year of each value. A segment that overlaps gets a suffix."""
    names, years_by_name = [], defaultdict[str, set[int]](set)
    for segment in segments:
        name, suffix = segment.id, 1
        while not years_by_name[name].isdisjoint(segment.years):
            suffix += 1
            name = f"{segment.id}_{suffix}"
        years_by_name[name].update(segment.years)
        names += [name] * len(segment.values)
    years = np.fromiter(itertools.chain.from_iterable(s.years for s in segments), np.int64)
    return pa.array(names, pa.string()), years


def _sort_rows(names: Text, years: Int64s) -> Int64s:
    """Return the row order by first appearance of the name, then by year."""
    return np.lexsort((years, names.dictionary_encode().indices.to_numpy()))


def _build_line_error(number: int, line: str, expected: str) -> InputError:
    return InputError(
        f"line {number} ({line[:60]!r}) is not in the Tucson format: expected {expected}. "
        "Correct the line."
    )
