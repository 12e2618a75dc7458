"""A store's main tables as a directory of Parquet files, for SQL engines."""

import os
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd
lazy import fsspec
lazy from pyarrow.parquet import read_schema

from sweepengine.arrays import Int64s
from sweepengine.errors import InputError
from sweepengine.exports import PROVENANCE
from sweepengine.query.cells.best import build_best_table
from sweepengine.query.cells.listings import build_multi_series_scores_table
from sweepengine.query.outliers.events import build_events_table
from sweepengine.query.outliers.rules import Rule
from sweepengine.query.outliers.tables import (
    build_many_points_table,
    build_outliers_table,
    build_ranking_table,
)
from sweepengine.query.output.files import (
    StorageOptions,
    Target,
    make_directory,
    translate_remote_errors,
)
from sweepengine.query.output.tables import export
from sweepengine.query.provenance import add_attrs
from sweepengine.query.scope import Period
from sweepengine.query.status import build_status_table
from sweepengine.query.streaming import SeriesTable
from sweepengine.store.credentials import redact
from sweepengine.store.reader import Store

_COUNT_COLUMNS = ["n_outliers", "top_score", "n_events", "top_event_score"]


def write_tables(
    store: Store,
    series_indices: Int64s,
    rule: Rule,
    directory: Target,
    storage_options: StorageOptions,
    attrs: dict[str, str],
) -> None:
    """See `Result.export_tables`. `attrs` describe the call, for the files' provenance."""
    builders = _get_builders(store, rule)
    targets = {name: f"{os.fspath(directory).rstrip('/')}/{name}.parquet" for name in builders}
    make_directory(directory, store)
    for target in targets.values():
        _check_replaceable(target, storage_options)
    for name, build_frame in builders.items():
        frames = SeriesTable(store, series_indices, build_frame).iter_frames()
        export(add_attrs(frames, attrs), targets[name], "parquet", store, storage_options)


def _get_builders(store: Store, rule: Rule) -> dict[str, Callable[[Int64s], pd.DataFrame]]:
    choice, period = rule.choice, Period()
    event_threshold = rule.threshold if rule.name == "score" else 1.0

    def build_series_frame(batch: Int64s) -> pd.DataFrame:
        counts = build_ranking_table(store, batch, rule, period).set_index("series")[_COUNT_COLUMNS]
        table = build_status_table(store, batch, choice.methods)
        return table.join(counts, "series", suffixes=("_coordinate", ""))

    def build_empty_frame(_: Int64s) -> pd.DataFrame:
        return pd.DataFrame({"series": np.empty(0, str), "method": np.empty(0, str)})

    builders: dict[str, Callable[[Int64s], pd.DataFrame]] = {
        "series": build_series_frame,
        "best": lambda batch: build_best_table(store, batch, choice, None),
        "scores": lambda batch: build_multi_series_scores_table(store, batch, choice),
        "points": lambda batch: build_many_points_table(store, batch, rule, period),
        "outliers": lambda batch: build_outliers_table(store, batch, rule, period),
        "events": lambda batch: build_events_table(store, batch, event_threshold),
    }
    if not choice.methods:
        builders |= {"best": build_empty_frame, "scores": build_empty_frame}
    return builders


def _check_replaceable(target: str, storage_options: StorageOptions) -> None:
    """Refuse an existing file that is no earlier export: the user did not choose its name."""
    with translate_remote_errors(target):
        filesystem, path = fsspec.url_to_fs(target, **(storage_options or {}))
        if not filesystem.exists(path):
            return
        with suppress(ValueError), filesystem.open(path) as file:  # not Parquet
            if PROVENANCE.encode() in (read_schema(file).metadata or {}):
                return
    raise InputError(
        f"Cannot write {redact(target)} (it exists and is no earlier export); choose another "
        "directory, or delete the file first."
    )
