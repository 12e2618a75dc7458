"""The CF attributes `valid_range`, `valid_min` and `valid_max`, which xarray does not apply."""

from typing import Any

import numpy as np
import xarray as xr

from sweepengine.arrays import Bools

_RANGE_ATTRIBUTES = {"valid_range", "valid_min", "valid_max"}


def has_valid_range(variable: xr.Variable[Any, Any]) -> bool:
    """Whether a numeric variable declares a valid range."""
    return variable.dtype.kind in "fiu" and bool(variable.attrs.keys() & _RANGE_ATTRIBUTES)


def is_range_unpacked(variable: xr.Variable[Any, Any]) -> bool:
    """Whether a variable is packed into integers, while its valid range is in unpacked units.

    Such a range has the floating-point type of `scale_factor`, and overlaps the values that the
    packed type can represent.
    """
    packed_type = np.dtype(variable.encoding.get("dtype", float))
    if not (has_valid_range(variable) and _is_packed(variable) and packed_type.kind in "iu"):
        return False
    declared = [variable.attrs[name] for name in variable.attrs.keys() & _RANGE_ATTRIBUTES]
    scale, offset = _get_packing(variable)
    representable = (
        np.array([np.iinfo(packed_type).min, np.iinfo(packed_type).max]) * scale + offset
    )
    low, high = _get_range(variable)
    is_float = all(np.asarray(limit).dtype.kind == "f" for limit in declared)
    return bool(is_float and low <= representable.max() and high >= representable.min())


def find_invalid_values(variable: xr.Variable[Any, Any]) -> Bools:
    """Mark the values of a decoded variable that lie outside its valid range."""
    values = variable.to_numpy()
    low, high = _get_range(variable)
    scale, offset = _get_packing(variable)
    if is_range_unpacked(variable):  # unpacking rounds, which must not push a limit out of range
        low, high = low - abs(scale) / 2, high + abs(scale) / 2
    elif _is_packed(variable) and np.dtype(variable.encoding.get("dtype", float)).kind in "iu":
        values = np.round((values - offset) / scale)
    return np.asarray((values < low) | (values > high))


def _is_packed(variable: xr.Variable[Any, Any]) -> bool:
    return bool(variable.encoding.keys() & {"scale_factor", "add_offset"})


def _get_packing(variable: xr.Variable[Any, Any]) -> tuple[float, float]:
    encoding = variable.encoding
    return float(encoding.get("scale_factor", 1)), float(encoding.get("add_offset", 0))


def _get_range(variable: xr.Variable[Any, Any]) -> tuple[float, float]:
    """Return the limits, which are infinite where they are absent or not numbers."""
    attrs = variable.attrs
    default = attrs.get("valid_min", -np.inf), attrs.get("valid_max", np.inf)
    limits = np.ravel(attrs.get("valid_range", default))
    if limits.dtype.kind not in "fiu" or len(limits) != 2:
        return -np.inf, np.inf
    if limits.dtype.kind == "i" and str(variable.encoding.get("_Unsigned")).lower() == "true":
        limits = limits.astype(f"u{np.dtype(variable.encoding['dtype']).itemsize}")
    return float(limits[0]), float(limits[1])
