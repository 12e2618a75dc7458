"""Where each series goes in a Dataset: on the input's own dimensions, or else along `series`."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweepengine.arrays import Array, Int64s
from sweepengine.errors import InputError
from sweepengine.layout import Layout, decode_coordinate
from sweepengine.methods.prepare.peers import PEERS
from sweepengine.query.scope import iterate_chunk_slices
from sweepengine.query.stored import StoredSeries
from sweepengine.series import Coordinate
from sweepengine.store.reader import Store
from sweepengine.store.schema import POINTS

NO_SERIES = -1
VARIABLE = "variable"
AxisIndices = dict[str, tuple[Int64s, int]]  # per dimension: where each series lies, and the size


@dataclass(slots=True)
class Member:
    """What decides the location of one series in the Dataset."""

    position: int
    layout: Layout | None
    index: tuple[int, ...]
    coords: dict[str, Coordinate]
    types: dict[str, str]
    features: tuple[str, ...]
    unit: str


@dataclass
class Placement:
    """An array of series: their positions in the store, with its dimensions and coordinates."""

    positions: xr.DataArray  # NO_SERIES where there is none
    members: list[Member]
    layout: Layout | None = None
    prefix: str = ""  # of the results' names, where variables of different shapes lie together
    attrs: dict[str, Any] = field(default_factory=dict)  # of the values


def build_placements(store: Store, positions: Int64s, variable: str | None) -> list[Placement]:
    """One placement of these series, or one per variable if those differ in their dimensions."""
    # The whole grid is laid out, so that the series left out still lend their coordinates.
    all_members, selected_indices = _read_members(store), set(positions.tolist())
    peers = store.position(PEERS)
    if peers is not None and len(selected_indices) > 1 and StoredSeries(store, peers).is_peers:
        selected_indices.discard(
            peers
        )  # it has a feature for every time, which the others would get too
    by_variable = defaultdict(list)
    for member in all_members:
        by_variable[member.layout.name if member.layout else ""].append(member)
    names = _select_variables(by_variable, variable)
    names = [
        name
        for name in names
        if any(member.position in selected_indices for member in by_variable[name])
    ]
    layouts = {id(member.layout): member.layout for name in names for member in by_variable[name]}
    shapes = {(member.along, *member.grid_dims) if member else None for member in layouts.values()}
    if names and None not in shapes:
        groups = [names] if len(shapes) == 1 else [[name] for name in names]
        grids = [
            _arrange_on_grid([member for name in g for member in by_variable[name]]) for g in groups
        ]
        if all(grids):
            for name, grid in zip(_shorten_names(names), filter(None, grids), strict=False):
                grid.prefix = f"{name.replace('/', '_')}_" if len(grids) > 1 else ""
            return [_crop_placement(grid, positions) for grid in filter(None, grids)]
    members = [
        member
        for name in names
        for member in by_variable[name]
        if member.position in selected_indices
    ]
    # Series without rows, such as pending ones, still have a status.
    listed = sorted(
        selected_indices if variable is None else (member.position for member in members)
    )
    return [_arrange_along_series(store, np.array(listed, np.int64), members)]


def _read_members(store: Store) -> list[Member]:
    """The series that have rows. Making an `About` of each would take three times as long."""
    members, shared = [], dict[Any, Any]()
    names, positions = store.plan("series"), np.flatnonzero(store.column(POINTS, "row_count") >= 0)
    for slab in iterate_chunk_slices(positions, store.manifest.block):
        texts = ",".join(store.column(POINTS, "about", positions[slab]))
        for position, about in zip(positions[slab].tolist(), json.loads(f"[{texts}]"), strict=True):
            coords, features = dict(about.get("coords", ())), tuple(about.get("features", ()))
            if "layout" in about:
                layout: Layout | None = Layout.from_json(about["layout"])
            else:
                layout = _infer_layout(names[position], about, shared) if coords else None
            if (key := (*coords, *about.get("coord_types", ()))) not in shared:
                shared[key] = dict(zip(coords, about.get("coord_types", ()), strict=False))
            index = tuple(about.get("index") or [0] * len(layout.grid_dims if layout else ()))
            unit = units.pop() if len(units := set(about.get("units", ()))) == 1 else ""
            members.append(Member(position, layout, index, coords, shared[key], features, unit))
    return members


def _infer_layout(series: str, about: dict[str, Any], shared: dict[Any, Any]) -> Layout | None:
    """The layout that a name such as `sst/lat=10/lon=20` implies, in a store of format 1."""
    parts, coords = series.split("/"), dict(about["coords"])
    dims = [part.partition("=")[0] for part in parts if "=" in part]
    if not dims or not coords.keys() >= set(dims):
        return None
    name = "/".join(part for part in parts if "=" not in part) or "+".join(about["features"])
    along = about.get("time_name", "row")
    if (key := (Layout, name, along, *dims)) not in shared:
        described: dict[str, Any] = {k: ([k] if k in dims else dims, {}) for k in coords}
        shared[key] = Layout(name, [along, *dims], along, "", {}, described)
    layout: Layout = shared[key]
    return layout


def _select_variables(by_variable: dict[str, list[Member]], variable: str | None) -> list[str]:
    if variable is None:
        return list(by_variable)
    # The only variable of a file has the file's name here, and its own as the feature's.
    feature_names = {
        name: "+".join(members[0].features) for name, members in by_variable.items() if name
    }
    if matches := [
        name
        for name in feature_names
        if variable in (name, name.rpartition("/")[2], feature_names[name])
    ]:
        return matches
    choices = ", ".join(map(repr, _shorten_names(list(feature_names))[:12])) or "none"
    raise InputError(f"The store has no gridded variable {variable!r}; it has {choices}.")


def _shorten_names(names: Sequence[str]) -> list[str]:
    """Variables' names without their files' and groups', if that leaves them distinct."""
    short = [name.rpartition("/")[2] for name in names]
    return short if len(set(short)) == len(names) else list(names)


