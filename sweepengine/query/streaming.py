"""Tables that are built on demand: whole for a query, or frame by frame for `Result.stream`."""

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from sweepengine.arrays import Int64s
from sweepengine.query.provenance import record_arguments
from sweepengine.store.reader import Store

_VALUES_PER_FRAME = 2**18


class LazyTable(Protocol):
    """The table of a query whose arguments are validated, and whose rows are not read yet."""

    def to_frame(self) -> pd.DataFrame:
        """Build the whole table."""

    def iter_frames(self) -> Iterator[pd.DataFrame]:
        """Yield the table as one or more frames of bounded size."""


@dataclass(frozen=True)
class SeriesTable:
    """A table whose rows come series by series. `build_frame` takes indices of series."""

    store: Store
    series_indices: Int64s
    build_frame: Callable[[Int64s], pd.DataFrame]

    def to_frame(self) -> pd.DataFrame:
        return self.build_frame(self.series_indices)

    def iter_frames(self) -> Iterator[pd.DataFrame]:
        return map(self.build_frame, split_into_batches(self.store, self.series_indices))


@dataclass(frozen=True)
class SingleFrame:
    """A table that cannot be split, such as that of one series."""

    frame: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        return self.frame

    def iter_frames(self) -> Iterator[pd.DataFrame]:
        yield self.frame


def streamable[**Parameters](
    plan_table: Callable[Parameters, LazyTable],
) -> Callable[Parameters, pd.DataFrame]:
    """Make a query return its whole table. `Result.stream` calls `query.plan_table` instead."""

    @functools.wraps(plan_table)
    def query(*args: Parameters.args, **kwargs: Parameters.kwargs) -> pd.DataFrame:
        return plan_table(*args, **kwargs).to_frame()

    signature = inspect.signature(plan_table).replace(return_annotation=pd.DataFrame)
    vars(query).update(plan_table=plan_table, __signature__=signature)
    return record_arguments(query)


def split_into_batches(store: Store, series_indices: Int64s) -> list[Int64s]:
    """Split the series into one or more batches, for each of which any query's table is small."""
    cell_count = sum(int(np.prod(method.shape)) for method in store.manifest.methods.values())
    value_counts = store.plan("length")[series_indices] * store.plan("n_features")[series_indices]
    batch_indices = np.cumsum(np.maximum(value_counts, max(cell_count, 1))) // _VALUES_PER_FRAME
    return np.split(series_indices, np.flatnonzero(np.diff(batch_indices)) + 1)
