"""From a table to series: which columns are time, id and values.

All tabular formats use this module, so a table gives the same series from any file or frame.
"""

from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import compress

import numpy as np

from sweepengine.arrays import Array
from sweepengine.errors import InputError
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.patterns import matches_pattern
from sweepengine.readers.sniff.numerals import NumberReader
from sweepengine.readers.source import NO_ROWS, Reading
from sweepengine.readers.table.columns import Column, InputTable, are_integers, sample_cells
from sweepengine.readers.table.folds import unfold_time
from sweepengine.readers.table.long import (
    Groups,
    check_not_long,
    compute_differences,
    encode_ids,
    group_rows,
    split_series,
)
from sweepengine.readers.table.rows import build_row_series, has_times_across
from sweepengine.readers.table.time_axis import TimeAxis, TimeFinder, is_counter
from sweepengine.readers.vocabulary import (
    TimeHint,
    can_be_id_name,
    classify_non_series,
    deduplicate_names,
    find_ids,
    find_names,
    format_names,
    get_time_hint,
    split_unit,
)
from sweepengine.series import About, Series

_SHARED_FIELDS = {field.name for field in fields(About)} - {"features", "units", "notes"}
_MAX_ID_COLUMNS = 32
_MIN_CONSTANT_STEPS = 3


def build_table_series(
    table: InputTable, options: ReadOptions, stem: str = "", has_other_series: bool = False
) -> Reading:
    """Turn a table into series.

    They are named after `stem` if the table is a file's. `has_other_series` says that the file has
    more series than this table, so that even a lone column keeps its own name.
    """
    if table.default_id and not options.id:
        options = replace(options, id=table.default_id)
    if options.layout == "rows" or has_times_across(table, options):
        return build_row_series(table, options, keyed=bool(stem))
    table = unfold_time(table, options)
    ids, time_index, requested_indexes = _find_named_columns(table, options)
    groups = group_rows(table, ids) if ids else None
    numbers = NumberReader(table, options)
    _cast_text_columns(numbers, ids)
    assigned_indexes = {*ids, *requested_indexes}
    unassigned_indexes = [
        index for index in range(len(table.columns)) if index not in assigned_indexes
    ]
    row_names: list[str] = []
    if groups and 1 < len(groups.names) == len(groups.order) and options.features:
        row_names, groups = groups.names, None  # a table of customers, say
    axis = TimeAxis()
    if unassigned_indexes and not options.has_no_time:
        finder = TimeFinder(numbers, unassigned_indexes, groups)
        axis = (
            finder.detect_axis(needs_value=not requested_indexes)
            if time_index is None
            else finder.read_named_axis(time_index)
        )
    remaining = [
        table.columns[index]
        for index in unassigned_indexes
        if index not in axis.used + axis.secondary
    ]
    if requested_indexes:
        values = [numbers.to_numeric(table.columns[index]) for index in requested_indexes]
    else:
        constant_ids = _find_constant_ids(table, unassigned_indexes, axis, groups)
        values = _select_default_values(remaining, constant_ids, numbers, has_other_series)
        if filled := _drop_empty_columns(values, table):
            # A series keeps its name when an empty column beside it is filled later.
            has_other_series |= len(filled) < len(values)
            values = filled
    if values and all(column.parse_error for column in values):
        raise InputError(values[0].parse_error)
    if axis.times is not None and not (options.layout or options.features):
        key_candidates = remaining if requested_indexes or len(remaining) > 1 else []
        check_not_long(key_candidates, axis.times, groups, options.id or "")
    if len(values) > 1 and not options.features:
        table.notes += _build_feature_hints(remaining, axis, groups)
    untimed_end = axis.times is not None and np.isnan(axis.times[-1:]).any()
    cells = (column.cells for column in values if column.kind == "number")
    if untimed_end and table.lines is not None and not groups and table.detect_totals_row(cells):
        values = [replace(column, cells=column.cells[:-1]) for column in values]
        axis = replace(axis, times=np.asarray(axis.times)[:-1])
    if axis.times is not None:
        table.notes.insert(
            0, f"time: {format_names([table.columns[index].name for index in axis.used])}"
        )
    elif (
        not (groups or ids) and remaining and remaining[0].is_index and remaining[0].kind == "text"
    ):
        row_names = remaining[0].cells.to_pylist()
    else:
        table.notes.insert(0, "time: none")
    if row_names:
        axis = replace(axis, about=replace(axis.about, row_names=tuple(row_names)))
    if options.features:
        series = [
            replace(combine_features(stem or "series", values, axis), key="*" if stem else "")
        ]
    else:
        series = _build_column_series(values, axis, stem, has_other_series)
    if groups is not None:
        labels = deduplicate_names([column.name for column in values]) if len(series) > 1 else [""]
        series = [
            part
            for combined, label in zip(series, labels, strict=True)
            for part in split_series(combined, label, groups)
        ]
    return Reading(series, table.notes)


