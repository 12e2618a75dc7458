"""The parent's side of one child process."""

import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from math import inf
from typing import Any

import psutil

from sweepengine.processes.server import HANDSHAKE, Reply, write_message

# Dask's default makes glibc return every large array to the system, which slows a sweep by 40%.
MALLOC_SETTINGS = {"MALLOC_TRIM_THRESHOLD_": "67108864", "MALLOC_MMAP_THRESHOLD_": "33554432"}
# There is one child per core, so each library gets one thread.
_THREAD_LIMITS = dict.fromkeys(
    [
        *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"),
        *("VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS", "LOKY_MAX_CPU_COUNT"),
    ],
    "1",
)
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from sweepengine.processes.server import serve_requests; serve_requests(int(sys.argv[1]))"
)


class ChildDiedError(Exception):
    """The child crashed, or was killed for exceeding a timeout or a memory limit."""


class UnloadableRequestError(Exception):
    """The child cannot unpickle a request."""

    def __init__(self, cause: str, missing_module: str | None = None) -> None:
        super().__init__(f"a child process cannot unpickle the code that it is to run ({cause})")
        self.missing_module = missing_module


class ChildProcess:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _BOOTSTRAP, str(os.getpid()), *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | MALLOC_SETTINGS | _THREAD_LIMITS,
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
        self._status = psutil.Process(self._process.pid)
        self._has_handshake = False
        self._is_running_request = False
        self._kill_reason = ""
        self._timeout = self._deadline = inf
        self.initial_memory = inf  # in bytes, when the current request had been loaded

    def stream(self, request: bytes, timeout: float) -> Iterator[Any]:
        """Yield the items of a pickled generator call. Each is due within `timeout` seconds."""
        self._timeout, self.initial_memory = timeout, inf
        kind, value = self._receive(request)
        if kind is Reply.UNLOADABLE:
            raise UnloadableRequestError(*value)
        self.initial_memory = self.measure_memory()
        while True:
            self._deadline = time.monotonic() + timeout
            kind, value = self._receive()
            self._deadline = inf
            if kind is Reply.END:
                return
            if kind is Reply.ERROR:
                raise value
            yield value

    def is_reusable(self) -> bool:
        return not (self._is_running_request or self._kill_reason) and self._process.poll() is None

    def measure_memory(self) -> int:
        with suppress(psutil.Error):
            return int(self._status.memory_info().rss)
        return 0

    def enforce_timeout(self) -> None:
        if time.monotonic() > self._deadline:
            self.kill(f"TimeoutError: no result within timeout={self._timeout:g} s")

    def kill(self, reason: str) -> None:
        """Kill the child and its descendants. `stream` then raises with this `reason`."""
        self._kill_reason = self._kill_reason or reason
        with suppress(psutil.Error):
            for process in [self._status, *self._status.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill("closed")
        with suppress(OSError), self._process:  # closes the pipes
            pass

    def _receive(self, request: bytes | None = None) -> tuple[Reply, Any]:
        """Read the next reply, after sending `request` if there is one."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        try:
            if request is not None:
                self._is_running_request = True
                write_message(requests, request)
            if not self._has_handshake:
                self._has_handshake = any(line.endswith(HANDSHAKE) for line in replies)
            payload = pickle.load(replies)
        except OSError, EOFError, pickle.UnpicklingError:
            status = self._process.wait()
            raise ChildDiedError(self._kill_reason or _describe_exit(status)) from None
        kind, value = pickle.loads(payload)
        self._is_running_request = kind in (Reply.LOADED, Reply.ITEM)
        return kind, value


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"its process exited with status {status}"
    cause = ", probably for lack of memory" if -status == signal.SIGKILL else ""
    return f"its process was terminated by signal {-status} ({signal.strsignal(-status)}){cause}"
