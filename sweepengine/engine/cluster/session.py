"""A run's use of a Dask cluster: its size, starting tasks, and waiting for them."""

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice, zip_longest
from math import inf
from typing import Any, NamedTuple

import cloudpickle
from distributed import Client, Future, KilledWorker, as_completed

from sweepengine.engine.cluster.embedded import apply_dask_settings, local_tasks, run_local_task
from sweepengine.engine.cluster.task_context import COMPILATION_TOPIC, run_task
from sweepengine.engine.cluster.workers import check_worker
from sweepengine.errors import ClusterError, SweepError
from sweepengine.processes.child import ChildDiedError
from sweepengine.processes.pool import get_pool
from sweepengine.resources import get_memory_limit
from sweepengine.store.credentials import redact
from sweepengine.store.files import StorageBackend
from sweepengine.store.writing.lock import Lease
from sweepengine.version import __version__

_REFRESH_SECONDS = 2.0
_MAP_PRIORITY = 1e9  # the client waits for these tasks, so they pass the queued sweeps
_WAIT_SECONDS = 0.25  # between updates of the progress bar
# The built-in methods hold the GIL for a tenth to a fifth of their time. A child process avoids
# that, and costs about 2 s and 250 MB.
_MIN_THREADS_FOR_PROCESSES, _MIN_SECONDS_PER_PROCESS, _BYTES_PER_PROCESS = 4, 8.0, 5 * 10**8
_MIN_WORKER_BYTES = 5 * 10**8  # the libraries and kernels take most of this
_PAUSE_TIMEOUT_SECONDS = 30.0


class Memory(NamedTuple):
    """The workers' limits, in bytes."""

    largest: float
    total: float


