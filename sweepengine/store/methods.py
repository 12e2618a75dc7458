"""The arrays of a method: its cells' scores and labels, and the best cell."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

from sweepengine.errors import InputError
from sweepengine.methods.grid import Axis
from sweepengine.methods.prepare.preparation import PREPARATION_SETTINGS, Preparation
from sweepengine.methods.scoring.names import (
    AUTO,
    CRITERIA,
    INERTIA,
    SILHOUETTE,
    get_best_cell_column,
)
from sweepengine.methods.scoring.selection import NO_CELL
from sweepengine.store.fields import SMALLEST_BLOCK, Layer, create_field, create_layer

REFINED = "refined"
VARIANT_AXES = (*PREPARATION_SETTINGS, REFINED)

_CELLS_PER_CHUNK = 2**18
# An axis with one of these names would clash with a column of the store or of a query's table.
_TAKEN = {
    *CRITERIA,
    "series",
    "method",
    "status",
    "reason",
    "n_clusters",
    "n_noise",
    "ties",
    "cell",
    "structure",
    "clustering",
    "share",
    "n_cells",
}
_FLAGS = {"best", "on_edge", "estimated", "worst", "n_served", "n_series", "same_grid", "n_points"}
_FLAGS |= {*VARIANT_AXES, "eps_input", "preparation_share"}


@dataclass(frozen=True)
class Method:
    """The stored description of one variant of a grid: one preparation, coarse or refined."""

    name: str  # of the layer
    grid_name: str  # of the method, as users know it; shared by all its variants
    preparation: Preparation
    refined: bool
    variant_axes: tuple[str, ...]  # those of `VARIANT_AXES` that the store sweeps
    settings: dict[str, Any]
    axes: tuple[Axis, ...]
    criteria: tuple[str, ...]  # the built-in ones that were asked for, and the silhouette
    keep_labels: str  # "all" or "best"
    exact: bool
    functions: dict[str, str] = field(default_factory=dict)  # the user's criteria: a fingerprint

    @property
    def variant(self) -> dict[str, Any]:
        """The value of each of the `variant_axes`."""
        return {name: self.get_setting(name) for name in self.variant_axes}

    @property
    def label(self) -> str:
        """The variant for display, such as "dbscan (transform=log, refined)"."""
        text = ", ".join(filter(None, (self.preparation_label, REFINED if self.refined else "")))
        return f"{self.grid_name} ({text})" if text else self.grid_name

    @property
    def preparation_label(self) -> str:
        """The swept preparation settings for display, such as "detrend=none, transform=log"."""
        return ", ".join(
            f"{name}={'none' if value is None else value}"
            for name, value in self.variant.items()
            if name != REFINED
        )

    @property
    def coarse_name(self) -> str | None:
        """The layer whose winners a refined one surrounds."""
        return self.name.removesuffix(f"__{REFINED}") if self.refined else None

    def get_setting(self, name: str) -> Any:
        """Return the value of one of `VARIANT_AXES`."""
        return self.refined if name == REFINED else getattr(self.preparation, name)

    @property
    def scores(self) -> tuple[str, ...]:
        """Every criterion with an array. Series swept in format 1 have only `criteria` filled."""
        always = (AUTO, INERTIA) if self.settings["kind"] == "kmeans" else (AUTO,)
        return tuple(dict.fromkeys([*self.criteria, *always, *self.functions]))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    @property
    def parameters(self) -> tuple[str, ...]:
        """The axes' names as columns; `n_clusters` becomes `param_n_clusters`."""
        names = (axis.name for axis in self.axes)
        return tuple(f"param_{name}" if name in _TAKEN else name for name in names)


