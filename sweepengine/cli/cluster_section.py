"""The `[cluster]` section of a sweep.toml, checked and with the flags applied."""

import difflib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from sweepengine.errors import InputError

_COMMON_JOB_KEYS: dict[str, type] = {
    "workers": int,
    "cores": int,
    "memory": str,
    "walltime": str,
    "queue": str,
    "interface": str,
    "python": str,
    "job_name": str,
    "job_script_prologue": list,
    "job_extra_directives": list,
    "job_directives_skip": list,
    "worker_extra_args": list,
    "death_timeout": int,
    "log_directory": str,
    "local_directory": str,
    "shared_temp_directory": str,
    "scheduler_options": dict,
}
_KEYS: dict[str, dict[str, type]] = {
    "local": {"workers": int},
    "scheduler": {"scheduler": str},
    "slurm": _COMMON_JOB_KEYS | {"account": str, "job_cpu": int, "job_mem": str},
    "pbs": _COMMON_JOB_KEYS | {"account": str, "resource_spec": str},
    "lsf": _COMMON_JOB_KEYS
    | {"project": str, "ncpus": int, "mem": int, "lsf_units": str, "use_stdin": bool},
    "mpi": {"cores": int, "memory": str, "interface": str, "local_directory": str},
}
_TYPE_DESCRIPTIONS = {
    int: "a whole number from 1",
    str: "text in quotes",
    list: "a list of texts",
    dict: "a table",
    bool: "true or false",
}


def reject_unknown_keys(keys: Iterable[str], valid_keys: Collection[str], location: str) -> None:
    """Raise InputError for an unknown key, suggesting the closest valid key or listing all."""
    for key in keys:
        if key not in valid_keys:
            matches = difflib.get_close_matches(key, valid_keys, n=1)
            hint = (
                f"Did you mean {matches[0]!r}?"
                if matches
                else f"Known: {', '.join(sorted(valid_keys))}."
            )
            raise InputError(f"Unknown key {key!r} in {location}. {hint}")


@dataclass(frozen=True)
class ClusterSection:
    """Where a sweep runs."""

    kind: str
    options: Mapping[str, Any]

    @classmethod
    def from_table(
        cls, table: Mapping[str, Any], *, scheduler: str | None = None, workers: int | None = None
    ) -> Self:
        """Check a `[cluster]` table. `scheduler` replaces all of it, `workers` one key."""
        options = dict(table)
        kind = options.pop("kind", "scheduler" if "scheduler" in options else "local")
        _check_table(kind, options)
        if scheduler is not None:
            kind, options = "scheduler", {"scheduler": scheduler}
        if kind == "scheduler" and not options.get("scheduler"):
            raise InputError("The scheduler's address is empty; give one such as tcp://host:8786.")
        if workers is None:
            return cls(kind, options)
        if "workers" not in _KEYS[kind]:
            raise InputError(
                f"A cluster of kind {kind!r} brings its own workers; leave out --workers."
            )
        return cls(kind, options | {"workers": workers})

    @property
    def local_workers(self) -> int | None:
        return self.options.get("workers") if self.kind == "local" else None


def _check_table(kind: object, options: Mapping[str, Any]) -> None:
    if not isinstance(kind, str) or kind not in _KEYS:
        raise InputError(f"The [cluster] kind is {kind!r}; choose one of {', '.join(_KEYS)}.")
    reject_unknown_keys(options, ["kind", *_KEYS[kind]], f"a [cluster] of kind {kind!r}")
    for key, value in options.items():
        expected_type = _KEYS[kind][key]
        if type(value) is not expected_type or (type(value) is int and value < 1):
            raise InputError(
                f"{key} in [cluster] is {value!r}; give {_TYPE_DESCRIPTIONS[expected_type]}."
            )
