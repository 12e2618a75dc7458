"""A Dask cluster of threads that leaves the process as it found it, even beside other runs.

Kernels release the GIL, so threads scale, and need no port and no `__main__` guard.
"""

import logging
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
import numpy as np
from distributed import Client, LocalCluster, Worker, utils
from threadpoolctl import threadpool_limits

from sweepengine.engine import compat
from sweepengine.engine.cluster.interrupts import SignalSafeExitStack, defer_interrupts
from sweepengine.engine.cluster.task_context import get_worker_pool
from sweepengine.methods.quiet import suppress_thread_warnings
from sweepengine.shared_change import RefCountedContext

_MALLOC_BLOCK_BYTES = 31 * 2**20  # just under the maximum of the dynamic M_MMAP_THRESHOLD
_LOOPBACK = "127.0.0.1:0"
_SETTINGS: dict[str, Any] = {
    "temporary-directory": None,  # nothing spills, and the user's may exist only on compute nodes
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.disk": False,
    # Each of these timers takes the GIL up to 50 times a second, to watch or balance one worker.
    "distributed.admin.tick.interval": "2s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.scheduler.work-stealing": False,
    # Dask always opens HTTP ports; these are on loopback and serve nothing.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Nothing is on a network, and a compiler or a sleeping laptop must not count as a death.
    "distributed.scheduler.worker-ttl": None,
    "distributed.comm.require-encryption": False,
}
_settings_lock = threading.Lock()
local_tasks: dict[str, dict[str, Callable[..., Any]]] = {}  # by client, then by task


@contextmanager
def _silence_dask_logs() -> Iterator[None]:
    """Records would reach the user's handlers, and one with a traceback keeps a worker alive."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with utils.silence_logging_cmgr(logging.CRITICAL):  # some loggers have their own level
            yield
    finally:
        logger.setLevel(level)


no_dask_logs = RefCountedContext(_silence_dask_logs)
_one_blas_thread = RefCountedContext(lambda: threadpool_limits(1, "blas"))


@contextmanager
def apply_dask_settings(settings: dict[str, Any]) -> Iterator[None]:
    """Dask's settings belong to the process, so two threads would restore each other's."""
    with _settings_lock, dask.config.set(settings):
        yield


@contextmanager
def start_embedded_client(threads: int) -> Iterator[Client]:
    # Once glibc has freed a block this large, it keeps smaller ones for reuse instead of returning
    # them to the system, which spares a sweep most of its page faults.
    np.empty(_MALLOC_BLOCK_BYTES, np.uint8)
    with SignalSafeExitStack() as stack:
        with defer_interrupts():  # or half a cluster would be left, which nothing closes
            stack.enter_context(no_dask_logs)
            stack.enter_context(_one_blas_thread)  # Dask already fills the cores
            client, worker = _start_cluster(threads, stack)
            stack.callback(get_worker_pool(worker).close)
            local_tasks[client.id] = {}
            stack.callback(local_tasks.pop, client.id)
        try:
            yield client
        except BaseException:
            client.sync(worker.close, executor_wait=False)  # not waiting for kernels to return
            raise


def run_local_task(task_key: tuple[str, str], *arguments: Any) -> Any:
    """A task whose first argument stayed in this process, unpickled. Here no task runs twice."""
    client_id, key = task_key
    return local_tasks[client_id].pop(key)(*arguments)


def _start_cluster(threads: int, stack: ExitStack) -> tuple[Client, Worker]:
    # `suppress_thread_warnings` keeps other runs from saving or restoring the warning filters
    # in the meantime.
    with (
        apply_dask_settings(_get_default_settings() | _SETTINGS),
        suppress_thread_warnings(),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", module="distributed")  # about unused addresses
        warnings.filterwarnings("ignore", "Creating scratch directories")
        local = LocalCluster(
            n_workers=1,
            threads_per_worker=threads,
            processes=False,
            memory_limit=0,  # the process also holds the user's data; never pause for it
            dashboard_address=_LOOPBACK,
            worker_dashboard_address=_LOOPBACK,
            scheduler_kwargs={"dashboard": False},
            dashboard=False,
            silence_logs=False,
        )
        (worker,) = local.workers.values()
        assert local.scheduler
        stack.callback(
            _remove_from_import_path, [local.scheduler.local_directory, worker.local_directory]
        )
        stack.enter_context(local)
        # Dask leaves a stream's batching timer set as it stops this loop, which is ours alone. If
        # that fires in the loop's last turn, asyncio reports a TimeoutError that nobody retrieved.
        local.loop.asyncio_loop.set_exception_handler(lambda *_: None)  # type: ignore[union-attr]
        return stack.enter_context(Client(local, set_as_default=False)), worker


def _get_default_settings() -> dict[str, Any]:
    """The user's settings are for other clusters: a lifetime or an idle timeout would end ours."""
    defaults = dask.config.merge(*dask.config.defaults)["distributed"]
    return {f"distributed.{role}": defaults[role] for role in ("scheduler", "worker")}


def _remove_from_import_path(scratch_directories: list[str]) -> None:
    for (
        directory
    ) in scratch_directories:  # Dask takes one off the import path only if it is first there
        with suppress(ValueError):
            sys.path.remove(directory)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=compat.renew_offload_pool)
