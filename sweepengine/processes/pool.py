"""A pool with one child process for each thread that is calling it."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from math import inf
from typing import Any

import psutil

from sweepengine.processes.child import ChildDiedError, ChildProcess, UnloadableRequestError
from sweepengine.processes.pickling import list_modules_being_imported, pickle_request

_MONITOR_INTERVAL_SECONDS = 0.05
_IDLE_TIMEOUT_SECONDS = 30.0
_MAX_MEMORY_FRACTION = 0.9
_MIN_GROWTH_FRACTION = 0.1  # of the limit: a child that has grown less is not the cause


class PoolClosedError(Exception):
    """The run that owned the pool has ended."""


class ProcessPool:
    """Children start on demand. `memory_limit`, in bytes, covers them and this process."""

    def __init__(self, memory_limit: float = inf) -> None:
        self._memory_limit = memory_limit
        self._modules_by_value = frozenset(list_modules_being_imported())
        self._lock = threading.Lock()
        self._busy: set[ChildProcess] = set()
        self._idle_since: dict[ChildProcess, float] = {}
        self._monitor: threading.Thread | None = None
        self._closed = threading.Event()

    def call[Value](self, function: Callable[..., Value], *arguments: Any) -> Value:
        (value,) = self.stream(_yield_result, function, arguments)
        return value  # type: ignore[no-any-return]

    def stream[Item](
        self, function: Callable[..., Iterable[Item]], *arguments: Any, timeout: float = inf
    ) -> Iterator[Item]:
        """Iterate over `function(*arguments)` in a child, allowing `timeout` seconds per item."""
        while True:
            modules_by_value = self._modules_by_value
            request = pickle_request((function, arguments), modules_by_value)
            try:
                with self._acquire_child() as child:
                    yield from child.stream(request, timeout)
                return
            except UnloadableRequestError as error:
                if not error.missing_module or error.missing_module in modules_by_value:
                    raise
                self._modules_by_value |= {error.missing_module}

    def close(self) -> None:
        """Kill every child. Calls in progress and later calls raise `PoolClosedError`."""
        with self._lock:
            self._closed.set()
            for child in self._busy:
                child.kill("closed")
            while self._idle_since:
                self._idle_since.popitem()[0].close()
            monitor = self._monitor
        if monitor:
            monitor.join()

    @contextmanager
    def _acquire_child(self) -> Iterator[ChildProcess]:
        with self._lock:
            if self._closed.is_set():
                raise PoolClosedError
            self._close_expired_children()
            child = self._idle_since.popitem()[0] if self._idle_since else ChildProcess()
            self._busy.add(child)
            if not self._monitor:
                self._monitor = threading.Thread(target=self._monitor_children, daemon=True)
                self._monitor.start()
        try:
            yield child
        except ChildDiedError:
            if self._closed.is_set():
                raise PoolClosedError from None
            raise
        finally:
            with self._lock:
                self._busy.remove(child)
                if child.is_reusable() and not self._closed.is_set():
                    self._idle_since[child] = time.monotonic()
                else:
                    child.close()

    def _monitor_children(self) -> None:
        while not self._closed.wait(_MONITOR_INTERVAL_SECONDS):
            with self._lock:
                for child in self._busy:
                    child.enforce_timeout()
                self._enforce_memory_limit()
                self._close_expired_children()
                if not (self._busy or self._idle_since):
                    self._monitor = None
                    return

    def _close_expired_children(self) -> None:
        for child, idle_since in list(self._idle_since.items()):
            if time.monotonic() - idle_since > _IDLE_TIMEOUT_SECONDS or not child.is_reusable():
                del self._idle_since[child]
                child.close()

    def _enforce_memory_limit(self) -> None:
        """Kill the child that has grown most, before the system kills the whole job."""
        usage = {child: child.measure_memory() for child in (*self._busy, *self._idle_since)}
        total, limit = psutil.Process().memory_info().rss + sum(usage.values()), self._memory_limit
        if total < _MAX_MEMORY_FRACTION * limit or not self._busy:
            return
        child = max(self._busy, key=lambda child: usage[child] - child.initial_memory)
        if usage[child] - child.initial_memory > _MIN_GROWTH_FRACTION * limit:
            child.kill(
                f"MemoryError: stopped at {usage[child] / 1e9:.2g} GB, on a worker with a memory "
                f"limit of {limit / 1e9:.2g} GB"
            )


# Set by the engine for the duration of each task.
task_pool = ContextVar[ProcessPool | None]("task_pool", default=None)


def get_pool() -> ProcessPool:
    """Return the current task's pool or, outside a task, this process's."""
    return task_pool.get() or _get_process_pool(os.getpid())


@cache
def _get_process_pool(pid: int) -> ProcessPool:
    """Keyed by `pid`, since a forked process must not use its parent's children."""
    return ProcessPool()


def _yield_result(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Iterator[Any]:
    yield function(*arguments)
