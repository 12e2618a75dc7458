"""Metadata of an xarray variable, stored with its series to restore its shape in results."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
lazy import cftime
lazy import xarray as xr

from sweepengine.arrays import Array
from sweepengine.series import Coordinate
from sweepengine.text import format_label

_DESCRIPTIONS = ("units", "long_name", "standard_name")  # also valid for a cleaned copy


@dataclass(frozen=True)
class Layout:
    """Metadata shared by all series of one variable."""

    name: str  # of the variable, after its file and group
    dims: list[str]  # in the input's order
    along: str  # the dimension that each series runs along
    feature_dim: str
    attrs: dict[str, Any]
    coords: dict[str, tuple[list[str], dict[str, Any]]]  # dimensions and attributes, time's too
    features: tuple[list[Coordinate], str] | None = None  # the labels of `feature_dim`, and type
    time: str = ""  # the coordinate that holds the times
    time_type: str = ""  # its numpy type, or its calendar
    time_digest: str = ""  # the same for series with the same times; empty if each has its own
    is_float32: bool = False
    stacked: dict[str, list[str]] = field(default_factory=dict)  # the levels of a MultiIndex

    @classmethod
    def from_arrays(
        cls,
        name: str,
        arrays: list[xr.DataArray],
        coords: Mapping[str, xr.Variable[Any, Any]],
        grid_dims: list[str],
        along: str,
        feature_dim: str,
        time: str,
        time_attrs: dict[str, Any] | None = None,
        time_type: str = "",
        time_digest: str = "",
    ) -> Layout:
        """Describe a variable, or several that are the features of each series."""
        first = arrays[0]
        coord_metadata = {
            k: (list(map(str, c.dims)), encode_attrs(c.attrs)) for k, c in coords.items()
        }
        if time:
            time_dims = first[time].dims if time in first.coords else first.dims
            coord_metadata[time] = (
                [along] if time_digest else list(map(str, time_dims)),
                time_attrs or {},
            )
        stations = [dim for dim in grid_dims if dim not in first.dims]  # of a ragged array
        labels = first[feature_dim] if feature_dim in first.coords else None
        attribute_names = _DESCRIPTIONS if len(arrays) == 1 else ()
        return cls(
            name,
            [*stations, *map(str, first.dims)],
            along,
            feature_dim,
            encode_attrs({key: first.attrs[key] for key in attribute_names if key in first.attrs}),
            coord_metadata,
            None if labels is None else (encode_coordinate(labels), get_type_name(labels.dtype)),
            time,
            time_type,
            "" if stations else time_digest,
            all(array.dtype == np.float32 for array in arrays),
            {
                dim: list(index.names)
                for dim in grid_dims
                if isinstance(index := first.indexes.get(dim), pd.MultiIndex)
            },
        )

    @property
    def grid_dims(self) -> list[str]:
        """The dimensions whose positions are the series, in the order of `About.index`."""
        return [dim for dim in self.dims if dim not in (self.along, self.feature_dim)]

    def to_json(self) -> str:
        """Serialize the layout for `About.layout`."""
        return json.dumps(asdict(self), separators=(",", ":"))

    @staticmethod
    @lru_cache(maxsize=256)
    def from_json(text: str) -> Layout:
        """Deserialize `About.layout`."""
        return Layout(**json.loads(text))

    def restore_times(self, stored: Array) -> Array:
        """Convert `stored` dates, seconds or decimal years to the input's `time_type`."""
        if self.time_type.startswith("calendar:"):
            return _convert_to_model_dates(stored, self.time_type.removeprefix("calendar:"))
        input_type = np.dtype(self.time_type or stored.dtype)
        if input_type.kind == "m":
            return np.round(stored * (np.timedelta64(1, "s") / np.ones((), input_type))).astype(
                input_type
            )
        if (input_type.kind == "M") != (stored.dtype.kind == "M") or input_type.kind not in "Mfiu":
            return stored  # text that was read as dates or numbers
        try:
            with np.errstate(invalid="ignore"):
                typed = stored.astype(input_type)
        except OverflowError:  # datetime64[ns] holds only the years 1678 to 2262
            return stored
        return typed if np.array_equal(typed.astype(stored.dtype), stored, True) else stored


def encode_coordinate(coordinate: xr.Variable[Any, Any] | xr.DataArray | Array) -> list[Coordinate]:
    """Convert `coordinate` to strings and numbers; the inverse of `decode_coordinate`."""
    values = np.asarray(coordinate).ravel()
    if values.dtype.kind == "f" and values.dtype.itemsize < 8:
        values = values.astype(str).astype(np.float64)  # 0.1, not 0.10000000149
    elif values.dtype.kind == "M":
        values = np.datetime_as_string(values, unit="auto")
    elif values.dtype.kind == "m":
        values = np.array([str(pd.Timedelta(span)) for span in values], object)
    return [v if isinstance(v, str | int | float) else _format_label(v) for v in values.tolist()]


def get_type_name(dtype: Any) -> str:
    """Return the name of `dtype` for `About.coord_types`."""
    return str(dtype) if isinstance(dtype, np.dtype) and dtype.kind in "fiubMm" else "str"


def decode_coordinate(values: Sequence[Coordinate], type_name: str) -> Array:
    """Convert encoded `values` back to the dtype `type_name`."""
    if type_name.startswith("timedelta"):
        spans = pd.to_timedelta(list(values)).to_numpy()
        return np.asarray(spans, type_name)
    return np.array(values, type_name)


def encode_attrs(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """Return the string and numeric entries of `attrs` as JSON-compatible values."""
    arrays = {str(name): np.asarray(value, object) for name, value in attrs.items()}
    arrays = {name: np.array(a.tolist()) for name, a in arrays.items() if _is_json_compatible(a)}
    return {name: array.tolist() for name, array in arrays.items()}


def _format_label(label: object) -> str:
    if isinstance(label, bytes):  # a character array, padded with zeros or spaces
        return label.partition(b"\0")[0].decode(errors="backslashreplace").strip()
    return format_label(label)


def _is_json_compatible(array: Array) -> bool:
    return all(
        isinstance(item, str | int | float | np.integer | np.floating) for item in array.flat
    )


def _convert_to_model_dates(years: Array, calendar: str) -> Array:
    """Convert decimal `years` to cftime dates. float64 resolves them to under a millisecond."""
    date_type: Any = type(cftime.num2date(0, "days since 2000-01-01", calendar))

    def build_date(decimal: float) -> Any:
        if np.isnan(decimal):
            return np.nan
        year, share = divmod(decimal, 1)
        start = date_type(int(year), 1, 1)
        # The inverse of xarray's `decimal_year`, which counts 365 days in 1582 too, not 355.
        day_count = (
            360 if calendar == "360_day" else 365 + cftime.is_leap_year(start.year, calendar)
        )
        return start + timedelta(milliseconds=round(share * day_count * 86_400_000))

    distinct, inverse = np.unique(years, return_inverse=True)
    dates: Array = np.array([build_date(year) for year in distinct.tolist()], object)[inverse]
    return dates
