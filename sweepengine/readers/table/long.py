"""Tables that hold many series one under another, identified by an id column."""

from dataclasses import dataclass, fields
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweepengine.arrays import Array, Int64s
from sweepengine.errors import InputError
from sweepengine.readers.patterns import matches_pattern
from sweepengine.readers.table.columns import (
    Column,
    InputTable,
    Text,
    are_integers,
    as_text,
    is_filled,
)
from sweepengine.readers.vocabulary import SERIES_ID, classify_non_series, format_names
from sweepengine.series import About, Coordinate, Series

FILE_COLUMN = "<file>"  # in a table of joined files, the file that each row is from


@dataclass(frozen=True, slots=True)
class Groups:
    """The series of a long table: `order[ends[i - 1]:ends[i]]` are the rows of `names[i]`."""

    names: list[str]
    order: Int64s
    ends: list[int]
    coords: list[tuple[tuple[str, Coordinate], ...]]  # per series: (id column, its value) pairs


def compute_differences(values: Array, groups: Groups | None) -> Array:
    """Return the known differences between successive numbers or times of each series."""
    ordered = values[groups.order] if groups else values
    differences = (
        np.diff(ordered) / np.timedelta64(1, "s")
        if values.dtype.kind == "M"
        else np.diff(ordered.astype(np.float64))
    )
    if groups:
        differences[np.array(groups.ends[:-1], int) - 1] = np.nan
    return np.asarray(differences[np.isfinite(differences)])


def encode_ids(columns: list[Column]) -> tuple[Text, Array]:
    """Return the distinct ids that the columns give, and for each row the position of its id."""
    ids = [c.cells if c.kind == "text" else pa.array(c.cells, from_pandas=True) for c in columns]
    joined = ids[0] if len(ids) == 1 else pc.binary_join_element_wise(*map(as_text, ids), "/")
    encoded = joined.dictionary_encode(null_encoding="encode")
    # Accents and spaces may be written in several ways that look the same.
    text = pc.replace_substring_regex(as_text(encoded.dictionary), r"\p{Zs}", " ")
    normalized = [normalize("NFC", id).strip("\u200b\ufeff") for id in text.to_pylist()]
    merged = pa.array(normalized, pa.string()).dictionary_encode()
    return merged.dictionary, merged.indices.to_numpy()[encoded.indices.to_numpy()]


def group_rows(table: InputTable, positions: list[int]) -> Groups:
    """Group the rows by the ids in some columns, in order of first appearance."""
    column = table.columns[positions[0]]
    names, codes = encode_ids([table.columns[position] for position in positions])
    if not (filled := is_filled(names)).all():
        row = int((codes == filled.argmin()).argmax())
        raise InputError(
            f"{table.describe_row(row)} has no {column.name!r}, so "
            "it belongs to no series. Fill in the --id column, or remove the row."
        )
    if len(names) <= 2**16:
        codes = codes.astype(np.uint16)  # numpy sorts these in linear time
    ends = np.cumsum(np.bincount(codes)).tolist()
    order = np.argsort(codes, kind="stable")
    first_rows = order[[0, *ends][:-1]]
    coords = build_id_coordinates([table.columns[index] for index in positions], first_rows)
    groups = Groups(names.to_pylist(), order, ends, coords)
    table.notes += _warn_of_similar_ids(groups.names)
    return groups


def build_id_coordinates(
    id_columns: list[Column], rows: Int64s
) -> list[tuple[tuple[str, Coordinate], ...]]:
    """Return the (column name, id) pairs of each of `rows`. Ids are text, as in series names."""
    pairs_by_column = []
    for column in id_columns:
        if column.name != FILE_COLUMN:
            ids, codes = encode_ids([Column(column.name, column.cells.take(rows))])
            pairs_by_column.append([(column.name, id) for id in ids.take(codes).to_pylist()])
    return list(zip(*pairs_by_column, strict=True))


def _warn_of_similar_ids(names: list[str]) -> list[str]:
    """Return warnings for ids that differ only in case or spelling. They stay separate."""
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), []).append(name)
    similar = [group for group in spellings.values() if len(group) > 1]
    return [
        f"warning: the ids {format_names(group)} look alike but are separate series"
        for group in similar[:5]
    ]


