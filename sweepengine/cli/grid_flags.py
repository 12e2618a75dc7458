"""The flags that choose methods and their grids, and the grids that they describe."""

import ast
import math
import pkgutil
from collections.abc import Collection, Mapping
from typing import Any

import click
lazy import numpy as np

import sweepengine as se
from sweepengine.errors import InputError
lazy from sweepengine.methods.grid import Grid

_METHODS = {
    "dbscan": ("DBSCANGrid", ("eps", "min_samples", "metric")),
    "kmeans": ("KMeansGrid", ("k", "restarts", "seed")),
    "hdbscan": ("HDBSCANGrid", ("min_cluster_size", "min_samples")),
}
_DEFAULT_METHODS = ("dbscan", "kmeans")
_NO_METHOD = "none"  # outliers and events alone
_LITERALS = {"true": True, "false": False, "none": None}
_MAX_VALUES = 100_000
_SYNTAX_HINT = "give a number, a list such as 2,3,5, or START:STOP:COUNT"


def _parse_names(text: str) -> tuple[str, ...]:
    """Split a comma-separated list into distinct lowercase names."""
    return tuple(dict.fromkeys(token.strip().lower() for token in text.split(",")))


def parse_criteria(text: str) -> tuple[Any, ...]:
    """Parse built-in criterion names, and functions specified as MODULE:FUNCTION."""
    tokens = dict.fromkeys(token.strip() for token in text.split(","))
    return tuple(_import_function(token) if ":" in token else token for token in tokens)


def _import_function(path: str) -> Any:
    try:
        if callable(function := pkgutil.resolve_name(path)):
            return function
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"cannot import {path!r} ({error}); is it on PYTHONPATH?") from None
    raise ValueError(f"{path!r} is no function; name one that takes points and labels.")


def _parse_methods(text: str) -> tuple[str, ...]:
    methods = _parse_names(text.replace("-", ""))
    if methods != (_NO_METHOD,) and (unknown := [name for name in methods if name not in _METHODS]):
        raise ValueError(
            f"there is no method {unknown[0]!r}; choose from {', '.join(_METHODS)}, or give "
            f"{_NO_METHOD} alone."
        )
    return methods


def _parse_range(text: str) -> list[float]:
    try:
        first, last, size = text.split(":")
        start, stop, count = float(first), float(last), int(size)
    except ValueError:
        raise ValueError(f"cannot read {text!r}; {_SYNTAX_HINT}.") from None
    if not (1 <= count <= _MAX_VALUES and math.isfinite(stop - start)):
        raise ValueError(f"{text!r} needs finite ends and a COUNT from 1 to {_MAX_VALUES:,}.")
    return [float(value) for value in np.linspace(start, stop, count)]


def _parse_numbers(text: str) -> list[float]:
    if ":" in text:
        return _parse_range(text)
    try:
        return [float(number) for number in text.split(",")]
    except ValueError:
        raise ValueError(f"cannot read {text!r}; {_SYNTAX_HINT}.") from None


def _parse_radii(text: str) -> list[float] | str:
    return text if text == "knee" else _parse_numbers(text)


def _parse_counts(text: str) -> list[float]:
    """Like `_parse_numbers`, but a range is rounded down and each value of it taken once."""
    if ":" not in text:
        return _parse_numbers(text)
    return list(dict.fromkeys(math.floor(round(value, 9)) for value in _parse_range(text)))


def _parse_literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError:
        return _LITERALS.get(text.lower(), text)


def _parse_parameter(text: str) -> tuple[str, list[Any]]:
    name, _, values = (part.strip() for part in text.partition("="))
    if not name or not values:
        raise ValueError(f"cannot read {text!r}; write NAME=VALUES, such as n_components=2,3,4.")
    if isinstance(literal := _parse_literal(values), list):
        return name, literal
    if ":" in values:
        is_integer = all(type(_parse_literal(end)) is int for end in values.split(":"))
        return name, _parse_counts(values) if is_integer else _parse_range(values)
    return name, [_parse_literal(value.strip()) for value in values.split(",")]


def _make_option(
    name: str, kind: Any, metavar: str, text: str, multiple: bool = False
) -> click.Option:
    return click.Option([name], type=kind, metavar=metavar, help=text, multiple=multiple)


