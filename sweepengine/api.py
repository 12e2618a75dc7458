"""The entry points. The engine is imported only by those that sweep, so that queries start fast."""

import dataclasses
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal

import numpy as np
lazy import pandas as pd
lazy from distributed import Client

from sweepengine.errors import InputError
from sweepengine.garbage_collection import reduce_collections
from sweepengine.methods.grid import Grid
from sweepengine.methods.scoring.functions import Function
from sweepengine.query.result import Result
from sweepengine.query.scope import normalize_names, resolve_series_indices
from sweepengine.store.checking.verify import Damage, verify_files
from sweepengine.store.files import open_backend
from sweepengine.store.reader import Store
from sweepengine.store.writing import lock
lazy from sweepengine.engine.plan.estimate import Forecast, forecast
lazy from sweepengine.engine.request import Request
lazy from sweepengine.engine.run import repair, run_sweep
lazy from sweepengine.methods.grids.dbscan import DBSCANGrid
lazy from sweepengine.methods.grids.kmeans import KMeansGrid
lazy from sweepengine.query.comparison import build_comparison_table
lazy from sweepengine.readers import ReadOptions, Source, find_sources
lazy from sweepengine.store.removal import remove_positions
lazy from sweepengine.store.writing.migration import migrate_store


@reduce_collections()
def sweep(
    data: Any,
    grids: Grid | Sequence[Grid] | None = None,
    *,
    store: Any = None,
    standardize: bool | Sequence[bool] = True,
    detrend: str | Sequence[str | None] | None = None,
    transform: str | Sequence[str | None] | None = None,
    refine: bool = False,
    client: Client | str | None = None,
    workers: int | None = None,
    criteria: str | Function | Sequence[str | Function] = (),
    keep_labels: Literal["all", "best"] = "all",
    exact: bool = False,
    windows: int | Sequence[int] | None = None,
    peers: bool = False,
    replace: bool = False,
    retention: str | timedelta | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool | None = None,
    **reading: Any,
) -> Result:
    """Score every cell of the grids for every series, and store the results.

    On an existing store this resumes: finished series are kept, and new series, methods and
    preparations are added. New and corrected rows are merged into their series by time.

    Parameters
    ----------
    data
        A path, URL, glob, folder or list of them; a mapping of name to array, Series or DataFrame;
        a DataFrame; an xarray DataArray or Dataset; or one array.
    grids
        One grid or several. The default is ``[DBSCANGrid(), KMeansGrid()]``.
    store
        A path, URL or Zarr store. None keeps the result in memory.
    standardize
        Scale each feature to mean 0 and standard deviation 1. A list of values, here or for
        `detrend` or `transform`, makes the setting an axis of every grid.
    detrend
        "linear", "savgol", "emd", "median" or "auto".
    transform
        "log", "rank" or "minmax", applied after `detrend` and before `standardize`.
    refine
        Also sweep a finer grid around each series' own winner.
    client
        A ``distributed.Client`` or a scheduler's address. The default is the active client, or
        else a cluster of threads in this process.
    workers
        The number of those threads. The default is one per core.
    criteria
        Criteria to compute besides `auto` and the silhouette: names, or functions
        ``f(points, labels) -> float`` for which higher is better, stored under ``f.__name__``.
    keep_labels
        "best" keeps only the labels of each method's winners by `auto` and by the silhouette.
    exact
        Compute the silhouette exactly even for very large series of several features.
    windows
        The lengths, in points, of the windows in which events are sought. By default they are
        derived from each series; ``()`` seeks no events.
    peers
        Sweep with each series as one point, to find the series unlike the others.
    replace
        Make each series equal its input, dropping the stored rows that the input lacks, and redo
        the results whose settings differ, which is otherwise refused.
    retention
        A duration such as "30d". Drops each series' rows that are older than this, counted from
        the store's present.
    storage_options
        Passed to fsspec for the URLs of the store and the input, and never stored. Where the store
        is a URL, input of another protocol does not get them.
    progress
        False says nothing. Where there is no terminal for a bar, True logs progress more often.
    **reading
        How to read the input: ``time``, ``value``, ``id``, ``features``, ``layout``, ``missing``
        and the other options of the command line.

    Returns
    -------
    Result
        Its ``summary`` says how the run went.
    """
    request = _build_request(
        grids, standardize, detrend, criteria, keep_labels, exact, windows, transform, refine
    )
    # The options of a remote store would make no sense to, and must not reach, another service.
    protocol = store.partition("://")[0] if isinstance(store, str) and "://" in store else "*"
    sources = _find_sources(data, reading, {protocol: storage_options or {}})
    files = open_backend(store, storage_options)
    summary = run_sweep(
        request,
        sources,
        files,
        client=client,
        workers=workers,
        peers=peers,
        replace=replace,
        retention=retention,
        progress=progress,
    )
    result = Result(Store.open(files))
    result.summary = summary
    return result


