"""What a run is asked to compute, and how that differs from what a store already holds."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any

from sweepengine.engine.sendable import require_sendable
from sweepengine.engine.variants import (
    Variant,
    index_by_layer_name,
    list_variants,
    replace_primary,
    unify_variant_axes,
)
from sweepengine.errors import InputError, StoreError
from sweepengine.methods.grid import Cost, Grid
from sweepengine.methods.grids.description import is_equivalent
from sweepengine.methods.grids.refined import RefinedGrid
from sweepengine.methods.grids.stored import rebuild_grid, resolve_resumed_grid
from sweepengine.methods.outliers.settings import Detection
from sweepengine.methods.prepare.preparation import Preparation, expand_preparations
from sweepengine.methods.scoring.functions import Function, compute_fingerprint, get_function_name
from sweepengine.methods.scoring.names import AUTO, CRITERIA, SILHOUETTE
from sweepengine.methods.scoring.selection import check_criterion
from sweepengine.store.methods import REFINED, check_column_names, has_own_trend
from sweepengine.store.schema import POINTS, Manifest, Method

MAX_CELLS = 100_000


@dataclass(frozen=True)
class Request:
    grids: dict[str, Grid]  # by layer name
    preparation: Preparation  # the primary one, whose trend the points layer has
    detection: Detection
    criteria: tuple[str, ...]
    keep_labels: str
    exact: bool
    functions: dict[str, Function] = field(default_factory=dict)  # the user's criteria, by name
    variants: dict[str, Variant] = field(default_factory=dict)  # by layer name
    variant_axes: tuple[str, ...] = ()  # the settings that were given as lists, and `REFINED`

    @classmethod
    def checked(
        cls,
        grids: Grid | Sequence[Grid],
        standardize: bool | Sequence[bool],
        detrend: str | Sequence[str | None] | None,
        criteria: str | Function | Sequence[str | Function],
        keep_labels: str,
        exact: bool,
        windows: int | Sequence[int] | None = None,
        transform: str | Sequence[str | None] | None = None,
        refine: bool = False,
    ) -> Request:
        listed: list[Any] = list(grids) if isinstance(grids, list | tuple) else [grids]
        if not all(isinstance(grid, Grid) for grid in listed):
            raise InputError(
                "grids must be a grid or a list of grids, such as [DBSCANGrid(), KMeansGrid()], "
                "or [] for outliers and events alone."
            )
        by_name = {grid.name: grid for grid in listed}
        if len(by_name) < len(listed):
            raise InputError(
                "Two grids have the same name; give each its own, as in DBSCANGrid(name='fine')."
            )
        for grid in listed:
            if (cells := prod(axis.size for axis in grid.axes)) > MAX_CELLS:
                raise InputError(
                    f"The {grid.name} grid has {cells:,} cells, over the limit of {MAX_CELLS:,}; "
                    "give fewer values."
                )
        if keep_labels not in ("all", "best"):
            raise InputError(f"keep_labels is {keep_labels!r}; choose 'all' or 'best'.")
        preparations, variant_axes = expand_preparations(
            detrend=detrend, transform=transform, standardize=standardize
        )
        named = [criteria] if isinstance(criteria, str) or callable(criteria) else list(criteria)
        built_in = {check_criterion(one) for one in named if not callable(one)}
        request = cls(
            {},
            preparations[0],
            Detection.checked(windows),
            _sort_criteria({SILHOUETTE, *built_in} - {AUTO}),
            keep_labels,
            bool(exact),
            _index_by_name([one for one in named if callable(one)]),
            variant_axes=(*variant_axes, REFINED) if refine else variant_axes,
        )._with_variants(by_name, list_variants(listed, preparations, bool(refine)))
        for method in request.methods.values():
            check_column_names(method)
        Manifest(request.preparation, request.detection, request.methods, {}).check_names()
        return request

    @cached_property
    def methods(self) -> dict[str, Method]:
        return {
            name: Method(
                name,
                *self.variants[name],
                self.variant_axes,
                _as_stored(grid.settings()),
                grid.axes,
                self.criteria,
                self.keep_labels,
                self.exact,
                {name: compute_fingerprint(function) for name, function in self.functions.items()},
            )
            for name, grid in self.grids.items()
        }

    def continue_from(self, stored: Manifest) -> Request:
        """This request for an existing store, with every stored variant of the requested grids.

        Lists of settings add variants. A single preparation that the store lacks takes the place
        of its primary one. A grid whose defaults have changed keeps the stored ones.
        """
        grids = self._coarse_grids
        stored_methods = [method for method in stored.methods.values() if method.grid_name in grids]
        for method in stored_methods:
            name = method.grid_name
            if lacking := self._list_missing_functions(method):
                raise StoreError(
                    f"The store's {name} is also scored by your function {', '.join(lacking)}, "
                    "which a store cannot keep. Give it again, in criteria= or as --criteria "
                    "MODULE:FUNCTION, or use another store. Nothing was changed."
                )
        stored_settings = {method.grid_name: method.settings for method in stored_methods}
        grids |= {
            name: resolve_resumed_grid(grids[name], one) for name, one in stored_settings.items()
        }
        has_lists = bool(set(self.variant_axes) - {REFINED})
        is_stored = any(
            method.preparation == self.preparation for method in stored.methods.values()
        )
        primary = stored.preparation if has_lists or is_stored else self.preparation
        variants = [Variant.from_method(replace_primary(one, primary)) for one in stored_methods]
        request = replace(self, preparation=primary)
        return request._with_variants(grids, [*variants, *self.variants.values()])

    def with_stored_grids(self, stored: Manifest) -> Request:
        """This request with the store's other methods, as far as their settings define them."""
        grids = {
            method.grid_name: grid
            for method in stored.methods.values()
            if not self._list_missing_functions(method)
            and (grid := rebuild_grid(method.grid_name, method.settings))
        }
        methods = [
            method
            for method in stored.methods.values()
            if method.grid_name in grids | self._coarse_grids
        ]
        return self._with_variants(grids | self._coarse_grids, map(Variant.from_method, methods))

    @property
    def _coarse_grids(self) -> dict[str, Grid]:
        """By grid name."""
        return {
            variant.grid_name: self.grids[name]
            for name, variant in self.variants.items()
            if not variant.refined
        }

    def _with_variants(self, grids: Mapping[str, Grid], variants: Iterable[Variant]) -> Request:
        """This request with a layer for each variant of `grids`, which are by grid name."""
        by_layer = index_by_layer_name(variants, self.preparation)
        layer_grids = {
            name: RefinedGrid(grids[grid_name]) if refined else grids[grid_name]
            for name, (grid_name, _, refined) in by_layer.items()
        }
        return replace(self, grids=layer_grids, variants=by_layer)

    def _list_missing_functions(self, method: Method) -> list[str]:
        """The functions that a stored method needs and this run does not have."""
        return [name for name in method.functions if name not in self.functions]

    def merge_methods(self, stored: Mapping[str, Method]) -> dict[str, Method]:
        """The store's methods after this run. No criterion that it has is given up."""
        merged = {name: replace_primary(one, self.preparation) for name, one in stored.items()}
        for name, method in self.methods.items():
            criteria = {*method.criteria, *(stored[name].criteria if name in stored else ())}
            axes = method.variant_axes + (stored[name].variant_axes if name in stored else ())
            merged[name] = replace(method, criteria=_sort_criteria(criteria), variant_axes=axes)
        return unify_variant_axes(merged)

    def differences(self, stored: Manifest) -> dict[str, list[str]]:
        """For each layer whose stored settings are not the ones asked for, what differs."""
        old, new = (asdict(one.preparation) | asdict(one.detection) for one in (stored, self))
        found = {POINTS: list(_describe_changes(old, new, ""))}
        if self.preparation != stored.preparation and stored.methods:
            found[POINTS].append("a list of values would add a preparation instead")
        for name in self.methods.keys() & stored.methods.keys():
            old, new = (_get_settings(method[name]) for method in (stored.methods, self.methods))
            found[name] = list(_describe_changes(old, new, f"{name} "))
            found[name] += [
                f"the code of {name}'s criterion {key} has changed"
                for key, was in stored.methods[name].functions.items()
                if not is_equivalent(was, self.methods[name].functions.get(key, was))
            ]
        return {name: found[name] for name in sorted(found) if found[name]}

    def cost(self, layer: str, length: int, n_features: int) -> Cost:
        length = max(length, 3)
        if layer != POINTS:
            method = self.methods[layer]
            detrend = (
                method.preparation.detrend if has_own_trend(method, self.preparation) else None
            )
            seconds, memory = self.grids[layer].cost(length, n_features)
        else:
            detrend = self.preparation.detrend
            seconds, memory = self.detection.cost(length, n_features)
        per_value = 2e-6 if detrend == "emd" else 1e-6 if detrend else 0
        return Cost(seconds + per_value * length * n_features, memory)


