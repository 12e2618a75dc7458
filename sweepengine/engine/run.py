"""One run, from sources to a finished store: scan, plan, sweep, publish."""

import dataclasses
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from datetime import timedelta

from distributed import Client

from sweepengine.engine.cluster.connect import check_sendable, connect_cluster
from sweepengine.engine.cluster.session import Cluster
from sweepengine.engine.display.progress import Progress
from sweepengine.engine.display.summary import Summary
from sweepengine.engine.execute.execution import Execution
from sweepengine.engine.plan.cache import evict_readings
from sweepengine.engine.plan.identity import as_stored
from sweepengine.engine.plan.plan import make_plan
from sweepengine.engine.plan.retention import parse_retention
from sweepengine.engine.plan.scan import Scan, build_empty_input_error
from sweepengine.engine.record import append_run
from sweepengine.engine.request import Request
from sweepengine.readers import Source
from sweepengine.store.checking.verify import list_series_in_chunks
from sweepengine.store.files import StorageBackend
from sweepengine.store.reader import Store
from sweepengine.store.writing.lock import check_free, lock_store
from sweepengine.store.writing.migration import migrate_store
from sweepengine.store.writing.transaction import Transaction


def run_sweep(
    request: Request,
    sources: Sequence[Source],
    files: StorageBackend,
    *,
    client: Client | str | None = None,
    workers: int | None = None,
    peers: bool = False,
    replace: bool = False,
    retention: str | timedelta | None = None,
    progress: bool | None = None,
) -> Summary:
    began = time.monotonic()
    retention_seconds = parse_retention(retention)
    check_sendable(request.grids.values())
    check_free(files)
    with ExitStack() as stack:
        shown = stack.enter_context(Progress(progress))
        cluster = stack.enter_context(connect_cluster(client, workers, shown.say))
        cluster.refresh()
        cluster.check_workers(None)
        scan = Scan(as_stored(sources, files), cluster)
        stack.callback(_clear_reading_caches, cluster, scan)
        scan.list_input(peers)
        is_unusable = bool(sources) and not scan.found.entries
        if is_unusable and not Store.find(files):
            raise build_empty_input_error(scan.found)
        lease = stack.enter_context(lock_store(files))
        cluster.check_workers(lease if files.shared else None)
        store = Store.find(files)
        record = append_run(store, request, scan)
        if store and is_unusable:
            store = migrate_store(lease, store)
            ledger = Transaction(lease, store.snapshot.catalog, store.manifest)
            ledger.set_record(record)
            ledger.publish()
            raise build_empty_input_error(scan.found)
        plan = make_plan(request, scan, store, replace, retention_seconds)
        execution = Execution(
            plan, scan, store and migrate_store(lease, store), lease, cluster, shown
        )
        execution.run(record)
    summary = execution.summary(tuple(request.grids), time.monotonic() - began)
    grid_names = dict.fromkeys(method.grid_name for method in request.methods.values())
    return dataclasses.replace(summary, methods=tuple(grid_names))


def repair(files: StorageBackend) -> list[str]:
    """Compute the chunks that `verify` noted again, and name the series that still lack some."""
    store = Store.open(files)
    if store.snapshot.catalog.damaged:
        request = Request(
            {}, store.manifest.preparation, store.manifest.detection, (), "all", False
        )
        run_sweep(request, [], files)
        store = store.fresh()
    return list_series_in_chunks(store, store.snapshot.catalog.damaged)


def _clear_reading_caches(cluster: Cluster, scan: Scan) -> None:
    evict_readings(scan.run)
    if scan.on_workers and not cluster.embedded and cluster.client.status == "running":
        with suppress(Exception):  # only memory is at stake, and the cluster may be gone
            cluster.client.run(evict_readings, scan.run)
