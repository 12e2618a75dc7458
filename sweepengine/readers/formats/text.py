"""Delimited text files: from bytes to cells.

Arrow parses a file of one header line and uniform rows at once. Any other file is split into cells
of text, among which the table is then looked for.
"""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from charset_normalizer import from_bytes

from sweepengine.errors import InputError
from sweepengine.readers.files import FileSource
from sweepengine.readers.formats.content import read_content
from sweepengine.readers.formats.fixed_width import read_fixed_width
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.patterns import (
    COMMENT,
    DATA,
    MISSING,
    SUMMARY,
    compile_pattern,
    matches_pattern,
)
from sweepengine.readers.sniff.cells import ABSENT, DATUM, WORD, TextRows
from sweepengine.readers.sniff.structure import find_table
from sweepengine.readers.source import Reading
from sweepengine.readers.table.columns import InputTable, from_arrow, matches
from sweepengine.readers.table.roles import build_table_series
from sweepengine.readers.vocabulary import find_ids
from sweepengine.series import MAX_POINTS
lazy from sweepengine.readers.formats.json_lines import read_json_lines

_SEPARATORS = "\t;|, "  # in order of preference: a comma or a space may belong to a number
_SAMPLE_BYTES = 2**16
_SAMPLE_LINES = 10
_SAMPLE_FIELDS = 50
_MIN_BLOCK_BYTES, _MAX_BLOCK_BYTES = 2**20, 2**30  # Arrow holds a block size in 32 bits
_LARGE_BYTES, _TYPED_ROWS = 2**20, 4
_TOP = re.compile(rb'([^\r\n]*)(?:\r?\n([^\r\n"]{1,200})[\r\n])?')  # the header and the first row
_ROW = re.compile(rb"\n([^\r\n]*)")
_TYPES = {
    **dict.fromkeys(("0.0", "0,0"), pa.float64()),
    **dict.fromkeys(("000 0:0:0", "000T0:0:0"), pa.timestamp("s")),
}
# Adjacent fields, as in 24.3-0.4 and 1.2542000.5. A search is fast if it starts with a literal.
_ADJACENT_FIELDS = (r"-(?<=\d-)\d+\.\d", r"\.\d{3,}\.\d")
# A line such as "*,1.5" or "***  1.5" is a row whose first value is missing.
_LEADING_COMMENTS = re.compile(
    r"/\*.*?\*/[^\r\n]*"
    r"|(?:(?:#[^\r\n]*|\*(?!\**[,;\t ]+[-+.]?\d[^A-Za-z\r\n]*[\r\n])[^\r\n]*)?[\r\n])++",
    re.DOTALL,
)
_JSON_START = r'(?:\s*+(?:#|//|```)[^\n]*+)*+\s*(?:\[\s*)?\{\s*".*'
_NOT_TEXT = (
    "it is not text in the encoding assumed, which is UTF-8 unless named. Pass --encoding cp1252 "
    "for a Western European file from Windows, or cp1251, shift_jis, gbk and so on. Give a file "
    "of another format its usual ending."
)


def read(file: FileSource) -> Reading:
    """Read the series of a text file."""
    return build_table_series(read_table(file), file.options, file.stem)


def read_table(file: FileSource) -> InputTable:
    """Read the one table of a text file."""
    options = file.options
    is_one_series_per_column = not options.id and options.layout != "rows"
    raw = read_content(file.location, MAX_POINTS + 1 if is_one_series_per_column else math.inf)
    is_delimited = options.separator or options.columns or options.header is not None
    table = None if is_delimited else read_fixed_width(raw, file.suffix)
    if table := table or _read_uniform_table(raw, options):
        return table
    text = _decode_text(raw, options.encoding)
    if matches_pattern(_JSON_START, text[:200]):
        return read_json_lines(text)
    return find_table(_split_cells(text, options), options)


