"""Numbers that stand for a missing value.

Markers that the user or the file declares are always missing. A customary one is missing if it
cannot be a reading of its series. Any other suspicious value stays data, and gets a hint.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sweepengine.arrays import Array, Int64s
from sweepengine.readers.options import ReadOptions
from sweepengine.series import Series

# Each customary marker, and the fraction of it that no earlier reading may have reached.
_MAX_READING_FRACTION: dict[float, float] = {
    **dict.fromkeys((-9.99, -9.999, -99), 0.25),
    **dict.fromkeys((-99.9, -99.99, -99.999, -999, -999.9, -999.99, -999.999, -999.25), 0.5),
    **dict.fromkeys((-9999, -9999.9, -9999.99, -99999, -99999.9, -999999, -9999999), 0.5),
    **dict.fromkeys((-6999, -7999, -8888, -32767, -32768), 0.5),
    **dict.fromkeys((-1e30, -1e34, 1e20, 1e30, 9.96921e36), 1e-6),
}
CUSTOMARY = np.array(list(_MAX_READING_FRACTION), np.float32)
_HINT = "hint: {0} repeats far from the other values; if it is no reading, pass --missing {0}"
_MIN_SCREENED_COLUMNS = 8  # fewer are checked faster one by one
_FLOAT64 = np.dtype(np.float64)
_SAMPLE_SIZE = 32
_MIN_OTHER_ROWS = 10  # fewer say too little about the range of the readings
_FRACTION_BY_MARKER = dict(zip(CUSTOMARY.tolist(), _MAX_READING_FRACTION.values(), strict=True))

_MISSING_WORD = (
    r"(?:missing|no[ _-]?data|fill[ _]?value|bad_flag|undef|sentinel|not available|fehlwert"
    r"|manquant)"
)
_NUMBER = r"[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?![.-]?\d)"
# Beside such a word, only a negative number or a run of nines is a marker and not a count or year.
_MARKER = rf"(?<![\w.-])(?=-|9\.?9[9.]*0*\b){_NUMBER}"
_DECLARATION = re.compile(
    rf"{_MISSING_WORD}[^\d\n]{{0,40}}?({_MARKER})(?:(?:,| or| and) +({_MARKER}))?"
    rf"|(?:(?:missing|fill|no[ _-]?data)[ _]?(?:value|code))[ \t:=,]+(?:is )?({_NUMBER})"
    rf"|({_MARKER})[^\d\n,;]{{0,25}}{_MISSING_WORD}(?![^\d\n]{{0,40}}?{_MARKER})",
    re.IGNORECASE,
)


def find_declared_markers(text: str) -> tuple[float, ...]:
    """Find the markers that comments or a column's name declare, as in "Missing value: -999"."""
    matches = _DECLARATION.findall(text.replace("−", "-"))
    return tuple(float(number) for numbers in matches for number in numbers if number)


def mask_markers(batch: list[Series], options: ReadOptions, notes: list[str]) -> list[Series]:
    """Return the series as float64, with NaN for `options.missing` and the customary markers.

    What is masked or suspected is added to `notes` and to the `About.notes` of its series.
    """
    named = options.missing_numbers
    masked = [
        _convert_and_mask(series, named) if named or series.values.dtype != _FLOAT64 else series
        for series in batch
    ]
    for index, features in _screen_batch(masked).items() if options.finds_markers else ():
        series, original = masked[index], batch[index].values
        for feature in features:
            column = series.values[:, feature].astype(np.float32)
            for marker in _select_implausible_markers(column, series.time):
                if series.values is original:  # it may be the caller's array
                    series = replace(series, values=original.copy())
                rows = np.flatnonzero(column == marker)
                column[rows] = series.values[rows, feature] = np.nan
                note = f"missing: {marker:.7g} (a customary marker; --missing none keeps it)"
                notes.append(f"{note}\t{len(rows):,} in {series.name!r}")
                series = _append_note(series, note)
            for rows in _find_isolated_extremes(column):
                text = str(original[rows[0], feature]).removesuffix(".0")
                note = _HINT.format(text)
                notes.append(f"{note}\t{len(rows):,} in {series.name!r}")
                series = _append_note(series, note)
        masked[index] = series
    return masked


def _append_note(series: Series, note: str) -> Series:
    if note in series.about.notes:
        return series
    return replace(series, about=replace(series.about, notes=(*series.about.notes, note)))


def _convert_and_mask(series: Series, markers: tuple[float, ...]) -> Series:
    """Return a float64 copy of `series` with NaN for `markers`."""
    original = series.values
    series = replace(series, values=original.astype(np.float64))
    for marker in markers:
        is_marker = original == marker  # compared in the original type: float32 rounds -99.9
        if is_marker.any():
            series.values[is_marker] = np.nan
            series = _append_note(series, f"missing: {marker:.15g} (named with --missing)")
    return series


