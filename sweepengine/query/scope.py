"""Which series, methods and times a query is about."""

import difflib
import fnmatch
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from sweepengine.arrays import Array, Bools, Int64s
from sweepengine.errors import InputError
from sweepengine.query.columns import Columns
from sweepengine.store.fields import MOST_COORDINATES
from sweepengine.store.present import get_present
from sweepengine.store.reader import Store, parse_coordinates
from sweepengine.store.schema import POINTS, Method
from sweepengine.text import format_label

type Names = str | Iterable[str] | None
type Where = Mapping[str, Any] | None

_MAX_SUGGESTION_CANDIDATES = 5000  # for a near miss; difflib is slow
_ABOUTS_PER_BATCH = 2**14
_LONGITUDE = re.compile(r"(.*_|[xtuv]|geo)?(lon|long|longitude)s?(_.*)?", re.IGNORECASE)
_DEGREES_ROUNDING = 3e-5  # of float32 near 360
_RELATIVE = re.compile(r"-(\d+\.?\d*) ?([a-z]+)", re.IGNORECASE)
_DURATION_UNITS = {
    "seconds": "s|secs?|seconds?",
    "minutes": "mins?|minutes?",
    "hours": "h|hours?",
    "days": "d|days?",
    "weeks": "w|weeks?",
    "months": "mo|months?",
    "years": "y|years?",
}
_ISO_DATE = re.compile(r"\d{4}(-\d\d){0,2}")


def normalize_names(names: Names) -> list[str]:
    if names is None:
        return []
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return [str(name) for name in names] if several else [str(names)]


def resolve_series_indices(store: Store, series: Names, where: Where = None) -> Int64s:
    """The series with these names or patterns and these coordinates, in the store's order."""
    if series is None:
        series_indices = np.arange(store.manifest.n_series)
    else:
        matched_indices = [
            position for name in normalize_names(series) for position in _match_names(store, name)
        ]
        series_indices = np.unique(np.array(matched_indices, np.int64))
    if where:
        coordinate_table = read_coordinates(store, series_indices)
        for name, requested in where.items():
            if not (is_inside := _match_coordinate(coordinate_table, name, requested)).any():
                raise _build_no_match_error(coordinate_table[name], requested)
            coordinate_table = coordinate_table[is_inside]
        series_indices = series_indices[coordinate_table.index.to_numpy()]
    return series_indices


def resolve_series_index(store: Store, series: str | tuple[Any, ...] | None) -> int:
    """The one series that is meant. Its name may be left out where the store has no other."""
    if isinstance(series, tuple):  # a key of a mapping or a MultiIndex
        series = format_label(series)
    series_indices = resolve_series_indices(store, series)
    if len(series_indices) != 1:
        examples = ", ".join(map(repr, store.plan("series")[series_indices[:3]]))
        raise InputError(
            f"This query is about one series, not {len(series_indices)}; name one, such as "
            f"{examples}."
        )
    return int(series_indices[0])


def resolve_methods(store: Store, method: Names) -> tuple[Method, ...]:
    """The named methods, or all, in the order in which they were swept."""
    swept, names = store.manifest.methods, normalize_names(method)
    if names:
        require_methods(store)
    for name in names:
        if name not in swept and name not in (grid_names := list_grid_names(store)):
            choices = ", ".join(grid_names)
            raise InputError(f"The store has no method {name!r}; choose from {choices}.")
    return tuple(
        candidate
        for candidate in swept.values()
        if {candidate.name, candidate.grid_name} & {*names} or not names
    )


def list_grid_names(store: Store) -> list[str]:
    """The methods as users know them. Each has a layer per preparation and refinement."""
    return list(dict.fromkeys(method.grid_name for method in store.manifest.methods.values()))


def require_methods(store: Store) -> None:
    """Refuse a query about clusters on a store that holds outliers and events alone."""
    if not store.manifest.methods:
        raise InputError(
            "The store has no clusterings, as it was swept with grids=[] (--method none). Query "
            "its outliers and events, or sweep it again with a method to add one."
        )


def read_coordinates(store: Store, series_indices: Int64s) -> pd.DataFrame:
    """A row per series and a column per coordinate, such as the lat and lon of gridded input."""
    if plan_has_coordinates(store):
        table = pd.DataFrame(
            {k: store.coordinate(k)[series_indices] for k in store.manifest.coordinates}
        )
        for name in (name for name in table if table[name].dtype.kind == "O"):
            table[name] = table[name].mask(table[name] == "")
        return table.dropna(axis=1, how="all") if len(table) else table
    tables = []
    for slab in iterate_chunk_slices(series_indices, _ABOUTS_PER_BATCH):
        codes, abouts = pd.factorize(store.column(POINTS, "about", series_indices[slab]))
        tables.append(pd.DataFrame(parse_coordinates(abouts)).take(codes))
    return pd.concat(tables, ignore_index=True)


