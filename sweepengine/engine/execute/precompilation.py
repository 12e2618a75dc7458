"""After a run's first cache miss, other processes compile the kernels that it will need next."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Self

from sweepengine.engine.compilation import Workload, compile_in_processes
from sweepengine.engine.execute.tasks import RunContext, TaskInput, sweep_parts
from sweepengine.engine.plan.parts import Part
from sweepengine.engine.plan.references import InSource, Reference
from sweepengine.processes.pool import ProcessPool
from sweepengine.series import Series
from sweepengine.store.schema import POINTS

_SAMPLE_ROW_COUNT = 500


class Precompilation:
    """Sweeps a sample of the run in `process_count` children, which end when the run does."""

    def __init__(
        self,
        list_workloads: Callable[[], list[Workload]],
        process_count: int,
        on_kernel: Callable[[str], None],
    ) -> None:
        self._list_workloads, self._on_kernel = list_workloads, on_kernel
        self._process_count = process_count
        self._pool = ProcessPool()
        self._thread = threading.Thread(target=self._compile, daemon=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()

    def start(self) -> None:
        """Start the children, unless they have been started."""
        if self._process_count and self._thread.ident is None:
            self._thread.start()

    def _compile(self) -> None:
        with suppress(Exception):  # the run compiles whatever is missing, and reports its errors
            workloads = self._list_workloads()
            process_count = min(self._process_count, len(workloads))
            compile_in_processes(self._pool, workloads, process_count, self._on_kernel)


def create_workloads(
    job: RunContext, part: Part, position: int, sample: Reference
) -> Iterator[Workload]:
    """Yield a sweep of the first rows of one of a part's series for each built-in layer."""
    series = sample.read() if isinstance(sample, InSource) else sample
    if not isinstance(series, Series):
        return
    rows = slice(_SAMPLE_ROW_COUNT)
    time = None if series.time is None else series.time[rows]
    series = Series(series.name, series.values[rows], time, series.about)
    grids = job.select_built_in_grids()
    job = replace(job, grids=grids, lease=None, functions={}, uses_child_processes=False)
    for layer in part.layers:
        if layer == POINTS or layer in grids:
            single_part = replace(part, layers=(layer,), positions=[position])
            yield partial(sweep_parts, TaskInput(job, [single_part], [series]))
