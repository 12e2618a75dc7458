"""Getting a run's cluster: the user's, or one of threads inside this process."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from distributed import Client, default_client, get_worker, worker_client

from sweepengine.engine.cluster.embedded import no_dask_logs, start_embedded_client
from sweepengine.engine.cluster.session import Cluster
from sweepengine.engine.sendable import require_sendable
from sweepengine.errors import ClusterError, InputError
from sweepengine.methods.grid import Grid
from sweepengine.resources import get_cpu_count
from sweepengine.store.credentials import redact


def check_sendable(grids: Iterable[Grid]) -> None:
    """Threads need no pickling, but a sweep that runs on them should run on any cluster."""
    remedy = "Define its estimator in a module, and open files, locks and connections inside fit."
    for grid in grids:
        require_sendable(grid, f"The {grid.name} grid", remedy)


@contextmanager
def connect_cluster(
    client: Client | str | None, workers: int | None, say: Callable[[str], None]
) -> Iterator[Cluster]:
    if workers is not None and (not isinstance(workers, int) or workers < 1):
        raise InputError(f"workers must be a whole number >= 1, got {workers!r}.")
    if workers and client is not None:
        raise InputError("workers sizes the embedded cluster; omit it when you give a scheduler.")
    if client is None and not workers:
        with suppress(ValueError):
            client = default_client()
    if isinstance(client, Client):
        if client.asynchronous:
            raise ClusterError(
                "The Dask client is asynchronous, and sweep blocks; give workers= for threads, or "
                "the address of a scheduler in another process."
            )
        if client.status != "running":
            raise ClusterError("The Dask client is closed; connect a new one, or omit it.")
        with _release_task_thread():
            yield Cluster(client, say)
    elif client is None:
        with start_embedded_client(threads := workers or get_cpu_count()) as owned_client:
            yield Cluster(owned_client, say, threads)
    else:
        try:
            owned_client = Client(client, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise ClusterError(
                f"Cannot reach the scheduler at {redact(str(client))} ({redact(str(error))}); "
                "check the address, and that `dask scheduler` runs there."
            ) from None
        try:
            with _release_task_thread():
                yield Cluster(owned_client, say)
        finally:
            with no_dask_logs:  # closing logs a traceback if the scheduler has died
                owned_client.close()


def _release_task_thread() -> AbstractContextManager[object]:
    """Inside a Dask task, give up its thread, for which the sweep's own tasks may be waiting."""
    try:
        get_worker()
    except ValueError:
        return nullcontext()
    return worker_client()