def dry_run(
    data: Any,
    grids: Grid | Sequence[Grid] | None = None,
    *,
    standardize: bool | Sequence[bool] = True,
    detrend: str | Sequence[str | None] | None = None,
    transform: str | Sequence[str | None] | None = None,
    refine: bool = False,
    workers: int | None = None,
    criteria: str | Function | Sequence[str | Function] = (),
    keep_labels: Literal["all", "best"] = "all",
    exact: bool = False,
    windows: int | Sequence[int] | None = None,
    peers: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    **reading: Any,
) -> Forecast:
    """Read the input as `sweep` would, and estimate the time and the store's size. Print it."""
    request = _build_request(
        grids, standardize, detrend, criteria, keep_labels, exact, windows, transform, refine
    )
    return forecast(
        request, _find_sources(data, reading, {"*": storage_options or {}}), workers, peers
    )


def open(store: Any, storage_options: Mapping[str, Any] | None = None) -> Result:
    """Open a store for queries. This computes and writes nothing, and a run may still be going."""
    opened = Store.open(open_backend(store, storage_options))
    opened.position("")  # index the names now, so that no later query pays for their number
    return Result(opened)


def compare_results(before: Any, after: Any) -> pd.DataFrame:
    """List the series whose data, winner, labels or events differ between two stores.

    Parameters
    ----------
    before, after
        Each a `Result`, or a store as `open` takes it.

    Returns
    -------
    DataFrame
        `series`; `change` ("added", "removed" or "changed"); the winners' `method`, parameters and
        `n_clusters`, with the suffixes `_before` and `_after`; `ari`, the adjusted Rand index of
        their labels over the rows that both have; and `new_event_count` and `vanished_event_count`,
        the events that overlap none on the other side.
    """
    results = (side if isinstance(side, Result) else open(side) for side in (before, after))
    return build_comparison_table(*(result.snapshot() for result in results))


def verify(store: Any, storage_options: Mapping[str, Any] | None = None) -> Damage:
    """Check every chunk of a store, and repair what can be repaired without the input.

    Damaged chunks are restored from a second copy or computed again from the stored points. Where
    the points themselves are damaged, the next sweep of their input repairs them.
    """
    files = open_backend(store, storage_options)
    damage = verify_files(files)
    if not (damage.series and damage.marked):
        return damage
    left = set(repair(files))
    return dataclasses.replace(
        damage, repaired=[name for name in damage.series if name not in left]
    )


def remove_series(
    store: Any, series: str | Sequence[str], storage_options: Mapping[str, Any] | None = None
) -> list[str]:
    """Remove series and their results, by names or patterns, and return the removed names.

    Later sweeps leave out a removed series that has stopped, until its input has new readings.
    """
    if not normalize_names(series):
        raise InputError("`series` is empty; give names or patterns, or '*' for all series.")
    files = open_backend(store, storage_options)
    Store.open(files)  # the lock would create a store where there is none
    with lock.lock_store(files) as lease:
        opened = Store.open(files)
        positions = np.unique(resolve_series_indices(opened, series))
        names: list[str] = opened.plan("series")[positions].tolist()
        remove_positions(lease, migrate_store(lease, opened), positions.tolist())
    return names


def unlock(store: Any, storage_options: Mapping[str, Any] | None = None) -> int:
    """Clear the lock that a dead run left on another host. Returns how many locks there were."""
    return lock.unlock(open_backend(store, storage_options))


def _build_request(grids: Grid | Sequence[Grid] | None, *settings: Any) -> Request:
    return Request.checked([DBSCANGrid(), KMeansGrid()] if grids is None else grids, *settings)


def _find_sources(data: Any, reading: dict[str, Any], storage: dict[str, Any]) -> list[Source]:
    known = [option.name for option in dataclasses.fields(ReadOptions)]
    if unknown := sorted(reading.keys() - known):
        raise InputError(
            f"{unknown[0]}= is not a keyword of sweep; those for reading are {', '.join(known)}."
        )
    return find_sources(data, ReadOptions(**reading), storage)