def _arrange_on_grid(members: list[Member]) -> Placement | None:
    """The series on their own dimensions, or None if two of them have one location."""
    layouts = list({id(item.layout): item.layout for item in members if item.layout}.values())
    layout = max(layouts, key=lambda item: bool(item.time_type))
    axes = {dim: _compute_axis_indices(members, layout, dim) for dim in layout.grid_dims}
    coords: dict[str, Any] = {}
    if len({item.name for item in layouts}) > 1:
        codes, names = pd.factorize(np.array([m.layout.name for m in members if m.layout], object))
        axes, coords[VARIABLE] = {VARIABLE: codes, **axes}, np.array(_shorten_names(names), object)
    axis_indices = {dim: (indices, int(indices.max()) + 1) for dim, indices in axes.items()}
    shape = tuple(size for _, size in axis_indices.values())
    if np.prod(shape, dtype=float) > max(100 * len(members), 2**20):
        return None  # the grids have little in common
    positions = np.full(shape, NO_SERIES, np.int64)
    member_indices = [item.position for item in members]
    positions[tuple(axes.values())] = member_indices if axis_indices else member_indices[0]
    if np.count_nonzero(positions != NO_SERIES) < len(members):
        return None
    for name, (dims, attrs) in layout.coords.items():
        if name != layout.time:
            coords[name] = _build_coordinate(members, name, axis_indices, dims, attrs)
    attrs = {k: v for k, v in layout.attrs.items() if all(o.attrs.get(k) == v for o in layouts)}
    placement = Placement(
        xr.DataArray(positions, coords, list(axis_indices)), members, layout, "", attrs
    )
    return _attach_units(placement, axis_indices, [VARIABLE])


