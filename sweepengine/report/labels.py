"""Labels of axes and grid cells, shared by the figures and the HTML report."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from sweepengine.methods.prepare.preparation import Preparation
from sweepengine.query.stored import StoredSeries
from sweepengine.store.schema import Method

PARAMETER_DIGITS = 6  # significant digits that `--param` needs to identify a cell


def append_unit(name: str, unit: str) -> str:
    is_complete = not unit or f"({unit})" in name or f"[{unit}]" in name
    return name if is_complete else f"{name} ({unit})"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def get_feature_label(series: StoredSeries, feature_index: int) -> str:
    name, units = series.about.features[feature_index], series.about.units
    return append_unit(name, units[feature_index] if units else "")


def get_distance_unit(
    preparation: Preparation, metric: str | None = None, units: Iterable[str] = ()
) -> str:
    """Return the unit of distances between prepared points whose features have `units`."""
    if metric == "cosine":
        return "cosine distance"
    if preparation.standardize:
        return "standard deviations"
    if preparation.transform:
        return f"{preparation.transform} scale"
    distinct = set(units)
    return (distinct.pop() if len(distinct) == 1 else "") or "input units"


def format_parameter(value: Any, digits: int = PARAMETER_DIGITS) -> str:
    """Format a numeric parameter value as `--param` parses it."""
    return f"{value:.{digits}g}" if isinstance(value, float | np.floating) else str(value)


def format_choice(value: Any) -> str:
    """Format a categorical parameter value, which `--param` must match exactly."""
    return value if isinstance(value, str) else json.dumps(value)


def format_cell(method: Method, values: Iterable[Any]) -> str:
    """Format the method's label and its parameter `values`, as in "kmeans, k=3"."""
    assignments = [
        f"{name}={format_parameter(value) if axis.choices is None else format_choice(value)}"
        for name, axis, value in zip(method.parameters, method.axes, values, strict=True)
    ]
    return ", ".join([method.label, *assignments])
