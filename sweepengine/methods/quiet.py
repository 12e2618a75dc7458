"""Silence the warnings of one thread, which `warnings.catch_warnings` alone cannot do."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sweepengine.shared_change import RefCountedContext

_is_quiet = ContextVar("is_quiet", default=False)


class _MatchesWhileQuiet(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _is_quiet.get()


class _QuietThreadWarning(Warning, metaclass=_MatchesWhileQuiet):
    """As a filter's category, matches all warnings of threads in `suppress_thread_warnings`."""


_FILTER = RefCountedContext(
    lambda: warnings.catch_warnings(action="ignore", category=_QuietThreadWarning)
)


@contextmanager
def suppress_thread_warnings() -> Iterator[None]:
    """Ignore this thread's warnings. The last thread to leave restores the warning filters."""
    token = _is_quiet.set(True)
    try:
        with _FILTER:
            yield
    finally:
        _is_quiet.reset(token)
