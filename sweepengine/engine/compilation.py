"""Compiling kernels in parallel, which takes processes because numba compiles under one lock.

A workload is a small computation that calls kernels. Every process runs all the workloads, each in
a thread, and the cache's file locks give each missing kernel to the first process that is free.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue

from sweepengine.errors import InputError
from sweepengine.kernels.cache import cache_miss_context
from sweepengine.processes.pool import ProcessPool
from sweepengine.resources import get_cpu_count, get_memory_limit

type Workload = Callable[[], object]

_BYTES_PER_PROCESS = 10**9
_PROCESS_LIMIT_VARIABLE = "SWEEPENGINE_COMPILE_PROCESSES"


def choose_process_count(max_count: int) -> int:
    """Return how many processes may compile at once, the caller's included."""
    limit = os.environ.get(_PROCESS_LIMIT_VARIABLE) or str(max_count)
    if not limit.isdecimal() or int(limit) < 1:
        raise InputError(f"{_PROCESS_LIMIT_VARIABLE} must be an integer >= 1, got {limit!r}.")
    memory_count = get_memory_limit() // _BYTES_PER_PROCESS
    return max(1, min(max_count, int(limit), get_cpu_count(), memory_count))


def compile_in_processes(
    pool: ProcessPool,
    workloads: Sequence[Workload],
    process_count: int,
    on_kernel: Callable[[str], None],
) -> None:
    """Run the workloads in children of `pool`, and report each missing kernel to `on_kernel`."""

    def run_process(_: int) -> None:
        for kernel_name in pool.stream(_run_workloads, workloads):
            on_kernel(kernel_name)

    with ThreadPoolExecutor(process_count) as threads:
        list(threads.map(run_process, range(process_count)))


def _run_workloads(workloads: Sequence[Workload]) -> Iterator[str]:
    """Run each workload in a thread, and yield the name of each kernel that is not cached."""
    kernel_names = SimpleQueue[str | None]()  # None for each workload that has ended

    @contextmanager
    def report_miss(kernel_name: str) -> Iterator[None]:
        kernel_names.put(kernel_name)
        yield

    def run_workload(workload: Workload) -> None:
        try:
            with cache_miss_context.set(report_miss):
                workload()
        finally:
            kernel_names.put(None)

    with ThreadPoolExecutor(len(workloads)) as threads:
        outcomes = threads.map(run_workload, workloads)
        for _ in workloads:
            yield from iter(kernel_names.get, None)
        list(outcomes)  # raises what a workload raised
