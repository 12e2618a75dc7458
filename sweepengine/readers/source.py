"""The unit of reading: a slice of the input that any worker can read."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from zlib import crc32

import numpy as np

from sweepengine.arrays import Array
from sweepengine.errors import InputError
from sweepengine.readers.missing import mask_markers
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.vocabulary import format_names
from sweepengine.series import About, Series, describe_excess

SOURCE_BYTES = 32 * 2**20  # the target size, where the format can be sliced
MAX_TEXT_BYTES = 2 * 10**9  # of one text file or workbook, once decompressed
MAX_ARRAY_BYTES = 8 * 10**9  # of binary values that have to be read at once
_CACHED_BYTES = 2**21  # as float32, a batch of this size fits the CPU cache
_MAX_HINTS = 5  # per source
NO_ROWS = np.empty((0, 1))
TOO_LARGE = "its integers are too large for a float to tell apart; subtract an offset first"
UNNAMED = "series"
_CREDENTIAL_PARAMETER = (
    r"(?i)x-|[^=]*(?:sig|token|key|secret|passw|auth|expires|policy)|(?:s[a-z]|sk\w+|spr)="
)
_LEFT_OUT_NOTE = re.compile(r"left out: '(.*)' (\([^()]*\))")
_DEFAULT_ABOUT = About()


@dataclass(frozen=True, slots=True)
class Reading:
    """The series of one source, and notes on how it was parsed."""

    series: list[Series]
    # Each note is "topic: decision", then perhaps a tab and what is particular to this file. The
    # topics are time, left out, missing, read as, hint, warning and detail.
    notes: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # why files of a joined set are not in it


@dataclass(frozen=True, eq=False, kw_only=True)
class Source(ABC):
    """A picklable slice of the input that can be read any number of times."""

    label: str  # its name in messages
    nbytes: int  # its approximate size
    options: ReadOptions
    paths: tuple[str, ...] = ()  # the absolute local files it needs; none for data in memory
    origin: str = ""  # the real path or public URL that its series come from; none in memory
    remote: bool = False  # it is read from a URL, which any machine can do

    def read(self) -> Reading:
        """Read the series as float64 rows × features, or raise `InputError`."""
        with translate_read_errors(self.label):
            reading = self._read()
            series, notes = [], list(reading.notes)
            # Short series are screened for markers in batches, since most have none.
            sizes = [8 * member.values.size for member in reading.series]
            for group, _ in group_by_size(reading.series, sizes, _CACHED_BYTES):
                series += mask_markers([*map(_reject_inexact_integers, group)], self.options, notes)
        return Reading(series, _merge_notes(notes), reading.unread)

    def qualify(self, name: str) -> str:
        """Return a longer name for one of its series, for use when `name` is taken."""
        return f"{self.label}/{name}"

    @abstractmethod
    def _read(self) -> Reading:
        """Read the series, with values in whichever numeric type they come."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LoadedSource(Source):
    """A source whose series are already in memory."""

    reading: Reading

    def _read(self) -> Reading:
        return self.reading


@contextmanager
def translate_read_errors(label: str) -> Iterator[None]:
    """Translate any exception into an `InputError` prefixed with `label`."""
    try:
        with np.errstate(all="ignore"):  # any cell may be missing or infinite
            yield
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    except Exception as error:
        message = re.sub(r"\w+://[^\s'\"]+", lambda url: redact_url(url[0]), str(error))
        reason = f"{type(error).__name__}: {message}"
        if not (isinstance(error, OSError) or "://" in label):
            reason = f"it may be damaged or of another format ({reason})"
        # The traceback of a URL's error would show its credentials.
        cause = None if "://" in label else error
        raise InputError(
            f"{label}: cannot be read: {getattr(error, 'strerror', '') or reason}."
        ) from cause


