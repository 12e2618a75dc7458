"""What surrounds every task on a worker: a pool of child processes, and reports of compilation."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from distributed import Worker, get_worker

from sweepengine.kernels.cache import cache_miss_context
from sweepengine.processes.pool import ProcessPool, task_pool
from sweepengine.resources import get_memory_limit

COMPILATION_TOPIC = "sweepengine-compilation"  # events: a kernel's name, and whether it is pending

_pools = WeakKeyDictionary[Worker, ProcessPool]()
_pools_lock = threading.Lock()


def run_task(task: Callable[..., Any], *arguments: Any) -> Any:
    worker = get_worker()
    with (
        task_pool.set(get_worker_pool(worker)),
        cache_miss_context.set(partial(_report_compilation, worker)),
    ):
        return task(*arguments)


def get_worker_pool(worker: Worker) -> ProcessPool:
    with _pools_lock:
        if worker not in _pools:
            system_limit = get_memory_limit()
            limit = min(worker.memory_manager.memory_limit or system_limit, system_limit)
            _pools[worker] = ProcessPool(limit)
        return _pools[worker]


@contextmanager
def _report_compilation(worker: Worker, kernel_name: str) -> Iterator[None]:
    worker.log_event(COMPILATION_TOPIC, [kernel_name, True])
    try:
        yield
    finally:
        worker.log_event(COMPILATION_TOPIC, [kernel_name, False])