GRID_FLAGS = (
    _make_option(
        "--method",
        _parse_methods,
        "NAME,NAME",
        "dbscan, kmeans, hdbscan, or none. [default: dbscan,kmeans]",
    ),
    _make_option("--eps", _parse_radii, "VALUES", "DBSCAN's radii, in prepared units, or 'knee'."),
    _make_option(
        "--min-samples", _parse_counts, "VALUES", "Points near a core point (DBSCAN, HDBSCAN)."
    ),
    _make_option("--metric", str, "NAME", "DBSCAN's: euclidean, manhattan, chebyshev or cosine."),
    _make_option(
        "--k", _parse_counts, "VALUES", "Numbers of k-means clusters. [default: as needed]"
    ),
    _make_option("--restarts", int, "N", "Of k-means on several features. [default: 10]"),
    _make_option("--seed", int, "N", "Of k-means on several features. [default: 0]"),
    _make_option(
        "--min-cluster-size", _parse_counts, "VALUES", "Fewest points of an HDBSCAN cluster."
    ),
    _make_option("--grid-name", str, "NAME", "The name in the store of the one --method."),
    _make_option("--estimator", str, "MODULE:CLASS", "A scikit-learn-style clusterer to sweep."),
    _make_option(
        "--param", _parse_parameter, "NAME=VALUES", "An axis of the estimator; repeatable.", True
    ),
    _make_option("--estimator-name", str, "NAME", "The estimator's method name in the store."),
    _make_option("--timeout", float, "SECONDS", "Time after which one fit of the estimator fails."),
)


def make_grids(settings: Mapping[str, Any], explicit_flags: Collection[str]) -> list[Grid]:
    """Build the grids of `settings`. `explicit_flags` names those set on the command line."""
    specified = {flag.name: settings[flag.name] for flag in GRID_FLAGS if flag.name}
    specified = {name: value for name, value in specified.items() if value not in (None, ())}
    methods = specified.get("method", () if "estimator" in specified else _DEFAULT_METHODS)
    methods = [method for method in methods if method != _NO_METHOD]
    grids, used = [], {"method", "grid_name"}
    name_argument = {"name": specified["grid_name"]} if "grid_name" in specified else {}
    if name_argument and len(methods) != 1:
        raise InputError("--grid-name names one grid; choose it with --method, such as dbscan.")
    for kind, arguments in (_METHODS[method] for method in methods):
        grid_arguments = {key: specified[key] for key in arguments if key in specified}
        grids.append(getattr(se, kind)(**grid_arguments, **name_argument))
        used.update(arguments)
    if "estimator" in specified:
        estimator, param_grid = (
            _import_estimator(specified["estimator"]),
            _build_param_grid(settings["param"]),
        )
        name, timeout = settings["estimator_name"], settings["timeout"]
        grids.append(se.EstimatorGrid(estimator, param_grid, name, timeout=timeout))
        used.update(("estimator", "param", "estimator_name", "timeout"))
    for name in specified:
        # --method may pick some of a file's methods, which leaves the others' settings unused.
        if name not in used and (name in explicit_flags or "method" not in explicit_flags):
            raise InputError(_explain_unused_flag(name))
    return grids


def _explain_unused_flag(name: str) -> str:
    accepting_methods = [method for method, (_, arguments) in _METHODS.items() if name in arguments]
    remedy = (
        f"Add {' or '.join(accepting_methods)} to --method"
        if accepting_methods
        else "Add --estimator"
    )
    return f"No method of this sweep takes --{name.replace('_', '-')}. {remedy}, or leave it out."


def _build_param_grid(parameters: Collection[tuple[str, list[Any]]]) -> dict[str, list[Any]]:
    param_grid = dict(parameters)
    if not param_grid or len(param_grid) < len(parameters):
        raise InputError("Give the estimator one --param NAME=VALUES for each parameter to sweep.")
    return param_grid


def _import_estimator(path: str) -> Any:
    """Import the estimator at `path`, instantiating it if it is a class."""
    try:
        target = pkgutil.resolve_name(path)
        return target() if isinstance(target, type) and hasattr(target, "get_params") else target
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot make the estimator {path!r} ({error}). Name an importable class or "
            "estimator, such as sklearn.mixture:GaussianMixture."
        ) from None
