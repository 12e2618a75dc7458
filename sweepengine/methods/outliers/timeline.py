"""The rows of several series, laid end to end, in the order of their times.

Queries import this module, so it stays clear of numba.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sweepengine.arrays import Array, Bools, Floats, Int64s

_DAY = 86_400.0
_NO_DATE = np.iinfo(np.int64).min
_type_name = lru_cache(str)


@dataclass(frozen=True)
class Times:
    """Times as the store has them. A series is `bounds[s]:bounds[s + 1]` of one of the arrays."""

    types: Array  # per series: "float64", "int64", a type of date, or "" for no time
    floats: Floats
    integers: Int64s  # dates are counts of their unit
    bounds: Int64s

    @classmethod
    def of(cls, times: Sequence[Array | None], bounds: Int64s, fill: int = 0) -> Times:
        floats, integers = np.full(bounds[-1], np.nan), np.full(bounds[-1], fill, np.int64)
        for time, start in zip(times, bounds.tolist(), strict=False):
            if time is not None:
                own = floats if time.dtype.kind == "f" else integers
                own[start : start + len(time)] = time.view(own.dtype)
        types = ["" if time is None else _type_name(time.dtype) for time in times]
        return cls(np.array(types, object), floats, integers, bounds)

    def at(self, rows: Int64s, type_name: str) -> Array:
        """The times of these rows, whose series are all of this type. Without time, their rows."""
        if not type_name:
            return rows - self.bounds[self.bounds.searchsorted(rows, "right") - 1]
        return self.floats[rows] if type_name == "float64" else self.integers[rows].view(type_name)


class Timeline:
    """Each series' times as ascending numbers, with dates as seconds since 1970.

    Attributes
    ----------
    times
        One per row, in time order. A row that lacks one has its neighbour's, and a series without
        time has consecutive numbers.
    order
        The row at each place of `times`; None if the rows are in order as they stand.
    timed, days
        Per series: whether it has times, and the length of a day in them, or 0.
    """

    def __init__(self, given: Times) -> None:
        self.bounds, sizes, names = given.bounds, np.diff(given.bounds), given.types.tolist()
        self.timed: Bools = given.types != ""
        self.days = np.zeros(len(names))
        self.times = np.arange(self.bounds[-1], dtype=np.float64)
        self.order: Int64s | None = None
        for name in set(names) - {""}:
            rows = np.repeat(series := given.types == name, sizes)
            if name.startswith("datetime"):
                self.days[series], counts = _DAY, given.integers[rows]
                per_second = 1e9 / np.ones(1, np.int64).view(name).astype("M8[ns]").view(np.int64)
                self.times[rows] = np.where(counts == _NO_DATE, np.nan, counts / per_second)
            else:
                self.times[rows] = (given.floats if name == "float64" else given.integers)[rows]
        if self.timed.any():
            self._sort()

    def _sort(self) -> None:
        times, bounds = self.times, self.bounds
        falls = np.flatnonzero(times[1:] < times[:-1]) + 1
        falls = falls[bounds[bounds.searchsorted(falls)] != falls]
        awkward = np.append(falls, np.flatnonzero(~np.isfinite(times)))
        if len(awkward):
            self.order = order = np.arange(len(times))
        for series in np.unique(bounds.searchsorted(awkward, "right") - 1).tolist():
            start, stop = bounds[series : series + 2]
            own, rows = times[start:stop], np.arange(stop - start)
            if not len(known := np.flatnonzero(np.isfinite(own))):
                own[:], self.timed[series], self.days[series] = rows, False, 0.0
                continue
            own[:] = own[known[np.maximum(known.searchsorted(rows, "right") - 1, 0)]]
            order[start:stop] = start + own.argsort(kind="stable")
            own.sort()

    def in_time_order(self, per_row: Array) -> Array:
        return per_row if self.order is None else per_row[self.order]

    def in_row_order(self, per_time: Array) -> Array:
        if self.order is None:
            return per_time
        per_row = np.empty_like(per_time)
        per_row[self.order] = per_time
        return per_row

    def ends(self) -> Floats:
        """2 × series: the first time and the last, or NaN."""
        known = np.flatnonzero(self.timed & (np.diff(self.bounds) > 0))
        ends = np.full((2, len(self.timed)), np.nan)
        ends[:, known] = self.times[self.bounds[known]], self.times[self.bounds[known + 1] - 1]
        return ends