def format_layer_name(
    grid_name: str, preparation: Preparation, refined: bool, primary: Preparation
) -> str:
    """Name a variant's layer. The coarse grid under the `primary` preparation has no suffix."""
    parts = [grid_name]
    if preparation != primary:
        scaling = None if preparation.standardize else "unscaled"
        steps = filter(None, (preparation.detrend, preparation.transform, scaling))
        parts.append("_".join(steps) or "plain")
    return "__".join([*parts, REFINED] if refined else parts)


def parse_method(stored: Mapping[str, Any], primary: Preparation) -> Method:
    """Parse a method. One of formats 1 and 2 is coarse, and has the `primary` preparation."""
    axes = tuple(
        Axis(**{**axis, "choices": axis["choices"] and tuple(axis["choices"])})
        for axis in stored["axes"]
    )
    parsed = {
        "grid_name": stored.get("grid_name", stored["name"]),
        "preparation": Preparation(**stored["preparation"]) if "preparation" in stored else primary,
        "refined": stored.get("refined", False),
        "variant_axes": tuple(stored.get("variant_axes", ())),
        "axes": axes,
        "criteria": tuple(stored["criteria"]),
    }
    return Method(**{**stored, **parsed})


def check_column_names(method: Method) -> None:
    """Refuse a function or a parameter that has the name of another array or column."""
    layer = build_method_layer(replace(method, functions={}), Preparation(), SMALLEST_BLOCK)
    for name in set(method.variant_axes) & set(method.parameters):
        raise InputError(
            f"{method.grid_name} has a parameter {name!r}, which clashes with the swept setting "
            "of that name; rename the pipeline step."
        )
    for name in method.functions:
        if name in {*_TAKEN, *_FLAGS, *layer.columns, *layer.ragged}:
            raise InputError(f"The criterion {name!r} has a column's name; rename the function.")


def _choose_rows_per_chunk(row_size: int) -> int:
    """A power of two, so that no chunk spans two blocks."""
    return min(SMALLEST_BLOCK, 1 << max(0, (_CELLS_PER_CHUNK // row_size).bit_length() - 1))


def has_own_trend(method: Method, primary: Preparation) -> bool:
    """Whether the layer stores a trend, because the points layer has that of `primary` only."""
    return method.preparation.detrend not in (None, primary.detrend)


def build_method_layer(method: Method, primary: Preparation, block: int) -> Layer:
    prefix = f"{method.name}_"
    rows = _choose_rows_per_chunk(prod(method.shape))
    dims = {
        f"{prefix}{key}_index": n for key, n in zip(method.parameters, method.shape, strict=True)
    }
    per_cell = dict.fromkeys(method.scores, "float64") | {AUTO: "float32"}
    per_cell |= dict.fromkeys(("n_clusters", "n_noise", "first_run"), "int32")
    tables = {
        key: create_field(prefix + key, dtype, {"series": rows, **dims})
        for key, dtype in per_cell.items()
    }
    for key, (dim, size) in zip(method.parameters, dims.items(), strict=True):
        tables[key] = create_field(
            prefix + key, "float64", {"series": _choose_rows_per_chunk(size), dim: size}
        )
    tables["best_cell"] = create_field(prefix + "best_cell", "int32", {"series": block}, NO_CELL)
    types = {"estimated": "uint8", "structure": "uint8", "auto_cell": "int32"}
    for criterion in (SILHOUETTE, AUTO):
        facts = dict.fromkeys(("n_clusters", "n_noise", "ties"), "int32")
        facts |= dict.fromkeys((SILHOUETTE, criterion), "float64")
        types |= {get_best_cell_column(criterion, key): dtype for key, dtype in facts.items()}
    if method.settings["kind"] == "dbscan":
        types["input_scale"] = "float64"  # eps × input_scale is in the input's units
    ragged_types = {
        "point": {"order": "int32", "agreement": "uint8"},
        "run": {"run_length": "int32", "run_label": "int32"},
    }
    if has_own_trend(method, primary):
        ragged_types["number"] = {"trend": "float64"}
    return create_layer(method.name, prefix, block, types, ragged_types, tables)
