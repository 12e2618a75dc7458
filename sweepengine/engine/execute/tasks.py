"""The functions that run on workers. They only stage files, so each may run twice or late."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from sweepengine.engine.cluster.workers import check_worker
from sweepengine.engine.execute.compute import build_failure_records, sweep_series
from sweepengine.engine.plan.loading import SeriesLoader
from sweepengine.engine.plan.parts import Part
from sweepengine.engine.plan.references import Failure, InBoth, InSource, Reference
from sweepengine.methods.grid import Grid
from sweepengine.methods.grids.description import BUILT_IN_KINDS
from sweepengine.methods.scoring.functions import Function
from sweepengine.processes.pool import get_pool
from sweepengine.series import Series
from sweepengine.store.files import StorageBackend
from sweepengine.store.records import Records
from sweepengine.store.schema import Manifest
from sweepengine.store.writing.blocks import Block, Update, stage_block
from sweepengine.store.writing.lock import Lease
from sweepengine.store.writing.writer import SweptPart, stage_part
from sweepengine.version import __version__


@dataclass(frozen=True, repr=False)
class RunContext:
    """What all the tasks of a run share."""

    manifest: Manifest
    grids: dict[str, Grid]
    lease: Lease | None  # None where only the client can reach the store
    functions: dict[str, Function] = field(default_factory=dict)  # the user's criteria
    version: str = field(default_factory=lambda: __version__)
    uses_child_processes: bool = False  # for `sweep_parts`, so that threads do not share the GIL

    def select_built_in_grids(self) -> dict[str, Grid]:
        return {
            name: grid
            for name, grid in self.grids.items()
            if grid.settings().get("kind") in BUILT_IN_KINDS
        }

    def check(self) -> None:
        check_worker(self.version, self.lease)

    def staged(self, part: Part, records: list[Records]) -> SweptPart:
        swept = SweptPart(part.number, records)
        return stage_part(self.lease, self.manifest, swept) if self.lease else swept


@dataclass(frozen=True, repr=False)
class TaskInput:
    """One task's parts, and their series in order."""

    job: RunContext
    parts: list[Part]
    references: list[Reference]
    block: Block | None = None  # where the task has all of the block's parts, and commits them

    def series(self) -> Iterator[Series | Failure]:
        """Load the series, one part at a time."""
        loader = SeriesLoader(self.job.lease.files if self.job.lease else None)
        references = iter(self.references)
        for part in self.parts:
            yield from loader.load(list(islice(references, len(part.positions))))


def sweep_parts(work: TaskInput) -> list[SweptPart] | Update:
    """Sweep parts, and either commit them or leave their columns for `commit_parts`."""
    if work.job.uses_child_processes:
        return _sweep_in_child_process(work)
    job, arriving, swept = work.job, work.series(), []
    job.check()
    for part in work.parts:
        loaded = dict(zip(part.positions, arriving, strict=False))
        series = {position: one for position, one in loaded.items() if isinstance(one, Series)}
        records = sweep_series(job.manifest, job.grids, job.functions, part.layers, series)
        for position, one in loaded.items():
            if isinstance(one, Failure):
                records += build_failure_records(part.layers, position, one.reason)
        swept.append(job.staged(part, records))
    return commit_parts(job, work.block, swept) if work.block else swept


def _sweep_in_child_process(work: TaskInput) -> list[SweptPart] | Update:
    job = replace(work.job, uses_child_processes=False)
    if not job.lease or job.lease.files.shared:
        # A URL's file system may exist only in this process.
        references = list(map(_read_remote_inputs, work.references))
        return get_pool().call(sweep_parts, replace(work, job=job, references=references))
    # The store is in this process's memory, so the child only computes.
    computation = TaskInput(replace(job, lease=None), work.parts, list(work.series()))
    results = get_pool().call(sweep_parts, computation)
    assert not isinstance(results, Update)
    swept = [
        job.staged(part, result.records) for part, result in zip(work.parts, results, strict=True)
    ]
    return commit_parts(job, work.block, swept) if work.block else swept


def _read_remote_inputs(reference: Reference) -> Reference:
    def read(item: Series | InSource | Failure) -> Series | InSource | Failure:
        return item.read() if isinstance(item, InSource) and item.source.remote else item

    if isinstance(reference, InBoth):
        return reference._replace(inputs=tuple(map(read, reference.inputs)))
    return read(reference) if isinstance(reference, InSource) else reference


def commit_parts(job: RunContext, block: Block, *results: list[SweptPart]) -> Update:
    """Stage the next version of a block, with these parts in it."""
    assert job.lease
    return stage_block(job.lease, block, [part for result in results for part in result])


def move_files(batch: tuple[StorageBackend, dict[str, str]]) -> list[str]:
    """Move published files into place, and return their keys."""
    files, moves = batch
    files.each(lambda key: files.move(moves[key], key), moves)
    files.flush_names(moves)
    return list(moves)
