"""What a user says about the cell they want: its method, criterion, constraints and parameters."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from sweepengine.arrays import Bools, Floats
from sweepengine.errors import InputError
from sweepengine.methods.grid import Axis
from sweepengine.methods.grids.description import describe, is_equivalent
from sweepengine.methods.prepare.preparation import check_setting
from sweepengine.methods.scoring.functions import Function, get_function_name
from sweepengine.methods.scoring.names import AUTO, CRITERIA, SILHOUETTE
from sweepengine.methods.scoring.selection import Constraints, check_criterion, get_criterion_sign
from sweepengine.query.scope import Names, resolve_methods
from sweepengine.store.methods import REFINED, VARIANT_AXES
from sweepengine.store.reader import Store
from sweepengine.store.schema import Method

_PRINT_TOLERANCE = 1e-5  # so that a value copied from a table finds its cell


@dataclass(frozen=True)
class SelectionSpec:
    methods: tuple[Method, ...]
    criterion: str = AUTO
    constraints: Constraints = field(default_factory=Constraints)
    params: dict[str, Any] = field(default_factory=dict)
    function: Function | None = None  # where the criterion was given as one

    @classmethod
    def of(
        cls,
        store: Store,
        method: Names = None,
        criterion: str | Function | None = None,
        **options: Any,
    ) -> SelectionSpec:
        """`options` are the constraints, the `VARIANT_AXES` and the parameters."""
        limits = {f.name: options.pop(f.name) for f in fields(Constraints) if f.name in options}
        named, options = _filter_variants(resolve_methods(store, method), options)
        # A row of `best` has gaps for the parameters of the other methods.
        options = {name: value for name, value in options.items() if not _is_missing(value)}
        methods = tuple(
            layer for layer in named if options.keys() <= _index_axes_by_name(layer).keys()
        )
        if options and not methods:
            have = "; ".join(
                dict.fromkeys(
                    f"{layer.grid_name} has {', '.join(layer.parameters)}" for layer in named
                )
            )
            raise InputError(f"No method has the parameters {', '.join(options)}: {have}.")
        constraints = Constraints(**{k: limit for k, limit in limits.items() if limit is not None})
        if callable(criterion):
            return cls(methods, get_function_name(criterion), constraints, options, criterion)
        functions = dict.fromkeys(name for layer in methods for name in layer.functions)
        name = check_criterion(AUTO if criterion is None else criterion, functions)
        if name not in CRITERIA:
            methods = tuple(layer for layer in methods if name in layer.functions)
        return cls(methods, name, constraints, options)

    @property
    def sign(self) -> int:
        """+1 where a higher score is better; otherwise −1."""
        return get_criterion_sign(self.criterion)

    @property
    def is_stored(self) -> bool:
        """Whether the sweep made this very choice, and stored each method's winner."""
        is_default = self.criterion in (AUTO, SILHOUETTE) and self.constraints == Constraints()
        return is_default and not self.params

    @property
    def spans_preparations(self) -> bool:
        return len({method.preparation for method in self.methods}) > 1

    def among(self, kinds: Collection[str], purpose: str) -> SelectionSpec:
        """The same choice, from the methods of these kinds only."""
        if methods := tuple(layer for layer in self.methods if layer.settings["kind"] in kinds):
            return replace(self, methods=methods)
        grid_names = dict.fromkeys(method.grid_name for method in self.methods)
        raise InputError(
            f"{purpose} takes a {' or '.join(kinds)} sweep, not "
            f"{' or '.join(grid_names)}; choose or sweep that method."
        )

    def matching(self, method: Method, axes: list[Floats]) -> Bools:
        """The cells that have the given parameters, in one series whose axis values are `axes`."""
        try:
            return self.match_strictly(method, axes)
        except InputError:
            if sum(other.grid_name == method.grid_name for other in self.methods) == 1:
                raise
            return np.zeros(prod(method.shape), np.bool_)  # another variant may have the values

    def match_strictly(self, method: Method, axes: list[Floats]) -> Bools:
        """As `matching`, but always raise `InputError` for a value that is not on its axis."""
        matches, axis_indices = np.ones(method.shape, np.bool_), _index_axes_by_name(method)
        for name, requested_value in self.params.items():
            index = axis_indices[name]
            value = _find_axis_value(method.axes[index], axes[index], requested_value)
            np.moveaxis(matches, index, 0)[axes[index] != value] = False
        return matches.ravel()

    def determines_cell(self, method: Method, axes: list[Floats]) -> bool:
        """Whether the parameters leave no choice, so that no criterion or constraint applies."""
        named_axes = {_index_axes_by_name(method)[name] for name in self.params}
        return bool(named_axes) and all(
            axis_index in named_axes or not np.ptp(axis) for axis_index, axis in enumerate(axes)
        )


