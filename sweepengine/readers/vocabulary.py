"""Column names: the roles that they imply, and lookup by name."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from enum import IntEnum
from fnmatch import fnmatchcase
from functools import lru_cache

from sweepengine.errors import InputError

_TIME = (
    r"(?:date|time)(?:[ _./-]?(?:time|stamp))?|ds|years?|yr|datum|zeit|zeitstempel|fecha|jahr"
    r"|année|日期|时间|日付|日時|дата|время|год|時間|時刻"
)
_MAYBE_TIME = (
    r"t|ts|age|epoch|elapsed|months?|days?|weeks?|hours?|minutes?|seconds?|sec|period|quarter|doy"
    r"|step|timestep|m?jd|ka|kyr|temps|tiempo|data|uhrzeit|hora|heure"
)
_TIME_NAME = re.compile(_TIME, re.I)
_TIME_WORD = re.compile(rf"{_TIME}|{_MAYBE_TIME}", re.I)
_TIME_PART = re.compile(r"time|date|datum|year|(?<![a-z])(?:age|yr|kyr|epoch|elapsed|t_m?s)", re.I)
_AGE_UNIT = re.compile(r"\b(?:bp|b2k|ka|kyr?|ma|myr)\b", re.I)
_COUNTER = re.compile(
    r"|#|unnamed: ?\d+|index|idx|i|id|n|no\.?|nr\.?|num|number|count(?:er)?|seq|obs|point|sample"
    r"|scan|(?:row|record|line)(?:[ _.]?(?:id|no\.?|num|number|names?))?",
    re.I,
)
_NO_SERIES = re.compile(
    r"(?P<flag>(?:.*[ _.-])?(?:qc|qa|qf|q?c?flags?|quality[ _]?(?:code|flag|level))(?:[ _.-].*)?"
    r"|quality|q_.+|qn(?:_\d+)?|.*(?-i:[a-z](?:QC|Flag)))"
    r"|(?:.*[ _.-])?(?:u?u?id|code|serial|zip)|.*(?-i:[a-z]I[Dd])|(?:station|site|sample|sensor)id"
    r"|.+[ _.-](?-i:no|No|[Nn]r|[Nn]umber)\.?|station|site",
    re.I,
)
# Every match of `_NO_SERIES` contains one of these, which are far cheaper to search for.
_NO_SERIES_STEM = re.compile("q|flag|id|code|serial|zip|no|nr|number|station|site")
# Typical names of the id column of a long table.
SERIES_ID = (
    r"id|unique_id|(?:series|station|site|sensor|host|device|logger|meter|metric|channel|variable"
    r"|parameter|instance|node|tag|symbol|ticker)s?[ _.]?(?:id|name|code|no)?"
)
# A distance along a core, borehole or track, which is an axis where it only rises or falls.
DISTANCE = (
    r".*(?:depth|distance|tiefe|profondeur|profundidad|chainage).*|mbsf|mcd|[cm]m|km|z"
    r"|(?:dist|top|bottom|position|height|altitude|wave(?:length|number))(?:[\W_].*)?"
)
# The parts of a date, each with its usual names, names that may mean something else, and range.
DATE_PARTS = {
    "year": ("yy|yyyy|year|yr|jahr|a[nñ]o|année", "y", 0, 9999),
    "quarter": ("quarter|qtr", "q", 1, 4),
    "month": ("month|mon?|mm|monat|mes|mois", "m|mn|mn?th|seas|season", 1, 12),
    "doy": ("", "doy|(?:y|j|julian)?.?day|dy|jd", 1, 366),  # it may be when the ice broke
    "day": ("day|dy|dd|tag|d[ií]a|jour", "da?", 1, 31),
    "hour": ("hour|hr|hh|stunde", "h|time", 0, 24),
    "hhmm": ("hhmm|hrmn", "hour.*|hr|time", 0, 2400),
    "minute": ("minute|mn|mm", "min?", 0, 59),
    "second": ("second|ss", "sec", 0, 60),
}
PART_NAMES = "|".join(usual for usual, *_ in DATE_PARTS.values() if usual) + "|doy|min"
_WORD_ENDING_IN_ID = re.compile(
    r"(?:hum|liqu|flu|gr|hybr|ac|sol|lip|val|rap|turb|pa|[\W_]m|^m|^b)id$", re.I
)
# An array index, as in Temp(2), is not a unit.
_UNIT_IN_NAME = re.compile(r"(.+?)\s*[(\[](?!(?<=\w.)[\d,]+[)\]])([^()\[\]:]+)[)\]](?:\s[^\[]*)?")


class UnknownNameError(InputError):
    """A table lacks the column asked for. Another table of the same file may have it."""


class TimeHint(IntEnum):
    """How strongly a column name implies the time axis."""

    NONE = 0
    IF_ORDERED = 1  # "age" or "T" may just as well be a measurement
    SURE = 2


@lru_cache(maxsize=256)
def get_time_hint(name: str) -> TimeHint:
    """Return how strongly `name` implies the time axis."""
    bare, unit = split_unit(name)
    if _TIME_WORD.fullmatch(bare):
        is_age = bare.lower() == "age" and _AGE_UNIT.search(unit)
        sure = name == "t" or is_age or _TIME_NAME.fullmatch(bare)
        return TimeHint.SURE if sure else TimeHint.IF_ORDERED
    return TimeHint.IF_ORDERED if _TIME_PART.search(bare) else TimeHint.NONE


def is_counter_name(name: str) -> bool:
    """Whether `name` is empty or typical of a row counter."""
    return _COUNTER.fullmatch(name) is not None


@lru_cache(maxsize=256)
def classify_non_series(name: str) -> str:
    """Return "a quality flag" or "an id" for a name that says so, and "" for any other."""
    match = _NO_SERIES_STEM.search(name.lower()) and _NO_SERIES.fullmatch(name)
    return "" if not match else "a quality flag" if match["flag"] else "an id"


def can_be_id_name(name: str) -> bool:
    """Whether `name` is like STAID or wmoid, and no English word such as "humid"."""
    return name[-2:].lower() == "id" and not _WORD_ENDING_IN_ID.search(name)


def split_unit(name: str) -> tuple[str, str]:
    """Split ``"Age [ka]"`` into ``("Age", "ka")``."""
    match = _UNIT_IN_NAME.fullmatch(name) if "(" in name or "[" in name else None
    return (match[1], "" if "missing" in match[2] else match[2].strip()) if match else (name, "")


def find_names(requested_names: Sequence[str], names: Sequence[str], flag: str) -> list[int]:
    """Find each requested name: as written, in any case, without its unit, or by number from 1.

    For ``--value``, a pattern such as ``temp*`` finds every name that it matches.
    """
    if not requested_names:
        return []
    spellings: list[dict[str, list[int]]] = [{}, {}, {}]
    for position, name in enumerate(names):
        keys = name, name.strip().casefold(), split_unit(name)[0].strip().casefold()
        for spelling, key in zip(spellings, keys, strict=True):
            spelling.setdefault(key, []).append(position)
    positions = []
    for name in requested_names:
        loose = name.strip().casefold()
        candidates = spellings[0].get(name) or spellings[1].get(loose) or spellings[2].get(loose)
        if not candidates and name.isdecimal() and 0 < int(name) <= len(names):
            candidates = [int(name) - 1]
        if not candidates and flag.endswith("value"):
            matching = [index for index, x in enumerate(names) if fnmatchcase(x.casefold(), loose)]
            positions += [index for index in matching if index not in positions]
            if matching:
                continue
        if not candidates:
            close = "".join(f" Did you mean {x!r}?" for x in get_close_matches(name, names, 1))
            raise UnknownNameError(f"{flag} {name!r} is not among {format_names(names)}.{close}")
        if len(candidates) > 1:
            numbers = " or ".join(str(position + 1) for position in candidates)
            raise InputError(f"{flag} {name!r} fits several columns. Give its number: {numbers}.")
        positions.append(candidates[0])
    return positions


def find_ids(id: str | None, names: Sequence[str]) -> list[int]:
    """Find the column that ``--id`` names, or the several that it lists."""
    return find_names([id] if id in names else id.split(","), names, "--id") if id else []


def format_names(names: Sequence[str], max_count: int = 12) -> str:
    """Quote the first few names for a message."""
    shown = ", ".join(repr(name[:60]) for name in names[:max_count])
    return shown + (f" and {len(names) - max_count:,} more" if len(names) > max_count else "")


def deduplicate_names(names: Sequence[str]) -> list[str]:
    """Add a numeric suffix to duplicate names: ``a``, ``a_2``, ``a_3``."""
    taken = set(names)
    if len(taken) == len(names):
        return list(names)
    repeats: dict[str, int] = {}
    result = []
    for name in names:
        numbered = name
        while name in repeats and numbered in taken:
            repeats[name] += 1
            numbered = f"{name}_{repeats[name]}"
        repeats.setdefault(name, 1)
        taken.add(numbered)
        result.append(numbered)
    return result