def _read_uniform_table(raw: bytes, options: ReadOptions) -> InputTable | None:
    """Let Arrow type the columns, or return None if any line may be something other than data."""
    top: Any = _TOP.match(raw)
    if not (header := _parse_plain_header(top[1], options)):
        return None
    names, separator = header
    decimal = options.decimal or "."
    if not options.decimal and separator != ",":
        # Before exactly three digits, a mark may also group thousands.
        if proof := re.search(rb"[;\t\n]-?\d*([.,])(?:\d\d?|\d{4,})(?=[;\t\r\n])", raw):
            decimal = proof[1].decode()
        elif re.search(rb"[;\t\n]-?\d+\.\d+(?=[;\t\r\n]|\Z)", raw):
            return None
    end = len(raw) - len(raw[-100:]) + len(raw[-100:].rstrip(b"\r\n"))
    # Taking the types from a few rows is up to twice as fast as letting Arrow infer them.
    sample = _sample_rows(raw) if len(raw) > _LARGE_BYTES else top[2] or b""
    for shape in dict.fromkeys((re.sub(rb"-?\d+", b"0", sample), b"")):
        with suppress(pa.ArrowInvalid, InputError):
            body = pa.BufferReader(memoryview(raw)[:end])
            arrays = pa.csv.read_csv(
                body, *_build_arrow_options(top[1], options, decimal, shape)
            ).columns
            break
    else:
        return None
    if any(cells.type == pa.binary() for cells in arrays):  # not UTF-8
        return None
    columns = list(map(from_arrow, itertools.count(), names, arrays))
    rows, text = len(arrays[0]), [c.cells for c in columns if c.kind == "text"]
    typed = [a for a, c in zip(arrays, columns, strict=True) if c.kind == "number" or not text]
    if not rows or (
        all(a.null_count for a in typed) and np.all([*map(pc.is_null, typed)], 0).any()
    ):
        return None  # a row without numbers may be a remark
    if text and (
        any(matches_pattern(SUMMARY, cells[-1].as_py()) for cells in text)
        or matches(text[0], f"{COMMENT}|{SUMMARY}").any()
        or raw.count(b"\n", 0, end) != rows  # a stray quote has swallowed lines
    ):
        return None
    return InputTable(columns, [], range(2, rows + 2), separator, decimal)