class Cluster:
    def __init__(self, client: Client, say: Callable[[str], None], own_threads: int = 0) -> None:
        self.client, self.embedded, self._say = client, bool(own_threads), say
        self._had_workers = True
        self._last_limit, self._last_usage = inf, 0.0  # the largest of the workers last seen
        self._last_active_time = time.monotonic()
        self._worker_rotation = deque[str]()
        memory_limit = get_memory_limit()
        self._threads, self._memory = own_threads, Memory(memory_limit, memory_limit)
        self._refresh_time = -inf

    def benefits_from_processes(self, cpu_seconds: float) -> bool:
        """Whether work of this length is faster if each thread hands it to a child process."""
        return (
            self.embedded
            and self._threads >= _MIN_THREADS_FOR_PROCESSES
            and cpu_seconds >= _MIN_SECONDS_PER_PROCESS * self._threads
            and self._memory.total >= _BYTES_PER_PROCESS * self._threads
        )

    @contextmanager
    def watch_compilation(self, handler: Callable[[str, bool], None]) -> Iterator[None]:
        """Call `handler(kernel_name, is_pending)` before and after a worker's cache misses."""
        handlers = [handler]  # a client keeps its subscriptions, but must not keep the run's data
        self.client.subscribe_topic(
            COMPILATION_TOPIC, lambda event: [handle(*event[1]) for handle in handlers]
        )
        try:
            yield
        finally:
            handlers.clear()

    def refresh(self) -> None:
        """Learn what workers there are now, which may be none."""
        if self.embedded or time.monotonic() - self._refresh_time < _REFRESH_SECONDS:
            return
        with self._require_connection():
            identity = self.client.scheduler_info(n_workers=-1)
        workers = identity["workers"].values()
        limits = [worker["memory_limit"] or inf for worker in workers] or [inf]
        if workers:
            self._last_limit = max(limits)
            self._last_usage = max(worker["metrics"]["memory"] for worker in workers)
        elif self._had_workers:
            self._reject_small_workers()
            self._say(self._describe_missing_workers())
        if not workers or any(map(_is_active, workers)):
            self._last_active_time = time.monotonic()
        elif time.monotonic() - self._last_active_time > _PAUSE_TIMEOUT_SECONDS:
            raise self._create_memory_error("Dask has paused every worker for lack of memory")
        self._threads = max(1, sum(worker["nthreads"] for worker in workers))
        self._memory = Memory(max(limits), sum(limits))
        addresses = [
            [address] * worker_info["nthreads"]
            for address, worker_info in identity["workers"].items()
        ]
        self._worker_rotation = deque(filter(None, chain.from_iterable(zip_longest(*addresses))))
        self._had_workers, self._refresh_time = bool(workers), time.monotonic()

    def can_write_to(self, files: StorageBackend) -> bool:
        """Whether workers can write to these files."""
        return files.shared or self.embedded

    def threads(self) -> int:
        self.refresh()
        return self._threads

    def memory(self) -> Memory:
        self.refresh()
        return self._memory

    def choose_next_workers(self, count: int) -> list[str]:
        """The workers of the next few threads, in turn; none where there is no choice."""
        workers = list(islice(self._worker_rotation, count))
        self._worker_rotation.rotate(-len(workers))
        return workers

    def window(self) -> int:
        """How many tasks to keep in flight. A queue is what makes an adaptive cluster grow."""
        return 2 * self.threads() + 1 if self.embedded else 3 * self.threads() + 16

    def submit(
        self, task: Callable[..., Any], first: Any, *arguments: Any, **options: Any
    ) -> Future[Any]:
        """Start a task. Its arguments may be the futures of others."""
        key = f"{task.__name__}-{uuid.uuid4().hex}"
        if self.embedded and not isinstance(first, Future):
            local_tasks[self.client.id][key] = partial(task, first)
            task, first = run_local_task, (self.client.id, key)
        elif not isinstance(first, Future):
            # As bytes, since the scheduler would unpickle and pickle each series' objects in turn.
            task, first = _run_pickled, cloudpickle.dumps(partial(task, first))
        with self._guard_submission():
            future: Future[Any] = self.client.submit(
                partial(run_task, task), first, *arguments, key=key, **options
            )
        return future

    def completions(self) -> as_completed:
        return as_completed(loop=self.client.loop)

    def wait_for_finished(self, running: as_completed) -> list[Future[Any]]:
        """Wait a moment for tasks to end, and return those that have."""
        with running.thread_condition:
            if running.thread_condition.wait_for(running.has_ready, _WAIT_SECONDS):
                return list(running.next_batch())
        self.refresh()
        return []

    def results(self, futures: list[Future[Any]]) -> list[Any]:
        """The results of finished tasks, with None for those whose workers kept dying."""
        with suppress(Exception):  # asking each one tells which failed, and how
            return list(self.client.gather(futures)) if futures else []
        results = list(map(_get_result, futures))
        if any(future.status == "error" for future in futures) and not self.embedded:
            self._reject_small_workers()
        return results

    def map[Answer](
        self, task: Callable[[Any], Answer], inputs: Iterable[Any], may_use_processes: bool = False
    ) -> Iterator[Answer | None]:
        """The `results` of a task for each input, in any order.

        With `may_use_processes`, the tasks move to child processes once they prove long enough.
        """
        pending_inputs, running, start_time = iter(inputs), self.completions(), time.monotonic()
        while True:
            free_count = max(0, self.window() - running.count())
            # The work that is left is taken to be four times the work so far.
            cpu_seconds = 4 * (time.monotonic() - start_time) * self.threads()
            for argument in islice(pending_inputs, free_count):
                if may_use_processes and self.benefits_from_processes(cpu_seconds):
                    running.add(self.submit(_call_in_child_process, partial(task, argument)))
                else:
                    running.add(self.submit(task, argument, priority=_MAP_PRIORITY))
            if running.is_empty():
                return
            yield from self.results(self.wait_for_finished(running))

    def check_workers(self, lease: Lease | None) -> None:
        """Refuse, before any work, workers that lack this sweepengine or cannot see the store."""
        if self.embedded:
            return
        for probe in (self.client.run_on_scheduler, self.client.run):
            try:
                probe(exec, "import sweepengine")
            except ImportError:
                raise ClusterError(
                    f"sweepengine is not installed on the cluster; install {__version__} on the "
                    "scheduler and on every worker."
                ) from None
            except OSError:
                pass  # a worker that is leaving; each task checks its own worker again
        with self._require_connection():
            outcomes = self.client.run(check_worker, __version__, lease, on_error="return")
        for outcome in outcomes.values():
            if isinstance(outcome, SweepError):
                raise outcome

    def _describe_missing_workers(self) -> str:
        if self._last_usage < self._last_limit / 2:
            return "The cluster has no workers; the sweep waits for one to join."
        return (
            "The workers have died, probably for lack of memory: they used up to "
            f"{self._last_usage / 1e9:.2g} GB of memory_limit={self._last_limit / 1e9:.2g} GB. The "
            "sweep waits for one to join."
        )

    def _reject_small_workers(self) -> None:
        """After a worker has died: raise if none has the memory to get further."""
        if self._last_limit < _MIN_WORKER_BYTES:
            raise self._create_memory_error("The workers are being killed for lack of memory")

    def _create_memory_error(self, cause: str) -> ClusterError:
        return ClusterError(
            f"{cause}: the largest has memory_limit={self._last_limit / 1e9:.2g} GB. Give each at "
            "least 1 GB, more for large series, and run the same command again; finished series "
            "are kept."
        )

    @contextmanager
    def _guard_submission(self) -> Iterator[None]:
        # One large series is sent once, in one task; that is not the mistake Dask warns of.
        quiet = {"distributed.admin.large-graph-warning-threshold": "1 TB"}
        with self._require_connection(), apply_dask_settings(quiet):
            yield

    @contextmanager
    def _require_connection(self) -> Iterator[None]:
        """Dask would queue requests while it tries to reconnect, though it has lost our tasks."""
        with suppress(OSError):
            if self.client.status == "running":
                yield
                return
        raise ClusterError(
            "The connection to the scheduler was lost. Check that it is up, and run the same "
            "command again; finished series are kept."
        )


def _is_active(worker: dict[str, Any]) -> bool:
    """A paused worker may still free memory and resume, as long as a task is running on it."""
    return worker["status"] != "paused" or bool(worker["metrics"]["task_counts"].get("executing"))


def _run_pickled(payload: bytes, *arguments: Any) -> Any:
    return cloudpickle.loads(payload)(*arguments)


def _call_in_child_process(function: Callable[[], Any]) -> Any:
    return get_pool().call(function)


def _get_result(future: Future[Any]) -> Any:
    try:
        return future.result()
    except KilledWorker, ChildDiedError:
        return None
    except SweepError:
        raise
    except Exception as error:
        raise ClusterError(
            f"The cluster could not finish a task ({redact(f'{type(error).__name__}: {error}')}). "
            "Check that it is up, and run the same command again; finished series are kept."
        ) from error
