"""`Result`, which offers every query of a store and answers from the series finished so far."""

import json
import os
import sys
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
lazy import xarray

from sweepengine.errors import InputError
from sweepengine.query.cleaning.queries import CleaningQueries
from sweepengine.query.notebook import NotebookDisplay
from sweepengine.query.outliers.rules import Rule
from sweepengine.query.output.files import StorageOptions, Target
from sweepengine.query.output.tables import export
from sweepengine.query.overview import format_overview
from sweepengine.query.provenance import describe_call, record_arguments
from sweepengine.query.scope import Names, Where, list_grid_names, resolve_methods
from sweepengine.query.status import UNREAD, append_unread_inputs, build_status_table, has_status
from sweepengine.series import About
lazy from sweepengine.engine.display.summary import Summary
lazy from sweepengine.query.fields.dataset import build_dataset
lazy from sweepengine.query.output.datasets import export_dataset
lazy from sweepengine.query.output.sql_tables import write_tables


class Result(NotebookDisplay, CleaningQueries):
    """A sweep's results, read from its store as they are asked for. Nothing here writes to it.

    The queries share these arguments.

    series
        In a query about one series, its name, which may be left out if the store has no other.
        In a query about many, names or patterns such as "host-*"; all by default.
    where
        Coordinates of gridded input, each a value or a range: ``{"lat": (30, 60)}``.
    status
        One status or several, as `status` and `best` show them.
    start, end
        Dates or numbers, both included. "-1d" is a day before the store's present.
    method
        One method or several; all by default. A tie between methods goes to the first swept.
    criterion
        "silhouette", "silhouette_without_noise", "dbcv", "calinski_harabasz" or "davies_bouldin".
        One that the sweep did not compute is computed from the stored labelings.
    **choice
        `criterion`, the constraints of `best`, parameters such as ``eps=0.3``, and `detrend`,
        `transform`, `standardize` and `refined`. All of a method's parameters name a cell;
        otherwise the best cell that fits is meant.
    **options
        A rule's settings (see `outliers`), `method`, and the keywords of `choice`.
    """

    summary: Summary | None = None  # how the run went, where `sweep` made this result

    def __repr__(self) -> str:
        return format_overview(self.snapshot())

    @property
    def dataset(self) -> xarray.Dataset:
        """The store as a lazy Dataset, to select from by a series' name or a parameter's value."""
        store = self.snapshot()
        dataset: xarray.Dataset = xarray.open_zarr(**store.files.get_xarray_arguments())
        for axis in store.manifest.shared_axes:
            if axis.name in dataset.coords:  # a store of format 1 has none
                dataset = dataset.set_xindex(axis.name)
        return dataset.chunk(series=store.manifest.block)  # the plan has longer chunks

    @property
    def series(self) -> list[str]:
        """The names of the series."""
        return list(self.snapshot().plan("series"))

    @property
    def methods(self) -> list[str]:
        """The names of the methods, in the order in which they were swept."""
        return list_grid_names(self.snapshot())

    def about(self, series: str | None = None) -> About:
        """A series' feature names, units, time zone and coordinates."""
        return self._resolve_one_series(series).about

    @record_arguments
    def status(
        self,
        series: Names = None,
        *,
        method: Names = None,
        status: Names = None,
        where: Where = None,
    ) -> pd.DataFrame:
        """A row per series: `status`, `n_rows`, `n_points`, each method's status, and `reason`.

        `notes` says which values were read as missing, and why new input was not merged. Unless
        `series` or `where` is given, each unreadable file has a row too, with the status "unread".
        """
        store, series_indices = self._filter_series(series, where, status, method)
        table = build_status_table(store, series_indices, resolve_methods(store, method))
        if series is None and not where and has_status(np.array([UNREAD]), status)[0]:
            return append_unread_inputs(table, store)
        return table

    @record_arguments
    def to_xarray(
        self,
        series: Names = None,
        *,
        variable: str | None = None,
        where: Where = None,
        rule: str | None = None,
        **options: Any,
    ) -> xarray.Dataset:
        """The results as a lazy Dataset, on the input's own dimensions and coordinates.

        Per series it has `status`, `structure`, `method`, `n_clusters`, `silhouette`, the best
        cell's parameters, `n_outliers`, `n_events` and `top_score`; per point `value`, `label`,
        `score`, `outlier`, `event_score` and `cleaned`. What was not judged is NaN. Input that is
        not gridded gives `(series, time)`, or `(series, row)` if the series share no times.

        Parameters
        ----------
        variable
            One of several gridded variables. By default all lie along a dimension `variable`, or
            give results such as `sst_n_outliers` if they differ in their dimensions.
        """
        store, series_indices = self._resolve_many_series(series, where)
        return build_dataset(store, series_indices, Rule.of(store, rule, **options), variable)

    def provenance(self) -> dict[str, Any]:
        """How the results came about, ready for JSON: inputs, settings, versions and runs."""
        return dict(json.loads(json.dumps(self.snapshot().provenance())))  # lists for tuples

    def export_tables(
        self,
        directory: Target,
        *,
        series: Names = None,
        where: Where = None,
        storage_options: StorageOptions = None,
        **options: Any,
    ) -> None:
        """Write `series`, `best`, `scores`, `points`, `outliers` and `events` as Parquet files.

        The tables are streamed, and all come from one snapshot of the store.

        Parameters
        ----------
        directory
            A path or URL. It is created if necessary. Only earlier exports in it are replaced.
        **options
            `rule` and its settings, and the choice of the cell, as for `outliers`.
        """
        store, series_indices = self._resolve_many_series(series, where)
        arguments = {"series": series, "where": where, **options}
        attrs = describe_call(Result.export_tables, (self,), arguments)
        write_tables(
            store, series_indices, Rule.of(store, **options), directory, storage_options, attrs
        )

    def export(
        self,
        table: pd.DataFrame | Iterable[pd.DataFrame] | xarray.Dataset,
        target: Target | BinaryIO,
        format: str | None = None,
        *,
        storage_options: StorageOptions = None,
    ) -> None:
        """Write the answer of any query, whole or not at all.

        Parameters
        ----------
        table
            What a query, `stream` or `to_xarray` returned.
        target
            A path, a URL, or a file open for bytes. Never an input of the store, or a file in it.
        format
            "table", "csv", "json" or "parquet"; by default what the path's suffix says. JSON and
            Parquet keep text exactly. The others spell out control characters, and CSV puts an
            apostrophe before text that a spreadsheet would run as a formula. A Dataset is written
            as "netcdf" or "zarr".
        storage_options
            For fsspec, where `target` is a URL.
        """
        if not ((xr := sys.modules.get("xarray")) and isinstance(table, xr.Dataset)):
            export(table, target, format, self.snapshot(), storage_options)
            return
        if not isinstance(target, str | os.PathLike):
            raise InputError("NetCDF and Zarr cannot be written to an open file; give a path.")
        export_dataset(table, target, format, self.snapshot(), storage_options)
