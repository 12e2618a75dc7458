"""Feeding a plan's parts to the cluster, a bounded number at a time.

Cheap blocks go whole to tasks that commit them. A costly block is shared among tasks, whose
columns stay on the workers until a commit task, one per block at a time, adds them to the block.
"""

import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from distributed import Future

from sweepengine.engine.cluster.session import Cluster
from sweepengine.engine.execute import tasks
from sweepengine.engine.execute.compute import build_failure_records
from sweepengine.engine.execute.schedule import Task, schedule
from sweepengine.engine.execute.split import submit_split
from sweepengine.engine.execute.tasks import RunContext, TaskInput
from sweepengine.engine.plan.parts import Part
from sweepengine.engine.plan.plan import Plan
from sweepengine.engine.plan.references import Failure, Reference
from sweepengine.store.writing.blocks import Block, Update
from sweepengine.store.writing.writer import SweptPart

_COMMIT_SECONDS = 2.0


class DispatchCallbacks(Protocol):
    """The run that a dispatcher serves."""

    plan: Plan

    def reference(self, part: Part, position: int, worker_reads_store: bool) -> Reference: ...

    def block(self, number: int) -> Block: ...

    def swept(self, parts: list[Part]) -> None: ...

    def committed(self, update: Update) -> None: ...


class _Commit(NamedTuple):
    block: int
    parts: list[list[Part]]


class Dispatcher:
    """`job` comes with the lease, whether or not the workers can use it."""

    def __init__(self, cluster: Cluster, job: RunContext, owner: DispatchCallbacks) -> None:
        assert job.lease
        self._cluster, self._job, self._callbacks = cluster, job, owner
        self._shared = cluster.can_write_to(job.lease.files)
        self._running = cluster.completions()
        self._in_flight: dict[Future[Any], Task | _Commit] = {}
        self._unswept: dict[int, int] = {}
        self._swept: dict[int, list[tuple[Any, list[Part]]]] = defaultdict(list)
        self._committing: set[int] = set()
        self._due: dict[int, float] = {}
        self._crashed_parts: list[list[Part]] = []
        self._memory = 0.0

    def run(self, parts: list[Part]) -> None:
        pending_tasks = schedule(parts, self._cluster, workers_write=self._shared)
        self._unswept = Counter(part.block for part in parts)
        try:
            task = next(pending_tasks, None)
            while task or self._in_flight:
                while task and self._may_start(task):
                    self._submit(task)
                    task = next(pending_tasks, None)
                self._callbacks.swept([])  # so that progress shows while no task ends
                self._collect(self._cluster.wait_for_finished(self._running))
        finally:
            self._running.clear()
            with suppress(Exception):  # the cluster may be what failed
                if self._in_flight and self._cluster.client.status == "running":
                    self._cluster.client.cancel(list(self._in_flight))
        for suspects in self._crashed_parts:
            self._retry_in_isolation(suspects)

    def _may_start(self, task: Task) -> bool:
        fits = self._memory + task.memory < self._cluster.memory().total / 2
        return not self._in_flight or (fits and len(self._in_flight) < self._cluster.window())

    def _create_work(self, parts: list[Part], writes: bool) -> TaskInput:
        job = self._job if writes else replace(self._job, lease=None)
        members = [(part, position) for part in parts for position in part.positions]
        memory, limit = parts[0].memory, self._cluster.memory().largest
        if memory > limit and len(members) == 1:
            reason = (
                f"it needs about {memory / 1e9:.2g} GB and the largest worker has "
                f"{limit / 1e9:.2g} GB; give the workers more memory"
            )
            return TaskInput(job, parts, [Failure(reason)])
        return TaskInput(
            job, parts, [self._callbacks.reference(*member, writes) for member in members]
        )

    def _submit(self, task: Task) -> None:
        work = self._create_work(task.parts, self._shared)
        if task.commits:
            work = replace(work, block=self._callbacks.block(task.block))
        self._due.setdefault(task.block, time.monotonic() + _COMMIT_SECONDS)
        self._memory += task.memory
        if task.slice_seconds:
            self._track(self._submit_split(task, work), task)
        else:
            self._track(self._cluster.submit(tasks.sweep_parts, work), task)

    def _submit_split(self, task: Task, work: TaskInput) -> Future[Any]:
        (part,) = task.parts
        plan, position = self._callbacks.plan, part.positions[0]
        shape = int(plan.arrays["length"][position]), int(plan.arrays["n_features"][position])
        seconds = {name: plan.request.cost(name, *shape).seconds for name in part.layers}
        return submit_split(self._cluster, work, shape, seconds, task.slice_seconds)

    def _track(self, future: Future[Any], submission: Task | _Commit) -> None:
        self._in_flight[future] = submission
        self._running.add(future)

    def _collect(self, futures: list[Future[Any]]) -> None:
        fetched = [future for future in futures if not self._remains_on_worker(future)]
        results = dict(zip(fetched, self._cluster.results(fetched), strict=True))
        for future in futures:
            submission, result = self._in_flight.pop(future), results.get(future, future)
            if isinstance(submission, _Commit):
                self._committing.remove(submission.block)
                parts = submission.parts
            else:
                self._memory -= submission.memory
                self._callbacks.swept(submission.parts)
                parts = [submission.parts]
                if not submission.commits:
                    self._unswept[submission.block] -= len(submission.parts)
            if result is None:
                self._crashed_parts.append([part for task_parts in parts for part in task_parts])
            elif isinstance(result, Update):
                self._callbacks.committed(result)
            else:
                self._swept[submission.block].append((result, parts[0]))
            if submission.block in self._swept and submission.block not in self._committing:
                self._commit_if_due(submission.block)

    def _remains_on_worker(self, future: Future[Any]) -> bool:
        """Whether a task's result waits on its worker for a commit task."""
        submission = self._in_flight[future]
        uncommitted = isinstance(submission, Task) and not submission.commits
        return uncommitted and self._shared and future.status == "finished"

    def _commit_if_due(self, block: int) -> None:
        if self._unswept[block] and time.monotonic() < self._due[block]:
            return
        self._due[block] = time.monotonic() + _COMMIT_SECONDS
        results, parts = zip(*self._swept.pop(block), strict=True)
        if not self._shared:
            self._callbacks.committed(
                tasks.commit_parts(self._job, self._callbacks.block(block), *results)
            )
            return
        self._committing.add(block)
        future = self._cluster.submit(
            tasks.commit_parts, self._job, self._callbacks.block(block), *results
        )
        self._track(future, _Commit(block, list(parts)))

    def _retry_in_isolation(self, parts: list[Part]) -> None:
        """Retry the parts of a task whose workers died one at a time, to identify the cause."""
        for part in parts:
            result = self._sweep_isolated(part, self._shared) if len(parts) > 1 else None
            swept = result or [self._retry_each_series(part)]
            self._callbacks.committed(
                tasks.commit_parts(self._job, self._callbacks.block(part.block), swept)
            )

    def _retry_each_series(self, part: Part) -> SweptPart:
        records = []
        for position in part.positions:
            if result := self._sweep_isolated(
                replace(part, positions=[position], memory=0.0), writes=False
            ):
                records += result[0].records
            else:
                reason = "its worker died each time it ran, by a crash or for lack of memory"
                records += build_failure_records(part.layers, position, reason)
        return SweptPart(part.number, records)

    def _sweep_isolated(self, part: Part, writes: bool) -> list[SweptPart] | None:
        (result,) = self._cluster.map(tasks.sweep_parts, [self._create_work([part], writes)])
        assert not isinstance(result, Update)
        return result