def _sample_rows(raw: bytes) -> bytes:
    """A few rows from all along a file, without quotes: a column may start with whole numbers."""
    offsets = range(0, len(raw), len(raw) // _TYPED_ROWS)
    return b"\n".join(row[1] for offset in offsets if (row := _ROW.search(raw, offset))).replace(
        b'"', b""
    )


@lru_cache(maxsize=64)
def _parse_plain_header(line: bytes, options: ReadOptions) -> tuple[list[str], str] | None:
    """Return the names and the separator of a line that can only be a header."""
    text = line.decode("utf-8-sig", errors="replace")
    separators = options.separator or "".join(mark for mark in ",;\t|" if mark in text) or ","
    overridden = options.columns or options.encoding or options.header not in (None, 1)
    is_garbled = not text.strip() or re.search("[\ufffd\0]", text) or text.count('"') % 2
    if overridden or is_garbled or not re.fullmatch(r"[\t!-~]", separators):
        return None
    names = _split_fields(text, separators)
    is_unusual = matches_pattern(rf"{COMMENT}|(?:/?\*|\{{).*", names[0]) or any(
        matches_pattern(f"{DATA}|{MISSING}", x) for x in names
    )
    return None if is_unusual or not all(names[1:]) else (names, separators)


@lru_cache(maxsize=64)
def _build_arrow_options(line: bytes, options: ReadOptions, decimal: str, shape: bytes) -> Any:
    """Build Arrow's options. `shape` is some rows, with each signed run of digits written as 0."""
    names, separator = _parse_plain_header(line, options) or ([], "")
    rows = (row.split(separator) for row in shape.decode("latin-1").split("\n"))
    cells = (pair for row in rows if len(row) == len(names) for pair in enumerate(row))
    types = {str(index): _TYPES[cell] for index, cell in cells if cell in _TYPES}
    if options.id or options.layout == "rows":  # as a name, 007 is not 7
        types |= {str(index): pa.string() for index in find_ids(options.id, names) or [0]}
    numbered = [str(index) for index in range(len(names))]
    size = min(max(_MIN_BLOCK_BYTES, 2000 * len(line)), _MAX_BLOCK_BYTES)
    return (
        pa.csv.ReadOptions(use_threads=False, skip_rows=1, column_names=numbered, block_size=size),
        pa.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        pa.csv.ConvertOptions(
            column_types=types, true_values=[], false_values=[], decimal_point=decimal
        ),
    )


def read_cells(path: str, options: ReadOptions) -> TextRows:
    """Read all cells of a text file, for a caller that knows the names in its header."""
    return _split_cells(_decode_text(read_content(path, MAX_POINTS), options.encoding), options)


def _split_cells(text: str, options: ReadOptions) -> TextRows:
    if not text.strip():
        raise InputError("the file is empty.")
    if "\0" in text:
        raise InputError(_NOT_TEXT)
    if matches_pattern(rf"\s*<[!?a-z].*|{_JSON_START}", text[:200]):
        raise InputError("it holds HTML, XML or JSON, not a table. Save it as CSV.")
    text = _mark_leading_comments(text)
    separator = options.separator or _detect_separator(text, options)
    if separator == " ":
        text = _normalize_spacing(text)
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
    try:
        return TextRows.from_rows(_split_lines(lines, separator), options, separator)
    except csv.Error as error:
        raise InputError(f"a quote is opened and never closed ({error}). Remove it.") from None


def _mark_leading_comments(text: str) -> str:
    """Prefix "# " to the lines of a leading block of ``*`` comments or of a ``/* */`` comment."""
    block = _LEADING_COMMENTS.match(text)
    if not block or "*" not in block[0] or not re.search("[A-Za-z]", block[0]):
        return text
    lines = block[0].splitlines(keepends=True)
    marked = (x if x[0] in "#\r\n" else "# " + x.lstrip("/* ").replace('"', "'") for x in lines)
    return "".join(marked) + text[block.end() :]


def _decode_text(raw: bytes, encoding: str | None) -> str:
    # Other encodings are not guessed: a few names among numbers are too little to tell them apart.
    allowed = [encoding] if encoding else ["utf_8", "utf_16", "utf_32"]
    if not encoding and raw.startswith(b"* Sea-Bird"):  # its software writes the Windows code page
        allowed = ["utf_8", "cp1252"]
    text = from_bytes(
        raw, cp_isolation=allowed, threshold=math.inf, language_threshold=math.inf
    ).best()
    if text is None:
        raise InputError(_NOT_TEXT)
    return str(text).lstrip("\ufeff").rstrip("\0\x1a")


def _normalize_spacing(text: str) -> str:
    """Trim the lines, and quote aligned names that hold single spaces, such as "Water temp"."""
    text = text.replace("\t", "  ")
    if "\xa0" in text:  # a no-break space, which between digits may group thousands
        text = re.sub(r"(?<!\d)\xa0|\xa0(?!\d{3})", " ", text)
    if "**" in text or any(re.search(pattern, text) for pattern in _ADJACENT_FIELDS):
        lines = text.splitlines()
        templates = {len(line): line for line in sorted(lines, key=lambda line: len(line.split()))}
        text = "\n".join(_split_adjacent_fields(line, templates[len(line)]) for line in lines)
    for end in "\r\n":
        text = end.join([line.strip(" ") for line in text.split(end)])
    head = text[:_SAMPLE_BYTES].splitlines()[:100]
    for line, below in itertools.pairwise(filter(None, head)):
        names, fields = re.split("  +", line), below.split()
        has_spaced_names = len(line.split()) > len(names) == len(fields) > 1 and '"' not in line
        if (
            has_spaced_names
            and not _count_cell_kinds(";".join(names), ";")[0]
            and _count_cell_kinds(below, " ")[0]
        ):
            return text.replace(line, " ".join(f'"{name}"' for name in names), 1)
    return text


def _split_adjacent_fields(line: str, template: str) -> str:
    """Split fixed-width fields that run together, at the field boundaries of `template`."""
    if not re.search("|".join([r"\d\*\*|\*{7}", *_ADJACENT_FIELDS]), line):
        return line
    ends = [field.end() for field in re.finditer(r"\S+", template)]
    fields = [line[start:end] for start, end in itertools.pairwise([0, *ends])]
    return (
        " ".join(fields) if all(matches_pattern(f" *(?:{DATA}|\\*+)", x) for x in fields) else line
    )


def _split_lines(lines: Iterable[str], separator: str) -> Iterable[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _detect_separator(text: str, options: ReadOptions) -> str:
    """Pick the separator that gives rows of numbers and dates under a header as wide."""
    head = text[:_SAMPLE_BYTES].splitlines()
    tail = text[_SAMPLE_BYTES:][-_SAMPLE_BYTES:].splitlines()[1:]
    lines = (
        list(itertools.filterfalse(compile_pattern(rf"\s*|{COMMENT}").fullmatch, head + tail))
        or head
    )
    second_half = lines[len(lines) // 2 :]
    sample = second_half[:: len(second_half) // _SAMPLE_LINES + 1]
    present = [mark for mark in _SEPARATORS if sum(mark in x for x in sample) * 2 >= len(sample)]
    if options.decimal == "," and present == [","] and '"' not in sample[0]:
        present = []
    if " " in present and present[0] in "\t;|":
        word_counts = [
            sum(_count_cell_kinds(x, mark)[1] for x in sample) for mark in (present[0], " ")
        ]
        if word_counts[1] >= word_counts[0]:
            present.remove(" ")  # the spaces lie inside dates, numbers or names
    if " " in present and all(", " in line for line in [*lines[:1], *sample]):
        present.remove(" ")  # no number ends with a comma, so the spaces only pad the fields
    # A separator that never occurs reads the file as one column.
    absent = next((mark for mark in ",;\t|" if all(mark not in line for line in sample)), ";")
    top = [] if options.header == 0 else lines[:100]
    best = max(
        [*present, absent],
        key=lambda mark: _score_separator(mark, top, sample, mark == absent),
    )
    if best == "," and not options.separator and not options.decimal:
        _check_not_one_column(lines)
    return best


def _score_separator(
    separator: str, head: list[str], sample: list[str], is_single_column: bool
) -> tuple[bool, bool, int]:
    datum_count, word_count = map(
        sum, zip(*(_count_cell_kinds(line, separator) for line in sample), strict=True)
    )
    if not datum_count:
        return False, not is_single_column, 0
    widths = {len(_split_fields(line, separator)) for line in sample}
    above = [*itertools.takewhile(lambda line: not _count_cell_kinds(line, separator)[0], head)][
        -2:
    ]
    marks = r"[\t;|, ]" if " " in sample[0].strip() else r"[\t;|,]"
    has_header = any(
        len(_split_fields(line, separator)) in widths
        and not (is_single_column and re.search(marks, line))
        for line in above
    )
    # Any title has spaces, so a matching width is no evidence for that separator.
    return (
        True,
        has_header and (separator != " " or datum_count > word_count),
        datum_count - word_count,
    )


def _split_fields(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    return [cell.strip() for cell in next(iter(_split_lines([line], separator)), [])]


def _count_cell_kinds(line: str, separator: str) -> tuple[int, int]:
    """Count the numbers and dates of a line, and its words."""
    kinds = [*map(_classify_cell, _split_fields(line, separator)[:_SAMPLE_FIELDS])]
    return kinds.count(DATUM), kinds.count(WORD)


@lru_cache(maxsize=1024)
def _classify_cell(cell: str) -> int:
    is_absent = not cell or matches_pattern(MISSING, cell)
    return ABSENT if is_absent else DATUM if matches_pattern(DATA, cell) else WORD


def _check_not_one_column(lines: list[str]) -> None:
    """Refuse bare lines such as 12,5: they may be two columns, or one with a decimal comma."""
    if all(re.fullmatch(r"-?\d+(?:,\d+)?", line) for line in lines) and "," in "".join(lines):
        firsts = [int(line.partition(",")[0]) for line in lines]
        if any(later <= earlier for earlier, later in itertools.pairwise(firsts)):
            raise InputError(
                f"lines such as {lines[0]!r} may hold two numbers, or one with a decimal comma. "
                "Pass --separator comma or --decimal comma."
            )
