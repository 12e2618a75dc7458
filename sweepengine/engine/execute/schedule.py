"""Which parts share a task. That depends on the cluster as it is when the task is due."""

from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

from sweepengine.engine.cluster.session import Cluster
from sweepengine.engine.plan.parts import Part

_MIN_SLICE_SECONDS, _MAX_SLICE_SECONDS = 0.04, 60.0
_SECONDS_TO_SPLIT = 0.01  # of the client's time, for each series
_TASK_VALUES = 2**22
_TASKS_LEFT_PER_THREAD = 4  # tasks shrink with the work that is left, so threads end together
_MAX_TASK_SECONDS = 3.0  # seconds; a task that holds a whole block needs no commit task


class Task(NamedTuple):
    """Parts of one block that one worker sweeps."""

    parts: list[Part]
    commits: bool  # whether it has all the block's parts, and so commits them itself
    slice_seconds: float = 0.0  # for one large series that is split into tasks of this length

    @property
    def block(self) -> int:
        return self.parts[0].block

    @property
    def memory(self) -> float:
        return max(part.memory for part in self.parts)


def schedule(parts: list[Part], cluster: Cluster, workers_write: bool) -> Iterator[Task]:
    pending_parts, n_parts = deque(parts), Counter(part.block for part in parts)
    total = remaining_seconds = sum(part.seconds for part in parts)

    def is_split(part: Part) -> bool:
        return len(part.positions) == 1 and part.seconds > 1.01 * slice_seconds

    def needs_own_task(part: Part) -> bool:
        too_large = len(part.positions) == 1 and part.memory > cluster.memory().largest
        return too_large or is_split(part)

    while pending_parts:
        slice_seconds = _compute_slice_seconds(cluster, total, len(parts))
        max_seconds = min(
            remaining_seconds / (_TASKS_LEFT_PER_THREAD * cluster.threads()), _MAX_TASK_SECONDS
        )
        first = pending_parts.popleft()
        task_parts, seconds, n_values = [first], first.seconds, first.n_values
        while pending_parts and pending_parts[0].block == first.block and not needs_own_task(first):
            seconds, n_values = (
                seconds + pending_parts[0].seconds,
                n_values + pending_parts[0].n_values,
            )
            if seconds > max_seconds or n_values > _TASK_VALUES or needs_own_task(pending_parts[0]):
                break
            task_parts.append(pending_parts.popleft())
        remaining_seconds -= sum(part.seconds for part in task_parts)
        commits = workers_write and len(task_parts) == n_parts[first.block]
        yield Task(task_parts, commits, slice_seconds if is_split(first) else 0.0)


def _compute_slice_seconds(cluster: Cluster, total: float, n_parts: int) -> float:
    """The longest that one series may keep one thread to itself."""
    threads = cluster.threads()
    if cluster.embedded and threads == 1:
        return float("inf")
    submitting = _SECONDS_TO_SPLIT * min(threads, n_parts)
    return min(max(total / threads, submitting, _MIN_SLICE_SECONDS), _MAX_SLICE_SECONDS)