def combine_features(name: str, columns: Sequence[Column], axis: TimeAxis) -> Series:
    """Make one series with a feature per column."""
    for column in columns:
        if column.kind != "number":
            return Series(name, NO_ROWS, not_numeric=explain_non_numeric(column))
    units = tuple(column.unit for column in columns)
    features = tuple(deduplicate_names([column.name for column in columns]))
    notes = tuple(dict.fromkeys(note for column in columns for note in column.notes))
    about = replace(axis.about, features=features, units=units if any(units) else (), notes=notes)
    return Series(name, np.column_stack([column.cells for column in columns]), axis.times, about)


def explain_non_numeric(column: Column) -> str:
    """Describe what a non-numeric column holds."""
    if column.parse_error or column.kind == "date":
        return column.parse_error or f"{column.name!r} holds dates"
    example = format_names(sample_cells(column.cells)[:1].to_pylist())
    return f"{column.name!r} holds text such as {example}"


def _cast_text_columns(numbers: NumberReader, ids: list[int]) -> None:
    """Convert the table's text columns of plain numbers or ISO dates in place, except `ids`."""
    columns = numbers.table.columns
    indexes = [
        index
        for index, column in enumerate(columns)
        if column.kind == "text" and index not in ids and not column.is_index
    ]
    # One batch converts a wide table to floats. Ids and times, at either end, may stay integers.
    batch = indexes[_MAX_ID_COLUMNS:-_MAX_ID_COLUMNS]
    converted = numbers.cast_plain_columns([columns[index] for index in batch])
    for index, column in zip(batch, converted, strict=True):
        columns[index] = column
    for index in indexes:
        if columns[index].kind == "text":
            columns[index] = numbers.cast_column(columns[index])


def _find_named_columns(
    table: InputTable, options: ReadOptions
) -> tuple[list[int], int | None, list[int]]:
    names = [column.name for column in table.columns]
    ids = find_ids(options.id, names)
    times = (
        find_names([options.time], names, "--time")
        if options.time and not options.has_no_time
        else []
    )
    chosen = find_names(
        options.requested_columns, names, "--value" if options.value else "--features"
    )
    if any(set(name) & set("*?") for name in options.value):  # a pattern may match these too
        dated = {index for index in chosen if get_time_hint(names[index]) == TimeHint.SURE}
        chosen = [index for index in chosen if index not in {*ids, *times, *dated}] or chosen
    if len({*ids, *times, *chosen}) < len(ids + times + chosen):
        raise InputError("one column is named twice among --time, --id, --value and --features.")
    return ids, times[0] if times else None, chosen


def _select_default_values(
    columns: list[Column], constant_ids: set[str], numbers: NumberReader, has_other_series: bool
) -> list[Column]:
    """Pick the columns that are series. If all look like something else, ids and flags count."""
    candidates = [numbers.to_numeric(c) for c in columns if not (c.is_index or c.is_key)]
    reasons = [
        _explain_exclusion(c) or ("a constant id" if c.name in constant_ids else "")
        for c in candidates
    ]
    if all(reasons) and not has_other_series:
        pairs = zip(candidates, reasons, strict=True)
        reasons = [
            "" if c.kind == "number" or len(candidates) == 1 else reason for c, reason in pairs
        ]
    values = []
    for column, reason in zip(candidates, reasons, strict=True):
        if reason:
            numbers.table.record_exclusion(column, reason)
        elif column.named or column.kind != "number" or not np.isnan(column.cells).all():
            values.append(column)
    if values or has_other_series or len(candidates) == 1:
        return values or candidates[: not has_other_series]
    names = format_names([column.name for column in numbers.table.columns])
    raise InputError(
        f"no column of numbers to sweep among {names}. Name one with --value, or check "
        "--separator and --header."
    )


