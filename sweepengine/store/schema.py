"""Which arrays a store has: their names, types, dimensions and chunks.

A store is a plan and several layers: one for the points, and one per method. A layer has
*columns*, with a row per series, and *ragged* arrays on `(part, slot)`, where a series holds the
slots `start : start + count` of its part. One task writes a layer of a part, so no chunk has two
writers.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from sweepengine.arrays import Int64s
from sweepengine.errors import InputError, StoreError
from sweepengine.methods.outliers.settings import Detection
from sweepengine.methods.prepare.preparation import Preparation
from sweepengine.store.fields import (
    ABSENT,
    FAILED,
    NO_PART,
    OK,
    PENDING,
    POINTS,
    SKIPPED,
    SLOTS,
    SMALLEST_BLOCK,
    Field,
    Layer,
    create_field,
)
from sweepengine.store.methods import Method, build_method_layer, parse_method
from sweepengine.store.points import build_points_layer

__all__ = [
    "ABSENT",
    "FAILED",
    "NO_PART",
    "OK",
    "PENDING",
    "POINTS",
    "SKIPPED",
    "SLOTS",
    "Field",
    "Manifest",
    "Method",
    "get_part_array_name",
]

FORMAT = 3

_PLAN_ROWS = 2**16
_LONGEST_NAME = 60


@dataclass(frozen=True)
class Manifest:
    """The root attributes, from which every array's description follows."""

    preparation: Preparation
    detection: Detection
    methods: dict[str, Method]
    libraries: dict[str, str]
    sizes: dict[str, int] = field(default_factory=dict)  # of `series`, `part` and the slots
    coordinates: dict[str, str] = field(default_factory=dict)  # of series, each with its type
    block: int = SMALLEST_BLOCK  # series per block, settled by the first run
    format: int = FORMAT  # of the metadata on disk; the arrays described are always the latest's

    def __getstate__(self) -> dict[str, Any]:
        """Without the cached descriptions, which would be most of a task's message."""
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    @property
    def n_series(self) -> int:
        return self.sizes.get("series", 0)

    @property
    def blocks(self) -> range:
        return range(-(-self.n_series // self.block))

    def get_block_positions(self, block: int) -> Int64s:
        return np.arange(block * self.block, min((block + 1) * self.block, self.n_series))

    @cached_property
    def layers(self) -> dict[str, Layer]:
        methods = {
            name: build_method_layer(method, self.preparation, self.block)
            for name, method in self.methods.items()
        }
        return {POINTS: build_points_layer(self.preparation, self.block), **methods}

    @cached_property
    def plan(self) -> dict[str, Field]:
        """What the client settles before any work, by array name."""
        types = {"series": "string", "digest": "uint64", "length": "int64", "n_features": "int64"}
        types |= {"origin": "string", "origin_key": "string", "swept_run": "int32"}
        arrays = [
            create_field(name, dtype, {"series": _PLAN_ROWS}) for name, dtype in types.items()
        ]
        arrays += [
            create_field(get_part_array_name(name), "int64", {"series": _PLAN_ROWS}, NO_PART)
            for name in self.layers
        ]
        return {field.name: field for field in arrays}

    @cached_property
    def series_coordinates(self) -> dict[str, Field]:
        """By the input's name for it, each coordinate of the series, such as their latitude."""
        taken = {
            name.lower()
            for array in self._get_builtin_fields()
            for name in (array.name, *array.dims)
        }
        arrays = {}
        for input_name, dtype in self.coordinates.items():
            name = re.sub(r"\W", "_", input_name)[:_LONGEST_NAME]  # it becomes a folder's name
            while name.lower() in taken or not name[:1].isalpha():
                name = f"coordinate_{name}"
            taken.add(name.lower())
            arrays[input_name] = create_field(name, dtype, {"series": _PLAN_ROWS})
        return arrays

    @cached_property
    def shared_axes(self) -> dict[Field, list[float]]:
        """The values of each axis that is the same for all series, as a coordinate."""
        axes = {}
        for method in self.methods.values():
            if method.refined:
                continue
            axis_values = dict(method.settings.get("param_grid", method.settings))
            for name, axis in zip(method.parameters, method.axes, strict=True):
                values, dim = axis_values.get(axis.name), f"{method.name}_{name}_index"
                if isinstance(values, list) and len(values) == axis.size and not axis.choices:
                    array = create_field(f"{method.name}_{name}_value", "float64", {dim: axis.size})
                    axes[array] = values
        return axes

    @property
    def coordinate_arrays(self) -> list[str]:
        return [array.name for array in (*self.series_coordinates.values(), *self.shared_axes)]

    def fields(self) -> Iterator[Field]:
        yield from (*self._get_builtin_fields(), *self.series_coordinates.values())

    def _get_builtin_fields(self) -> Iterator[Field]:
        yield from (*self.plan.values(), *self.shared_axes)
        for layer in self.layers.values():
            yield from (*layer.columns.values(), *layer.ragged.values())

    def get_shape(self, field: Field) -> tuple[int, ...]:
        if field.dims[0] == "series":
            return (self.n_series, *field.chunks[1:])
        if field in self.shared_axes:
            return field.chunks
        return tuple(self.sizes.get(dim, 0) for dim in field.dims)

    def check_names(self) -> None:
        names = [field.name.lower() for field in self.fields()]  # some disks ignore case
        if POINTS in self.methods or len(set(names)) < len(names):
            raise InputError(
                f"The method names {', '.join(self.methods)} clash with each other or with an "
                "array of the store; give the EstimatorGrid another name=."
            )

    def to_json(self) -> dict[str, Any]:
        return {
            "format": self.format,
            "preparation": asdict(self.preparation),
            "detection": asdict(self.detection),
            "methods": [asdict(method) for method in self.methods.values()],
            "libraries": self.libraries,
            "sizes": self.sizes,
            "coordinates": self.coordinates,
            "block": self.block,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], where: str) -> Manifest:
        if stored["format"] > FORMAT:
            raise StoreError(
                f"{where} has store format {stored['format']}, and this sweepengine reads up to "
                f"format {FORMAT}; upgrade sweepengine."
            )
        preparation = Preparation(**stored["preparation"])
        return cls(
            preparation,
            Detection.checked(**stored.get("detection", {})),
            {method["name"]: parse_method(method, preparation) for method in stored["methods"]},
            stored["libraries"],
            stored["sizes"],
            stored.get("coordinates", {}),
            stored.get("block", SMALLEST_BLOCK),
            format=stored["format"],
        )


def get_part_array_name(layer: str) -> str:
    return f"{layer}_part"
