"""The coordinates of the series, such as their latitudes, as one array each."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from sweepengine.arrays import Array
from sweepengine.engine.plan.listing import Entry, sanitize_name
from sweepengine.layout import decode_coordinate, encode_coordinate
from sweepengine.store.fields import MOST_COORDINATES
from sweepengine.store.legacy.series import read_legacy_coordinates
from sweepengine.store.reader import Store


def build_coordinate_arrays(
    store: Store | None, entries: Mapping[int, Entry], count: int
) -> dict[str, Array]:
    """Each coordinate's values for `count` series: the input's, or else the stored ones."""
    values: dict[str, dict[int, Any]] = defaultdict(dict)
    types: dict[str, set[str]] = defaultdict(set)
    if store:
        for name, field in store.manifest.series_coordinates.items():
            stored = enumerate(encode_coordinate(store.whole(field)))
            values[name] = {at: one for at, one in stored if one == one and one not in ("", "NaT")}
            types[name].add(field.dtype)
        for position, coords in enumerate(read_legacy_coordinates(store)):
            for name, value in coords.items():
                values[name][position] = value
    for at, entry in entries.items():
        for number, (name, value) in enumerate(entry.coords):
            values[name][at] = value
            types[name].add(entry.coord_types[number] if entry.coord_types else "")
    names = list(values)[:MOST_COORDINATES]
    return {name: _build_array(values[name], types[name], count) for name in names}


def _build_array(values: Mapping[int, Any], types: set[str], count: int) -> Array:
    """Series that lack the coordinate get NaN, NaT or empty text."""
    for kind in ("datetime64", "timedelta64"):
        if types and all(name.startswith(kind) for name in types):
            given = [values.get(at, "NaT") for at in range(count)]
            return decode_coordinate(given, np.result_type(f"{kind}[s]", *types).name)
    kinds = set(map(type, values.values()))
    if str in kinds:
        return np.array([sanitize_name(str(values.get(at, ""))) for at in range(count)], object)
    if float not in kinds and len(values) == count and max(map(abs, values.values())) < 2**63:
        return np.array([values[at] for at in range(count)], bool if kinds == {bool} else np.int64)
    given = [values.get(at, np.nan) for at in range(count)]
    return decode_coordinate(given, "float32" if types == {"float32"} else "float64")
