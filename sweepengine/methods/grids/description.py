"""The identity of a grid in a store: its name, and its estimator and parameters as JSON.

A description holds content only, never an address or a file name: it is equal in every process.
An upgrade of Python or of a library may change it, so compare two with `is_equivalent`.
"""

import copyreg
import inspect
import json
import math
import platform
import re
from collections.abc import Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import xxhash

from sweepengine.errors import InputError

BUILT_IN_KINDS = ("dbscan", "kmeans", "hdbscan")
_MAX_LISTED_ARRAY_SIZE = 64
# Code is identified by its bytecode within one Python version, and by its source across versions.
_FINGERPRINT = re.compile(r"(?P<bytecode>\w{16})/(?P<source>\w{16})/(?P<python>[\w.+]+)")
# Formats 1 and 2 do not say which parameters were defaults. scikit-learn's defaults have one of
# these values before they change.
_PLACEHOLDER_DEFAULTS = (None, "warn", "deprecated")


def validate_grid_name(name: object, kind: str) -> str:
    """Validate a grid name, which becomes part of array and directory names."""
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name)):
        raise InputError(
            f"name is {name!r}; give up to 64 letters, digits and underscores, a letter first."
        )
    if name.lower() in BUILT_IN_KINDS and name != kind:
        raise InputError(f"name {name!r} is a built-in method's; give another, as 'my_{name}'.")
    return name


def describe(value: Any) -> Any:
    """Return `value` as JSON data, with digests for code, long arrays and other objects."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple | range):
        return [describe(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(describe, value), key=json.dumps)
    if isinstance(value, Mapping):
        return {str(key): describe(value[key]) for key in sorted(value, key=str)}
    if isinstance(value, np.ndarray):
        items = describe(value.tolist())
        return items if value.size <= _MAX_LISTED_ARRAY_SIZE else f"array {_digest(items)}"
    if isinstance(value, bytes):
        return f"bytes {xxhash.xxh64_hexdigest(value)}"
    if isinstance(value, ModuleType | type):
        return value.__name__
    if isinstance(value, FunctionType):
        return _describe_function(value)
    if isinstance(value, CodeType):
        return _describe_code(value)
    if hasattr(value, "get_params"):
        return _describe_estimator(value)
    return _describe_state(value)


def is_equivalent(stored: Any, current: Any) -> bool:
    """Whether two descriptions differ by no more than an upgrade of Python or of a library."""
    match stored, current:
        case {"class": _, "parameters": _}, {"class": _, "parameters": _, "defaults": _}:
            return _is_same_estimator(stored, current)
        case dict(), dict():
            return stored.keys() == current.keys() and all(
                is_equivalent(stored[key], current[key]) for key in stored
            )
        case list(), list():
            return len(stored) == len(current) and all(
                map(is_equivalent, stored, current, strict=True)
            )
        case str(), str():
            return stored == current or _is_same_code(stored, current)
    return json.dumps(stored) == json.dumps(current)  # to scikit-learn, 1 and 1.0 differ


def _is_same_estimator(stored: dict[str, Any], current: dict[str, Any]) -> bool:
    """Compare the parameters that the user set on either side, and that the class still has."""
    stored_parameters = stored["parameters"]
    placeholders = [
        name for name, value in stored_parameters.items() if value in _PLACEHOLDER_DEFAULTS
    ]
    stored_defaults = stored.get("defaults", placeholders)
    for name, value in current["parameters"].items():
        was_default = name in stored_defaults or name not in stored_parameters
        if was_default and name in current["defaults"]:
            continue
        if name not in stored_parameters or not is_equivalent(stored_parameters[name], value):
            return False
    return bool(stored["class"] == current["class"])


def _is_same_code(stored: str, current: str) -> bool:
    """Compare two descriptions that may end in a fingerprint, after an optional name."""
    stored_name, _, stored_digest = stored.rpartition(" ")
    current_name, _, current_digest = current.rpartition(" ")
    current_fingerprint = _FINGERPRINT.fullmatch(current_digest)
    if stored_name != current_name or not current_fingerprint:
        return False
    if stored_fingerprint := _FINGERPRINT.fullmatch(stored_digest):
        is_same_python = stored_fingerprint["python"] == current_fingerprint["python"]
        component = "bytecode" if is_same_python else "source"
        return stored_fingerprint[component] == current_fingerprint[component]
    # Formats 1 and 2 hold the bytecode digest of an unknown Python version, which proves nothing.
    return bool(re.fullmatch(r"[0-9a-f]{16}", stored_digest))


def _describe_estimator(estimator: Any) -> dict[str, Any]:
    parameters = describe(estimator.get_params(deep=False))
    defaults = [
        name
        for name, parameter in inspect.signature(type(estimator)).parameters.items()
        if name in parameters and is_equivalent(describe(parameter.default), parameters[name])
    ]
    return {"class": type(estimator).__name__, "parameters": parameters, "defaults": defaults}


def _describe_code(code: CodeType) -> str:
    try:
        source = inspect.getsource(code)
    except OSError:  # defined by `exec`, or read from standard input
        source = ""
    content = describe([code.co_code, code.co_consts, code.co_names])
    return _format_fingerprint(_select_component(content, "bytecode"), source.split())


def _describe_function(function: FunctionType) -> str:
    name = function.__qualname__
    if function.__module__ != "__main__" and "<" not in name:
        return f"{function.__module__}.{name}"
    # Lambdas and a script's own functions change under one name.
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    content = [function.__code__, function.__defaults__, function.__kwdefaults__, captured]
    return f"{function.__name__} {_digest_content(content)}"


def _describe_state(value: object) -> str:
    """Any other object, by the arguments and the state from which pickle would rebuild it."""
    reducer = copyreg.dispatch_table.get(type(value))
    reduction = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(reduction, str):
        return reduction
    return f"{type(value).__name__} {_digest_content(reduction[1:3])}"


def _digest_content(content: Any) -> str:
    """Return a digest of `content`, or a fingerprint if there is code in it."""
    description = describe(content)
    if not _FINGERPRINT.search(json.dumps(description)):
        return _digest(description)
    return _format_fingerprint(
        _select_component(description, "bytecode"), _select_component(description, "source")
    )


def _select_component(description: Any, component: str) -> str:
    """Return `description` as text, with each fingerprint reduced to one of its two digests."""
    return _FINGERPRINT.sub(rf"\g<{component}>", json.dumps(description))


def _format_fingerprint(bytecode: Any, source: Any) -> str:
    return f"{_digest(bytecode)}/{_digest(source)}/{platform.python_version()}"


def _digest(description: Any) -> str:
    return xxhash.xxh64_hexdigest(json.dumps(description).encode())
