"""The part of a kernel's cache key that numba does not provide: imported sources and the target."""

import inspect
import re
import sys
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm  # type: ignore[import-untyped]
import numba

# Regular expressions, not `ast`, since this runs at every start-up.
_FROM_IMPORT = re.compile(r"^(?:lazy )?from (\S+) import (\([^)]*\)|.*)", re.MULTILINE)
_PLAIN_IMPORT = re.compile(r"^(?:lazy )?import (\S+)", re.MULTILINE)
# These modules do not affect the generated code.
_IGNORED_MODULES = {__name__, "sweepengine.kernels.cache"}


@cache
def compute_cache_key(module_name: str) -> str:
    """Hash the compilation target, a module's source and the sources that it imports."""
    sources = b"".join(map(_read_source, sorted(find_dependencies(module_name))))
    return f"{zlib.crc32(_describe_target() + sources):08x}"


def find_dependencies(module_name: str) -> set[str]:
    """Find a module's transitive imports from its own package or sweepengine, itself included."""
    dependencies, pending = {module_name}, [module_name]
    while pending:
        new_modules = _find_imports(pending.pop()) - dependencies - _IGNORED_MODULES
        dependencies |= new_modules
        pending += new_modules
    return dependencies


@cache
def _describe_target() -> bytes:
    """Describe the compiler and the CPU that it compiles for.

    Different CPUs that share a cache directory thus share no index file, which numba does not lock.
    """
    config = numba.config
    cpu_name, cpu_features = config.CPU_NAME or llvm.get_host_cpu_name(), config.CPU_FEATURES
    if cpu_features is None:
        with suppress(RuntimeError):  # LLVM cannot list the features of every CPU
            cpu_features = llvm.get_host_cpu_features().flatten()
    versions = sys.version_info[:2], numba.__version__
    return repr([versions, cpu_name, cpu_features, bool(config.BOUNDSCHECK)]).encode()


@cache
def _find_imports(module_name: str) -> frozenset[str]:
    source = _read_source(module_name).decode()
    names = set(_PLAIN_IMPORT.findall(source))
    for parent, members in _FROM_IMPORT.findall(source):
        names |= {parent, *(f"{parent}.{member}" for member in re.findall(r"\w+", members))}
    prefixes = tuple(name.partition(".")[0] + "." for name in (module_name, __name__))
    return frozenset(name for name in names if name.startswith(prefixes) and _find_file(name))


@cache
def _find_file(module_name: str) -> Path | None:
    """Find a module's file without importing it, since a lazy import may not have run yet."""
    if module_name in sys.modules:
        return Path(inspect.getfile(sys.modules[module_name]))
    package_name, _, child_name = module_name.rpartition(".")
    package_file = _find_file(package_name) if package_name else None
    if package_file is None or package_file.name != "__init__.py":
        return None
    candidates = (package_file.parent / f"{child_name}{end}" for end in (".py", "/__init__.py"))
    return next(filter(Path.is_file, candidates), None)


@cache
def _read_source(module_name: str) -> bytes:
    path = _find_file(module_name)
    assert path
    return path.read_bytes()
