"""Carrying out a plan: what the tasks get, and when what they have staged is published."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from math import inf
from typing import Any

import numpy as np

from sweepengine.engine.cluster.session import Cluster
from sweepengine.engine.compilation import Workload, choose_process_count
from sweepengine.engine.display.progress import Progress
from sweepengine.engine.display.summary import Summary
from sweepengine.engine.execute.dispatch import Dispatcher
from sweepengine.engine.execute.precompilation import Precompilation, create_workloads
from sweepengine.engine.execute.tasks import RunContext, move_files
from sweepengine.engine.plan.loading import SeriesLoader
from sweepengine.engine.plan.parts import Part
from sweepengine.engine.plan.plan import Plan
from sweepengine.engine.plan.references import InBoth, InStore, Reference
from sweepengine.engine.plan.scan import Scan
from sweepengine.engine.plan.states import State
from sweepengine.engine.record import finish_run
from sweepengine.errors import StoreError
from sweepengine.store.checking.damage import read_statuses_despite_damage
from sweepengine.store.fields import FAILED, OK, PENDING, POINTS
from sweepengine.store.reader import Store
from sweepengine.store.schema import get_part_array_name
from sweepengine.store.snapshot import CorruptStoreError
from sweepengine.store.writing.blocks import Block, Update, stage_block
from sweepengine.store.writing.lock import Lease
from sweepengine.store.writing.migration import count_used_slots
from sweepengine.store.writing.transaction import Transaction

# Between publications. One that replaces results ends the queries under way, so those are rarer.
_ADDING_SECONDS, _REPLACING_SECONDS = 2.0, 60.0
_WORK_PER_PUBLICATION = 5  # at least, as a multiple of the time that the last one took
_MOVES_PER_TASK = 256


class Execution:
    def __init__(
        self,
        plan: Plan,
        scan: Scan,
        before: Store | None,
        lease: Lease,
        cluster: Cluster,
        progress: Progress,
    ) -> None:
        self.plan, self._scan, self._before = plan, scan, before
        self._lease, self._cluster, self._progress = lease, cluster, progress
        self._ledger = Transaction(
            lease, before.snapshot.catalog if before else None, plan.manifest
        )
        self._loader = SeriesLoader(lease.files)
        self._is_revised = plan.series.select(State.REVISED)
        self._remarks: dict[int, tuple[str, str]] = {}
        self._failed_methods = Counter[int]()
        self._kept: set[int] = set()
        self._due, self._has_news = inf, False

    def run(self, record: dict[str, Any]) -> None:
        plan, ledger = self.plan, self._ledger
        ledger.damaged = plan.damaged
        self._invalidate_outdated()
        self._set_plan()
        self._load_stored_remarks()
        if plan.parts and not plan.outdated:
            ledger.set_record(record)
            if _measure_parts(plan.parts)[1] > _ADDING_SECONDS:
                self._publish()
            else:  # the run should be over before anyone can miss its plan
                self._due, self._has_news = time.monotonic() + _ADDING_SECONDS, True
        self._progress.start(*_measure_parts(plan.parts))
        try:
            self._dispatch()
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt):
                error.add_note("Call sweep again with the same store to resume.")
            if self._has_news and not plan.outdated:
                with suppress(StoreError):
                    ledger.publish()
            raise
        self._refuse_losses()
        outcome = {"n_swept": _measure_parts(plan.parts)[0] - len(self._kept)}
        counts = plan.series.sum_counts(excluded=self._kept)._asdict()
        outcome |= {f"{name}_row_count": count for name, count in counts.items()}
        if self._scan.sources:
            names, conflicts = plan.arrays["series"], plan.series.conflicts
            record["conflicts"] = {names[position]: conflicts[position] for position in conflicts}
        finish_run(ledger, record, outcome)
        self._publish()

    def summary(self, methods: tuple[str, ...], seconds: float) -> Summary:
        swept = {position for part in self.plan.parts for position in part.positions}
        n_series, names = len(swept | self.plan.entries.keys()), self.plan.arrays["series"]
        odd = (position for position, (status, _) in self._remarks.items() if status != OK)
        n_unusable = sum(self._failed_methods[position] in (0, len(methods)) for position in odd)
        conflicts, counts = self.plan.series.conflicts, self.plan.series.sum_counts(self._kept)
        return Summary(
            store=self._lease.files.label,
            methods=methods,
            n_series=n_series,
            n_swept=len(swept),
            n_changed=len(set(np.flatnonzero(self._is_revised).tolist()) - self._kept),
            seconds=seconds,
            remarks={names[position]: remark for position, remark in sorted(self._remarks.items())},
            kept=list(names[sorted(self._kept | conflicts.keys())]),
            problems=[reason for _, reason in self._scan.found.problems],
            notes=self._scan.found.notes,
            usable=n_series > n_unusable,
            conflicts={names[position]: reason for position, reason in conflicts.items()},
            retired=self.plan.retired,
            added_row_count=counts.added,
            corrected_row_count=counts.corrected,
            dropped_row_count=counts.dropped,
        )

    def reference(self, part: Part, position: int, worker_reads_store: bool) -> Reference:
        reference = self.plan.create_reference(self._scan, part, position)
        if isinstance(reference, InStore | InBoth) and not worker_reads_store:
            return self._loader.load([reference])[0]
        return reference

    def block(self, number: int) -> Block:
        block = self._ledger.block(number)
        expiring = [index for index in self.plan.series.expiring if index // block.size == number]
        return replace(block, expiring=expiring)

    def swept(self, parts: list[Part]) -> None:
        """Count these parts, which may be none, and publish what is committed if it is time to."""
        self._progress.advance(*_measure_parts(parts))
        if self._has_news and time.monotonic() > self._due:
            self._publish()

    def committed(self, update: Update) -> None:
        self._ledger.add(update)
        self._has_news = True
        self._kept.update(update.kept)
        for layer, position, status, reason in update.remarks:
            self._failed_methods[position] += layer != POINTS and status == FAILED
            if self._remarks.get(position, (OK,))[0] == OK:
                prefix = "" if layer == POINTS else f"{self.plan.manifest.methods[layer].label}: "
                self._remarks[position] = status, prefix + reason

    def _dispatch(self) -> None:
        plan, cluster = self.plan, self._cluster
        job = RunContext(
            self._ledger.manifest, plan.request.grids, self._lease, plan.request.functions
        )
        # An estimator's fits have child processes of their own.
        is_built_in = len(job.select_built_in_grids()) == len(job.grids)
        if is_built_in and cluster.benefits_from_processes(_measure_parts(plan.parts)[1]):
            job = replace(job, uses_child_processes=True)
        # The workers of other clusters may have other CPUs and caches.
        child_count = choose_process_count(cluster.threads()) - 1 if cluster.embedded else 0
        with Precompilation(
            partial(self._list_workloads, job), child_count, self._progress.record_kernel
        ) as precompilation:

            def handle_cache_miss(kernel_name: str, is_pending: bool) -> None:
                self._progress.record_kernel(kernel_name, is_pending)
                precompilation.start()

            with cluster.watch_compilation(handle_cache_miss):
                Dispatcher(cluster, job, self).run(plan.parts)

    def _list_workloads(self, job: RunContext) -> list[Workload]:
        """Sample a series of one feature and a series of several."""
        lengths, feature_counts = self.plan.arrays["length"], self.plan.arrays["n_features"]
        samples: dict[bool, tuple[Part, int]] = {}
        for part in self.plan.parts:
            position = max(part.positions, key=lengths.__getitem__)
            samples.setdefault(feature_counts[position] > 1, (part, position))
        return [
            workload
            for part, position in samples.values()
            for workload in create_workloads(
                job, part, position, self.reference(part, position, worker_reads_store=False)
            )
        ]

    def _invalidate_outdated(self) -> None:
        """Make the outdated series pending, which nobody sees until all of them are done again."""
        if not (self._before and self.plan.outdated):
            return
        ledger, before = self._ledger, self._before
        known = {field: before.plan(name) for name, field in before.manifest.plan.items()}
        ledger.set_plan(known, known, revises=True)
        size = before.manifest.block
        rows = {name: np.flatnonzero(stale) for name, stale in self.plan.outdated.items()}
        for number in np.unique(np.concatenate(list(rows.values())) // size).tolist():
            own = {name: some[some // size == number] for name, some in rows.items()}
            own = {name: some for name, some in own.items() if len(some)}
            ledger.add(stage_block(self._lease, ledger.block(number), outdated=own))
        with suppress(CorruptStoreError):
            sizes = {"series": before.manifest.n_series} | count_used_slots(ledger.view())
            ledger.manifest = replace(ledger.manifest, sizes=sizes)

    def _set_plan(self) -> None:
        plan, manifest, before = self.plan, self.plan.manifest, self._before
        coordinates = {
            manifest.series_coordinates[name]: one for name, one in plan.coordinates.items()
        }
        meanwhile, final = (
            {manifest.plan[name]: array for name, array in arrays.items()} | coordinates
            for arrays in (plan.meanwhile, plan.arrays)
        )
        revises = before is not None and any(
            (before.plan(name) != plan.meanwhile[name][: before.manifest.n_series]).any()
            for name in map(get_part_array_name, before.manifest.layers)
        )
        self._ledger.set_plan(meanwhile, final, revises)

    def _publish(self) -> None:
        began, files = time.monotonic(), self._lease.files
        by_workers = files.shared and not self._cluster.embedded
        self._ledger.publish(self._move_on_workers if by_workers else None)
        pause = _REPLACING_SECONDS if self._is_revised.any() else _ADDING_SECONDS
        ended, self._has_news = time.monotonic(), False
        self._due = ended + max(pause, _WORK_PER_PUBLICATION * (ended - began))

    def _move_on_workers(self, moves: dict[str, str]) -> list[str]:
        """Each move is a request to the storage, and there are too many for the client alone."""
        if len(moves) < _MOVES_PER_TASK:
            return []
        waiting = iter(moves.items())
        batches = iter(lambda: dict(islice(waiting, _MOVES_PER_TASK)), {})
        moved = self._cluster.map(move_files, ((self._lease.files, some) for some in batches))
        return [key for keys in moved for key in keys or ()]

    def _load_stored_remarks(self) -> None:
        """A run that finds its work done says the same of it as the run that did it."""
        if not self._before:
            return
        status = read_statuses_despite_damage(self._before, POINTS)
        answered = np.flatnonzero((status != OK) & (status != PENDING) & (status != FAILED))
        again = {p for part in self.plan.parts if POINTS in part.layers for p in part.positions}
        odd = np.intersect1d(answered, list(self.plan.entries.keys() - again)).astype(np.int64)
        reasons = self._before.column(POINTS, "reason", odd)
        self._remarks.update(zip(odd.tolist(), zip(status[odd], reasons, strict=True), strict=True))

    def _refuse_losses(self) -> None:
        if not self._before:
            return
        odd = [position for position, (status, _) in self._remarks.items() if status != OK]
        expiring = set(self.plan.series.expiring)
        for layer in self.plan.outdated.keys() & self._before.manifest.layers.keys():
            was_ok = read_statuses_despite_damage(self._before, layer) == OK
            for position in (at for at in odd if self.plan.outdated[layer][at]):
                status, reason = self._remarks[position]
                has_new_data = self._is_revised[position] and position not in expiring
                if was_ok[position] and (status == FAILED or has_new_data):
                    fault = "failed" if status == FAILED else f"is now {status}"
                    raise StoreError(
                        f"Nothing was replaced, because {self.plan.arrays['series'][position]!r} "
                        f"{fault} ({reason}). The earlier results are whole; mend that, or use "
                        "another store."
                    )


def _measure_parts(parts: list[Part]) -> tuple[int, float]:
    return sum(len(part.positions) for part in parts), sum(part.seconds for part in parts)
