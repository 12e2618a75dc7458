"""sweep.toml: a key for each flag of `run`, read by that flag's own parser, and `[cluster]`."""

import tomllib
from pathlib import Path
from typing import Any

import click

from sweepengine.cli.cluster_section import reject_unknown_keys
from sweepengine.errors import InputError

_FLAGS_ONLY = ("config", "dry_run", "replace")
_CLUSTER_KEYS = ("scheduler", "workers")


def read_config(path: Path, ctx: click.Context) -> dict[str, Any]:
    """The file's settings, as `run` would get them from flags, and its `cluster` table."""
    try:
        table = _normalize_keys(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        cluster = table.pop("cluster", {})
        if not isinstance(cluster, dict):
            raise InputError('cluster must be a section: write [cluster], then kind = "…".')
        flags = {flag.name: flag for flag in ctx.command.params if flag.name}
        _check_keys(table, flags)
        settings = {key: _parse_value(flags[key], value, ctx) for key, value in table.items()}
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    if "input" in settings:
        settings["input"] = tuple(
            _resolve_location(path, location) for location in settings["input"]
        )
    if "store" in settings:
        settings["store"] = _resolve_location(path, settings["store"])
    return settings | {"cluster": _normalize_keys(cluster)}


def _normalize_keys(table: dict[str, Any]) -> dict[str, Any]:
    renamed = {key.replace("-", "_"): value for key, value in table.items()}
    if len(renamed) < len(table):
        raise InputError("A key is given twice, with - and with _; keep one.")
    return renamed


def _check_keys(table: dict[str, Any], flags: dict[str, click.Parameter]) -> None:
    for key in table:
        if key in _CLUSTER_KEYS:
            raise InputError(f"{key} belongs in the [cluster] section; move it there.")
        if key in _FLAGS_ONLY:
            raise InputError(f"{key} is no part of a sweep; give --{key.replace('_', '-')}.")
    reject_unknown_keys(table, {*flags, "cluster"} - {*_FLAGS_ONLY, *_CLUSTER_KEYS}, "the file")


def _parse_value(flag: click.Parameter, value: Any, ctx: click.Context) -> Any:
    if flag.name == "param" and isinstance(value, dict):
        # A list goes as a Python literal, which keeps the types of its values.
        value = [f"{name}={values}" for name, values in value.items()]
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in items):
        raise InputError(f"{flag.name} takes plain values, not a section or a nested list.")
    texts = [str(item) for item in items]
    is_repeatable = flag.multiple or flag.nargs == -1
    if isinstance(value, list) and not is_repeatable:
        if flag.name in ("features", "columns"):
            return texts  # not joined, so that a name may contain a comma
        if flag.metavar != "VALUES" and "," not in (flag.metavar or ""):
            raise InputError(f"{flag.name} takes one value, not a list.")
    try:
        return flag.type_cast_value(ctx, texts if is_repeatable else ",".join(texts))
    except click.BadParameter as error:
        raise InputError(f"{flag.name}: {error.message}") from None


def _resolve_location(config: Path, location: str) -> str:
    """Resolve `location` against the directory of `config`, not the working directory."""
    if not location or "://" in location:
        return location
    return str(config.parent / Path(location).expanduser())
