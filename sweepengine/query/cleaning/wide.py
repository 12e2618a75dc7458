"""Cleaned series side by side: a time column, and a column for each."""

import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweepengine.arrays import Array, Int64s
from sweepengine.errors import InputError
from sweepengine.query.cleaning.tables import CleanedSeries, iter_series_rows
from sweepengine.query.columns import find_common_time_dtype
from sweepengine.query.scope import Period
from sweepengine.series import About
from sweepengine.store.reader import Store

_MAX_EMPTY_CELLS = 10**8
_CELLS_PER_FRAME, _MIN_ROWS_PER_FRAME = 2**22, 256  # each frame costs time for every column
_REMEDY = "Leave out wide (--wide), or choose fewer series."


class _SeriesHeader(NamedTuple):
    """What the table's shape needs of a series."""

    name: str
    about: About
    time: Array
    n_features: int


class WideTable:
    """The times and the columns of the table, which are known before any series is cleaned."""

    def __init__(
        self,
        store: Store,
        series_indices: Int64s,
        period: Period,
        cleaned: Iterable[CleanedSeries],
        how: str,
    ) -> None:
        self._cleaned, self._how = cleaned, how
        headers = _read_headers(store, series_indices, period)
        self._zone = _find_common_zone(headers)
        self._time, self._row_indices = _join_times([header.time for header in headers])
        names = [
            name for header in headers for name in _get_column_names(header, len(headers) == 1)
        ]
        self._names, size = (
            _deduplicate_names(names),
            sum(len(header.time) * header.n_features for header in headers),
        )
        if len(self._time) * len(names) - size > max(_MAX_EMPTY_CELLS, 4 * size):
            raise InputError(
                f"The series share few times, so a table of their {len(self._time):,} times would "
                f"be nearly empty. {_REMEDY}"
            )

    def to_frame(self) -> pd.DataFrame:
        (frame,) = self._build_frames(len(self._time) + 1)
        return frame

    def iter_frames(self) -> Iterator[pd.DataFrame]:
        return self._build_frames(
            max(_CELLS_PER_FRAME // (len(self._names) + 1), _MIN_ROWS_PER_FRAME)
        )

    def _build_frames(self, step: int) -> Iterator[pd.DataFrame]:
        """Yield the table in frames of `step` rows each.

        With "drop", a row is left out if all its readings are outliers, and is blanked otherwise.
        """
        n_rows, n_columns = len(self._time), len(self._names)
        spans = [
            range(row_indices, min(row_indices + step, n_rows))
            for row_indices in range(0, max(n_rows, 1), step)
        ]
        is_kept, written_column_count = np.full(n_rows, self._how != "drop"), 0
        # Series come whole, so they wait in a file that holds each frame's columns end to end.
        with tempfile.TemporaryFile() if len(spans) > 1 else io.BytesIO() as file:
            for series, row_indices in zip(self._cleaned, self._row_indices, strict=True):
                columns = np.full((series.values.shape[1], n_rows), np.nan)
                columns[:, row_indices], is_kept[row_indices[~series.flagged]] = (
                    series.values.T,
                    True,
                )
                for rows in spans:
                    file.seek(8 * (rows.start * n_columns + written_column_count * len(rows)))
                    file.write(columns[:, rows.start : rows.stop].tobytes())
                written_column_count += len(columns)
            file.seek(0)
            for rows in spans:
                file.readinto(raw := bytearray(8 * n_columns * len(rows)))
                cells = np.frombuffer(raw).reshape(n_columns, len(rows))
                yield self._build_frame(cells, slice(rows.start, rows.stop), is_kept)

    def _build_frame(self, cells: Array, rows: slice, is_kept: Array) -> pd.DataFrame:
        table = pd.DataFrame(cells.T, columns=self._names, copy=False)
        table.insert(0, "time", self._time[rows])
        if self._zone:
            table["time"] = table["time"].dt.tz_localize("UTC").dt.tz_convert(self._zone)
        return table if is_kept[rows].all() else table[is_kept[rows]].reset_index(drop=True)


def _read_headers(store: Store, series_indices: Int64s, period: Period) -> list[_SeriesHeader]:
    headers: list[_SeriesHeader] = []
    for series, rows in iter_series_rows(store, series_indices, period):
        if series.is_peers:
            raise InputError("Each row of 'peers' is a whole series; leave out wide (--wide).")
        time = series.time[rows]
        if (
            headers
            and time.dtype == headers[0].time.dtype
            and np.array_equal(time, headers[0].time)
        ):
            time = headers[0].time
        headers.append(
            _SeriesHeader(
                series.name, series.about, time, store.plan("n_features")[series.position]
            )
        )
    return headers


def _find_common_zone(headers: Sequence[_SeriesHeader]) -> str:
    """The time column's zone. Refuses times that cannot share a column."""
    kinds, zones = dict[str, str](), set[str]()
    for header in headers:
        if header.time.dtype.kind != "M":
            kinds.setdefault("numbers", header.name)
        elif zone := header.about.time_zone:
            kinds.setdefault("dates with a zone", header.name)
            zones.add(zone)
        else:
            kinds.setdefault("dates without a zone", header.name)
    if len(kinds) > 1:
        description = " and ".join(f"{name!r} has {kind}" for kind, name in kinds.items())
        raise InputError(f"The series cannot share a time column: {description}. {_REMEDY}")
    return "UTC" if len(zones) > 1 else "".join(zones)


def _join_times(times: Sequence[Array]) -> tuple[Array, list[Int64s]]:
    """All the times, and where each series' rows lie among them.

    One shared axis keeps its order. Otherwise the times are sorted, downwards if every series' are,
    and a time that a series repeats gets a row for each repeat.
    """
    if not times:
        return np.empty(0, np.int64), []
    dtype = find_common_time_dtype(time.dtype for time in times)
    times = [time.astype(dtype, copy=False) for time in times]
    if all(np.array_equal(time, times[0], equal_nan=True) for time in times[1:]):
        return times[0], [np.arange(len(times[0]))] * len(times)
    lengths = [len(time) for time in times]
    distinct, codes = np.unique(np.concatenate(times), return_inverse=True)
    if all(time[0] > time[-1] for time in times if len(time) > 1) and max(lengths) > 1:
        distinct, codes = distinct[::-1], len(distinct) - 1 - codes
    pairs = pd.Series(np.repeat(np.arange(len(times)), lengths) * len(distinct) + codes)
    repeats = pairs.groupby(pairs, sort=False).cumcount().to_numpy()
    n_rows = np.zeros(len(distinct), np.int64)
    np.maximum.at(n_rows, codes, repeats + 1)
    row_indices = (np.cumsum(n_rows) - n_rows)[codes] + repeats
    return np.repeat(distinct, n_rows), np.split(row_indices, np.cumsum(lengths)[:-1])


def _get_column_names(header: _SeriesHeader, is_only_series: bool) -> list[str]:
    if header.n_features == 1:
        return [header.name]
    return [name if is_only_series else f"{header.name}/{name}" for name in header.about.features]


def _deduplicate_names(names: Sequence[str]) -> list[str]:
    taken = {"time": None}
    for name in names:
        while name in taken:
            name = f"series_{name}"
        taken[name] = None
    return list(taken)[1:]
