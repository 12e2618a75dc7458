"""Pickling code by value where a child process cannot or must not import its module."""

import sys
import threading
import traceback
from collections.abc import Iterable
from contextlib import ExitStack

import cloudpickle

_registry_lock = threading.Lock()


def pickle_request(request: object, modules_by_value: Iterable[str]) -> bytes:
    with _registry_lock, ExitStack() as stack:
        for name in set(modules_by_value) - cloudpickle.list_registry_pickle_by_value():
            if module := sys.modules.get(name):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return bytes(cloudpickle.dumps(request))


def list_modules_being_imported() -> set[str]:
    """List the modules whose top level has called this. Importing one would repeat that call."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    return {f.f_globals.get("__name__", "") for f in frames if f.f_code.co_name == "<module>"}
