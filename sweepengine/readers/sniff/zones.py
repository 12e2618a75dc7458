"""Time zone abbreviations, such as EST, as offsets from UTC."""

import numpy as np
import pyarrow.compute as pc

from sweepengine.arrays import Floats
from sweepengine.errors import InputError
from sweepengine.readers.table.columns import Text

# In hours. EST to PDT are as in RFC 5322, and the others as in the tz database.
_ZONES_BY_OFFSET = {
    -10: "hst",
    -9: "akst hdt",
    -8: "pst akdt",
    -7: "mst pdt",
    -6: "mdt",
    -5: "est cdt",
    -4: "edt",
    -3.5: "nst",
    -3: "adt brt",
    -2.5: "ndt",
    -2: "brst",
    0: "z ut utc gmt wet",
    1: "bst cet met mez wat west",
    2: "cat cest eet mest mesz sast",
    3: "eat eest idt msk",
    5: "pkt",
    7: "wib",
    8: "awst hkt sgt wita",
    9: "jst kst wit",
    9.5: "acst",
    10: "aest",
    10.5: "acdt",
    11: "aedt",
    12: "nzst",
    13: "nzdt",
}
_OFFSETS = {name: hours for hours, names in _ZONES_BY_OFFSET.items() for name in names.split()}
# Abbreviations with several meanings, and the offset implied by another one in the column, or by
# the column name tz_cd, whose codes the USGS defines.
_AMBIGUOUS_OFFSETS: dict[str, dict[str, float]] = {
    "cst": {"cdt": -6, "tz_cd": -6},  # or China
    "ast": {"adt": -4, "tz_cd": -4},  # or Arabia
    "ist": {"idt": 2, "gmt": 1},  # or India
    "sst": {"tz_cd": -11},  # or Singapore
}
ABBREVIATION = "|".join([*_OFFSETS, *_AMBIGUOUS_OFFSETS])


def resolve_offsets(abbreviations: Text, column_name: str, remedy: str) -> Floats | None:
    """Return each cell's offset in seconds, and NaN for an empty cell.

    Return None if all name the same unknown zone, such as LST, so that the times are local.
    """
    encoded = pc.utf8_lower(abbreviations).dictionary_encode()
    names = encoded.dictionary.to_pylist()
    zones = set(names) - {""}
    if len(zones) <= 1 and not zones & (_OFFSETS.keys() | _AMBIGUOUS_OFFSETS.keys()):
        return None
    hours, context = {"": np.nan}, zones | {column_name}
    for name in sorted(zones):
        implied = (h for key, h in _AMBIGUOUS_OFFSETS.get(name, {}).items() if key in context)
        if (offset := _OFFSETS.get(name, next(implied, None))) is None:
            problem = "ambiguous" if name in _AMBIGUOUS_OFFSETS else "unknown"
            raise InputError(
                f"in column {column_name!r}, the time zone {name.upper()!r} is {problem}. Replace "
                f"it with its offset, such as -06:00, or {remedy}."
            )
        hours[name] = offset
    return np.asarray(
        3600.0 * np.array([hours[name] for name in names])[encoded.indices.to_numpy()]
    )
