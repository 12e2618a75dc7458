"""The validated options that say how to read the input."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sweepengine.errors import InputError

_CHOICES = {"layout": ("columns", "rows"), "date_order": ("dmy", "mdy", "ymd"), "decimal": ".,"}
_CHARACTER_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "space": " ",
    "comma": ",",
    "semicolon": ";",
    "point": ".",
}


@dataclass(frozen=True)
class ReadOptions:
    """How to read the input. Options that are not set are inferred from the data."""

    time: str | None = None  # the time column or dimension, or "none" for no time axis
    value: tuple[str, ...] = ()  # the columns or variables to read, each as one series
    id: str | None = None  # the column, or columns, that split a long table into series
    features: tuple[str, ...] = ()  # the columns or variables of one multivariate series
    layout: str | None = None  # "columns" or "rows": which of the two holds a series
    missing: tuple[str, ...] = ()  # numbers or words that stand for a missing value
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    decimal: str | None = None  # the decimal mark, "." or ","
    separator: str | None = None  # the character between fields, or "tab" or "space"
    header: int | None = None  # the line of the column names, from 1; 0 if there is none
    columns: tuple[str, ...] = ()  # names for all columns, in place of the file's
    sheet: str | None = None  # the one sheet of a workbook to read
    encoding: str | None = None  # of text files
    join: bool | None = None  # whether files that continue each other in time are one table

    def __post_init__(self) -> None:
        for name, value in self._normalize_fields().items():
            object.__setattr__(self, name, value)
        self._validate_fields()
        self._validate_combinations()

    @cached_property
    def missing_numbers(self) -> tuple[float, ...]:
        """The numeric entries of `missing`."""
        number = r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf)"
        return tuple(float(text) for text in self.missing if re.fullmatch(number, text, re.I))

    @property
    def finds_markers(self) -> bool:
        """Whether markers of missing values are looked for, which ``missing="none"`` turns off."""
        return "none" not in map(str.lower, self.missing)

    @property
    def requested_columns(self) -> tuple[str, ...]:
        """The requested columns, as values or as features."""
        return self.value or self.features

    @property
    def has_no_time(self) -> bool:
        """Whether `time` is "none", so that there is no time axis."""
        return self.time is not None and self.time.lower() == "none"

    def _normalize_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "value": tuple(dict.fromkeys(_to_strings(self.value))),
            "features": _split_commas(self.features),
            "columns": _split_commas(self.columns),
            "missing": _parse_markers(self.missing),
        }
        for name in ("time", "id", "sheet", "encoding"):
            argument = getattr(self, name)
            if name == "id" and isinstance(argument, list | tuple):
                argument = ",".join(_to_strings(argument))
            if isinstance(argument, Iterable) and not isinstance(argument, str):
                raise InputError(
                    f"{name} takes one name, not a {type(argument).__name__}. Times and ids go in "
                    "a column or the index of a pandas object."
                )
            fields[name] = None if argument is None else str(argument)
        for name in (*_CHOICES, "separator"):
            if (argument := getattr(self, name)) is not None:
                fields[name] = _CHARACTER_NAMES.get(str(argument).lower(), str(argument).lower())
        return fields

    def _validate_fields(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                allowed = " or ".join(map(repr, choices))
                raise InputError(f"{name} must be {allowed}, not {getattr(self, name)!r}.")
        if self.separator is not None and not re.fullmatch(r'[^"\r\n\d]', self.separator):
            raise InputError(
                f"separator must be one character, 'tab' or 'space', not {self.separator!r}."
            )
        if self.header is not None and (type(self.header) is not int or self.header < 0):
            raise InputError(
                f"header must be a line number from 1, or 0 for no header, not {self.header!r}."
            )
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"Unknown encoding {self.encoding!r}. Use a name such as utf-8, cp1250 or gbk."
            ) from None

    def _validate_combinations(self) -> None:
        if self.value and self.features:
            raise InputError(
                "Give value (a series per column) or features (one series of several columns), "
                "not both."
            )
        if self.layout == "rows" and (
            self.requested_columns or (self.time and not self.has_no_time)
        ):
            raise InputError(
                "With layout 'rows' each row is a series: leave out time, value and features."
            )
        roles = [name for name in (self.time, self.id, *self.requested_columns) if name is not None]
        if duplicates := [name for name in roles if roles.count(name) > 1]:
            raise InputError(f"Column {duplicates[0]!r} is named twice in time, id and the values.")


def _to_strings(argument: object) -> tuple[str, ...]:
    if argument is None:
        return ()
    if isinstance(argument, Iterable) and not isinstance(argument, str):
        return tuple(map(str, argument))
    return (str(argument),)


def _split_commas(argument: object) -> tuple[str, ...]:
    """Split a string at its commas. A list is taken as it is, so its names may hold commas."""
    if isinstance(argument, str):
        return tuple(name.strip() for name in argument.split(","))
    return _to_strings(argument)


def _parse_markers(argument: object) -> tuple[str, ...]:
    for text in _to_strings(argument):
        if re.fullmatch(r"[-+]?\d+,\d+", text):
            raise InputError(
                f"missing {text!r} could be one number or two. Write a decimal point, "
                "or give the markers one by one."
            )
    return tuple(marker for text in _to_strings(argument) for marker in _split_commas(text))
