"""Aligned series as the points of one series, so that a sweep finds the anomalous ones.

Every input series keeps its row. A row is either complete or all NaN.
"""

from collections.abc import Sequence

import numpy as np

from sweepengine.arrays import Array, Bools, Floats
from sweepengine.errors import InputError
from sweepengine.methods.prepare.peer_groups import assign_peer_groups, standardize_rows
from sweepengine.methods.prepare.peer_times import find_common_steps, match_steps
from sweepengine.series import About, Series

PEERS = "peers"
_MIN_SERIES = 3


def is_peers(name: str, about: About) -> bool:
    """Whether a series is a result of `convert_series_to_points`, with one row per input series."""
    return name == PEERS and bool(about.row_names)


def parse_step_times(about: About) -> Array:
    """Return the date or number of each feature of a result of `convert_series_to_points`."""
    try:
        return np.array(about.features, np.float64)
    except ValueError:
        return np.array(about.features, "datetime64")


def convert_series_to_points(series: Sequence[Series], name: str = PEERS) -> Series:
    """Turn aligned one-feature series into one series with a point for each of them.

    Parameters
    ----------
    series
        Aligned on the nearest common time where they have times, by position otherwise.
    name
        The name of the result.

    Returns
    -------
    Series
        A row per input series and a feature per step at which most series have a value.
        Scattered missing values are filled. A series that is empty, not numeric, holds infinite
        values or lacks most steps is a row of NaN.

    Raises
    ------
    InputError
        If the series cannot be aligned, or fewer than three can be compared.
    """
    _check_one_feature(series)
    rows = np.flatnonzero([_has_numbers(member) for member in series])
    _check_series_count(len(rows), len(series))
    usable = [series[row] for row in rows.tolist()]
    steps, table = _align(usable)

    present = ~np.isnan(table)
    shared = 2 * present.sum(axis=0) > len(table)
    if not shared.any():
        raise InputError(
            "The series cannot be compared: there is no step at which most of them have a value. "
            "Resample them to common times, or leave out the sparse ones."
        )
    complete = 2 * present[:, shared].sum(axis=1) >= shared.sum()
    _check_series_count(int(complete.sum()), len(series))
    shared &= present[complete].any(axis=0)

    values = np.full((len(series), shared.sum()), np.nan)
    values[rows[complete]] = _fill_missing(table[complete].compress(shared, axis=1))
    about = About(
        features=_format_steps(steps[shared]),
        time_zone=usable[0].about.time_zone,
        row_names=tuple(member.name for member in series),
    )
    return Series(name, values, about=about)


def _has_numbers(series: Series) -> bool:
    return not (
        series.not_numeric or np.isnan(series.values).all() or np.isinf(series.values).any()
    )


def _check_one_feature(series: Sequence[Series]) -> None:
    for member in series:
        if len(member.values) and member.values.shape[1] != 1:
            raise InputError(
                f"Series {member.name!r} has {member.values.shape[1]} features, and series are "
                "compared with their peers on one. Choose one feature."
            )


def _check_series_count(usable_count: int, total_count: int) -> None:
    if usable_count < _MIN_SERIES:
        raise InputError(
            f"Comparing series with their peers takes at least {_MIN_SERIES} series with "
            f"numbers at most steps; {usable_count} of the {total_count} given have them. Give "
            "more series, or check that the input is read as one series per host or sensor."
        )


def _align(series: Sequence[Series]) -> tuple[Array, Floats]:
    """Return the ascending steps, and a table of series × steps."""
    timed = [member for member in series if member.time is not None]
    if len(timed) == len(series):
        return _align_by_time(series)
    for member in timed[1:]:
        if not np.array_equal(np.asarray(member.time), np.asarray(timed[0].time)):
            untimed = next(other for other in series if other.time is None)
            raise InputError(
                f"Series {untimed.name!r} has no time, and position cannot align the rest: "
                f"{member.name!r} and {timed[0].name!r} have different times. Give every series "
                "its time."
            )
    return _align_by_position(series)


def _align_by_position(series: Sequence[Series]) -> tuple[Array, Floats]:
    lengths = np.array([len(member.values) for member in series])
    modal_length = int(np.bincount(lengths).argmax())
    if (mismatched := np.flatnonzero(lengths != modal_length)).size:
        raise InputError(
            f"Series without a time are aligned by position, but their lengths differ: "
            f"{series[mismatched[0]].name!r} has {lengths[mismatched[0]]} values and "
            f"{series[int(np.argmax(lengths == modal_length))].name!r} has {modal_length}. "
            "Give the series a time, or cut them to the same length."
        )
    return np.arange(modal_length), np.stack([member.values[:, 0] for member in series])