def _index_by_name(functions: list[Function]) -> dict[str, Function]:
    named = {get_function_name(function): function for function in functions}
    for function in functions:
        if named[function.__name__] != function:
            raise InputError(f"Two criteria are named {function.__name__!r}; rename one.")
        remedy = "Open files, locks and connections inside it."
        require_sendable(function, f"The criterion {function.__name__}", remedy)
    return named


def _sort_criteria(criteria: set[str]) -> tuple[str, ...]:
    return tuple(name for name in CRITERIA if name in criteria)


def _as_stored(settings: dict[str, Any]) -> dict[str, Any]:
    return dict(json.loads(json.dumps(settings)))


def _get_settings(method: Method) -> dict[str, Any]:
    return method.settings | {"keep_labels": method.keep_labels, "exact": method.exact}


def _describe_changes(old: dict[str, Any], new: dict[str, Any], prefix: str) -> Iterator[str]:
    for key in old | new:
        was, now = (json.dumps(side.get(key)) for side in (old, new))
        if not is_equivalent(json.loads(was), json.loads(now)):
            yield f"{prefix}{key} is {_abbreviate_value(now)}, and was {_abbreviate_value(was)}"


def _abbreviate_value(text: str) -> str:
    if text == "null":
        return "not set"
    return text if len(text) <= 80 else f"{text[:50]}…{text[-25:]}"
