"""How a series reaches the task that sweeps it: as itself, or as a reference to where it lies."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xxhash

from sweepengine.arrays import Floats
from sweepengine.engine.plan.cache import readings
from sweepengine.engine.plan.revision import Policy
from sweepengine.errors import InputError
from sweepengine.readers import Source
from sweepengine.series import Series


@dataclass(frozen=True, slots=True)
class Failure:
    """Stands for a series that cannot be swept."""

    reason: str


class InSource(NamedTuple):
    """A series of the input."""

    run: str
    number: int  # of the source
    source: Source
    series_index: int  # among the source's series
    digest: int

    def read(self) -> Series | Failure:
        try:
            series = readings.read(self.run, self.number, self.source).series
        except InputError as error:
            return Failure(str(error))
        if self.series_index < len(series) and digest_of(series[self.series_index]) == self.digest:
            return series[self.series_index]
        return Failure(f"{self.source.label} changed during the run")


class InStore(NamedTuple):
    """A series as an earlier run stored it."""

    position: int
    with_trend: bool


class InBoth(NamedTuple):
    """A series that follows from its stored rows and those of the input; it may lack either."""

    position: int | None
    inputs: tuple[Series | InSource | Failure, ...]  # oldest first
    policy: Policy
    silent_since: int | None = None  # the run that first found it silent

    def read_inputs(self) -> list[Series] | Failure:
        inputs = []
        for reference in self.inputs:
            series = reference.read() if isinstance(reference, InSource) else reference
            if isinstance(series, Failure):
                return series
            inputs.append(series)
        return inputs


Reference = Series | InSource | InStore | InBoth | Failure


@dataclass(frozen=True, slots=True)
class Detrended(Series):
    """A series with the trend that an earlier run fitted to it."""

    trend: Floats | None = None


def digest_of(series: Series, n_rows: int | None = None) -> int:
    """A hash of a series or of its first rows, by which a later run tells what has changed."""
    digest = xxhash.xxh3_64(series.values[:n_rows].ravel().data, seed=series.values.shape[1])
    if series.time is not None:
        time = series.time[:n_rows]
        if time.dtype.kind == "M":  # libraries differ in the resolution they parse dates to
            time = time.astype("datetime64[us]", copy=False)
        digest.update(np.ascontiguousarray(time).view(np.uint8).data)
    return digest.intdigest()
