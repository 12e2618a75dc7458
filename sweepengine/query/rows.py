"""Rows of series as a table: their time and their values under their own names."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sweepengine.arrays import Array, Floats, Int64s
from sweepengine.query.columns import concatenate_frames, concatenate_tables
from sweepengine.query.stored import StoredSeries
from sweepengine.store.reader import Store

_LEADING_COLUMNS, _TRAILING_COLUMNS = ("series", "row", "time"), ("unit", "time_unit")


class RowTable:
    """Gathers rows of many series as plain arrays, and makes one frame per set of columns.

    `findings` are the types of the columns that follow the values.
    """

    def __init__(self, store: Store, findings: Mapping[str, Any]) -> None:
        self._store, self._findings = store, findings
        self._groups: dict[tuple[Any, ...], list[dict[str, Array]]] = defaultdict(list)

    def add(
        self, series: StoredSeries, rows: Int64s, values: Floats, finding_columns: dict[str, Array]
    ) -> None:
        """Add rows of a series. `values` and `finding_columns` have an entry for each."""
        about, time = series.about, series.time[rows]
        columns = {"series": np.full(len(rows), series.position), "row": rows, "time": time}
        if about.row_names:
            columns["name"] = np.array(about.row_names, object)[rows]
        if series.is_peers:
            del columns["time"]
        else:
            columns |= build_feature_columns(
                series, values, {*columns, *finding_columns, *_TRAILING_COLUMNS}
            )
        columns |= finding_columns
        for name, text in zip(
            _TRAILING_COLUMNS, (", ".join(about.units), about.time_unit), strict=True
        ):
            if text.strip(", "):
                columns[name] = np.full(len(rows), text, object)
        zone = about.time_zone if time.dtype.kind == "M" else ""
        self._groups[zone, time.dtype, *columns].append(columns)

    def frame(self, requested_indices: Int64s) -> tuple[pd.DataFrame, Int64s]:
        """All the rows, and the position of each one's series.

        A table without rows has the columns of the first of the series `requested_indices` about.
        """
        frames = [_build_frame(tables, key[0]) for key, tables in self._groups.items()]
        table = frames[0] if frames else self._build_empty_frame(requested_indices)
        if len(frames) > 1:
            table = concatenate_frames(frames).sort_values(
                "series", kind="stable", ignore_index=True
            )
        if "feature" in self._findings:  # text, also where no row has one
            table["feature"] = pd.Series(table.get("feature"), table.index, dtype=str)
        last = [name for name in (*self._findings, *_TRAILING_COLUMNS) if name in table]
        series_indices = table["series"].to_numpy()
        table["series"] = pd.Series(self._store.plan("series")[series_indices], dtype=str)
        return table[[*table.columns.difference(last, sort=False), *last]], series_indices

    def _build_empty_frame(self, requested_indices: Int64s) -> pd.DataFrame:
        rows = np.empty(0, np.int64)
        finding_columns = {name: np.empty(0, dtype) for name, dtype in self._findings.items()}
        if (
            len(requested_indices)
            and (series := StoredSeries(self._store, int(requested_indices[0]))).has_rows
        ):
            self.add(series, rows, series.values[rows], finding_columns)
            ((key, tables),) = self._groups.items()
            return _build_frame(tables, key[0])
        return pd.DataFrame(
            dict.fromkeys(_LEADING_COLUMNS, rows) | {"value": np.empty(0)} | finding_columns
        )


def build_rows_table(series: StoredSeries, rows: Int64s, per_row: dict[str, Array]) -> pd.DataFrame:
    """Some rows of one series, with the columns `per_row` after the values."""
    table = RowTable(series.store, {name: column.dtype for name, column in per_row.items()})
    table.add(
        series, rows, series.values[rows], {name: column[rows] for name, column in per_row.items()}
    )
    return table.frame(np.array([series.position]))[0].drop(columns="series")


def build_feature_columns(
    series: StoredSeries, values: Floats, taken: Collection[str]
) -> dict[str, Array]:
    """`value` for one feature, and otherwise a column under each feature's name."""
    columns: dict[str, Array] = {}
    names = ("value",) if values.shape[1] == 1 else series.about.features
    for name, column in zip(names, values.T, strict=True):
        while name in taken or name in columns:
            name = f"feature_{name}"
        columns[name] = column
    return columns


def prefix_feature_columns(series: StoredSeries, values: Floats, prefix: str) -> dict[str, Array]:
    """Return the column `prefix` for one feature, and otherwise `prefix_FEATURE` for each."""
    if values.shape[1] == 1:
        return {prefix: values[:, 0]}
    columns = build_feature_columns(series, values, ())
    return {f"{prefix}_{name}": column for name, column in columns.items()}


def _build_frame(tables: list[dict[str, Array]], zone: str) -> pd.DataFrame:
    table = pd.DataFrame(concatenate_tables(tables), copy=False)
    if zone:
        table["time"] = table["time"].dt.tz_localize("UTC").dt.tz_convert(zone)
    return table