def check_not_long(columns: list[Column], times: Array, groups: Groups | None, id: str) -> None:
    """Raise `InputError` if one of `columns` splits the rows into several series."""
    if not columns or len(times) < 4:
        return
    differences = compute_differences(times, groups)
    if (differences > 0).all() or (differences < 0).all():  # series may still take turns
        columns = [column for column in columns[:32] if matches_pattern(SERIES_ID, column.name)]
    keys = [key for key in columns[:32] if key.kind == "text" or are_integers(key)]
    splitting_keys = [key for key in keys if _is_series_key(key, times, groups)]
    if splitting_keys:
        names = _choose_id_columns(splitting_keys[0], keys)
        ids = ",".join([id, *names] if id else names)
        raise InputError(
            f"it holds a series per {' and '.join(map(repr, names))}, as a long table does. Pass "
            f"--id {ids!r} to keep them apart, or --layout columns to read each column whole."
        )


def _choose_id_columns(key: Column, candidates: list[Column]) -> list[str]:
    """Name the text columns that group the rows as a numeric `key` does, or else `key`."""

    def count_groups(columns: list[Column]) -> int:
        return len(encode_ids(columns)[0])

    labels: list[Column] = []
    group_count = count_groups([key])
    for column in candidates if key.kind != "text" else ():
        is_label = column.kind == "text" and is_filled(column.cells).all()
        if is_label and count_groups([key, column]) == group_count:
            if count_groups([*labels, column]) > (count_groups(labels) if labels else 1):
                labels.append(column)
            if labels and count_groups(labels) == group_count:
                return [label.name for label in labels]
    return [key.name]


def _is_series_key(key: Column, times: Array, groups: Groups | None) -> bool:
    """Whether the rows of a series fall, by this column, into several that overlap in time."""
    names, codes = encode_ids([key])
    series = np.zeros(len(times), np.int64)
    if groups:
        codes, times = codes[groups.order], times[groups.order]
        series = np.repeat(np.arange(len(groups.ends)), np.diff([0, *groups.ends]))
    split_codes, time_codes = series * len(names) + codes, np.unique(times, return_inverse=True)[1]
    count = len(np.unique(split_codes)) / (series[-1] + 1)  # of new series in each old one
    if count < 1.5 or 2 * len(names) > len(times) or not is_filled(names).all():
        return False
    is_named = matches_pattern(SERIES_ID, key.name)
    is_label = is_named or key.kind == "text" or classify_non_series(key.name) == "an id"
    before, after = (len(np.unique(ids * len(times) + time_codes)) for ids in (series, split_codes))
    is_concurrent = 1.5 * after >= count * before > count  # most of them turn up at most times
    if before <= 0.75 * len(times) and after > 1.01 * before > 2:
        is_unique = len(times) < 1.01 * after
        if (is_unique and (is_label or is_concurrent)) or (is_label and is_concurrent):
            return True
    within = np.diff(series) == 0
    changes, directions = (np.diff(codes) != 0)[within], np.sign(np.diff(time_codes))[within]
    restarts = directions == (-1 if directions[~changes].sum() >= 0 else 1)
    is_stacked = restarts[changes].mean() > 0.5 and restarts[~changes].sum() < 0.01 * len(times)
    is_interleaved = changes.sum() > 3 * len(np.unique(split_codes))
    return bool((is_label and is_stacked and not is_interleaved) or (is_named and is_interleaved))


def split_series(combined: Series, label: str, groups: Groups) -> list[Series]:
    """Cut a whole column into a series per id, with `label` after the id if there is one."""
    values = combined.values if combined.not_numeric else combined.values[groups.order]
    times = None if combined.time is None else combined.time[groups.order]
    # `replace` per series would take as long as reading the series.
    shared = {field.name: getattr(combined.about, field.name) for field in fields(About)}
    del shared["coords"], shared["notes"]
    notes = combined.about.notes
    starts = [0, *groups.ends][:-1]
    return [
        Series(
            f"{id}/{label}" if label else id,
            values[start:end],
            None if times is None else times[start:end],
            About(
                coords=coords,
                notes=notes if notes and np.isnan(values[start:end]).any() else (),
                **shared,
            ),
            combined.not_numeric,
            combined.key and f"{id}\t{combined.key}",
        )
        for id, coords, start, end in zip(
            groups.names, groups.coords, starts, groups.ends, strict=True
        )
    ]
