"""JSON Lines: one object per line, whose keys are the columns."""

import json
import re
from typing import Any

import pyarrow as pa
import pyarrow.json

from sweepengine.errors import InputError
from sweepengine.readers.table.columns import InputTable, from_arrow

_COMMENT_LINE = re.compile(r"^(?:#|//|```).*", re.MULTILINE)
_STRING = r'("(?:[^"\\\n]|\\.)*")'
_STRING_OR_NON_FINITE = re.compile(rf"{_STRING}|-?(?:NaN|Infinity)")
_STRING_OR_SCALAR = re.compile(rf"{_STRING}|-?\d[\d.eE+-]*|true|false")
_BOOLEANS = {"true": "1", "false": "0"}


def read_json_lines(text: str) -> InputTable:
    """Return the table of the objects in `text`. A nested key is a column ``outer.inner``."""
    if not text.lstrip().startswith("{") or "```" in text[-10:]:
        text = _COMMENT_LINE.sub("", text)
    if "NaN" in text or "Infinity" in text:  # Python writes these, though JSON forbids them
        text = _STRING_OR_NON_FINITE.sub(lambda match: match[1] or "null", text)
    try:
        first_record = json.loads(text.lstrip().partition("\n")[0].partition("\r")[0])
    except ValueError:
        first_record = None
    if not isinstance(first_record, dict):
        raise InputError(
            "it holds JSON, but not one object per line. Save it as JSON Lines or CSV."
        )
    try:
        table = _parse_records(text, first_record)
    except pa.ArrowInvalid as error:
        cause = re.sub(r"in row (\d+)", lambda row: f"in record {int(row[1]) + 1}", str(error))
        raise InputError(
            f"{cause}. In JSON Lines each line is a complete object, and a key holds only "
            "scalars, only arrays or only objects."
        ) from None
    table = table.select(list(dict.fromkeys([*first_record, *table.column_names])))
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    columns = enumerate(zip(table.column_names, table.columns, strict=True))
    return InputTable([from_arrow(index, name, cells) for index, (name, cells) in columns])


def _parse_records(text: str, first_record: dict[str, Any]) -> pa.Table:
    """Parse `text`. If a key mixes numbers and strings, parse all scalars as strings."""
    # Strings stay strings: Arrow's own timestamps would lose their time zone.
    strings = [(key, pa.string()) for key, value in first_record.items() if isinstance(value, str)]
    try:
        return _read_with_arrow(text, pa.schema(strings))
    except pa.ArrowInvalid as error:
        if "changed from" not in str(error):
            raise
    quoted = _STRING_OR_SCALAR.sub(lambda m: m[1] or f'"{_BOOLEANS.get(m[0], m[0])}"', text)
    return _read_with_arrow(quoted, pa.schema(strings))


def _read_with_arrow(text: str, schema: pa.Schema) -> pa.Table:
    content = text.encode()
    return pa.json.read_json(
        pa.BufferReader(content),
        # In a single block, the row number in an error counts from the start of the file.
        pa.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
        pa.json.ParseOptions(explicit_schema=schema),
    )