def redact_url(url: str) -> str:
    """Drop a URL's password and signature. Any other query is replaced by its checksum."""
    url = re.sub(r"(?<=://)[^/@:]*:(?!\d+/)[^?]*@|(?:(?<=http://)|(?<=https://))[^/]*@", "", url)
    address, _, query = url.partition("?") if url.startswith("http") else (url, "", "")
    public_query = "&".join(
        pair for pair in query.split("&") if not re.match(_CREDENTIAL_PARAMETER, pair)
    )
    return f"{address}?{crc32(public_query.encode()):08x}" if public_query else address


def group_by_size[Item](
    items: Iterable[Item], sizes: Iterable[int], limit: int = SOURCE_BYTES
) -> Iterator[tuple[list[Item], int]]:
    """Yield runs of items of about `limit` bytes, each with its size."""
    group: list[Item] = []
    total = 0
    for item, size in zip(items, sizes, strict=True):
        if group and total + size > limit:
            yield group, total
            group, total = [], 0
        group.append(item)
        total += size
    if group:
        yield group, total


def build_array_series(
    name: str, values: Array, time: Array | None = None, about: About = _DEFAULT_ABOUT
) -> Series:
    """Make a series of points, or of points × features, which get numbers for names."""
    if values.ndim == 1:
        return Series(name, values[:, None], time, about)
    if values.shape[1] > 1:
        about = replace(
            about, features=tuple(f"x{index}" for index in range(values.shape[1])), units=()
        )
    return Series(name, values, time, about)


def fill_masked(values: Array) -> Array:
    """Return `values` as an ndarray, with NaN for masked entries."""
    if isinstance(values, np.ma.MaskedArray):
        if values.dtype.kind in "iu" and has_float_collisions(values.compressed()):
            raise InputError(TOO_LARGE)
        return np.asarray(np.ma.filled(values.astype(np.float64), np.nan))
    return np.asarray(values)


def has_float_collisions(integers: Array) -> bool:
    """Whether distinct integers in `integers` would be equal as float64."""
    large = integers[(integers > 2**53) | (integers < -(2**53))] if integers.itemsize > 4 else ()
    return len(set(large)) > len(set(map(float, large)))


def check_size(nbytes: int, limit: int) -> None:
    """Raise `InputError` if `nbytes` exceeds `limit`."""
    if nbytes > limit:
        raise InputError(
            f"it unpacks to more than the {limit / 1e9:g} GB that is read at once. Split it "
            "into several files, or save it as Zarr, NetCDF or wide Parquet, read in slices."
        )


def check_shape(length: int, n_features: int = 1) -> None:
    """Refuse a series that is too large to sweep, before its values are read."""
    if excess := describe_excess(length, n_features):
        raise InputError(excess)


def require_extra(module: str, extra: str) -> None:
    """Refuse a format whose optional library is not installed."""
    try:
        import_module(module)
    except ImportError:
        raise InputError(
            f"this format needs the {extra} extra: pip install 'sweepengine[{extra}]'"
        ) from None


def _merge_notes(notes: list[str]) -> list[str]:
    """Keep one note per decision, and merge the columns left out for the same reason."""
    by_decision, left_out = dict[str, str](), dict[str, list[str]]()
    for note in dict.fromkeys(notes):
        if match := _LEFT_OUT_NOTE.fullmatch(note):
            left_out.setdefault(match[2], []).append(match[1])
        else:
            by_decision.setdefault(note.partition("\t")[0], note)
    hints = [decision for decision in by_decision if decision.startswith("hint:")]
    for decision in hints[_MAX_HINTS:]:  # each series may have its own, which its `About` keeps
        del by_decision[decision]
    return [
        *by_decision.values(),
        *(f"left out: {format_names(x, 6)} {reason}" for reason, x in left_out.items()),
    ]


def _reject_inexact_integers(series: Series) -> Series:
    if series.values.dtype.kind in "iu" and has_float_collisions(series.values):
        return replace(series, values=NO_ROWS, time=None, not_numeric=TOO_LARGE)
    return series