def _compute_axis_indices(members: list[Member], layout: Layout, dim: str) -> Int64s:
    """Each series' index along a dimension. Labels decide, since inputs may cover parts of it."""
    number = layout.grid_dims.index(dim)
    index = np.array([member.index[number] for member in members])
    ids = [k for k, (dims, _) in layout.coords.items() if dims == [dim]]
    if not ids:
        return np.unique(index, return_inverse=True)[1]
    ids = [dim] if dim in ids else ids
    labels = pd.DataFrame({name: [member.coords.get(name) for member in members] for name in ids})
    label = labels.groupby(ids, sort=False, dropna=False).ngroup()
    source = [id(member.layout) for member in members]
    table = pd.DataFrame({"source": source, "label": label, "index": index})
    # A label that one input repeats stands for several indices.
    table["repeat"] = table.groupby(["source", "label"])["index"].rank(method="dense")
    label_indices = table.groupby(["label", "repeat"], sort=False).ngroup().to_numpy()
    first = np.unique(label_indices, return_index=True)[1]
    order = np.argsort(index[first], kind="stable")
    if len(set(index[first])) < len(first) and ids == [dim]:
        # Several inputs each counted from 0. Sort the labels in the direction that they run.
        values = np.array([member.coords.get(dim) for member in members])
        if values.dtype.kind in "if":
            steps = np.diff(values)[np.diff(index) == 1] if index.any() else np.diff(values[first])
            order = values[first].argsort()[:: -1 if np.sign(steps).sum() < 0 else 1]
    return np.asarray(np.argsort(order)[label_indices], np.int64)


def _build_coordinate(
    members: list[Member], name: str, axis_indices: AxisIndices, dims: list[str], attrs: Any
) -> xr.Variable[Any, Any]:
    has_coordinate = np.array([name in member.coords for member in members])
    raw_values = [member.coords[name] for member in members if name in member.coords]
    types = {member.types[name] for member in members if name in member.types}
    values = decode_coordinate(raw_values, types.pop()) if len(types) == 1 else np.array(raw_values)
    return _scatter_values(
        values,
        {dim: (indices[has_coordinate], size) for dim, (indices, size) in axis_indices.items()},
        dims,
        attrs,
    )


def _scatter_values(
    values: Array, axis_indices: AxisIndices, dims: Sequence[str], attrs: Any
) -> xr.Variable[Any, Any]:
    """Each series' value as an array on `dims`, or on all dimensions if it varies along others."""
    indices, shape = (
        tuple(axis_indices[dim][0] for dim in dims),
        [axis_indices[dim][1] for dim in dims],
    )
    array, is_set = np.zeros(shape, values.dtype), np.zeros(shape, np.bool_)
    array[indices], is_set[indices] = values if dims else values[0], True
    agrees = (array[indices] == values) | pd.isna(values)
    if len(dims) < len(axis_indices) and not agrees.all():
        return _scatter_values(values, axis_indices, list(axis_indices), attrs)
    if array.dtype.kind == "U":
        return xr.Variable(dims, array.astype(object), attrs)
    return xr.Variable(
        dims, array if is_set.all() else xr.DataArray(array).where(is_set).data, attrs
    )


def _attach_units(placement: Placement, axis_indices: AxisIndices, dims: list[str]) -> Placement:
    """Units are an attribute of the values if all series have the same, and else a coordinate."""
    units = [member.unit for member in placement.members]
    if len(set(units)) > 1:
        dims = [dim for dim in dims if dim in axis_indices]
        placement.positions.coords["units"] = _scatter_values(
            np.array(units), axis_indices, dims, {}
        )
    elif any(units):
        placement.attrs["units"] = units[0]
    return placement


def _crop_placement(placement: Placement, positions: Int64s) -> Placement:
    """Only the chosen series, on the least part of the grid that holds them."""
    grid = placement.positions
    is_selected = grid.isin(positions)
    is_kept = {dim: is_selected.any(set(grid.dims) - {dim}).to_numpy() for dim in grid.dims}
    placement.positions = grid.copy(data=np.where(is_selected, grid, NO_SERIES)).isel(is_kept)
    selected_indices = set(positions.tolist())
    placement.members = [
        member for member in placement.members if member.position in selected_indices
    ]
    return placement


def _arrange_along_series(store: Store, positions: Int64s, members: list[Member]) -> Placement:
    members.sort(key=lambda member: member.position)
    axis_indices = {
        "series": (positions.searchsorted([member.position for member in members]), len(positions))
    }
    array = xr.DataArray(positions, {"series": store.plan("series")[positions]}, "series")
    for name in dict.fromkeys(name for member in members for name in member.coords):
        coordinate = _build_coordinate(members, name, axis_indices, ["series"], {})
        array.coords[f"coordinate_{name}" if name == "series" else name] = coordinate
    return _attach_units(Placement(array, members), axis_indices, ["series"])
