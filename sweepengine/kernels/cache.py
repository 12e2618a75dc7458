"""The on-disk kernel cache. Processes that share it compile each kernel once between them."""

import inspect
import os
import shutil
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numba
lazy import locket

from sweepengine.kernels.cache_key import compute_cache_key

_LOCK_POLL_SECONDS = 0.1
_LOCK_TIMEOUT_SECONDS = 300.0  # the holder may be a suspended process

# Given a kernel's name, returns the context in which this thread compiles that kernel or waits for
# another process to do so.
cache_miss_context = ContextVar[Callable[[str], AbstractContextManager[object]]](
    "cache_miss_context", default=nullcontext
)

# numba compiles one function at a time per process. With this, a process also holds only one
# kernel's file lock at a time, and leaves the remaining kernels to other processes.
_compilation_mutex = threading.Lock()


def compile_with_cache(
    function: Callable[..., Any], options: Mapping[str, Any]
) -> Callable[..., Any]:
    """Wrap `function` so that its first call loads it from the cache, or compiles and saves it.

    If the cache cannot be read or written, the process compiles the function for itself.
    """
    dispatcher = None

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        nonlocal dispatcher
        try:
            if dispatcher is None:
                bound = inspect.signature(function).bind(*arguments, **keywords)
                dispatcher = _create_dispatcher(function, options, bound)
            return dispatcher(*arguments, **keywords)
        except OSError, EOFError, UnpicklingError:  # from the cache: no kernel opens a file
            dispatcher = numba.njit(**options)(function)
        with suppress(OSError, RuntimeError):  # empty the index, for the next process to fill
            numba.njit(cache=True, **options)(function).recompile()
        return dispatcher(*arguments, **keywords)

    # numba names the cache files after the function, so other sources and CPUs get their own.
    function.__qualname__ += f"_{compute_cache_key(function.__module__)}"
    return call


def is_cache_writable() -> bool:
    try:
        numba.njit(cache=True)(is_cache_writable)
    except OSError, RuntimeError:
        return False
    return True


def _create_dispatcher(
    function: Callable[..., Any], options: Mapping[str, Any], bound: inspect.BoundArguments
) -> Any:
    try:
        dispatcher = numba.njit(cache=True, **options)(function)
    except OSError, RuntimeError:  # no cache directory is writable
        return numba.njit(**options)(function)
    cache_directory = Path(dispatcher.stats.cache_path)
    if not _is_cached(function, cache_directory) and not numba.config.CACHE_DIR:
        _copy_installed_cache(function, cache_directory)
    if not _is_cached(function, cache_directory):
        with cache_miss_context.get()(f"{function.__module__}.{function.__name__}"):
            _compile_under_lock(dispatcher, _infer_types(bound), cache_directory)
    return dispatcher


def _list_cache_files(function: Callable[..., Any], directory: Path) -> list[Path]:
    """List a kernel's data files (.nbc), then its index (.nbi)."""
    pattern = f"{Path(inspect.getfile(function)).stem}.{function.__qualname__}-*.nb[ci]"
    return sorted(directory.glob(pattern), key=lambda path: path.suffix)


def _is_cached(function: Callable[..., Any], directory: Path) -> bool:
    return {path.suffix for path in _list_cache_files(function, directory)} == {".nbc", ".nbi"}


def _copy_installed_cache(function: Callable[..., Any], cache_directory: Path) -> None:
    """Copy a kernel's cache files from a read-only installation, which numba would ignore."""
    installed_directory = Path(inspect.getfile(function)).parent / "__pycache__"
    if installed_directory != cache_directory:
        for path in _list_cache_files(function, installed_directory):
            temporary_path = cache_directory / f"{path.name}.{os.urandom(8).hex()}"
            with suppress(OSError):
                shutil.copyfile(path, temporary_path)
                temporary_path.replace(cache_directory / path.name)


def _infer_types(bound: inspect.BoundArguments) -> tuple[Any, ...]:
    return tuple(
        numba.typeof(bound.arguments[name])
        if name in bound.arguments
        else numba.types.Omitted(parameter.default)
        for name, parameter in bound.signature.parameters.items()
    )


def _compile_under_lock(dispatcher: Any, types: tuple[Any, ...], cache_directory: Path) -> None:
    """Compile a kernel, unless another process caches it before this one gets its file lock."""
    function, deadline = dispatcher.py_func, time.monotonic() + _LOCK_TIMEOUT_SECONDS
    lock_path = cache_directory / f"{function.__qualname__}.lock"
    while not _is_cached(function, cache_directory):
        with _compilation_mutex, ExitStack() as stack:
            if _try_lock(lock_path, stack) or time.monotonic() > deadline:
                dispatcher.compile(types)
                return
        time.sleep(_LOCK_POLL_SECONDS)


def _try_lock(path: Path, stack: ExitStack) -> bool:
    """Lock `path` until `stack` closes. Return False if another process holds the lock."""
    try:
        with suppress(OSError):  # a file system without locks
            stack.enter_context(locket.lock_file(path, timeout=0))
    except locket.LockError:
        return False
    return True
