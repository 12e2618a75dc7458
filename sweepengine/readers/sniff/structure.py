"""Extract the table from the cells of a file or sheet.

Rows below the header are kept unless they are comments, repeated headers or summaries.
Excluded rows are noted. A mismatch between field and name counts raises `InputError`.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweepengine.arrays import Bools, Floats, Int64s
from sweepengine.errors import InputError
from sweepengine.readers.missing import find_declared_markers
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.patterns import DATE, NUMBER, PLAIN_NUMBER, SUMMARY, TOTAL, matches_pattern
from sweepengine.readers.sniff.cells import DATUM, EMPTY, WORD, TextRows
from sweepengine.readers.sniff.header import Header, find_header
from sweepengine.readers.sniff.row_statistics import RowStatistics
from sweepengine.readers.table.columns import InputTable, build_column, matches
from sweepengine.readers.vocabulary import format_names, get_time_hint

_MIN_ROW_VECTOR_LENGTH = 100


def find_table(cells: TextRows, options: ReadOptions) -> InputTable:
    """Find the one table among the cells, and return its columns as text."""
    stats = RowStatistics(cells, options)
    if not stats.is_content.any():
        raise InputError("it holds nothing but comments and empty lines.")
    header = find_header(stats, options)
    if header.row is None and not stats.by_row:
        _check_one_record_type(stats)
    notes = []
    if not header.names:
        notes.append(f"detail: no header\tdata starts on line {header.start + 1}")
    elif header.row:
        notes.append(f"detail: header on line {header.row + 1}")
    rows = _find_body_rows(stats, header, options, notes)
    if _is_row_vector(stats, header, rows, options):
        text = cells.text.slice(cells.starts[rows[0]], cells.compute_filled_widths(rows)[0])
        notes.append("read as: one series in one line (--layout columns reads the columns)")
        return InputTable([build_column(0, "", text)], notes, None, cells.separator)
    names = _resolve_column_names(stats, header, rows, options)
    if not stats.by_row:
        _check_short_rows(stats, rows[stats.is_content[rows]], names, notes)
    units = header.units + [""] * len(names)
    texts = enumerate(cells.iter_columns(rows, range(len(names))))
    columns = [build_column(index, names[index], text, units[index]) for index, text in texts]
    used = (cells.kinds[rows] != EMPTY).any(axis=0)
    columns = [column for index, column in enumerate(columns) if column.named or used[index]]
    markers = _find_comment_markers(stats, header, rows) if options.finds_markers else ()
    columns = [replace(column, markers=markers) for column in columns] if markers else columns
    return InputTable(columns, notes, rows + 1, cells.separator)


def _is_row_vector(
    stats: RowStatistics, header: Header, rows: Int64s, options: ReadOptions
) -> bool:
    """Whether the table is one long headerless line of numbers, and `options` names no column."""
    has_roles = (
        options.layout or options.columns or options.requested_columns or options.id or options.time
    )
    if len(rows) != 1 or header.names or has_roles or stats.width < _MIN_ROW_VECTOR_LENGTH:
        return False
    return matches_pattern(NUMBER, stats.cells.get_row(int(rows[0]))[0])


def _find_comment_markers(stats: RowStatistics, header: Header, rows: Int64s) -> tuple[float, ...]:
    """Find the markers of missing values that the lines around the table declare."""
    around = ~stats.blank & (np.arange(len(stats.blank)) != header.row)
    around[rows] = False
    lines = [" ".join(stats.cells.get_row(row)).strip() for row in np.flatnonzero(around)[:2000]]
    # Some publishers just write the marker on a line of its own.
    bare = [float(line) for line in lines if matches_pattern(r"-?9[9.]+0*", line)]
    return (*find_declared_markers("\n".join(lines)), *bare)


def _find_body_rows(
    stats: RowStatistics, header: Header, options: ReadOptions, notes: list[str]
) -> Int64s:
    below = np.arange(len(stats.is_content)) >= header.start
    is_body = below & stats.is_content
    excluded = {
        "comment": below & stats.comment,
        "repeated header": is_body & _mark_repeated_headers(stats, header),
        "remark or summary": is_body & _mark_remarks(stats),
    }
    for kind, rows in excluded.items():
        is_body &= ~rows
        if rows.any():
            first = stats.cells.quote(int(rows.argmax()))
            topic = "warning" if kind != "comment" and rows.sum() > is_body.sum() else "detail"
            notes.append(f"{topic}: {kind} lines left out\t{rows.sum():,}, the first {first}")
    _check_one_table(stats, is_body)
    if is_body.any():
        below[np.flatnonzero(is_body)[-1] :] = False
        is_body |= below & _mark_missing_points(stats, header, is_body, options)
    return np.flatnonzero(is_body)


def _mark_repeated_headers(stats: RowStatistics, header: Header) -> Bools:
    """Mark the copies of the lines above the data, which joining several exports leaves."""
    cells = stats.cells
    repeats = np.zeros(len(stats.is_content), bool)
    if header.row is not None:
        above = {tuple(cells.get_row(row)) for row in range(max(0, header.row - 20), header.start)}
        for row in np.flatnonzero(stats.is_content & (stats.word_counts > 0)).tolist():
            if cells.kinds[row, 0] != DATUM:
                repeats[row] = tuple(cells.get_row(row)) in above
    return repeats


def _mark_remarks(stats: RowStatistics) -> Bools:
    """Mark remarks, totals and footers."""
    cells = stats.cells
    is_remark = np.zeros(len(stats.is_content), bool)
    if not stats.is_data.any():
        return is_remark
    rows = np.flatnonzero(stats.is_content & ~stats.is_data)
    leading = (cells.kinds[rows] != EMPTY).argmax(axis=1)
    labelled = (cells.kinds[rows, leading] == WORD) & stats.data_columns[leading]
    last = np.flatnonzero(stats.is_data)[-1]
    footer = (rows > last) & (np.cumsum(stats.blank)[rows] > stats.blank[:last].sum())
    if stats.width == 1:
        is_remark[rows] = labelled & footer
        return is_remark
    label = cells.get_cells(rows, leading)
    is_single_cell = (cells.kinds[rows] != EMPTY).sum(axis=1) == 1
    is_remark[rows] = labelled & (
        matches(label, f"{SUMMARY}|.*:") | footer | (is_single_cell & (leading == 0))
    )
    if not stats.by_row:
        off_width = (rows > last) & (cells.widths[rows] != stats.width)
        is_unstructured = (cells.widths[rows] == 1) | footer | off_width
        is_text = (cells.kinds[rows, 0] == WORD) & (
            (stats.datum_counts[rows] == 0) | (labelled & off_width)
        )
        is_remark[rows] |= is_text & is_unstructured
        # Under a wide table, a lone number that is followed by remarks or is all nines is no row.
        if stats.width > 3 and len(rows) and cells.widths[rows].min() == 1:
            is_annotation = matches(label, r"-?9[9.]+0*") | (
                rows < rows[is_remark[rows]].max(initial=0)
            )
            is_remark[rows] |= off_width & is_single_cell & is_annotation
        for row in [last, *rows[(rows > last) & matches(label, TOTAL)]]:
            is_remark[row] |= _is_total(stats, int(row))
    return is_remark


def _is_total(stats: RowStatistics, row: int) -> bool:
    """Whether a row has a label such as "Total" that is no id or category of the rows above."""
    for column, cell in enumerate(stats.cells.get_row(row)):
        if matches_pattern(TOTAL, cell):
            above = stats.cells.get_cells(np.flatnonzero(stats.is_data[:row]), column)
            return not pc.any(pc.equal(above, cell)).as_py()
    return False


def _check_one_record_type(stats: RowStatistics) -> None:
    """Refuse a file whose first field says which of several layouts the rest of its line has."""
    cells, rows = stats.cells, np.flatnonzero(stats.is_content)
    widths = cells.compute_filled_widths(rows)
    is_other = 2 * abs(widths - np.median(widths)) > np.median(widths)
    is_other |= abs(cells.widths[rows] - stats.width) > 1
    is_other &= (cells.kinds[rows, 1:] == DATUM).any(axis=1)
    if is_other.sum() < 2:
        return
    codes = cells.get_cells(rows, 0)
    main_codes = set(codes.filter(stats.is_data[rows] & ~is_other).unique().to_pylist())
    other_codes = set(codes.filter(is_other).unique().to_pylist())
    are_codes = len(main_codes) == 1 and len(set(map(len, main_codes | other_codes))) == 1
    if are_codes and main_codes.isdisjoint(other_codes):
        record_types = format_names(sorted(main_codes | other_codes))
        raise InputError(
            f"it holds blocks of several record types ({record_types} "
            f"in the first field), as NEM12 meter files and mixed-array logger files do; see "
            f"{cells.quote(int(rows[is_other.argmax()]))}. This layout is not supported. Convert "
            "it to one table, with a column that names each row's channel, and pass --id."
        )


def _check_one_table(stats: RowStatistics, is_body: Bools) -> None:
    headings = is_body & stats.is_text & (stats.word_counts == stats.n_data_columns)
    if stats.width == 1 or not stats.is_data.any():
        return
    if stats.n_data_columns == 1 or not stats.data_columns[0]:
        # Unless a blank line or comment precedes it, it may be a row of failed readings.
        headings &= np.r_[False, ~stats.is_content[:-1]]
    for row in np.flatnonzero(headings).tolist():
        names = [name for name in stats.cells.get_row(row) if name]
        if len(set(names)) == len(names) and stats.is_data[row:].any():
            raise InputError(
                f"{stats.cells.quote(row)} looks like the header of a second table. Keep one "
                f"table in a file, or read from there on with --header {row + 1}."
            )


def _mark_missing_points(
    stats: RowStatistics, header: Header, is_body: Bools, options: ReadOptions
) -> Bools:
    """Mark the empty rows that are missing points: in a table without times, position is time."""
    first = stats.cells.get_row(int(is_body.argmax()))
    timed = any(map(get_time_hint, header.names)) or any(
        matches_pattern(DATE, cell) for cell in first
    )
    if options.id or stats.by_row or (not options.has_no_time and (options.time or timed)):
        return np.zeros_like(is_body)
    fielded: Bools = stats.blank & (stats.cells.widths >= stats.width)
    double_spaced = stats.after_blank[is_body].mean() > 0.9
    return stats.blank if stats.width == 1 and not double_spaced else fielded


def _resolve_column_names(
    stats: RowStatistics, header: Header, rows: Int64s, options: ReadOptions
) -> list[str]:
    cells = stats.cells
    filled = cells.compute_filled_widths(rows)
    if cells.separator == " ":  # a remark may follow the last number of a line
        remarked = stats.is_data[rows] & (cells.kinds[rows, stats.width :] != DATUM).all(axis=1)
        filled[remarked & (filled > stats.width) & stats.data_columns[stats.width - 1]] = (
            stats.width
        )
    widest = int(filled.max(initial=0))
    names = list(options.columns or header.names)
    if not names or (stats.by_row and not options.columns):
        width = widest if stats.by_row else min(widest, stats.width)
        names += [""] * (width - len(names))
    named = max((index + 1 for index, name in enumerate(names) if name), default=len(names))
    overflows = header.names and not stats.by_row and stats.data_columns[named:widest].any()
    limit = named if overflows else len(names)
    if widest > limit:
        row = int(rows[(filled > limit).argmax()])
        raise _build_width_error(stats, row, int(filled[rows == row][0]), limit, header, options)
    if len(rows) and not stats.by_row and cells.widths[rows].max() < named:
        raise _build_width_error(
            stats, int(rows[0]), int(cells.widths[rows[0]]), named, header, options
        )
    return names


def _build_width_error(
    stats: RowStatistics, row: int, fields: int, names: int, header: Header, options: ReadOptions
) -> InputError:
    if options.columns:
        basis = f"--columns gives {names} names"
    elif header.row is not None:
        basis = f"the header on line {header.row + 1} has {names} names"
    else:
        basis = f"most lines have {names}"
    if fields < stats.width or stats.cells.widths[row] == stats.width:
        remedy = f"Name all {fields} columns with --columns NAME,NAME,..., or check --separator."
    else:
        remedy = "Correct the line: a separator inside a number or a text needs quotes."
    return InputError(
        f"{stats.cells.quote(row)} has {fields} fields, but {basis}, so it is ambiguous which "
        f"column is which. {remedy}"
    )


def _check_short_rows(
    stats: RowStatistics, rows: Int64s, names: list[str], notes: list[str]
) -> None:
    """Accept rows with too few fields, unless the absent field may be an interior one."""
    cells = stats.cells
    width = min(len(names), int(cells.compute_filled_widths(rows).max(initial=0)))
    widths = cells.widths[rows]
    short_rows, full_rows = rows[widths < width], rows[widths >= width]
    if not len(short_rows):
        return
    for length in np.unique(cells.widths[short_rows]).tolist():
        group = short_rows[cells.widths[short_rows] == length]
        last = _parse_numbers(cells, group, length - 1)
        same_column, last_column = (
            _parse_numbers(cells, full_rows, length - 1),
            _parse_numbers(cells, full_rows, width - 1),
        )
        shifted = (
            _measure_range_distance(last, last_column)
            < _measure_range_distance(last, same_column) / 2
        )
        # The last line may have been cut off, unless its last value is that of the last column.
        shifted &= (group != rows[-1]) | (cells.separator == " ")
        if cells.separator == " " and stats.data_columns[length:].any() and length > 1:
            shifted |= group != rows[-1]  # spaces leave no trace of an empty field
        if shifted.any():
            raise InputError(
                f"{cells.quote(int(group[shifted.argmax()]))} has {length} fields where others "
                f"have {width}, and it is ambiguous which is missing. Mark the gap with an empty "
                "field or NaN."
            )
    notes.append(
        "missing: the last cells of lines that end early"
        f"\t{len(short_rows):,} line(s), the first {cells.quote(int(short_rows[0]))}"
    )


def _parse_numbers(cells: TextRows, rows: Int64s, column: int) -> Floats:
    text = pc.replace_substring(cells.get_cells(rows, column), ",", ".")
    return np.asarray(pc.if_else(matches(text, PLAIN_NUMBER), text, "nan").cast(pa.float64()))


def _measure_range_distance(values: Floats, column: Floats) -> Floats:
    """Measure how far each value lies outside the range of a column, widened by its own span."""
    finite = column[np.isfinite(column)]
    if not len(finite):
        return np.full(len(values), np.inf)
    middle, span = (finite.max() + finite.min()) / 2, np.ptp(finite)
    return np.asarray(np.maximum(np.abs(values - middle) - span, 0))
