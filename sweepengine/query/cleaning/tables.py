"""Each series with its outliers removed, and the long table of them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweepengine.arrays import Array, Bools, Floats, Int64s
from sweepengine.query.outliers.rules import Rule
from sweepengine.query.outliers.tables import iter_series, within
from sweepengine.query.rows import RowTable, prefix_feature_columns
from sweepengine.query.scope import Period, build_coordinate_columns
from sweepengine.query.stored import StoredSeries
from sweepengine.store.reader import Store

CLEANING_METHODS = ("blank", "drop", "interpolate")


class CleanedSeries(NamedTuple):
    """The rows of a series that were asked for, with the values and the verdict of each."""

    series: StoredSeries
    rows: Int64s
    values: Floats
    flagged: Bools


def iter_series_rows(
    store: Store, series_indices: Int64s, period: Period
) -> Iterator[tuple[StoredSeries, Int64s]]:
    """Each series with its rows in the period."""
    for series in iter_series(store, series_indices):
        if not series.has_rows:
            series.require()  # a copy that lacks a series must not pass for whole
        yield series, within(series, period, np.arange(store.plan("length")[series.position]))


def clean_series(
    store: Store,
    series_indices: Int64s,
    chosen: Rule | Mapping[int, Int64s],
    period: Period,
    how: str,
) -> Iterator[CleanedSeries]:
    """`chosen` is the rule, or the rows to remove by the position of their series."""
    for series, rows in iter_series_rows(store, series_indices, period):
        values = series.values.copy()
        if isinstance(chosen, Rule):
            flagged = chosen.judge(series).flagged
        else:
            flagged = np.zeros(len(values), np.bool_)
            flagged[chosen.get(series.position, slice(0))] = True
        values[flagged] = np.nan
        if how == "interpolate" and flagged.any():
            _interpolate_removed(series.time, values, flagged[:, None] & ~np.isnan(series.values))
        yield CleanedSeries(series, rows, values[rows], flagged[rows])


def build_long_table(
    store: Store, series_indices: Int64s, cleaned_series_list: Iterable[CleanedSeries], how: str
) -> pd.DataFrame:
    table = RowTable(store, {} if how == "drop" else {"outlier": bool})
    for series, rows, values, flagged in cleaned_series_list:
        if how != "drop" and len(rows):
            original = series.values[rows] if how == "interpolate" else None
            columns = (
                {} if original is None else prefix_feature_columns(series, original, "original")
            )
            table.add(series, rows, values, columns | {"outlier": flagged})
        elif not flagged.all():
            table.add(series, rows[~flagged], values[~flagged], {})
    frame, row_series_indices = table.frame(series_indices)
    for name, column in build_coordinate_columns(store, series_indices, frame.columns).items():
        frame[name] = column[series_indices.searchsorted(row_series_indices)]
    return frame


def _interpolate_removed(time: Array, values: Floats, removed: Bools) -> None:
    """Fill the removed values in, linearly between their feature's nearest values in time."""
    order = np.argsort(time, kind="stable")[: np.count_nonzero(~np.isnan(time))]
    if len(order) and time[order[0]] == time[-1] != time[0]:
        # Time descends, and rows of one time keep their neighbours if they are reversed too.
        order = len(time) - 1 - np.argsort(time[::-1], kind="stable")[: len(order)]
    elapsed = (time[order] - time[order[:1]]).astype(np.float64)
    for feature, is_removed in zip(values.T, removed.T, strict=True):
        known_indices, target_indices = (
            np.flatnonzero(np.isfinite(feature[order])),
            np.flatnonzero(is_removed[order]),
        )
        if not len(known_indices):
            continue
        following = known_indices.searchsorted(target_indices)
        before, after = (
            known_indices.take(following - 1, mode="clip"),
            known_indices.take(following, mode="clip"),
        )
        span, first, last = (
            elapsed[after] - elapsed[before],
            feature[order[before]],
            feature[order[after]],
        )
        weight = np.divide(
            elapsed[target_indices] - elapsed[before],
            span,
            np.full(len(target_indices), 0.5),
            where=span > 0,
        )
        line = (1 - weight) * first + weight * last
        feature[order[target_indices]] = line.clip(np.minimum(first, last), np.maximum(first, last))