def _align_by_time(series: Sequence[Series]) -> tuple[Array, Floats]:
    times = _normalize_times(series)
    # Most series share their times, so each distinct time axis is sorted and matched once.
    by_axis: dict[bytes, list[int]] = {}
    for row, time in enumerate(times):
        by_axis.setdefault(time.tobytes(), []).append(row)
    groups = list(by_axis.values())
    axes = [_sort_unique_times(times[rows[0]], series[rows[0]].name) for rows in groups]
    steps = find_common_steps(axes, [len(rows) for rows in groups])

    table = np.full((len(series), len(steps)), np.nan)
    covered = np.zeros(len(steps), np.int64)
    for rows, axis in zip(groups, axes, strict=True):
        matched, columns = match_steps(times[rows[0]], steps)
        if 2 * len(matched) < min(len(axis), len(steps)) or not len(steps):
            raise _create_overlap_error(series[rows[0]].name, len(matched), axis)
        covered[columns] += len(rows)
        for row in rows:
            table[row, columns] = series[row].values[matched, 0]
    n_shared = np.count_nonzero(2 * covered > len(table))
    if 2 * n_shared < np.median([len(time) for time in times]):
        longest = max(range(len(axes)), key=lambda group: len(axes[group]))
        raise _create_overlap_error(series[groups[longest][0]].name, int(n_shared), axes[longest])
    return steps, table


def _normalize_times(series: Sequence[Series]) -> list[Array]:
    times = [np.asarray(member.time) for member in series]
    is_datetime = [time.dtype.kind == "M" for time in times]
    if any(is_datetime) and not all(is_datetime):
        raise InputError(
            f"Series {series[is_datetime.index(True)].name!r} has dates for its time and "
            f"{series[is_datetime.index(False)].name!r} has numbers. Give all series one kind "
            "of time."
        )
    common = np.result_type(*{time.dtype for time in times})
    times = [time.astype(common, copy=False) for time in times]
    if common.kind == "f":
        gaps = np.diff(np.unique(times[0][np.isfinite(times[0])]))
        if gaps.size:
            # 0.1 + 0.2 and 0.3 are the same time.
            decimals = 6 - int(np.log10(np.median(gaps)))
            times = [time.round(decimals) for time in times]
    return times


def _sort_unique_times(time: Array, name: str) -> Array:
    ascending = np.sort(time[~np.isnan(time)])
    if (repeated := ascending[1:][ascending[1:] == ascending[:-1]]).size:
        raise InputError(
            f"Series {name!r} has repeated times (first {_format_steps(repeated[:1])[0]}), so it "
            "cannot be aligned with its peers. Keep or average one value for each time."
        )
    return ascending


def _create_overlap_error(name: str, n_shared: int, axis: Array) -> InputError:
    extent = f" ({' to '.join(_format_steps(axis[[0, -1]]))})" if len(axis) else ""
    return InputError(
        f"The series cannot be aligned, as their times hardly overlap: {name!r} shares {n_shared} "
        f"of its {len(axis)} times{extent} with most of its peers. Resample the series to common "
        "times, or leave out those that cover another period."
    )


def _format_steps(steps: Array) -> tuple[str, ...]:
    if steps.dtype.kind == "M":
        return tuple(np.datetime_as_string(steps, unit="auto").tolist())
    return tuple(map(str, steps.tolist()))


def _fill_missing(table: Floats) -> Floats:
    """Fill each gap with the curve of the series' group, plus its own deviations mirrored into it.

    A smooth fill would lack noise, and would look like a sensor that is stuck.
    """
    missing = np.isnan(table)
    if not missing.any():
        return table
    curves = _compute_group_curves(table, missing)
    for row in np.flatnonzero(missing.any(axis=1)):
        gaps, observed = np.flatnonzero(missing[row]), np.flatnonzero(~missing[row])
        observed_values = table[row, observed]
        centred = curves - curves[:, observed].mean(axis=1, keepdims=True)
        norms = np.linalg.norm(centred[:, observed], axis=1)
        centred /= np.where(norms > 0, norms, np.inf)[:, None]
        gains = centred[:, observed] @ (observed_values - observed_values.mean())
        fit = max(gains.max(), 0) * centred[gains.argmax()]
        mirrors = _mirror_steps(gaps, observed)
        table[row, gaps] = fit[gaps] + table[row, mirrors] - fit[mirrors]
    return table


def _compute_group_curves(table: Floats, missing: Bools) -> Floats:
    """Groups × steps: the mean shape of each group, from the values that are present."""
    mean_filled = np.where(missing, np.nanmean(table, axis=1, keepdims=True), table)
    groups, shapes = assign_peer_groups(mean_filled), standardize_rows(mean_filled)
    members = [groups == group for group in range(groups.max() + 1)]
    return np.array(
        [shapes[rows].sum(axis=0) / np.maximum((~missing[rows]).sum(axis=0), 1) for rows in members]
    )


def _mirror_steps(gaps: Array, observed: Array) -> Array:
    """Return the reflection of each missing step about the nearest observed step."""
    after = np.searchsorted(observed, gaps)
    edges = np.r_[-np.inf, observed, np.inf]
    from_left, from_right = gaps - edges[after], edges[after + 1] - gaps
    ranks = np.where(from_left <= from_right, after - from_left - 1, after + from_right)
    mirrors: Array = observed[ranks.astype(np.int64) % len(observed)]
    return mirrors
