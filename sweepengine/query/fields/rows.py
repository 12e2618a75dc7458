"""The dimensions of a series' own values in a Dataset: its rows, and its features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from sweepengine.arrays import Int64s
from sweepengine.layout import decode_coordinate
from sweepengine.query.columns import find_common_time_dtype
from sweepengine.query.fields.placement import Placement
from sweepengine.query.stored import StoredSeries
from sweepengine.query.streaming import split_into_batches
from sweepengine.store.reader import Store
from sweepengine.store.schema import POINTS


@dataclass(frozen=True)
class RowAxis:
    """The dimension that the series run along."""

    dim: str
    length: int
    coords: dict[str, xr.Variable[Any, Any]]  # where all series have the same times
    own_times: tuple[str, np.dtype[Any], dict[str, Any]] | None = None  # else: name, type, attrs


def build_row_axis(store: Store, placement: Placement) -> RowAxis:
    """The input's own time dimension if the series share it, else `time`, or else `row`."""
    series_indices = np.array([member.position for member in placement.members], np.int64)
    length, layout = int(store.plan("length")[series_indices].max(initial=0)), placement.layout
    if not len(series_indices):
        return RowAxis("row", 0, {})
    first = StoredSeries(store, int(series_indices[0]))
    digests = {member.layout and member.layout.time_digest for member in placement.members}
    if layout and layout.time and len(digests) == 1 and all(digests):
        names, attrs = np.array(first.about.row_names, object), layout.coords[layout.time][1]
        times = names if len(names) else layout.restore_times(first.time)
        return RowAxis(layout.along, length, {layout.time: xr.Variable(layout.along, times, attrs)})

    types = set(store.column(POINTS, "time_type", series_indices).tolist()) - {""}
    if not types:
        names = np.array(first.about.row_names if len(series_indices) == 1 else (), object)
        dim = layout.along if layout else "row"
        return RowAxis(dim, length, {"name": xr.Variable(dim, names)} if len(names) else {})
    about = first.about
    attrs = {k: v for k, v in (("units", about.time_unit), ("time_zone", about.time_zone)) if v}
    if about.time_zone:
        attrs["comment"] = "The times are UTC."
    is_2d = layout and layout.time and len(layout.coords[layout.time][0]) > 1
    if not is_2d and _has_shared_times(store, series_indices):
        return RowAxis("time", length, {"time": xr.Variable("time", first.time, attrs)})
    dated = {name.startswith("datetime") for name in types}
    dim = layout.along if layout and is_2d else "row"
    if len(dated) > 1:  # dates and numbers make no one array
        return RowAxis(dim, length, {})
    dtype = find_common_time_dtype(types) if dated == {True} else np.dtype(float)
    return RowAxis(dim, length, {}, (layout.time if layout and is_2d else "time", dtype, attrs))


def build_feature_axis(
    placement: Placement,
) -> tuple[tuple[str, ...], xr.Variable[Any, Any] | None]:
    """The features' names, and their coordinate. Neither if every series has just one."""
    layout, sets = placement.layout, dict.fromkeys(member.features for member in placement.members)
    if layout and layout.feature_dim and len(sets) == 1:
        (names,) = sets
        labels = decode_coordinate(*layout.features) if layout.features else np.arange(len(names))
        return names, xr.Variable(layout.feature_dim, labels)
    if all(len(names) == 1 for names in sets):
        return (), None
    names = tuple(
        dict.fromkeys(name for feature_names in sets for name in get_feature_labels(feature_names))
    )
    return names, xr.Variable("feature", np.array(names, object))


def get_feature_labels(features: tuple[str, ...]) -> tuple[str, ...]:
    """A lone feature is called `value`, as in the tables."""
    return ("value",) if len(features) == 1 else features


def _has_shared_times(store: Store, series_indices: Int64s) -> bool:
    lengths, types = (
        store.plan("length")[series_indices],
        store.column(POINTS, "time_type", series_indices),
    )
    if np.ptp(lengths) or "" in types or len({name[:4] == "date" for name in set(types)}) > 1:
        return False
    first = np.asarray(store.time(int(series_indices[0])), find_common_time_dtype(types))
    for name in set(types):
        typed_indices, key = (
            series_indices[types == name],
            "time_float" if name == "float64" else "time_int",
        )
        for batch in split_into_batches(store, typed_indices):
            times = store.stretches(POINTS, key, batch)[0].view(name).astype(first.dtype)
            times = times.reshape(len(batch), len(first))
            if not ((times == first) | np.isnan(times) & np.isnan(first)).all():
                return False
    return True
