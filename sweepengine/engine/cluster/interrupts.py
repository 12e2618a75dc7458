"""Deferring interrupts while a cluster starts or closes.

Python raises KeyboardInterrupt between any two steps, so it can come after a thread has started
and before anything knows to stop that thread.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import FrameType
from typing import Any

_Handler = Callable[[int, FrameType | None], Any]


@contextmanager
def defer_interrupts() -> Iterator[None]:
    """Defer SIGINT and SIGTERM until the block ends; handle a second signal immediately."""
    deferred: list[Callable[[], None]] = []
    signal_count = 0

    def defer(handler: _Handler, signal_number: int, frame: FrameType | None) -> None:
        nonlocal signal_count
        signal_count += 1
        deferred[:] = [partial(handler, signal_number, frame)]
        if signal_count > 1:
            deferred.pop()()

    try:
        with ExitStack() as restore:
            if threading.current_thread() is threading.main_thread():  # no other is interrupted
                for signal_number in (signal.SIGINT, signal.SIGTERM):
                    if callable(handler := signal.getsignal(signal_number)):
                        restore.callback(signal.signal, signal_number, handler)
                        signal.signal(signal_number, partial(defer, handler))
            yield
    finally:
        if deferred:
            deferred.pop()()


class SignalSafeExitStack(ExitStack):
    """An ExitStack that an interrupt does not leave half unwound."""

    def __exit__(self, *details: Any) -> bool:
        with defer_interrupts():
            return bool(super().__exit__(*details))
