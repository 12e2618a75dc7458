"""Prepared points of several series, concatenated so that one kernel call processes them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Array, Floats, Int32s, Int64s


class TransformSource(NamedTuple):
    """The transform of a batch, and its points before it."""

    kind: str
    detrended: Floats
    inputs: Floats  # with any trend


@dataclass(eq=False)
class Batch:
    """Series with the same number of features, each finite, not constant, of 3 points or more."""

    values: Floats  # points × features, C-contiguous and writable
    bounds: Int64s  # series s is values[bounds[s]:bounds[s + 1]]
    unscaled: Floats | None = None  # `values` before they were standardised, if they were
    with_trend: Floats | None = None  # and before a trend was removed, if one was
    untransformed: TransformSource | None = None  # set instead of `with_trend` by a transform
    _sorted: tuple[Int32s, Floats] | None = field(default=None, init=False, repr=False)

    @classmethod
    def of(cls, series: Sequence[Floats]) -> Batch:
        values = np.ascontiguousarray(np.concatenate(series), dtype=np.float64)
        return cls(values, np.cumsum([0, *map(len, series)], dtype=np.int64))

    @property
    def n_features(self) -> int:
        return int(self.values.shape[1])

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __iter__(self) -> Iterator[Floats]:
        return (self.values[span] for span in self.spans())

    def spans(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.bounds.tolist())]

    def per_point(self, per_series: Array) -> Array:
        """Repeat each series' entry per point. A single series is left to broadcast."""
        return per_series if len(self) == 1 else np.repeat(per_series, np.diff(self.bounds), axis=0)

    @property
    def ascending_order(self) -> Int32s:
        """For one feature: each series' point indices, sorted by value and then by index."""
        return self.sort()[0]

    @property
    def ascending_values(self) -> Floats:
        """For one feature: each series' values in `ascending_order`."""
        return self.sort()[1]

    def sort(self) -> tuple[Int32s, Floats]:
        self._sorted = self._sorted or self._sort_values()
        return self._sorted

    def _sort_values(self) -> tuple[Int32s, Floats]:
        # A plain sort takes a third of an argsort's time, so each point's index replaces the low
        # bits of its value. The few values that differ only in those bits are sorted again.
        flat = self.values[:, 0]
        index_mask = (1 << int(np.diff(self.bounds).max() - 1).bit_length()) - 1
        keys = (flat + 0.0).view(np.int64)  # without −0
        keys ^= (keys >> 63) & np.iinfo(np.int64).max  # now they ascend as the values do
        keys &= ~index_mask
        for span, size in self._iterate_equal_length_spans():
            rows = keys[span].reshape(-1, size)
            rows |= np.arange(size)
            rows.sort()
        order = keys & index_mask
        values = flat.take(order if len(self) == 1 else order + self.per_point(self.bounds[:-1]))
        inversions = np.flatnonzero(values[1:] < values[:-1]) + 1
        inversions = inversions[self.bounds[self.bounds.searchsorted(inversions)] != inversions]
        for series in np.unique(self.bounds.searchsorted(inversions) - 1).tolist():
            start, stop = self.bounds[series : series + 2]
            series_inversions = inversions[slice(*inversions.searchsorted([start, stop]))]
            tied_indices = start + _find_keys_with_prefix(
                keys[start:stop], np.unique(keys[series_inversions] & ~index_mask), index_mask
            )
            resorted = tied_indices[values[tied_indices].argsort(kind="stable")]
            order[tied_indices], values[tied_indices] = order[resorted], values[resorted]
        return order.astype(np.int32), values

    def _iterate_equal_length_spans(self) -> Iterator[tuple[slice, int]]:
        """Yield the span and series length of each run of equally long series."""
        start = 0
        for size, equal_sizes in groupby(np.diff(self.bounds).tolist()):
            stop = start + size * len(list(equal_sizes))
            yield slice(start, stop), size
            start = stop


def _find_keys_with_prefix(keys: Int64s, prefixes: Int64s, low_bits_mask: int) -> Int64s:
    """Return the indices of the ascending `keys` whose high bits are among `prefixes`."""
    starts, stops = (
        keys.searchsorted(prefixes),
        keys.searchsorted(prefixes | low_bits_mask, "right"),
    )
    counts = stops - starts
    indices: Int64s = np.repeat(stops - np.cumsum(counts), counts) + np.arange(counts.sum())
    return indices
