"""Per-series statistics of arrays in which several series lie end to end."""

from functools import cached_property
from itertools import groupby

import numpy as np

from sweepengine.arrays import Array, Bools, Floats, Int64s


class Ragged:
    """Series s is `bounds[s]:bounds[s + 1]`. Only `reduce` allows empty ones."""

    def __init__(self, bounds: Int64s) -> None:
        self.bounds, self.starts, self.lengths = bounds, bounds[:-1], np.diff(bounds)
        self.last_rows = bounds[1:] - 1

    @classmethod
    def from_lengths(cls, lengths: Int64s) -> Ragged:
        return cls(np.append(0, np.cumsum(lengths)))

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def positions(self) -> Int64s:
        """Each row's index in its own series."""
        return np.arange(self.bounds[-1]) - self.repeat(self.starts)

    def find_series(self, rows: Int64s) -> Int64s:
        return self.bounds.searchsorted(rows, "right") - 1

    def repeat(self, per_series: Array) -> Array:
        return np.repeat(per_series, self.lengths, axis=-1)

    def reduce(self, function: np.ufunc, per_row: Array) -> Array:
        """Return one value per series; an arbitrary one for an empty series."""
        count = self.starts.searchsorted(self.bounds[-1])
        reduced = np.zeros(len(self), per_row.dtype)
        reduced[:count] = function.reduceat(per_row, self.starts[:count])
        return reduced

    def count(self, mask: Bools) -> Int64s:
        return np.add.reduceat(mask, self.starts, axis=-1, dtype=np.int64)

    def select(self, series: Int64s) -> tuple[Ragged, Int64s]:
        """Return the layout of some series alone, and their rows in this one."""
        subset = Ragged.from_lengths(self.lengths[series])
        return subset, subset.positions + subset.repeat(self.starts[series])

    def diff(self, per_row: Floats, first: float = np.nan) -> Floats:
        """Return each row minus the previous one, and `first` at the first row of each series."""
        differences = np.empty_like(per_row)
        np.subtract(per_row[1:], per_row[:-1], out=differences[1:])
        differences[self.starts] = first
        return differences

    def sort(self, per_row: Array) -> Array:
        """Return a copy with each series ascending along the last axis, NaN last."""
        ascending = per_row.copy()
        for rows, length in self._equal_length_runs:
            ascending[..., rows].reshape(*per_row.shape[:-1], -1, length).sort()
        return ascending

    def accumulate(self, per_row: Floats) -> Floats:
        """Return the cumulative sums, which start anew in each series."""
        sums = np.empty_like(per_row)
        for rows, length in self._equal_length_runs:
            per_row[rows].reshape(-1, length).cumsum(axis=1, out=sums[rows].reshape(-1, length))
        return sums

    @cached_property
    def _equal_length_runs(self) -> list[tuple[slice, int]]:
        """The rows of consecutive series of one length, which numpy takes in one call."""
        runs, start = [], 0
        for length, same in groupby(self.lengths.tolist()):
            runs.append((slice(start, start := start + length * len(list(same))), length))
        return runs

    def get_quantile(
        self, ascending: Array, level: Floats | float, counts: Int64s | None = None
    ) -> Floats:
        """Return a quantile of the first `counts` values of each sorted series; by default all."""
        position = level * np.maximum((self.lengths if counts is None else counts) - 1, 0)
        below, above = np.floor(position).astype(np.int64), np.ceil(position).astype(np.int64)
        if below.ndim < ascending.ndim:
            low, high = ascending[..., self.starts + below], ascending[..., self.starts + above]
        else:
            low, high = (np.take_along_axis(ascending, self.starts + i, -1) for i in (below, above))
        return np.asarray(low + (position - below) * (high - low))

    def compute_median(self, per_row: Floats) -> Floats:
        """Return the median of the values that are not NaN; NaN for a series with none."""
        return self.get_quantile(self.sort(per_row), 0.5, self.count(~np.isnan(per_row)))