def _find_constant_ids(
    table: InputTable, free: list[int], axis: TimeAxis, groups: Groups | None
) -> set[str]:
    """Name the constant columns, such as a station number, that precede the time and the values."""
    if not axis.used or max(axis.used) == free[-1]:
        return set()
    leading = (table.columns[index] for index in free[:_MAX_ID_COLUMNS] if index < min(axis.used))
    return {column.name for column in leading if _is_constant_id(column, groups)}


def _is_constant_id(column: Column, groups: Groups | None) -> bool:
    """Whether a column of numbers is constant in each series, and not 0 as an idle counter is."""
    if column.kind != "number" or not column.cells.any():
        return False
    differences = compute_differences(column.cells, groups)
    return len(differences) >= _MIN_CONSTANT_STEPS and not differences.any()


def _drop_empty_columns(columns: list[Column], table: InputTable) -> list[Column]:
    """Return the columns that are not all missing, and note the others, unless none is left."""
    is_empty = [
        column.kind == "number"
        and len(column.cells) > 0
        and column.cells[0] != column.cells[0]  # NaN; spares most columns the full scan
        and np.isnan(column.cells).all()
        for column in columns
    ]
    if not all(is_empty):
        for column in compress(columns, is_empty):
            table.record_exclusion(column, "empty")
    return [column for column, empty in zip(columns, is_empty, strict=True) if not empty]


def _explain_exclusion(column: Column) -> str:
    reason = classify_non_series(column.name)
    if column.kind != "number":
        return reason if column.parse_error else "dates" if column.kind == "date" else "text"
    if is_counter(column):
        return "a row counter"
    if not reason and can_be_id_name(column.name) and are_integers(column):
        change_count = np.count_nonzero(column.cells[1:] != column.cells[:-1])
        return "an id" if 10 * change_count < len(column.cells) else ""
    if not reason or (reason == "an id" and not are_integers(column)):
        return ""
    if matches_pattern("q_.+", column.name) and not are_integers(column, 0, 9):  # it is a discharge
        return ""
    is_count = matches_pattern(r".*(?:no|nr|number)\.?", column.name)  # a sunspot number is no id
    return "" if is_count and (column.cells[1:] < column.cells[:-1]).any() else reason


def _build_feature_hints(
    remaining: list[Column], axis: TimeAxis, groups: Groups | None
) -> list[str]:
    """Suggest --features for a table whose rows are entities with an id each."""
    if groups:
        ids = ["the --id"] if len(groups.names) == len(groups.order) else []
    elif axis.times is None or not _is_in_order(axis.times):
        named = [
            c for c in remaining if c.kind == "text" or classify_non_series(c.name) == "an id"
        ][:3]
        ids = [repr(c.name) for c in named if len(encode_ids([c])[0]) == len(c.cells) > 2]
    else:
        return []
    return [
        f"hint: {id} differs in every row. To cluster the rows as one table, name its columns "
        "with --features, and that one with --id"
        for id in ids[:1]
    ]


def _is_in_order(times: Array) -> bool:
    """Rising, or falling as ages do. Missing times are in any order."""
    return not ((times[1:] < times[:-1]).any() and (times[1:] > times[:-1]).any())


def _build_column_series(
    columns: list[Column], axis: TimeAxis, stem: str, has_other_series: bool
) -> list[Series]:
    labels = deduplicate_names([column.name for column in columns])
    alone = len(labels) == 1 and not has_other_series
    base = axis.about
    # `replace` for each of thousands of columns would take as long as reading them.
    shared = {name: getattr(base, name) for name in _SHARED_FIELDS}
    series = []
    for label, column in zip(labels, columns, strict=True):
        name, key = (stem if alone else f"{stem}/{label}", label) if stem else (label, "")
        if column.kind != "number":
            series.append(Series(name, NO_ROWS, not_numeric=explain_non_numeric(column), key=key))
            continue
        feature, unit = split_unit(column.name)
        unit = column.unit or unit
        about = base
        if unit or feature != name or column.notes:  # else one About serves all series
            about = About((feature,), (unit,) if unit else (), notes=column.notes, **shared)
        series.append(Series(name, column.cells[:, None], axis.times, about, key=key))
    return series