def check_variant_keywords(keywords: dict[str, Any]) -> dict[str, Any]:
    """Refuse the keywords of a query that takes only `VARIANT_AXES` beyond its own."""
    if unknown := sorted(keywords.keys() - set(VARIANT_AXES)):
        raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
    return keywords


def _filter_variants(
    methods: tuple[Method, ...], options: dict[str, Any]
) -> tuple[tuple[Method, ...], dict[str, Any]]:
    """Return the methods that match the `VARIANT_AXES` among `options`, and the other options."""
    parameter_names = {name for method in methods for name in _index_axes_by_name(method)}
    other_options, applied = {}, list[str]()
    for key, value in options.items():
        name = key.removeprefix("param_")
        if name not in VARIANT_AXES or key in parameter_names:
            other_options[key] = value
            continue
        value = None if _is_missing(value) else value  # as None is in a column of text
        value = bool(value) if name == REFINED else check_setting(name, value)
        swept_values = dict.fromkeys(method.get_setting(name) for method in methods)
        if methods and value not in swept_values:
            context = f" with {', '.join(applied)}" if applied else ""
            raise InputError(
                f"{name}={value!r} was not swept{context}; choose from "
                f"{', '.join(map(repr, swept_values))}, or add it to the store with a list."
            )
        methods = tuple(method for method in methods if method.get_setting(name) == value)
        applied.append(f"{name}={value!r}")
    return methods, other_options


def _is_missing(value: Any) -> bool:
    return value is pd.NA or (isinstance(value, float) and np.isnan(value))


def _index_axes_by_name(method: Method) -> dict[str, int]:
    """Each axis by its name, and by `param_` and its name, in case a query has that keyword."""
    return {
        prefix + axis.name: number
        for number, axis in enumerate(method.axes)
        for prefix in ("", "param_")
    }


def _find_axis_value(axis: Axis, values: Floats, requested_value: Any) -> float:
    if axis.choices is not None:
        description = describe(requested_value)
        spellings = list(map(repr, axis.choices))  # to scikit-learn, 1 and 1.0 differ
        matches = {repr(choice) for choice in axis.choices if is_equivalent(choice, description)}
        if len(matches) == 1:
            return spellings.index(matches.pop())
        have = ", ".join(spellings)
        raise InputError(f"{axis.name}={requested_value!r} was not swept; choose from {have}.")
    try:
        number = float(requested_value)
    except TypeError, ValueError:
        raise InputError(f"{axis.name} is {requested_value!r}; give one number.") from None
    if number in values:
        return number
    distinct = np.unique(values[~np.isnan(values)])
    nearest = distinct[np.argsort(np.abs(distinct - number))[:2]]
    if not axis.integer and abs(nearest[0] - number) <= _PRINT_TOLERANCE * abs(nearest[0]):
        return float(nearest[0])
    have = " and ".join(f"{value:.6g}" for value in np.sort(nearest))
    raise InputError(
        f"{axis.name}={requested_value} was not swept for this series; the nearest: {have}."
    )
