"""The labels of a grid's cells: each distinct labeling once, as runs over an order of points."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sweepengine.arrays import Array, Int32s, Int64s
lazy from sweepengine.kernels.cell_tables import encode_cell_runs, fill_32, fill_64
lazy from sweepengine.kernels.runs import deduplicate_labelings, encode_runs

NOISE = -1
MISSING = -2
FAILED_CELL = -1

Runs = tuple[Int32s, Int64s]  # rows of length and label; and, on a last axis, starts and stops


@dataclass(frozen=True)
class Labelings:
    """The labelings of each series of a batch.

    A labeling gives the labels of a series' points, taken in the layout's order, as maximal runs
    of equal labels. Labels are NOISE or below the number of points, and may skip numbers.
    """

    first: Int64s  # series s has the labelings first[s]:first[s + 1]
    offset: Int64s  # labeling j has the runs offset[j]:offset[j + 1]
    length: Int32s
    label: Int32s

    def __len__(self) -> int:
        return len(self.offset) - 1

    def runs(self, labeling: int) -> tuple[Int32s, Int32s]:
        """Return the run lengths and run labels of one labeling."""
        span = slice(self.offset[labeling], self.offset[labeling + 1])
        return self.length[span], self.label[span]

    def of_series(self, series: int) -> Labelings:
        return self.between(*self.first[series : series + 2])

    def between(self, start: int, stop: int) -> Labelings:
        """Return the labelings of one series with indices from `start` to `stop`, exclusive."""
        offset = self.offset[start : stop + 1]
        span = slice(offset[0], offset[-1])
        first = np.array([0, stop - start], np.int64)
        return Labelings(first, offset - offset[0], self.length[span], self.label[span])

    @classmethod
    def concatenate(cls, batches: Sequence[Labelings]) -> Labelings:
        if len(batches) == 1:
            return batches[0]
        return cls(
            _concatenate_offsets([batch.first for batch in batches]),
            _concatenate_offsets([batch.offset for batch in batches]),
            np.concatenate([batch.length for batch in batches]),
            np.concatenate([batch.label for batch in batches]),
        )


def join_runs(tables: Sequence[Runs]) -> Runs:
    """Concatenate run tables, joining their spans along the first axis."""
    if len(tables) == 1:
        return tables[0]
    starts = np.cumsum([0, *(len(runs) for runs, _ in tables)])
    spans = [spans + start for (_, spans), start in zip(tables, starts, strict=False)]
    return np.concatenate([runs for runs, _ in tables]), np.concatenate(spans)


@dataclass(frozen=True)
class Cells:
    """Which labeling each cell of each series has. No series has two equal labelings."""

    labelings: Labelings
    index: Int32s  # series × cells in grid order: a labeling's index within its series
    errors: tuple[tuple[int, str], ...] = ()  # a series index and the error of its FAILED_CELLs

    @classmethod
    def from_runs(cls, runs: Int32s, spans: Int64s) -> Cells:
        """Build one series' cells from their `spans` of `runs`. A failed cell has an empty span.

        Labelings are numbered row by row of `spans` in alternating directions, so that consecutive
        ones are alike and a silhouette can follow from the one before.
        """
        spans = spans.reshape(len(spans), math.prod(spans.shape[1:-1]), 2)
        offset, length, label, index = deduplicate_labelings(runs, np.ascontiguousarray(spans))
        return cls(Labelings(np.array([0, len(offset) - 1]), offset, length, label), index[None])

    @classmethod
    def from_labels(cls, cells: Iterable[Array | None], order: Int32s) -> Cells:
        """Build one series' cells from their labels in input order; None marks a failed cell."""
        failed = np.empty((0, 2), np.int32), np.zeros((1, 2), np.int64)
        tables = [
            failed if labels is None else encode_runs(np.array([labels], np.int32), order)
            for labels in cells
        ]
        return cls.from_runs(*join_runs(tables or [(failed[0], failed[1][:0])]))

    @classmethod
    def concatenate(cls, series: Sequence[Cells]) -> Cells:
        """Concatenate the cells of individual series into those of a batch."""
        return cls(
            Labelings.concatenate([cells.labelings for cells in series]),
            np.concatenate([cells.index for cells in series]),
            tuple(
                (series_index, reason)
                for series_index, cells in enumerate(series)
                for _, reason in cells.errors
            ),
        )


@dataclass(frozen=True)
class CellRuns:
    """The labeling of every cell of a batch, as runs of consecutive cells that share one."""

    first: Int64s  # series s has the runs first[s]:first[s + 1]
    labeling: Int32s  # among the batch's; −1 for cells that failed
    stop: Int32s  # the cell after the run's last
    n_cells: int  # of each series

    @classmethod
    def of(cls, cells: Cells) -> CellRuns:
        return cls(*encode_cell_runs(cells.index, cells.labelings.first), cells.index.shape[1])


@dataclass(frozen=True)
class LazyCellTable:
    """A table of series × cells, made a few rows at a time so that they stay in the CPU cache."""

    per_labeling: Array  # of numbers that take 4 or 8 bytes
    runs: CellRuns

    def __getitem__(self, series: Int64s) -> Array:
        runs, values = self.runs, self.per_labeling
        table = np.empty((len(series), runs.n_cells), values.dtype)
        fill, bits = (fill_32, np.int32) if values.itemsize == 4 else (fill_64, np.int64)
        fill(runs.first, runs.labeling, runs.stop, values.view(bits), series, table.view(bits))
        return table


def _concatenate_offsets(offsets: Sequence[Int64s]) -> Int64s:
    return np.cumsum(
        np.concatenate([[0], *(part[1:] - part[:-1] for part in offsets)]), dtype=np.int64
    )
