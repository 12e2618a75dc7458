"""The series that some sources hold: their names, sizes and hashes, without their values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sweepengine.engine.plan.cache import readings
from sweepengine.engine.plan.references import digest_of
from sweepengine.errors import InputError
from sweepengine.merging import has_times, is_dated, to_seconds
from sweepengine.readers import Source
from sweepengine.series import Coordinate, Series, describe_excess


class Entry(NamedTuple):
    """One series of the input."""

    name: str
    length: int
    n_features: int
    digest: int
    source: int  # its number
    series_index: int  # among the source's series
    origin: str
    key: str
    coords: tuple[tuple[str, Coordinate], ...]
    coord_types: tuple[str, ...]
    is_partial: bool  # some of the files that may hold its rows could not be read
    is_dated: bool
    first_time: float  # dates are seconds since 1970; NaN without times
    last_time: float

    @property
    def address(self) -> tuple[int, int]:
        """Identifies the entry within its run."""
        return self.source, self.series_index


class Problem(NamedTuple):
    """Input that is left out."""

    input: str  # the file
    reason: str


@dataclass
class Listing:
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def extend(self, other: Listing) -> None:
        self.entries += other.entries
        self.notes += other.notes
        self.problems += other.problems


def list_sources(run: str, sources: Mapping[int, Source]) -> Listing:
    """Read sources, which are given by number."""
    listing = Listing()
    for number, source in sources.items():
        try:
            reading = readings.read(run, number, source)
        except InputError as error:
            listing.problems.append(Problem(source.origin, str(error)))
            continue
        listing.notes += reading.notes
        listing.problems += [Problem(source.origin, reason) for reason in reading.unread]
        origin, is_partial = sanitize_name(source.origin), bool(reading.unread)
        time, time_range = None, (np.nan, np.nan)
        for series_index, series in enumerate(reading.series):
            length, n_features = series.values.shape
            if excess := describe_excess(length, n_features):
                listing.problems.append(Problem(source.origin, f"{series.name}: {excess}"))
                continue
            if series.time is not time:  # the columns of a table share one array
                time, time_range = series.time, _find_time_range(series)
            name = sanitize_name(series.name)
            listing.entries.append(
                Entry(
                    name,
                    length,
                    n_features,
                    digest_of(series),
                    number,
                    series_index,
                    origin,
                    sanitize_name(series.key) or name if origin else "",
                    series.about.coords,
                    series.about.coord_types,
                    is_partial,
                    is_dated(series),
                    *time_range,
                )
            )
    return listing


def sanitize_name(name: str) -> str:
    """A file's name need not be UTF-8, and the store's must be."""
    return name.encode(errors="backslashreplace").decode()


def _find_time_range(series: Series) -> tuple[float, float]:
    if series.time is None or not len(series.time) or not has_times(series):
        return np.nan, np.nan
    first_time, last_time = to_seconds(
        np.array([np.fmin.reduce(series.time), np.fmax.reduce(series.time)])
    ).tolist()
    return first_time, last_time
