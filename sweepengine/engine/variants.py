"""The variants of a grid: one per preparation, coarse or refined. Each is a layer of the store."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from sweepengine.errors import InputError
from sweepengine.methods.grid import Grid
from sweepengine.methods.grids.refined import is_refinable
from sweepengine.methods.prepare.preparation import Preparation
from sweepengine.store.methods import VARIANT_AXES, Method, format_layer_name


class Variant(NamedTuple):
    grid_name: str
    preparation: Preparation
    refined: bool

    @classmethod
    def from_method(cls, method: Method) -> Variant:
        return cls(method.grid_name, method.preparation, method.refined)


def list_variants(
    grids: Iterable[Grid], preparations: Sequence[Preparation], refine: bool
) -> list[Variant]:
    """List the variants in the order that decides ties: coarse ones first, by preparation."""
    return [
        Variant(grid.name, preparation, refined)
        for refined in (False, True)[: 1 + refine]
        for preparation in preparations
        for grid in grids
        if not refined or is_refinable(grid)
    ]


def index_by_layer_name(variants: Iterable[Variant], primary: Preparation) -> dict[str, Variant]:
    by_name: dict[str, Variant] = {}
    for variant in variants:
        name = format_layer_name(*variant, primary)
        if by_name.setdefault(name, variant) != variant:
            raise InputError(
                f"The grid name {name!r} clashes with a variant of another grid; give a `name` "
                "without a double underscore."
            )
    return by_name


def replace_primary(method: Method, primary: Preparation) -> Method:
    """Give `primary` to a method whose layer is named as that of the primary preparation."""
    primary_name = format_layer_name(method.grid_name, primary, method.refined, primary)
    return replace(method, preparation=primary) if method.name == primary_name else method


def unify_variant_axes(methods: Mapping[str, Method]) -> dict[str, Method]:
    """Give all methods the same axes: each setting that was ever a list, or that differs."""
    axes = tuple(
        name
        for name in VARIANT_AXES
        if any(name in method.variant_axes for method in methods.values())
        or len({method.get_setting(name) for method in methods.values()}) > 1
    )
    return {name: replace(method, variant_axes=axes) for name, method in methods.items()}
