"""What all queries share: the store as it is now, and the series that are meant."""

import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from sweepengine.arrays import Int64s
from sweepengine.errors import InputError, UnfinishedWarning
from sweepengine.query.provenance import add_attrs, describe_call
from sweepengine.query.scope import (
    Names,
    Where,
    plan_has_coordinates,
    resolve_methods,
    resolve_series_index,
    resolve_series_indices,
)
from sweepengine.query.status import count_unfinished, has_status, read_statuses
from sweepengine.query.stored import StoredSeries
from sweepengine.store.reader import Store
from sweepengine.text import format_label

_PACKAGE_DIRECTORY = f"{Path(__file__).parents[1]}{os.sep}"


def warn_of_unfinished(message: str) -> None:
    """Issue an `UnfinishedWarning` that points at the first caller outside the package."""
    warnings.warn(message, UnfinishedWarning, skip_file_prefixes=(_PACKAGE_DIRECTORY,))


class Queries:
    """The base of `Result`, whose queries are grouped by subject."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def snapshot(self) -> Store:
        """The store as it is now, for the package's own figures and report."""
        self._store = store = self._store.fresh()
        return store

    def stream(self, query: str, *arguments: Any, **keywords: Any) -> Iterator[pd.DataFrame]:
        """A query's table as several frames, each of a few whole series, in bounded memory.

        Parameters
        ----------
        query
            The name of a query whose rows come series by series, such as "points" or "cleaned".
            The other arguments are that query's. A wide table comes some rows at a time.
        """
        planners = {
            name: member.plan_table
            for name in dir(type(self))
            if hasattr(member := getattr(type(self), name), "plan_table")
        }
        if query not in planners:
            raise InputError(f"Only the tables of {', '.join(planners)} can be streamed.")
        table = planners[query](self, *arguments, **keywords)
        attrs = describe_call(planners[query], (self, *arguments), keywords)
        yield from add_attrs(table.iter_frames(), attrs)

    def _resolve_one_series(self, series: str | None) -> StoredSeries:
        store = self.snapshot()
        return StoredSeries(store, resolve_series_index(store, series))

    def _is_single_series(self, series: Names) -> bool:
        store = self.snapshot()
        if series is None:
            return store.manifest.n_series == 1
        is_key = isinstance(series, str | tuple) or not isinstance(series, Iterable)
        return is_key and store.position(format_label(series)) is not None

    def _resolve_many_series(
        self, series: Names, where: Where, status: Names = None, method: Names = None
    ) -> tuple[Store, Int64s]:
        """The series that a query is about. Warns of those that are left without an answer."""
        store, series_indices = self._filter_series(series, where, status, method)
        if status is None:
            lacks_coordinates = where and not plan_has_coordinates(store)
            named_indices = (
                resolve_series_indices(store, series) if lacks_coordinates else series_indices
            )
            if count := count_unfinished(
                store, named_indices, series_indices, resolve_methods(store, method)
            ):
                warn_of_unfinished(
                    f"{count:,} series pending or failed, so the answer is incomplete; "
                    "see `sweepengine status`."
                )
        return store, series_indices

    def _filter_series(
        self, series: Names, where: Where, status: Names, method: Names
    ) -> tuple[Store, Int64s]:
        store = self.snapshot()
        series_indices = resolve_series_indices(store, series, where)
        if status is not None:
            series_statuses = read_statuses(store, series_indices, resolve_methods(store, method))[
                0
            ]
            series_indices = series_indices[has_status(series_statuses, status)]
        return store, series_indices