def plan_has_coordinates(store: Store) -> bool:
    """If not, as in format 1, only the finished series have them, and not in their own types."""
    return 0 < len(store.manifest.coordinates) < MOST_COORDINATES


def append_coordinates(table: pd.DataFrame, store: Store, series_indices: Int64s) -> pd.DataFrame:
    """The table, with the coordinates of each row's series appended."""
    coordinate_table = build_coordinate_columns(store, series_indices, table.columns)
    return table.join(pd.DataFrame(coordinate_table)) if coordinate_table else table


def build_coordinate_columns(
    store: Store, series_indices: Int64s, taken: Collection[str]
) -> Columns:
    coordinate_table = read_coordinates(store, series_indices)
    return {
        f"coordinate_{name}" if name in taken else name: coordinate_table[name].array
        for name in coordinate_table
    }


def iterate_chunk_slices(series_indices: Int64s, size: int) -> Iterator[slice]:
    """Cut sorted positions at each multiple of `size`, so that a query can work slice by slice."""
    starts = [0, *(np.flatnonzero(np.diff(series_indices // size)) + 1).tolist()]
    return map(slice, starts, [*starts[1:], len(series_indices)], strict=True)


@dataclass(frozen=True)
class Period:
    """From `start` to `end`, both included. A date as `end` includes all of its day or month."""

    start: Any = None
    end: Any = None

    @classmethod
    def of(cls, store: Store, start: Any = None, end: Any = None) -> Period:
        """The period, with ends such as "-1d" counted back from the store's present."""
        start_back, end_back = _parse_relative_time(start), _parse_relative_time(end)
        if start_back is None and end_back is None:
            return cls(start, end)
        latest = _get_present_date(store)
        try:
            start = start if start_back is None else latest - start_back
            return cls(start, end if end_back is None else latest - end_back)
        except ValueError, OverflowError:
            raise InputError("start or end lies too far back; give a shorter span.") from None

    def __bool__(self) -> bool:
        return self.start is not None or self.end is not None

    def covers(self, time: Array, zone: str, series: str) -> Bools:
        dated = time.dtype.kind == "M"
        time = time.astype("datetime64[us]") if dated else time
        try:
            start, end = _resolve_bounds(self, dated, zone)
        except TypeError, ValueError:
            kind, example = ("dates", "2024-01-31 12:00") if dated else ("numbers", "1500")
            raise InputError(
                f"The times of {series!r} are {kind}; give start and end such as {example}, or "
                "leave that series out."
            ) from None
        inside = np.ones(len(time), np.bool_)
        if start is not None:
            inside &= time >= start
        if end is not None:
            inside &= time <= end
        return inside


def normalize_timestamp(date: Any, zone: str) -> np.datetime64:
    """A date as the store has it. One without a zone is read in the series' own."""
    if isinstance(date, int | float | str) and not _ISO_DATE.match(date := str(date)):
        raise ValueError(date)  # pandas would guess the order of day and month
    stamp = pd.Timestamp(date)
    if zone and stamp.tz is None:
        stamp = stamp.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    return np.datetime64(stamp.to_datetime64(), "us")


def _parse_relative_time(time: Any) -> Any:
    """How far back a time such as "-1d" or a negative timedelta lies; None for any other time."""
    if isinstance(time, timedelta | np.timedelta64):
        if (offset := pd.Timedelta(time)) > pd.Timedelta(0):
            raise InputError(
                f"A timedelta as start or end is an offset from the store's present and must be "
                f"<= 0, got {offset}. Negate it to count back, as in -timedelta(days=1) or '-1d'."
            )
        return -offset
    if not isinstance(time, str) or not (match := _RELATIVE.fullmatch(time.strip())):
        return None
    for unit, spellings in _DURATION_UNITS.items():
        if re.fullmatch(spellings, match[2], re.IGNORECASE):
            with suppress(ValueError):  # half a month
                return pd.DateOffset(**{unit: pd.to_numeric(match[1]).item()})
    raise InputError(
        f"{time!r} is no span of time; give one such as -30s, -15min, -6h, -1d, -2w, -3mo or -1y."
    )


def _get_present_date(store: Store) -> pd.Timestamp:
    if np.isnan(present := get_present(store)):
        raise InputError("No series has dates to count back from; give start and end as numbers.")
    return pd.Timestamp(np.datetime64(round(present * 1e6), "us"), tz="UTC")


@lru_cache(maxsize=64)
def _resolve_bounds(period: Period, dated: bool, zone: str) -> tuple[Any, Any]:
    start, end = (
        None
        if bound is None
        else normalize_timestamp(bound, zone)
        if dated
        else pd.to_numeric(str(bound))
        for bound in (period.start, period.end)
    )
    if dated and isinstance(period.end, str | int) and _ISO_DATE.fullmatch(str(period.end)):
        last = np.datetime64(str(period.end))
        following = last + np.ones((), last.dtype.str.replace("M8", "m8"))
        end = normalize_timestamp(following, zone) - np.timedelta64(1, "us")
    # Ages run backwards, so numbers may come in either order.
    backwards = not dated and start is not None and end is not None and start > end
    return (end, start) if backwards else (start, end)


def _match_names(store: Store, name: str) -> list[int]:
    if (position := store.position(name)) is not None:
        return [position]
    # A pattern matches a whole name, or its end after any slash.
    names, pattern = store.plan("series"), re.compile(f"(?s:.*/)?{fnmatch.translate(name)}")
    if indices := [index for index, candidate in enumerate(names) if pattern.match(candidate)]:
        return indices
    similar_names = (
        difflib.get_close_matches(name, names[:_MAX_SUGGESTION_CANDIDATES].tolist()) or names[:3]
    )
    raise InputError(
        f"No series matches {name!r}; the store has {', '.join(map(repr, similar_names))}, ..."
    )


def _match_coordinate(coordinate_table: pd.DataFrame, name: str, requested: Any) -> pd.Series:
    if name not in coordinate_table:
        choices = ", ".join(coordinate_table.columns) or "none"
        raise InputError(f"The series have no coordinate {name!r}; they have {choices}.")
    column = coordinate_table[name]
    if isinstance(requested, slice):  # as in xarray's `sel`
        requested = requested.start, requested.stop
    try:
        ends = [
            _convert_coordinate_value(column, end)
            for end in (requested if isinstance(requested, tuple) else [requested])
        ]
        if _is_longitude(column) and None not in ends:
            return _is_in_longitude_range(column.astype(float), float(ends[0]), float(ends[-1]))
        if isinstance(requested, tuple):
            low, high = ends if None in ends else sorted(ends)
            return column.between(
                column.min() if low is None else low, column.max() if high is None else high
            )
        if column.dtype.kind == "f":  # files often hold coordinates as float32
            return (column - ends[0]).abs() <= 1e-6 * column.abs()
        return (
            column == ends[0]
            if column.dtype.kind in "iMm"
            else column.astype(str) == str(requested)
        )
    except TypeError, ValueError:
        raise InputError(
            f"{name} cannot be compared with {requested!r}; give one of its values, or two "
            "as a range."
        ) from None


def _convert_coordinate_value(column: pd.Series, value: Any) -> Any:
    """A value or the end of a range, which may be text, as the column holds it. None if open."""
    if value is None or (isinstance(value, str) and not value):
        return None
    if column.dtype.kind in "Mm":
        return pd.Timestamp(value) if column.dtype.kind == "M" else pd.Timedelta(value)
    if column.dtype.kind not in "if":
        return str(value)
    # Through text, float32's 0.1 and float64's become the same.
    number = pd.to_numeric(str(value if np.isscalar(value) else np.asarray(value)[()]))
    return column.dtype.type(number) if column.dtype.kind == "f" else number


def _is_longitude(column: pd.Series) -> bool:
    named = _LONGITUDE.fullmatch(str(column.name))
    return bool(named and column.dtype.kind in "if" and column.abs().max() <= 720)


def _is_in_longitude_range(longitude: pd.Series, west: float, east: float) -> pd.Series:
    """Whether each longitude lies on the way east from `west` to `east`, around the globe."""
    width = east - west if east >= west else (east - west) % 360
    return (longitude - west + _DEGREES_ROUNDING) % 360 <= width + 2 * _DEGREES_ROUNDING


def _build_no_match_error(column: pd.Series, requested: Any) -> InputError:
    description = "..".join(map(str, requested)) if isinstance(requested, tuple) else requested
    if column.dtype.kind in "ifMm":
        choices = f"{column.min()!s} to {column.max()!s}"
        if column.dtype.kind in "if" and isinstance(requested, str | int | float):
            nearest = column.iloc[(column - float(requested)).abs().argmin()]
            choices += f", the nearest being {nearest!s}"
    else:
        choices = ", ".join(map(repr, column.dropna().unique()[:5]))
    return InputError(
        f"No series lies at {column.name}={description}; give a value or range among theirs "
        f"({choices})."
    )
