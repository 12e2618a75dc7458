"""The lazy Dataset of `Result.to_xarray`."""

import json
import uuid
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from sweepengine.arrays import Array, Int64s
from sweepengine.errors import InputError
from sweepengine.exports import PROVENANCE
from sweepengine.query.fields.placement import NO_SERIES, Placement, build_placements
from sweepengine.query.fields.quantities import Quantities
from sweepengine.query.fields.rows import build_feature_axis, build_row_axis
from sweepengine.query.outliers.rules import Rule
from sweepengine.store.reader import Store

_VALUES_PER_CHUNK = 2**20
_SERIES_PER_CHUNK = 2**14
_STATUS_TEXT = "U16"
_PER_ROW = ("label", "score", "outlier", "event_score")
_COUNTS = np.dtype([(name, float) for name in ("n_outliers", "n_events", "top_score")])
_LONG_NAMES = {
    "n_clusters": "number of clusters in the best cell",
    "silhouette": "silhouette of the best cell",
    "n_outliers": "number of outliers",
    "n_events": "number of events",
    "top_score": "highest outlier score",
    "label": "cluster in the best cell, -1 for noise",
    "score": "outlier score",
    "outlier": "1 for an outlier, else 0",
    "event_score": "event score, above 1 inside an event",
}


def build_dataset(
    store: Store, series_indices: Int64s, rule: Rule, variable: str | None
) -> xr.Dataset:
    """See `Result.to_xarray`."""
    quantities = Quantities(store, rule, store.plan("digest"))
    parts = [
        _build_placement_dataset(quantities, placement)
        for placement in build_placements(store, series_indices, variable)
    ]
    try:
        merged = parts[0] if len(parts) == 1 else xr.merge(parts, "no_conflicts", "exact")
    except ValueError:
        raise InputError(
            "The variables lie on grids that do not fit in one Dataset; choose one with "
            "variable= or --variable."
        ) from None
    return merged.drop_attrs(deep=False).assign_attrs({PROVENANCE: json.dumps(store.provenance())})


def _build_placement_dataset(quantities: Quantities, placement: Placement) -> xr.Dataset:
    grid, layout = placement.positions, placement.layout
    rows, (features, feature_coord) = (
        build_row_axis(quantities.store, placement),
        build_feature_axis(placement),
    )
    series_indices = _chunk_indices(grid.to_numpy(), _SERIES_PER_CHUNK)
    variables: dict[str, xr.Variable[Any, Any]] = {}
    for read, dtype in (
        (quantities.read_winners, _build_winner_dtype(quantities.rule)),
        (quantities.read_counts, _COUNTS),
    ):
        records = _map_chunks(partial(read, dtype=dtype), series_indices, dtype)
        variables |= {name: xr.Variable(grid.dims, records[name]) for name in dtype.names or ()}

    n_values = max(1, rows.length) * max(1, len(features))
    # A series that is still pending may not fit these axes once it is done.
    with_rows = np.where(
        grid.isin([member.position for member in placement.members]), grid, NO_SERIES
    )
    series_indices = _chunk_indices(
        with_rows, min(_SERIES_PER_CHUNK, _VALUES_PER_CHUNK // n_values)
    )
    input_dims = [rows.dim if dim == layout.along else dim for dim in layout.dims] if layout else []
    order = [dim for dim in grid.dims if dim not in input_dims] + input_dims
    is_float32 = all(member.layout and member.layout.is_float32 for member in placement.members)
    value_type = np.float32 if is_float32 else np.float64

    def build_cube(
        read: Callable[..., Array], dtype: Any, extra_sizes: Mapping[Any, int]
    ) -> xr.Variable[Any, Any]:
        sizes = {rows.dim: rows.length, **extra_sizes}
        lazy = _map_chunks(
            partial(read, length=rows.length), series_indices, dtype, *sizes.values()
        )
        return xr.Variable([*grid.dims, *sizes], lazy).transpose(*order, ..., missing_dims="ignore")

    def build_row_cube(name: str, dtype: Any) -> xr.Variable[Any, Any]:
        return build_cube(partial(quantities.read_per_row, name=name, dtype=dtype), dtype, {})

    def build_value_cube(cleaned: bool) -> xr.Variable[Any, Any]:
        read = partial(quantities.read_values, dtype=value_type, features=features, cleaned=cleaned)
        return build_cube(read, value_type, {} if feature_coord is None else feature_coord.sizes)

    variables["value"] = build_value_cube(cleaned=False)
    variables |= {name: build_row_cube(name, np.float32) for name in _PER_ROW}
    variables["cleaned"] = build_value_cube(cleaned=True)
    for name, array in variables.items():
        is_data = name in ("value", "cleaned")
        array.attrs = placement.attrs if is_data else {"long_name": _LONG_NAMES.get(name, name)}
    coords = {str(name): coord.variable for name, coord in grid.coords.items()}
    row_coords = dict(rows.coords)
    if rows.own_times:
        name, dtype, attrs = rows.own_times
        row_coords[name] = build_row_cube("time", dtype)
        row_coords[name].attrs = attrs
    if feature_coord is not None:
        row_coords[str(feature_coord.dims[0])] = feature_coord
    coords = {
        f"coordinate_{k}" if k in row_coords else k: v for k, v in coords.items()
    } | row_coords
    # The input's names stay as they are, so a result gives way to a coordinate of its name.
    taken = {*coords, *grid.dims, rows.dim}
    named = {placement.prefix + name: array for name, array in variables.items()}
    dataset = xr.Dataset({f"result_{k}" if k in taken else k: v for k, v in named.items()}, coords)
    for dim, levels in layout.stacked.items() if layout else ():
        dataset = dataset.drop_vars(dim).set_xindex(levels)
    return dataset


def _build_winner_dtype(rule: Rule) -> np.dtype[Any]:
    """The columns of `best` that become maps. A parameter that is no number becomes text."""
    methods = rule.choice.methods
    types: dict[str, Any] = {"status": _STATUS_TEXT}
    if not methods:
        return np.dtype(list(types.items()))
    types["structure"] = _STATUS_TEXT
    types["method"] = f"U{max(len(method.name) for method in methods)}"
    types |= dict.fromkeys(("n_clusters", "silhouette"), float)
    for method in methods:
        for name, value in method.variant.items():
            types[name] = float if isinstance(value, bool) else _STATUS_TEXT
        for name, axis in zip(method.parameters, method.axes, strict=True):
            if all(isinstance(choice, int | float) for choice in axis.choices or ()):
                types.setdefault(name, float)
            else:
                types[name] = f"U{max(24, *(len(str(choice)) for choice in axis.choices or ()))}"
    return np.dtype(list(types.items()))


def _chunk_indices(series_indices: Int64s, n_series: int) -> Any:
    """Chunks of at most so many series, whole in the last dimensions as the store has them."""
    chunks: list[int] = []
    for size in reversed(series_indices.shape):
        chunks.insert(0, max(1, min(size, n_series)))
        n_series //= chunks[0]
    return da.from_array(series_indices, tuple(chunks), name=False)


def _map_chunks(
    read: Callable[[Int64s], Array], series_indices: Any, dtype: Any, *sizes: int
) -> Any:
    """What `read` makes of each chunk of positions, which has further axes of these sizes."""
    ndim, name = series_indices.ndim + len(sizes), f"sweepengine-{uuid.uuid4().hex}"
    return da.blockwise(
        read,
        tuple(range(ndim)),
        series_indices,
        tuple(range(series_indices.ndim)),
        new_axes=dict(enumerate(sizes, series_indices.ndim)),
        name=name,
        meta=np.empty((0,) * ndim, dtype),
    )
