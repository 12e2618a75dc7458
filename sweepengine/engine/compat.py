"""Everything for which the engine reaches into Dask's or dask-jobqueue's private parts.

Each function has a test in `tests/engine/test_compat.py` that fails when the library changes.
"""

import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from distributed import Security, Status, utils


def renew_offload_pool() -> None:
    """Dask has one thread pool per process, and a forked child would wait for its lost thread."""
    utils._offload_executor = ThreadPoolExecutor(1, "Dask-Offload")


def mark_jobs_closing(cluster: Any) -> None:
    """Dask asserts this status of each job as it closes, and dask-jobqueue never sets it."""
    for job in list(cluster.workers.values()):
        job.status = Status.closing


async def submit_jobs(cluster: Any, n_jobs: int) -> None:
    """Like `cluster.scale`, which would only log a refused submission and not raise it."""
    for _ in range(n_jobs):
        cluster.worker_spec.update(cluster.new_worker_spec())
    await cluster


def quote_job_paths(job_class: Any) -> Any:
    """dask-jobqueue pastes paths into its script as they are, and a space would split them."""

    def job(self: Any, *arguments: Any, security: Any, **options: Any) -> None:
        files = security.get_tls_config_for_role("worker")
        security = Security(
            tls_ca_file=shlex.quote(files["ca_file"]),
            tls_worker_cert=shlex.quote(files["cert"]),
            tls_worker_key=files["key"] and shlex.quote(files["key"]),
        )
        job_class.__init__(self, *arguments, security=security, **options)
        if (logs := self.log_directory) and shlex.quote(logs) != logs:
            self.job_header = re.sub(
                rf"(?<= -[eo] ){re.escape(logs)}.*", r'"\g<0>"', self.job_header
            )

    return type(job_class.__name__, (job_class,), {"__init__": job})
