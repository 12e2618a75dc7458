"""The series type that readers produce and the store returns."""

from dataclasses import dataclass

from sweepengine.arrays import Array, Floats

Coordinate = str | int | float

MAX_POINTS = 50_000_000
MAX_POINTS_OF_SEVERAL_FEATURES = 1_000_000
MAX_FEATURES = 100_000


@dataclass(frozen=True, slots=True)
class About:
    """Series metadata, which is copied to outputs and never affects a result."""

    features: tuple[str, ...] = ("value",)
    units: tuple[str, ...] = ()  # empty, or one per feature
    time_name: str = ""
    time_unit: str = ""
    time_zone: str = ""  # where set, the times are UTC
    coords: tuple[tuple[str, Coordinate], ...] = ()
    coord_types: tuple[str, ...] = ()  # empty, or the numpy type of each coordinate
    row_names: tuple[str, ...] = ()  # where each row is a named entity
    layout: str = ""  # for xarray input, the variable's `Layout` as JSON
    index: tuple[int, ...] = ()  # and the series' position in it
    notes: tuple[str, ...] = ()  # which values the reader replaced with NaN, or suspects


@dataclass(frozen=True, slots=True)
class Series:
    """The rows of one series in input order, missing values included."""

    name: str
    values: Floats  # rows × features, NaN where missing
    time: Array | None = None  # float64, int64 or datetime64, one per row
    about: About = About()
    not_numeric: str = ""  # why the values could not be read as numbers; there are then no rows
    key: str = ""  # its id within its file, stable when other series are added or removed


def describe_excess(length: int, n_features: int) -> str:
    """Return why a series of this shape is too large to sweep, or "" if it is not."""
    if n_features > MAX_FEATURES:
        return f"{n_features:,} features are over the limit of {MAX_FEATURES:,}; choose fewer."
    limit = MAX_POINTS if n_features == 1 else MAX_POINTS_OF_SEVERAL_FEATURES
    if length > limit:
        return f"{length:,} points are over the limit of {limit:,}; split or thin the series."
    return ""
