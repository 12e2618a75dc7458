"""The clusters that a sweep.toml can describe, started for one run and stopped after it.

Whoever reaches a Dask scheduler or worker can run code as its owner. So a cluster started here
speaks only mutual TLS, with Dask's configured certificates or else with a key made for this run,
and serves its HTTP pages on loopback alone.
"""

import importlib
import logging
import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

lazy import dask
lazy from distributed import Client, Security

from sweepengine.engine.cluster.interrupts import SignalSafeExitStack
from sweepengine.errors import ClusterError, InputError
from sweepengine.processes.child import MALLOC_SETTINGS
from sweepengine.resources import get_memory_limit
lazy from sweepengine.engine import compat

_NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
_NO_DASHBOARD_FLAGS = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
_MALLOC_EXPORT = shlex.join(["export", *map("=".join, MALLOC_SETTINGS.items())])
_TLS_FILES = [
    (role, part) for role in ("client", "scheduler", "worker") for part in ("cert", "key")
]


def launch(kind: str, options: Mapping[str, Any]) -> AbstractContextManager[Client | str | None]:
    """Start a cluster of this kind, and give what `sweep` takes as its `client`."""
    if kind in ("local", "scheduler"):
        return nullcontext(options.get("scheduler"))
    return _launch_mpi_ranks(**options) if kind == "mpi" else _launch_batch_jobs(kind, options)


@contextmanager
def _launch_batch_jobs(kind: str, options: Mapping[str, Any]) -> Iterator[Client]:
    def get_setting(key: str) -> Any:
        return options.get(key, dask.config.get(f"jobqueue.{kind}.{key}", None))

    cluster_class = getattr(_import_extra("dask_jobqueue", "hpc"), f"{kind.upper()}Cluster")
    if not (get_setting("cores") and get_setting("memory")):
        raise InputError('Say in [cluster] what one job gets, such as cores = 4, memory = "16GB".')
    arguments = dict(options) | {
        "job_cls": compat.quote_job_paths(cluster_class.job_cls),
        "python": _quote_command(get_setting("python") or sys.executable),
        "processes": 1,  # Dask does not notice the loss of a job that holds several workers
        "scheduler_options": _NO_DASHBOARD | (get_setting("scheduler_options") or {}),
        "job_script_prologue": [_MALLOC_EXPORT, *(get_setting("job_script_prologue") or ())],
        "worker_extra_args": [*_NO_DASHBOARD_FLAGS, *(get_setting("worker_extra_args") or ())],
    }
    if " " in (scratch := get_setting("local_directory") or ""):
        arguments["local_directory"] = scratch.replace(" ", "\\ ")  # and $TMPDIR still expands
    n_jobs = arguments.pop("workers", 1)
    with SignalSafeExitStack() as stack:
        with _translate_launch_errors(kind):
            security = stack.enter_context(
                _write_security_files(get_setting("shared_temp_directory"))
            )
            cluster = stack.enter_context(cluster_class(security=security, **arguments))
            stack.callback(compat.mark_jobs_closing, cluster)
            cluster.sync(compat.submit_jobs, cluster, n_jobs)
            # Only an adaptive cluster replaces a lost job. Its size is pinned because the engine
            # keeps few tasks in flight, from which Dask would conclude that few workers will do.
            cluster.adapt(minimum_jobs=n_jobs, maximum_jobs=n_jobs)
            client = stack.enter_context(Client(cluster, set_as_default=False))
        yield client


@contextmanager
def _launch_mpi_ranks(cores: int = 1, memory: str = "auto", **options: str) -> Iterator[Client]:
    """Rank 0 schedules, rank 1 runs the sweep, and the others work. Only rank 1 returns."""
    dask_mpi = _import_extra("dask_mpi", "mpi")
    if not dask.config.get("logging", None):  # every rank shares the user's terminal
        logging.getLogger("distributed").setLevel(logging.WARNING)
    with _translate_launch_errors("mpi"):
        mpi = _import_extra("mpi4py.MPI", "mpi")
        world = mpi.COMM_WORLD
        # Dask's "auto" would give the whole node to each rank that is bound to its own cores.
        node_rank_count = world.Split_type(mpi.COMM_TYPE_SHARED).size
        security = world.bcast(_create_security() if world.rank == 0 else None)
        dask.config.set(_convert_to_config(security))  # dask-mpi takes certificates no other way
        is_client = dask_mpi.initialize(
            nthreads=cores,
            memory_limit=get_memory_limit() // node_rank_count if memory == "auto" else memory,
            protocol="tls",
            worker_options=_NO_DASHBOARD,
            exit=False,
            **_NO_DASHBOARD,
            **options,
        )
    if not is_client:
        raise SystemExit(0)
    with Client(dask.config.get("scheduler-address"), set_as_default=False) as client:
        try:
            client.wait_for_workers(world.size - 2)  # one that came after the end would hang
            yield client
        finally:
            client.shutdown()


def _quote_command(python: str) -> str:
    """A path is quoted, and a command such as `srun python` is left as it is."""
    return shlex.quote(python) if Path(python).is_file() else python


def _create_security() -> Any:
    configured: Any = Security(require_encryption=True)
    return configured if configured.tls_ca_file else Security.temporary()


@contextmanager
def _write_security_files(shared_directory: str | None) -> Iterator[Security]:
    """Jobs take certificates as paths, so a key made for the run goes in a private directory."""
    if "\n" not in (security := _create_security()).tls_ca_file:
        yield security
        return
    parent = Path(os.path.expandvars(shared_directory or ".")).expanduser().resolve()
    with TemporaryDirectory(prefix=".sweepengine-key-", dir=parent) as directory:
        names = ["tls_ca_file", *(f"tls_{role}_{part}" for role, part in _TLS_FILES)]
        for name in names:
            Path(directory, name).write_text(getattr(security, name))
        yield Security(require_encryption=True, **{name: f"{directory}/{name}" for name in names})


def _convert_to_config(security: Any) -> dict[str, Any]:
    return {
        "distributed.comm.require-encryption": True,
        "distributed.comm.tls.ca-file": security.tls_ca_file,
        **{
            f"distributed.comm.tls.{role}.{part}": getattr(security, f"tls_{role}_{part}")
            for role, part in _TLS_FILES
        },
    }


def _import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ClusterError(
            f"This cluster needs the {extra!r} extra. Install it with: "
            f"pip install 'sweepengine[{extra}]'"
        ) from None


@contextmanager
def _translate_launch_errors(kind: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, ValueError, TypeError, ImportError) as error:
        raise ClusterError(
            f"Cannot start the {kind} cluster; check the [cluster] section, and that this "
            f"machine can run such jobs.\n{str(error).strip()}"
        ) from None