def _screen_batch(batch: list[Series]) -> dict[int, list[int]]:
    """Return, by series index, the features that may hold a marker or an isolated extreme.

    The batch is screened as one array, since most series have neither.
    """
    arrays = [series.values for series in batch]
    shapes = [values.shape for values in arrays]
    if sum(width for _, width in shapes[:_MIN_SCREENED_COLUMNS]) < _MIN_SCREENED_COLUMNS:
        return {index: list(range(width)) for index, (rows, width) in enumerate(shapes) if rows}
    lengths, widths = map(np.array, zip(*shapes, strict=True))
    if (widths != 1).any():
        arrays = [values.ravel("F") for values in arrays]
    widths[lengths == 0] = 0
    owners = np.repeat(np.arange(len(batch)), widths)
    if not len(owners):
        return {}
    lengths = lengths[owners]
    starts = np.cumsum(lengths) - lengths
    flat = np.concatenate(arrays, dtype=np.float32).ravel()
    lows, highs = np.fmin.reduceat(flat, starts), np.fmax.reduceat(flat, starts)
    # An extreme that is close to a sample of the other values is close to all of them.
    sample = flat.take(starts + np.arange(_SAMPLE_SIZE)[:, None] * lengths // _SAMPLE_SIZE)
    sample[(sample == lows) | (sample == highs)] = np.nan
    sample_lows, sample_highs = np.fmin.reduce(sample), np.fmax.reduce(sample)
    gaps = np.maximum(sample_lows - lows, highs - sample_highs)
    is_suspect = ~(gaps <= sample_highs - sample_lows) | ((lows <= -1) & (sample_lows >= 0))
    is_suspect &= highs > lows
    for marker in _list_markers_between(np.fmin.reduce(lows), np.fmax.reduce(highs)):
        is_suspect[starts.searchsorted(np.flatnonzero(flat == marker), "right") - 1] = True
    columns = np.flatnonzero(is_suspect)
    features = columns - owners.searchsorted(owners[columns])
    suspects: dict[int, list[int]] = {}
    for index, feature in zip(owners[columns].tolist(), features.tolist(), strict=True):
        suspects.setdefault(index, []).append(feature)
    return suspects


def _list_markers_between(low: float, high: float) -> list[float]:
    if low > -9.9 and high < 1e19:
        return []
    return [marker for marker in _FRACTION_BY_MARKER if low <= marker <= high]


def _select_implausible_markers(column: Array, time: Array | None) -> list[float]:
    """Return the customary markers of a float32 column that lie far beyond its earlier readings.

    Each marker is judged once, at its first occurrence in time, against the readings before it, or
    the first reading if there is none. So later rows never change the decision.
    """
    in_range = _list_markers_between(float(np.fmin.reduce(column)), float(np.fmax.reduce(column)))
    if not (present := [marker for marker in in_range if (column == marker).any()]):
        return []
    if time is not None and (time[1:] < time[:-1]).any():
        column = column[np.argsort(time, kind="stable")]
    reading_rows = np.flatnonzero(np.isfinite(column) & ~np.isin(column, present))
    markers = []
    for marker in present:
        earlier_count = reading_rows.searchsorted((column == marker).argmax())
        earlier = column[reading_rows[: max(earlier_count, 1)]]
        if (earlier / marker < _FRACTION_BY_MARKER[marker]).all():
            markers.append(marker)
    return markers


def _find_isolated_extremes(column: Array) -> Iterator[Int64s]:
    """Yield the rows of the minimum and of the maximum, if it repeats far from the other values.

    It is far if its gap to the values between the extremes exceeds their range, or if it is a
    negative integer, such as -1, beside a wide range of non-negative values.
    """
    low, high = np.fmin.reduce(column), np.fmax.reduce(column)
    is_low, is_high = column == low, column == high
    if np.count_nonzero(is_low) < 2 and np.count_nonzero(is_high) < 2:
        return
    inner = column[(column > low) & (column < high)]
    if not len(inner) or not (span := (inner_high := inner.max()) - (inner_low := inner.min())):
        return
    is_lone_negative = low < 0 <= inner_low and low.is_integer() and span > -3 * low
    for extreme, is_extreme, is_far in (
        (low, is_low, inner_low - low > span or is_lone_negative),
        (high, is_high, high - inner_high > span),
    ):
        count = np.count_nonzero(is_extreme)
        if is_far and np.isfinite(extreme) and 2 <= count <= len(column) - _MIN_OTHER_ROWS:
            yield np.flatnonzero(is_extreme)
