"""A reference-counted context manager for process-wide settings."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from typing import Any


class RefCountedContext:
    """A context that the first thread to enter opens and the last thread to exit closes."""

    def __init__(self, create_context: Callable[[], AbstractContextManager[Any]]) -> None:
        self._create_context, self._exit_stack = create_context, ExitStack()
        self._lock, self._reference_count = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._reference_count:
                _run_in_temporary_thread(
                    lambda: self._exit_stack.enter_context(self._create_context())
                )
            self._reference_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._reference_count -= 1
            if not self._reference_count:
                _run_in_temporary_thread(self._exit_stack.close)


def _run_in_temporary_thread(action: Callable[[], object]) -> None:
    """Run `action` in a new thread: threadpoolctl cannot undo a limit set by a live thread."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(action).result()
